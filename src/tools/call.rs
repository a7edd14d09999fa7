//! What a handler works with, and what happens to every result on its way out.

use super::arguments::{Argument, Arguments, DATABASE};
use super::names;
use crate::config::Config;
use crate::db::{Param, Session};
use crate::error::Result;
use crate::output::size;
use crate::sql::guard::{self, Access, Statement};
use serde_json::{Value, json};

/// The other end of the conversation.
pub trait Client {
    fn can_ask(&self) -> bool;
    /// Whether the person said yes.
    fn confirm(&mut self, question: &str) -> bool;
    fn progress(&mut self, rows: u64);
}

/// A script, which cannot be asked or told anything.
pub struct Unattended;

pub struct Outcome {
    /// Within the size limit.
    pub result: Value,
    /// The result as compact JSON.
    pub text: String,
    pub failed: bool,
}

pub struct Call<'a> {
    pub session: &'a mut Session,
    pub config: &'a Config,
    pub client: &'a mut dyn Client,
    pub arguments: Arguments,
    /// The SQL that an error would be about.
    pub current_sql: String,
    notices: Vec<String>,
}

impl<'a> Call<'a> {
    pub fn new(session: &'a mut Session, config: &'a Config, client: &'a mut dyn Client) -> Self {
        Self {
            session,
            config,
            client,
            arguments: Arguments::default(),
            current_sql: String::new(),
            notices: Vec::new(),
        }
    }

    pub fn accept(&mut self, given: &Value, declared: &[Argument]) -> Result<()> {
        self.arguments = Arguments::read(given, declared.iter().chain([&DATABASE]))?;
        self.current_sql = self.arguments.sql().to_owned();
        if let Some(database) = self.arguments.text("database") {
            self.session.use_database(database);
        }
        Ok(())
    }

    /// The `sql` and `params` arguments, checked as a read.
    pub fn read_statement(&self) -> Result<(Statement, Vec<Param>)> {
        let params = self.arguments.params();
        Ok((guard::check(self.arguments.sql(), params.len(), Access::Read, &self.config.limits)?, params))
    }

    /// The characters that the handler's result may take, once the statements have run.
    pub fn budget(&mut self) -> usize {
        let notices = self.notices();
        self.config.limits.result_chars - if notices == json!({}) { 0 } else { size::chars(&notices) }
    }

    pub fn finish(mut self, result: Result<Value>) -> Outcome {
        let failed = result.is_err();
        let notices = self.notices();
        let mut result =
            result.unwrap_or_else(|error| names::with_nearest(self.session, error, &self.current_sql).into_json());
        if let (Value::Object(result), Value::Object(notices)) = (&mut result, notices) {
            result.extend(notices);
        }
        let (outcome, limit) = (Outcome::new(result, failed), self.config.limits.result_chars);
        if outcome.text.chars().count() <= limit {
            outcome
        } else {
            Outcome::new(size::fit(outcome.result, limit), failed)
        }
    }

    /// They get a quarter of the result at most.
    fn notices(&mut self) -> Value {
        self.notices.extend(self.session.take_notices());
        let mut notices = if self.notices.is_empty() { json!({}) } else { json!({"notices": self.notices}) };
        size::shrink(&mut notices, self.config.limits.result_chars / 4);
        notices
    }
}

impl Outcome {
    pub fn new(result: Value, failed: bool) -> Self {
        Self { text: serde_json::to_string(&result).expect("a Value always serializes"), result, failed }
    }
}

impl Client for Unattended {
    fn can_ask(&self) -> bool {
        false
    }

    fn confirm(&mut self, _: &str) -> bool {
        false
    }

    fn progress(&mut self, _: u64) {}
}
