//! Tells from the name of a column or a JSON member whether it holds a credential.
//!
//! In English the last noun says what a thing is: `reset_token` is a token, and `token_type` is a type. So a name is
//! judged by its ending, once endings that only say how the value is stored are taken off.

/// Only this much of the end of a name is read. PostgreSQL's own names are no longer.
const NAME_BYTES: usize = 64;

/// Endings that leave a credential a credential, as in `password_digest`.
#[rustfmt::skip]
static FORMS: Endings = Endings::new(&[
    "hash", "hashed", "hashes", "digest", "encrypted", "enc", "crypt", "bcrypt", "cipher", "ciphertext", "plain",
    "plaintext", "cleartext", "raw", "value", "data", "json", "string", "pem", "hex", "base", "sha", "md", "salt",
    "new", "old", "current", "previous", "confirm", "confirmation",
]);

#[rustfmt::skip]
static CREDENTIALS: Endings = Endings::new(&[
    "password", "passwords", "pass_word", "passwd", "pwd", "passphrase", "pass_phrase", "passcode", "secret",
    "secrets", "credentials", "jwt", "totp", "seed_phrase", "recovery_phrase", "code_verifier",
]);

/// Nouns that mean a credential only after one of the given words.
static QUALIFIED: Endings = Endings::new(&["key", "keys", "code", "codes", "tokens", "pass", "pw", "seed", "token"]);
const KEY_KINDS: &str = "api private priv secret access auth authentication signing encryption decryption crypto \
    master session license licence hmac aes jwt otp totp mfa recovery activation reset shared preshared webhook app \
    application client server account role admin deploy stream subscription hashed encrypted ssh consumer";
const CODE_KINDS: &str = "recovery backup auth authorization verification reset otp totp mfa 2fa factor";
const TOKEN_KINDS: &str = "access refresh auth api session oauth bearer";
const PASSWORD_KINDS: &str =
    "db pg database user admin root smtp mail ftp ldap proxy redis auth login hashed encrypted";
const SEED_KINDS: &str = "otp mfa wallet";

/// Tokens that mark a place in a list, or are a piece of text or a currency.
const HARMLESS_TOKENS: &str = "page paging pagination next prev previous continuation cursor sync resume delta \
    idempotency concurrency cancellation public per first last start stop end eos bos pad unk base quote from to";

/// A name that starts so is a flag or a count, as `has_password` is.
const QUESTIONS: &str = "is has can must should use uses need needs require requires allow show num max min";

/// A table whose name ends so has one credential a row. A bare `tokens` may hold words or coins, and `ssh_keys`
/// holds public keys.
const CREDENTIAL_TABLES: &str = "api_key apikey access_key secret_key private_key signing_key encryption_key \
    access_token refresh_token auth_token authtoken_token api_token session_token reset_token verification_token \
    recovery_code backup_code verification_code password secret credential";

/// Whether the table's name says what the column's leaves open, as in `api_keys.value`.
pub fn is_credential_of_table(table: &str, column: &str) -> bool {
    const VAGUE_COLUMNS: [&str; 6] = ["value", "hash", "digest", "encrypted_value", "key", "code"];
    let Some(column) = VAGUE_COLUMNS.into_iter().find(|vague| vague.eq_ignore_ascii_case(column)) else {
        return false;
    };
    let mut buffer = [0; 2 * NAME_BYTES];
    let table = snake_case(table.as_bytes(), &mut buffer);
    let singular = table.strip_suffix(b"s").unwrap_or(table);
    CREDENTIAL_TABLES.split(' ').any(|kind| {
        let is_kind = singular.strip_suffix(kind.as_bytes()).is_some_and(|rest| matches!(rest, [] | [.., b'_']));
        // In `secrets (key, value)` the key is only a name.
        is_kind
            && match column {
                "key" => kind.ends_with("key") || kind.ends_with("token"),
                "code" => kind.ends_with("code"),
                _ => true,
            }
    })
}

pub fn is_credential(name: &str) -> bool {
    let mut buffer = [0; 2 * NAME_BYTES];
    let words = snake_case(name.as_bytes(), &mut buffer);
    let mut stem = trim(words);
    while let Some((rest, _)) = FORMS.split(stem) {
        stem = rest;
    }
    if !is_whole_credential_name(words) && !ends_in_credential(stem) {
        return false;
    }
    let first_word = words.split(|byte| *byte == b'_').next().unwrap_or_default();
    !QUESTIONS.split(' ').any(|word| word.as_bytes() == first_word)
}

/// Names that would mislead as endings, as in `cache_key_hash` or `sha1`. `ha1` is HTTP Digest's password hash.
fn is_whole_credential_name(name: &[u8]) -> bool {
    matches!(name, b"key_hash" | b"key_digest" | b"ha1" | b"otp" | b"cookie" | b"session_cookie")
}

fn ends_in_credential(stem: &[u8]) -> bool {
    if CREDENTIALS.split(stem).is_some() {
        return true;
    }
    let Some((rest, noun)) = QUALIFIED.split(stem) else {
        return false;
    };
    match noun {
        "token" => !ends_in_word(rest, HARMLESS_TOKENS) && !rest.ends_with(b"page"),
        "tokens" => ends_in_word(rest, TOKEN_KINDS),
        "key" | "keys" => ends_in_word(rest, KEY_KINDS) || rest.ends_with(b"api") || rest.ends_with(b"secretaccess"),
        "code" | "codes" => ends_in_word(rest, CODE_KINDS),
        "seed" => ends_in_word(rest, SEED_KINDS) || rest.ends_with(b"totp"),
        _ => rest.is_empty() || ends_in_word(rest, PASSWORD_KINDS),
    }
}

fn ends_in_word(name: &[u8], choices: &str) -> bool {
    let last_word = name.rsplit(|byte| *byte == b'_').next().unwrap_or_default();
    choices.split(' ').any(|word| word.as_bytes() == last_word)
}

/// Writes the name in lower case, with `_` for each separator and before each capital that starts a word.
fn snake_case<'a>(name: &[u8], buffer: &'a mut [u8; 2 * NAME_BYTES]) -> &'a [u8] {
    let mut length = 0;
    let mut follows_lower_case = false;
    for &byte in &name[name.len().saturating_sub(NAME_BYTES)..] {
        if follows_lower_case && byte.is_ascii_uppercase() {
            buffer[length] = b'_';
            length += 1;
        }
        let is_separator = byte.is_ascii() && !byte.is_ascii_alphanumeric();
        buffer[length] = if is_separator { b'_' } else { byte.to_ascii_lowercase() };
        length += 1;
        follows_lower_case = byte.is_ascii_lowercase();
    }
    &buffer[..length]
}

/// Drops trailing separators and digits, as in `password2` and `token_sha256`.
fn trim(mut name: &[u8]) -> &[u8] {
    while let [rest @ .., b'_' | b'0'..=b'9'] = name {
        name = rest;
    }
    name
}

/// A list of endings. Every member name in every JSON value comes here, so most are turned away by two letters.
struct Endings {
    endings: &'static [&'static str],
    /// For each last letter, one bit for each letter that can come before it.
    last_letters: [u32; 32],
}

impl Endings {
    const fn new(endings: &'static [&'static str]) -> Self {
        let mut last_letters = [0; 32];
        let mut index = 0;
        while index < endings.len() {
            if let [.., before, last] = *endings[index].as_bytes() {
                last_letters[last as usize % 32] |= 1 << (before % 32);
            }
            index += 1;
        }
        Self { endings, last_letters }
    }

    /// What comes before the ending that the name has, and that ending.
    fn split<'a>(&self, name: &'a [u8]) -> Option<(&'a [u8], &'static str)> {
        let [.., before, last] = *name else {
            return None;
        };
        if self.last_letters[last as usize % 32] & (1 << (before % 32)) == 0 {
            return None;
        }
        self.endings.iter().find_map(|ending| Some((trim(name.strip_suffix(ending.as_bytes())?), *ending)))
    }
}
