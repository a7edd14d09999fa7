//! Tells a qualified column from a call. PostgreSQL reads `x.f` as `f(x)` when `x` is a single value: the alias of a
//! function in FROM, or an argument of an SQL routine. The functions that the guard refuses take no table's row.

use super::functions::is_listed;
use crate::sql::lexer::Token;
use crate::sql::shape::{self, Tokens};
use std::collections::HashSet;

/// Functions that are called without parentheses.
const BARE_FUNCTIONS: &str = "user current_user session_user system_user current_role current_catalog \
    current_schema current_date current_time current_timestamp localtime localtimestamp";

/// Names that the server gives to a function in FROM, though the text does not hold them.
const IMPLIED_NAMES: &str = "btrim ltrim rtrim date_part pg_collation_fo* bpchar varchar varbit bool int2 int4 int8 \
    float4 float8 numeric timetz timestamptz timezone overlaps is_normalized ?column?";

/// The names that may stand for a single value rather than a row. In doubt a name is included, which refuses more.
pub struct ValueNames {
    names: HashSet<String>,
    defines_routine: bool,
}

impl ValueNames {
    pub fn of(tokens: Tokens) -> Self {
        let mut names = HashSet::new();
        let mut opens = Vec::new();
        let mut cast_depth = None;
        for (index, token) in tokens.iter().enumerate() {
            let following = &tokens[index + 1..];
            let mut may_end_call = token.is_any(BARE_FUNCTIONS);
            if token.is("(") {
                opens.push(opens_subquery(&tokens[..index], following));
            } else if token.is(")") {
                may_end_call = opens.pop() != Some(true);
                cast_depth = cast_depth.filter(|depth| *depth < token.depth);
            } else if token.is_any("cast treat") && shape::starts_with(following, "(") {
                cast_depth = cast_depth.or(Some(token.depth));
            }
            // A cast in FROM is named after something inside it.
            let names_cast = cast_depth.is_some() && !shape::starts_with(following, ".");
            let is_called = shape::starts_with(following, "(") && !(index > 0 && tokens[index - 1].is("into"));
            if token.is_name() && (may_end_call || names_cast || is_called) {
                names.insert(key(token));
            }
            if may_end_call {
                names.extend(shape::skip(following, "as").first().filter(|alias| alias.is_name()).map(key));
            }
        }
        let defines_routine = tokens
            .windows(2)
            .any(|pair| pair[0].is_any("create replace alter drop on") && pair[1].is_any("function procedure routine"));
        Self { names, defines_routine }
    }

    pub fn may_hold(&self, qualifier: &Token) -> bool {
        let name = key(qualifier);
        self.defines_routine || !qualifier.is_name() || self.names.contains(&name) || is_listed(IMPLIED_NAMES, &name)
    }
}

/// VALUES is not reserved, so `f(values)` and `ROWS FROM (values())` are calls.
fn opens_subquery(before: Tokens, inside: Tokens) -> bool {
    shape::starts_with_any(inside, "select with values table")
        && matches!(before, [.., first, second] if second.is_any("from join lateral ,") && !first.is_any("rows ."))
}

/// The server cuts names at 63 bytes, which hold at least 15 characters in any encoding.
fn key(name: &Token) -> String {
    crate::rows::prefix(&name.value(), 15).to_lowercase()
}
