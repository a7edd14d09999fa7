//! Asks and informs the client during a tool call, in the way that its revision allows.

use super::exchange::Exchange;
use super::request::Request;
use crate::write::{Answer, Caller};
use serde_json::{Value, json};
use std::cell::Cell;

const ELICIT: &str = "elicitation/create";

pub struct RemoteClient<'a> {
    request: &'a Request,
    exchange: &'a Exchange<'a>,
    /// The stateless revision asks by ending the call with this result; the client then calls again.
    pub input_required: Cell<Option<Value>>,
}

impl<'a> RemoteClient<'a> {
    pub fn new(request: &'a Request, exchange: &'a Exchange<'a>) -> Self {
        Self { request, exchange, input_required: Cell::new(None) }
    }
}

impl Caller for RemoteClient<'_> {
    fn name(&self) -> Option<&str> {
        self.request.peer.client_name.as_deref()
    }

    fn can_ask_person(&self) -> bool {
        self.request.peer.can_elicit
    }

    fn ask_person(&self, id: &str, question: &str) -> Answer {
        let field = json!({"type": "boolean", "title": "Run it"});
        let schema = json!({"type": "object", "properties": {"ok": field}, "required": ["ok"]});
        let form = json!({"message": question, "requestedSchema": schema});
        if !self.request.peer.revision.is_stateless() {
            return self.exchange.ask(ELICIT, form).map_or(Answer::No, |response| read_answer(&response["result"]));
        }
        let requests = json!({format!("confirm-{id}"): {"method": ELICIT, "params": form}});
        self.input_required.set(Some(json!({"resultType": "input_required", "inputRequests": requests})));
        Answer::Later
    }

    fn earlier_answer(&self, id: &str) -> Option<Answer> {
        self.request.params["inputResponses"].get(format!("confirm-{id}")).map(read_answer)
    }

    fn report_progress(&self, rows: u64) {
        self.exchange.report_progress(Some(rows), None);
    }

    fn report_status(&self, message: &str) {
        self.exchange.report_progress(None, Some(message));
    }
}

/// A client that could not put the question sends an error, which has no action.
fn read_answer(answer: &Value) -> Answer {
    match answer["action"].as_str() {
        Some("accept") if answer["content"]["ok"] == true => Answer::Yes,
        Some(_) => Answer::No,
        None => Answer::Failed,
    }
}
