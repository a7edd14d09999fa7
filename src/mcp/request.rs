//! A request, and the messages that can answer it.

use super::revision::Revision;
use crate::error::Error;
use crate::rows::prefix;
use serde_json::{Value, json};
use std::sync::Arc;

pub const PARSE_ERROR: i32 = -32700;
pub const INVALID_REQUEST: i32 = -32600;
pub const METHOD_NOT_FOUND: i32 = -32601;
pub const INVALID_PARAMS: i32 = -32602;
pub const INTERNAL_ERROR: i32 = -32603;
pub const RESOURCE_NOT_FOUND: i32 = -32002;
pub const UNSUPPORTED_VERSION: i32 = -32022;

const MAX_CLIENT_NAME_CHARS: usize = 100;

pub struct Request {
    pub id: Value,
    pub method: String,
    /// An object, or null.
    pub params: Value,
    pub peer: Peer,
}

/// What the client has said about itself, in the handshake or in this request.
#[derive(Clone, Default)]
pub struct Peer {
    pub revision: Revision,
    pub can_elicit: bool,
    /// None for a script, such as a request file. It is empty if `clientInfo` holds no name.
    pub client_name: Option<Arc<str>>,
}

impl Peer {
    pub fn new(revision: Revision, capabilities: &Value) -> Self {
        let has_forms =
            capabilities["elicitation"].as_object().is_some_and(|modes| modes.is_empty() || modes.contains_key("form"));
        Self { revision, can_elicit: has_forms && revision >= Revision::V2025_06_18, client_name: None }
    }

    /// Takes the client's name from `client_info`. A caller that leaves it out still counts as a client if it offers
    /// elicitation or speaks the stateless revision, since no script does either.
    pub fn identified_by(mut self, client_info: &Value, capabilities: &Value) -> Self {
        if !client_info.is_null() {
            let name = client_info["name"].as_str().unwrap_or_default();
            self.client_name = Some(prefix(name, MAX_CLIENT_NAME_CHARS).into());
        } else if self.revision.is_stateless() || !capabilities["elicitation"].is_null() {
            self.client_name.get_or_insert_with(|| "unnamed".into());
        }
        self
    }

    /// `id` is None when the message had none that could be read.
    pub fn error(&self, id: Option<&Value>, code: i32, message: &str) -> Value {
        let error = json!({"code": code, "message": message});
        match id {
            None if self.revision >= Revision::V2025_11_25 => json!({"jsonrpc": "2.0", "error": error}),
            _ => json!({"jsonrpc": "2.0", "id": id, "error": error}),
        }
    }
}

impl Request {
    /// Whether it uses the database or stays open. Any other request can be answered at once, by any thread.
    pub fn needs_worker(&self) -> bool {
        matches!(self.method.as_str(), "tools/call" | "resources/list" | "resources/read" | "subscriptions/listen")
    }

    /// Whether a cancellation of `id` applies to this request. MCP does not let a client cancel `initialize`.
    pub fn is_cancelled_by(&self, id: &Value) -> bool {
        self.id == *id && self.method != "initialize"
    }

    pub fn result(&self, mut result: Value) -> Value {
        if self.peer.revision.is_stateless() {
            if result.get("resultType").is_none() {
                result["resultType"] = "complete".into();
            }
            result["_meta"]["io.modelcontextprotocol/serverInfo"] = server_info();
        }
        let mut reply = json!({"jsonrpc": "2.0", "id": self.id});
        reply["result"] = result;
        reply
    }

    pub fn error(&self, code: i32, message: &str) -> Value {
        self.peer.error(Some(&self.id), code, message)
    }

    pub fn tool_result(&self, text: String, failed: bool) -> Value {
        let mut result = json!({"content": [{"type": "text"}], "isError": failed});
        result["content"][0]["text"] = text.into();
        self.result(result)
    }

    /// Reports an error as a failed tool result for a tool call, and as a JSON-RPC error for any other method.
    pub fn failure(&self, error: Error) -> Value {
        match self.method.as_str() {
            "tools/call" => self.tool_result(error.into_json().to_string(), true),
            _ => self.error(INTERNAL_ERROR, &error.to_string()),
        }
    }
}

pub fn server_info() -> Value {
    json!({"name": "MCP-Postgresql", "version": env!("CARGO_PKG_VERSION")})
}

pub fn notification(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": method, "params": params})
}
