use mcp_postgresql::secrets::recognition::columns::Sensitivity::{Doubtful, Plain, Secret};
use mcp_postgresql::secrets::recognition::names::{of_column, of_name};
use mcp_postgresql::secrets::recognition::values::could_be_credential;

const CREDENTIALS: &str = "password password_digest encrypted_password passwd apiKey APIKey API_KEY x-api-key apikey \
    refresh_token reset_password_token private_key totp_secret client_secret secret_key rolpassword PGPASSWORD \
    PasswordHash password2 hashed_password sessionToken id_token session_key email_change_token_new auth_code \
    token_hash token_sha256 runners_token_encrypted otp_backup_codes secret_data secret_key_base aws_secret_access_key \
    db_pass pwd passphrase recovery_codes credentials accesstoken developer_token issuer_secret \
    code_verifier ha1 keyHash hashed_key encrypted_key ssh_key pocket_consumer_key twoFactorCode 2fa_code otp Cookie \
    openai_key stripe_key credential mnemonic cvv passwort benutzerpasswort contrasena contraseña motDePasse \
    senha_usuario wachtwoord hasło пароль 密码 パスワード 비밀번호 \
    sessions/session_id session/sid sessions/token api_keys/value recovery_codes/code";

const DOUBTFUL: &str = "token token0 reward_token account_key service_role_key rapid_key JSESSIONID coin/token \
    share_code webhook_url sessions/id";

const OTHERS: &str = "password_changed_at token_type tokens_used sort_key public_key token_id secretary primary_key \
    next_page_token nextPageToken key value hash data code zip_code tokens max_tokens prompt_tokens has_password \
    isSecret must_change_password password_hint password_policy reset_password_sent_at api_key_id api_key_prefix \
    idempotency_key foreign_key monkey bypass boarding_pass passport cost_per_token salt content_hash secret_name \
    token_endpoint seed cache_key _ 1 sha1 cache_key_hash cookie_consent code_challenge resenha s3_key \
    display_secret_key chat_sessions/id auth.require_password events/session_id settings/value secrets/key ssh_keys/key dim_account/account_key";

#[test]
fn a_name_says_whether_it_holds_a_credential() {
    for (names, expected) in [(CREDENTIALS, Secret), (DOUBTFUL, Doubtful), (OTHERS, Plain)] {
        let is_wrong = |name: &&str| {
            let (table, column) = name.split_once('/').unwrap_or(("", name));
            of_column(table, column) != expected
        };
        assert_eq!(Vec::from_iter(names.split(' ').filter(is_wrong)), [""; 0], "not {expected:?}");
    }
    assert_eq!(of_name(b""), Plain);
    assert_eq!(of_name(format!("{}Password", "aB".repeat(200)).as_bytes()), Secret);
}

#[test]
fn words_numbers_and_addresses_are_no_credentials() {
    let address = "0a1b2c3d4e".repeat(4);
    let harmless = format!(
        "|ETH|USDC|wstETH|ERC1155|10042|ACC-000123|wrapped-bitcoin|newCheckoutFlow|0x{address}|\\x{address}|a/{address}.pdf"
    );
    let random = format!(
        "hunter2|{address}|0x{address}{address}|550e8400-e29b-41d4-a716-446655440000|7GH2-K9QD-X4MP|kQzRwXbTnLpa"
    );
    assert_eq!(Vec::from_iter(harmless.split('|').filter(|value| could_be_credential(value))), [""; 0]);
    assert_eq!(Vec::from_iter(random.split('|').filter(|value| !could_be_credential(value))), [""; 0]);
}
