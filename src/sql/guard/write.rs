//! What the write tools run: an allow-list of data changes and DDL inside one database.

use super::functions::{CATALOG_TABLES, FORBIDDEN_EXTENSIONS, is_listed};
use super::{Inspection, mentions, roles};
use crate::error::{Error, Result};
use crate::sql::lexer::Token;
use crate::sql::shape::{self, QUERY_STARTS, Tokens};

const DATA_COMMANDS: &str = "insert update delete merge call analyze analyse vacuum cluster refresh lock notify show";

/// Words that may stand between CREATE, ALTER or DROP and the kind of object.
const MODIFIERS: &str =
    "or replace global local temp temporary unlogged unique recursive constraint materialized default";

const OBJECTS: &str = "\
    table view index sequence type domain function procedure routine aggregate operator cast trigger rule \
    policy schema statistics collation conversion text extension privileges publication event";

/// Objects that belong to the cluster, or lead out of it.
const OUTSIDE_OBJECTS: &str = "database tablespace parameter subscription server language";

const SYSTEM_SCHEMAS: &str = "pg_catalog information_schema pg_toast";

impl Inspection<'_> {
    /// Checks the kind of statement. Its callers check the functions that it mentions.
    pub(super) fn check_write(&mut self, tokens: Tokens) -> Result<()> {
        let tokens = shape::explained(tokens).map_or(tokens, |(statement, _)| statement);
        let Some((verb, rest)) = tokens.split_first() else { return Ok(()) };
        super::refuse_anywhere(tokens)?;
        check_catalog_targets(tokens)?;
        match verb.value().as_str() {
            _ if !verb.is_name() && !verb.is("(") => Err(not_allowed(tokens, 1)),
            _ if verb.is_any(QUERY_STARTS) || verb.is_any(DATA_COMMANDS) => Ok(()),
            _ if roles::is_about_roles(tokens) => self.check_roles(tokens),
            "truncate" => check_not_system(rest),
            "comment" if shape::starts_with(rest, "on database") => Ok(()),
            "comment" if shape::starts_with_any(shape::tail(rest, 1), OUTSIDE_OBJECTS) => Err(not_allowed(tokens, 3)),
            "comment" => Ok(()),
            "reindex" if shape::starts_with_any(shape::skip_group(rest), "table index schema") => Ok(()),
            "reindex" => Err(Error::refused("REINDEX runs only on a TABLE, INDEX or SCHEMA. Name one.")),
            "grant" | "revoke" => check_grant(tokens),
            "create" | "alter" | "drop" => self.check_ddl(tokens),
            "do" => self.check_do(rest),
            "set" | "reset" if shape::starts_with(rest, "constraints") => Ok(()),
            "set" | "reset" => self.check_assignment(rest),
            _ => Err(not_allowed(tokens, 1)),
        }
    }

    fn check_ddl(&mut self, tokens: Tokens) -> Result<()> {
        let at = 1 + tokens[1..].iter().take_while(|token| token.is_any(MODIFIERS)).count();
        let drops = tokens[0].is("drop");
        // A foreign table's options can name files, programs and servers, so it may only be dropped.
        let at = at + usize::from(drops && shape::starts_with(&tokens[at..], "foreign table"));
        if shape::starts_with(tokens, "alter large object") {
            return Ok(());
        }
        let Some((object, rest)) = tokens[at..].split_first().filter(|(object, _)| object.is_any(OBJECTS)) else {
            return Err(not_allowed(tokens, at + 1));
        };
        let rest = shape::skip(shape::skip(rest, "if not exists"), "if exists");
        if !object.is_any("cast operator") {
            check_not_system(shape::dotted_name(shape::skip(rest, "only")).0)?;
        }
        match object.value().as_str() {
            "schema" if drops && self.limits.allow_admin.schemas => check_not_system(rest),
            "schema" if drops => Err(Error::refused(
                "DROP SCHEMA is not allowed unless the operator sets PG_ALLOW_ADMIN=schemas. Drop its objects by name, \
                 or ask a person to set that.",
            )),
            _ if drops => Ok(()),
            "table" if tokens[0].is("alter") && sets_file_options(rest) => Err(not_allowed(tokens, 2)),
            "extension" => check_extension(rest),
            "function" | "procedure" | "routine" => self.check_routine(tokens),
            "operator" | "aggregate" | "cast" | "conversion" => mentions::check_references(rest),
            // Only base and range types name functions, as in `subtype_diff = f`.
            "type" if rest.iter().any(|token| token.is("=")) => mentions::check_references(rest),
            _ => Ok(()),
        }
    }
}

/// Privileges on objects inside the database can be granted.
fn check_grant(tokens: Tokens) -> Result<()> {
    let on = shape::find(tokens, "on").expect("a grant without ON is about roles");
    let objects = &tokens[on + 1..];
    // `ON database TO x` grants on a table of that name.
    let names_kind = !shape::starts_with_any(shape::tail(objects, 1), "to from , .");
    if names_kind && (shape::starts_with_any(objects, OUTSIDE_OBJECTS) || shape::starts_with(objects, "foreign")) {
        return Err(not_allowed(&tokens[on..], 2));
    }
    if shape::starts_with_any(objects, "function procedure routine") {
        mentions::check_references(objects)?;
    }
    check_not_system(objects)
}

/// Refuses a change to the rows of a system catalog. It looks at every token, since rules, WITH and PL/pgSQL loops
/// all hold data-changing statements.
fn check_catalog_targets(tokens: Tokens) -> Result<()> {
    for (index, token) in tokens.iter().enumerate() {
        // A dozen tokens hold any verb and table name. The limit keeps repetitive text linear.
        if token.is_any("insert update delete merge")
            && let Some((name, _)) = shape::target(&tokens[index..tokens.len().min(index + 12)])
        {
            check_not_system(name)?;
        }
    }
    Ok(())
}

/// ALTER TABLE accepts a foreign table too, whose options can name a file or a program.
fn sets_file_options(tokens: Tokens) -> bool {
    tokens.windows(2).any(|pair| pair[0].depth == 0 && shape::starts_with(pair, "options ("))
        && tokens.iter().any(|token| token.is_any("filename program"))
}

fn check_extension(tokens: Tokens) -> Result<()> {
    let name = tokens.first().map(Token::value).unwrap_or_default();
    if name.ends_with("_fdw") || is_listed(FORBIDDEN_EXTENSIONS, &name) {
        return Err(Error::refused(format!(
            "{name} reaches files, other servers or an untrusted language. Ask a person to install it."
        )));
    }
    Ok(())
}

pub(super) fn check_not_system(names: Tokens) -> Result<()> {
    for (index, token) in names.iter().enumerate().filter(|(_, token)| token.is_name()) {
        let name = token.value();
        let qualified = index > 0 && names[index - 1].is(".");
        if is_listed(SYSTEM_SCHEMAS, &name) || (!qualified && is_listed(CATALOG_TABLES, &name)) {
            return Err(Error::refused(format!(
                "{name} belongs to the system catalogs, which no tool changes. Use DDL on your own objects."
            )));
        }
    }
    Ok(())
}

/// Names the statement by its first few words.
fn not_allowed(tokens: Tokens, words: usize) -> Error {
    let command: Vec<String> = tokens.iter().take(words).map(Token::shown).collect();
    Error::refused(format!(
        "{} is not allowed: the write tools run data changes and DDL inside one database. \
         Check the spelling, or ask a person to run it in psql.",
        command.join(" ")
    ))
}
