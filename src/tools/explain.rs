use super::shared::arguments::{PARAMS, SQL, Shape, optional};
use super::shared::cost_limit;
use super::shared::planning::{Explained, json_plan};
use super::shared::reading::{self, ROLE, SETTINGS};
use super::{Call, Effect, Tool};
use crate::analysis::plan::{self, findings::findings};
use crate::catalog::server;
use crate::db::{ReadContext, Session};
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
    let with_buffers = explained(call, format, true)?;
    if with_buffers.is_generic && analyze {
        return Err(Error::arguments("analyze runs the statement, so each $n needs a value.")
            .hint("Give params, or leave analyze out for a generic plan."));
    }
    let mut context = reading::context(call)?;
    let role_note = plan_as_role(call, session, &mut context)?;
    if analyze {
        cost_limit::check(call, session, &context)?;
    }
    let (mut transaction, text) = with_buffers.begin(session, &context)?;
    let text = match text {
        Some(text) => text,
        None => {
            let explained = explained(call, format, analyze || transaction.facts().version >= 130000)?;
            explained.planner(&mut transaction)?.text(&mut transaction)?
        }
    };
    let mut result = if with_buffers.is_generic { json!({"generic": true}) } else { json!({}) };
    let notes: Vec<&str> =
        with_buffers.is_generic.then_some(GENERIC_NOTE).into_iter().chain(role_note.as_deref()).collect();
    if !notes.is_empty() {
        result["note"] = notes.join(" ").into();
    }
    if format == "text" {
        let report = call.outlet().plan(&text);
        result["findings"] = json!(findings(&plan::parse_text(&report)));
        result["plan"] = report.into();
        return Ok(result);
    }

    let mut plan = json_plan(&text)?;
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

/// Adds the planner settings of the call's role to `context`. Returns a note on them.
fn plan_as_role(call: &Call, session: &mut Session, context: &mut ReadContext) -> Result<Option<String>> {
    let Some(role) = call.arguments.text("role") else { return Ok(None) };
    let Some(settings) = server::role_settings(session, role)? else {
        return Ok(Some("The role's own planner settings cannot be read, so they do not apply.".to_owned()));
    };
    let applied: Vec<String> =
        context.plan_as_role(settings).iter().map(|(name, value)| format!("{name}={value}")).collect();
    Ok((!applied.is_empty()).then(|| format!("Planned with the role's own settings: {}.", applied.join(", "))))
}

fn explained(call: &Call, format: &str, buffers: bool) -> Result<Explained> {
    let options = format!("FORMAT {format}, ANALYZE {}, BUFFERS {buffers}", call.arguments.flag("analyze"));
    Explained::new(call.arguments.sql(), call.arguments.params(), &options, &call.config.limits)
}
