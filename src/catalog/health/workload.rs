//! The dearest statements, whole, so that they can be planned.

use super::{Overview, StatementStatistics, statements_sql};
use crate::db::Transaction;
use crate::error::{Error, Result};

const STATEMENT_CHARS: usize = 20_000;
const INSTALL: &str = "Give sql, or add pg_stat_statements to shared_preload_libraries, restart and CREATE EXTENSION.";

/// Also tells whether this role sees other roles' statements.
pub fn dearest_statements(transaction: &mut Transaction) -> Result<(Vec<StatementStatistics>, bool)> {
    let overview: Vec<Overview> = transaction.look_up(include_str!("overview.sql"), &[])?;
    let Some(schema) = &overview[0].statements_schema else {
        return Err(Error::arguments("Without sql, advice needs pg_stat_statements in this database.").hint(INSTALL));
    };
    match transaction.look_up(&statements_sql(schema, STATEMENT_CHARS), &[]) {
        Ok(statements) => Ok((statements, overview[0].sees_all_sessions)),
        Err(error) if error.sqlstate() == Some("55000") => Err(error.hint(INSTALL)),
        Err(error) if error.sqlstate() == Some("42501") => {
            Err(error.hint("Give sql, or GRANT this role SELECT on pg_stat_statements and USAGE on its schema."))
        }
        Err(error) => Err(error),
    }
}
