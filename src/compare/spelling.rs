//! The ways in which two servers print the same definition differently. Whatever is not listed here is a difference.

use super::compared_object::Versions;
use crate::sql::spelling::{NEW_KEYWORDS, is_same_across_versions};

pub fn is_same_sql(texts: [&str; 2], versions: Versions) -> bool {
    if texts[0] == texts[1] {
        return true;
    }
    let texts = texts.map(as_restored);
    if texts[0] == texts[1] || !versions.differ() {
        return texts[0] == texts[1];
    }
    let older = usize::from(versions.0[0] > versions.0[1]);
    is_same_across_versions(&texts[older], &texts[1 - older], |major| versions.straddle(major))
}

/// A name or a list of types, as a key that is the same on both sides.
pub fn comparable_name(name: &str, versions: Versions) -> String {
    let mut name = name.to_owned();
    if versions.differ() && name.contains('"') {
        for keyword in NEW_KEYWORDS.split(' ') {
            name = name.replace(&format!(".\"{keyword}\""), &format!(".{keyword}"));
        }
    }
    name
}

/// `IN ('a', 'b')` on a varchar is printed with a cast of the array and, once dumped and restored, of each element.
fn as_restored(mut text: &str) -> String {
    const TYPE: &str = "::character varying";
    let is_literal = |it: &&str| it.starts_with('\'') && it.ends_with('\'') && it.matches('\'').count() == 2;
    let mut restored = String::new();
    while let Some((before, after)) = text.split_once(&format!("{TYPE}])::text[]")) {
        let (start, list) = before.rsplit_once("(ARRAY[").unwrap_or_default();
        let literals: Vec<&str> = list.split(&format!("{TYPE}, ")).collect();
        restored += &if literals.iter().all(is_literal) {
            format!("{start}ARRAY[({}{TYPE})::text]", literals.join(&format!("{TYPE})::text, (")))
        } else {
            text[..text.len() - after.len()].to_owned()
        };
        text = after;
    }
    restored + text
}
