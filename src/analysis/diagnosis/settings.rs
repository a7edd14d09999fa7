//! Settings that risk data, memory or plans, on the server or for one role, database or table.

use super::{Finding, MEGABYTE, Severity, comment, readable_bytes};
use crate::catalog::health::{RiskySetting, SettingScope};
use serde_json::{Value, json};

/// How the names of the planner's switches start.
const PLANNER_SWITCHES: &str = "enable_";
/// Each switch with its risky position, and what then happens. The worst come first.
const SWITCHES: &[(&str, bool, Severity, &str)] = &[
    ("fsync", false, Severity::Critical, "a power cut or a crash of the machine can corrupt every database"),
    (
        "full_page_writes",
        false,
        Severity::Critical,
        "a crash can leave torn pages, unless the file system prevents them",
    ),
    ("zero_damaged_pages", true, Severity::Critical, "the rows of a damaged page are thrown away"),
    ("ignore_checksum_failure", true, Severity::Critical, "damaged pages are used, and the damage can spread"),
    ("ignore_invalid_pages", true, Severity::Critical, "recovery passes over damage"),
    ("track_counts", false, Severity::Warning, "autovacuum does not learn of changed rows"),
    ("autovacuum", false, Severity::Warning, "tables are neither vacuumed nor analysed"),
    ("autovacuum_enabled", false, Severity::Warning, "it is neither vacuumed nor analysed"),
    ("toast.autovacuum_enabled", false, Severity::Warning, "its long values are not vacuumed"),
    (PLANNER_SWITCHES, false, Severity::Warning, "the planner avoids that method even where it is the fastest"),
    ("synchronous_commit", false, Severity::Info, "a crash loses the last commits, though it corrupts nothing"),
];
const LEAST_RISKY_WORK_MEM: i64 = 64 * MEGABYTE;
/// Sessions seldom all sort at once, so together they may be promised this many times the memory.
const OVERCOMMIT: i64 = 4;
/// `shared_buffers` is usually a quarter of the memory.
const MEMORY_PER_SHARED_BUFFERS: i64 = 4;

pub fn findings(settings: &[RiskySetting], max_connections: i64) -> Vec<Finding> {
    let bytes = |name| settings.iter().filter(|it| it.name == name).find_map(|it| it.page_bytes).unwrap_or(0);
    let memory = bytes("effective_cache_size").max(bytes("shared_buffers") * MEMORY_PER_SHARED_BUFFERS);
    let mut findings = Vec::from_iter(pending_restart(settings));
    for setting in settings.iter().filter(|setting| !setting.is_ours) {
        findings.extend(risky_switch(setting).or_else(|| large_work_mem(setting, max_connections, memory)));
    }
    findings
}

fn risky_switch(setting: &RiskySetting) -> Option<Finding> {
    let name = &setting.name;
    let listed = if name.starts_with(PLANNER_SWITCHES) { PLANNER_SWITCHES } else { name };
    let rank = SWITCHES.iter().position(|(switch, risky, ..)| *switch == listed && setting.is_on() == Some(*risky))?;
    let (_, risky, severity, result) = SWITCHES[rank];
    let (now, safe) = if risky { ("on", "off") } else { ("off", "on") };
    Some(Finding {
        severity,
        finding: format!("{name} is {now}{}: {result}", place(setting)),
        evidence: evidence(setting),
        fix: change_sql(setting, safe),
        size: -(rank as i64),
        is_standing_risk: true,
        ..Finding::default()
    })
}

fn large_work_mem(setting: &RiskySetting, max_connections: i64, memory: i64) -> Option<Finding> {
    let bytes = setting.bytes().filter(|bytes| setting.name == "work_mem" && *bytes >= LEAST_RISKY_WORK_MEM)?;
    let connections = setting.connection_limit.unwrap_or(max_connections).min(max_connections);
    let total = bytes.saturating_mul(connections);
    if total <= memory.saturating_mul(OVERCOMMIT) {
        return None;
    }
    let [each, total, guess] = [bytes, total, memory].map(readable_bytes);
    Some(Finding {
        severity: Severity::Warning,
        finding: format!(
            "work_mem is {each}{}: one sort in each of {connections} connections could take {total}, \
             and the cache settings suggest {guess} of memory",
            place(setting)
        ),
        evidence: evidence(setting),
        fix: change_sql(setting, &format!("'{}MB'", (memory / connections / MEGABYTE).max(4))),
        size: 0,
        is_standing_risk: true,
        ..Finding::default()
    })
}

fn pending_restart(settings: &[RiskySetting]) -> Option<Finding> {
    let names: Vec<&str> = settings.iter().filter(|it| it.pending_restart).map(|it| it.name.as_str()).collect();
    (!names.is_empty()).then(|| Finding {
        severity: Severity::Warning,
        finding: format!("The next restart, planned or not, will change {}", names.join(", ")),
        evidence: json!({"settings": names}),
        fix: comment("check the new values in pg_file_settings; then restart at a quiet time, or take them back"),
        size: i64::MIN + 1,
        is_standing_risk: true,
        ..Finding::default()
    })
}

fn place(setting: &RiskySetting) -> String {
    match (&setting.table, &setting.role, &setting.database) {
        (Some(table), ..) => format!(" for {table}"),
        (_, Some(role), Some(database)) => format!(" for the role {role} in {database}"),
        (_, Some(role), None) => format!(" for the role {role}"),
        (_, None, Some(database)) => format!(" for the database {database}"),
        _ => String::new(),
    }
}

fn evidence(setting: &RiskySetting) -> Value {
    json!({"setting": setting.name, "value": setting.value})
}

fn change_sql(setting: &RiskySetting, value: &str) -> String {
    let (name, table) = (&setting.name, setting.table.as_deref().unwrap_or_default());
    let owner = match (setting.scope, &setting.role, &setting.database) {
        (SettingScope::Server, ..) => {
            return format!(
                "ALTER SYSTEM SET {name} = {value}; SELECT pg_reload_conf(); -- or in a managed service's parameters"
            );
        }
        (SettingScope::Table, ..) => return format!("ALTER TABLE {table} RESET ({name});"),
        (SettingScope::MaterializedView, ..) => return format!("ALTER MATERIALIZED VIEW {table} RESET ({name});"),
        (_, Some(role), Some(database)) => format!("ROLE {role} IN DATABASE {database}"),
        (_, Some(role), None) => format!("ROLE {role}"),
        (_, None, Some(database)) => format!("DATABASE {database}"),
        (_, None, None) => "ROLE ALL".to_owned(),
    };
    format!("ALTER {owner} RESET {name}; -- open sessions keep the old value")
}
