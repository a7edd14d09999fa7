//! The text that a person is asked.

use super::impact::Impact;
use crate::db::Param;
use crate::rows::cut;
use crate::secrets::MASK;
use crate::secrets::outlet::Outlet;
use crate::write::step::Step;

const SHOWN_SQL_CHARS: usize = 1000;
const SHOWN_PARAMS_CHARS: usize = 500;
const SHOWN_STATEMENTS: usize = 50;

/// `place` names the server and the database.
pub fn question(place: &str, steps: &[Step], undoes: Option<&str>, impact: &Impact, outlet: Outlet) -> String {
    let mut text = format!("Allow this write on {place}?\n");
    if let Some(id) = undoes {
        text += &format!("\nUndo of the write {id}\n");
    }
    let mut left_out = 0;
    for (index, step) in steps.iter().filter_map(Step::as_sql).enumerate() {
        // The person is the only one who reads dynamic SQL, so none of it may be hidden from them.
        let is_shown_whole = step.command().dynamic_sql;
        if index >= SHOWN_STATEMENTS && !is_shown_whole {
            left_out += 1;
            continue;
        }
        let most = if is_shown_whole { step.sql.len().max(SHOWN_SQL_CHARS) } else { SHOWN_SQL_CHARS };
        text += &format!("\n{}\n", cut(&outlet.sql(step.sql.trim()), most));
        if !step.params.is_empty() {
            let secret = outlet.secret_parameters(step.statement.text());
            let shown =
                |(at, param): (usize, &Param)| if secret.contains(&(at + 1)) { MASK.to_owned() } else { param.text() };
            let values: Vec<String> = step.params.iter().enumerate().map(shown).collect();
            text += &format!("Parameters: {}\n", cut(&outlet.text(&values.join(", ")), SHOWN_PARAMS_CHARS));
        }
    }
    if left_out > 0 {
        text += &format!("\n…and {left_out} more statements\n");
    }
    for concern in &impact.concerns {
        // A safer form repeats parts of the statement.
        text += &format!("\n- {}", outlet.text(&concern.to_string()));
    }
    for change in &impact.changes {
        let counts: Vec<String> = change.rows.named().map(|(word, count)| format!("{count} rows {word}")).collect();
        text += &format!("\n- {}: {}", change.table, counts.join(", "));
    }
    if impact.is_forecast {
        text += "\n\nIt has not run yet. If it turns out to do more, you will be asked again.";
    }
    text
}
