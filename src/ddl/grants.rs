//! Owners and privileges.

use super::DdlScript;
use crate::catalog::description::{Grant, Ownership};
use crate::sql::names::quote_name;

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
    pub(super) fn owner(&mut self, object: &str, owner: &str) {
        self.add(format!("ALTER {object} OWNER TO {}", quote_name(owner)));
    }

    pub(super) fn privileges(&mut self, object: &str, ownership: &Ownership) {
        for grant in ownership.revoked() {
            self.add(format!("REVOKE ALL ON {object} FROM {}", grantee(grant)));
        }
        for grant in ownership.granted() {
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
