use super::{Call, Effect, Tool};
use crate::catalog::server;
use crate::db::Session;
use crate::error::Result;
use serde_json::{Value, json};

pub const TOOL: Tool = Tool {
    name: "pg_health",
    description: "Check the connection: server version, database, role, TLS and read-only mode.",
    effect: Effect::Reads,
    arguments: &[],
    handler,
};

fn handler(call: &Call, session: &mut Session) -> Result<Value> {
    let transaction = &mut session.read()?;
    let identity = server::identity(transaction)?;
    let facts = transaction.facts();
    Ok(json!({
        "version": format!("PostgreSQL {}", identity.version),
        "database": identity.database,
        "user": identity.user,
        "address": facts.endpoint.to_string(),
        "time": identity.time,
        "tls": facts.encrypted,
        "read_only": call.config.read_only,
        "superuser": identity.superuser,
        "standby": facts.standby,
        "pooler": facts.pooled,
    }))
}
