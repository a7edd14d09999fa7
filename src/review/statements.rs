//! Tells the kinds of statement apart, and reviews the simple ones.

use super::reviewer::Reviewer;
use super::schema::{Object, TableId};
use super::{Lock, Work};
use crate::error::Result;
use crate::sql::command::{Command, Form, Name, Verb, after_modifiers, object_kind};
use crate::sql::expression;
use crate::sql::lexer::{TokenKind, tokenize};
use crate::sql::plpgsql;
use crate::sql::shape::{self, Tokens};

/// The settings that change which table a name means, or whether a change of type rewrites.
const SETTINGS: &str = "search_path schema timezone time";

impl Reviewer<'_, '_> {
    pub fn statement(&mut self, tokens: Tokens, command: &Command) -> Result<()> {
        if let Some(setting) = changed_setting(tokens) {
            return if SETTINGS.split(' ').any(|name| name == setting) { self.apply_setting() } else { Ok(()) };
        }
        match command.form {
            Form::Procedure if command.verb == Verb::Do => self.block(tokens),
            Form::Procedure => self.cannot_judge("What a procedure runs is not reviewed."),
            Form::Query => self.query(tokens, command),
            _ => self.utility(tokens),
        }
    }

    /// Migration tools wrap DDL in a block to make it conditional. It all goes into one entry.
    fn block(&mut self, tokens: Tokens) -> Result<()> {
        for string in tokens.iter().filter(|token| token.kind == TokenKind::String) {
            let body = string.value();
            let body_tokens = tokenize(&body).unwrap_or_default();
            for statement in plpgsql::pieces(&body_tokens).iter().filter_map(|piece| piece.statement) {
                let sql = shape::text(&body, statement);
                sql.clone_into(&mut self.current.sql);
                self.utility(&tokenize(sql)?)?;
            }
        }
        self.current.safer.clear();
        self.cannot_judge("Of a DO block, only the DDL that is written out is reviewed, as if all of it ran.")
    }

    fn utility(&mut self, tokens: Tokens) -> Result<()> {
        let Some((verb, rest)) = tokens.split_first() else { return Ok(()) };
        match verb.text.to_ascii_lowercase().as_str() {
            "create" => self.create(tokens),
            "alter" => self.alter(tokens),
            "drop" => self.drop(rest),
            "truncate" => self.truncate(shape::skip(rest, "table")),
            "reindex" => self.reindex(tokens),
            "refresh" => self.refresh(shape::skip(rest, "materialized view")),
            "vacuum" | "analyze" | "analyse" | "cluster" => self.maintain(tokens),
            "comment" => self.comment(shape::skip(rest, "on")),
            "lock" => {
                let mode = shape::following(rest, "in").and_then(|words| Lock::named(shape::before(words, "mode")));
                self.lock_each(shape::skip(rest, "table"), mode.unwrap_or(Lock::AccessExclusive), Work::None)?;
                Ok(())
            }
            _ => Ok(()),
        }
    }

    pub fn cannot_judge(&mut self, reason: &str) -> Result<()> {
        self.current.not_judged = Some(reason.to_owned());
        Ok(())
    }

    /// Each table of a comma-separated list.
    pub fn lock_each(&mut self, list: Tokens, lock: Lock, work: Work) -> Result<Vec<TableId>> {
        let mut tables = Vec::new();
        for item in shape::split(list, ",") {
            if let Some(id) = self.table(item)? {
                self.uses(id, lock, work)?;
                tables.push(id);
            }
        }
        Ok(tables)
    }

    fn lock_after(&mut self, tokens: Tokens, word: &str, lock: Lock) -> Result<()> {
        let rest = shape::following(tokens, word).unwrap_or_default();
        let is_optional = tokens.windows(2).any(|pair| shape::starts_with(pair, "if exists"));
        if let Some(id) = self.table(rest)? {
            self.uses(id, lock, Work::None)?;
        }
        self.current.not_judged.take_if(|_| is_optional);
        Ok(())
    }

    fn query(&mut self, tokens: Tokens, command: &Command) -> Result<()> {
        for name in &command.creates {
            self.schema.create_table(name, command.creates_temporary);
        }
        if command.targets.is_empty() && shape::find(tokens, "from").is_none() && !command.functions.is_empty() {
            let is_harmless = command.functions.iter().all(|name| name == "setval" || name.starts_with("pg_"));
            return if is_harmless { Ok(()) } else { self.cannot_judge("What a function runs is not reviewed.") };
        }
        for (index, name) in command.targets.iter().enumerate() {
            let Some((_, Object::Table(id))) = self.schema.find(self.transaction, name)? else { continue };
            let condition = shape::following(tokens, "where").unwrap_or_default();
            let reads_all =
                command.verb != Verb::Insert && !uses_index(condition, &self.schema.table(id).facts.indexed_columns);
            self.uses(id, Lock::RowExclusive, if index == 0 && reads_all { Work::Scan } else { Work::None })?;
        }
        Ok(())
    }

    fn create(&mut self, tokens: Tokens) -> Result<()> {
        let object = after_modifiers(&tokens[1..]);
        let modifiers = &tokens[..tokens.len() - object.len()];
        let (kind, rest) = object_kind(object);
        match kind.as_str() {
            "index" => self.create_index(tokens, rest),
            "table" | "view" | "materialized view" | "foreign table" => self.create_table(modifiers, rest),
            "trigger" => self.lock_after(rest, "on", Lock::ShareRowExclusive),
            "policy" => self.lock_after(rest, "on", Lock::AccessExclusive),
            "rule" => self.lock_after(rest, "to", Lock::AccessExclusive),
            "statistics" => self.lock_after(rest, "from", Lock::ShareUpdateExclusive),
            // CREATE SCHEMA can hold further statements.
            "schema" if shape::find(rest, "create grant").is_some() => {
                self.cannot_judge("The statements inside CREATE SCHEMA are not reviewed.")
            }
            "type" | "domain" | "schema" | "collation" => {
                let name = Name::at(shape::skip(rest, "if not exists")).unwrap_or_default();
                self.new_types.retain(|(known, _)| known != name.last());
                self.new_types.push((name.last().to_owned(), self.current.sql.clone()));
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn create_table(&mut self, modifiers: Tokens, rest: Tokens) -> Result<()> {
        let (name, definition) = shape::dotted_name(shape::skip(rest, "if not exists"));
        let Some(name) = Name::at(name) else { return Ok(()) };
        let replaces = shape::find(modifiers, "replace").is_some();
        if (replaces || shape::starts_with(rest, "if not exists"))
            && let Some((_, Object::Table(id))) = self.schema.find(self.transaction, &name)?
        {
            if replaces {
                self.uses(id, Lock::AccessExclusive, Work::None)?;
            }
            return Ok(());
        }
        let id = self.schema.create_table(&name, shape::find(modifiers, "temp temporary").is_some());
        if let Some(parent) = shape::after(definition, "partition of") {
            return self.create_partition(parent);
        }
        let Some((elements, options)) = shape::group(definition) else { return Ok(()) };
        for element in shape::split(elements, ",") {
            self.add_foreign_keys_of(id, element)?;
        }
        if let Some((parents, _)) = shape::after(options, "inherits").and_then(shape::group) {
            self.lock_each(parents, Lock::ShareUpdateExclusive, Work::None)?;
        }
        Ok(())
    }

    fn alter(&mut self, tokens: Tokens) -> Result<()> {
        let (kind, rest) = object_kind(&tokens[1..]);
        match kind.as_str() {
            _ if shape::starts_with(rest, "all in") => self.cannot_judge("It locks and copies all that it moves."),
            "table" | "view" | "materialized view" | "foreign table" | "index" => self.alter_relation(tokens, rest),
            "trigger" | "policy" | "rule" => self.lock_after(rest, "on", Lock::AccessExclusive),
            "domain" if checks_domain(shape::dotted_name(rest).1) => {
                self.cannot_judge("It blocks writes to each table that uses the domain, while it scans them.")
            }
            "extension" => self.cannot_judge("What an extension's script runs is not reviewed."),
            _ => Ok(()),
        }
    }

    fn drop(&mut self, tokens: Tokens) -> Result<()> {
        let (kind, rest) = object_kind(tokens);
        let cascades = tokens.last().is_some_and(|last| last.is("cascade"));
        match kind.as_str() {
            "index" => self.drop_index(rest),
            "trigger" | "policy" | "rule" => self.lock_after(rest, "on", Lock::AccessExclusive),
            "table" | "view" | "materialized view" | "foreign table" => {
                for id in self.lock_each(rest, Lock::AccessExclusive, Work::None)? {
                    self.warn_of_mentions(id, None)?;
                    self.drop_foreign_keys(id, |key| key.other_end(id, None))?;
                    if let Some(parent) = self.schema.table(id).facts.parent {
                        self.uses(parent, Lock::AccessExclusive, Work::None)?;
                    }
                    self.schema.forget_name(id);
                }
                self.current.not_judged.take_if(|_| shape::starts_with(rest, "if exists"));
                Ok(())
            }
            _ if cascades || kind == "owned" => self.cannot_judge("It locks each table that loses something with it."),
            _ => Ok(()),
        }
    }

    fn truncate(&mut self, list: Tokens) -> Result<()> {
        let mut tables = self.lock_each(list, Lock::AccessExclusive, Work::None)?;
        let mut next = 0;
        while next < tables.len() && shape::find(list, "cascade").is_some() {
            for key in self.schema.foreign_keys.clone() {
                if key.to == tables[next] && !tables.contains(&key.from) {
                    self.uses(key.from, Lock::AccessExclusive, Work::None)?;
                    tables.push(key.from);
                }
            }
            next += 1;
        }
        for id in tables {
            self.schema.table(id).facts.bytes = 0;
        }
        Ok(())
    }

    fn refresh(&mut self, tokens: Tokens) -> Result<()> {
        let name = shape::skip(tokens, "concurrently");
        let Some(id) = self.table(name)? else { return Ok(()) };
        if name.len() < tokens.len() {
            self.uses(id, Lock::Exclusive, Work::Scan)?;
        } else if shape::following(name, "with").is_some_and(|rest| shape::starts_with(rest, "no")) {
            self.uses(id, Lock::AccessExclusive, Work::None)?;
        } else {
            self.uses(id, Lock::AccessExclusive, Work::Rewrite)?;
            if self.schema.table(id).facts.refreshes_concurrently {
                self.current.safer = vec![format!("REFRESH MATERIALIZED VIEW CONCURRENTLY {}", self.text(name))];
            }
        }
        Ok(())
    }

    /// VACUUM, ANALYZE and CLUSTER.
    fn maintain(&mut self, tokens: Tokens) -> Result<()> {
        let mut list = shape::skip_group(&tokens[1..]);
        while shape::starts_with_any(list, "full freeze verbose analyze analyse") {
            list = &list[1..];
        }
        let options = &tokens[..tokens.len() - list.len()];
        let is_full = (0..options.len())
            .any(|at| options[at].is("full") && !shape::starts_with_any(&options[at + 1..], "false off 0"));
        let (lock, work) = match &tokens[0] {
            verb if is_full || verb.is("cluster") => (Lock::AccessExclusive, Work::Rewrite),
            verb if verb.is("vacuum") => (Lock::ShareUpdateExclusive, Work::Scan),
            // ANALYZE reads a sample of fixed size.
            _ => (Lock::ShareUpdateExclusive, Work::None),
        };
        if list.is_empty() && work == Work::Rewrite {
            return self.cannot_judge("It blocks reads and writes of one table after another, while it rewrites them.");
        }
        self.lock_each(shape::following(list, "on").unwrap_or(list), lock, work)?;
        Ok(())
    }

    fn comment(&mut self, tokens: Tokens) -> Result<()> {
        let (kind, rest) = object_kind(tokens);
        let (name, _) = shape::dotted_name(rest);
        let table = match kind.as_str() {
            "table" | "view" | "materialized view" | "foreign table" => name,
            "column" => &name[..name.len().saturating_sub(2)],
            _ => return Ok(()),
        };
        self.lock_each(table, Lock::ShareUpdateExclusive, Work::None)?;
        Ok(())
    }
}

fn checks_domain(action: Tokens) -> bool {
    shape::after_any(action, &["add", "validate", "set not null"]).is_some() && shape::find(action, "valid").is_none()
}

/// For SET, RESET, and a SELECT of nothing but `set_config` with constants: the setting's name.
fn changed_setting(tokens: Tokens) -> Option<String> {
    if let Some(rest) = shape::after_any(tokens, &["set", "reset"]) {
        return Some(shape::assignment(rest).0.to_ascii_lowercase());
    }
    let call = shape::after(tokens, "select")?;
    let (name, rest) = shape::dotted_name(shape::skip(call, "pg_catalog ."));
    let (arguments, rest) = shape::group(rest).filter(|_| matches!(name, [name] if name.is("set_config")))?;
    match &expression::arguments(arguments)[..] {
        [[setting], [_], [_]] if rest.is_empty() => Some(setting.value().to_ascii_lowercase()),
        _ => None,
    }
}

/// Whether the condition of an UPDATE or DELETE picks rows by constant values of an indexed column.
fn uses_index(condition: Tokens, indexed_columns: &[String]) -> bool {
    let is_constant = |value: Tokens| value.iter().all(|token| !token.is_name() || token.is_any("any array"));
    shape::find(condition, "or").is_none()
        && shape::split(shape::before(condition, "returning"), "and").any(|part| {
            let (column, rest) = shape::dotted_name(part);
            let value = shape::before(shape::tail(rest, 1), ":");
            column.last().is_some_and(|column| indexed_columns.contains(&column.value()))
                && shape::starts_with_any(rest, "= in between")
                && value.iter().any(|token| token.kind != TokenKind::Symbol)
                && is_constant(value)
        })
}
