//! Reads a text plan into the JSON form's members that findings need, so that ANALYZE runs only once.

use serde_json::{Value, json};

/// Where a node's heading holds each number: after the first marker, and then the second.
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
        if let Some((title, _)) =
            content.split_once("  (cost=").filter(|_| open.is_empty() || content.starts_with("->"))
        {
            close_down_to(&mut open, indent);
            let mut node = json!({"Node Type": title.trim_start_matches("->  ")});
            read_numbers(&mut node, &content[title.len()..], IN_HEADING);
            if content.ends_with("(never executed)") {
                node["Actual Loops"] = 0.into();
            }
            open.push((indent, node));
        } else if let Some((_, node)) = open.last_mut().filter(|_| indent > 0) {
            match content.split_once(": ") {
                Some((name @ ("Filter" | "Join Filter"), condition)) => node[name] = condition.into(),
                _ => read_numbers(node, content, IN_DETAIL),
            }
            if node.get("Sort Space Used").is_some() {
                node["Sort Space Type"] = "Disk".into();
            }
        }
    }
    close_down_to(&mut open, 0);
    json!([{"Plan": open.pop().map(|(_, root)| root)}])
}

fn close_down_to(open: &mut Vec<(usize, Value)>, indent: usize) {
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

fn read_numbers(node: &mut Value, line: &str, places: &[(&str, &str, &str)]) {
    for (name, first, second) in places {
        let digits = line.split_once(first).and_then(|(_, rest)| rest.split_once(second)).map(|(_, rest)| rest);
        let digits = digits
            .and_then(|rest| rest.split(|character: char| !character.is_ascii_digit() && character != '.').next());
        if let Some(number) = digits.and_then(|digits| digits.parse::<f64>().ok()) {
            node[*name] = number.into();
        }
    }
}
