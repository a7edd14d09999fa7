//! The tables in which migration tools note what they have applied.

use crate::db::Session;
use crate::error::{Kind, Result};
use crate::sql::migration_tools::{Ledger, TOOLS};
use crate::sql::names::{quote_name, text_array};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct FoundLedger {
    /// Quoted, with its schema.
    pub name: String,
    pub table_name: String,
    /// What it would call the script, or empty.
    pub version: String,
    pub can_read: bool,
    pub has_version: bool,
}

/// In one round trip. None if the server gave up, as it does on a ledger that stays locked.
pub fn find(session: &mut Session, version_in: impl Fn(&Ledger) -> Option<String>) -> Result<Option<Vec<FoundLedger>>> {
    let ledgers = || TOOLS.iter().map(|tool| &tool.ledger);
    let versions: Vec<String> = ledgers().map(|ledger| version_in(ledger).unwrap_or_default()).collect();
    let params = [
        text_array(ledgers().map(|ledger| ledger.table)),
        text_array(ledgers().map(|ledger| ledger.schemas)),
        text_array(ledgers().map(|ledger| ledger.columns)),
        text_array(ledgers().map(|ledger| ledger.applied)),
        text_array(versions.iter().map(String::as_str)),
    ];
    let answers = session.read_catalog(&|batch| {
        let names = ledgers().map(|ledger| quote_name(ledger.table)).collect();
        batch.look_up_about(names, "ledger", include_str!("ledgers.sql"), &params.each_ref().map(String::as_str));
    });
    match answers {
        Ok((_, answers)) => answers.rows("ledger").map(Some),
        Err(error) if error.sqlstate().is_some() && error.kind != Kind::Connection => {
            log::debug!("Reading the ledgers failed with SQLSTATE {}", error.sqlstate().unwrap_or_default());
            Ok(None)
        }
        Err(error) => Err(error),
    }
}
