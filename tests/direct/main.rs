//! Calls the pure logic directly, with no server. Each file has one topic.

mod diagnosis;
mod export_files;
mod fixtures;
mod index_candidates;
mod input;
mod joins;
mod json_list;
mod mask_patterns;
mod outline;
mod plan_cutting;
mod plan_findings;
mod plan_text;
mod rows;
mod search;
mod size;
#[cfg(unix)]
mod state;
mod table;
mod words;

use serde::de::DeserializeOwned;
use serde_json::Value;

/// `defaults` with the members of `changes`, as any type that JSON can describe. A case then names only what matters.
#[track_caller]
fn build<T: DeserializeOwned>(mut defaults: Value, changes: Value) -> T {
    for (name, value) in changes.as_object().unwrap() {
        defaults[name] = value.clone();
    }
    serde_json::from_value(defaults).unwrap()
}
mod writes;
