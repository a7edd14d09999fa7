//! Follows a change along foreign keys, as PostgreSQL's cascades are about to.

use crate::catalog::preview::{Cascade, WriteTable};
use crate::sql::names::quote_name;

/// The planner's time grows with them. Past this the graph is cut, and the row counters tell if that mattered.
const MAX_EDGES: usize = 200;

pub struct CascadeGraph<'a> {
    tables: &'a [WriteTable],
    /// The first is the statement's own change.
    pub states: Vec<CascadeState>,
    edges: Vec<Edge<'a>>,
}

/// One kind of change to one table.
pub struct CascadeState {
    /// Its place in the preview.
    pub table: usize,
    pub is_deleted: bool,
    changed_columns: Option<Vec<i16>>,
}

struct Edge<'a> {
    from: usize,
    to: usize,
    cascade: &'a Cascade,
}

impl<'a> CascadeGraph<'a> {
    /// Starts from the first table, and enters only those for which `follows` holds.
    pub fn new(tables: &'a [WriteTable], deletes: bool, follows: impl Fn(&WriteTable) -> bool) -> Self {
        let own = CascadeState { table: 0, is_deleted: deletes, changed_columns: None };
        let mut graph = Self { tables, states: vec![own], edges: Vec::new() };
        let mut from = 0;
        while from < graph.states.len() {
            for cascade in &tables[graph.states[from].table].cascades {
                let applies = match from {
                    0 => cascade.from_statement && cascade.parent_changed.is_none() == deletes,
                    _ => cascade.parent_changed == graph.states[from].changed_columns,
                };
                let child = tables.iter().position(|table| table.oid == cascade.child && follows(table));
                if let Some(child) = child.filter(|_| applies && graph.edges.len() < MAX_EDGES) {
                    let to = graph.state_for(child, &cascade.child_changed);
                    graph.edges.push(Edge { from, to, cascade });
                }
            }
            from += 1;
        }
        graph
    }

    pub fn has_cascades(&self) -> bool {
        !self.edges.is_empty()
    }

    /// The target's columns that its cascading foreign keys refer to.
    pub fn referenced_columns(&self) -> impl Iterator<Item = &str> {
        let first_edges = self.edges.iter().filter(|edge| edge.from == 0);
        first_edges.flat_map(|edge| &edge.cascade.columns).map(|[parent, _, _]| parent.as_str())
    }

    /// The member `"mcp reached"(state, oid, place, image)` of a WITH RECURSIVE. `roots` selects a table's oid and a
    /// ctid. With `image`, which is SQL about the row `c`, children are locked as they are read, so that nobody can
    /// change one between our reading it and the cascade.
    pub fn reached_sql(&self, roots: &str, image: Option<&str>) -> String {
        let mut steps = Vec::new();
        for Edge { from, to, cascade } in &self.edges {
            let (parent, child) = (&self.states[*from], &self.states[*to]);
            let mut conditions = format!(
                "n.state OPERATOR(pg_catalog.=) {from} AND p.tableoid OPERATOR(pg_catalog.=) n.oid \
                 AND p.ctid OPERATOR(pg_catalog.=) n.place::pg_catalog.tid"
            );
            for [parent_column, schema, child_column] in &cascade.columns {
                conditions += &format!(
                    " AND p.{} OPERATOR({schema}.=) c.{}",
                    quote_name(parent_column),
                    quote_name(child_column)
                );
            }
            let lock = match image {
                Some(_) if child.is_deleted => "FOR UPDATE OF c",
                Some(_) => "FOR NO KEY UPDATE OF c",
                None => "",
            };
            steps.push(format!(
                "SELECT * FROM (SELECT {to}, c.tableoid, c.ctid::pg_catalog.text, {} FROM {} p, {} c WHERE {conditions} {lock}) e",
                image.unwrap_or("NULL::pg_catalog.text"),
                self.tables[parent.table].own_rows(),
                self.tables[child.table].own_rows(),
            ));
        }
        // Only a graph that leads back needs the cost of remembering where it has been.
        let union = if self.edges.iter().any(|edge| edge.to <= edge.from) { "UNION" } else { "UNION ALL" };
        format!(
            "\"mcp reached\"(state, oid, place, image) AS (\
                 SELECT 0, oid, place::pg_catalog.text, NULL::pg_catalog.text FROM ({roots}) roots \
                 {union} SELECT e.* FROM \"mcp reached\" n, LATERAL ({}) e)",
            steps.join(" UNION ALL ")
        )
    }

    /// A query for each state's number and count of rows, as text. `matching` selects an oid, a ctid and an image.
    pub fn counting_sql(&self, matching: &str) -> String {
        if !self.has_cascades() {
            return format!("SELECT '0'::pg_catalog.text, pg_catalog.count(*)::pg_catalog.text FROM ({matching}) m");
        }
        // A row that is both updated and deleted counts once, as deleted.
        let deleting: Vec<String> =
            (0..self.states.len()).filter(|&at| self.states[at].is_deleted).map(|at| at.to_string()).collect();
        format!(
            "WITH RECURSIVE {} SELECT state::pg_catalog.text, pg_catalog.count(*)::pg_catalog.text \
             FROM (SELECT DISTINCT ON (oid, place) state FROM \"mcp reached\" \
                   ORDER BY oid, place, state OPERATOR(pg_catalog.<>) ALL ('{{{}}}')) once GROUP BY state ORDER BY once.state",
            self.reached_sql(&format!("SELECT oid, place FROM ({matching}) m(oid, place)"), None),
            deleting.join(",")
        )
    }

    fn state_for(&mut self, table: usize, changed_columns: &Option<Vec<i16>>) -> usize {
        let is_deleted = changed_columns.is_none();
        let is_same = |state: &CascadeState| {
            state.table == table && state.is_deleted == is_deleted && state.changed_columns == *changed_columns
        };
        self.states.iter().position(is_same).unwrap_or_else(|| {
            self.states.push(CascadeState { table, is_deleted, changed_columns: changed_columns.clone() });
            self.states.len() - 1
        })
    }
}
