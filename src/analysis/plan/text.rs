//! Converts a text plan to the JSON form, as far as findings need it. Asking the server for both forms would run an
//! analysed statement twice.

use serde_json::{Value, json};

/// The numbers in a node's first line. Each has its JSON name and two markers: the number follows the second marker,
/// which is looked for after the first.
const IN_HEADING: &[(&str, &str, &str)] = &[
    ("Total Cost", "(cost=", ".."),
    ("Plan Rows", "(cost=", "rows="),
    ("Actual Total Time", "(actual time=", ".."),
    ("Actual Rows", "(actual ", "rows="),
    ("Actual Loops", "(actual ", "loops="),
];

/// The same for the lines below a heading.
const IN_DETAIL: &[(&str, &str, &str)] = &[
    ("Rows Removed by Filter", "Rows Removed by Filter", ": "),
    ("Rows Removed by Join Filter", "Rows Removed by Join Filter", ": "),
    ("Hash Batches", "Buckets:", "Batches: "),
    ("Disk Usage", "Batches:", "Disk Usage: "),
    ("Sort Space Used", "Sort Method:", "Disk: "),
    ("Lossy Heap Blocks", "Heap Blocks:", "lossy="),
];

pub fn parse_text(text: &str) -> Value {
    // The path from the root to the latest node, with each node's indent.
    let mut open: Vec<(usize, Value)> = Vec::new();
    for line in text.lines() {
        let content = line.trim_start();
        let indent = line.len() - content.len();
        if let Some((title, _)) = content.split_once("  (cost=")
            && (open.is_empty() || content.starts_with("->"))
        {
            close_nodes(&mut open, indent);
            open.push((indent, read_heading(title, &content[title.len()..])));
        } else if indent > 0
            && let Some((_, node)) = open.last_mut()
        {
            read_detail(node, content);
        }
    }
    close_nodes(&mut open, 0);
    json!([{"Plan": open.pop().map(|(_, root)| root)}])
}

/// Moves each open node that is indented by at least `indent` into its parent. The root stays open.
fn close_nodes(open: &mut Vec<(usize, Value)>, indent: usize) {
    while let [.., (_, parent), (last_indent, last)] = open.as_mut_slice()
        && *last_indent >= indent
    {
        match parent["Plans"].as_array_mut() {
            Some(children) => children.push(last.take()),
            None => parent["Plans"] = json!([last.take()]),
        }
        open.pop();
    }
}

fn read_heading(title: &str, figures: &str) -> Value {
    let mut node = json!({"Node Type": title.trim_start_matches("->  ")});
    read_numbers(&mut node, figures, IN_HEADING);
    if figures.ends_with("(never executed)") {
        node["Actual Loops"] = 0.into();
    }
    node
}

fn read_detail(node: &mut Value, line: &str) {
    match line.split_once(": ") {
        Some((name @ ("Filter" | "Join Filter" | "Hash Cond" | "Merge Cond"), condition)) => {
            node[name] = condition.into()
        }
        _ => read_numbers(node, line, IN_DETAIL),
    }
    // The space that a sort used is read only when it is on disk.
    if node.get("Sort Space Used").is_some() {
        node["Sort Space Type"] = "Disk".into();
    }
}

fn read_numbers(node: &mut Value, line: &str, places: &[(&str, &str, &str)]) {
    for (name, first_marker, second_marker) in places {
        if let Some(number) = number_after(line, first_marker, second_marker) {
            node[*name] = number.into();
        }
    }
}

fn number_after(line: &str, first_marker: &str, second_marker: &str) -> Option<f64> {
    let (_, rest) = line.split_once(first_marker)?;
    let (_, rest) = rest.split_once(second_marker)?;
    let end = rest.find(|character: char| !character.is_ascii_digit() && character != '.').unwrap_or(rest.len());
    rest[..end].parse().ok()
}
