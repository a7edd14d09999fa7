//! Compares names as people mistype them: in another case, in the plural, or with a typo.

use crate::rows::prefix;

pub const MAX_NEAREST: usize = 5;
/// Comparing spellings takes time in proportion to both lengths, so a longer name is cut first.
const MAX_NAME_CHARS: usize = 128;
const LEAST_LIKENESS: f64 = 0.55;
/// The likeness of names that differ only in letter case, separators or plurals.
const SAME_WORDS_LIKENESS: f64 = 0.95;

/// The lower-case, singular words of a name or a sentence. `OrderItems` gives `order` and `item`.
pub fn words(text: &str) -> Vec<String> {
    let mut spaced = String::with_capacity(text.len() + 4);
    let mut after_lower = false;
    for character in text.chars() {
        if after_lower && character.is_uppercase() {
            spaced.push(' ');
        }
        after_lower = character.is_lowercase();
        spaced.extend(character.to_lowercase());
    }
    spaced.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty()).map(singular).collect()
}

/// Gives the singular and the plural the same stem, which need not be a real word: `categories` and `category`
/// both give `categori`.
fn singular(word: &str) -> String {
    match word {
        "people" => return "person".to_owned(),
        "children" => return "child".to_owned(),
        _ if word.len() <= 3 => return word.to_owned(),
        _ => {}
    }
    let mut stem = word;
    // `address` and `status` are not plurals.
    if let Some(rest) = stem.strip_suffix('s')
        && !rest.ends_with(['s', 'u'])
    {
        stem = rest;
    }
    if let Some(rest) = stem.strip_suffix('e')
        && rest.len() > 2
    {
        stem = rest;
    }
    match stem.strip_suffix('y') {
        Some(rest) if rest.len() > 2 => format!("{rest}i"),
        _ => stem.to_owned(),
    }
}

/// How well a word matches a search term, from 0 to 1. Both must come from `words`.
pub fn word_match(term: &str, word: &str) -> f64 {
    if term == word {
        1.0
    } else if term.len() >= 3 && word.starts_with(term) {
        0.8
    } else if is_typo(term, word) {
        0.7
    } else if term.len() >= 4 && word.contains(term) {
        0.6
    } else {
        0.0
    }
}

fn is_typo(term: &str, word: &str) -> bool {
    let edits_allowed = match term.len() {
        0..4 => return false,
        4..8 => 1,
        _ => 2,
    };
    // A number with one digit changed, such as a year, is another number and not a typo.
    let is_number = term.bytes().all(|byte| byte.is_ascii_digit());
    term.is_ascii()
        && !is_number
        && term.len().abs_diff(word.len()) <= edits_allowed
        && strsim::osa_distance(term, word) <= edits_allowed
}

/// The few names most like `wanted`, best first. Each candidate is a name to compare and the text to return for it.
pub fn nearest<'a>(wanted: &str, candidates: impl IntoIterator<Item = (&'a str, String)>) -> Vec<String> {
    let wanted = prefix(wanted, MAX_NAME_CHARS).to_lowercase();
    let wanted_stem = words(&wanted).concat();
    let mut ranked = Vec::new();
    for (name, shown) in candidates {
        let score = likeness(&wanted, &wanted_stem, name);
        if score >= LEAST_LIKENESS {
            ranked.push((score, shown));
        }
    }
    ranked.sort_by(|(score_a, a), (score_b, b)| score_b.total_cmp(score_a).then(a.len().cmp(&b.len())).then(a.cmp(b)));
    ranked.dedup();
    ranked.into_iter().take(MAX_NEAREST).map(|(_, shown)| shown).collect()
}

/// How alike two names are, from 0 to 1. `wanted` is in lower case, and `wanted_stem` is its words run together.
fn likeness(wanted: &str, wanted_stem: &str, name: &str) -> f64 {
    let stem = words(name).concat();
    let name = name.to_lowercase();
    let edits = strsim::osa_distance(wanted, &name);
    let spelling = 1.0 - edits as f64 / wanted.chars().count().max(name.chars().count()).max(1) as f64;
    if stem == wanted_stem {
        return spelling.max(SAME_WORDS_LIKENESS);
    }
    // Spelling alone would miss a part of a long name, and one typo in a very short name.
    let is_part = stem.len().min(wanted_stem.len()) >= 3 && (stem.contains(wanted_stem) || wanted_stem.contains(&stem));
    let is_one_edit_away = wanted.len() >= 2 && edits == 1;
    if is_part || is_one_edit_away {
        return spelling.max(LEAST_LIKENESS + spelling / 10.0);
    }
    spelling
}
