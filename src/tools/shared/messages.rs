//! Keeps masked columns out of a write's error and of notices. It asks the catalog only when one may quote a value.

use super::call::Call;
use crate::catalog::secret_columns;
use crate::db::{Session, is_own_hint};
use crate::error::{Error, Result};
use crate::masking::without_secrets;
use crate::secrets::MASK;
use crate::secrets::messages::{Messages, mask_quoted};
use crate::secrets::relation::{Relation, names_in};
use crate::sql::lexer::{Token, TokenKind, tokenize};
use serde_json::Value;

/// `sql` is the call's statements, and `given` is those and their parameters. With `is_exposed`, the call has copied
/// a secret to a column that is not masked.
pub fn mask_error(
    call: &Call,
    session: &mut Session,
    mut error: Error,
    sql: &str,
    given: &str,
    is_exposed: bool,
) -> Error {
    let text = |name: &str| error.fields.get(name).and_then(Value::as_str).unwrap_or_default().to_owned();
    let (code, context, detail, hint) = (text("sqlstate"), text("context"), text("detail"), text("hint"));
    // A cast to regclass and its kin complains of a name, which is a value all the same.
    let casts_to_name = !error.fields.contains_key("position") && sql.to_ascii_lowercase().contains("::reg");
    let is_about_data =
        casts_to_name || ["22", "23", "44", "54", "P0", "XX"].iter().any(|class| code.starts_with(class));
    if call.config.masks.is_off() || code.is_empty() || !(is_about_data || error.is_raised || !context.is_empty()) {
        return error;
    }
    let table = error.constraint.take().map(|constraint| constraint.table);
    let table = table.as_deref();
    let Ok((relations, code_bodies)) = look_up(call, session, sql, &context, table) else {
        error.fields.shift_remove("detail");
        error.message = mask_quoted(&error.message, |quoted| given.contains(quoted));
        return error;
    };
    let messages = Messages { relations: &relations, code: &code_bodies };
    let is_raised = error.is_raised;
    if !is_raised && (code.starts_with("23") || code.starts_with("44")) {
        let is_exposed = is_exposed || (!context.is_empty() && messages.code_handles_secret());
        return if detail.is_empty() {
            error
        } else {
            error.with("detail", messages.constraint_detail(&detail, table, is_exposed))
        };
    }
    // A function may have returned a secret that the statement itself then failed on.
    let in_code = messages.code_handles_secret();
    if !is_raised && !is_about_data {
        return error;
    }
    if !(in_code || is_exposed || messages.names_secret(sql)) {
        // A secret may still lie behind a function's own views and calls.
        return if is_raised || code_bodies.is_empty() { error } else { without_secrets(session, sql, error) };
    }
    let unless_written = |text: &str| match code_bodies.iter().any(|body| body.contains(text)) {
        true => text.to_owned(),
        false => MASK.to_owned(),
    };
    if is_raised {
        error.message = messages.raised(&error.message).unwrap_or_else(|| unless_written(&error.message));
        if !is_own_hint(&code, &hint) {
            error = error.hint(unless_written(&hint));
        }
    } else {
        error.message = mask_quoted(&error.message, |quoted| given.contains(quoted));
    }
    if detail.is_empty() { error } else { error.with("detail", unless_written(&detail)) }
}

/// Masks the notices that code has raised.
pub fn mask_notices(call: &Call, session: &mut Session) {
    let notices = session.notices();
    let Some(contexts) = notices.contexts_of_raised().filter(|_| !call.config.masks.is_off()) else { return };
    let listed = call.arguments.list("statements").iter().filter_map(|it| it.as_str().or(it["sql"].as_str()));
    let sql = &listed.chain([call.arguments.sql()]).collect::<Vec<_>>().join("\n;");
    let Ok((relations, code)) = look_up(call, session, sql, &contexts, None) else {
        return notices.rewrite_raised(|_| MASK.to_owned());
    };
    let messages = Messages { relations: &relations, code: &code };
    if messages.code_handles_secret() || messages.names_secret(sql) {
        notices.rewrite_raised(|text| messages.raised(text).unwrap_or(MASK.to_owned()));
    }
}

/// The relations that the statements or their code name, and that code.
fn look_up(
    call: &Call,
    session: &mut Session,
    sql: &str,
    context: &str,
    table: Option<&str>,
) -> Result<(Vec<Relation>, Vec<String>)> {
    let transaction = &mut session.read()?;
    let tokens = tokenize(sql).unwrap_or_default();
    let is_block =
        |token: &&Token| token.kind == TokenKind::String && token.text.to_ascii_lowercase().contains("begin");
    let mut code: Vec<String> = tokens.iter().filter(is_block).map(|token| token.value()).collect();
    let mut names = names_in(sql);
    names.extend(table.map(str::to_owned));
    names.extend(context.split(|character: char| !character.is_alphanumeric() && character != '_').map(str::to_owned));
    names.extend(code.iter().flat_map(|body| names_in(body)));
    code.extend(secret_columns::code(transaction, &names)?);
    names.extend(code.iter().flat_map(|body| names_in(body)));
    Ok((secret_columns::named(transaction, &call.config.masks, &names)?, code))
}
