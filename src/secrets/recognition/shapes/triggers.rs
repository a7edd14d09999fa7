//! Finds the places where a secret may be announced, by looking at three bytes at a time.

use super::hashes::HASHES;
use super::keys::KEYS;

/// How the shapes start that are not in a table of their own. A missing byte matches any.
const STARTS: &[&str] =
    &["=", ":", ">", "---", "eyJ", "pas", "Pas", "PAS", "aut", "Aut", "AUT", "bea", "Bea", "BEA", "Bas"];

/// One table for each of the three bytes. Starts with the same first byte share a bit.
type Tables = [[u32; 256]; 3];

static TABLES: Tables = tables();

/// The first offset, from `from` on, where a finder should look.
pub fn next(bytes: &[u8], from: usize) -> Option<usize> {
    let [firsts, seconds, thirds] = &TABLES;
    let (mut after_one, mut after_two) = (0, 0);
    let mut at = from;
    while at < bytes.len() {
        let byte = usize::from(bytes[at]);
        if after_two & thirds[byte] != 0 {
            return Some(at - 2);
        }
        after_two = after_one & seconds[byte];
        after_one = firsts[byte];
        at += 1;
    }
    // A secret of one character may end the text, as in `password=x`.
    (after_two & thirds[0] != 0).then(|| at - 2)
}

const fn tables() -> Tables {
    let mut tables = [[0; 256]; 3];
    let mut used_bits = 0;
    let mut index = 0;
    while index < STARTS.len() + KEYS.len() + HASHES.len() {
        let start = start(index).as_bytes();
        let first = start[0] as usize;
        if tables[0][first] == 0 {
            tables[0][first] = 1 << used_bits;
            used_bits += 1;
        }
        let mut byte = 0;
        while byte < 256 {
            if start.len() < 2 || start[1] as usize == byte {
                tables[1][byte] |= tables[0][first];
            }
            if start.len() < 3 || start[2] as usize == byte {
                tables[2][byte] |= tables[0][first];
            }
            byte += 1;
        }
        index += 1;
    }
    tables
}

/// The three lists of starts, read as one.
const fn start(index: usize) -> &'static str {
    if index < KEYS.len() {
        KEYS[index].0
    } else if index < KEYS.len() + HASHES.len() {
        HASHES[index - KEYS.len()]
    } else {
        STARTS[index - KEYS.len() - HASHES.len()]
    }
}
