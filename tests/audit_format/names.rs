use mcp_postgresql::secrets::names::is_credential;

const CREDENTIALS: &str = "password password_digest encrypted_password passwd apiKey APIKey API_KEY x-api-key apikey \
    refresh_token reset_password_token private_key totp_secret client_secret secret_key rolpassword PGPASSWORD \
    PasswordHash password2 hashed_password sessionToken id_token session_key email_change_token_new auth_code \
    token_hash token_sha256 runners_token_encrypted otp_backup_codes secret_data secret_key_base aws_secret_access_key \
    db_pass pwd passphrase recovery_codes credentials accesstoken developer_token issuer_secret service_role_key \
    code_verifier ha1 keyHash hashed_key encrypted_key ssh_key pocket_consumer_key twoFactorCode 2fa_code otp Cookie";

const OTHERS: &str = "password_changed_at token_type tokens_used sort_key public_key token_id secretary primary_key \
    next_page_token nextPageToken key value hash data code zip_code tokens max_tokens prompt_tokens has_password \
    isSecret must_change_password password_hint password_policy reset_password_sent_at api_key_id api_key_prefix \
    idempotency_key foreign_key monkey bypass boarding_pass passport cost_per_token salt content_hash secret_name \
    token_endpoint seed cache_key rapid_key contraseña _ 1 sha1 cache_key_hash cookie_consent code_challenge";

#[test]
fn a_name_says_whether_it_holds_a_credential() {
    let missed: Vec<_> = CREDENTIALS.split(' ').filter(|name| !is_credential(name)).collect();
    let mistaken: Vec<_> = OTHERS.split(' ').filter(|name| is_credential(name)).collect();
    assert_eq!((missed, mistaken), (vec![], vec![]));
    assert!(!is_credential(""));
    assert!(is_credential(&format!("{}Password", "aB".repeat(200))));
}
