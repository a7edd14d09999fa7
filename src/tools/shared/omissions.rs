//! What the overview, the lists and the search say in place of what they do not show.

use super::super::Call;
use crate::catalog::relations::Relation;
use crate::catalog::server;
use crate::db::Transaction;
use crate::error::Result;
use serde_json::{Map, Value};

const MOST_OTHER_DATABASES: usize = 20;

/// Takes out what the role has no privilege to use. Returns the member that counts it, if there is any.
pub fn drop_unusable<T>(items: &mut Vec<T>, is_usable: impl Fn(&T) -> bool) -> Map<String, Value> {
    let before = items.len();
    items.retain(is_usable);
    let count = before - items.len();
    (count > 0).then(|| ("no_access".to_owned(), count.into())).into_iter().collect()
}

/// Where this database has nothing for the role, the members that name the others.
pub fn other_databases(call: &Call, transaction: &mut Transaction, all: &[Relation]) -> Result<Map<String, Value>> {
    let mut members = Map::new();
    if all.iter().any(|table| !table.is_unusable && table.extension.is_none()) {
        return Ok(members);
    }
    let mut names = server::other_databases(transaction)?;
    names.retain(|name| call.config.allows(name));
    if !names.is_empty() {
        members.insert("other_databases".into(), names.iter().take(MOST_OTHER_DATABASES).cloned().collect());
        if names.len() > MOST_OTHER_DATABASES {
            members.insert("other_databases_omitted".into(), (names.len() - MOST_OTHER_DATABASES).into());
        }
        let hint =
            format!("Database {} has no tables for this role. Pass another as database.", transaction.database());
        members.insert("hint".into(), hint.into());
    }
    Ok(members)
}
