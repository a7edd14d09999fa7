//! Keys that say what they are: by a vendor's prefix, or by a PEM header.

use super::text::{Text, is_base64, is_base64_url};
use Alphabet::{Alphanumeric, Dotted, Hex, UpperCase, UrlSafe};
use std::ops::Range;

const ANY: usize = usize::MAX;

/// A prefix, the alphabet of what follows it, and the least and greatest length of that.
pub const KEYS: &[(&str, Alphabet, usize, usize)] = &[
    // PostgreSQL's old password hash has the form of a key.
    ("md5", Hex, 32, 32),
    // In bytea: `-----BEGIN PRIV`, and the same with EC and RSA.
    ("x2d2d2d2d2d424547494e2050524956", Hex, 32, ANY),
    ("x2d2d2d2d2d424547494e2045432050524956", Hex, 32, ANY),
    ("x2d2d2d2d2d424547494e205253412050524956", Hex, 32, ANY),
    // AWS
    ("AKIA", UpperCase, 16, 16),
    ("ASIA", UpperCase, 16, 16),
    // GitHub
    ("ghp_", Alphanumeric, 30, ANY),
    ("gho_", Alphanumeric, 30, ANY),
    ("ghu_", Alphanumeric, 30, ANY),
    ("ghs_", Alphanumeric, 30, ANY),
    ("ghr_", Alphanumeric, 30, ANY),
    ("github_pat_", UrlSafe, 40, ANY),
    // GitLab
    ("glpat-", Dotted, 20, ANY),
    ("glptt-", Dotted, 20, ANY),
    ("gldt-", Dotted, 20, ANY),
    ("glrt-", Dotted, 20, ANY),
    // Slack
    ("xoxa-", UrlSafe, 20, ANY),
    ("xoxb-", UrlSafe, 20, ANY),
    ("xoxp-", UrlSafe, 20, ANY),
    ("xoxr-", UrlSafe, 20, ANY),
    ("xoxs-", UrlSafe, 20, ANY),
    ("xapp-1-", UrlSafe, 20, ANY),
    // Stripe
    ("sk_live_", Alphanumeric, 16, ANY),
    ("sk_test_", Alphanumeric, 16, ANY),
    ("rk_live_", Alphanumeric, 16, ANY),
    ("rk_test_", Alphanumeric, 16, ANY),
    ("whsec_", Alphanumeric, 24, ANY),
    // Anthropic, OpenRouter and OpenAI
    ("sk-ant-", UrlSafe, 32, ANY),
    ("sk-or-v1-", Alphanumeric, 32, ANY),
    ("sk-proj-", UrlSafe, 32, ANY),
    ("sk-svcacct-", UrlSafe, 32, ANY),
    ("sk-admin-", UrlSafe, 32, ANY),
    ("sk-", Alphanumeric, 32, ANY),
    // Google
    ("AIza", UrlSafe, 35, 35),
    ("GOCSPX-", UrlSafe, 24, ANY),
    ("ya29.", Dotted, 30, ANY),
    // npm, PyPI, SendGrid, Hugging Face, Shopify, DigitalOcean, Docker, Supabase and Vault
    ("npm_", Alphanumeric, 36, ANY),
    ("pypi-AgE", UrlSafe, 50, ANY),
    ("SG.", Dotted, 66, 66),
    ("hf_", Alphanumeric, 34, 40),
    ("shpat_", Hex, 32, 32),
    ("shpss_", Hex, 32, 32),
    ("dop_v1_", Hex, 64, 64),
    ("dckr_pat_", UrlSafe, 24, ANY),
    ("sb_secret_", UrlSafe, 24, ANY),
    ("sbp_", Hex, 40, 40),
    ("hvs.", UrlSafe, 24, ANY),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Alphabet {
    Hex,
    /// Base 32, as AWS uses it.
    UpperCase,
    Alphanumeric,
    UrlSafe,
    /// URL-safe parts with dots between them.
    Dotted,
}

impl Alphabet {
    fn contains(self, byte: u8) -> bool {
        match self {
            Hex => byte.is_ascii_hexdigit(),
            UpperCase => byte.is_ascii_uppercase() || byte.is_ascii_digit(),
            Alphanumeric => byte.is_ascii_alphanumeric(),
            UrlSafe => is_base64_url(byte),
            Dotted => is_base64_url(byte) || byte == b'.',
        }
    }
}

pub fn prefixed_key(text: Text, at: usize) -> Option<Range<usize>> {
    for &(prefix, alphabet, least, most) in KEYS {
        if !text.has(at, prefix) {
            continue;
        }
        let start = at + prefix.len();
        let run_end = text.short_run_end(start, most.saturating_add(2), |byte| alphabet.contains(byte));
        // A final dot ends the sentence, not the key.
        let end = text.run_start(run_end, run_end - start, |byte| byte == b'.');
        let length = end - start;
        let is_long_enough = length >= least || (length > 0 && text.is_cut_at(run_end));
        if is_long_enough && length <= most && !text.byte(end).is_ascii_alphanumeric() {
            return Some(at..end);
        }
    }
    None
}

/// What lies between the header and the footer of a private key.
pub fn private_key(text: Text, at: usize) -> Option<Range<usize>> {
    const HEADER: &str = "-----BEGIN ";
    const DASHES: &str = "-----";
    if !text.has(at, HEADER) {
        return None;
    }
    let label_end = text.short_run_end(at + HEADER.len(), 40, |byte| byte.is_ascii_alphanumeric() || byte == b' ');
    let label = &text.bytes[at..label_end];
    if !(label.ends_with(b"PRIVATE KEY") || label.ends_with(b"PRIVATE KEY BLOCK")) || !text.has(label_end, DASHES) {
        return None;
    }
    let start = label_end + DASHES.len();
    let mut end = start;
    while end < text.end() && text.byte(end) != b'"' && !text.has(end, DASHES) {
        end += 1;
    }
    if !text.has(end, DASHES) {
        // Without a footer, the key ends with the string that holds it.
        end = text.short_run_end(start, end - start, |byte| byte != b'\'');
        end = text.run_start(end, end - start, |byte| byte == b'\\' && end < text.end());
    }
    // Prose may mention the header without a key after it.
    let has_key = text.bytes[start..end].split(|byte| !is_base64(*byte)).any(|run| run.len() >= 16);
    (has_key || text.is_cut_at(end)).then_some(start..end)
}
