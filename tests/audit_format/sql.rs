use crate::{input_and_output, jumble};
use mcp_postgresql::secrets::MASK;
use mcp_postgresql::secrets::recognition::sql::mask;

#[test]
fn strings_tied_to_a_credential_go_and_others_stay() {
    for case in include_str!("sql.txt").lines().filter(|line| !line.starts_with('#')) {
        let (input, output) = input_and_output(case, &format!("'{MASK}'"));
        assert_eq!(mask(&input), output);
        assert_eq!(mask(&output), output);
    }
}

#[test]
fn shapes_go_from_strings_and_comments() {
    assert_eq!(mask("SELECT 'pg://a:b@c' -- password=d"), "SELECT 'pg://a:[masked]@c' -- password=[masked]");
}

#[test]
fn text_that_does_not_lex_keeps_no_secret() {
    assert_eq!(mask("UPDATE t SET a = 'b', token = 'it's mine'"), "UPDATE t SET a = 'b', token = '[masked]");
    assert_eq!(mask("INSERT INTO t (a, token) VALUES ('it's', 'x')"), "INSERT INTO t (a, token) VALUES ('[masked]");
}

#[test]
fn a_piece_of_dynamic_sql_keeps_no_secret() {
    assert_eq!(mask("EXECUTE $$SET token = lower('x'), a = '$$ || b"), "EXECUTE $$SET token = lower('[masked]$$ || b");
    assert_eq!(mask("EXECUTE a || $$', token = lower('x')$$"), "EXECUTE a || $$', token = lower('[masked]$$");
}

#[test]
fn no_text_after_a_password_brings_it_back() {
    let mut random = fastrand::Rng::with_seed(8);
    for _ in 0..30_000 {
        let sql = format!("UPDATE t SET token = lower('hunter2'); {}", jumble(&mut random));
        assert!(!mask(&sql).contains("hunter2"), "{sql}");
    }
}

#[test]
fn the_keys_of_well_known_functions_go() {
    for case in [
        "select pgp_sym_encrypt(email,KEY) from staff where name = 'Ann'",
        "SELECT ext.\"pgp_sym_decrypt\"(f(a, 'b'), KEY::text, 'cipher-algo=aes256')",
        "SELECT PGP_PUB_DECRYPT(a, dearmor(KEY), KEY), crypt(KEY, gen_salt('bf'))",
        "SELECT encrypt_iv(ARRAY['a', 'b']::text::bytea, decode(KEY, 'hex'), iv, 'aes-cbc')",
        "SELECT hmac('data', KEY || KEY, 'sha256'), vault.create_secret(KEY, 'name')",
        "SELECT decrypt(a, current_setting('app.k')::bytea, 'aes'), hmac(a, (SELECT k FROM t WHERE n = 'x'), 'md5')",
        "DO $$ BEGIN PERFORM sign('{}', KEY); END $$",
    ] {
        assert_eq!(mask(&case.replace("KEY", "'sesame'")), case.replace("KEY", "'[masked]'"));
    }
    assert_eq!(mask("SELECT pgp_sym_encrypt (email, 'ses"), "SELECT pgp_sym_encrypt (email, '[masked]");
}
