//! Asks the person before a destructive write, where the client can.

use super::Call;
use crate::analysis::diagnosis::readable_bytes;
use crate::catalog::relations;
use crate::db::Session;
use crate::error::{Error, Kind, Result};
use crate::rows::cut;
use crate::sql::guard::Statement;

const SHOWN_SQL_CHARS: usize = 1000;
const MAX_SIZED_TABLES: usize = 10;
/// Small tables are counted, since their estimates are often missing.
const COUNTED_BYTES: i64 = 8 << 20;

/// Each statement comes with the text that the caller gave.
pub fn destruction(call: &mut Call, statements: &[(&str, &Statement)]) -> Result<()> {
    let destructive: Vec<_> =
        statements.iter().filter(|(_, statement)| !statement.traits.destroys.is_empty()).collect();
    if destructive.is_empty() || !call.config.confirm_destructive || !call.client.can_ask() {
        return Ok(());
    }
    let mut question = format!("Allow this in database {}?", call.session.database());
    let mut sized = 0..MAX_SIZED_TABLES;
    for (sql, statement) in destructive {
        question += &format!("\n\n{}", cut(sql.trim(), SHOWN_SQL_CHARS));
        for destruction in &statement.traits.destroys {
            let mut tables = Vec::new();
            for name in &destruction.tables {
                let size = if sized.next().is_some() { size(call.session, name)? } else { None };
                tables.push(name.join(".") + &size.map(|size| format!(" ({size})")).unwrap_or_default());
            }
            question += &format!(
                "\n- {}{}{}",
                destruction.action,
                if tables.is_empty() { "" } else { ": " },
                tables.join(", ")
            );
        }
    }
    // The person may take hours, and no lock or transaction waits for them.
    call.session.release();
    if call.client.confirm(&question) {
        return Ok(());
    }
    Err(Error::new(Kind::Declined, "The person did not confirm this write, so nothing was run")
        .hint("Do not retry or work around it; ask them what they want."))
}

/// None for a table that does not exist yet, or that is locked or closed to this role.
fn size(session: &mut Session, name: &[String]) -> Result<Option<String>> {
    let Some(table) = relations::find_dotted(session, name)?.filter(|table| "rpm".contains(table.kind)) else {
        return Ok(None);
    };
    let described = relations::size(session, &table).and_then(|size| {
        let bytes = size.bytes.unwrap_or(0);
        let rows = match size.estimated_rows {
            _ if bytes <= COUNTED_BYTES => relations::count_rows(session, &table)?.to_string(),
            estimate => format!("about {}", estimate.unwrap_or(0)),
        };
        Ok(format!("{rows} rows, {}", readable_bytes(bytes)))
    });
    if described.is_err() {
        session.release();
    }
    Ok(described.ok())
}
