//! The text that a person is asked: why, whether it can be taken back, what changes, and last the SQL.

use super::impact::Impact;
use crate::db::Param;
use crate::rows::cut;
use crate::secrets::Outlet;
use crate::sql::command::{Command, Form, Verb};
use crate::sql::passwords;
use crate::sql::script::ScriptEntry;
use crate::write::request::{Step, WriteRequest};

const SHOWN_SQL_CHARS: usize = 1000;
const SHOWN_PARAMS_CHARS: usize = 500;
const SHOWN_STATEMENTS: usize = 50;
/// Of a longer script, only the statements that can lose something are shown.
const SHORT_SCRIPT: usize = 10;

/// `place` names the server and the database. The steps before `next` are committed.
pub fn question(place: &str, request: &WriteRequest, next: usize, impact: &Impact, outlet: Outlet) -> String {
    let mut text = format!("Allow this write on {place}?\n");
    for reason in impact.reasons() {
        // A safer form repeats parts of the statement.
        text += &format!("\n- {}", outlet.text(&reason));
    }
    text += &match &impact.no_undo {
        Some(reason) => format!("\n\nIt cannot be undone. {reason}.\n"),
        None if impact.is_forecast => {
            "\n\nIt should be possible to undo it; if not, you will be asked again.\n".to_owned()
        }
        None => "\n\nIt can be undone.\n".to_owned(),
    };
    for change in &impact.changes {
        let counts: Vec<String> = change.rows.named().map(|(word, count)| format!("{count} rows {word}")).collect();
        text += &format!("\n{}: {}", change.table, counts.join(", "));
    }
    if impact.is_forecast {
        text += "\nIt has not run in full yet. If it turns out to do more, you will be asked again.";
    }
    text = text.trim_end().to_owned() + "\n";
    if let Some(header) = request.undoing().map(|undoing| &undoing.header) {
        text += &format!("\nIt undoes the write {} of {}:\n\n{}\n", header.id, header.time, header.sql);
    }
    if request.is_script() {
        text += &format!("\nIt is a script of {} statements", request.steps.len());
        if let Some(last) = request.script.entries[..next].last() {
            text += &format!(" that is committed up to line {}", last.last_line);
        }
        text += ".\n";
    }
    text + &statements(request, next, outlet)
}

fn statements(request: &WriteRequest, next: usize, outlet: Outlet) -> String {
    let is_long_script = request.is_script() && request.steps.len() > SHORT_SCRIPT;
    let steps = request.steps.iter().zip(&request.script.entries).skip(next);
    let steps = steps.filter(|(step, entry)| {
        !is_long_script || step.statement.roles.is_some() || may_lose_something(step.command(), entry)
    });
    let (mut text, mut left_out) = (String::new(), 0);
    for (index, (step, entry)) in steps.enumerate() {
        // The person is the only one who reads dynamic SQL, so none of it may be hidden from them.
        let is_shown_whole = step.command().dynamic_sql;
        if index >= SHOWN_STATEMENTS && !is_shown_whole {
            left_out += 1;
            continue;
        }
        let most = if is_shown_whole { step.sql.len().max(SHOWN_SQL_CHARS) } else { SHOWN_SQL_CHARS };
        let line = if request.is_script() { format!("-- line {}\n", entry.line) } else { String::new() };
        let sql = outlet.sql(&passwords::hide(step.sql.trim()));
        text += &format!("\n{line}{}\n{}", cut(&sql, most), parameters(step, outlet));
    }
    if left_out > 0 {
        text += &format!("\n…and {left_out} more statements\n");
    }
    text
}

fn parameters(step: &Step, outlet: Outlet) -> String {
    if step.params.is_empty() {
        return String::new();
    }
    let mut values: Vec<String> = step.params.iter().map(Param::text).collect();
    outlet.mask_parameters(step.statement.text(), &mut values);
    format!("Parameters: {}\n", cut(&outlet.text(&values.join(", ")), SHOWN_PARAMS_CHARS))
}

fn may_lose_something(command: &Command, entry: &ScriptEntry) -> bool {
    let only_adds = command.verb == Verb::Insert && command.change.as_ref().is_some_and(|change| !change.upserts);
    let runs_something = !matches!(command.form, Form::Utility | Form::NonTransactional) && !only_adds;
    command.dynamic_sql || entry.transfer_outline.is_some() || runs_something || !command.dangers.is_empty()
}
