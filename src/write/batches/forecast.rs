//! What all the batches together will do, which is what the person is asked about.

use crate::db::Transaction;
use crate::error::Result;
use crate::sql::script::ScriptEntry;
use crate::write::judge::{self, Concern, Gate, Impact, Loss, Verdict};
use crate::write::made::CreatedObjects;
use crate::write::record::{TableChange, add_change};
use crate::write::request::Step;

#[derive(Default)]
pub struct BatchesForecast {
    /// For the rows that earlier calls have changed, and those that are left.
    forecast: Impact,
    /// The rows that are left could not be counted, or there seemed to be none.
    is_blind: bool,
    /// In that case, how many the planner expects.
    planned_rows: Option<u64>,
    /// The tables whose remaining rows were counted exactly.
    counted: Vec<u32>,
    row_limit: u64,
}

impl BatchesForecast {
    /// `rest` is the statement for all the rows that are left, and `done` holds the changes so far.
    pub fn new(transaction: &mut Transaction, rest: Step, done: &[TableChange], row_limit: u64) -> Result<Self> {
        let steps = [rest];
        let mut forecast =
            judge::forecast(transaction, (&steps, &[ScriptEntry::default()]), &CreatedObjects::default(), true)?.impact;
        let is_blind = forecast.changes.is_empty();
        let planned_rows = match is_blind {
            true => transaction.tentatively(|transaction| judge::planned_rows(transaction, &steps[0]))?,
            false => None,
        };
        let counted = forecast.changes.iter().filter(|_| !forecast.is_estimate).map(|change| change.oid).collect();
        // A share of a table is judged as if the write had run, so rows that are still there count as updated.
        let mut shares = forecast.clone();
        for change in &mut shares.changes {
            (change.rows.updated, change.rows.deleted) = (change.rows.lost(), 0);
        }
        judge::add_row_concerns(&mut shares, row_limit, Some(transaction))?;
        forecast.concerns = shares.concerns;
        forecast.concerns.retain(|concern| concern.loss != Loss::ManyRows);
        for change in done {
            add_change(&mut forecast.changes, change.clone());
        }
        Ok(Self { forecast, is_blind, planned_rows, counted, row_limit })
    }

    /// The impact of all the batches, now that `batch` has run. Each table counts with its forecast, or with its rows so
    /// far if those are more.
    pub fn with_batch(&self, done: &[TableChange], batch: &Impact, is_last: bool) -> Impact {
        let (mut whole, mut actual) = (self.forecast.clone(), done.to_vec());
        for change in &batch.changes {
            add_change(&mut actual, change.clone());
        }
        for change in actual {
            match whole.changes.iter_mut().find(|foreseen| foreseen.oid == change.oid) {
                Some(foreseen) if foreseen.rows.total() < change.rows.total() => *foreseen = change,
                Some(_) => {}
                None => whole.changes.push(change),
            }
        }
        whole.no_undo = Some(super::NO_UNDO.to_owned());
        let is_only_batch = is_last && done.is_empty();
        for concern in batch.concerns.iter().filter(|concern| is_only_batch || !concern.loss.is_about_counts()) {
            whole.add_concern(concern.clone());
        }
        if self.is_blind && !is_last && batch.lost_rows() > 0 {
            let guess = self.planned_rows.map(|rows| format!(" (about {rows} are left, by the planner's guess)"));
            let detail = format!(
                "rows that could not be counted first{}. Each table's count is only of the batches tried so far",
                guess.unwrap_or_default()
            );
            whole.add_concern(Concern::new(Loss::ManyRows, "").part("", detail));
        }
        judge::add_row_concerns(&mut whole, self.row_limit, None).expect("without a transaction it only counts");
        whole
    }

    /// Like `Gate::verdict`. A yes sets no limit for a table whose rows could not be counted beforehand, as a
    /// trigger's cannot: otherwise the question would come again with every few batches.
    pub fn verdict(&self, gate: &Gate, mut whole: Impact) -> Verdict {
        whole.changes.retain(|change| self.counted.contains(&change.oid) || !gate.has_agreed_to_change(&change.table));
        gate.verdict(&whole, false)
    }
}
