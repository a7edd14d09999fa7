//! The search for join paths. A table is a letter, and the link `ab` is a key from the child `a` to the parent `b`.
//! `ab?` is nullable and `ab~` is guessed.

use crate::fixtures::tables;
use mcp_postgresql::analysis::joins::precedent::UsualRoutes;
use mcp_postgresql::analysis::joins::{Basis, Guess, JoinGraph, JoinRequest, TableLink, connect};
use mcp_postgresql::catalog::joins::{JoinSchema, TableKeys};

const LETTERS: &str = "abcdefghijklmnopqrstuvwxyz";

fn indexes(letters: &str) -> Vec<usize> {
    letters.chars().filter_map(|letter| LETTERS.find(letter)).collect()
}

fn link(text: &str) -> TableLink {
    TableLink {
        child: indexes(text)[0],
        parent: indexes(text)[1],
        columns: vec![text.to_owned()],
        nullable: text.contains('?'),
        guess: text.contains('~').then_some(Guess { basis: Basis::Name, statistics_agree: None }),
        ..TableLink::default()
    }
}

/// Each path as its links, in the order of the joins. In `wanted`, the tables to pass through follow a slash.
fn paths(links: &str, wanted: &str) -> Vec<String> {
    let names: Vec<&str> = links.split(' ').collect();
    let links: Vec<TableLink> = names.iter().map(|name| link(name)).collect();
    let relations = tables(&LETTERS.split_inclusive(|_| true).collect::<Vec<_>>());
    let schema = JoinSchema { relations, keys: Vec::new(), tables: vec![TableKeys::default(); LETTERS.len()] };
    let (wanted, via) = wanted.split_once('/').unwrap_or((wanted, ""));
    let request = JoinRequest { tables: indexes(wanted), via: indexes(via) };
    let mut paths = Vec::new();
    for tree in connect(&JoinGraph::new(&schema, &links, &request), &UsualRoutes::default()) {
        let steps: Vec<&str> = tree.steps.iter().map(|step| names[step.link]).collect();
        paths.push(steps.join(" "));
    }
    paths
}

#[track_caller]
fn check(links: &str, tables: &str, expected: &[&str]) {
    assert_eq!(paths(links, tables), expected);
}

#[test]
fn the_fewest_joins_win() {
    check("ab", "ab", &["ab"]);
    check("ab bc", "ac", &["ab bc"]);
    check("ab bc", "ca", &["bc ab"]);
    check("ab bc ac", "ac", &["ac", "ab bc"]);
    check("xa xb xy", "ab", &["xa xb"]);

    assert_eq!(paths("ha hb hc ax xb by yc", "abc")[0], "ha hb hc");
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
fn a_chain_of_parents_beats_a_shared_parent() {
    check("ap bp bc cd de ea", "ab", &["ea de cd bc", "ap bp"]);
}

#[test]
fn via_is_passed_through_in_order() {
    check("ab ap bp", "ab/p", &["ap bp"]);
    check("ax ay xy xb yb", "ab/yx", &["ay xy xb"]);
    check("ab xa", "ab/x", &[]);
}

#[test]
fn a_repeated_table_is_joined_again() {
    check("aa", "aa", &["aa"]);
    check("aa", "aaa", &["aa aa"]);
    check("ab aa", "ab", &["ab"]);
    check("ab ab?", "abb", &["ab ab?"]);
    check("ab", "abb", &[]);
    check("xa xa?", "aa", &["xa xa?"]);
}

#[test]
fn a_multitude_of_equal_paths_is_capped() {
    let links = "ab ab ab bc bc bc cd cd cd de de de ef ef ef";
    assert_eq!(paths(links, "af").len(), 8);
}
