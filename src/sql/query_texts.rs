//! Answers from the text of a statement and its views what masking needs and a plan leaves out, such as the position
//! of a subquery's column.

use super::lexer::{Token, tokenize};
use super::members::keys_picked_at;
use super::shape::{self, Tokens, With};
use std::collections::HashSet;

const AFTER_SELECT_LIST: &str = "from where group having window union intersect except order limit offset fetch into";

/// If one of the texts does not lex, each question gets the answer that masks the most.
pub struct QueryTexts<'a> {
    texts: Vec<Vec<Token<'a>>>,
    has_unreadable: bool,
}

/// What the caller knows about the relations that the texts may name.
pub trait KnownRelations {
    /// The names of the relations that have a masked column.
    fn names_with_masks(&self) -> HashSet<&str>;
    /// Whether some relation masks a column of this name.
    fn masks_column_named(&self, name: &str) -> bool;
    /// Whether a key or path, in its quotes, leads to a secret inside JSON.
    fn is_secret_key(&self, key: &str) -> bool;
    /// The names of the columns, for each relation of this name or only for each view.
    fn columns_of(&self, name: &str, only_views: bool) -> Vec<Vec<&str>>;
}

impl<'a> QueryTexts<'a> {
    pub fn new(texts: impl IntoIterator<Item = &'a str>) -> Self {
        let lexed: Vec<_> = texts.into_iter().map(tokenize).collect();
        Self { has_unreadable: lexed.iter().any(Result::is_err), texts: lexed.into_iter().flatten().collect() }
    }

    pub fn has_unreadable(&self) -> bool {
        self.has_unreadable
    }

    /// Whether they name a masked column, pick a credential, or take all the columns of something.
    pub fn may_use_secret(&self, relations: &dyn KnownRelations) -> bool {
        if self.has_unreadable {
            return true;
        }
        let tables = relations.names_with_masks();
        let mut aliases = HashSet::new();
        for (tokens, at) in self.places() {
            let name = name_of(&tokens[at]);
            let is_star = tokens[at].is("*") && at > 0 && !tokens[at - 1].is("(") && is_end_of_item(tokens.get(at + 1));
            let is_named = relations.masks_column_named(&name)
                || keys_picked_at(&tokens[at..]).iter().any(|key| relations.is_secret_key(key));
            if is_star || is_named || (tokens[at].is("table") && !tables.is_empty()) {
                return true;
            }
            if tables.contains(&*name) && !shape::starts_with(&tokens[at + 1..], ".") {
                // In PL/pgSQL, LOOP ends a query.
                let alias =
                    shape::skip(&tokens[at + 1..], "as").first().filter(|it| it.is_identifier() && !it.is("loop"));
                aliases.insert(alias.map_or(name, name_of));
            }
        }
        // An alias that stands alone in an expression is a whole row, and one before a list renames columns.
        self.places().any(|(tokens, at)| {
            let (before, rest) = (&tokens[at.saturating_sub(1)], &tokens[at + 1..]);
            let is_declared =
                before.is_any("from join only update into using as .") || tables.contains(&*name_of(before));
            let renames = shape::starts_with(rest, "(") && !before.is_any("into .");
            aliases.contains(&name_of(&tokens[at])) && !shape::starts_with(rest, ".") && (renames || !is_declared)
        })
    }

    pub fn calls_any(&self, functions: &HashSet<String>) -> bool {
        let is_call = |(tokens, at): (Tokens, usize)| {
            shape::starts_with(&tokens[at + 1..], "(") && functions.contains(&name_of(&tokens[at]))
        };
        (self.has_unreadable && !functions.is_empty()) || self.places().any(is_call)
    }

    /// Whether a VALUES list holds more than constants. A plan does not show its expressions.
    pub fn has_computed_values(&self) -> bool {
        if self.has_unreadable {
            return true;
        }
        self.places().filter(|(tokens, at)| tokens[*at].is("values")).any(|(tokens, at)| {
            let mut rest = &tokens[at + 1..];
            while let Some((row, after)) = shape::group(rest) {
                let is_type = |at: usize| at > 0 && row[at - 1].is(":");
                if (0..row.len())
                    .any(|at| row[at].is_name() && !is_type(at) && !row[at].is_any("null true false default"))
                {
                    return true;
                }
                rest = shape::skip(after, ",");
            }
            false
        })
    }

    /// Where `alias(a, b, c)` puts this column.
    pub fn listed_positions(&self, alias: &str, column: &str) -> Vec<usize> {
        let lists = self.named(alias).filter_map(|(tokens, at)| column_list(tokens, at));
        lists.filter_map(|names| names.iter().position(|name| name == column)).collect()
    }

    /// Whether `alias(a, b, c)` renames its columns.
    pub fn renames_columns(&self, alias: &str) -> bool {
        self.has_unreadable || self.named(alias).any(|(tokens, at)| column_list(tokens, at).is_some())
    }

    /// Where the subqueries, WITH queries and views that go by this alias have the column. None if that is unsure.
    pub fn positions(&self, alias: &str, column: &str, relations: &dyn KnownRelations) -> Option<Vec<usize>> {
        let mut positions = self.listed_positions(alias, column);
        let mut names = vec![alias.to_owned()];
        let mut bodies = Vec::new();
        for (tokens, at) in self.named(alias) {
            let before = &tokens[..at];
            let before = if before.last().is_some_and(|last| last.is("as")) { &before[..at - 1] } else { before };
            match before.last() {
                _ if shape::starts_with(&tokens[at + 1..], ".") => {}
                Some(last) if last.is(")") => {
                    let open = before.iter().rposition(|token| token.is("(") && token.depth == last.depth)?;
                    bodies.push(&before[open + 1..before.len() - 1]);
                }
                Some(last) if last.is_identifier() => names.push(name_of(last)),
                _ => {}
            }
        }
        // A member of a set operation has no alias of its own, so any query may be the one.
        for (tokens, at) in
            self.places().filter(|(tokens, at)| alias.starts_with("*SELECT*") && tokens[*at].is("select"))
        {
            let length = tokens[at..].iter().take_while(|token| token.depth >= tokens[at].depth).count();
            bodies.push(&tokens[at..at + length]);
        }
        for name in &names {
            for (tokens, at) in self.named(name) {
                let Some(body) = body_of_with(tokens, at) else { continue };
                match column_list(tokens, at).and_then(|listed| listed.iter().position(|name| name == column)) {
                    Some(position) => positions.push(position),
                    None => bodies.push(body),
                }
            }
            for columns in relations.columns_of(name, true) {
                positions.extend(columns.iter().position(|known| *known == column));
            }
        }
        for body in bodies {
            match self.select_list(body, relations) {
                Some(labels) => positions.extend((0..labels.len()).filter(|at| labels[*at] == column)),
                None if self.listed_positions(alias, column).is_empty() => return None,
                None => {}
            }
        }
        (!positions.is_empty() && !self.has_unreadable).then_some(positions)
    }

    /// Whether something may have been given this name, so that a column of that name need not be a table's.
    pub fn is_label(&self, name: &str) -> bool {
        if self.has_unreadable {
            return true;
        }
        self.places().any(|(tokens, at)| {
            let is_listed = || column_list(tokens, at).is_some_and(|names| names.iter().any(|listed| listed == name));
            let follows_value = || at > 0 && ends_value(&tokens[at - 1]);
            let is_declaration = || follows_value() || body_of_with(tokens, at).is_some();
            (name_of(&tokens[at]) == name && follows_value()) || (is_listed() && is_declaration())
        })
    }

    /// The names of a query's columns, as far as its text shows them. None if their number is not known.
    fn select_list(&self, query: Tokens, relations: &dyn KnownRelations) -> Option<Vec<String>> {
        let main = With::of(query).main;
        if let Some((first, _)) = shape::group(main) {
            return self.select_list(first, relations);
        }
        let list = match shape::after(main, "select") {
            Some(rest) => match shape::after(rest, "distinct on") {
                Some(keys) => shape::skip_group(keys),
                None => shape::skip(shape::skip(rest, "distinct"), "all"),
            },
            None => shape::following(main, "returning")?,
        };
        let is_clause = |at: &usize| *at == 0 || !list[at - 1].is_any("distinct within");
        let end = shape::positions(list, AFTER_SELECT_LIST).find(is_clause).unwrap_or(list.len());
        let mut labels = Vec::new();
        for item in shape::split(&list[..end], ",") {
            let is_column = shape::dotted_name(item).1.is_empty();
            match item {
                [.., star] if star.is("*") => labels.extend(self.all_columns(item, &list[end..], relations)?),
                [.., last] if is_column => labels.push(name_of(last)),
                [.., before, last] if last.is_name() && ends_value(before) => labels.push(name_of(last)),
                // A call is named after its function, and a cast after its column.
                _ => labels.push(shape::dotted_name(item).0.last().map(name_of).unwrap_or_default()),
            }
        }
        Some(labels)
    }

    /// What `alias.*` stands for, or `*` in a query of one relation.
    fn all_columns(&self, item: Tokens, clauses: Tokens, relations: &dyn KnownRelations) -> Option<Vec<String>> {
        let from = shape::before(shape::after(clauses, "from")?, AFTER_SELECT_LIST);
        let sources: Vec<Tokens> = shape::split(from, ", join").collect();
        let name = sources.iter().find_map(|source| {
            let (name, rest) = shape::dotted_name(source);
            let rest = shape::skip(rest, "as");
            let alias = rest.first().filter(|alias| alias.is_identifier()).or(name.last())?;
            let is_meant = if let [wanted, _, _] = item {
                name_of(wanted) == name_of(alias)
            } else {
                item.len() == 1 && sources.len() == 1
            };
            let has_list = rest.iter().take(2).any(|token| token.is("("));
            name.last().filter(|_| is_meant && !has_list).map(name_of)
        })?;
        let is_with_query = self.named(&name).any(|(tokens, at)| body_of_with(tokens, at).is_some());
        let [columns] = &relations.columns_of(&name, false)[..] else { return None };
        (!is_with_query).then(|| columns.iter().map(|&column| column.to_owned()).collect())
    }

    /// Every token, as its text's tokens and its index among them.
    fn places(&self) -> impl Iterator<Item = (Tokens<'_, 'a>, usize)> {
        self.texts.iter().flat_map(|tokens| (0..tokens.len()).map(move |at| (&tokens[..], at)))
    }

    /// A plan tells equal aliases apart by adding `_1`, `_2` and so on.
    fn named(&self, alias: &str) -> impl Iterator<Item = (Tokens<'_, 'a>, usize)> {
        let stem = alias.rsplit_once('_').filter(|(_, number)| number.parse::<u32>().is_ok()).map_or(alias, |it| it.0);
        self.places().filter(move |(tokens, at)| [alias, stem].contains(&&*name_of(&tokens[*at])))
    }
}

/// A word or quoted name as the server reads it. Empty for any other token.
fn name_of(token: &Token) -> String {
    if token.is_name() { token.value() } else { String::new() }
}

fn is_end_of_item(token: Option<&Token>) -> bool {
    token.is_none_or(|token| token.is_any(", ) ; :") || token.is_any(AFTER_SELECT_LIST))
}

/// Whether a name after this token would be a label.
fn ends_value(token: &Token) -> bool {
    token.is_identifier() || token.is_any("as ) ] end null") || token.text.ends_with('\'')
}

/// The query in `name [(columns)] AS (query)`.
fn body_of_with<'t, 'a>(tokens: Tokens<'t, 'a>, name_at: usize) -> Option<Tokens<'t, 'a>> {
    let rest = shape::after(shape::skip_group(&tokens[name_at + 1..]), "as")?;
    Some(shape::group(shape::skip(shape::skip(rest, "not"), "materialized"))?.0)
}

/// The names in `alias(a, b, c)`.
fn column_list(tokens: Tokens, alias_at: usize) -> Option<Vec<String>> {
    let (list, _) = shape::group(&tokens[alias_at + 1..]).filter(|_| tokens[alias_at].is_name())?;
    shape::split(list, ",").map(|item| if let [name] = item { Some(name_of(name)) } else { None }).collect()
}
