//! A command that fails after committing a part says what it left, and how to finish.

use crate::pattern::assert_like;
use crate::support::audit::AuditFile;
use crate::support::cluster::{VERSION, database};
use serde_json::json;

#[test]
fn a_concurrent_detach_that_times_out_gives_the_statement_that_finishes_it() {
    if *VERSION < 140000 {
        return;
    }
    let (database, audit) = (database(), AuditFile::new());
    database.sql(
        "CREATE TABLE event (id int) PARTITION BY LIST (id); CREATE TABLE \"Old\" PARTITION OF event FOR VALUES IN (1);
         INSERT INTO event VALUES (1)",
    );
    let launch = database.launch().env("PG_LOCK_TIMEOUT", "200ms").env("PG_AUDIT_FILE", audit.path());
    let mut client = launch.start().initialize("2025-06-18", json!({}));
    let reader = database.hold("BEGIN; TABLE event", "state = 'idle in transaction' AND query LIKE '%event%'");
    let detach = json!({"sql": "ALTER TABLE event DETACH PARTITION \"Old\" CONCURRENTLY"});
    let finish = "ALTER TABLE public.event DETACH PARTITION public.\"Old\" FINALIZE";

    let result = crate::widening::confirmed(&mut client, detach.clone());
    assert_like!(result, {"kind": "timeout", "error": "~half done", "partly_done": true, "finish_with": finish});
    let words = result.to_string().to_lowercase();
    assert!(!words.contains("try again") && !words.contains("nothing"), "{result}");
    assert!(!audit.last_with_outcome(&mut client, "partly_done").is_null());
    assert_eq!(database.sql("SELECT count(*) FROM event"), "0");

    drop(reader);
    let repeated = crate::widening::confirmed(&mut client, detach);
    assert!(repeated["finish_with"] == finish && repeated["partly_done"].is_null(), "{repeated}");
    assert_like!(crate::widening::confirmed(&mut client, json!({"sql": finish})), {"committed": true});
    assert_eq!(database.sql("SELECT count(*) FROM pg_inherits"), "0");
}
