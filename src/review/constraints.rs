//! The subcommands about constraints. Foreign keys cannot stand on a copy, so the review keeps track of them itself.

use super::alter_table::{Altered, Outcome};
use super::copy::Change;
use super::reviewer::Reviewer;
use super::schema::{ForeignKey, TableId};
use super::{Lock, Work, safer};
use crate::error::Result;
use crate::sql::command::first_identifier;
use crate::sql::shape::{self, Tokens};

impl Reviewer<'_, '_> {
    /// `tokens` follow ADD.
    pub fn add_constraint(&mut self, table: &Altered, tokens: Tokens) -> Result<Outcome> {
        let (id, action) = (table.id, format!("ADD {}", self.text(tokens)));
        let (given_name, body) = split_name(tokens);
        let guess = if is_unchecked(body) { Work::None } else { Work::Scan };
        if shape::starts_with(body, "foreign") {
            let name = self.add_foreign_keys_of(id, tokens)?.unwrap_or_default();
            let safer = safer::add_constraint(table, &name, &self.current.sql, body, self.version);
            return Ok(Outcome { work: guess, safer });
        }
        if let Some(name) = given_name.as_ref().filter(|_| shape::starts_with_any(body, "primary unique exclude")) {
            self.schema.name_index(id, name);
        }
        if shape::after_any(body, &["unique using index", "primary key using index"]).is_some() {
            let guess = if body[0].is("unique") { Work::None } else { Work::Scan };
            return self.work_of(id, &action, guess).map(Outcome::of);
        }
        if guess == Work::None || !self.is_worth_copying(id) {
            self.remember(id, Change::Alter(action));
            return Ok(Outcome::of(guess));
        }
        // The copy shows which name the server would choose, and which columns may be NULL.
        let before = self.layout(id)?.unwrap_or_default();
        let mut name = given_name;
        let mut work = guess;
        match self.try_alter(id, &action)? {
            Ok(trial) => {
                let is_new = |name: &String| before.constraints.iter().all(|old| old.name != *name);
                let mut added = trial.after.constraints.iter().filter(|it| is_new(&it.name));
                let first_word = |sql: &str| sql.split(' ').next().is_some_and(|word| body[0].is(word));
                name = name.or(added.find(|it| first_word(&it.sql)).map(|it| it.name.clone()));
                work = trial.work;
                self.schema.table(id).layout = Some(trial.after);
            }
            Err(reason) if self.why_no_copies.is_none() => work = self.guessed(guess, &reason),
            Err(_) => {}
        }
        let (table_name, columns) = (self.schema.table(id).facts.name.clone(), listed_columns(body));
        let name = name.unwrap_or_else(|| match &body[0] {
            first if first.is("primary") => safer::default_name(&table_name, &[], "pkey"),
            first if first.is("unique") => safer::default_name(&table_name, &columns, "key"),
            _ => safer::default_name(&table_name, &[], "check"),
        });
        let mut steps = Vec::new();
        for column in columns.iter().filter(|_| body[0].is("primary")) {
            if !before.columns.iter().any(|known| known.name == *column && known.not_null) {
                let Some(more) = safer::set_not_null(table, &table_name, column, self.version) else {
                    return Ok(Outcome::of(work));
                };
                steps.extend(more);
            }
        }
        let last_steps = safer::add_constraint(table, &name, &self.current.sql, body, self.version);
        Ok(Outcome { work, safer: last_steps.map(|last| [steps, last].concat()) })
    }

    /// For a column's definition or a table constraint. Returns the key's name, if it makes one.
    pub fn add_foreign_keys_of(&mut self, from: TableId, element: Tokens) -> Result<Option<String>> {
        let Some(target) = shape::following(element, "references") else { return Ok(None) };
        let Some(to) = self.table(target)? else { return Ok(None) };
        self.uses(to, Lock::ShareRowExclusive, Work::None)?;
        let (_, body) = split_name(element);
        let is_column = !shape::starts_with(body, "foreign key");
        let from_columns =
            if is_column { first_identifier(element).into_iter().collect() } else { listed_columns(body) };
        let label = shape::positions(shape::before(element, "references"), "constraint").last();
        let label = label.filter(|at| shape::starts_with_any(shape::tail(element, at + 2), "foreign references"));
        let named_columns = if self.version >= 120000 { from_columns.len() } else { from_columns.len().min(1) };
        let name = label.and_then(|at| first_identifier(&element[at + 1..])).unwrap_or_else(|| {
            let table = self.schema.table(from).facts.name.clone();
            let labels = (0..).map(|number| if number == 0 { "fkey".to_owned() } else { format!("fkey{number}") });
            let mut names = labels.map(|label| safer::default_name(&table, &from_columns[..named_columns], &label));
            names.find(|name| self.foreign_key(from, name).is_none()).unwrap_or_default()
        });
        let to_columns = shape::group(shape::table(target).1).map(|(list, _)| names_in(list)).unwrap_or_default();
        let is_valid = !is_unchecked(body);
        self.schema.foreign_keys.push(ForeignKey { name: name.clone(), is_valid, from, to, from_columns, to_columns });
        Ok(Some(name))
    }

    /// VALIDATE, DROP, ALTER or RENAME CONSTRAINT.
    pub fn change_constraint(&mut self, id: TableId, action: Tokens) -> Result<Work> {
        let rest = shape::skip(&action[2..], "if exists");
        let name = first_identifier(rest).unwrap_or_default();
        let Some(index) = self.foreign_key(id, &name) else {
            if action[0].is("validate") {
                return self.work_of(id, &self.text(action), Work::Scan);
            }
            self.remember(id, Change::Alter(self.text(action)));
            return Ok(Work::None);
        };
        let key = &mut self.schema.foreign_keys[index];
        let to = key.to;
        let is_enforced = shape::find(rest, "enforced").is_some_and(|at| at > 0 && !rest[at - 1].is("not"));
        if action[0].is("drop") {
            self.drop_foreign_keys(id, |key| (key.from == id && key.name == name).then_some(to))?;
        } else if action[0].is("rename") {
            key.name = first_identifier(shape::tail(rest, 2)).unwrap_or_default();
        } else if (action[0].is("validate") || is_enforced) && !std::mem::replace(&mut key.is_valid, true) {
            self.uses(to, if is_enforced { Lock::ShareRowExclusive } else { Lock::RowShare }, Work::None)?;
            return Ok(Work::Scan);
        }
        Ok(Work::None)
    }

    /// A key has triggers on both its tables. `other_end` picks the keys.
    pub fn drop_foreign_keys(&mut self, id: TableId, other_end: impl Fn(&ForeignKey) -> Option<TableId>) -> Result<()> {
        let others: Vec<TableId> = self.schema.foreign_keys.iter().filter_map(&other_end).collect();
        self.schema.foreign_keys.retain(|key| other_end(key).is_none());
        for other in others.into_iter().filter(|other| *other != id) {
            self.uses(other, Lock::AccessExclusive, Work::None)?;
        }
        Ok(())
    }

    fn foreign_key(&self, from: TableId, name: &str) -> Option<usize> {
        self.schema.foreign_keys.iter().position(|key| key.from == from && key.name == name)
    }
}

fn split_name<'t, 'a>(tokens: Tokens<'t, 'a>) -> (Option<String>, Tokens<'t, 'a>) {
    match shape::after(tokens, "constraint") {
        Some(rest) => (first_identifier(rest), shape::tail(rest, 1)),
        None => (None, tokens),
    }
}

/// Also true of a constraint with no body, which the server will reject.
fn is_unchecked(body: Tokens) -> bool {
    body.is_empty() || shape::positions(body, "not").any(|at| shape::starts_with_any(&body[at + 1..], "valid enforced"))
}

/// The names in the first parentheses.
fn listed_columns(body: Tokens) -> Vec<String> {
    let list = shape::find(body, "(").and_then(|at| shape::group(&body[at..]));
    list.map(|(list, _)| names_in(list)).unwrap_or_default()
}

fn names_in(list: Tokens) -> Vec<String> {
    shape::split(list, ",").filter_map(first_identifier).collect()
}
