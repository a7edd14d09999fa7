//! What a connection remembers about relations, so that a warm read need not ask the catalog again.
//!
//! Planning `touched.sql` takes longer than a small read. So a read asks only for the stamp of each relation that it
//! has locked. A stamp changes with anything that is remembered under it.

use super::touched::Relation;
use crate::paging::hash;
use crate::sql::tables::likely_tables;
use std::collections::{HashMap, HashSet};

/// A memory that would outgrow one of these starts again.
const MOST_WEIGHT: usize = 5000;
const MOST_WORDS: usize = 5000;

#[derive(Default)]
pub struct Known {
    by_stamp: HashMap<String, Relation>,
    weight: usize,
    /// The words of statements whose relations were remembered. They choose the question, and never the answer.
    words: HashSet<u64>,
}

/// The hashes of the names that stand where a statement's tables would.
pub(super) struct Words(Vec<u64>);

impl Words {
    pub fn of(sql: &str) -> Self {
        Self(likely_tables(sql).iter().map(hash).collect())
    }
}

impl Known {
    /// A new word is most likely a new table, and the full question costs less than a round trip to a distant server.
    pub(super) fn is_familiar(&self, words: &Words) -> bool {
        words.0.iter().all(|word| self.words.contains(word))
    }

    /// None unless the stamps vouch for the whole answer.
    pub(super) fn recall(&self, stamps: &HashSet<String>) -> Option<Vec<Relation>> {
        let mut relations: Vec<Relation> =
            stamps.iter().map(|stamp| self.by_stamp.get(stamp).cloned()).collect::<Option<_>>()?;
        relations.sort_by_key(|relation| relation.oid);
        stamps_suffice(&relations).then_some(relations)
    }

    /// `relations` is the answer to the full question about a statement with these words.
    pub(super) fn learn(&mut self, words: &Words, relations: &[Relation]) {
        let total: usize = relations.iter().map(weight).sum();
        let is_too_large = total > MOST_WEIGHT || words.0.len() > MOST_WORDS;
        if is_too_large || !stamps_suffice(relations) || !relations.iter().all(Relation::agrees_with_stamp) {
            return self.distrust(words);
        }
        let is_new = |relation: &&Relation| relation.stamp.as_ref().is_some_and(|it| !self.by_stamp.contains_key(it));
        let added: usize = relations.iter().filter(is_new).map(weight).sum();
        if self.weight + added > MOST_WEIGHT || self.words.len() > MOST_WORDS {
            *self = Self::default();
        }
        for relation in relations {
            if let Some(stamp) = &relation.stamp
                && self.by_stamp.insert(stamp.clone(), relation.clone()).is_none()
            {
                self.weight += weight(relation);
            }
        }
        self.words.extend(&words.0);
    }

    /// Makes the statement carry the full question next time.
    fn distrust(&mut self, words: &Words) {
        if self.is_familiar(words) {
            for word in &words.0 {
                self.words.remove(word);
            }
        }
    }
}

/// Roughly its size in memory, counted in columns.
fn weight(relation: &Relation) -> usize {
    let stored = relation.columns.iter().flat_map(|column| &column.formula).chain(&relation.constants);
    5 + relation.columns.len() + stored.map(String::len).sum::<usize>() / 100
}

/// Only locked relations have stamps, which leaves out a partition's parent and a materialized view's tables. And no
/// stamp shows whether policies bind a view's owner, or a change to a composite type.
fn stamps_suffice(relations: &[Relation]) -> bool {
    let stamped: HashSet<u32> = relations.iter().filter(|it| it.stamp.is_some()).map(|it| it.oid).collect();
    let is_stamped = |relation: &Relation| {
        [relation.oid].iter().chain(&relation.parents).chain(&relation.sources).all(|oid| stamped.contains(oid))
    };
    relations.iter().all(is_stamped)
        && relations.iter().flat_map(|relation| &relation.columns).all(|column| column.fields.is_none())
        && !(relations.iter().any(Relation::is_view) && relations.iter().any(Relation::has_row_security))
}
