//! Windows' `ssh` cannot forward a private socket, so the user is told how to forward a port.

use crate::config::Endpoint;
use crate::error::{Error, Result};
use rustls::ClientConfig;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

pub enum Tunnel {}

pub enum Relay {}

impl Tunnel {
    pub fn open(destination: &str, endpoint: &Endpoint, _limit: Option<Duration>) -> Result<Self> {
        Err(Error::connection(
            "PG_SSH is not supported on Windows",
            format!(
                "Keep this running: ssh -N -L 127.0.0.1:6543:[{}]:{} {destination}. Then unset PG_SSH, and connect \
                 to port 6543 with hostaddr=127.0.0.1 in PG_URL.",
                endpoint.dialled_name(),
                endpoint.port
            ),
        ))
    }
}

impl Relay {
    pub fn start(tunnel: &Tunnel, _: &str, _: &postgres::Config, _: Arc<ClientConfig>) -> std::io::Result<Self> {
        match *tunnel {}
    }

    pub fn directory(&self) -> &Path {
        match *self {}
    }

    pub fn failure(&self) -> Option<String> {
        match *self {}
    }
}
