//! Derives the indexes that might serve a plan's filters, joins and sorts.

use super::Node;
use super::classes::{OperatorClassFinder, is_approximate};
use super::conditions::{ConditionReader, Conditions, IndexKey, Term, TermTest};
use crate::catalog::indexing::{ExistingIndex, IndexableTable, IndexingFacts};
use crate::sql::names::quote_name;
use crate::sql::text;
use serde_json::Value;
use std::collections::BTreeSet;

const MAX_COLUMNS: usize = 4;
/// A scan cheaper than this leaves nothing to gain.
const LEAST_SCAN_COST: f64 = 50.0;
/// Partitions this much cheaper still count, where together they cost this much more.
const PARTITION_FACTOR: f64 = 5.0;
/// Past this share of a table's rows, reading all of it is about as quick.
const SELECTIVE_SHARE: f64 = 0.05;
/// What the planner divides a parallel scan's rows by, with its default two workers.
const PARALLEL_DIVISOR: f64 = 2.4;

const SCAN_CONDITIONS: [&str; 3] = ["Filter", "Index Cond", "Recheck Cond"];
const JOIN_CONDITIONS: [&str; 3] = ["Hash Cond", "Merge Cond", "Join Filter"];
const TABLE_SCANS: &[&str] = &["Seq Scan", "Index Scan", "Index Only Scan", "Bitmap Heap Scan"];

pub struct Scan<'a> {
    pub schema: &'a str,
    pub table: &'a str,
    node: Node<'a>,
    /// From the root down.
    ancestors: Vec<Node<'a>>,
}

pub struct Candidates {
    /// The likeliest first. Those that an existing index covers are left out.
    pub indexes: Vec<IndexCandidate>,
    /// Where no candidate is promising, the conditions for which no index is known.
    pub unanswered: Vec<String>,
    /// The conditions that row security keeps from any index.
    pub barred: Vec<String>,
}

#[derive(Clone)]
pub struct IndexCandidate {
    /// What follows the table's name in CREATE INDEX.
    pub definition: String,
    pub serves: &'static str,
    /// The plan's row estimates suggest that it would help. Without HypoPG, only these candidates are advised.
    pub promising: bool,
}

/// The indexes for one way to serve a scan. That is one index, except that an OR needs one for every arm.
struct Strategy {
    /// The plan's row estimates suggest that it would help.
    is_likely: bool,
    indexes: Vec<IndexCandidate>,
}

/// The order in which a node above a scan wants its rows.
struct WantedOrder {
    keys: Vec<IndexKey>,
    /// Only the first few rows are read.
    is_limited: bool,
}

/// The scans of the user's tables that cost enough for an index to matter.
pub fn scans(plan: &Value) -> Vec<Scan<'_>> {
    let mut scans = Vec::new();
    let mut pending = vec![(Node::root(plan), Vec::new())];
    while let Some((node, ancestors)) = pending.pop() {
        for child in node.children().rev() {
            pending.push((child, [ancestors.as_slice(), &[node]].concat()));
        }
        if let (Some(schema), Some(table)) = (node.text("Schema"), node.text("Relation Name"))
            && TABLE_SCANS.contains(&node.kind())
            && is_costly(node, ancestors.last())
            && schema != "pg_catalog"
        {
            scans.push(Scan { schema, table, node, ancestors });
        }
    }
    scans
}

fn is_costly(scan: Node, parent: Option<&Node>) -> bool {
    let adds_up = parent
        .is_some_and(|parent| parent.kind().contains("Append") && parent.cost() >= LEAST_SCAN_COST * PARTITION_FACTOR);
    scan.cost() >= if adds_up { LEAST_SCAN_COST / PARTITION_FACTOR } else { LEAST_SCAN_COST }
}

/// Every name in what the scans are filtered, joined and sorted by, and so each column and function that matters.
pub fn mentioned_names(scans: &[Scan]) -> BTreeSet<String> {
    let mut texts = BTreeSet::new();
    for scan in scans {
        texts.extend(SCAN_CONDITIONS.iter().filter_map(|name| scan.node.text(name)));
        for ancestor in &scan.ancestors {
            texts.extend(JOIN_CONDITIONS.iter().filter_map(|name| ancestor.text(name)));
            texts.extend(ancestor.texts("Sort Key"));
            texts.extend(ancestor.texts("Output").filter(|_| ancestor.kind() == "Aggregate"));
        }
    }
    texts.into_iter().flat_map(text::names).collect()
}

pub fn candidates(scan: &Scan, table: &IndexableTable, facts: &IndexingFacts) -> Candidates {
    let aliases = scan.aliases();
    let reader = ConditionReader { aliases: &aliases };
    let mut conditions = scan.conditions(&reader);
    conditions.terms.extend(scan.wanted_distance(&reader));
    let builder =
        IndexBuilder { table, classes: OperatorClassFinder { facts, table }, used_indexes: scan.node.index_names() };
    let mut barred = Vec::new();
    for terms in std::iter::once(&mut conditions.terms).chain(conditions.alternatives.iter_mut().flatten()) {
        barred.extend(terms.extract_if(.., |term| builder.classes.is_barred(term)).map(|term| term.text));
    }

    let mut indexes = Vec::new();
    let mut has_promising = false;
    for strategy in strategies(scan, &reader, &conditions, &builder) {
        // One strategy is enough for a scan, so only the first likely one is marked.
        let promising = strategy.is_likely && !has_promising;
        for candidate in strategy.indexes {
            has_promising |= promising;
            indexes.push(IndexCandidate { promising, ..candidate });
        }
    }
    if has_promising {
        return Candidates { indexes, unanswered: Vec::new(), barred };
    }
    let mut unanswered = conditions.unread;
    for term in conditions.terms.iter().chain(conditions.alternatives.iter().flatten().flatten()) {
        if !builder.can_answer(term) {
            unanswered.push(term.text.clone());
        }
    }
    Candidates { indexes, unanswered, barred }
}

fn strategies(scan: &Scan, reader: &ConditionReader, conditions: &Conditions, builder: &IndexBuilder) -> Vec<Strategy> {
    let table = builder.table;
    let equal_keys = builder.keys(&conditions.terms, TermTest::Equal);
    let range_keys = builder.list_and_range_keys(&conditions.terms);
    let mut strategies = Vec::new();

    // Reading a whole table in an index's order is hardly quicker than sorting it.
    if let Some(order) = scan.wanted_order(reader)
        && order.keys.iter().all(|key| builder.classes.can_sort(key))
        && (order.is_limited || !equal_keys.is_empty())
    {
        strategies.push(Strategy::new(order.is_limited, builder.btree(&equal_keys, &order.keys, "filter and sort")));
    }

    let is_filter_selective = scan.has_selective_filter(table);
    strategies.push(Strategy::new(is_filter_selective, builder.btree(&equal_keys, &range_keys, "filter")));
    for arms in &conditions.alternatives {
        // If one arm cannot use an index, the whole table is read anyway.
        if arms.iter().all(|arm| arm.iter().any(|term| builder.can_answer(term))) {
            strategies.push(Strategy::new(is_filter_selective, arms.iter().filter_map(|arm| builder.for_arm(arm))));
        }
    }

    let is_join_selective = scan.feeds_selective_join(table);
    for term in &conditions.terms {
        let is_likely = term.test == TermTest::Distance || is_filter_selective || term.joins && is_join_selective;
        strategies.push(Strategy::new(is_likely, builder.beyond_btree(term)));
    }
    let join_keys = builder.keys(&conditions.terms, TermTest::Join);
    if !join_keys.is_empty() {
        let leading_keys = [join_keys.as_slice(), &equal_keys].concat();
        strategies.push(Strategy::new(is_join_selective, builder.btree(&leading_keys, &range_keys, "join")));
    }
    for key in join_keys {
        strategies.push(Strategy::new(is_join_selective, builder.btree(&[key], &[], "join")));
    }
    strategies
}

impl IndexCandidate {
    pub fn is_btree(&self) -> bool {
        !self.definition.starts_with("USING")
    }
}

impl Strategy {
    fn new(is_likely: bool, indexes: impl IntoIterator<Item = IndexCandidate>) -> Self {
        Self { is_likely, indexes: indexes.into_iter().collect() }
    }
}

impl Scan<'_> {
    /// A partition is scanned as `payment_3`, while joins and sorts above it say `payment`.
    fn aliases(&self) -> Vec<String> {
        let alias = self.node.text("Alias").unwrap_or(self.table);
        let mut aliases = vec![alias.to_owned()];
        let is_partition = self.ancestors.last().is_some_and(|parent| parent.kind().contains("Append"));
        if is_partition
            && let Some((parent_alias, number)) = alias.rsplit_once('_')
            && number.parse::<u32>().is_ok()
        {
            aliases.push(parent_alias.to_owned());
        }
        aliases
    }

    /// What the scan itself and the joins above it ask of its rows.
    fn conditions(&self, reader: &ConditionReader) -> Conditions {
        let mut conditions = Conditions::default();
        for name in SCAN_CONDITIONS {
            if let Some(condition) = self.node.text(name) {
                reader.read(condition, &mut conditions);
            }
        }
        // In the scan's own conditions, another table's column is a constant, as in a correlated subquery.
        for term in &mut conditions.terms {
            if term.test == TermTest::Join {
                term.test = TermTest::Equal;
            }
        }
        for ancestor in &self.ancestors {
            for name in JOIN_CONDITIONS {
                if let Some(condition) = ancestor.text(name) {
                    reader.read(condition, &mut conditions);
                }
            }
        }
        conditions
    }

    fn has_selective_filter(&self, table: &IndexableTable) -> bool {
        self.node.text("Filter").is_some() && self.returns_few_rows(self.node, table)
    }

    /// Whether the whole table is read for a join that keeps little of it.
    fn feeds_selective_join(&self, table: &IndexableTable) -> bool {
        let nearest_join =
            self.ancestors.iter().rfind(|node| node.kind().contains("Join") || node.kind() == "Nested Loop");
        self.node.kind() == "Seq Scan" && nearest_join.is_some_and(|join| self.returns_few_rows(*join, table))
    }

    /// Whether `node`, which is the scan or one above it, is expected to return a small share of the table.
    fn returns_few_rows(&self, node: Node, table: &IndexableTable) -> bool {
        let (Some(mut rows), Some(table_rows)) = (node.number("Plan Rows"), table.rows) else { return false };
        if self.node.is_parallel() {
            rows *= PARALLEL_DIVISOR;
        }
        rows <= table_rows * SELECTIVE_SHARE
    }

    /// The distance by which the nearest sort above picks its first few rows.
    fn wanted_distance(&self, reader: &ConditionReader) -> Option<Term> {
        let position = self.ancestors.iter().rposition(|node| node.kind().ends_with("Sort"))?;
        let term = reader.distance(self.ancestors[position].texts("Sort Key").next()?)?;
        ends_in_limit(&self.ancestors[..position]).then_some(term)
    }

    /// The order in which the nearest sort, min or max above would like the rows.
    fn wanted_order(&self, reader: &ConditionReader) -> Option<WantedOrder> {
        let position =
            self.ancestors.iter().rposition(|node| node.kind().ends_with("Sort") || node.kind() == "Aggregate")?;
        let node = self.ancestors[position];
        if node.kind() == "Aggregate" {
            return min_or_max_order(node, reader);
        }
        Some(WantedOrder { keys: sort_keys(node, reader)?, is_limited: ends_in_limit(&self.ancestors[..position]) })
    }
}

/// None unless every output is a min or a max, since any other aggregate needs all the rows.
fn min_or_max_order(aggregate: Node, reader: &ConditionReader) -> Option<WantedOrder> {
    let mut keys = Vec::new();
    for output in aggregate.texts("Output") {
        keys.push(reader.min_or_max_key(output)?);
    }
    let first = keys.into_iter().next()?;
    Some(WantedOrder { keys: vec![first], is_limited: true })
}

/// None unless every key of the sort belongs to the scanned table.
fn sort_keys(sort: Node, reader: &ConditionReader) -> Option<Vec<IndexKey>> {
    let mut keys_and_orders = Vec::new();
    for text in sort.texts("Sort Key") {
        keys_and_orders.push(reader.sort_key(text)?);
    }
    // An index is read backwards as easily, so only mixed directions need spelling out.
    let is_uniform =
        keys_and_orders.iter().all(|(_, order)| *order == keys_and_orders[0].1 && !order.contains("NULLS"));
    let mut keys = Vec::new();
    for (key, order) in keys_and_orders {
        keys.push(if is_uniform || order.is_empty() { key } else { key.followed_by(&order) });
    }
    Some(keys)
}

/// Whether the last of these ancestors is a LIMIT, not counting nodes that only pass rows on.
fn ends_in_limit(ancestors: &[Node]) -> bool {
    for node in ancestors.iter().rev() {
        let passes_rows_on = node.kind().starts_with("Gather") || node.kind() == "Result";
        if !passes_rows_on {
            return node.kind() == "Limit";
        }
    }
    false
}

/// Turns keys into index definitions, unless the table already has such an index.
struct IndexBuilder<'a> {
    table: &'a IndexableTable,
    classes: OperatorClassFinder<'a>,
    used_indexes: Vec<&'a str>,
}

impl IndexBuilder<'_> {
    /// The keys under one kind of test, those with the most distinct values first.
    fn keys(&self, terms: &[Term], test: TermTest) -> Vec<IndexKey> {
        let tested = terms.iter().filter(|term| term.test == test);
        let answered: Vec<Term> = tested.filter_map(|term| self.classes.for_btree(term)).collect();
        let mut keys = distinct(answered.iter().map(|term| &term.key));
        keys.sort_by(|a, b| self.distinct_rank(b).total_cmp(&self.distinct_rank(a)));
        keys
    }

    /// A key without statistics is taken to have the most distinct values.
    fn distinct_rank(&self, key: &IndexKey) -> f64 {
        let Some(column) = &key.column else { return f64::MAX };
        self.table.column(column).and_then(|column| column.distinct_rank).unwrap_or(f64::MAX)
    }

    /// The keys that follow the equalities: IN lists, then one range. A B-tree cannot narrow its search by a column
    /// that comes after a range.
    fn list_and_range_keys(&self, terms: &[Term]) -> Vec<IndexKey> {
        let mut keys = self.keys(terms, TermTest::OneOf);
        if let Some(key) = self.keys(terms, TermTest::Prefix).into_iter().next() {
            keys.push(key);
        } else if let Some(key) = self.keys(terms, TermTest::Range).into_iter().next() {
            keys.push(key);
        }
        keys
    }

    fn can_answer(&self, term: &Term) -> bool {
        self.classes.for_btree(term).is_some() || !self.classes.beyond_btree(term).is_empty()
    }

    fn for_arm(&self, arm: &[Term]) -> Option<IndexCandidate> {
        self.btree(&self.keys(arm, TermTest::Equal), &self.list_and_range_keys(arm), "one arm of an OR")
            .or_else(|| arm.iter().find_map(|term| self.beyond_btree(term)))
    }

    /// The `equal` keys may stand in any order, and the `rest` must follow in theirs.
    fn btree(&self, equal: &[IndexKey], rest: &[IndexKey], serves: &'static str) -> Option<IndexCandidate> {
        let equal = distinct(equal.iter());
        let mut keys = distinct(equal.iter().chain(rest));
        keys.truncate(MAX_COLUMNS);
        if keys.is_empty() {
            return None;
        }
        for index in self.table.indexes.iter().filter(|index| index.method == "btree") {
            if self.finds_one_row(index, &equal) || self.starts_with_keys(index, &keys, equal.len()) {
                return None;
            }
        }
        let columns: Vec<&str> = keys.iter().map(|key| key.sql.as_str()).collect();
        Some(IndexCandidate { definition: format!("({})", columns.join(", ")), serves, promising: false })
    }

    /// Whether the index is unique, and the `equal` keys fix all its columns.
    fn finds_one_row(&self, index: &ExistingIndex, equal: &[IndexKey]) -> bool {
        index.unique && index.columns.iter().all(|column| equal.iter().any(|key| self.is_key(index, column, key)))
    }

    /// Whether the index starts with `keys`, of which the first `equal_count` may stand in any order.
    fn starts_with_keys(&self, index: &ExistingIndex, keys: &[IndexKey], equal_count: usize) -> bool {
        if index.columns.len() < keys.len() {
            return false;
        }
        let (equal_keys, ordered_keys) = keys.split_at(equal_count.min(keys.len()));
        let (leading_columns, later_columns) = index.columns.split_at(equal_keys.len());
        for key in equal_keys {
            if !leading_columns.iter().any(|column| self.is_key(index, column, key)) {
                return false;
            }
        }
        later_columns.iter().zip(ordered_keys).all(|(column, key)| self.is_key(index, column, key))
    }

    /// Whether this column of the index is `key`. Expressions, sort orders and operator classes are not compared:
    /// they are taken to be right only if the plan already uses the index.
    fn is_key(&self, index: &ExistingIndex, column: &Option<String>, key: &IndexKey) -> bool {
        *column == key.column && (key.is_plain || self.used_indexes.contains(&index.name.as_str()))
    }

    /// An index of another method, for a term that no B-tree answers.
    fn beyond_btree(&self, term: &Term) -> Option<IndexCandidate> {
        if self.classes.for_btree(term).is_some() {
            return None;
        }
        let classes = self.classes.beyond_btree(term);
        for index in &self.table.indexes {
            for (column, oid) in index.columns.iter().zip(&index.classes) {
                let is_same_key = *column == term.key.column
                    && (column.is_some() || self.used_indexes.contains(&index.name.as_str()));
                if is_same_key && classes.iter().any(|class| class.oid == *oid) {
                    return None;
                }
            }
        }
        let class = classes.first()?;
        let serves = match term.test {
            TermTest::Distance if is_approximate(class) => "nearest rows, approximately: the query may then miss some",
            TermTest::Distance => "nearest rows",
            _ if term.joins => "join",
            _ => "filter",
        };
        let definition =
            format!("USING {} ({})", quote_name(&class.method), self.classes.with_class(&term.key, class).sql);
        Some(IndexCandidate { definition, serves, promising: false })
    }
}

/// The first of each key, in their order.
fn distinct<'a>(keys: impl Iterator<Item = &'a IndexKey>) -> Vec<IndexKey> {
    let mut distinct = Vec::new();
    for key in keys {
        if !distinct.iter().any(|known: &IndexKey| known.sql == key.sql) {
            distinct.push(key.clone());
        }
    }
    distinct
}
