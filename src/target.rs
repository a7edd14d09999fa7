//! The servers that we can be asked to work on: for each its settings, its connections, and what its calls have left.

use crate::audit::AuditFile;
use crate::config::Config;
use crate::db::{Pools, Session};
use crate::error::{Error, Result};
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

/// Never empty.
pub struct Targets(Vec<Target>);

impl Targets {
    pub fn new(targets: Vec<Target>) -> Self {
        Self(targets)
    }

    pub fn all(&self) -> &[Target] {
        &self.0
    }

    pub fn first(&self) -> &Target {
        &self.0[0]
    }

    pub fn are_several(&self) -> bool {
        self.0.len() > 1
    }

    pub fn find(&self, name: &str) -> Result<&Target> {
        self.0.iter().find(|target| target.name.eq_ignore_ascii_case(name.trim())).ok_or_else(|| {
            Error::arguments(format!("No server is named {}. Nothing was run.", crate::rows::cut(name, 64)))
                .hint(format!("The servers are: {}.", self.names().join(", ")))
        })
    }

    pub fn names(&self) -> Vec<&str> {
        self.0.iter().map(|target| target.name.as_str()).collect()
    }
}

impl Target {
    /// It connects to nothing yet. The error names the setting at fault.
    pub fn new(name: &str, config: Config) -> std::result::Result<Self, String> {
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

    /// For a call that reads in two places. Both sessions can be open at once, on one thread or on two.
    pub fn session_beside(&self, first: &Session) -> Session {
        self.session(first.watch().branch())
    }
}
