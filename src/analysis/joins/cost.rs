//! The graph of tables and links, and what each join costs: the less likely it is meant, the more.

use super::precedent::{Routes, is_loose};
use super::shapes::{self, is_named_after};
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
/// `order_lines` are part of their order, so they do concern whatever else refers to it.
const SHARED_WITH_A_PART: u32 = 21;
/// Even if the parent was asked for, a key between two of its children is likelier than a second key to it.
const SHARED_NAMED_PARENT: u32 = 5;
/// A key that is part of the same table's longer key is a shortcut past that key's parent.
const PART_OF_A_KEY: u32 = 1;
/// A `party` is a `person` or a `shop`, but seldom both.
const OTHER_SUBTYPE: u32 = 45;
/// For going down to a table and up to another parent, if it is not there just to link them.
const NOT_A_LINK_TABLE: u32 = 2;
const WIDE_TABLE: u32 = 1;
/// For each of the two parents that such a table's name does not mention.
const UNNAMED_PARENT: u32 = 2;
/// `fees` is likelier than `adjusted_fees`, which nothing refers to.
const SIDE_TABLE: u32 = 2;
/// In such a table, two optional keys are often alternatives, which no row has both of.
const BOTH_OPTIONAL: u32 = 4;
/// Tables that relate anything to anything hold the odd facts, and the main ones have keys of their own.
const GENERIC_RELATIONSHIP: u32 = 26;
/// A wide table with no key, which nothing refers to, is a log or a copy that is kept for speed.
const KEYLESS_TABLE: u32 = 12;
/// A link table that has under one row for each `SPARSE_RATIO` at its smaller end covers few of them.
const SPARSE_TABLE: u32 = 15;
const SPARSE_RATIO: i64 = 20;
/// Who approved a row has little to do with what lies beyond it.
const BOOKKEEPING_DETOUR: u32 = 12;
const EMPTY_TABLE: u32 = 18;
const OTHER_SCHEMA: u32 = 4;
/// If views or functions join the tables that were asked for, for each link that is not on their usual way.
const OFF_ROUTE: u32 = 9;
/// On that way, any guess is as good as one from a name.
const ON_ROUTE_GUESS: u32 = 4;
/// Two columns that some report equates, though neither is a key, say little about other tables' joins.
const LOOSE_JOIN: u32 = 45;

/// As `words` gives them.
const BOOKKEEPING_WORDS: &[&str] = &["by", "last", "previous", "old", "original", "default"];
/// A link table has its two keys, and perhaps an id, a position and timestamps.
const MAX_LINK_TABLE_WIDTH: usize = 6;

pub struct Graph<'a> {
    pub(super) schema: &'a Schema,
    pub(super) links: &'a [Link],
    pub(super) request: &'a Request,
    routes: &'a Routes,
    /// For each table, the indexes of the links that start or end there.
    links_by_table: Vec<Vec<usize>>,
    link_costs: Vec<u32>,
    /// For each link, whether its child is a part of its parent.
    is_to_whole: Vec<bool>,
    /// For each link, whether its column's name fits any table.
    is_roleless: Vec<bool>,
    is_bookkeeping: Vec<bool>,
    to_groups: HashSet<usize>,
    table_words: Vec<Vec<String>>,
    home_schemas: HashSet<&'a str>,
    /// For each table, whether a declared key refers to it.
    is_parent: Vec<bool>,
    /// If the tables that were asked for are empty too, or lack statistics, an empty table means nothing.
    has_rows: bool,
}

impl<'a> Graph<'a> {
    pub fn new(schema: &'a Schema, links: &'a [Link], request: &'a Request, routes: &'a Routes) -> Self {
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
        let in_long_keys: HashSet<(usize, &String)> = links
            .iter()
            .filter(|link| link.guess.is_none() && link.columns.len() > 1)
            .flat_map(|link| link.columns.iter().map(|column| (link.child, column)))
            .collect();
        let is_part = |link: &Link| link.columns.len() == 1 && in_long_keys.contains(&(link.child, &link.columns[0]));
        let mut link_costs = Vec::with_capacity(links.len());
        for (index, link) in links.iter().enumerate() {
            let by_name = name_cost(link, &table_words[link.parent]) + cost_if(is_part(link), PART_OF_A_KEY);
            let is_on_route = routes.links.contains(&index);
            let by_use = if is_on_route {
                // The name still breaks a tie.
                by_name.min(ROLE)
            } else {
                by_name + cost_if(!routes.links.is_empty(), OFF_ROUTE) + cost_if(is_loose(link), LOOSE_JOIN)
            };
            link_costs.push(JOIN + cost_if(link.nullable, NULLABLE) + by_use + guess_cost(link, is_on_route));
        }
        let references: HashSet<(usize, &String)> =
            links.iter().filter(|link| link.is_plain_reference()).map(|link| (link.child, &link.columns[0])).collect();
        let is_to_whole = links.iter().map(|link| is_to_whole(link, schema, &table_words, &references)).collect();
        let mut is_parent = vec![false; tables.len()];
        for link in links.iter().filter(|link| link.guess.is_none() && link.parent != link.child) {
            is_parent[link.parent] = true;
        }
        let has_rows = request.all().any(|table| tables[table].estimated_rows.is_some_and(|rows| rows > 0));
        Self {
            is_roleless: shapes::roleless(links, &table_words),
            is_bookkeeping: links.iter().map(is_bookkeeping).collect(),
            to_groups: shapes::to_groups(links, &links_by_table, &table_words),
            schema,
            links,
            request,
            routes,
            links_by_table,
            link_costs,
            is_to_whole,
            table_words,
            home_schemas,
            is_parent,
            has_rows,
        }
    }

    /// Each link at `table`, with the table at its other end.
    pub(super) fn neighbours(&self, table: usize) -> impl ExactSizeIterator<Item = (usize, usize)> {
        self.links_by_table[table].iter().map(move |&link| (link, self.links[link].other_end(table)))
    }

    /// The cost of leaving `table` by `link`, having come to it by `arrival`, and up from many rows by `climb`.
    pub(super) fn step_cost(&self, arrival: Option<usize>, climb: Option<usize>, table: usize, link: usize) -> u32 {
        let mut cost = self.link_costs[link];
        if !self.request.names(table) {
            cost += arrival.map_or(0, |arrival| self.passing_cost(arrival, table, link));
            let climb = climb.filter(|_| self.links[link].fans_out_from(table));
            cost += climb.map_or(0, |climb| self.shared_parent_cost(climb, link));
        }
        cost
    }

    /// The `climb` that holds after leaving `table` by `link`. A one-to-one link stays with the same row.
    pub(super) fn climb_after(&self, climb: Option<usize>, table: usize, link: usize) -> Option<usize> {
        if self.links[link].one_to_one {
            climb.filter(|_| !self.request.names(table))
        } else {
            (self.links[link].child == table).then_some(link)
        }
    }

    /// The pairs of links that meet only at a parent, which is not one of `wanted`. Tables that are joined one to one
    /// count as one parent.
    pub(super) fn shared_parents(&self, tree: &Tree, wanted: &[usize]) -> Vec<(usize, usize)> {
        let mut same_row: HashMap<usize, usize> = HashMap::new();
        for step in tree.steps.iter().filter(|step| self.links[step.link].one_to_one) {
            same_row.insert(step.to, *same_row.get(&step.from).unwrap_or(&step.from));
        }
        let row_of = |table: usize| *same_row.get(&table).unwrap_or(&table);
        let mut first_links = HashMap::new();
        let mut pairs = Vec::new();
        for step in tree.steps.iter().filter(|step| !self.links[step.link].one_to_one) {
            let parent = row_of(self.links[step.link].parent);
            let first = *first_links.entry(parent).or_insert(step.link);
            if first != step.link && !wanted.iter().any(|table| row_of(*table) == parent) {
                pairs.push((first, step.link));
            }
        }
        pairs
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
        let unasked = self.shared_parents(tree, &self.request.all().collect::<Vec<_>>());
        for (a, b) in self.shared_parents(tree, &[]) {
            cost += if unasked.contains(&(a, b)) { self.shared_parent_cost(a, b) } else { SHARED_NAMED_PARENT };
        }
        cost
    }

    pub(super) fn looks_empty(&self, table: usize) -> bool {
        let table = &self.schema.relations.list[table];
        self.has_rows && "rp".contains(table.kind) && table.estimated_rows.unwrap_or(0) == 0
    }

    fn is_sparse(&self, table: usize, ends: [usize; 2]) -> bool {
        let rows = |table: usize| self.schema.relations.list[table].estimated_rows.unwrap_or(0);
        rows(table) > 0 && ends.iter().all(|end| rows(table) < rows(*end) / SPARSE_RATIO)
    }

    fn shared_parent_cost(&self, a: usize, b: usize) -> u32 {
        if self.to_groups.contains(&a) != self.to_groups.contains(&b) || self.routes.turns.contains(&(a, b)) {
            return 0;
        }
        if self.is_to_whole[a] || self.is_to_whole[b] { SHARED_WITH_A_PART } else { SHARED_PARENT }
    }

    /// For a table that nobody asked for, between two links.
    fn passing_cost(&self, arrival: usize, table: usize, departure: usize) -> u32 {
        if self.routes.turns.contains(&(arrival, departure)) {
            return cost_if(self.looks_empty(table), EMPTY_TABLE);
        }
        let (a, b, relation) = (&self.links[arrival], &self.links[departure], &self.schema.relations.list[table]);
        let mut cost = cost_if(self.looks_empty(table), EMPTY_TABLE)
            + cost_if(!self.home_schemas.contains(relation.schema.as_str()), OTHER_SCHEMA);
        let is_subtype =
            |link: &Link| link.parent == table && link.one_to_one && !is_named_after_parent(link, &self.table_words);
        cost += cost_if(is_subtype(a) && is_subtype(b), OTHER_SUBTYPE);
        cost += cost_if(self.is_bookkeeping[arrival] || self.is_bookkeeping[departure], BOOKKEEPING_DETOUR);
        if a.child == table && b.child == table {
            cost += cost_if(self.is_roleless[arrival] && self.is_roleless[departure], GENERIC_RELATIONSHIP);
            cost += cost_if(self.is_sparse(table, [a.parent, b.parent]), SPARSE_TABLE);
            let is_keyed_by_both = self.schema.tables[table]
                .unique_keys
                .iter()
                .any(|key| [a, b].iter().all(|link| link.columns.iter().all(|column| key.columns.contains(column))));
            let is_narrow = relation.width <= MAX_LINK_TABLE_WIDTH && !a.nullable && !b.nullable;
            if !is_keyed_by_both {
                cost += NOT_A_LINK_TABLE + cost_if(!is_narrow, WIDE_TABLE);
                if !is_narrow && !self.is_parent[table] {
                    cost += SIDE_TABLE + cost_if(a.nullable && b.nullable, BOTH_OPTIONAL);
                    let is_keyless = self.schema.tables[table].unique_keys.is_empty();
                    cost += cost_if(is_keyless && relation.width > MAX_LINK_TABLE_WIDTH, KEYLESS_TABLE);
                }
            }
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

/// A table is a part of the parent that it is named after, and a link table of each that its key refers to.
fn is_to_whole(
    link: &Link,
    schema: &Schema,
    table_words: &[Vec<String>],
    references: &HashSet<(usize, &String)>,
) -> bool {
    let is_link_table = schema.tables[link.child].unique_keys.iter().any(|key| {
        link.columns.iter().all(|column| key.columns.contains(column))
            && key.columns.iter().all(|column| references.contains(&(link.child, column)))
    });
    !link.nullable && (is_link_table || is_named_after_parent(link, table_words))
}

fn is_named_after_parent(link: &Link, table_words: &[Vec<String>]) -> bool {
    is_named_after(link.child, link.parent, table_words)
}

fn is_bookkeeping(link: &Link) -> bool {
    // `created_by` is often the only sign of whose a row is.
    let name = words(&link.columns[0]);
    name.iter().any(|word| word == "by") && name[0] != "created"
}

fn name_cost(link: &Link, parent_words: &[String]) -> u32 {
    let mut cost = 0;
    if let ([column], [parent_column]) = (&link.columns[..], &link.parent_columns[..]) {
        let (mut name, key_words) = (words(column), words(parent_column));
        name.retain(|word| word != "id" && (!key_words.contains(word) || parent_words.contains(word)));
        if !name.iter().all(|word| parent_words.contains(word)) {
            cost += if name.ends_with(parent_words) { ROLE } else { UNRELATED_NAME };
            cost += cost_if(name.iter().any(|word| BOOKKEEPING_WORDS.contains(&word.as_str())), BOOKKEEPING);
        }
    }
    cost
}

fn guess_cost(link: &Link, is_on_route: bool) -> u32 {
    let Some(guess) = &link.guess else { return 0 };
    let cost = match guess.basis {
        _ if is_on_route => ON_ROUTE_GUESS,
        Basis::Name => 4,
        Basis::Custom => 5,
        Basis::Range => 7,
        Basis::NaturalKey => 12,
        Basis::SameParents => 20,
        // It was made for other tables, or against a declared key.
        Basis::Seen => 30,
        // Without evidence it could refer to any table at all.
        Basis::Polymorphic { .. } if guess.statistics_agree.is_none() => 22,
        Basis::Polymorphic { .. } => 4,
    };
    cost + cost_if(guess.statistics_agree == Some(false), STATISTICS_DISAGREE)
}

fn cost_if(applies: bool, cost: u32) -> u32 {
    if applies { cost } else { 0 }
}
