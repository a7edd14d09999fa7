//! Compares names as people mistype them: in another case, in the plural, or with a slip of the finger.

const MAX_NEAREST: usize = 5;
const LEAST_LIKENESS: f64 = 0.55;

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

/// Rough, but the same for both sides of a comparison: `categories` and `category` both give `categori`.
fn singular(word: &str) -> String {
    let stem = match word {
        "people" => "person",
        "children" => "child",
        _ if word.len() <= 3 => word,
        _ => {
            let stem = word.strip_suffix('s').filter(|stem| !stem.ends_with(['s', 'u'])).unwrap_or(word);
            stem.strip_suffix('e').filter(|stem| stem.len() > 2).unwrap_or(stem)
        }
    };
    stem.strip_suffix('y').filter(|rest| rest.len() > 2).map_or_else(|| stem.to_owned(), |rest| format!("{rest}i"))
}

/// From 0 to 1: how well a word from `words` answers a search term from `words`.
pub fn word_match(term: &str, word: &str) -> f64 {
    let slips_allowed = usize::from(term.len() >= 4) + usize::from(term.len() >= 8);
    let is_slip = || {
        term.is_ascii()
            && !term.bytes().all(|byte| byte.is_ascii_digit())
            && term.len().abs_diff(word.len()) <= slips_allowed
            && strsim::osa_distance(term, word) <= slips_allowed
    };
    match () {
        () if term == word => 1.0,
        () if term.len() >= 3 && word.starts_with(term) => 0.8,
        () if slips_allowed > 0 && is_slip() => 0.7,
        () if term.len() >= 4 && word.contains(term) => 0.6,
        () => 0.0,
    }
}

/// What to show for the few candidates most like `wanted`. Each candidate is a name and how to show it.
pub fn nearest<'a>(wanted: &str, candidates: impl IntoIterator<Item = (&'a str, String)>) -> Vec<String> {
    let wanted = crate::rows::prefix(wanted, 128).to_lowercase();
    let wanted_stem = words(&wanted).concat();
    let likeness = |name: &str| {
        let (name, stem) = (name.to_lowercase(), words(name).concat());
        let spelling = strsim::normalized_damerau_levenshtein(&wanted, &name);
        let is_part =
            stem.len().min(wanted_stem.len()) >= 3 && (stem.contains(&wanted_stem) || wanted_stem.contains(&stem));
        let one_slip = wanted.len() >= 2 && strsim::osa_distance(&wanted, &name) == 1;
        let floor = if stem == wanted_stem {
            0.95
        } else if is_part || one_slip {
            LEAST_LIKENESS + spelling / 10.0
        } else {
            0.0
        };
        spelling.max(floor)
    };
    let mut ranked: Vec<(f64, String)> = candidates
        .into_iter()
        .map(|(name, shown)| (likeness(name), shown))
        .filter(|(score, _)| *score >= LEAST_LIKENESS)
        .collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| (a.1.len(), &a.1).cmp(&(b.1.len(), &b.1))));
    ranked.dedup();
    ranked.into_iter().take(MAX_NEAREST).map(|(_, shown)| shown).collect()
}
