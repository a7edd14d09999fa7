//! Settings in the forms that libpq reads. Where psql can be asked, it is the judge.

use crate::connecting::health;
use crate::pattern::assert_like;
use crate::support::client::{Launch, SLOW};
use crate::support::cluster::{BIN, Cluster, SHARED, VERSION, database};
use crate::support::pgbouncer::PgBouncer;
use crate::support::scratch::Scratch;
use mcp_postgresql::config::settings::SETTINGS;
use serde_json::json;
use std::process::Command;

const WHO: &str = "SELECT current_database() || '/' || current_setting('application_name')";

/// What psql prints with the same variables and arguments. None if it fails.
pub fn psql_answer(launch: &Launch, sql: &str) -> Option<String> {
    let mut psql = Command::new(BIN.join("psql"));
    psql.env_clear().envs(launch.0.get_envs().map(|(name, value)| (name, value.unwrap())));
    let output = psql.args(["-XqAtw", "-c", sql]).args(launch.0.get_args()).output().unwrap();
    output.status.success().then(|| String::from_utf8(output.stdout).unwrap().trim_end().to_owned())
}

/// Names what our defaults and libpq's disagree on.
fn launch(port: u16) -> Launch {
    Launch::new(port).with("PGHOST=127.0.0.1 PGUSER=postgres PGDATABASE=postgres PGAPPNAME=weak")
}

#[track_caller]
fn assert_agrees_with_psql(launch: Launch, expected: Option<&str>) {
    let described = format!("{:?}", launch.0);
    // The oldest libpq keeps the spaces and CR at the end of a line.
    if *VERSION >= 120000 {
        assert_eq!(psql_answer(&launch, WHO).as_deref(), expected, "psql: {described}");
    }
    let finished = launch.args(&["call", "pg_query", &json!({"sql": WHO}).to_string()]).feed("");
    assert!(!finished.stderr.contains("SECRET"), "{}", finished.stderr);
    let ours = finished.replies().first().and_then(|result| result["rows"][0][0].as_str().map(str::to_owned));
    assert_eq!(ours.as_deref(), expected, "{described}: {}{}", finished.stdout, finished.stderr);
}

#[test]
fn connection_strings_are_read_as_by_libpq() {
    for (text, expected) in [
        ("dbname=postgres application_name=a", Some("postgres/a")),
        ("  application_name = 'a b\\'c\\\\'\tkeepalives=1 ", Some("postgres/a b'c\\")),
        ("application_name=a\\ b%20=c://d", Some("postgres/a b%20=c://d")),
        ("application_name=a application_name=b", Some("postgres/b")),
        ("application_name='SECRET", None),
        ("password=my SECRET", None),
        ("password=my SECRET=x", None),
        ("hots=127.0.0.1", None),
    ] {
        assert_agrees_with_psql(launch(SHARED.port).args(&[text]), expected);
    }
    for given in [
        Launch::new(SHARED.port).env("PG_URL", "dbname=postgres application_name=a"),
        Launch::new(SHARED.port).env("DATABASE_URL", "\"dbname=postgres application_name=a\""),
        Launch::new(SHARED.port).with("--pg.read-only application_name=a dbname=postgres"),
    ] {
        assert_eq!(given.start().value(WHO), "postgres/a");
    }
}

/// Each of libpq's keywords with a value that changes nothing here, by the versions of libpq that know them all.
const HARMLESS_SETTINGS: &[(std::ops::Range<u32>, &str)] = &[
    (
        120000..u32::MAX,
        "host=127.0.0.1 hostaddr=127.0.0.1 user=postgres dbname=postgres password=SECRET passfile=/nonexistent \
         connect_timeout=-1 client_encoding=auto options=-cgeqo%3Don application_name=weak fallback_application_name=a \
         keepalives=0 keepalives_idle=1 keepalives_interval=1 keepalives_count=1 tcp_user_timeout=0 sslmode=disable \
         sslcompression=0 sslcert=/nonexistent sslkey=/nonexistent sslrootcert=/nonexistent sslcrl=/nonexistent \
         requirepeer=nobody gssencmode=disable krbsrvname=postgres replication=false target_session_attrs=any",
    ),
    (120000..u32::MAX, "connect_timeout=2147483647 replication=off requiressl=0"),
    (120000..140000, "authtype=a tty=a"),
    (
        140000..u32::MAX,
        "channel_binding=prefer sslpassword=SECRET sslmode=disable sslcrldir=/nonexistent sslsni=0 gsslib=gssapi \
         ssl_min_protocol_version=TLSv1.2 ssl_max_protocol_version=TLSv1.3",
    ),
    (
        180000..u32::MAX,
        "sslnegotiation=postgres sslcertmode=allow require_auth= gssdelegation=0 load_balance_hosts=disable \
         min_protocol_version=3.0 max_protocol_version=latest oauth_issuer=a oauth_client_id=a oauth_scope=a \
         oauth_client_secret=SECRET sslkeylogfile=",
    ),
    // libpq takes these only with a real key or service.
    (0..0, "scram_client_key= scram_server_key= port= service="),
];

#[test]
fn every_libpq_keyword_is_accepted_with_a_harmless_or_empty_value() {
    let scratch = Scratch::new();
    for (versions, settings) in HARMLESS_SETTINGS {
        let pairs: Vec<(&str, &str)> = settings.split(' ').map(|pair| pair.split_once('=').unwrap()).collect();
        let listed = |separator: &str, item: &dyn Fn(&str, &str) -> String| {
            pairs.iter().map(|(keyword, value)| item(keyword, value)).collect::<Vec<_>>().join(separator)
        };
        let string = listed(" ", &|keyword, value| format!("{keyword}='{}'", value.replace("%3D", "=")));
        if versions.contains(&VERSION) {
            assert_agrees_with_psql(launch(SHARED.port).args(&[&string]), Some("postgres/weak"));
        }
        // A service cannot name another.
        let service = settings.replace(" service=", "").replace("%3D", "=").replace(' ', "\n");
        for text in [
            string,
            listed(" ", &|keyword, _| format!("{keyword}=''")),
            format!("postgresql://?{}", settings.replace(' ', "&")),
            format!("postgresql://?{}", listed("&", &|keyword, _| format!("{keyword}="))),
            "service=prod".to_owned(),
        ] {
            let file = scratch.write("services", format!("[prod]\n{service}"));
            let given = launch(SHARED.port).env("PGSERVICEFILE", file).args(&[&text]);
            let finished = given.args(&["call", "pg_query", &json!({"sql": WHO}).to_string()]).feed("");
            let said = finished.stdout + &finished.stderr;
            assert!(said.contains("postgres/weak") && !said.contains("SECRET"), "{text}: {said}");
        }
    }
}

#[test]
fn service_files_are_read_as_by_libpq() {
    let scratch = Scratch::new();
    scratch.write("pg_service.conf", "[prod]\napplication_name=system\n");
    for (text, expected) in [
        (
            "# Ours\n[production]\nnonsense\n[prod]\r\n\n  application_name=a #'b' \r\n[z]\ndbname=z",
            Some("postgres/a #'b'"),
        ),
        ("[prod]\napplication_name=a\napplication_name=b\n", Some("postgres/a")),
        ("[prod]\ndbname=postgres\n", Some("postgres/weak")),
        ("[other]\napplication_name=a\n", Some("postgres/system")),
        ("[prod]\nsslmode=verify-full\n", None),
        ("[prod]\npassword = SECRET\n", None),
        ("[prod]\nSECRET\n", None),
        ("[prod]\nservice=other\n[other]\n", None),
    ] {
        let given = launch(SHARED.port).env("PGSYSCONFDIR", scratch.file("")).env("PGSERVICE", "prod");
        assert_agrees_with_psql(given.env("PGSERVICEFILE", scratch.write("mine.conf", text)), expected);
    }
    let file = scratch.write(".pg_service.conf", "[prod]\napplication_name=home\n");
    // An old libpq takes the home directory from the system and not from HOME, so psql cannot judge this one.
    let at_home = launch(SHARED.port).env("HOME", scratch.file("")).env("PGSERVICE", "prod");
    assert_eq!(at_home.start().value(WHO), "postgres/home");
    for (settings, expected) in [
        ("PGSERVICE=prod", Some("postgres/home")),
        ("PGSERVICE=absent service=prod", Some("postgres/home")),
        ("postgresql://?service=prod&application_name=url", Some("postgres/url")),
        ("PGSERVICE=absent", None),
        ("PGSERVICE=prod PGSERVICEFILE=/nonexistent", None),
    ] {
        assert_agrees_with_psql(launch(SHARED.port).env("PGSERVICEFILE", &file).with(settings), expected);
    }
}

#[test]
fn password_files_are_read_as_by_libpq_and_a_mangled_password_is_explained() {
    let cluster = Cluster::start("");
    cluster.sql(r"CREATE ROLE ada LOGIN PASSWORD 'a:b\c'");
    cluster.authenticate("host all ada 127.0.0.1/32 md5");
    cluster.control("restart");
    for (text, expected) in [
        ("\\*:*:*:*:wrong\n*:*:*:\\*:wrong\n*:*:*:\\ada:a\\:b\\\\c:rest\r\n", Some("postgres/weak")),
        ("*:*:\\*:ada:a\\:b\\\\c\n", None),
    ] {
        let file = cluster.scratch.write("passwords", text);
        std::fs::set_permissions(&file, std::os::unix::fs::PermissionsExt::from_mode(0o600)).unwrap();
        assert_agrees_with_psql(launch(cluster.port).env("PGUSER", "ada").env("PGPASSFILE", file), expected);
    }
    for (password, hint) in [
        ("${SECRET}", "never expanded"),
        ("$SECRET", "never expanded"),
        ("%SECRET%", "never expanded"),
        ("SECRET\r", "line break"),
        ("SECRET ", "space"),
        ("'SECRET'", "quotes"),
        ("SECRET", "Check PG_USERNAME"),
    ] {
        let result = health(launch(cluster.port).env("PGUSER", "ada").env("PG_PASSWORD", password)).to_string();
        assert!(result.contains(hint) && !result.contains("SECRET"), "{password}: {result}");
    }
}

#[test]
fn the_time_zone_and_its_kin_apply_directly_and_behind_a_pooler() {
    let database = database();
    let pooler = PgBouncer::start(&database, "pool_size=1");
    let sql = "SELECT '01/02/2024 12:00+00'::timestamptz || ' ' || current_setting('geqo')";
    for launch in [database.launch(), pooler.launch()] {
        let mut client = launch.with("PGTZ=Asia/Tokyo PGDATESTYLE=SQL,DMY PGGEQO=off").start();
        assert_eq!(client.value(sql), "2024-02-01 21:00:00+09 off");
        assert_like!(client.execute("CREATE TABLE IF NOT EXISTS item ()"), {"error": "!"});
        assert_eq!(client.value(sql), "2024-02-01 21:00:00+09 off");
    }
    assert_eq!(pooler.launch().env("PGTZ", "Default").start().value(sql), database.sql(sql));
    assert_like!(health(database.launch().env("PGTZ", "Mars'; --")), {"hint": "~PGTZ"});
}

#[test]
fn durations_take_units() {
    let database = database();
    for (given, shown) in
        [("45", "45s"), ("30s", "30s"), ("1.5 min", "90s"), ("9500ms", "9500ms"), ("2h", "2h"), ("1d", "1d")]
    {
        let launch = database.launch().with("PG_CONN_IDLE_TIMEOUT=10min PG_CONNECT_TIMEOUT=1min PG_LOCK_TIMEOUT=1us");
        assert_eq!(launch.env("PG_STATEMENT_TIMEOUT", given).start().value("SHOW statement_timeout"), shown);
    }
    assert_like!(database.launch().env("PG_STATEMENT_TIMEOUT", "300ms").start().query(SLOW), {"kind": "timeout"});
}

#[test]
fn a_near_miss_stops_start_up_unless_the_setting_is_given_too() {
    let mut cases: Vec<(String, &str)> = Vec::new();
    for setting in SETTINGS.iter().filter(|setting| setting.variable.starts_with("PG_")) {
        cases.push((setting.variable.replace('_', "-").replacen('-', "_", 1).to_lowercase(), setting.variable));
    }
    for (name, meant) in [
        ("PG_READONLY", "PG_READ_ONLY"),
        ("PGREADONLY", "PG_READ_ONLY"),
        ("PG_RAED_ONLY", "PG_READ_ONLY"),
        ("PG_USER", "PG_USERNAME"),
        ("PG_DB", "PG_DATABASE"),
        ("PG_SSL_MODE", "PG_SSLMODE"),
        ("PG_ALLOWED_DATABASE", "PG_ALLOWED_DATABASES"),
        ("PG_SERVICE", "PGSERVICE"),
        ("DATABASE_URI", "PG_URL"),
        ("POSTGRES_CONNECTION_STRING", "PG_URL"),
    ] {
        cases.push((name.to_owned(), meant));
    }
    for (name, meant) in cases {
        // This one is given already, as the tests' own port.
        let mut launch = Launch::unconnected().env(&name, "postgres://SECRET");
        if meant == "PG_PORT" {
            launch.0.env_remove("PGPORT").env("PGHOST", "/nonexistent");
        }
        let finished = launch.feed("");
        let said = &finished.stderr;
        assert!(finished.status == 2 && said.contains(&format!("set {meant}")), "{name}: {said}");
        assert!(said.contains(&name) && !said.contains("SECRET"), "{said}");
    }
    for settings in [
        "PG_READONLY=true PG_READ_ONLY=false",
        "PG_USER=a --pg.username=b",
        "PG_READONLY=",
        "PG_MAJOR=15 PG_VERSION=15 PGDATA=/x PG_COLOR=auto PG_CONFIG=x PG_ROOT=x PGHOME=x PGCLIENTENCODING=LATIN1",
        "PG_SERVICE_HOST=x PG_PASSWORD_FILE=x PGLOCALEDIR=x PGUSER_HOME=x DB_URL=mysql://x",
        "DATABASE_URI=postgres://x PG_HOST=127.0.0.1",
    ] {
        let finished = Launch::unconnected().with(settings).feed("");
        assert_eq!(finished.status, 0, "{settings}: {}", finished.stderr);
    }
}
