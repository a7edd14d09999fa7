//! Generated writes, while another session changes the same rows. Undo must never cost that session its change.

use super::application::ordinary_role;
use super::schema::Key;
use super::state::{Change, RowId, State};
use super::statements::Write;
use super::trial::{Trial, seeds};
use crate::support::cluster::{database, driver};
use crate::support::eventually;
use serde_json::{Value, json};
use std::collections::BTreeSet;

/// How many writes are generated in search of one that suits a scene.
const ATTEMPTS: usize = 12;

/// When the neighbour commits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Moment {
    BeforeWrite,
    WhileWriteWaits,
    AfterWrite,
    WhileUndoWaits,
}

/// What the neighbour does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Act {
    UpdateTarget,
    UpdateCascadeChild,
    UpdateUnrelatedRow,
    DeleteOurRow,
    /// Under a row that we deleted, if it comes first. Otherwise under one that we inserted.
    AddChild,
    ReuseDeletedKey,
}

const SCENES: [(Moment, Act); 15] = [
    (Moment::BeforeWrite, Act::UpdateTarget),
    (Moment::BeforeWrite, Act::UpdateCascadeChild),
    (Moment::WhileWriteWaits, Act::UpdateTarget),
    (Moment::WhileWriteWaits, Act::UpdateCascadeChild),
    (Moment::WhileWriteWaits, Act::DeleteOurRow),
    (Moment::WhileWriteWaits, Act::AddChild),
    (Moment::AfterWrite, Act::UpdateTarget),
    (Moment::AfterWrite, Act::UpdateCascadeChild),
    (Moment::AfterWrite, Act::UpdateUnrelatedRow),
    (Moment::AfterWrite, Act::DeleteOurRow),
    (Moment::AfterWrite, Act::AddChild),
    (Moment::AfterWrite, Act::ReuseDeletedKey),
    (Moment::WhileUndoWaits, Act::UpdateTarget),
    (Moment::WhileUndoWaits, Act::UpdateCascadeChild),
    (Moment::WhileUndoWaits, Act::AddChild),
];

#[test]
fn undo_never_overwrites_another_sessions_change() {
    let database = database();
    let mut neighbour = driver(database.cluster.port, &database.name);
    neighbour.batch_execute(State::SETTINGS).unwrap();
    let mut played = BTreeSet::new();
    let role = ordinary_role(&database);
    for seed in seeds(100..114) {
        let mut trial = match seed % 2 {
            0 => Trial::start(&database, seed),
            _ => Trial::start_as(&database, seed, &role, database.launch().env("PG_USERNAME", &role)),
        };
        let mut scenes = SCENES;
        trial.rng.shuffle(&mut scenes);
        for (moment, act) in scenes {
            let Some((write, sql)) = find_write(&mut trial, moment, act) else { continue };
            trial.note(format!("-- {moment:?}, another session runs: {sql}"));
            let was_judged = match moment {
                Moment::BeforeWrite | Moment::WhileWriteWaits => {
                    go_first(&mut trial, &mut neighbour, moment, &write, &sql)
                }
                _ => go_second(&mut trial, &mut neighbour, (moment, act), &write, &sql),
            };
            played.extend(was_judged.then_some((moment, act)));
        }
    }
    let missed: Vec<_> = SCENES.iter().filter(|scene| !played.contains(scene)).collect();
    assert!(missed.is_empty(), "no seed got as far as an undo in {missed:?}");
}

/// The neighbour's change comes before ours, so undo must lead back to it.
fn go_first(trial: &mut Trial, neighbour: &mut postgres::Client, moment: Moment, write: &Write, sql: &str) -> bool {
    if !begin(neighbour, sql) {
        return false;
    }
    let theirs = State::read(neighbour, &trial.schema);
    let result = if moment == Moment::BeforeWrite {
        neighbour.batch_execute("COMMIT").unwrap();
        trial.write(write, false)
    } else {
        trial.begin_write(write, false);
        commit_once_awaited(trial, neighbour)
    };
    let breaks_constraint = result["sqlstate"].as_str().is_some_and(|sqlstate| sqlstate.starts_with('2'));
    trial.check(result["committed"] == true || breaks_constraint, "the write failed, and not for the data's sake");
    if result.get("undo_unavailable").is_some() {
        // The old values of a row that changed while we waited may be unknown, and saying so is right.
        return moment == Moment::WhileWriteWaits;
    }
    if let Some(id) = result.get("undo") {
        let undone = trial.undo(id, false);
        trial.check(undone["committed"] == true, "an undo that was offered failed");
    }
    trial.check_data(&theirs, "the data is not as the other session left it");
    result.get("undo").is_some()
}

/// The neighbour's change comes after ours, so undo must stop if it concerns the same values.
fn go_second(
    trial: &mut Trial,
    neighbour: &mut postgres::Client,
    scene: (Moment, Act),
    write: &Write,
    sql: &str,
) -> bool {
    let before = trial.state();
    let result = trial.write(write, false);
    let after = trial.state();
    let Some(id) = result.get("undo") else { return false };
    if !begin(neighbour, sql) {
        return false;
    }
    let theirs = State::read(neighbour, &trial.schema);
    let undone = if scene.0 == Moment::AfterWrite {
        neighbour.batch_execute("COMMIT").unwrap();
        trial.undo(id, false)
    } else {
        trial.begin("pg_undo", json!({"id": id}));
        commit_once_awaited(trial, neighbour)
    };
    let updated_row = after.changes(&theirs).into_keys().next();
    let updated_row = updated_row.filter(|_| matches!(scene.1, Act::UpdateTarget | Act::UpdateCascadeChild));
    // A table without a key has room for their row beside ours.
    let is_keyless = |id: &RowId| scene.1 == Act::ReuseDeletedKey && trial.schema.tables[id.0].key == Key::None;
    let keyless_newcomer = after.changes(&theirs).into_keys().find(is_keyless);
    let old_n = |id: &RowId| before.0.get(id).map(|row| row.n);
    if let Some(id) = updated_row.filter(|id| old_n(id) == Some(after.0[id].n)) {
        check_other_column(trial, id, &undone, [&before, &theirs]);
    } else if let Some(id) = keyless_newcomer.filter(|_| undone["committed"] == true) {
        let is_kept = !theirs.changes(&trial.state()).contains_key(&id);
        trial.check(is_kept, "the undo went over the other session's row");
    } else if scene.1 == Act::UpdateUnrelatedRow {
        let mut wanted = before;
        for id in after.changes(&theirs).into_keys() {
            wanted.0.insert(id, theirs.0[&id].clone());
        }
        trial.check(undone["committed"] == true, "a change to an unrelated row stopped the undo");
        trial.check_data(&wanted, "the undo did not restore our rows and keep theirs");
    } else {
        trial.check_data(&theirs, "the undo went over the other session's change");
        trial.check(undone["kind"] == "conflict", "the error is not a conflict");
    }
    true
}

/// The neighbour has set `n` in a row of which we changed only other columns.
fn check_other_column(trial: &mut Trial, id: RowId, undone: &Value, [before, theirs]: [&State; 2]) {
    let (table, old, new) = (&trial.schema.tables[id.0], &before.0[&id], &theirs.0[&id]);
    // Without a steady key, the row may be known only by all its values.
    if undone["kind"] == "conflict" && (table.key == Key::None || old.key != new.key) {
        return trial.check_data(theirs, "a conflict changed the data");
    }
    let take_back = format!("UPDATE {} SET n = {} WHERE tag = {} AND n = {}", table.name, old.n, id.1, new.n);
    trial.check(undone["committed"] == true, "a change to another column stopped the undo");
    let rows = trial.session.execute(&take_back, &[]).unwrap();
    trial.check(rows == 1, "the undo went over the other session's change");
    trial.check_data(before, "the undo did not restore our columns");
}

/// Leaves the transaction open. False if a constraint forbids the change.
fn begin(neighbour: &mut postgres::Client, sql: &str) -> bool {
    // Our write draws its tags from just below.
    let skip_tags = "SELECT setval('tags', nextval('tags') + 30)";
    let Err(error) = neighbour.batch_execute(&format!("BEGIN; {skip_tags}; {sql}; SET CONSTRAINTS ALL IMMEDIATE"))
    else {
        return true;
    };
    assert!(error.code().is_some_and(|code| code.code().starts_with("23")), "{sql}: {error:?}");
    neighbour.batch_execute("ROLLBACK").unwrap();
    false
}

/// Commits when the call that was begun waits for the neighbour's lock, and gives that call's result.
fn commit_once_awaited(trial: &mut Trial, neighbour: &mut postgres::Client) -> Value {
    let waiting =
        "SELECT FROM pg_locks WHERE NOT granted AND transactionid::text = (txid_current() % 4294967296)::text";
    eventually("the call waits or ends", || {
        trial.client.has_message() || !neighbour.query_typed(waiting, &[]).unwrap().is_empty()
    });
    neighbour.batch_execute("COMMIT").unwrap();
    trial.reply()
}

/// A write that suits the scene, and the neighbour's SQL.
fn find_write(trial: &mut Trial, moment: Moment, act: Act) -> Option<(Write, String)> {
    let before = trial.state();
    let is_first = moment <= Moment::WhileWriteWaits;
    for _ in 0..ATTEMPTS {
        let write = trial.next_write(&before);
        let Ok(after) = trial.rehearse(&write) else { continue };
        if trial.changed_a_hidden_row(&before, &after) {
            continue;
        }
        // The tables as the neighbour will find them.
        let seen = if is_first { &before } else { &after };
        let rows = suitable_rows(act, is_first, &write, &before, &after);
        if let Some(row) = trial.rng.choice(rows)
            && let Some(sql) = neighbours_sql(trial, act, row, &before, seen)
        {
            return Some((write, sql));
        }
    }
    None
}

fn suitable_rows(act: Act, is_first: bool, write: &Write, before: &State, after: &State) -> Vec<RowId> {
    let changes = before.visible_changes(after);
    if act == Act::UpdateUnrelatedRow {
        // A transaction can change a row and then change it back, which only its version shows.
        let touched = before.changes(after);
        return before.0.keys().copied().filter(|id| !changes.is_empty() && !touched.contains_key(id)).collect();
    }
    let (unseen, only_seen) =
        if is_first { (Change::Inserted, Change::Deleted) } else { (Change::Deleted, Change::Inserted) };
    let mut rows = Vec::new();
    for (id, change) in changes {
        let is_target = write.statements.iter().any(|statement| statement.target == id.0);
        let suits = match act {
            Act::UpdateTarget => change != unseen && is_target,
            Act::UpdateCascadeChild => change != unseen && !is_target,
            Act::DeleteOurRow => change == Change::Updated,
            Act::AddChild => change == only_seen,
            Act::ReuseDeletedKey | Act::UpdateUnrelatedRow => change == Change::Deleted,
        };
        rows.extend(suits.then_some(id));
    }
    rows
}

fn neighbours_sql(trial: &mut Trial, act: Act, row: RowId, before: &State, seen: &State) -> Option<String> {
    let (at, tag) = row;
    let mut generator = trial.generator(seen);
    let tables = &generator.schema.tables;
    let name = tables[at].name;
    match act {
        Act::DeleteOurRow => Some(format!("DELETE FROM {name} WHERE tag = {tag}")),
        Act::ReuseDeletedKey => {
            let key = before.0[&row].key;
            Some(tables[at].insert(&[generator.row(at, key)]))
        }
        Act::AddChild => {
            let child = tables.iter().position(|table| table.key != Key::None && table.parents.contains(&at))?;
            let parent_key = seen.0[&row].key;
            let parent_keys: Vec<_> =
                tables[child].parents.iter().map(|parent| (*parent == at).then_some(parent_key)).collect();
            let (key, code) = (generator.fresh_key(child), generator.fresh_number());
            let values = tables[child].row(key, code, &parent_keys, generator.rng);
            Some(tables[child].insert(&[values]))
        }
        _ => Some(format!("UPDATE {name} SET n = {} WHERE tag = {tag}", generator.fresh_number())),
    }
}
