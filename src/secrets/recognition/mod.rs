//! What is secret: recognises credentials by their name, their value or their shape. It never talks to a server.

pub mod columns;
pub mod names;
pub mod rows;
pub mod shapes;
pub mod sql;
pub mod values;

/// What stands in the place of a secret.
pub const MASK: &str = "[masked]";

/// Whether `text` holds the mask, as it is or as it stands in a URL.
pub fn holds_mask(text: &str) -> bool {
    const IN_URL: &str = "%5bmasked%5d";
    let is_at = |at: usize| text.get(at..at + IN_URL.len()).is_some_and(|part| part.eq_ignore_ascii_case(IN_URL));
    text.contains(MASK) || text.match_indices('%').any(|(at, _)| is_at(at))
}
