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
const CONDITION_CHARS: usize = 200;

/// These nodes report no rows, or count them in another way than they estimate them. Text plans name a
/// ModifyTable node after its statement.
const NODES_WITHOUT_ROW_COUNTS: &[&str] =
    &["BitmapAnd", "BitmapOr", "ModifyTable", "Insert on", "Update on", "Delete on"];

#[derive(Serialize)]
pub struct PlanFinding {
    kind: FindingKind,
    node: String,
    /// Tells the node from others of the same name.
    #[serde(skip_serializing_if = "Option::is_none")]
    which: Option<String>,
    finding: String,
    /// Orders the findings of one kind.
    #[serde(skip)]
    size: f64,
}

/// Findings are listed in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
enum FindingKind {
    Time,
    Cost,
    Spill,
    Filter,
    Estimate,
}

/// What a node's ancestors mean for its numbers.
#[derive(Clone, Copy)]
struct Context {
    /// How many processes run the node side by side. The plan counts each of them as a loop.
    processes: f64,
    /// An ancestor may stop reading early, so fewer rows than estimated prove nothing.
    may_stop_early: bool,
}

struct PlanInspection<'a> {
    root: Node<'a>,
    findings: Vec<PlanFinding>,
    /// The plan has measured times. Without them, estimated costs stand in.
    is_timed: bool,
    /// The milliseconds or the cost that each node's share is taken of.
    total: f64,
}

pub fn findings(plan: &Value) -> Vec<PlanFinding> {
    let root = Node::root(plan);
    let is_timed = root.number("Actual Total Time").is_some();
    // The root's cost decides, since under a LIMIT the whole is cheap though its parts look expensive.
    if !is_timed && root.cost() < LEAST_COST {
        return Vec::new();
    }
    let context = Context { processes: 1.0, may_stop_early: false };
    let total = if is_timed { milliseconds(root, context) } else { highest_cost(root) };
    let mut inspection = PlanInspection { root, findings: Vec::new(), is_timed, total };
    inspection.visit(root, context);
    largest_of_each_kind(inspection.findings)
}

fn largest_of_each_kind(mut findings: Vec<PlanFinding>) -> Vec<PlanFinding> {
    findings.sort_by(|a, b| a.kind.cmp(&b.kind).then(b.size.total_cmp(&a.size)));
    let mut kept: Vec<PlanFinding> = Vec::new();
    for finding in findings {
        if kept.iter().filter(|earlier| earlier.kind == finding.kind).count() < MAX_OF_A_KIND {
            kept.push(finding);
        }
    }
    kept
}

impl PlanInspection<'_> {
    /// Returns whether the node, or one below it, was badly estimated.
    fn visit(&mut self, node: Node, context: Context) -> bool {
        let mut spent_below = 0.0;
        let mut is_misestimated_below = false;
        for child in node.children() {
            let child_context = context.below(node, child);
            spent_below += self.spent(child, child_context);
            is_misestimated_below |= self.visit(child, child_context);
        }
        self.check_share(node, self.spent(node, context) - spent_below);
        self.check_filter(node, "Filter", "Rows Removed by Filter");
        self.check_filter(node, "Join Filter", "Rows Removed by Join Filter");
        self.check_spill(node);
        // A bad estimate is reported where it starts, not in every node that inherits it.
        if is_misestimated_below {
            return true;
        }
        self.check_estimate(node, context)
    }

    /// The milliseconds or the cost of the node, including everything below it.
    fn spent(&self, node: Node, context: Context) -> f64 {
        if self.is_timed { milliseconds(node, context) } else { node.cost() }
    }

    /// `own` is what the node spent without its children.
    fn check_share(&mut self, node: Node, own: f64) {
        let share = (own / self.total).min(1.0);
        if share < HOT_SHARE {
            return;
        }
        let percent = (share * 100.0).round();
        if !self.is_timed {
            let text = format!("Makes {percent}% of the estimated cost; analyze measures it.");
            self.add(FindingKind::Cost, node, share, text);
        } else if self.total >= LEAST_MILLISECONDS {
            let repeats = if loops(node) >= 100.0 { format!(", over {} loops", loops(node)) } else { String::new() };
            self.add(FindingKind::Time, node, share, format!("Takes {percent}% of the time ({own:.1} ms{repeats})."));
        }
    }

    fn check_filter(&mut self, node: Node, condition_name: &str, counter_name: &str) {
        let discarded = node.number(counter_name).unwrap_or(0.0) * loops(node);
        let read = discarded + node.number("Actual Rows").unwrap_or(0.0) * loops(node);
        if discarded < LEAST_DISCARDED_ROWS || discarded / read < DISCARDED_SHARE {
            return;
        }
        let condition = cut(node.text(condition_name).unwrap_or_default(), CONDITION_CHARS);
        let text =
            format!("{condition} discards {discarded:.0} of {read:.0} rows. pg_advise_indexes may find an index.");
        self.add(FindingKind::Filter, node, discarded, text);
    }

    fn check_spill(&mut self, node: Node) {
        let kilobytes = node.workers().map(kilobytes_on_disk).sum::<f64>() + kilobytes_on_disk(node);
        let batches = node.number("Hash Batches").unwrap_or(1.0);
        let lossy_blocks = node.number("Lossy Heap Blocks").unwrap_or(0.0);
        let problem = if kilobytes > 0.0 {
            format!("Spills {kilobytes} kB to disk")
        } else if batches > 1.0 {
            format!("Spills to disk in {batches} batches")
        } else if lossy_blocks > 0.0 {
            format!("Outgrows memory and rechecks {lossy_blocks} whole pages")
        } else {
            return;
        };
        let text = format!("{problem}. Raise work_mem, or give it fewer or narrower rows.");
        self.add(FindingKind::Spill, node, kilobytes + batches, text);
    }

    /// Returns whether the node was badly estimated.
    fn check_estimate(&mut self, node: Node, context: Context) -> bool {
        let (Some(expected), Some(actual)) = (node.number("Plan Rows"), node.number("Actual Rows")) else {
            return false;
        };
        if loops(node) <= 0.0 || NODES_WITHOUT_ROW_COUNTS.iter().any(|kind| node.kind().starts_with(kind)) {
            return false;
        }
        if context.may_stop_early && actual <= expected {
            return false;
        }
        let larger = actual.max(expected);
        let factor = larger / actual.min(expected).max(1.0);
        if factor < ESTIMATE_FACTOR || larger < LEAST_MISESTIMATED_ROWS {
            return false;
        }
        let text =
            format!("Estimated {expected} rows, got {actual}. Run ANALYZE; correlated columns need CREATE STATISTICS.");
        self.add(FindingKind::Estimate, node, factor, text);
        true
    }

    fn add(&mut self, kind: FindingKind, node: Node, size: f64, finding: String) {
        self.findings.push(PlanFinding {
            kind,
            node: title(node),
            which: distinguishing_mark(self.root, node),
            finding,
            size,
        });
    }
}

fn subject(node: Node<'_>) -> Option<&str> {
    node.text("Relation Name").or(node.text("Index Name")).or(node.text("CTE Name"))
}

fn title(node: Node) -> String {
    match subject(node) {
        Some(name) => format!("{} on {name}", node.kind()),
        None => node.kind().to_owned(),
    }
}

/// What tells this node from others with the same title, or None if there are none. It gives the cost, because that
/// can still be found in a plan that was cut.
fn distinguishing_mark(root: Node, node: Node) -> Option<String> {
    let mut alike = root.all();
    alike.retain(|other| other.kind() == node.kind() && subject(*other) == subject(node));
    let position = alike.iter().position(|other| std::ptr::eq(other.0, node.0)).filter(|_| alike.len() > 1)?;
    let mut text = format!("{} of {} from the top, total cost {:.2}", position + 1, alike.len(), node.cost());
    if let Some(condition) = node.text("Hash Cond").or(node.text("Merge Cond")) {
        text += &format!(", on {}", cut(condition, CONDITION_CHARS));
    }
    Some(text)
}

impl Context {
    /// The context of `child`, where `self` is that of its `parent`.
    fn below(self, parent: Node, child: Node) -> Self {
        let mut context = self;
        if parent.kind().starts_with("Gather") && loops(parent) > 0.0 {
            context.processes = (loops(child) / loops(parent)).max(1.0);
        }
        if may_stop_reading(parent, child) {
            context.may_stop_early = true;
        } else if reads_all_input(parent) {
            context.may_stop_early = false;
        }
        context
    }
}

fn may_stop_reading(parent: Node, child: Node) -> bool {
    // A text plan has the join type in the node's name, and a JSON plan has it apart.
    let title = format!("{} {}", parent.kind(), parent.text("Join Type").unwrap_or_default());
    let is_subquery = child.text("Parent Relationship").is_some_and(|relationship| relationship.ends_with("Plan"));
    is_subquery || ["Limit", "Merge", "Semi", "Anti"].iter().any(|word| title.contains(word))
}

/// Such a node reads all its input, even if a LIMIT above it takes little of its output.
fn reads_all_input(node: Node) -> bool {
    let kind = node.kind();
    kind == "Hash" || kind.starts_with("Sort") || kind.contains("Aggregate")
}

fn milliseconds(node: Node, context: Context) -> f64 {
    node.number("Actual Total Time").unwrap_or(0.0) * loops(node) / context.processes
}

/// The highest cost in the plan. That is not always the root's, since a LIMIT costs less than the node below it.
fn highest_cost(root: Node) -> f64 {
    root.all().into_iter().map(Node::cost).fold(0.0, f64::max)
}

fn kilobytes_on_disk(node: Node) -> f64 {
    let name = if node.text("Sort Space Type") == Some("Disk") { "Sort Space Used" } else { "Disk Usage" };
    node.number(name).unwrap_or(0.0)
}

fn loops(node: Node) -> f64 {
    node.number("Actual Loops").unwrap_or(0.0)
}
