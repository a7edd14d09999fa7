//! The server's roles, with their attributes, settings and memberships.

use crate::db::{Batch, Transaction};
use crate::error::Result;
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Role {
    pub oid: u32,
    pub name: String,
    /// We logged in as it, or act as it.
    pub is_ours: bool,
    pub special_attributes: Vec<String>,
    /// This and the next are only fit to be compared.
    pub other_attributes: String,
    pub settings: Vec<String>,
    /// The roles that it is a direct member of, each with the options of that grant.
    pub memberships: Vec<(u32, String)>,
}

pub fn all(transaction: &mut Transaction) -> Result<Vec<Role>> {
    let mut batch = Batch::default();
    batch.look_up("roles", include_str!("roles.sql"), &[]);
    transaction.send(batch)?.rows("roles")
}
