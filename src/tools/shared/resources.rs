//! Tables as MCP resources, whose content is what `pg_describe_table` gives.

use super::call::Outcome;
use crate::catalog::relations::Relations;
use crate::db::Session;
use crate::error::{Error, Result};
use crate::secrets::shapes;
use crate::target::Targets;
use crate::tools::describe_table;
use crate::write::Caller;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::json;

pub const URI_TEMPLATE: &str = "pg://{database}/{schema}/{table}";

const PAGE_SIZE: usize = 100;
/// What RFC 6570's simple expansion encodes.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub struct Resource {
    pub uri: String,
    pub name: String,
    pub description: String,
}

/// One page, and the cursor of the next. A cursor is the last URI, so changes between pages skip nothing.
pub fn list(session: &mut Session, cursor: Option<&str>) -> Result<(Vec<Resource>, Option<String>)> {
    let after = cursor
        .map(|cursor| {
            parse(cursor).ok_or_else(|| Error::arguments("The cursor is not one of ours. Start again without it."))
        })
        .transpose()?;
    let relations = Relations::load(&mut session.read_catalog(&|_| ())?.0)?.list;
    let start = after.map_or(0, |[_, schema, table]| {
        relations.partition_point(|each| (&each.schema, &each.name) <= (&schema, &table))
    });
    let resource = |table: &crate::catalog::relations::Relation| {
        let parts = [session.database(), &table.schema, &table.name]
            .map(|part| utf8_percent_encode(part, RESERVED).to_string());
        Resource {
            uri: format!("pg://{}", parts.join("/")),
            name: table.sql_name(),
            description: crate::rows::cut(&shapes::mask(table.comment.as_deref().unwrap_or(table.kind_name())), 200),
        }
    };
    let page: Vec<Resource> = relations[start..].iter().take(PAGE_SIZE).map(resource).collect();
    let next = page.last().filter(|_| start + PAGE_SIZE < relations.len()).map(|last| last.uri.clone());
    Ok((page, next))
}

/// None if the URI does not fit the template.
pub fn read(uri: &str, session: &mut Session, targets: &Targets, caller: &dyn Caller) -> Option<Outcome> {
    let [database, schema, table] = parse(uri)?;
    let arguments = json!({"database": database, "schema": schema, "table": table});
    Some(describe_table::TOOL.run(&arguments, session, targets, caller))
}

fn parse(uri: &str) -> Option<[String; 3]> {
    let decode = |part| Some(percent_decode_str(part).decode_utf8().ok().filter(|part| !part.is_empty())?.into_owned());
    uri.strip_prefix("pg://")?.split('/').map(decode).collect::<Option<Vec<_>>>()?.try_into().ok()
}
