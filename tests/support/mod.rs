//! Throw-away servers, and a client that drives the real binary. Shared by the tests and the measurements.

#![allow(dead_code, reason = "each program that includes this uses a part of it")]

pub mod audit;
pub mod certificates;
pub mod client;
pub mod cluster;
pub mod pgbouncer;
pub mod pgpool;
pub mod relay;
pub mod scratch;
pub mod small_limits;
pub mod sshd;

use std::process::Command;
use std::time::{Duration, Instant};

/// Generous, since it only decides how long a failing test takes.
pub const PATIENCE: Duration = Duration::from_secs(60);

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Runs a command that must succeed, and gives its output.
#[track_caller]
pub fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    let text = String::from_utf8_lossy(&output.stdout);
    text.strip_suffix('\n').unwrap_or(&text).to_owned()
}

pub fn signal(pid: impl ToString, name: &str) {
    run(Command::new("sh").args(["-c", "kill -s $0 $1", name, &pid.to_string()]));
}

/// From below the range that the system hands out by itself, so that nothing else takes it meanwhile.
pub fn free_port() -> u16 {
    static NEXT: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);
    let candidate =
        || 20_000 + (std::process::id() % 40 * 300 + NEXT.fetch_add(1, std::sync::atomic::Ordering::Relaxed)) % 12_000;
    std::iter::repeat_with(|| candidate() as u16)
        .find(|port| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .unwrap()
}

/// A number from /proc/PID/status, such as VmHWM in kB.
pub fn process_status(pid: u32, name: &str) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    status.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().nth(1)?.parse().ok()).unwrap()
}
