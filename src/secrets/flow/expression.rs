//! Picks out the parts of a plan's expression whose values can end up in its result.

use super::members;
use super::origin::{Handling, Origin};
use crate::sql::plan_expression::{self, Element, ElementKind};

/// Functions that give one of their arguments' values.
const PASSING_ON: &str = "min max any_value coalesce nullif greatest least lag lead first_value last_value nth_value";
/// Functions that turn a row into JSON under its columns' names, and leave JSON's members as they are.
const KEEPING_MEMBERS: &str = "to_json to_jsonb row_to_json json_agg jsonb_agg json_build_object jsonb_build_object \
    json_build_array jsonb_build_array json_strip_nulls jsonb_strip_nulls jsonb_pretty";

pub(super) struct Expression {
    pub parts: Vec<ExpressionPart>,
    pub handling: Handling,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum ExpressionPart {
    /// The alias is empty in a plan of one relation. `*` is the whole row.
    Column {
        alias: String,
        name: String,
    },
    Call(String),
    /// By its name in the plan, such as `SubPlan 1`, with the position of its column.
    Subplan(String, usize),
    /// `$0`: a subplan's value, before PostgreSQL 17.
    Parameter(String),
    /// A credential that is taken out of JSON by its name.
    Credential(Origin),
    Text(String),
    Other(String),
    Unreadable,
}

impl Expression {
    pub fn read(text: &str) -> Self {
        let Ok(elements) = plan_expression::read(text) else {
            return Self { parts: vec![ExpressionPart::Unreadable], handling: Handling::Computes };
        };
        let mut parts = Vec::new();
        add_parts(&elements, &mut parts);
        let handling = if passes_on(&elements) {
            Handling::PassesOn
        } else if is_pick_from_column(&elements) {
            Handling::Picks
        } else if keeps_members(&elements, false) {
            Handling::KeepsMembers
        } else {
            Handling::Computes
        };
        Self { parts, handling }
    }
}

fn passes_on(elements: &[Element]) -> bool {
    elements.iter().enumerate().all(|(at, element)| match &element.kind {
        ElementKind::Name { name, .. } => name != "*" && !element.is("case"),
        ElementKind::Call { schema, name, arguments } => is_built_in(schema, name, PASSING_ON) && passes_on(arguments),
        ElementKind::Group(_) if at > 0 && elements[at - 1].is("over") => true,
        ElementKind::Group(inner) => is_parenthesized(element) && passes_on(inner),
        // A length would cut the value.
        ElementKind::Cast(name) => matches!(*name, "text" | "character varying") || is_constant(&elements[..at]),
        ElementKind::Operator(_) => false,
        _ => true,
    })
}

/// As in `(data ->> 'token'::text)`.
fn is_pick_from_column(elements: &[Element]) -> bool {
    let Some(first) = elements.first() else { return false };
    match elements {
        [_] => matches!(first.kind, ElementKind::Group(_)) && is_pick_from_column(first.inner()),
        [_, operator, key, _] => {
            let is_column = matches!(first.kind, ElementKind::Name { .. });
            (is_column || is_pick_from_column(&elements[..1]))
                && matches!(operator.kind, ElementKind::Operator("->" | "->>" | "#>" | "#>>"))
                && matches!(key.kind, ElementKind::String(_))
        }
        _ => false,
    }
}

/// A whole row keeps its names only as the argument of a function that turns it into JSON.
fn keeps_members(elements: &[Element], is_argument: bool) -> bool {
    elements.iter().enumerate().all(|(at, element)| match &element.kind {
        ElementKind::Name { name, .. } => is_argument || name != "*",
        ElementKind::Call { schema, name, arguments } => {
            let converts = is_built_in(schema, name, KEEPING_MEMBERS);
            (converts || name == "coalesce") && keeps_members(arguments, converts)
        }
        ElementKind::Group(inner) => is_parenthesized(element) && keeps_members(inner, is_argument),
        ElementKind::Cast(name) => matches!(*name, "json" | "jsonb") || is_constant(&elements[..at]),
        ElementKind::Operator(operator) => matches!(*operator, "-" | "#-"),
        _ => true,
    })
}

fn is_built_in(schema: &Option<String>, name: &str, list: &str) -> bool {
    schema.is_none() && list.split(' ').any(|listed| listed == name)
}

/// Whether the last of these elements is a constant.
fn is_constant(elements: &[Element]) -> bool {
    elements.last().is_some_and(|last| matches!(last.kind, ElementKind::String(_)) || last.is("null"))
}

fn add_parts(mut elements: &[Element], parts: &mut Vec<ExpressionPart>) {
    while let [element, rest @ ..] = elements {
        elements = rest;
        if let Some(sensitivity) = element.picked_keys.iter().map(|key| members::sensitivity_of(key)).max() {
            parts.push(ExpressionPart::Credential(sensitivity.into()));
        }
        match rest {
            // These choose and order rows, as a query's WHERE and ORDER BY do.
            [by, ..] if element.is("order") && by.is("by") => return,
            [clause, after @ ..] if (element.is("filter") || element.is("over")) && is_parenthesized(clause) => {
                parts.push(ExpressionPart::Other(element.text.to_owned()));
                elements = after;
            }
            // The keys of an ordered-set aggregate, after its ORDER BY, are its values.
            [group, keys, after @ ..] if element.is("within") && group.is("group") => {
                add_parts(keys.inner().get(2..).unwrap_or_default(), parts);
                elements = after;
            }
            _ if shows_no_value(element) => parts.push(ExpressionPart::Other("test".to_owned())),
            _ => {
                parts.extend(own_part(element, rest.first()));
                add_parts(element.inner(), parts);
            }
        }
    }
}

/// The part for an element itself, apart from what it holds.
fn own_part(element: &Element, next: Option<&Element>) -> Option<ExpressionPart> {
    let text = || element.text.to_owned();
    Some(match &element.kind {
        ElementKind::Group(_) | ElementKind::Cast(_) => return None,
        // A keyword such as NOT or ANY.
        ElementKind::Name { qualifier: None, .. } if next.is_some_and(is_parenthesized) => {
            ExpressionPart::Other(text())
        }
        ElementKind::Name { qualifier, name } => {
            ExpressionPart::Column { alias: qualifier.clone().unwrap_or_default(), name: name.clone() }
        }
        ElementKind::Call { name, .. } => ExpressionPart::Call(name.clone()),
        ElementKind::Subplan { name, position, .. } => ExpressionPart::Subplan(name.clone(), *position),
        ElementKind::Parameter => ExpressionPart::Parameter(text()),
        ElementKind::String(_) => ExpressionPart::Text(text()),
        ElementKind::Operator(_) | ElementKind::Other => ExpressionPart::Other(text()),
    })
}

/// Whether the element only counts rows, or tests for NULL or for a row. Each such test has parentheses of its own.
fn shows_no_value(element: &Element) -> bool {
    match (&element.kind, element.inner()) {
        (ElementKind::Call { schema: None, name, .. }, _) => name == "count",
        (ElementKind::Subplan { is_hashed, .. }, _) => *is_hashed,
        (ElementKind::Group(_), [_, .., is, null]) if is.is("is") && null.is("null") => true,
        (ElementKind::Group(_), [_, .., is, not, null]) if is.is("is") && not.is("not") && null.is("null") => true,
        (ElementKind::Group(_), [first, ..]) => first.is("exists") || first.text.starts_with("EXISTS("),
        _ => false,
    }
}

fn is_parenthesized(element: &Element) -> bool {
    matches!(element.kind, ElementKind::Group(_)) && element.text.starts_with('(')
}
