//! The graph search. It starts at one table, and adds the cheapest paths to the nearest other one until all are joined.

use super::Graph;
use super::cost::JOIN;
use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet, VecDeque};

/// How many paths to one table are followed up.
const MAX_PATHS: usize = 8;
/// With more tables than this, fewer alternatives are kept, since each takes a search for every table.
const FEW_TABLES: usize = 4;
/// A path that costs this much more than the best is not looked for.
const SEARCH_MARGIN: u32 = 50;
/// A path with more joins than the best is offered only if it costs at most this much more.
const OFFER_MARGIN: u32 = 12;
/// How far back a path is checked for loops while it grows. Checking all of it would make a long chain slow.
const LOOP_CHECK_STEPS: usize = 8;

/// Joins in the order that a FROM clause would make them.
#[derive(Clone, Default)]
pub struct Tree {
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Step {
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
    /// The link by which many rows led up to this one.
    climb: Option<usize>,
}

struct Search<'a> {
    graph: &'a Graph<'a>,
    /// For each table of the request, how many joins away every table is.
    distances: HashMap<usize, Vec<Option<u32>>>,
}

/// The trees that join the request's tables, best first.
pub fn connect(graph: &Graph) -> Vec<Tree> {
    let tables = &graph.request.tables;
    let search = Search { graph, distances: graph.request.all().map(|goal| (goal, distances(graph, goal))).collect() };
    // Growing greedily can miss a hub that would serve several tables, so others get a turn to start.
    let starts = match tables.len() {
        count if count == 2 || !graph.request.via.is_empty() => 1,
        count if count <= FEW_TABLES => count,
        _ => 2,
    };
    let mut trees: Vec<Tree> = tables[..starts].iter().flat_map(|start| search.grow(*start)).collect();
    trees = trees.iter().map(|tree| in_join_order(tree, tables[0])).collect();
    for (position, table) in tables.iter().enumerate() {
        if tables[..position].contains(table) {
            trees = cheapest(graph, trees.iter().flat_map(|tree| join_again(graph, tree, *table)).collect(), MAX_PATHS);
        }
    }
    let mut trees = cheapest(graph, trees, usize::MAX);
    if let Some((joins, cost)) = trees.first().map(|best| (best.steps.len(), graph.tree_cost(best))) {
        trees.retain(|tree| {
            graph.tree_cost(tree) <= cost + if tree.steps.len() <= joins { SEARCH_MARGIN } else { OFFER_MARGIN }
        });
    }
    trees
}

/// Two trees with the same links in another order count as one.
fn cheapest(graph: &Graph, mut trees: Vec<Tree>, most: usize) -> Vec<Tree> {
    trees.sort_by_cached_key(|tree| (graph.tree_cost(tree), tree.steps.len()));
    let mut seen = HashSet::new();
    trees.retain(|tree| {
        let mut links: Vec<usize> = tree.steps.iter().map(|step| step.link).collect();
        links.sort();
        seen.len() < most && seen.insert(links)
    });
    trees
}

fn distances(graph: &Graph, goal: usize) -> Vec<Option<u32>> {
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

impl Search<'_> {
    fn grow(&self, start: usize) -> Vec<Tree> {
        let request = self.graph.request;
        let kept = if request.all().count() <= FEW_TABLES { MAX_PATHS } else { 3 };
        let mut complete = Vec::new();
        let mut partial = vec![Tree::default()];
        while !partial.is_empty() {
            let mut extended = Vec::new();
            for tree in partial {
                let reached: Vec<usize> = [start].into_iter().chain(tree.steps.iter().map(|step| step.to)).collect();
                let missing: Vec<usize> = request.all().filter(|table| !reached.contains(table)).collect();
                if missing.is_empty() {
                    complete.push(tree);
                    continue;
                }
                // Until it has left the last table of `via`, a tree is one line.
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
                    extended.push(Tree { steps: [tree.steps.as_slice(), &path].concat() });
                }
            }
            partial = cheapest(self.graph, extended, kept);
        }
        complete
    }

    /// The cheapest paths from any table of `from` to `goal` that enter no `closed` table. It is an A* search.
    fn paths(&self, tree: &Tree, from: &[usize], closed: &HashSet<usize>, goal: usize, most: usize) -> Vec<Vec<Step>> {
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
                let mut path: Vec<Step> = steps_back(&visits, index).collect();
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
                if is_dead_end || recent.contains(&next) || closed.contains(&next) {
                    continue;
                }
                let cost = cost + self.graph.step_cost(arrival, climb, table, link);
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

fn steps_back(visits: &[Visit], mut index: usize) -> impl Iterator<Item = Step> {
    std::iter::from_fn(move || {
        let (before, link) = visits[index].came_by?;
        let step = Step { link, from: visits[before].table, to: visits[index].table };
        index = before;
        Some(step)
    })
}

/// The same links, as joins that start at `first`.
fn in_join_order(tree: &Tree, first: usize) -> Tree {
    let mut steps_from: HashMap<usize, Vec<Step>> = HashMap::new();
    for &Step { link, from, to } in &tree.steps {
        steps_from.entry(from).or_default().push(Step { link, from, to });
        steps_from.entry(to).or_default().push(Step { link, from: to, to: from });
    }
    let mut ordered = Tree::default();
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
fn join_again(graph: &Graph, tree: &Tree, table: usize) -> Vec<Tree> {
    let mut trees = Vec::new();
    let mut first_links = HashMap::new();
    for (link, other) in graph.neighbours(table) {
        let is_link_used = tree.steps.iter().any(|step| step.link == link);
        let is_other_in_tree = tree.steps.iter().any(|step| step.from == other || step.to == other);
        let step = Step { link, from: other, to: table };
        if (other == table && graph.request.via.is_empty()) || (other != table && is_other_in_tree && !is_link_used) {
            trees.push(Tree { steps: [tree.steps.as_slice(), &[step]].concat() });
        } else if tree.steps.is_empty() && graph.links[link].child == other {
            let first = *first_links.entry(other).or_insert(link);
            if first != link {
                trees.push(Tree { steps: vec![Step { link: first, from: table, to: other }, step] });
            }
        }
    }
    trees
}
