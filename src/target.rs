//! A server that we can be asked to work on: its settings, its connections, and what its calls have left.

use crate::audit::AuditFile;
use crate::config::Config;
use crate::db::{Pools, Session};
use crate::paging::Paging;
use crate::watch::Watch;
use crate::write::WriteMemory;
use std::sync::Arc;

pub struct Target {
    pub name: String,
    pub config: Arc<Config>,
    pub pools: Arc<Pools>,
    pub writes: WriteMemory,
    pub paging: Paging,
    pub audit: Option<Arc<AuditFile>>,
}

impl Target {
    /// It connects to nothing yet. The error names the setting at fault.
    pub fn new(name: &str, config: Config) -> Result<Self, String> {
        let audit = config.audit_file.as_ref().map(AuditFile::open).transpose();
        let audit =
            audit.map_err(|error| format!("PG_AUDIT_FILE cannot be opened for appending: {error}"))?.map(Arc::new);
        let config = Arc::new(config);
        Ok(Self {
            name: name.to_owned(),
            pools: Pools::new(config.clone()),
            config,
            writes: WriteMemory::default(),
            paging: Paging::default(),
            audit,
        })
    }

    pub fn session(&self, watch: Arc<Watch>) -> Session {
        Session::new(&self.pools, watch)
    }
}
