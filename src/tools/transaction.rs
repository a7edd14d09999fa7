use super::shared::arguments::{Argument, Arguments, PARAMS, SQL, Shape, optional, required, unstringified};
use super::shared::writing::{self, CONFIRM, DRY_RUN, EXPECT_ROWS, TIMEOUT};
use super::{Call, Effect, Tool};
use crate::db::Session;
use crate::error::{Error, Result};
use crate::output;
use crate::sql::guard::Access;
use crate::write::{Step, WriteForm};
use serde_json::{Value, json};

const STATEMENT: &[Argument] = &[
    SQL,
    PARAMS,
    EXPECT_ROWS,
    optional("expect_error", Shape::Text, "SQLSTATE that it must fail with; the rest goes on"),
];

pub const TOOL: Tool = Tool {
    name: "pg_execute_transaction",
    description: "Run a few statements, each with its own params and result: all commit, or none. SET LOCAL is allowed.",
    effect: Effect::ChangesDatabase,
    arguments: &[
        required("statements", Shape::Objects(STATEMENT), "In order; a plain SQL string also works"),
        DRY_RUN,
        TIMEOUT,
        CONFIRM,
    ],
    handler,
};

fn handler(call: &Call, session: &mut Session) -> Result<Value> {
    let given = call.arguments.list("statements");
    let most = call.config.limits.statements;
    if !(1..=most).contains(&given.len()) {
        return Err(Error::arguments(format!(
            "statements has {} items, and must have 1 to {most} (PG_TRANSACTION_MAX_STATEMENTS).",
            given.len()
        )));
    }
    let mut statements = Vec::new();
    for (index, item) in given.iter().enumerate() {
        statements.push(read_statement(item).map_err(|error| error.with("statement_index", index))?);
    }
    call.journal.note(|line| line.sql = statements.iter().map(|statement| statement.sql().to_owned()).collect());
    let mut steps = Vec::new();
    for (index, statement) in statements.iter().enumerate() {
        let step = writing::checked_step(call, statement, Access::Transaction)
            .and_then(|step| Ok(Step { expect_error: expected_error(statement)?, ..step }));
        steps.push(step.map_err(|error| error.with("statement_index", index))?);
    }
    let record = writing::run(call, session, &writing::request(call, WriteForm::List, steps)?)?;
    Ok(output::write::several_statements(&record, call.budget()))
}

fn expected_error(statement: &Arguments) -> Result<Option<String>> {
    let Some(code) = statement.text("expect_error").map(|code| code.trim().to_ascii_uppercase()) else {
        return Ok(None);
    };
    if code.len() != 5
        || !code.bytes().all(|byte| byte.is_ascii_alphanumeric())
        || statement.count("expect_rows").is_some()
    {
        return Err(Error::arguments(
            "expect_error is an SQLSTATE of five characters, such as 42501, and excludes expect_rows.",
        ));
    }
    Ok(Some(code))
}

fn read_statement(item: &Value) -> Result<Arguments> {
    let item = unstringified(item);
    let item = if item.is_string() { json!({"sql": item}) } else { item };
    Arguments::read(&item, STATEMENT.iter())
}
