//! The tables and links that a request may use, and how rows relate along them.

use super::{JoinRequest, JoinTree, TableLink};
use crate::catalog::joins::JoinSchema;
use std::collections::{HashMap, HashSet};

pub struct JoinGraph<'a> {
    pub(super) schema: &'a JoinSchema,
    pub(super) links: &'a [TableLink],
    pub(super) request: &'a JoinRequest,
    /// For each table, the indexes of the links that start or end there.
    links_by_table: Vec<Vec<usize>>,
}

impl<'a> JoinGraph<'a> {
    pub fn new(schema: &'a JoinSchema, links: &'a [TableLink], request: &'a JoinRequest) -> Self {
        let tables = &schema.relations.list;
        let requested_schemas: HashSet<&String> = request.all().map(|table| &tables[table].schema).collect();
        let is_local = |table: usize| requested_schemas.contains(&tables[table].schema);
        // A table elsewhere that has the name of one in these schemas is taken for another tenant's copy, and is left
        // out unless a link from these schemas refers to it.
        let local_names: HashSet<&String> =
            tables.iter().filter(|table| requested_schemas.contains(&table.schema)).map(|table| &table.name).collect();
        let referred_to: HashSet<usize> =
            links.iter().filter(|link| is_local(link.child)).map(|link| link.parent).collect();
        let is_other_tenants = |table: usize| {
            !is_local(table) && local_names.contains(&tables[table].name) && !referred_to.contains(&table)
        };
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
        Self { schema, links, request, links_by_table }
    }

    /// The links keep their indexes.
    pub(super) fn without_guesses(&self) -> Self {
        let mut links_by_table = self.links_by_table.clone();
        links_by_table.iter_mut().for_each(|links| links.retain(|link| self.links[*link].guess.is_none()));
        Self { links_by_table, ..*self }
    }

    /// Each link at `table`, with the table at its other end.
    pub(super) fn neighbours(&self, table: usize) -> impl ExactSizeIterator<Item = (usize, usize)> {
        self.links_by_table[table].iter().map(move |&link| (link, self.links[link].other_end(table)))
    }

    pub(super) fn parents(&self, table: usize) -> impl Iterator<Item = usize> {
        self.neighbours(table).filter(move |(link, _)| self.links[*link].child == table).map(|(_, parent)| parent)
    }

    /// A climb is the link by which a path went from many children up to the one parent row that it is now at. This
    /// gives the climb that holds after leaving `table` by `link`. A one-to-one link stays with the same row.
    pub(super) fn climb_after(&self, climb: Option<usize>, table: usize, link: usize) -> Option<usize> {
        if self.links[link].one_to_one {
            climb.filter(|_| !self.request.names(table))
        } else {
            (self.links[link].child == table).then_some(link)
        }
    }

    /// The pairs of links that meet only at a parent, which is not one of `wanted`. Tables that are joined one to one
    /// count as one parent.
    pub(super) fn shared_parents(&self, tree: &JoinTree, wanted: &[usize]) -> Vec<(usize, usize)> {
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

    /// Whether the statistics know of no rows in `table`. That means nothing, and so is not said, if the requested tables
    /// are all empty or lack statistics too.
    pub(super) fn looks_empty(&self, table: usize) -> bool {
        "rp".contains(self.schema.relations.list[table].kind)
            && self.estimated_rows(table) == 0
            && self.request.all().any(|table| self.estimated_rows(table) > 0)
    }

    pub(super) fn estimated_rows(&self, table: usize) -> i64 {
        self.schema.relations.list[table].estimated_rows.unwrap_or(0)
    }
}
