//! Advice for the dearest statements in pg_stat_statements. They are planned and never run.

use crate::analysis::plan::proposals::{Proposal, Proposals};
use crate::analysis::plan::{Node, candidates};
use crate::catalog::health::{StatementStatistics, dearest_statements};
use crate::catalog::indexing::IndexingFacts;
use crate::db::Transaction;
use crate::error::{Error, Result};
use crate::rows::prefix;
use crate::tools::shared::planning::Explained;
use serde_json::{Value, json};

use super::trial::WORTHWHILE_COST;

const MAX_STATEMENTS: usize = 20;
const MAX_INDEXES: usize = 5;
const EXAMPLE_CHARS: usize = 160;
/// An index for statements that take less of the workload's time is not worth having.
const LEAST_SHARE: f64 = 0.001;
/// A rough price of one more index entry for a row that is written.
const UPKEEP_MS_PER_ROW: f64 = 0.01;

const ESTIMATES: &str = "From generic plans under this connection's search path. statements_ms is what the served \
                         statements took; saves_ms, with HypoPG only, is the planner's estimate of the part saved.";
const SKIPPED: &str = "Skipped statements need another role, search path or temporary table, or cannot be planned \
                       without values: pass one as sql to see why.";
const HIDDEN: &str = "Other roles' statements are hidden; GRANT pg_read_all_stats to this role.";

struct Planned<'a> {
    statistics: &'a StatementStatistics,
    plan: Value,
}

struct Advice<'a> {
    proposal: Proposal<'a>,
    /// Positions of the statements that it serves.
    served: Vec<usize>,
    /// None if it was not costed.
    saves_ms: Option<f64>,
}

pub fn advise(transaction: &mut Transaction) -> Result<Value> {
    if transaction.facts().version < 120000 {
        return Err(Error::arguments("Advice for the workload needs PostgreSQL 12.").hint("Give sql and params."));
    }
    let (statements, sees_all) = dearest_statements(transaction)?;
    let (mut planned, mut skipped) = (Vec::new(), 0);
    for statistics in statements.iter().take(MAX_STATEMENTS) {
        match plan(transaction, statistics)? {
            Some(plan) => planned.push(Planned { statistics, plan }),
            None => skipped += 1,
        }
    }
    let scans: Vec<_> = planned.iter().flat_map(|statement| candidates::scans(&statement.plan)).collect();
    let tables = scans.iter().map(|scan| (scan.schema, scan.table)).collect();
    let facts = IndexingFacts::load(transaction, &tables, &candidates::mentioned_names(&scans))?;
    let mut advised = gather(&planned, &facts);
    cost(transaction, &facts, &planned, &mut advised)?;

    let workload_ms: i64 = planned.iter().map(|statement| statement.statistics.total_ms).sum();
    let mut ranked = Vec::new();
    let mut not_worth_writes = 0;
    for advice in advised.iter().filter(|advice| !advice.served.is_empty()) {
        let statements_ms: i64 = advice.served.iter().map(|&at| planned[at].statistics.total_ms).sum();
        if (statements_ms as f64) < LEAST_SHARE * workload_ms as f64 {
            continue;
        }
        let written = rows_written(&planned, &advice.proposal);
        let gain = advice.saves_ms.unwrap_or(statements_ms as f64) - written as f64 * UPKEEP_MS_PER_ROW;
        if gain < 0.0 {
            not_worth_writes += 1;
            continue;
        }
        let mut item = super::advice(&advice.proposal, advice.saves_ms.is_some());
        item["statements"] = advice.served.len().into();
        item["statements_ms"] = statements_ms.into();
        item["dearest"] = prefix(&planned[advice.served[0]].statistics.query, EXAMPLE_CHARS).into();
        if let Some(saves_ms) = advice.saves_ms {
            item["saves_ms"] = (saves_ms.round() as i64).into();
        }
        if written > 0 {
            item["rows_written"] = written.into();
        }
        ranked.push((gain, item));
    }
    ranked.sort_by(|one, other| other.0.total_cmp(&one.0));
    let more = ranked.len().saturating_sub(MAX_INDEXES);
    let indexes: Vec<Value> = ranked.into_iter().take(MAX_INDEXES).map(|(_, item)| item).collect();

    let mut notes = vec![match (planned.is_empty(), indexes.is_empty()) {
        (true, _) => "There is no statement to plan.",
        (false, true) => "No index was found for the planned statements.",
        (false, false) => ESTIMATES,
    }];
    notes.extend((skipped > 0).then_some(SKIPPED));
    notes.extend((!sees_all).then_some(HIDDEN));
    let mut result = json!({"indexes": indexes, "planned": planned.len(), "note": notes.join(" ")});
    for (name, count) in [("skipped", skipped), ("not_worth_writes", not_worth_writes), ("more_indexes", more)] {
        if count > 0 {
            result[name] = count.into();
        }
    }
    Ok(result)
}

/// None if the guard or the server refuses it. Its locks are freed either way.
fn plan(transaction: &mut Transaction, statement: &StatementStatistics) -> Result<Option<Value>> {
    let explained = Explained::new(&statement.query, Vec::new(), "FORMAT JSON, VERBOSE", &transaction.limits());
    let Ok(explained) = explained else { return Ok(None) };
    let planned = transaction.tentatively(|transaction| {
        match explained.planner(transaction).and_then(|mut planner| planner.json(transaction)) {
            // Each statement on a locked table would wait in turn, and the advice would leave them all out.
            Err(error) if error.is_lock_timeout() => Ok(Err(error)),
            plan => plan.map(Ok),
        }
    });
    planned?.transpose()
}

/// Each statement's promising indexes. One that is the start of another gives way to it.
fn gather<'a>(planned: &[Planned], facts: &'a IndexingFacts) -> Vec<Advice<'a>> {
    let mut wanted = Vec::new();
    for (at, statement) in planned.iter().enumerate() {
        let proposals = Proposals::gather(&candidates::scans(&statement.plan), facts).list;
        wanted.extend(proposals.into_iter().filter(|it| it.candidate.promising).map(|proposal| (at, proposal)));
    }
    wanted.sort_by_key(|(_, proposal)| std::cmp::Reverse(proposal.candidate.definition.len()));
    let mut advised: Vec<Advice> = Vec::new();
    for (at, proposal) in wanted {
        match advised.iter_mut().find(|advice| advice.proposal.covers(&proposal)) {
            Some(advice) => {
                advice.proposal.absorb(proposal);
                advice.served.push(at);
                advice.served.sort();
                advice.served.dedup();
            }
            None => advised.push(Advice { proposal, served: vec![at], saves_ms: None }),
        }
    }
    advised
}

/// With HypoPG, a B-tree serves only the statements whose plans use it and become much cheaper.
fn cost(transaction: &mut Transaction, facts: &IndexingFacts, planned: &[Planned], all: &mut [Advice]) -> Result<()> {
    let Some(hypopg) = &facts.hypopg else { return Ok(()) };
    let mut btrees: Vec<&mut Advice> = all.iter_mut().filter(|advice| advice.proposal.candidate.is_btree()).collect();
    let creates: Vec<String> = btrees.iter().map(|advice| advice.proposal.create_on_scanned()).collect();
    let Some(names) = hypopg.imagine(transaction, &creates)? else { return Ok(()) };
    let mut affected = std::collections::BTreeSet::new();
    for advice in &mut btrees {
        affected.extend(advice.served.drain(..));
        advice.saves_ms = Some(0.0);
    }
    for at in affected {
        let Some(after) = plan(transaction, planned[at].statistics)? else { continue };
        let share_left = Node::root(&after).cost() / Node::root(&planned[at].plan).cost();
        if share_left > WORTHWHILE_COST {
            continue;
        }
        let read = Node::root(&after).index_names();
        let is_used = |index: &usize| names[*index].iter().any(|name| read.contains(&name.as_str()));
        let used: Vec<usize> = (0..names.len()).filter(is_used).collect();
        for &index in &used {
            let saved = planned[at].statistics.total_ms as f64 * (1.0 - share_left) / used.len() as f64;
            btrees[index].served.push(at);
            *btrees[index].saves_ms.get_or_insert(0.0) += saved;
        }
    }
    hypopg.imagine(transaction, &[]).map(drop)
}

/// Counted from the same statements as the savings, so that both cover the same period.
fn rows_written(planned: &[Planned], proposal: &Proposal) -> i64 {
    let writes_to_it = |node: Node| {
        matches!(node.text("Operation"), Some("Insert" | "Update" | "Merge"))
            && node
                .text("Schema")
                .zip(node.text("Relation Name"))
                .is_some_and(|(schema, name)| proposal.is_on(schema, name))
    };
    let writers = planned.iter().filter(|statement| Node::root(&statement.plan).all().into_iter().any(writes_to_it));
    writers.map(|statement| statement.statistics.rows).sum()
}
