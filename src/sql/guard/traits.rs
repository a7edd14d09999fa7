//! What kind of statement the guard has let through.

use super::destruction::Destruction;
use crate::sql::command::{Command, Form};

/// What running a statement has to take into account.
#[derive(Clone, Debug, Default)]
pub struct Traits {
    /// Such as "UPDATE" or "CREATE TABLE".
    pub command: String,
    pub form: Form,
    /// A body runs SQL from a string, which the guard cannot read.
    pub dynamic_sql: bool,
    /// It leaves state in the session that only closing the connection clears.
    pub lingers: bool,
    /// It calls `setval`, which no rollback undoes.
    pub sets_sequence: bool,
    pub destroys: Vec<Destruction>,
}

impl Traits {
    pub(super) fn of(command: &Command, destroys: Vec<Destruction>) -> Self {
        let Command { form, dynamic_sql, lingers, sets_sequence, .. } = *command;
        Self { command: command.tag.clone(), form, dynamic_sql, lingers, sets_sequence, destroys }
    }
}
