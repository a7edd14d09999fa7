//! Notices Ctrl-C and Ctrl-Break. A closed stdout shows only on a write: see `McpServer::probe_output`.

use signal_hook::consts::{SIGBREAK, SIGINT};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// Returns a function that waits for either key. It polls, since a safe handler can do no more than set a flag.
pub fn listen() -> std::io::Result<impl FnOnce() -> i32> {
    let is_pressed = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGBREAK] {
        signal_hook::flag::register(signal, is_pressed.clone())?;
    }
    Ok(move || {
        while !is_pressed.load(Ordering::Relaxed) {
            std::thread::sleep(crate::watch::TICK);
        }
        SIGINT
    })
}
