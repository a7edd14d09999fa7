//! A compared object's owner, and what each role may do with it.

use super::compared_object::{ComparedObject, Versions};
use crate::catalog::description::{Grant, Ownership};
use crate::ddl::{grantee, privilege_names};
use crate::sql::names::quote_name;
use std::collections::BTreeMap;

/// What GRANT ALL gives on a table before PostgreSQL 17.
const ALL_BUT_MAINTAIN: &str = "arwdDxt";

impl ComparedObject {
    /// `of_public` is what PUBLIC may do with a new object of this kind.
    pub fn add_ownership(&mut self, ownership: &Ownership, of_public: Option<&str>, versions: Versions) {
        self.add("owner", Some(quote_name(&ownership.owner)));
        let Some(grants) = ownership.grants() else {
            self.add("privileges of its owner", Some("ALL"));
            return self.add("privileges of PUBLIC", of_public);
        };
        // The owner's are compared apart from its name, so that another owner is one difference.
        let (own, others): (Vec<&Grant>, _) = grants
            .iter()
            .partition(|grant| grant.grantee.as_ref() == Some(&ownership.owner) && grant.grantor == ownership.owner);
        let own = match own.first() {
            Some(grant) if ownership.is_everything(grant) => "ALL".to_owned(),
            Some(grant) => privileges(grant, &ownership.owner, versions),
            None => "none".to_owned(),
        };
        self.add("privileges of its owner", Some(own));
        self.add_grants(others, &ownership.owner, versions);
    }

    pub fn add_grants<'a>(&mut self, grants: impl IntoIterator<Item = &'a Grant>, owner: &str, versions: Versions) {
        let mut by_grantee: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for grant in grants {
            by_grantee.entry(grantee(grant)).or_default().push(privileges(grant, owner, versions));
        }
        for (grantee, mut lists) in by_grantee {
            lists.sort();
            self.add(format!("privileges of {grantee}"), Some(lists.join("; ")));
        }
    }
}

fn privileges(grant: &Grant, owner: &str, versions: Versions) -> String {
    // Before 17 an owner could always maintain, and ALL could not say so.
    let implies_maintain = versions.straddle(17)
        && (grant.grantee.as_deref() == Some(owner) || ALL_BUT_MAINTAIN.chars().all(|it| grant.letters.contains(it)));
    let mut lists = Vec::new();
    for (may_pass_on, option) in [(false, ""), (true, " WITH GRANT OPTION")] {
        let mut names = privilege_names(grant, may_pass_on);
        names.retain(|name| !(implies_maintain && *name == "MAINTAIN"));
        if !names.is_empty() {
            lists.push(names.join(", ") + option);
        }
    }
    let list = lists.join(" and ");
    if grant.grantor == owner { list } else { format!("{list} GRANTED BY {}", quote_name(&grant.grantor)) }
}
