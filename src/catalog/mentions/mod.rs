//! The functions that mention a table or column. The server does not track these, so a rename breaks them silently.

use crate::db::{Answers, Batch, Transaction};
use crate::error::Result;
use crate::sql::text;
use serde::Deserialize;

#[derive(Deserialize)]
pub struct MentioningFunction {
    /// Such as `app.total(integer)`.
    pub signature: String,
    pub name: String,
    body: String,
    is_trigger_of_table: bool,
}

/// Finds the functions that name the table. With a column, it finds those that name the column, and either name its
/// table or are one of the table's triggers.
pub fn functions_mentioning(
    transaction: &mut Transaction,
    table_oid: u32,
    table: &str,
    column: Option<&str>,
) -> Result<Vec<MentioningFunction>> {
    let mut batch = Batch::default();
    ask(&mut batch, table_oid, table, column);
    read(&transaction.send(batch)?, table, column)
}

/// Like `functions_mentioning`, in a batch whose answers `read` takes.
pub fn ask(batch: &mut Batch, table_oid: u32, table: &str, column: Option<&str>) {
    batch.look_up("mentions", include_str!("functions.sql"), &[column.unwrap_or(table), &table_oid.to_string()]);
}

pub fn read(answers: &Answers, table: &str, column: Option<&str>) -> Result<Vec<MentioningFunction>> {
    let mut functions: Vec<MentioningFunction> = answers.rows("mentions")?;
    functions.retain(|function| match column {
        Some(column) => {
            mentions(&function.body, column) && (function.is_trigger_of_table || mentions(&function.body, table))
        }
        None => mentions(&function.body, table),
    });
    Ok(functions)
}

/// Comments do not count. Strings do, since they may be run, and so does any word of a body that is not SQL.
fn mentions(body: &str, name: &str) -> bool {
    let has_word = |text: &str| {
        text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
            .any(|word| word.eq_ignore_ascii_case(name))
    };
    let Ok(strings) = text::strings(body) else { return has_word(body) };
    text::names(body).contains(name) || strings.iter().any(|string| has_word(string))
}
