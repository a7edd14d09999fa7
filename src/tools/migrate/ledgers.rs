//! What the ledgers of migration tools mean for a script.

use crate::catalog::ledgers::{self, FoundLedger};
use crate::db::Session;
use crate::error::Result;
use crate::write::Step;
use crate::write::judge::{Concern, Loss};
use std::path::Path;

#[derive(Default)]
pub struct LedgerCheck {
    pub concerns: Vec<Concern>,
    /// For the result, since not every caller is asked.
    pub note: Option<String>,
}

/// `text` is the whole file, and `steps` are what will run of it.
pub fn check(session: &mut Session, path: Option<&Path>, text: &str, steps: &[Step]) -> Result<LedgerCheck> {
    if steps.is_empty() {
        return Ok(LedgerCheck::default());
    }
    let Some(mut found) = ledgers::find(session, |ledger| ledger.version_of(path?, text))? else {
        let note = "The ledgers of migration tools could not be read, so this file may have been applied before. \
                    We write to no ledger.";
        return Ok(LedgerCheck { concerns: Vec::new(), note: path.map(|_| note.to_owned()) });
    };
    // A script that names a ledger keeps it itself.
    found.retain(|ledger| !steps.iter().any(|step| step.sql.contains(&ledger.table_name)));
    let concern =
        |ledger: &FoundLedger| Concern::new(Loss::AppliedBefore, &ledger.name).part(&ledger.version, String::new());
    let concerns: Vec<Concern> = found.iter().filter(|ledger| ledger.has_version).map(concern).collect();
    let is_unread = |ledger: &&FoundLedger| !ledger.can_read && !ledger.version.is_empty();
    let note = match (concerns.first(), found.iter().find(is_unread)) {
        (Some(concern), _) => Some(format!("{concern}.")),
        (None, Some(FoundLedger { name, .. })) => Some(format!(
            "This role cannot read all of {name}, so this file may have been applied before. We write to no ledger."
        )),
        (None, None) if found.is_empty() => None,
        (None, None) => Some(format!(
            "We write to no ledger, so this is not recorded in {}. If it is a migration, mark it as applied with its tool.",
            found.iter().map(|ledger| ledger.name.as_str()).collect::<Vec<_>>().join(", ")
        )),
    };
    Ok(LedgerCheck { concerns, note })
}
