//! The server is the judge of a review: each form in `review_forms.txt` is reviewed, and then run and watched.

use crate::cases::version_number;
use crate::support::client::content;
use crate::support::cluster::{VERSION, database, driver};
use crate::support::eventually;
use crate::support::pgbouncer::PgBouncer;
use postgres::Client;
use serde_json::{Value, json};
use std::collections::BTreeMap;

const TABLES: &str = "
    DROP SCHEMA IF EXISTS public, other CASCADE; CREATE SCHEMA public; CREATE SCHEMA other;
    CREATE DOMAIN positive AS int CHECK (VALUE > 0);
    CREATE SEQUENCE counter;
    CREATE FUNCTION steady() RETURNS int STABLE LANGUAGE plpgsql AS 'BEGIN RETURN 1; END';
    CREATE FUNCTION fickle() RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN 1; END';
    CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
    CREATE TABLE owner (id int PRIMARY KEY);
    CREATE TABLE t (id int PRIMARY KEY, n int, code varchar(20), price numeric(10, 2), made timestamp, pending int,
        checked varchar(9) CONSTRAINT t_checked CHECK (checked IS NOT NULL), owner_id int CONSTRAINT t_owner REFERENCES owner);
    ALTER TABLE t ADD CONSTRAINT t_pending CHECK (pending IS NOT NULL) NOT VALID;
    CREATE INDEX t_code ON t (code);
    CREATE TRIGGER touch BEFORE UPDATE ON t FOR EACH ROW EXECUTE PROCEDURE touch();
    CREATE TABLE loose (a int, b int, c int NOT NULL); CREATE UNIQUE INDEX loose_b ON loose (b);
    CREATE TABLE twin (a int); CREATE TABLE other.twin (a varchar(5));
    CREATE TYPE pair AS (a int, b varchar(5)); CREATE TABLE pairs OF pair; CREATE TABLE other.pairs OF pair;
    INSERT INTO owner SELECT generate_series(1, 9);
    INSERT INTO t SELECT id, id, id, id, now(), id, id, id FROM owner;
    INSERT INTO loose SELECT id, id, id FROM owner;
    CREATE MATERIALIZED VIEW totals AS SELECT 1 AS id; CREATE UNIQUE INDEX ON totals (id)";

const PARTITIONS: &str = "
    CREATE TABLE events (id int NOT NULL, note text) PARTITION BY RANGE (id);
    CREATE TABLE events_0 PARTITION OF events FOR VALUES FROM (0) TO (1000);
    CREATE TABLE events_1 PARTITION OF events FOR VALUES FROM (1000) TO (2000);
    CREATE TABLE spare (LIKE events)";

/// Keys lead from and to `orders`, whose partitions have partitions and keys of their own.
const KEYED_PARTITIONS: &str = "
    CREATE TABLE shops (id int PRIMARY KEY) PARTITION BY RANGE (id);
    CREATE TABLE shops_0 PARTITION OF shops FOR VALUES FROM (0) TO (10);
    CREATE TABLE orders (id int PRIMARY KEY, shop int CONSTRAINT sold_by REFERENCES shops, buyer int) PARTITION BY RANGE (id);
    CREATE TABLE orders_0 PARTITION OF orders FOR VALUES FROM (0) TO (10);
    CREATE TABLE orders_1 PARTITION OF orders FOR VALUES FROM (10) TO (20) PARTITION BY RANGE (id);
    CREATE TABLE orders_1a PARTITION OF orders_1 FOR VALUES FROM (10) TO (15);
    ALTER TABLE orders_0 ADD FOREIGN KEY (buyer) REFERENCES owner;
    CREATE TABLE items (order_id int CONSTRAINT part_of REFERENCES orders) PARTITION BY RANGE (order_id);
    CREATE TABLE items_0 PARTITION OF items FOR VALUES FROM (0) TO (10);
    CREATE TABLE items_rest PARTITION OF items DEFAULT;
    CREATE TABLE notes (order_id int REFERENCES orders);
    CREATE TABLE incoming (id int PRIMARY KEY, shop int, buyer int)";

const DEPENDED_ON: &str = "
    DROP SCHEMA IF EXISTS public, other CASCADE; CREATE SCHEMA public; CREATE SCHEMA other;
    CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
    CREATE TABLE t (c int DEFAULT 1 UNIQUE CHECK (c > 0), d int); CREATE TABLE u (n int)";

/// A partitioned table has its partitions' files and scans.
const GAUGES: &str = "
    SELECT c.oid, CASE WHEN nspname = 'public' THEN relname::text ELSE nspname || '.' || relname END,
        (SELECT sum(pg_relation_filenode(part)::int8)::int8 FROM unnest(family) part),
        (SELECT sum(pg_stat_get_xact_numscans(part))::int8 FROM unnest(family) part),
        ARRAY(SELECT mode FROM pg_locks WHERE relation = c.oid AND pid = pg_backend_pid()),
        ARRAY(WITH RECURSIVE up(oid) AS (SELECT c.oid UNION SELECT inhparent FROM up JOIN pg_inherits ON inhrelid = up.oid)
            SELECT oid FROM up WHERE oid <> c.oid)
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace,
        LATERAL (SELECT c.oid || ARRAY(SELECT inhrelid FROM pg_inherits WHERE inhparent = c.oid AND relkind = 'p') AS family) f
    WHERE nspname IN ('public', 'other') AND relkind IN ('r', 'p', 'm')";

const SCHEMA: &str = "
    SELECT concat_ws(' ', attrelid::regclass, attname, format_type(atttypid, atttypmod), attnotnull, pg_get_expr(adbin, adrelid))
    FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attnum > 0 AND NOT attisdropped AND attrelid IN (SELECT oid FROM pg_class WHERE relnamespace = 'public'::regnamespace)
    UNION ALL SELECT concat_ws(' ', conrelid::regclass, conname, pg_get_constraintdef(oid)) FROM pg_constraint WHERE oid >= 16384
    UNION ALL SELECT concat_ws(' ', pg_get_indexdef(indexrelid), indisvalid) FROM pg_index
        WHERE indrelid IN (SELECT oid FROM pg_class WHERE relnamespace = 'public'::regnamespace)
    UNION ALL SELECT concat_ws(' ', inhrelid::regclass, inhparent::regclass) FROM pg_inherits ORDER BY 1";

const MODES: &str = "AccessShareLock RowShareLock RowExclusiveLock ShareUpdateExclusiveLock ShareLock \
                     ShareRowExclusiveLock ExclusiveLock AccessExclusiveLock";

struct Gauge {
    table: String,
    files: Option<i64>,
    scans: i64,
    modes: Vec<String>,
    ancestors: Vec<u32>,
}

#[test]
fn a_change_of_type_is_said_to_fail_just_if_a_dependent_makes_it_fail() {
    let database = database();
    let mut client = database.launch().env("PG_ALLOW_ADMIN", "schemas").start();
    let mut server = driver(database.cluster.port, &database.name);
    let mut faults = Vec::new();
    for line in
        include_str!("../cases/review_dependents.txt").lines().filter(|it| !it.is_empty() && !it.starts_with('#'))
    {
        let (since, line) = line.strip_prefix("since ").and_then(|it| it.split_once(": ")).unwrap_or(("0", line));
        if *VERSION < version_number(since) {
            continue;
        }
        let [setup, earlier, named] = line.split('|').map(str::trim).collect::<Vec<_>>()[..] else { panic!("{line}") };
        server.batch_execute(&format!("{DEPENDED_ON}; {setup}")).unwrap();
        let sql = format!("{earlier};\nALTER TABLE t ALTER c TYPE numeric");
        let result = client.call("pg_migrate", json!({"sql": sql, "review": true}));
        let entry = result["review"].as_array().and_then(|entries| entries.last());
        let warning = entry.unwrap_or_else(|| panic!("{line}: {result}"))["warning"].as_str().unwrap_or_default();
        let said = warning.split_once("is dropped first: ").map_or("", |(_, rest)| rest.split(". ").next().unwrap());
        server.batch_execute(earlier).unwrap();
        let outcome = server.batch_execute("ALTER TABLE t ALTER c TYPE numeric");
        if said.trim_end_matches('.') != named || outcome.is_ok() != named.is_empty() {
            faults.push(format!("{line}\n  {outcome:?}\n  {result}"));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn each_form_locks_and_works_as_its_review_says() {
    let database = database();
    let mut client = database.launch().start();
    let mut server = driver(database.cluster.port, &database.name);
    reset(&mut server);
    let (mut compared, mut faults) = (0, Vec::new());
    for line in include_str!("../cases/review_forms.txt").lines().filter(|it| !it.is_empty() && !it.starts_with('#')) {
        let (since, form) = line.strip_prefix("since ").and_then(|it| it.split_once(": ")).unwrap_or(("0", line));
        if *VERSION < version_number(since) {
            continue;
        }
        let sql = form.trim_end_matches(" -- safer");
        let result = client.call("pg_migrate", json!({"sql": sql.replace("; ", ";\n"), "review": true}));
        let entry = result["review"].as_array().and_then(|entries| entries.last()).unwrap_or(&Value::Null);
        let mut found = compare(&mut server, sql, entry);
        if entry["line"] != sql.split("; ").count() || entry["warning"].to_string().contains("guess") {
            found.push("it was not judged".to_owned());
        }
        if sql != form && entry["safer"].is_null() {
            found.push("there is no safer form".to_owned());
        }
        faults.extend(found.into_iter().map(|fault| format!("{sql}\n  {fault}\n  {result}")));
        compared += 1;
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
    assert!(compared >= 80, "{compared}");
}

fn reset(server: &mut Client) {
    let parts = [(0, TABLES), (110000, PARTITIONS), (120000, KEYED_PARTITIONS)];
    let parts: Vec<&str> = parts.iter().filter(|(since, _)| *VERSION >= *since).map(|(_, sql)| *sql).collect();
    server.batch_execute(&format!("RESET ALL; {}", parts.join(";"))).unwrap();
}

fn compare(server: &mut Client, sql: &str, entry: &Value) -> Vec<String> {
    let (earlier, statement) = sql.rsplit_once("; ").unwrap_or(("", sql));
    server.batch_execute(earlier).unwrap();
    server.batch_execute("BEGIN").unwrap();
    let before = gauges(server);
    server.batch_execute(statement).unwrap_or_else(|error| panic!("{sql}: {error:?}"));
    let mut faults = compare_locks(server, &before, entry);
    let after = gauges(server);
    let schema_after = schema(server);
    server.batch_execute("ROLLBACK").unwrap();

    let main = before.iter().find(|(_, gauge)| entry["table"] == gauge.table);
    let work = match main.and_then(|(oid, old)| Some((old, after.get(oid)?))) {
        // TRUNCATE makes new files, and builds their empty indexes, but reads no row.
        _ if statement.starts_with("TRUNCATE") => "none",
        // A new partition is scanned to build its indexes, but is empty.
        _ if statement.contains("PARTITION OF") => "none",
        Some((old, new)) if old.files != new.files && !statement.contains("PARTITION") => "rewrite",
        Some((old, new)) if old.scans < new.scans => "scan",
        _ => "none",
    };
    if entry["work"] != work {
        faults.push(format!("the work was {work}"));
    }
    if let Some(safer) = entry["safer"].as_str() {
        faults.extend(run_safer(server, safer, &schema_after));
    }
    if !earlier.is_empty() || entry["safer"].is_string() {
        reset(server);
    }
    faults
}

/// The review names every table that is blocked, and has each one's strongest lock. A partition may be counted
/// with a table above it whose lock is as strong.
fn compare_locks(server: &mut Client, before: &BTreeMap<u32, Gauge>, entry: &Value) -> Vec<String> {
    let reviewed: Vec<&Value> =
        [entry].into_iter().chain(entry["also_locks"].as_array().into_iter().flatten()).collect();
    // Older servers take weaker locks around partitions with keys. The review gives those of the newer.
    let may_overstate = *VERSION < 150000 && reviewed.iter().any(|each| each["table"].to_string().contains("orders"));
    let mut faults = Vec::new();
    for (oid, Gauge { table, ancestors, .. }) in before {
        // A dropped table has left the catalog, so its locks are looked up by oid.
        let rows = server.query("SELECT mode FROM pg_locks WHERE relation = $1 AND pid = pg_backend_pid()", &[oid]);
        let modes: Vec<String> = rows.unwrap().iter().map(|row| row.get(0)).collect();
        let strongest = MODES.split(' ').rfind(|mode| modes.iter().any(|held| held == mode)).unwrap_or_default();
        let covers = |each: &Value| {
            MODES.split(' ').skip_while(|mode| !mode.starts_with(strongest)).any(|mode| each["lock"] == mode)
        };
        let is_counted = reviewed.iter().any(|each| {
            ancestors.iter().any(|above| each["table"] == before[above].table)
                && each["partitions"].is_number()
                && covers(each)
        });
        match reviewed.iter().find(|each| each["table"] == *table) {
            Some(each) if each["lock"] == strongest || (may_overstate && covers(each)) => {}
            None if is_counted || !is_blocking(strongest) => {}
            _ => faults.push(format!("{table} had {strongest}")),
        }
    }
    faults
}

/// No step may block a table while it scans or rewrites, and the last must leave the same schema.
fn run_safer(server: &mut Client, safer: &str, wanted: &[String]) -> Vec<String> {
    let mut faults = Vec::new();
    for step in safer.split(";\n") {
        if step.contains("CONCURRENTLY") {
            server.batch_execute(step).unwrap_or_else(|error| panic!("{step}: {error:?}"));
            continue;
        }
        server.batch_execute("BEGIN").unwrap();
        let before = gauges(server);
        server.batch_execute(step).unwrap_or_else(|error| panic!("{step}: {error:?}"));
        for (oid, new) in gauges(server) {
            let has_worked = before[&oid].scans < new.scans;
            if has_worked && new.modes.iter().any(|mode| is_blocking(mode)) {
                faults.push(format!("{step} blocked {}", new.table));
            }
        }
        server.batch_execute("COMMIT").unwrap();
    }
    let mut reached = schema(server);
    reached.retain(|line| !(safer.contains("leave its bounds") && line.contains("_id_check CHECK")));
    if reached != wanted {
        let differing: Vec<_> =
            reached.iter().chain(wanted).filter(|it| !reached.contains(it) || !wanted.contains(it)).collect();
        faults.push(format!("the safer form differs in {differing:?}"));
    }
    faults
}

fn is_blocking(mode: &str) -> bool {
    MODES.split(' ').skip(4).any(|blocking| blocking == mode)
}

fn gauges(server: &mut Client) -> BTreeMap<u32, Gauge> {
    let mut gauges = BTreeMap::new();
    for row in server.query(GAUGES, &[]).unwrap() {
        gauges.insert(
            row.get(0),
            Gauge { table: row.get(1), files: row.get(2), scans: row.get(3), modes: row.get(4), ancestors: row.get(5) },
        );
    }
    gauges
}

fn schema(server: &mut Client) -> Vec<String> {
    server.query(SCHEMA, &[]).unwrap().iter().map(|row| row.get(0)).collect()
}

#[test]
fn a_dry_run_leaves_the_queue_for_a_lock_directly_and_through_a_pooler() {
    let database = database();
    database.sql("CREATE TABLE busy (code varchar(5))");
    let _reader = database.hold("BEGIN; TABLE busy", "state = 'idle in transaction' AND query LIKE '%busy%'");
    let pooler = PgBouncer::start(&database, "");
    for launch in [database.launch(), pooler.launch()] {
        let mut client = launch.with("PG_LOCK_TIMEOUT=25s").start();
        let result =
            client.call("pg_execute", json!({"sql": "ALTER TABLE busy ALTER code TYPE text", "dry_run": true}));
        assert!(result["stopped"].is_string(), "{result}");
        assert_eq!(result["review"][0]["work"], "none", "{result}");
        eventually("the queue is empty", || database.sql(WAITING_FOR_BUSY) == "0");
    }
}

const WAITING_FOR_BUSY: &str = "SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 'busy'::regclass";

#[test]
fn a_dry_run_lets_go_of_rows_that_another_session_waits_for() {
    let database = database();
    database.sql(
        "CREATE TABLE stock AS SELECT 1 AS n;
         CREATE FUNCTION dawdle() RETURNS void LANGUAGE sql AS 'SELECT pg_sleep(25)'",
    );
    let mut client = database.launch().start();
    let statements = ["UPDATE stock SET n = 2", "SELECT dawdle()"];
    client.begin_call("pg_execute_transaction", json!({"statements": statements, "dry_run": true}));
    eventually("it holds the row", || database.sql("SELECT xmax::text <> '0' FROM stock") == "t");
    assert_eq!(database.sql("UPDATE stock SET n = n + 10 RETURNING n"), "11");
    let result = content(&client.receive());
    assert!(result["stopped"].to_string().contains("held rows"), "{result}");
}
