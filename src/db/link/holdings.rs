//! What a pooler's backend holds besides settings. It is listed when the backend is lent to us, and again before
//! we give it back, so that we remove what our call made and nothing of another client's.

use crate::db::batch::{Answers, Batch};
use crate::error::Result;
use crate::sql::names::{quote_list, text_array};
use serde::Deserialize;

pub const UNLOCK_ALL: &str = "SELECT pg_catalog.pg_advisory_unlock_all();";
/// Keeps what the server says about our cleanup out of the caller's notices.
const QUIET: &str = "SELECT pg_catalog.set_config('client_min_messages', 'error', true)";

#[derive(Default)]
pub struct Holdings {
    pub statements: Vec<String>,
    locks: Vec<String>,
    temporary: Vec<String>,
    channels: Vec<String>,
}

#[derive(Deserialize)]
struct HeldObject {
    name: String,
}

impl Holdings {
    pub fn list_statements(batch: &mut Batch) {
        batch.look_up("held_statements", include_str!("statements.sql"), &[]);
    }

    /// If it `saves` the lists, they also go into settings of the transaction, from which `list_saved` reads them.
    pub fn list_at_begin(batch: &mut Batch, sees_locks: bool, saves: bool) {
        let locks = if sees_locks { include_str!("locks.sql") } else { "SELECT '' AS name WHERE false" };
        for (label, sql) in [("held_statements", include_str!("statements.sql")), ("held_locks", locks)] {
            let saved =
                format!("SELECT unnest(set_config('mcp.{label}', ARRAY(\n{sql}\n)::text, true)::text[]) AS name");
            batch.look_up(label, if saves { &saved } else { sql }, &[]);
        }
    }

    pub fn list_saved(batch: &mut Batch) {
        for label in ["held_statements", "held_locks"] {
            batch.look_up(label, &format!("SELECT unnest(current_setting('mcp.{label}')::text[]) AS name"), &[]);
        }
    }

    /// What only a commit can leave behind.
    pub fn list_objects(batch: &mut Batch) {
        batch.look_up("held_temporary", include_str!("temporary.sql"), &[]);
        batch.look_up("held_channels", "SELECT pg_listening_channels() AS name", &[]);
    }

    pub fn list_our_cursors(batch: &mut Batch) {
        batch.look_up("our_cursors", "SELECT name FROM pg_cursor() WHERE creation_time >= now() AND name <> ''", &[]);
    }

    pub fn read(answers: &Answers) -> Result<Self> {
        Ok(Self {
            statements: names(answers, "held_statements")?,
            locks: names(answers, "held_locks")?,
            temporary: names(answers, "held_temporary")?,
            channels: names(answers, "held_channels")?,
        })
    }

    /// The statements that were prepared since. `later` holds the answers to `list_statements`.
    pub fn new_statements(&self, later: &Answers) -> Result<Vec<String>> {
        let mut statements = names(later, "held_statements")?;
        statements.retain(|name| !self.statements.contains(name));
        Ok(statements)
    }

    /// By name: DEALLOCATE ALL would empty a pooler's own cache of statements behind its back.
    pub fn remove_new_statements(&self, later: &Answers, batch: &mut Batch) -> Result<()> {
        for name in self.new_statements(later)? {
            batch.command(format!("DEALLOCATE {}", quoted(name)));
        }
        Ok(())
    }

    /// `later` holds the answers to `list_objects` and `list_our_cursors`.
    pub fn remove_new_objects(&self, later: &Answers, batch: &mut Batch) -> Result<()> {
        for name in names(later, "our_cursors")? {
            batch.command(format!("CLOSE {}", quoted(name)));
        }
        let mut temporary = names(later, "held_temporary")?;
        temporary.retain(|object| !self.temporary.contains(object));
        if self.temporary.is_empty() && !temporary.is_empty() {
            // All are ours, and this also removes those that a function made as another role.
            batch.command("DISCARD TEMP");
        } else {
            for object in temporary {
                batch.command(QUIET);
                batch.command(format!("DROP {object} CASCADE"));
            }
        }
        // A LISTEN cannot be seen before it commits. These take effect together, so the others miss nothing.
        batch.command("UNLISTEN *");
        for channel in &self.channels {
            batch.command(format!("LISTEN {}", quoted(channel.clone())));
        }
        Ok(())
    }

    /// For after our transaction has ended.
    pub fn release_new_locks(&self, batch: &mut Batch) {
        if self.locks.is_empty() {
            return batch.command(UNLOCK_ALL);
        }
        batch.command(QUIET);
        batch.look_up("unlocked", include_str!("unlock.sql"), &[&text_array(self.locks.iter().map(String::as_str))]);
    }
}

fn names(answers: &Answers, label: &str) -> Result<Vec<String>> {
    Ok(answers.rows::<HeldObject>(label)?.into_iter().map(|row| row.name).collect())
}

fn quoted(name: String) -> String {
    quote_list(&[name])
}
