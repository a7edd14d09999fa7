//! Writes a migration as a script, and says what to know before running it.

use crate::compare::migration::Migration;
use serde_json::{Value, json};

pub fn script(migration: &Migration) -> String {
    let mark = |loses_data| if loses_data { "-- Loses data:\n" } else { "" };
    migration.steps.iter().map(|step| format!("{}{}\n", mark(step.loses_data), step.sql)).collect()
}

pub fn add_cautions(result: &mut Value, migration: &Migration) {
    let lossy_steps = migration.steps.iter().filter(|step| step.loses_data).count();
    if lossy_steps > 0 {
        result["steps_that_lose_data"] = lossy_steps.into();
    }
    if !migration.cautions.is_empty() {
        result["cautions"] = json!(migration.cautions);
    }
    if !migration.omissions.is_empty() {
        let omissions = migration.omissions.iter().map(|it| json!({"object": it.object, "reason": it.reason}));
        result["not_in_migration"] = omissions.collect();
    }
}

/// For a file, which has room for all of them. A line break in a name must not end the comment.
pub fn omissions_as_comments(migration: &Migration) -> String {
    let lines = migration.omissions.iter().map(|it| format!("-- Not in this migration: {}. {}.", it.object, it.reason));
    lines.map(|line| line.replace(['\r', '\n'], " ") + "\n").collect()
}
