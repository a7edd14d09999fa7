//! Answers each of MCP's methods.

use super::client::RemoteClient;
use super::exchange::Exchange;
use super::instructions;
use super::request::{
    INTERNAL_ERROR, INVALID_PARAMS, METHOD_NOT_FOUND, RESOURCE_NOT_FOUND, Request, notification, server_info,
};
use super::revision::Revision;
use super::server::Handler;
use crate::db::Session;
use crate::error::Kind;
use crate::rows::cut;
use crate::target::Targets;
use crate::tools::{self, Effect, Tool, resources};
use serde_json::{Value, json};
use std::sync::Arc;

const JSON_TYPE: &str = "application/json";

pub struct Dispatcher {
    pub targets: Arc<Targets>,
}

impl Handler for Dispatcher {
    fn handle(&self, request: &Request, exchange: &Exchange, carried: Option<Session>) -> Option<Session> {
        // The session is released after the reply is sent, so the client does not wait for its rollback and reset.
        let mut session = match carried {
            Some(session) => session.hand_over(exchange.watch.clone()),
            None => self.targets.first().session(exchange.watch.clone()),
        };
        let reply = match request.method.as_str() {
            "tools/call" => self.call_tool(request, exchange, &mut session),
            "resources/list" => list_resources(request, &mut session, &self.targets),
            "resources/read" => self.read_resource(request, exchange, &mut session),
            "subscriptions/listen" if request.peer.revision.is_stateless() => {
                listen(request, exchange);
                return None;
            }
            _ => self.answer_at_once(request),
        };
        session.release_inherited();
        exchange.reply(reply);
        if session.can_defer_reset() {
            return Some(session);
        }
        session.release();
        None
    }

    fn answer_at_once(&self, request: &Request) -> Value {
        let revision = request.peer.revision;
        match request.method.as_str() {
            "initialize" => request
                .result(self.introduction(json!({"protocolVersion": revision.date(), "serverInfo": server_info()}))),
            "server/discover" => {
                uncached_result(request, self.introduction(json!({"supportedVersions": [revision.date()]})))
            }
            "ping" => request.result(json!({})),
            "tools/list" => self.list_tools(request),
            "resources/templates/list" => list_templates(request, &self.targets),
            method => request.error(METHOD_NOT_FOUND, &format!("Method not found: {}", cut(method, 100))),
        }
    }
}

impl Dispatcher {
    /// Adds our capabilities and instructions to the result of `initialize` or `server/discover`.
    fn introduction(&self, mut result: Value) -> Value {
        result["capabilities"] = json!({"tools": {}, "resources": {}});
        result["instructions"] = instructions::text(&self.targets).into();
        result
    }

    fn list_tools(&self, request: &Request) -> Value {
        if request.params["cursor"].as_str().is_some_and(|cursor| !cursor.is_empty()) {
            return request.error(INVALID_PARAMS, "There is only one page of tools.");
        }
        let listings =
            tools::registered(&self.targets).map(|tool| tool_listing(tool, &self.targets, request.peer.revision));
        uncached_result(request, json!({"tools": listings.collect::<Value>()}))
    }

    fn call_tool(&self, request: &Request, exchange: &Exchange, session: &mut Session) -> Value {
        let Some(name) = request.params["name"].as_str() else {
            return request.error(INVALID_PARAMS, "params.name must name a tool.");
        };
        let tool = match tools::find(&self.targets, name) {
            Ok(tool) => tool,
            Err(why) => return request.error(INVALID_PARAMS, &why),
        };
        let arguments = &request.params["arguments"];
        if !(arguments.is_object() || arguments.is_null() || arguments.is_string()) {
            return request.error(INVALID_PARAMS, "params.arguments must be an object.");
        }
        let client = RemoteClient::new(request, exchange);
        let outcome = tool.run(arguments, session, &self.targets, &client);
        match client.input_required.take() {
            Some(question) => request.result(question),
            None => request.tool_result(outcome.text, outcome.failed),
        }
    }

    fn read_resource(&self, request: &Request, exchange: &Exchange, session: &mut Session) -> Value {
        let Some(uri) = request.params["uri"].as_str() else {
            return request.error(INVALID_PARAMS, "params.uri must be a string.");
        };
        let not_found = if request.peer.revision.is_stateless() { INVALID_PARAMS } else { RESOURCE_NOT_FOUND };
        let Some(outcome) = resources::read(uri, session, &self.targets, &RemoteClient::new(request, exchange)) else {
            return request.error(
                not_found,
                &format!("Resource not found. URIs look like {}.", resources::uri_template(&self.targets)),
            );
        };
        if !outcome.failed {
            return uncached_result(
                request,
                json!({"contents": [{"uri": uri, "mimeType": JSON_TYPE, "text": outcome.text}]}),
            );
        }
        let result = outcome.into_value();
        let code = if means_no_such_resource(&result) { not_found } else { INTERNAL_ERROR };
        let mut reply = request.error(code, result["error"].as_str().unwrap_or_default());
        reply["error"]["data"] = result;
        reply
    }
}

fn means_no_such_resource(error: &Value) -> bool {
    const UNKNOWN_DATABASE: &str = "3D000";
    let kinds = [Kind::NotFound, Kind::Refused, Kind::Arguments];
    kinds.iter().any(|kind| error["kind"] == kind.name()) || error["sqlstate"] == UNKNOWN_DATABASE
}

fn tool_listing(tool: &Tool, targets: &Targets, revision: Revision) -> Value {
    let mut listing =
        json!({"name": tool.name, "description": tool.description, "inputSchema": tool.input_schema(targets)});
    if revision >= Revision::V2025_03_26 {
        listing["annotations"] = match tool.effect {
            _ if tool.is_read_only(targets) => json!({"readOnlyHint": true, "openWorldHint": false}),
            effect => {
                let destructive = effect == Effect::ChangesDatabase;
                json!({"readOnlyHint": false, "destructiveHint": destructive, "openWorldHint": false})
            }
        };
    }
    listing
}

fn list_templates(request: &Request, targets: &Targets) -> Value {
    let template = json!({
        "uriTemplate": resources::uri_template(targets),
        "name": "table",
        "description": "A table's or view's structure",
        "mimeType": JSON_TYPE,
    });
    uncached_result(request, json!({"resourceTemplates": [template]}))
}

fn list_resources(request: &Request, session: &mut Session, targets: &Targets) -> Value {
    let cursor = match &request.params["cursor"] {
        Value::Null => None,
        cursor => Some(cursor.as_str().unwrap_or_default()),
    };
    let (page, next_cursor) = match resources::list(session, targets, cursor) {
        Ok(listed) => listed,
        Err(error) if error.kind == Kind::Arguments => return request.error(INVALID_PARAMS, &error.message),
        Err(error) => return request.failure(error),
    };
    let mut result = json!({"resources": page.into_iter().map(resource_listing).collect::<Value>()});
    if let Some(next_cursor) = next_cursor {
        result["nextCursor"] = next_cursor.into();
    }
    uncached_result(request, result)
}

fn resource_listing(resource: resources::Resource) -> Value {
    json!({"uri": resource.uri, "name": resource.name, "description": resource.description, "mimeType": JSON_TYPE})
}

/// We never announce changes, so the subscription is acknowledged as empty.
fn listen(request: &Request, exchange: &Exchange) {
    let meta = json!({"io.modelcontextprotocol/subscriptionId": request.id});
    exchange
        .notify(&notification("notifications/subscriptions/acknowledged", json!({"notifications": {}, "_meta": meta})));
    exchange.reply_at_end_of_input(request.result(json!({"_meta": meta})));
}

/// The stateless revision requires these results to say how long they may be cached. Ours may not be.
fn uncached_result(request: &Request, mut result: Value) -> Value {
    if request.peer.revision.is_stateless() {
        result["ttlMs"] = 0.into();
        result["cacheScope"] = "private".into();
    }
    request.result(result)
}
