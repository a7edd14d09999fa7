//! Checks guessed keys against the planner's statistics.

use super::{Basis, JoinRequest, JoinTree, TableLink};
use crate::analysis::words::words;
use crate::catalog::joins::{ColumnStatistics, JoinSchema};
use crate::catalog::relations::Relation;
use std::collections::{HashMap, HashSet};

const MAX_CHECKED_LINKS: usize = 500;
/// A key's range must be this wide to support a guess, since small tables all have the same few ids.
const LEAST_KEY_SPAN: f64 = 50.0;
/// How far a reference's greatest value may be from its key's, as a share of the key's span.
const RANGE_TOLERANCE: f64 = 0.1;
/// One table may have been analyzed long before the other, so only this great an excess counts against a guess.
const MAX_EXCESS_FACTOR: f64 = 2.0;

/// The columns whose statistics could change the answer, given the trees found without them.
pub fn columns<'a>(
    schema: &JoinSchema,
    links: &'a [TableLink],
    request: &JoinRequest,
    trees: &[JoinTree],
) -> Vec<(u32, &'a str)> {
    let used = trees.iter().flat_map(|tree| &tree.steps).map(|step| &links[step.link]);
    let near = links.iter().filter(|link| request.names(link.child));
    let unproven = links.iter().filter(|link| {
        link.guess.as_ref().is_some_and(|guess| matches!(guess.basis, Basis::Range | Basis::Polymorphic { .. }))
    });
    let further = links.iter().filter(|link| request.names(link.parent));
    let mut columns = HashSet::new();
    let candidates = used.chain(near).chain(unproven).chain(further);
    for link in candidates.filter(|link| link.guess.is_some() && link.columns.len() == 1).take(MAX_CHECKED_LINKS) {
        let (child, parent) = (schema.relations.list[link.child].oid, schema.relations.list[link.parent].oid);
        columns.extend([(child, link.columns[0].as_str()), (parent, link.parent_columns[0].as_str())]);
        if let Some(Basis::Polymorphic { column, .. }) = link.guess.as_ref().map(|guess| &guess.basis) {
            columns.insert((child, column));
        }
    }
    columns.into_iter().collect()
}

/// Records what the statistics say of each guess, and drops those that are left with nothing to rest on.
pub fn weigh(schema: &JoinSchema, links: &mut Vec<TableLink>, request: &JoinRequest, statistics: &[ColumnStatistics]) {
    let by_column: HashMap<(u32, &str), &ColumnStatistics> =
        statistics.iter().map(|each| ((each.table, each.column.as_str()), each)).collect();
    links.retain_mut(|link| {
        let Some(guess) = link.guess.as_mut().filter(|_| link.columns.len() == 1) else { return true };
        let (child, parent) = (&schema.relations.list[link.child], &schema.relations.list[link.parent]);
        let of = |table: &Relation, column: &str| by_column.get(&(table.oid, column)).copied();
        if let Basis::Polymorphic { column, value } = &mut guess.basis {
            let kinds = of(child, column).map(|kind| [&kind.labels[..], &kind.common].concat()).unwrap_or_default();
            // Only a spelling of the table's own name is ever taken from the statistics.
            let spelling = kinds.iter().find(|kind| words(kind).concat() == words(&parent.name).concat());
            if let Some(spelling) = spelling {
                (*value, guess.statistics_agree) = (spelling.clone(), Some(true));
                return true;
            }
            // An enum lists all its values, but the statistics only the common ones.
            let is_enum = of(child, column).is_some_and(|kind| !kind.labels.is_empty());
            guess.statistics_agree = (!kinds.is_empty()).then_some(false);
            return !is_enum && request.names(link.child);
        }
        let Some((reference, key)) = of(child, &link.columns[0]).zip(of(parent, &link.parent_columns[0])) else {
            return guess.basis != Basis::Range;
        };
        guess.statistics_agree = agree(reference, child, key, parent);
        guess.basis != Basis::Range || (guess.statistics_agree == Some(true) && spans_the_key(reference, key))
    });
}

fn agree(reference: &ColumnStatistics, child: &Relation, key: &ColumnStatistics, parent: &Relation) -> Option<bool> {
    let distinct = reference.distinct?;
    let distinct = if distinct < 0.0 { -distinct * child.estimated_rows? as f64 } else { distinct };
    if key.distinct.is_some() && distinct > MAX_EXCESS_FACTOR * parent.estimated_rows? as f64 + 10.0 {
        return Some(false);
    }
    let (least, greatest) = (key.least?, key.greatest?);
    let span = greatest - least + 1.0;
    if reference.greatest? < least || reference.least? > greatest + MAX_EXCESS_FACTOR * span {
        return Some(false);
    }
    (reference.least? >= least - RANGE_TOLERANCE * span && reference.greatest? <= greatest + RANGE_TOLERANCE * span)
        .then_some(true)
}

/// Whether the reference's values reach the key's greatest ones. Lying within the key's range is not enough, since any
/// small numbers do.
fn spans_the_key(reference: &ColumnStatistics, key: &ColumnStatistics) -> bool {
    let (Some(reached), Some(least), Some(greatest)) = (reference.greatest, key.least, key.greatest) else {
        return false;
    };
    greatest - least >= LEAST_KEY_SPAN && greatest - reached <= RANGE_TOLERANCE * (greatest - least)
}
