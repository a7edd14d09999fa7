//! PG_MAX_COST: plans a read before it runs, and refuses one that costs too much.

use super::call::Call;
use super::planning::{Explained, json_plan};
use crate::analysis::plan::{Node, findings::findings};
use crate::db::{ReadContext, Session};
use crate::error::{Error, Result};
use crate::sql::guard::{Form, Statement};
use crate::sql::text;
use serde_json::json;

/// For the call's `statement`, which may also be a SHOW or an EXPLAIN.
pub fn check_read(call: &Call, session: &mut Session, context: &ReadContext, statement: &Statement) -> Result<()> {
    if statement.command.form != Form::Report {
        return check(call, session, context);
    }
    if call.config.max_cost.is_some() && text::is_explain_analyze(statement.text()) {
        return Err(Error::refused("PG_MAX_COST cannot be checked for EXPLAIN ANALYZE here")
            .hint("Use pg_explain with analyze."));
    }
    Ok(())
}

/// For a call whose `sql` has a plan.
pub fn check(call: &Call, session: &mut Session, context: &ReadContext) -> Result<()> {
    let Some(most) = call.config.max_cost else { return Ok(()) };
    if let Some(name) = context.cost_setting() {
        return Err(Error::refused(format!("{name} would change what PG_MAX_COST measures"))
            .hint("Leave it out of settings, or use pg_explain without analyze."));
    }
    let explained = Explained::new(call.arguments.sql(), call.arguments.params(), "FORMAT JSON", &call.config.limits)?;
    let mut plan = match explained.begin(session, context)? {
        (_, Some(text)) => json_plan(&text)?,
        (mut transaction, None) => explained.planner(&mut transaction)?.json(&mut transaction)?,
    };
    let cost = Node::root(&plan).cost();
    if cost <= most {
        // The read will raise them again.
        session.notices().clear();
        return Ok(());
    }
    call.outlet().mask_json_plan(&mut plan);
    Err(Error::refused(format!("The plan costs {cost}, and PG_MAX_COST is {most}, so the read did not run"))
        .with("findings", json!(findings(&plan)))
        .hint("Check the join conditions, or add a filter or a LIMIT. pg_explain without analyze shows the plan."))
}
