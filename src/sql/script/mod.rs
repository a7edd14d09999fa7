//! Reads a script as people write it for `psql -f`: its statements, each through the guard, and its phases.

mod control;
mod entry;
mod phases;
mod psql;
mod source;
mod split;

pub use control::Directive;
pub use entry::{ScriptEntry, StorageEffect};
pub use source::{CopyData, ScriptSource};
pub use split::line_breaks;

use super::command::{Command, Name, Verb};
use super::guard::{self, Access, Statement};
use super::lexer::{Token, TokenKind};
use super::shape::{self, Tokens};
use super::thinning::tokenize_thinly;
use crate::config::Limits;
use crate::error::{Error, Result};
use control::Control;
use phases::NewEnumValues;
use split::ScriptPieces;
use std::collections::HashSet;

pub const MAX_STATEMENTS: usize = 10_000;

/// What a script says besides its statements, which are kept apart since they become a write's steps.
#[derive(Clone, Default)]
pub struct Script {
    /// One for each statement that is sent.
    pub entries: Vec<ScriptEntry>,
    /// Every setting that it names.
    pub settings: Vec<String>,
    /// The strictest level that it asks for, which holds for all of it if it is one transaction.
    pub isolation: Option<&'static str>,
    /// It has a BEGIN or a COMMIT, so each statement outside a block commits by itself.
    has_blocks: bool,
    /// The first line that uses a temporary object of an earlier phase, and that object.
    pub temporary_over_commit: Option<(usize, String)>,
}

pub struct RefusedLine {
    pub line: usize,
    pub error: Error,
}

/// All that was read from a script, and the state of the reading so far.
#[derive(Default)]
pub struct ScriptReading {
    pub script: Script,
    pub statements: Vec<Statement>,
    pub refusals: Vec<RefusedLine>,
    /// The directives so far that will go ahead of the next statement.
    directives: Vec<Directive>,
    /// The number and line of the BEGIN that is open.
    block: Option<(usize, usize)>,
    block_isolation: Option<&'static str>,
    /// The open block's ON COMMIT DROP tables.
    block_tables: Vec<String>,
    new_enum_values: NewEnumValues,
}

/// `text` has the lines of the source's, though it may have been rewritten. It fails only if the script has too many
/// statements. What is wrong with single lines is among the `refusals`.
pub fn read(text: &str, source: &ScriptSource, limits: &Limits) -> Result<ScriptReading> {
    if let Some(line) = line_past_limit(text).map(|line| source.real_line(line)) {
        return Err(Error::arguments(format!(
            "A script has at most {MAX_STATEMENTS} statements, and line {line} is past that. Nothing was run. Split it."
        )));
    }
    let (mut reading, mut data) = (ScriptReading::default(), source.data.iter().peekable());
    for piece in ScriptPieces::of(text, text) {
        let line = source.real_line(piece.line);
        while data.next_if(|rows| rows.after_line < piece.line).is_some() {}
        let rows = data.next_if(|rows| Some(rows.after_line) == piece.data_after_line).copied();
        if let Err(error) = piece.text.and_then(|sql| reading.add(line, sql, rows, text, limits)) {
            reading.refusals.push(RefusedLine { line, error });
        }
    }
    if let Some((_, line)) = reading.block.filter(|_| reading.refusals.is_empty()) {
        let error = Error::refused("This BEGIN has no COMMIT, so psql would roll it back. Is the script cut short?");
        reading.refusals.push(RefusedLine { line, error });
    }
    reading.script.commit_each_block(&reading.statements);
    reading.script.temporary_over_commit = reading.temporary_over_commit();
    Ok(reading)
}

/// Counts without keeping anything, since a checked statement can take many times the size of its text.
fn line_past_limit(text: &str) -> Option<usize> {
    // Most scripts are short enough without a look at what their pieces say.
    ScriptPieces::of(text, "").nth(MAX_STATEMENTS)?;
    let only_steers = |sql: &str| {
        tokenize_thinly(sql).is_ok_and(|tokens| {
            matches!(control::read(&tokens, text), Ok(Some(_)))
                || (shape::starts_with(&tokens, "set") && Command::of(sql, &tokens).isolation.is_some())
        })
    };
    let mut counted = ScriptPieces::of(text, "").filter(|piece| !piece.text.as_deref().is_ok_and(only_steers));
    counted.nth(MAX_STATEMENTS).map(|piece| piece.line)
}

impl Script {
    /// For statements that came one by one. Each one's line is its place, from 1.
    pub fn of<'a>(statements: impl Iterator<Item = &'a Statement>) -> Result<Self> {
        let mut script = Self::default();
        for (statement, line) in statements.zip(1..) {
            script.entries.push(ScriptEntry::new(line, statement));
            script.isolation = script.isolation.or(statement.command.isolation);
        }
        Ok(script)
    }
}

impl ScriptReading {
    fn add(&mut self, line: usize, sql: &str, rows: Option<CopyData>, whole: &str, limits: &Limits) -> Result<()> {
        let tokens = tokenize_thinly(sql)?;
        match control::read(&tokens, whole)? {
            None => match guard::check(sql, 0, Access::Script, limits)? {
                statement if statement.command.isolation.is_some() => {
                    self.ask_for_isolation(statement.command.isolation)
                }
                _ if rows.is_none() && tokens[0].is("copy") => {
                    return Err(Error::refused(
                        "This COPY has no rows. End it with a semicolon, and give them on the next lines.",
                    ));
                }
                statement => self.add_statement(line, &tokens, statement, rows),
            },
            Some(Control::Nothing) => {}
            Some(Control::Begin(level)) => {
                self.script.has_blocks = true;
                self.block = self.block.or(Some((self.statements.len(), line)));
                self.ask_for_isolation(level);
            }
            Some(Control::Commit { chains }) => {
                self.block = chains.then_some((self.statements.len(), line));
                self.script.has_blocks = true;
                self.block_isolation.take_if(|_| !chains);
                self.directives.push(Directive::EndBlock(std::mem::take(&mut self.block_tables)));
            }
            Some(Control::Do(directive)) => {
                if let Directive::Limit { name, .. } = &directive {
                    self.note_setting(name);
                }
                self.directives.push(directive);
            }
        }
        Ok(())
    }

    fn add_statement(&mut self, line: usize, tokens: Tokens, statement: Statement, rows: Option<CopyData>) {
        let mut entry =
            ScriptEntry { copy_data: rows, isolation: self.block_isolation, ..ScriptEntry::new(line, &statement) };
        if statement.command.creates_temporary
            && tokens.windows(3).any(|words| shape::starts_with(words, "on commit drop"))
        {
            self.block_tables.extend(statement.command.creates.iter().map(|name| name.last().to_owned()));
        }
        (entry.block, entry.directives) = (self.block.map(|(block, _)| block), std::mem::take(&mut self.directives));
        statement.settings.iter().for_each(|name| self.note_setting(name));
        self.script.entries.push(entry);
        if let Some(value) = statement.command.added_enum_value().filter(|_| statement.command.verb == Verb::Alter) {
            self.new_enum_values.add(value.to_owned(), self.statements.len());
        } else if !tokens[0].is("comment") && !statement.command.tag.ends_with(" TYPE") {
            let strings = tokens.iter().filter(|token| token.kind == TokenKind::String).map(Token::value);
            self.new_enum_values.note_uses(&mut self.script.entries, strings);
        }
        self.statements.push(statement);
    }

    fn ask_for_isolation(&mut self, level: Option<&'static str>) {
        let asked = [self.script.isolation, level];
        let strictest = control::STRICT_LEVELS.iter().copied().find(|level| asked.contains(&Some(level)));
        self.script.isolation = strictest.or(level);
        self.block_isolation = level.filter(|_| self.block.is_some()).or(self.block_isolation);
    }

    fn note_setting(&mut self, name: &str) {
        if !self.script.settings.iter().any(|known| known == name) {
            self.script.settings.push(name.to_owned());
        }
    }

    fn temporary_over_commit(&self) -> Option<(usize, String)> {
        let (mut alive, mut lost) = (Vec::new(), HashSet::new());
        for (entry, statement) in self.script.entries.iter().zip(&self.statements) {
            if entry.starts_phase || entry.stands_alone {
                lost.extend(alive.drain(..));
            }
            for name in statement.command.creates.iter().map(Name::last) {
                lost.remove(name);
                alive.extend(statement.command.creates_temporary.then_some(name));
            }
            if lost.is_empty() {
                continue;
            }
            let tokens = statement.tokens();
            if let Some(name) = tokens.iter().find(|token| token.is_name() && lost.contains(&*token.value())) {
                return Some((entry.line, name.value()));
            }
        }
        None
    }
}
