//! The registry of tools. Each has a file with its name, schema, access level and handler.

mod advise_indexes;
mod arguments;
mod call;
mod confirm;
mod describe_table;
mod diagnose;
mod dry_run;
mod execute;
mod explain;
mod export;
mod health;
mod join_path;
mod lists;
mod names;
mod query;
mod report;
pub mod resources;
mod schema;
mod search;
mod transaction;
mod writes;

pub use call::{Client, Outcome, Unattended};

use crate::config::Config;
use crate::db::Session;
use crate::error::Result;
use arguments::Argument;
use call::Call;
use serde_json::Value;

pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    pub effect: Effect,
    arguments: &'static [Argument],
    handler: fn(&mut Call) -> Result<Value>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Reads,
    ChangesDatabase,
    WritesFile,
}

const TOOLS: &[Tool] = &[
    health::TOOL,
    lists::DATABASES,
    lists::SCHEMAS,
    lists::TABLES,
    describe_table::TOOL,
    query::TOOL,
    explain::TOOL,
    execute::TOOL,
    transaction::TOOL,
    schema::TOOL,
    join_path::TOOL,
    diagnose::TOOL,
    advise_indexes::TOOL,
    export::TOOL,
];

/// The third layer of safety: what these settings forbid does not exist.
pub fn registered(config: &Config) -> impl Iterator<Item = &'static Tool> {
    TOOLS.iter().filter(|tool| match tool.effect {
        Effect::Reads => true,
        Effect::ChangesDatabase => !config.read_only,
        Effect::WritesFile => config.export_dir.is_some(),
    })
}

/// The error says why there is no such tool.
pub fn find(config: &Config, name: &str) -> std::result::Result<&'static Tool, String> {
    registered(config).find(|tool| tool.name == name).ok_or_else(|| match TOOLS.iter().find(|tool| tool.name == name) {
        Some(tool) if tool.effect == Effect::WritesFile => {
            format!("{name} is not available: PG_EXPORT_DIR is not set.")
        }
        Some(_) => format!("{name} is not available: the server is read-only (PG_READ_ONLY)."),
        None => {
            let names: Vec<&str> = registered(config).map(|tool| tool.name).collect();
            format!("Unknown tool {}. The tools are: {}.", crate::rows::cut(name, 64), names.join(", "))
        }
    })
}

impl Tool {
    pub fn input_schema(&self) -> Value {
        arguments::schema(self.arguments.iter().chain([&arguments::DATABASE]).collect())
    }

    /// The session still holds its connection afterwards: drop it once the outcome has been sent.
    pub fn run(&self, arguments: &Value, session: &mut Session, config: &Config, client: &mut dyn Client) -> Outcome {
        let mut call = Call::new(session, config, client);
        let result = call.accept(arguments, self.arguments).and_then(|()| (self.handler)(&mut call));
        let outcome = call.finish(result);
        log::debug!(
            "{}: {}",
            self.name,
            outcome.result.get("kind").filter(|_| outcome.failed).and_then(Value::as_str).unwrap_or("done")
        );
        outcome
    }
}
