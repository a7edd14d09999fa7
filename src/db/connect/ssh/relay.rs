//! Stands between the driver and a tunnel's socket, and adds TLS, which the driver refuses on a Unix socket.

use super::Tunnel;
use super::process::Ssh;
use crate::lock::lock;
use postgres::config::{SslMode, SslNegotiation};
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection};
use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use tempfile::TempDir;

const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f];
/// The most that one TLS record holds.
const CHUNK_BYTES: usize = 16 * 1024;

/// Serves one connection, and the cancel requests for it, until it is dropped.
pub struct Relay {
    route: Arc<Route>,
    socket: PathBuf,
    directory: TempDir,
}

struct Route {
    ssh: Arc<Ssh>,
    host: String,
    mode: SslMode,
    is_direct: bool,
    tls: Arc<ClientConfig>,
    tls_failure: Mutex<Option<String>>,
    is_closed: Mutex<bool>,
}

impl Relay {
    /// Encrypts as `config` asks. The driver must then dial `directory`, with the same port and no TLS.
    pub fn start(tunnel: &Tunnel, host: &str, config: &postgres::Config, tls: Arc<ClientConfig>) -> io::Result<Self> {
        tunnel.0.forget_messages();
        let directory = tunnel.0.new_subdirectory()?;
        let socket = directory.path().join(format!(".s.PGSQL.{}", config.get_ports()[0]));
        let listener = UnixListener::bind(&socket)?;
        let route = Arc::new(Route {
            ssh: tunnel.0.clone(),
            host: host.to_owned(),
            mode: config.get_ssl_mode(),
            is_direct: config.get_ssl_negotiation() == SslNegotiation::Direct,
            tls,
            tls_failure: Mutex::default(),
            is_closed: Mutex::default(),
        });
        let relay = Self { route: route.clone(), socket, directory };
        std::thread::spawn(move || {
            for driver in listener.incoming().map_while(Result::ok).take_while(|_| !*lock(&route.is_closed)) {
                let route = route.clone();
                std::thread::spawn(move || route.serve(&driver));
            }
        });
        Ok(relay)
    }

    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    /// Why the connection closed, which the driver cannot see.
    pub fn failure(&self) -> Option<String> {
        let tls_failure = lock(&self.route.tls_failure).clone();
        tls_failure
            .map(|cause| format!("error performing TLS handshake: {cause}"))
            .or_else(|| self.route.ssh.complaint())
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        *lock(&self.route.is_closed) = true;
        // This wakes the listening thread.
        let _ = UnixStream::connect(&self.socket);
    }
}

impl Route {
    fn serve(&self, driver: &UnixStream) -> io::Result<()> {
        let server = UnixStream::connect(self.ssh.socket())?;
        let tls = self.negotiate(&server).inspect_err(|error| self.note(error))?.map(Mutex::new);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let _ = pass_on(driver, &server, tls.as_ref(), encrypt);
                let _ = server.shutdown(Shutdown::Write);
            });
            let _ = pass_on(&server, driver, tls.as_ref(), decrypt).inspect_err(|error| self.note(error));
            let _ = server.shutdown(Shutdown::Both);
            driver.shutdown(Shutdown::Both)
        })
    }

    fn note(&self, error: &io::Error) {
        if error.kind() == ErrorKind::InvalidData {
            *lock(&self.tls_failure) = Some(error.to_string());
        }
    }

    fn negotiate(&self, mut server: &UnixStream) -> io::Result<Option<ClientConnection>> {
        if self.mode == SslMode::Disable {
            return Ok(None);
        }
        if !self.is_direct {
            // Only one byte is read, so that nothing sent before the handshake can pass for encrypted.
            let mut answer = [0];
            server.write_all(&SSL_REQUEST)?;
            server.read_exact(&mut answer)?;
            match (&answer, self.mode) {
                (b"S", _) => {}
                (_, SslMode::Prefer) => return Ok(None),
                _ => return Err(tls_error("server does not support TLS")),
            }
        }
        let name = ServerName::try_from(self.host.clone()).map_err(tls_error)?;
        let mut tls = ClientConnection::new(self.tls.clone(), name).map_err(tls_error)?;
        while tls.is_handshaking() {
            tls.complete_io(&mut server)?;
        }
        Ok(Some(tls))
    }
}

/// The lock is never held while waiting for a socket, so one direction cannot block the other.
fn pass_on(
    mut from: &UnixStream,
    mut to: &UnixStream,
    tls: Option<&Mutex<ClientConnection>>,
    convert: fn(&mut ClientConnection, &[u8]) -> io::Result<Vec<u8>>,
) -> io::Result<()> {
    let mut chunk = [0; CHUNK_BYTES];
    loop {
        match (from.read(&mut chunk), tls) {
            (Ok(0), _) => return Ok(()),
            (Ok(length), None) => to.write_all(&chunk[..length])?,
            (Ok(length), Some(tls)) => {
                let converted = convert(&mut lock(tls), &chunk[..length])?;
                to.write_all(&converted)?;
            }
            (Err(error), _) if error.kind() == ErrorKind::Interrupted => {}
            (Err(error), _) => return Err(error),
        }
    }
}

fn encrypt(tls: &mut ClientConnection, plain: &[u8]) -> io::Result<Vec<u8>> {
    let mut records = Vec::new();
    tls.writer().write_all(plain)?;
    while tls.wants_write() {
        tls.write_tls(&mut records)?;
    }
    Ok(records)
}

fn decrypt(tls: &mut ClientConnection, mut records: &[u8]) -> io::Result<Vec<u8>> {
    let mut plain = Vec::new();
    while !records.is_empty() && tls.read_tls(&mut records)? > 0 {
        let (state, start) = (tls.process_new_packets().map_err(tls_error)?, plain.len());
        plain.resize(start + state.plaintext_bytes_to_read(), 0);
        tls.reader().read_exact(&mut plain[start..])?;
    }
    Ok(plain)
}

fn tls_error(cause: impl ToString) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, cause.to_string())
}
