//! One `ssh` process that forwards a private socket, and that ends when we do.

use crate::lock::lock;
use std::fs::Permissions;
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};
use tempfile::TempDir;

/// These beat the user's config. Clearing its forwards would clear ours too, so that is added afterwards,
/// through a control socket of our own.
const OPTIONS: &[&str] = &[
    "BatchMode=yes",
    "ClearAllForwardings=yes",
    "ControlMaster=yes",
    "ControlPersist=no",
    "ExitOnForwardFailure=yes",
    "LogLevel=INFO",
    "ServerAliveCountMax=3",
    "ServerAliveInterval=10",
];

/// OpenSSH before 8.7 refuses this option.
const STAY_IN_FOREGROUND: &str = "-oForkAfterAuthentication=no";

/// Waits for its stdin to close, which happens even when we are killed. Then it ends its process group,
/// which holds `ssh` and any proxy command, and removes the directory.
const JANITOR: &str = r#"trap '' HUP TERM TTIN TTOU; read -r _; kill -s TERM 0; kill -s CONT 0; rm -rf -- "$0""#;

/// A socket's whole path has about a hundred bytes.
const MAX_PARENT_BYTES: usize = 60;
const POLL: Duration = Duration::from_millis(10);
/// How long the reason for a failure may lag behind it.
const MESSAGE_WAIT: Duration = Duration::from_millis(300);
/// A banner may come first, and the reason comes last.
const LINES_SHOWN: usize = 4;
const LINES_KEPT: usize = 1000;

pub struct Ssh {
    process: Mutex<Child>,
    messages: Mutex<Receiver<String>>,
    janitor: Janitor,
}

struct Janitor {
    process: Child,
    directory: TempDir,
}

impl Ssh {
    pub fn start(destination: &str, far_end: &str, limit: Option<Duration>) -> Result<Self, String> {
        let janitor = Janitor::start().map_err(|error| format!("cannot make a directory for ssh: {error}"))?;
        let control = janitor.directory.path().join("control");
        let not_started = |error| format!("OpenSSH's ssh did not start, and must be on the PATH: {error}");
        let mut command = ssh();
        if ssh().args([STAY_IN_FOREGROUND, "-V"]).output().map_err(not_started)?.status.success() {
            command.arg(STAY_IN_FOREGROUND);
        }
        command.args(OPTIONS.iter().flat_map(|option| ["-o", option]));
        command.args(["-N", "-S"]).arg(&control).args(["--", destination]);
        let mut process = command.process_group(janitor.process.id() as i32).spawn().map_err(not_started)?;
        let messages = Mutex::new(read_messages(&mut process));
        let running = Self { process: Mutex::new(process), messages, janitor };

        let start = Instant::now();
        while !control.exists() {
            if !running.is_running() {
                return Err(running.complaint().unwrap_or_else(|| "ssh ended without a message".into()));
            }
            if let Some(limit) = limit.filter(|limit| start.elapsed() > *limit) {
                let said = running.complaint().map(|said| format!("; {said}")).unwrap_or_default();
                return Err(format!("ssh timed out after {} s (PG_CONNECT_TIMEOUT){said}", limit.as_secs_f64()));
            }
            std::thread::sleep(POLL);
        }
        let mut request = ssh();
        request.args(["-F", "/dev/null", "-O", "forward", "-S"]).arg(&control);
        request.args(["-L", &format!("{}:{far_end}", running.socket().display()), "--", destination]);
        let answer = request.output().map_err(not_started)?;
        if !answer.status.success() {
            return Err(format!("ssh says: {}", String::from_utf8_lossy(&answer.stderr).trim()));
        }
        Ok(running)
    }

    pub fn socket(&self) -> PathBuf {
        self.janitor.directory.path().join("forward")
    }

    pub fn new_subdirectory(&self) -> io::Result<TempDir> {
        tempfile::Builder::new().prefix("").tempdir_in(&self.janitor.directory)
    }

    pub fn is_running(&self) -> bool {
        matches!(lock(&self.process).try_wait(), Ok(None))
    }

    pub fn forget_messages(&self) {
        lock(&self.messages).try_iter().for_each(drop);
    }

    /// The last lines that it has printed, for a failure that has just happened.
    pub fn complaint(&self) -> Option<String> {
        let (messages, deadline) = (lock(&self.messages), Instant::now() + MESSAGE_WAIT);
        let next = || messages.recv_timeout(deadline.checked_duration_since(Instant::now())?).ok();
        let lines: Vec<String> = std::iter::from_fn(next).collect();
        let last = &lines[lines.len().saturating_sub(LINES_SHOWN)..];
        (!last.is_empty()).then(|| format!("ssh says: {}", last.join(" ")))
    }
}

impl Drop for Ssh {
    fn drop(&mut self) {
        let mut process = lock(&self.process);
        let _ = process.kill();
        let _ = process.wait();
    }
}

impl Janitor {
    fn start() -> io::Result<Self> {
        // ssh gives meanings to characters such as `%` and `:` in a path.
        let is_plain = |path: &str| {
            let is_safe = |byte: u8| byte.is_ascii_alphanumeric() || b"/._-".contains(&byte);
            path.starts_with('/') && path.len() <= MAX_PARENT_BYTES && path.bytes().all(is_safe)
        };
        let parent = std::env::var("TMPDIR").ok().filter(|path| is_plain(path)).unwrap_or_else(|| "/tmp".into());
        let directory = tempfile::Builder::new()
            .prefix("mcp-ssh-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(parent)?;
        let mut command = Command::new("/bin/sh");
        command.args(["-c", JANITOR]).arg(directory.path()).process_group(0);
        let process = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        Ok(Self { process, directory })
    }
}

impl Drop for Janitor {
    fn drop(&mut self) {
        // Waiting closes its stdin.
        let _ = self.process.wait();
    }
}

fn ssh() -> Command {
    let mut command = Command::new("ssh");
    // A jump host's ssh does not inherit BatchMode, so its questions go to a program that declines them.
    command.env("SSH_ASKPASS", "false").env("SSH_ASKPASS_REQUIRE", "force");
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
    command
}

fn read_messages(process: &mut Child) -> Receiver<String> {
    let stderr = BufReader::new(process.stderr.take().expect("stderr is piped"));
    let (sender, receiver) = mpsc::sync_channel(LINES_KEPT);
    std::thread::spawn(move || {
        for line in stderr.split(b'\n').map_while(Result::ok).filter(|line| !line.trim_ascii().is_empty()) {
            let _ = sender.try_send(String::from_utf8_lossy(line.trim_ascii()).into_owned());
        }
    });
    receiver
}
