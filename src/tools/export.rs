use super::arguments::{PARAMS, SQL, Shape, optional, required};
use super::{Call, Effect, Tool};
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

fn handler(call: &mut Call) -> Result<Value> {
    let (statement, params) = call.read_statement()?;
    let directory = call.config.export_dir.as_deref().expect("the tool is registered only with a directory");
    let mut progress = |rows: u64| {
        if rows == 1 || rows.is_multiple_of(ROWS_PER_PROGRESS) {
            call.client.progress(rows);
        }
    };
    let name = call.arguments.text("file").unwrap_or_default().trim();
    let mut export = Export::create(directory, name, call.arguments.flag("raw"), &mut progress)?;
    call.session.stream(&statement, &params, &mut export)?;
    let exported = export.finish()?;

    let mut result =
        json!({"path": exported.path.to_string_lossy(), "row_count": exported.rows, "bytes": exported.bytes});
    exported.escaped_cells.into_iter().for_each(|count| result["escaped_cells"] = count.into());
    Ok(result)
}
