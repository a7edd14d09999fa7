//! Notices SIGTERM, SIGINT and a closed stdout.

/// Calls `stop` with the conventional exit status, and ends the process if that has not soon afterwards.
#[cfg(unix)]
pub fn on_stop(stop: impl FnOnce(u8) + Send + 'static) {
    use rustix::event::{PollFd, PollFlags, poll};
    use signal_hook::consts::{SIGINT, SIGPIPE, SIGTERM};
    use std::os::unix::net::UnixStream;

    let listen = |signal| {
        let (reader, writer) = UnixStream::pair()?;
        signal_hook::low_level::pipe::register(signal, writer).map(|_| (signal, reader))
    };
    let Ok(pipes) = [SIGTERM, SIGINT].into_iter().map(listen).collect::<std::io::Result<Vec<_>>>() else {
        return log::warn!("Cannot listen for signals");
    };
    std::thread::spawn(move || {
        let stdout = std::io::stdout();
        let mut watched: Vec<PollFd> = pipes.iter().map(|(_, reader)| PollFd::new(reader, PollFlags::IN)).collect();
        // With no events asked for, it reports only that nobody is reading any more.
        watched.push(PollFd::new(&stdout, PollFlags::empty()));
        let ready = loop {
            // The signal itself interrupts the first wait.
            let _ = poll(&mut watched, None);
            match watched.iter().position(|each| !each.revents().is_empty()) {
                // macOS cannot poll a terminal.
                Some(at) if watched[at].revents().contains(PollFlags::NVAL) => drop(watched.remove(at)),
                Some(at) => break at,
                None => {}
            }
        };
        let status = 128 + pipes.get(ready).map_or(SIGPIPE, |(signal, _)| *signal) as u8;
        stop(status);
        std::thread::sleep(crate::watch::ABANDON_AFTER + 4 * crate::watch::TICK);
        std::process::exit(status.into());
    });
}

/// Elsewhere the process just ends, and the server rolls back when it finds the connection closed.
#[cfg(not(unix))]
pub fn on_stop(_: impl FnOnce(u8) + Send + 'static) {}
