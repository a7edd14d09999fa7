//! Chooses what to read: the tables, and for each the scans that cover it.

use super::needle::Needle;
use super::report::{Obstacle, Report};
use super::table::SearchedTable;
use crate::catalog::relations::{LimitedAccess, Relation, Relations};
use crate::catalog::searchable::{self, SearchableRelation, SearchableRelations};
use crate::db::Transaction;
use crate::error::Result;
use crate::secrets::{self, MarkedRelation};
use crate::sql::names::qualified;
use std::collections::{HashMap, HashSet};

/// A scan through a parent locks every partition, with its indexes.
const MOST_PARTITIONS_AT_ONCE: usize = 200;
/// Stands for the size of a view or a foreign table, so that they come last.
const UNKNOWN_PAGES: u64 = u32::MAX as u64;

pub struct Scope {
    pub tables: Vec<SearchedTable>,
    /// The smallest first.
    pub scans: Vec<Scan>,
}

/// One statement's reading: a table, or one of its partitions.
pub struct Scan {
    /// Its position in `Scope::tables`.
    pub table: usize,
    /// What a caller passes in `tables` to have it read.
    pub name: String,
    /// What stands after FROM.
    pub source: String,
    pub pages: u64,
    /// The schema and name of a view or materialized view, whose masks only its plan shows.
    pub view: Option<(String, String)>,
}

/// The tables to search, each with the relations that hold its rows.
pub struct Families<'a>(Vec<Family<'a>>);

struct Family<'a> {
    name: String,
    /// The table itself comes first.
    members: Vec<&'a SearchableRelation>,
    is_named: bool,
}

impl<'a> Families<'a> {
    /// Partitions go with their parent. A table that merely inherits may have other columns, and so stands by itself.
    pub fn of(chosen: &[&Relation], is_named: bool, listed: &Relations, all: &'a SearchableRelations) -> Self {
        let (mut families, mut seen) = (Vec::<Family>::new(), HashSet::new());
        let mut chosen: Vec<_> = chosen.iter().map(|it| (it, all.family(it.oid))).collect();
        // A parent takes its partitions, even those that are named beside it.
        chosen.sort_by_key(|(_, members)| std::cmp::Reverse(members.len()));
        for (relation, members) in chosen {
            let mut position_of = HashMap::new();
            for member in members.into_iter().filter(|member| seen.insert(member.oid)) {
                let root = listed.get(member.oid).unwrap_or(relation);
                let at = *position_of.entry(root.oid).or_insert_with(|| {
                    let name = if member.oid == relation.oid { relation.sql_name() } else { root.sql_name() };
                    families.push(Family { name, members: Vec::new(), is_named });
                    families.len() - 1
                });
                families[at].members.push(member);
            }
        }
        families.sort_by(|one, other| one.name.cmp(&other.name));
        Self(families)
    }

    /// Whatever is left out goes into the report.
    pub fn scope(self, transaction: &mut Transaction, needle: &Needle, report: &mut Report) -> Result<Scope> {
        let oids: Vec<u32> = self.0.iter().map(|family| family.members[0].oid).collect();
        let mut columns = searchable::columns(transaction, &oids)?;
        let masks: HashMap<u32, MarkedRelation> =
            secrets::relations_with_masks(transaction, "rpf")?.into_iter().map(|it| (it.oid, it)).collect();
        let mut scope = Scope { tables: Vec::new(), scans: Vec::new() };
        for family in self.0 {
            let head = family.members[0];
            match head.access {
                Some(LimitedAccess::Denied) => {
                    report.leave(Obstacle::NoPrivilege, &family.name);
                    continue;
                }
                Some(LimitedAccess::SomeColumns) => report.leave(Obstacle::SomeColumns, &family.name),
                None => {}
            }
            let columns = columns.remove(&head.oid).unwrap_or_default();
            let marked: Vec<_> = family.members.iter().filter_map(|member| masks.get(&member.oid)).collect();
            let is_masked = columns.iter().map(|column| marked.iter().any(|it| it.masks(&column.name))).collect();
            let table = SearchedTable { name: family.name.clone(), columns, is_masked };
            if !table.searched(needle).is_empty() {
                scope.scans.extend(family.scans(scope.tables.len(), report));
                if head.policies_apply {
                    report.row_security.insert(qualified(&head.schema, &head.name));
                }
            }
            scope.tables.push(table);
        }
        scope.scans.sort_by_key(|scan| scan.pages);
        Ok(scope)
    }
}

impl Family<'_> {
    fn scans(&self, table: usize, report: &mut Report) -> Vec<Scan> {
        let head = self.members[0];
        let is_left_out = |member: &SearchableRelation| member.kind == 'f' && !self.is_named;
        let pages = |it: &SearchableRelation| if matches!(it.kind, 'v' | 'f') { UNKNOWN_PAGES } else { it.pages };
        let scan = |member: &SearchableRelation, is_alone: bool| {
            let full_name = qualified(&member.schema, &member.name);
            Scan {
                table,
                name: if member.oid == head.oid { self.name.clone() } else { full_name.clone() },
                source: if is_alone && !member.children.is_empty() { format!("ONLY {full_name}") } else { full_name },
                pages: pages(member),
                view: matches!(member.kind, 'v' | 'm').then(|| (member.schema.clone(), member.name.clone())),
            }
        };
        // Grants and policies are those of the table that a statement names.
        if self.members.len() == 1 || self.members.iter().all(|it| it.access.is_none() && !it.policies_apply) {
            let stored = self.members.iter().filter(|member| member.kind != 'p');
            let (foreign, local): (Vec<&&SearchableRelation>, Vec<_>) = stored.partition(|member| is_left_out(member));
            foreign.into_iter().for_each(|member| report.leave(Obstacle::Foreign, &scan(member, true).name));
            return local.into_iter().map(|member| scan(member, true)).collect();
        }
        if self.members.iter().any(|member| is_left_out(member)) {
            report.leave(Obstacle::Foreign, &self.name);
        } else if self.members.len() > MOST_PARTITIONS_AT_ONCE && !self.is_named {
            report.leave(Obstacle::ManyPartitions, &self.name);
        } else {
            return vec![Scan { pages: self.members.iter().map(|member| pages(member)).sum(), ..scan(head, false) }];
        }
        Vec::new()
    }
}
