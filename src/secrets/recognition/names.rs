//! Tells from the name of a column, a setting or a member whether it holds a credential.
//!
//! In English the last noun says what a thing is: `reset_token` is a token, and `token_type` is a type. So a name is
//! judged by its ending, once endings that only say how the value is stored are taken off.

use super::columns::Sensitivity::{self, Doubtful, Plain, Secret};

/// Only this much of the end of a name is read. PostgreSQL's own names are no longer.
const NAME_BYTES: usize = 64;

/// Endings that leave a credential a credential, as in `password_digest` and `senha_usuario`.
#[rustfmt::skip]
static FORMS: Endings = Endings::new(&[
    "hash", "hashed", "hashes", "digest", "encrypted", "enc", "crypt", "bcrypt", "cipher", "ciphertext", "plain",
    "plaintext", "cleartext", "raw", "value", "data", "json", "string", "pem", "hex", "base", "sha", "md", "salt",
    "new", "old", "current", "previous", "confirm", "confirmation", "usuario", "utilisateur",
]);

#[rustfmt::skip]
static CREDENTIALS: Endings = Endings::new(&[
    "passwords", "pass_word", "passwd", "pwd", "passphrase", "pass_phrase", "passcode", "secret", "secrets",
    "credential", "credentials", "jwt", "totp", "seed_phrase", "recovery_phrase", "mnemonic", "mnemonic_phrase", "xprv",
    "macaroon", "code_verifier", "cvv", "cvc",
]);

/// English, German, Spanish, French, Portuguese, Dutch, Polish, Turkish, Indonesian, Russian, Chinese, Japanese and
/// Korean. Only ASCII is put into lower case, so some words come twice.
#[rustfmt::skip]
static WORDS_FOR_PASSWORD: Endings = Endings::new(&[
    "password", "passwort", "kennwort", "contrasena", "contraseña", "contrasenia", "mot_de_passe", "motdepasse", "mdp",
    "senha", "wachtwoord", "haslo", "hasło", "sifre", "şifre", "Şifre", "kata_sandi", "parol", "пароль", "Пароль", "密码",
    "密碼", "パスワード", "비밀번호",
]);

/// Nouns whose meaning depends on the word before them.
#[rustfmt::skip]
static QUALIFIED: Endings = Endings::new(&[
    "key", "keys", "code", "codes", "tokens", "pass", "pw", "seed", "token", "cookie", "otp", "ha", "sessionid", "sessid", "csrf", "url",
]);
const KEY_KINDS: &str = "api private priv secret access auth authentication signing encryption decryption crypto \
    master session license licence hmac aes jwt otp totp mfa recovery activation reset shared preshared webhook admin \
    deploy hashed encrypted ssh consumer aws openai anthropic stripe";
const CODE_KINDS: &str = "recovery backup auth authorization verification reset otp totp mfa 2fa factor";
const TOKEN_KINDS: &str = "access refresh auth api session oauth bearer";
const PASSWORD_KINDS: &str =
    "db pg database user admin root smtp mail ftp ldap proxy redis auth login hashed encrypted";
const SEED_KINDS: &str = "otp mfa wallet";

/// Keys that order, join or find something, and keys that are meant to be published.
const HARMLESS_KEYS: &str = "sort sorting primary foreign unique natural surrogate business composite partition shard \
    range row index lookup search group grouping parent source target join cache idempotency dedup dedupe deduplication \
    lock routing public pub publishable site host object storage file s3 blob bucket image translation message label \
    name meta setting config option field attribute property metric event feature flag template type category date \
    time day month customer product order item store project issue nullable";

/// Tokens that mark a place in a list, or are a piece of text or a currency.
const HARMLESS_TOKENS: &str = "page paging pagination next prev previous continuation cursor sync resume delta \
    idempotency concurrency cancellation public per first last start stop end eos bos pad unk base quote from to";
/// Tokens that are usually a currency.
const DOUBTFUL_TOKENS: &str = "payment reward fee gas native wrapped collateral underlying input output buy sell";

/// A name that starts so is a flag or a count, as `has_password` is.
const QUESTIONS: &str = "is has can must should use uses need needs require requires allow show num max min";

/// A name with one of these words is for a shortened copy, as `display_secret_key` is for `sk-…a1b2`.
const SHORTENED: &str = "display masked redacted";

/// A table whose name ends so has one credential a row. A bare `tokens` may hold words or coins, and `ssh_keys`
/// holds public keys.
const CREDENTIAL_TABLES: &str = "api_key apikey access_key secret_key private_key signing_key encryption_key \
    access_token refresh_token auth_token authtoken_token api_token session_token reset_token verification_token \
    recovery_code backup_code verification_code password secret credential";
/// In a table whose name ends so, a `token` lets someone in.
const LOGIN_TABLES: &str = "session verification reset otp login";
/// In a warehouse's tables, whose names start so, a `*_key` joins facts to dimensions.
const WAREHOUSE_TABLES: &str = "dim fact fct";

/// In a pair such as `(key, value)`, the names of the part that holds a name, and of the part that holds its value.
#[rustfmt::skip]
static LABELS: Endings = Endings::new(&[
    "name", "key", "var", "variable", "setting", "option", "param", "parameter", "property", "attribute", "field",
    "header", "label",
]);
static VALUES: Endings = Endings::new(&["value", "val", "setting", "data", "wert", "valor", "valeur"]);

/// Columns that identify or describe something, and so do not hold the value of a name in the cell before them.
const DESCRIPTIONS: &str = "id uuid name type kind at by url path email description definition default";

pub fn is_credential(name: &str) -> bool {
    of_name(name.as_bytes()) != Plain
}

pub fn of_name(name: &[u8]) -> Sensitivity {
    let name = trim(name);
    if ![&FORMS, &CREDENTIALS, &WORDS_FOR_PASSWORD, &QUALIFIED].iter().any(|endings| endings.may_end(name)) {
        return Plain;
    }
    let mut buffer = [0; 2 * NAME_BYTES];
    let words = snake_case(name, &mut buffer);
    let mut stem = words;
    while let Some((rest, _)) = FORMS.split(stem) {
        stem = rest;
    }
    let found = if matches!(words, b"key_hash" | b"key_digest") {
        Secret
    } else {
        of_stem(stem, stem != words && !is_value(words))
    };
    if found == Plain || words.split(|byte| *byte == b'_').any(|word| ends_in_word(word, SHORTENED)) {
        return Plain;
    }
    let own_name = name.rsplit(|byte| *byte == b'.').next().unwrap_or_default();
    if starts_with_word(snake_case(own_name, &mut buffer), QUESTIONS) { Plain } else { found }
}

/// For a name that is itself data, as a cell or a quoted key is. A sentence that ends in "password" is no name.
pub fn of_text(text: &[u8]) -> Sensitivity {
    let found = if text.len() <= 2 * NAME_BYTES { of_name(text) } else { Plain };
    let is_in_name = |byte: &u8| !byte.is_ascii_punctuation() || b"_-./:[]".contains(byte);
    // `API Key` is a name, and a plan's `Hash Key` is not.
    let most_words = if found == Secret { 3 } else { 1 };
    let is_name = || text.iter().all(is_in_name) && text.split(u8::is_ascii_whitespace).count() <= most_words;
    if found != Plain && is_name() { found } else { Plain }
}

/// The table's name can settle what the column's leaves open, as in `api_keys.value` and `dim_account.account_key`.
pub fn of_column(table: &str, column: &str) -> Sensitivity {
    const VAGUE_COLUMNS: &str = "value hash digest encrypted_value key code token id sid session_id";
    let own = of_name(column.as_bytes());
    let vague = VAGUE_COLUMNS.split(' ').find(|vague| vague.eq_ignore_ascii_case(column));
    if own != Doubtful && vague.is_none() {
        return own;
    }
    let mut buffer = [0; 2 * NAME_BYTES];
    let table = snake_case(table.as_bytes(), &mut buffer);
    let singular = table.strip_suffix(b"s").unwrap_or(table);
    let is_kind = |kind: &&str| singular.strip_suffix(kind.as_bytes()).is_some_and(ends_word);
    let kind = CREDENTIAL_TABLES.split(' ').find(is_kind);
    let holds_sessions = matches!(singular, b"session" | b"user_session" | b"http_session");
    match vague {
        None if starts_with_word(table, WAREHOUSE_TABLES) => Plain,
        // A session's identifier is often the cookie that lets its user in.
        Some("id") if holds_sessions => Doubtful,
        Some("sid" | "session_id") if holds_sessions => Secret,
        Some("token") if kind.is_some() || ends_in_word(singular, LOGIN_TABLES) => Secret,
        // In `secrets (key, value)` the key is only a name.
        Some("key") if kind.is_some_and(|kind| kind.ends_with("key") || kind.ends_with("token")) => Secret,
        Some("code") if kind.is_some_and(|kind| kind.ends_with("code")) => Secret,
        Some("value" | "hash" | "digest" | "encrypted_value") if kind.is_some() => Secret,
        _ => own,
    }
}

pub fn is_word_for_password(word: &[u8]) -> bool {
    WORDS_FOR_PASSWORD.split(snake_case(word, &mut [0; 2 * NAME_BYTES])).is_some_and(|(rest, _)| rest.is_empty())
}

/// Whether a column or member of this name holds the name in a pair, as `key` and `option_name` do.
pub fn is_label(name: &[u8]) -> bool {
    name == b"k" || LABELS.has_last_word_of(name)
}

/// Whether a column or member of this name holds the value in a pair, as `value` and `reset_val` do.
pub fn is_value(name: &[u8]) -> bool {
    name == b"v" || VALUES.has_last_word_of(name)
}

pub fn is_description(name: &[u8]) -> bool {
    ends_in_word(snake_case(name, &mut [0; 2 * NAME_BYTES]), DESCRIPTIONS)
}

/// `is_stored_form` says that an ending was taken off. Nobody hashes or encrypts the name of a coin.
fn of_stem(stem: &[u8], is_stored_form: bool) -> Sensitivity {
    // A short word is also the end of others, as `senha` is of `resenha`, a review.
    let is_password = |(_, word): (&[u8], &str)| word.len() > 5 || ends_in_word(stem, word);
    if CREDENTIALS.split(stem).is_some() || WORDS_FOR_PASSWORD.split(stem).is_some_and(is_password) {
        return Secret;
    }
    let Some((rest, noun)) = QUALIFIED.split(stem) else {
        return Plain;
    };
    let is_secret = match noun {
        "token" if (rest.is_empty() && !is_stored_form) || ends_in_word(rest, DOUBTFUL_TOKENS) => return Doubtful,
        "token" => !ends_in_word(rest, HARMLESS_TOKENS) && !rest.ends_with(b"page"),
        "tokens" => ends_in_word(rest, TOKEN_KINDS),
        "key" | "keys" if ends_in_word(rest, KEY_KINDS) || rest.ends_with(b"api") || rest.ends_with(b"access") => true,
        "key" => {
            let qualifier = &stem[..stem.len() - noun.len()];
            let is_harmless = ends_in_word(qualifier.strip_suffix(b"_").unwrap_or(qualifier), HARMLESS_KEYS);
            return if qualifier.ends_with(b"_") && !is_harmless { Doubtful } else { Plain };
        }
        "code" if ends_in_word(rest, "share invite invitation access") => return Doubtful,
        "code" | "codes" => ends_in_word(rest, CODE_KINDS),
        "seed" => ends_in_word(rest, SEED_KINDS) || rest.ends_with(b"totp"),
        "pass" | "pw" => rest.is_empty() || ends_in_word(rest, PASSWORD_KINDS),
        "cookie" => rest.is_empty() || ends_in_word(rest, "session auth set"),
        "sessionid" | "sessid" | "csrf" => return Doubtful,
        "url" if rest.ends_with(b"webhook") => return Doubtful,
        // `ha1` is HTTP Digest's password hash.
        "otp" | "ha" => rest.is_empty(),
        _ => false,
    };
    if is_secret { Secret } else { Plain }
}

fn ends_word(start_of_name: &[u8]) -> bool {
    matches!(start_of_name, [] | [.., b'_'])
}

fn starts_with_word(name: &[u8], choices: &str) -> bool {
    let first_word = name.split(|byte| *byte == b'_').next().unwrap_or_default();
    choices.split(' ').any(|word| word.as_bytes() == first_word)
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

/// Drops trailing separators and digits, as in `password2`, `token_sha256` and `user[password]`.
fn trim(mut name: &[u8]) -> &[u8] {
    while let [rest @ .., b'_' | b']' | b'0'..=b'9'] = name {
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

    /// A quick test, in any letter case, that is true of every name with one of the endings.
    fn may_end(&self, name: &[u8]) -> bool {
        matches!(*name, [.., before, last] if self.last_letters[last as usize % 32] & (1 << (before % 32)) != 0)
    }

    fn has_last_word_of(&self, name: &[u8]) -> bool {
        let is_last_word = |word: &&str| {
            let Some(start) = name.len().checked_sub(word.len()) else { return false };
            let follows_letter = name[..start].last().is_some_and(u8::is_ascii_alphabetic);
            name[start..].eq_ignore_ascii_case(word.as_bytes())
                && (!follows_letter || (name[start - 1].is_ascii_lowercase() && name[start].is_ascii_uppercase()))
        };
        self.may_end(name) && self.endings.iter().any(is_last_word)
    }

    /// What comes before the ending that the name has, and that ending.
    fn split<'a>(&self, name: &'a [u8]) -> Option<(&'a [u8], &'static str)> {
        if !self.may_end(name) {
            return None;
        }
        self.endings.iter().find_map(|ending| Some((trim(name.strip_suffix(ending.as_bytes())?), *ending)))
    }
}
