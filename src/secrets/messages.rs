//! Masks the values of masked columns in what the server says: a constraint's detail, a failed cast, or a RAISE.
//! Messages are translated, so only their punctuation is relied on.

use super::MASK;
use crate::sql::marked_relation::MarkedRelation;
use crate::sql::plpgsql::{self, Raise, RaiseArgument};
use crate::sql::text;

pub struct Messages<'a> {
    /// The relations that the statements and their code name.
    pub relations: &'a [MarkedRelation],
    /// The bodies of the blocks, functions and triggers that may have run.
    pub code: &'a [String],
}

impl Messages<'_> {
    /// The text if the code has it word for word, and otherwise the mask.
    pub fn unless_written(&self, text: &str) -> String {
        if self.code.iter().any(|body| body.contains(text)) { text } else { MASK }.to_owned()
    }

    /// `Key (a, b)=(1, 2) already exists`, or `Failing row contains (1, 2)`. `table` has the constraint.
    /// With `is_exposed`, a secret may be in any column.
    pub fn constraint_detail(&self, detail: &str, table: Option<&str>, is_exposed: bool) -> String {
        let (Some(open), Some(close)) = (detail.find('('), detail.rfind(')')) else { return detail.to_owned() };
        let after_names = [")=(", ") = ("].iter().filter_map(|sign| Some((detail.find(sign)?, sign.len()))).min();
        // In a failing row the same signs may be part of a value, so a list of names must name columns.
        let after_names = after_names.filter(|(end, _)| open < *end && self.are_columns(&detail[open + 1..*end]));
        let (start, mut secrets) = match after_names {
            Some((end, length)) => (end + length, self.secret_items(&detail[open + 1..end])),
            None => (open + 1, self.secret_positions(table)),
        };
        if is_exposed {
            secrets = vec![true];
        }
        let Some(values) = detail.get(start..close) else { return detail.to_owned() };
        format!("{}{}{}", &detail[..start], mask_values(values, &secrets), &detail[close..])
    }

    /// What a RAISE in the code printed, with the arguments masked that may be secret. None if no RAISE fits.
    pub fn raised(&self, text: &str) -> Option<String> {
        let mut best: Option<(usize, String)> = None;
        // What a body raises that cannot be read fits no format, and so is masked whole.
        for Raise { format, arguments } in self.code.iter().flat_map(|body| plpgsql::raises(body)).flatten() {
            let secrets: Vec<bool> = arguments.iter().map(|argument| !self.is_plain_argument(argument)).collect();
            let fixed = format.replace('%', "").len();
            // Of the formats that fit, the one with the most text of its own is the likeliest.
            if best.as_ref().is_none_or(|(most, known)| fixed > *most || (fixed == *most && known == text))
                && let Some(masked) = mask_arguments(text, &format, &secrets)
            {
                best = Some((fixed, masked));
            }
        }
        best.map(|(_, masked)| masked)
    }

    fn is_secret(&self, name: &str) -> bool {
        self.relations.iter().any(|relation| relation.masks(name))
    }

    fn is_column(&self, name: &str) -> bool {
        self.relations.iter().flat_map(|relation| &relation.columns).any(|column| column.name == name)
    }

    fn are_columns(&self, list: &str) -> bool {
        self.relations.is_empty()
            || (!list.starts_with(char::is_numeric) && text::names(list).iter().any(|it| self.is_column(it)))
    }

    /// A variable may hold anything, so only a plain column of a row, or a fact about the trigger, is safe.
    fn is_plain_argument(&self, argument: &RaiseArgument) -> bool {
        match argument {
            RaiseArgument::Harmless => true,
            RaiseArgument::Column(name) => self.is_column(name) && !self.is_secret(name),
            RaiseArgument::Other => false,
        }
    }

    /// A foreign key's columns are printed without quotes, whatever their case, so each spelling counts.
    fn secret_items(&self, list: &str) -> Vec<bool> {
        let Ok(items) = text::names_by_item(list) else { return vec![true] };
        items.iter().map(|names| names.iter().any(|name| self.is_secret(name))).collect()
    }

    /// A partition's row is printed in the order of the table that was written to, so each order counts.
    fn secret_positions(&self, table: Option<&str>) -> Vec<bool> {
        let own: Vec<&MarkedRelation> = self.relations.iter().filter(|it| Some(it.name.as_str()) == table).collect();
        let is_related =
            |other: &&MarkedRelation| own.iter().any(|it| it.oid == other.oid || it.ancestors.contains(&other.oid));
        let tables: Vec<&MarkedRelation> = self.relations.iter().filter(is_related).collect();
        let Some(width) = tables.first().map(|table| table.columns.len()) else {
            return vec![self.relations.iter().any(MarkedRelation::has_masked)];
        };
        if tables.iter().any(|table| table.columns.len() != width) {
            return vec![tables.iter().any(|table| table.has_masked())];
        }
        (0..width).map(|at| tables.iter().any(|table| table.columns[at].is_masked)).collect()
    }
}

/// Cuts a message at the first character that may start a value, since a value can hold quotes itself. The message is
/// kept whole if what it quotes came from the caller.
pub fn without_values(message: &str, is_callers: impl Fn(&str) -> bool) -> String {
    const QUOTES: [char; 3] = ['"', '«', '»'];
    let quoted = message.split_once(QUOTES).and_then(|(_, rest)| rest.rsplit_once(QUOTES));
    let start = message.find(|character: char| !character.is_alphabetic() && !" -/_,".contains(character));
    match start.filter(|_| !quoted.is_some_and(|(quoted, _)| is_callers(quoted))) {
        Some(start) => format!("{}: {MASK}", message[..start].trim_end()),
        None => message.to_owned(),
    }
}

/// Values are not quoted. If one holds a comma, only those before the first secret and after the last can be told.
fn mask_values(values: &str, secrets: &[bool]) -> String {
    let (Some(first), Some(last)) = (secrets.iter().position(|it| *it), secrets.iter().rposition(|it| *it)) else {
        return values.to_owned();
    };
    let pieces: Vec<&str> = values.split(", ").collect();
    if pieces.len() == secrets.len() {
        let shown = pieces
            .iter()
            .zip(secrets)
            .map(|(&piece, &is_secret)| if is_secret && piece != "null" { MASK } else { piece });
        return shown.collect::<Vec<_>>().join(", ");
    }
    if pieces.len() < secrets.len() {
        return MASK.to_owned();
    }
    [&pieces[..first], &[MASK], &pieces[pieces.len() - (secrets.len() - 1 - last)..]].concat().join(", ")
}

/// None if the text does not fit the format. As in `mask_values`, an unclear boundary goes to the secret.
fn mask_arguments(text: &str, format: &str, secrets: &[bool]) -> Option<String> {
    let pieces: Vec<String> = format.replace("%%", "\0").split('%').map(|piece| piece.replace('\0', "%")).collect();
    if pieces.len() != secrets.len() + 1 {
        return None;
    }
    let mut start = text.starts_with(&pieces[0]).then_some(pieces[0].len())?;
    let Some((ending, separators)) = pieces[1..].split_last() else {
        return (start == text.len()).then(|| text.to_owned());
    };
    let mut end = start + text[start..].strip_suffix(ending.as_str())?.len();
    let first = secrets.iter().position(|it| *it).unwrap_or(separators.len());
    for separator in &separators[..first] {
        start += text[start..end].find(separator.as_str())? + separator.len();
    }
    let Some(last) = secrets.iter().rposition(|it| *it) else { return Some(text.to_owned()) };
    for separator in separators[last..].iter().rev() {
        end = start + text[start..end].rfind(separator.as_str())?;
    }
    Some(format!("{}{MASK}{}", &text[..start], &text[end..]))
}
