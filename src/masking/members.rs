//! Expressions that take a credential out of JSON or hstore by its name. What they give has lost its shape.

use crate::secrets::names::is_credential;
use crate::sql::lexer::{Token, TokenKind, tokenize};
use crate::sql::shape::{self, Tokens};

const OPERATORS: [&str; 4] = ["- > >", "- >", "# > >", "# >"];
const FUNCTIONS: &str = "json_extract_path json_extract_path_text jsonb_extract_path jsonb_extract_path_text \
    jsonb_path_query jsonb_path_query_first jsonb_path_query_array json_value json_query";

/// A quick test that rules out most statements.
pub(super) fn may_pick_member(sql: &str) -> bool {
    ["->", "#>", "['", "[$", "json", "JSON"].iter().any(|sign| sql.contains(sign))
}

pub(super) fn picks_credential(sql: &str) -> bool {
    let tokens = tokenize(sql).unwrap_or_default();
    (0..tokens.len()).any(|at| starts_with_pick(&tokens[at..]))
}

/// As in `->> 'password'`, `#>> '{smtp,password}'` and `jsonb_path_query(settings, '$.password')`.
pub(super) fn starts_with_pick(tokens: Tokens) -> bool {
    let key = match tokens.first() {
        // A subscript follows a name or a parenthesis.
        Some(first)
            if (first.is_name() || first.is_any(") ]"))
                && !first.is("array")
                && tokens.get(1).is_some_and(|it| it.is("[")) =>
        {
            first_operand(&tokens[2..])
        }
        Some(first) if first.is_any(FUNCTIONS) => {
            let arguments = shape::group(&tokens[1..]).map(|(inside, _)| inside).unwrap_or_default();
            return arguments.iter().any(names_credential);
        }
        _ => OPERATORS.iter().find_map(|operator| shape::after(tokens, operator)).and_then(first_operand),
    };
    key.is_some_and(names_credential)
}

fn first_operand<'t, 'a>(tokens: Tokens<'t, 'a>) -> Option<&'t Token<'a>> {
    tokens.iter().find(|token| !token.is("("))
}

fn names_credential(key: &Token) -> bool {
    key.kind == TokenKind::String && ends_in_credential(key.text)
}

pub(super) fn ends_in_credential(path: &str) -> bool {
    last_step(path).is_some_and(is_credential)
}

fn last_step(path: &str) -> Option<&str> {
    path.rsplit([',', '.', '{', '}', '"', '\'', '[', ']', '*']).map(str::trim).find(|step| !step.is_empty())
}
