//! Reads an expression as EXPLAIN prints it, for masking and for index advice.
//!
//! The server puts each operation in parentheses of its own, so there is no precedence to work out: an expression is
//! a row of elements, some of which hold further rows.

use super::expression::after_type;
use super::lexer::{Token, TokenKind, tokenize};
use super::members::keys_picked_at;
use super::shape::{self, Tokens};
use crate::error::{Error, Result};

/// Reading recurses once for each parenthesis, so a deeper expression is refused to spare the stack.
const MAX_DEPTH: u32 = 400;

pub struct Element<'a> {
    pub kind: ElementKind<'a>,
    /// As the plan prints it, with all that it holds.
    pub text: &'a str,
    /// The byte of the expression at which `text` starts.
    pub start: usize,
    /// The keys or paths, in their quotes, that this element takes out of JSON or hstore.
    pub picked_keys: Vec<&'a str>,
}

pub enum ElementKind<'a> {
    /// A column or a keyword. The name `*` is a whole row.
    Name {
        qualifier: Option<String>,
        name: String,
    },
    /// A name with a parenthesis right after it. The commas are among the arguments' elements.
    Call {
        schema: Option<String>,
        name: String,
        arguments: Vec<Element<'a>>,
    },
    /// What stands in parentheses or brackets.
    Group(Vec<Element<'a>>),
    /// `::type`, which applies to the element before it. The type is given without its schema.
    Cast(&'a str),
    /// Without any schema.
    Operator(&'a str),
    /// By its name in the plan, such as `SubPlan 1`, with the position of the column that is meant.
    Subplan {
        name: String,
        position: usize,
        is_hashed: bool,
    },
    /// `$n`. Before PostgreSQL 17 that may be a subplan's value.
    Parameter,
    String(String),
    /// A number, a comma or the like.
    Other,
}

pub fn read(expression: &str) -> Result<Vec<Element<'_>>> {
    let tokens = tokenize(expression)?;
    if tokens.iter().any(|token| token.depth > MAX_DEPTH) {
        return Err(Error::refused(format!("An expression nests more than {MAX_DEPTH} deep.")));
    }
    Ok(read_row(expression, &tokens))
}

/// The stretch of `expression` that these elements came from.
pub fn text_of<'a>(expression: &'a str, elements: &[Element]) -> &'a str {
    match (elements.first(), elements.last()) {
        (Some(first), Some(last)) => &expression[first.start..last.end()],
        _ => "",
    }
}

/// These elements and all inside them, in the order of the text.
pub fn flatten<'e, 'a>(elements: &'e [Element<'a>]) -> Vec<&'e Element<'a>> {
    let (mut all, mut pending) = (Vec::new(), Vec::from_iter(elements.iter().rev()));
    while let Some(element) = pending.pop() {
        all.push(element);
        pending.extend(element.inner().iter().rev());
    }
    all
}

impl Element<'_> {
    /// Whether this is the keyword or symbol `text`.
    pub fn is(&self, text: &str) -> bool {
        self.text.eq_ignore_ascii_case(text)
    }

    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// What a group or a call holds.
    pub fn inner(&self) -> &[Self] {
        match &self.kind {
            ElementKind::Group(inner) | ElementKind::Call { arguments: inner, .. } => inner,
            _ => &[],
        }
    }
}

fn read_row<'a>(expression: &'a str, mut tokens: Tokens<'_, 'a>) -> Vec<Element<'a>> {
    let mut elements = Vec::new();
    while let Some(first) = tokens.first() {
        let (mut kind, inside, rest) = first_element(expression, tokens);
        if let ElementKind::Group(inner) | ElementKind::Call { arguments: inner, .. } = &mut kind {
            *inner = read_row(expression, inside);
        }
        let length = tokens.len() - rest.len();
        let own_tokens = (0..length).filter(|&at| tokens[at].depth == first.depth);
        let picked_keys = own_tokens.flat_map(|at| keys_picked_at(&tokens[at..])).collect();
        elements.push(Element {
            kind,
            text: shape::text(expression, &tokens[..length]),
            start: first.start,
            picked_keys,
        });
        tokens = rest;
    }
    elements
}

/// The kind of the first element, the tokens inside it that are yet to be read, and those after it.
fn first_element<'t, 'a>(
    expression: &'a str,
    tokens: Tokens<'t, 'a>,
) -> (ElementKind<'a>, Tokens<'t, 'a>, Tokens<'t, 'a>) {
    if let Some((kind, rest)) =
        subplan(tokens).or_else(|| cast(expression, tokens)).or_else(|| operator(expression, tokens))
    {
        return (kind, &[], rest);
    }
    if let Some((inside, rest)) = shape::group(tokens) {
        return (ElementKind::Group(Vec::new()), inside, rest);
    }
    let (written, rest) = shape::dotted_name(tokens);
    let mut parts = shape::name_parts(written);
    let Some(name) = parts.pop() else {
        let kind = match tokens[0].kind {
            TokenKind::Parameter => ElementKind::Parameter,
            TokenKind::String => ElementKind::String(tokens[0].value()),
            _ => ElementKind::Other,
        };
        return (kind, &[], &tokens[1..]);
    };
    if let Some(rest) = shape::after(rest, ". *") {
        return (ElementKind::Name { qualifier: Some(name), name: "*".into() }, &[], rest);
    }
    // A keyword, as in `NOT (…)`, has a space before its parenthesis.
    match shape::group(rest).filter(|_| rest[0].is("(") && rest[0].start == written[written.len() - 1].end()) {
        Some((inside, rest)) => (ElementKind::Call { schema: parts.pop(), name, arguments: Vec::new() }, inside, rest),
        None => (ElementKind::Name { qualifier: parts.pop(), name }, &[], rest),
    }
}

/// `[hashed] SubPlan 1` or, from PostgreSQL 17, `([hashed] SubPlan 1).col2`.
fn subplan<'t, 'a>(tokens: Tokens<'t, 'a>) -> Option<(ElementKind<'a>, Tokens<'t, 'a>)> {
    let inside = shape::skip(tokens, "(");
    let [kind, number, rest @ ..] = shape::skip(inside, "hashed") else { return None };
    if !matches!(kind.text, "SubPlan" | "InitPlan") {
        return None;
    }
    let (column, rest) = if inside.len() < tokens.len() {
        let (column, rest) = shape::after(rest, ") .")?.split_first()?;
        (column.text.strip_prefix("col")?.parse::<usize>().ok()?, rest)
    } else {
        (1, rest)
    };
    let (name, is_hashed) = (format!("{} {}", kind.text, number.text), inside[0].is("hashed"));
    Some((ElementKind::Subplan { name, position: column.saturating_sub(1), is_hashed }, rest))
}

fn cast<'t, 'a>(expression: &'a str, tokens: Tokens<'t, 'a>) -> Option<(ElementKind<'a>, Tokens<'t, 'a>)> {
    let from_type = shape::after(tokens, ": :")?;
    let rest = after_type(from_type)?;
    let type_name = &from_type[..from_type.len() - rest.len()];
    let unqualified = shape::following(type_name, ".").unwrap_or(type_name);
    Some((ElementKind::Cast(shape::text(expression, unqualified)), rest))
}

fn operator<'t, 'a>(expression: &'a str, tokens: Tokens<'t, 'a>) -> Option<(ElementKind<'a>, Tokens<'t, 'a>)> {
    // One whose schema is off the search path is written `OPERATOR(schema.&&)`.
    if tokens[0].text == "OPERATOR" {
        let (name, rest) = shape::group(&tokens[1..])?;
        return Some((ElementKind::Operator(shape::text(expression, shape::tail(name, 2))), rest));
    }
    // Each character of an operator such as `>=` is a token of its own.
    let is_part = |token: &&Token| token.kind == TokenKind::Symbol && !token.is_any("( ) [ ] . , :");
    let (symbols, rest) = tokens.split_at(tokens.iter().take_while(is_part).count());
    (!symbols.is_empty()).then(|| (ElementKind::Operator(shape::text(expression, symbols)), rest))
}
