//! The smallest things that a migration makes and drops, and how SQL names them.

use crate::catalog::description::{
    Constraint, DescribedColumn, DescribedFunction, DescribedIndex, DescribedRelation, DescribedSequence,
    ExtendedStatistics, OtherObject, Ownership, Policy, TriggerOrRule, Type,
};
use crate::ddl;
use crate::sql::names::{qualified, quote_name};

#[derive(Clone, Copy)]
pub enum Subject<'a> {
    Type(&'a Type),
    Sequence(&'a DescribedSequence),
    Function(&'a DescribedFunction),
    Relation(&'a DescribedRelation),
    Column(&'a DescribedRelation, &'a DescribedColumn),
    Default(&'a DescribedRelation, &'a DescribedColumn),
    Constraint(&'a DescribedRelation, &'a Constraint),
    DomainConstraint(&'a Type, &'a Constraint),
    Index(&'a DescribedRelation, &'a DescribedIndex),
    Trigger(&'a DescribedRelation, &'a TriggerOrRule),
    Rule(&'a DescribedRelation, &'a TriggerOrRule),
    Policy(&'a DescribedRelation, &'a Policy),
    Statistics(&'a ExtendedStatistics),
    /// Only after `Changes::add_others`.
    Other(&'a OtherObject),
}

impl<'a> Subject<'a> {
    /// Each part, with its kind and bare name as in an `ObjectAddress`.
    pub fn parts(self) -> Vec<(&'static str, &'a str, Self)> {
        let mut parts: Vec<(&str, &str, Self)> = Vec::new();
        match self {
            Self::Relation(of) => {
                let defaults = of.columns.iter().filter(|it| it.expression.is_some() && it.generated.is_none());
                let indexes = of.indexes.iter().filter(|it| !it.backs_constraint);
                parts.extend(of.columns.iter().map(|it| ("column", &*it.name, Self::Column(of, it))));
                parts.extend(defaults.map(|it| ("default", &*it.name, Self::Default(of, it))));
                parts.extend(of.constraints.iter().map(|it| ("constraint", &*it.name, Self::Constraint(of, it))));
                parts.extend(indexes.map(|it| ("index", &*it.name, Self::Index(of, it))));
                parts.extend(of.triggers.iter().map(|it| ("trigger", &*it.name, Self::Trigger(of, it))));
                parts.extend(of.rules.iter().map(|it| ("rule", &*it.name, Self::Rule(of, it))));
                parts.extend(of.policies.iter().map(|it| ("policy", &*it.name, Self::Policy(of, it))));
                parts.extend(of.statistics.iter().map(|it| ("statistics", &*it.name, Self::Statistics(it))));
            }
            Self::Type(of) => {
                parts.extend(of.constraints.iter().map(|it| ("constraint", &*it.name, Self::DomainConstraint(of, it))));
            }
            _ => {}
        }
        parts
    }

    /// Its kind and name, as COMMENT ON takes them.
    pub fn object(self) -> String {
        let on = |kind, name, relation| format!("{kind} {} ON {}", quote_name(name), ddl::name_of(relation));
        match self {
            Self::Type(it) => ddl::type_object(it),
            Self::Sequence(it) => ddl::sequence_object(it),
            Self::Function(it) => ddl::function_object(it),
            Self::Relation(it) => ddl::relation_object(it),
            Self::Column(of, it) | Self::Default(of, it) => {
                format!("COLUMN {}.{}", ddl::name_of(of), quote_name(&it.name))
            }
            Self::Constraint(of, it) => on("CONSTRAINT", &it.name, of),
            Self::DomainConstraint(of, it) => {
                format!("CONSTRAINT {} ON {}", quote_name(&it.name), ddl::type_object(of))
            }
            Self::Index(of, it) => format!("INDEX {}", qualified(&of.schema, &it.name)),
            Self::Trigger(of, it) => on("TRIGGER", &it.name, of),
            Self::Rule(of, it) => on("RULE", &it.name, of),
            Self::Policy(of, it) => on("POLICY", &it.name, of),
            Self::Statistics(it) => format!("STATISTICS {}", qualified(&it.schema, &it.name)),
            Self::Other(it) => ddl::other_object(it),
        }
    }

    /// Its ownership, and its name as GRANT takes it.
    pub fn ownership(self) -> Option<(&'a Ownership, String)> {
        match self {
            Self::Type(it) => Some((&it.ownership, self.object())),
            Self::Sequence(it) => Some((&it.ownership, self.object())),
            Self::Function(it) => Some((&it.ownership, ddl::function_in_grant(it))),
            Self::Relation(it) => Some((&it.ownership, ddl::name_of(it))),
            _ => None,
        }
    }

    /// The index that it is, or that enforces it.
    pub fn index(self) -> Option<(&'a DescribedRelation, &'a DescribedIndex)> {
        match self {
            Self::Index(of, it) => Some((of, it)),
            Self::Constraint(of, it) => {
                Some((of, of.indexes.iter().find(|i| i.backs_constraint && i.name == it.name)?))
            }
            _ => None,
        }
    }

    /// Whether this part can refer to other relations. Two tables may then need each other, so it is made apart.
    pub fn reaches_out(self) -> bool {
        match self {
            Self::Constraint(_, it) => it.kind == 'f',
            _ => matches!(self, Self::Trigger(..) | Self::Rule(..) | Self::Policy(..)),
        }
    }

    pub fn is_table(self) -> bool {
        matches!(self, Self::Relation(it) if matches!(it.kind, 'r' | 'p'))
    }

    /// Whether rows may need it, so that it is made before they are put back.
    pub fn precedes_rows(self) -> bool {
        self.stage() <= 3
    }

    /// The order of making where no dependency decides. A materialized view runs functions, so it comes late.
    pub fn stage(self) -> u8 {
        match self {
            Self::Type(_) => 0,
            Self::Sequence(it) if !ddl::is_identity(it) => 1,
            Self::Other(it) if it.kind.starts_with("publication") || it.kind == "event trigger" => 8,
            // The server does not record what needs a cast.
            Self::Other(_) => 1,
            Self::Function(_) => 2,
            Self::Relation(it) | Self::Column(it, _) | Self::Default(it, _) if it.query.is_none() => 3,
            Self::Relation(it) if it.kind == 'v' => 5,
            Self::Relation(it) | Self::Column(it, _) | Self::Default(it, _) | Self::Index(it, _)
                if it.query.is_some() =>
            {
                6
            }
            _ if self.reaches_out() => 7,
            _ => 4,
        }
    }
}
