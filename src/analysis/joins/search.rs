//! The graph search: grows a tree from one table to the nearest of the others, keeping a few rivals.

use super::Link;
use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

const RIVALS: usize = 24;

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
    touching: HashMap<usize, Vec<usize>>,
}

/// The trees with the fewest joins that reach all `tables` from the first, best first. A table that is
/// listed again is joined again. Without `guesses`, only declared keys count.
pub fn connect(links: &[Link], tables: &[usize], guesses: bool) -> Vec<Tree> {
    let mut touching: HashMap<usize, Vec<usize>> = HashMap::new();
    for (index, link) in links.iter().enumerate().filter(|(_, link)| guesses || !link.guessed) {
        touching.entry(link.child).or_default().push(index);
        touching.entry(link.parent).or_default().extend((link.parent != link.child).then_some(index));
    }
    let graph = Graph { links, touching };

    // Growing greedily can miss a hub that would serve several tables, so each table gets a turn to start.
    let mut link_sets: Vec<Vec<usize>> = tables.iter().flat_map(|start| graph.grow(*start, tables)).collect();
    link_sets.iter_mut().for_each(|set| set.sort_unstable());
    link_sets.sort();
    link_sets.dedup();
    let mut trees: Vec<Tree> = link_sets.iter().map(|set| graph.ordered(set, tables[0])).collect();
    for (_, &table) in tables.iter().enumerate().filter(|(index, table)| tables[..*index].contains(table)) {
        trees = trees.iter().flat_map(|tree| graph.with_copy(tree, table)).take(RIVALS).collect();
    }
    trees.sort_by_key(|tree| (tree.steps.len(), graph.awkwardness(tree)));
    let mut seen = HashSet::new();
    trees.retain(|tree| seen.insert(tree.steps.iter().map(|step| step.link).collect::<BTreeSet<_>>()));
    let fewest = trees.first().map(|tree| tree.steps.len());
    trees.retain(|tree| Some(tree.steps.len()) == fewest);
    trees
}

impl Graph<'_> {
    fn links_at(&self, table: usize) -> impl Iterator<Item = (usize, usize)> {
        self.touching.get(&table).into_iter().flatten().map(move |&link| (link, self.links[link].other_end(table)))
    }

    /// Sets of links that connect all the tables.
    fn grow(&self, start: usize, tables: &[usize]) -> Vec<Vec<usize>> {
        let (mut done, mut growing) = (Vec::new(), vec![Vec::<usize>::new()]);
        while !growing.is_empty() {
            let mut next = Vec::new();
            for set in growing {
                let ends = set.iter().flat_map(|&link| [self.links[link].child, self.links[link].parent]);
                let reached: HashSet<usize> = ends.chain([start]).collect();
                let missing: Vec<usize> = tables.iter().copied().filter(|table| !reached.contains(table)).collect();
                if missing.is_empty() {
                    done.push(set);
                } else {
                    next.extend(
                        self.shortest_paths(&reached, &missing).into_iter().map(|path| [set.clone(), path].concat()),
                    );
                }
            }
            next.sort_by_key(Vec::len);
            next.truncate(RIVALS);
            growing = next;
        }
        done
    }

    /// The shortest paths from any table of `from` to the nearest of `goals`.
    fn shortest_paths(&self, from: &HashSet<usize>, goals: &[usize]) -> Vec<Vec<usize>> {
        let mut distance: HashMap<usize, usize> = from.iter().map(|table| (*table, 0)).collect();
        let mut queue: VecDeque<usize> = from.iter().copied().collect();
        while let Some(table) = queue.pop_front().filter(|table| !goals.contains(table)) {
            let further = distance[&table] + 1;
            for (_, neighbour) in self.links_at(table) {
                distance.entry(neighbour).or_insert_with(|| {
                    queue.push_back(neighbour);
                    further
                });
            }
        }
        let Some(&goal) = goals.iter().filter(|goal| distance.contains_key(goal)).min_by_key(|goal| distance[goal])
        else {
            return Vec::new();
        };
        let mut paths = vec![(goal, Vec::new())];
        for remaining in (0..distance[&goal]).rev() {
            let mut longer = Vec::new();
            for (table, mut path) in paths {
                let back: Vec<_> =
                    self.links_at(table).filter(|(_, nearer)| distance.get(nearer) == Some(&remaining)).collect();
                for (index, &(link, nearer)) in back.iter().enumerate().take(RIVALS - longer.len()) {
                    let mut extended = if index + 1 == back.len() { std::mem::take(&mut path) } else { path.clone() };
                    extended.push(link);
                    longer.push((nearer, extended));
                }
            }
            paths = longer;
        }
        paths.into_iter().map(|(_, path)| path).collect()
    }

    /// `set` is sorted.
    fn ordered(&self, set: &[usize], first: usize) -> Tree {
        let mut tree = Tree::default();
        let mut pending = VecDeque::from([(first, usize::MAX)]);
        while let Some((from, arrived_by)) = pending.pop_front() {
            for (link, to) in
                self.links_at(from).filter(|(link, _)| *link != arrived_by && set.binary_search(link).is_ok())
            {
                tree.steps.push(Step { link, from, to });
                pending.push_back((to, link));
            }
        }
        tree
    }

    /// Joins another copy of `table`: to itself, or by a second key to a table that is in the tree.
    fn with_copy(&self, tree: &Tree, table: usize) -> Vec<Tree> {
        let is_free = |&(link, other): &(usize, usize)| {
            other == table
                || (tree.steps.iter().all(|step| step.link != link)
                    && tree.steps.iter().any(|step| step.from == other || step.to == other))
        };
        let with = |(link, from)| Tree { steps: [tree.steps.as_slice(), &[Step { link, from, to: table }]].concat() };
        self.links_at(table).filter(is_free).map(with).collect()
    }

    /// Guesses first, then tables joined only by a parent that they share, which rarely is what was meant.
    fn awkwardness(&self, tree: &Tree) -> (usize, usize, usize) {
        let used: Vec<&Link> = tree.steps.iter().map(|step| &self.links[step.link]).collect();
        let parents: HashSet<usize> = used.iter().map(|link| link.parent).collect();
        let count = |is: fn(&Link) -> bool| used.iter().filter(|link| is(link)).count();
        (count(|link| link.guessed), used.len() - parents.len(), count(|link| link.nullable))
    }
}
