//! CREATE INDEX, DROP INDEX, ALTER INDEX and REINDEX.

use super::copy::Change;
use super::reviewer::Reviewer;
use super::schema::{Object, TableId};
use super::{Blocks, Lock, Work};
use crate::error::Result;
use crate::sql::command::{Name, first_identifier};
use crate::sql::names::quote_name;
use crate::sql::shape::{self, Tokens};

/// With more partitions than this, `safer` would crowd out the rest of the review.
const MAX_LISTED_PARTITIONS: usize = 20;

impl Reviewer<'_, '_> {
    /// `rest` follows the word INDEX.
    pub fn create_index(&mut self, tokens: Tokens, rest: Tokens) -> Result<()> {
        let create = self.text(&tokens[..tokens.len() - rest.len()]);
        let is_concurrent = shape::starts_with(rest, "concurrently");
        let rest = shape::skip(rest, "concurrently");
        let target = shape::following(rest, "on").unwrap_or_default();
        let Some(id) = self.table(target)? else { return Ok(()) };
        let name = first_identifier(shape::skip(shape::before(rest, "on"), "if not exists"));
        let lock = if is_concurrent { Lock::ShareUpdateExclusive } else { Lock::Share };
        let facts = &self.schema.table(id).facts;
        let (is_partitioned, partitions) = (facts.kind == 'p', facts.partitions.clone());
        if let Some(name) = &name {
            let name = Name(vec![facts.schema.clone(), name.clone()]);
            if shape::starts_with(rest, "if not exists") && self.schema.find(self.transaction, &name)?.is_some() {
                self.uses(id, lock, Work::None)?;
                return Ok(());
            }
            self.schema.name_index(id, name.last());
        }
        let definition = self.text(shape::table(target).1);
        let head = format!("{create} {}", name.as_deref().map(quote_name).unwrap_or_default());
        self.remember(id, Change::Index(head, definition.clone()));
        if is_partitioned && (shape::starts_with(target, "only") || partitions.is_empty()) {
            self.uses(id, lock, Work::None)?;
            return Ok(());
        }
        self.uses(id, lock, Work::Scan)?;
        if is_partitioned && partitions.len() > MAX_LISTED_PARTITIONS {
            self.warn(
                "Safer: first build the same index CONCURRENTLY on each partition. This then adopts them.".into(),
            );
        } else if is_partitioned {
            // The index on the parent adopts those that match it.
            let on_each =
                partitions.iter().map(|partition| format!("{create} CONCURRENTLY ON {partition} {definition}"));
            self.current.safer = on_each.chain([self.current.sql.clone()]).collect();
        } else if !is_concurrent {
            self.current.safer = vec![format!("{create} CONCURRENTLY {}", self.text(rest))];
        }
        Ok(())
    }

    pub fn drop_index(&mut self, tokens: Tokens) -> Result<()> {
        let is_concurrent = shape::starts_with(tokens, "concurrently");
        let list = shape::skip(tokens, "concurrently");
        let if_exists = if shape::starts_with(list, "if exists") { "IF EXISTS " } else { "" };
        let mut has_safer_form = !is_concurrent && shape::find(list, "cascade").is_none();
        for item in shape::split(shape::skip(list, "if exists"), ",") {
            let Some((schema, Object::IndexOn(id))) = self.object(item)? else { continue };
            let name = Name::at(item).unwrap_or_default();
            self.uses(id, if is_concurrent { Lock::ShareUpdateExclusive } else { Lock::AccessExclusive }, Work::None)?;
            self.schema.name(&schema, name.last(), None);
            self.remember(id, Change::Other(format!("DROP INDEX pg_temp.{}", quote_name(name.last()))));
            has_safer_form &= self.schema.table(id).facts.kind != 'p';
            self.current.safer.push(format!("DROP INDEX CONCURRENTLY {if_exists}{}", name.sql()));
        }
        self.current.not_judged.take_if(|_| !if_exists.is_empty());
        self.current.safer.retain(|_| has_safer_form);
        Ok(())
    }

    /// These lock the index and not its table. But every query of the table opens the index to plan.
    pub fn alter_index(&mut self, id: TableId, schema: &str, name: &str, action: Tokens) -> Result<()> {
        if let Some(new_name) = shape::after(action, "rename to").and_then(first_identifier) {
            self.schema.name(schema, name, None);
            self.schema.name_index(id, &new_name);
            let sql = format!("ALTER INDEX pg_temp.{} RENAME TO {}", quote_name(name), quote_name(&new_name));
            self.remember(id, Change::Other(sql));
        } else if shape::starts_with(action, "set tablespace") {
            self.uses(id, Lock::AccessExclusive, Work::Rewrite)?;
            self.warn("The lock and the rewrite are of the index, which every query of the table needs.".into());
        }
        Ok(())
    }

    pub fn reindex(&mut self, tokens: Tokens) -> Result<()> {
        let rest = shape::skip_group(&tokens[1..]);
        let is_concurrent = tokens.iter().any(|token| token.is("concurrently"));
        if !shape::starts_with_any(rest, "index table") {
            self.current.stands_alone = true;
            return self.cannot_judge("It rebuilds the indexes of one table after another.");
        }
        let name = shape::skip(&rest[1..], "concurrently");
        let Some((_, Object::Table(id) | Object::IndexOn(id))) = self.object(name)? else { return Ok(()) };
        if is_concurrent {
            self.current.stands_alone = true;
            self.uses(id, Lock::ShareUpdateExclusive, Work::Scan)?;
            return Ok(());
        }
        // The index itself is locked exclusively, and every query of the table opens it to plan.
        self.uses(id, Lock::Share, Work::Scan)?.blocks = Blocks::ReadsAndWrites;
        if self.version >= 120000 {
            let head = self.text(&tokens[..tokens.len() - name.len()]);
            self.current.safer = vec![format!("{head} CONCURRENTLY {}", self.text(name))];
        }
        Ok(())
    }
}
