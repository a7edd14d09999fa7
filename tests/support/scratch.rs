//! A temporary directory, and the server that runs in it, both gone however the tests end.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

/// PostgreSQL and PgBouncer refuse to run as root.
const NOBODY: u32 = 65534;

/// Waits for its stdin to close, which happens even when the tests are killed. Then it ends the process that
/// a server's pid file names, if there is one, and removes the directory.
const JANITOR: &str = r#"
read -r _
for file in "$0"/data/postmaster.pid "$0"/pgbouncer.pid "$0"/pgpool.pid "$0"/sshd.pid; do
    [ -f "$file" ] || continue
    kill -s QUIT "$(head -n 1 "$file")"
    for _ in $(seq 40); do [ -f "$file" ] && sleep 0.05; done
done
rm -rf "$0"
"#;

pub struct Scratch {
    pub path: PathBuf,
    is_root: bool,
    janitor: Child,
}

impl Scratch {
    pub fn new() -> Self {
        // Short, since a socket's whole path has about a hundred bytes.
        let path = tempfile::Builder::new().prefix("mcp-pg-").tempdir_in("/tmp").unwrap().keep();
        let is_root = path.metadata().unwrap().uid() == 0;
        let mut janitor = Command::new("sh");
        janitor.args(["-c", JANITOR]).arg(&path).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let scratch = Self { janitor: janitor.process_group(0).spawn().unwrap(), path, is_root };
        scratch.hand_over(&scratch.path);
        scratch
    }

    pub fn file(&self, name: &str) -> String {
        self.path.join(name).to_str().unwrap().to_owned()
    }

    /// Writes a file that only the server's user can read, and gives its path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.file(name);
        std::fs::write(&path, content).unwrap();
        std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o600)).unwrap();
        self.hand_over(Path::new(&path));
        path
    }

    /// A command that runs here, as the user who owns the directory.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.path).env_clear().env("PATH", std::env::var_os("PATH").unwrap()).stdin(Stdio::null());
        if self.is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    fn hand_over(&self, path: &Path) {
        if self.is_root {
            std::os::unix::fs::chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // Waiting closes its stdin.
        let _ = self.janitor.wait();
    }
}
