//! Keeps our own advice from naming a tool that the model does not have. Messages are written as if all tools existed,
//! and the clauses that name an absent one are dropped here, on their way out.

use serde_json::Value;

const CLAUSE_ENDS: [&str; 3] = [". ", "; ", ", or "];
const ADVICE_MEMBERS: [&str; 6] = ["hint", "note", "notes", "warning", "fix", "findings"];
/// Below this, a member may be a user's column, whose value is not ours to change.
const DEEPEST_ADVICE: usize = 2;

pub type IsAbsent<'a> = &'a dyn Fn(&str) -> bool;

/// For a tool's result or error.
pub fn adjust_result(result: &mut Value, is_absent: IsAbsent) {
    // An error's first clause gives the cause, so it stays.
    if result.get("sqlstate").is_none()
        && let Some(Value::String(message)) = result.get_mut("error")
    {
        let (first, rest) = message.split_at(message.find(". ").map_or(message.len(), |at| at + 1));
        let first = absent_tools(first, is_absent)
            .fold(first.to_owned(), |text, name| text.replace(name, "a tool that is not available here"));
        *message = format!("{first} {}", without_absent(rest.trim_start(), is_absent)).trim_end().to_owned();
    }
    adjust_members(result, 1, is_absent);
}

pub fn without_absent(text: &str, is_absent: IsAbsent) -> String {
    if absent_tools(text, is_absent).next().is_none() {
        return text.to_owned();
    }
    let (mut kept, mut rest, mut before) = (String::new(), text.trim_end_matches('.'), ". ");
    while !rest.is_empty() {
        let ends = CLAUSE_ENDS.into_iter().filter_map(|end| Some((rest.find(end)?, end)));
        let (length, end) = ends.min().unwrap_or((rest.len(), ""));
        let clause = &rest[..length];
        rest = &rest[length + end.len()..];
        if absent_tools(clause, is_absent).next().is_some() {
            // What follows takes its place, also as the start of a sentence.
            before = if before == ". " || end == ". " { ". " } else { end };
            continue;
        }
        kept += if kept.is_empty() { "" } else { before };
        let start = kept.len();
        kept += clause;
        if let Some(first) = kept.get_mut(start..=start).filter(|_| before == ". " && !clause.starts_with("pg_")) {
            first.make_ascii_uppercase();
        }
        before = end;
    }
    if !kept.is_empty() && text.ends_with('.') { kept + "." } else { kept }
}

fn adjust_members(value: &mut Value, depth: usize, is_absent: IsAbsent) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| adjust_members(item, depth, is_absent)),
        Value::Object(members) if depth <= DEEPEST_ADVICE => members.retain(|name, member| {
            adjust_members(member, depth + 1, is_absent);
            !ADVICE_MEMBERS.contains(&name.as_str()) || adjust_texts(member, is_absent)
        }),
        _ => {}
    }
}

/// Returns whether anything is left.
fn adjust_texts(value: &mut Value, is_absent: IsAbsent) -> bool {
    match value {
        Value::String(text) if absent_tools(text, is_absent).next().is_some() => {
            // A fix is SQL, or a comment. Only the comment is advice.
            *text = match text.strip_prefix("-- ").map(|comment| without_absent(comment, is_absent)) {
                Some(comment) if comment.is_empty() => comment,
                Some(comment) => format!("-- {comment}"),
                None if text.ends_with(';') => return true,
                None => without_absent(text, is_absent),
            };
            !text.is_empty()
        }
        Value::Array(items) => {
            items.retain_mut(|item| adjust_texts(item, is_absent));
            true
        }
        _ => true,
    }
}

fn absent_tools<'a>(text: &'a str, is_absent: IsAbsent<'a>) -> impl Iterator<Item = &'a str> {
    let words = text.split(|it: char| !it.is_alphanumeric() && it != '_');
    words.filter(move |word| word.starts_with("pg_") && is_absent(word))
}
