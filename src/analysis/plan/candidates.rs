//! Derives the indexes that might serve a plan's filters, joins and sorts.

use super::Node;
use super::conditions::{Conditions, Key, Reader, Term, Test};
use crate::catalog::structure::Index;
use crate::sql::names::qualified;
use serde_json::Value;
use std::collections::HashMap;

const MAX_COLUMNS: usize = 4;
/// A scan cheaper than this leaves nothing to gain.
const LEAST_SCAN_COST: f64 = 50.0;
/// Past this share of a table's rows, reading all of it is about as quick.
const SELECTIVE_SHARE: f64 = 0.05;
/// What the planner divides a parallel scan's rows by, with its default two workers.
const PARALLEL_DIVISOR: f64 = 2.4;

pub struct Scan<'a> {
    pub schema: &'a str,
    pub table: &'a str,
    node: Node<'a>,
    /// From the root down.
    ancestors: Vec<Node<'a>>,
}

/// What the catalog knows about a scanned table.
pub struct Table<'a> {
    pub rows: Option<f64>,
    pub indexes: &'a [Index],
    pub distinct_ranks: &'a HashMap<String, f64>,
}

#[derive(Clone)]
pub struct Candidate {
    /// What follows the table's name in CREATE INDEX.
    pub definition: String,
    pub serves: &'static str,
    /// The plan's own estimates speak for it. Without HypoPG that is all there is to go on.
    pub promising: bool,
}

pub fn scans(plan: &Value) -> Vec<Scan<'_>> {
    let mut scans = Vec::new();
    let mut pending = vec![(Node::root(plan), Vec::new())];
    while let Some((node, ancestors)) = pending.pop() {
        pending.extend(node.children().rev().map(|child| (child, [ancestors.as_slice(), &[node]].concat())));
        let is_table_scan = ["Seq Scan", "Index Scan", "Index Only Scan", "Bitmap Heap Scan"].contains(&node.kind());
        if let (Some(schema), Some(table)) = (node.text("Schema"), node.text("Relation Name"))
            && is_table_scan
            && node.cost() >= LEAST_SCAN_COST
            && schema != "pg_catalog"
        {
            scans.push(Scan { schema, table, node, ancestors });
        }
    }
    scans
}

/// The likeliest first. Those that an existing index covers are left out.
pub fn candidates(scan: &Scan, table: &Table) -> Vec<Candidate> {
    let aliases = scan.aliases();
    let reader = Reader { aliases: &aliases };
    let mut conditions = Conditions::default();
    let own = ["Filter", "Index Cond", "Recheck Cond"].iter().filter_map(|name| scan.node.text(name));
    let joins =
        scan.ancestors.iter().flat_map(|node| ["Hash Cond", "Merge Cond", "Join Filter"].map(|name| node.text(name)));
    own.for_each(|condition| reader.read(condition, &mut conditions));
    // The scan's own conditions see another table's column as a constant, as in a correlated subquery.
    conditions.terms.iter_mut().filter(|term| term.test == Test::Join).for_each(|term| term.test = Test::Equal);
    joins.flatten().for_each(|condition| reader.read(condition, &mut conditions));

    let parallel = |node: Node| if node.0["Parallel Aware"] == true { PARALLEL_DIVISOR } else { 1.0 };
    let is_few = |node: Node| {
        let rows = node.number("Plan Rows").unwrap_or(f64::MAX) * parallel(scan.node);
        table.rows.is_some_and(|total| rows <= total * SELECTIVE_SHARE)
    };
    let filters_much = is_few(scan.node) && scan.node.text("Filter").is_some();
    let nearest_join =
        scan.ancestors.iter().rev().find(|node| node.kind().contains("Join") || node.kind() == "Nested Loop");
    let joins_few = scan.node.kind() == "Seq Scan" && nearest_join.is_some_and(|join| is_few(*join));

    let used = scan.node.all().into_iter().filter_map(|node| node.text("Index Name"));
    // Old servers quote the name even in JSON.
    let used_indexes = used.map(|name| qualified(scan.schema, name.trim_matches('"'))).collect();
    let builder = Builder { table, used_indexes };
    let terms = conditions.terms.as_slice();
    let keys = |test| builder.keys(terms, test);
    let (equal, filter) = (keys(Test::Equal), builder.filter_keys(terms));
    // Each group is one way to serve the scan; an OR needs an index for every arm.
    let mut groups: Vec<(bool, Vec<Candidate>)> = Vec::new();
    // Reading a whole table in an index's order is hardly quicker than sorting it.
    if let Some((order, is_limited)) = scan.order(&reader).filter(|(_, is_limited)| *is_limited || !equal.is_empty()) {
        groups.push((is_limited, builder.btree(&equal, &order, "filter and sort")));
    }
    groups.push((filters_much, builder.btree(&equal, &filter, "filter")));
    for arms in &conditions.alternatives {
        let arm = |arm: &Vec<Term>| {
            builder.btree(&builder.keys(arm, Test::Equal), &builder.filter_keys(arm), "one arm of an OR")
        };
        groups.push((filters_much, arms.iter().flat_map(arm).collect()));
    }
    groups.extend(keys(Test::Contains).iter().map(|key| (filters_much, builder.gin(key))));
    let join_keys = keys(Test::Join);
    if !join_keys.is_empty() {
        groups.push((joins_few, builder.btree(&[join_keys.as_slice(), &equal].concat(), &filter, "join")));
    }
    groups.extend(join_keys.iter().map(|key| (joins_few, builder.btree(std::slice::from_ref(key), &[], "join"))));

    let best = groups.iter().position(|(likely, group)| *likely && !group.is_empty());
    let flagged = |(index, (_, group)): (usize, (bool, Vec<Candidate>))| {
        group.into_iter().map(move |candidate| Candidate { promising: Some(index) == best, ..candidate })
    };
    groups.into_iter().enumerate().flat_map(flagged).collect()
}

impl Scan<'_> {
    /// A partition is scanned as `payment_3`, while joins and sorts above it say `payment`.
    fn aliases(&self) -> Vec<String> {
        let alias = self.node.text("Alias").unwrap_or(self.table);
        let appended = self.ancestors.last().is_some_and(|parent| parent.kind().contains("Append"));
        let unnumbered = alias.rsplit_once('_').filter(|(_, number)| appended && number.parse::<u32>().is_ok());
        [Some(alias), unnumbered.map(|(alias, _)| alias)].into_iter().flatten().map(str::to_owned).collect()
    }

    /// The order that a sort, min or max above wants these rows in, and whether only the first few are read.
    fn order(&self, reader: &Reader) -> Option<(Vec<Key>, bool)> {
        let consumes_all = |node: &Node| node.kind().ends_with("Sort") || node.kind() == "Aggregate";
        let at = self.ancestors.iter().rposition(consumes_all)?;
        let above = self.ancestors[at];
        if above.kind() == "Aggregate" {
            let extremes: Vec<Key> =
                above.texts("Output").map(|output| reader.extreme(output)).collect::<Option<_>>()?;
            return Some((vec![extremes.first()?.clone()], true));
        }
        let keys: Vec<(Key, String)> =
            above.texts("Sort Key").map(|key| reader.sort_key(key)).collect::<Option<_>>()?;
        // An index is read backwards as easily, so only mixed directions need spelling out.
        let is_uniform = keys.iter().all(|(_, order)| *order == keys[0].1 && !order.contains("NULLS"));
        let spelled = |(key, order): (Key, String)| match is_uniform || order.is_empty() {
            true => key,
            false => key.followed_by(&order),
        };
        let passes_rows_on = |node: &&Node| node.kind().starts_with("Gather") || node.kind() == "Result";
        let is_limited = self.ancestors[..at]
            .iter()
            .rev()
            .find(|node| !passes_rows_on(node))
            .is_some_and(|node| node.kind() == "Limit");
        Some((keys.into_iter().map(spelled).collect(), is_limited))
    }
}

struct Builder<'a> {
    table: &'a Table<'a>,
    used_indexes: Vec<String>,
}

impl Builder<'_> {
    /// The keys under one kind of test, those with the most distinct values first.
    fn keys(&self, terms: &[Term], test: Test) -> Vec<Key> {
        let mut keys = distinct(terms.iter().filter(|term| term.test == test).map(|term| term.key.clone()));
        let rank = |key: &Key| {
            key.column.as_ref().and_then(|column| self.table.distinct_ranks.get(column)).copied().unwrap_or(f64::MAX)
        };
        keys.sort_by(|a, b| rank(b).total_cmp(&rank(a)));
        keys
    }

    /// What follows the equalities: lists, then one range, since a B-tree narrows by nothing after a range.
    fn filter_keys(&self, terms: &[Term]) -> Vec<Key> {
        let pattern = |key: Key| key.followed_by("text_pattern_ops");
        let range = self.keys(terms, Test::Prefix).into_iter().map(pattern).chain(self.keys(terms, Test::Range)).next();
        self.keys(terms, Test::OneOf).into_iter().chain(range).collect()
    }

    /// The `equal` keys may stand in any order, and the `rest` must follow in theirs.
    fn btree(&self, equal: &[Key], rest: &[Key], serves: &'static str) -> Vec<Candidate> {
        let equal = distinct(equal.iter().cloned());
        let keys: Vec<Key> = distinct(equal.iter().chain(rest).cloned()).into_iter().take(MAX_COLUMNS).collect();
        let covers = |index: &Index| {
            // That an index has the right expression, order or operator class shows only in the plan's using it.
            let is_used = self.used_indexes.contains(&index.name);
            let is_at =
                |key: &Key, places: &[Option<String>]| (key.is_plain || is_used) && places.contains(&key.column);
            let leading = index.columns.get(..equal.len().min(keys.len())).unwrap_or_default();
            let pins_one_row = index.unique
                && index.columns.iter().all(|column| equal.iter().any(|key| is_at(key, std::slice::from_ref(column))));
            let in_place = |(at, key): (usize, &Key)| {
                is_at(key, if at < equal.len() { leading } else { index.columns.get(at..=at).unwrap_or_default() })
            };
            pins_one_row || keys.iter().enumerate().all(in_place)
        };
        if keys.is_empty() || self.usable("btree").any(covers) {
            return Vec::new();
        }
        let columns: Vec<&str> = keys.iter().map(|key| key.sql.as_str()).collect();
        vec![Candidate { definition: format!("({})", columns.join(", ")), serves, promising: false }]
    }

    fn gin(&self, key: &Key) -> Vec<Candidate> {
        let is_covered = self.usable("gin").chain(self.usable("gist")).any(|index| index.columns.contains(&key.column));
        let candidate = Candidate {
            definition: format!("USING gin ({})", key.sql),
            serves: "containment filter",
            promising: false,
        };
        if is_covered { Vec::new() } else { vec![candidate] }
    }

    fn usable(&self, method: &str) -> impl Iterator<Item = &Index> {
        self.table.indexes.iter().filter(move |index| index.method == method && index.valid && !index.partial)
    }
}

fn distinct(keys: impl Iterator<Item = Key>) -> Vec<Key> {
    keys.fold(Vec::new(), |mut seen, key| {
        seen.extend((!seen.contains(&key)).then_some(key));
        seen
    })
}
