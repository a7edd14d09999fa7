//! Stands between a client and PostgreSQL, to count messages and round trips, or to cut the line at one.

use super::client::{Client, Launch};
use super::cluster::Database;
use serde_json::Value;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

/// It reads the protocol, so clients must not use TLS.
pub struct Relay {
    pub port: u16,
    traffic: Arc<Mutex<Traffic>>,
}

#[derive(Default)]
pub struct Traffic {
    /// Whole messages seen, in either direction.
    pub messages: usize,
    pub bytes_from_server: usize,
    /// The message, counted from 1, that is dropped together with its connection.
    pub cut_at: Option<usize>,
    /// The client sent a COMMIT, whether or not it arrived.
    pub saw_commit: bool,
    /// Times that the client spoke after the server had.
    pub round_trips: usize,
    /// How long the client's messages are held before they are counted and passed on.
    latency: Duration,
    /// Connections that were opened before this are dropped without a word to either end.
    pub silenced_at: Option<Instant>,
    client_spoke_last: bool,
}

impl Traffic {
    /// Round trips that the server has answered.
    pub fn answered(&self) -> usize {
        self.round_trips - usize::from(self.client_spoke_last)
    }
}

impl Relay {
    pub fn start(server_port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { port: listener.local_addr().unwrap().port(), traffic: Arc::default() };
        let traffic = relay.traffic.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().map_while(Result::ok) {
                let server = TcpStream::connect(("127.0.0.1", server_port)).unwrap();
                for (from, to, from_client) in [(&client, &server, true), (&server, &client, false)] {
                    to.set_nodelay(true).unwrap();
                    let (mut from, mut to, traffic) =
                        (from.try_clone().unwrap(), to.try_clone().unwrap(), traffic.clone());
                    std::thread::spawn(move || {
                        pump(&mut from, &mut to, from_client, &traffic);
                        let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
                    });
                }
            }
        });
        relay
    }

    pub fn launch(&self, database: &Database) -> Launch {
        Launch::new(self.port).env("PG_DATABASE", &database.name).env("PG_SSLMODE", "disable")
    }

    /// The round trips that a call takes before its reply, on a warm connection. The call is made several times, and
    /// must succeed.
    ///
    /// The latency lets the reply arrive before what follows it is counted. A busy machine can still make a count too
    /// high, but never too low, so the least is taken.
    pub fn round_trips(&self, client: &mut Client, tool: &str, arguments: &Value) -> usize {
        let mut least = usize::MAX;
        for latency in [4, 4, 4, 15] {
            client.finish_earlier_calls();
            *self.traffic() = Traffic { latency: Duration::from_millis(latency), ..Traffic::default() };
            let result = client.call(tool, arguments.clone());
            least = least.min(self.traffic().answered());
            assert!(result.get("error").is_none(), "{arguments}: {result}");
        }
        least
    }

    pub fn traffic(&self) -> MutexGuard<'_, Traffic> {
        self.traffic.lock().unwrap()
    }

    pub fn reset(&self, cut_at: Option<usize>) {
        *self.traffic() = Traffic { cut_at, ..Traffic::default() };
    }
}

/// Whether COMMIT is among the statements of a simple query.
fn commits(query: &[u8]) -> bool {
    query.split(|byte| *byte == b';').any(|statement| statement.trim_ascii_start().starts_with(b"COMMIT"))
}

fn pump(from: &mut TcpStream, to: &mut TcpStream, from_client: bool, traffic: &Mutex<Traffic>) -> Option<()> {
    // The client's first message has no type byte.
    let mut type_bytes = usize::from(!from_client);
    let (mut pending, mut chunk) = (Vec::new(), vec![0; 1 << 16]);
    let opened_at = Instant::now();
    loop {
        let count = from.read(&mut chunk).ok().filter(|count| *count > 0)?;
        if traffic.lock().unwrap().silenced_at.is_some_and(|silenced_at| opened_at < silenced_at) {
            continue;
        }
        pending.extend_from_slice(&chunk[..count]);
        if from_client {
            let latency = traffic.lock().unwrap().latency;
            std::thread::sleep(latency);
        }
        // What arrived together is judged together, so that a pipeline counts as one trip.
        let mut traffic = traffic.lock().unwrap();
        traffic.round_trips += usize::from(from_client && !traffic.client_spoke_last);
        traffic.client_spoke_last = from_client;
        traffic.bytes_from_server += if from_client { 0 } else { count };
        let (mut passed, mut is_cut) = (0, false);
        while let Some(length) = pending.get(passed + type_bytes..passed + type_bytes + 4)
            && let Some(message) =
                pending.get(passed..passed + type_bytes + u32::from_be_bytes(length.try_into().unwrap()) as usize)
            && !is_cut
        {
            traffic.messages += 1;
            traffic.saw_commit |= from_client && message[0] == b'Q' && commits(&message[5..]);
            is_cut = traffic.cut_at == Some(traffic.messages);
            passed += if is_cut { 0 } else { message.len() };
            type_bytes = 1;
        }
        drop(traffic);
        to.write_all(pending.drain(..passed).as_slice()).ok().filter(|()| !is_cut)?;
    }
}
