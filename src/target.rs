//! The servers that we can be asked to work on: for each its settings, its connections, and what its calls have left.

use crate::audit::AuditFile;
use crate::config::settings::{SETTINGS, Setting};
use crate::config::{Config, DEFAULT_SERVER, normalized};
use crate::db::{Pools, Session};
use crate::error::{Error, Result};
use crate::paging::Paging;
use crate::watch::Watch;
use crate::write::WriteMemory;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub struct Target {
    pub name: String,
    pub config: Arc<Config>,
    pub pools: Arc<Pools>,
    pub writes: WriteMemory,
    pub paging: Paging,
    pub audit: Option<Arc<AuditFile>>,
    is_last_call: AtomicBool,
}

/// Never empty.
pub struct Targets(Vec<Target>);

impl Targets {
    /// It connects to nothing yet. The error names the setting at fault.
    pub fn new(servers: Vec<Config>) -> std::result::Result<Self, String> {
        servers.into_iter().map(Target::new).collect::<std::result::Result<_, _>>().map(Self)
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
        self.0.iter().find(|target| target.name == normalized(name)).ok_or_else(|| {
            Error::arguments(format!("No server is named {}. Nothing was run.", crate::rows::cut(name, 64)))
                .hint(format!("The servers are: {}.", self.names().join(", ")))
        })
    }

    /// The server for a read that names none. Among several that is never a guess: it is `default`, or none.
    pub fn implied(&self) -> Option<&Target> {
        Some(self.first()).filter(|first| !self.are_several() || !first.is_named())
    }

    pub fn names(&self) -> Vec<&str> {
        self.0.iter().map(|target| target.name.as_str()).collect()
    }
}

impl Target {
    fn new(config: Config) -> std::result::Result<Self, String> {
        let audit = config.audit_file.as_ref().map(AuditFile::open).transpose();
        let audit = audit
            .map_err(|error| {
                config.sources.invalid("PG_AUDIT_FILE", &format!("a file that can be opened for appending: {error}"))
            })?
            .map(|audit| Arc::new(audit.masking(config.masks.mask.clone())));
        let config = Arc::new(config);
        Ok(Self {
            name: config.name().to_owned(),
            pools: Pools::new(config.clone()),
            writes: WriteMemory::new(&config),
            config,
            paging: Paging::default(),
            audit,
            is_last_call: AtomicBool::new(false),
        })
    }

    /// The process ends after this call, so it can keep nothing in memory for another.
    pub fn expect_no_more_calls(&self) {
        self.is_last_call.store(true, Ordering::Relaxed);
    }

    pub fn is_last_call(&self) -> bool {
        self.is_last_call.load(Ordering::Relaxed)
    }

    pub fn is_named(&self) -> bool {
        self.name != DEFAULT_SERVER
    }

    /// Errors name a setting without its server, and the unnamed one may not reach this server.
    pub fn with_own_settings(&self, error: Error) -> Error {
        let names_setting = |setting: &Setting| error.to_string().contains(setting.variable);
        // A comparison's error may be from its other side, which is labelled `server/database`.
        let side = error.fields.get("side").and_then(|side| side.as_str()?.split_once('/'));
        let is_anothers = side.is_some_and(|(server, _)| server != self.name);
        if !self.is_named() || is_anothers || !SETTINGS.iter().any(names_setting) {
            return error;
        }
        let hint = error.fields.get("hint").and_then(|hint| hint.as_str()).unwrap_or_default();
        let hint = format!("{hint} This server's settings end in __{}.", self.name.to_ascii_uppercase());
        error.hint(hint.trim_start())
    }

    pub fn session(&self, watch: Arc<Watch>) -> Session {
        Session::new(&self.pools, watch)
    }

    /// For a call that reads in two places. Both sessions can be open at once, on one thread or on two.
    pub fn session_beside(&self, first: &Session) -> Session {
        self.session(first.watch().branch())
    }
}
