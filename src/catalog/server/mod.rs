//! The server, its databases and schemas, and the role that we are.

use crate::db::Session;
use crate::error::Result;
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Identity {
    pub version: String,
    pub database: String,
    pub user: String,
    pub time: String,
    pub superuser: bool,
}

#[derive(Deserialize)]
pub struct Powers {
    /// Each completes "It can …".
    pub beyond_data: Vec<String>,
    pub tables: u64,
    pub readable: u64,
    pub writable: u64,
}

#[derive(Deserialize)]
pub struct Database {
    pub name: String,
    pub owner: String,
    pub bytes: Option<i64>,
    pub accepts_connections: bool,
}

#[derive(Deserialize)]
pub struct Schema {
    pub name: String,
    pub owner: String,
    pub comment: Option<String>,
    pub system: bool,
}

pub fn identity(session: &mut Session) -> Result<Identity> {
    session.look_up_one(include_str!("identity.sql"), &[])
}

pub fn powers(session: &mut Session) -> Result<Powers> {
    session.look_up_one(include_str!("powers.sql"), &[])
}

pub fn databases(session: &mut Session) -> Result<Vec<Database>> {
    session.look_up(include_str!("databases.sql"), &[])
}

pub fn schemas(session: &mut Session) -> Result<Vec<Schema>> {
    session.look_up(include_str!("schemas.sql"), &[])
}

/// The quoted schema that an extension is installed in, if it is.
pub fn extension_schema(session: &mut Session, extension: &str) -> Result<Option<String>> {
    #[derive(Deserialize)]
    struct Row {
        schema: String,
    }
    Ok(session.look_up::<Row>(include_str!("extension.sql"), &[extension])?.pop().map(|row| row.schema))
}
