//! Costs sets of proposed indexes against one or more statements, with HypoPG.

use crate::analysis::plan::Node;
use crate::analysis::plan::proposals::Proposal;
use crate::catalog::hypothetical::HypoPg;
use crate::db::Transaction;
use crate::error::Result;
use crate::tools::shared::planning::Planner;
use std::collections::HashSet;

/// An index slows every write, so the advice as a whole must bring the cost down to this share…
pub const WORTHWHILE_COST: f64 = 0.7;
/// …and leaving any one index out must raise it by this factor.
const NEEDED_FACTOR: f64 = 1.15;
/// Each takes a round trip, and one more for each statement.
const MAX_OMISSIONS: usize = 5;

pub struct Trial<'a, 's, 'p> {
    pub transaction: &'a mut Transaction<'s>,
    pub hypopg: &'a HypoPg,
    pub workload: &'a mut [Weighted<'p>],
}

pub struct Weighted<'p> {
    pub planner: Planner<'p>,
    /// What its cost is multiplied by, such as how often it runs.
    pub weight: f64,
}

/// The indexes that the plans use, and the workload's cost with them.
pub struct Costed<'a> {
    pub used: Vec<&'a Proposal<'a>>,
    pub cost: f64,
}

impl Trial<'_, '_, '_> {
    /// Starts from all the proposals, since some help only together, and drops each that is not needed.
    /// None if HypoPG cannot model them.
    pub fn choose<'a>(&mut self, proposals: &[&'a Proposal<'a>], cost_before: f64) -> Result<Option<Costed<'a>>> {
        let Some(mut chosen) = self.cost_with(proposals)? else { return Ok(None) };
        let best = chosen.cost;
        for omitted in chosen.used.clone().into_iter().rev().take(MAX_OMISSIONS) {
            let mut others = chosen.used.clone();
            others.retain(|other| !std::ptr::eq(*other, omitted));
            if !others.is_empty()
                && let Some(without) = self.cost_with(&others)?
                && without.cost < best * NEEDED_FACTOR
            {
                chosen = without;
            }
        }
        self.hypopg.imagine(self.transaction, &[])?;
        if chosen.cost > cost_before * WORTHWHILE_COST {
            chosen = Costed { used: Vec::new(), cost: cost_before };
        }
        Ok(Some(chosen))
    }

    fn cost_with<'a>(&mut self, proposals: &[&'a Proposal<'a>]) -> Result<Option<Costed<'a>>> {
        let statements: Vec<String> = proposals.iter().map(|proposal| proposal.create_on_scanned()).collect();
        let Some(names) = self.hypopg.imagine(self.transaction, &statements)? else { return Ok(None) };
        let (mut cost, mut used_names) = (0.0, HashSet::new());
        for statement in self.workload.iter_mut() {
            let plan = statement.planner.json(self.transaction)?;
            cost += statement.weight * Node::root(&plan).cost();
            used_names.extend(Node::root(&plan).index_names().into_iter().map(str::to_owned));
        }
        let mut used = Vec::new();
        for (proposal, names) in proposals.iter().zip(names) {
            if names.iter().any(|name| used_names.contains(name)) {
                used.push(*proposal);
            }
        }
        Ok(Some(Costed { used, cost }))
    }
}
