use super::shared::arguments::{PARAMS, SQL, Shape, optional, required};
use super::shared::reading;
use super::shared::statistics::{Statistics, StatisticsFilter};
use super::{Call, Effect, Tool};
use crate::db::Session;
use crate::error::Result;
use crate::output::export::Export;
use serde_json::{Value, json};

pub const TOOL: Tool = Tool {
    name: "pg_export",
    description: "Write all of a read's rows to a new file, bypassing the row cap and your context.",
    effect: Effect::WritesFile,
    arguments: &[
        SQL,
        PARAMS,
        required("file", Shape::Text, "A new name ending in .csv or .jsonl"),
        optional("raw", Shape::Flag, "In CSV, do not escape text that looks like a formula"),
    ],
    handler,
};

const ROWS_PER_PROGRESS: u64 = 10_000;

fn handler(call: &Call, session: &mut Session) -> Result<Value> {
    let (statement, params) = call.read_statement()?;
    let directory = call.config.export_dir.as_deref().expect("the tool is registered only with a directory");
    let mut progress = |rows: u64| {
        if rows == 1 || rows.is_multiple_of(ROWS_PER_PROGRESS) {
            call.caller.report_progress(rows);
        }
    };
    let name = call.arguments.text("file").unwrap_or_default().trim();
    let mut export = Export::create(directory, name, call.arguments.flag("raw"), call.outlet(), &mut progress)?;
    let transaction = &mut session.read()?;
    let touched = match Statistics::read_by(transaction, &call.config.masks, &statement)? {
        None => transaction.stream(&statement, &params, &mut export)?,
        Some(statistics) => {
            let mut filter = StatisticsFilter { statistics, sink: &mut export, columns: Vec::new() };
            let touched = transaction.stream(&statement, &params, &mut filter)?;
            let columns = filter.columns;
            export.note_masked(&columns);
            touched
        }
    };
    let remarks = reading::remarks(call, transaction, &statement, &touched)?;
    let exported = export.finish()?;

    let mut result =
        json!({"path": exported.path.to_string_lossy(), "row_count": exported.rows, "bytes": exported.bytes});
    if let Some(count) = exported.escaped_cells {
        result["escaped_cells"] = count.into();
    }
    if !exported.masked.is_empty() {
        result["masked"] = exported.masked.into();
    }
    for (name, remark) in remarks {
        result[name] = remark;
    }
    Ok(result)
}
