//! The default command: serve MCP on stdin and stdout.

use super::signals;
use crate::db::Pools;
use crate::decoding;
use crate::mcp::{Dispatcher, McpServer};
use crate::target::Targets;
use std::io::IsTerminal;
use std::sync::Arc;
use std::time::Duration;

/// Undo files hold users' rows, so they are deleted when they expire even if no write follows.
const PRUNE_EVERY: Duration = Duration::from_secs(60);

pub fn run(targets: &Arc<Targets>) -> u8 {
    // A single server is connected to in advance. With several, most would go unused, so each waits for its first call.
    if !targets.are_several() {
        targets.first().pools.start_probe();
    }
    Pools::start_evictor(targets.all().iter().map(|target| target.pools.clone()).collect());
    let pruned = targets.clone();
    std::thread::spawn(move || {
        loop {
            pruned.all().iter().for_each(|target| target.writes.files.prune());
            std::thread::sleep(PRUNE_EVERY);
        }
    });
    if std::io::stdin().is_terminal() {
        log::info!("Waiting for MCP messages on stdin. To try it by hand, run `mcp-postgresql check`");
    }
    let server = McpServer::new(Dispatcher { targets: targets.clone() }, std::io::stdout());
    let stoppable = server.clone();
    signals::on_stop(move |status| stoppable.stop(status));
    if cfg!(windows) && !std::io::stdout().is_terminal() {
        server.probe_output();
    }
    server.run(decoding::reader(std::io::stdin()))
}
