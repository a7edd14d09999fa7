use super::arguments::{PARAMS, SQL};
use super::writes::{self, DRY_RUN, EXPECT_ROWS, Write};
use super::{Call, Effect, Tool};
use crate::error::Result;
use crate::sql::guard::Access;
use serde_json::Value;

pub const TOOL: Tool = Tool {
    name: "pg_execute",
    description: "Run one write (INSERT, UPDATE, DELETE, MERGE, DDL, VACUUM) and commit it. Returns the row count \
                  and any RETURNING rows.",
    effect: Effect::ChangesDatabase,
    arguments: &[SQL, PARAMS, DRY_RUN, EXPECT_ROWS],
    handler,
};

fn handler(call: &mut Call) -> Result<Value> {
    let write = Write::check(&call.arguments, Access::Write, call.config)?;
    let reports = writes::run(call, &[write], Access::Write)?;
    let mut result = writes::ending(call);
    let budget = call.budget().saturating_sub(crate::output::size::chars(&result));
    result.extend(reports.iter().flat_map(|report| report.to_json(budget)));
    Ok(result.into())
}
