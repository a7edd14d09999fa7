//! Who has to agree to a write, and what they have agreed to so far.

use super::impact::{Concern, Impact, Loss};
use crate::config::{Config, ConfirmBy};
use crate::db::unconfirmed_dynamic_sql;
use crate::error::{Error, Kind, Result};
use crate::state::StateDir;
use crate::write::progress::Progress;
use crate::write::random_id;
use crate::write::record::Approver;
use serde::{Deserialize, Serialize};
use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

const QUESTION_FILE: &str = "token";
const QUESTION_LIFETIME: Duration = Duration::from_secs(3600);

/// The other end of the conversation.
pub trait Caller {
    /// What the client calls itself. None for a script, which gives no clientInfo.
    fn name(&self) -> Option<&str>;
    fn can_ask_person(&self) -> bool;
    /// `id` names the question, for a client that answers by calling again.
    fn ask_person(&self, id: &str, question: &str) -> Answer;
    /// The answers that came with this call, each with the id of its question.
    fn earlier_answers(&self) -> Vec<(String, Answer)>;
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

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// We know what it did, it is small, and it can be taken back.
    Free,
    Agreed(Approver),
    Ask,
}

/// A question whose answer comes with another call, and perhaps to another process.
#[derive(Serialize, Deserialize)]
struct OpenQuestion {
    /// With all that was agreed to before.
    impact: Impact,
    answered_by: Approver,
    done: Progress,
}

/// A yes that outlives its call, for work that is resumed.
#[derive(Clone, Default)]
pub struct Agreement(Impact, Option<Approver>);

#[derive(Clone)]
pub struct Gate<'a> {
    caller: &'a dyn Caller,
    files: &'a StateDir,
    /// A hash of the call.
    call: u64,
    confirm_by: ConfirmBy,
    /// Who must agree to a concern.
    needs: Approver,
    agreed: Impact,
    agreed_by: Option<Approver>,
    /// The files of the questions whose yes came with this call, until it is used.
    answered: Rc<RefCell<Vec<String>>>,
    /// What had been committed when the question was asked.
    pub paused_at: Option<Progress>,
    /// False for one batch of several, whose rows are judged together.
    pub judges_counts: bool,
}

pub enum GateReply {
    Yes,
    Token(String),
    Later,
}

impl Verdict {
    pub fn approver(self) -> Option<Approver> {
        if let Self::Agreed(approver) = self { Some(approver) } else { None }
    }
}

impl<'a> Gate<'a> {
    /// Takes up a token, or a person's answer, that came with the call.
    pub fn new(
        caller: &'a dyn Caller,
        files: &'a StateDir,
        call: u64,
        config: &Config,
        token: Option<&str>,
    ) -> Result<Self> {
        let needs = match config.confirm_by {
            ConfirmBy::Person => Approver::Person,
            _ if !config.confirm_destructive || caller.name().is_none() => Approver::Nobody,
            ConfirmBy::Auto if caller.can_ask_person() => Approver::Person,
            _ => Approver::Token,
        };
        let mut gate = Self {
            caller,
            files,
            call,
            confirm_by: config.confirm_by,
            needs,
            agreed: Impact::default(),
            agreed_by: None,
            answered: Rc::default(),
            paused_at: None,
            judges_counts: true,
        };
        if let Some(token) = token.filter(|_| config.confirm_by != ConfirmBy::Person) {
            gate.take_answer(token.trim(), Approver::Token, Answer::Yes)?;
        }
        for (id, answer) in caller.earlier_answers() {
            gate.take_answer(&id, Approver::Person, answer)?;
        }
        Ok(gate)
    }

    /// An answer to no open question of this call is no answer, and the call is asked about anew.
    fn take_answer(&mut self, id: &str, by: Approver, answer: Answer) -> Result<()> {
        let name = self.file_name(id);
        let stored = self.files.open(QUESTION_FILE, &name).ok().and_then(|file| serde_json::from_reader(file).ok());
        let Some(OpenQuestion { impact, done, .. }) = stored.filter(|it: &OpenQuestion| it.answered_by == by) else {
            return Ok(());
        };
        match answer {
            Answer::Yes => {
                self.agreed.extend(&impact);
                self.agreed_by = Some(by);
                self.answered.borrow_mut().push(name);
            }
            Answer::No => return Err(declined()),
            Answer::Failed if self.confirm_by == ConfirmBy::Auto => self.needs = Approver::Token,
            Answer::Failed => return Err(only_a_person(&impact)),
            Answer::Later => return Ok(()),
        }
        self.paused_at = Some(done);
        Ok(())
    }

    /// Whether a concern would stop this caller.
    pub fn applies(&self) -> bool {
        self.needs != Approver::Nobody
    }

    pub fn has_agreement(&self) -> bool {
        self.agreed_by.is_some()
    }

    /// Whatever the size of its table.
    pub fn has_agreed_to(&self, concern: &Concern) -> bool {
        self.has_agreement() && self.agreed.concerns.iter().any(|agreed| agreed.is_same(concern))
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

    pub fn verdict(&self, impact: &Impact, rows_were_expected: bool) -> Verdict {
        let only_rows = impact.concerns.iter().all(|concern| concern.loss.is_about_counts());
        let is_free = impact.concerns.is_empty() || (only_rows && !self.judges_counts);
        match self.agreed_by {
            Some(approver) if is_free || self.agreed.covers(impact) => Verdict::Agreed(approver),
            _ if is_free => Verdict::Free,
            _ if needs_person(impact) && !self.allows_dynamic_sql() => Verdict::Ask,
            _ if !self.applies() => Verdict::Agreed(Approver::Nobody),
            _ if self.accepts_expect_rows() && only_rows && rows_were_expected && impact.no_undo.is_none() => {
                Verdict::Agreed(Approver::ExpectRows)
            }
            _ => Verdict::Ask,
        }
    }

    /// No transaction may be open, since the person may take minutes.
    pub fn ask(&mut self, impact: &Impact, question: &str, done: &Progress) -> Result<GateReply> {
        let id = random_id(16);
        let can_ask_person = self.caller.can_ask_person() && self.confirm_by != ConfirmBy::Token;
        let asks_person =
            can_ask_person && (self.needs == Approver::Person || (!self.applies() && needs_person(impact)));
        let answer = if asks_person { self.caller.ask_person(&id, question) } else { Answer::Failed };
        self.agreed.extend(impact);
        match answer {
            Answer::Failed if needs_person(&self.agreed) => Err(unconfirmed_dynamic_sql()),
            Answer::Failed if self.confirm_by == ConfirmBy::Person => Err(only_a_person(impact)),
            Answer::Failed => self.keep_open(&id, Approver::Token, done).map(|()| GateReply::Token(id)),
            Answer::Later => self.keep_open(&id, Approver::Person, done).map(|()| GateReply::Later),
            Answer::No => Err(declined()),
            Answer::Yes => {
                self.agreed_by = Some(Approver::Person);
                Ok(GateReply::Yes)
            }
        }
    }

    /// For just before a commit. A yes is good for one, even if several processes are given it at once.
    pub fn use_up_agreement(&self) -> Result<()> {
        let answered = self.answered.take();
        if answered.is_empty() {
            return Ok(());
        }
        if !answered.iter().all(|name| self.files.remove(QUESTION_FILE, name)) {
            let error = Error::new(Kind::Conflict, "Another call has used this confirmation, so nothing was committed");
            return Err(error.hint("Read the data to see what that call did."));
        }
        for name in self.files.names(QUESTION_FILE).iter().filter(|name| name.starts_with(&self.file_name(""))) {
            self.files.remove(QUESTION_FILE, name);
        }
        Ok(())
    }

    fn keep_open(&self, id: &str, answered_by: Approver, done: &Progress) -> Result<()> {
        let question = OpenQuestion { impact: self.agreed.clone(), answered_by, done: done.clone() };
        let stored = self.files.put(QUESTION_FILE, &self.file_name(id), QUESTION_LIFETIME, &mut |file| {
            Ok(serde_json::to_writer(file, &question)?)
        });
        stored.map(drop).map_err(|error| {
            Error::refused(format!("This write needs confirmation, and the question cannot be kept: {error}"))
                .hint("Ask a person to check PG_UNDO_DIR and the free space.")
        })
    }

    fn file_name(&self, id: &str) -> String {
        format!("{:016x}_{id}", self.call)
    }
}

fn only_a_person(impact: &Impact) -> Error {
    Error::refused(
        "This write needs a person's own yes (PG_CONFIRM_BY), and this caller cannot ask for it. Nothing was committed",
    )
    .with("reasons", impact.reasons().collect::<Vec<_>>())
    .hint("Ask a person to run it, or to use a client that can put the question to them.")
}

fn needs_person(impact: &Impact) -> bool {
    impact.concerns.iter().any(|concern| concern.loss == Loss::DynamicSql)
}

fn declined() -> Error {
    Error::new(Kind::Declined, "The person did not confirm this write, so nothing was committed").hint(
        "Do not retry or work around it; ask them what they want. If they saw no question, their client declines by \
         itself, and they can set PG_CONFIRM_BY=token.",
    )
}
