//! ALTER TABLE, one subcommand at a time.

use super::copy::Change;
use super::reviewer::Reviewer;
use super::schema::{Object, TableId};
use super::{Lock, Work};
use crate::error::Result;
use crate::sql::command::{Name, first_identifier};
use crate::sql::shape::{self, Tokens};

pub struct Altered {
    pub id: TableId,
    /// The table's name as the statement spells it.
    pub name: String,
    /// The statement up to its first subcommand.
    pub head: String,
    pub is_partitioned: bool,
}

/// What one subcommand does to its table.
#[derive(Default)]
pub struct Outcome {
    pub work: Work,
    /// Whole statements to run in its place.
    pub safer: Option<Vec<String>>,
}

impl Reviewer<'_, '_> {
    /// `tokens` follow ALTER TABLE or its kin, any of which may name an index.
    pub fn alter_relation(&mut self, statement: Tokens, tokens: Tokens) -> Result<()> {
        let (name, actions) = shape::table(shape::skip(tokens, "if exists"));
        let id = match self.object(tokens)? {
            Some((_, Object::Table(id))) => id,
            Some((schema, Object::IndexOn(id))) => {
                return self.alter_index(id, &schema, Name::at(name).unwrap_or_default().last(), actions);
            }
            None => {
                // Older dumps use ALTER TABLE for the owner of a sequence too.
                self.current.not_judged.take_if(|_| shape::starts_with(actions, "owner to"));
                return Ok(());
            }
        };
        let head = self.text(&statement[..statement.len() - actions.len()]);
        let is_partitioned = self.schema.table(id).facts.kind == 'p';
        let table = Altered { id, name: self.text(name), head, is_partitioned };
        if shape::starts_with_any(actions, "attach detach") {
            return self.attach_or_detach(&table, actions);
        }
        let mut actions: Vec<Tokens> = shape::split(actions, ",").collect();
        // The server drops first, whatever the order.
        actions.sort_by_key(|action| !shape::starts_with(action, "drop"));
        let (mut safer, mut is_improved, mut stays_long) = (Vec::new(), false, false);
        for action in actions {
            let lock = Lock::of_subcommand(action, self.version);
            self.uses(id, lock, Work::None)?;
            let outcome = self.subcommand(&table, action)?;
            self.uses(id, lock, outcome.work)?;
            match outcome.safer.filter(|_| outcome.work != Work::None) {
                Some(statements) => {
                    safer.extend(statements);
                    is_improved = true;
                }
                None => {
                    safer.push(table.statement(&self.text(action)));
                    stays_long |= outcome.work != Work::None && lock > Lock::ShareUpdateExclusive;
                }
            }
        }
        if is_improved && !stays_long {
            self.current.safer = safer;
        }
        Ok(())
    }

    fn subcommand(&mut self, table: &Altered, action: Tokens) -> Result<Outcome> {
        let id = table.id;
        if let Some(addition) = shape::after(action, "add") {
            let is_exclusion = shape::after_any(addition, &["exclude (", "exclude using"]).is_some();
            if is_exclusion || shape::starts_with_any(addition, "constraint primary unique check foreign not") {
                return self.add_constraint(table, addition);
            }
            return self.add_column(table, shape::skip(addition, "column"));
        }
        if shape::starts_with_any(action, "validate drop alter rename")
            && shape::starts_with(&action[1..], "constraint")
        {
            return self.change_constraint(id, action).map(Outcome::of);
        }
        if let Some(rest) = shape::after_any(action, &["alter column", "alter"]) {
            return self.alter_column(table, action, rest);
        }
        if let Some(name) = shape::after(action, "rename to") {
            self.warn_of_mentions(id, None)?;
            self.schema.move_table(id, None, first_identifier(name));
        } else if let Some(schema) = shape::after(action, "set schema") {
            self.warn_of_mentions(id, None)?;
            self.schema.move_table(id, first_identifier(schema), None);
        } else if let Some(rest) = shape::after_any(action, &["rename column", "rename"]) {
            self.rename_column(id, rest)?;
            self.remember(id, Change::Alter(self.text(action)));
        } else if let Some(rest) = shape::after_any(action, &["drop column", "drop"]) {
            let column = first_identifier(shape::skip(rest, "if exists")).unwrap_or_default();
            self.warn_of_mentions(id, Some(&column))?;
            self.drop_foreign_keys(id, |key| key.other_end(id, Some(&column)))?;
            self.remember(id, Change::Alter(self.text(action)));
        } else if let Some(parent) = shape::after(action, "inherit") {
            self.lock_each(parent, Lock::ShareUpdateExclusive, Work::None)?;
        } else if !table.is_partitioned && self.changes_storage(id, action) {
            return Ok(Outcome::of(Work::Rewrite));
        }
        Ok(Outcome::default())
    }

    /// A temporary copy cannot show these.
    fn changes_storage(&mut self, id: TableId, action: Tokens) -> bool {
        let facts = &mut self.schema.table(id).facts;
        let value = action.last().map(|last| last.value());
        if shape::starts_with(action, "set tablespace") {
            std::mem::replace(&mut facts.tablespace, value.clone()) != value
        } else if shape::starts_with(action, "set access method") {
            std::mem::replace(&mut facts.access_method, value.clone()) != value
        } else if shape::after_any(action, &["set logged", "set unlogged"]).is_some() {
            std::mem::replace(&mut facts.is_unlogged, action[1].is("unlogged")) != facts.is_unlogged
        } else {
            shape::starts_with(action, "set with oids")
        }
    }
}

impl Altered {
    pub fn statement(&self, action: &str) -> String {
        format!("{} {action}", self.head)
    }
}

impl Outcome {
    pub fn of(work: Work) -> Self {
        Self { work, safer: None }
    }
}
