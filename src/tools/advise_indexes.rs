use super::shared::arguments::{PARAMS, SQL};
use super::{Call, Effect, Tool, explain};
use crate::analysis::plan::Node;
use crate::analysis::plan::candidates::{self, IndexCandidate, ScannedTable};
use crate::catalog::hypothetical::HypoPg;
use crate::catalog::relations::{self, Relation, Relations};
use crate::catalog::structure;
use crate::db::{Param, Session, Transaction};
use crate::error::Result;
use crate::sql::guard::Statement;
use crate::sql::names::qualified;
use serde_json::{Value, json};

pub const TOOL: Tool = Tool {
    name: "pg_advise_indexes",
    description: "Suggest indexes for a slow statement, costed with HypoPG where it is installed. Builds nothing.",
    effect: Effect::Reads,
    arguments: &[SQL, PARAMS],
    handler,
};

const MAX_CANDIDATES: usize = 20;
/// An index slows every write, so the advice as a whole must bring the cost down to this share…
const WORTHWHILE_COST: f64 = 0.7;
/// …and leaving any one index out must raise it by this factor.
const NEEDED_FACTOR: f64 = 1.15;

/// A candidate for one table.
struct Proposal {
    table: Relation,
    candidate: IndexCandidate,
    /// What the plan scans: the table itself, or some of its partitions.
    scanned: Vec<String>,
}

/// Plans the statement as if some of the proposals were built.
struct Trial<'a, 's> {
    transaction: &'a mut Transaction<'s>,
    hypopg: HypoPg,
    explain: &'a Statement,
    params: &'a [Param],
}

fn handler(call: &Call, session: &mut Session) -> Result<Value> {
    let (statement, params) = (explain::statement(call, "FORMAT JSON, VERBOSE")?, call.arguments.params());
    let transaction = &mut session.read()?;
    let plan = explain::parse(&transaction.report(&statement, &params)?)?;
    let cost_before = Node::root(&plan).cost();
    let proposals = propose(transaction, &plan)?;
    let (mut verified, mut unmodelled, mut cost_after) = (Vec::new(), proposals.iter().collect(), None);
    let hypopg = HypoPg::find(transaction)?;
    let has_hypopg = hypopg.is_some();
    if let Some(hypopg) = hypopg {
        let mut trial = Trial { transaction, hypopg, explain: &statement, params: &params };
        let cost;
        (verified, unmodelled, cost) = trial.choose(&proposals, cost_before)?;
        cost_after = Some(cost);
    }

    let is_served = |proposal: &Proposal| verified.iter().any(|chosen| chosen.table.oid == proposal.table.oid);
    let unverified = unmodelled.into_iter().filter(|proposal| proposal.candidate.promising && !is_served(proposal));
    let advice = verified
        .iter()
        .map(|proposal| proposal.to_json(true))
        .chain(unverified.map(|proposal| proposal.to_json(false)));
    let indexes: Vec<Value> = advice.collect();
    let note = match indexes.iter().any(|index| index["verified"] == false) {
        _ if indexes.is_empty() => {
            Some("No new index would help much. pg_explain with analyze shows where the time goes.")
        }
        true if has_hypopg => Some("HypoPG cannot model the unverified ones, and cost_after leaves them out."),
        true => {
            Some("Unverified: these follow from the plan's estimates. CREATE EXTENSION hypopg lets them be costed.")
        }
        false => None,
    };
    let mut result = json!({"indexes": indexes, "cost_before": cost_before, "cost_after": cost_after});
    if let Some(note) = note {
        result["note"] = note.into();
    }
    Ok(result)
}

fn propose(transaction: &mut Transaction, plan: &Value) -> Result<Vec<Proposal>> {
    let all = Relations::load(transaction)?;
    let mut proposals: Vec<Proposal> = Vec::new();
    for scan in candidates::scans(plan) {
        let Some(scanned) = relations::find(transaction, Some(scan.schema), scan.table)? else { continue };
        let Some(root) = all.get(scanned.oid) else { continue };
        let table = ScannedTable {
            rows: relations::size(transaction, &scanned)?
                .estimated_rows
                .filter(|rows| *rows > 0)
                .map(|rows| rows as f64),
            indexes: &structure::indexes(transaction, &[scanned.oid])?,
            distinct_ranks: &structure::distinct_ranks(transaction, &scanned)?,
        };
        let name = qualified(scan.schema, scan.table);
        for candidate in candidates::candidates(&scan, &table) {
            let known = proposals
                .iter()
                .position(|each| each.table.oid == root.oid && each.candidate.definition == candidate.definition);
            match known.map(|at| &mut proposals[at]) {
                Some(known) => {
                    known.candidate.promising |= candidate.promising;
                    known.scanned.extend((!known.scanned.contains(&name)).then(|| name.clone()));
                }
                None => proposals.push(Proposal { table: root.clone(), candidate, scanned: vec![name.clone()] }),
            }
        }
    }
    proposals.sort_by_key(|proposal| !proposal.candidate.promising);
    proposals.truncate(MAX_CANDIDATES);
    Ok(proposals)
}

impl Trial<'_, '_> {
    /// Starts from all the proposals, since some help only together, and drops each that is not needed.
    /// Returns those chosen, those that HypoPG cannot model, and the cost with the former.
    fn choose<'p>(
        &mut self,
        proposals: &'p [Proposal],
        cost_before: f64,
    ) -> Result<(Vec<&'p Proposal>, Vec<&'p Proposal>, f64)> {
        let (mut chosen, mut unmodelled) = (Vec::new(), Vec::new());
        for proposal in proposals {
            if self.imagine(proposal)? { chosen.push(proposal) } else { unmodelled.push(proposal) }
        }
        let mut cost = self.cost_with(&chosen)?;
        let best = cost;
        for at in (0..chosen.len()).rev() {
            let others = [&chosen[..at], &chosen[at + 1..]].concat();
            let cost_without = self.cost_with(&others)?;
            if cost_without < best * NEEDED_FACTOR {
                (chosen, cost) = (others, cost_without);
            }
        }
        self.hypopg.reset(self.transaction)?;
        Ok(if cost <= cost_before * WORTHWHILE_COST {
            (chosen, unmodelled, cost)
        } else {
            (Vec::new(), unmodelled, cost_before)
        })
    }

    fn cost_with(&mut self, proposals: &[&Proposal]) -> Result<f64> {
        self.hypopg.reset(self.transaction)?;
        for proposal in proposals {
            self.imagine(proposal)?;
        }
        Ok(Node::root(&explain::parse(&self.transaction.report(self.explain, self.params)?)?).cost())
    }

    fn imagine(&mut self, proposal: &Proposal) -> Result<bool> {
        let create = |table: &String| format!("CREATE INDEX ON {table} {}", proposal.candidate.definition);
        self.hypopg.create(self.transaction, &proposal.scanned.iter().map(create).collect::<Vec<_>>().join(";"))
    }
}

impl Proposal {
    fn to_json(&self, verified: bool) -> Value {
        // A partitioned table cannot be indexed concurrently.
        let concurrently = if self.table.kind == 'p' { "" } else { "CONCURRENTLY " };
        let table = qualified(&self.table.schema, &self.table.name);
        json!({
            "create": format!("CREATE INDEX {concurrently}ON {table} {}", self.candidate.definition),
            "serves": self.candidate.serves,
            "verified": verified,
        })
    }
}
