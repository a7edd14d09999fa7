//! Cancels or ends another session. That is no transaction of ours, but it passes the same gate.

use super::engine::Engine;
use super::judge::{Concern, Loss, Verdict};
use super::record::{Ending, Record};
use super::request::{Surroundings, WriteRequest};
use crate::catalog::signalled::{self, SignalledSession};
use crate::db::Session;
use crate::error::{Error, Kind, Result};
use crate::rows::cut;
use crate::secrets::Outlet;
use crate::sql::guard::Signal;

const SHOWN_SQL_CHARS: usize = 200;

pub fn run(session: &mut Session, signal: Signal, request: &WriteRequest, surroundings: &Surroundings) -> Record {
    let mut engine = Engine::new(request, surroundings);
    engine.record.ending = send(session, signal, &mut engine, request, surroundings).unwrap_or_else(Ending::Failed);
    engine.record
}

fn send(
    session: &mut Session,
    signal: Signal,
    engine: &mut Engine,
    request: &WriteRequest,
    surroundings: &Surroundings,
) -> Result<Ending> {
    let (pid, config) = (signal.pid, surroundings.config);
    let found = signalled::signal_if(&mut session.read()?, signal, "")?;
    let Some(found) = found.filter(|it| it.database.as_deref().is_none_or(|database| config.allows(database))) else {
        return Err(Error::new(Kind::NotFound, format!("There is no other session with the pid {pid}"))
            .hint("It may have ended. Diagnose again."));
    };
    if found.needs_superuser {
        return Err(Error::refused(format!("The session {pid} is a superuser's, so only a superuser can stop it"))
            .hint("No GRANT allows it. Ask a person who can log in as one."));
    }
    let Some(identity) = &found.identity else {
        return Err(Error::refused(format!(
            "This role cannot see the session {pid}, so nobody could tell what would be stopped"
        ))
        .hint("Ask a person to grant it pg_monitor and pg_signal_backend."));
    };
    let (action, lost) = if signal.terminates {
        ("Ends", "What the session has not committed is lost")
    } else {
        (
            "Cancels the statement of",
            "What the session has not committed is lost, back to its last savepoint if it has one",
        )
    };
    let concern = Concern::new(Loss::Signal, &format!("{action} the session {pid}"));
    engine.record.impact.add_concern(concern.part(identity, describe(&found, Outlet::new(&config.masks))));
    engine.record.impact.no_undo = Some(lost.to_owned());
    let mut gate = engine.gate(request.fingerprint(session.database()))?;
    if request.is_dry {
        engine.record.would_ask = gate.applies();
        return Ok(Ending::DryRun);
    }
    if gate.verdict(&engine.record.impact, false) == Verdict::Ask
        && let Some(ending) = engine.ask(session, &mut gate)?
    {
        return Ok(ending);
    }
    engine.record.confirmed_by = gate.verdict(&engine.record.impact, false).approver();
    engine.note_in_journal(&engine.record.done, 0..0);
    gate.use_up_agreement().and_then(|()| surroundings.journal.before_commit())?;
    if !signalled::signal_if(&mut session.read()?, signal, identity)?.is_some_and(|now| now.was_signalled) {
        let message = format!("The session {pid} has ended or moved on since, so it was left alone");
        return Err(Error::new(Kind::Conflict, message).hint("Diagnose again."));
    }
    surroundings.journal.log_commit(&surroundings.place(session.database()), &format!("a signal to the session {pid}"));
    Ok(Ending::Committed)
}

fn describe(session: &SignalledSession, outlet: Outlet) -> String {
    let SignalledSession { role, database, application, address, state, transaction_seconds, query, .. } = session;
    let (age, query) = (
        transaction_seconds.map(|seconds| format!("{seconds} s")),
        query.as_ref().map(|sql| cut(&outlet.past_statement(sql), SHOWN_SQL_CHARS)),
    );
    let facts = [
        ("role", role),
        ("database", database),
        ("application", application),
        ("from", address),
        ("state", state),
        ("transaction of", &age),
        ("last SQL", &query),
    ];
    let known = facts
        .iter()
        .filter_map(|(name, value)| Some(format!("{name} {}", value.as_ref().filter(|it| !it.is_empty())?)));
    known.collect::<Vec<_>>().join(", ")
}
