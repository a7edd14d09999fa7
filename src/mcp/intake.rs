//! Reads the input, and sorts each message: a job for the queue, a cancellation, or an answer to our question.

use super::desk::Desk;
use super::framing::{Line, MAX_LINE_BYTES, next_line};
use super::queue::{Job, Work};
use super::request::{INVALID_PARAMS, INVALID_REQUEST, PARSE_ERROR, Peer, Request, UNSUPPORTED_VERSION};
use super::revision::Revision;
use serde_json::{Value, json};
use std::io::BufRead;
use std::sync::Arc;

/// A batch's replies go out together, so they are all held in memory.
const MAX_BATCH: usize = 200;
const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";
const CLIENT_INFO_KEY: &str = "io.modelcontextprotocol/clientInfo";

struct Intake<'a> {
    desk: &'a Desk,
    /// From the latest handshake.
    peer: Peer,
    /// The latest request's, for errors that belong to no request.
    latest: Peer,
}

pub fn read_all(mut input: impl BufRead, desk: &Desk) {
    let mut intake = Intake { desk, peer: Peer::default(), latest: Peer::default() };
    while let Some(line) = next_line(&mut input).unwrap_or_else(|error| {
        log::error!("Cannot read the input: {error}");
        None
    }) {
        intake.take_line(line);
    }
    desk.end_input();
}

impl Intake<'_> {
    fn take_line(&mut self, line: Line) {
        let Line::Text(text) = line else {
            return self.reject(
                INVALID_REQUEST,
                &format!("The line is longer than {} MiB. Send less at a time.", MAX_LINE_BYTES >> 20),
            );
        };
        let (parsed, bytes) = (serde_json::from_slice(&text), text.len());
        drop(text);
        match parsed {
            Err(error) => {
                self.reject(PARSE_ERROR, &format!("Parse error: {error}. Send one JSON message a line, in UTF-8."))
            }
            Ok(Value::Array(_)) if self.peer.revision != Revision::V2025_03_26 => {
                self.reject(INVALID_REQUEST, "Only revision 2025-03-26 has batches. Send one message a line.");
            }
            Ok(Value::Array(messages)) if !(1..=MAX_BATCH).contains(&messages.len()) => {
                self.reject(INVALID_REQUEST, &format!("A batch holds 1 to {MAX_BATCH} messages."));
            }
            Ok(Value::Array(messages)) => {
                let bytes = bytes / messages.len();
                messages.into_iter().for_each(|message| self.take_message(message, bytes, true));
                self.desk.push(Job { work: Work::EndBatch, bytes: 0, batched: false });
            }
            Ok(message) => self.take_message(message, bytes, false),
        }
    }

    fn take_message(&mut self, message: Value, bytes: usize, batched: bool) {
        let work = match self.sort(message, batched) {
            Ok(Some(request)) => Work::Request(Arc::new(request)),
            Ok(None) => return,
            Err(reply) => Work::Reply(reply),
        };
        self.desk.push(Job { work, bytes, batched });
    }

    /// None for a message that gets no reply; the error is the reply to a malformed one.
    fn sort(&mut self, mut message: Value, batched: bool) -> Result<Option<Request>, Value> {
        let is_integer =
            |id: &Value| id.is_number() && !id.to_string().trim_end_matches(".0").contains(['.', 'e', 'E']);
        let id = message.get("id").filter(|id| id.is_string() || is_integer(id)).cloned();
        let invalid = |why: &str| self.latest.error(id.as_ref(), INVALID_REQUEST, &format!("Invalid request: {why}."));
        let Some(method) = message.get("method") else {
            if message.get("result").or(message.get("error")).is_none() {
                return Err(invalid("expected an object with jsonrpc, id and method"));
            }
            self.desk.take_answer(message);
            return Ok(None);
        };
        let Some(method) = method.as_str().filter(|_| message["jsonrpc"] == "2.0").map(str::to_owned) else {
            return Err(invalid("jsonrpc must be \"2.0\", and method a string"));
        };
        if message.get("id").is_none() {
            if method == "notifications/cancelled" {
                self.desk.cancel(&message["params"]["requestId"]);
            }
            return Ok(None);
        }
        let Some(id) = id.clone() else { return Err(invalid("id must be a string or an integer")) };
        if method == "initialize" && batched {
            return Err(invalid("initialize cannot be part of a batch"));
        }
        let params = message["params"].take();
        let peer = self.peer_for(&id, &method, &params)?;
        self.latest = peer.clone();
        Ok(Some(Request { id, method, params, peer }))
    }

    /// Each request chooses between the handshake and the stateless revision, so a client may mix the two.
    fn peer_for(&mut self, id: &Value, method: &str, params: &Value) -> Result<Peer, Value> {
        if !params.is_object() && !params.is_null() {
            return Err(self.peer.error(Some(id), INVALID_PARAMS, "params must be an object."));
        }
        if method == "initialize" {
            let revision = Revision::negotiate(params["protocolVersion"].as_str());
            self.peer = Peer::new(revision, &params["capabilities"]).with_client_info(&params["clientInfo"]);
            return Ok(self.peer.clone());
        }
        let meta = &params["_meta"];
        let peer = match meta.get(VERSION_KEY) {
            Some(version) => self.stateless_peer(id, version, &meta[CAPABILITIES_KEY])?,
            None if method == "server/discover" => Peer::new(Revision::STATELESS, &Value::Null),
            None => self.peer.clone(),
        };
        // A client that named itself in the handshake is no script, whatever this request leaves out.
        Ok(Peer { client_name: self.peer.client_name.clone(), ..peer }.with_client_info(&meta[CLIENT_INFO_KEY]))
    }

    fn stateless_peer(&self, id: &Value, version: &Value, capabilities: &Value) -> Result<Peer, Value> {
        let supported = Revision::STATELESS.date();
        if version.is_string() && version != supported {
            let message = "Unsupported protocol version. Older ones start with initialize.";
            let mut reply = self.peer.error(Some(id), UNSUPPORTED_VERSION, message);
            reply["error"]["data"] = json!({"supported": [supported], "requested": version});
            return Err(reply);
        }
        if !version.is_string() || !capabilities.is_object() {
            let message = format!("_meta needs {VERSION_KEY} and {CAPABILITIES_KEY}.");
            return Err(self.peer.error(Some(id), INVALID_PARAMS, &message));
        }
        Ok(Peer::new(Revision::STATELESS, capabilities))
    }

    fn reject(&self, code: i32, message: &str) {
        self.desk.push(Job { work: Work::Reply(self.latest.error(None, code, message)), bytes: 0, batched: false });
    }
}
