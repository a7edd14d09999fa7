//! Sorts changes by their dependencies. A part that its whole's statement covers takes no turn of its own.

use super::Migration;
use super::changes::{Change, Changes};
use super::subject::Subject;
use crate::ddl;

/// What needs a DROP, each before what it needs.
pub fn of_drops<'c, 'a>(migration: &mut Migration, changes: &'c Changes<'a>) -> Vec<&'c Change<'a>> {
    let host = |change: &Change| {
        let Some(unit) = change.sides[0].as_ref().filter(|_| changes.all[change.whole].is_dropped) else {
            return change.position;
        };
        let is_dropped_elsewhere = |it: &usize| changes.all[*it].is_dropped && changes.all[*it].whole != change.whole;
        let goes_ahead = unit.subject.reaches_out() || matches!(unit.subject, Subject::DomainConstraint(..));
        if goes_ahead && unit.needs.iter().any(is_dropped_elsewhere) { change.position } else { change.whole }
    };
    sorted(migration, changes, 0, host).into_iter().rev().filter(|change| change.is_dropped).collect()
}

/// What the second side has, each after what it needs.
pub fn of_makes<'c, 'a>(migration: &mut Migration, changes: &'c Changes<'a>) -> Vec<&'c Change<'a>> {
    let host = |change: &Change| {
        let column = match change.subject(1) {
            Some(Subject::Default(of, it)) => changes.relation_part(1, of.oid, "column", &it.name),
            Some(Subject::Sequence(it)) if ddl::is_identity(it) => changes.owning_column(1, change),
            _ => None,
        };
        let change = column.filter(|column| column.is_made()).unwrap_or(change);
        let is_covered = changes.all[change.whole].is_made() && !change.subject(1).is_some_and(Subject::reaches_out);
        if is_covered { change.whole } else { change.position }
    };
    sorted(migration, changes, 1, host).into_iter().filter(|change| !change.is_left).collect()
}

/// Walks depth first without recursion, since a chain of views may be long.
fn sorted<'c, 'a>(
    migration: &mut Migration,
    changes: &'c Changes<'a>,
    side: usize,
    host: impl Fn(&Change) -> usize,
) -> Vec<&'c Change<'a>> {
    let hosts: Vec<usize> = changes.all.iter().map(host).collect();
    let mut needs = vec![Vec::new(); hosts.len()];
    let mut starts = Vec::new();
    let mut previous_column = None;
    for change in &changes.all {
        let Some(unit) = &change.sides[side] else { continue };
        needs[hosts[change.position]].extend(unit.needs.iter().map(|needed| hosts[*needed]));
        starts.push((changes.all[hosts[change.position]].subject(side).map(Subject::stage), hosts[change.position]));
        // A table's new columns must be added in their order, whichever of them is needed first.
        if side == 1 && change.is_made() && matches!(unit.subject, Subject::Column(..)) {
            let previous = previous_column.replace(change).filter(|it: &&Change| it.whole == change.whole);
            needs[hosts[change.position]].extend(previous.map(|it| hosts[it.position]));
        }
    }
    starts.sort();
    let (mut order, mut is_seen) = (Vec::new(), vec![false; hosts.len()]);
    for (_, start) in starts {
        let mut path = Vec::new();
        if !std::mem::replace(&mut is_seen[start], true) {
            path.push(start);
        }
        while let Some(&position) = path.last() {
            match needs[position].pop() {
                Some(needed) if !std::mem::replace(&mut is_seen[needed], true) => path.push(needed),
                Some(needed) => {
                    let has_turn =
                        |at: usize| if side == 0 { changes.all[at].is_dropped } else { changes.all[at].is_made() };
                    if needed != position && has_turn(needed) && has_turn(position) && path.contains(&needed) {
                        let [this, other] = [position, needed]
                            .map(|at| changes.all[at].subject(side).map(Subject::object).unwrap_or_default());
                        migration.omit(
                            this,
                            format!("It and {other} need each other, so the script must be reordered by hand"),
                        );
                    }
                }
                None => order.extend(path.pop().map(|position| &changes.all[position])),
            }
        }
    }
    order
}
