//! The server, its databases and schemas, and the role that we are.

use crate::db::Transaction;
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

pub fn identity(transaction: &mut Transaction) -> Result<Identity> {
    transaction.look_up_one(include_str!("identity.sql"), &[])
}

pub fn powers(transaction: &mut Transaction) -> Result<Powers> {
    transaction.look_up_one(include_str!("powers.sql"), &[])
}

pub fn databases(transaction: &mut Transaction) -> Result<Vec<Database>> {
    transaction.look_up(include_str!("databases.sql"), &[])
}

pub fn schemas(transaction: &mut Transaction) -> Result<Vec<Schema>> {
    transaction.look_up(include_str!("schemas.sql"), &[])
}

/// The quoted schema that an extension is installed in, if it is.
pub fn extension_schema(transaction: &mut Transaction, extension: &str) -> Result<Option<String>> {
    #[derive(Deserialize)]
    struct Row {
        schema: String,
    }
    Ok(transaction.look_up::<Row>(include_str!("extension.sql"), &[extension])?.pop().map(|row| row.schema))
}
