//! PG_SSH, against an sshd that each test starts.

use crate::connecting::health;
use crate::pattern::assert_like;
use crate::stopping::RUNNING;
use crate::support::certificates::{make, serve};
use crate::support::client::{Launch, SLOW};
use crate::support::cluster::{Cluster, SHARED, database};
use crate::support::pgbouncer::PgBouncer;
use crate::support::sshd::Sshd;
use crate::support::{eventually, free_port, signal};
use serde_json::json;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

fn has_ended(pid: &str) -> bool {
    !std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|status| !status.contains(") Z "))
}

#[track_caller]
fn expect(launch: Launch, settings: &str, words: &str) {
    let result = health(launch.with(settings)).to_string();
    assert!(result.contains(words), "{settings} should give {words}: {result}");
}

#[test]
fn the_tunnel_starts_when_needed_and_ends_with_us() {
    let (sshd, database) = (Sshd::start(), database());
    database.sql("CREATE TABLE item (id int PRIMARY KEY, n int); INSERT INTO item VALUES (1, 41)");
    let mut client = sshd.reach(database.launch()).start();
    client.request("ping", json!({}));
    let directories = || std::fs::read_dir(sshd.scratch.file("tmp")).unwrap().flatten().collect::<Vec<_>>();
    assert!(sshd.tunnels().is_empty());

    // The undo needs the old value, which only the write's second connection can see.
    let written = client.execute("UPDATE item SET n = n + 1");
    assert_like!(client.call("pg_undo", json!({"id": written["undo"]})), {"committed": true});
    assert_eq!(sshd.tunnels().len(), 1);
    assert_eq!(directories()[0].metadata().unwrap().permissions().mode() & 0o777, 0o700);

    client.finish_earlier_calls();
    signal(&sshd.tunnels()[0], "KILL");
    eventually("ssh has ended", || has_ended(&sshd.tunnels()[0]));
    assert_eq!(client.value("SELECT n FROM item"), 41);
    assert_eq!(sshd.tunnels().len(), 2);

    client.child.kill().unwrap();
    eventually("nothing is left", || has_ended(&sshd.tunnels()[1]) && directories().is_empty());
    assert!(!sshd.scratch.path.join("shared").exists());
}

#[test]
fn hosts_and_sockets_are_reached_or_ssh_says_why_not() {
    let (sshd, closed) = (Sshd::start(), free_port());
    let (silent, database) = (TcpListener::bind("127.0.0.1:0").unwrap(), database());
    let pooler = PgBouncer::start(&database, "");
    for (settings, words) in [
        (format!("PG_PORT={}", pooler.port), "through ssh bastion\""),
        (format!("PG_SSH=ssh://{} PG_CONNECT_TIMEOUT=1", silent.local_addr().unwrap()), "ssh timed out"),
        ("PG_SSH=jumper".to_owned(), "through ssh jumper\""),
        (format!("PG_HOST={}", SHARED.scratch.path.display()), "through ssh bastion\""),
        (format!("PG_HOST=127.0.0.1,127.0.0.1 PG_PORT={closed},{}", SHARED.port), "through ssh bastion\""),
        (format!("PG_PORT={closed}"), "open failed: connect failed: Connection refused"),
        ("PG_SSH=stranger".to_owned(), "Host key verification failed"),
        ("PG_SSH=keyless".to_owned(), "Permission denied (publickey)"),
        ("PG_SSLMODE=require".to_owned(), "does not support TLS"),
        ("PATH=/nonexistent".to_owned(), "must be on the PATH"),
    ] {
        expect(sshd.reach(Launch::new(SHARED.port)), &settings, words);
    }
    let checked = sshd.reach(Launch::new(SHARED.port)).args(&["check"]).feed("").stdout;
    assert!(checked.contains("PG_SSH = bastion") && checked.contains("through ssh bastion as postgres"), "{checked}");
}

#[test]
fn tls_passwords_and_cancellation_go_through_it() {
    if SHARED.sql("SHOW ssl_ciphers") == "none" {
        return;
    }
    let (sshd, cluster) = (Sshd::start(), Cluster::start(""));
    cluster.sql("CREATE ROLE far LOGIN PASSWORD 'far away'");
    cluster.authenticate("hostssl all all 127.0.0.1/32 md5");
    make(&cluster.scratch, "db", "db.invalid", None, "");
    serve(&cluster, &["db"], "");
    let passwords = cluster.scratch.write("passwords", format!("db.invalid:{}:*:far:far away", cluster.port));
    let launch = || {
        let settings = "PG_HOST=db.invalid PGHOSTADDR=127.0.0.1 PG_USERNAME=far PG_SSLMODE=verify-full";
        let launch = sshd.reach(Launch::new(cluster.port)).with(settings);
        launch.env("PGPASSFILE", &passwords).env("PG_SSLROOTCERT", cluster.scratch.file("db.crt"))
    };
    assert_like!(health(launch()), {"tls": true});
    assert_like!(health(launch().with("PG_SSLMODE=allow")), {"tls": true});
    expect(launch(), "PG_HOST=other.invalid", "host name that the certificate was made for");
    expect(launch(), "PG_PASSWORD=wrong", "password authentication failed");

    let mut client = launch().with("PG_STATEMENT_TIMEOUT=0").start();
    let text = "long ".repeat(200_000);
    assert_eq!(client.value(&format!("SELECT length('{text}')")), text.len());
    assert!(client.value("SELECT repeat('long ', 100000)").to_string().contains("long long"));
    let running = client.begin_call("pg_query", json!({"sql": SLOW}));
    eventually("it runs", || cluster.postgres().sessions(RUNNING) == 1);
    // With no further login, only a cancel request can stop it.
    cluster.sql("ALTER ROLE far NOLOGIN");
    client.cancel(running);
    eventually("it has stopped", || cluster.postgres().sessions(RUNNING) == 0);
}

#[test]
fn a_named_server_has_only_its_own_tunnel() {
    let sshd = Sshd::start();
    let url = format!("postgresql://127.0.0.1:{}", SHARED.port);
    let launch = sshd.reach(Launch::new(SHARED.port)).env("PG_URL__NEAR", &url).env("PG_URL__FAR", &url);
    let mut client = launch.env("PG_SSH__FAR", "jumper").start();
    let mut address = |server| client.call("pg_health", json!({"server": server}))["address"].clone();
    assert_eq!(address("near"), format!("127.0.0.1:{}", SHARED.port));
    assert!(sshd.tunnels().is_empty());
    assert_eq!(address("far"), format!("127.0.0.1:{} through ssh jumper", SHARED.port));
}

#[test]
fn what_is_no_destination_stops_start_up() {
    for text in ["-V", "me@-V", "ssh://-V", "bastion -v", "me:secret@bastion", "bastion:2222", "me@", "a;b"] {
        let finished = Launch::unconnected().env("PATH", "/nonexistent").env("PG_SSH", text).feed("");
        assert_eq!(finished.status, 2, "{text}");
        assert!(finished.stderr.contains("PG_SSH must be") && !finished.stderr.contains("secret"), "{text}");
    }
    let finished = Launch::unconnected().with("PATH=/nonexistent PG_SSH=bastion PGCHANNELBINDING=require").feed("");
    assert!(finished.status == 2 && finished.stderr.contains("with PG_SSH"), "{}", finished.stderr);
}
