//! Masks the secrets in SQL text: those with a shape, and the strings that the text ties to a credential's name.

use super::names::is_credential;
use super::{MASK, shapes};
use crate::sql::named_values::{self, NameTest, SecretSpan};
use crate::sql::normalized;

pub fn mask(sql: &str) -> String {
    mask_with(sql, &is_credential)
}

pub fn mask_with(sql: &str, is_secret_name: NameTest) -> String {
    let spans = named_values::secret_spans(sql, is_secret_name);
    let spans = spans.unwrap_or_else(|_| vec![SecretSpan::UnreadableBody(0..sql.len())]);
    shapes::mask(&mask_spans(sql, spans, is_secret_name)).into_owned()
}

/// Masks every string from the first INSERT on. Without a list of columns, the text does not say where each one goes.
pub fn mask_inserted(sql: &str) -> String {
    let Ok(strings) = named_values::inserted_strings(sql) else { return MASK.to_owned() };
    mask_spans(sql, strings.into_iter().map(SecretSpan::String).collect(), &is_credential)
}

/// The numbers of the parameters that the text ties to a secret's name, or all of them if it cannot be read.
pub fn secret_parameters(sql: &str, is_secret_name: NameTest) -> Vec<usize> {
    named_values::secret_parameters(sql, is_secret_name)
        .unwrap_or_else(|_| normalized::parameters(sql).into_iter().map(|(_, number)| number).collect())
}

fn mask_spans(sql: &str, spans: Vec<SecretSpan>, is_secret_name: NameTest) -> String {
    let (mut masked, mut copied) = (String::with_capacity(sql.len()), 0);
    for span in spans {
        let (replacement, bytes) = match span {
            SecretSpan::String(bytes) => (format!("'{MASK}'"), bytes),
            SecretSpan::UnreadableBody(bytes) => (mask_after_first_name(&sql[bytes.clone()], is_secret_name), bytes),
        };
        masked.extend([&sql[copied..bytes.start], &replacement]);
        copied = bytes.end;
    }
    masked + &sql[copied..]
}

/// Masks everything from the first quote after a secret's name. This is for text whose quotes do not pair up, where
/// nobody can tell where a string ends.
fn mask_after_first_name(sql: &str, is_secret_name: NameTest) -> String {
    let mut at = 0;
    for piece in sql.split_inclusive(|character: char| !character.is_alphanumeric() && character != '_') {
        if is_secret_name(piece.trim_end_matches(|character: char| !character.is_alphanumeric())) {
            break;
        }
        at += piece.len();
    }
    match sql[at..].find(['\'', '$']) {
        Some(offset) => format!("{}'{MASK}", &sql[..at + offset]),
        None => sql.to_owned(),
    }
}
