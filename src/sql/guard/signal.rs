//! The one form in which a session may be cancelled or ended.

use super::Statement;
use crate::sql::lexer::tokenize;
use crate::sql::shape;

#[derive(Clone, Copy)]
pub struct Signal {
    pub pid: i32,
    /// It ends the session, and does not only cancel its statement.
    pub terminates: bool,
}

impl Signal {
    /// For a statement that is nothing but one such call, with a literal pid.
    pub fn read(sql: &str) -> Option<(Self, Statement)> {
        let tokens = Some(sql).filter(|sql| sql.len() < 1000).and_then(|sql| tokenize(sql).ok())?;
        let [statement] = shape::statements(&tokens)[..] else { return None };
        let [function, open, pid, close] = shape::skip(shape::after(statement, "select")?, "pg_catalog .") else {
            return None;
        };
        if !function.is_any("pg_cancel_backend pg_terminate_backend") || !open.is("(") || !close.is(")") {
            return None;
        }
        let signal = Self { pid: pid.text.parse().ok()?, terminates: function.is("pg_terminate_backend") };
        Some((signal, Statement::unchecked(shape::text(sql, statement)).ok()?))
    }
}
