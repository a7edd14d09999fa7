//! Describes what a phase has touched as it is now, and pairs that with the past.

use super::past::{ask_state, read_state, selection};
use crate::catalog::description::{DependencyEnd, Description, Listing, ObjectClass, Selection};
use crate::catalog::security::{self, OpenedTable};
use crate::compare::Pair;
use crate::compare::migration::SchemaState;
use crate::db::{Batch, WriteTransaction};
use crate::error::Result;
use std::collections::{BTreeMap, HashMap, HashSet};

#[derive(Default)]
pub struct Present {
    /// As it would be with the old names.
    pub state: SchemaState,
    /// As it is, if that differs.
    pub under_new_names: Option<SchemaState>,
    /// The roles of an API.
    pub audience: Vec<String>,
    /// The protected tables that these read through one of the `views`.
    pub opened: Vec<OpenedTable>,
    pub default_privileges: Listing,
}

impl Present {
    /// It takes one round trip, and another if there are `renames`, which are tried and taken back. None if the server
    /// refuses.
    pub fn read(
        transaction: &mut WriteTransaction,
        objects: &BTreeMap<u32, ObjectClass>,
        other_kinds: bool,
        renames: &[String],
        views: &[u32],
    ) -> Result<Option<Self>> {
        let selection = selection(objects.iter().map(|(oid, class)| (*class, *oid)));
        let mut under_new_names = None;
        if !renames.is_empty() {
            let Some(state) = state_of(transaction, &selection, other_kinds)? else { return Ok(None) };
            under_new_names = Some(state);
        }
        let mut batch = Batch::default();
        renames.iter().for_each(|statement| batch.command(statement));
        ask_state(&mut batch, &selection, Some(DependencyEnd::Needed), other_kinds);
        security::ask_audience(&mut batch);
        security::ask_opened_tables(&mut batch, views);
        let Some(answers) = transaction.send_aside(batch)? else { return Ok(None) };
        let (state, audience) = (read_state(&answers)?, security::audience(&answers)?);
        Ok(Some(Self {
            state,
            under_new_names,
            audience,
            opened: answers.rows("opened")?,
            default_privileges: Listing::read(&answers)?,
        }))
    }
}

pub fn state_of(
    transaction: &mut WriteTransaction,
    selection: &Selection,
    other_kinds: bool,
) -> Result<Option<SchemaState>> {
    let mut batch = Batch::default();
    ask_state(&mut batch, selection, None, other_kinds);
    transaction.send_aside(batch)?.map(|answers| read_state(&answers)).transpose()
}

/// Each object's class and oid, and for a view or function the name by which another may have replaced it.
pub fn objects_in(description: &Description) -> impl Iterator<Item = (ObjectClass, u32, Option<[&str; 3]>)> {
    let Description { relations, sequences, functions, types } = description;
    let relations = relations
        .iter()
        .map(|it| (ObjectClass::Relation, it.oid, it.query.as_ref().map(|_| [&*it.schema, &it.name, ""])));
    relations
        .chain(sequences.iter().map(|it| (ObjectClass::Relation, it.oid, None)))
        .chain(functions.iter().map(|it| (ObjectClass::Function, it.oid, Some([&*it.schema, &it.name, &it.arguments]))))
        .chain(types.iter().map(|it| (ObjectClass::Type, it.oid, None)))
}

pub fn retain(description: &mut Description, is_kept: impl Fn(u32) -> bool) {
    description.relations.retain(|it| is_kept(it.oid));
    description.sequences.retain(|it| is_kept(it.oid));
    description.functions.retain(|it| is_kept(it.oid));
    description.types.retain(|it| is_kept(it.oid));
}

/// By object id. Only a view or function that was dropped and made again goes by its name, since it holds no rows.
pub fn pairs([one, other]: [&Description; 2]) -> Vec<Pair> {
    let oids = [one, other].map(|side| objects_in(side).map(|(_, oid, _)| oid).collect::<HashSet<u32>>());
    let only_in_other = || objects_in(other).filter(|(_, oid, _)| !oids[0].contains(oid));
    let mut by_name: HashMap<_, u32> =
        only_in_other().filter_map(|(class, oid, name)| Some(((class, name?), oid))).collect();
    let (mut pairs, mut paired) = (Vec::new(), HashSet::new());
    for (class, oid, name) in objects_in(one) {
        let partner = oids[1].get(&oid).copied().or_else(|| by_name.remove(&(class, name?)));
        paired.extend(partner);
        pairs.push(Pair::new(class, [Some(oid), partner]));
    }
    let single = only_in_other().filter(|(_, oid, _)| !paired.contains(oid));
    pairs.into_iter().chain(single.map(|(class, oid, _)| Pair::new(class, [None, Some(oid)]))).collect()
}
