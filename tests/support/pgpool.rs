//! Pgpool in front of a primary and its standby, sending every read that it can to the standby.

use super::client::Launch;
use super::cluster::Cluster;
use super::scratch::Scratch;
use super::{eventually, free_port, signal};
use std::process::{Child, Stdio};

pub struct Pgpool {
    pub port: u16,
    process: Child,
    _scratch: Scratch,
}

impl Pgpool {
    /// `settings` are lines for pgpool.conf.
    pub fn start(primary: &Cluster, standby: &Cluster, settings: &str) -> Self {
        let (scratch, port) = (Scratch::new(), free_port());
        let directory = scratch.path.display();
        let config = format!(
            "backend_clustering_mode = 'streaming_replication'\nlisten_addresses = '127.0.0.1'\nport = {port}\n\
             pcp_listen_addresses = ''\npcp_port = {}\nsocket_dir = '{directory}'\npcp_socket_dir = '{directory}'\n\
             unix_socket_directories = '{directory}'\nwd_ipc_socket_dir = '{directory}'\n\
             logdir = '{directory}'\npid_file_name = '{directory}/pgpool.pid'\npool_passwd = ''\n\
             backend_hostname0 = '127.0.0.1'\nbackend_port0 = {}\nbackend_weight0 = 0\nbackend_flag0 = 'ALWAYS_PRIMARY'\n\
             backend_hostname1 = '127.0.0.1'\nbackend_port1 = {}\nbackend_weight1 = 1\n\
             load_balance_mode = on\nnum_init_children = 4\nsr_check_period = 0\n{settings}\n",
            free_port(),
            primary.port,
            standby.port,
        );
        let mut command = scratch.command("pgpool");
        command.env("PATH", format!("{}:/usr/sbin", std::env::var("PATH").unwrap())).stderr(Stdio::null());
        command.args(["-n", "-f", &scratch.write("pgpool.conf", config), "-F", &scratch.write("pcp.conf", "")]);
        let process = command.spawn().expect("pgpool is not installed; scripts/test installs it");
        eventually("Pgpool listens", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
        Self { port, process, _scratch: scratch }
    }

    pub fn launch(&self) -> Launch {
        Launch::new(self.port)
    }
}

impl Drop for Pgpool {
    fn drop(&mut self) {
        // Unlike a kill, this lets it end its children.
        signal(self.process.id(), "QUIT");
        let _ = self.process.wait();
    }
}
