//! Finds what CREATE and SELECT INTO make.

use super::effects::Place;
use super::verb::{after_modifiers, object_kind};
use super::{Command, IndexBuild, Name};
use crate::sql::shape::{self, QUERY_STARTS, Tokens};

impl Command {
    /// `tokens` follow the word CREATE.
    pub(super) fn add_create(&mut self, tokens: Tokens, place: Place) {
        let object = after_modifiers(tokens);
        let modifiers = &tokens[..tokens.len() - object.len()];
        let (kind, rest) = object_kind(object);
        let rest = shape::skip(rest, "concurrently");
        let may_exist = shape::starts_with(tokens, "or replace") || shape::starts_with(rest, "if not exists");
        let rest = shape::skip(shape::skip(rest, "if not exists"), "authorization");
        // An index or a statistics object may leave its name to the server.
        let is_nameless = matches!(kind.as_str(), "cast" | "operator") || shape::starts_with(rest, "on");
        let name = if is_nameless { None } else { Name::at(rest) };

        self.add_new_object(modifiers, name.as_ref(), place);
        let bare_name = name.as_ref().map(|name| name.last().to_owned());
        if !may_exist {
            self.creates.extend(name);
        }
        match kind.as_str() {
            "index" => {
                self.builds_index = true;
                let Some(table) = shape::following(rest, "on").and_then(Name::of_table) else { return };
                self.targets.push(table.clone());
                self.index_builds.push(IndexBuild::New { table, name: bare_name, if_not_exists: may_exist });
            }
            // CREATE TABLE AS runs the WITH clause of its query.
            "table" => self.add_changed_tables(shape::following(rest, "as").unwrap_or_default(), place),
            // CREATE SCHEMA can hold further statements.
            "schema" => self.add_grant(shape::following(rest, "grant").unwrap_or_default()),
            _ => {}
        }
    }

    pub(super) fn add_select_into(&mut self, tokens: Tokens) {
        let Some(main) = shape::commands(tokens).pop().filter(|main| shape::starts_with_any(main, QUERY_STARTS)) else {
            return;
        };
        // INTO belongs to the first SELECT, which may be in parentheses.
        let Some(into) = (0..main.len()).find(|&index| main[index].is("into") && !shape::is_label(main, index)) else {
            return;
        };
        let clause = &main[into + 1..];
        // In `INTO temp FROM t`, the table itself is called temp.
        let modifiers = clause.windows(2).take_while(|pair| {
            pair[0].is_any("global local temp temporary unlogged") && (pair[1].is("table") || pair[1].is_identifier())
        });
        let (modifiers, rest) = clause.split_at(modifiers.count());
        let name = Name::at(shape::skip(rest, "table"));
        self.add_new_object(modifiers, name.as_ref(), Place::TopLevel);
        self.creates.extend(name);
    }

    fn add_new_object(&mut self, modifiers: Tokens, name: Option<&Name>, place: Place) {
        let in_temporary_schema =
            name.is_some_and(|name| matches!(&name.0[..], [.., schema, _] if schema == "pg_temp"));
        if in_temporary_schema || modifiers.iter().any(|word| word.is_any("temp temporary")) {
            self.creates_temporary |= place == Place::TopLevel;
        } else {
            self.changes_structure = true;
        }
    }
}
