//! How a statement uses each of its parameters, as far as the tokens around the placeholder tell.

use super::lexer::{Token, TokenKind};
use super::shape::{self, Tokens, ends_with};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

/// Functions that take any type, and so give a string none.
const TAKE_ANY_TYPE: &str = "\
    concat concat_ws format json_build_object jsonb_build_object json_build_array jsonb_build_array \
    num_nulls num_nonnulls";

/// The keywords that an operand may follow.
const BEFORE_OPERAND: &str = "\
    select distinct where having on and or not case when then else between like ilike to escape from for zone by \
    limit offset first next";

#[derive(Clone, Debug, Default)]
pub struct Usage {
    pub role: Role,
    /// The byte at which it first stands.
    pub start: usize,
    /// Equal for parameters that are used alike, such as the items of a list, and so need the same type.
    pub family: u64,
    /// Where it stands before IS NULL or IS NOT NULL.
    pub null_tests: Vec<Range<usize>>,
    pub uses: usize,
    /// It can only be an SQL array, as in `= ANY(?)` and `?::int[]`.
    pub is_array: bool,
    /// A value in parentheses could turn the name before it into a call, which the guard has not seen.
    pub follows_name: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// It is stored in a column or compared with one, so its type chooses no operator or function.
    ColumnValue,
    /// Nothing around it suggests a type, as in `? IS NULL`.
    AnyType,
    Cast,
    #[default]
    Operand,
}

/// An open parenthesis or bracket.
struct Group {
    open: usize,
    item: usize,
    /// The VALUES of which it is a row.
    row_of: Option<Values>,
}

#[derive(Clone, Copy)]
struct Values {
    at: usize,
    is_inserted: bool,
}

/// One for each of the parameters, in order.
pub(super) fn of(tokens: Tokens, parameters: usize) -> Vec<Usage> {
    let mut usages = vec![Usage::default(); parameters];
    if parameters == 0 {
        return usages;
    }
    let mut groups: Vec<Group> = Vec::new();
    let (mut insert_depth, mut last_row_of, mut last_case) = (None, None, 0);
    for (index, token) in tokens.iter().enumerate() {
        let before = &tokens[..index];
        if token.is_any("( [") {
            let row_of = match before {
                [.., word] if word.is("values") => {
                    Some(Values { at: index, is_inserted: insert_depth.take() == Some(token.depth) })
                }
                [.., close, comma] if close.is(")") && comma.is(",") => last_row_of,
                _ => None,
            };
            groups.push(Group { open: index, item: 0, row_of });
        } else if token.is_any(") ]") {
            last_row_of = groups.pop().and_then(|group| group.row_of);
        } else if token.is(",")
            && let Some(group) = groups.last_mut()
        {
            group.item += 1;
        } else if token.is_any("insert select") {
            insert_depth = token.is("insert").then_some(token.depth);
        } else if token.is("case") {
            last_case = index;
        } else if let Some(usage) = token.parameter_index().and_then(|at| usages.get_mut(at)) {
            usage.add(tokens, index, groups.last(), last_case);
        }
    }
    usages
}

impl Usage {
    fn add(&mut self, tokens: Tokens, index: usize, group: Option<&Group>, last_case: usize) {
        let token = &tokens[index];
        let mut role = role(tokens, index, group);
        if shape::after_any(&tokens[index + 1..], &["is null", "is not null", "isnull", "notnull"]).is_some()
            && tokens[..index].last().is_some_and(|previous| previous.is_any("( , select where and or not when on"))
        {
            role = Role::AnyType;
            self.null_tests.push(token.start..token.end());
        }
        if self.uses == 0 {
            (self.role, self.start, self.family) = (role, token.start, family(tokens, index, group, last_case));
        } else if self.role != role || role != Role::AnyType {
            self.role = Role::Operand;
        }
        self.is_array = (self.uses == 0 || self.is_array) && is_array(tokens, index);
        self.follows_name |=
            tokens[..index].last().is_some_and(|last| last.kind != TokenKind::Symbol && !last.is_any(BEFORE_OPERAND));
        self.uses += 1;
    }
}

fn role(tokens: Tokens, index: usize, group: Option<&Group>) -> Role {
    let (before, following) = (&tokens[..index], &tokens[index + 1..]);
    let ends_operand = following.first().is_none_or(|next| next.kind == TokenKind::Word || next.is_any(", )"));
    if ends_operand && compares_column(before) {
        return Role::ColumnValue;
    }
    if shape::starts_with(following, ": :") || (shape::starts_with(following, "as") && ends_with(before, "cast (")) {
        return Role::Cast;
    }
    let is_whole_item =
        before.last().is_some_and(|last| last.is_any("( ,")) && shape::starts_with_any(following, ", )");
    let Some(group) = group.filter(|_| is_whole_item) else { return Role::Operand };
    match &tokens[..group.open] {
        _ if group.row_of.is_some_and(|values| values.is_inserted) => Role::ColumnValue,
        [.., column, word] if word.is("in") && column.is_name() => Role::ColumnValue,
        [rest @ .., word] if word.is_any("any all some") && compares_column(rest) => Role::ColumnValue,
        [.., name] if name.is_any(TAKE_ANY_TYPE) => Role::AnyType,
        _ => Role::Operand,
    }
}

fn is_array(tokens: Tokens, index: usize) -> bool {
    match (&tokens[..index], &tokens[index + 1..]) {
        ([.., word, open], [close, ..]) if word.is_any("any all some") && open.is("(") && close.is(")") => true,
        (_, [first, second, _type, bracket, ..]) => first.is(":") && second.is(":") && bracket.is("["),
        _ => false,
    }
}

/// Whether the tokens end with a name and a comparison, or the `=` of an assignment.
fn compares_column(tokens: Tokens) -> bool {
    let ends_with_operator = |operator: &str| {
        let length = operator.split(' ').count();
        ends_with(tokens, operator) && tokens[..tokens.len() - length].last().is_some_and(Token::is_name)
    };
    ["=", "<", ">", "< =", "> =", "< >", "! =", "like", "ilike"].into_iter().any(ends_with_operator)
}

fn family(tokens: Tokens, index: usize, group: Option<&Group>, last_case: usize) -> u64 {
    let (before, following) = (&tokens[..index], &tokens[index + 1..]);
    let is_item = before.last().is_some_and(|last| last.is_any("( [ ,"));
    let owner = group.and_then(|group| tokens[..group.open].last());
    let mut hasher = DefaultHasher::new();
    match (group, before.last()) {
        _ if shape::starts_with(following, ": :") => following.get(2).map(|name| name.text).hash(&mut hasher),
        (Some(Group { row_of: Some(values), item, .. }), _) if is_item => ("row", values.at, item).hash(&mut hasher),
        (Some(group), _) if is_item && owner.is_some_and(|name| name.is_any("in array coalesce greatest least")) => {
            ("list", group.open).hash(&mut hasher);
        }
        (_, Some(word)) if word.is_any("when then else") => ("case", last_case, word.is("when")).hash(&mut hasher),
        _ => {
            (owner.map(|name| name.text), group.map(|group| group.item)).hash(&mut hasher);
            for token in before.iter().rev().take(4).chain(following.first()) {
                (token.kind != TokenKind::Parameter).then_some(token.text).hash(&mut hasher);
            }
        }
    }
    hasher.finish()
}
