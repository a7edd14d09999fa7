//! Statements about roles, as far as their text can be judged. `write/roles` judges what they turn out to do.

use super::Inspection;
use super::functions::is_listed;
use crate::error::{Error, Result};
use crate::sql::lexer::{Token, TokenKind};
use crate::sql::shape::{self, Tokens};

/// The predefined roles that reach the server's files or programs.
pub const HOST_ROLES: &str = "pg_read_server_files pg_write_server_files pg_execute_server_program";
const SPECIAL_ATTRIBUTES: &str = "superuser createuser createrole createdb replication bypassrls";

/// What a statement's text does to roles.
#[derive(Clone, Debug, Default)]
pub struct RoleChanges {
    /// The roles that ALTER ROLE names, each with whether it sets a password, which no catalog would show us.
    pub altered: Vec<(String, bool)>,
}

pub fn is_about_roles(tokens: Tokens) -> bool {
    let names_role = || {
        let is_mapping =
            shape::after(&tokens[1..], "user mapping").is_some_and(|it| shape::starts_with_any(it, "for if"));
        shape::starts_with_any(&tokens[1..], "role user group") && !is_mapping
    };
    shape::starts_with_any(tokens, "create alter drop") && names_role()
        || shape::starts_with_any(tokens, "grant revoke") && shape::find(tokens, "on").is_none()
        || shape::starts_with(tokens, "comment on role")
}

impl Inspection<'_> {
    /// No refusal quotes the statement, which may hold a password.
    pub(super) fn check_roles(&mut self, tokens: Tokens) -> Result<()> {
        if !self.limits.allow_admin.roles {
            return Err(Error::refused(
                "Roles and their members belong to the whole server, and change only if the operator sets \
                 PG_ALLOW_ADMIN=roles. Ask a person to set that, or to run it in psql.",
            ));
        }
        if self.in_routine {
            return Err(Error::refused(
                "A function or procedure may not change roles, even with PG_ALLOW_ADMIN=roles, since it would do so \
                 later and unchecked. Use a DO block, or ask a person to create it in psql.",
            ));
        }
        self.command.changes_structure = true;
        let changes = self.roles.get_or_insert_default();
        if shape::starts_with_any(tokens, "drop revoke comment") {
            return Ok(());
        }
        if let Some(role) = tokens.iter().find(|token| token.is_name() && is_listed(HOST_ROLES, &token.value())) {
            return Err(beyond_roles(&format!("{} reaches the server's files or programs", role.value())));
        }
        let [verb, _, name, options @ ..] = tokens else { return Ok(()) };
        if verb.is("grant") || shape::starts_with_any(options, "add drop") {
            return Ok(());
        }
        let sets_password = options.iter().any(|token| token.is_name() && token.value() == "password");
        if verb.is("alter") {
            if name.is_any("all current_user current_role session_user") {
                return Err(beyond_roles("This could change the role of this connection"));
            }
            changes.altered.push((name.value(), sets_password));
        }
        let setting = shape::after(options, "in database").map_or(options, |rest| shape::tail(rest, 1));
        if shape::starts_with_any(setting, "set reset") {
            return check_role_setting(setting);
        }
        check_options(options)
    }
}

fn check_options(options: Tokens) -> Result<()> {
    for (at, token) in options.iter().enumerate().filter(|(_, token)| token.is_name()) {
        // An attribute counts in quotes too. After these words stands a role's name.
        let is_option = at == 0 || !options[at - 1].is_any("role group admin user to ,");
        let is_password = |value: &Token| value.kind == TokenKind::String || value.is("null");
        if is_option && token.is("password") && !options.get(at + 1).is_some_and(is_password) {
            return Err(Error::refused("PASSWORD takes a string in single quotes, or NULL, and no parameter."));
        }
        if is_option && is_listed(SPECIAL_ATTRIBUTES, &token.value()) {
            return Err(beyond_roles(&format!("{} is a special attribute", token.value().to_uppercase())));
        }
    }
    Ok(())
}

/// A role's settings take effect at its login, where they could load code or hide it from the server's log.
fn check_role_setting(tokens: Tokens) -> Result<()> {
    let name = shape::assignment(&tokens[1..]).0.to_ascii_lowercase();
    if is_listed("role session_authorization dynamic_library_path log_* pgaudit.*", &name)
        || name.ends_with("_preload_libraries")
    {
        return Err(beyond_roles(&format!("A role's {name} is one of the server's safeguards")));
    }
    Ok(())
}

pub fn beyond_roles(why: &str) -> Error {
    Error::refused(format!("{why}, which PG_ALLOW_ADMIN=roles does not cover. Ask a person to run it in psql."))
}
