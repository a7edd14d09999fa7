//! Writes one difference between two schemas as JSON: masked, and cut down to the part that differs.

use crate::compare::SchemaDifference;
use crate::rows::prefix;
use crate::secrets::Outlet;
use crate::sql::names::parse_name;
use serde_json::{Value, json};

const MOST_CHARS: usize = 300;
/// How much of the common text is shown before and after the part that differs.
const CONTEXT_CHARS: usize = 50;

/// Applies both servers' masks. Texts are masked before they are cut, since a fragment of SQL may not lex.
pub fn to_json(difference: &SchemaDifference, outlets: [Outlet; 2]) -> Value {
    let mut entry = json!({"object": format!("{} {}", difference.kind, difference.name)});
    if let Some(aspect) = &difference.aspect {
        entry["aspect"] = aspect.as_str().into();
    }
    if difference.more_objects > 0 {
        entry["more_objects"] = difference.more_objects.into();
    }
    let masked = |text: &String| outlets.iter().fold(text.clone(), |text, outlet| mask(difference, &text, *outlet));
    let (shown, line) = match difference.sides.each_ref().map(|side| side.as_ref().map(masked)) {
        [Some(this), Some(other)] => {
            if this == other {
                entry["note"] = "They differ in a masked secret.".into();
            }
            let (excerpts, line) = excerpts(&this, &other);
            (excerpts.map(Some), line)
        }
        sides => (sides.map(|side| side.map(|text| excerpt(&text, 0, MOST_CHARS / 2))), None),
    };
    if let Some(line) = line {
        entry["line"] = line.into();
    }
    for (member, text) in ["this", "other"].into_iter().zip(shown) {
        entry[member] = text.map(|text| if text.is_empty() { "exists".to_owned() } else { text }).into();
    }
    entry
}

fn mask(difference: &SchemaDifference, text: &str, outlet: Outlet) -> String {
    let from = |start: &str| text.split_at(text.find(start).unwrap_or(text.len()));
    let default = |text: &str| match &parse_name(&difference.name).unwrap_or_default()[..] {
        [schema, table, column] => outlet.default_in(schema, table, column, text),
        parts => outlet.default_of(parts.last().unwrap_or(&difference.name), text),
    };
    match difference.topic() {
        "comment" => outlet.text(text).into_owned(),
        "default" => outlet.sql(&default(text)),
        "column" if text.split_once(" DEFAULT ").is_some_and(|(start, _)| !start.contains(" GENERATED ")) => {
            let (declaration, value) = text.split_once(" DEFAULT ").unwrap_or_default();
            outlet.sql(&format!("{declaration} DEFAULT {}", default(value)))
        }
        "column" => {
            let (data_type, formula) = from("AS (");
            let formula = formula.strip_prefix("AS ").map(|formula| format!("AS {}", default(formula)));
            outlet.sql(&format!("{data_type}{}", formula.unwrap_or_default()))
        }
        "parent" => {
            let (parent, bound) = from("FOR VALUES ");
            outlet.sql(&format!("{parent}{}", outlet.bound(difference.parent_key.iter().map(String::as_str), bound)))
        }
        _ => outlet.sql(text),
    }
}

/// Cuts both texts around their first difference. Also returns its line, if earlier lines were left out.
fn excerpts(this: &str, other: &str) -> ([String; 2], Option<usize>) {
    let lengths = [this, other].map(|text| text.chars().count());
    if lengths.iter().all(|length| *length <= MOST_CHARS) {
        return ([this.to_owned(), other.to_owned()], None);
    }
    let same_start = this.chars().zip(other.chars()).take_while(|(a, b)| a == b).count();
    let same_end = this.chars().rev().zip(other.chars().rev()).take_while(|(a, b)| a == b).count();
    let same_end = same_end.min(lengths[0].min(lengths[1]) - same_start);
    let start = same_start.saturating_sub(CONTEXT_CHARS);
    let around = |text, length: usize| excerpt(text, start, MOST_CHARS.min(length - same_end + CONTEXT_CHARS - start));
    let line = prefix(this, same_start).matches('\n').count() + 1;
    ([around(this, lengths[0]), around(other, lengths[1])], (start > 0 && line > 1).then_some(line))
}

fn excerpt(text: &str, start: usize, length: usize) -> String {
    let rest = &text[prefix(text, start).len()..];
    let shown = prefix(rest, length);
    let mark = |is_cut| if is_cut { "…" } else { "" };
    format!("{}{shown}{}", mark(start > 0), mark(shown.len() < rest.len()))
}
