//! Long array parameters, which stay text.

use mcp_postgresql::json_list::{JsonList, parse_request};
use serde_json::{Value, json};

fn long_list() -> String {
    format!(
        "[ {} 0 ]",
        r#"1.50,0,17,99999999999999999999,-3, "]\"[\u0041\\", null , [true], {"b": {}, "a": "params"},"#.repeat(2000)
    )
}

#[test]
fn a_long_array_parameter_stays_text_and_gives_the_same_items() {
    let list = long_list();
    let expected: Value = serde_json::from_str(&list).unwrap();
    let step = format!(r#"{{"sql": "[\"", "params" : [[1], {list}, "x", {list}]}}"#);
    let batch = format!(r#" [{{"params": {{"arguments": {{"statements": [{step}, {step}]}}}}}}]"#);
    let request = parse_request(batch.as_bytes()).unwrap();
    let params = &request[0]["params"]["arguments"]["statements"][1]["params"];
    assert_eq!((&params[0], &params[2]), (&json!([1]), &json!("x")));
    for param in [&params[1], &params[3]] {
        let kept = JsonList::of(param).unwrap();
        assert!(!param.is_array() && kept.items().collect::<Value>() == expected);
        assert_eq!(kept.text(), expected.to_string());
    }
}

#[test]
fn anything_else_is_parsed_as_usual() {
    let list = long_list();
    for text in [
        r#"{"params": @}"#,
        r#"{"params": [{"params": [@]}, {"a": @}]}"#,
        r#"{"params": [], "other": [@]}"#,
        r#"{"params": {"other": [@]}}"#,
        r#"["params", [@]]"#,
        r#"{"params": [[@,]]}"#,
        r#"{"params": [[@ 1]]}"#,
        r#"{"params": [{@]]}"#,
        r#"{"params": [[@, "\ud800"]]}"#,
        r#"]]{"params": [@, "\"#,
    ] {
        let full = text.replace('@', &list);
        assert!(parse_request(full.as_bytes()).ok() == serde_json::from_str(&full).ok(), "{text}");
    }
    for (open, close) in [("[", "]"), (r#"{"params":"#, "}")] {
        let deep = format!(r#"{{"params": [{}1{}]}}"#, open.repeat(100_000), close.repeat(100_000));
        assert!(parse_request(deep.as_bytes()).unwrap_err().to_string().contains("recursion limit"));
    }
    assert_eq!(JsonList::parse(" [ ] ").unwrap().items().count(), 0);
    assert!(["[1:2]={1,2}", "[,1]", "[01,2]", "[1],[2]", "{1}"].iter().all(|text| JsonList::parse(text).is_none()));
}
