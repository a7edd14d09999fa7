//! Pairs two states part by part, and links each part to what it needs.

use super::subject::Subject;
use super::{SchemaState, others};
use crate::catalog::description::{Dependency, DescribedRelation, ObjectAddress, ObjectClass};
use crate::compare::compared_object::{ComparedObject, Versions};
use crate::compare::objects;
use crate::compare::pairing::{self, Pair};
use crate::ddl::{self, DdlScript};
use crate::sql::names::{qualified, quote_name};
use std::collections::{HashMap, HashSet};

/// One object or part, as it is on one side.
pub struct Unit<'a> {
    pub subject: Subject<'a>,
    pub compared: ComparedObject,
    /// This and the other numbers in this file are positions in `Changes::all`.
    pub needs: Vec<usize>,
    /// For a partition's index, key or trigger: its parent's, with which it comes and goes.
    pub attached_to: Option<usize>,
}

/// One object or part, before and after, and what happens to it.
#[derive(Default)]
pub struct Change<'a> {
    pub position: usize,
    /// The object of which it is a part, or its own position.
    pub whole: usize,
    pub parts: Vec<usize>,
    pub sides: [Option<Unit<'a>>; 2],
    /// What needs it before the migration.
    pub dependents: Vec<usize>,
    /// What needs it and is not described, so cannot be made again.
    pub outside_dependents: Vec<&'a Dependency>,
    /// Like `outside_dependents`, for a `Subject::Other`.
    pub is_needed_outside: bool,
    /// It is dropped, and made again if the second side has it.
    pub is_dropped: bool,
    /// It is a type that columns use until they are converted, or what such a type needs.
    pub is_dropped_last: bool,
    /// It is a column whose values are converted.
    pub is_retyped: bool,
    /// It stays as it is, and an omission says why.
    pub is_left: bool,
}

pub struct Changes<'a> {
    pub all: Vec<Change<'a>>,
    pub versions: Versions,
    pub states: &'a [SchemaState; 2],
    positions: [HashMap<ObjectAddress, usize>; 2],
    relations_by_name: [HashMap<String, u32>; 2],
}

impl<'a> Change<'a> {
    pub fn subject(&self, side: usize) -> Option<Subject<'a>> {
        self.sides[side].as_ref().map(|unit| unit.subject)
    }

    /// Both sides, if the same object is there before and after.
    pub fn kept(&self) -> Option<[&Unit<'a>; 2]> {
        Some([self.sides[0].as_ref()?, self.sides[1].as_ref()?]).filter(|_| !self.is_dropped)
    }

    pub fn is_made(&self) -> bool {
        self.sides[1].is_some() && self.kept().is_none()
    }
}

impl<'a> Changes<'a> {
    pub fn new(states: &'a [SchemaState; 2], pairs: &[Pair], versions: Versions) -> Self {
        let relations_by_name =
            states.each_ref().map(|it| it.description.relations.iter().map(|it| (ddl::name_of(it), it.oid)).collect());
        let mut changes = Self { all: Vec::new(), versions, states, positions: Default::default(), relations_by_name };
        let mut units = states.each_ref().map(|state| whole_units(state, versions));
        for pair in pairs {
            changes.add_object(pair, [0, 1].map(|side| units[side].remove(&(pair.class, pair.oids[side]?))));
        }
        for (side, state) in states.iter().enumerate() {
            state.dependencies.iter().for_each(|dependency| changes.add_dependency(side, dependency));
            (0..changes.all.len()).for_each(|position| changes.add_implied_needs(side, position));
        }
        changes
    }

    /// Adds the operators, casts and such that must take their turn among the described objects.
    pub fn add_others(&mut self) {
        let (first, listings) = (self.all.len(), self.states.each_ref().map(|state| &state.listing));
        let mut positions = HashMap::new();
        let mut names = HashSet::new();
        for pair in pairing::other_pairs(listings, self.versions) {
            if !pair.into_iter().flatten().any(others::takes_turn) {
                continue;
            }
            let position = self.all.len();
            let sides = [0, 1].map(|side| {
                let other = pair[side]?;
                positions.insert((side, other.id), position);
                let compared = objects::other(other, listings[side], self.versions);
                Some(Unit { subject: Subject::Other(other), compared, needs: Vec::new(), attached_to: None })
            });
            names.extend(pair[0].map(|it| format!("{} {}", it.kind, it.name)));
            self.all.push(Change { position, whole: position, sides, ..Change::default() });
        }
        for change in &mut self.all {
            change.outside_dependents.retain(|it| it.dependent_name.as_ref().is_none_or(|name| !names.contains(name)));
        }
        for (position, side) in (first..self.all.len()).flat_map(|position| [(position, 0), (position, 1)]) {
            let Some(Subject::Other(other)) = self.all[position].subject(side) else { continue };
            for link in &other.links {
                let described = link.place.as_ref().and_then(|place| self.positions[side].get(place));
                match described.or(positions.get(&(side, link.id))).copied() {
                    Some(needed) if link.is_needed => self.link(side, position, needed),
                    Some(dependent) => self.link(side, dependent, position),
                    None => {
                        self.all[position].is_needed_outside |= side == 0 && !link.is_needed && link.place.is_some()
                    }
                }
            }
        }
    }

    pub fn relation_part(&self, side: usize, oid: u32, kind: &str, name: &str) -> Option<&Change<'a>> {
        let address = ObjectAddress { class: ObjectClass::Relation, oid, kind: kind.into(), name: name.into() };
        self.positions[side].get(&address).map(|position| &self.all[*position])
    }

    pub fn parents(&self, side: usize, relation: &DescribedRelation) -> Vec<&Change<'a>> {
        let oids = relation.parents.iter().filter_map(|name| self.relations_by_name[side].get(name));
        oids.filter_map(|oid| self.relation_part(side, *oid, "", "")).collect()
    }

    /// The column that owns this sequence.
    pub fn owning_column(&self, side: usize, change: &Change) -> Option<&Change<'a>> {
        let Some(Subject::Sequence(sequence)) = change.subject(side) else { return None };
        sequence.column.as_ref().and_then(|column| self.relation_part(side, column.relation, "column", &column.name))
    }

    /// Whether this part's table leaves its parents at the start, and joins its new ones at the end.
    pub fn changes_parents(&self, part: &Change) -> bool {
        let Some([before, after]) = self.all[part.whole].kept() else { return false };
        let Subject::Relation(relation) = before.subject else { return false };
        before.compared.differing_aspects(&after.compared, self.versions).contains(&"parent")
            || self.parents(0, relation).iter().any(|parent| parent.is_dropped)
    }

    /// Whether a statement on a parent table, a type or a view's query adds or removes this part.
    pub fn follows_another(&self, side: usize, part: &Change) -> bool {
        let is_inherited = match part.subject(side) {
            Some(Subject::Column(of, _)) if of.query.is_some() || of.of_type.is_some() => return true,
            Some(Subject::Column(_, column)) => !column.is_local,
            Some(Subject::Constraint(_, constraint)) => !constraint.is_local && matches!(constraint.kind, 'c' | 'n'),
            Some(Subject::Trigger(_, trigger)) => return trigger.parent_state.is_some(),
            _ => false,
        };
        is_inherited && !self.changes_parents(part)
    }

    /// A script for new objects in this schema, which takes back what default privileges would give them.
    pub fn script_in(&self, schema: &str) -> DdlScript {
        DdlScript::under_default_privileges(&self.states[0].listing.others, schema)
    }

    fn add_object(&mut self, pair: &Pair, mut wholes: [Option<Unit<'a>>; 2]) {
        let whole = self.all.len();
        self.all.push(Change { position: whole, whole, ..Change::default() });
        let mut by_name = HashMap::new();
        // The second side goes first, so that new columns are added in its order.
        for side in [1, 0] {
            let (Some(mut unit), Some(oid)) = (wholes[side].take(), pair.oids[side]) else { continue };
            let address = |kind: &str, name: &str| ObjectAddress {
                class: pair.class,
                oid,
                kind: kind.to_owned(),
                name: name.to_owned(),
            };
            let compared_parts = std::mem::take(&mut unit.compared.parts).into_iter();
            let mut compared_parts: HashMap<_, _> =
                compared_parts.map(|part| ((part.kind.clone(), part.name.clone()), part)).collect();
            for (kind, name, subject) in unit.subject.parts() {
                let shown = match subject {
                    Subject::Statistics(it) => qualified(&it.schema, name),
                    _ => quote_name(name),
                };
                let compared = match subject {
                    Subject::Default(_, it) => it.expression.as_ref().map(|it| ComparedObject::new(kind, shown, it)),
                    _ => compared_parts.remove(&(kind.into(), shown)),
                };
                // A plain NOT NULL is not compared apart from its column or domain.
                let Some(compared) = compared else { continue };
                let position = *by_name.entry((kind, compared.name.clone())).or_insert(self.all.len());
                if position == self.all.len() {
                    self.all.push(Change { position, whole, ..Change::default() });
                    self.all[whole].parts.push(position);
                }
                self.all[position].sides[side] =
                    Some(Unit { subject, compared, needs: vec![whole], attached_to: None });
                self.positions[side].insert(address(kind, name), position);
            }
            self.all[whole].sides[side] = Some(unit);
            self.positions[side].insert(address("", ""), whole);
        }
    }

    fn add_dependency(&mut self, side: usize, dependency: &'a Dependency) {
        let position_of = |address| self.positions[side].get(address).copied();
        let Some(needed) = position_of(&dependency.needed) else { return };
        let Some(dependent) = dependency.dependent.as_ref().and_then(position_of) else {
            // What an object that we know has besides its described parts is internal, and goes with it.
            let whole = |it: &ObjectAddress| ObjectAddress { kind: String::new(), name: String::new(), ..*it };
            let is_internal =
                dependency.dependent.as_ref().is_some_and(|it| self.positions[side].contains_key(&whole(it)));
            if side == 0 && !is_internal {
                self.all[needed].outside_dependents.push(dependency);
            }
            return;
        };
        if dependency.kind == 'P' {
            self.all[dependent].sides[side].iter_mut().for_each(|unit| unit.attached_to = Some(needed));
        }
        // A partitioned table's new index adopts those that its partitions already have, so they keep their names.
        let is_adopted =
            side == 1 && dependency.kind == 'P' && self.all[needed].subject(1).and_then(Subject::index).is_some();
        if !is_adopted {
            self.link(side, dependent, needed);
        } else if self.all[self.all[dependent].whole].sides[0].is_some() {
            self.link(side, needed, dependent);
        }
    }

    /// Adds what the server does not record: a child needs its parents' columns, and an identity its column.
    fn add_implied_needs(&mut self, side: usize, position: usize) {
        let change = &self.all[position];
        let mut needs = Vec::new();
        match change.subject(side) {
            Some(Subject::Relation(relation)) if side == 1 && change.sides[0].is_none() => {
                let parts = self.parents(side, relation).into_iter().flat_map(|parent| &parent.parts);
                needs.extend(parts.filter(|part| match self.all[**part].subject(side) {
                    Some(Subject::Constraint(_, it)) => it.kind == 'c',
                    subject => matches!(subject, Some(Subject::Column(..) | Subject::Default(..))),
                }));
            }
            Some(subject @ (Subject::Column(of, _) | Subject::Constraint(of, _))) if side == 1 => {
                let (kind, name) = match subject {
                    Subject::Column(_, it) => ("column", &it.name),
                    Subject::Constraint(_, it) if it.kind == 'c' => ("constraint", &it.name),
                    _ => return,
                };
                let oids = of.parents.iter().filter_map(|name| self.relations_by_name[side].get(name));
                needs.extend(oids.filter_map(|oid| self.relation_part(side, *oid, kind, name)).map(|it| it.position));
            }
            Some(Subject::Sequence(sequence)) if ddl::is_identity(sequence) => {
                needs.extend(self.owning_column(side, change).map(|column| column.position));
            }
            _ => {}
        }
        needs.into_iter().for_each(|needed| self.link(side, position, needed));
    }

    fn link(&mut self, side: usize, dependent: usize, needed: usize) {
        // A table is linked to its own partition key's columns, which are no reason to drop or delay it.
        if dependent != needed && self.all[needed].whole != dependent {
            self.all[dependent].sides[side].iter_mut().for_each(|unit| unit.needs.push(needed));
            if side == 0 {
                self.all[needed].dependents.push(dependent);
            }
        }
    }
}

fn whole_units(state: &SchemaState, versions: Versions) -> HashMap<(ObjectClass, u32), Unit<'_>> {
    let description = &state.description;
    let mut compared = objects::items(description, versions);
    let relations = description.relations.iter().map(|it| ((ObjectClass::Relation, it.oid), Subject::Relation(it)));
    let subjects = relations
        .chain(description.sequences.iter().map(|it| ((ObjectClass::Relation, it.oid), Subject::Sequence(it))))
        .chain(description.functions.iter().map(|it| ((ObjectClass::Function, it.oid), Subject::Function(it))))
        .chain(description.types.iter().map(|it| ((ObjectClass::Type, it.oid), Subject::Type(it))));
    let unit = |(key, subject)| {
        Some((key, Unit { subject, compared: compared.remove(&key)?, needs: Vec::new(), attached_to: None }))
    };
    subjects.filter_map(unit).collect()
}
