//! Rows and credentials that are open to many. Closing any of them can lock an application out, so each fix is a
//! comment that names the decision and ends in the statement.

use super::{Finding, Severity, comment};
use crate::catalog::security::{Exposure, ExposureKind as Kind};
use crate::config::MaskPatterns;
use crate::secrets::{ColumnName, is_masked};
use crate::sql::names::{quote_list, quote_name};
use serde_json::json;
use std::collections::BTreeMap;

/// If there are more findings than this of one kind and severity, they are folded into one.
const MAX_SIMILAR_FINDINGS: usize = 10;

pub fn findings(exposures: &[Exposure], masks: &MaskPatterns, version: i64) -> Vec<Finding> {
    let mut groups: BTreeMap<(Kind, Severity), Vec<&Exposure>> = BTreeMap::new();
    for exposure in exposures {
        if exposure.kind != Kind::Credentials || !credentials(exposure, masks).is_empty() {
            groups.entry((exposure.kind, severity(exposure))).or_default().push(exposure);
        }
    }
    let mut findings = Vec::new();
    for mut alike in groups.into_values() {
        alike.sort_by_key(|exposure| (&exposure.object, &exposure.names));
        if alike.len() <= MAX_SIMILAR_FINDINGS {
            findings.extend(alike.iter().map(|exposure| finding(exposure, masks, version)));
            continue;
        }
        let mut folded = finding(alike[0], masks, version);
        let others: Vec<&String> =
            alike[1..].iter().take(2 * MAX_SIMILAR_FINDINGS).map(|exposure| &exposure.object).collect();
        let count: usize = alike.iter().map(|exposure| 1 + exposure.left_out).sum();
        folded.finding += &format!(" There are {} more like it; the fix is for this one.", count - 1);
        folded.evidence["first_others"] = json!(others);
        folded.size = count as i64;
        findings.push(folded);
    }
    findings
}

fn severity(exposure: &Exposure) -> Severity {
    let writes = exposure.commands.iter().flatten().any(|command| command != "SELECT");
    match exposure.kind {
        Kind::Credentials | Kind::OwnClaims => Severity::Critical,
        Kind::IdlePolicies if exposure.roles.is_some() => Severity::Critical,
        Kind::OpenTable | Kind::ForeignTable | Kind::TruePolicy if writes => Severity::Critical,
        // A table that all may read and a SECURITY DEFINER function are often intended.
        Kind::TruePolicy | Kind::Definer => Severity::Info,
        _ => Severity::Warning,
    }
}

fn credentials<'a>(exposure: &'a Exposure, masks: &MaskPatterns) -> Vec<&'a str> {
    let ([schema, table], Some(columns)) = (&exposure.names[..], &exposure.columns) else { return Vec::new() };
    let is_secret = |&(column, is_text_like): &_| is_masked(masks, ColumnName { schema, table, column, is_text_like });
    columns.iter().filter(is_secret).map(|(column, _)| column).collect()
}

fn finding(exposure: &Exposure, masks: &MaskPatterns, version: i64) -> Finding {
    let Exposure { kind, object, .. } = exposure;
    let mut roles: Vec<String> = Vec::new();
    for role in exposure.roles.iter().flatten() {
        roles.push(if role == "public" { "PUBLIC".into() } else { quote_name(role) });
    }
    roles.sort();
    let grantees = roles.join(", ");
    if roles.iter().any(|role| role == "PUBLIC") {
        roles = vec!["PUBLIC".into()];
    }
    let (who, names) = (roles.join(", "), exposure.names.join(", "));
    let commands = exposure.commands.as_deref().unwrap_or_default().join(", ");
    let enable = format!("ALTER TABLE {object} ENABLE ROW LEVEL SECURITY");
    let revoke = format!("REVOKE ALL ON {object} FROM {grantees}");
    let revoke_unless = "Unless they may see all its rows, revoke it from them and any role that they inherit it from";
    let routine = if version >= 110000 { "ROUTINE" } else { "FUNCTION" };
    let (finding, decision, statement) = match kind {
        Kind::OpenTable => (
            format!("{object} has no row security, and {who} may {commands} any row."),
            "Write a policy for each role that needs rows, since only the owner keeps access without one",
            enable,
        ),
        Kind::IdlePolicies => (
            format!("{object} has policies, but its row security is off, so they do nothing."),
            "Check that the policies cover each role that needs rows",
            enable,
        ),
        Kind::TruePolicy => (
            format!("Policy {names} on {object} is always true: {who} may {commands} any row."),
            "Unless that is meant, write a narrower policy",
            format!("DROP POLICY {names} ON {object}"),
        ),
        Kind::TrueCheck => (
            format!("Policy {names} on {object} checks no updated row: {who} may give a row any values, or any owner."),
            "Unless that is meant, write a policy whose WITH CHECK is as narrow as its USING",
            format!("DROP POLICY {names} ON {object}"),
        ),
        Kind::OwnClaims => (
            format!("Policy {names} on {object} trusts user_metadata, which Supabase lets each user write."),
            "Write a policy that reads app_metadata or a table",
            format!("DROP POLICY {names} ON {object}"),
        ),
        Kind::Truncate => (
            format!("{who} may TRUNCATE {object}, which row security does not stop."),
            "Revoke it here and from any role that they inherit it from",
            format!("REVOKE TRUNCATE ON {object} FROM {grantees}"),
        ),
        Kind::ForeignTable => (
            format!("Foreign table {object} cannot have row security, and {who} may {commands} any row."),
            revoke_unless,
            revoke,
        ),
        Kind::UserList => (format!("View {object} lets {who} reach auth.users."), revoke_unless, revoke),
        Kind::View if version >= 150000 => (
            format!("View {object} lets {who} past the row security of {names}."),
            "Unless the view limits rows itself, grant its readers the tables, and do the same to views below it",
            format!("ALTER VIEW {object} SET (security_invoker = true)"),
        ),
        Kind::View | Kind::StoredView => {
            (format!("View {object} lets {who} past the row security of {names}."), revoke_unless, revoke)
        }
        Kind::Definer => (
            format!("{who} may run SECURITY DEFINER {object}, which names {names} and skips its row security."),
            "Read whether it checks its caller. If it does not, and no policy calls it",
            format!("ALTER {routine} {object} SECURITY INVOKER"),
        ),
        Kind::MutablePath => (
            format!("SECURITY DEFINER {object} uses its caller's search path, and {who} may run it."),
            "Qualify the names in its body, or add their schemas before pg_temp",
            format!("ALTER {routine} {object} SET search_path = pg_catalog, pg_temp"),
        ),
        Kind::Credentials => (
            format!("{who} may read {} in every row of {object}.", quote_list(&credentials(exposure, masks))),
            "Revoke it here and from any role that they inherit it from, and afterwards grant the other columns",
            format!("REVOKE SELECT ON {object} FROM {grantees}"),
        ),
    };
    Finding {
        severity: severity(exposure),
        finding,
        evidence: json!({"object": object, "roles": roles}),
        fix: comment(&format!("{decision}. Then run: {statement}")),
        size: 1,
        ..Finding::default()
    }
}
