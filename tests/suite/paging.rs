//! Following `next_offset` gives the rows that psql gives, each once, and the wrapper costs no plan and no round trip.

use crate::pattern::assert_like;
use crate::support::cluster::{Database, VERSION, database};
use crate::support::relay::Relay;
use crate::support::scratch::Scratch;
use serde_json::{Value, json};

/// `slow` gives workers the time to start, so that their rows really mix.
fn with_events() -> Database<'static> {
    let database = database();
    database.sql(
        "CREATE TABLE event AS SELECT g AS id, g % 3 AS status, repeat('x', g % 7 * 20) AS body FROM generate_series(1, 900) g;
         CREATE FUNCTION slow(id int) RETURNS bool LANGUAGE plpgsql
           AS 'BEGIN IF id % 60 = 0 THEN PERFORM pg_sleep(0.001); END IF; RETURN true; END'; ANALYZE event",
    );
    if *VERSION >= 100000 {
        database.sql("ALTER FUNCTION slow(int) PARALLEL SAFE");
    }
    database
}

fn parallel_settings() -> Vec<&'static str> {
    let settings = ["parallel_setup_cost=0", "parallel_tuple_cost=0", "min_parallel_table_scan_size=0"];
    if *VERSION >= 100000 { settings.to_vec() } else { Vec::new() }
}

/// Every page's rows, as psql prints them.
fn follow(mut arguments: Value, mut call: impl FnMut(&Value) -> Value) -> Vec<String> {
    let mut lines = Vec::new();
    loop {
        let page = call(&arguments);
        for row in page["rows"].as_array().unwrap_or_else(|| panic!("{page}")) {
            let cells: Vec<String> =
                row.as_array().unwrap().iter().map(|cell| cell.to_string().replace('"', "")).collect();
            lines.push(cells.join("|"));
        }
        let Some(offset) = page.get("next_offset") else { return lines };
        assert_eq!(*offset, lines.len());
        arguments["offset"] = offset.clone();
    }
}

#[track_caller]
fn assert_same_rows(database: &Database, sql: &str, mut paged: Vec<String>) {
    let mut expected: Vec<String> = database.sql(sql).lines().map(str::to_owned).collect();
    if !sql.ends_with("ORDER BY id DESC") {
        expected.sort();
        paged.sort();
    }
    assert!(paged == expected, "{} rows where psql has {}, or other ones, for {sql}", paged.len(), expected.len());
}

#[test]
fn generated_queries_give_each_row_once() {
    let database = with_events();
    let mut client = database.launch().env("PG_MAX_RESULT_CHARS", 6000).start();
    let mut rng = fastrand::Rng::with_seed(9);
    for round in 0..12 {
        let columns = rng.choice(["id", "id, status", "status", "status, body", "id % 50, body"]).unwrap();
        let source = rng.choice(["event", "event JOIN (SELECT id FROM event) e USING (id)"]).unwrap();
        let filter = rng.choice(["", "AND id % 2 = 0", "AND id > 300"]).unwrap();
        let order = ["", " ORDER BY status", " ORDER BY id DESC"][round % 3];
        let sql = format!("SELECT {columns} FROM {source} WHERE slow(id) {filter}{order}");
        let settings = if round % 4 == 0 { Vec::new() } else { parallel_settings() };
        let arguments = json!({"sql": sql, "limit": rng.usize(90..300), "settings": settings});
        assert_same_rows(&database, &sql, follow(arguments, |arguments| client.call("pg_query", arguments.clone())));
    }
}

#[test]
fn pages_fit_together_across_processes() {
    let database = with_events();
    for order in ["", " ORDER BY status"] {
        let sql = format!("SELECT id FROM event WHERE slow(id){order}");
        let paged = follow(json!({"sql": sql, "settings": parallel_settings()}), |arguments| {
            database.launch().args(&["call", "pg_query", &arguments.to_string()]).feed("").replies().remove(0)
        });
        assert_same_rows(&database, &sql, paged);
    }
}

#[test]
fn values_that_change_between_pages_repeat_no_row() {
    let database = with_events();
    let mut client = database.launch().start();
    for settings in [Vec::new(), parallel_settings()] {
        let arguments = json!({"sql": "SELECT id, now() FROM event WHERE slow(id) ORDER BY id", "settings": settings});
        let paged = follow(arguments, |arguments| client.call("pg_query", arguments.clone()));
        let ids: Vec<u32> = paged.iter().map(|line| line.split('|').next().unwrap().parse().unwrap()).collect();
        assert_eq!(ids, (1..=900).collect::<Vec<_>>());
    }
    let sql = "SELECT id FROM event ORDER BY id";
    client.query(sql);
    assert_eq!(client.call("pg_query", json!({"sql": sql, "offset": 500}))["rows"][0][0], 501);
}

#[test]
fn the_cap_changes_no_plan() {
    let database = database();
    database.sql(
        "CREATE TABLE item AS SELECT g AS id, g AS n FROM generate_series(1, 20000) g ORDER BY md5(g::text);
         ALTER TABLE item ADD PRIMARY KEY (id); ANALYZE item;
         CREATE FUNCTION index_scans() RETURNS bigint LANGUAGE sql
           AS $$ SELECT pg_stat_get_xact_numscans('item_pkey'::regclass) $$",
    );
    // Under a plain LIMIT the planner would walk the whole key, hoping to meet enough rows early.
    let sql = "SELECT index_scans() FROM item WHERE n + 0 > 19999 ORDER BY id";
    assert!(database.sql(&format!("EXPLAIN {sql} LIMIT 11")).contains("item_pkey"));
    let mut client = database.launch().start();
    assert_like!(client.call("pg_query", json!({"sql": sql, "limit": 10})), {"rows": [[0]]});

    if *VERSION >= 100000 {
        database.sql("CREATE FUNCTION runner(int) RETURNS int LANGUAGE plpgsql PARALLEL SAFE AS 'BEGIN RETURN pg_backend_pid(); END'");
    }
    if *VERSION >= 110000 {
        let sql = "SELECT count(*) FROM item WHERE runner(id) <> (SELECT pg_backend_pid())";
        let settings = [parallel_settings(), vec!["parallel_leader_participation=off"]].concat();
        assert_like!(client.call("pg_query", json!({"sql": sql, "settings": settings})), {"rows": [[20000]]});
    }
}

#[test]
fn row_security_is_named_at_no_round_trip_and_in_exports() {
    let database = with_events();
    database.sql(
        "CREATE ROLE paging_reader LOGIN; GRANT SELECT ON event TO paging_reader;
         ALTER TABLE event ENABLE ROW LEVEL SECURITY; CREATE POLICY some_rows ON event USING (status = 1)",
    );
    let relay = Relay::start(database.cluster.port);
    let mut client = relay.launch(&database).start();
    let plain = relay.round_trips(&mut client, "pg_query", &json!({"sql": "SELECT 1"}));
    // One more is the reset, after the reply.
    assert!(plain <= 4, "{plain} round trips");
    let mut arguments = json!({"sql": "TABLE event", "role": "paging_reader", "settings": ["app.tenant=1"]});
    for offset in [0, 200] {
        arguments["offset"] = offset.into();
        assert_eq!(relay.round_trips(&mut client, "pg_query", &arguments), plain);
    }

    let scratch = Scratch::new();
    let mut client =
        database.launch().env("PG_USERNAME", "paging_reader").env("PG_EXPORT_DIR", scratch.file("")).start();
    let exported = client.call("pg_export", json!({"sql": "TABLE event", "file": "events.csv"}));
    assert_like!(exported, {"row_count": 300, "row_security": ["public.event"]});
}
