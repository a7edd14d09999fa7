//! What stands out in a plan: where the time goes, bad estimates, wasteful filters and spills to disk.

use super::Node;
use crate::rows::cut;
use serde::Serialize;
use serde_json::Value;

const MAX_OF_A_KIND: usize = 3;
const HOT_SHARE: f64 = 0.2;
/// Below these a whole plan is too cheap for any part of it to matter.
const LEAST_MILLISECONDS: f64 = 1.0;
const LEAST_COST: f64 = 100.0;
const ESTIMATE_FACTOR: f64 = 10.0;
const LEAST_MISESTIMATED_ROWS: f64 = 100.0;
const DISCARDED_SHARE: f64 = 0.9;
const LEAST_DISCARDED_ROWS: f64 = 1000.0;

#[derive(Serialize)]
pub struct Finding {
    kind: &'static str,
    node: String,
    finding: String,
    /// Orders the findings of one kind.
    #[serde(skip)]
    size: f64,
}

/// What a node's ancestors mean for its numbers.
#[derive(Clone, Copy)]
struct Context {
    /// Processes that run it side by side, each counted as a loop.
    processes: f64,
    /// An ancestor may stop reading early, so fewer rows than estimated prove nothing.
    may_stop_early: bool,
}

struct Review {
    findings: Vec<Finding>,
    timed: bool,
    total: f64,
}

pub fn findings(plan: &Value) -> Vec<Finding> {
    let root = Node::root(plan);
    let context = Context { processes: 1.0, may_stop_early: false };
    let timed = root.number("Actual Total Time").is_some();
    let mut review = Review { findings: Vec::new(), timed, total: 0.0 };
    review.total =
        root.all().iter().filter(|_| !timed).map(|node| node.cost()).fold(review.spent(root, context), f64::max);
    review.visit(root, context);
    // Under a LIMIT the whole is cheap though its parts look dear.
    if !timed && root.cost() < LEAST_COST {
        review.findings.clear();
    }

    let mut findings = review.findings;
    let rank = |finding: &Finding| {
        ["time", "cost", "spill", "filter", "estimate"].iter().position(|kind| *kind == finding.kind)
    };
    findings.sort_by(|a, b| rank(a).cmp(&rank(b)).then(b.size.total_cmp(&a.size)));
    let keep: Vec<bool> = (0..findings.len())
        .map(|at| at < MAX_OF_A_KIND || findings[at - MAX_OF_A_KIND].kind != findings[at].kind)
        .collect();
    findings.into_iter().zip(keep).filter_map(|(finding, keep)| keep.then_some(finding)).collect()
}

impl Review {
    /// Returns whether the node, or one below it, was badly estimated.
    fn visit(&mut self, node: Node, context: Context) -> bool {
        let (mut spent_below, mut misestimated_below) = (0.0, false);
        for child in node.children() {
            let context = context.below(node, child);
            spent_below += self.spent(child, context);
            misestimated_below |= self.visit(child, context);
        }
        self.check_share(node, self.spent(node, context) - spent_below);
        self.check_filters(node);
        self.check_spill(node);
        // An error is reported where it starts, not in every node that inherits it.
        misestimated_below || self.check_estimate(node, context)
    }

    /// Milliseconds or cost, with everything below the node.
    fn spent(&self, node: Node, context: Context) -> f64 {
        match self.timed {
            true => node.number("Actual Total Time").unwrap_or(0.0) * loops(node) / context.processes,
            false => node.cost(),
        }
    }

    fn check_share(&mut self, node: Node, own: f64) {
        let share = (own / self.total).min(1.0);
        let percent = (share * 100.0).round();
        if share >= HOT_SHARE && self.timed && self.total >= LEAST_MILLISECONDS {
            let repeats = if loops(node) >= 100.0 { format!(", over {} loops", loops(node)) } else { String::new() };
            self.note("time", node, share, format!("Takes {percent}% of the time ({own:.1} ms{repeats})."));
        } else if share >= HOT_SHARE && !self.timed {
            self.note("cost", node, share, format!("Makes {percent}% of the estimated cost; analyze measures it."));
        }
    }

    fn check_filters(&mut self, node: Node) {
        for (counter, condition) in
            [("Rows Removed by Filter", "Filter"), ("Rows Removed by Join Filter", "Join Filter")]
        {
            let discarded = node.number(counter).unwrap_or(0.0) * loops(node);
            let read = discarded + node.number("Actual Rows").unwrap_or(0.0) * loops(node);
            if discarded >= LEAST_DISCARDED_ROWS && discarded / read >= DISCARDED_SHARE {
                let condition = cut(node.text(condition).unwrap_or_default(), 200);
                let text = format!(
                    "{condition} discards {discarded:.0} of {read:.0} rows. pg_advise_indexes may find an index."
                );
                self.note("filter", node, discarded, text);
            }
        }
    }

    fn check_spill(&mut self, node: Node) {
        let workers = node.0["Workers"].as_array().into_iter().flatten().map(Node);
        let on_disk = |part: Node| match part.text("Sort Space Type") {
            Some("Disk") => part.number("Sort Space Used"),
            _ => part.number("Disk Usage"),
        };
        let kilobytes: f64 = workers.chain([node]).filter_map(on_disk).sum();
        let batches = node.number("Hash Batches").unwrap_or(1.0);
        let lossy_blocks = node.number("Lossy Heap Blocks").unwrap_or(0.0);
        let what = match () {
            () if kilobytes > 0.0 => format!("Spills {kilobytes} kB to disk"),
            () if batches > 1.0 => format!("Spills to disk in {batches} batches"),
            () if lossy_blocks > 0.0 => format!("Outgrows memory and rechecks {lossy_blocks} whole pages"),
            () => return,
        };
        self.note(
            "spill",
            node,
            kilobytes + batches,
            format!("{what}. Raise work_mem, or give it fewer or narrower rows."),
        );
    }

    fn check_estimate(&mut self, node: Node, context: Context) -> bool {
        let (Some(expected), Some(actual)) = (node.number("Plan Rows"), node.number("Actual Rows")) else {
            return false;
        };
        let factor = actual.max(expected) / actual.min(expected).max(1.0);
        // These report no rows, or count them in another way than they estimate them.
        let is_exempt = ["BitmapAnd", "BitmapOr", "ModifyTable", "Insert on", "Update on", "Delete on"]
            .iter()
            .any(|kind| node.kind().starts_with(kind));
        let is_bad = factor >= ESTIMATE_FACTOR && actual.max(expected) >= LEAST_MISESTIMATED_ROWS && loops(node) > 0.0;
        let is_bad = is_bad && !is_exempt && (actual > expected || !context.may_stop_early);
        if is_bad {
            let text = format!(
                "Estimated {expected} rows, got {actual}. Run ANALYZE; correlated columns need CREATE STATISTICS."
            );
            self.note("estimate", node, factor, text);
        }
        is_bad
    }

    fn note(&mut self, kind: &'static str, node: Node, size: f64, finding: String) {
        let on = node.text("Relation Name").or(node.text("Index Name")).or(node.text("CTE Name"));
        let node = on.map_or_else(|| node.kind().to_owned(), |name| format!("{} on {name}", node.kind()));
        self.findings.push(Finding { kind, node, finding, size });
    }
}

impl Context {
    fn below(self, parent: Node, child: Node) -> Self {
        let kind = parent.kind();
        let gathers = kind.starts_with("Gather") && loops(parent) > 0.0;
        let reads_all = kind == "Hash" || kind.starts_with("Sort") || kind.contains("Aggregate");
        let join = format!("{kind} {}", parent.text("Join Type").unwrap_or_default());
        let stops = ["Limit", "Merge", "Semi", "Anti"].iter().any(|word| join.contains(word))
            || child.text("Parent Relationship").is_some_and(|relation| relation.ends_with("Plan"));
        // A sort reads all its input, though a LIMIT may take little of its output.
        let may_stop_early = stops || (self.may_stop_early && !reads_all);
        Self {
            processes: if gathers { (loops(child) / loops(parent)).max(1.0) } else { self.processes },
            may_stop_early,
        }
    }
}

fn loops(node: Node) -> f64 {
    node.number("Actual Loops").unwrap_or(0.0)
}
