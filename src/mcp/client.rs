//! Asks and informs the client during a tool call, in the way that its revision allows.

use super::exchange::Exchange;
use super::request::{INVALID_REQUEST, METHOD_NOT_FOUND, Request};
use crate::write::{Answer, Caller};
use serde_json::{Value, json};
use std::cell::Cell;
use std::time::Duration;

const ELICIT: &str = "elicitation/create";
/// Every later call waits behind an open question.
const TIME_TO_ANSWER: Duration = Duration::from_secs(300);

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
            return self.exchange.ask(ELICIT, form, TIME_TO_ANSWER).as_ref().map_or(Answer::No, read_response);
        }
        let requests = json!({format!("confirm-{id}"): {"method": ELICIT, "params": form}});
        self.input_required.set(Some(json!({"resultType": "input_required", "inputRequests": requests})));
        Answer::Later
    }

    fn earlier_answers(&self) -> Vec<(String, Answer)> {
        let answers = self.request.params["inputResponses"].as_object().into_iter().flatten();
        answers
            .filter_map(|(key, answer)| Some((key.strip_prefix("confirm-")?.to_owned(), read_answer(answer))))
            .collect()
    }

    fn report_progress(&self, rows: u64) {
        self.exchange.report_progress(Some(rows), None);
    }

    fn report_status(&self, message: &str) {
        self.exchange.report_progress(None, Some(message));
    }
}

/// Only an error that rejects the request itself shows that the client cannot elicit. After any other, such as a
/// timeout, the person may have seen the question and not agreed, and a token would let the model agree for them.
fn read_response(response: &Value) -> Answer {
    match response["error"]["code"].as_i64() {
        Some(code) if [METHOD_NOT_FOUND, INVALID_REQUEST].map(i64::from).contains(&code) => Answer::Failed,
        Some(_) => Answer::No,
        None => read_answer(&response["result"]),
    }
}

fn read_answer(answer: &Value) -> Answer {
    match (answer["action"].as_str(), &answer["content"]["ok"]) {
        (Some("accept"), Value::Bool(true)) => Answer::Yes,
        // A client that accepts without the required field has shown no form.
        (Some("accept"), Value::Null) => Answer::Failed,
        _ => Answer::No,
    }
}
