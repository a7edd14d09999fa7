//! Stores the rows and definitions that a write changed, and puts them back.

pub mod file;
mod history;
pub mod image;
mod restore;

pub use history::History;
pub use restore::{Undone, UnrestoredObject, UnrestoredRows, explain_failure};
pub(super) use restore::{may_succeed_together, restore};

use super::observe::CapturedUndo;
use super::random_id;
use super::request::{Surroundings, WriteRequest};
use super::schema::Guess;
use crate::config::Limits;
use crate::error::{Error, Result};
use crate::rows::cut;
use crate::secrets::Outlet;
use crate::sql::command::Name;
use crate::sql::guard::{self, Access, Statement};
use crate::sql::names::parse_name;
use crate::sql::passwords;
use crate::state::{Lasts, StateDir};
use file::{Header, Reader, SchemaUndo};
use std::collections::HashSet;
use std::io;
use std::time::SystemTime;

const ID_DIGITS: usize = 12;
const SQL_CHARS: usize = 1000;

/// A request to take a write back.
pub struct Undoing {
    pub header: Header,
    /// Those of the call's earlier phases, last first.
    earlier: Vec<Header>,
    /// The stored DDL, as far as the guard can read it. It only tells us what to look at and review.
    pub statements: Vec<Statement>,
    /// Rows that have changed since are left as they are.
    pub skips_conflicts: bool,
}

impl Undoing {
    pub fn open(files: &StateDir, id: &str, limits: &Limits, skips_conflicts: bool) -> Result<Self> {
        let open = |id: &str| Ok::<_, Error>(Header { id: id.to_owned(), ..Reader::open(files, id)?.header });
        let mut undoing = Self { header: open(id)?, earlier: Vec::new(), statements: Vec::new(), skips_conflicts };
        while let Some(id) = undoing.headers().last().and_then(|header| header.earlier.clone()) {
            if undoing.headers().any(|header| header.id == id) {
                return Err(file::damaged("it leads back to itself"));
            }
            undoing.earlier.push(open(&id)?);
        }
        let stored = undoing.headers().flat_map(|header| &header.schema).flat_map(SchemaUndo::statements);
        undoing.statements = stored.filter_map(|sql| guard::check(sql, 0, Access::Script, limits).ok()).collect();
        Ok(undoing)
    }

    /// In the order in which they are applied.
    pub fn headers(&self) -> impl Iterator<Item = &Header> {
        std::iter::once(&self.header).chain(&self.earlier)
    }

    pub fn changes_structure(&self) -> bool {
        self.headers().any(|header| header.schema.is_some())
    }

    pub(super) fn guess(&self) -> Option<Guess> {
        let mut guess = Guess::of(self.statements.iter()).or_else(|| self.changes_structure().then(Guess::default))?;
        for header in self.headers() {
            guess.names.extend(header.schema.iter().flat_map(restore::names_in));
            guess.touches_other_kinds |= header.schema.iter().any(restore::has_other_kinds);
            // The undo's own undo needs copies of the tables that it both alters and fills.
            let is_altered = |table: &&file::Table| {
                header.schema.iter().any(|it| it.written.contains_key(&format!("table {}", table.name)))
            };
            guess
                .at_stake
                .extend(header.tables.iter().filter(is_altered).filter_map(|table| parse_name(&table.name)).map(Name));
        }
        Some(guess)
    }
}

/// The undos that are kept for a database, newest first. One that cannot be read is left out, and so is one that
/// another leads on to.
pub fn list<'a>(files: &'a StateDir, database: &'a str) -> impl Iterator<Item = Header> + 'a {
    let headers = files.names(file::KIND).into_iter().filter_map(|id| Some(Reader::open(files, &id).ok()?.header));
    let mut included = HashSet::new();
    headers.filter(move |header| {
        included.extend(header.earlier.clone());
        header.database == database && !included.contains(&header.id)
    })
}

/// Returns the new id.
pub(super) fn store(
    mut captured: CapturedUndo,
    request: &WriteRequest,
    surroundings: &Surroundings,
    database: &str,
) -> io::Result<(String, Lasts)> {
    let (id, outlet) = (random_id(ID_DIGITS), Outlet::new(&surroundings.config.masks));
    let mut sql = request.undoing().map(|undoing| format!("-- the undo of {}", undoing.header.id)).unwrap_or_default();
    for step in &request.steps {
        if sql.len() > SQL_CHARS {
            break;
        }
        // Masking comes first, since a cut could take away what shows that a string is a secret.
        let columns = captured.header.tables.iter().flat_map(|table| &table.columns).map(|column| column.name.as_str());
        let shown = outlet.sql_of_write(&passwords::hide(step.sql.trim()), columns);
        sql += &format!("{}{}", if sql.is_empty() { "" } else { ";\n" }, shown);
    }
    captured.header = Header {
        format: file::FORMAT.to_owned(),
        v: file::VERSION,
        id: id.clone(),
        time: humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
        database: database.to_owned(),
        sql: cut(&sql, SQL_CHARS),
        ..captured.header
    };
    let lasts = surroundings
        .memory
        .files
        .put(file::KIND, &id, surroundings.config.undo_keep, &mut |out| captured.write(out))?;
    Ok((id, lasts))
}

/// An undo works once: a second run would insert rows without a key again, or shift keys further.
pub(super) fn use_up(files: &StateDir, id: &str, undone: &Undone) {
    if undone.is_incomplete { files.set_aside(file::KIND, id, file::USED_KIND) } else { forget(files, id) }
}

pub(super) fn forget(files: &StateDir, id: &str) {
    files.remove(file::KIND, id);
}
