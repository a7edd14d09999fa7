//! Constraints, indexes, triggers, rules, policies and statistics.

use super::relations::{alter, name_of};
use super::{DdlScript, clause, storage_options};
use crate::catalog::description::{
    Constraint, DescribedIndex, DescribedRelation, ExtendedStatistics, Policy, TriggerOrRule,
};
use crate::sql::names::{qualified, quote_list, quote_name};

impl DdlScript {
    pub fn index(&mut self, relation: &DescribedRelation, index: &DescribedIndex) {
        match relation.constraints.iter().find(|it| index.backs_constraint && it.name == index.name) {
            Some(constraint) => self.add_constraint(relation, constraint),
            None => self.add(&index.definition),
        }
        self.index_settings(relation, index);
    }

    pub fn trigger(&mut self, relation: &DescribedRelation, trigger: &TriggerOrRule) {
        self.add(&trigger.definition);
        self.reaction_settings("TRIGGER", relation, trigger, 'O');
    }

    /// A partition gets its parent's trigger by itself, and only its state may differ.
    pub fn own_or_inherited_trigger(&mut self, relation: &DescribedRelation, trigger: &TriggerOrRule) {
        match trigger.parent_state {
            Some(state) => self.reaction_settings("TRIGGER", relation, trigger, state),
            None => self.trigger(relation, trigger),
        }
    }

    pub fn rule(&mut self, relation: &DescribedRelation, rule: &TriggerOrRule) {
        self.add(&rule.definition);
        self.reaction_settings("RULE", relation, rule, 'O');
    }

    pub fn constraint_comment(&mut self, relation: &DescribedRelation, constraint: &Constraint) {
        let object = format!("CONSTRAINT {} ON {}", quote_name(&constraint.name), name_of(relation));
        self.comment(&object, &constraint.comment);
    }

    pub fn add_constraint(&mut self, relation: &DescribedRelation, constraint: &Constraint) {
        self.add(format!("{} ADD {}", alter(relation), named_constraint(constraint)));
    }

    pub fn index_settings(&mut self, relation: &DescribedRelation, index: &DescribedIndex) {
        let (name, object) = (quote_name(&index.name), format!("INDEX {}", qualified(&relation.schema, &index.name)));
        // A key's definition lacks its index's options.
        if let Some(options) = storage_options(&index.options).filter(|_| index.backs_constraint) {
            self.add(format!("ALTER {object} SET {options}"));
        }
        if let Some(tablespace) = &index.tablespace {
            self.add(format!("ALTER {object} SET TABLESPACE {}", quote_name(tablespace)));
        }
        for (position, target) in &index.statistics {
            self.add(format!("ALTER {object} ALTER {position} SET STATISTICS {target}"));
        }
        if index.is_clustered {
            self.add(format!("{} CLUSTER ON {name}", alter(relation)));
        }
        if index.is_replica_identity {
            self.add(format!("{} REPLICA IDENTITY USING INDEX {name}", alter(relation)));
        }
        self.comment(&object, &index.comment);
    }

    /// `made_as` is the state that it has when it is made.
    fn reaction_settings(&mut self, kind: &str, relation: &DescribedRelation, reaction: &TriggerOrRule, made_as: char) {
        let object = format!("{kind} {}", quote_name(&reaction.name));
        if reaction.state != made_as {
            let change = reaction_state(reaction);
            self.add(format!("{} {change} {object}", alter(relation)));
        }
        self.comment(&format!("{object} ON {}", name_of(relation)), &reaction.comment);
    }

    pub fn policy(&mut self, relation: &DescribedRelation, policy: &Policy) {
        let object = format!("POLICY {} ON {}", quote_name(&policy.name), name_of(relation));
        self.add(format!("CREATE {object}{}", policy_clauses(policy, &policy.roles)));
        self.comment(&object, &policy.comment);
    }

    pub fn statistics(&mut self, statistics: &ExtendedStatistics) {
        let object = format!("STATISTICS {}", qualified(&statistics.schema, &statistics.name));
        self.add(&statistics.definition);
        if let Some(target) = statistics.target {
            self.add(format!("ALTER {object} SET STATISTICS {target}"));
        }
        self.comment(&object, &statistics.comment);
        self.owner(&object, &statistics.owner);
    }
}

pub fn named_constraint(constraint: &Constraint) -> String {
    format!("CONSTRAINT {} {}", quote_name(&constraint.name), constraint.definition)
}

/// What follows the table in CREATE POLICY.
pub fn policy_clauses(policy: &Policy, roles: &[String]) -> String {
    let enclosed = |condition: &Option<String>| condition.as_ref().map(|condition| format!("({condition})"));
    let clauses = [
        clause("AS", (!policy.is_permissive).then_some("RESTRICTIVE")),
        clause("FOR", policy_command(policy)),
        clause("TO", (!roles.is_empty()).then(|| quote_list(roles))),
        clause("USING", enclosed(&policy.using)),
        clause("WITH CHECK", enclosed(&policy.with_check)),
    ];
    clauses.concat()
}

/// None for a policy that applies to all commands.
pub fn policy_command(policy: &Policy) -> Option<&'static str> {
    match policy.command {
        'r' => Some("SELECT"),
        'a' => Some("INSERT"),
        'w' => Some("UPDATE"),
        'd' => Some("DELETE"),
        _ => None,
    }
}

pub fn reaction_state(reaction: &TriggerOrRule) -> &'static str {
    match reaction.state {
        'D' => "DISABLE",
        'R' => "ENABLE REPLICA",
        'A' => "ENABLE ALWAYS",
        _ => "ENABLE",
    }
}
