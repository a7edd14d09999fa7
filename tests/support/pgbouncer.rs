//! PgBouncer in transaction mode, in front of one database.

use super::client::Launch;
use super::cluster::Database;
use super::scratch::Scratch;
use super::{eventually, free_port};
use std::process::{Child, Stdio};

pub struct PgBouncer {
    pub port: u16,
    process: Child,
    scratch: Scratch,
}

impl PgBouncer {
    /// `options` follow the database's address in the configuration, as in `pool_size=1`.
    pub fn start(database: &Database, options: &str) -> Self {
        Self::start_through(database.cluster.port, database, options)
    }

    /// Reaches the database at another port, such as a relay's.
    pub fn start_through(server_port: u16, database: &Database, options: &str) -> Self {
        let (scratch, port) = (Scratch::new(), free_port());
        let users = scratch.write("users", "\"postgres\" \"\"\n");
        let config = format!(
            "[databases]\npostgres = host=127.0.0.1 port={server_port} dbname={} {options}\n\
             [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\npool_mode = transaction\n\
             auth_type = trust\nauth_file = {users}\npidfile = pgbouncer.pid\n\
             server_tls_sslmode = disable\nserver_login_retry = 1\n",
            database.name
        );
        let path = format!("{}:/usr/sbin", std::env::var("PATH").unwrap());
        let mut command = scratch.command("pgbouncer");
        command.env("PATH", path).arg(scratch.write("pgbouncer.ini", config)).stderr(Stdio::null());
        let process = command.spawn().expect("pgbouncer is not installed; scripts/test installs it");
        eventually("PgBouncer listens", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
        Self { port, process, scratch }
    }

    pub fn launch(&self) -> Launch {
        Launch::new(self.port)
    }
}

impl Drop for PgBouncer {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(self.scratch.file("pgbouncer.pid"));
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
