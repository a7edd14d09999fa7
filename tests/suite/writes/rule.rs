//! The one rule, on generated writes of an ordinary role: each is undone to the same dump, or was asked about, or
//! changed ten rows at most.

use super::alone::Offers;
use super::application::{ordinary_role, tallies};
use super::state::State;
use super::statements::Write;
use super::trial::{Trial, seeds};
use crate::support::cluster::{VERSION, database};
use crate::support::pgbouncer::PgBouncer;
use serde_json::{Value, json};
use std::ops::Range;

const WRITES_PER_SEED: usize = 8;
const MOST_ROWS_UNASKED: usize = 10;

#[test]
fn it_holds_directly_and_nearly_every_write_has_an_undo() {
    check_offers(&play(200..220, None));
}

#[test]
fn it_holds_behind_a_pool_of_two_and_nearly_every_write_has_an_undo() {
    check_offers(&play(300..308, Some(2)));
}

/// There is no second connection to read old rows through.
#[test]
fn it_holds_behind_a_pool_of_one() {
    play(400..405, Some(1));
}

fn check_offers(offers: &Offers) {
    if *VERSION >= 100000 {
        offers.check();
    }
}

fn play(usual_seeds: Range<u64>, pool_size: Option<usize>) -> Offers {
    let database = database();
    let role = ordinary_role(&database);
    let pooler = pool_size.map(|size| PgBouncer::start(&database, &format!("pool_size={size} user={role}")));
    let mut offers = Offers::default();
    for seed in seeds(usual_seeds) {
        let launch = pooler.as_ref().map_or_else(|| database.launch().env("PG_USERNAME", &role), PgBouncer::launch);
        let mut trial = Trial::start_as(&database, seed, &role, launch);
        trial.client = trial.client.initialize("2025-11-25", json!({}));
        for _ in 0..WRITES_PER_SEED {
            let (before, tallies_before) = (trial.state(), tallies(&mut trial.session));
            let write = trial.next_write(&before);
            let Some(result) = run_and_check(&mut trial, &write, &before) else { continue };
            let after = trial.state();
            if !trial.changed_a_hidden_row(&before, &after) {
                offers.count(seed, &write, &result);
            }
            if let Some(id) = result.get("undo") {
                undo(&mut trial, id, &before);
                let found = tallies(&mut trial.session);
                trial.check(found == tallies_before, &format!("the tallies were {tallies_before}, and are {found}"));
            }
        }
    }
    offers
}

/// Agrees if it is asked. Gives the result, if the write was committed.
fn run_and_check(trial: &mut Trial, write: &Write, before: &State) -> Option<Value> {
    let rehearsed = trial.rehearse(write);
    let mut result = trial.write(write, false);
    let was_asked = result["kind"] == "needs_confirmation";
    if was_asked {
        trial.check_data(before, "a write that was asked about changed the data");
        let says_which = (result["undoable"] == true) != result["undo_unavailable"].is_string();
        trial.check(says_which, "a question says whether the write can be undone");
        let (tool, mut arguments) = trial.prepare(write, false);
        arguments["confirm"] = result["confirm"].clone();
        result = trial.call(tool, arguments);
    }
    match rehearsed {
        Err(sqlstate) => {
            trial.check(result["sqlstate"] == sqlstate, &format!("PostgreSQL alone fails with {sqlstate}"));
            trial.check_data(before, "a failed write changed the data");
            None
        }
        Ok(after) => {
            trial.check(result["committed"] == true, "PostgreSQL alone commits this");
            trial.check_data(&after, "the write did not do what it does in PostgreSQL alone");
            let rows = before.visible_changes(&after).len();
            let has_undo = result.get("undo").is_some();
            trial.check(has_undo || was_asked || rows <= MOST_ROWS_UNASKED, &format!("{rows} rows went unasked"));
            trial.check(has_undo || rows == 0 || result["undo_unavailable"].is_string(), "no undo, and no reason");
            Some(result)
        }
    }
}

fn undo(trial: &mut Trial, id: &Value, wanted: &State) {
    let mut result = trial.undo(id, false);
    if let Some(token) = result.get("confirm") {
        result = trial.call("pg_undo", json!({"id": id, "confirm": token}));
    }
    trial.check(result["committed"] == true, "an undo that was offered failed");
    trial.check_data(wanted, "the undo did not restore the data");
}
