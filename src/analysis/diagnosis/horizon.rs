//! Who keeps VACUUM from removing dead rows: a session, a prepared transaction, a slot or a standby.

use super::activity::{finish_sql, runs, stop, summary};
use super::causes::Condition;
use super::replication::drop_sql;
use super::tables::needs_vacuum;
use super::{Finding, Severity, known};
use crate::catalog::health::{Activity, PreparedTransaction, Replica, Slot, TableStatistics};
use serde_json::json;

/// A transaction this old is blamed without further proof.
const OLD_SECONDS: i64 = 60;
/// A younger one is blamed from this age, if a VACUUM has run since it began and left the dead rows.
const LEAST_SECONDS: i64 = 5;
/// Autovacuum keeps returning to a table that it cannot clean, so such a table was vacuumed at most this long ago.
const RECENT_VACUUM_SECONDS: i64 = 600;
const ON_THE_STANDBY: &str = "-- run pg_diagnose on that standby, and end its oldest transaction";

pub struct Holder {
    who: String,
    /// In transactions.
    age: i64,
    hold: Hold,
    /// The evidence, the fix and what else it causes.
    finding: Finding,
}

#[derive(Clone, Copy, PartialEq)]
enum Hold {
    ForSeconds(i64),
    /// It does not advance by itself.
    Abandoned,
    /// For an unknown time. A healthy standby's feedback is always somewhat behind.
    Undated,
    /// It keeps no rows of this database's tables.
    Elsewhere,
}

pub fn holders(
    sessions: &[Activity],
    prepared: &[PreparedTransaction],
    slots: &[Slot],
    replicas: &[Replica],
) -> Vec<Holder> {
    let mut holders: Vec<Holder> = sessions.iter().filter_map(session).collect();
    holders.extend(prepared.iter().map(prepared_transaction));
    holders.extend(slots.iter().filter_map(slot));
    holders.extend(replicas.iter().filter_map(standby));
    holders
}

pub fn findings(holders: Vec<Holder>, tables: &[TableStatistics], freeze_max_age: i64) -> Vec<Finding> {
    let uncleaned: Vec<&TableStatistics> = tables.iter().filter(|table| needs_vacuum(table)).collect();
    let mut findings = Vec::new();
    for Holder { who, age, hold, mut finding } in holders.into_iter().filter(|holder| holder.age > 0) {
        let pinned: Vec<u32> = uncleaned.iter().filter(|table| pins(hold, table)).map(|table| table.oid).collect();
        let stops_freezing = age >= freeze_max_age;
        if pinned.is_empty() && !stops_freezing {
            continue;
        }
        let harm = match pinned.len() {
            0 => "freezing rows".to_owned(),
            count => format!("removing dead rows in {count} table(s)"),
        };
        finding.finding = format!("{who} holds a snapshot {age} transaction(s) old, which keeps VACUUM from {harm}");
        finding.severity = if hold == Hold::Undated && !stops_freezing { Severity::Info } else { Severity::Warning };
        finding.size = age;
        finding.causes.extend(pinned.into_iter().map(Condition::PinnedRows));
        finding.causes.extend(stops_freezing.then_some(Condition::CannotFreeze));
        findings.push(finding);
    }
    findings
}

fn pins(hold: Hold, table: &TableStatistics) -> bool {
    let vacuumed_within = |seconds| table.seconds_since_vacuum.is_some_and(|since| since <= seconds);
    match hold {
        Hold::ForSeconds(seconds) => seconds >= OLD_SECONDS || (seconds >= LEAST_SECONDS && vacuumed_within(seconds)),
        Hold::Abandoned => true,
        Hold::Undated => vacuumed_within(RECENT_VACUUM_SECONDS),
        Hold::Elsewhere => false,
    }
}

fn session(session: &Activity) -> Option<Holder> {
    // One VACUUM disregards the snapshot of another.
    if session.background || runs(session, &["vacuum"]) {
        return None;
    }
    let hold = session.transaction_seconds.map_or(Hold::Undated, Hold::ForSeconds);
    let own = vec![Condition::OpenTransaction(session.pid)];
    Some(Holder {
        who: format!("Session {}", session.pid),
        age: session.xmin_age?,
        hold: if session.in_this_database { hold } else { Hold::Elsewhere },
        finding: Finding { evidence: summary(session), causes: own.clone(), defeated_by: own, ..stop(session) },
    })
}

fn prepared_transaction(prepared: &PreparedTransaction) -> Holder {
    let causes = vec![Condition::Prepared(prepared.gid.clone())];
    Holder {
        who: format!("Prepared transaction {}", prepared.gid),
        age: prepared.xmin_age,
        hold: if prepared.in_this_database { Hold::ForSeconds(prepared.seconds) } else { Hold::Elsewhere },
        finding: Finding { evidence: json!(prepared), fix: finish_sql(prepared), causes, ..Finding::default() },
    }
}

fn slot(slot: &Slot) -> Option<Holder> {
    let fix = if slot.active {
        "-- run pg_diagnose on its consumer, and see what keeps it back".into()
    } else {
        drop_sql(slot)
    };
    let causes = vec![Condition::IdleSlot(slot.name.clone())];
    Some(Holder {
        who: format!("Replication slot {}", slot.name),
        age: slot.xmin_age.or(slot.catalog_xmin_age).filter(|_| !slot.lost)?,
        hold: match slot.xmin_age {
            None => Hold::Elsewhere,
            Some(_) if slot.active => Hold::Undated,
            Some(_) => Hold::Abandoned,
        },
        finding: Finding { evidence: known(json!(slot)), fix, causes, ..Finding::default() },
    })
}

fn standby(replica: &Replica) -> Option<Holder> {
    Some(Holder {
        who: format!("Standby ({}), through hot_standby_feedback,", replica.name),
        age: replica.xmin_age?,
        hold: Hold::Undated,
        finding: Finding { evidence: known(json!(replica)), fix: ON_THE_STANDBY.into(), ..Finding::default() },
    })
}
