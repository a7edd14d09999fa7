//! The first layer of safety. Only this module makes the statements that `db` will run.

mod aliases;
mod body;
mod copy;
mod crosstab;
pub mod functions;
mod jobs;
mod lifetime;
mod mentions;
mod read;
mod roles;
mod settings;
mod signal;
mod write;

pub use super::command::Form;
pub use crosstab::is_crosstab;
pub use roles::{HOST_ROLES, RoleChanges, beyond_roles};
pub use settings::duration;

pub use signal::Signal;

use super::command::{Command, Name};
use super::invisible::Invisible;
use super::lexer::{Token, tokenize};
use super::names::parse_name;
use super::placeholders::Numbered;
use super::shape::{self, Tokens};
use super::thinning::tokenize_thinly;
use super::usage::{self, Usage};
use crate::config::Limits;
use crate::error::{Error, Result};

/// One statement that the guard has let through.
#[derive(Clone, Debug)]
pub struct Statement {
    numbered: Numbered,
    /// Bytes of `numbered.text` up to the end of the last token, so without a final semicolon or comment.
    length: usize,
    pub command: Command,
    /// One for each parameter.
    pub usages: Vec<Usage>,
    pub invisible: Option<Invisible>,
    /// Its brackets pair up, and each `$n` has a value. Otherwise it is wrong by itself, but may not be inside our wrapper.
    pub is_self_contained: bool,
    /// It sets `statement_timeout` or `lock_timeout`, so its verdict depends on the limits.
    pub sets_timeout: bool,
    /// The settings that a write changes when it runs, as far as its text tells.
    pub settings: Vec<String>,
    /// The custom settings that it sets, now or in code that it stores.
    pub custom_settings: Vec<String>,
    /// In a script: one of them is asked to outlast the transaction.
    pub sets_for_session: bool,
    /// The queries that it gives to `crosstab`.
    pub inner_queries: Vec<String>,
    /// None unless it is, or its DO block holds, a statement about roles.
    pub roles: Option<RoleChanges>,
    /// The parameters that say whether a `set_config` is local.
    local_flags: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    /// The only statement of a write call.
    Write,
    /// One of the statements of a transaction call.
    Transaction,
    /// One of the statements of a script, whose settings last until it ends.
    Script,
}

/// The state of one check. The rules are its methods, spread over this module's files by topic.
struct Inspection<'a> {
    limits: &'a Limits,
    access: Access,
    command: Command,
    /// How many bodies enclose the text being checked.
    nesting: usize,
    /// The text is part of a routine that is being created, so it does not run now.
    in_routine: bool,
    /// The text is the body of an SQL routine, whose arguments have names.
    in_sql_body: bool,
    sets_timeout: bool,
    settings: Vec<String>,
    custom_settings: Vec<String>,
    sets_for_session: bool,
    inner_queries: Vec<String>,
    roles: Option<RoleChanges>,
    local_flags: Vec<usize>,
}

pub fn check(sql: &str, parameters: usize, access: Access, limits: &Limits) -> Result<Statement> {
    check_with_prefix("", sql, parameters, access, limits)
}

impl Statement {
    /// The text to send, with `$n` placeholders.
    pub fn text(&self) -> &str {
        &self.numbered.text[..self.length]
    }

    /// The tokens of `text`, less the repeated items of any huge list.
    pub(super) fn tokens(&self) -> Vec<Token<'_>> {
        tokenize_thinly(self.text()).expect("the guard has lexed this text")
    }

    /// Turns a 1-based character position in `text` into one in the caller's text.
    pub fn original_position(&self, position: usize) -> Option<usize> {
        self.numbered.original_position(position)
    }

    /// The byte of `text` for a 1-based character position in the caller's text.
    pub fn offset_of(&self, original_position: usize) -> usize {
        self.numbered.offset_of(original_position)
    }

    /// The rules that depend on the parameters' values. `text_of` gives the one with this index.
    pub fn check_values(&self, text_of: impl Fn(usize) -> Option<String>) -> Result<()> {
        for &index in &self.local_flags {
            lifetime::check_is_local(&text_of(index).unwrap_or_default())?;
        }
        Ok(())
    }

    /// With an ASCII comment in front, which error positions do not count. The spans in `command` do not move.
    pub fn prefixed(mut self, comment: &str) -> Self {
        debug_assert!(tokenize(comment).is_ok_and(|tokens| tokens.is_empty()));
        self.numbered.add_prefix(comment);
        self.length += comment.len();
        self
    }

    /// For an index that our own build left behind. It may be a TOAST table's, which no caller could name.
    pub fn drop_index(name: &str) -> Result<Self> {
        let sql = format!("DROP INDEX CONCURRENTLY IF EXISTS {}", Name(parse_name(name).unwrap_or_default()).sql());
        Self::unchecked(&sql)
    }

    fn unchecked(sql: &str) -> Result<Self> {
        let tokens = tokenize(sql)?;
        let (numbered, command) = (Numbered::new(sql, &tokens, 0)?, Command::of(sql, &tokens));
        Ok(Self {
            numbered,
            length: sql.len(),
            command,
            usages: Vec::new(),
            invisible: None,
            is_self_contained: true,
            sets_timeout: false,
            settings: Vec::new(),
            custom_settings: Vec::new(),
            sets_for_session: false,
            inner_queries: Vec::new(),
            roles: None,
            local_flags: Vec::new(),
        })
    }

    /// This statement under `EXPLAIN (options)`, checked as a read.
    pub fn explain(sql: &str, parameters: usize, options: &str, limits: &Limits) -> Result<Self> {
        check_with_prefix(&format!("EXPLAIN ({options}) "), sql, parameters, Access::Read, limits)
    }
}

/// `explain` is our own EXPLAIN clause to put before the statement, or is empty.
fn check_with_prefix(
    explain: &str,
    sql: &str,
    parameters: usize,
    access: Access,
    limits: &Limits,
) -> Result<Statement> {
    let mut tokens = tokenize_thinly(sql)?;
    let invisible = Invisible::find(sql, &tokens);
    let mut numbered = Numbered::new(sql, &tokens, parameters)?;
    let statement = single_statement(&tokens)?;
    if !explain.is_empty() && shape::starts_with(statement, "explain") {
        return Err(Error::arguments("This tool adds EXPLAIN itself. Pass the statement without it."));
    }

    // Semicolons before the statement become spaces, so that it can be wrapped and positions stay put.
    let semicolons = tokens.iter().take_while(|token| token.is(";")).count();
    tokens.truncate(semicolons + statement.len());
    for semicolon in tokens.drain(..semicolons) {
        numbered.blank(semicolon.start);
    }
    numbered.add_prefix(explain);
    let mut tokens = numbered.relocate(tokens);
    tokens.splice(..0, tokenize(explain)?);

    let Inspection {
        command,
        sets_timeout,
        settings,
        custom_settings,
        sets_for_session,
        inner_queries,
        roles,
        local_flags,
        ..
    } = match (inspect(&numbered.text, &tokens, access, limits), invisible) {
        (Err(error), Some(invisible)) => return Err(invisible.explain(error)),
        (outcome, _) => outcome?,
    };
    let usages = usage::of(&tokens, parameters);
    let length = tokens[tokens.len() - 1].end();
    let lacks_values = parameters == 0 && tokens.iter().any(|token| token.parameter_index().is_some());
    let is_self_contained = has_paired_brackets(&tokens) && !lacks_values;
    Ok(Statement {
        numbered,
        length,
        command,
        usages,
        invisible,
        is_self_contained,
        sets_timeout,
        settings,
        custom_settings,
        sets_for_session,
        inner_queries,
        roles,
        local_flags,
    })
}

fn inspect<'a>(sql: &str, tokens: Tokens, access: Access, limits: &'a Limits) -> Result<Inspection<'a>> {
    let command = Command::of(sql, tokens);
    let mut inspection = Inspection {
        limits,
        access,
        command,
        nesting: 0,
        in_routine: false,
        in_sql_body: false,
        sets_timeout: false,
        settings: Vec::new(),
        custom_settings: Vec::new(),
        sets_for_session: false,
        inner_queries: Vec::new(),
        roles: None,
        local_flags: Vec::new(),
    };
    if inspection.command.isolation.is_some() && access != Access::Read {
        lifetime::check_isolation(access)?;
        return Ok(inspection);
    }
    if access == Access::Script && inspection.check_copy_from_script(tokens)? {
        return Ok(inspection);
    }
    refuse_anywhere(tokens)?;
    if access == Access::Read {
        inspection.check_read(tokens)?;
    } else {
        lifetime::check_set(tokens, access)?;
        inspection.check_write(tokens)?;
        inspection.check_mentions(tokens, true)?;
        inspection.local_flags = inspection.check_lifetime(tokens)?;
        if access == Access::Write {
            lifetime::check_lone_select(tokens)?;
        }
    }
    Ok(inspection)
}

fn has_paired_brackets(tokens: Tokens) -> bool {
    let step = |open: usize, token: &Token| match token.text {
        "(" | "[" => Some(open + 1),
        ")" | "]" => open.checked_sub(1),
        _ => Some(open),
    };
    tokens.iter().try_fold(0, step) == Some(0)
}

fn single_statement<'t, 'a>(tokens: Tokens<'t, 'a>) -> Result<Tokens<'t, 'a>> {
    match shape::statements(tokens).as_slice() {
        [] => Err(Error::arguments("sql holds no statement. Pass one.")),
        [only] => Ok(only),
        several => Err(Error::refused(format!(
            "The text holds {} statements. Send one a call. Give a script to pg_migrate, or writes with params to \
             pg_execute_transaction as a list.",
            several.len()
        ))),
    }
}

/// Refuses the statements that no tool runs, whether it reads or writes.
fn refuse_anywhere(tokens: Tokens) -> Result<()> {
    if shape::starts_with_any(tokens, "savepoint release") || shape::starts_with(tokens, "rollback to") {
        return Err(Error::refused(
            "Savepoints are not allowed. For a statement that must fail, give expect_error in pg_execute_transaction.",
        ));
    }
    if shape::starts_with_any(tokens, "begin start commit end rollback abort")
        || ["prepare transaction", "set transaction"].iter().any(|words| shape::starts_with(tokens, words))
    {
        return Err(Error::refused(
            "Transaction control is not allowed: every call is a transaction of its own. To commit several \
             statements together, or try them with dry_run, pass them to pg_execute_transaction.",
        ));
    }
    if shape::starts_with(tokens, "copy") {
        return Err(Error::refused(
            "COPY runs only in pg_migrate, FROM stdin with the rows after it. To read rows, use SELECT, or use pg_export.",
        ));
    }
    Ok(())
}
