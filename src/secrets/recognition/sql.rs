//! Masks the secrets in SQL text: those with a shape, and the strings that the text ties to a credential's name.

use super::columns::Sensitivity::{self, Doubtful, Plain, Secret};
use super::columns::sensitivity_in_any_table;
use super::values::could_be_credential;
use super::{MASK, names, shapes};
use crate::config::{ColumnPattern, MaskPatterns};
use crate::sql::key_arguments::takes_key;
use crate::sql::named_values::{self, NameTest, SecretSpan};
use crate::sql::normalized;

/// What stands around a name in a pattern of LIKE or a regular expression.
const PATTERN_SIGNS: [char; 3] = ['%', '^', '$'];

/// Says what a name in the text means.
pub type NameJudge<'a> = &'a dyn Fn(&str) -> Sensitivity;

pub fn mask(sql: &str) -> String {
    mask_with(sql, &|name| names::of_name(name.as_bytes()))
}

/// For a record that lasts. Columns of any type may be among the operator's `patterns`, so their numbers go too.
pub fn mask_for_audit(sql: &str, patterns: &[ColumnPattern]) -> String {
    let patterns = MaskPatterns { mask: patterns.to_vec(), unmask: Vec::new() };
    let masked = mask_with(sql, &|name| sensitivity_in_any_table(&patterns, name));
    if patterns.mask.is_empty() {
        return masked;
    }
    let is_operators = |name: &str| patterns.mask.iter().any(|pattern| pattern.names_column(name));
    // A text that does not lex has already lost all that follows the first name.
    let literals = named_values::secret_literals(&masked, &is_operators).unwrap_or_default();
    mask_spans(&masked, literals.into_iter().map(SecretSpan::String).collect(), Secret, &is_operators)
}

pub fn mask_with(sql: &str, judge: NameJudge) -> String {
    let (mut masked, quoted) = (sql.to_owned(), quoted_names(sql));
    for level in [Secret, Doubtful] {
        let is_of_level = |name: &str| judge_beside(judge, quoted, name) == level;
        let spans = named_values::secret_spans(&masked, &is_of_level);
        let spans = spans.unwrap_or_else(|_| vec![SecretSpan::UnreadableBody(0..masked.len())]);
        masked = mask_spans(&masked, spans, level, &is_of_level);
    }
    shapes::mask(&masked).into_owned()
}

/// Masks the strings from the first INSERT on. Without a list of columns, the text does not say where each one goes,
/// so each is judged as if it went to the table's most sensitive `column`.
pub fn mask_inserted(sql: &str, column: Sensitivity) -> String {
    let Ok(strings) = named_values::inserted_strings(sql) else { return MASK.to_owned() };
    mask_spans(sql, strings.into_iter().map(SecretSpan::String).collect(), column, &names::is_credential)
}

/// Masks the parameters that stand where a string would be masked, or all of them if the text cannot be read.
pub fn mask_parameters(sql: &str, values: &mut [String], judge: NameJudge) {
    let given =
        values.iter().map(|value| names::of_text(value.trim_matches('"').as_bytes())).fold(quoted_names(sql), Ord::max);
    for level in [Secret, Doubtful] {
        let numbers = named_values::secret_parameters(sql, &|name| judge_beside(judge, given, name) == level)
            .unwrap_or_else(|_| normalized::parameters(sql).into_iter().map(|(_, number)| number).collect());
        for number in numbers {
            if let Some(value) = values.get_mut(number.wrapping_sub(1)).filter(|value| is_secret_at(level, value)) {
                *value = MASK.to_owned();
            }
        }
    }
}

/// What the names say by which a statement picks its rows, as in `WHERE key = 'smtp-password'`.
pub fn names_asked_for<'p>(sql: &str, parameters: impl Iterator<Item = &'p str>) -> Sensitivity {
    let of_parameters = parameters.map(|value| names::of_text(value.as_bytes())).fold(Plain, Ord::max);
    if of_parameters == Plain && quoted_names(sql) == Plain {
        return Plain;
    }
    let of_string = |string: String| names::of_text(string.trim_matches(PATTERN_SIGNS).as_bytes());
    match named_values::compared_strings(sql, &|column| names::is_label(column.as_bytes())) {
        Ok(strings) => strings.into_iter().map(|it| it.map_or(of_parameters, of_string)).fold(Plain, Ord::max),
        Err(_) => Secret,
    }
}

/// The most that a string in the text says, if it is taken for a name.
fn quoted_names(sql: &str) -> Sensitivity {
    let strings = sql.split('\'').skip(1).step_by(2).map(|string| string.trim_matches(PATTERN_SIGNS));
    strings.map(|string| names::of_text(string.as_bytes())).fold(Plain, Ord::max)
}

/// In `SET value = 'x' WHERE key = 'smtp-password'`, the column `value` stands for the name that is `given` as data.
fn judge_beside(judge: NameJudge, given: Sensitivity, name: &str) -> Sensitivity {
    if given != Plain && names::is_value(name.as_bytes()) { judge(name).max(given) } else { judge(name) }
}

fn is_secret_at(level: Sensitivity, value: &str) -> bool {
    level == Secret || could_be_credential(value)
}

fn mask_spans(sql: &str, spans: Vec<SecretSpan>, level: Sensitivity, is_secret_name: NameTest) -> String {
    let (mut masked, mut copied) = (String::with_capacity(sql.len()), 0);
    for span in spans {
        let (replacement, bytes) = match span {
            SecretSpan::String(bytes) if !is_secret_at(level, &sql[bytes.clone()]) => continue,
            SecretSpan::String(bytes) => (format!("'{MASK}'"), bytes),
            SecretSpan::UnreadableBody(bytes) => (mask_after_first_name(&sql[bytes.clone()], is_secret_name), bytes),
        };
        masked.extend([&sql[copied..bytes.start], &replacement]);
        copied = bytes.end;
    }
    masked + &sql[copied..]
}

/// Masks everything from the first quote after a secret's name, or a call that takes a key. This is for text whose
/// quotes do not pair up, where nobody can tell where a string ends.
fn mask_after_first_name(sql: &str, is_secret_name: NameTest) -> String {
    let mut at = 0;
    for piece in sql.split_inclusive(|character: char| !character.is_alphanumeric() && character != '_') {
        let name = piece.trim_end_matches(|character: char| !character.is_alphanumeric());
        let is_called = || sql[at + name.len()..].trim_start_matches('"').trim_start().starts_with('(');
        if is_secret_name(name) || takes_key(name) && is_called() {
            break;
        }
        at += piece.len();
    }
    match sql[at..].find(['\'', '$']) {
        Some(offset) => format!("{}'{MASK}", &sql[..at + offset]),
        None => sql.to_owned(),
    }
}
