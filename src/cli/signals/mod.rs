//! Notices that the process is asked to stop.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

/// Calls `stop` with the conventional exit status. If the process is still running soon afterwards, this ends it.
pub fn on_stop(stop: impl FnOnce(u8) + Send + 'static) {
    let Ok(wait_for_signal) = system::listen() else {
        log::warn!("Cannot listen for signals");
        return;
    };
    std::thread::spawn(move || {
        let status = 128 + wait_for_signal() as u8;
        stop(status);
        std::thread::sleep(crate::watch::ABANDON_AFTER + 4 * crate::watch::TICK);
        std::process::exit(status.into());
    });
}
