//! Reaches a server through the system's `ssh`, by way of Unix sockets in a private directory.

mod process;
mod relay;

pub use relay::Relay;

use crate::config::Endpoint;
use crate::error::{Error, Result};
use crate::lock::lock;
use process::Ssh;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// Each has a lock of its own, so that a slow bastion holds up no other.
type Slot = Arc<Mutex<Option<Arc<Ssh>>>>;

/// By destination and far end.
static RUNNING: Mutex<BTreeMap<(String, String), Slot>> = Mutex::new(BTreeMap::new());

pub struct Tunnel(Arc<Ssh>);

impl Tunnel {
    /// Starts `ssh`, unless one is running for this endpoint.
    pub fn open(destination: &str, endpoint: &Endpoint, limit: Option<Duration>) -> Result<Self> {
        let far_end = far_end(endpoint);
        let slot = lock(&RUNNING).entry((destination.to_owned(), far_end.clone())).or_default().clone();
        let mut slot = lock(&slot);
        let ssh = match slot.take().filter(|ssh| ssh.is_running()) {
            Some(ssh) => ssh,
            None => Arc::new(Ssh::start(destination, &far_end, limit).map_err(|cause| {
                Error::connection(
                    format!("Cannot connect to {endpoint}: {cause}"),
                    format!(
                        "Check PG_SSH. `ssh {destination}` must work without a question: accept its host key in a \
                         terminal, and give a key's passphrase to an agent that SSH_AUTH_SOCK names."
                    ),
                )
            })?),
        };
        *slot = Some(ssh.clone());
        Ok(Self(ssh))
    }
}

/// As `ssh -L` takes it. The brackets keep a colon from ending the field.
fn far_end(endpoint: &Endpoint) -> String {
    match endpoint.is_socket() {
        true => format!("[{}]", endpoint.socket_path()),
        false => format!("[{}]:{}", endpoint.dialled_name(), endpoint.port),
    }
}
