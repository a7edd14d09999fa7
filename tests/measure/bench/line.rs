//! A long line to PostgreSQL: every byte arrives half a round trip late, however many are on their way.

use crate::support::client::Launch;
use crate::support::cluster::Database;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant};

pub const DISTANT: Duration = Duration::from_millis(40);

pub struct Line {
    pub port: u16,
    round_trip: Duration,
    counts: Arc<Counts>,
}

#[derive(Default)]
struct Counts {
    /// The longest chain of requests that each waited for an answer. Connections that work side by side add nothing.
    trips: AtomicUsize,
    fetched_bytes: AtomicUsize,
    chunks: AtomicUsize,
}

/// One direction of one connection.
struct Direction {
    to_client: bool,
    delay: Duration,
    /// When TCP's own handshake would be over.
    opens_at: Instant,
    /// The place in the chain of the request that the server last got on this connection.
    asked: Arc<AtomicUsize>,
    counts: Arc<Counts>,
}

impl Line {
    pub fn to(database: &Database, round_trip: Duration) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let line = Self { port: listener.local_addr().unwrap().port(), round_trip, counts: Arc::default() };
        let (server_port, counts) = (database.cluster.port, line.counts.clone());
        spawn(move || {
            for client in listener.incoming().map_while(Result::ok) {
                let (opens_at, asked) = (Instant::now() + round_trip, Arc::new(AtomicUsize::new(0)));
                let server = TcpStream::connect(("127.0.0.1", server_port)).unwrap();
                for (from, to, to_client) in [(&client, &server, false), (&server, &client, true)] {
                    let (asked, counts) = (asked.clone(), counts.clone());
                    let direction = Direction { to_client, delay: round_trip / 2, opens_at, asked, counts };
                    direction.carry(from.try_clone().unwrap(), to.try_clone().unwrap());
                }
            }
        });
        line
    }

    pub fn launch(&self, database: &Database) -> Launch {
        Launch::new(self.port).env("PG_DATABASE", &database.name).env("PG_SSLMODE", "disable")
    }

    /// Waits for what follows a reply.
    pub fn settle(&self) {
        let mut seen = usize::MAX;
        while std::mem::replace(&mut seen, self.counts.chunks.load(SeqCst)) != seen {
            sleep(self.round_trip / 2 + Duration::from_millis(15));
        }
    }

    /// The round trips that are answered during `work`, without TCP's handshake.
    pub fn trips_during(&self, work: impl FnOnce()) -> usize {
        growth(&self.counts.trips, work)
    }

    pub fn bytes_fetched_during(&self, work: impl FnOnce()) -> usize {
        growth(&self.counts.fetched_bytes, work)
    }
}

fn growth(count: &AtomicUsize, work: impl FnOnce()) -> usize {
    let before = count.load(SeqCst);
    work();
    count.load(SeqCst) - before
}

impl Direction {
    /// One thread reads and another writes, so that no chunk waits out the delay of the one before it.
    fn carry(self, mut from: TcpStream, mut to: TcpStream) {
        let Self { to_client, delay, opens_at, asked, counts } = self;
        let (sender, receiver) = mpsc::channel();
        let (last_asked, shared) = (asked.clone(), counts.clone());
        spawn(move || {
            let mut chunk = vec![0; 1 << 16];
            while let Ok(length @ 1..) = from.read(&mut chunk) {
                let place = if to_client { last_asked.load(SeqCst) } else { shared.trips.load(SeqCst) + 1 };
                shared.chunks.fetch_add(1, SeqCst);
                let _ = sender.send((Instant::now().max(opens_at) + delay, place, chunk[..length].to_vec()));
            }
        });
        to.set_nodelay(true).unwrap();
        spawn(move || {
            for (due, place, chunk) in receiver {
                sleep(due.saturating_duration_since(Instant::now()));
                counts.chunks.fetch_add(1, SeqCst);
                if to_client {
                    counts.trips.fetch_max(place, SeqCst);
                    counts.fetched_bytes.fetch_add(chunk.len(), SeqCst);
                } else {
                    asked.store(place, SeqCst);
                }
                let _ = to.write_all(&chunk);
            }
            let _ = to.shutdown(Shutdown::Both);
        });
    }
}
