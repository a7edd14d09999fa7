//! Our values against psql's, for every type.

use crate::support::cluster::{SHARED, VERSION, database};
use serde_json::Value;

/// Tried in order as input for each type, until one is accepted.
const SAMPLES: &[&str] = &[
    "2025-03-01 00:30:00.123456+09",
    "12345678901234567890.10",
    "-1.5",
    "9007199254740993",
    "42",
    "t",
    "1 mon 2 days",
    "((1,2),(3,4))",
    "(1,2)",
    "<(1,2),3>",
    "{1,2,3}",
    "[1,5)",
    "{[1,5)}",
    "[2025-01-01,2025-02-01)",
    "{[2025-01-01,2025-02-01)}",
    "10.0.0.0/8",
    "08:00:2b:01:02:03",
    "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
    "postgres=r/postgres",
    "16/B374D848",
    "10:20:10,14",
    "$.a[*]",
    "1",
    "a & b",
    "ok",
    "a=>1",
];

/// These accept no input, so a value has to be found.
const FOUND: &[(&str, &str)] = &[
    ("pg_node_tree", "(SELECT proargdefaults FROM pg_proc WHERE proargdefaults IS NOT NULL ORDER BY oid LIMIT 1)"),
    ("pg_ndistinct", "(SELECT stxdndistinct FROM pg_statistic_ext_data)"),
    ("pg_dependencies", "(SELECT stxddependencies FROM pg_statistic_ext_data)"),
    ("pg_mcv_list", "(SELECT stxdmcv FROM pg_statistic_ext_data)"),
    ("smgr", "'magnetic disk'::smgr"),
    ("tinterval", "'[\"2025-01-01\" \"2025-02-01\"]'::tinterval"),
];

/// Only indexes hold these, and no expression gives one.
const INDEX_ONLY: &[&str] = &["gtsvector", "ghstore", "pg_brin_bloom_summary", "pg_brin_minmax_multi_summary"];

#[test]
fn every_type_prints_as_in_psql() {
    let database = database();
    let has_hstore = database.try_extension("hstore");
    assert!(has_hstore || *VERSION < 100000, "the contrib extensions are missing");
    database.sql(
        "CREATE TYPE mood AS ENUM ('ok'); CREATE DOMAIN day AS date; CREATE TYPE pair AS (a int, b mood[]); CREATE TYPE span AS RANGE (subtype = float8);
         CREATE FUNCTION accepts(name text, sample text) RETURNS bool LANGUAGE plpgsql AS
         $$ BEGIN EXECUTE format('SELECT %L::%s', sample, name); RETURN true; EXCEPTION WHEN others THEN RETURN false; END $$;
         CREATE TABLE pairs AS SELECT g % 3 a, g % 3 b FROM generate_series(1, 99) g;
         DO $$ BEGIN EXECUTE 'CREATE STATISTICS s ON a, b FROM pairs'; EXCEPTION WHEN others THEN NULL; END $$; ANALYZE pairs",
    );
    let samples = SAMPLES.iter().map(|sample| format!("'{sample}'")).collect::<Vec<_>>().join(",");
    let types = database.sql(&format!(
        "SELECT format_type(oid, -1), typarray <> 0, (SELECT s FROM unnest(ARRAY[{samples}]) s WHERE accepts(format_type(t.oid, -1), s) LIMIT 1)
         FROM pg_type t WHERE typtype IN ('b', 'e', 'd', 'r', 'm') AND typname !~ '^_' AND typnamespace IN (11, 2200) AND typname <> 'unknown'"
    ));
    let mut expressions =
        ["(1, '{ok}')::pair", "ARRAY[(NULL, NULL)::pair, NULL]", "ROW(1, 'a b', NULL)", "E'tab\\t\"\\\\ 界😀'"]
            .map(String::from)
            .to_vec();
    for line in types.lines() {
        let [name, has_array, sample] = line.splitn(3, '|').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let value = match FOUND.iter().find(|(found, _)| *found == name) {
            Some((_, expression)) if *VERSION < 120000 => expression.replace("stxd", "stx").replace("_data", ""),
            Some((_, expression)) => (*expression).to_owned(),
            None if !sample.is_empty() => format!("'{sample}'::{name}"),
            None if INDEX_ONLY.contains(&name) || name == "xml" => continue,
            None => panic!("no sample fits the type {name}"),
        };
        expressions.extend((has_array == "t" && !name.ends_with("vector")).then(|| format!("ARRAY[{value}, NULL]")));
        expressions.extend([value, format!("NULL::{name}")]);
    }
    assert!(expressions.len() > 180);

    let script: String = expressions.iter().map(|expression| format!("SELECT {expression};\n")).collect();
    let printed = database.sql(&format!("SET extra_float_digits = 3;\n\\pset null (null)\n{script}"));
    let mut client = database.launch().start();
    assert_eq!(printed.lines().count(), expressions.len());
    for (expression, theirs) in expressions.iter().zip(printed.lines()) {
        // A read's rows come as text, or in binary if it has a semicolon. A write's take a third path.
        for value in [
            client.value(&format!("SELECT /* ; */ {expression}")),
            client.value(&format!("SELECT {expression}")),
            client.execute(&format!("SELECT {expression}"))["rows"][0][0].clone(),
        ] {
            let ours = match value {
                Value::Null => "(null)".to_owned(),
                Value::Bool(value) => value.to_string()[..1].to_owned(),
                Value::String(text) => text,
                number => number.to_string(),
            };
            assert_eq!(ours, theirs, "{expression}");
        }
    }
}

#[test]
fn other_encodings_count_characters_and_keep_them_whole() {
    for (encoding, letter) in [("LATIN1", "é"), ("SQL_ASCII", "界")] {
        let database = SHARED.database(&format!("ENCODING '{encoding}'"));
        let mut client = database.launch().env("PG_MAX_CELL_CHARS", 3).start();
        client.execute(&format!(
            "CREATE TABLE \"caf{letter}\" AS SELECT repeat('{letter}', n) AS t FROM unnest(ARRAY[0, 3, 50, NULL]) n"
        ));
        let three = letter.repeat(3);
        let rows = serde_json::json!([[""], [three], [format!("{three}…[truncated, 50 chars]")], [null]]);
        assert_eq!(client.query(&format!("TABLE \"caf{letter}\""))["rows"], rows, "{encoding}");
        assert_eq!(client.call("pg_schema", Value::Null)["tables"][0]["name"], format!("\"caf{letter}\""));
        assert_eq!(client.call("pg_diagnose", Value::Null).get("error"), None);
    }
}
