//! Tells from a value whether it could be the credential that the name beside it announces.
//!
//! A credential is random, while the other things that are called a token or a key are words, numbers and paths.

use super::MASK;
use super::columns::Sensitivity;
use super::names::is_word_for_password;

/// A longer value beside a credential's name is masked unread, which keeps the work on nested values linear.
pub const LONGEST_JUDGED: usize = 256;
/// No shorter run of letters and digits can be told from a code such as `ERC1155`, unless it has lower case in it.
const SHORTEST_RANDOM_RUN: usize = 8;
const SHORTEST_PASSWORD: usize = 6;
/// A longer number is no counter or timestamp, and a longer run of letters is no word.
const LONGEST_NUMBER: usize = 15;
const LONGEST_WORD: usize = 24;

/// The one rule for a value beside a name, whether the two are cells of a row or parts of a text.
pub fn is_secret_beside(name: Sensitivity, value: &str) -> bool {
    match name {
        Sensitivity::Plain => false,
        _ if value.len() > LONGEST_JUDGED => true,
        _ if is_placeholder(value.as_bytes()) => false,
        Sensitivity::Doubtful => could_be_credential(value),
        Sensitivity::Secret => !is_caption(value),
    }
}

/// True for `9f8a7b6c5d4e` and a UUID. False for `ETH`, `10042`, `new-checkout` and `2024/report.pdf`.
pub fn could_be_credential(value: &str) -> bool {
    if is_file_name(value) {
        return false;
    }
    let mut mixed_runs = 0;
    value.as_bytes().split(|byte| !byte.is_ascii_alphanumeric()).any(|run| {
        let digits = run.iter().filter(|byte| byte.is_ascii_digit()).count();
        if digits == run.len() {
            return digits > LONGEST_NUMBER;
        }
        if is_chain_address(run) {
            return false;
        }
        if digits == 0 {
            return run.len() >= SHORTEST_RANDOM_RUN && !reads_as_words(run);
        }
        // A licence key has several short runs, as in `7GH2-K9QD-X4MP`.
        mixed_runs += usize::from(run.len() >= 4);
        let has_lower_case = run.iter().any(u8::is_ascii_lowercase);
        mixed_runs >= 2 || run.len() >= if has_lower_case { SHORTEST_PASSWORD } else { SHORTEST_RANDOM_RUN }
    })
}

/// A stand-in for a value, or a word that says that there is none, that it is on or off, or what type it has.
pub fn is_placeholder(value: &[u8]) -> bool {
    const WORDS: &str = "null nil none true false on off yes no string str … [] {}";
    match value {
        [b'$', b'{' | b'(', ..] | [b'{', b'{', ..] | [b'<', b'%', ..] => true,
        _ if value.len() > 64 => false,
        [b'%', b's' | b'v' | b'L'] | [b'%', b'(', .., b')', b's'] => true,
        [b'$', digits @ ..] if digits.len() <= 3 => digits.iter().all(u8::is_ascii_digit),
        _ if value.iter().all(|byte| b"?%*.".contains(byte)) => true,
        _ => WORDS.split(' ').chain([MASK]).any(|word| value.eq_ignore_ascii_case(word.as_bytes())),
    }
}

/// Text for people, as a translation file has it: a sentence, or words about a password.
fn is_caption(value: &str) -> bool {
    let words = value.trim_start_matches(['¿', '¡']).trim_end_matches(['?', '.', ':', '…']);
    let is_prose = words.starts_with(|first: char| first.is_alphabetic() && !first.is_lowercase())
        && words.chars().all(|character| character.is_alphabetic() || " ,.!'’-".contains(character));
    let names_password = |words: &str| is_word_for_password(words.as_bytes());
    match words.contains(' ') {
        true => is_prose && (words != value || names_password(words) || words.split(' ').any(names_password)),
        false => is_prose && names_password(value),
    }
}

/// An Ethereum address, after the `0x` of text or the `\x` of bytea. A private key is longer.
fn is_chain_address(run: &[u8]) -> bool {
    matches!(run, [b'0', b'x', digits @ ..] | [b'x', digits @ ..] if digits.len() == 40)
}

fn is_file_name(value: &str) -> bool {
    const EXTENSIONS: &str = "pdf png jpg jpeg gif webp svg mp3 mp4 csv txt json xml html zip gz docx xlsx parquet";
    value.rsplit_once('.').is_some_and(|(_, extension)| EXTENSIONS.split(' ').any(|known| known == extension))
}

/// Whether these letters are a word, or several in camel case.
fn reads_as_words(letters: &[u8]) -> bool {
    let words = letters.chunk_by(|one, next| !(one.is_ascii_lowercase() && next.is_ascii_uppercase()));
    let is_vowel = |letter: &u8| b"aeiouy".contains(&letter.to_ascii_lowercase());
    words.clone().count() <= 1 + letters.len() / 6
        && words.into_iter().all(|word| word.len() <= LONGEST_WORD && word.split(is_vowel).all(|run| run.len() <= 5))
}
