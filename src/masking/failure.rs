//! Keeps a masked value out of the error that it causes, as in `password_hash::int`.
//!
//! A failure frees the locks that tell what was read, so here the statement's names are followed instead.

use super::relations::Relations;
use super::texts::{self, Texts};
use crate::db::{Session, Touched, Transaction};
use crate::error::{Error, Kind, Result};
use crate::secrets::MASK;
use crate::sql::names::text_array;
use serde::Deserialize;

/// How many functions and views deep names are followed.
const MAX_NESTING: usize = 6;

/// Classes and codes of errors whose words come from the server's state, and never from a value.
const VALUE_FREE: [&str; 8] = ["08", "25", "40", "53", "55P03", "57", "22012", "21000"];

#[derive(Deserialize)]
struct Code {
    sql: Option<String>,
}

/// For an error that `sql` raised while it ran. It ends the session's transaction, and begins a read.
pub fn without_secrets(session: &mut Session, sql: &str, mut error: Error) -> Error {
    let Some(code) = error.sqlstate().filter(|_| error.kind == Kind::Sql).map(str::to_owned) else { return error };
    let is_value_free =
        VALUE_FREE.iter().any(|class| code.starts_with(class)) || code == "42501" || code.starts_with("23");
    if (is_value_free && !error.is_raised)
        || error.fields.contains_key("position")
        || !may_read_secret(session, sql).unwrap_or(true)
    {
        return error;
    }
    error.message =
        if error.is_raised { format!("A function raised an error: {MASK}") } else { without_values(&error.message) };
    for member in ["detail", "context"] {
        error.fields.shift_remove(member);
    }
    error.hint(
        "The error may quote a masked column, so its values are left out. Run it without that column to see them.",
    )
}

/// A value may hold quotes itself, so all goes from the first sign of one.
fn without_values(message: &str) -> String {
    let start = message.find(|character: char| !character.is_alphabetic() && !" -/_,".contains(character));
    match start {
        Some(start) => format!("{}: {MASK}", message[..start].trim_end()),
        None => message.to_owned(),
    }
}

fn may_read_secret(session: &mut Session, sql: &str) -> Result<bool> {
    if session.config().masks.is_off() {
        return Ok(false);
    }
    Ok(relations_behind(&mut session.read()?, sql)?.is_some())
}

/// What the text reads, through any views and functions. None if it can use no secret.
pub(super) fn relations_behind(transaction: &mut Transaction, sql: &str) -> Result<Option<Relations>> {
    if transaction.facts().version < Touched::LEAST_VERSION {
        return Ok(None);
    }
    let mut sources = vec![sql.to_owned()];
    // The body of a DO block is a string.
    sources.extend(texts::bodies(sql));
    let mut names: Vec<String> = sources.iter().flat_map(|source| texts::words(source)).collect();
    let mut asked = 0;
    for _ in 0..MAX_NESTING {
        if asked == names.len() {
            break;
        }
        let fresh = text_array(names[asked..].iter().map(String::as_str));
        asked = names.len();
        for source in
            transaction.look_up::<Code>(include_str!("code.sql"), &[&fresh])?.into_iter().flat_map(|it| it.sql)
        {
            let new_names: Vec<String> =
                texts::words(&source).into_iter().filter(|name| !names.contains(name)).collect();
            names.extend(new_names);
            sources.push(source);
        }
    }
    let relations = Relations::new(transaction.relations_named(&names)?, &transaction.config().masks);
    let is_opaque = names.iter().any(|name| name == "execute");
    let may_use_secret = is_opaque || Texts::new(sources.iter().map(String::as_str)).may_use_secret(&relations);
    Ok(Some(relations).filter(|relations| may_use_secret && relations.has_masks()))
}
