//! Who has to agree to a write, and what they have agreed to so far.

use super::impact::{Impact, Loss};
use crate::db::unconfirmed_dynamic_sql;
use crate::error::{Error, Kind, Result};
use crate::lock::lock;
use crate::write::random_id;
use crate::write::record::Approver;
use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::{Duration, Instant};

const MAX_OPEN_QUESTIONS: usize = 50;
const QUESTION_LIFETIME: Duration = Duration::from_secs(3600);

/// The other end of the conversation.
pub trait Caller {
    /// What the client calls itself. None for a script, which gives no clientInfo.
    fn name(&self) -> Option<&str>;
    fn can_ask_person(&self) -> bool;
    /// `id` names the question, for a client that answers by calling again.
    fn ask_person(&self, id: &str, question: &str) -> Answer;
    /// The answer that came with this call to the question `id`.
    fn earlier_answer(&self, id: &str) -> Option<Answer>;
    fn report_progress(&self, rows: u64);
    /// Progress in words, for work that is not counted in rows alone.
    fn report_status(&self, _message: &str) {}
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Answer {
    Yes,
    No,
    /// The client could not put the question.
    Failed,
    /// It will come with another call.
    Later,
}

/// Questions whose answer comes with another call, as a token or from the person.
#[derive(Default)]
pub struct OpenQuestions(Mutex<VecDeque<OpenQuestion>>);

#[derive(Clone)]
struct OpenQuestion {
    id: String,
    /// A hash of the call that it was asked about.
    call: u64,
    impact: Impact,
    answered_by: Approver,
    asked_at: Instant,
}

/// A yes that outlives its call, for work that is resumed.
#[derive(Clone, Default)]
pub struct Agreement(Impact, Option<Approver>);

#[derive(Clone)]
pub struct Gate<'a> {
    caller: &'a dyn Caller,
    questions: &'a OpenQuestions,
    call: u64,
    /// Who must agree to a concern.
    needs: Approver,
    agreed: Impact,
    agreed_by: Option<Approver>,
    /// False for one batch of several, whose rows are judged together.
    pub judges_counts: bool,
}

pub enum Reply {
    RunAgain,
    Token(String),
    Later,
}

impl<'a> Gate<'a> {
    /// Takes up a token, or a person's answer, that came with the call.
    pub fn new(
        caller: &'a dyn Caller,
        questions: &'a OpenQuestions,
        call: u64,
        confirms: bool,
        token: Option<&str>,
    ) -> Result<Self> {
        let needs = match () {
            () if confirms && caller.can_ask_person() => Approver::Person,
            () if confirms && caller.name().is_some() => Approver::Token,
            () => Approver::Nobody,
        };
        let mut gate =
            Self { caller, questions, call, needs, agreed: Impact::default(), agreed_by: None, judges_counts: true };
        let mut open = lock(&questions.0);
        open.retain(|question| question.asked_at.elapsed() < QUESTION_LIFETIME);
        for question in open.iter().filter(|question| question.call == call) {
            let answer = match question.answered_by {
                Approver::Token => (token.map(str::trim) == Some(&question.id)).then_some(Answer::Yes),
                _ => caller.earlier_answer(&question.id),
            };
            match answer {
                Some(Answer::Yes) => {
                    gate.agreed.extend(&question.impact);
                    gate.agreed_by = Some(question.answered_by);
                }
                Some(Answer::No) => return Err(declined()),
                Some(Answer::Failed) => gate.needs = Approver::Token,
                Some(Answer::Later) | None => {}
            }
        }
        Ok(gate)
    }

    /// Whether a concern would stop this caller.
    pub fn applies(&self) -> bool {
        self.needs != Approver::Nobody
    }

    pub fn has_agreement(&self) -> bool {
        self.agreed_by.is_some()
    }

    pub fn has_agreed_to_change(&self, table: &str) -> bool {
        self.has_agreement() && self.agreed.changes.iter().any(|change| change.table == table)
    }

    pub fn agreement(&self) -> Agreement {
        Agreement(self.agreed.clone(), self.agreed_by)
    }

    /// One that came with this call is later, and includes it.
    pub fn take_up(&mut self, Agreement(agreed, agreed_by): &Agreement) {
        if !self.has_agreement() && agreed_by.is_some() {
            (self.agreed, self.agreed_by) = (agreed.clone(), *agreed_by);
        }
    }

    pub fn for_batch(&self, is_only_batch: bool) -> Self {
        Self { judges_counts: is_only_batch, ..self.clone() }
    }

    /// Whether a matching `expect_rows` can stand in for a token.
    pub fn accepts_expect_rows(&self) -> bool {
        self.needs == Approver::Token
    }

    /// Whether a person has agreed to a superuser's dynamic SQL. No token can hold that, since `ask` gives none.
    pub fn allows_dynamic_sql(&self) -> bool {
        self.has_agreement() && needs_person(&self.agreed)
    }

    /// On whose word the write may go ahead, if it may. `Some(None)`: it needs nobody's.
    pub fn approval(&self, impact: &Impact, rows_were_expected: bool) -> Option<Option<Approver>> {
        let only_rows = impact.concerns.iter().all(|concern| concern.loss.is_about_counts());
        if impact.concerns.is_empty() || (only_rows && !self.judges_counts) {
            Some(self.agreed_by)
        } else if needs_person(impact) && !self.allows_dynamic_sql() {
            None
        } else if !self.applies() {
            Some(Some(Approver::Nobody))
        } else if self.has_agreement() && self.agreed.covers(impact) {
            Some(self.agreed_by)
        } else if self.accepts_expect_rows() && only_rows && rows_were_expected {
            Some(Some(Approver::ExpectRows))
        } else {
            None
        }
    }

    /// No transaction may be open, since the person may take hours.
    pub fn ask(&mut self, impact: &Impact, question: &str) -> Result<Reply> {
        let id = random_id(16);
        let asks_person = match self.needs {
            Approver::Nobody => needs_person(impact) && self.caller.can_ask_person(),
            needs => needs == Approver::Person,
        };
        let answer = if asks_person { self.caller.ask_person(&id, question) } else { Answer::Failed };
        self.agreed.extend(impact);
        match answer {
            Answer::Failed if needs_person(&self.agreed) => Err(unconfirmed_dynamic_sql()),
            Answer::Yes => {
                self.agreed_by = Some(Approver::Person);
                Ok(Reply::RunAgain)
            }
            Answer::No => Err(declined()),
            Answer::Later => {
                self.keep_open(id, Approver::Person);
                Ok(Reply::Later)
            }
            Answer::Failed => {
                self.keep_open(id.clone(), Approver::Token);
                Ok(Reply::Token(id))
            }
        }
    }

    /// A yes is good for one commit.
    pub fn use_up_agreement(&self) {
        lock(&self.questions.0).retain(|question| question.call != self.call);
    }

    fn keep_open(&self, id: String, answered_by: Approver) {
        let mut open = lock(&self.questions.0);
        if open.len() == MAX_OPEN_QUESTIONS {
            open.pop_front();
        }
        let (call, impact, asked_at) = (self.call, self.agreed.clone(), Instant::now());
        open.push_back(OpenQuestion { id, call, impact, answered_by, asked_at });
    }
}

fn needs_person(impact: &Impact) -> bool {
    impact.concerns.iter().any(|concern| concern.loss == Loss::DynamicSql)
}

fn declined() -> Error {
    Error::new(Kind::Declined, "The person did not confirm this write, so nothing was committed").hint(
        "Do not retry or work around it; ask them what they want. If they saw no question, their client declines by \
         itself, and they can set PG_CONFIRM_DESTRUCTIVE=false.",
    )
}
