//! Where DDL has left something less protected than it was, from the difference between two descriptions.

use super::{AFTER, BEFORE, Examination};
use crate::catalog::description::{DescribedRelation, Grant, ObjectClass, Ownership};
use crate::catalog::security::OpenedTable;
use crate::compare::migration::SchemaState;
use crate::compare::migration::changes::{Change, Changes};
use crate::compare::migration::subject::Subject;
use crate::compare::{Pair, Versions};
use crate::ddl;
use crate::sql::names::quote_name;
use crate::write::judge::{Concern, Loss, policy_concern};
use std::collections::{BTreeMap, HashMap};

/// The options of a view that keep rows from its users, each with a value that protects, strongest last.
const VIEW_PROTECTIONS: [(&str, &[&str]); 3] =
    [("security_invoker", &["true"]), ("security_barrier", &["true"]), ("check_option", &["local", "cascaded"])];

/// `audience` are the roles of an API.
pub fn weakenings(examination: &Examination, changes: &Changes, audience: &[String]) -> Vec<Concern> {
    let mut concerns = of_objects(changes, audience);
    for (old, new) in examination.inventory.old_relations() {
        if new.is_some_and(|new| new.disabled_checks > old.disabled_checks) {
            let table = &old.topmost(&examination.inventory.relations[0]).name;
            concerns
                .push(Concern::new(Loss::DisableTrigger, table).about(old.oid, 0).part("", "a foreign key's".into()));
        }
    }
    for new in &changes.states[AFTER].listing.others {
        let old = changes.states[BEFORE].listing.others.iter().find(|old| old.kind == new.kind && old.name == new.name);
        let (Some(now), old) = (&new.ownership, old.and_then(|old| old.ownership.as_ref())) else { continue };
        if new.kind == "default acl" {
            concerns.extend(gains(
                "future objects",
                old.map_or(now.initial(), Ownership::effective),
                now.effective(),
                audience,
            ));
        } else if let Some(old) = old {
            concerns.extend(gains(&format!("{} {}", new.kind, new.name), old.effective(), now.effective(), audience));
        }
    }
    concerns
}

/// Its users know a relation by its name, so one that takes another's name is judged as if that one had been altered.
/// The later of `states` has the present names.
pub fn of_successors(states: &[SchemaState; 2], versions: Versions, audience: &[String]) -> Vec<Concern> {
    let [now, before] = [AFTER, BEFORE].map(|side| &states[side].description.relations);
    let old_oids: HashMap<_, _> = before.iter().map(|old| ((&old.schema, &old.name), old.oid)).collect();
    let with_predecessor = |new: &DescribedRelation| {
        let old = old_oids.get(&(&new.schema, &new.name)).filter(|old| **old != new.oid)?;
        Some(Pair::new(ObjectClass::Relation, [Some(new.oid), Some(*old)]))
    };
    let pairs: Vec<Pair> = now.iter().filter_map(with_predecessor).collect();
    if pairs.is_empty() {
        return Vec::new();
    }
    let changes = Changes::new(states, &pairs, versions);
    let mut concerns = of_objects(&changes, audience);
    // `destruction` reports only the policies that a table itself loses.
    for change in changes.all.iter().filter(|change| change.sides[AFTER].is_none()) {
        let Some(Subject::Policy(of, old)) = change.subject(BEFORE) else { continue };
        if of.has_row_security && !old.is_permissive {
            let concern = Concern::new(Loss::DropPolicy, &ddl::name_of(of)).part(&old.name, old.name.clone());
            concerns.push(concern.about(of.oid, 0));
        }
    }
    concerns
}

fn of_objects(changes: &Changes, audience: &[String]) -> Vec<Concern> {
    let mut concerns = Vec::new();
    for change in &changes.all {
        let Some(oid) = changes.all[change.whole].subject(BEFORE).and_then(oid_of) else { continue };
        let of_change = weakened(changes, change).into_iter().chain(granted(change, audience));
        concerns.extend(of_change.map(|concern| concern.about(oid, 0)));
    }
    concerns
}

/// A view reads with its owner's rights, so a new query may show what the tables under it do not.
pub fn through_views(changes: &Changes, opened: &[OpenedTable]) -> Vec<Concern> {
    let mut concerns = Vec::new();
    for OpenedTable { view_oid, view, table_oid, table, role } in opened {
        let kept = changes.relation_part(AFTER, *view_oid, "", "").and_then(Change::kept);
        if kept.is_none_or(|[new, old]| new.compared.is_redefined(&old.compared, changes.versions)) {
            let how = format!("{role} reads it through the view {view}, with the owner's rights");
            concerns.push(Concern::new(Loss::Weakens, table).about(*table_oid, 0).part(view, how));
        }
    }
    concerns
}

fn weakened(changes: &Changes, change: &Change) -> Vec<Concern> {
    let weakens = |subject: &str, how: String| Concern::new(Loss::Weakens, subject).part(&how, how.clone());
    let is_guarded =
        |side| matches!(changes.all[change.whole].subject(side), Some(Subject::Relation(it)) if it.has_row_security);
    let is_redefined = || change.kept().is_some_and(|[a, b]| a.compared.is_redefined(&b.compared, changes.versions));
    let mut concerns = Vec::new();
    match [change.subject(BEFORE), change.subject(AFTER)] {
        [Some(Subject::Relation(old)), Some(Subject::Relation(new))] => {
            let (name, level) = (ddl::name_of(old), |it: &DescribedRelation| {
                (it.has_row_security, it.has_row_security && it.forces_row_security)
            });
            let view_options = |side: usize| Some(&change.sides[side].as_ref()?.compared.aspect("view options")?.text);
            // Such a view in a table's place leaves it to the tables under it.
            let is_invoker = view_options(AFTER).is_some_and(|it| it.contains("security_invoker = 'true'"));
            if level(new) < level(old) && !is_invoker {
                concerns.push(Concern::new(Loss::DisableRowSecurity, &name));
            }
            if new.is_unlogged && !old.is_unlogged && old.kind == 'r' {
                concerns.push(weakens(&name, "UNLOGGED rows are lost in a crash, and reach no standby".into()));
            }
            for (option, values) in VIEW_PROTECTIONS {
                let strength = |side: usize| {
                    let options = view_options(side)?;
                    values.iter().position(|value| options.contains(&format!("{option} = '{value}'")))
                };
                if strength(AFTER) < strength(BEFORE) {
                    concerns.push(weakens(&name, format!("it loses {option}")));
                }
            }
        }
        [Some(Subject::Function(old)), Some(Subject::Function(new))] if new.is_definer && !old.is_definer => {
            concerns.push(weakens(&format!("function {}", old.name), "it runs with its owner's rights".into()));
        }
        [Some(Subject::Trigger(of, old)), Some(Subject::Trigger(_, new))] => {
            let (fires, when) = (
                |state| matches!(state, 'O' | 'A'),
                |text: &'_ str| text.rsplit_once(" EXECUTE ").map(|(when, _)| when.to_owned()),
            );
            let follows_parent = new.parent_state == Some(new.state);
            if fires(old.state) && !fires(new.state) && !follows_parent {
                concerns.push(Concern::new(Loss::DisableTrigger, &ddl::name_of(of)).part("", old.name.clone()));
            } else if when(&old.definition) != when(&new.definition) && !follows_parent {
                concerns.push(weakens(&ddl::name_of(of), format!("the trigger {} fires at other times", old.name)));
            }
        }
        // No one can tell from two conditions which lets more through.
        [Some(Subject::Policy(of, old)), Some(_)] if is_guarded(BEFORE) && is_redefined() => {
            concerns.push(policy_concern(&ddl::name_of(of), &old.name, false));
        }
        [None, Some(Subject::Policy(of, new))] if is_guarded(BEFORE) && is_guarded(AFTER) && new.is_permissive => {
            concerns.push(policy_concern(&ddl::name_of(of), &new.name, true));
        }
        _ => {}
    }
    concerns
}

fn granted(change: &Change, audience: &[String]) -> Vec<Concern> {
    let [Some(old), Some(new)] = [change.subject(BEFORE), change.subject(AFTER)] else { return Vec::new() };
    let name = match old {
        Subject::Column(of, it) => format!("{}.{}", ddl::name_of(of), quote_name(&it.name)),
        Subject::Relation(it) => ddl::name_of(it),
        Subject::Function(it) => format!("function {}", it.name),
        other => other.object().to_lowercase(),
    };
    gains(&name, grants_of(old), grants_of(new), audience)
}

fn grants_of(subject: Subject<'_>) -> &[Grant] {
    match subject {
        Subject::Column(_, column) => column.acl.as_deref().unwrap_or_default(),
        other => other.ownership().map_or(&[], |(ownership, _)| ownership.effective()),
    }
}

fn gains(object: &str, old: &[Grant], new: &[Grant], audience: &[String]) -> Vec<Concern> {
    let names = |grant| [false, true].into_iter().flat_map(move |may_pass_on| ddl::privilege_names(grant, may_pass_on));
    let mut gained: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for grant in new.iter().filter(|grant| grant.grantee.as_ref().is_none_or(|role| audience.contains(role))) {
        let had: Vec<&str> =
            old.iter().filter(|it| it.grantee.is_none() || it.grantee == grant.grantee).flat_map(names).collect();
        names(grant)
            .filter(|name| !had.contains(name))
            .for_each(|name| gained.entry(ddl::grantee(grant)).or_default().push(name));
    }
    gained.into_iter().map(|(role, names)| Concern::new(Loss::Grant, object).part(&role, names.join(", "))).collect()
}

fn oid_of(subject: Subject) -> Option<u32> {
    match subject {
        Subject::Relation(it) => Some(it.oid),
        Subject::Sequence(it) => Some(it.oid),
        Subject::Function(it) => Some(it.oid),
        Subject::Type(it) => Some(it.oid),
        _ => None,
    }
}
