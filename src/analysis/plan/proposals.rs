//! Gathers the candidates of one or more plans, with those of partitions folded into their table's.

use super::candidates::{self, IndexCandidate, Scan};
use crate::catalog::indexing::{IndexableTable, IndexingFacts};
use crate::sql::names::qualified;

const MAX_PROPOSALS: usize = 20;

#[derive(Default)]
pub struct Proposals<'a> {
    /// The promising ones first.
    pub list: Vec<Proposal<'a>>,
    /// The conditions of costly scans for which no index is known.
    pub unanswered: Vec<String>,
    /// The first condition that row security keeps from any index.
    pub barred: Option<String>,
}

/// A candidate for one table.
pub struct Proposal<'a> {
    pub candidate: IndexCandidate,
    /// What the plans scan: the table itself, or some of its partitions. Never empty.
    scanned: Vec<&'a IndexableTable>,
}

impl<'a> Proposals<'a> {
    pub fn gather(scans: &[Scan], facts: &'a IndexingFacts) -> Self {
        let mut proposals = Self::default();
        let mut unanswered_tables = Vec::new();
        for scan in scans {
            let Some(table) = facts.table(scan.schema, scan.table) else { continue };
            let found = candidates::candidates(scan, table, facts);
            for candidate in found.indexes {
                proposals.add(table, candidate);
            }
            proposals.barred = proposals.barred.or(found.barred.into_iter().next());
            // Partitions repeat the same conditions.
            if !found.unanswered.is_empty() && !unanswered_tables.contains(&&table.root) {
                unanswered_tables.push(&table.root);
                proposals.unanswered.extend(found.unanswered);
            }
        }
        proposals.list.sort_by_key(|proposal| !proposal.candidate.promising);
        proposals.list.truncate(MAX_PROPOSALS);
        proposals
    }

    fn add(&mut self, table: &'a IndexableTable, candidate: IndexCandidate) {
        let mut same_table = self.list.iter_mut().filter(|known| known.table() == table.root);
        let Some(known) = same_table.find(|known| known.candidate.definition == candidate.definition) else {
            return self.list.push(Proposal { candidate, scanned: vec![table] });
        };
        known.candidate.promising |= candidate.promising;
        if !known.scanned.iter().any(|scanned| std::ptr::eq(*scanned, table)) {
            known.scanned.push(table);
        }
    }
}

impl Proposal<'_> {
    /// Whether this index is the other, or a B-tree that starts with the other's keys.
    pub fn covers(&self, other: &Self) -> bool {
        let (own, theirs) = (&self.candidate.definition, &other.candidate.definition);
        let extends = theirs.strip_suffix(')').is_some_and(|keys| own.starts_with(&format!("{keys},")));
        self.table() == other.table() && (own == theirs || extends && self.candidate.is_btree())
    }

    /// Takes on the partitions that the other's statement scans.
    pub fn absorb(&mut self, other: Self) {
        for table in other.scanned {
            if !self.scanned.iter().any(|scanned| std::ptr::eq(*scanned, table)) {
                self.scanned.push(table);
            }
        }
    }

    pub fn is_on(&self, schema: &str, name: &str) -> bool {
        self.table() == qualified(schema, name) || self.scanned.iter().any(|it| it.schema == schema && it.name == name)
    }

    pub fn table(&self) -> &str {
        &self.scanned[0].root
    }

    pub fn create(&self) -> String {
        // Neither a partitioned table nor a hypertable can be indexed concurrently.
        let concurrently = if self.scanned[0].is_partition { "" } else { "CONCURRENTLY " };
        format!("CREATE INDEX {concurrently}ON {} {}", self.table(), self.candidate.definition)
    }

    /// The statements that would index each scanned partition by itself.
    pub fn create_on_scanned(&self) -> String {
        let mut statements = String::new();
        for table in &self.scanned {
            let name = qualified(&table.schema, &table.name);
            statements += &format!("CREATE INDEX ON {name} {};", self.candidate.definition);
        }
        statements
    }
}
