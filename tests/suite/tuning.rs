//! Plan findings and index advice.

use crate::pattern::assert_like;
use crate::support::client::Client;
use crate::support::cluster::{Database, VERSION, database};
use crate::support::pgbouncer::PgBouncer;
use serde_json::{Value, json};

/// Each statement, and what follows the table's name in the indexes that it should get.
const ADVICE: &[(&str, &[&str])] = &[
    ("SELECT * FROM visit WHERE at > 99000 AND kind = 'k1' AND person = 7", &["visit (person, kind, at)"]),
    ("SELECT * FROM visit WHERE kind = 'k1' ORDER BY at DESC LIMIT 5", &["visit (kind, at)"]),
    ("SELECT * FROM visit ORDER BY person, at DESC LIMIT 5", &["visit (person, at DESC)"]),
    ("SELECT max(at) FROM visit", &["visit (at)"]),
    ("SELECT * FROM visit v JOIN person p ON p.id = v.person WHERE p.name = 'p7'", &["visit (person)"]),
    ("SELECT * FROM visit WHERE person = 7 OR at = 9", &["visit (person)", "visit (at)"]),
    ("SELECT * FROM visit WHERE lower(\"Page\") = '/9'", &["visit ((lower((\"Page\")::text)))"]),
    ("UPDATE visit SET at = 0 WHERE person IN (1, 2)", &["visit (person)"]),
    ("SELECT (SELECT sum(at) FROM visit WHERE person = p.id) FROM person p", &["visit (person)"]),
    ("SELECT * FROM visit ORDER BY at", &[]),
    ("SELECT * FROM visit WHERE id = 5", &[]),
    ("SELECT * FROM visit WHERE id < 50 AND id > 3", &[]),
    ("SELECT * FROM visit WHERE at > 5", &[]),
    ("SELECT kind, sum(at) FROM visit GROUP BY kind ORDER BY 2 LIMIT 1", &[]),
    ("SELECT * FROM visit WHERE \"Page\" LIKE '%9%'", &[]),
    ("SELECT * FROM person WHERE name = 'p7'", &[]),
];

fn visits() -> Database<'static> {
    let database = database();
    database.sql(
        "CREATE TABLE person (id int PRIMARY KEY, name text); INSERT INTO person SELECT g, 'p' || g FROM generate_series(0, 999) g;
         CREATE TABLE visit (id int PRIMARY KEY, person int, kind text, at int, \"Page\" varchar(20), tags jsonb);
         INSERT INTO visit SELECT g, g * 7 % 1000, 'k' || g % 4, g, '/' || g, to_json(ARRAY[g])::jsonb FROM generate_series(1, 100000) g; VACUUM ANALYZE",
    );
    database
}

#[track_caller]
fn assert_advice(client: &mut Client, verified: bool) {
    for (sql, expected) in ADVICE {
        let result = client.call("pg_advise_indexes", json!({"sql": sql}));
        let index = |ending: &&str| json!({"create": format!("CREATE INDEX CONCURRENTLY ON public.{ending}"), "verified": verified});
        let pattern = json!({"indexes": expected.iter().map(index).collect::<Value>()});
        assert!(crate::pattern::matches(Some(&result), &pattern), "{sql}\n{result}");
        assert_eq!(
            result["cost_after"].as_f64().is_some_and(|after| Some(after) < result["cost_before"].as_f64()),
            verified && !expected.is_empty()
        );
    }
}

#[test]
fn advice_fits_the_query_with_and_without_hypopg() {
    let database = visits();
    assert_advice(&mut database.launch().start(), false);
    let has_hypopg = database.try_extension("hypopg");
    assert!(has_hypopg || std::env::var_os("PG_TEST_HYPOPG").is_none(), "HypoPG should be installed");
    if has_hypopg {
        let pooler = PgBouncer::start(&database, "pool_size=1");
        for mut client in [database.launch().start(), pooler.launch().env("PG_READ_ONLY", true).start()] {
            assert_advice(&mut client, true);
            assert_like!(client.query("SELECT hypopg_create_index('CREATE INDEX ON visit (at)')"), {"row_count": 1});
            assert_eq!(client.value("SELECT count(*) FROM hypopg()"), 0);
        }
    }
    assert_eq!(database.sql("SELECT count(*) FROM pg_indexes WHERE tablename = 'visit'"), "1");

    // Once it is built, the advice is covered.
    let mut client = database.launch().start();
    let mut advised = vec![
        ("SELECT * FROM visit WHERE tags @> ?", json!([[5]])),
        ("SELECT * FROM visit WHERE \"Page\" LIKE ?", json!(["/999%"])),
    ];
    if *VERSION >= 120000 {
        database.sql("CREATE TABLE hit (LIKE visit) PARTITION BY LIST (kind); CREATE TABLE hit_a PARTITION OF hit FOR VALUES IN ('k0', 'k1');
                      CREATE TABLE hit_b PARTITION OF hit DEFAULT; INSERT INTO hit TABLE visit; ANALYZE hit");
        advised.push(("SELECT * FROM hit WHERE person = ?", json!([7])));
    }
    for (sql, params) in advised {
        let arguments = json!({"sql": sql, "params": params});
        let advice = client.call("pg_advise_indexes", arguments.clone());
        assert_like!(advice, {"indexes": [{}]});
        assert_like!(client.execute(advice["indexes"][0]["create"].as_str().unwrap()), {"committed": true});
        let explained = client.call("pg_explain", arguments.clone());
        assert!(explained["plan"].to_string().contains("Index Scan"), "{sql}\n{explained}");
        assert_like!(client.call("pg_advise_indexes", arguments), {"indexes": []});
    }
}

#[test]
fn findings_say_what_stands_out_in_both_formats() {
    let database = visits();
    let mut client = database.launch().env("PGOPTIONS", "-c work_mem=64kB").start();
    for format in ["json", "text"] {
        let mut explain = |sql: &str, analyze| {
            client.call("pg_explain", json!({"sql": sql, "analyze": analyze, "format": format}))["findings"].clone()
        };
        let scan = "~Seq Scan on visit";
        assert_like!(explain("SELECT * FROM visit WHERE at = 7", true), [{"kind": "time", "node": scan}, {"kind": "filter", "node": scan, "finding": "~of 100000 rows"}]);
        assert_like!(explain("SELECT * FROM visit WHERE at = 7", false), [{"kind": "cost", "node": scan}]);
        assert_like!(explain("SELECT * FROM visit WHERE at % 2 = 0", true), ["...", {"kind": "estimate", "finding": "~Estimated 500 rows, got 50000"}]);
        assert_like!(explain("SELECT * FROM visit ORDER BY \"Page\"", true), ["...", {"kind": "spill", "node": "Sort"}]);
        assert_like!(explain("SELECT count(*) FROM visit a JOIN visit b USING (at)", true), ["...", {"kind": "spill"}]);
        let limited = explain("SELECT * FROM visit ORDER BY at + 1 LIMIT 1", true);
        assert_like!(limited, ["...", {"kind": "time"}]);
        assert!(!limited.to_string().contains("estimate"), "{limited}");
        assert_like!(explain("SELECT * FROM visit WHERE id = 7", false), []);
    }
}

#[test]
fn an_oversized_plan_stays_a_plan_and_keeps_its_dearest_part() {
    let mut client = visits().launch().env("PG_MAX_RESULT_CHARS", 4000).start();
    let cheap = vec!["SELECT id FROM person WHERE id = 1"; 150].join(" UNION ALL ");
    let result = client.call("pg_explain", json!({"sql": format!("{cheap} UNION ALL SELECT at FROM visit")}));
    assert_like!(result, {"truncated": true, "plan": [{"Plan": {"Plans": ["...", {"Relation Name": "visit"}]}}]});
    assert!(result["plan"][0]["Plan"]["Plans Omitted"].as_u64().unwrap() > 100);

    let nested = (0..100).fold("SELECT 1".to_owned(), |inner, _| format!("SELECT * FROM ({inner}) s LIMIT 5"));
    let mut client = database().launch().env("PG_MAX_RESULT_CHARS", 1_000_000).start();
    assert_like!(client.call("pg_explain", json!({"sql": nested})), {"truncated": true, "plan": [{"Plan": {"Node Type": "Limit"}}]});
    assert_like!(client.call("pg_explain", json!({"sql": "CREATE TABLE t AS SELECT 1", "analyze": true})), {"kind": "refused"});
}
