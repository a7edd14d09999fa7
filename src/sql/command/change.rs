//! Takes an INSERT, UPDATE, DELETE or MERGE apart.

use super::name::{distinct, first_identifier, identifier};
use super::pinned::pinned_columns;
use super::{Name, Span};
use crate::sql::lexer::TokenKind;
use crate::sql::names::quote_name;
use crate::sql::shape::{self, Tokens};

#[derive(Clone, Debug, Default)]
pub struct RowChange {
    pub table: Name,
    pub only: bool,
    /// Quoted SQL that names the target inside the statement: its alias, or else the last part of its name.
    pub alias: String,
    /// `[ONLY] name [[AS] alias]`, which can stand in a FROM list.
    pub target: Span,
    pub has_returning: bool,
    /// The columns on the left of any SET, each once.
    pub assigned: Vec<String>,
    /// It has ON CONFLICT … DO UPDATE.
    pub upserts: bool,
    /// What follows UPDATE's FROM, or DELETE's or MERGE's USING.
    pub sources: Option<Span>,
    /// What follows UPDATE's or DELETE's WHERE, or MERGE's ON. None for WHERE CURRENT OF.
    pub condition: Option<Span>,
    /// Columns of the target that the condition holds to one value. Empty where that is unsure.
    pub pinned_columns: Vec<String>,
    /// The names that the condition has outside any parentheses, and that may be the target's columns.
    pub tested_columns: Vec<String>,
    /// The columns that the condition compares with constants by `=`, IN or BETWEEN, so that an index could serve it.
    pub looked_up_columns: Vec<String>,
}

impl RowChange {
    /// `main` is a statement without its WITH clause.
    pub(super) fn of(main: Tokens) -> Option<Self> {
        let (name, after_name) = shape::target(main)?;
        let table = Name::at(name)?;
        let verb = &main[0];
        let (alias, clauses) = match after_name {
            [keyword, alias, rest @ ..] if keyword.is("as") => (identifier(alias), rest),
            [alias, rest @ ..]
                if !verb.is("insert") && alias.is_name() && !alias.is_any("set using where returning") =>
            {
                (identifier(alias), rest)
            }
            _ => (table.last().to_owned(), after_name),
        };
        let target = &main[if verb.is("update") { 1 } else { 2 }..main.len() - clauses.len()];
        let before_returning = shape::before(clauses, "returning");
        let mut change = Self {
            table,
            only: shape::starts_with(target, "only"),
            alias: quote_name(&alias),
            target: span(target)?,
            has_returning: before_returning.len() < clauses.len(),
            ..Self::default()
        };
        if verb.is("insert") {
            change.read_insert(before_returning);
        } else if verb.is("merge") {
            change.read_merge(before_returning, &alias);
        } else {
            change.read_update_or_delete(before_returning, &alias);
        }
        change.assigned = distinct(change.assigned);
        Some(change)
    }

    fn read_insert(&mut self, clauses: Tokens) {
        for action in shape::split(clauses, "do").skip(1) {
            if let Some(assignments) = shape::after(action, "update set") {
                self.upserts = true;
                self.add_assigned(shape::before(assignments, "where"));
            }
        }
    }

    fn read_update_or_delete(&mut self, clauses: Tokens, alias: &str) {
        let head = shape::before(clauses, "where");
        if let Some(rest) = shape::after(head, "set") {
            let from = shape::positions(rest, "from").find(|&at| !is_distinct_from(rest, at)).unwrap_or(rest.len());
            self.add_assigned(&rest[..from]);
            self.sources = span(shape::tail(rest, from + 1));
        } else {
            self.sources = shape::after(head, "using").and_then(span);
        }
        let condition = shape::tail(clauses, head.len() + 1);
        if !shape::starts_with(condition, "current of") {
            self.condition = span(condition);
            self.pinned_columns = pinned_columns(condition, alias);
            self.tested_columns = tested_columns(condition, alias);
            self.looked_up_columns = looked_up_columns(condition);
        }
    }

    fn read_merge(&mut self, clauses: Tokens, alias: &str) {
        let parts = shape::split_outside_case(shape::skip(clauses, "using"), "when");
        let Some((join, when_clauses)) = parts.split_first() else { return };
        for clause in when_clauses {
            if let [_, action] = shape::split_outside_case(clause, "then")[..] {
                self.add_assigned(shape::after(action, "update set").unwrap_or_default());
            }
        }
        // The source may be a join with an ON of its own.
        let Some(on) = shape::positions(join, "on").last() else { return };
        let condition = &join[on + 1..];
        self.sources = span(&join[..on]);
        self.condition = span(condition);
        // WHEN NOT MATCHED BY SOURCE changes the rows that fail the condition, so then it pins nothing.
        if !when_clauses.iter().any(|clause| shape::starts_with(clause, "not matched by source")) {
            self.pinned_columns = pinned_columns(condition, alias);
        }
    }

    fn add_assigned(&mut self, assignments: Tokens) {
        for assignment in shape::split(assignments, ",") {
            match shape::group(assignment) {
                Some((columns, _)) => self.assigned.extend(shape::split(columns, ",").filter_map(first_identifier)),
                None => self.assigned.extend(first_identifier(assignment)),
            }
        }
    }
}

fn tested_columns(condition: Tokens, alias: &str) -> Vec<String> {
    let is_column = |at: &usize| {
        let is_anothers =
            *at > 0 && condition[at - 1].is_any(". ::") && (*at < 2 || identifier(&condition[at - 2]) != alias);
        let is_last_part =
            !condition.get(at + 1).is_some_and(|next| next.is_any(". (") || next.kind == TokenKind::String);
        condition[*at].depth == 0 && condition[*at].is_identifier() && !is_anothers && is_last_part
    };
    distinct((0..condition.len()).filter(is_column).map(|at| identifier(&condition[at])).collect())
}

fn looked_up_columns(condition: Tokens) -> Vec<String> {
    if shape::find(condition, "or").is_some() {
        return Vec::new();
    }
    let looked_up = |term: Tokens| {
        let (column, rest) = shape::dotted_name(term);
        let value = shape::before(shape::tail(rest, 1), ":");
        let is_constant = value.iter().any(|token| token.kind != TokenKind::Symbol)
            && value.iter().all(|token| !token.is_name() || token.is_any("any array"));
        column.last().filter(|_| is_constant && shape::starts_with_any(rest, "= in between")).map(identifier)
    };
    shape::split(condition, "and").filter_map(looked_up).collect()
}

/// Whether the FROM at this index belongs to `IS [NOT] DISTINCT FROM`.
fn is_distinct_from(tokens: Tokens, from: usize) -> bool {
    from > 0 && tokens[from - 1].is("distinct") && !shape::is_label(tokens, from - 1)
}

fn span(tokens: Tokens) -> Option<Span> {
    Some(tokens.first()?.start..tokens.last()?.end())
}
