use mcp_postgresql::config::{ColumnPattern, MaskPatterns};
use mcp_postgresql::secrets::recognition::columns::{ColumnName, is_masked};

fn patterns(mask: &str, unmask: &str) -> MaskPatterns {
    MaskPatterns { mask: ColumnPattern::parse_list(mask).unwrap(), unmask: ColumnPattern::parse_list(unmask).unwrap() }
}

/// `path` is `schema/table/column`, so that a name can hold a dot.
fn masks(patterns: &MaskPatterns, path: &str, is_text_like: bool) -> bool {
    let parts: Vec<_> = path.split('/').collect();
    is_masked(patterns, ColumnName { schema: parts[0], table: parts[1], column: parts[2], is_text_like })
}

#[test]
fn a_pattern_matches_the_columns_that_its_writer_meant() {
    for (pattern, matched, spared) in [
        ("email", "crm/person/email", "crm/email/id"),
        ("person.email", "crm/person/email", "person/lead/email"),
        ("crm.person.email", "crm/person/email", "public/person/email"),
        ("person.*", "crm/person/born", "crm/persons/born"),
        ("crm.*.*", "crm/lead/id", "public/crm/id"),
        ("*email*", "crm/person/email", "crm/person/mail"),
        ("*_phone", "crm/person/home_phone", "crm/person/home_phone_kind"),
        ("a*b*a", "crm/person/abba", "crm/person/aca"),
        ("ab*ba", "crm/person/abba", "crm/person/aba"),
        ("User.EMAIL", "public/user/Email", "public/users/email"),
        ("\"User\".\"firstName\"", "public/User/firstName", "public/User/first_name"),
        ("\"a.b, \"\"c\"\"\"", "crm/person/a.b, \"c\"", "crm/a/b"),
        ("PRÉNOM", "crm/person/prénom", "crm/person/prenom"),
        (" ssn ,\n person . born, ", "crm/person/born", "crm/lead/born"),
    ] {
        let patterns = patterns(pattern, "");
        assert!(masks(&patterns, matched, false), "{pattern} misses {matched}");
        assert!(!masks(&patterns, spared, false), "{pattern} matches {spared}");
    }
}

#[test]
fn a_mistyped_pattern_is_rejected_since_it_would_mask_nothing() {
    for text in
        ["email ssn", "email\nssn", "email\tssn", "email;ssn", "'email'", "%email%", "a.b.c.d", "person.", "\"email"]
    {
        assert_eq!(ColumnPattern::parse_list(text), None, "{text}");
    }
    for text in ["[email,ssn]", "[\"email\"]", "^email$", "email|ssn", "person:email", "e?mail", "`email`", "\"a\"b\""]
    {
        assert_eq!(ColumnPattern::parse_list(text), None, "{text}");
    }
    assert_eq!(ColumnPattern::parse_list(" , "), Some(vec![]));
}

#[test]
fn only_text_is_masked_by_its_name_and_unmasking_wins() {
    assert!(masks(&patterns("", ""), "app/account/password", true));
    assert!(!masks(&patterns("", ""), "app/account/password", false));
    let lifted = patterns("person.*", "person.id, coin.token");
    assert!(masks(&lifted, "app/person/born", false) && masks(&lifted, "app/session/token", true));
    assert!(!masks(&lifted, "app/person/id", false) && !masks(&lifted, "app/coin/token", true));
    assert!(!lifted.is_off() && patterns("", "*").is_off() && patterns("", "id, *.*.*").is_off());
}

#[test]
fn a_table_of_credentials_says_what_its_vague_column_holds() {
    let defaults = patterns("", "");
    let credentials = "api_keys/value ApiKey/key user_api_keys/hash authtoken_token/key secrets/value \
        personal_access_tokens/digest mfa_recovery_codes/code Password/hash";
    let others = "api_keys/name secrets/key credentials/code settings/value tokens/value design_tokens/value \
        ssh_keys/key idempotency_keys/key zip_codes/code api_key_usage/value okapi_keys/value";
    for (names, is_credential) in [(credentials, true), (others, false)] {
        for name in names.split(' ') {
            assert_eq!(masks(&defaults, &format!("public/{name}"), true), is_credential, "{name}");
        }
    }
}
