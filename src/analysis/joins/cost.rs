//! The graph of tables and links, and what each join costs: the less likely it is meant, the more.

use super::{Basis, Link, Request, Tree};
use crate::analysis::words::words;
use crate::catalog::joins::Schema;
use std::collections::{HashMap, HashSet};

/// The least that a join costs. The others are added to it.
pub(super) const JOIN: u32 = 10;
const NULLABLE: u32 = 1;
/// `billing_address_id` is a role, where `address_id` is the address.
const ROLE: u32 = 2;
const UNRELATED_NAME: u32 = 3;
/// `updated_by` says who touched a row, not whose it is.
const BOOKKEEPING: u32 = 4;
const STATISTICS_DISAGREE: u32 = 40;
/// Rows that only have the same parent are rarely related, so even a long chain is likelier.
const SHARED_PARENT: u32 = 45;
/// For going down to a table and up to another parent, if it is not there just to link them.
const NOT_A_LINK_TABLE: u32 = 5;
/// For each of the two parents that such a table's name does not mention.
const UNNAMED_PARENT: u32 = 2;
const EMPTY_TABLE: u32 = 18;
const OTHER_SCHEMA: u32 = 4;

/// As `words` gives them.
const BOOKKEEPING_WORDS: &[&str] = &["by", "last", "previous", "old", "original", "default"];
/// A link table has its two keys, and perhaps an id, a position and timestamps.
const MAX_LINK_TABLE_WIDTH: usize = 6;

pub struct Graph<'a> {
    pub(super) schema: &'a Schema,
    pub(super) links: &'a [Link],
    pub(super) request: &'a Request,
    /// For each table, the indexes of the links that start or end there.
    links_by_table: Vec<Vec<usize>>,
    link_costs: Vec<u32>,
    table_words: Vec<Vec<String>>,
    home_schemas: HashSet<&'a str>,
    /// In a database without rows, or without statistics, an empty table means nothing.
    has_rows: bool,
}

impl<'a> Graph<'a> {
    pub fn new(schema: &'a Schema, links: &'a [Link], request: &'a Request) -> Self {
        let tables = &schema.relations.list;
        let home_schemas: HashSet<&str> = request.all().map(|table| tables[table].schema.as_str()).collect();
        let is_at_home = |table: usize| home_schemas.contains(tables[table].schema.as_str());
        let home_names: HashSet<&str> =
            (0..tables.len()).filter(|table| is_at_home(*table)).map(|table| tables[table].name.as_str()).collect();
        // A key that leads out of these schemas is always followed. A namesake's own keys are another tenant's.
        let referred_to: HashSet<usize> =
            links.iter().filter(|link| is_at_home(link.child)).map(|link| link.parent).collect();
        let is_other_tenants = |table: usize| {
            !is_at_home(table) && home_names.contains(tables[table].name.as_str()) && !referred_to.contains(&table)
        };
        let table_words: Vec<Vec<String>> = tables.iter().map(|table| words(&table.name)).collect();
        let mut links_by_table = vec![Vec::new(); tables.len()];
        for (index, link) in links.iter().enumerate() {
            if is_other_tenants(link.child) || is_other_tenants(link.parent) {
                continue;
            }
            links_by_table[link.child].push(index);
            if link.parent != link.child {
                links_by_table[link.parent].push(index);
            }
        }
        let link_costs = links.iter().map(|link| link_cost(link, &table_words[link.parent])).collect();
        let has_rows = tables.iter().any(|table| {
            table.estimated_rows.is_some_and(|rows| rows > 0) && home_schemas.contains(table.schema.as_str())
        });
        Self { schema, links, request, links_by_table, link_costs, table_words, home_schemas, has_rows }
    }

    /// Each link at `table`, with the table at its other end.
    pub(super) fn neighbours(&self, table: usize) -> impl ExactSizeIterator<Item = (usize, usize)> {
        self.links_by_table[table].iter().map(move |&link| (link, self.links[link].other_end(table)))
    }

    /// The cost of leaving `table` by `link`, having come to it by `arrival`.
    pub(super) fn step_cost(&self, arrival: Option<usize>, table: usize, link: usize) -> u32 {
        let passing = arrival.filter(|_| !self.request.names(table));
        self.link_costs[link] + passing.map_or(0, |arrival| self.passing_cost(arrival, table, link))
    }

    pub(super) fn tree_cost(&self, tree: &Tree) -> u32 {
        let mut links_at: HashMap<usize, Vec<usize>> = HashMap::new();
        let mut cost = 0;
        for step in &tree.steps {
            cost += self.link_costs[step.link];
            links_at.entry(step.from).or_default().push(step.link);
            links_at.entry(step.to).or_default().push(step.link);
        }
        for (table, links) in links_at.into_iter().filter(|(table, _)| !self.request.names(*table)) {
            let pairs = links.iter().enumerate().flat_map(|(at, a)| links[..at].iter().map(move |b| (*a, *b)));
            cost += pairs.map(|(a, b)| self.passing_cost(a, table, b)).max().unwrap_or(0);
        }
        cost
    }

    pub(super) fn looks_empty(&self, table: usize) -> bool {
        let table = &self.schema.relations.list[table];
        self.has_rows && "rp".contains(table.kind) && table.estimated_rows.unwrap_or(0) == 0
    }

    /// For a table that nobody asked for, between two links.
    fn passing_cost(&self, arrival: usize, table: usize, departure: usize) -> u32 {
        let (a, b, relation) = (&self.links[arrival], &self.links[departure], &self.schema.relations.list[table]);
        let mut cost = cost_if(self.looks_empty(table), EMPTY_TABLE)
            + cost_if(!self.home_schemas.contains(relation.schema.as_str()), OTHER_SCHEMA)
            + cost_if(a.fans_out_from(table) && b.fans_out_from(table), SHARED_PARENT);
        if a.child == table && b.child == table {
            let is_keyed_by_both = self.schema.tables[table]
                .unique_keys
                .iter()
                .any(|key| [a, b].iter().all(|link| link.columns.iter().all(|column| key.columns.contains(column))));
            let is_narrow = relation.width <= MAX_LINK_TABLE_WIDTH && !a.nullable && !b.nullable;
            cost += cost_if(!is_keyed_by_both, if is_narrow { NOT_A_LINK_TABLE / 2 } else { NOT_A_LINK_TABLE });
            for parent in [a.parent, b.parent] {
                let is_named = self.table_words[parent].iter().all(|word| self.table_words[table].contains(word));
                cost += cost_if(!is_named, UNNAMED_PARENT);
            }
            // One column read as two different references relates nothing.
            cost += cost_if(a.columns == b.columns && !a.one_to_one, SHARED_PARENT);
        }
        cost
    }
}

fn link_cost(link: &Link, parent_words: &[String]) -> u32 {
    let mut cost = JOIN + cost_if(link.nullable, NULLABLE);
    if let ([column], [parent_column]) = (&link.columns[..], &link.parent_columns[..]) {
        let (mut name, key_words) = (words(column), words(parent_column));
        name.retain(|word| word != "id" && (!key_words.contains(word) || parent_words.contains(word)));
        if !name.iter().all(|word| parent_words.contains(word)) {
            cost += if name.ends_with(parent_words) { ROLE } else { UNRELATED_NAME };
            cost += cost_if(name.iter().any(|word| BOOKKEEPING_WORDS.contains(&word.as_str())), BOOKKEEPING);
        }
    }
    if let Some(guess) = &link.guess {
        cost += match guess.basis {
            Basis::Name => 4,
            Basis::Custom => 5,
            Basis::Range => 7,
            // Without evidence it could refer to any table at all.
            Basis::Polymorphic { .. } if guess.statistics_agree.is_none() => 22,
            Basis::Polymorphic { .. } => 4,
        };
        cost += cost_if(guess.statistics_agree == Some(false), STATISTICS_DISAGREE);
    }
    cost
}

fn cost_if(applies: bool, cost: u32) -> u32 {
    if applies { cost } else { 0 }
}
