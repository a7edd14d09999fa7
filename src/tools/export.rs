use super::shared::arguments::{PARAMS, SQL, Shape, optional, required};
use super::shared::{cost_limit, reading};
use super::{Call, Effect, Tool};
use crate::db::{Prepared, ReadContext, Session, Touched, Transaction};
use crate::error::Result;
use crate::output::export::{Export, Exported};
use crate::secrets::{Mask, MaskedSink, Statistics, StatisticsFilter};
use serde_json::{Map, Value, json};

pub const TOOL: Tool = Tool {
    name: "pg_export",
    description: "Write all of a read's rows to a new file, bypassing the row cap and your context. Secrets are \
                  masked, so it is no backup.",
    effect: Effect::WritesFile,
    arguments: &[
        SQL,
        PARAMS,
        required("file", Shape::Text, "A new name ending in .csv or .jsonl"),
        optional("raw", Shape::Flag, "In CSV, do not escape text that looks like a formula"),
    ],
    handler: |call, session| reading::guarded(call, session, export),
};

const ROWS_PER_PROGRESS: u64 = 10_000;

fn export(call: &Call, session: &mut Session) -> Result<Value> {
    let (statement, params) = call.read_statement()?;
    let directory = call.config.export_dir.as_deref().expect("the tool is registered only with a directory");
    let mut progress = |rows: u64| {
        if rows == 1 || rows.is_multiple_of(ROWS_PER_PROGRESS) {
            call.caller.report_progress(rows);
        }
    };
    let name = call.arguments.text("file").unwrap_or_default().trim();
    let is_raw = call.arguments.flag("raw");
    // A bad name is refused before anything runs.
    Export::create(directory, name, is_raw, call.outlet(), &mut progress)?;
    cost_limit::check_read(call, session, &ReadContext::default(), &statement)?;
    let transaction = &mut session.read()?;
    let prepared = transaction.prepare(&statement, &params)?;
    let (described, touched) = (prepared.described(), transaction.ask_touched()?);
    let mut mask = Mask::of(transaction, &described, &touched)?;
    loop {
        let mut export = Export::create(directory, name, is_raw, call.outlet(), &mut progress)?;
        let touched = write_rows(transaction, &prepared, &mask, &mut export)?;
        // What a function reads shows only once it has run. Then this file is dropped, and another written.
        if mask.widen(Mask::of(transaction, &described, &touched)?) {
            continue;
        }
        let remarks = reading::remarks(call, transaction, &statement, &touched, &mask)?;
        return Ok(result(export.finish()?, remarks));
    }
}

fn write_rows(transaction: &mut Transaction, prepared: &Prepared, mask: &Mask, export: &mut Export) -> Result<Touched> {
    let statistics = Statistics::read_by(transaction, &prepared.described())?;
    if statistics.is_none() && mask.is_empty() {
        return transaction.stream(prepared, export);
    }
    let mut sink = MaskedSink { mask, sink: export, columns: Vec::new() };
    let (touched, with_masked_samples) = match statistics {
        None => (transaction.stream(prepared, &mut sink)?, Vec::new()),
        Some(statistics) => {
            let mut filter = StatisticsFilter { statistics, sink: &mut sink, columns: Vec::new() };
            (transaction.stream(prepared, &mut filter)?, filter.columns)
        }
    };
    for columns in [sink.columns, with_masked_samples] {
        export.note_masked(&columns);
    }
    Ok(touched)
}

fn result(exported: Exported, remarks: Map<String, Value>) -> Value {
    let mut result =
        json!({"path": exported.path.to_string_lossy(), "row_count": exported.rows, "bytes": exported.bytes});
    if let Some(count) = exported.escaped_cells {
        result["escaped_cells"] = count.into();
    }
    if !exported.masked.is_empty() {
        result["masked"] = exported.masked.into();
        result["warning"] = "The file holds [masked] in place of secrets, so it is no backup.".into();
    }
    for (name, remark) in remarks {
        result[name] = remark;
    }
    result
}
