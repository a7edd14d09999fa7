//! Starts the binary, and talks MCP to it.

use super::PATIENCE;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver};

pub const SLOW: &str = "SELECT count(*) FROM generate_series(1,100000) a, generate_series(1,100000) b";

/// The guard refuses this, so it never reaches the database.
pub const IDLE_CALL: &str = "SAVEPOINT idle_call";

pub struct Launch(pub Command);

pub struct Client {
    pub child: Child,
    stdin: Option<ChildStdin>,
    lines: Receiver<String>,
    /// A line that `has_message` took, and `receive` has yet to give.
    peeked: Option<String>,
    log: std::fs::File,
    next_id: u64,
}

pub struct Finished {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Launch {
    /// The port is given in the weakest way, so that any setting overrides it and none falls back to 5432.
    pub fn new(port: u16) -> Self {
        let built = option_env!("CARGO_BIN_EXE_mcp-postgresql").unwrap_or_default();
        let mut command = Command::new(std::env::var("MCP_TEST_BINARY").unwrap_or(built.into()));
        command.env_clear().env("HOME", "/nonexistent").env("PATH", "/usr/bin:/bin").env("PGPORT", port.to_string());
        Self(command)
    }

    /// For tests that need no database.
    pub fn unconnected() -> Self {
        Self::new(super::free_port())
    }

    pub fn env(mut self, name: &str, value: impl ToString) -> Self {
        self.0.env(name, value.to_string());
        self
    }

    /// Space-separated `NAME=value` pairs and arguments.
    pub fn with(self, settings: &str) -> Self {
        settings.split_whitespace().fold(self, |launch, item| match item.split_once('=') {
            Some((name, value)) if name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_') => {
                launch.env(name, value)
            }
            _ => launch.args(&[item]),
        })
    }

    pub fn args(mut self, arguments: &[&str]) -> Self {
        self.0.args(arguments);
        self
    }

    pub fn start(mut self) -> Client {
        let log = tempfile::tempfile().unwrap();
        let mut child =
            self.0.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log.try_clone().unwrap()).spawn().unwrap();
        let (sender, lines) = mpsc::channel();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        std::thread::spawn(move || stdout.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Client { stdin: child.stdin.take(), child, lines, peeked: None, log, next_id: 0 }
    }

    /// As `mcp-postgresql < file` does.
    pub fn feed(mut self, input: impl AsRef<[u8]>) -> Finished {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(input.as_ref()).and_then(|()| file.rewind()).unwrap();
        let output = self.0.stdin(file).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Finished { status: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Finished {
    pub fn replies(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

impl Client {
    pub fn send(&mut self, message: &Value) {
        self.send_bytes(format!("{message}\n").as_bytes());
    }

    pub fn send_bytes(&mut self, bytes: &[u8]) {
        self.stdin.as_mut().unwrap().write_all(bytes).unwrap();
    }

    #[track_caller]
    pub fn receive(&mut self) -> Value {
        let line = self.peeked.take().map_or_else(|| self.lines.recv_timeout(PATIENCE), Ok);
        serde_json::from_str(&line.unwrap_or_else(|error| panic!("{error}; log: {}", self.log()))).unwrap()
    }

    /// Whether `receive` would return at once.
    pub fn has_message(&mut self) -> bool {
        self.peeked = self.peeked.take().or_else(|| self.lines.try_recv().ok());
        self.peeked.is_some()
    }

    /// Waits for what earlier calls do after their replies. Calls run in order, so one more is enough.
    pub fn finish_earlier_calls(&mut self) {
        assert_eq!(self.query(IDLE_CALL)["kind"], "refused");
    }

    /// Sends a request without waiting, and gives its id.
    pub fn begin(&mut self, method: &str, params: Value) -> u64 {
        self.next_id += 1;
        self.send(&json!({"jsonrpc": "2.0", "id": self.next_id, "method": method, "params": params}));
        self.next_id
    }

    pub fn begin_call(&mut self, tool: &str, arguments: Value) -> u64 {
        self.begin("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    pub fn cancel(&mut self, id: u64) {
        self.send(&json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}));
    }

    /// The very next message must be the reply.
    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params);
        let reply = self.receive();
        assert_eq!(reply["id"], id, "{reply}");
        reply
    }

    pub fn initialize(mut self, revision: &str, capabilities: Value) -> Self {
        let client = json!({"name": "tests", "version": "1"});
        self.request(
            "initialize",
            json!({"protocolVersion": revision, "capabilities": capabilities, "clientInfo": client}),
        );
        self.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        self
    }

    /// The tool's result, or its error.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        content(&self.request("tools/call", json!({"name": tool, "arguments": arguments})))
    }

    #[track_caller]
    pub fn query(&mut self, sql: &str) -> Value {
        self.call("pg_query", json!({"sql": sql}))
    }

    #[track_caller]
    pub fn execute(&mut self, sql: &str) -> Value {
        self.call("pg_execute", json!({"sql": sql}))
    }

    /// The one value of a query that must succeed.
    #[track_caller]
    pub fn value(&mut self, sql: &str) -> Value {
        let result = self.query(sql);
        assert_eq!(result["row_count"], 1, "{sql}: {result}");
        result["rows"][0][0].clone()
    }

    pub fn log(&mut self) -> String {
        let mut log = String::new();
        self.log.rewind().and_then(|()| self.log.read_to_string(&mut log)).unwrap();
        log
    }

    pub fn close_input(&mut self) {
        self.stdin = None;
    }

    pub fn process_status(&self, name: &str) -> u64 {
        super::process_status(self.child.id(), name)
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The JSON in a tool's reply. Checks on the way that `isError` agrees with it.
#[track_caller]
pub fn content(reply: &Value) -> Value {
    let text = reply["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("not a tool result: {reply}"));
    let content: Value = serde_json::from_str(text).unwrap();
    assert_eq!(reply["result"]["isError"], content.get("error").is_some(), "{reply}");
    content
}
