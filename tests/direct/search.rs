//! Ranking a database's objects against search words.

use mcp_postgresql::analysis::search::{NameSearch, Searchable};

/// The owner, name and comment of each object.
const OBJECTS: &[(&str, &str, Option<&str>)] = &[
    ("public", "film_actor", None),
    ("public", "film", None),
    ("public", "review", Some("What viewers say about films")),
    ("staff", "email", None),
    ("customer", "email", None),
    ("public", "zipcode", None),
];

fn search(query: &str, max_matches: usize) -> (Vec<String>, usize) {
    let mut search = NameSearch::new(query, max_matches);
    for &(owner, name, text) in OBJECTS {
        search.offer(&Searchable { name, owner, text, weight: 1.0 }, || format!("{owner}.{name}"));
    }
    search.finish()
}

#[test]
fn the_best_match_comes_first() {
    for (query, expected) in [
        ("film", "public.film public.film_actor public.review"),
        ("FLIMS", "public.film public.film_actor public.review"),
        ("actor film", "public.film_actor public.film public.review"),
        ("filmactor", "public.film_actor"),
        ("zip code", "public.zipcode"),
        ("viewer", "public.review"),
        ("email", "staff.email customer.email"),
        ("customer email", "customer.email staff.email"),
        ("customer", ""),
        ("%", ""),
        ("", ""),
    ] {
        assert_eq!(search(query, 10).0.join(" "), expected, "{query}");
    }
}

#[test]
fn matches_beyond_the_limit_are_counted() {
    assert_eq!(search("film", 1), (vec!["public.film".to_owned()], 3));
}

#[test]
fn the_weight_decides_between_equal_names() {
    let mut search = NameSearch::new("film", 10);
    search.offer(&Searchable { name: "film", owner: "", text: None, weight: 0.9 }, || "column");
    search.offer(&Searchable { name: "film", owner: "", text: None, weight: 1.0 }, || "table");
    assert_eq!(search.finish().0, ["table", "column"]);
}
