mod file;
mod ledgers;

use super::shared::arguments::{Shape, optional};
use super::shared::writing::{self, CONFIRM, DRY_RUN, TIMEOUT};
use super::{Call, Effect, Tool};
use crate::config::ConfirmBy;
use crate::db::{Session, unconfirmed_dynamic_sql};
use crate::error::{Error, Result};
use crate::sql::migration_tools::up_script;
use crate::sql::script::{self, RefusedLine, ScriptReading, ScriptSource};
use crate::write::{CopyInput, Step, WriteForm, WriteRequest};
use crate::{output, review, secrets, write};
use serde_json::Value;
use std::io::Cursor;
use std::rc::Rc;

pub const TOOL: Tool = Tool {
    name: "pg_migrate",
    description: "Run a migration, dump or other script as psql would, with no params and one summary. Without BEGIN or COMMIT it is one transaction.",
    effect: Effect::ChangesDatabase,
    arguments: &[
        optional("sql", Shape::Text, "The script"),
        optional("file", Shape::Text, "Or its path in PG_SCRIPT_DIR").only_if(|config| config.script_dir.is_some()),
        optional(
            "review",
            Shape::Flag,
            "Run nothing; say what each statement locks, scans or rewrites, and a safer way",
        ),
        DRY_RUN,
        TIMEOUT,
        CONFIRM,
    ],
    handler,
};

fn handler(call: &Call, session: &mut Session) -> Result<Value> {
    let (source, copy_input) = match (call.arguments.text("sql"), call.arguments.text("file")) {
        (Some(sql), None) => given_as_text(call, sql)?,
        (None, Some(name)) => file::read(call.config.script_dir.as_deref(), name)?,
        (None, None) if call.arguments.is_blank("sql") => given_as_text(call, "")?,
        _ => return Err(Error::arguments("Give either sql or file.")),
    };
    let text = &source.text;
    call.journal.note(|line| line.sql = vec![text.to_string()]);
    let up = up_script(text)?;
    let ScriptReading { script, statements, mut refusals, .. } =
        script::read(&up.text, &source, &writing::limits(call)?)?;
    let steps: Vec<Step> = statements.into_iter().map(Step::of).collect();
    for (step, entry) in steps.iter().zip(&script.entries) {
        refusals
            .extend(write::check_text(step, call.config).err().map(|error| RefusedLine { line: entry.line, error }));
    }
    let can_ask_person = call.caller.can_ask_person() && call.config.confirm_by != ConfirmBy::Token;
    if !can_ask_person && !call.arguments.flag("review") {
        for index in write::unchecked_for_superuser(session, &steps)? {
            refusals.push(RefusedLine { line: script.entries[index].line, error: unconfirmed_dynamic_sql() });
        }
    }
    if !refusals.is_empty() {
        refusals.sort_by_key(|refusal| refusal.line);
        return Err(output::script::refused(&refusals, call.budget()));
    }
    call.journal.note(|line| line.sql = steps.iter().map(|step| step.sql.clone()).collect());
    let path = call.config.script_dir.as_ref().zip(call.arguments.text("file")).map(|(root, name)| root.join(name));
    let ledgers::LedgerCheck { concerns, note } = ledgers::check(session, path.as_deref(), text, &steps)?;
    let down_lines: Vec<_> =
        up.down_lines.iter().map(|(first, last)| (source.real_line(*first), source.real_line(*last))).collect();
    let notes = output::script::migration_notes(&down_lines, note);
    let request = WriteRequest {
        form: WriteForm::Script,
        steps,
        script,
        is_dry: false,
        token: None,
        concerns,
        given_secrets: Vec::new(),
        copy_input: Some(copy_input),
    };
    let request = writing::with_options(call, request);
    if call.arguments.flag("review") {
        let review = review::review(session, &request.review_items())?;
        return Ok(output::script::review(&review, notes, call.budget()));
    }
    writing::allow_long_work(call, session, &request.steps)?;
    let record = write::run(session, &request, &writing::surroundings(call));
    if call.arguments.text("file").is_some() {
        secrets::mask_notices(session, text);
    }
    match writing::conclude(call, session, &request, &record) {
        Ok(()) => Ok(output::write::stopped(&record, call.budget())
            .unwrap_or_else(|| output::script::summary(&record, &request, notes))),
        Err(error) => Err(output::script::with_lines(error, &record, &request)),
    }
}

fn given_as_text(call: &Call, sql: &str) -> Result<(ScriptSource, CopyInput)> {
    let source = ScriptSource::read(sql.as_bytes(), "The script", sql.len())?;
    for rows in &source.data {
        write::check_value(&sql[rows.start as usize..][..rows.length as usize], call.config)?;
    }
    let whole: Rc<[u8]> = if source.data.is_empty() { &[] } else { sql.as_bytes() }.into();
    Ok((source, CopyInput::new(move || Ok(Box::new(Cursor::new(whole.clone()))))))
}
