//! Finds the index method and operator class that answer a test, among those that the catalog offers.

use super::conditions::{ANY_OPERATOR, IndexKey, Term, TermTest, ValueType};
use crate::catalog::indexing::{Fit, IndexableTable, IndexingFacts, OperatorClass};
use crate::sql::names::qualified;
use crate::sql::text;

/// Where several methods would do, the quickest to search comes first. Others follow by name.
const PREFERRED_METHODS: &[&str] = &["btree", "gin", "gist", "spgist"];
/// These find most of the nearest rows rather than all, and only for vectors of a declared, limited length.
const APPROXIMATE_METHODS: &[&str] = &["hnsw", "ivfflat"];
const MAX_VECTOR_DIMENSIONS: i32 = 2000;

#[derive(Clone, Copy)]
pub struct OperatorClassFinder<'a> {
    pub facts: &'a IndexingFacts,
    pub table: &'a IndexableTable,
}

impl<'a> OperatorClassFinder<'a> {
    /// The term as a B-tree would answer it, with its operator class if that must be named.
    pub fn for_btree(self, term: &Term) -> Option<Term> {
        if matches!(term.test, TermTest::Other | TermTest::Call | TermTest::Distance) {
            return None;
        }
        if term.operator == ANY_OPERATOR || term.key.value_type == ValueType::Unknown {
            return self.can_sort(&term.key).then(|| term.clone());
        }
        // The planner turns LIKE into a range of this operator, but only for the built-in string types.
        let is_prefix = term.test == TermTest::Prefix;
        let operator = if is_prefix { "~>=~" } else { &term.operator };
        let class = self.with_operator(term, operator).into_iter().find(|class| class.method == "btree")?;
        if is_prefix && class.schema != "pg_catalog" {
            return None;
        }
        Some(Term { key: self.with_class(&term.key, class), ..term.clone() })
    }

    /// The classes of other methods that answer the term, the best first.
    pub fn beyond_btree(self, term: &Term) -> Vec<&'a OperatorClass> {
        let operator = match term.test {
            TermTest::Call if !self.facts.supported_functions.contains(&term.operator) => return Vec::new(),
            // The catalog does not say what a support function asks of an index. PostGIS's ask whether boxes overlap.
            TermTest::Call if term.operator.contains("3d") => "&&&",
            TermTest::Call => "&&",
            _ => &term.operator,
        };
        let mut classes = self.with_operator(term, operator);
        classes.retain(|class| class.method != "btree" && self.can_build(&term.key, class));
        classes
    }

    /// Under row security, an index serves only the policies' own tests and those that are leakproof. The plan does
    /// not say which are a policy's, so any test of a policy's column may be.
    pub fn is_barred(self, term: &Term) -> bool {
        let Some(policy_columns) = &self.table.policy_columns else { return false };
        let names = text::names(&term.key.sql);
        if term.test == TermTest::Distance || policy_columns.iter().any(|column| names.contains(column)) {
            return false;
        }
        let mut operators = self.with_operator(term, &term.operator).into_iter().flat_map(|class| &class.operators);
        let is_leakproof =
            term.operator == ANY_OPERATOR || operators.any(|it| it.name == term.operator && it.is_leakproof);
        term.key.column.is_none() || !is_leakproof
    }

    /// Names the class, unless CREATE INDEX would choose it anyway.
    pub fn with_class(self, key: &IndexKey, class: &OperatorClass) -> IndexKey {
        let defaults = self.of_type(key).filter(|other| other.is_default && other.method == class.method);
        let chosen = defaults.min_by_key(|other| (other.fit, other.input != "text"));
        if chosen.is_some_and(|chosen| chosen.oid == class.oid) {
            key.clone()
        } else if class.schema == "pg_catalog" {
            key.clone().followed_by(&class.name)
        } else {
            key.clone().followed_by(&qualified(&class.schema, &class.name))
        }
    }

    /// Whether rows can be kept in the order of this key.
    pub fn can_sort(self, key: &IndexKey) -> bool {
        let mut defaults = self.of_type(key).filter(|class| class.method == "btree" && class.is_default);
        key.value_type == ValueType::Unknown
            || defaults.any(|class| key.cast.as_ref().is_none_or(|cast| *cast == class.input))
    }

    fn with_operator(self, term: &Term, name: &str) -> Vec<&'a OperatorClass> {
        let mut classes = Vec::new();
        for class in self.of_type(&term.key) {
            let takes_operand = match &term.key.cast {
                Some(cast) => class.input == *cast,
                None => class.fit != Fit::Cast,
            };
            let has_operator = class.operators.iter().any(|operator| {
                let written = if term.is_commuted { operator.commutator.as_ref() } else { Some(&operator.name) };
                written.is_some_and(|written| written == name) && operator.orders == (term.test == TermTest::Distance)
            });
            if takes_operand && has_operator {
                classes.push(class);
            }
        }
        // An operator for the very type hides a polymorphic one of the same name, as intarray's do.
        let closest = classes.iter().map(|class| class.fit).min();
        classes.retain(|class| Some(class.fit) == closest);
        classes.sort_by_cached_key(|class| {
            let rank = PREFERRED_METHODS.iter().position(|method| *method == class.method);
            (rank.unwrap_or(usize::MAX), &class.method, !class.is_default, &class.name)
        });
        classes
    }

    fn of_type(self, key: &IndexKey) -> impl Iterator<Item = &'a OperatorClass> {
        let type_oid = match &key.value_type {
            ValueType::OfColumn(name) => self.table.column(name).map(|column| column.type_oid),
            ValueType::BuiltIn(oid) => Some(*oid),
            ValueType::Unknown => None,
        };
        self.facts.classes.iter().filter(move |class| Some(class.type_oid) == type_oid)
    }

    fn can_build(self, key: &IndexKey, class: &OperatorClass) -> bool {
        let dimensions = key.column.as_ref().and_then(|name| self.table.column(name)).map_or(0, |each| each.modifier);
        let limit = if class.input == "halfvec" { 2 * MAX_VECTOR_DIMENSIONS } else { MAX_VECTOR_DIMENSIONS };
        !is_approximate(class) || (1..=limit).contains(&dimensions)
    }
}

pub fn is_approximate(class: &OperatorClass) -> bool {
    APPROXIMATE_METHODS.contains(&class.method.as_str())
}
