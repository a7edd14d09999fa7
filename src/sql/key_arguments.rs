//! The well-known functions that are given a key or a password, and where it stands among their arguments.

use super::lexer::Token;

/// Positions count from 0. The functions are pgcrypto's, pgjwt's, Supabase Vault's and pgsodium's.
const FUNCTIONS: &[(&[usize], &str)] = &[
    (&[0], "crypt create_secret crypto_pwhash crypto_pwhash_str"),
    (
        &[1],
        "pgp_sym_encrypt pgp_sym_encrypt_bytea pgp_sym_decrypt pgp_sym_decrypt_bytea encrypt decrypt encrypt_iv \
         decrypt_iv hmac sign verify algorithm_sign update_secret crypto_auth crypto_auth_hmacsha256 \
         crypto_auth_hmacsha512 crypto_generichash crypto_shorthash crypto_sign crypto_sign_detached \
         crypto_pwhash_str_verify",
    ),
    (&[1, 2], "pgp_pub_decrypt pgp_pub_decrypt_bytea"),
    (
        &[2],
        "crypto_secretbox crypto_secretbox_open crypto_aead_det_encrypt crypto_aead_det_decrypt crypto_auth_verify \
         crypto_auth_hmacsha256_verify crypto_auth_hmacsha512_verify crypto_box_seal_open",
    ),
    (&[3], "crypto_aead_ietf_encrypt crypto_aead_ietf_decrypt crypto_box crypto_box_open"),
];

/// An open parenthesis or bracket.
struct List {
    key_positions: &'static [usize],
    position: usize,
    is_in_key: bool,
}

pub fn takes_key(function: &str) -> bool {
    !key_positions(function).is_empty()
}

/// The indexes of the tokens that are part of a key.
pub(super) fn key_tokens(tokens: &[Token]) -> Vec<usize> {
    let (mut open, mut found) = (Vec::<List>::new(), Vec::new());
    for (at, token) in tokens.iter().enumerate() {
        let is_in_key = open.last().is_some_and(|list| list.is_in_key || list.key_positions.contains(&list.position));
        if token.is_any("( [") {
            let function = tokens[..at].last().filter(|name| name.is_name() && token.is("("));
            let key_positions = function.map_or(&[][..], |name| key_positions(&name.value()));
            open.push(List { key_positions, position: 0, is_in_key });
        } else if token.is_any(") ]") {
            open.pop();
        } else if let Some(list) = open.last_mut() {
            list.position += usize::from(token.is(","));
            // The conditions of a subquery only pick the key.
            list.is_in_key &= !token.is("where");
            found.extend(is_in_key.then_some(at));
        }
    }
    found
}

fn key_positions(function: &str) -> &'static [usize] {
    let is_listed = |names: &str| names.split(' ').any(|name| name.eq_ignore_ascii_case(function));
    FUNCTIONS.iter().find(|(_, names)| is_listed(names)).map_or(&[], |(positions, _)| positions)
}
