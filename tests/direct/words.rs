//! Splitting names into words, and finding the names that someone may have meant.

use mcp_postgresql::analysis::words::{nearest, word_match, words};

#[test]
fn names_split_at_separators_and_capitals() {
    for (text, expected) in [
        ("order_items", "order item"),
        ("OrderItems", "order item"),
        ("ORDER-ITEMS", "order item"),
        ("  an order, paid. ", "an order paid"),
        ("userID", "user id"),
        ("line2", "line2"),
        ("ÉtéChaud", "été chaud"),
        ("注文_明細", "注文 明細"),
        ("__", ""),
    ] {
        assert_eq!(words(text).join(" "), expected, "{text}");
    }
}

#[test]
fn singular_and_plural_share_a_stem() {
    for (singular, plural, stem) in [
        ("film", "films", "film"),
        ("category", "categories", "categori"),
        ("address", "addresses", "address"),
        ("status", "statuses", "status"),
        ("movie", "movies", "movi"),
        ("box", "boxes", "box"),
        ("key", "keys", "key"),
        ("use", "uses", "use"),
        ("person", "people", "person"),
        ("child", "children", "child"),
    ] {
        assert_eq!([words(singular), words(plural)], [[stem], [stem]]);
    }
}

#[test]
fn closer_words_score_higher() {
    for (term, word, expected) in [
        ("film", "film", 1.0),
        ("cus", "customer", 0.8),
        ("cu", "customer", 0.0),
        ("flim", "film", 0.7),
        ("fim", "film", 0.0),
        ("custmer", "customer", 0.7),
        ("cstmer", "customer", 0.0),
        ("kustomar", "customer", 0.7),
        ("kastomar", "customer", 0.0),
        ("2023", "2024", 0.0),
        ("mail", "hotmailer", 0.6),
        ("ail", "hotmailer", 0.0),
        ("注文", "注意", 0.0),
    ] {
        assert_eq!(word_match(term, word), expected, "{term} {word}");
    }
}

#[test]
fn the_nearest_names_come_first() {
    for (wanted, names, expected) in [
        ("custmer", "city customer store", "customer"),
        ("OrderItems", "orders order_item", "order_item orders"),
        ("FILM", "films film", "film films"),
        ("rental", "rental_history_archive payment", "rental_history_archive"),
        ("ix", "id name", "id"),
        ("x", "y", ""),
        ("zebra", "city customer store", ""),
        ("film", "film film", "film"),
        ("log", "log6 log5 log4 log3 log2 log1", "log1 log2 log3 log4 log5"),
    ] {
        let candidates = names.split(' ').map(|name| (name, name.to_owned()));
        assert_eq!(nearest(wanted, candidates).join(" "), expected, "{wanted}");
    }
}

#[test]
fn of_equally_near_names_the_shorter_is_shown_first() {
    let candidates = [("film", "archive.film".to_owned()), ("film", "film".to_owned())];
    assert_eq!(nearest("flim", candidates), ["film", "archive.film"]);
}
