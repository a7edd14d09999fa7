use crate::{input_and_output, jumble};
use mcp_postgresql::secrets::MASK;
use mcp_postgresql::secrets::recognition::shapes::{mask, mask_prefix};
use serde_json::{Value, json};
use std::borrow::Cow;

/// Keys are built here, so that no text in the repository looks like a real one.
fn cases() -> Vec<String> {
    let lines = include_str!("shapes.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let mut cases = Vec::new();
    for line in lines {
        let mut case = line.to_owned();
        for length in 1..=128 {
            for (mark, alphabet) in [("", "aB3dE6gH9"), ("X", "QW3RT7"), ("x", "0a1b2c")] {
                let filler: String = alphabet.chars().cycle().take(length).collect();
                case = case.replace(&format!("<{mark}{length}>"), &filler);
            }
        }
        cases.push(case);
    }
    cases
}

#[test]
fn only_the_secret_part_goes() {
    let mut wrong = Vec::new();
    for case in cases() {
        let (input, output) = input_and_output(&case, MASK);
        if mask(&input) != output || !matches!(mask(&output), Cow::Borrowed(_)) {
            wrong.push(format!("{case}\n{}\n{}", mask(&input), mask(&output)));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[test]
fn a_cut_does_not_show_the_start_of_a_secret() {
    let secret = "aB3dE6gH9".repeat(6);
    let starts = "ghp_|sk-ant-|$2b$12$|SCRAM-SHA-256$4096:|eyJ|postgres://app:|password=|password='|PASSWORD '|\
        PASSWORD $$|Bearer |Authorization: Basic |{\"token\":\"|{\\\"token\\\":[\\\"|PRIVATE KEY-----\n";
    for start in starts.split('|') {
        for length in 1..secret.len() {
            let text = format!("see -----BEGIN {start}{}", &secret[..length]);
            let masked = mask_prefix(&text);
            assert!(masked.starts_with("see ") && masked.trim_end_matches(['\\', '"']).ends_with(MASK), "{masked}");
            assert!(!masked.contains("aB"), "{masked}");
        }
    }
    assert_eq!(mask_prefix("An ordinary sentence about a pass"), "An ordinary sentence about a pass");
}

#[test]
fn json_stays_valid_however_it_is_quoted() {
    let quotings: [fn(&str) -> String; 3] = [
        |text| json!({ "body": text }).to_string(),
        |text| format!("(1,\"{}\")", text.replace('\\', "\\\\").replace('"', "\"\"")),
        |text| format!("{{\"{}\"}}", text.replace('\\', "\\\\").replace('"', "\\\"")),
    ];
    let document = |secret: &Value| json!({"a": "b\"", "password": secret, "token": "", "z": [1]});
    for secret in [json!("x"), json!("\"é\\"), json!("a\n\\\""), json!(-1.5), json!(["]", {"a": "\\"}])] {
        for form in [Value::to_string, |value: &Value| format!("{value:#}")] {
            let (input, output) = (form(&document(&secret)), form(&document(&json!(MASK))));
            assert_eq!(mask(&input), output);
            for inner in quotings {
                assert_eq!(mask(&inner(&input)), inner(&output));
                for outer in quotings {
                    assert_eq!(mask(&outer(&inner(&input))), outer(&inner(&output)));
                }
            }
        }
    }
}

#[test]
fn masking_any_text_twice_changes_nothing_more() {
    let mut random = fastrand::Rng::with_seed(8);
    let mut wrong = Vec::new();
    for _ in 0..50_000 {
        let text = jumble(&mut random);
        for function in [mask, mask_prefix] {
            let once = function(&text);
            if function(&once) != once {
                wrong.push(format!("{text:?} {once:?} {:?}", function(&once)));
            }
        }
    }
    wrong.sort_by_key(String::len);
    assert!(wrong.is_empty(), "{} texts, such as\n{}", wrong.len(), wrong[..wrong.len().min(20)].join("\n"));
}

/// Quadratic work on a text of this size would take hours.
#[test]
fn the_work_is_linear_in_the_text() {
    let pieces = "token=|token: |\ntoken: a|\"token\":[|\"token\":\"|\"value\":{|value=|\"name\":\"a\",\"value\":|<token>|<a b=\"c\">|\
        \"password\":{\"type\":\"string\",|token='|token=$a$|\ntoken = a|a_key: a |'token':'";
    for piece in pieces.split('|') {
        let (text, started) = (piece.repeat(400_000 / piece.len()), std::time::Instant::now());
        mask(&text);
        assert!(started.elapsed().as_secs() < 30, "{piece}");
    }
}
