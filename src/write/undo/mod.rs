//! Stores the rows that a write changed, and puts them back.

pub mod file;
mod history;
pub mod image;
mod restore;

pub use history::History;
pub use restore::{Undone, UnrestoredRows, explain_failure};
pub(super) use restore::{may_succeed_together, restore};

use super::observe::CapturedUndo;
use super::random_id;
use super::request::{Surroundings, WriteRequest};
use crate::rows::cut;
use crate::secrets::Outlet;
use crate::state::{Lasts, StateDir};
use file::{Header, Reader};
use std::io;
use std::time::SystemTime;

const ID_DIGITS: usize = 12;
const SQL_CHARS: usize = 1000;

/// A request to take a write back.
pub struct Undoing {
    pub header: Header,
    /// Rows that have changed since are left as they are.
    pub skips_conflicts: bool,
}

/// The undos that are kept for a database, newest first. One that cannot be read is left out.
pub fn list<'a>(files: &'a StateDir, database: &'a str) -> impl Iterator<Item = Header> + 'a {
    let headers = files.names(file::KIND).into_iter().filter_map(|id| Some(Reader::open(files, &id).ok()?.header));
    headers.filter(move |header| header.database == database)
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
        sql += &format!("{}{}", if sql.is_empty() { "" } else { ";\n" }, outlet.sql_of_write(step.sql.trim(), columns));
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
