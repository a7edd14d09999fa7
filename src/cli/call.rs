//! `call TOOL [JSON]`: runs one tool and prints its result.

use super::{FAILURE, bad_usage, print, single_call, table};
use crate::decoding;
use crate::target::Targets;
use crate::tools::{self, ToolResult, Unattended};
use serde_json::Value;
use std::io::IsTerminal;
use std::sync::Arc;

pub fn run(targets: &Arc<Targets>, name: &str, json: Option<&str>) -> u8 {
    let tool = match tools::find(targets, name) {
        Ok(tool) => tool,
        Err(problem) => return bad_usage(&problem),
    };
    let arguments = match read_arguments(json) {
        Ok(arguments) => arguments,
        Err(problem) => return bad_usage(&problem),
    };
    let outcome = single_call::run_supervised(targets, move |session, targets| {
        Ok(tool.run(&arguments, session, targets, &Unattended))
    });
    let outcome = outcome.unwrap_or_else(|error| ToolResult::new(error.into_json(), true));
    let failed = outcome.failed;
    if std::io::stdout().is_terminal() {
        let result = outcome.into_value();
        print(&table::render(&result).unwrap_or_else(|| format!("{result:#}")));
    } else {
        print(&outcome.text);
    }
    if failed { FAILURE } else { 0 }
}

fn read_arguments(json: Option<&str>) -> Result<Value, String> {
    let text = match json {
        Some("-") => std::io::read_to_string(decoding::reader(std::io::stdin()))
            .map_err(|error| format!("cannot read stdin: {error}"))?,
        json => json.unwrap_or("{}").to_owned(),
    };
    let example = r#"the arguments must be a JSON object, such as '{"sql":"SELECT 1"}'"#;
    match serde_json::from_str(&text) {
        Ok(object @ Value::Object(_)) => Ok(object),
        Ok(_) => Err(example.into()),
        Err(error) => Err(format!("{example}: {error}")),
    }
}
