//! Finds the strings that SQL text ties to a secret's name, as `token = 'x'` and `PASSWORD 'x'` do.

use super::key_arguments::key_tokens;
use super::lexer::{Token, TokenKind, tokenize};
use super::thinning::tokenize_thinly;
use crate::error::Result;
use std::ops::Range;

/// How many dollar quotes deep a body is still read as SQL. The limit keeps the work linear.
const DEEPEST_BODY: usize = 4;

/// These end the value that is being given to a name, unless they are in parentheses of its own.
const VALUE_ENDS: &str = ", and or returning order group having limit union on when then else loop join valid as set";

/// Functions that take a name and then its value.
const PAIR_FUNCTIONS: &str = "json_build_object jsonb_build_object json_object jsonb_set set_config hstore";

/// What may stand between a name and its value: a closing parenthesis, a cast or a declared type.
const TYPE_WORDS: &str = ") : [ ] constant text varchar char character varying citext bytea uuid not null";

/// Arguments that say how a secret is hashed or encoded.
const METHODS: &str = "'bf' 'md5' 'des' 'xdes' 'sha1' 'sha256' 'sha512' 'hex' 'base64' 'escape' 'utf8' 'aes'";

/// Says whether a name is that of a secret.
pub type NameTest<'a> = &'a dyn Fn(&str) -> bool;

/// Bytes of the text that must not be shown as they are.
pub enum SecretSpan {
    /// A string, with its quotes.
    String(Range<usize>),
    /// What stands between dollar quotes and does not lex, so that its strings cannot be told apart.
    UnreadableBody(Range<usize>),
}

/// In the order of the text. Bodies in dollar quotes are searched too.
pub fn secret_spans(sql: &str, is_secret_name: NameTest) -> Result<Vec<SecretSpan>> {
    spans_in_body(sql, 0, is_secret_name, 0)
}

/// The numbers of the parameters that the text ties to a secret's name.
pub fn secret_parameters(sql: &str, is_secret_name: NameTest) -> Result<Vec<usize>> {
    let parameters = tied_like_strings(sql, TokenKind::Parameter, is_secret_name)?;
    Ok(parameters.into_iter().filter_map(|bytes| sql[bytes].strip_prefix('$')?.parse().ok()).collect())
}

/// The strings and numbers that the text ties to a secret's name.
pub fn secret_literals(sql: &str, is_secret_name: NameTest) -> Result<Vec<Range<usize>>> {
    tied_like_strings(sql, TokenKind::Number, is_secret_name)
}

/// The secret strings, if tokens of this kind count as strings too.
fn tied_like_strings(sql: &str, kind: TokenKind, is_secret_name: NameTest) -> Result<Vec<Range<usize>>> {
    let mut tokens = tokenize(sql)?;
    for token in tokens.iter_mut().filter(|token| token.kind == kind) {
        token.kind = TokenKind::String;
    }
    let secrets = tokens.iter().zip(secret_strings(&tokens, is_secret_name)).filter(|(_, is_secret)| *is_secret);
    Ok(secrets.map(|(token, _)| token.start..token.end()).collect())
}

/// What the text compares some columns with, as in `key = 'a'` and `name IN ('a', $1)`. None stands for a parameter.
pub fn compared_strings(sql: &str, is_column: NameTest) -> Result<Vec<Option<String>>> {
    let tokens = tokenize_thinly(sql)?;
    let mut strings = Vec::new();
    let (mut follows_column, mut is_in_comparison) = (false, false);
    for token in &tokens {
        match token.kind {
            TokenKind::String if is_in_comparison => strings.push(Some(token.value())),
            _ if is_in_comparison && (token.kind == TokenKind::Parameter || token.is("?")) => strings.push(None),
            _ if token.is_any("= ~ like ilike in") => is_in_comparison = follows_column,
            _ if token.is_any("* any array ( ,") || token.is_any(TYPE_WORDS) => {}
            _ => (follows_column, is_in_comparison) = (token.is_name() && is_column(&token.value()), false),
        }
    }
    Ok(strings)
}

/// Every string from the first INSERT on, with its quotes.
pub fn inserted_strings(sql: &str) -> Result<Vec<Range<usize>>> {
    let inserts = |token: &Token| {
        token.is("insert") || dollar_quoted(token).is_some_and(|(_, body)| body.to_lowercase().contains("insert"))
    };
    let from_insert = tokenize(sql)?.into_iter().skip_while(|token| !inserts(token));
    Ok(from_insert.filter(|token| token.kind == TokenKind::String).map(|token| token.start..token.end()).collect())
}

/// `body` starts at this `offset` of the whole text, inside `depth` dollar quotes.
fn spans_in_body(body: &str, offset: usize, is_secret_name: NameTest, depth: usize) -> Result<Vec<SecretSpan>> {
    let tokens = tokenize(body)?;
    let mut spans = Vec::new();
    for (token, is_secret) in tokens.iter().zip(secret_strings(&tokens, is_secret_name)) {
        if is_secret && !matches!(token.text, "''" | "$$$$" | "'{}'" | "'[]'") {
            spans.push(SecretSpan::String(offset + token.start..offset + token.end()));
        } else if let Some((delimiter, inner)) = dollar_quoted(token).filter(|_| depth < DEEPEST_BODY) {
            let start = offset + token.start + delimiter.len();
            match spans_in_body(inner, start, is_secret_name, depth + 1) {
                Ok(inner_spans) => spans.extend(inner_spans),
                Err(_) if is_harmless_fragment(inner, is_secret_name, depth + 1) => {}
                Err(_) => spans.push(SecretSpan::UnreadableBody(start..start + inner.len())),
            }
        }
    }
    Ok(spans)
}

/// A body with an odd quote is prose with an apostrophe, or a piece of dynamic SQL that starts or ends inside a string.
/// It is harmless if it has no secret whichever end the missing quote belongs at.
fn is_harmless_fragment(body: &str, is_secret_name: NameTest, depth: usize) -> bool {
    let has_no_secret =
        |whole: &String| spans_in_body(whole, 0, is_secret_name, depth).is_ok_and(|spans| spans.is_empty());
    [format!("{body}'"), format!("'{body}")].iter().all(has_no_secret)
}

fn dollar_quoted<'a>(token: &Token<'a>) -> Option<(&'a str, &'a str)> {
    let length = token.text.strip_prefix('$')?.find('$')? + 2;
    Some((&token.text[..length], token.text.get(length..token.text.len() - length)?))
}

/// For each token, whether it is a string to mask.
fn secret_strings(tokens: &[Token], is_secret_name: NameTest) -> Vec<bool> {
    let mut marks = StringMarks { tokens, is_secret_name, is_secret: vec![false; tokens.len()] };
    // What has been marked is not walked again for a name inside it, so that nesting stays linear.
    let (mut value_end, mut rows_end) = (0, 0);
    let mut open_calls = Vec::new();
    let mut is_in_secret_function = false;
    for (at, token) in tokens.iter().enumerate() {
        if token.is_any("function ;") {
            let name = tokens.get(at + if marks.is(at + 2, ".") { 3 } else { 1 }).filter(|_| token.is("function"));
            is_in_secret_function = name.is_some_and(|name| names_credential(name, is_secret_name));
        } else if is_in_secret_function && (marks.is(at - 1, "return select") || only_returns_string(token)) {
            marks.string(at);
        }
        if token.is("(") {
            open_calls.push(at > 0 && tokens[at - 1].is_any(PAIR_FUNCTIONS));
            if at >= rows_end {
                rows_end = marks.rows_after_columns(at).unwrap_or(rows_end);
            }
        } else if token.is(")") {
            open_calls.pop();
        } else if names_credential(token, is_secret_name) {
            marks.string_compared_with(at);
            if at >= value_end {
                value_end = marks.value_after_name(at, open_calls.last() == Some(&true)).unwrap_or(value_end);
            }
        }
    }
    for at in key_tokens(tokens) {
        let is_named_argument = at >= 2 && marks.is(at - 2, "=") && marks.is(at - 1, ">");
        if marks.is_string(at) && (is_named_argument || !marks.is_method_or_key(at)) {
            marks.string(at);
        }
    }
    marks.is_secret
}

/// Whether this is a function's body such as `$$ SELECT 'x'::text $$`, or one that cannot be read.
fn only_returns_string(token: &Token) -> bool {
    let Some((_, body)) = dollar_quoted(token) else { return false };
    let Ok(body) = tokenize(body) else { return true };
    let is_string = |token: &Token| token.kind == TokenKind::String;
    let is_frame = |token: &Token| token.is_any("select begin return end ; (") || token.is_any(TYPE_WORDS);
    body.iter().any(is_string) && body.iter().all(|token| is_string(token) || is_frame(token))
}

/// A string can be a name too, as in `data ->> 'password'` and the path `'{smtp,password}'`.
fn names_credential(token: &Token, is_secret_name: NameTest) -> bool {
    let is_one_word_string = token.kind == TokenKind::String && !token.text.contains([' ', '=', ':']);
    (token.is_name() || is_one_word_string) && is_secret_name(token.text.trim_matches(['"', '\'', '{', '}']))
}

/// For each token, whether it has been found to be a secret string.
struct StringMarks<'a> {
    tokens: &'a [Token<'a>],
    is_secret_name: NameTest<'a>,
    is_secret: Vec<bool>,
}

impl StringMarks<'_> {
    fn is(&self, at: usize, words: &str) -> bool {
        self.tokens.get(at).is_some_and(|token| token.is_any(words))
    }

    fn is_string(&self, at: usize) -> bool {
        self.tokens.get(at).is_some_and(|token| token.kind == TokenKind::String)
    }

    fn string(&mut self, at: usize) {
        if self.is_string(at) {
            self.is_secret[at] = true;
        }
    }

    /// Marks the string in `'x' = password`, `'x' = u.password` and `'x'::text AS password`.
    fn string_compared_with(&mut self, name: usize) {
        let start = if name >= 2 && self.is(name - 1, ".") { name - 2 } else { name };
        if start >= 2 && self.tokens[name].is_name() && self.is(start - 1, "= as") {
            let before_cast = (0..start - 1).rev().take(8).find(|at| self.is(*at, ")") || !self.is(*at, TYPE_WORDS));
            if let Some(at) =
                before_cast.filter(|at| *at == 0 || self.is(start - 1, "=") || !self.is_method_or_key(*at))
            {
                self.string(at);
            }
        }
    }

    /// Marks the value that is given to, or compared with, the name. Returns where that value ends.
    fn value_after_name(&mut self, name: usize, is_in_pairs: bool) -> Option<usize> {
        let mut at = name + 1;
        if self.tokens[name].is_name() && self.is_string(at) {
            // As in `PASSWORD 'x'`, and in the options of a user mapping.
            self.string(at);
            return None;
        }
        if is_in_pairs && self.is_string(name) && self.is(at, ",") {
            return Some(self.value(at + 1));
        }
        if name > 0 && self.is(name - 1, ",") && self.is(at, ")") && self.is(at + 2, "( row") {
            // The name ends a list of columns, and only one value of the row is its own.
            return None;
        }
        while at < name + 12 {
            let is_length = self.is(at, "(") && self.is(at - 1, "varchar char character varying");
            if !is_length && !self.is(at, TYPE_WORDS) {
                break;
            }
            at += 1 + usize::from(is_length);
        }
        let operator = at;
        while at < operator + 4 && self.is(at, "= < > ! ~ like ilike in to default is not distinct from") {
            at += 1;
        }
        let is_null_test = self.is(operator, "is") && !self.is(at - 1, "from");
        if at == operator || is_null_test || self.is(operator, "from") {
            return None;
        }
        Some(self.value(at))
    }

    /// Marks the strings in the expression that starts at `start`, and returns where it ends.
    fn value(&mut self, start: usize) -> usize {
        let Some(depth) = self.tokens.get(start).map(|token| token.depth) else {
            return start;
        };
        let mut open_cases = 0usize;
        for at in start..self.tokens.len() {
            let token = &self.tokens[at];
            let is_outermost = token.depth == depth && open_cases == 0;
            // The conditions of a subquery are about other columns.
            if token.depth < depth || token.is_any("; from where") || (is_outermost && token.is_any(VALUE_ENDS)) {
                return at;
            }
            if token.is("case") {
                open_cases += 1;
            } else if token.is("end") {
                open_cases = open_cases.saturating_sub(1);
            } else if at == start || !self.is_method_or_key(at) {
                self.string(at);
            }
        }
        self.tokens.len()
    }

    /// Whether this is the `'bf'` of `gen_salt('bf')`, the `'hex'` of `encode(x, 'hex')`, a key after `->`, or the
    /// name of a sequence or setting.
    fn is_method_or_key(&self, at: usize) -> bool {
        let is_option = self.is(at - 1, ",") || (at >= 2 && self.is(at - 2, "gen_salt"));
        let is_name = at >= 2 && self.is(at - 2, "nextval current_setting");
        is_name || self.is(at - 1, ">") || (is_option && self.is(at, METHODS))
    }

    /// If a list of columns opens at `open`, marks the values given for its credentials. Returns where they end.
    fn rows_after_columns(&mut self, open: usize) -> Option<usize> {
        let mut credentials = Vec::new();
        let mut at = open;
        while at == open || self.is(at, ",") {
            let name = self.tokens.get(at + 1).filter(|token| token.is_name())?;
            credentials.push(names_credential(name, self.is_secret_name));
            at += 2;
        }
        if !self.is(at, ")") || !credentials.contains(&true) {
            return None;
        }
        at += if self.is(at + 1, "overriding") { 4 } else { 1 };
        if self.is(at, "select") {
            return Some(self.row(at + 1, &credentials));
        }
        if !self.is(at, "values = in") {
            return None;
        }
        at += if self.is(at + 1, "row") || (self.is(at, "in") && self.is(at + 2, "(")) { 2 } else { 1 };
        while self.is(at, "(") {
            at = self.row(at + 1, &credentials);
            if !self.is(at + 1, ",") {
                break;
            }
            at += 2;
        }
        Some(at)
    }

    /// Marks the values of one row that stand in a credential's place, and returns where the row ends.
    fn row(&mut self, start: usize, credentials: &[bool]) -> usize {
        let depth = self.tokens[start - 1].depth + u32::from(self.is(start - 1, "("));
        let mut column = 0;
        let mut at = start;
        loop {
            if credentials.get(column) == Some(&true) {
                at = self.value(at);
            }
            while self.tokens.get(at).is_some_and(|token| !ends_item(token, depth)) {
                at += 1;
            }
            if !self.is(at, ",") {
                return at;
            }
            (at, column) = (at + 1, column + 1);
        }
    }
}

fn ends_item(token: &Token, depth: u32) -> bool {
    token.depth < depth || (token.depth == depth && token.is_any(", ; from where on returning"))
}
