//! Password hashes: a scheme's name, then parameters, salt and digest with `$` between them.

use super::text::{Text, is_base64};
use std::ops::Range;

#[rustfmt::skip]
pub const HASHES: &[&str] = &[
    // crypt(3) and the PHC format
    "$1$", "$2$", "$2a$", "$2b$", "$2x$", "$2y$", "$5$", "$6$", "$7$", "$y$", "$gy$", "$apr1$", "$argon2i$",
    "$argon2d$", "$argon2id$", "$scrypt$", "$pbkdf2$", "$pbkdf2-", "$bcrypt-sha256$",
    // Django, Werkzeug and PostgreSQL
    "pbkdf2_sha256$", "pbkdf2_sha1$", "scrypt$", "pbkdf2:sha", "scrypt:", "SCRAM-SHA-256$",
];

/// MD5-crypt's digest is the shortest.
const SHORTEST_DIGEST: usize = 22;
const MOST_FIELDS: usize = 6;
const LONGEST_FIELD: usize = 256;

pub fn hash(text: Text, at: usize) -> Option<Range<usize>> {
    let scheme = HASHES.iter().find(|scheme| text.has(at, scheme))?;
    // A colon ends a crypt(3) hash, as in /etc/shadow, but is a part of the others.
    let has_colons = !scheme.starts_with('$');
    let mut start = at + scheme.len();
    for field in 0..MOST_FIELDS {
        let end = field_end(text, start, has_colons);
        if text.byte(end) != b'$' {
            let has_digest = field > 0 && end - start >= SHORTEST_DIGEST;
            return (has_digest || text.is_cut_at(end)).then_some(at..end);
        }
        // A dollar quote may close straight after the digest.
        if field > 0 && end - start >= SHORTEST_DIGEST && text.byte(end + 1) == b'$' {
            return Some(at..end);
        }
        start = end + 1;
    }
    None
}

fn field_end(text: Text, start: usize, has_colons: bool) -> usize {
    let mut end = start;
    while end - start < LONGEST_FIELD {
        let belongs = match *text.rest(end) {
            // Only a comma between parameters belongs, as in `m=65536,t=3`. Any other ends a record's field.
            [b',', b'a'..=b'z', b'=', ..] | [b'.', ..] | [b'\\', b'/', ..] => true,
            [b':', ..] => has_colons,
            [byte, ..] => is_base64(byte),
            [] => false,
        };
        if !belongs {
            break;
        }
        end += 1;
    }
    end
}
