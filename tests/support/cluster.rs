//! A PostgreSQL of our own, on a free loopback port.

use super::client::Launch;
use super::scratch::Scratch;
use super::{eventually, free_port, run};
use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

pub struct Cluster {
    pub scratch: Scratch,
    pub port: u16,
    bin: PathBuf,
}

pub struct Database<'a> {
    pub cluster: &'a Cluster,
    pub name: String,
}

/// Another client's session, which ends when this is dropped.
pub struct Psql(Child);

/// Takes back the shortcuts that a diagnosis would report.
pub const SAFE_SETTINGS: &str = "fsync = on\nautovacuum = on";

/// For tests that change nothing outside their own database.
pub static SHARED: LazyLock<Cluster> = LazyLock::new(|| Cluster::start(""));

/// The directory of PostgreSQL's programs. `scripts/test` names it; without that, the same search is made here.
pub static BIN: LazyLock<PathBuf> = LazyLock::new(|| {
    let search = || {
        let script = ". scripts/lib.sh && find_postgres";
        run(Command::new("bash").args(["-c", script]).current_dir(env!("CARGO_MANIFEST_DIR")))
    };
    std::env::var("PG_TEST_BIN").unwrap_or_else(|_| search()).into()
});

/// As in `server_version_num`.
pub static VERSION: LazyLock<u32> = LazyLock::new(|| SHARED.sql("SHOW server_version_num").parse().unwrap());

pub fn database() -> Database<'static> {
    SHARED.database("")
}

/// For tests that need a session of their own, or many quick queries.
pub fn driver(port: u16, database: &str) -> postgres::Client {
    postgres::Config::new()
        .host("127.0.0.1")
        .port(port)
        .user("postgres")
        .dbname(database)
        .connect(postgres::NoTls)
        .unwrap()
}

impl Cluster {
    /// `settings` are lines for postgresql.conf.
    pub fn start(settings: &str) -> Self {
        Self::start_version(BIN.clone(), settings)
    }

    /// `bin` holds the programs of any version.
    pub fn start_version(bin: PathBuf, settings: &str) -> Self {
        let cluster = Self { scratch: Scratch::new(), port: free_port(), bin };
        run(cluster.program("initdb").args([
            "-D",
            "data",
            "-U",
            "postgres",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--locale=C",
            "-N",
        ]));
        cluster.authenticate("host all all 127.0.0.1/32 trust");
        cluster.configure("fsync = off\nshared_buffers = 32MB\ntimezone = UTC\nautovacuum = off");
        cluster.configure("wal_level = hot_standby\nmax_wal_senders = 4\nmax_replication_slots = 4\nhot_standby = on");
        cluster.configure(settings);
        cluster.control("start");
        cluster
    }

    pub fn standby(&self) -> Self {
        let standby = Self { scratch: Scratch::new(), port: free_port(), bin: self.bin.clone() };
        let source = ["-h", "127.0.0.1", "-U", "postgres", "-p", &self.port.to_string()];
        run(standby.program("pg_basebackup").args(source).args(["-D", "data", "-R", "-X", "stream", "-c", "fast"]));
        standby.configure("");
        standby.control("start");
        standby
    }

    /// Takes effect at the next start.
    pub fn configure(&self, settings: &str) {
        let mut file =
            std::fs::OpenOptions::new().append(true).open(self.scratch.file("data/postgresql.conf")).unwrap();
        let (port, sockets) = (self.port, self.scratch.path.display());
        writeln!(
            file,
            "port = {port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = '{sockets}'\n{settings}"
        )
        .unwrap();
    }

    /// Replaces pg_hba.conf, from the next start. The superuser always gets in over the socket.
    pub fn authenticate(&self, rules: &str) {
        self.scratch.write(
            "data/pg_hba.conf",
            format!("local all postgres trust\nhost replication all 127.0.0.1/32 trust\n{rules}\n"),
        );
    }

    /// `start`, `stop` or `restart`.
    pub fn control(&self, action: &str) {
        let status = self
            .program("pg_ctl")
            .args([action, "-D", "data", "-w", "-l", "log", "-m", "fast"])
            .stdout(Stdio::null())
            .status();
        assert!(status.unwrap().success(), "pg_ctl {action} failed: {}", self.log());
    }

    /// Restarts it with a locale of its own, so that the machine need not have that one.
    pub fn speak_german(&self) {
        run(self.scratch.command("localedef").args(["-i", "de_DE", "-f", "UTF-8", "./de_DE.UTF-8"]));
        self.configure("lc_messages = 'de_DE.UTF-8'");
        run(self
            .program("pg_ctl")
            .args(["restart", "-D", "data", "-w", "-l", "log"])
            .env("LOCPATH", &self.scratch.path));
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.scratch.file("log")).unwrap_or_default()).into_owned()
    }

    /// A new database. `options` follow its name in CREATE DATABASE.
    pub fn database(&self, options: &str) -> Database<'_> {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let name = format!("db{}", COUNT.fetch_add(1, Ordering::Relaxed));
        let template = if options.contains("TEMPLATE") { "" } else { "TEMPLATE template0" };
        self.sql(&format!("CREATE DATABASE {name} {template} {options}"));
        Database { cluster: self, name }
    }

    pub fn postgres(&self) -> Database<'_> {
        Database { cluster: self, name: "postgres".into() }
    }

    #[track_caller]
    pub fn sql(&self, sql: &str) -> String {
        self.postgres().sql(sql)
    }

    fn program(&self, name: &str) -> Command {
        self.scratch.command(self.bin.join(name))
    }
}

impl Database<'_> {
    pub fn launch(&self) -> Launch {
        Launch::new(self.cluster.port).env("PG_DATABASE", &self.name)
    }

    /// What psql prints, unaligned. Each statement commits by itself.
    #[track_caller]
    pub fn sql(&self, sql: &str) -> String {
        let mut script = tempfile::tempfile().unwrap();
        script.write_all(sql.as_bytes()).and_then(|()| std::io::Seek::rewind(&mut script)).unwrap();
        run(self.psql().stdin(script))
    }

    pub fn psql(&self) -> Command {
        let mut psql = Command::new(self.cluster.bin.join("psql"));
        psql.env_clear().env("PGCLIENTENCODING", "UTF8").args([
            "-XqAt",
            "-v",
            "ON_ERROR_STOP=1",
            "-U",
            "postgres",
            "-d",
            &self.name,
        ]);
        psql.arg("-h").arg(&self.cluster.scratch.path).args(["-p", &self.cluster.port.to_string()]);
        psql
    }

    /// Starts `sql` in another session, and returns once that session meets `condition` in pg_stat_activity.
    pub fn hold(&self, sql: &str, condition: &str) -> Psql {
        let before = self.sessions(condition);
        let mut child = self.psql().stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        writeln!(child.stdin.as_mut().unwrap(), "{sql};").unwrap();
        eventually(condition, || self.sessions(condition) > before);
        Psql(child)
    }

    /// Counts this database's other sessions that meet the condition.
    pub fn sessions(&self, condition: &str) -> usize {
        let others = "datname = current_database() AND pid <> pg_backend_pid()";
        self.sql(&format!("SELECT count(*) FROM pg_stat_activity WHERE {others} AND ({condition})")).parse().unwrap()
    }

    /// Installs the extension if this server has it.
    pub fn try_extension(&self, name: &str) -> bool {
        let is_available = self.sql(&format!("SELECT 1 FROM pg_available_extensions WHERE name = '{name}'")) == "1";
        is_available && self.sql(&format!("CREATE EXTENSION {name}")).is_empty()
    }
}

impl Drop for Psql {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
