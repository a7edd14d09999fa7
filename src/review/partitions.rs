//! Attaching, detaching and creating partitions.

use super::alter_table::Altered;
use super::copy::create_copy;
use super::reviewer::Reviewer;
use super::schema::TableId;
use super::{Lock, Work, safer};
use crate::error::Result;
use crate::sql::names::quote_name;
use crate::sql::shape::{self, Tokens};

impl Reviewer<'_, '_> {
    pub fn attach_or_detach(&mut self, parent: &Altered, action: Tokens) -> Result<()> {
        let rest = shape::tail(action, 2);
        let Some(partition) = self.table(rest)? else { return Ok(()) };
        let lock = Lock::of_subcommand(action, self.version);
        if action[0].is("attach") {
            // The entry is about the partition, which has the stronger lock and all the work.
            self.uses(partition, Lock::AccessExclusive, Work::None)?;
            self.uses(parent.id, lock, Work::None)?.partitions = 0;
            let work = self.attach(parent, partition, rest)?;
            self.uses(partition, Lock::AccessExclusive, work)?;
            self.schema.table(partition).facts.parent = Some(parent.id);
            return self.lock_default_partition(parent.id, Work::Scan);
        }
        self.uses(parent.id, lock, Work::None)?.partitions = 0;
        self.uses(partition, Lock::AccessExclusive, Work::None)?;
        self.schema.table(partition).facts.parent = None;
        let has_default = self.schema.table(parent.id).facts.default_partition.is_some();
        if lock == Lock::AccessExclusive && self.version >= 140000 && !has_default {
            self.current.safer =
                vec![format!("{} CONCURRENTLY /* may leave its bounds as a CHECK */", self.current.sql)];
        }
        self.lock_default_partition(parent.id, Work::None)
    }

    /// `tokens` follow PARTITION OF.
    pub fn create_partition(&mut self, tokens: Tokens) -> Result<()> {
        let Some(parent) = self.table(tokens)? else { return Ok(()) };
        self.uses(parent, Lock::AccessExclusive, Work::None)?.partitions = 0;
        self.lock_default_partition(parent, Work::Scan)
    }

    /// It is searched for rows that belong in a new partition.
    fn lock_default_partition(&mut self, parent: TableId, work: Work) -> Result<()> {
        if let Some(default) = self.schema.table(parent).facts.default_partition {
            self.uses(default, Lock::AccessExclusive, work)?;
        }
        Ok(())
    }

    /// `rest` follows ATTACH PARTITION. Returns the work on the partition.
    fn attach(&mut self, parent: &Altered, partition: TableId, rest: Tokens) -> Result<Work> {
        let keys = self.schema.foreign_keys.clone();
        let mut checks_key = false;
        for key in keys.iter().filter(|key| key.from == parent.id) {
            self.uses(key.to, Lock::ShareRowExclusive, Work::None)?;
            checks_key |= !keys.iter().any(|own| own.from == partition && own.to == key.to && own.is_valid);
        }
        if checks_key || !self.is_worth_copying(partition) {
            return Ok(Work::Scan);
        }
        if self.schema.table(parent.id).is_new {
            return Ok(self.guessed(Work::Scan, "the parent does not exist yet."));
        }
        let parent_copy = match self.layout(parent.id)? {
            Ok(layout) => create_copy("pg_temp.mcp_parent", &layout, true),
            Err(reason) => return Ok(self.guessed(Work::Scan, &reason)),
        };
        let (name, bounds) = shape::dotted_name(rest);
        let copy = self.copy_name(partition);
        let attach = format!("ALTER TABLE pg_temp.mcp_parent ATTACH PARTITION {copy} {}", self.text(bounds));
        let trial = match self.try_on_copy(partition, &parent_copy, &attach)? {
            Ok(trial) => trial,
            Err(reason) => return Ok(self.guessed(Work::Scan, &reason)),
        };
        if let Some(condition) = trial.after.partition_condition.filter(|_| trial.work != Work::None) {
            let check = format!("CHECK ({condition})");
            let setup = format!("{parent_copy} ALTER TABLE {copy} ADD {check}");
            if self.try_on_copy(partition, &setup, &attach)?.is_ok_and(|trial| trial.work == Work::None) {
                let head = format!("ALTER TABLE {}", self.text(name));
                let name = quote_name(&safer::default_name(&self.schema.table(partition).facts.name, &[], "bounds"));
                self.current.safer = safer::under_check(&head, &name, &check, self.current.sql.clone());
            } else {
                self.warn("A CHECK of the bounds, and indexes that match the parent's, can spare the scan.".into());
            }
        }
        Ok(trial.work)
    }
}
