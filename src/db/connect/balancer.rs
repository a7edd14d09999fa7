//! Keeps a call on one server behind Pgpool, which passes for a server at login.
//!
//! It sends our BEGIN and its settings to the primary, and may then send a lone SELECT to a standby that has neither.

use super::rows;
use crate::config::Endpoint;
use crate::error::Error;
use postgres::Client;

/// Pgpool sends a statement that starts with this to its primary alone.
const NO_LOAD_BALANCE: &str = "/*NO LOAD BALANCE*/";

/// The comment that statements need, on a writable server that is reached through something else. None if it is ignored.
///
/// It is used only where there is a standby. Where Pgpool copies writes to each server itself, it would stop that.
pub fn routing_comment(client: &mut Client) -> Result<Option<&'static str>, postgres::Error> {
    if !feeds_standby(client) && !reaches_standby(client, "")? {
        return Ok(Some(""));
    }
    Ok((!reaches_standby(client, NO_LOAD_BALANCE)?).then_some(NO_LOAD_BALANCE))
}

pub fn refusal(endpoint: &Endpoint) -> Error {
    Error::connection(
        format!("{endpoint} spreads one transaction over several servers, so reads would run without their settings"),
        "In Pgpool, turn allow_sql_comments off, or send this application to the primary with \
         app_name_redirect_preference_list. Or connect to one server directly.",
    )
}

/// A server that will not say is taken to have one.
fn feeds_standby(client: &mut Client) -> bool {
    let sql = format!("{NO_LOAD_BALANCE}SELECT 1 FROM pg_catalog.pg_stat_get_wal_senders()");
    client.simple_query(&sql).map_or(true, |messages| rows(messages).next().is_some())
}

fn reaches_standby(client: &mut Client, comment: &str) -> Result<bool, postgres::Error> {
    let messages =
        client.simple_query(&format!("{comment}SELECT pg_catalog.current_setting('transaction_read_only')"))?;
    Ok(rows(messages).any(|row| row.get(0) == Some("on")))
}
