//! Owners and privileges.

use super::DdlScript;
use crate::catalog::description::{DescribedColumn, Grant, OtherObject, Ownership};
use crate::sql::names::quote_name;
use std::collections::BTreeSet;

const PRIVILEGES: &[(char, &str)] = &[
    ('r', "SELECT"),
    ('a', "INSERT"),
    ('w', "UPDATE"),
    ('d', "DELETE"),
    ('D', "TRUNCATE"),
    ('x', "REFERENCES"),
    ('t', "TRIGGER"),
    ('m', "MAINTAIN"),
    ('X', "EXECUTE"),
    ('U', "USAGE"),
    ('C', "CREATE"),
];

impl DdlScript {
    /// A script for new objects in `schema`, on a database whose listing has `others`.
    pub fn under_default_privileges(others: &[OtherObject], schema: &str) -> Self {
        let defaults =
            others.iter().filter(|it| it.kind == "default acl" && it.schema.as_ref().is_none_or(|it| it == schema));
        let changed = defaults.flat_map(|it| &it.ownership).flat_map(|it| it.granted().chain(it.revoked()));
        Self { default_grantees: changed.map(grantee).collect(), ..Self::default() }
    }

    /// Takes all from each role whose privileges differ, and grants it the new ones. The owner has been changed already.
    pub fn change_privileges(&mut self, object: &str, owners: [&Ownership; 2], columns: [&[DescribedColumn]; 2]) {
        let [old, new] = [0, 1].map(|side| {
            let on_columns =
                columns[side].iter().flat_map(|it| it.acl.iter().flatten().map(|grant| (Some(&*it.name), grant)));
            owners[side].effective().iter().map(|grant| (None, grant)).chain(on_columns).collect::<Vec<_>>()
        });
        // Revoking from a role also takes away what it has passed on, so then all is granted again.
        let is_passed_on = old.iter().any(|(_, grant)| grant.grantor != owners[0].owner);
        let differs = |it: &&(Option<&str>, &Grant)| is_passed_on || !old.contains(it) || !new.contains(it);
        let roles: BTreeSet<String> = old.iter().chain(&new).filter(differs).map(|(_, grant)| grantee(grant)).collect();
        let had_any =
            |role: &&String| owners[0].owner != owners[1].owner || old.iter().any(|(_, it)| grantee(it) == **role);
        for role in roles.iter().filter(had_any) {
            self.add(format!("REVOKE ALL ON {object} FROM {role}{}", if is_passed_on { " CASCADE" } else { "" }));
        }
        for (column, grant) in new.iter().filter(|(_, grant)| roles.contains(&grantee(grant))) {
            self.grant(object, *column, grant, owners[1]);
        }
    }

    /// `identity` is as the server prints it: `for role r in schema s on tables`.
    pub fn change_default_privileges(&mut self, identity: &str, sides: [Option<&Ownership>; 2]) {
        let (Some((scope, kind)), Some(any)) = (identity.rsplit_once(" on "), sides[0].or(sides[1])) else { return };
        let [old, new] = sides.map(|side| side.map_or(any.initial(), Ownership::effective));
        let mut script = Self::default();
        for grant in old.iter().filter(|grant| !new.contains(grant)) {
            script.add(format!("REVOKE ALL ON {kind} FROM {}", grantee(grant)));
        }
        for grant in new.iter().filter(|grant| !old.contains(grant)) {
            script.grant(kind, None, grant, any);
        }
        self.statements.extend(script.statements.iter().map(|it| format!("ALTER DEFAULT PRIVILEGES {scope} {it}")));
    }

    pub fn owner(&mut self, object: &str, owner: &str) {
        self.add(format!("ALTER {object} OWNER TO {}", quote_name(owner)));
    }

    pub(super) fn privileges(&mut self, object: &str, ownership: &Ownership) {
        // A kind of object without privileges, such as a collation, has not even its owner's.
        let reset = if ownership.initial().is_empty() { BTreeSet::new() } else { self.default_grantees.clone() };
        if !reset.is_empty() {
            self.add(format!("REVOKE ALL ON {object} FROM {}", Vec::from_iter(reset.clone()).join(", ")));
        }
        for grant in ownership.revoked() {
            self.add(format!("REVOKE ALL ON {object} FROM {}", grantee(grant)));
        }
        let is_missing = |grant: &&Grant| !ownership.initial().contains(grant) || reset.contains(&grantee(grant));
        for grant in ownership.effective().iter().filter(is_missing) {
            self.grant(object, None, grant, ownership);
        }
    }

    pub(super) fn grant(&mut self, object: &str, column: Option<&str>, grant: &Grant, ownership: &Ownership) {
        // The server records who granted, and only that role can take the grant back.
        let is_passed_on = grant.grantor != ownership.owner;
        if is_passed_on {
            self.add(format!("SET ROLE {}", quote_name(&grant.grantor)));
        }
        let column = column.map(|name| format!(" ({})", quote_name(name))).unwrap_or_default();
        for (may_pass_on, option) in [(false, ""), (true, " WITH GRANT OPTION")] {
            let mut names: Vec<String> =
                privilege_names(grant, may_pass_on).iter().map(|name| format!("{name}{column}")).collect();
            if names.len() > 1 && ownership.is_everything(grant) {
                names = vec!["ALL".to_owned()];
            }
            if !names.is_empty() {
                self.add(format!("GRANT {} ON {object} TO {}{option}", names.join(", "), grantee(grant)));
            }
        }
        if is_passed_on {
            self.add("RESET ROLE");
        }
    }
}

/// Names the privileges of a grant that the grantee may pass on, or else those that it may not.
pub fn privilege_names(grant: &Grant, may_pass_on: bool) -> Vec<&'static str> {
    let is_held =
        |letter| grant.letters.split_once(letter).is_some_and(|(_, rest)| rest.starts_with('*') == may_pass_on);
    PRIVILEGES.iter().filter(|(letter, _)| is_held(*letter)).map(|(_, name)| *name).collect()
}

pub fn grantee(grant: &Grant) -> String {
    grant.grantee.as_deref().map_or("PUBLIC".to_owned(), quote_name)
}
