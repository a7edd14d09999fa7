use super::shared::arguments::{PARAMS, SQL, Shape, optional};
use super::{Call, Effect, Tool};
use crate::analysis::plan::{self, findings::findings};
use crate::db::Session;
use crate::error::{Error, Kind, Result};
use crate::output::{self, size};
use crate::sql::guard::Statement;
use serde_json::{Value, json};

pub const TOOL: Tool = Tool {
    name: "pg_explain",
    description: "Show a statement's plan, with findings: where the time goes, bad estimates, wasteful filters, \
                  spills to disk.",
    effect: Effect::Reads,
    arguments: &[
        SQL,
        PARAMS,
        optional("analyze", Shape::Flag, "Run it and measure (reads only)"),
        optional("format", Shape::Choice(&["json", "text"]), "Default json; text is shorter"),
    ],
    handler,
};

const CUT_HINT: &str = "The plan was cut to fit, least costly parts first; findings cover all of it. Try format text.";

fn handler(call: &Call, session: &mut Session) -> Result<Value> {
    let analyze = call.arguments.flag("analyze");
    let format = call.arguments.text("format").unwrap_or("json").to_owned();
    let options = |buffers: bool| format!("FORMAT {format}, ANALYZE {analyze}, BUFFERS {buffers}");
    // Checked before connecting, so that a refusal needs no server.
    statement(call, &options(true))?;
    let transaction = &mut session.read()?;
    let buffers = analyze || transaction.facts().version >= 130000;
    let report = transaction.report(&statement(call, &options(buffers))?, &call.arguments.params())?;
    if format == "text" {
        return Ok(json!({"findings": findings(&plan::parse_text(&report)), "plan": report}));
    }

    let mut plan = parse(&report)?;
    let mut result = json!({"findings": findings(&plan)});
    let overhead = size::chars(&result) + r#","plan":,"truncated":true,"hint":"""#.len() + CUT_HINT.len();
    let was_cut = output::plan::fit(&mut plan, call.budget().saturating_sub(overhead));
    result["plan"] = plan;
    if was_cut {
        result["truncated"] = true.into();
        result["hint"] = CUT_HINT.into();
    }
    Ok(result)
}

pub fn statement(call: &Call, options: &str) -> Result<Statement> {
    Statement::explain(call.arguments.sql(), call.arguments.list("params").len(), options, &call.config.limits)
}

/// A statement that has no plan gets a list holding only a remark.
pub fn parse(report: &str) -> Result<Value> {
    plan::parse_json(report).ok().filter(|plan| plan[0]["Plan"].is_object()).ok_or_else(|| {
        Error::new(Kind::Sql, "This statement has no plan").hint("Explain a SELECT, INSERT, UPDATE, DELETE or MERGE.")
    })
}
