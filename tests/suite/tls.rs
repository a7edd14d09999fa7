//! The six modes, and the certificates that PostgreSQL's manual makes.

use crate::connecting::health;
use crate::libpq_settings::psql_answer;
use crate::pattern::assert_like;
use crate::support::certificates::{Reissuer, make, serve};
use crate::support::client::{Launch, SLOW};
use crate::support::cluster::{Cluster, SHARED, VERSION};
use crate::support::eventually;
use serde_json::json;

const AUTHORITY: &str = "basicConstraints = critical, CA:true";

/// Each case is settings, where `@` stands for the cluster's directory, and "tls", "plain" or words of the error.
#[track_caller]
fn expect(cluster: &Cluster, cases: &[(&str, &str)]) {
    for (settings, expected) in cases {
        let result = health(Launch::new(cluster.port).with(&settings.replace('@', &cluster.scratch.file(""))));
        let is_right = match *expected {
            "tls" | "plain" => result["tls"] == (*expected == "tls"),
            words => result["kind"] == "connection" && result.to_string().contains(words),
        };
        assert!(is_right, "{settings} should give {expected}: {result}");
    }
}

/// A server that was built without TLS can only show that we refuse to do without it.
fn cluster_with_tls() -> Option<Cluster> {
    expect(
        &SHARED,
        &[
            ("PG_SSLMODE=prefer", "plain"),
            ("PG_SSLMODE=require", "does not support TLS"),
            ("PG_SSLMODE=verify-full", "does not support TLS"),
        ],
    );
    let has_tls = SHARED.sql("SHOW ssl_ciphers") != "none";
    assert!(has_tls || *VERSION < 100000, "this PostgreSQL was built without TLS");
    has_tls.then(|| Cluster::start(""))
}

#[test]
fn modes_mean_what_they_do_in_libpq() {
    let Some(cluster) = cluster_with_tls() else { return };
    make(&cluster.scratch, "self", "localhost", None, "");
    make(&cluster.scratch, "other", "localhost", None, "");
    serve(&cluster, &["self"], "");
    let pem = std::fs::read_to_string(cluster.scratch.file("self.crt")).unwrap();
    cluster
        .scratch
        .write("notepad.crt", format!("\u{feff}{}", pem[pem.find("-----").unwrap()..].replace('\n', "\r\n")));
    expect(
        &cluster,
        &[
            ("PG_SSLMODE=disable", "plain"),
            ("PG_SSLMODE=allow", "plain"),
            ("", "tls"),
            ("PG_SSLMODE=require", "tls"),
            ("PG_SSLMODE=require PG_SSLROOTCERT=@other.crt", "PG_SSLROOTCERT"),
            ("PG_SSLMODE=prefer PG_SSLROOTCERT=@other.crt", "plain"),
            ("PG_SSLMODE=verify-ca SSL_CERT_FILE=@self.crt", "needs a root certificate"),
            ("PG_SSLMODE=verify-ca PG_SSLROOTCERT=@self.crt", "tls"),
            ("PG_SSLMODE=verify-ca PG_SSLROOTCERT=@notepad.crt", "tls"),
            ("PG_SSLMODE=verify-ca PG_SSLROOTCERT=@self.key", "holds no certificate"),
            ("PG_SSLMODE=verify-ca PG_SSLROOTCERT=@absent.crt", "Cannot read"),
            ("PG_SSLMODE=verify-full PG_SSLROOTCERT=@self.crt", "host name"),
            ("PG_SSLMODE=verify-full PG_SSLROOTCERT=@self.crt PG_HOST=localhost", "tls"),
            ("PG_SSLROOTCERT=system SSL_CERT_FILE=@self.crt PG_HOST=localhost", "tls"),
        ],
    );
    for (rule, cases) in [
        ("hostssl", [("PG_SSLMODE=allow", "tls"), ("PG_SSLMODE=disable", "pg_hba.conf")]),
        ("hostnossl", [("PG_SSLMODE=prefer", "plain"), ("PG_SSLMODE=require", "pg_hba.conf")]),
    ] {
        cluster.authenticate(&format!("{rule} all all 127.0.0.1/32 trust"));
        cluster.control("restart");
        expect(&cluster, &cases);
    }
}

#[test]
fn chains_and_names_are_judged_as_in_libpq() {
    let Some(cluster) = cluster_with_tls() else { return };
    for (name, common_name, issuer, extensions) in [
        ("root", "root", None, ""),
        ("twin", "root", None, ""),
        ("middle", "middle", Some("root"), AUTHORITY),
        ("old", "localhost", Some("root"), ""),
        ("deep", "localhost", Some("middle"), ""),
        ("named", "localhost", Some("middle"), "subjectAltName = DNS:*.example.test, IP:127.0.0.1"),
        ("forged", "localhost", Some("twin"), ""),
        ("by_leaf", "127.0.0.1", Some("named"), ""),
        ("lapsed", "localhost", Some("root"), "expired"),
    ] {
        make(&cluster.scratch, name, common_name, issuer, extensions);
    }
    let tls_1_2 = if *VERSION >= 120000 { "ssl_max_protocol_version = 'TLSv1.2'" } else { "" };
    let any_tls = tls_1_2.replace("TLSv1.2", "");
    for (chain, settings, hosts) in [
        (&["old"][..], tls_1_2, &[("localhost", "tls"), ("127.0.0.1", "host name")][..]),
        (&["deep", "middle"], &any_tls, &[("localhost", "tls")]),
        (&["deep"], "", &[("localhost", "UnknownIssuer")]),
        (
            &["named", "middle"],
            "",
            &[
                ("127.0.0.1", "tls"),
                ("DB.example.test", "tls"),
                ("a.b.example.test", "host name"),
                ("localhost", "host name"),
            ],
        ),
        (&["forged", "twin"], "", &[("localhost", "PG_SSLROOTCERT")]),
        (&["by_leaf", "named", "middle"], "", &[("127.0.0.1", "PG_SSLROOTCERT")]),
        (&["lapsed"], "", &[("localhost", "Renew")]),
    ] {
        serve(&cluster, chain, settings);
        for (host, expected) in hosts {
            expect(
                &cluster,
                &[(
                    &format!("PG_SSLMODE=verify-full PG_SSLROOTCERT=@root.crt PGHOSTADDR=127.0.0.1 PG_HOST={host}"),
                    expected,
                )],
            );
        }
        expect(&cluster, &[("PG_SSLMODE=require", "tls")]);
    }
}

#[test]
fn limits_in_a_chain_get_the_verdict_of_libpq() {
    let Some(cluster) = cluster_with_tls() else { return };
    let (plain, named) = ("basicConstraints = CA:false", "subjectAltName = DNS:db.example.test");
    let authority = |more: &str| format!("{AUTHORITY}{more}");
    // Each case is the extensions of the root, of the intermediate and of the leaves, and the expected verdict.
    // A leaf with none is version 1, which takes another way through our code.
    let all = ["", plain, named];
    let cases: &[(&str, &str, &[&str], bool)] = &[
        (", pathlen:1", ", pathlen:0\nkeyUsage = critical, keyCertSign", &["", named, AUTHORITY], true),
        (", pathlen:0", "", &["", named], false),
        ("", "\nkeyUsage = digitalSignature", &["", named], false),
        ("\nkeyUsage = digitalSignature", "", &["", named], false),
        ("\nextendedKeyUsage = clientAuth", "", &["", named], false),
        ("", "", &["keyUsage = cRLSign", "extendedKeyUsage = clientAuth", "1.2.3.4 = critical, ASN1:NULL"], false),
        ("", "\nnameConstraints = critical, permitted;DNS:example.test", &all, true),
        ("", "\nnameConstraints = critical, permitted;DNS:ample.test", &all, false),
        ("\nnameConstraints = critical, excluded;DNS:.example.test", "", &all, false),
    ];
    let keys = Reissuer::new(&cluster.scratch, &["root", "middle", "db.example.test"]);
    for (root, middle, leaves, is_trusted) in cases {
        keys.issue("root", "root", &authority(root));
        keys.issue("middle", "root", &authority(middle));
        for leaf in *leaves {
            keys.issue("db.example.test", "middle", leaf);
            serve(&cluster, &["db.example.test", "middle"], "");
            let launch = Launch::new(cluster.port)
                .with("PGHOST=db.example.test PGHOSTADDR=127.0.0.1 PGUSER=postgres PGSSLMODE=verify-full")
                .env("PGSSLROOTCERT", cluster.scratch.file("root.crt"));
            let case = format!("{root:?} {middle:?} {leaf:?}");
            // The oldest psql comes with OpenSSL 1.0, which ignores a root's path length.
            if *VERSION >= 120000 {
                assert_eq!(psql_answer(&launch, "SELECT 1").is_some(), *is_trusted, "psql: {case}");
            }
            let result = health(launch);
            let expected = if *is_trusted { r#""tls":true"# } else { "invalid peer certificate" };
            assert!(result.to_string().contains(expected), "{case}: {result}");
        }
    }
}

#[test]
fn client_certificates_channel_binding_and_cancellation_work() {
    let Some(cluster) = cluster_with_tls() else { return };
    make(&cluster.scratch, "root", "root", None, "");
    make(&cluster.scratch, "server", "localhost", Some("root"), "");
    make(&cluster.scratch, "client", "postgres", Some("root"), "");
    let has_binding = *VERSION >= 110000;
    cluster.sql(&format!(
        "{}CREATE ROLE ada LOGIN PASSWORD 'pw'",
        if has_binding { "SET password_encryption = 'scram-sha-256';" } else { "" }
    ));
    cluster.authenticate("hostssl all postgres 127.0.0.1/32 cert\nhost all ada 127.0.0.1/32 md5");
    serve(&cluster, &["server"], &format!("ssl_ca_file = '{}'", cluster.scratch.file("root.crt")));
    expect(
        &cluster,
        &[
            ("PG_SSLCERT=@client.crt PG_SSLKEY=@client.key", "tls"),
            ("", "PG_SSLCERT"),
            ("PG_SSLCERT=@root.crt", "PG_SSLROOTCERT"),
            (
                "PG_USERNAME=ada PG_PASSWORD=pw PGCHANNELBINDING=require",
                if has_binding { "tls" } else { "channel_binding" },
            ),
            ("PG_USERNAME=ada PG_PASSWORD=pw PGCHANNELBINDING=require PG_SSLMODE=disable", "channel_binding"),
        ],
    );

    std::fs::create_dir(cluster.scratch.file(".postgresql")).unwrap();
    for kind in ["crt", "key"] {
        let content = std::fs::read(cluster.scratch.file(&format!("client.{kind}"))).unwrap();
        cluster.scratch.write(&format!(".postgresql/postgresql.{kind}"), content);
    }
    // A named server is shown only a certificate that was given for it.
    let named = |settings: &str| format!("PG_URL__B=postgresql://127.0.0.1:{} {settings}", cluster.port);
    expect(
        &cluster,
        &[
            ("HOME=@", "tls"),
            (&named("HOME=@"), "valid client certificate"),
            (&named("PG_SSLCERT=@client.crt PG_SSLKEY=@client.key"), "valid client certificate"),
            (&named("PGSSLCERT=@client.crt PGSSLKEY=@client.key"), "valid client certificate"),
            (&named("PG_SSLCERT__B=@client.crt PG_SSLKEY__B=@client.key"), "tls"),
        ],
    );

    let mut client = cluster.postgres().launch().with("PG_USERNAME=ada PG_PASSWORD=pw PG_SSLMODE=require").start();
    // On a busy machine a cancel request can be late, and then the backend is ended instead.
    eventually("a cancel request arrives over TLS", || {
        let id = client.begin_call("pg_query", json!({"sql": SLOW}));
        eventually("it runs", || cluster.postgres().sessions(crate::stopping::RUNNING) == 1);
        client.cancel(id);
        assert_like!(client.query("SELECT 1"), {"rows": [[1]]});
        cluster.log().contains("canceling statement due to user request")
    });
}
