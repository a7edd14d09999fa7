//! Writes the undo of a schema change: the difference backwards, around the old rows.

use super::values::ValueChanges;
use super::{BEFORE, Examination, destruction, renames};
use crate::catalog::description::LEAST_VERSION;
use crate::catalog::inventory::{EntryKind, Fate};
use crate::catalog::positions::SequencePosition;
use crate::compare::migration::{self, Refill, SchemaState};
use crate::compare::outline::{self, Outlines};
use crate::compare::{Pair, Versions};
use crate::ddl;
use crate::sql::names::{qualified, quote_text};
use crate::write::judge::TOO_OLD_FOR_UNDO;
use crate::write::observe::{CapturedRows, TableCopies};
use crate::write::undo::file::{SchemaUndo, ValueCheck};
use std::collections::{HashMap, HashSet};

/// No description holds what is in these catalogs.
const UNDESCRIBED_CATALOGS: [&str; 7] =
    ["pg_authid", "pg_auth_members", "pg_db_role_setting", "pg_database", "pg_shdescription", "pg_amop", "pg_seclabel"];

pub struct Reversal<'a> {
    pub examination: &'a Examination<'a>,
    pub states: &'a [SchemaState; 2],
    pub pairs: &'a [Pair],
    pub versions: Versions,
    pub renames: Vec<String>,
    pub values: &'a ValueChanges<'a>,
    pub positions: &'a HashMap<u32, SequencePosition>,
}

impl Reversal<'_> {
    /// `written` is what the write has left. The error says why there is no undo.
    pub fn write(
        self,
        copies: TableCopies,
        written: &Outlines,
        checks: Vec<ValueCheck>,
    ) -> Result<(SchemaUndo, CapturedRows), String> {
        let replaced = self.values.replaced_columns();
        if let Some(reason) = self.obstacle(&replaced) {
            return Err(reason);
        }
        let compared = copies.tables.iter().filter_map(|copy| self.values.table(copy.table.oid));
        let compared: Vec<_> = compared.filter_map(|table| Some((&table.fate, table.comparison.as_ref()?))).collect();
        let rows = copies.into_lines(&compared, &replaced).map_err(|error| error.message.clone())?;

        let refill = self.refill(&rows, &replaced);
        let migration = migration::between(self.states, self.pairs, self.versions, Some(&refill));
        if let Some(omission) = migration.omissions.iter().find(|omission| !omission.is_column_order) {
            return Err(format!("{} could not be put back. {}", omission.object, omission.reason));
        }
        // A column that is filled with its default needs its sequence; an identity comes back only afterwards.
        let [of_serials, of_identities] = [false, true].map(|is_identity| self.sequence_positions(is_identity));
        let mut before_rows = self.renames;
        let mut steps = migration.steps.into_iter().map(|step| step.sql);
        before_rows.extend(steps.by_ref().take(migration.rows_at).chain(of_serials?));
        let mut after_rows: Vec<String> = steps.chain(of_identities?).collect();
        for (old, new) in self.examination.inventory.old_relations() {
            let refresh = format!("REFRESH MATERIALIZED VIEW {};", old.name);
            if !old.is_unfilled && new.is_some_and(|new| new.is_unfilled) && !after_rows.contains(&refresh) {
                after_rows.push(refresh);
            }
        }

        // A table that only had to be looked at may change without a conflict. Code may be made again from its old text.
        let (mut old, mut written) = (outline::of(&self.states[BEFORE], self.versions), written.clone());
        let is_bystander = |object: &String| !object.contains("view ") && !object.starts_with("function ");
        let unchanged: HashSet<String> =
            old.keys().filter(|it| is_bystander(it) && written.get(*it) == old.get(*it)).cloned().collect();
        old.retain(|object, _| !unchanged.contains(object));
        written.retain(|object, _| !unchanged.contains(object));
        Ok((SchemaUndo { written, old, before_rows, after_rows, checks }, rows))
    }

    fn obstacle(&self, replaced: &HashSet<String>) -> Option<String> {
        let Examination { inventory, meter, made, .. } = self.examination;
        let is_managed = |state: &SchemaState| {
            let is_changed = |oid| inventory.objects.get(&oid).is_some_and(|it| it.fate != Fate::OnlyLocked);
            state.description.relations.iter().any(|it| it.managed_by.is_some() && is_changed(it.oid))
        };
        let renames_kind = |kind| renames::renamed(inventory).iter().any(|[old, _]| old.kind == kind);
        let renames_values = [EntryKind::Label, EntryKind::Type, EntryKind::Schema].into_iter().any(renames_kind);
        let is_uncopied = |oid: u32| self.values.table(oid).is_none_or(|table| table.comparison.is_none());
        let changed_rows = || meter.changed_tables().map(|(table, _)| table).filter(|table| !made.has(table.oid));
        let reason = if self.examination.version < LEAST_VERSION {
            TOO_OLD_FOR_UNDO
        } else if inventory.is_overtaken {
            "Another session altered the same table meanwhile"
        } else if let Some(table) = self.values.tables().find(|it| it.needs_copy(replaced) && it.comparison.is_none()) {
            let (name, limit) = (&table.old.name, self.examination.row_limit);
            return Some(format!(
                "The rows of {name} were not kept: they are over {limit} (PG_UNDO_ROWS), or privileges or row security hide some"
            ));
        } else if self.states.iter().any(is_managed) || changed_rows().any(|table| table.is_extensions) {
            "An extension keeps its own record of what it changed"
        } else if UNDESCRIBED_CATALOGS.iter().any(|name| meter.rows_by_catalog.contains_key(*name))
            && !self.only_makes_extension()
        {
            "It changes something that we cannot describe, such as a role or the database itself"
        } else if destruction::dropped_attributes(self.examination).next().is_some() {
            "The values of a type's attribute cannot be kept"
        } else if inventory
            .old_relations()
            .any(|(old, new)| new.is_some_and(|new| new.disabled_checks != old.disabled_checks))
        {
            "It switches the checks of a foreign key"
        } else if renames_values && changed_rows().any(|table| is_uncopied(table.oid) || renames_kind(EntryKind::Label))
        {
            "It both changes rows, and renames a type, its value or a schema"
        } else {
            return None;
        };
        Some(reason.to_owned())
    }

    /// An extension's operator families come and go with it.
    fn only_makes_extension(&self) -> bool {
        let catalogs = &self.examination.meter.rows_by_catalog;
        catalogs.contains_key("pg_extension")
            && UNDESCRIBED_CATALOGS.iter().all(|it| *it == "pg_amop" || !catalogs.contains_key(*it))
    }

    fn refill(&self, rows: &CapturedRows, replaced: &HashSet<String>) -> Refill {
        let (mut refill, before) = (Refill::default(), &self.examination.inventory.relations[0]);
        for table in self.values.tables() {
            let line = || std::iter::successors(Some(table.old), |child| before.get(&child.inherits_from?));
            for column in table.converted_columns().filter(|name| replaced.contains(*name)) {
                refill.replaced_columns.extend(line().map(|relation| (relation.oid, column.clone())));
            }
        }
        // A column that was dropped and added again has only its name left.
        for object in self.examination.inventory.changed_objects() {
            let dropped =
                object.old_entries().into_iter().filter(|(old, new)| old.kind == EntryKind::Column && new.is_none());
            refill.replaced_columns.extend(dropped.map(|(old, _)| (old.oid, old.name.clone())));
        }
        // A copy holds all that the table's triggers did to it, so they must not act again.
        let relations = &self.examination.meter.footprint().relations;
        refill.without_triggers =
            rows.tables.iter().map(|it| it.oid).filter(|oid| relations.get(oid).is_some_and(|it| it.owned)).collect();
        refill
    }

    /// A sequence that was dropped or restarted goes on where it stood, unless it is further by now.
    fn sequence_positions(&self, of_identities: bool) -> Result<Vec<String>, String> {
        let [before, after] = &self.examination.inventory.relations;
        let mut statements = Vec::new();
        for sequence in
            self.states[BEFORE].description.sequences.iter().filter(|it| ddl::is_identity(it) == of_identities)
        {
            let (Some(old), new) = (before.get(&sequence.oid), after.get(&sequence.oid)) else { continue };
            if new.is_some_and(|new| new.file == old.file || new.at_start != Some(true)) {
                continue;
            }
            let name = qualified(&sequence.schema, &sequence.name);
            let Some(SequencePosition { last_value, is_called, .. }) = self.positions.get(&sequence.oid) else {
                return Err(format!("The position of {name} could not be read"));
            };
            // After this a rollback takes the setval back too.
            statements.push(format!("ALTER SEQUENCE {name} CACHE {};", sequence.cache));
            let is_behind = if sequence.increment > 0 { "<" } else { ">" };
            statements.push(format!(
                "SELECT pg_catalog.setval({}, {last_value}, {is_called}) FROM {name} \
                 WHERE last_value {is_behind} {last_value} OR last_value = {last_value} AND NOT is_called;",
                quote_text(&name)
            ));
        }
        Ok(statements)
    }
}
