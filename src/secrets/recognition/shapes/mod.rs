//! Masks secrets in any text by their shape, and leaves the text around them as it is.
//!
//! Nearly all text holds no secret, so one quick pass looks for the few bytes that can announce one, and only there
//! does a finder look closer. A finder that fails must not read far past the next place where it could start again:
//! that keeps the whole pass linear.

mod authorization;
mod hashes;
mod keys;
mod pair_values;
mod pairs;
mod passwords;
mod quotes;
mod text;
mod triggers;

use super::MASK;
use std::borrow::Cow;
use std::ops::Range;
use text::Text;

/// Borrows the text exactly when there is nothing left to mask in it.
pub fn mask(text: &str) -> Cow<'_, str> {
    replace_secrets(text, false)
}

/// Like `mask`, for the start of a longer text, without any marker. What may be the start of a secret goes too.
pub fn mask_prefix(text: &str) -> Cow<'_, str> {
    replace_secrets(text, true)
}

struct Secret {
    range: Range<usize>,
    /// Where to copy a quote from, if the mask needs quotes around it to be valid JSON.
    quote: Range<usize>,
}

impl Secret {
    fn bare(range: Range<usize>) -> Self {
        Self { range, quote: 0..0 }
    }
}

fn replace_secrets(source: &str, is_cut: bool) -> Cow<'_, str> {
    let text = Text { bytes: source.as_bytes(), is_cut };
    let mut masked = String::new();
    let mut copied = 0;
    let mut from = 0;
    while let Some(at) = triggers::next(text.bytes, from) {
        from = at + 1;
        let Some(Secret { range, quote }) = find(text, at) else {
            continue;
        };
        from = from.max(range.end);
        if range.is_empty() || &source[range.clone()] == MASK {
            continue;
        }
        let quote = &source[quote];
        masked.extend([&source[copied..range.start], quote, MASK, quote]);
        copied = range.end;
    }
    if copied == 0 {
        return Cow::Borrowed(source);
    }
    masked.push_str(&source[copied..]);
    Cow::Owned(masked)
}

/// The secret that the bytes at `at` announce. It never starts before them.
fn find(text: Text, at: usize) -> Option<Secret> {
    let range = match text.bytes[at] {
        b':' if text.has(at, "://") => passwords::webhook_path(text, at).or_else(|| passwords::in_url(text, at)),
        b':' | b'=' | b'>' => return pairs::secret_value(text, at),
        b'-' => keys::private_key(text, at),
        b'$' => hashes::hash(text, at),
        _ if !text.starts_word(at) => None,
        _ => keys::prefixed_key(text, at)
            .or_else(|| hashes::hash(text, at))
            .or_else(|| passwords::after_keyword(text, at))
            .or_else(|| authorization::token(text, at))
            .or_else(|| authorization::web_token(text, at)),
    };
    range.map(Secret::bare)
}
