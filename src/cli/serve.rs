//! The default command: serve MCP on stdin and stdout.

use super::signals;
use crate::db::Pools;
use crate::mcp::{Dispatcher, McpServer};
use crate::target::Targets;
use std::io::IsTerminal;
use std::sync::Arc;

pub fn run(targets: &Arc<Targets>) -> u8 {
    // Of several servers, most are not used in any one conversation.
    if !targets.are_several() {
        targets.first().pools.start_probe();
    }
    Pools::start_evictor(targets.all().iter().map(|target| target.pools.clone()).collect());
    if std::io::stdin().is_terminal() {
        log::info!("Waiting for MCP messages on stdin. To try it by hand, run `mcp-postgresql check`");
    }
    let server = McpServer::new(Dispatcher { targets: targets.clone() }, std::io::stdout());
    let stoppable = server.clone();
    signals::on_stop(move |status| stoppable.stop(status));
    if cfg!(windows) && !std::io::stdout().is_terminal() {
        server.probe_output();
    }
    server.run(std::io::stdin())
}
