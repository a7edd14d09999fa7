use super::shared::arguments::{PARAMS, SQL, Shape, optional};
use super::shared::planning::Explained;
use super::shared::reading::{self, ROLE, SETTINGS};
use super::{Call, Effect, Tool};
use crate::analysis::plan::{self, findings::findings};
use crate::db::Session;
use crate::error::{Error, Result};
use crate::output::{self, size};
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
        ROLE,
        SETTINGS,
    ],
    handler: |call, session| reading::guarded(call, session, report),
};

const CUT_HINT: &str = "The plan was cut to fit, least costly parts first; findings cover all of it. Try format text.";

const GENERIC_NOTE: &str = "A generic plan, made without values. With params it may differ, and skip partitions.";

fn report(call: &Call, session: &mut Session) -> Result<Value> {
    let analyze = call.arguments.flag("analyze");
    let format = call.arguments.text("format").unwrap_or("json");
    // Checked before connecting, so that a refusal needs no server.
    if explained(call, format, true)?.is_generic && analyze {
        return Err(Error::arguments("analyze runs the statement, so each $n needs a value.")
            .hint("Give params, or leave analyze out for a generic plan."));
    }
    let transaction = &mut session.read_as(&reading::context(call)?)?;
    let explained = explained(call, format, analyze || transaction.facts().version >= 130000)?;
    let mut planner = explained.planner(transaction)?;
    let mut result = if explained.is_generic { json!({"generic": true, "note": GENERIC_NOTE}) } else { json!({}) };
    if format == "text" {
        let report = call.outlet().plan(&planner.text(transaction)?);
        result["findings"] = json!(findings(&plan::parse_text(&report)));
        result["plan"] = report.into();
        return Ok(result);
    }

    let mut plan = planner.json(transaction)?;
    call.outlet().mask_json_plan(&mut plan);
    result["findings"] = json!(findings(&plan));
    let overhead = size::chars(&result) + r#","plan":,"truncated":true,"hint":"""#.len() + CUT_HINT.len();
    let was_cut = output::plan::fit(&mut plan, call.budget().saturating_sub(overhead));
    result["plan"] = plan;
    if was_cut {
        result["truncated"] = true.into();
        result["hint"] = CUT_HINT.into();
    }
    Ok(result)
}

fn explained(call: &Call, format: &str, buffers: bool) -> Result<Explained> {
    let options = format!("FORMAT {format}, ANALYZE {}, BUFFERS {buffers}", call.arguments.flag("analyze"));
    Explained::new(call.arguments.sql(), call.arguments.params(), &options, &call.config.limits)
}
