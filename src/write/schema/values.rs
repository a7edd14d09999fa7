//! What DDL did to rows and values: tables dropped or emptied, and columns dropped or converted.

use super::Examination;
use crate::catalog::description::{DescribedColumn, DescribedIndex, DescribedRelation, Description};
use crate::catalog::inventory::{Entry, EntryKind, RelationState};
use crate::compare::keeps_every_value;
use crate::db::{Batch, WriteTransaction};
use crate::error::Result;
use crate::sql::names::quote_list;
use crate::write::judge::{Concern, Loss};
use crate::write::observe::{ColumnFate, Conversion, CopyComparison, TableCopies, TableCopy, TableFate};
use crate::write::undo::file::ValueCheck;
use std::collections::{BTreeMap, HashMap, HashSet};

/// The old tables that store rows, and what has become of them.
pub struct ValueChanges<'a> {
    tables: BTreeMap<u32, ChangedTable<'a>>,
}

pub struct ChangedTable<'a> {
    pub old: &'a RelationState,
    pub fate: TableFate,
    is_emptied: bool,
    dropped_columns: Vec<&'a Entry>,
    /// Each with what became of its type, for a question.
    converted_columns: Vec<(&'a Entry, Conversion, String)>,
    /// Its rows changed while it was locked against the second connection.
    has_hidden_changes: bool,
    pub comparison: Option<CopyComparison>,
}

impl<'a> ValueChanges<'a> {
    /// `descriptions` are those of before and after.
    pub fn new(examination: &'a Examination, descriptions: [&Description; 2]) -> Self {
        let described = descriptions.map(|it| it.relations.iter().map(|it| (it.oid, it)).collect::<HashMap<_, _>>());
        let mut tables = BTreeMap::new();
        for (old, new) in examination.inventory.old_relations().filter(|(old, _)| old.kind == 'r') {
            let sides = described[0].get(&old.oid).zip(described[1].get(&old.oid)).map(|(old, new)| [*old, *new]);
            tables.insert(old.oid, ChangedTable::new(examination, old, new, sides));
        }
        Self { tables }
    }

    pub fn tables(&self) -> impl Iterator<Item = &ChangedTable<'a>> {
        self.tables.values()
    }

    pub fn table(&self, oid: u32) -> Option<&ChangedTable<'a>> {
        self.tables.get(&oid)
    }

    pub fn compare(
        &mut self,
        transaction: &mut WriteTransaction,
        copies: &mut TableCopies,
        row_limit: u64,
    ) -> Result<()> {
        copies.tables.retain(|copy| self.tables.contains_key(&copy.table.oid));
        let fates: Vec<&TableFate> = copies.tables.iter().map(|copy| &self.tables[&copy.table.oid].fate).collect();
        for comparison in copies.compare(transaction, &fates, row_limit)?.into_iter().flatten() {
            self.tables.entry(comparison.oid).and_modify(|table| table.comparison = Some(comparison));
        }
        Ok(())
    }

    /// The converted columns that an undo cannot convert back, by their old names.
    pub fn replaced_columns(&self) -> HashSet<String> {
        self.tables().flat_map(|table| &table.comparison).flat_map(|it| it.changed_columns.iter().cloned()).collect()
    }

    /// The undo drops the replaced columns, so it must first see that nobody has written to them.
    pub fn checks(&self, transaction: &mut WriteTransaction) -> Result<Vec<ValueCheck>> {
        let (replaced, mut checks, mut batch) = (self.replaced_columns(), Vec::new(), Batch::default());
        for table in self.tables() {
            let columns = table.converted_columns().filter(|name| replaced.contains(*name));
            let columns: Vec<&String> = columns.filter_map(|name| Some(&table.fate.columns.get(name)?.name)).collect();
            let Some(name) = table.fate.name.as_ref().filter(|_| !columns.is_empty()) else { continue };
            let sql = format!(
                "SELECT pg_catalog.concat(pg_catalog.sum(pg_catalog.hashtext(pg_catalog.concat(ROW({}))))) AS sum FROM ONLY {name}",
                quote_list(&columns)
            );
            batch.command(&sql);
            checks.push(ValueCheck { table: name.clone(), sql, result: String::new() });
        }
        let sums = if checks.is_empty() {
            Vec::new()
        } else {
            transaction.send_aside(batch)?.unwrap_or_default().texts("sum")
        };
        checks.iter_mut().zip(sums).for_each(|(check, sum)| check.result = sum);
        Ok(checks)
    }

    pub fn losses(&self, examination: &Examination, copies: &TableCopies) -> Vec<Concern> {
        let [before, after] = &examination.inventory.relations;
        let copies: HashMap<u32, &TableCopy> = copies.tables.iter().map(|copy| (copy.table.oid, copy)).collect();
        let mut concerns = Vec::new();
        for table in self.tables().filter(|table| copies.get(&table.old.oid).is_none_or(|copy| !copy.is_empty())) {
            let (old, copy) = (table.old, copies.get(&table.old.oid));
            // A partition is named by the topmost parent that shares its fate.
            let line = || std::iter::successors(Some(old), |child| before.get(&child.parent()?));
            let about = |loss, relation: &RelationState| Concern::about_table(loss, &relation.name, relation.oid);
            if table.fate.name.is_none() {
                concerns.extend(
                    line().take_while(|it| !after.contains_key(&it.oid)).last().map(|it| about(Loss::Drop, it)),
                );
                continue;
            }
            if table.is_emptied {
                concerns.push(about(Loss::Truncate, old.topmost(before)));
            }
            let has_left = |it: &&RelationState| after.get(&it.oid).is_some_and(|new| new.inherits_from.is_none());
            concerns.extend(
                line().filter(|it| it.inherits_from.is_some()).find(has_left).map(|it| about(Loss::Detach, it)),
            );

            let about_column = |loss, column: &Entry, detail: String| {
                let parents = std::iter::successors(Some(old), |child| before.get(&child.inherits_from?));
                let owner = parents.last().filter(|_| column.follows).unwrap_or(old);
                about(loss, owner).about(old.oid, column.number).part(&column.name, detail)
            };
            let has_values =
                |column: &Entry| !table.is_emptied && copy.is_none_or(|copy| copy.has_values_in(&column.name));
            for column in table.dropped_columns.iter().filter(|column| has_values(column)) {
                concerns.push(about_column(Loss::DropColumn, column, column.name.clone()));
            }
            for (column, conversion, detail) in &table.converted_columns {
                let has_changed = table.comparison.as_ref().is_none_or(|it| it.changed_columns.contains(&column.name));
                if *conversion == Conversion::Unknown && has_changed && has_values(column) {
                    concerns.push(about_column(Loss::ChangeType, column, detail.clone()));
                }
            }
        }
        concerns
    }
}

impl<'a> ChangedTable<'a> {
    fn new(
        examination: &'a Examination,
        old: &'a RelationState,
        new: Option<&RelationState>,
        described: Option<[&DescribedRelation; 2]>,
    ) -> Self {
        let Examination { inventory, meter, .. } = examination;
        let (locked, is_rewritten) =
            (meter.footprint().relations.get(&old.oid), new.is_some_and(|new| new.file != old.file));
        let is_emptied = is_rewritten
            && new.is_some_and(|new| examination.emptied.contains(&new.topmost(&inventory.relations[1]).name));
        let has_changed_rows = locked.is_some_and(|table| meter.rows_in(table).total() > 0);
        let mut table = Self {
            old,
            fate: TableFate {
                name: new.map(|new| new.name.clone()),
                has_other_rows: is_emptied || has_changed_rows,
                keeps_keys: described.is_some_and(keeps_keys),
                ..TableFate::default()
            },
            is_emptied,
            dropped_columns: Vec::new(),
            converted_columns: Vec::new(),
            has_hidden_changes: has_changed_rows
                && locked.is_some_and(|it| {
                    it.is_locked("AccessExclusiveLock") && !examination.expendable.contains(&it.root)
                }),
            comparison: None,
        };
        let entries = inventory.objects.get(&old.oid).map(|object| object.old_entries()).unwrap_or_default();
        for (column, now) in entries.into_iter().filter(|(entry, _)| entry.kind == EntryKind::Column) {
            let by_number = |side: usize| described?[side].columns.iter().find(|it| it.number == column.number);
            if by_number(0).is_some_and(|column| column.generated.is_some()) {
                continue;
            }
            let Some(now) = now else {
                table.dropped_columns.push(column);
                continue;
            };
            let sides = by_number(0).zip(by_number(1)).filter(|_| now.stamp != column.stamp);
            let conversion = sides.and_then(|(old, new)| conversion(examination, [old, new], is_rewritten));
            if let Some(((old, new), conversion)) = sides.zip(conversion) {
                let detail = match old.data_type == new.data_type {
                    true => format!("the values of {}", column.name),
                    false => format!("{} from {} to {}", column.name, old.data_type, new.data_type),
                };
                table.converted_columns.push((column, conversion, detail));
            }
            let is_set_by_trigger = locked.is_some_and(|it| it.has_triggers) && !examination.clues.names(&column.name);
            table
                .fate
                .columns
                .insert(column.name.clone(), ColumnFate { name: now.name.clone(), conversion, is_set_by_trigger });
        }
        table
    }

    /// Whether only a copy could tell what it has lost, or bring that back.
    pub fn needs_copy(&self, replaced: &HashSet<String>) -> bool {
        let needs_values = |(column, conversion, _): &(&Entry, Conversion, String)| {
            *conversion == Conversion::Unknown || replaced.contains(&column.name)
        };
        self.fate.name.is_none()
            || self.is_emptied
            || self.has_hidden_changes
            || !self.dropped_columns.is_empty()
            || self.converted_columns.iter().any(needs_values)
    }

    pub fn converted_columns(&self) -> impl Iterator<Item = &String> {
        self.converted_columns.iter().map(|(column, ..)| &column.name)
    }
}

/// A rewrite may have computed any value, unless we have read the one statement that converted the column.
fn conversion(examination: &Examination, [old, new]: [&DescribedColumn; 2], is_rewritten: bool) -> Option<Conversion> {
    let mut statements = examination.conversions.iter().filter(|(column, _)| [&*old.name, &*new.name].contains(column));
    let may_be_computed = examination.ran_unread_code
        || statements.next().is_some_and(|(_, is_computed)| *is_computed)
        || statements.next().is_some()
        || examination.renames_columns && !examination.conversions.is_empty();
    match () {
        () if is_rewritten && (may_be_computed || !keeps_every_value(old.base_type, new.base_type)) => {
            Some(Conversion::Unknown)
        }
        () => (old.base_type != new.base_type).then_some(Conversion::Widening),
    }
}

fn keeps_keys([old, new]: [&DescribedRelation; 2]) -> bool {
    let stays = |index: &DescribedIndex| new.indexes.iter().any(|new| new.definition == index.definition);
    if let Some(key) = old.primary_key() {
        return old.indexes.iter().any(|index| index.name == key.name && stays(index));
    }
    let stays_not_null =
        |old: &DescribedColumn| new.columns.iter().all(|new| new.number != old.number || new.is_not_null);
    old.indexes.iter().filter(|index| index.definition.starts_with("CREATE UNIQUE")).all(stays)
        && old.columns.iter().filter(|column| column.is_not_null).all(stays_not_null)
}
