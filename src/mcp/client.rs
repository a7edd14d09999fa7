//! Asks and informs the client during a tool call, in the way that its revision allows.

use super::exchange::Exchange;
use super::request::{Request, notification};
use crate::tools::Client;
use serde_json::{Value, json};
use std::hash::{DefaultHasher, Hash, Hasher};

const ELICIT: &str = "elicitation/create";

pub struct RemoteClient<'a> {
    request: &'a Request,
    exchange: &'a Exchange<'a>,
    /// The stateless revision asks by ending the call with this result; the client then calls again.
    pub input_required: Option<Value>,
}

impl<'a> RemoteClient<'a> {
    pub fn new(request: &'a Request, exchange: &'a Exchange<'a>) -> Self {
        Self { request, exchange, input_required: None }
    }

    /// The key under which the client returns its answer. It is a hash of the call, so an answer fits no other call
    /// and we need to remember nothing in between.
    fn answer_key(&self) -> String {
        let mut call = json!([self.request.params["name"], self.request.params["arguments"]]);
        call.sort_all_objects();
        let mut hasher = DefaultHasher::new();
        call.to_string().hash(&mut hasher);
        format!("confirm-{:016x}", hasher.finish())
    }
}

impl Client for RemoteClient<'_> {
    fn can_ask(&self) -> bool {
        self.request.peer.can_elicit
    }

    fn confirm(&mut self, question: &str) -> bool {
        let field = json!({"type": "boolean", "title": "Run it", "description": "This cannot be undone"});
        let schema = json!({"type": "object", "properties": {"ok": field}, "required": ["ok"]});
        let form = json!({"message": question, "requestedSchema": schema});
        if !self.request.peer.revision.is_stateless() {
            return self.exchange.ask(ELICIT, form).is_some_and(|response| is_yes(&response["result"]));
        }
        let key = self.answer_key();
        if let Some(answer) = self.request.params["inputResponses"].get(&key) {
            return is_yes(answer);
        }
        let requests = json!({key: {"method": ELICIT, "params": form}});
        self.input_required = Some(json!({"resultType": "input_required", "inputRequests": requests}));
        false
    }

    fn progress(&mut self, rows: u64) {
        if let token @ (Value::String(_) | Value::Number(_)) = &self.request.params["_meta"]["progressToken"] {
            self.exchange
                .notify(&notification("notifications/progress", json!({"progressToken": token, "progress": rows})));
        }
    }
}

fn is_yes(answer: &Value) -> bool {
    answer["action"] == "accept" && answer["content"]["ok"] == true
}
