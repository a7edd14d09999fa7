//! Reads a PL/pgSQL body: the SQL statements inside it.

use super::lexer::{Token, TokenKind, tokenize};
use super::shape::{self, Tokens};
use crate::error::Result;

/// PL/pgSQL's own statements, which hold expressions but no further command.
const OWN_STATEMENTS: &str = "end return raise perform null exit continue get open fetch move close assert execute";

/// Whether the body may use a row without naming its columns: NEW or OLD as a whole, a loop, or dynamic SQL.
pub fn handles_whole_rows(body: &str) -> Result<bool> {
    let tokens = tokenize(body)?;
    Ok((0..tokens.len()).any(|at| {
        let (is_returned, rest) = (at > 0 && tokens[at - 1].is("return"), &tokens[at + 1..]);
        let is_row = tokens[at].is_any("new old") && !is_returned && !shape::starts_with(rest, ".");
        is_row || tokens[at].is_any("for execute")
    }))
}

/// One statement or declaration, or a bit of control flow such as `IF … THEN`.
pub(super) struct BodyPiece<'t, 'a> {
    pub tokens: Tokens<'t, 'a>,
    /// The SQL statement that it is or holds.
    pub statement: Option<Tokens<'t, 'a>>,
    /// It runs SQL that is worked out when it runs, with EXECUTE.
    pub is_dynamic: bool,
    /// The string that it runs with EXECUTE, if that is one literal.
    pub constant_sql: Option<&'t Token<'a>>,
}

impl<'t, 'a> BodyPiece<'t, 'a> {
    pub fn of_sql(tokens: Tokens<'t, 'a>) -> Self {
        Self { tokens, statement: Some(tokens), is_dynamic: false, constant_sql: None }
    }
}

/// The strings among the options of DO, but for one that names the language.
pub(super) fn bodies_of_do<'t, 'a>(options: Tokens<'t, 'a>) -> impl Iterator<Item = &'t Token<'a>> {
    let names_language = |at: usize| at > 0 && options[at - 1].is("language");
    let is_body =
        move |at: &usize| options[*at].kind == TokenKind::String && options[*at].depth == 0 && !names_language(*at);
    (0..options.len()).filter(is_body).map(|at| &options[at])
}

pub(super) fn pieces<'t, 'a>(body: Tokens<'t, 'a>) -> Vec<BodyPiece<'t, 'a>> {
    let mut pieces = Vec::new();
    let mut declaring = false;
    for mut rest in shape::statements(body) {
        while let Some(length) = control_flow_length(rest, declaring) {
            if rest[0].is_any("declare begin") {
                declaring = rest[0].is("declare");
            }
            let (control_flow, following) = rest.split_at(length.min(rest.len()));
            pieces.push(own_piece(control_flow));
            rest = following;
        }
        if declaring || is_assignment(rest) {
            pieces.push(own_piece(rest));
        } else if shape::starts_with(rest, "execute") {
            pieces.push(executing(own_piece(rest), &rest[1..], "into using"));
        } else if shape::starts_with_any(rest, OWN_STATEMENTS) {
            pieces.push(own_piece(rest));
        } else {
            pieces.push(BodyPiece::of_sql(rest));
        }
    }
    pieces
}

/// A piece in PL/pgSQL's own syntax. Loops, cursors and RETURN QUERY hold an SQL statement.
fn own_piece<'t, 'a>(tokens: Tokens<'t, 'a>) -> BodyPiece<'t, 'a> {
    let inner = tokens.windows(2).position(introduces_statement).map(|at| &tokens[at + 1..]);
    let piece = BodyPiece { tokens, statement: inner, is_dynamic: false, constant_sql: None };
    match inner.and_then(|inner| shape::after(inner, "execute")) {
        Some(rest) => executing(BodyPiece { statement: None, ..piece }, rest, "using"),
        None => piece,
    }
}

/// `rest` follows EXECUTE, and one of `enders` ends its expression. Literals joined by `||` are not constant, since
/// anyone can define that operator.
fn executing<'t, 'a>(piece: BodyPiece<'t, 'a>, rest: Tokens<'t, 'a>, enders: &str) -> BodyPiece<'t, 'a> {
    let literal = match rest {
        [literal] => Some(literal),
        [literal, last] if last.is("loop") => Some(literal),
        [literal, next, ..] if next.is_any(enders) => Some(literal),
        _ => None,
    };
    let constant_sql = literal.filter(|literal| literal.kind == TokenKind::String);
    BodyPiece { is_dynamic: piece.is_dynamic || constant_sql.is_none(), constant_sql, ..piece }
}

fn introduces_statement(pair: &[Token]) -> bool {
    pair[0].depth == 0
        && pair[0].is_any("in for is query")
        && pair[1].is_any("execute insert update delete merge with explain (")
}

/// The number of tokens in the control flow that stands first, if any does.
fn control_flow_length(tokens: Tokens, declaring: bool) -> Option<usize> {
    let first = tokens.first()?;
    if first.is_any("declare begin") {
        Some(1)
    } else if declaring || is_assignment(tokens) {
        None
    } else if first.is_any("else loop exception") {
        Some(1)
    } else if first.is_any("if elsif elseif when case") {
        Some(shape::find(tokens, "then")? + 1)
    } else if first.is_any("for foreach while") {
        Some(shape::find(tokens, "loop")? + 1)
    } else if first.is("#") {
        // An option, such as `#variable_conflict use_column`.
        Some(3)
    } else if shape::starts_with(tokens, "< <") {
        // A label, such as `<<outer>>`.
        Some(5)
    } else {
        None
    }
}

fn is_assignment(tokens: Tokens) -> bool {
    let Some((first, rest)) = tokens.split_first() else { return false };
    (first.is_name() || first.kind == TokenKind::Parameter) && shape::starts_with_any(rest, ": = . [")
}
