//! The graph search. It starts at one table, and adds the cheapest paths to the nearest other one until all are joined.

use super::JoinGraph;
use super::cost::{JOIN, JoinCosts};
use super::precedent::UsualRoutes;
use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet, VecDeque};

pub const SHOWN_PATHS: usize = 5;
/// How many paths to one table are followed up.
const MAX_PATHS: usize = 8;
/// With more tables than this, fewer alternatives are kept, since each takes a search for every table.
const FEW_TABLES: usize = 4;
const MAX_PATHS_FOR_MANY_TABLES: usize = 3;
/// A path that costs this much more than the best is not looked for.
const SEARCH_MARGIN: u32 = 50;
/// A path with more joins than the best is offered only if it costs at most this much more.
const OFFER_MARGIN: u32 = 12;
/// A chain of parents is put before a shared parent unless it costs this much more.
const MAX_CHAIN_EXCESS: u32 = 50;
/// How far back a path is checked for loops while it grows. Checking all of it would make a long chain slow.
const LOOP_CHECK_STEPS: usize = 8;

/// Joins in the order that a FROM clause would make them.
#[derive(Clone, Default)]
pub struct JoinTree {
    pub steps: Vec<JoinStep>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct JoinStep {
    /// An index into the links.
    pub link: usize,
    pub from: usize,
    pub to: usize,
}

/// The end of a path that is being searched.
struct Visit {
    table: usize,
    cost: u32,
    /// The visit before, and the link from there.
    came_by: Option<(usize, usize)>,
    /// The last link that the path took from many children up to one parent, while it is still at that parent's row.
    climb: Option<usize>,
}

struct PathSearch<'a> {
    graph: &'a JoinGraph<'a>,
    costs: &'a JoinCosts<'a>,
    /// For each table of the request, how many joins away every table is.
    distances: HashMap<usize, Vec<Option<u32>>>,
    /// Whether links are followed only from child to parent.
    is_upward_only: bool,
}

/// The trees that join the request's tables, best first.
pub fn connect(graph: &JoinGraph, routes: &UsualRoutes) -> Vec<JoinTree> {
    let (tables, costs) = (&graph.request.tables, &JoinCosts::new(graph, routes));
    let search = PathSearch::new(graph, costs);
    let mut trees = search.trees();
    let Some(best) = trees.first() else { return trees };
    let (joins, cost) = (best.steps.len(), costs.tree_cost(best));

    // A chain of parents comes before a shared parent even if it costs more. It needs a search of its own, since the many
    // ways through a common parent, such as a tenant, can crowd it out of the first.
    let mut chain = None;
    if graph.request.via.is_empty() && costs.rests_on_shared_parent(best) {
        let chains = PathSearch { is_upward_only: true, ..search }.trees_from(tables);
        let is_plausible = |tree: &JoinTree| costs.tree_cost(tree) <= cost + MAX_CHAIN_EXCESS;
        chain = chains.into_iter().find(|tree| is_plausible(tree) && !costs.rests_on_shared_parent(tree));
    }
    trees.retain(|tree| {
        costs.tree_cost(tree) <= cost + if tree.steps.len() <= joins { SEARCH_MARGIN } else { OFFER_MARGIN }
    });
    first_distinct(chain.into_iter().chain(trees), usize::MAX)
}

/// A wrong guess must not hide the declared keys. So if the first tree has a guess, two others get a place among those
/// shown: the best without guesses, and the best of those that passes through no empty table.
pub fn with_declared(graph: &JoinGraph, routes: &UsualRoutes, trees: Vec<JoinTree>) -> Vec<JoinTree> {
    if trees.first().is_none_or(|best| best.steps.iter().all(|step| graph.links[step.link].guess.is_none())) {
        return trees;
    }
    let mut declared = PathSearch::new(&graph.without_guesses(), &JoinCosts::new(graph, routes)).trees();
    // That a requested table has the same parent as another, such as a tenant, is no rival to a guess.
    declared.retain(|tree| {
        let hops = graph.shared_parents(tree, &graph.request.distinct());
        !hops.iter().flat_map(|(a, b)| [a, b]).any(|link| graph.request.names(graph.links[*link].child))
    });
    let has_rows =
        |tree: &&JoinTree| tree.steps.iter().all(|step| graph.request.names(step.to) || !graph.looks_empty(step.to));
    let assured: Vec<JoinTree> = declared.first().into_iter().chain(declared.iter().find(has_rows)).cloned().collect();
    let with_assured_after =
        |count: usize| first_distinct(trees.iter().take(count).chain(&assured).cloned(), usize::MAX);
    let shown = (1..=SHOWN_PATHS).rev().map(with_assured_after).find(|shown| shown.len() <= SHOWN_PATHS);
    first_distinct(shown.into_iter().flatten().chain(trees), usize::MAX)
}

/// Keeps the `most` cheapest trees, in order.
fn cheapest(costs: &JoinCosts, mut trees: Vec<JoinTree>, most: usize) -> Vec<JoinTree> {
    trees.sort_by_cached_key(|tree| (costs.tree_cost(tree), tree.steps.len()));
    first_distinct(trees, most)
}

/// Keeps the first `most` trees. Two that have the same links in another order count as one.
fn first_distinct(trees: impl IntoIterator<Item = JoinTree>, most: usize) -> Vec<JoinTree> {
    let mut seen = HashSet::new();
    let is_new = |tree: &JoinTree| {
        let mut links: Vec<usize> = tree.steps.iter().map(|step| step.link).collect();
        links.sort();
        seen.insert(links)
    };
    trees.into_iter().filter(is_new).take(most).collect()
}

/// For each table, the fewest joins that lead from it to `goal`.
fn distances(graph: &JoinGraph, goal: usize) -> Vec<Option<u32>> {
    let mut distances = vec![None; graph.schema.tables.len()];
    distances[goal] = Some(0);
    let mut queue = VecDeque::from([(goal, 0)]);
    while let Some((table, distance)) = queue.pop_front() {
        for (_, neighbour) in graph.neighbours(table) {
            if distances[neighbour].is_none() {
                distances[neighbour] = Some(distance + 1);
                queue.push_back((neighbour, distance + 1));
            }
        }
    }
    distances
}

impl<'a> PathSearch<'a> {
    fn new(graph: &'a JoinGraph, costs: &'a JoinCosts) -> Self {
        let distances = graph.request.all().map(|goal| (goal, distances(graph, goal))).collect();
        Self { graph, costs, distances, is_upward_only: false }
    }

    /// Growing greedily can miss a hub that would serve several tables, so the search is repeated from other tables.
    fn trees(&self) -> Vec<JoinTree> {
        let request = self.graph.request;
        let starts = match request.tables.len() {
            count if count == 2 || !request.via.is_empty() => 1,
            count if count <= FEW_TABLES => count,
            _ => 2,
        };
        self.trees_from(&request.tables[..starts])
    }

    /// The trees that grow from any of `starts` to all the request's tables, cheapest first.
    fn trees_from(&self, starts: &[usize]) -> Vec<JoinTree> {
        let tables = &self.graph.request.tables;
        let grown = starts.iter().flat_map(|start| self.grow(*start));
        let mut trees: Vec<JoinTree> = grown.map(|tree| in_join_order(&tree, tables[0])).collect();
        for (position, table) in tables.iter().enumerate() {
            if tables[..position].contains(table) {
                let extended = trees.iter().flat_map(|tree| join_again(self.graph, tree, *table)).collect();
                trees = cheapest(self.costs, extended, MAX_PATHS);
            }
        }
        cheapest(self.costs, trees, usize::MAX)
    }

    /// Builds trees from `start` by adding paths to one missing table at a time, and keeps the cheapest after each.
    fn grow(&self, start: usize) -> Vec<JoinTree> {
        let request = self.graph.request;
        let kept = if request.all().count() <= FEW_TABLES { MAX_PATHS } else { MAX_PATHS_FOR_MANY_TABLES };
        let mut complete = Vec::new();
        let mut partial = vec![JoinTree::default()];
        while !partial.is_empty() {
            let mut extended = Vec::new();
            for tree in partial {
                let reached: Vec<usize> = [start].into_iter().chain(tree.steps.iter().map(|step| step.to)).collect();
                let missing: Vec<usize> = request.all().filter(|table| !reached.contains(table)).collect();
                if missing.is_empty() {
                    complete.push(tree);
                    continue;
                }
                // A tree may not branch until it has left the last table of `via`.
                let next_via = request.via.iter().copied().find(|table| missing.contains(table));
                let end = &reached[reached.len() - 1..];
                let from = if next_via.is_some() || request.via.contains(&end[0]) { end } else { &reached };
                let distance = |goal: &usize| from.iter().filter_map(|table| self.distances[goal][*table]).min();
                let Some(goal) = next_via.or_else(|| missing.iter().copied().min_by_key(distance)) else { continue };
                let mut closed: HashSet<usize> = reached.iter().copied().collect();
                if next_via.is_some() {
                    closed.extend(missing.iter().filter(|table| **table != goal));
                }
                for path in self.paths(&tree, from, &closed, goal, kept) {
                    extended.push(JoinTree { steps: [tree.steps.as_slice(), &path].concat() });
                }
            }
            partial = cheapest(self.costs, extended, kept);
        }
        complete
    }

    /// The cheapest paths from any table of `from` to `goal` that enter no `closed` table. It is an A* search.
    fn paths(
        &self,
        tree: &JoinTree,
        from: &[usize],
        closed: &HashSet<usize>,
        goal: usize,
        most: usize,
    ) -> Vec<Vec<JoinStep>> {
        let distances = &self.distances[&goal];
        let arrivals: HashMap<usize, usize> = tree.steps.iter().map(|step| (step.to, step.link)).collect();
        let mut climbs = HashMap::new();
        for step in &tree.steps {
            let climb = climbs.get(&step.from).copied();
            climbs.extend(self.graph.climb_after(climb, step.from, step.link).map(|link| (step.to, link)));
        }
        let start = |&table: &usize| Visit { table, cost: 0, came_by: None, climb: climbs.get(&table).copied() };
        let mut visits: Vec<Visit> = from.iter().map(start).collect();
        let mut queue: BinaryHeap<_> = (0..visits.len()).map(|index| Reverse((0, index))).collect();
        let mut departures = vec![0; distances.len()];
        let (mut paths, mut limit) = (Vec::new(), u32::MAX);
        while let Some(Reverse((estimate, index))) = queue.pop() {
            if estimate > limit || paths.len() == most {
                break;
            }
            let Visit { table, cost, came_by, climb } = visits[index];
            if table == goal {
                let mut path: Vec<JoinStep> = steps_back(&visits, index).collect();
                path.reverse();
                if path.iter().map(|step| step.to).collect::<HashSet<_>>().len() == path.len() {
                    limit = limit.min(cost + SEARCH_MARGIN);
                    paths.push(path);
                }
                continue;
            }
            departures[table] += 1;
            if departures[table] > most {
                continue;
            }
            let arrival = came_by.map(|(_, link)| link).or(arrivals.get(&table).copied());
            let recent: Vec<usize> = steps_back(&visits, index).take(LOOP_CHECK_STEPS).map(|step| step.to).collect();
            for (link, next) in self.graph.neighbours(table) {
                let Some(distance) = distances[next] else { continue };
                let is_dead_end = next != goal && (self.graph.neighbours(next).len() == 1 || departures[next] >= most);
                let is_wrong_way = self.is_upward_only && self.graph.links[link].child != table;
                if is_dead_end || is_wrong_way || recent.contains(&next) || closed.contains(&next) {
                    continue;
                }
                let cost = cost + self.costs.step_cost(arrival, climb, table, link);
                if cost + distance * JOIN <= limit {
                    queue.push(Reverse((cost + distance * JOIN, visits.len())));
                    let climb = self.graph.climb_after(climb, table, link);
                    visits.push(Visit { table: next, cost, came_by: Some((index, link)), climb });
                }
            }
        }
        paths
    }
}

fn steps_back(visits: &[Visit], mut index: usize) -> impl Iterator<Item = JoinStep> {
    std::iter::from_fn(move || {
        let (before, link) = visits[index].came_by?;
        let step = JoinStep { link, from: visits[before].table, to: visits[index].table };
        index = before;
        Some(step)
    })
}

/// The same links, as joins that start at `first`.
fn in_join_order(tree: &JoinTree, first: usize) -> JoinTree {
    let mut steps_from: HashMap<usize, Vec<JoinStep>> = HashMap::new();
    for &JoinStep { link, from, to } in &tree.steps {
        steps_from.entry(from).or_default().push(JoinStep { link, from, to });
        steps_from.entry(to).or_default().push(JoinStep { link, from: to, to: from });
    }
    let mut ordered = JoinTree::default();
    let mut pending = VecDeque::from([first]);
    while let Some(table) = pending.pop_front() {
        for step in steps_from.remove(&table).unwrap_or_default() {
            if steps_from.contains_key(&step.to) {
                ordered.steps.push(step);
                pending.push_back(step.to);
            }
        }
    }
    ordered
}

/// The ways to join another copy of `table`: to itself, by a second key to a table that is in the tree or, if it is
/// alone, through a table that refers to it twice.
fn join_again(graph: &JoinGraph, tree: &JoinTree, table: usize) -> Vec<JoinTree> {
    let mut trees = Vec::new();
    let mut first_links = HashMap::new();
    for (link, other) in graph.neighbours(table) {
        let is_link_used = tree.steps.iter().any(|step| step.link == link);
        let is_other_in_tree = tree.steps.iter().any(|step| step.from == other || step.to == other);
        let step = JoinStep { link, from: other, to: table };
        if (other == table && graph.request.via.is_empty()) || (other != table && is_other_in_tree && !is_link_used) {
            trees.push(JoinTree { steps: [tree.steps.as_slice(), &[step]].concat() });
        } else if tree.steps.is_empty() && graph.links[link].child == other {
            let first = *first_links.entry(other).or_insert(link);
            if first != link {
                trees.push(JoinTree { steps: vec![JoinStep { link: first, from: table, to: other }, step] });
            }
        }
    }
    trees
}
