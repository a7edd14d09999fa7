use super::shared::servers;
use super::{Call, Effect, Tool};
use crate::catalog::server;
use crate::db::Session;
use crate::error::{Error, Result};
use serde_json::{Value, json};

pub const TOOL: Tool = Tool {
    name: "pg_health",
    description: "Check the connection: server version, database, role, TLS and read-only mode.",
    effect: Effect::Reads,
    arguments: &[],
    handler,
};

fn handler(call: &Call, session: &mut Session) -> Result<Value> {
    if call.is_for_one_server {
        return health(session);
    }
    let answers = servers::ask_each(call.targets.all(), session, |_| {
        let database = call.arguments.text("database").map(str::to_owned);
        move |session: &mut Session| {
            if !session.config().lists_tool(TOOL.name) {
                return Err(Error::refused("pg_health is not among its PG_TOOLS"));
            }
            if let Some(database) = database {
                session.use_database(&database);
            }
            health(session)
        }
    });
    let mut servers = Vec::new();
    for (target, answer) in call.targets.all().iter().zip(answers) {
        let mut server = answer.unwrap_or_else(|error| error.with("read_only", target.config.read_only).into_json());
        if let Value::Object(members) = &mut server {
            members.shift_insert(0, "server".into(), target.name.as_str().into());
        }
        servers.push(server);
    }
    Ok(json!({"servers": servers}))
}

fn health(session: &mut Session) -> Result<Value> {
    let read_only = !super::can_write(&session.config());
    let (transaction, identity) = server::identity(session)?;
    let facts = transaction.facts();
    Ok(json!({
        "version": format!("PostgreSQL {}", identity.version),
        "database": identity.database,
        "user": identity.user,
        "address": facts.endpoint.to_string(),
        "time": identity.time,
        "tls": facts.encrypted,
        "read_only": read_only,
        "superuser": identity.superuser,
        "standby": facts.standby,
        "pooler": facts.pooled,
    }))
}
