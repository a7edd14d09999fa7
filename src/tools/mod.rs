//! The registry of tools. Each has a file with its name, schema, access level and handler.

mod advise_indexes;
mod compare;
mod definition;
mod describe_table;
mod diagnose;
mod execute;
mod explain;
mod export;
mod find;
mod health;
mod import;
mod join_path;
mod lists;
mod migrate;
mod query;
mod schema;
mod shared;
mod transaction;
mod undo;

pub use shared::call::{ToolResult, Unattended};
pub use shared::resources;

use crate::config::Config;
use crate::db::Session;
use crate::error::{Error, Result};
use crate::target::{Target, Targets};
use crate::write::Caller;
use serde_json::Value;
use shared::arguments::{self, Argument, Arguments};
use shared::call::Call;
use shared::{advice, names, servers};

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
    /// It only reads, unless `PG_EXPORT_DIR` gives it a place for a result.
    MayWriteFile,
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
    compare::TOOL,
    join_path::TOOL,
    find::TOOL,
    diagnose::TOOL,
    advise_indexes::TOOL,
    export::TOOL,
    import::TOOL,
];

/// The tools that at least one server's settings allow. The others are neither listed nor callable.
pub fn registered(targets: &Targets) -> impl Iterator<Item = &'static Tool> {
    TOOLS.iter().filter(|tool| tool.servers(targets).next().is_some())
}

/// A misspelt name in PG_TOOLS stops start-up.
pub fn check_names(targets: &Targets) -> std::result::Result<(), String> {
    for target in targets.all() {
        if let Some(name) = target.config.tools.iter().find(|name| TOOLS.iter().all(|tool| tool.name != *name)) {
            let names: Vec<&str> = TOOLS.iter().map(|tool| tool.name).collect();
            let server = if target.is_named() { format!(" of {}", target.name) } else { String::new() };
            let name = crate::rows::cut(name, 32);
            return Err(format!(
                "PG_TOOLS{server} names {name}, which is no tool. The tools are: {}",
                names.join(", ")
            ));
        }
    }
    Ok(())
}

/// Our own text, without the clauses that name a tool which no server has.
pub fn advice(targets: &Targets, text: &str) -> String {
    advice::without_absent(text, &|name| TOOLS.iter().any(|it| it.name == name && it.servers(targets).next().is_none()))
}

pub fn can_write(config: &Config) -> bool {
    TOOLS.iter().any(|tool| tool.effect == Effect::ChangesDatabase && tool.why_forbidden(config).is_none())
}

fn is_absent(name: &str, config: &Config) -> bool {
    TOOLS.iter().any(|tool| tool.name == name && tool.why_forbidden(config).is_some())
}

/// The error says why there is no such tool.
pub fn find(targets: &Targets, name: &str) -> std::result::Result<&'static Tool, String> {
    let Some(tool) = TOOLS.iter().find(|tool| tool.name == name) else {
        let names: Vec<&str> = registered(targets).map(|tool| tool.name).collect();
        return Err(format!("Unknown tool {}. The tools are: {}.", crate::rows::cut(name, 64), names.join(", ")));
    };
    match tool.why_forbidden(&targets.first().config).filter(|_| tool.servers(targets).next().is_none()) {
        Some(reason) => Err(format!("{name} is not available: {reason}.")),
        None => Ok(tool),
    }
}

impl Tool {
    pub fn input_schema(&self, targets: &Targets) -> Value {
        let is_usable = |argument: &&Argument| self.servers(targets).any(|target| argument.is_usable(&target.config));
        arguments::schema(self.all_arguments(targets, false).filter(is_usable).collect())
    }

    pub fn is_read_only(&self, targets: &Targets) -> bool {
        let has_no_directory = || targets.all().iter().all(|target| target.config.export_dir.is_none());
        self.effect == Effect::Reads || self.effect == Effect::MayWriteFile && has_no_directory()
    }

    /// The session is moved to the call's server. It still holds its connection afterwards: drop it once the outcome
    /// has been sent.
    pub fn run(&self, given: &Value, session: &mut Session, targets: &Targets, caller: &dyn Caller) -> ToolResult {
        let target = self.target(targets, given);
        if let Ok(Some(target)) = target {
            session.move_to(&target.pools);
        }
        if self.effect != Effect::Reads || !matches!(target, Ok(Some(_))) {
            // This call may wait for a person or another server, so the previous call's locks are released first.
            session.release_inherited();
        }
        let mut call = Call::new(self.name, targets, target.as_ref().ok().copied().flatten(), caller, session);
        // Taken before any check, so that a call which is turned away is on record with its SQL.
        call.journal.note(|line| line.sql = arguments::given_sql(given));
        let result = target.and_then(|_| self.handle(given, &mut call, session));
        let listed = call.arguments.list("statements").iter().filter_map(|it| it.as_str().or(it["sql"].as_str()));
        crate::secrets::mask_notices(session, &listed.chain([call.arguments.sql()]).collect::<Vec<_>>().join("\n;"));
        log::debug!("{}: {}", self.name, result.as_ref().map_or_else(|error| error.kind.name(), |_| "done"));
        let config = call.config;
        call.finish(result, session, &|name| name != self.name && is_absent(name, config))
    }

    /// None for a call that is about all servers.
    fn target<'a>(&self, targets: &'a Targets, given: &Value) -> Result<Option<&'a Target>> {
        match servers::named(targets, given)? {
            Some(target) => Ok(Some(target)),
            None if !targets.are_several() => Ok(Some(targets.first())),
            None if self.name == health::TOOL.name => Ok(None),
            None if self.effect == Effect::ChangesDatabase => Err(servers::missing(targets)),
            None => targets.implied().map(Some).ok_or_else(|| servers::missing(targets)),
        }
    }

    /// `server` is advertised only if there are several, but a call may also name the only one.
    fn all_arguments(&self, targets: &Targets, has_server: bool) -> impl Iterator<Item = &'static Argument> + Clone {
        let has_fallback =
            self.name == health::TOOL.name || (self.effect != Effect::ChangesDatabase && targets.implied().is_some());
        let server = match targets.are_several() {
            true if !has_fallback => Some(&arguments::REQUIRED_SERVER),
            are_several => (are_several || has_server).then_some(&arguments::SERVER),
        };
        let are_several = targets.are_several();
        let own = self.arguments.iter().filter(move |it| are_several || has_server || !it.is_other_server());
        own.chain(server).chain([&arguments::DATABASE])
    }

    /// Why these settings forbid the tool, if they do.
    fn why_forbidden(&self, config: &Config) -> Option<&'static str> {
        match self.effect {
            _ if !config.lists_tool(self.name) => Some("it is not among PG_TOOLS"),
            Effect::ChangesDatabase if config.read_only => Some("the server is read-only (PG_READ_ONLY)"),
            Effect::WritesFile if config.export_dir.is_none() => Some("PG_EXPORT_DIR is not set"),
            _ => None,
        }
    }

    /// The servers that allow it.
    fn servers<'a>(&self, targets: &'a Targets) -> impl Iterator<Item = &'a Target> {
        targets.all().iter().filter(|target| self.why_forbidden(&target.config).is_none())
    }

    fn handle(&self, given: &Value, call: &mut Call, session: &mut Session) -> Result<Value> {
        let has_server =
            given.is_string() || ["server", "other_server", "from_server"].iter().any(|it| given.get(it).is_some());
        call.accept(Arguments::read(given, self.all_arguments(call.targets, has_server))?, session);
        if let Some(reason) = self.why_forbidden(call.config).filter(|_| call.is_for_one_server) {
            let others: Vec<&str> = self.servers(call.targets).map(|target| target.name.as_str()).collect();
            let elsewhere = if others.is_empty() {
                String::new()
            } else {
                format!(" It is available only on: {}.", others.join(", "))
            };
            return Err(Error::refused(format!("{} is not available on {}: {reason}", self.name, call.target.name))
                .hint(format!("Nothing was run.{elsewhere}")));
        }
        match (self.handler)(call, session) {
            // Only a read's error gets suggested names here. A write adds its own, for the statement that failed.
            Err(error) if self.effect != Effect::ChangesDatabase => {
                let error = names::with_readable_columns(call, session, error);
                Err(names::with_nearest(session, error, call.arguments.sql()))
            }
            result => result,
        }
    }
}
