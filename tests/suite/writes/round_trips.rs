//! A write's cost in round trips, which is what a distant server makes slow.

use crate::support::client::Client;
use crate::support::cluster::{Database, database};
use crate::support::relay::Relay;
use serde_json::{Value, json};

fn relayed(database: &Database) -> (Relay, Client) {
    database.sql(
        "CREATE TABLE item (id serial PRIMARY KEY, n int); CREATE TABLE part (id int PRIMARY KEY REFERENCES item ON DELETE CASCADE);
         INSERT INTO item (n) SELECT generate_series(1, 200); INSERT INTO part SELECT id FROM item; ANALYZE",
    );
    let relay = Relay::start(database.cluster.port);
    let client = relay.launch(database).start();
    (relay, client)
}

fn statements() -> [Value; 4] {
    [
        json!({"sql": "INSERT INTO item (n) VALUES (?) RETURNING id", "params": [1]}),
        json!({"sql": "UPDATE item SET n = n + 1 WHERE id = ?", "params": [200]}),
        json!({"sql": "DELETE FROM item WHERE id = (SELECT min(id) FROM item)"}),
        json!({"sql": "INSERT INTO item VALUES (199, 0) ON CONFLICT (id) DO UPDATE SET n = item.n + 1"}),
    ]
}

#[test]
fn one_statement_takes_at_most_ten_over_both_connections() {
    let database = database();
    let (relay, mut client) = relayed(&database);
    for mut arguments in statements() {
        for dry_run in [false, true] {
            arguments["dry_run"] = dry_run.into();
            let trips = relay.round_trips(&mut client, "pg_execute", &arguments);
            assert!(trips <= 10, "{trips} round trips for {arguments}");
        }
    }
}

#[test]
fn each_further_statement_takes_at_most_three() {
    let database = database();
    let (relay, mut client) = relayed(&database);
    for count in [2, 12] {
        let statements: Vec<_> = statements().into_iter().cycle().take(count).collect();
        for dry_run in [false, true] {
            let arguments = json!({"statements": statements, "dry_run": dry_run});
            let trips = relay.round_trips(&mut client, "pg_execute_transaction", &arguments);
            // A dry run also looks for the rows that it shows.
            assert!(trips <= (3 + usize::from(dry_run)) * count + 8, "{trips} round trips for {arguments}");
        }
    }
}

#[test]
fn rows_returned_through_a_rule_take_a_handful() {
    let database = database();
    let (relay, mut client) = relayed(&database);
    database.sql("CREATE TABLE log (n int); CREATE RULE also AS ON INSERT TO item DO ALSO INSERT INTO log VALUES (0)");
    let insert = json!({"sql": "INSERT INTO item (n) SELECT generate_series(1, 200) RETURNING *"});
    let trips = relay.round_trips(&mut client, "pg_execute", &insert);
    assert!(trips <= 18, "{trips} round trips");
}
