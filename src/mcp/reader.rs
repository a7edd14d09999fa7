//! Reads the input, and sorts each message: a job for the queue, a cancellation, or an answer to our question.

use super::framing::{Line, MAX_LINE_BYTES, next_line};
use super::queue::{Job, JobKind};
use super::request::{INVALID_PARAMS, INVALID_REQUEST, PARSE_ERROR, Peer, Request, UNSUPPORTED_VERSION};
use super::revision::Revision;
use super::scheduler::Scheduler;
use crate::json_list;
use serde_json::{Value, json};
use std::io::BufRead;
use std::sync::Arc;

/// A batch's replies go out together, so they are all held in memory.
const MAX_BATCH: usize = 200;
const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";
const CLIENT_INFO_KEY: &str = "io.modelcontextprotocol/clientInfo";

struct MessageReader<'a> {
    scheduler: &'a Scheduler,
    /// The client as it described itself in the latest `initialize`.
    handshake_peer: Peer,
    /// The client as of the latest request. Its revision shapes the errors for lines that are not requests.
    latest_peer: Peer,
}

pub fn read_all(mut input: impl BufRead, scheduler: &Scheduler) {
    let mut reader = MessageReader { scheduler, handshake_peer: Peer::default(), latest_peer: Peer::default() };
    loop {
        match next_line(&mut input) {
            Ok(Some(line)) => reader.read_line(line),
            Ok(None) => break,
            Err(error) => {
                log::error!("Cannot read the input: {error}");
                break;
            }
        }
    }
    scheduler.end_input();
}

impl MessageReader<'_> {
    fn read_line(&mut self, line: Line) {
        let Line::Text(text) = line else {
            return self.reject(
                INVALID_REQUEST,
                &format!("The line is longer than {} MiB. Send less at a time.", MAX_LINE_BYTES >> 20),
            );
        };
        let (parsed, bytes) = (json_list::parse_request(&text), text.len());
        drop(text);
        match parsed {
            Err(error) => {
                self.reject(PARSE_ERROR, &format!("Parse error: {error}. Send one JSON message a line, in UTF-8."))
            }
            Ok(Value::Array(_)) if self.handshake_peer.revision != Revision::V2025_03_26 => {
                self.reject(INVALID_REQUEST, "Only revision 2025-03-26 has batches. Send one message a line.");
            }
            Ok(Value::Array(messages)) if !(1..=MAX_BATCH).contains(&messages.len()) => {
                self.reject(INVALID_REQUEST, &format!("A batch holds 1 to {MAX_BATCH} messages."));
            }
            Ok(Value::Array(messages)) => {
                let bytes = bytes / messages.len();
                for message in messages {
                    self.queue_message(message, bytes, true);
                }
                self.scheduler.push(Job { kind: JobKind::EndBatch, bytes: 0, batched: false });
            }
            Ok(message) => self.queue_message(message, bytes, false),
        }
    }

    fn queue_message(&mut self, message: Value, bytes: usize, batched: bool) {
        let kind = match self.parse_request(message, batched) {
            Ok(Some(request)) => JobKind::Request(Arc::new(request)),
            Ok(None) => return,
            Err(reply) => JobKind::Reply(reply),
        };
        self.scheduler.push(Job { kind, bytes, batched });
    }

    /// Acts at once on a response or a notification, and returns None for it. The error is the reply to send.
    fn parse_request(&mut self, mut message: Value, batched: bool) -> Result<Option<Request>, Value> {
        let id = message.get("id").filter(|id| is_valid_id(id)).cloned();
        let Some(method) = message.get("method") else {
            if message.get("result").is_none() && message.get("error").is_none() {
                return Err(self.invalid_request(id.as_ref(), "expected an object with jsonrpc, id and method"));
            }
            self.scheduler.deliver_answer(message);
            return Ok(None);
        };
        let method = match method.as_str() {
            Some(method) if message["jsonrpc"] == "2.0" => method.to_owned(),
            _ => return Err(self.invalid_request(id.as_ref(), "jsonrpc must be \"2.0\", and method a string")),
        };
        if message.get("id").is_none() {
            if method == "notifications/cancelled" {
                self.scheduler.cancel(&message["params"]["requestId"]);
            }
            return Ok(None);
        }
        let Some(id) = id else { return Err(self.invalid_request(None, "id must be a string or an integer")) };
        if method == "initialize" && batched {
            return Err(self.invalid_request(Some(&id), "initialize cannot be part of a batch"));
        }
        let params = message["params"].take();
        let peer = self.peer_for(&id, &method, &params)?;
        self.latest_peer = peer.clone();
        Ok(Some(Request { id, method, params, peer }))
    }

    /// Each request chooses between the handshake and the stateless revision, so a client may mix the two.
    fn peer_for(&mut self, id: &Value, method: &str, params: &Value) -> Result<Peer, Value> {
        if !params.is_object() && !params.is_null() {
            return Err(self.handshake_peer.error(Some(id), INVALID_PARAMS, "params must be an object."));
        }
        if method == "initialize" {
            let revision = Revision::negotiate(params["protocolVersion"].as_str());
            let capabilities = &params["capabilities"];
            self.handshake_peer = Peer::new(revision, capabilities).identified_by(&params["clientInfo"], capabilities);
            return Ok(self.handshake_peer.clone());
        }
        let meta = &params["_meta"];
        let peer = match meta.get(VERSION_KEY) {
            Some(version) => self.stateless_peer(id, version, &meta[CAPABILITIES_KEY])?,
            None if method == "server/discover" => Peer::new(Revision::STATELESS, &Value::Null),
            None => self.handshake_peer.clone(),
        };
        // A client that named itself in the handshake is no script, whatever this request leaves out.
        Ok(Peer { client_name: self.handshake_peer.client_name.clone(), ..peer }
            .identified_by(&meta[CLIENT_INFO_KEY], &meta[CAPABILITIES_KEY]))
    }

    fn stateless_peer(&self, id: &Value, version: &Value, capabilities: &Value) -> Result<Peer, Value> {
        let supported = Revision::STATELESS.date();
        if version.is_string() && version != supported {
            let message = "Unsupported protocol version. Older ones start with initialize.";
            let mut reply = self.handshake_peer.error(Some(id), UNSUPPORTED_VERSION, message);
            reply["error"]["data"] = json!({"supported": [supported], "requested": version});
            return Err(reply);
        }
        if !version.is_string() || !capabilities.is_object() {
            let message = format!("_meta needs {VERSION_KEY} and {CAPABILITIES_KEY}.");
            return Err(self.handshake_peer.error(Some(id), INVALID_PARAMS, &message));
        }
        Ok(Peer::new(Revision::STATELESS, capabilities))
    }

    fn invalid_request(&self, id: Option<&Value>, problem: &str) -> Value {
        self.latest_peer.error(id, INVALID_REQUEST, &format!("Invalid request: {problem}."))
    }

    /// Queues the error for a line that could not be read, so that replies stay in the order of the input.
    fn reject(&self, code: i32, message: &str) {
        self.scheduler.push(Job {
            kind: JobKind::Reply(self.latest_peer.error(None, code, message)),
            bytes: 0,
            batched: false,
        });
    }
}

/// An id is a string or an integer. JSON Schema counts `1.0` as an integer too.
fn is_valid_id(id: &Value) -> bool {
    id.is_string() || (id.is_number() && !id.to_string().trim_end_matches(".0").contains(['.', 'e', 'E']))
}
