//! Many mixed calls with errors, cancellations and server restarts. Fails unless resources stay flat.
//! `scripts/soak` runs it.

#[path = "../support/mod.rs"]
mod support;

use serde_json::json;
use std::time::Duration;
use support::client::{Client, SLOW};
use support::cluster::Cluster;

const CALLS: u32 = 100_000;
const RESTARTS: u32 = 20;
const SAMPLES: u32 = 10;
/// The allocator settles over the first samples.
const MEMORY_SLACK_KB: u64 = 512;

fn main() {
    let calls = std::env::args().nth(1).map_or(CALLS, |calls| calls.parse().expect("a number of calls"));
    let cluster = Cluster::start("");
    cluster.sql(
        "CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE counter (n int, m mood, id int PRIMARY KEY);
         INSERT INTO counter VALUES (0, 'ok', 1)",
    );
    let mut client = cluster.postgres().launch().start();
    let mut rng = fastrand::Rng::with_seed(4);
    let (mut tally, mut samples) = (Tally::default(), Vec::new());
    println!("| Calls | Resident (kB) | Threads | Descriptors | Server connections |\n|--:|--:|--:|--:|--:|");
    for call in 1..=calls {
        if call % (calls / RESTARTS) == 1 {
            cluster.control("restart");
            cluster.sql("VACUUM");
        }
        tally.make_call(&mut client, &mut rng);
        if call % (calls / SAMPLES) == 0 {
            client.value("SELECT 1");
            std::thread::sleep(Duration::from_secs(1));
            let descriptors = std::fs::read_dir(format!("/proc/{}/fd", client.child.id())).unwrap().count() as u64;
            let sample = [
                client.process_status("VmRSS"),
                client.process_status("Threads"),
                descriptors,
                cluster.postgres().sessions("true") as u64,
            ];
            println!("| {call} | {} |", sample.map(|figure| figure.to_string()).join(" | "));
            samples.push(sample);
        }
    }
    println!(
        "\n{} commits, {} undos, {} errors, {} cancellations, {} restarts.",
        tally.commits, tally.undos, tally.errors, tally.cancellations, RESTARTS
    );
    assert_eq!(
        cluster.sql("SELECT n FROM counter"),
        (tally.commits - tally.undos).to_string(),
        "a write was lost or ran twice"
    );
    let first = samples[0];
    assert!(
        samples.iter().all(|sample| sample[0] <= first[0] + MEMORY_SLACK_KB && sample[1..] == first[1..]),
        "resources grew"
    );
}

#[derive(Default)]
struct Tally {
    commits: u32,
    undos: u32,
    errors: u32,
    cancellations: u32,
}

impl Tally {
    fn make_call(&mut self, client: &mut Client, rng: &mut fastrand::Rng) {
        let sql = |sql: &str| json!({"sql": sql});
        let add = "UPDATE counter SET n = n + 1 RETURNING *";
        let (tool, arguments, failure) = match rng.u32(..1000) {
            0..5 => {
                // The pause varies, so that cancellations land in every phase of a call.
                let id = client.begin_call("pg_execute_transaction", json!({"statements": [add, SLOW]}));
                std::thread::sleep(Duration::from_micros(rng.u64(..5000)));
                self.cancellations += 1;
                return client.cancel(id);
            }
            5..15 => ("pg_describe_table", json!({"table": "counter"}), None),
            15..20 => ("pg_health", json!({"database": format!("absent{}", rng.u32(..))}), Some("connection")),
            20..30 => ("pg_query", sql("TABLE countr"), Some("sql")),
            30..80 => ("pg_execute_transaction", json!({"statements": [add, "SELECT 1 / 0"]}), Some("sql")),
            80..130 => ("pg_query", sql("DELETE FROM counter"), Some("refused")),
            130..280 => ("pg_execute", sql(add), None),
            280..330 => ("pg_query", sql("SELECT g, repeat('x', g) FROM generate_series(1, 300) g"), None),
            330..350 => {
                let written = client.execute(add);
                let undone = client.call("pg_undo", json!({"id": written["undo"]}));
                assert_eq!(undone["committed"], true, "{written} {undone}");
                self.commits += 1;
                self.undos += 1;
                return;
            }
            350..360 => ("pg_migrate", sql(&format!("CREATE TABLE scratch (n int); {add}; DROP TABLE scratch")), None),
            360..365 => ("pg_migrate", sql(&format!("{add}; SELECT 1 / 0")), Some("sql")),
            365..375 => ("pg_definition", json!({"name": "counter"}), None),
            375..385 => ("pg_describe_table", json!({"table": "counter", "values": true}), None),
            385..390 => ("pg_schema", json!({}), None),
            _ => ("pg_query", json!({"sql": "SELECT * FROM counter WHERE m = ?", "params": ["ok"]}), None),
        };
        let result = client.call(tool, arguments);
        assert_eq!(result.get("error").and(result["kind"].as_str()), failure, "{result}");
        self.commits += u32::from(result["committed"] == true);
        self.errors += u32::from(failure.is_some());
    }
}
