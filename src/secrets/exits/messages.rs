//! Masks the values of masked columns in what the server says: a constraint's detail, a failed cast, or a RAISE.
//! Messages are translated, so only their punctuation is relied on.

use crate::secrets::flow::marked_relation::{MarkedColumn, MarkedRelation};
use crate::secrets::recognition::MASK;
use crate::secrets::recognition::columns::Sensitivity;
use crate::secrets::recognition::names;
use crate::sql::text;

pub struct Messages<'a> {
    /// The relations that the statements and their code name.
    pub relations: &'a [MarkedRelation],
    /// The bodies of the blocks, functions and triggers that may have run.
    pub code: &'a [String],
}

impl Messages<'_> {
    /// The text if the code has it word for word. Any other may hold a value, and is masked whole.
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
            None => (open + 1, self.secret_positions(table, detail.get(open + 1..close).unwrap_or_default())),
        };
        if is_exposed {
            secrets = vec![true];
        }
        let Some(values) = detail.get(start..close) else { return detail.to_owned() };
        format!("{}{}{}", &detail[..start], mask_values(values, &secrets), &detail[close..])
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

    /// A foreign key's columns are printed without quotes, whatever their case, so each spelling counts.
    fn secret_items(&self, list: &str) -> Vec<bool> {
        let Ok(items) = text::names_by_item(list) else { return vec![true] };
        items.iter().map(|names| names.iter().any(|name| self.is_secret(name))).collect()
    }

    /// A partition's row is printed in the order of the table that was written to, so each order counts.
    fn secret_positions(&self, table: Option<&str>, row: &str) -> Vec<bool> {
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
        let names_credential = row.split(", ").any(|value| names::of_text(value.as_bytes()) == Sensitivity::Secret);
        let is_secret = |it: &MarkedColumn| it.is_masked() || names_credential && names::is_value(it.name.as_bytes());
        (0..width).map(|at| tables.iter().any(|table| is_secret(&table.columns[at]))).collect()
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
