//! Writes on a standby, and on a primary whose standby is behind.

use crate::pattern::assert_like;
use crate::support::client::content;
use crate::support::cluster::{Cluster, VERSION};
use crate::support::eventually;
use serde_json::json;
use std::time::Duration;

fn pair() -> (Cluster, Cluster) {
    let primary = Cluster::start("");
    primary.sql(
        "CREATE TABLE item (id int PRIMARY KEY, n int DEFAULT 0); INSERT INTO item SELECT generate_series(1, 2000)",
    );
    let standby = primary.standby();
    (primary, standby)
}

#[test]
fn a_write_on_a_standby_gives_the_true_cause_and_no_question() {
    let (_primary, standby) = pair();
    let mut client = standby.postgres().launch().start().initialize("2025-11-25", json!({}));
    for sql in ["UPDATE item SET n = 1 WHERE id = 1", "DELETE FROM item", "DROP TABLE item"] {
        for (tool, arguments) in [
            ("pg_execute", json!({"sql": sql})),
            ("pg_execute_transaction", json!({"statements": [sql]})),
            ("pg_migrate", json!({"sql": sql})),
        ] {
            let result = client.call(tool, arguments);
            assert_like!(result, {"error": "~", "confirm": "!"});
            let text = result.to_string();
            let names_cause = text.contains("standby") || text.contains("primary");
            assert!(names_cause && !text.contains("execute SELECT"), "{tool} {sql}: {text}");
        }
    }
}

#[test]
fn batches_wait_for_a_standby_that_is_far_behind() {
    if *VERSION < 100000 {
        return;
    }
    let (primary, standby) = pair();
    eventually("the standby streams", || primary.sql("SELECT count(replay_lsn) FROM pg_stat_replication") == "1");
    standby.sql("SELECT pg_wal_replay_pause()");
    // Each switch skips the rest of a segment of 16 MB.
    primary.sql(&"UPDATE item SET n = 0 WHERE id = 1; SELECT pg_switch_wal();".repeat(7));
    let mut arguments = json!({"sql": "UPDATE item SET n = n + 1", "batch_size": 500});
    let stopped =
        primary.postgres().launch().env("PG_STATEMENT_TIMEOUT", "1s").start().call("pg_execute", arguments.clone());
    assert_like!(stopped, {"kind": "timeout", "error": "~standby", "resume": "~"});

    let mut client = primary.postgres().launch().env("PG_STATEMENT_TIMEOUT", "50s").start();
    client.value("SELECT 1");
    arguments["resume"] = stopped["resume"].clone();
    client.begin_call("pg_execute", arguments);
    std::thread::sleep(Duration::from_secs(2));
    assert!(!client.has_message(), "it did not wait: {}", client.receive());
    standby.sql("SELECT pg_wal_replay_resume()");
    let result = content(&client.receive());
    assert!(result["committed"] == true && result["waited_for_standby_s"].is_number(), "{result}");
    assert_eq!(primary.sql("SELECT n, count(*) FROM item GROUP BY n"), "1|2000");
}
