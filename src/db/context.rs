//! The role and settings that one read runs under. They are LOCAL, and travel with its BEGIN.

use super::Transaction;
use super::connect::ServerFacts;
use super::run::{Answers, Batch};
use crate::error::{Error, Result};
use crate::rows::cut;
use crate::sql::guard::functions::is_listed;
use crate::sql::names::quote_text;

/// These choose a plan, a schema or a zone. None lifts a limit.
const ALLOWED: &str = "\
    search_path timezone enable_* effective_cache_size constraint_exclusion cursor_tuple_fraction \
    from_collapse_limit join_collapse_limit geqo geqo_* jit jit_above_cost jit_inline_above_cost \
    jit_optimize_above_cost plan_cache_mode recursive_worktable_factor \
    min_parallel_* max_parallel_workers_per_gather parallel_leader_participation \
    seq_page_cost random_page_cost cpu_* parallel_setup_cost parallel_tuple_cost";

/// Extensions that audit or mask. One that is not loaded yet would take its setting for a custom one.
const GUARDING_EXTENSIONS: &str = "pgaudit.* anon.* auto_explain.* pg_stat_statements.* sepgsql.* supautils.*";

#[derive(Clone, Default, Hash)]
pub struct ReadContext {
    role: Option<String>,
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
            let is_allowed =
                if name.contains('.') { !is_listed(GUARDING_EXTENSIONS, &name) } else { is_listed(ALLOWED, &name) };
            if !is_allowed {
                return Err(not_allowed(&name));
            }
            context.settings.push((name, unquoted(value.trim())));
        }
        Ok(context)
    }

    /// A scan of a large table otherwise starts where the last one stopped, so that pages would not fit together.
    pub fn scan_from_the_start(&mut self) {
        self.scans_from_the_start = true;
    }

    /// Parallel workers deliver rows in another order each time.
    pub fn use_no_workers(&mut self) {
        self.uses_no_workers = true;
    }

    pub(super) fn has_settings(&self) -> bool {
        !self.settings.is_empty()
    }

    pub(super) fn batch(&self, facts: &ServerFacts) -> Batch {
        let mut batch = Batch::default();
        if let Some(role) = &self.role {
            // SET ROLE asks only about the login, so it could leave a lesser role that the connection was given.
            let role = quote_text(role);
            batch.command(format!(
                "SELECT pg_catalog.set_config('role', {role}, true) AS role_taken \
                 WHERE pg_catalog.pg_has_role({role}::pg_catalog.name, 'MEMBER')"
            ));
        }
        for (name, value) in &self.settings {
            let (is_custom, name, value) = (name.contains('.'), quote_text(name), quote_text(value));
            if is_custom {
                batch.command(format!(
                    "SELECT name AS privileged_setting FROM pg_catalog.pg_settings \
                     WHERE pg_catalog.lower(name) OPERATOR(pg_catalog.=) {name} AND context OPERATOR(pg_catalog.<>) 'user'"
                ));
            }
            batch.command(format!("SELECT pg_catalog.set_config({name}, {value}, true)"));
        }
        if self.scans_from_the_start {
            batch.command("SET LOCAL synchronize_seqscans = off");
        }
        if self.uses_no_workers {
            batch.append(no_workers(facts));
        }
        batch
    }

    /// `answers` are those to `batch`. After an error nothing may run in the transaction.
    pub(super) fn check(&self, answers: &Answers) -> Result<()> {
        if let Some(role) = &self.role
            && answers.texts("role_taken").is_empty()
        {
            return Err(Error::refused(format!(
                "This connection's role is not a member of {role}. Leave role out, or ask a person to grant it."
            )));
        }
        match answers.texts("privileged_setting").first() {
            Some(name) => Err(not_allowed(name)),
            None => Ok(()),
        }
    }
}

impl Transaction<'_> {
    pub fn use_no_workers(&mut self) -> Result<()> {
        self.context.use_no_workers();
        self.send(no_workers(&self.facts))?;
        Ok(())
    }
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
