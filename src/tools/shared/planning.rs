//! Gets the plan of a caller's statement: for its values, or a generic one if it has `$n` and no values.

use crate::analysis::plan;
use crate::config::Limits;
use crate::db::{GenericStatement, Param, Prepared, ReadContext, ReadRequest, Session, Transaction};
use crate::error::{Error, Kind, Result};
use crate::sql::guard::Statement;
use crate::sql::normalized;
use serde_json::Value;

/// A statement under EXPLAIN that the guard has let through.
pub struct Explained {
    statement: Statement,
    params: Vec<Param>,
    pub is_generic: bool,
}

/// Plans one statement as often as asked, in one round trip each time.
pub enum Planner<'a> {
    WithValues(Prepared<'a>),
    Generic(GenericStatement),
}

impl Explained {
    pub fn new(sql: &str, params: Vec<Param>, options: &str, limits: &Limits) -> Result<Self> {
        let is_generic = params.is_empty() && !normalized::parameters(sql).is_empty();
        let sql = if is_generic { &normalized::repair(sql)? } else { sql };
        Ok(Self { statement: Statement::explain(sql, params.len(), options, limits)?, params, is_generic })
    }

    /// Begins a read, and gives the plan if it could travel with BEGIN. A generic one never can.
    pub fn begin<'s>(
        &self,
        session: &'s mut Session,
        context: &ReadContext,
    ) -> Result<(Transaction<'s>, Option<String>)> {
        match self.is_generic {
            true => Ok((session.read_as(context)?, None)),
            false => session.read_plan(context, ReadRequest { statement: &self.statement, params: &self.params }),
        }
    }

    pub fn planner(&self, transaction: &mut Transaction) -> Result<Planner<'_>> {
        if self.is_generic {
            return Ok(Planner::Generic(transaction.prepare_generic(&self.statement)?));
        }
        Ok(Planner::WithValues(transaction.prepare(&self.statement, &self.params)?))
    }
}

impl Planner<'_> {
    pub fn text(&mut self, transaction: &mut Transaction) -> Result<String> {
        match self {
            Self::Generic(generic) => transaction.generic_plan(generic),
            Self::WithValues(prepared) => transaction.report(prepared),
        }
    }

    pub fn json(&mut self, transaction: &mut Transaction) -> Result<Value> {
        json_plan(&self.text(transaction)?)
    }
}

/// A statement that has no plan gets a list holding only a remark.
pub fn json_plan(text: &str) -> Result<Value> {
    plan::parse_json(text).ok().filter(|plan| plan[0]["Plan"].is_object()).ok_or_else(|| {
        Error::new(Kind::Sql, "This statement has no plan").hint("Explain a SELECT, INSERT, UPDATE, DELETE or MERGE.")
    })
}
