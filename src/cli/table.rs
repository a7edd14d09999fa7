//! Shows the rows shape as a table, for a person at a terminal.

use super::printable;
use serde_json::Value;
use unicode_width::UnicodeWidthStr;

const SHAPE: &[&str] = &["columns", "types", "rows", "row_count", "truncated"];

/// None for a result of another shape.
pub fn render(result: &Value) -> Option<String> {
    let (columns, rows) = (result.get("columns")?.as_array()?, result.get("rows")?.as_array()?);
    let text = |cell: &Value| match cell {
        Value::Null => "NULL".to_owned(),
        Value::String(text) => printable(text),
        other => other.to_string(),
    };
    let body = rows.iter().filter_map(Value::as_array);
    let lines: Vec<Vec<String>> = [columns].into_iter().chain(body).map(|row| row.iter().map(text).collect()).collect();
    let widths: Vec<usize> =
        (0..columns.len()).map(|at| lines.iter().map(|line| line[at].width()).max().unwrap_or(0)).collect();
    let is_number = |at: usize| {
        result["types"][at]
            .as_str()
            .is_some_and(|name| ["int2", "int4", "int8", "float4", "float8", "numeric"].contains(&name))
    };
    let padded = |(at, cell): (usize, &String)| {
        let padding = " ".repeat(widths[at] - cell.width());
        if is_number(at) { format!(" {padding}{cell} ") } else { format!(" {cell}{padding} ") }
    };
    let mut shown: Vec<String> = lines
        .iter()
        .map(|line| line.iter().enumerate().map(padded).collect::<Vec<_>>().join("|").trim_end().to_owned())
        .collect();
    shown.insert(1, widths.iter().map(|width| "-".repeat(width + 2)).collect::<Vec<_>>().join("+"));
    shown.push(format!("({} row{})", rows.len(), if rows.len() == 1 { "" } else { "s" }));
    let others = result.as_object()?.iter().filter(|(name, _)| !SHAPE.contains(&name.as_str()));
    shown.extend(others.map(|(name, value)| format!("{name}: {}", text(value))));
    Some(shown.join("\n"))
}
