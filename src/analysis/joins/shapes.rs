//! Recognises two kinds of link table from the names of their keys: generic relationships, and a group's members.

use super::Link;
use std::collections::{HashMap, HashSet};

/// A column name that refers to this many tables says nothing of any.
const LEAST_PARENTS: usize = 3;

/// For each link, whether its column could refer to anything: `entity0`, or a `source_id` in a family of like tables.
pub(super) fn roleless(links: &[Link], table_words: &[Vec<String>]) -> Vec<bool> {
    let mut parents: HashMap<&str, Vec<&[String]>> = HashMap::new();
    for link in links.iter().filter(|link| link.guess.is_none() && link.columns.len() == 1) {
        // By name, so that tenants' copies of a table count once.
        let (names, name) = (parents.entry(&link.columns[0]).or_default(), &table_words[link.parent][..]);
        if names.len() < LEAST_PARENTS && !names.contains(&name) {
            names.push(name);
        }
    }
    let is_roleless = |link: &Link| {
        let [column] = &link.columns[..] else { return false };
        !link.nullable && parents.get(column.as_str()).is_some_and(|names| names.len() == LEAST_PARENTS)
    };
    links.iter().map(is_roleless).collect()
}

/// The links from a list of members to their group. `tag_set_item` puts a `tag` into a `tag_set`, so whatever has a
/// `tag_set` has those tags.
pub(super) fn to_groups(links: &[Link], links_by_table: &[Vec<usize>], table_words: &[Vec<String>]) -> HashSet<usize> {
    let parents = |table: usize| {
        links_by_table[table]
            .iter()
            .map(|link| &links[*link])
            .filter(move |link| link.child == table)
            .map(|link| link.parent)
    };
    let is_to_group = |link: &Link| {
        !link.nullable
            && is_named_after(link.child, link.parent, table_words)
            && parents(link.child).any(|member| {
                is_named_after(link.parent, member, table_words) && parents(link.parent).all(|owner| owner != member)
            })
    };
    (0..links.len()).filter(|link| is_to_group(&links[*link])).collect()
}

pub(super) fn is_named_after(table: usize, other: usize, table_words: &[Vec<String>]) -> bool {
    table_words[table].len() > table_words[other].len() && table_words[table].starts_with(&table_words[other])
}
