//! An SSH server with keys of its own, and an `ssh` on the PATH that reads only the test's config.

use super::client::Launch;
use super::scratch::Scratch;
use super::{eventually, free_port, run};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Stdio};

pub struct Sshd {
    pub scratch: Scratch,
    process: Child,
}

impl Sshd {
    /// The destination `bastion` works. `stranger` has an unknown host key, and `keyless` a key that is refused.
    /// The config also holds what a user's might, and we must override.
    pub fn start() -> Self {
        let (scratch, port) = (Scratch::new(), free_port());
        for key in ["host", "user"] {
            run(scratch.command("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-f", key]));
        }
        let (home, user) = (scratch.path.display(), run(scratch.command("id").arg("-un")));
        let host_key = std::fs::read_to_string(scratch.file("host.pub")).unwrap();
        scratch.write("known_hosts", format!("[127.0.0.1]:{port} {host_key}"));
        let config = format!(
            "Host stranger\nUserKnownHostsFile /dev/null\nHost keyless\nIdentityFile {home}/host\n\
             Host jumper\nProxyJump hop\nHost * !keyless\nIdentityFile {home}/user\n\
             Host * !hop\nControlMaster auto\nControlPath {home}/shared\nControlPersist 60\n\
             ForkAfterAuthentication yes\nLogLevel QUIET\nLocalForward 127.0.0.1:{port} 127.0.0.1:{port}\n\
             Host *\nHostName 127.0.0.1\nPort {port}\nUser {user}\nIdentitiesOnly yes\nIdentityAgent none\n\
             UserKnownHostsFile {home}/known_hosts\nGlobalKnownHostsFile /dev/null\n"
        );
        let config = scratch.write("ssh_config", config);
        let find = |name| run(scratch.command("sh").args(["-c", "PATH=$PATH:/usr/sbin command -v $0", name]));
        let script = format!(
            "#!/bin/sh\ncase $* in *' -N '*) echo $$ >>{home}/pids; esac\nexec {} -F {config} \"$@\"\n",
            find("ssh")
        );
        std::fs::set_permissions(scratch.write("ssh", script), std::fs::Permissions::from_mode(0o755)).unwrap();
        std::fs::create_dir(scratch.file("tmp")).unwrap();

        // Without PAM, sshd refuses a key for an account that has no password, such as `nobody`.
        let config = format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {home}/host\nAuthorizedKeysFile {home}/user.pub\n\
             PidFile {home}/sshd.pid\nStrictModes no\nUsePAM yes\nAuthenticationMethods publickey\nMaxSessions 0\n"
        );
        let mut command = scratch.command(find("sshd"));
        command.args(["-D", "-e", "-f", &scratch.write("sshd_config", config)]).stderr(Stdio::null());
        let process = command.spawn().unwrap();
        eventually("sshd listens", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
        Self { scratch, process }
    }

    pub fn reach(&self, launch: Launch) -> Launch {
        let path = format!("{}:/usr/bin:/bin", self.scratch.path.display());
        launch.env("PATH", path).env("TMPDIR", self.scratch.file("tmp")).env("PG_SSH", "bastion")
    }

    /// The process id of each tunnel that was started.
    pub fn tunnels(&self) -> Vec<String> {
        std::fs::read_to_string(self.scratch.file("pids")).unwrap_or_default().lines().map(str::to_owned).collect()
    }
}

impl Drop for Sshd {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(self.scratch.file("sshd.pid"));
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
