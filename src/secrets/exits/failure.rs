//! Keeps masked values out of errors and notices, for reads and writes. It asks the catalog only when one may quote a value.

use super::messages::{Messages, without_values};
use crate::db::{Session, is_own_hint};
use crate::error::{Error, Kind, Result};
use crate::secrets::flow::marked_relation::MarkedRelation;
use crate::secrets::flow::marking;
use crate::secrets::flow::reach::StatementReach;
use crate::secrets::recognition::MASK;
use crate::sql::text;
use serde_json::Value;

/// Classes and codes of errors whose words come from the server's state, and never from a value.
const VALUE_FREE: [&str; 9] = ["08", "25", "40", "53", "55P03", "57", "22012", "21000", "42501"];

/// Those that are about a value. In a query any other may be too, as when a value is taken for a table's name.
const ABOUT_DATA: [&str; 6] = ["22", "23", "44", "54", "P0", "XX"];
const SCHEMA_VERBS: [&str; 7] = ["create", "alter", "drop", "truncate", "grant", "revoke", "comment"];

const RAISED_HINT: &str =
    "Code that handles a masked column raised this, so its message is masked. pg_definition shows the code.";

/// The call that failed.
#[derive(Default)]
pub struct Failed<'a> {
    pub sql: &'a str,
    /// The text of its other values, such as its parameters.
    pub params: &'a str,
    /// It has copied a secret to a column that is not masked.
    pub exposes_secret: bool,
}

/// It ends the session's transaction, and begins a read.
pub fn without_secrets(session: &mut Session, failed: &Failed, mut error: Error) -> Error {
    let text = |name: &str| error.fields.get(name).and_then(Value::as_str).unwrap_or_default().to_owned();
    let (code, context, detail, hint) = (text("sqlstate"), text("context"), text("detail"), text("hint"));
    let is_among = |classes: &[&str]| classes.iter().any(|class| code.starts_with(class));
    let changes_schema = || text::names(failed.sql).iter().any(|word| SCHEMA_VERBS.contains(&&**word));
    let may_quote = || error.is_raised || (!is_among(&VALUE_FREE) && (is_among(&ABOUT_DATA) || !changes_schema()));
    let has_run = error.kind != Kind::Connection && !code.is_empty() && !error.fields.contains_key("position");
    if session.config().masks.is_off() || !has_run || !may_quote() {
        return error;
    }
    let table = error.constraint.take().map(|constraint| constraint.table);
    let found = look_up(session, failed.sql, &context, table.as_deref()).ok();
    let messages = match &found {
        Some((reach, relations)) => Messages { relations, code: &reach.code },
        None => Messages { relations: &[], code: &[] },
    };
    let in_code = found.as_ref().is_none_or(|(reach, _)| reach.code_handles_secret());
    if !error.is_raised && is_among(&["23", "44"]) {
        let is_exposed = failed.exposes_secret || found.is_none() || (in_code && !context.is_empty());
        let detail = messages.constraint_detail(&detail, table.as_deref(), is_exposed);
        return if detail.is_empty() { error } else { error.with("detail", detail) };
    }
    if !(in_code || failed.exposes_secret || found.as_ref().is_some_and(|(reach, _)| reach.uses_secret)) {
        return error;
    }
    error.fields.shift_remove("context");
    if !detail.is_empty() {
        error = error.with("detail", messages.unless_written(&detail));
    }
    if error.is_raised {
        error.message = messages.unless_written(&error.message);
        return match is_own_hint(&code, &hint) {
            true if error.message == MASK => error.hint(RAISED_HINT),
            true => error,
            false => error.hint(messages.unless_written(&hint)),
        };
    }
    let message =
        without_values(&error.message, |quoted| failed.sql.contains(quoted) || failed.params.contains(quoted));
    if message == error.message {
        return error;
    }
    error.message = message;
    error.hint(
        "The error may quote a masked column, so its values are left out. Run it without that column to see them.",
    )
}

/// Masks the notices that code has raised while `sql` ran.
pub fn mask_notices(session: &mut Session, sql: &str) {
    let notices = session.notices();
    let Some(contexts) = notices.contexts_of_raised().filter(|_| !session.config().masks.is_off()) else { return };
    let Ok((reach, relations)) = look_up(session, sql, &contexts, None) else {
        return notices.rewrite_raised(|_| MASK.to_owned());
    };
    if reach.uses_secret || reach.code_handles_secret() {
        let messages = Messages { relations: &relations, code: &reach.code };
        notices.rewrite_raised(|text| messages.unless_written(text));
    }
}

/// A failure frees the locks that tell what was read, so names are followed instead.
fn look_up(
    session: &mut Session,
    sql: &str,
    context: &str,
    table: Option<&str>,
) -> Result<(StatementReach, Vec<MarkedRelation>)> {
    let transaction = &mut session.read()?;
    // The context names the functions that were running. Its other words are the server's, such as EXECUTE.
    let is_separator = |character: char| !character.is_alphanumeric() && character != '_';
    let called = context.split('(').filter_map(|before| before.rsplit(is_separator).next());
    let also: Vec<String> = called.chain(table).map(str::to_owned).collect();
    let reach = StatementReach::of(transaction, sql, &also)?;
    let relations = marking::mark(transaction, &reach.relations, |it| !it.is_view() || reach.relations.has_masks())?;
    Ok((reach, relations))
}
