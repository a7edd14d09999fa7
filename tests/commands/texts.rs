//! Questions about a text that does not lex never get the answer for an empty one.

use mcp_postgresql::sql::query_texts::QueryTexts;
use mcp_postgresql::sql::{normalized, plan_expression, text};

const OPEN_QUOTE: &str = "SELECT Api_Key, helper(1) FROM \"All Members\" WHERE name = '";

#[test]
fn names_are_found_before_an_open_quote() {
    let names = text::names(OPEN_QUOTE);
    assert!(["api_key", "All Members"].iter().all(|name| names.contains(*name)), "{names:?}");
    assert_eq!(text::strings(OPEN_QUOTE).unwrap_err().message, "unterminated string");
}

#[test]
fn an_unreadable_query_may_do_anything() {
    let functions = ["other".to_owned()].into();
    let answers = |sql| {
        let texts = QueryTexts::new([sql]);
        [texts.calls_any(&functions), texts.has_computed_values(), texts.is_label("x")]
    };
    assert_eq!(answers(OPEN_QUOTE), [true; 3]);
    assert_eq!(answers(OPEN_QUOTE.trim_end_matches('\'')), [false; 3]);
}

#[test]
fn a_parameter_is_found_in_a_message_with_an_apostrophe() {
    let found = normalized::parameters("n'a pas pu déterminer le type de données du paramètre $2");
    assert_eq!(found.iter().map(|(_, number)| *number).collect::<Vec<_>>(), [2]);
    assert_eq!(normalized::parameters("SELECT '$1', $2"), [(13, 2)]);
}

#[test]
fn a_plans_expression_is_read_to_a_depth_and_then_refused() {
    let nested = |depth: usize| format!("{}t.a{}", "f(".repeat(depth), ")".repeat(depth));
    assert_eq!(plan_expression::flatten(&plan_expression::read(&nested(400)).unwrap()).len(), 401);
    let error = plan_expression::read(&nested(100_000)).map(drop).unwrap_err();
    assert_eq!(error.message, "An expression nests more than 400 deep.");
}
