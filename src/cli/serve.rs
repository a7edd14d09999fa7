//! The default command: serve MCP on stdin and stdout.

use super::signals;
use crate::config::Config;
use crate::db::Pools;
use crate::mcp::{Dispatcher, McpServer};
use std::io::IsTerminal;
use std::sync::Arc;

pub fn run(config: Arc<Config>, pools: &Arc<Pools>) -> u8 {
    pools.start_probe();
    pools.start_evictor();
    if std::io::stdin().is_terminal() {
        log::info!("Waiting for MCP messages on stdin. To try it by hand, run `mcp-postgresql check`");
    }
    let server = McpServer::new(Dispatcher { config, pools: pools.clone() }, std::io::stdout());
    let stoppable = server.clone();
    signals::on_stop(move |status| stoppable.stop(status));
    server.run(std::io::stdin())
}
