//! Finds what an index could answer in the conditions of a VERBOSE plan, where every column has its table.

use crate::sql::names::quote_name;
use crate::sql::plan_expression::{self, Element, ElementKind, flatten, text_of};

/// Immutable, so an index can hold their results.
const TEXT_FUNCTIONS: [&str; 4] = ["lower", "upper", "btrim", "md5"];
/// In a term that needs no operator of its own, such as IS NULL or a sort.
pub const ANY_OPERATOR: &str = "";
const TEXT_OID: u32 = 25;
const TSVECTOR_OID: u32 = 3614;

type Elements<'e, 'a> = &'e [Element<'a>];

/// A column of one table, or an expression over its columns.
#[derive(Clone, Debug, PartialEq)]
pub struct IndexKey {
    /// As CREATE INDEX takes it.
    pub sql: String,
    /// None for an expression.
    pub column: Option<String>,
    /// A bare column, with no expression, sort order or operator class.
    pub is_plain: bool,
    pub value_type: ValueType,
    /// The type that the plan casts it to, without a schema.
    pub cast: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ValueType {
    OfColumn(String),
    BuiltIn(u32),
    Unknown,
}

/// One comparison that an index on `key` could answer.
#[derive(Clone, Debug)]
pub struct Term {
    pub key: IndexKey,
    pub test: TermTest,
    /// For a call, the function's name.
    pub operator: String,
    /// The key stands to the right of the operator.
    pub is_commuted: bool,
    /// The other side is a column of another table.
    pub joins: bool,
    /// As the plan has it.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TermTest {
    Equal,
    OneOf,
    Range,
    /// LIKE with a fixed start.
    Prefix,
    /// Any other operator, such as `@>`.
    Other,
    /// A function that tests the key, such as `st_dwithin`.
    Call,
    /// An operator whose result the rows are sorted by, such as `<->`.
    Distance,
    /// Equal to a column of another table.
    Join,
}

/// What a condition says about one table.
#[derive(Default)]
pub struct Conditions {
    /// All of these hold.
    pub terms: Vec<Term>,
    /// One entry for each OR, with the terms of each of its arms.
    pub alternatives: Vec<Vec<Vec<Term>>>,
    /// The parts that test the table's columns in a way that gave no term.
    pub unread: Vec<String>,
}

/// An `alias.column` in an expression.
struct QualifiedColumn<'e> {
    alias: &'e str,
    name: &'e str,
    bytes: std::ops::Range<usize>,
}

/// Reads conditions for the table that has these aliases.
pub struct ConditionReader<'a> {
    pub aliases: &'a [String],
}

impl IndexKey {
    fn column(name: &str) -> Self {
        let name = name.to_owned();
        let value_type = ValueType::OfColumn(name.clone());
        Self { sql: quote_name(&name), column: Some(name), is_plain: true, value_type, cast: None }
    }

    /// With a sort order or an operator class.
    pub fn followed_by(self, words: &str) -> Self {
        Self { sql: format!("{} {words}", self.sql), is_plain: false, ..self }
    }
}

impl Term {
    pub fn new(key: IndexKey, test: TermTest, operator: &str) -> Self {
        Self { key, test, operator: operator.to_owned(), is_commuted: false, joins: false, text: String::new() }
    }
}

impl ConditionReader<'_> {
    /// Adds what an index could answer to `into`, and ignores the rest of the condition.
    pub fn read(&self, condition: &str, into: &mut Conditions) {
        let Ok(elements) = plan_expression::read(condition) else { return into.unread.push(condition.to_owned()) };
        for part in and_parts(&elements) {
            if !has_word(part, "or") {
                match self.term(condition, part) {
                    Some(term) => into.terms.push(term),
                    None => self.note_unread(condition, part, into),
                }
                continue;
            }
            let arms: Vec<Vec<Term>> = split(part, "or").map(|arm| self.terms(condition, arm)).collect();
            // If one arm cannot use an index, the whole table is read anyway.
            if arms.iter().all(|arm| !arm.is_empty()) {
                into.alternatives.push(arms);
            } else {
                self.note_unread(condition, part, into);
            }
        }
    }

    /// The term for a sort key such as `t.place <-> '(0,0)'`. An index gives only the nearest first.
    pub fn distance(&self, text: &str) -> Option<Term> {
        let elements = plan_expression::read(text).ok()?;
        let elements = without_parentheses(&elements);
        split_at_operator(elements)?;
        Some(Term { test: TermTest::Distance, ..self.term(text, elements).filter(|term| !term.joins)? })
    }

    /// A sort key's column, and the words after it, such as DESC.
    pub fn sort_key(&self, text: &str) -> Option<(IndexKey, String)> {
        let elements = plan_expression::read(text).ok()?;
        let order_start = elements.iter().position(|element| element.is("desc") || element.is("nulls"));
        let (key, order) = elements.split_at(order_start.unwrap_or(elements.len()));
        Some((self.key(text, key)?, text_of(text, order).to_owned()))
    }

    /// The column in `min(column)` or `max(column)`.
    pub fn min_or_max_key(&self, text: &str) -> Option<IndexKey> {
        let elements = plan_expression::read(text).ok()?;
        let ("min" | "max", argument) = built_in_call(skip_word(&elements, "partial"))? else { return None };
        match argument {
            // Outputs are qualified only when the query has several tables.
            [Element { kind: ElementKind::Name { qualifier: None, name }, .. }] => Some(IndexKey::column(name)),
            _ => self.key(text, argument),
        }
    }

    fn terms(&self, sql: &str, elements: Elements) -> Vec<Term> {
        and_parts(elements).filter_map(|part| self.term(sql, part)).collect()
    }

    /// A negation keeps most rows, so no index is missed there.
    fn note_unread(&self, sql: &str, elements: Elements, into: &mut Conditions) {
        let is_negation = has_word(elements, "not")
            || split_at_operator(elements).is_some_and(|(_, operator, _)| is_negated(operator));
        if !is_negation && self.mentions_own_column(elements) {
            into.unread.push(text_of(sql, elements).to_owned());
        }
    }

    fn term(&self, sql: &str, elements: Elements) -> Option<Term> {
        let term = match split_at_operator(elements) {
            Some((left, operator, right)) => self.comparison(sql, left, operator, right)?,
            None => self.fixed_value(sql, elements).or_else(|| self.call(sql, elements))?,
        };
        Some(Term { text: text_of(sql, elements).to_owned(), ..term })
    }

    /// `flag`, `NOT flag` and `column IS NULL` each fix the column's value.
    fn fixed_value(&self, sql: &str, elements: Elements) -> Option<Term> {
        let tested = match elements {
            [tested @ .., is, null] if is.is("is") && null.is("null") => tested,
            _ => skip_word(elements, "not"),
        };
        Some(Term::new(self.key(sql, tested)?, TermTest::Equal, ANY_OPERATOR))
    }

    /// A function whose first or second argument is a key.
    fn call(&self, sql: &str, elements: Elements) -> Option<Term> {
        let [Element { kind: ElementKind::Call { name, arguments, .. }, .. }] = elements else { return None };
        let mut arguments = split(arguments, ",");
        let term = self.comparison(sql, arguments.next()?, name, arguments.next()?)?;
        Some(Term { test: TermTest::Call, is_commuted: false, ..term })
    }

    fn comparison(&self, sql: &str, left: Elements, operator: &str, right: Elements) -> Option<Term> {
        let (key, other_side, is_commuted) = match self.key(sql, left) {
            Some(key) => (key, right, false),
            None => (self.key(sql, right)?, left, true),
        };
        let starts_with = |word| other_side.first().is_some_and(|first| first.is(word));
        // An index cannot look up a value that depends on the same row, nor one that must hold for a whole list.
        if self.mentions_own_column(other_side) || is_negated(operator) || starts_with("all") {
            return None;
        }
        let joins = !columns_in(other_side).is_empty();
        let test = match operator {
            "=" if starts_with("any") => TermTest::OneOf,
            "=" if joins => TermTest::Join,
            "=" => TermTest::Equal,
            "<" | "<=" | ">" | ">=" => TermTest::Range,
            "~~" if !is_commuted && has_fixed_start(other_side) => TermTest::Prefix,
            _ => TermTest::Other,
        };
        Some(Term { is_commuted, joins, ..Term::new(key, test, operator) })
    }

    /// None unless the elements are a column of this table, or an expression over its columns that can be indexed.
    fn key(&self, sql: &str, elements: Elements) -> Option<IndexKey> {
        let (elements, cast) = without_cast(without_parentheses(elements));
        let columns = columns_in(elements);
        if columns.is_empty() || !columns.iter().all(|column| self.is_own(column)) {
            return None;
        }
        if let [Element { kind: ElementKind::Name { name, .. }, .. }] = elements {
            return Some(IndexKey { cast, ..IndexKey::column(name) });
        }
        if cast.is_some() || flatten(elements).iter().any(|element| matches!(element.kind, ElementKind::Parameter)) {
            return None;
        }
        let value_type = expression_type(elements, &columns)?;
        let sql = format!("({})", without_aliases(sql, elements, &columns));
        Some(IndexKey { sql, column: None, is_plain: false, value_type, cast })
    }

    fn mentions_own_column(&self, elements: Elements) -> bool {
        columns_in(elements).iter().any(|column| self.is_own(column))
    }

    fn is_own(&self, column: &QualifiedColumn) -> bool {
        self.aliases.iter().any(|alias| alias == column.alias)
    }
}

/// None unless an index can hold the expression, whose `columns` these are.
fn expression_type(elements: Elements, columns: &[QualifiedColumn]) -> Option<ValueType> {
    if let ([column], [first, operator, ..]) = (columns, elements)
        && column.bytes == (first.start..first.end())
        && operator.text.starts_with("->")
    {
        let is_text = operator.is("->>");
        return Some(if is_text { ValueType::BuiltIn(TEXT_OID) } else { ValueType::OfColumn(column.name.to_owned()) });
    }
    match built_in_call(elements)? {
        (name, _) if TEXT_FUNCTIONS.contains(&name) => Some(ValueType::BuiltIn(TEXT_OID)),
        // It is immutable only when it names its configuration.
        ("to_tsvector", [_, cast, comma, ..]) if cast.is("::regconfig") && comma.is(",") => {
            Some(ValueType::BuiltIn(TSVECTOR_OID))
        }
        ("abs", _) => Some(ValueType::Unknown),
        _ => None,
    }
}

/// The name and the arguments, if the elements are one call of a function that needs no schema.
fn built_in_call<'e, 'a>(elements: Elements<'e, 'a>) -> Option<(&'e str, Elements<'e, 'a>)> {
    match elements {
        [Element { kind: ElementKind::Call { schema: None, name, arguments }, .. }] => Some((name, arguments)),
        _ => None,
    }
}

fn is_negated(operator: &str) -> bool {
    operator == "<>" || operator.starts_with("!~")
}

fn has_word(elements: Elements, word: &str) -> bool {
    elements.iter().any(|element| element.is(word))
}

fn skip_word<'e, 'a>(elements: Elements<'e, 'a>, word: &str) -> Elements<'e, 'a> {
    if elements.first().is_some_and(|first| first.is(word)) { &elements[1..] } else { elements }
}

fn split<'e, 'a>(elements: Elements<'e, 'a>, word: &'static str) -> impl Iterator<Item = Elements<'e, 'a>> {
    elements.split(move |element| element.is(word))
}

/// The operands of AND, each without its parentheses.
fn and_parts<'e, 'a>(elements: Elements<'e, 'a>) -> impl Iterator<Item = Elements<'e, 'a>> {
    split(without_parentheses(elements), "and").map(without_parentheses)
}

/// What stands before the first operator, that operator, and what stands after it.
fn split_at_operator<'e, 'a>(elements: Elements<'e, 'a>) -> Option<(Elements<'e, 'a>, &'a str, Elements<'e, 'a>)> {
    elements.iter().enumerate().find_map(|(at, element)| match element.kind {
        ElementKind::Operator(operator) => Some((&elements[..at], operator, &elements[at + 1..])),
        _ => None,
    })
}

/// Whether a LIKE pattern is a literal that does not start with a wildcard.
fn has_fixed_start(pattern: Elements) -> bool {
    matches!(pattern, [Element { kind: ElementKind::String(text), .. }, ..] if !text.starts_with(['%', '_']))
}

fn columns_in<'e>(elements: Elements<'e, '_>) -> Vec<QualifiedColumn<'e>> {
    let columns = flatten(elements).into_iter().filter_map(|element| match &element.kind {
        ElementKind::Name { qualifier: Some(alias), name } if name != "*" => {
            Some(QualifiedColumn { alias, name, bytes: element.start..element.end() })
        }
        _ => None,
    });
    columns.collect()
}

/// The text of the elements without the aliases of their `columns`, as CREATE INDEX needs it.
fn without_aliases(sql: &str, elements: Elements, columns: &[QualifiedColumn]) -> String {
    let (mut text, mut copied) = (String::new(), elements[0].start);
    for column in columns {
        text.extend([&sql[copied..column.bytes.start], &quote_name(column.name)]);
        copied = column.bytes.end;
    }
    text + &sql[copied..elements[elements.len() - 1].end()]
}

/// A plan shows a varchar column as `(column)::text`, and a plain index on the column may still serve it.
fn without_cast<'e, 'a>(elements: Elements<'e, 'a>) -> (Elements<'e, 'a>, Option<String>) {
    match elements {
        [Element { kind: ElementKind::Group(operand), .. }, Element { kind: ElementKind::Cast(type_name), .. }] => {
            (without_parentheses(operand), Some((*type_name).to_owned()))
        }
        _ => (elements, None),
    }
}

fn without_parentheses<'e, 'a>(mut elements: Elements<'e, 'a>) -> Elements<'e, 'a> {
    while let [Element { kind: ElementKind::Group(inner), .. }] = elements {
        elements = inner;
    }
    elements
}
