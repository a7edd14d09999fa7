//! Variables, flags and URLs.

use crate::support::client::Launch;

/// What `check` says about the settings. It lists them before it tries the port, on which nothing listens.
fn reported(settings: &str) -> String {
    let finished = Launch::unconnected().with(settings).args(&["check"]).feed("");
    assert_eq!(finished.status, 1, "{settings}: {}", finished.stderr);
    finished.stdout
}

#[test]
fn each_field_comes_from_the_strongest_source() {
    for (settings, expected) in [
        ("PG_MAX_ROWS=5 --pg.max-rows=6", "PG_MAX_ROWS = 6, from the flag --pg.max-rows"),
        ("--pg.max-rows 7 --pg.max-rows 8", "PG_MAX_ROWS = 8,"),
        ("PG_MAX_ROWS=", "PG_MAX_ROWS = 200, the default"),
        ("--log.level finest PG_READ_ONLY=On PG_SSLMODE=Verify_Full", "PG_READ_ONLY = On,"),
        ("--pg.read-only", "PG_READ_ONLY = true,"),
        ("postgres:///x?readOnly=false PG_READ_ONLY=true", "PG_READ_ONLY = true,"),
        ("PG_CONFIRM_ROWS=0", "PG_CONFIRM_ROWS = 0,"),
        ("--pg.undo-rows 0", "PG_UNDO_ROWS = 0, from the flag --pg.undo-rows"),
        ("--pg.allow-ddl=no", "PG_ALLOW_DDL = no,"),
        ("--pg.conn-idle-timeout -1", "PG_CONN_IDLE_TIMEOUT = -1,"),
        ("postgres://a@127.0.0.1/x PG_USERNAME=b", "PG_USERNAME = a, from the URL argument"),
        ("postgres://a@127.0.0.1/x --pg.username=b", "PG_USERNAME = b,"),
        ("PG_URL=postgres://a@/x PG_USERNAME=b", "PG_USERNAME = b,"),
        ("PG_URL=postgres://a@/x DATABASE_URL=postgres://c@/y", "PG_USERNAME = a, from the variable PG_URL"),
        ("DATABASE_URL=postgres:///y PGDATABASE=z PGUSER=u", "PG_DATABASE = y, from the variable DATABASE_URL"),
        ("DATABASE_URL=postgres:///y PGDATABASE=z PGUSER=u", "PG_USERNAME = u, from the variable PGUSER"),
        ("DATABASE_URL=postgres://c:pw@/y PG_HOST=127.0.0.1", "No password is set"),
        ("DATABASE_URL=mysql://y PG_URL=postgres://127.0.0.1", "Ignored: DATABASE_URL"),
    ] {
        let report = reported(settings);
        assert!(report.contains(expected), "{settings}\n{report}");
    }
}

#[test]
fn providers_urls_are_understood() {
    for (url, expected) in [
        (
            "postgresql://u:p@127.0.0.1/db?sslmode=require&channel_binding=require&options=endpoint%3Dep-1",
            &["PG_SSLMODE = require", "channel_binding = require", "options = (not shown)"][..],
        ),
        (
            "postgres://postgres.ref:p@127.0.0.1/postgres?pgbouncer=true&supa=base-pooler.x",
            &["PG_USERNAME = postgres.ref", "Ignored: the parameter supa"],
        ),
        (
            "postgresql://u:p@127.0.0.1/db?schema=app&connection_limit=5&sslaccept=strict",
            &["schema = app", "connection_limit", "PG_SSLMODE = verify-full"],
        ),
        (
            "jdbc:postgresql://127.0.0.1/db?user=u@corp&password=p&ssl=true&currentSchema=app&readOnly=true",
            &["PG_USERNAME = u@corp", "PG_SSLMODE = verify-full", "PG_READ_ONLY = true"],
        ),
        ("postgres://127.0.0.1/db?ssl=true&sslmode=&sslidentity=", &["PG_SSLMODE = verify-full"]),
        ("postgres://127.0.0.1/db?sslpassword=a@b", &["PG_DATABASE = db", "Ignored: the parameter sslpassword"]),
        ("jdbc:postgresql:db", &["PG_DATABASE = db"]),
        (
            "\"postgresql+psycopg://u@127.0.0.1/my%20db?sslmode=no-verify&gssencmode=disable\"",
            &["PG_DATABASE = my db", "PG_SSLMODE = require"],
        ),
        ("postgres://[::1]/db", &["Cannot connect to [::1]:"]),
        ("postgres://%2Fnonexistent/db", &["Cannot connect to /nonexistent/.s.PGSQL."]),
        ("postgres:///db?host=/nonexistent", &["PG_HOST = /nonexistent"]),
    ] {
        let report = reported(url);
        assert!(expected.iter().all(|line| report.contains(line)), "{url}\n{report}");
    }
}

#[test]
fn a_bad_setting_stops_start_up_and_is_named_without_its_value() {
    for (settings, named) in [
        ("PG_READ_ONLY=ture", "PG_READ_ONLY"),
        ("--pg.read-only ture", "--pg.read-only"),
        ("--pg.read-only=", "--pg.read-only"),
        ("--pg.readonly=true", "--pg.read-only"),
        ("--pg.pasword=SECRET", "--pg.pasword"),
        ("-pSECRET", "-p"),
        ("SECRET", "argument"),
        ("--pg.host", "--pg.host"),
        ("PG_PORT=70000", "PG_PORT"),
        ("PG_MAX_ROWS=0", "PG_MAX_ROWS"),
        ("PG_CONFIRM_ROWS=-1", "PG_CONFIRM_ROWS"),
        ("PG_UNDO_ROWS=many", "PG_UNDO_ROWS"),
        ("PG_ALLOW_DDL=never", "PG_ALLOW_DDL"),
        ("--pg.allow-ddl=", "--pg.allow-ddl"),
        ("--pg.audit-file", "--pg.audit-file"),
        ("PG_STATEMENT_TIMEOUT=5m", "5min"),
        ("PG_STATEMENT_TIMEOUT=25d", "PG_STATEMENT_TIMEOUT"),
        ("PG_LOCK_TIMEOUT=-1s", "PG_LOCK_TIMEOUT"),
        ("PG_TEMP_LIMIT=500", "PG_TEMP_LIMIT"),
        ("PG_TEMP_LIMIT=2TB", "PG_TEMP_LIMIT"),
        ("PG_MAX_COST=-1", "PG_MAX_COST"),
        ("PG_CONN_IDLE_TIMEOUT=1e999", "PG_CONN_IDLE_TIMEOUT"),
        ("postgres://127.0.0.1 password=SECRET", "not both"),
        ("PG_MAX_CONNECTIONS=-1", "PG_MAX_CONNECTIONS"),
        ("PGSSLMODE=required", "PGSSLMODE"),
        ("LOG_LEVEL=loud", "LOG_LEVEL"),
        ("PG_ALLOWED_DATABASES=,", "PG_ALLOWED_DATABASES"),
        ("PG_EXPORT_DIR=/nonexistent", "PG_EXPORT_DIR"),
        ("PG_HOST=postgres://u:SECRET@127.0.0.1", "PG_HOST"),
        ("PG_URL=mysql://u:SECRET@127.0.0.1", "PG_URL"),
        ("PG_URL=postgres://u:SECRET/db", "PG_URL"),
        ("PG_URL=postgres://u:SECRET@[::1/db", "PG_URL"),
        ("PG_URL=postgres://u:SECRET@127.0.0.1/a@b", "ambiguous"),
        ("PG_URL=postgres://127.0.0.1/?password=a&SECRET", "PG_URL"),
        ("PG_URL=postgres://u:SECRET%ff@127.0.0.1/", "PG_URL"),
        // Asks for more security than we can give.
        ("PG_URL=postgres://127.0.0.1/?gssencmode=require", "gssencmode"),
        ("PG_URL=postgres://127.0.0.1/?sslcrl=list.pem", "sslcrl"),
        ("PGHOST=/nonexistent PGREQUIREPEER=postgres", "PGREQUIREPEER"),
        ("PG_URL=postgres://127.0.0.1/?sslidentity=SECRET.p12", "sslidentity"),
        ("PG_URL=postgres://127.0.0.1/?ssl=maybe", "PG_SSLMODE"),
        ("PGREQUIREAUTH=scram-sha-256", "PGREQUIREAUTH"),
        ("PG_SSLROOTCERT=system PG_SSLMODE=require", "verify-full"),
    ] {
        let finished = Launch::unconnected().with(settings).feed("");
        assert!(finished.status == 2 && finished.stdout.is_empty(), "{settings}");
        assert!(
            finished.stderr.contains(named) && !finished.stderr.contains("SECRET"),
            "{settings}: {}",
            finished.stderr
        );
    }
}

#[test]
fn spaces_around_a_value_are_dropped() {
    let finished = Launch::unconnected().env("PG_MAX_ROWS", " 12\r").env("PG_HOST", "  ").args(&["check"]).feed("");
    assert!(
        finished.stdout.contains("PG_MAX_ROWS = 12,") && finished.stdout.contains("PG_HOST = 127.0.0.1, the default")
    );
}
