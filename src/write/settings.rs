//! Makes a script's settings last as long as they would in psql: over our commits, up to its own, and no longer.

use crate::db::{Batch, Transaction};
use crate::error::Result;
use crate::sql::guard::{Statement, duration};
use crate::sql::names::{quote_name, quote_text};
use crate::sql::script::Directive;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// By name. A custom setting that was never set is empty.
type SettingValues = BTreeMap<String, String>;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Settings {
    /// As the open transaction found them.
    found: SettingValues,
    /// What earlier phases have changed.
    carried: SettingValues,
    /// The values that come back at the script's own COMMIT.
    before_block: SettingValues,
}

impl Settings {
    /// `names` are all that the script may set.
    pub fn begin_phase(&mut self, transaction: &mut Transaction, names: &[String]) -> Result<()> {
        self.found = read(transaction, names.iter())?;
        write(transaction, &self.carried)
    }

    pub fn follow(
        &mut self,
        transaction: &mut Transaction,
        directive: &Directive,
        in_block: bool,
        is_dry: bool,
    ) -> Result<()> {
        let mut values = SettingValues::new();
        match directive {
            Directive::EndBlock(temporary_tables) => {
                // A dry run has not committed.
                for name in temporary_tables.iter().filter(|_| is_dry) {
                    transaction
                        .send(Batch::of(format!("DROP TABLE IF EXISTS pg_temp.{} CASCADE", quote_name(name))))?;
                }
                values = std::mem::take(&mut self.before_block);
            }
            Directive::Reset(wanted) => {
                // RESET ALL leaves the role alone.
                values.clone_from(&self.found);
                values.retain(|name, _| wanted.as_ref().map_or(name != "role", |wanted| wanted == name));
                self.before_block.retain(|name, _| !values.contains_key(name));
            }
            Directive::Limit { name, wanted, is_local } => {
                self.prepare_to_set(transaction, std::slice::from_ref(name), *is_local && in_block)?;
                let ours = self.found.get(name).cloned().unwrap_or_default();
                let is_lower =
                    wanted.as_millis() > 0 && duration(&ours).is_some_and(|limit| limit.is_zero() || *wanted < limit);
                values.insert(name.clone(), if is_lower { wanted.as_millis().to_string() } else { ours });
            }
        }
        write(transaction, &values)
    }

    pub fn before(&mut self, transaction: &mut Transaction, statement: &Statement, in_block: bool) -> Result<()> {
        self.prepare_to_set(transaction, &statement.settings, in_block && !statement.sets_for_session)
    }

    fn prepare_to_set(&mut self, transaction: &mut Transaction, names: &[String], ends_with_block: bool) -> Result<()> {
        if ends_with_block {
            let earlier = read(transaction, names.iter().filter(|name| !self.before_block.contains_key(*name)))?;
            self.before_block.extend(earlier);
        } else {
            self.before_block.retain(|name, _| !names.contains(name));
        }
        Ok(())
    }

    /// SQL that puts them in force outside any transaction.
    pub fn for_session(&self) -> String {
        role_last(&self.carried).map(|(name, value)| set(name, value, false) + ";").collect()
    }

    pub fn end_phase(&mut self, transaction: &mut Transaction) -> Result<()> {
        self.carried = read(transaction, self.found.keys())?;
        self.carried.retain(|name, value| self.found[name] != *value);
        // A pooler's backend is put back as it was found, but only as far as PostgreSQL lists its settings.
        let custom: Vec<_> = self.found.iter().filter(|(name, _)| name.contains('.')).collect();
        if transaction.facts().pooled && !custom.is_empty() {
            let mut batch = Batch::default();
            for (name, value) in custom {
                batch.command(set(name, value, false));
            }
            transaction.send(batch)?;
            write(transaction, &self.carried)?;
        }
        Ok(())
    }
}

fn read<'a>(transaction: &mut Transaction, names: impl Iterator<Item = &'a String>) -> Result<SettingValues> {
    let names: Vec<String> = names.cloned().collect();
    let ask = |name: &String, missing_ok: &str| {
        Batch::of(format!("SELECT pg_catalog.current_setting({}{missing_ok}) AS setting", quote_text(name)))
    };
    let mut values = Vec::new();
    if transaction.facts().version < 90600 {
        for name in &names {
            let answers = transaction.tentatively(|transaction| transaction.send(ask(name, "")))?;
            values.push(answers.map(|answers| answers.texts("setting").concat()).unwrap_or_default());
        }
    } else if !names.is_empty() {
        let mut batch = Batch::default();
        names.iter().for_each(|name| batch.append(ask(name, ", true")));
        values = transaction.send(batch)?.texts("setting");
    }
    Ok(names.into_iter().zip(values).collect())
}

fn write(transaction: &mut Transaction, values: &SettingValues) -> Result<()> {
    if values.is_empty() {
        return Ok(());
    }
    let mut batch = Batch::default();
    if values.contains_key("role") {
        batch.command("SET LOCAL role TO DEFAULT");
    }
    for (name, value) in role_last(values) {
        batch.command(set(name, value, true));
    }
    transaction.send(batch).map(drop)
}

/// A lesser role may not be allowed to set the others.
fn role_last(values: &SettingValues) -> impl Iterator<Item = (&String, &String)> {
    values.iter().filter(|(name, _)| *name != "role").chain(values.get_key_value("role"))
}

fn set(name: &str, value: &str, is_local: bool) -> String {
    format!("SELECT pg_catalog.set_config({}, {}, {is_local})", quote_text(name), quote_text(value))
}
