//! The tables as the statements so far would have left them. Each is read from the catalog when it is first named.

use super::copy::attempt;
use crate::catalog::review::{self as catalog, Layout, TableFacts};
use crate::db::{Batch, Transaction};
use crate::error::Result;
use crate::sql::command::Name;
use crate::sql::names::{parse_name, qualified, quote_name};
use std::collections::{HashMap, HashSet};

/// A table's oid. Those that the statements create count down from the top.
pub type TableId = u32;

#[derive(Default)]
pub struct Schema {
    role: String,
    search_path: Vec<String>,
    /// By schema and name. None for what has been dropped or renamed.
    objects: HashMap<(String, String), Option<Object>>,
    looked_up: HashSet<String>,
    tables: HashMap<TableId, Table>,
    known_keys: HashSet<u32>,
    pub foreign_keys: Vec<ForeignKey>,
}

#[derive(Clone, Copy)]
pub enum Object {
    Table(TableId),
    IndexOn(TableId),
}

#[derive(Default)]
pub struct Table {
    pub facts: TableFacts,
    pub is_new: bool,
    /// Rewriting it would have a large table scanned for its foreign key.
    pub bears_on_large_table: bool,
    /// Read when a copy is first needed.
    pub layout: Option<Layout>,
    /// Changes that `layout` does not show yet.
    pub pending: Vec<super::copy::Change>,
}

#[derive(Clone)]
pub struct ForeignKey {
    pub name: String,
    pub is_valid: bool,
    pub from: TableId,
    pub to: TableId,
    pub from_columns: Vec<String>,
    pub to_columns: Vec<String>,
}

impl Schema {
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

    pub fn find(&mut self, transaction: &mut Transaction, name: &Name) -> Result<Option<(String, Object)>> {
        for schema in self.candidates(name) {
            let key = (schema, name.last().to_owned());
            let is_searched_first = key.0 == "pg_temp";
            if !is_searched_first && !self.objects.contains_key(&key) && self.looked_up.insert(key.1.clone()) {
                for found in catalog::named(transaction, &key.1)? {
                    let object = found.indexed_table.map_or(Object::Table(found.oid), Object::IndexOn);
                    self.objects.entry((found.schema, key.1.clone())).or_insert(Some(object));
                }
            }
            if let Some(&Some(object)) = self.objects.get(&key) {
                let (Object::Table(id) | Object::IndexOn(id)) = object;
                self.load(transaction, id)?;
                return Ok(Some((key.0, object)));
            }
        }
        Ok(None)
    }

    pub fn load(&mut self, transaction: &mut Transaction, id: TableId) -> Result<()> {
        if self.tables.contains_key(&id) {
            return Ok(());
        }
        let mut facts = TableFacts::default();
        for measures_files in [true, false] {
            let mut batch = Batch::default();
            catalog::ask_table(&mut batch, id, measures_files);
            match attempt(transaction, batch, false)? {
                Ok(answers) => {
                    facts = answers.rows("facts")?.pop().unwrap_or_default();
                    break;
                }
                Err(error) if !measures_files => return Err(error),
                Err(_) => {}
            }
        }
        for key in std::mem::take(&mut facts.foreign_keys) {
            if self.known_keys.insert(key.oid) {
                let catalog::ForeignKeyFacts { name, is_valid, from, to, from_columns, to_columns, .. } = key;
                self.foreign_keys.push(ForeignKey { name, is_valid, from, to, from_columns, to_columns });
            }
        }
        self.tables.insert(id, Table { facts, ..Table::default() });
        Ok(())
    }

    pub fn table(&mut self, id: TableId) -> &mut Table {
        self.tables.entry(id).or_default()
    }

    pub fn create_table(&mut self, name: &Name, is_temporary: bool) -> TableId {
        let id = u32::MAX - self.tables.len() as u32;
        // A schema named after the role is on most paths, and seldom exists.
        let usual = self.candidates(name).into_iter().rfind(|_| name.0.len() > 1);
        let usual = usual.or_else(|| self.search_path.iter().find(|schema| **schema != self.role).cloned());
        let schema = if is_temporary { "pg_temp".to_owned() } else { usual.unwrap_or_else(|| self.role.clone()) };
        self.name(&schema, name.last(), Some(Object::Table(id)));
        let facts = TableFacts { schema, name: name.last().to_owned(), kind: 'r', ..TableFacts::default() };
        self.tables.insert(id, Table { facts, is_new: true, ..Table::default() });
        id
    }

    pub fn name(&mut self, schema: &str, name: &str, object: Option<Object>) {
        self.objects.insert((schema.to_owned(), name.to_owned()), object);
    }

    pub fn name_index(&mut self, table: TableId, name: &str) {
        let schema = self.table(table).facts.schema.clone();
        self.name(&schema, name, Some(Object::IndexOn(table)));
    }

    pub fn move_table(&mut self, id: TableId, schema: Option<String>, name: Option<String>) {
        self.forget_name(id);
        let facts = &mut self.table(id).facts;
        facts.schema = schema.unwrap_or(facts.schema.clone());
        facts.name = name.unwrap_or(facts.name.clone());
        let key = (facts.schema.clone(), facts.name.clone());
        self.objects.insert(key, Some(Object::Table(id)));
    }

    pub fn forget_name(&mut self, id: TableId) {
        let facts = &self.table(id).facts;
        let key = (facts.schema.clone(), facts.name.clone());
        self.objects.insert(key, None);
    }

    /// For the reader. `safer` uses the statement's own spelling.
    pub fn shown_name(&mut self, id: TableId) -> String {
        let facts = &self.table(id).facts;
        if facts.schema == "public" { quote_name(&facts.name) } else { qualified(&facts.schema, &facts.name) }
    }

    fn candidates(&self, name: &Name) -> Vec<String> {
        match &name.0[..] {
            [.., schema, _] => vec![schema.clone()],
            _ => std::iter::once("pg_temp".to_owned()).chain(self.search_path.iter().cloned()).collect(),
        }
    }
}

impl ForeignKey {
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
