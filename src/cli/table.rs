//! Shows a result that has rows as a table, for a person at a terminal.

use super::printable;
use serde_json::Value;
use unicode_width::UnicodeWidthStr;

/// The members that the table itself stands for. Any others are listed below it.
const TABLE_MEMBERS: &[&str] = &["columns", "types", "rows", "row_count", "truncated"];
const RIGHT_ALIGNED_TYPES: &[&str] = &["int2", "int4", "int8", "float4", "float8", "numeric"];

/// Returns None for a result that has no columns and rows.
pub fn render(result: &Value) -> Option<String> {
    let columns = result.get("columns")?.as_array()?;
    let rows = result.get("rows")?.as_array()?;
    let mut grid: Vec<Vec<String>> = vec![columns.iter().map(cell_text).collect()];
    for row in rows.iter().filter_map(Value::as_array) {
        grid.push(row.iter().map(cell_text).collect());
    }
    let mut widths = Vec::new();
    for column in 0..columns.len() {
        widths.push(grid.iter().map(|cells| cells[column].width()).max().unwrap_or(0));
    }

    let mut lines: Vec<String> = grid.iter().map(|cells| aligned_line(cells, &widths, &result["types"])).collect();
    let rule: Vec<String> = widths.iter().map(|width| "-".repeat(width + 2)).collect();
    lines.insert(1, rule.join("+"));
    lines.push(format!("({} row{})", rows.len(), if rows.len() == 1 { "" } else { "s" }));
    for (name, value) in result.as_object()? {
        if !TABLE_MEMBERS.contains(&name.as_str()) {
            lines.push(format!("{name}: {}", cell_text(value)));
        }
    }
    Some(lines.join("\n"))
}

fn cell_text(cell: &Value) -> String {
    match cell {
        Value::Null => "NULL".to_owned(),
        Value::String(text) => printable(text),
        other => other.to_string(),
    }
}

fn aligned_line(cells: &[String], widths: &[usize], types: &Value) -> String {
    let mut padded = Vec::new();
    for (column, cell) in cells.iter().enumerate() {
        let padding = " ".repeat(widths[column] - cell.width());
        if RIGHT_ALIGNED_TYPES.contains(&types[column].as_str().unwrap_or_default()) {
            padded.push(format!(" {padding}{cell} "));
        } else {
            padded.push(format!(" {cell}{padding} "));
        }
    }
    padded.join("|").trim_end().to_owned()
}
