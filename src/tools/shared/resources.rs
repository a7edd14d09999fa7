//! Tables as MCP resources, whose content is what `pg_describe_table` gives.

use super::call::ToolResult;
use super::servers;
use crate::catalog::relations::{Relation, Relations};
use crate::db::Session;
use crate::error::{Error, Result};
use crate::rows::cut;
use crate::secrets::recognition::shapes;
use crate::target::{Target, Targets};
use crate::tools::{describe_table, health};
use crate::write::Caller;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::json;

const PAGE_SIZE: usize = 100;
/// What RFC 6570's simple expansion encodes.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub struct Resource {
    pub uri: String,
    pub name: String,
    pub description: String,
}

pub fn uri_template(targets: &Targets) -> &'static str {
    if targets.are_several() { "pg://{server}/{database}/{schema}/{table}" } else { "pg://{database}/{schema}/{table}" }
}

/// One page, and the cursor of the next. A cursor is the last URI, so changes between pages skip nothing.
pub fn list(session: &mut Session, targets: &Targets, cursor: Option<&str>) -> Result<(Vec<Resource>, Option<String>)> {
    let bad_cursor = || Error::arguments("The cursor is not one of ours. Start again without it.");
    let after = cursor.map(|cursor| parse(cursor).ok_or_else(bad_cursor)).transpose()?.unwrap_or_default();
    let (mut page, later): (_, &[Target]) = match (targets.are_several(), &after[..]) {
        (false, []) => (tables(session, None, None)?, &[]),
        (false, [_, schema, table]) => (tables(session, None, Some(&(schema.clone(), table.clone())))?, &[]),
        (true, []) => (Vec::new(), targets.all()),
        (true, [server, rest @ ..]) => {
            let index = targets.names().iter().position(|name| name == server).ok_or_else(bad_cursor)?;
            let page = match rest {
                [] => Vec::new(),
                [_, schema, table] => {
                    tables_of(&targets.all()[index..=index], session, Some((schema.clone(), table.clone())))
                }
                _ => return Err(bad_cursor()),
            };
            (page, &targets.all()[index + 1..])
        }
        _ => return Err(bad_cursor()),
    };
    if page.len() <= PAGE_SIZE {
        page.extend(tables_of(later, session, None));
    }
    let next = (page.len() > PAGE_SIZE).then(|| page[PAGE_SIZE - 1].uri.clone());
    page.truncate(PAGE_SIZE);
    Ok((page, next))
}

/// None if the URI does not fit the template.
pub fn read(uri: &str, session: &mut Session, targets: &Targets, caller: &dyn Caller) -> Option<ToolResult> {
    let (tool, arguments) = match &parse(uri)?[..] {
        [server] if targets.are_several() => (&health::TOOL, json!({"server": server})),
        [database, schema, table] if targets.implied().is_some() => {
            (&describe_table::TOOL, json!({"database": database, "schema": schema, "table": table}))
        }
        [server, database, schema, table] if targets.find(server).is_ok() => {
            (&describe_table::TOOL, json!({"server": server, "database": database, "schema": schema, "table": table}))
        }
        _ => return None,
    };
    Some(tool.run(&arguments, session, targets, caller))
}

/// A server that does not answer is listed as a resource itself, so that the reader sees why its tables are missing.
fn tables_of(targets: &[Target], session: &Session, after: Option<(String, String)>) -> Vec<Resource> {
    let answers = servers::ask_each(targets, session, |target| {
        let (server, after) = (target.name.clone(), after.clone());
        move |session: &mut Session| tables(session, Some(&server), after.as_ref())
    });
    let mut resources = Vec::new();
    for (Target { name, .. }, answer) in targets.iter().zip(answers) {
        resources.extend(answer.unwrap_or_else(|error| {
            let description = description(&format!("Its tables are not listed. {}", error.message));
            vec![Resource { uri: format!("pg://{name}"), name: name.clone(), description }]
        }));
    }
    resources
}

/// The tables after this schema and name: one more than a page holds, if there are that many.
fn tables(session: &mut Session, server: Option<&str>, after: Option<&(String, String)>) -> Result<Vec<Resource>> {
    if !session.config().lists_tool(describe_table::TOOL.name) {
        return Ok(Vec::new());
    }
    let relations = Relations::load(&mut session.read_catalog(&|_| ())?.0)?.list;
    let start = after
        .map_or(0, |(schema, name)| relations.partition_point(|each| (&each.schema, &each.name) <= (schema, name)));
    let resource = |table: &Relation| {
        let parts = server.into_iter().chain([session.database(), &table.schema, &table.name]);
        let parts: Vec<String> = parts.map(|part| utf8_percent_encode(part, RESERVED).to_string()).collect();
        Resource {
            uri: format!("pg://{}", parts.join("/")),
            name: server.map_or_else(|| table.sql_name(), |server| format!("{server}: {}", table.sql_name())),
            description: description(table.comment.as_deref().unwrap_or(table.kind_name())),
        }
    };
    Ok(relations[start..].iter().take(PAGE_SIZE + 1).map(resource).collect())
}

fn description(text: &str) -> String {
    cut(&shapes::mask(text), 200)
}

fn parse(uri: &str) -> Option<Vec<String>> {
    let decode = |part| Some(percent_decode_str(part).decode_utf8().ok().filter(|part| !part.is_empty())?.into_owned());
    uri.strip_prefix("pg://")?.split('/').map(decode).collect()
}
