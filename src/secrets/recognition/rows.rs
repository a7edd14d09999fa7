//! A value beside a credential's name in a row, as in a table of settings or the rows of `jsonb_each_text`.

use super::columns::Sensitivity::{self, Doubtful, Plain, Secret};
use super::names;
use super::values::is_secret_beside;

/// For each column of a result, where the names of its values stand.
#[derive(Default)]
pub struct RowPairs(Vec<ValueColumn>);

#[derive(Default)]
struct ValueColumn {
    /// The columns whose cells may name this one's value.
    labels: Vec<usize>,
    /// What the statement or the column's heading says about every value in it.
    announced: Sensitivity,
    /// Secret for a column such as `value`. Any other may hold anything, as in `SELECT column_name, data_type`.
    most: Sensitivity,
}

impl RowPairs {
    /// `asked_for` is for the names by which the statement picks its rows, as in `WHERE key = 'smtp-password'`.
    pub fn new(columns: &[&str], asked_for: Sensitivity, is_unmasked: impl Fn(&str) -> bool) -> Self {
        let labels: Vec<usize> = (0..columns.len()).filter(|at| names::is_label(columns[*at].as_bytes())).collect();
        let column = |(at, name): (usize, &&str)| {
            if is_unmasked(name) {
                return ValueColumn::default();
            }
            let (name, previous) = (name.as_bytes(), at.checked_sub(1));
            // SHOW heads its column with the setting's name, which has a dot if it is an application's.
            if name.contains(&b'.') && names::of_text(name) != Plain {
                return ValueColumn { labels: Vec::new(), announced: names::of_text(name), most: Secret };
            }
            let mut labels: Vec<usize> = labels.iter().copied().filter(|label| *label != at).collect();
            let announced = if labels.is_empty() { asked_for } else { Plain };
            if names::is_value(name) {
                labels.extend(previous.filter(|previous| !labels.contains(previous)));
                ValueColumn { labels, announced, most: Secret }
            } else if names::is_description(name) || names::is_label(name) {
                ValueColumn::default()
            } else {
                ValueColumn { labels: Vec::from_iter(previous), announced, most: Doubtful }
            }
        };
        Self(columns.iter().enumerate().map(column).collect())
    }

    /// Whether `value`, the cell of the column `at`, is secret. `text_of` gives the row's other cells that are text.
    pub fn is_secret<'r>(&self, at: usize, value: &str, text_of: impl Fn(usize) -> Option<&'r str>) -> bool {
        let Some(column) = self.0.get(at) else { return false };
        let labels = column.labels.iter().filter_map(|label| text_of(*label));
        let name = labels.map(|label| names::of_text(label.as_bytes())).fold(column.announced, Ord::max);
        // A value of type json has quotes around it.
        name != Plain && is_secret_beside(name.min(column.most), value.trim_matches('"'))
    }
}
