//! Finds characters that look like white space, or like nothing, but that PostgreSQL reads as part of a word.

use super::lexer::{TokenKind, position};
use super::shape::Tokens;
use crate::error::Error;

#[derive(Clone, Copy, Debug)]
pub struct Invisible {
    character: char,
    position: usize,
}

impl Invisible {
    /// The first one outside quotes and comments. It is valid in a name, so it is mentioned only after a failure.
    pub(super) fn find(sql: &str, tokens: Tokens) -> Option<Self> {
        for token in tokens.iter().filter(|token| matches!(token.kind, TokenKind::Word | TokenKind::Symbol)) {
            if let Some((at, character)) = token.text.char_indices().find(|(_, character)| name(*character).is_some()) {
                return Some(Self { character, position: position(sql, token.start + at) });
            }
        }
        None
    }

    pub fn explain(self, mut error: Error) -> Error {
        let (name, code) = (name(self.character).unwrap_or_default(), u32::from(self.character));
        error.message = format!(
            "The text holds {name} (U+{code:04X}) at position {}, which SQL does not read as white space. So: {}",
            self.position, error.message
        );
        error.hint("Replace each such character with a plain space, or remove it.")
    }
}

fn name(character: char) -> Option<&'static str> {
    match character {
        '\u{a0}' | '\u{2007}' | '\u{202f}' => Some("a no-break space"),
        '\u{200b}' => Some("a zero-width space"),
        '\u{feff}' => Some("a byte order mark"),
        '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{180e}' | '\u{2800}' | '\u{3164}' => Some("an invisible character"),
        '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{fe00}'..='\u{fe0f}' => {
            Some("an invisible character")
        }
        _ if character.is_control() => Some("a control character"),
        _ if character.is_whitespace() => Some("a Unicode space"),
        _ => None,
    }
}
