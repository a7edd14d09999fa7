//! Declares tools' arguments, and checks a call's. Each is advertised with one type, but is also accepted in the forms
//! that clients send instead, such as a number as a string.

use crate::config::Config;
use crate::config::settings::boolean;
use crate::db::Param;
use crate::error::{Error, Result};
use crate::rows::cut;
use serde_json::{Map, Value, json};
use std::borrow::Cow;

/// What clients add to every call for their own use, in lower case and without punctuation. Any other unknown name
/// may be a misspelling, or a safeguard that we lack, so it stops the call.
const CLIENT_ARGUMENTS: &str = "\
    toolcallid tooluseid callid requestid sessionid conversationid threadid runid traceid correlationid chatinput \
    waitforprevious waitforprevioustools taskprogress toolaction toolsummary explanation reason reasoning rationale \
    thought intent description meta randomstring";

pub struct Argument {
    name: &'static str,
    shape: Shape,
    required: bool,
    description: &'static str,
    is_usable: fn(&Config) -> bool,
}

pub enum Shape {
    Text,
    Choice(&'static [&'static str]),
    Count,
    Flag,
    /// Advertised as strings; any JSON is accepted.
    List,
    /// Advertised as a list of `name=value`; an object is accepted.
    Pairs,
    /// Objects with these members. Their handler reads each with `Arguments::read`.
    Objects(&'static [Argument]),
}

/// Checked values; an argument that was null or empty has none.
#[derive(Default)]
pub struct Arguments(Map<String, Value>);

pub const DATABASE: Argument = optional("database", Shape::Text, "Default: as configured");
pub const SERVER: Argument = optional("server", Shape::Text, "Its name");
pub const REQUIRED_SERVER: Argument = required("server", Shape::Text, "Its name");
pub const OTHER_SERVER: Argument = optional("other_server", Shape::Text, "Default: the same");
pub const FROM_SERVER: Argument = optional("from_server", Shape::Text, "For from_sql");
pub const SQL: Argument = required("sql", Shape::Text, "One statement");
pub const PARAMS: Argument = optional("params", Shape::List, "Values for ? or $1");

impl Argument {
    /// Otherwise it is not advertised, and its handler says what it needs.
    pub const fn only_if(self, is_usable: fn(&Config) -> bool) -> Self {
        Self { is_usable, ..self }
    }

    pub fn is_usable(&self, config: &Config) -> bool {
        (self.is_usable)(config)
    }

    pub fn is_other_server(&self) -> bool {
        self.name == OTHER_SERVER.name || self.name == FROM_SERVER.name
    }
}

pub const fn required(name: &'static str, shape: Shape, description: &'static str) -> Argument {
    Argument { name, shape, required: true, description, is_usable: |_| true }
}

pub const fn optional(name: &'static str, shape: Shape, description: &'static str) -> Argument {
    Argument { required: false, ..required(name, shape, description) }
}

pub fn schema(arguments: Vec<&Argument>) -> Value {
    let property = |argument: &&Argument| {
        let mut property = match argument.shape {
            Shape::Text => json!({"type": "string"}),
            Shape::Choice(choices) => json!({"type": "string", "enum": choices}),
            Shape::Count => json!({"type": "integer"}),
            Shape::Flag => json!({"type": "boolean"}),
            Shape::List | Shape::Pairs => json!({"type": "array", "items": {"type": "string"}}),
            Shape::Objects(members) => json!({"type": "array", "items": schema(members.iter().collect())}),
        };
        property["description"] = argument.description.into();
        (argument.name.to_owned(), property)
    };
    let mut schema = json!({"type": "object", "properties": arguments.iter().map(property).collect::<Map<_, _>>()});
    let required: Vec<&str> =
        arguments.iter().filter(|argument| argument.required).map(|argument| argument.name).collect();
    if !required.is_empty() {
        schema["required"] = required.into();
    }
    schema
}

impl Arguments {
    pub fn read<'a>(given: &Value, declared: impl Iterator<Item = &'a Argument> + Clone) -> Result<Self> {
        let (parsed, none) = (parsed_text(given), Map::new());
        let given = match parsed.as_ref().unwrap_or(given) {
            Value::Object(given) => given,
            Value::Null => &none,
            _ => return Err(Error::arguments("The arguments must be a JSON object.")),
        };
        let mut checked = Map::new();
        for (name, value) in given {
            let Some(argument) = declared.clone().find(|argument| argument.name == name) else {
                if is_clients_own(name, value) {
                    continue;
                }
                let known: Vec<&str> = declared.map(|argument| argument.name).collect();
                return Err(Error::arguments(format!(
                    "Unknown argument {}. Nothing was run. Use: {}.",
                    cut(name, 64),
                    known.join(", ")
                )));
            };
            // An empty `dry_run` must not be taken for false.
            let is_blank =
                value.as_str().is_some_and(|text| text.trim().is_empty()) && !matches!(argument.shape, Shape::Flag);
            if !value.is_null() && !is_blank {
                checked.insert(name.clone(), argument.coerce(value)?);
            }
        }
        match declared.clone().find(|argument| argument.required && !checked.contains_key(argument.name)) {
            Some(missing) => Err(Error::arguments(format!("{} is required: {}.", missing.name, missing.description))),
            None => {
                for name in given.keys().filter(|name| given[*name].is_string()) {
                    checked.entry(name).or_insert(Value::Null);
                }
                Ok(Self(checked))
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.0.iter().filter(|(_, value)| !value.is_null())
    }

    /// Whether it was given, as text with nothing in it.
    pub fn is_blank(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(Value::is_null)
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.as_str()
    }

    pub fn count(&self, name: &str) -> Option<u64> {
        self.0.get(name)?.as_u64()
    }

    pub fn flag(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|value| *value == true)
    }

    pub fn list(&self, name: &str) -> &[Value] {
        self.0.get(name).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    pub fn pairs(&self, name: &str) -> Vec<(&str, &str)> {
        let members = self.0.get(name).and_then(Value::as_object).into_iter().flatten();
        members.map(|(name, value)| (name.as_str(), value.as_str().unwrap_or_default())).collect()
    }

    pub fn sql(&self) -> &str {
        self.text("sql").unwrap_or_default()
    }

    pub fn params(&self) -> Vec<Param> {
        self.list("params").iter().map(Param::new).collect()
    }
}

impl Argument {
    fn coerce(&self, value: &Value) -> Result<Value> {
        let plain = || value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let (coerced, expected) = match self.shape {
            Shape::Text => {
                let text = (value.is_string() || value.is_number()).then(plain);
                // Text pasted from a file may start with its byte order mark.
                let text = text.filter(|text| !text.contains('\0')).map(|text| {
                    if text.starts_with('\u{feff}') && self.name == "sql" {
                        text.replacen('\u{feff}', " ", 1)
                    } else {
                        text
                    }
                });
                (text.map(Value::from), "a string without NUL characters".to_owned())
            }
            Shape::Choice(choices) => {
                let chosen = choices.iter().find(|choice| choice.eq_ignore_ascii_case(plain().trim()));
                (chosen.map(|choice| Value::from(*choice)), format!("one of {}", choices.join(", ")))
            }
            Shape::Count => {
                let count = plain().trim().trim_end_matches(".0").parse::<i64>().ok().filter(|count| *count >= 0);
                (count.map(Value::from), "a whole number, 0 or more".to_owned())
            }
            Shape::Flag => (boolean(&plain()).map(Value::from), "true or false".to_owned()),
            Shape::Pairs => (as_pairs(unstringified(value)), "a list of name=value".to_owned()),
            Shape::List | Shape::Objects(_) => {
                (Some(unstringified(value)).filter(Value::is_array), "an array".to_owned())
            }
        };
        coerced.ok_or_else(|| Error::arguments(format!("{} must be {expected}.", self.name)))
    }
}

/// An object whose members are text or null.
fn as_pairs(given: Value) -> Option<Value> {
    let Value::Array(items) = given else {
        return given.as_object()?.values().all(|it| it.is_string() || it.is_null()).then_some(given);
    };
    let pair = |item: &Value| {
        item.as_str()?.rsplit_once('=').map(|(name, value)| (name.trim().to_owned(), value.trim().into()))
    };
    items.iter().map(pair).collect::<Option<Map<_, _>>>().map(Value::from)
}

/// The texts in `sql` and `statements`, whatever else is wrong with the arguments.
pub fn given_sql(given: &Value) -> Vec<String> {
    let given = parsed_if_json_text(given);
    let statements = parsed_if_json_text(&given["statements"]);
    let mut texts = Vec::new();
    for item in statements.as_array().into_iter().flatten().chain([&given["sql"]]) {
        let item = parsed_if_json_text(item);
        let text = item.as_str().or(item["sql"].as_str());
        texts.extend(text.filter(|text| !text.trim().is_empty()).map(str::to_owned));
    }
    texts
}

/// Some clients send an array or object as its JSON text.
pub fn unstringified(value: &Value) -> Value {
    parsed_if_json_text(value).into_owned()
}

fn parsed_if_json_text(value: &Value) -> Cow<'_, Value> {
    parsed_text(value).map_or(Cow::Borrowed(value), Cow::Owned)
}

fn parsed_text(value: &Value) -> Option<Value> {
    serde_json::from_str::<Value>(value.as_str()?).ok().filter(|parsed| parsed.is_array() || parsed.is_object())
}

fn is_clients_own(name: &str, value: &Value) -> bool {
    let letters = name.replace(['_', '-'], "");
    // n8n passes on its chat trigger's action. Another action could be "preview".
    (name == "action" && value == "sendMessage")
        || CLIENT_ARGUMENTS.split(' ').any(|known| known.eq_ignore_ascii_case(&letters))
}
