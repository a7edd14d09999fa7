//! Learns from the joins in views and functions: keys that nobody declared, and the usual way between two tables.

use super::guess::{type_column, type_family};
use super::{Basis, Guess, JoinRequest, TableLink};
use crate::catalog::joins::{Definition, JoinSchema, KeyColumn};
use crate::sql::equalities::Equality;
use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

/// It takes this many definitions to speak against a declared key between the same two tables.
const LEAST_AGAINST_A_KEY: usize = 2;

/// The ways that definitions most often take between the tables that were asked for.
#[derive(Default)]
pub struct UsualRoutes {
    pub(super) links: HashSet<usize>,
    /// Links that follow each other, in both orders.
    pub(super) turns: HashSet<(usize, usize)>,
}

/// Two items of a FROM clause, each as its position and its table, and the link that joins them.
struct Join {
    ends: [(usize, usize); 2],
    link: usize,
}

/// For two tables, each list of links between them, with the definitions that take it.
type Votes<'a> = BTreeMap<(usize, usize), BTreeMap<Vec<usize>, Vec<&'a str>>>;

/// Marks the links that were seen, and adds those that were not known.
pub fn learn(
    schema: &JoinSchema,
    links: &mut Vec<TableLink>,
    request: &JoinRequest,
    definitions: &[Definition],
) -> UsualRoutes {
    let mut between: HashMap<(usize, usize), Vec<usize>> = HashMap::new();
    for (index, link) in links.iter().enumerate() {
        between.entry(ordered(link.child, link.parent)).or_default().push(index);
    }
    let mut votes = Votes::new();
    for definition in definitions {
        for query in &definition.queries {
            let mut joins = Vec::new();
            for (ends, columns) in by_items(schema, request, query) {
                let (a, b) = (ends[0].1, ends[1].1);
                let known = between.entry(ordered(a, b)).or_default();
                let Some(link) = find_or_add(schema, links, known, (a, b), &columns) else { continue };
                links[link].seen_in.get_or_insert_with(|| definition.label.as_str().into());
                joins.push(Join { ends, link });
            }
            // A query of only some of the tables may relate them for another purpose.
            if !request.all().all(|table| joins.iter().flat_map(|join| join.ends).any(|end| end.1 == table)) {
                continue;
            }
            // `a.tenant = b.tenant` beside a chain of keys is a safeguard, not the way from `a` to `b`.
            let mut found =
                ways(request, &joins.iter().filter(|join| !is_loose(&links[join.link])).collect::<Vec<_>>());
            let mut loose = ways(request, &joins.iter().collect::<Vec<_>>());
            loose.retain(|(pair, _)| found.iter().all(|(other, _)| other != pair));
            found.extend(loose);
            for (pair, way) in found {
                let voters = votes.entry(pair).or_default().entry(way).or_default();
                if !voters.contains(&definition.label.as_str()) {
                    voters.push(&definition.label);
                }
            }
        }
    }
    elect(links, &between, votes)
}

/// Whether the link was only seen in a definition, and neither side is a key. Such a link says that two columns are
/// alike, and not that one refers to the other.
pub(super) fn is_loose(link: &TableLink) -> bool {
    link.has_many_parents && link.guess.as_ref().is_some_and(|guess| guess.basis == Basis::Seen)
}

/// Chooses, for each pair of requested tables, the ways that most definitions take.
fn elect(links: &mut [TableLink], between: &HashMap<(usize, usize), Vec<usize>>, votes: Votes) -> UsualRoutes {
    let mut routes = UsualRoutes::default();
    for (pair, mut ways) in votes {
        let is_key = |link: &usize| links[*link].guess.is_none();
        if between.get(&pair).is_some_and(|direct| direct.iter().any(is_key)) {
            ways.retain(|way, voters| {
                voters.len() >= LEAST_AGAINST_A_KEY || matches!(&way[..], [only] if is_key(only))
            });
        }
        let most = ways.values().map(Vec::len).max();
        for (way, voters) in ways.iter().filter(|(_, voters)| Some(voters.len()) == most) {
            for &link in way {
                if routes.links.insert(link) {
                    links[link].seen_in = Some(voters[0].into());
                }
            }
            routes.turns.extend(way.windows(2).flat_map(|turn| [(turn[0], turn[1]), (turn[1], turn[0])]));
        }
    }
    routes
}

type EquatedColumns<'a> = Vec<[&'a KeyColumn; 2]>;

/// The columns that are equated between each two tables of a query.
fn by_items<'a>(
    schema: &JoinSchema,
    request: &JoinRequest,
    query: &'a [Equality<(usize, KeyColumn)>],
) -> BTreeMap<[(usize, usize); 2], EquatedColumns<'a>> {
    let mut joins: BTreeMap<_, EquatedColumns> = BTreeMap::new();
    for [a, b] in query {
        let [(a_item, (a, a_column)), (b_item, (b, b_column))] = if a.0 < b.0 { [a, b] } else { [b, a] };
        let is_comparable = type_family(a_column.type_oid) == type_family(b_column.type_oid);
        if a != b && is_comparable && request.may_join(schema, *a) && request.may_join(schema, *b) {
            let columns = joins.entry([(*a_item, *a), (*b_item, *b)]).or_default();
            if !columns.iter().any(|[x, y]| x.name == a_column.name && y.name == b_column.name) {
                columns.push([a_column, b_column]);
                columns.sort_by_key(|[column, _]| &column.name);
            }
        }
    }
    joins
}

/// Finds the link of `known` whose columns are all among those equated, or else adds a new one.
fn find_or_add(
    schema: &JoinSchema,
    links: &mut Vec<TableLink>,
    known: &mut Vec<usize>,
    (a, b): (usize, usize),
    columns: &EquatedColumns,
) -> Option<usize> {
    let is_held = |link: &TableLink| {
        let own = usize::from(link.child != a);
        let mut pairs = link.columns.iter().zip(&link.parent_columns);
        pairs
            .all(|(child, parent)| columns.iter().any(|pair| pair[own].name == *child && pair[1 - own].name == *parent))
            && (!is_loose(link) || link.columns.len() == columns.len())
    };
    let held = known.iter().copied().filter(|link| is_held(&links[*link]));
    if let Some(link) = held.min_by_key(|link| (links[*link].guess.is_some(), usize::MAX - links[*link].columns.len()))
    {
        return Some(link);
    }
    let names = |side: usize| columns.iter().map(|pair| pair[side].name.clone()).collect::<Vec<_>>();
    let is_unique = |side: usize| schema.tables[[a, b][side]].are_unique(&names(side));
    let own = usize::from(is_unique(0) && !is_unique(1));
    // Without its condition on `owner_type`, which is not copied, `owner_id` would match other tables' rows.
    let lacks_type = |pair: &[&KeyColumn; 2]| {
        type_column(schema, [a, b][own], pair[own]).is_some_and(|kind| !names(own).contains(&kind.name))
    };
    if columns.iter().any(lacks_type) {
        return None;
    }
    known.push(links.len());
    links.push(TableLink {
        child: [a, b][own],
        parent: [a, b][1 - own],
        columns: names(own),
        parent_columns: names(1 - own),
        nullable: columns.iter().any(|pair| pair[own].nullable),
        one_to_one: is_unique(own),
        has_many_parents: !is_unique(1 - own),
        guess: Some(Guess { basis: Basis::Seen, statistics_agree: None }),
        ..TableLink::default()
    });
    Some(links.len() - 1)
}

/// The shortest way between each two tables that were asked for. One that meets a table twice is left out.
fn ways(request: &JoinRequest, joins: &[&Join]) -> Vec<((usize, usize), Vec<usize>)> {
    let mut starts: Vec<_> = joins.iter().flat_map(|join| join.ends).filter(|end| request.names(end.1)).collect();
    starts.sort();
    starts.dedup();
    let mut found = Vec::new();
    for start in starts {
        let mut reached = HashSet::from([start]);
        let mut queue = VecDeque::from([(start, vec![start.1], Vec::new())]);
        while let Some((item, tables, way)) = queue.pop_front() {
            for join in joins.iter().filter(|join| join.ends.contains(&item)) {
                let next = join.ends[usize::from(join.ends[0] == item)];
                if !tables.contains(&next.1) && reached.insert(next) {
                    queue.push_back((next, [&tables[..], &[next.1]].concat(), [&way[..], &[join.link]].concat()));
                }
            }
            if start.1 < item.1 && request.names(item.1) {
                found.push(((start.1, item.1), way));
            }
        }
    }
    found
}

fn ordered(a: usize, b: usize) -> (usize, usize) {
    (a.min(b), a.max(b))
}
