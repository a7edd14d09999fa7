//! Tables and views, with all that belongs to them.

use super::columns::{declaration, is_declared, is_plain_not_null};
use super::parts::named_constraint;
use super::sequences::{self, is_identity};
use super::{DdlScript, block, clause, foreign_options, storage_options};
use crate::catalog::description::{Constraint, DescribedRelation, DescribedSequence, Policy};
use crate::sql::names::{qualified, quote_name};

impl DdlScript {
    /// `sequences` are those that its columns own.
    pub fn relation(&mut self, relation: &DescribedRelation, sequences: &[&DescribedSequence]) {
        self.bare_relation(relation, sequences);
        self.complete_relation(relation, sequences, true);
    }

    /// What follows `bare_relation`, without the foreign keys, triggers, rules and policies, which may need other relations.
    pub fn complete_relation_alone(&mut self, relation: &DescribedRelation, sequences: &[&DescribedSequence]) {
        self.complete_relation(relation, sequences, false);
    }

    /// This also replaces the view's options.
    pub fn replace_view(&mut self, view: &DescribedRelation) {
        self.add(create(view, &[], &[]).replacen("CREATE", "CREATE OR REPLACE", 1));
    }

    /// Does nothing unless it is a partition.
    pub fn attach(&mut self, relation: &DescribedRelation) {
        if let (Some(bound), [parent]) = (&relation.partition_bound, relation.parents.as_slice()) {
            self.add(format!("ALTER TABLE {parent} ATTACH PARTITION {} {bound}", name_of(relation)));
        }
    }

    /// As much of it as cannot refuse a row that it has held.
    pub fn bare_relation(&mut self, relation: &DescribedRelation, sequences: &[&DescribedSequence]) {
        let (inline, _) = constraints(relation);
        for sequence in sequences {
            self.create_sequence(sequence);
        }
        self.add(create(relation, sequences, &inline));
        self.comment(&object(relation), &relation.comment);
        for sequence in sequences {
            self.tie_sequence(sequence);
            if is_identity(sequence) && sequence.is_unlogged && !relation.is_unlogged {
                self.add(format!("ALTER {} SET UNLOGGED", sequences::object(sequence)));
            }
        }
        for column in &relation.columns {
            if !is_declared(relation, column) {
                self.undeclared_column(relation, column);
            }
            self.column_settings(relation, column);
        }
    }

    fn complete_relation(&mut self, relation: &DescribedRelation, sequences: &[&DescribedSequence], is_whole: bool) {
        let (_, added) = constraints(relation);
        // A foreign key may lead to one of the table's own unique indexes.
        let (foreign_keys, others): (Vec<_>, Vec<_>) = added.into_iter().partition(|it| it.kind == 'f');
        for constraint in others {
            self.add_constraint(relation, constraint);
        }
        self.indexes(relation);
        for key in foreign_keys.into_iter().filter(|_| is_whole) {
            self.add_constraint(relation, key);
        }
        self.attach(relation);
        for constraint in relation.constraints.iter().filter(|it| is_whole || it.kind != 'f') {
            self.constraint_comment(relation, constraint);
        }
        for statistics in &relation.statistics {
            self.statistics(statistics);
        }
        if is_whole {
            self.reactions(relation);
        }
        self.protection(relation, sequences, if is_whole { &relation.policies } else { &[] });
    }

    fn indexes(&mut self, relation: &DescribedRelation) {
        for index in relation.indexes.iter().filter(|index| !relation.is_left_over(index)) {
            if !index.backs_constraint {
                self.add(&index.definition);
            }
            self.index_settings(relation, index);
        }
        match relation.replica_identity {
            'f' => self.add(format!("{} REPLICA IDENTITY FULL", alter(relation))),
            'n' if matches!(relation.kind, 'r' | 'p') => {
                self.add(format!("{} REPLICA IDENTITY NOTHING", alter(relation)));
            }
            _ => {}
        }
    }

    fn reactions(&mut self, relation: &DescribedRelation) {
        relation.triggers.iter().for_each(|trigger| self.own_or_inherited_trigger(relation, trigger));
        relation.rules.iter().for_each(|rule| self.rule(relation, rule));
    }

    fn protection(&mut self, relation: &DescribedRelation, sequences: &[&DescribedSequence], policies: &[Policy]) {
        for (is_on, verb) in [(relation.has_row_security, "ENABLE"), (relation.forces_row_security, "FORCE")] {
            if is_on {
                self.add(format!("{} {verb} ROW LEVEL SECURITY", alter(relation)));
            }
        }
        for policy in policies {
            self.policy(relation, policy);
        }
        // Changing a table's owner changes that of its sequences too.
        self.owner(&object(relation), &relation.ownership.owner);
        self.privileges(&name_of(relation), &relation.ownership);
        for column in &relation.columns {
            self.column_grants(relation, column);
        }
        for sequence in sequences {
            self.finish_sequence(sequence);
        }
    }
}

pub fn name_of(relation: &DescribedRelation) -> String {
    qualified(&relation.schema, &relation.name)
}

pub fn alter(relation: &DescribedRelation) -> String {
    format!("ALTER {}", if relation.kind == 'v' { object(relation) } else { format!("TABLE {}", name_of(relation)) })
}

pub fn object(relation: &DescribedRelation) -> String {
    let kind = match relation.kind {
        'v' => "VIEW",
        'm' => "MATERIALIZED VIEW",
        'f' => "FOREIGN TABLE",
        _ => "TABLE",
    };
    format!("{kind} {}", name_of(relation))
}

/// Splits the constraints into those that CREATE TABLE can hold and those that must be added afterwards. CREATE TABLE
/// would validate every one, and merge keys on the same columns.
fn constraints(relation: &DescribedRelation) -> (Vec<&Constraint>, Vec<&Constraint>) {
    let (mut inline, mut added): (Vec<&Constraint>, _) = (Vec::new(), Vec::new());
    let columns = |key: &Constraint| key.definition.find('(').map(|open| key.definition[open..].to_owned());
    for constraint in &relation.constraints {
        if !constraint.is_local && relation.partition_bound.is_none() || is_plain_not_null(relation, constraint) {
            continue;
        }
        let is_key = matches!(constraint.kind, 'u' | 'x');
        let is_repeated = is_key && inline.iter().any(|earlier| columns(earlier) == columns(constraint));
        if constraint.kind == 'f' || !constraint.is_valid || is_repeated {
            added.push(constraint);
        } else {
            inline.push(constraint);
        }
    }
    (inline, added)
}

fn create(relation: &DescribedRelation, sequences: &[&DescribedSequence], constraints: &[&Constraint]) -> String {
    let mut text = format!("CREATE {}{}", if relation.is_unlogged { "UNLOGGED " } else { "" }, object(relation));
    text += &clause("OF", relation.of_type.as_ref());
    let declared = relation.columns.iter().filter(|column| is_declared(relation, column));
    let mut items: Vec<String> = declared.map(|column| declaration(relation, column, sequences)).collect();
    items.extend(constraints.iter().map(|constraint| named_constraint(constraint)));
    if !items.is_empty() || relation.query.is_none() && relation.of_type.is_none() {
        text += &format!(" {}", block(&items));
    }
    if relation.partition_bound.is_none() && !relation.parents.is_empty() {
        text += &format!(" INHERITS ({})", relation.parents.join(", "));
    }
    text.extend([
        clause("PARTITION BY", relation.partition_key.as_ref()),
        clause("USING", relation.access_method.as_deref().map(quote_name)),
        clause("WITH", storage_options(&relation.options)),
        clause("TABLESPACE", relation.tablespace.as_deref().map(quote_name)),
        clause("SERVER", relation.server.as_deref().map(quote_name)),
        clause("OPTIONS", foreign_options(&relation.foreign_options)),
    ]);
    if let Some(query) = &relation.query {
        text += &format!(" AS\n{}", query.strip_suffix(';').unwrap_or(query));
    }
    text + &clause("WITH", (!relation.is_populated).then_some("NO DATA"))
}
