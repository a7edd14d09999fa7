//! Finds what one statement changes. CREATE and ALTER have files of their own.

use super::name::first_identifier;
use super::verb::object_kind;
use super::{Command, Danger, IndexBuild, Name};
use crate::sql::lexer::TokenKind;
use crate::sql::shape::{self, QUERY_STARTS, Tokens};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    TopLevel,
    DoBody,
}

impl Command {
    pub(super) fn add_effects(&mut self, sql: &str, tokens: Tokens, place: Place) {
        let tokens = match shape::explained(tokens) {
            Some((_, false)) => return,
            Some((statement, true)) => statement,
            None => tokens,
        };
        let Some((verb, rest)) = tokens.split_first().filter(|(verb, _)| verb.kind == TokenKind::Word || verb.is("("))
        else {
            return;
        };
        self.changes_structure |= verb.is_any("alter drop truncate grant revoke comment reindex cluster");
        let known_targets = self.targets.len();
        self.add_changed_tables(tokens, place);
        match verb.value().as_str() {
            "create" => self.add_create(rest, place),
            "alter" => self.add_alter(sql, rest),
            "drop" => self.add_drop(rest),
            "truncate" => self.add_truncate(shape::skip(rest, "table")),
            "grant" => self.add_grant(rest),
            "set" => self.add_set(rest),
            "lock" => self.targets.extend(Name::list(shape::skip(rest, "table"))),
            "cluster" => self.add_cluster(shape::skip(shape::skip_group(rest), "verbose")),
            "reindex" => self.add_reindex(shape::skip_group(rest)),
            "analyze" | "analyse" => self.keeps_statistics = true,
            // In PL/pgSQL, SELECT INTO fills a variable.
            _ if verb.is_any(QUERY_STARTS) && place == Place::TopLevel => self.add_select_into(tokens),
            _ => {}
        }
        if place == Place::DoBody {
            self.targets.truncate(known_targets);
        }
    }

    /// The tables whose rows the statement, or a member of its WITH clause, changes.
    pub(super) fn add_changed_tables(&mut self, tokens: Tokens, place: Place) {
        let mut commands = shape::commands(tokens);
        // The main statement is written last, but listed first.
        commands.rotate_right(1);
        for (table, _) in commands.into_iter().filter_map(shape::target) {
            self.targets.extend(Name::at(table));
            self.body_changes_rows |= place == Place::DoBody;
        }
    }

    /// `tokens` hold a GRANT, or several of them.
    pub(super) fn add_grant(&mut self, tokens: Tokens) {
        for after_to in shape::split(tokens, "to").skip(1) {
            for grantee in shape::split(after_to, ",") {
                if first_identifier(shape::skip(grantee, "group")).is_some_and(|role| role == "public")
                    && !shape::starts_with(shape::tail(grantee, 1), ".")
                {
                    self.dangers.push(Danger::GrantToPublic);
                    return;
                }
            }
        }
    }

    fn add_drop(&mut self, tokens: Tokens) {
        let (kind, rest) = object_kind(tokens);
        let objects = shape::skip(shape::skip(rest, "concurrently"), "if exists");
        let names = Name::list(objects);
        match kind.as_str() {
            "table" | "foreign table" | "view" | "materialized view" | "sequence" | "index" => {
                if kind.ends_with("table") {
                    self.targets.extend(names.iter().cloned());
                }
                self.dangers.push(Danger::DropRelations { names, cascade: cascades(objects) });
            }
            "policy" => {
                if let Some(policy) = first_identifier(objects)
                    && let Some(table) = shape::after(&objects[1..], "on").and_then(Name::at)
                {
                    self.dangers.push(Danger::DropPolicy { table, policy });
                }
            }
            "cast" | "operator" => self.dangers.push(Danger::DropObject { kind, name: Name::default() }),
            _ if tokens.first().is_some_and(|word| word.kind == TokenKind::Word) => {
                // The limit keeps a misspelt kind cheap to copy.
                let kind = crate::rows::prefix(&kind, 63);
                for name in names {
                    self.dangers.push(Danger::DropObject { kind: kind.to_owned(), name });
                }
            }
            _ => {}
        }
    }

    fn add_truncate(&mut self, list: Tokens) {
        let mut tables = Vec::new();
        for item in shape::split(list, ",") {
            let Some(table) = Name::of_table(item) else { continue };
            self.targets.push(table.clone());
            tables.push((table, shape::starts_with(item, "only")));
        }
        self.dangers.push(Danger::Truncate { tables, cascade: cascades(list) });
    }

    fn add_set(&mut self, tokens: Tokens) {
        let (setting, value) = shape::assignment(tokens);
        if !shape::starts_with(value, "default") {
            self.add_setting(&setting, value);
        }
    }

    pub(super) fn add_setting(&mut self, setting: &str, value: Tokens) {
        let is_origin = matches!(value, [only] if only.value().eq_ignore_ascii_case("origin"));
        if setting.eq_ignore_ascii_case("session_replication_role") && !is_origin {
            self.dangers.push(Danger::DisableAllTriggers);
        }
    }

    fn add_cluster(&mut self, tokens: Tokens) {
        // The old spelling is `CLUSTER index ON table`.
        let table = shape::after(shape::tail(tokens, 1), "on").unwrap_or(tokens);
        self.targets.extend(Name::at(table));
    }

    fn add_reindex(&mut self, tokens: Tokens) {
        self.builds_index = true;
        let build = if shape::starts_with(tokens, "schema") { IndexBuild::AgainInSchema } else { IndexBuild::Again };
        self.index_builds.extend(Name::at(shape::skip(shape::tail(tokens, 1), "concurrently")).map(build));
        if let Some(table) = shape::after(tokens, "table") {
            self.targets.extend(Name::at(shape::skip(table, "concurrently")));
        }
    }
}

/// Whether a list of names ends in the keyword CASCADE, and not in an object of that name.
fn cascades(list: Tokens) -> bool {
    matches!(list, [.., previous, last] if last.is("cascade") && !previous.is_any(", . only"))
}
