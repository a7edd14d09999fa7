//! What each join costs: the less likely it is to be meant, the more. `docs/schema.md` has their measured accuracy.

use super::precedent::{UsualRoutes, is_loose};
use super::{Basis, JoinGraph, JoinTree, TableLink};
use crate::analysis::words::words;
use std::collections::{HashMap, HashSet};

/// The least that a join costs. The other costs are added to it.
pub(super) const JOIN: u32 = 10;

// The costs of a link.
const NULLABLE: u32 = 1;
/// For a column that is not simply named after its parent, as `billing_address_id` or `sender` is not.
const NAMED_FOR_A_ROLE: u32 = 3;
const GUESS: u32 = 4;
/// Added for a polymorphic guess that the statistics do not confirm, since it could refer to any table at all.
const UNCONFIRMED_POLYMORPHIC_GUESS: u32 = 18;
/// If views or functions join the requested tables, for each link that is not on their usual route.
const OFF_ROUTE: u32 = 9;
/// For two columns that a definition equates though neither is a key. Like a shared parent, they pair many with many.
const LOOSE_JOIN: u32 = 50;

// The costs of going up to a parent and down to another of its children.
/// Rows that only have the same parent are rarely related.
const SHARED_PARENT: u32 = 45;
/// Replaces `SHARED_PARENT` if one child is named after the parent. `order_lines` are a part of their order, so they do
/// concern whatever else refers to it.
const SHARED_WITH_A_PART: u32 = 21;
/// Even if the parent was requested, a key between two of its children is likelier than a second key to it.
const SHARED_REQUESTED_PARENT: u32 = 5;

// The costs of passing through a table that was not requested.
/// An inner join through an empty table gives no rows.
const EMPTY_TABLE: u32 = 18;

// The further costs if the path goes down to that table and up to another of its parents.
/// For a table that has no unique key over both references, and so is not there just to link them.
const NOT_A_LINK_TABLE: u32 = 2;
/// For each of the two parents that the table's name does not mention.
const UNNAMED_PARENT: u32 = 2;
/// For a table that has under one row for each `SPARSE_RATIO` rows of either parent, and so covers few of them.
const SPARSE_TABLE: u32 = 15;
const SPARSE_RATIO: i64 = 20;

pub(super) struct JoinCosts<'a> {
    graph: &'a JoinGraph<'a>,
    routes: &'a UsualRoutes,
    link_costs: Vec<u32>,
    table_words: Vec<Vec<String>>,
    /// The links from a list of members to their group.
    links_to_groups: HashSet<usize>,
}

impl<'a> JoinCosts<'a> {
    pub fn new(graph: &'a JoinGraph, routes: &'a UsualRoutes) -> Self {
        let table_words: Vec<Vec<String>> =
            graph.schema.relations.list.iter().map(|table| words(&table.name)).collect();
        let links = || graph.links.iter().enumerate();
        let link_costs = links()
            .map(|(index, link)| link_cost(link, &table_words[link.parent]) + route_cost(link, index, routes))
            .collect();
        let links_to_groups =
            links().filter(|(_, link)| leads_to_group(graph, link, &table_words)).map(|(index, _)| index).collect();
        Self { graph, routes, link_costs, table_words, links_to_groups }
    }

    /// The cost of leaving `table` by `link`, having come to it by `arrival`, and up from many rows by `climb`.
    pub fn step_cost(&self, arrival: Option<usize>, climb: Option<usize>, table: usize, link: usize) -> u32 {
        let mut cost = self.link_costs[link];
        if !self.graph.request.names(table) {
            cost += arrival.map_or(0, |arrival| self.passing_cost(arrival, table, link));
            let climb = climb.filter(|_| self.graph.links[link].fans_out_from(table));
            cost += climb.map_or(0, |climb| self.shared_parent_cost(climb, link));
        }
        cost
    }

    pub fn tree_cost(&self, tree: &JoinTree) -> u32 {
        let mut links_at: HashMap<usize, Vec<usize>> = HashMap::new();
        let mut cost = 0;
        for step in &tree.steps {
            cost += self.link_costs[step.link];
            links_at.entry(step.from).or_default().push(step.link);
            links_at.entry(step.to).or_default().push(step.link);
        }
        for (table, links) in links_at.into_iter().filter(|(table, _)| !self.graph.request.names(*table)) {
            let pairs = links.iter().enumerate().flat_map(|(at, a)| links[..at].iter().map(move |b| (*a, *b)));
            cost += pairs.map(|(a, b)| self.passing_cost(a, table, b)).max().unwrap_or(0);
        }
        let unrequested = self.graph.shared_parents(tree, &self.graph.request.distinct());
        for (a, b) in self.graph.shared_parents(tree, &[]) {
            cost += if unrequested.contains(&(a, b)) { self.shared_parent_cost(a, b) } else { SHARED_REQUESTED_PARENT };
        }
        cost
    }

    /// Whether the tree pairs rows only because they have the same parents, where no usual route does so.
    pub fn rests_on_shared_parent(&self, tree: &JoinTree) -> bool {
        let hops = self.graph.shared_parents(tree, &self.graph.request.distinct());
        let is_guessed_from_parents = |link: usize| {
            let guess = self.graph.links[link].guess.as_ref();
            guess.is_some_and(|guess| guess.basis == Basis::SameParents) && !self.routes.links.contains(&link)
        };
        hops.iter().any(|hop| !self.routes.turns.contains(hop))
            || tree.steps.iter().any(|step| is_guessed_from_parents(step.link))
    }

    /// The cost of two links that meet at their parent.
    fn shared_parent_cost(&self, a: usize, b: usize) -> u32 {
        let is_through_group = self.links_to_groups.contains(&a) != self.links_to_groups.contains(&b);
        if is_through_group || self.routes.turns.contains(&(a, b)) {
            return 0;
        }
        let has_part = [a, b].iter().any(|link| is_part_of_parent(&self.graph.links[*link], &self.table_words));
        if has_part { SHARED_WITH_A_PART } else { SHARED_PARENT }
    }

    /// The cost of passing through a table that was not requested, between two links.
    fn passing_cost(&self, arrival: usize, table: usize, departure: usize) -> u32 {
        let mut cost = cost_if(self.graph.looks_empty(table), EMPTY_TABLE);
        let links = [&self.graph.links[arrival], &self.graph.links[departure]];
        if links.iter().all(|link| link.child == table) && !self.routes.turns.contains(&(arrival, departure)) {
            cost += self.link_table_cost(table, links);
        }
        cost
    }

    /// The cost of using `table` to pair the rows of two of its parents.
    fn link_table_cost(&self, table: usize, links: [&TableLink; 2]) -> u32 {
        let rows = self.graph.estimated_rows(table);
        let is_sparse =
            rows > 0 && links.iter().all(|link| rows < self.graph.estimated_rows(link.parent) / SPARSE_RATIO);
        let mut cost = cost_if(is_sparse, SPARSE_TABLE);
        let is_keyed_by_both = self.graph.schema.tables[table]
            .unique_keys
            .iter()
            .any(|key| links.iter().flat_map(|link| &link.columns).all(|column| key.columns.contains(column)));
        cost += cost_if(!is_keyed_by_both, NOT_A_LINK_TABLE);
        for link in links {
            let is_named = self.table_words[link.parent].iter().all(|word| self.table_words[table].contains(word));
            cost += cost_if(!is_named, UNNAMED_PARENT);
        }
        cost
    }
}

fn link_cost(link: &TableLink, parent_words: &[String]) -> u32 {
    let guess_cost = link.guess.as_ref().map_or(0, |guess| match guess.basis {
        Basis::Polymorphic { .. } if guess.statistics_agree != Some(true) => GUESS + UNCONFIRMED_POLYMORPHIC_GUESS,
        _ => GUESS,
    });
    let name_cost = cost_if(is_named_for_a_role(link, parent_words), NAMED_FOR_A_ROLE);
    JOIN + cost_if(link.nullable, NULLABLE) + name_cost + guess_cost
}

fn route_cost(link: &TableLink, index: usize, routes: &UsualRoutes) -> u32 {
    if routes.links.contains(&index) {
        return 0;
    }
    cost_if(!routes.links.is_empty(), OFF_ROUTE) + cost_if(is_loose(link), LOOSE_JOIN)
}

/// Whether the link's one column has a word that is in neither the parent's name nor its key's.
fn is_named_for_a_role(link: &TableLink, parent_words: &[String]) -> bool {
    let ([column], [parent_column]) = (&link.columns[..], &link.parent_columns[..]) else { return false };
    let key_words = words(parent_column);
    words(column).iter().any(|word| word != "id" && !key_words.contains(word) && !parent_words.contains(word))
}

/// Whether the link leads from a list of members to their group. `tag_set_item` puts a `tag` into a `tag_set`, so
/// whatever has a `tag_set` has those tags.
fn leads_to_group(graph: &JoinGraph, link: &TableLink, table_words: &[Vec<String>]) -> bool {
    is_part_of_parent(link, table_words)
        && graph.parents(link.child).any(|member| {
            is_named_after(link.parent, member, table_words) && graph.parents(link.parent).all(|owner| owner != member)
        })
}

fn is_part_of_parent(link: &TableLink, table_words: &[Vec<String>]) -> bool {
    !link.nullable && is_named_after(link.child, link.parent, table_words)
}

fn is_named_after(table: usize, other: usize, table_words: &[Vec<String>]) -> bool {
    table_words[table].len() > table_words[other].len() && table_words[table].starts_with(&table_words[other])
}

fn cost_if(applies: bool, cost: u32) -> u32 {
    if applies { cost } else { 0 }
}
