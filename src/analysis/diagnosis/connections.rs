//! Limits on connections that are nearly reached, and who holds the connections.

use super::activity::{awaits_standby, terminate_sql};
use super::causes::Condition;
use super::{Finding, Severity, known};
use crate::catalog::health::{Activity, ClientGroup, ConnectionLimit, Overview};
use crate::sql::names::quote_name;
use serde_json::{Value, json};

const WARNING_PERCENT: i64 = 80;
const CRITICAL_PERCENT: i64 = 95;
/// A fix ends enough idle sessions to come down to this.
const RELIEVED_PERCENT: i64 = 70;
const MAX_ENDED_SESSIONS: usize = 20;
const MAX_SHOWN_HOLDERS: usize = 3;

pub fn of_server(used: i64, overview: &Overview, clients: &[ClientGroup], sessions: &[Activity]) -> Option<Finding> {
    let raise = format!(
        "ALTER SYSTEM SET max_connections = {}; -- on standbys first; needs a restart; a pooler is often better",
        overview.max_connections * 2
    );
    scarce("", used, overview.connection_limit, clients.iter().collect(), sessions.iter().collect(), raise)
}

pub fn of_role_or_database(limit: &ConnectionLimit, clients: &[ClientGroup], sessions: &[Activity]) -> Option<Finding> {
    let counts = |user: Option<&String>, database| Some(&limit.name) == if limit.of_role { user } else { database };
    let holders: Vec<_> = clients.iter().filter(|group| counts(Some(&group.user), Some(&group.database))).collect();
    let sessions = sessions.iter().filter(|each| counts(each.user.as_ref(), each.database.as_ref())).collect();
    let (kind, name) = (if limit.of_role { "role" } else { "database" }, quote_name(&limit.name));
    let raise = format!("ALTER {} {name} CONNECTION LIMIT {};", kind.to_uppercase(), limit.most * 2);
    let used = holders.iter().map(|group| group.connections).sum();
    scarce(&format!(" under the CONNECTION LIMIT of {kind} {name}"), used, limit.most, holders, sessions, raise)
}

/// `holders` come largest first.
fn scarce(
    scope: &str,
    used: i64,
    limit: i64,
    holders: Vec<&ClientGroup>,
    sessions: Vec<&Activity>,
    raise: String,
) -> Option<Finding> {
    let percent = used * 100 / limit.max(1);
    if percent < WARNING_PERCENT {
        return None;
    }
    let shown: Vec<Value> = holders.iter().take(MAX_SHOWN_HOLDERS).map(|group| known(json!(group))).collect();
    let mut finding = Finding {
        severity: Severity::from_thresholds(percent, WARNING_PERCENT, CRITICAL_PERCENT),
        finding: format!("{used} of {limit} connections are in use{scope}"),
        evidence: json!({"connections": used, "limit": limit, "holders": shown}),
        fix: raise,
        size: percent,
        ..Finding::default()
    };
    let waiting: Vec<_> = sessions.iter().filter(|each| each.waits_for.is_some() || awaits_standby(each)).collect();
    if waiting.len() as i64 * 2 >= used {
        finding.defeated_by = waiting.iter().map(|session| Condition::OpenTransaction(session.pid)).collect();
    }
    let hoarder = holders.iter().max_by_key(|group| group.long_idle_pids.len());
    if let Some(group) = hoarder.filter(|group| group.long_idle_pids.len() as i64 * 4 >= used) {
        let application = group.application.as_deref().unwrap_or("an unnamed application");
        let idle = group.long_idle_pids.len();
        finding.finding += &format!("; {application}, as {}, has left {idle} idle for over a minute", group.user);
        let excess = (used - limit * RELIEVED_PERCENT / 100) as usize;
        let ended = group.long_idle_pids.iter().take(excess.min(MAX_ENDED_SESSIONS));
        finding.fix = ended.map(|&pid| terminate_sql(pid)).collect::<Vec<_>>().join("; ");
        finding.note =
            Some("Run each statement by itself. They will return unless that application's pool is made smaller.");
    }
    Some(finding)
}
