//! Picks out the parts of a plan's expression whose values can end up in its result.

use super::members::ends_in_credential;
use crate::sql::plan_expression::{self, Element, ElementKind};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Part {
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
    Credential,
    Text(String),
    Other(String),
    Unreadable,
}

pub(super) fn parts(expression: &str) -> Vec<Part> {
    let Ok(elements) = plan_expression::read(expression) else { return vec![Part::Unreadable] };
    let mut parts = Vec::new();
    add_parts(&elements, &mut parts);
    parts
}

fn add_parts(mut elements: &[Element], parts: &mut Vec<Part>) {
    while let [element, rest @ ..] = elements {
        elements = rest;
        if element.picked_keys.iter().any(|key| ends_in_credential(key)) {
            parts.push(Part::Credential);
        }
        match rest {
            // These choose and order rows, as a query's WHERE and ORDER BY do.
            [by, ..] if element.is("order") && by.is("by") => return,
            [clause, after @ ..] if (element.is("filter") || element.is("over")) && is_parenthesized(clause) => {
                parts.push(Part::Other(element.text.to_owned()));
                elements = after;
            }
            // The keys of an ordered-set aggregate, after its ORDER BY, are its values.
            [group, keys, after @ ..] if element.is("within") && group.is("group") => {
                add_parts(keys.inner().get(2..).unwrap_or_default(), parts);
                elements = after;
            }
            _ if shows_no_value(element) => parts.push(Part::Other("test".to_owned())),
            _ => {
                parts.extend(own_part(element, rest.first()));
                add_parts(element.inner(), parts);
            }
        }
    }
}

/// The part for an element itself, apart from what it holds.
fn own_part(element: &Element, next: Option<&Element>) -> Option<Part> {
    let text = || element.text.to_owned();
    Some(match &element.kind {
        ElementKind::Group(_) | ElementKind::Cast(_) => return None,
        // A keyword such as NOT or ANY.
        ElementKind::Name { qualifier: None, .. } if next.is_some_and(is_parenthesized) => Part::Other(text()),
        ElementKind::Name { qualifier, name } => {
            Part::Column { alias: qualifier.clone().unwrap_or_default(), name: name.clone() }
        }
        ElementKind::Call { name, .. } => Part::Call(name.clone()),
        ElementKind::Subplan { name, position, .. } => Part::Subplan(name.clone(), *position),
        ElementKind::Parameter => Part::Parameter(text()),
        ElementKind::String(_) => Part::Text(text()),
        ElementKind::Operator(_) | ElementKind::Other => Part::Other(text()),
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
