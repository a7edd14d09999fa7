//! Finds what ALTER changes.

use super::name::{first_identifier, identifier};
use super::{Command, Danger, Name};
use crate::sql::expression;
use crate::sql::lexer::TokenKind;
use crate::sql::shape::{self, Tokens};

impl Command {
    /// `tokens` follow the word ALTER.
    pub(super) fn add_alter(&mut self, sql: &str, tokens: Tokens) {
        let Some((kind, rest)) = tokens.split_first() else { return };
        if shape::starts_with(tokens, "default privileges") {
            // `REVOKE GRANT OPTION` has no TO, and so adds nothing.
            return self.add_grant(shape::following(rest, "grant").unwrap_or_default());
        }
        let (name, actions) = shape::table(shape::skip(rest, "if exists"));
        let Some(name) = Name::at(name).filter(|_| !shape::starts_with(rest, "all in")) else { return };
        if kind.is("table") {
            for action in shape::split(actions, ",") {
                self.add_table_action(sql, &name, action);
            }
            self.targets.push(name);
        } else if kind.is("type") {
            for action in shape::split(actions, ",") {
                self.dangers.extend(dropped_attribute(&name, action));
            }
        } else if kind.is("sequence")
            && let Some(restart) = after_restart(actions)
        {
            self.dangers.push(Danger::RestartSequence { sequence: name, value: integer(restart) });
        }
    }

    fn add_table_action(&mut self, sql: &str, table: &Name, action: Tokens) {
        if let Some(addition) = shape::after(action, "add") {
            return self.add_addition(table, addition);
        }
        let danger = table_danger(sql, table.clone(), action);
        self.builds_index |= matches!(danger, Some(Danger::ChangeType { .. }));
        self.dangers.extend(danger);
    }

    /// A new column or constraint.
    fn add_addition(&mut self, table: &Name, addition: Tokens) {
        let constraint = if shape::starts_with(addition, "constraint") { shape::tail(addition, 2) } else { addition };
        // A column may be called exclude.
        let excludes = shape::starts_with(constraint, "exclude (") || shape::starts_with(constraint, "exclude using");
        self.builds_index |= excludes || shape::find(addition, "primary unique").is_some();

        let is_constraint = excludes || shape::starts_with_any(addition, "constraint primary unique check foreign not");
        let definition = shape::skip(addition, "column");
        if !is_constraint
            && !shape::starts_with(definition, "if not exists")
            && let Some(column) = first_identifier(definition)
        {
            self.adds_columns.push((table.clone(), column));
        }
    }
}

fn table_danger(sql: &str, table: Name, action: Tokens) -> Option<Danger> {
    if shape::starts_with(shape::tail(action, 1), "constraint") {
        return None;
    }
    if let Some(dropped) = shape::after(action, "drop") {
        let column = first_identifier(shape::skip(shape::skip(dropped, "column"), "if exists"))?;
        return Some(Danger::DropColumn { table, column });
    }
    if let Some(altered) = shape::after(action, "alter") {
        return column_danger(sql, table, shape::skip(altered, "column"));
    }
    if let Some(partition) = shape::after(action, "detach partition") {
        return Some(Danger::DetachPartition { table, partition: Name::at(partition)? });
    }
    if shape::starts_with(action, "disable row level") || shape::starts_with(action, "no force row level") {
        return Some(Danger::DisableRowSecurity { table });
    }
    let name = shape::after_any(action, &["disable trigger", "enable replica trigger"])?.first()?;
    let trigger = if name.is_any("all user") { name.shown() } else { identifier(name) };
    Some(Danger::DisableTrigger { table, trigger })
}

/// `tokens` follow ALTER COLUMN.
fn column_danger(sql: &str, table: Name, tokens: Tokens) -> Option<Danger> {
    let column = first_identifier(tokens)?;
    let action = &tokens[1..];
    if let Some(rest) = shape::after(shape::skip(action, "set data"), "type") {
        let new_type = shape::before(rest, "collate using");
        let computed = shape::following(rest, "using").is_some_and(|using| !only_converts(using, &column, new_type));
        return Some(Danger::ChangeType { table, column, new_type: shape::text(sql, new_type).to_owned(), computed });
    }
    if shape::starts_with(action, "set default") {
        return None;
    }
    Some(Danger::RestartIdentity { table, column, value: integer(after_restart(action)?) })
}

/// Whether a USING expression is just the column, or a cast of it to the new type.
fn only_converts(using: Tokens, column: &str, new_type: Tokens) -> bool {
    let using = expression::without_parentheses(using);
    let (value, cast_type) = expression::cast(using).unwrap_or((using, new_type));
    let is_column =
        matches!(expression::without_parentheses(value), [name] if name.is_name() && identifier(name) == column);
    is_column && cast_type.iter().map(identifier).eq(new_type.iter().map(identifier))
}

fn dropped_attribute(type_name: &Name, action: Tokens) -> Option<Danger> {
    let attribute = first_identifier(shape::skip(shape::after(action, "drop attribute")?, "if exists"))?;
    let mut name = type_name.clone();
    name.0.push(attribute);
    Some(Danger::DropObject { kind: "attribute".into(), name })
}

/// What follows `RESTART [WITH]` among the options of a sequence.
fn after_restart<'t, 'a>(options: Tokens<'t, 'a>) -> Option<Tokens<'t, 'a>> {
    for (index, token) in options.iter().enumerate() {
        // After these words, as in `OWNED BY restart.id`, it is a name.
        if token.is("restart") && (index == 0 || !options[index - 1].is_any("to schema by as .")) {
            return Some(shape::skip(&options[index + 1..], "with"));
        }
    }
    None
}

/// The signed integer at the start of the tokens.
fn integer(tokens: Tokens) -> Option<i64> {
    let sign = if shape::starts_with(tokens, "-") { "-" } else { "" };
    let (number, rest) = shape::skip(shape::skip(tokens, "-"), "+").split_first()?;
    if number.kind != TokenKind::Number {
        return None;
    }
    // The lexer reads 1_000 and 0x1F, which PostgreSQL 16 allows, as a number and then a word.
    let ending = rest.first().filter(|word| word.start == number.end()).map_or("", |word| word.text);
    let text = format!("{}{ending}", number.text).to_ascii_lowercase().replace('_', "");
    let (radix, digits) = match text.split_at_checked(2) {
        Some(("0x", digits)) => (16, digits),
        Some(("0o", digits)) => (8, digits),
        Some(("0b", digits)) => (2, digits),
        _ => (10, text.as_str()),
    };
    i64::from_str_radix(&format!("{sign}{digits}"), radix).ok()
}
