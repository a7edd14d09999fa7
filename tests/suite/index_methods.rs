//! Advice for each kind of operator: the index builds, and the plan then uses it.

use crate::pattern::assert_like;
use crate::support::client::Client;
use crate::support::cluster::{Database, VERSION, database};
use crate::support::relay::Relay;
use serde_json::json;

/// A column's value for the row `g`, what follows `FROM t`, and what follows the table in the advised index.
type Case = (&'static str, &'static str, &'static str);

const BUILT_IN: &[Case] = &[
    ("int4range(g, g + 2)", "WHERE c && int4range(5, 7)", "USING gist (c)"),
    ("int4range(g, g + 2)", "WHERE 5 <@ c", "USING gist (c)"),
    ("ARRAY[g::int8]", "WHERE c @> '{5}'", "USING gin (c)"),
    ("point(g, g)", "ORDER BY c <-> '(3,3)' LIMIT 3", "USING gist (c)"),
    ("md5(g::text)::char(32)", "WHERE c LIKE 'abc%'", "(c bpchar_pattern_ops)"),
    ("g::positive", "WHERE c = 5", "(c)"),
    ("'w' || g", "WHERE to_tsvector('simple', c) @@ 'w5'", "USING gin ((to_tsvector('simple'::regconfig, c)))"),
];

const CONTRIB: &[Case] = &[
    ("md5(g::text)", "WHERE c ILIKE '%abcde%'", "USING gin (c public.gin_trgm_ops)"),
    ("md5(g::text)::varchar(40)", "WHERE c LIKE '%abcde%'", "USING gin (c public.gin_trgm_ops)"),
    ("md5(g::text)", "ORDER BY c <-> 'abcde' LIMIT 3", "USING gist (c public.gist_trgm_ops)"),
    ("md5(g::text)::citext", "WHERE c = 'ABC'", "(c)"),
    ("md5(g::text)::citext", "WHERE c::text = 'abc'", "(c text_ops)"),
    ("md5(g::text)::citext", "WHERE c::text ILIKE '%abcde%'", "USING gin (c public.gin_trgm_ops)"),
    ("('top.n' || g)::ltree", "WHERE c OPERATOR(public.<@) 'top.n5'", "USING gist (c)"),
];

const POSTGIS: &[Case] = &[
    ("ST_Point(g, g)", "WHERE c && ST_MakeEnvelope(1, 1, 5, 5)", "USING gist (c)"),
    ("ST_Point(g, g)", "WHERE ST_DWithin(c, ST_Point(5, 5), 2)", "USING gist (c)"),
    ("ST_Point(g, g)", "WHERE ST_Contains(ST_MakeEnvelope(1, 1, 5, 5), c)", "USING gist (c)"),
    ("ST_Point(g / 100.0, 0)::geography", "WHERE ST_DWithin(c, 'POINT(1 0)', 50)", "USING gist (c)"),
    ("ST_Point(g, g)", "ORDER BY c <-> ST_Point(5, 5) LIMIT 3", "USING gist (c)"),
];

const VECTOR: &[Case] = &[
    ("ARRAY[g, 1]::vector(2)", "ORDER BY c <-> '[1,2]' LIMIT 3", "USING hnsw (c public.vector_l2_ops)"),
    ("ARRAY[g, 1]::vector(2)", "ORDER BY c <=> '[1,2]' LIMIT 3", "USING hnsw (c public.vector_cosine_ops)"),
];

/// The 9.5 that CI uses is built without the contrib extensions.
fn has_contrib() -> bool {
    *VERSION >= 120000
}

fn fill(database: &Database, value: &str) {
    database.sql(&format!(
        "DROP TABLE IF EXISTS t; CREATE TABLE t AS SELECT {value} AS c, repeat('x', 300) AS padding \
         FROM generate_series(1, 5000) g; ANALYZE t"
    ));
}

fn assert_built_and_used(database: &Database, client: &mut Client, cases: &[Case]) {
    for (value, clause, index) in cases {
        fill(database, value);
        let arguments = json!({"sql": format!("SELECT * FROM t {clause}")});
        let advice = client.call("pg_advise_indexes", arguments.clone());
        let create = format!("CREATE INDEX CONCURRENTLY ON public.t {index}");
        assert_eq!(advice["indexes"][0]["create"], create, "{value} {clause}\n{advice}");
        database.sql(&create);
        let plan = client.call("pg_explain", arguments.clone());
        assert!(plan["plan"].to_string().contains("Index Name"), "{value} {clause}\n{plan}");
        assert_like!(client.call("pg_advise_indexes", arguments), {"indexes": []});
    }
}

#[test]
fn the_catalog_gives_the_method_and_class() {
    let database = database();
    database.sql("CREATE DOMAIN positive AS int CHECK (VALUE > 0)");
    let mut client = database.launch().start();
    assert_built_and_used(&database, &mut client, BUILT_IN);
    if has_contrib() {
        database.sql("CREATE EXTENSION pg_trgm; CREATE EXTENSION citext; CREATE EXTENSION ltree");
        assert_built_and_used(&database, &mut client, CONTRIB);
    }
}

#[test]
fn postgis_and_pgvector_get_their_indexes_where_installed() {
    let database = database();
    let mut client = database.launch().start();
    if database.try_extension("postgis") {
        assert_built_and_used(&database, &mut client, POSTGIS);
    } else {
        assert!(std::env::var_os("PG_TEST_POSTGIS").is_none(), "PostGIS should be installed");
    }
    if database.try_extension("vector") {
        assert_built_and_used(&database, &mut client, VECTOR);
    }
}

#[test]
fn it_says_when_it_cannot_tell() {
    let database = database();
    if has_contrib() {
        database.sql("CREATE EXTENSION citext");
    }
    let mut client = database.launch().start();
    for (value, condition, params, note) in [
        ("g", "c = ?", json!([null]), "~Cannot tell: a null"),
        ("g::text", "c ILIKE ?", json!(["%123%"]), "~CREATE EXTENSION pg_trgm"),
        ("g::text::citext", "c LIKE ?", json!(["123%"]), "~column::text ILIKE"),
        ("g", "c % 1000 = ?", json!([1]), "~Cannot tell which index"),
        ("g", "c::text = ?", json!(["1"]), "~Cannot tell which index"),
        ("g", "c <> ?", json!([1]), "~No new index"),
    ] {
        if value.contains("citext") && !has_contrib() {
            continue;
        }
        fill(&database, value);
        let arguments = json!({"sql": format!("SELECT * FROM t WHERE {condition}"), "params": params});
        assert_like!(client.call("pg_advise_indexes", arguments), {"indexes": [], "note": note});
    }
}

#[test]
fn advice_takes_at_most_25_round_trips_however_many_partitions() {
    if *VERSION < 120000 {
        return;
    }
    let database = database();
    let has_hypopg = database.try_extension("hypopg");
    let columns: Vec<String> = (1..=8).map(|number| format!("c{number}")).collect();
    let mut setup = format!("CREATE TABLE t (part int, {} int) PARTITION BY LIST (part);", columns.join(" int, "));
    for part in 0..30 {
        setup += &format!("CREATE TABLE t{part} PARTITION OF t FOR VALUES IN ({part});");
    }
    database.sql(&format!(
        "{setup} INSERT INTO t SELECT g % 30{} FROM generate_series(1, 90000) g; ANALYZE",
        ", g".repeat(8)
    ));
    let relay = Relay::start(database.cluster.port);
    let mut client = relay.launch(&database).start();
    let arms: Vec<String> = columns.iter().map(|column| format!("SELECT 1 FROM t WHERE {column} = $1")).collect();
    let sql = arms.join(" UNION ALL ");
    for arguments in [json!({"sql": sql, "params": [5]}), json!({"sql": format!("{sql} AND part = $2")})] {
        let advice = client.call("pg_advise_indexes", arguments.clone());
        let index = json!({"create": "~CREATE INDEX ON public.t (", "verified": has_hypopg});
        assert_like!(advice, {"indexes": vec![index; 8]});
        assert_like!(advice, {"note": if has_hypopg { "~can still be slower" } else { "~Unverified" }});
        let trips = relay.round_trips(&mut client, "pg_advise_indexes", &arguments);
        assert!(trips <= 25, "{trips} round trips");
    }
}
