//! PG_ALLOW_ADMIN=sessions.

use crate::pattern::assert_like;
use crate::support::cluster::{database, driver};
use crate::support::eventually;
use serde_json::json;

#[test]
fn a_session_is_ended_only_if_allowed_agreed_to_and_still_the_same() {
    let database = database();
    let mut other = driver(database.cluster.port, &database.name);
    let pid: i32 = other.query_one("SELECT pg_backend_pid()", &[]).unwrap().get(0);
    other
        .batch_execute("SET application_name = billing; BEGIN; SELECT 'x' AS password, 'postgres://u:hunter2@h/d'")
        .unwrap();
    let sql = format!("SELECT pg_terminate_backend({pid});");
    assert_like!(database.launch().start().execute(&sql), {"kind": "refused", "error": "~PG_ALLOW_ADMIN=sessions"});

    let mut client = database.launch().env("PG_ALLOW_ADMIN", "sessions").start().initialize("2025-06-18", json!({}));
    for sql in ["SELECT pg_terminate_backend(pid) FROM pg_stat_activity", "SELECT pg_cancel_backend(1 + 1)"] {
        assert_like!(client.execute(sql), {"kind": "refused"});
    }
    assert_like!(client.query(&sql), {"kind": "refused"});
    assert_like!(client.execute("SELECT pg_cancel_backend(1)"), {"kind": "not_found"});
    let asked = client.execute(&sql);
    assert_like!(asked, {"reasons": ["~application billing, from 127.0.0.1, state idle in transaction"]});
    assert!(!asked.to_string().contains("hunter2"), "{asked}");

    other.batch_execute("COMMIT; BEGIN").unwrap();
    let asked = client.call("pg_execute", json!({"sql": sql, "confirm": asked["confirm"]}));
    assert_like!(asked, {"kind": "needs_confirmation"});
    other.batch_execute("SELECT 1").unwrap();
    assert_like!(client.call("pg_execute", json!({"sql": sql, "confirm": asked["confirm"]})), {"terminated": pid});
    eventually("the session ends", || database.sessions(&format!("pid = {pid}")) == 0);
}
