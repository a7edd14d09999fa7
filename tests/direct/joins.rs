//! The search for join paths. A table is a letter, and the link `ab` is a key from the child `a` to the parent `b`.
//! `ab?` is nullable and `ab~` is guessed.

use mcp_postgresql::analysis::joins::{Link, connect};

fn link(text: &str) -> Link {
    Link {
        child: text.as_bytes()[0].into(),
        parent: text.as_bytes()[1].into(),
        columns: Vec::new(),
        parent_columns: Vec::new(),
        nullable: text.contains('?'),
        one_to_one: false,
        guessed: text.contains('~'),
    }
}

/// Each path as its links, in the order of the joins.
fn paths(links: &str, tables: &str, guesses: bool) -> Vec<String> {
    let names: Vec<&str> = links.split(' ').collect();
    let links: Vec<Link> = names.iter().map(|name| link(name)).collect();
    let tables: Vec<usize> = tables.bytes().map(usize::from).collect();
    let mut paths = Vec::new();
    for tree in connect(&links, &tables, guesses) {
        let steps: Vec<&str> = tree.steps.iter().map(|step| names[step.link]).collect();
        paths.push(steps.join(" "));
    }
    paths
}

#[track_caller]
fn check(links: &str, tables: &str, expected: &[&str]) {
    assert_eq!(paths(links, tables, true), expected);
}

#[test]
fn the_fewest_joins_win() {
    check("ab", "ab", &["ab"]);
    check("ab bc", "ac", &["ab bc"]);
    check("ab bc", "ca", &["bc ab"]);
    check("ab bc ac", "ac", &["ac"]);
    check("xa xb xy", "ab", &["xa xb"]);
    check("ha hb hc ax xb by yc", "abc", &["ha hb hc"]);
    check("ab cd", "ad", &[]);
    check("ab", "az", &[]);
}

#[test]
fn equally_short_paths_put_the_doubtful_ones_last() {
    check("ab? ab", "ab", &["ab", "ab?"]);
    check("ab~ ab?", "ab", &["ab?", "ab~"]);
    check("ap bp xa xb", "ab", &["xa xb", "ap bp"]);
}

#[test]
fn guessed_links_count_only_when_asked_for() {
    assert_eq!(paths("ab bc ac~", "ac", false), ["ab bc"]);
    assert_eq!(paths("ab bc ac~", "ac", true), ["ac~"]);
}

#[test]
fn a_repeated_table_is_joined_again() {
    check("aa", "aa", &["aa"]);
    check("aa", "aaa", &["aa aa"]);
    check("ab aa", "ab", &["ab"]);
    check("ab ab?", "abb", &["ab ab?"]);
    check("ab", "abb", &[]);
}

#[test]
fn a_multitude_of_equal_paths_is_capped() {
    let links = "ab ab ab bc bc bc cd cd cd de de de ef ef ef";
    // Of the 243 paths, at most 24 are found from each end.
    let count = paths(links, "af", true).len();
    assert!((24..=48).contains(&count), "{count}");
}
