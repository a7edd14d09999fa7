//! Where the rows come from. Either kind gives them in COPY's text format, as often as the write is tried.

use super::query::Query;
use super::{Call, only_with};
use crate::catalog::loading;
use crate::db::Session;
use crate::error::{Error, Result};
use crate::input::{Kind, Options, RowFile};
use crate::secrets::Sensitivity;
use serde_json::{Map, Value};
use std::cell::Cell;
use std::io::{self, Read};
use std::rc::Rc;

pub enum Source {
    /// With a text that changes when the file does.
    File(Box<RowFile>, String),
    Query(Box<Query>),
}

pub struct CountedRows {
    pub rows: Box<dyn Read>,
    pub count: Rc<Cell<u64>>,
}

impl Read for CountedRows {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.rows.read(buffer)?;
        self.count.update(|count| count + buffer[..length].iter().filter(|byte| **byte == b'\n').count() as u64);
        Ok(length)
    }
}

impl Source {
    pub fn open(call: &Call, session: &mut Session, likely_headers: &[String]) -> Result<Self> {
        match (call.arguments.text("file"), call.arguments.text("from_sql")) {
            (Some(name), None) => {
                only_with(call, "from_sql", &["from_server", "from_database"])?;
                let Some(directory) = &call.config.import_directory else {
                    return Err(Error::refused("file needs PG_IMPORT_DIR, which is not set")
                        .hint("Ask a person to set it to the directory that holds the file."));
                };
                let text = |name: &str| call.arguments.text(name).map(str::to_owned);
                let options = Options {
                    encoding: text("encoding"),
                    date_order: text("date_order"),
                    decimal_mark: text("decimal_mark"),
                    accepts_mask: call.config.masks.is_off(),
                };
                let file = RowFile::open(directory, name, &options, likely_headers)?;
                let state = directory.join(name).metadata().map(|it| (it.len(), it.modified().ok())).ok();
                let identity = format!("{name} {state:?} {options:?}");
                Ok(Self::File(Box::new(file), identity))
            }
            (None, Some(sql)) => {
                only_with(call, "file", &["encoding", "date_order", "decimal_mark"])?;
                Ok(Self::Query(Box::new(Query::open(call, session, sql)?)))
            }
            _ => Err(Error::arguments("Give either file or from_sql.")),
        }
    }

    pub fn headers(&self) -> Vec<String> {
        match self {
            Self::File(file, _) => file.headers().to_vec(),
            Self::Query(query) => query.columns.iter().map(|column| column.name.clone()).collect(),
        }
    }

    /// For each header, SQL for the type that a new table gives it.
    pub fn new_types(&self, session: &mut Session) -> Result<Vec<(String, Kind)>> {
        match self {
            Self::File(file, _) => {
                Ok(file.guess_columns()?.into_iter().map(|(sql, kind)| (sql.into(), kind)).collect())
            }
            Self::Query(query) => {
                let names: Vec<&str> = query.columns.iter().map(|column| column.type_name.as_str()).collect();
                let types = loading::types_named(&mut session.read()?, &names)?;
                Ok(types.into_iter().map(|sql| (sql, Kind::Other)).collect())
            }
        }
    }

    /// For each header. Empty for a file, which is the caller's own.
    pub fn sensitivities(&self) -> &[Sensitivity] {
        if let Self::Query(query) = self { &query.sensitivities } else { &[] }
    }

    /// `kinds` has None for each header that is left out.
    pub fn rows(&self, kinds: &[Option<Kind>]) -> Result<Box<dyn Read>> {
        match self {
            Self::File(file, _) => Ok(file.rows(kinds)?),
            Self::Query(query) => Ok(Box::new(query.rows(kinds.iter().map(Option::is_some).collect())?)),
        }
    }

    /// The member that tells the caller where a row is. Rows count from 1.
    pub fn place_of(&self, row: u64) -> Option<(String, Value)> {
        match self {
            Self::File(file, _) => Some(("line".to_owned(), file.line_of(row).ok()?.into())),
            Self::Query(_) => Some(("row".to_owned(), row.into())),
        }
    }

    /// What an agreement is tied to.
    pub fn identity(&self) -> String {
        match self {
            Self::File(_, identity) => identity.clone(),
            Self::Query(query) => query.identity(),
        }
    }

    pub fn sql(&self) -> Option<String> {
        if let Self::Query(query) = self { Some(query.sql().to_owned()) } else { None }
    }

    pub fn notes(&self) -> Vec<String> {
        if let Self::File(file, _) = self { file.notes() } else { Vec::new() }
    }

    pub fn remarks(&self) -> Map<String, Value> {
        if let Self::Query(query) = self { query.remarks.clone() } else { Map::new() }
    }

    pub fn finish(&self, error: Option<&Error>, session: &Session) {
        if let Self::Query(query) = self {
            query.finish(error, session);
        }
    }
}
