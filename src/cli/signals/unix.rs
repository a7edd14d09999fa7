//! Notices SIGTERM, SIGINT, SIGHUP and a closed stdout.

use std::os::unix::net::UnixStream;

/// Returns a function that waits for the first signal.
pub fn listen() -> std::io::Result<impl FnOnce() -> i32> {
    let pipes = signal_pipes()?;
    Ok(move || wait_for_signal(&pipes))
}

/// Each signal that stops us, with a pipe that becomes readable when it arrives.
fn signal_pipes() -> std::io::Result<Vec<(i32, UnixStream)>> {
    let mut pipes = Vec::new();
    let hang_up = hang_up_is_fatal().then_some(signal_hook::consts::SIGHUP);
    for signal in [signal_hook::consts::SIGTERM, signal_hook::consts::SIGINT].into_iter().chain(hang_up) {
        let (reader, writer) = UnixStream::pair()?;
        signal_hook::low_level::pipe::register(signal, writer)?;
        pipes.push((signal, reader));
    }
    Ok(pipes)
}

/// Listening for SIGHUP would undo `nohup`, so we do it only where the system says that it is not being ignored.
fn hang_up_is_fatal() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored.is_some_and(|mask| mask & (1 << (signal_hook::consts::SIGHUP - 1)) == 0)
}

/// Returns the signal that arrived, or SIGPIPE if stdout was closed.
fn wait_for_signal(pipes: &[(i32, UnixStream)]) -> i32 {
    use rustix::event::{PollFd, PollFlags, poll};

    let stdout = std::io::stdout();
    let mut watched: Vec<PollFd> = pipes.iter().map(|(_, reader)| PollFd::new(reader, PollFlags::IN)).collect();
    // When no events are asked for, `poll` reports only that nobody is reading any more.
    watched.push(PollFd::new(&stdout, PollFlags::empty()));
    loop {
        // A signal makes this call fail as interrupted. The next one then finds its pipe readable.
        let _ = poll(&mut watched, None);
        let Some(index) = watched.iter().position(|each| !each.revents().is_empty()) else { continue };
        if watched[index].revents().contains(PollFlags::NVAL) {
            // macOS cannot poll a terminal, so stdout goes unwatched there.
            watched.remove(index);
            continue;
        }
        return pipes.get(index).map_or(signal_hook::consts::SIGPIPE, |(signal, _)| *signal);
    }
}
