//! Us, two other servers and a bare driver call, side by side.

use crate::support::client::Launch;
use crate::support::cluster::Database;
use crate::support::process_status;
use crate::support::relay::Relay;
use crate::{interleaved, megabytes, milliseconds};
use serde_json::json;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

const SERVERS: usize = 3;
const RENTALS: &str = "SELECT * FROM rental ORDER BY rental_id LIMIT 200";

struct Setup<'a> {
    database: &'a Database<'a>,
    node: &'a str,
    modules: &'a str,
}

/// Reads replies on the calling thread and leaves them unparsed, so that the client's own time stays small.
struct Server {
    child: Child,
    stdout: BufReader<ChildStdout>,
    tool: &'static str,
}

pub fn compare(database: &Database, node: &str, modules: &str) {
    let setup = Setup { database, node, modules };
    let port = database.cluster.port;
    let lookup = |round: usize| format!("SELECT * FROM customer WHERE customer_id = {}", 1 + round % 599);
    let connect = || postgres::Client::connect(&setup.url(port), postgres::NoTls).unwrap();
    println!(
        "\n| Measure | mcp-postgresql | server-postgres | DBHub | Lead over the better peer | Bare driver |\n|---|--:|--:|--:|--:|--:|"
    );

    let launch = interleaved(SERVERS + 1, 21, |which, round| match which {
        SERVERS => milliseconds(|| connect().simple_query(&lookup(round)).unwrap()).0,
        _ => {
            milliseconds(|| {
                let mut server = setup.start(which, port);
                server.query(&lookup(round));
                server
            })
            .0
        }
    });
    row("Launch to first query answered (ms)", &launch, 1);

    let mut servers: Vec<Server> = (0..SERVERS).map(|which| setup.start(which, port)).collect();
    let mut driver = connect();
    let mut time = |rounds, calls: usize, sql: &dyn Fn(usize) -> String| {
        interleaved(SERVERS + 1, rounds, |which, round| {
            let call = |sql: String| match which {
                SERVERS => milliseconds(|| driver.simple_query(&sql).unwrap()).0,
                _ => milliseconds(|| servers[which].query(&sql)).0,
            };
            (0..calls).map(|step| sql(round * calls + step)).map(call).sum::<f64>() / calls as f64
        })
    };
    // An agent's session makes few calls. Node compiles hot code as it goes, so a long one is measured too.
    let (one_row, many_rows) = (time(301, 1, &lookup), time(301, 1, &|_| RENTALS.into()));
    let back_to_back = time(101, 20, &lookup);
    let warmed_up = time(1001, 1, &lookup);
    row("Peak memory (MB)", &servers.iter().map(Server::peak).collect::<Vec<_>>(), 1);
    row("One-row lookup, first 301 calls (ms)", &one_row, 3);
    row("200 rows of `rental` (ms)", &many_rows, 2);
    row(
        "Characters for those rows",
        &servers.iter_mut().map(|server| characters(&server.query(RENTALS))).collect::<Vec<_>>(),
        0,
    );
    row("One-row lookup, after 2,600 calls (ms)", &warmed_up, 3);
    row("One-row lookup, 20 back to back (ms each)", &back_to_back, 3);

    let relay = Relay::start(port);
    let round_trips = |which| {
        let mut server = setup.start(which, relay.port);
        // The least of several, since work after the reply may be counted before we look.
        let count = |round| {
            std::thread::sleep(std::time::Duration::from_millis(20));
            relay.reset(None);
            server.query(&lookup(round));
            relay.traffic().answered()
        };
        (0..50).map(count).min().unwrap() as f64
    };
    row("Round trips before the reply", &(0..SERVERS).map(round_trips).collect::<Vec<_>>(), 0);

    let (mut sizes, mut peaks) = ([0.0; SERVERS], [0.0; SERVERS]);
    let accident = interleaved(SERVERS, 3, |which, _| {
        let mut server = setup.start(which, port);
        server.query("SELECT 1");
        let (time, reply) = milliseconds(|| server.query("SELECT * FROM million"));
        (sizes[which], peaks[which]) = (characters(&reply), server.peak());
        time
    });
    row("Million-row SELECT (ms)", &accident, 1);
    row("Million-row SELECT, characters", &sizes, 0);
    row("Million-row SELECT, peak memory (MB)", &peaks, 1);
}

fn row(measure: &str, figures: &[f64], decimals: usize) {
    let cell = |at: usize| figures.get(at).map(|figure| format!("{figure:.decimals$}")).unwrap_or_default();
    let lead = figures[1].min(figures[2]) / figures[0];
    println!(
        "| {measure} | {} | {} | {} | {lead:.digits$}× | {} |",
        cell(0),
        cell(1),
        cell(2),
        cell(3),
        digits = if lead < 10.0 { 2 } else { 0 }
    );
}

fn characters(reply: &str) -> f64 {
    let reply: serde_json::Value = serde_json::from_str(reply).unwrap();
    reply["result"]["content"][0]["text"].as_str().unwrap().chars().count() as f64
}

impl Setup<'_> {
    fn url(&self, port: u16) -> String {
        format!("postgres://postgres:unused@127.0.0.1:{port}/{}?sslmode=disable", self.database.name)
    }

    fn start(&self, which: usize, port: u16) -> Server {
        let node = |package: &str, flags: &[&str]| {
            let mut command = Command::new(self.node);
            command.env_clear().arg(format!("{}/{package}/dist/index.js", self.modules)).args(flags);
            command
        };
        let (mut command, tool) = match which {
            0 => (Launch::new(port).0, "pg_query"),
            1 => (node("@modelcontextprotocol/server-postgres", &[]), "query"),
            _ => (node("@bytebase/dbhub", &["--transport", "stdio", "--dsn"]), "execute_sql"),
        };
        command.arg(self.url(port)).current_dir(&self.database.cluster.scratch.path);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut server =
            Server { stdout: BufReader::with_capacity(1 << 16, child.stdout.take().unwrap()), child, tool };
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}});
        server.request("initialize", &hello);
        server.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        server
    }
}

impl Server {
    fn query(&mut self, sql: &str) -> String {
        let reply = self.request("tools/call", &json!({"name": self.tool, "arguments": {"sql": sql}}));
        assert!(reply.contains("\"content\"") && !reply.contains("\"isError\":true"), "{reply}");
        reply
    }

    fn request(&mut self, method: &str, params: &serde_json::Value) -> String {
        self.send(&json!({"jsonrpc": "2.0", "id": fastrand::u32(..), "method": method, "params": params}));
        let mut line = String::new();
        self.stdout.read_line(&mut line).unwrap();
        line
    }

    fn send(&mut self, message: &serde_json::Value) {
        self.child.stdin.as_ref().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    fn peak(&self) -> f64 {
        megabytes(process_status(self.child.id(), "VmHWM"))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
