//! Sends statements that may fail, without losing the review's transaction.

use crate::db::{Answers, Batch, Transaction};
use crate::error::{Error, Kind, Result};

/// The review sends this first. A syntax error stops a whole batch, its own SAVEPOINT included, so there must be one
/// beneath it to go back to.
pub const SET_BASE: &str = "SAVEPOINT mcp_review_base";

/// Sends the batch inside a savepoint, and takes it back unless it `is_kept`. The inner error is the server's.
pub fn attempt(
    transaction: &mut Transaction,
    batch: Batch,
    is_kept: bool,
) -> Result<std::result::Result<Answers, Error>> {
    const TAKE_BACK: &str = "ROLLBACK TO mcp_review; RELEASE mcp_review";
    let mut whole = Batch::of("SAVEPOINT mcp_review");
    whole.append(batch);
    whole.command(if is_kept { "RELEASE mcp_review" } else { TAKE_BACK });
    match transaction.send(whole) {
        Err(error) if error.sqlstate().is_some() && error.kind != Kind::Connection => {
            transaction.send(Batch::of("ROLLBACK TO mcp_review_base"))?;
            Ok(Err(error))
        }
        Ok(answers) if is_kept => {
            transaction.send(Batch::of("RELEASE mcp_review_base; SAVEPOINT mcp_review_base"))?;
            Ok(Ok(answers))
        }
        outcome => outcome.map(Ok),
    }
}
