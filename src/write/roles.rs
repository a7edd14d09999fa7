//! Judges what a phase did to roles by their state before and after, whatever did it.

use super::judge::{Concern, Loss};
use super::measure::Meter;
use super::request::Step;
use crate::catalog::roles::{self, Role};
use crate::db::WriteTransaction;
use crate::error::{Error, Result};
use crate::secrets::recognition::MASK;
use crate::sql::guard::functions::is_listed;
use crate::sql::guard::{HOST_ROLES, beyond_roles};
use crate::sql::passwords;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

const ROLE_CATALOGS: [&str; 3] = ["pg_authid", "pg_auth_members", "pg_db_role_setting"];
/// A managed service's stand-ins for a superuser, which need have no special attribute.
const SERVICE_ROLES: &str = "rds_superuser rds_replication cloudsqlsuperuser alloydbsuperuser azure_pg_admin";
/// PostgreSQL cuts a longer name.
const NAME_BYTES: usize = 63;

/// None if no role has changed. An error if the phase has done what no confirmation allows.
pub fn judge(
    transaction: &mut WriteTransaction,
    before: Option<&[Role]>,
    meter: &Meter,
    steps: &[Step],
) -> Result<Option<Vec<Concern>>> {
    let written: Vec<_> = steps.iter().filter_map(|step| step.statement.roles.as_ref()).collect();
    let is_counted = ROLE_CATALOGS.iter().any(|name| meter.rows_by_catalog.contains_key(*name));
    if !is_counted && (meter.tracks_counts || written.is_empty() && !meter.has_run_code()) {
        return Ok(None);
    }
    let Some(before) = before else {
        return Err(Error::refused("This role may not read pg_roles, so a change to roles cannot be checked.")
            .hint("Ask a person to run it in psql."));
    };
    let after = roles::all(transaction)?;
    let change = Change { before: Roles::of(before), after: Roles::of(&after) };
    let mut concerns = Vec::new();
    let mut hides_password = steps.iter().any(|step| step.command().dynamic_sql);
    for (name, sets_password) in written.iter().flat_map(|it| &it.altered) {
        let name: String =
            name.char_indices().take_while(|(at, it)| at + it.len_utf8() <= NAME_BYTES).map(|it| it.1).collect();
        // It may have had that name only before or after a rename, or between two.
        let named: Vec<&Role> = before.iter().chain(&after).filter(|role| role.name == name).collect();
        hides_password |= *sets_password && named.is_empty();
        for role in named {
            concerns.extend(change.altered(role.oid, "its password")?.filter(|_| *sets_password));
        }
    }
    if hides_password && meter.rows_by_catalog.get("pg_authid").is_some_and(|rows| rows.updated > 0) {
        concerns.push(Concern::new(Loss::Unexamined, "a role, perhaps its password"));
    }
    for old in before.iter().filter(|old| !change.after.0.contains_key(&old.oid)) {
        change.check_alterable(old)?;
        concerns.push(Concern::new(Loss::DropDefinition, &format!("role {}", old.name)));
    }
    for new in &after {
        concerns.extend(change.of_definition(new)?);
        concerns.extend(change.of_memberships(new)?);
    }
    let has_changed = is_counted || !written.is_empty() || !concerns.is_empty() || before.len() != after.len();
    Ok(has_changed.then_some(concerns))
}

struct Roles<'a>(BTreeMap<u32, &'a Role>);

impl<'a> Roles<'a> {
    fn of(roles: &'a [Role]) -> Self {
        Self(roles.iter().map(|role| (role.oid, role)).collect())
    }

    /// The role, and all that it is a member of through any chain.
    fn reach(&self, oid: u32) -> Vec<&'a Role> {
        let (mut seen, mut pending, mut reached) = (BTreeSet::new(), vec![oid], Vec::new());
        while let Some(oid) = pending.pop() {
            if let Some(role) = self.0.get(&oid).filter(|_| seen.insert(oid)) {
                pending.extend(role.memberships.iter().map(|(group, _)| group));
                reached.push(*role);
            }
        }
        reached
    }

    /// What makes it more than an ordinary role.
    fn power(&self, oid: u32) -> Option<&'a str> {
        self.reach(oid).into_iter().find_map(|role| {
            let is_powerful = is_listed(HOST_ROLES, &role.name) || is_listed(SERVICE_ROLES, &role.name);
            role.special_attributes.first().or(is_powerful.then_some(&role.name)).map(String::as_str)
        })
    }

    fn is_ours(&self, oid: u32) -> bool {
        self.0.get(&oid).is_some_and(|role| role.is_ours)
    }
}

struct Change<'a> {
    before: Roles<'a>,
    after: Roles<'a>,
}

impl Change<'_> {
    fn check_alterable(&self, old: &Role) -> Result<()> {
        match self.before.power(old.oid) {
            _ if old.is_ours => Err(beyond_roles(&format!("This changes {}, the role of this connection", old.name))),
            Some(power) => Err(beyond_roles(&format!("This changes {}, a role with {power}", old.name))),
            None => Ok(()),
        }
    }

    /// None for a role that the phase made.
    fn altered(&self, oid: u32, what: &str) -> Result<Option<Concern>> {
        let Some(old) = self.before.0.get(&oid) else { return Ok(None) };
        self.check_alterable(old)?;
        Ok(Some(concern(old, what)))
    }

    fn of_definition(&self, new: &Role) -> Result<Vec<Concern>> {
        let old = self.before.0.get(&new.oid);
        let is_gained = |attribute: &&String| old.is_none_or(|old| !old.special_attributes.contains(attribute));
        if let Some(attribute) = new.special_attributes.iter().find(is_gained) {
            return Err(beyond_roles(&format!("This gives {} the special attribute {attribute}", new.name)));
        }
        let Some(old) = old else { return Ok(Vec::new()) };
        let same_attributes =
            old.special_attributes == new.special_attributes && old.other_attributes == new.other_attributes;
        let aspects = [
            ("its name", old.name == new.name),
            ("its attributes", same_attributes),
            ("its settings", old.settings == new.settings),
        ];
        let changed = aspects.into_iter().filter(|(_, is_same)| !is_same);
        changed.filter_map(|(what, _)| self.altered(old.oid, what).transpose()).collect()
    }

    fn of_memberships(&self, member: &Role) -> Result<Vec<Concern>> {
        let old = self.before.0.get(&member.oid);
        let earlier = old.map_or(&[][..], |old| &old.memberships);
        let mut concerns = Vec::new();
        for (oid, _) in member.memberships.iter().filter(|it| !earlier.contains(it)) {
            let Some(group) = self.after.0.get(oid) else { continue };
            if let Some(power) = self.after.power(*oid) {
                return Err(beyond_roles(&format!("Through {}, this gives {} {power}", group.name, member.name)));
            }
            // A new role has only what we gave it, which is no news to us or to another new one.
            if self.before.0.contains_key(oid) || old.is_some() && !self.before.is_ours(member.oid) {
                concerns.push(concern(group, &format!("{} gains its privileges", member.name)));
            }
        }
        for (oid, _) in earlier.iter().filter(|(oid, _)| member.memberships.iter().all(|(now, _)| now != oid)) {
            concerns.extend(self.after.0.get(oid).map(|it| concern(it, &format!("{} leaves it", member.name))));
        }
        Ok(concerns)
    }
}

fn concern(role: &Role, what: &str) -> Concern {
    Concern::new(Loss::ChangesRole, &role.name).part(what, String::new())
}

/// The server quotes a block's failed statement as its context, and the token at a syntax error.
pub fn without_passwords(mut error: Error, steps: &[Step]) -> Error {
    let passwords: Vec<String> = steps.iter().flat_map(|step| passwords::find(&step.sql)).collect();
    if passwords.is_empty() {
        return error;
    }
    if let Some(Value::String(context)) = error.fields.get_mut("context") {
        // Its last line says where in the block it failed.
        *context = context.lines().last().filter(|line| !line.contains('"')).unwrap_or(MASK).to_owned();
    }
    if let Some((start, near)) = error.message.split_once('"')
        && error.sqlstate() == Some("42601")
        && (near.contains(['\'', '$']) || passwords.iter().any(|password| near.contains(password)))
    {
        error.message = format!("{start}\"{MASK}\"");
    }
    error
}
