//! Tells from a value whether it could be a credential, for names that leave the question open.
//!
//! A credential is random, while the other things that are called a token or a key are words, numbers and paths.

/// No shorter run of letters and digits can be told from a code such as `B2B` or `SKU123`.
const SHORTEST_RANDOM_RUN: usize = 8;
/// A longer number is no counter or timestamp, and a longer run of letters is no word.
const LONGEST_NUMBER: usize = 15;
const LONGEST_WORD: usize = 24;

/// True for `9f8a7b6c5d4e` and a UUID. False for `ETH`, `10042`, `new-checkout` and `2024/report.pdf`.
pub fn could_be_credential(value: &str) -> bool {
    if is_chain_address(value) || is_file_name(value) {
        return false;
    }
    let mut mixed_runs = 0;
    value.as_bytes().split(|byte| !byte.is_ascii_alphanumeric()).any(|run| {
        let digits = run.iter().filter(|byte| byte.is_ascii_digit()).count();
        if digits == run.len() {
            return digits > LONGEST_NUMBER;
        }
        if digits == 0 {
            return run.len() >= SHORTEST_RANDOM_RUN && !reads_as_words(run);
        }
        // A licence key has several short runs, as in `7GH2-K9QD-X4MP`.
        mixed_runs += usize::from(run.len() >= 4);
        run.len() >= SHORTEST_RANDOM_RUN || mixed_runs >= 2
    })
}

/// An Ethereum address, as text or as bytea. A private key is longer.
fn is_chain_address(value: &str) -> bool {
    value.len() == 42 && value.starts_with("0x") && value.bytes().skip(2).all(|byte| byte.is_ascii_hexdigit())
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
