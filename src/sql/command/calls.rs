//! Finds the functions that a statement calls.

use super::name::identifier;
use super::{Command, Danger};
use crate::sql::expression;
use crate::sql::lexer::TokenKind;
use crate::sql::shape::{self, Tokens};

const MAX_FUNCTIONS: usize = 200;

/// Keywords that could also name a function, each after a word which shows that it does not.
const CLAUSES: &[&str] =
    &[") over", ") filter", "on conflict", "primary key", "foreign key", "order by", "group by", "partition by"];

impl Command {
    pub(super) fn add_calls(&mut self, tokens: Tokens) {
        let runs = shape::runs_its_calls(tokens);
        for index in (0..tokens.len()).filter(|&index| is_call(tokens, index)) {
            let name = identifier(&tokens[index]);
            if runs && name == "setval" {
                self.sets_sequence = true;
                self.dangers.push(Danger::SetSequence { arguments: None, rest: String::new() });
            }
            if runs
                && name == "set_config"
                && let [[setting], value, ..] = expression::arguments(&tokens[index + 1..])[..]
                && setting.kind == TokenKind::String
            {
                self.add_setting(&setting.value(), value);
            }
            if self.functions.len() < MAX_FUNCTIONS && !self.functions.contains(&name) {
                self.functions.push(name);
            }
        }
    }

    /// With the arguments, a caller can work out the sequence's new value without setting it. That does not hold if
    /// the statement has a second call.
    pub(super) fn add_setval_arguments(&mut self, sql: &str, tokens: Tokens) {
        if let [danger @ Danger::SetSequence { .. }] = &mut self.dangers[..]
            && let Some(detailed) = plain_setval(sql, tokens)
        {
            *danger = detailed;
        }
    }
}

fn is_call(tokens: Tokens, index: usize) -> bool {
    if !tokens[index].is_name() || !tokens.get(index + 1).is_some_and(|next| next.is("(")) {
        return false;
    }
    let Some(previous) = index.checked_sub(1) else { return false };
    // In `INSERT INTO t (a)`, the name is a table's.
    let qualifier = if tokens[previous].is(".") { previous.checked_sub(2) } else { Some(previous) };
    if qualifier.is_some_and(|at| at > 0 && tokens[at].is("into") && tokens[at - 1].is("insert")) {
        return false;
    }
    tokens[previous].is(".")
        || (tokens[index].is_identifier() && shape::after_any(&tokens[previous..], CLAUSES).is_none())
}

/// For `SELECT setval(…) [[AS] alias] [FROM …]`.
fn plain_setval(sql: &str, tokens: Tokens) -> Option<Danger> {
    let query = shape::after(tokens, "select")?;
    let list = shape::before(query, "from");
    let (name, arguments) = expression::lone_call(list)?;
    if name != "setval" || shape::find(query, "union intersect except").is_some() {
        return None;
    }
    let texts: Vec<String> = shape::split(arguments, ",").map(|item| shape::text(sql, item).to_owned()).collect();
    let arguments = match &texts[..] {
        [sequence, value] => (sequence.clone(), value.clone(), None),
        [sequence, value, is_called] => (sequence.clone(), value.clone(), Some(is_called.clone())),
        _ => return None,
    };
    Some(Danger::SetSequence { arguments: Some(arguments), rest: shape::text(sql, &query[list.len()..]).to_owned() })
}
