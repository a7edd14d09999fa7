//! The tables as the statements so far would have left them. Each is read from the catalog when it is first named.

use super::copy::CopyState;
use super::dropped::DroppedObjects;
use super::savepoint::attempt;
use crate::catalog::review::{self as catalog, NeededObject, TableFacts};
use crate::db::{Batch, Transaction};
use crate::error::Result;
use crate::sql::command::Name;
use crate::sql::names::{parse_name, qualified, quote_name};
use std::collections::{HashMap, HashSet};

/// A table's oid. Those that the statements create count down from the top.
pub type TableId = u32;

#[derive(Default)]
pub struct SimulatedSchema {
    role: String,
    search_path: Vec<String>,
    /// By schema and name. None for what has been dropped or renamed.
    objects: HashMap<(String, String), Option<NamedObject>>,
    looked_up: HashSet<String>,
    tables: HashMap<TableId, SimulatedTable>,
    known_keys: HashSet<u32>,
    pub foreign_keys: Vec<SimulatedForeignKey>,
    pub dropped: DroppedObjects,
}

#[derive(Clone, Copy)]
pub enum NamedObject {
    Table(TableId),
    IndexOn(TableId),
}

#[derive(Default)]
pub struct SimulatedTable {
    pub facts: TableFacts,
    pub is_new: bool,
    pub is_dropped: bool,
    pub copy: CopyState,
}

#[derive(Clone)]
pub struct SimulatedForeignKey {
    pub name: String,
    pub is_valid: bool,
    pub from: TableId,
    pub to: TableId,
    pub from_columns: Vec<String>,
    pub to_columns: Vec<String>,
}

impl SimulatedSchema {
    pub fn new(role: String) -> Self {
        Self { role, ..Self::default() }
    }

    /// Reads the setting itself, since it may name a schema that the statements have yet to create.
    pub fn read_search_path(&mut self, transaction: &mut Transaction) -> Result<()> {
        let answers = transaction.send(Batch::of("SELECT pg_catalog.current_setting('search_path') AS path"))?;
        self.search_path.clear();
        for part in answers.texts("path").concat().split(',') {
            let schema = parse_name(part).map_or_else(|| part.trim().to_owned(), |name| name.concat());
            self.search_path.push(if schema == "$user" { self.role.clone() } else { schema });
        }
        Ok(())
    }

    pub fn find(&mut self, transaction: &mut Transaction, name: &Name) -> Result<Option<(String, NamedObject)>> {
        for schema in self.candidates(name) {
            let key = (schema, name.last().to_owned());
            let is_searched_first = key.0 == "pg_temp";
            if !is_searched_first && !self.objects.contains_key(&key) {
                self.look_up(transaction, [key.1.clone()])?;
            }
            if let Some(&Some(object)) = self.objects.get(&key) {
                let (NamedObject::Table(id) | NamedObject::IndexOn(id)) = object;
                self.load(transaction, id)?;
                return Ok(Some((key.0, object)));
            }
        }
        Ok(None)
    }

    /// Reads the tables that have these names at once, which spares a long script two round trips for each.
    pub fn read_ahead(&mut self, transaction: &mut Transaction, names: HashSet<String>) -> Result<()> {
        let tables = self.look_up(transaction, names)?;
        self.load_all(transaction, &tables)
    }

    /// Returns the tables that the names lead to, unless they were looked up before.
    fn look_up(
        &mut self,
        transaction: &mut Transaction,
        names: impl IntoIterator<Item = String>,
    ) -> Result<Vec<TableId>> {
        let names: Vec<String> = names.into_iter().filter(|name| self.looked_up.insert(name.clone())).collect();
        let mut tables = Vec::new();
        if !names.is_empty() {
            for found in catalog::named(transaction, &names)? {
                let object = found.indexed_table.map_or(NamedObject::Table(found.oid), NamedObject::IndexOn);
                self.objects.entry((found.schema, found.name)).or_insert(Some(object));
                tables.push(found.indexed_table.unwrap_or(found.oid));
            }
        }
        Ok(tables)
    }

    pub fn load(&mut self, transaction: &mut Transaction, id: TableId) -> Result<()> {
        self.load_all(transaction, &[id])
    }

    /// Halves the tables until those that another session has locked stand alone, and estimates only their sizes.
    pub fn load_all(&mut self, transaction: &mut Transaction, ids: &[TableId]) -> Result<()> {
        let ids: Vec<TableId> = ids.iter().copied().filter(|id| !self.tables.contains_key(id)).collect();
        if ids.is_empty() {
            return Ok(());
        }
        let mut ask = |measures_files| {
            let mut batch = Batch::default();
            catalog::ask_tables(&mut batch, &ids, measures_files);
            attempt(transaction, batch, false)
        };
        let answers = match ask(true)? {
            Ok(answers) => answers,
            Err(_) if ids.len() == 1 => ask(false)??,
            Err(_) => return ids.chunks(ids.len().div_ceil(2)).try_for_each(|half| self.load_all(transaction, half)),
        };
        for facts in answers.each_row("facts") {
            let mut facts: TableFacts = facts?;
            for key in std::mem::take(&mut facts.foreign_keys) {
                if self.known_keys.insert(key.oid) {
                    let catalog::ForeignKeyFacts { name, is_valid, from, to, from_columns, to_columns, .. } = key;
                    self.foreign_keys.push(SimulatedForeignKey { name, is_valid, from, to, from_columns, to_columns });
                }
            }
            self.tables.insert(facts.oid, SimulatedTable { facts, ..SimulatedTable::default() });
        }
        Ok(())
    }

    /// The table, and those that it is a partition of at any depth. Their foreign keys all hold for it.
    pub fn with_ancestors(&mut self, transaction: &mut Transaction, id: TableId) -> Result<Vec<TableId>> {
        let (mut line, mut next) = (Vec::new(), Some(id));
        while let Some(id) = next.filter(|id| !line.contains(id)) {
            self.load(transaction, id)?;
            line.push(id);
            next = self.table(id).facts.parent;
        }
        Ok(line)
    }

    pub fn with_descendants(&mut self, id: TableId) -> HashSet<TableId> {
        self.table(id).facts.descendants.iter().copied().chain([id]).collect()
    }

    pub fn table(&mut self, id: TableId) -> &mut SimulatedTable {
        self.tables.entry(id).or_default()
    }

    pub fn is_dropped(&self, object: &NeededObject) -> bool {
        let table = object.table.and_then(|id| self.tables.get(&id));
        table.is_some_and(|table| table.is_dropped) || self.dropped.contains(object)
    }

    pub fn create_table(&mut self, name: &Name, is_temporary: bool) -> TableId {
        let id = u32::MAX - self.tables.len() as u32;
        // A schema named after the role is on most paths, and seldom exists.
        let usual = self.candidates(name).into_iter().rfind(|_| name.0.len() > 1);
        let usual = usual.or_else(|| self.search_path.iter().find(|schema| **schema != self.role).cloned());
        let schema = if is_temporary { "pg_temp".to_owned() } else { usual.unwrap_or_else(|| self.role.clone()) };
        self.set_name(&schema, name.last(), Some(NamedObject::Table(id)));
        let facts = TableFacts { schema, name: name.last().to_owned(), kind: 'r', ..TableFacts::default() };
        self.tables.insert(id, SimulatedTable { facts, is_new: true, ..SimulatedTable::default() });
        id
    }

    /// Gives the name to an object, or with None takes it away.
    pub fn set_name(&mut self, schema: &str, name: &str, object: Option<NamedObject>) {
        self.objects.insert((schema.to_owned(), name.to_owned()), object);
    }

    pub fn name_index(&mut self, table: TableId, name: &str) {
        let schema = self.table(table).facts.schema.clone();
        self.set_name(&schema, name, Some(NamedObject::IndexOn(table)));
    }

    pub fn move_table(&mut self, id: TableId, schema: Option<String>, name: Option<String>) {
        self.forget_name(id);
        let facts = &mut self.table(id).facts;
        facts.schema = schema.unwrap_or(facts.schema.clone());
        facts.name = name.unwrap_or(facts.name.clone());
        let key = (facts.schema.clone(), facts.name.clone());
        self.objects.insert(key, Some(NamedObject::Table(id)));
    }

    pub fn forget_name(&mut self, id: TableId) {
        let facts = &self.table(id).facts;
        let key = (facts.schema.clone(), facts.name.clone());
        self.objects.insert(key, None);
    }

    /// The name that the review shows. Safer statements use the statement's own spelling instead.
    pub fn shown_name(&mut self, id: TableId) -> String {
        let facts = &self.table(id).facts;
        if facts.schema == "public" { quote_name(&facts.name) } else { qualified(&facts.schema, &facts.name) }
    }

    pub fn foreign_key(&mut self, from: TableId, name: &str) -> Option<&mut SimulatedForeignKey> {
        self.foreign_keys.iter_mut().find(|key| key.from == from && key.name == name)
    }

    pub fn rename_column(&mut self, id: TableId, old: &str, new: &str) {
        let rename = |columns: &mut Vec<String>| {
            columns.iter_mut().filter(|column| *column == old).for_each(|column| new.clone_into(column));
        };
        rename(&mut self.table(id).facts.indexed_columns);
        let family = self.with_descendants(id);
        self.dropped.rename_column(&family, old, new);
        for key in &mut self.foreign_keys {
            if key.from == id {
                rename(&mut key.from_columns);
            }
            if key.to == id {
                rename(&mut key.to_columns);
            }
        }
    }

    /// The schemas in which the server would look for the name, in order.
    fn candidates(&self, name: &Name) -> Vec<String> {
        match &name.0[..] {
            [.., schema, _] => vec![schema.clone()],
            _ => std::iter::once("pg_temp".to_owned()).chain(self.search_path.iter().cloned()).collect(),
        }
    }
}

impl SimulatedForeignKey {
    /// Like `other_end`, for any of these tables.
    pub fn other_end_of_any(&self, tables: &HashSet<TableId>, column: Option<&str>) -> Option<TableId> {
        [self.from, self.to].into_iter().filter(|end| tables.contains(end)).find_map(|end| self.other_end(end, column))
    }

    /// The table at the other end, if the key involves this table, and this column if one is given.
    pub fn other_end(&self, table: TableId, column: Option<&str>) -> Option<TableId> {
        let has = |columns: &[String]| column.is_none_or(|column| columns.iter().any(|each| each == column));
        if self.from == table && has(&self.from_columns) {
            Some(self.to)
        } else {
            (self.to == table && has(&self.to_columns)).then_some(self.from)
        }
    }
}
