//! The role and settings that one read runs under. They are LOCAL, and travel with its BEGIN.

use super::batch::Batch;
use super::facts::ServerFacts;
use super::pins;
use crate::error::{Error, Result};
use crate::paging::hash;
use crate::rows::cut;
use crate::sql::guard::functions::is_listed;
use crate::sql::names::quote_text;

/// A caller may set these and the planner's. None lifts a limit.
const SCHEMA_AND_ZONE: &str = "search_path timezone";
/// These choose a plan too, but are not the caller's to raise.
const MEMORY: &str = "work_mem hash_mem_multiplier";
const PLANNER: &str = "\
    enable_* effective_cache_size constraint_exclusion cursor_tuple_fraction \
    from_collapse_limit join_collapse_limit geqo geqo_* jit jit_above_cost jit_inline_above_cost \
    jit_optimize_above_cost plan_cache_mode recursive_worktable_factor \
    min_parallel_* max_parallel_workers_per_gather parallel_leader_participation \
    seq_page_cost random_page_cost cpu_* parallel_setup_cost parallel_tuple_cost";

/// Extensions that audit or mask. One that is not loaded yet would take its setting for a custom one.
pub(super) const GUARDING_EXTENSIONS: &str =
    "pgaudit.* anon.* auto_explain.* pg_stat_statements.* sepgsql.* supautils.*";

#[derive(Clone, Default, Hash)]
pub struct ReadContext {
    role: Option<String>,
    /// The role's own, which `settings` override.
    role_settings: Vec<(String, String)>,
    settings: Vec<(String, String)>,
    scans_from_the_start: bool,
    uses_no_workers: bool,
}

impl ReadContext {
    /// Each setting is `name=value`.
    pub fn new(role: Option<&str>, settings: &[&str]) -> Result<Self> {
        let mut context = Self { role: role.map(str::to_owned), ..Self::default() };
        for setting in settings {
            let Some((name, value)) = setting.split_once('=').filter(|_| !setting.contains('\0')) else {
                return Err(Error::arguments("Write each of settings as name=value, such as app.tenant=7."));
            };
            let name = name.trim().to_ascii_lowercase();
            let is_allowed = if name.contains('.') {
                !is_listed(GUARDING_EXTENSIONS, &name)
            } else {
                is_listed(PLANNER, &name) || is_listed(SCHEMA_AND_ZONE, &name)
            };
            if !is_allowed {
                return Err(not_allowed(&name));
            }
            context.settings.push((name, unquoted(value.trim())));
        }
        Ok(context)
    }

    /// SET ROLE leaves out what ALTER ROLE has set. This takes the part of that which chooses a plan, and returns it.
    pub fn plan_as_role(&mut self, its_settings: Vec<(String, String)>) -> &[(String, String)] {
        self.role_settings = its_settings;
        self.role_settings.retain(|(name, _)| {
            let is_overridden = self.settings.iter().any(|(given, _)| given == name);
            !is_overridden && !name.contains('.') && (is_listed(PLANNER, name) || is_listed(MEMORY, name))
        });
        &self.role_settings
    }

    /// One of the caller's settings that changes the units in which a plan is costed.
    pub fn cost_setting(&self) -> Option<&str> {
        let mut names = self.settings.iter().map(|(name, _)| name.as_str());
        names.find(|name| name.ends_with("_cost") && !name.starts_with("jit") && !name.contains('.'))
    }

    /// A scan of a large table otherwise starts where the last one stopped, so that pages would not fit together.
    pub fn scan_from_the_start(&mut self) {
        self.scans_from_the_start = true;
    }

    /// Parallel workers deliver rows in another order each time.
    pub fn use_no_workers(&mut self) {
        self.uses_no_workers = true;
    }

    pub(super) fn batch(&self, facts: &ServerFacts) -> Batch {
        let mut batch = Batch::default();
        if let Some(role) = &self.role {
            // SET ROLE asks only about the login, so it could leave a lesser role that the connection was given.
            let is_member = format!("pg_catalog.pg_has_role({}::pg_catalog.name, 'MEMBER')", quote_text(role));
            batch.command(set_only_if(&is_member, "role", role));
        }
        for (name, value) in self.role_settings.iter().chain(&self.settings) {
            if facts.pins.hold(name) {
                batch.command(format!("SELECT pg_catalog.set_config('{}', '', true)", refusal_mark(&as_pinned(name))));
            }
            let is_unprivileged = format!(
                "NOT EXISTS (SELECT 1 FROM pg_catalog.pg_settings WHERE pg_catalog.lower(name) OPERATOR(pg_catalog.=) {} \
                 AND context OPERATOR(pg_catalog.<>) 'user')",
                quote_text(name)
            );
            batch.command(set_only_if(if name.contains('.') { &is_unprivileged } else { "true" }, name, value));
        }
        if self.scans_from_the_start {
            batch.command("SET LOCAL synchronize_seqscans = off");
        }
        if self.uses_no_workers {
            batch.append(no_workers(facts));
        }
        batch
    }

    /// Turns the failure of `batch` at one of our checks into a refusal.
    pub(super) fn explain(&self, error: Error) -> Error {
        let is_about = |name: &str| error.sqlstate() == Some("42704") && error.message.contains(&refusal_mark(name));
        if let Some(role) = self.role.as_ref().filter(|_| is_about("role")) {
            return Error::refused(format!(
                "This connection's role is not a member of {role}. Leave role out, or ask a person to grant it."
            ));
        }
        if let Some((name, _)) = self.settings.iter().find(|(name, _)| is_about(&as_pinned(name))) {
            return pins::refusal(name);
        }
        match self.settings.iter().find(|(name, _)| is_about(name)) {
            Some((name, _)) => not_allowed(name),
            None => error,
        }
    }
}

/// The caller's read may follow in the same round trip, so a check must fail on the server. It then sets a setting
/// that cannot exist, whose name the error repeats.
fn set_only_if(condition: &str, name: &str, value: &str) -> String {
    let (mark, name, value) = (refusal_mark(name), quote_text(name), quote_text(value));
    format!("SELECT pg_catalog.set_config(CASE WHEN {condition} THEN {name} ELSE '{mark}' END, {value}, true)")
}

fn as_pinned(name: &str) -> String {
    format!("pinned {name}")
}

fn refusal_mark(name: &str) -> String {
    format!("mcp refuses {:016x}", hash(name))
}

fn no_workers(facts: &ServerFacts) -> Batch {
    match facts.version {
        // This keeps the plan, and has the leader run all of it.
        100000.. => Batch::of("SET LOCAL max_parallel_workers = 0"),
        90600.. => Batch::of("SET LOCAL max_parallel_workers_per_gather = 0"),
        _ => Batch::default(),
    }
}

/// People write `TimeZone='UTC'`, as they would after SET.
fn unquoted(value: &str) -> String {
    match value.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')) {
        Some(inner) if !inner.replace("''", "").contains('\'') => inner.replace("''", "'"),
        _ => value.to_owned(),
    }
}

fn not_allowed(name: &str) -> Error {
    Error::refused(format!(
        "settings cannot change {}. It takes custom settings such as app.tenant, search_path, TimeZone, and planner \
         settings such as enable_seqscan.",
        cut(name, 64)
    ))
}
