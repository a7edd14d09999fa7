//! Keeps a call on one server behind Pgpool, which passes for a server at login.
//!
//! It sends our BEGIN and its settings to the primary, and may then send a lone SELECT to a standby that has neither.

use super::rows;
use crate::config::Endpoint;
use crate::error::Error;
use postgres::Client;

/// Pgpool sends a statement that starts with this to its primary alone.
const NO_LOAD_BALANCE: &str = "/*NO LOAD BALANCE*/";
const ON_STANDBY: &str = "pg_catalog.current_setting('transaction_read_only')::pg_catalog.bool";

/// The comment that statements need, on a writable server that is reached through something else. None if it is ignored.
///
/// It is used only where there is a standby. Where Pgpool copies writes to each server itself, it would stop that.
pub fn routing_comment(client: &mut Client) -> Result<Option<&'static str>, postgres::Error> {
    // Either this reaches a standby, or the primary says whether it feeds one. One that will not say is taken to.
    let sql = format!("SELECT {ON_STANDBY} OR EXISTS (SELECT 1 FROM pg_catalog.pg_stat_get_wal_senders())");
    if !holds(client, &sql).unwrap_or(true) {
        return Ok(Some(""));
    }
    Ok((!holds(client, &format!("{NO_LOAD_BALANCE}SELECT {ON_STANDBY}"))?).then_some(NO_LOAD_BALANCE))
}

pub fn refusal(endpoint: &Endpoint) -> Error {
    Error::connection(
        format!("{endpoint} spreads one transaction over several servers, so reads would run without their settings"),
        "In Pgpool, turn allow_sql_comments off, or send this application to the primary with \
         app_name_redirect_preference_list. Or connect to one server directly.",
    )
}

fn holds(client: &mut Client, sql: &str) -> Result<bool, postgres::Error> {
    Ok(rows(client.simple_query(sql)?).any(|row| row.get(0) == Some("t")))
}
