use super::arguments::{Argument, Arguments, PARAMS, SQL, Shape, required, unstringified};
use super::writes::{self, DRY_RUN, EXPECT_ROWS, Write};
use super::{Call, Effect, Tool};
use crate::error::{Error, Result};
use crate::output::size::{chars, shares};
use crate::sql::guard::Access;
use serde_json::{Value, json};

const STATEMENT: &[Argument] = &[SQL, PARAMS, EXPECT_ROWS];

pub const TOOL: Tool = Tool {
    name: "pg_execute_transaction",
    description: "Run several statements in one transaction: all commit, or none. SET LOCAL is allowed.",
    effect: Effect::ChangesDatabase,
    arguments: &[required("statements", Shape::Objects(STATEMENT), "In order; a plain SQL string also works"), DRY_RUN],
    handler,
};

fn handler(call: &mut Call) -> Result<Value> {
    let given = call.arguments.list("statements");
    let most = call.config.limits.statements;
    if !(1..=most).contains(&given.len()) {
        return Err(Error::arguments(format!(
            "statements has {} items, and must have 1 to {most} (PG_TRANSACTION_MAX_STATEMENTS).",
            given.len()
        )));
    }
    let check = |item: &Value| {
        let item = unstringified(item);
        let item = if item.is_string() { json!({"sql": item}) } else { item };
        Write::check(&Arguments::read(&item, STATEMENT.iter())?, Access::Transaction, call.config)
    };
    let checked =
        given.iter().enumerate().map(|(index, item)| check(item).map_err(|error| error.with("statement_index", index)));
    let reports = writes::run(call, &checked.collect::<Result<Vec<_>>>()?, Access::Transaction)?;

    let mut result = writes::ending(call);
    let budget = call.budget().saturating_sub(chars(&result) + r#","results":[]"#.len() + reports.len());
    let mut results: Vec<Value> = reports.iter().map(|report| report.to_json(budget).into()).collect();
    let needs: Vec<usize> = results.iter().map(chars).collect();
    for (index, share) in shares(&needs, budget).into_iter().enumerate().filter(|(index, share)| *share < needs[*index])
    {
        results[index] = reports[index].to_json(share).into();
    }
    result.insert("results".into(), results.into());
    Ok(result.into())
}
