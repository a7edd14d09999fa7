//! The graph search. It starts at one table, and adds the shortest path to the nearest other one until all are joined.

use super::Link;
use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

/// Equally short paths multiply at each step, so only this many are kept.
const MAX_ALTERNATIVES: usize = 24;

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

struct Graph<'a> {
    links: &'a [Link],
    /// For each table, the indexes of the links that start or end there.
    links_by_table: HashMap<usize, Vec<usize>>,
}

/// The trees with the fewest joins that reach all `tables` from the first, best first. A table that is
/// listed again is joined again. Without `guesses`, only declared keys count.
pub fn connect(links: &[Link], tables: &[usize], guesses: bool) -> Vec<Tree> {
    let graph = Graph::new(links, guesses);

    // Growing greedily can miss a hub that would serve several tables, so each table gets a turn to start.
    let mut link_sets = BTreeSet::new();
    for &start in tables {
        for mut link_set in graph.connecting_link_sets(start, tables) {
            link_set.sort_unstable();
            link_sets.insert(link_set);
        }
    }
    let mut trees: Vec<Tree> = link_sets.iter().map(|link_set| graph.tree(link_set, tables[0])).collect();
    for (position, table) in tables.iter().enumerate() {
        let is_repeated = tables[..position].contains(table);
        if is_repeated {
            trees = trees.iter().flat_map(|tree| graph.join_again(tree, *table)).take(MAX_ALTERNATIVES).collect();
        }
    }
    trees.sort_by_key(|tree| (tree.steps.len(), graph.drawbacks(tree)));
    distinct_shortest(trees)
}

/// `trees` is sorted by length. Two trees with the same links in another order count as one.
fn distinct_shortest(trees: Vec<Tree>) -> Vec<Tree> {
    let fewest_joins = trees.first().map_or(0, |tree| tree.steps.len());
    let mut seen = HashSet::new();
    let mut shortest = Vec::new();
    for tree in trees {
        let link_set: BTreeSet<usize> = tree.steps.iter().map(|step| step.link).collect();
        if tree.steps.len() == fewest_joins && seen.insert(link_set) {
            shortest.push(tree);
        }
    }
    shortest
}

impl<'a> Graph<'a> {
    fn new(links: &'a [Link], guesses: bool) -> Self {
        let mut links_by_table: HashMap<usize, Vec<usize>> = HashMap::new();
        for (index, link) in links.iter().enumerate() {
            if link.guessed && !guesses {
                continue;
            }
            links_by_table.entry(link.child).or_default().push(index);
            if link.parent != link.child {
                links_by_table.entry(link.parent).or_default().push(index);
            }
        }
        Self { links, links_by_table }
    }

    /// Each link at `table`, with the table at its other end.
    fn neighbours(&self, table: usize) -> impl Iterator<Item = (usize, usize)> {
        let links = self.links_by_table.get(&table).map(Vec::as_slice).unwrap_or_default();
        links.iter().map(move |&link| (link, self.links[link].other_end(table)))
    }

    /// Sets of links that each connect `start` to all the tables.
    fn connecting_link_sets(&self, start: usize, tables: &[usize]) -> Vec<Vec<usize>> {
        let mut complete = Vec::new();
        let mut partial: Vec<Vec<usize>> = vec![Vec::new()];
        while !partial.is_empty() {
            let mut extended = Vec::new();
            for link_set in partial {
                let mut reached = HashSet::from([start]);
                for &link in &link_set {
                    reached.extend([self.links[link].child, self.links[link].parent]);
                }
                let missing: Vec<usize> = tables.iter().copied().filter(|table| !reached.contains(table)).collect();
                if missing.is_empty() {
                    complete.push(link_set);
                    continue;
                }
                for path in self.shortest_paths(&reached, &missing) {
                    extended.push([link_set.clone(), path].concat());
                }
            }
            extended.sort_by_key(Vec::len);
            extended.truncate(MAX_ALTERNATIVES);
            partial = extended;
        }
        complete
    }

    /// The links of each shortest path from any table of `from` to the nearest of `goals`.
    fn shortest_paths(&self, from: &HashSet<usize>, goals: &[usize]) -> Vec<Vec<usize>> {
        let distances = self.distances(from, goals);
        let nearest_goal = goals.iter().filter(|goal| distances.contains_key(goal)).min_by_key(|goal| distances[goal]);
        let Some(&goal) = nearest_goal else { return Vec::new() };

        // Each path is built backwards from the goal, and is kept with the table that it has come to.
        let mut paths = vec![(goal, Vec::new())];
        for distance in (0..distances[&goal]).rev() {
            let mut longer_paths = Vec::new();
            for (table, mut path) in paths {
                let mut ways_back: Vec<(usize, usize)> =
                    self.neighbours(table).filter(|(_, other)| distances.get(other) == Some(&distance)).collect();
                ways_back.truncate(MAX_ALTERNATIVES - longer_paths.len());
                // The last way takes the path itself, since copying it at every step would make a long chain slow.
                let Some((last_link, last_table)) = ways_back.pop() else { continue };
                for (link, other) in ways_back {
                    longer_paths.push((other, [path.as_slice(), &[link]].concat()));
                }
                path.push(last_link);
                longer_paths.push((last_table, path));
            }
            paths = longer_paths;
        }
        paths.into_iter().map(|(_, path)| path).collect()
    }

    /// How many joins away from `from` each table is. The search stops at the first goal.
    fn distances(&self, from: &HashSet<usize>, goals: &[usize]) -> HashMap<usize, usize> {
        let mut distances: HashMap<usize, usize> = from.iter().map(|table| (*table, 0)).collect();
        let mut queue: VecDeque<usize> = from.iter().copied().collect();
        while let Some(table) = queue.pop_front() {
            if goals.contains(&table) {
                break;
            }
            let next_distance = distances[&table] + 1;
            for (_, neighbour) in self.neighbours(table) {
                if let Entry::Vacant(unseen) = distances.entry(neighbour) {
                    unseen.insert(next_distance);
                    queue.push_back(neighbour);
                }
            }
        }
        distances
    }

    /// Orders the links as joins that start at `first`. `link_set` must be sorted.
    fn tree(&self, link_set: &[usize], first: usize) -> Tree {
        let mut tree = Tree::default();
        let mut pending = VecDeque::from([(first, None)]);
        while let Some((from, arrived_by)) = pending.pop_front() {
            for (link, to) in self.neighbours(from) {
                if Some(link) != arrived_by && link_set.binary_search(&link).is_ok() {
                    tree.steps.push(Step { link, from, to });
                    pending.push_back((to, Some(link)));
                }
            }
        }
        tree
    }

    /// The ways to join another copy of `table`: to itself, or by a second key to a table that is in the tree.
    fn join_again(&self, tree: &Tree, table: usize) -> Vec<Tree> {
        let mut trees = Vec::new();
        for (link, other) in self.neighbours(table) {
            let is_link_used = tree.steps.iter().any(|step| step.link == link);
            let is_other_in_tree = tree.steps.iter().any(|step| step.from == other || step.to == other);
            if other == table || (is_other_in_tree && !is_link_used) {
                let mut longer = tree.clone();
                longer.steps.push(Step { link, from: other, to: table });
                trees.push(longer);
            }
        }
        trees
    }

    /// Ranks trees of one length by their counts of guessed keys, then shared parents, then nullable keys.
    /// Joining two tables only because they have the same parent is rarely what was meant.
    fn drawbacks(&self, tree: &Tree) -> (usize, usize, usize) {
        let links: Vec<&Link> = tree.steps.iter().map(|step| &self.links[step.link]).collect();
        let parents: HashSet<usize> = links.iter().map(|link| link.parent).collect();
        let guessed = links.iter().filter(|link| link.guessed).count();
        let shared_parents = links.len() - parents.len();
        let nullable = links.iter().filter(|link| link.nullable).count();
        (guessed, shared_parents, nullable)
    }
}
