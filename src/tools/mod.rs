//! The registry of tools. Each has a file with its name, schema, access level and handler.

mod advise_indexes;
mod definition;
mod describe_table;
mod diagnose;
mod execute;
mod explain;
mod export;
mod health;
mod join_path;
mod lists;
mod migrate;
mod query;
mod schema;
mod shared;
mod transaction;
mod undo;

pub use shared::call::{Outcome, Unattended};
pub use shared::resources;

use crate::config::Config;
use crate::db::Session;
use crate::error::Result;
use crate::target::Targets;
use crate::write::Caller;
use serde_json::Value;
use shared::arguments::{self, Argument, Arguments};
use shared::call::Call;
use shared::names;

pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    pub effect: Effect,
    arguments: &'static [Argument],
    handler: fn(&Call, &mut Session) -> Result<Value>,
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
    migrate::TOOL,
    undo::TOOL,
    schema::TOOL,
    definition::TOOL,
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
    pub fn run(&self, given: &Value, session: &mut Session, targets: &Targets, caller: &dyn Caller) -> Outcome {
        let mut call = Call::new(self.name, targets, targets.first(), caller, session);
        let result = self.handle(given, &mut call, session);
        let listed = call.arguments.list("statements").iter().filter_map(|it| it.as_str().or(it["sql"].as_str()));
        crate::masking::mask_notices(session, &listed.chain([call.arguments.sql()]).collect::<Vec<_>>().join("\n;"));
        log::debug!("{}: {}", self.name, result.as_ref().map_or_else(|error| error.kind.name(), |_| "done"));
        call.finish(result, session)
    }

    fn handle(&self, given: &Value, call: &mut Call, session: &mut Session) -> Result<Value> {
        call.accept(Arguments::read(given, self.arguments.iter().chain([&arguments::DATABASE]))?, session);
        match (self.handler)(call, session) {
            // A write knows which of its statements an error is about, and has looked already.
            Err(error) if self.effect != Effect::ChangesDatabase => {
                let error = names::with_readable_columns(call, session, error);
                Err(names::with_nearest(session, error, call.arguments.sql()))
            }
            result => result,
        }
    }
}
