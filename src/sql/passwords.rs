//! Finds the passwords of CREATE ROLE and ALTER ROLE, however deep in bodies and strings. No setting unmasks them.

use super::lexer::{Token, TokenKind, tokenize};
use super::names::quote_text;
use std::borrow::Cow;

const HIDDEN: &str = "'[masked]'";
const ROLE_STATEMENTS: [&str; 4] = ["create role", "create user", "alter role", "alter user"];
const DEEPEST_STRING: usize = 10;

pub fn hide(sql: &str) -> Cow<'_, str> {
    if may_be_about_role(sql) { Cow::Owned(Search::default().hide(sql, 0)) } else { Cow::Borrowed(sql) }
}

/// Each both as it is written and as it is meant, longest first.
pub fn find(sql: &str) -> Vec<String> {
    let mut search = Search::default();
    if may_be_about_role(sql) {
        search.hide(sql, 0);
    }
    search.found.retain(|password| !password.is_empty());
    search.found.sort_by_key(|password| std::cmp::Reverse(password.len()));
    search.found
}

fn may_be_about_role(sql: &str) -> bool {
    let has = |word: &str| sql.as_bytes().windows(word.len()).any(|it| it.eq_ignore_ascii_case(word.as_bytes()));
    (has("create") || has("alter")) && (has("role") || has("user") || has("group"))
}

#[derive(Default)]
struct Search {
    found: Vec<String>,
    /// A password is put into its statement at run time, so any string around that may be it.
    is_computed: bool,
}

impl Search {
    fn hide(&mut self, sql: &str, depth: usize) -> String {
        let Some(tokens) = tokenize(sql).ok().filter(|_| depth < DEEPEST_STRING) else { return self.hide_rest(sql) };
        let mut replacements: Vec<Option<String>> = vec![None; tokens.len()];
        let was_computed = std::mem::take(&mut self.is_computed);
        let (mut is_about_role, mut follows_keyword, mut leaves_gap) = (false, false, false);
        for (at, token) in tokens.iter().enumerate() {
            if follows_keyword && token.is("%") {
                leaves_gap = true;
            } else if follows_keyword && !token.is_any("null ; ?") {
                leaves_gap |= token.text.contains('%') && token.value().len() <= "%1$s".len();
                replacements[at] = Some(self.take(token));
            } else if token.kind == TokenKind::String && is_about_role && !tokens[at - 1].is("until") {
                // A role's options have no other string, so this is a password after a misspelt keyword.
                replacements[at] = Some(self.take(token));
            } else if token.kind == TokenKind::String && may_be_about_role(token.text) {
                let (inner, hidden) = (token.value(), self.hide(&token.value(), depth + 1));
                replacements[at] = Some(if hidden == inner { token.text.to_owned() } else { requoted(token, &hidden) });
            }
            let starts_statement = at > 0 && tokens[at - 1].is_any("create alter") && token.is_any("role user group");
            is_about_role = starts_statement || is_about_role && !token.is_any("; set for");
            follows_keyword = is_about_role && token.is("password");
        }
        let (mut hidden, mut copied) = (String::new(), 0);
        let hides_strings = std::mem::take(&mut self.is_computed) || is_in_pieces(&tokens);
        for (token, replacement) in tokens.iter().zip(replacements) {
            let may_be_password = hides_strings && token.kind == TokenKind::String;
            if let Some(replacement) = replacement.or_else(|| may_be_password.then(|| self.take(token))) {
                hidden.extend([&sql[copied..token.start], &replacement]);
                copied = token.end();
            }
        }
        self.is_computed = was_computed || leaves_gap || follows_keyword;
        hidden + &sql[copied..]
    }

    fn take(&mut self, token: &Token) -> String {
        self.found.extend([token.text.trim_matches(['\'', '"']).to_owned(), token.value()]);
        HIDDEN.to_owned()
    }

    /// Where quotes do not pair up, nobody can tell where the password ends.
    fn hide_rest(&mut self, sql: &str) -> String {
        let lower = sql.to_ascii_lowercase();
        let starts = ROLE_STATEMENTS.iter().filter_map(|it| lower.find(it));
        let Some(at) = starts.min().and_then(|start| Some(start + lower[start..].find("password")?)) else {
            return sql.to_owned();
        };
        self.is_computed = true;
        format!("{} {HIDDEN}", &sql[..at + "password".len()])
    }
}

/// As in `'CREATE ROLE ' || name || ' PASSWORD ' || …`, where no one string shows it.
fn is_in_pieces(tokens: &[Token]) -> bool {
    let strings = || tokens.iter().filter(|it| it.kind == TokenKind::String).map(|it| it.text.to_ascii_lowercase());
    strings().any(|text| ROLE_STATEMENTS.iter().any(|start| text.contains(start)))
        && strings().any(|text| text.contains("password") && !may_be_about_role(&text))
}

fn requoted(string: &Token, value: &str) -> String {
    match string.text.strip_prefix('$').and_then(|rest| rest.split_once('$')) {
        Some((tag, _)) => format!("${tag}${value}${tag}$"),
        None => quote_text(value),
    }
}
