//! The server, its databases and schemas, and the role that we are.

use crate::config::size;
use crate::db::{Answers, Batch, Session, Transaction};
use crate::error::Result;
use serde::Deserialize;

const DENIED: &str = "42501";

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
    /// What the role can do beyond reading and writing rows. Each text completes the sentence "It can …".
    #[serde(default)]
    pub beyond_data: Vec<String>,
    /// `pg_roles` is denied, so `beyond_data` may be incomplete.
    #[serde(default)]
    pub roles_hidden: bool,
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
    pub is_usable: bool,
}

#[derive(Deserialize)]
pub struct SchemaSummary {
    pub name: String,
    pub owner: String,
    pub comment: Option<String>,
    pub system: bool,
    pub is_usable: bool,
}

#[derive(Deserialize)]
pub struct ColumnNames {
    pub schema: String,
    pub name: String,
    pub columns: Vec<String>,
}

/// Begins a catalog read, and asks in the same round trip.
pub fn identity(session: &mut Session) -> Result<(Transaction<'_>, Identity)> {
    let ask = |batch: &mut Batch| batch.look_up("server", include_str!("identity.sql"), &[]);
    let (transaction, answers) = session.read_catalog(&ask)?;
    Ok((transaction, answers.row("server")?))
}

pub fn powers(transaction: &mut Transaction) -> Result<Powers> {
    #[derive(Deserialize)]
    struct PowersRow {
        value: Vec<String>,
    }
    let mut powers: Powers = transaction.look_up_one(include_str!("table_access.sql"), &[])?;
    match transaction.look_up_one::<PowersRow>(include_str!("powers.sql"), &[]) {
        Ok(row) => powers.beyond_data = row.value,
        Err(error) if error.sqlstate() == Some(DENIED) => {
            transaction.start_over()?;
            powers.roles_hidden = true;
        }
        Err(error) => return Err(error),
    }
    Ok(powers)
}

/// The names and values that ALTER ROLE has set. None if we may not read them.
pub fn role_settings(session: &mut Session, role: &str) -> Result<Option<Vec<(String, String)>>> {
    #[derive(Deserialize)]
    struct SettingRow {
        name: String,
        value: String,
    }
    match session.read_catalog(&|batch| batch.look_up("settings", include_str!("role_settings.sql"), &[role])) {
        Ok((_, answers)) => {
            Ok(Some(answers.rows::<SettingRow>("settings")?.into_iter().map(|row| (row.name, row.value)).collect()))
        }
        Err(error) if error.sqlstate() == Some(DENIED) => Ok(None),
        Err(error) => Err(error),
    }
}

/// The limit on temporary files that is in force in this transaction.
pub fn temp_limit_kb(transaction: &mut Transaction) -> Result<Option<u64>> {
    #[derive(Deserialize)]
    struct LimitRow {
        value: String,
    }
    let row: LimitRow = transaction.look_up_one("SELECT current_setting('temp_file_limit') AS value", &[])?;
    Ok(size::kilobytes(&row.value))
}

pub fn databases(transaction: &mut Transaction) -> Result<Vec<Database>> {
    let sql = include_str!("databases.sql");
    match transaction.look_up(&sql.replace("{size}", "pg_database_size(oid)"), &[]) {
        Err(error) if error.sqlstate() == Some(DENIED) => {
            transaction.start_over()?;
            transaction.look_up(&sql.replace("{size}", "NULL::int8"), &[])
        }
        outcome => outcome,
    }
}

/// The names of those that the role can connect to.
pub fn other_databases(transaction: &mut Transaction) -> Result<Vec<String>> {
    let sql = include_str!("databases.sql").replace("{size}", "NULL::int8");
    let all: Vec<Database> = transaction.tentatively(|transaction| transaction.look_up(&sql, &[]))?.unwrap_or_default();
    let others =
        all.into_iter().filter(|it| it.is_usable && it.accepts_connections && it.name != transaction.database());
    Ok(others.map(|database| database.name).collect())
}

pub fn column_names(transaction: &mut Transaction) -> Result<Vec<ColumnNames>> {
    transaction.look_up(include_str!("column_names.sql"), &[])
}

pub fn schemas(transaction: &mut Transaction) -> Result<Vec<SchemaSummary>> {
    transaction.look_up(include_str!("schemas.sql"), &[])
}

/// Like `schemas`, in a batch whose answers `read_schemas` takes.
pub fn ask_schemas(batch: &mut Batch) {
    batch.look_up("schemas", include_str!("schemas.sql"), &[]);
}

pub fn read_schemas(answers: &Answers) -> Result<Vec<SchemaSummary>> {
    answers.rows("schemas")
}

/// The quoted schema that an extension is installed in, if it is.
pub fn extension_schema(transaction: &mut Transaction, extension: &str) -> Result<Option<String>> {
    #[derive(Deserialize)]
    struct ExtensionRow {
        schema: String,
    }
    Ok(transaction.look_up::<ExtensionRow>(include_str!("extension.sql"), &[extension])?.pop().map(|row| row.schema))
}
