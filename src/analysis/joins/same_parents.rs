//! Guesses joins on several columns: `sale` has a shop and a product, and `stock` has one row for each such pair.

use super::{Basis, Guess, JoinRequest, TableLink};
use crate::catalog::joins::JoinSchema;

/// Guesses such links between the requested tables only.
pub fn links(schema: &JoinSchema, known: &[TableLink], request: &JoinRequest) -> Vec<TableLink> {
    let named = request.distinct();
    let references: Vec<&TableLink> =
        known.iter().filter(|link| named.contains(&link.child) && link.is_plain_reference()).collect();
    let mut links: Vec<TableLink> = Vec::new();
    for &parent in &named {
        for key in schema.tables[parent].unique_keys.iter().filter(|key| key.columns.len() > 1) {
            for &child in named.iter().filter(|child| **child != parent) {
                let is_joined = |link: &TableLink| {
                    link.columns.len() > 1 && [(child, parent), (parent, child)].contains(&(link.child, link.parent))
                };
                let found: Option<Vec<&TableLink>> =
                    key.columns.iter().map(|column| counterpart(&references, parent, column, child)).collect();
                let Some(found) = found.filter(|_| !known.iter().chain(&links).any(is_joined)) else { continue };
                let columns: Vec<String> = found.iter().map(|link| link.columns[0].clone()).collect();
                // One column cannot stand for both sides of a pair, such as a follower and the followed.
                if (1..columns.len()).any(|at| columns[..at].contains(&columns[at])) {
                    continue;
                }
                // Two optional keys are often alternatives, which no row has both of.
                if found.iter().filter(|link| link.nullable).count() > 1 {
                    continue;
                }
                links.push(TableLink {
                    child,
                    parent,
                    nullable: found.iter().any(|link| link.nullable),
                    one_to_one: schema.tables[child].are_unique(&columns),
                    columns,
                    parent_columns: key.columns.clone(),
                    guess: Some(Guess { basis: Basis::SameParents, statistics_agree: None }),
                    ..TableLink::default()
                });
            }
        }
    }
    links
}

/// The reference by which `child` refers to the same thing as `table`'s `column`. If there are several,
/// it is the one with the same column name.
fn counterpart<'a>(references: &[&'a TableLink], table: usize, column: &str, child: usize) -> Option<&'a TableLink> {
    let own = references.iter().find(|link| link.child == table && link.columns[0] == column)?;
    let is_alike = |link: &&TableLink| {
        link.child == child && link.parent == own.parent && link.parent_columns == own.parent_columns
    };
    match references.iter().copied().filter(is_alike).collect::<Vec<_>>()[..] {
        [only] => Some(only),
        ref several => several.iter().copied().find(|link| link.columns[0] == column),
    }
}
