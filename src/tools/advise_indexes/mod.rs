mod trial;
mod workload;

use super::shared::arguments::{PARAMS, Shape, optional};
use super::shared::planning::Explained;
use super::{Call, Effect, Tool};
use crate::analysis::plan::proposals::{Proposal, Proposals};
use crate::analysis::plan::{Node, candidates};
use crate::catalog::indexing::IndexingFacts;
use crate::db::Session;
use crate::error::{Error, Result};
use crate::rows::prefix;
use serde_json::{Value, json};
use trial::{Trial, Weighted};

pub const TOOL: Tool = Tool {
    name: "pg_advise_indexes",
    description: "Suggest indexes for a slow statement, costed with HypoPG where it is installed. Builds nothing.",
    effect: Effect::Reads,
    arguments: &[optional("sql", Shape::Text, "Default: the dearest in pg_stat_statements"), PARAMS],
    handler,
};

const MAX_UNANSWERED: usize = 3;
const CONDITION_CHARS: usize = 120;

const VERIFIED: &str = "verified means only that the planner would use it and estimates a lower cost. It can still be \
                        slower: compare pg_explain with analyze before and after.";
const UNMODELLED: &str = "HypoPG cannot model the unverified ones, and cost_after leaves them out.";
const UNVERIFIED: &str = "Unverified: these follow from the plan's estimates.";
const INSTALL_HYPOPG: &str = "CREATE EXTENSION hypopg lets B-trees be costed.";
const GENERIC: &str = "From a generic plan, which guesses how many rows each $n matches. Typical params tell more.";
const NO_ROWS: &str = "Cannot tell: a null, or a condition that is never true, takes its part out of the plan. Give \
                       typical params, or $n without params.";
const PATTERNS: &str = "Patterns need CREATE EXTENSION pg_trgm, and a citext column written as column::text ILIKE.";
const LEAKPROOF: &str = "Only leakproof tests use one, such as = on a plain text or integer column.";
const NOTHING: &str = "No new index would help much. pg_explain with analyze shows where the time goes.";

fn handler(call: &Call, session: &mut Session) -> Result<Value> {
    if call.arguments.text("sql").is_none() {
        if !call.arguments.list("params").is_empty() {
            return Err(Error::arguments("params needs sql.").hint("Leave both out for advice on the workload."));
        }
        return workload::advise(&mut session.read()?);
    }
    let (sql, params) = (call.arguments.sql(), call.arguments.params());
    let explained = Explained::new(sql, params, "FORMAT JSON, VERBOSE", &call.config.limits)?;
    let transaction = &mut session.read()?;
    let mut planner = explained.planner(transaction)?;
    let plan = planner.json(transaction)?;
    let cost_before = Node::root(&plan).cost();

    let scans = candidates::scans(&plan);
    let tables = scans.iter().map(|scan| (scan.schema, scan.table)).collect();
    let facts = IndexingFacts::load(transaction, &tables, &candidates::mentioned_names(&scans))?;
    let proposals = Proposals::gather(&scans, &facts);

    let mut costed = None;
    if let Some(hypopg) = &facts.hypopg {
        let btrees: Vec<&Proposal> = proposals.list.iter().filter(|proposal| proposal.candidate.is_btree()).collect();
        let workload = &mut [Weighted { planner, weight: 1.0 }];
        costed = Trial { transaction, hypopg, workload }.choose(&btrees, cost_before)?;
    }
    let verified = costed.as_ref().map_or(&[][..], |costed| &costed.used);
    let mut unverified = Vec::new();
    for proposal in proposals.list.iter().filter(|proposal| proposal.candidate.promising) {
        let was_costed = costed.is_some() && proposal.candidate.is_btree();
        if !was_costed && !verified.iter().any(|chosen| chosen.table() == proposal.table()) {
            unverified.push(proposal);
        }
    }

    let mut notes = Vec::new();
    if !verified.is_empty() {
        notes.push(VERIFIED.to_owned());
    }
    if !unverified.is_empty() {
        notes.push(if facts.hypopg.is_some() {
            UNMODELLED.to_owned()
        } else {
            format!("{UNVERIFIED} {INSTALL_HYPOPG}")
        });
    }
    notes.extend(unanswered_note(&proposals.unanswered));
    if let Some(condition) = &proposals.barred {
        notes
            .push(format!("Under row security no index can serve {}. {LEAKPROOF}", prefix(condition, CONDITION_CHARS)));
    }
    if explained.is_generic {
        notes.push(GENERIC.to_owned());
    }
    if notes.is_empty() {
        let has_null = call.arguments.list("params").iter().any(Value::is_null);
        let is_void = Node::root(&plan).has_impossible_condition() || has_null;
        notes.push(if is_void { NO_ROWS } else { NOTHING }.to_owned());
    }

    let mut indexes: Vec<Value> = verified.iter().map(|proposal| advice(proposal, true)).collect();
    indexes.extend(unverified.iter().map(|proposal| advice(proposal, false)));
    let cost_after = costed.map(|costed| costed.cost);
    let mut result = json!({"indexes": indexes, "cost_before": cost_before, "cost_after": cost_after});
    if explained.is_generic {
        result["generic"] = true.into();
    }
    result["note"] = notes.join(" ").into();
    Ok(result)
}

fn advice(proposal: &Proposal, verified: bool) -> Value {
    json!({"create": proposal.create(), "serves": proposal.candidate.serves, "verified": verified})
}

fn unanswered_note(conditions: &[String]) -> Option<String> {
    if conditions.is_empty() {
        return None;
    }
    let shown: Vec<&str> = conditions.iter().take(MAX_UNANSWERED).map(|text| prefix(text, CONDITION_CHARS)).collect();
    let is_pattern = shown.iter().any(|text| text.contains(" ~"));
    let next_step = if is_pattern { PATTERNS } else { "An expression or partial index, or an extension, might." };
    Some(format!("Cannot tell which index would serve {}. {next_step}", shown.join("; ")))
}
