//! `pg_diagnose`: runs the topics over one snapshot, and reports the worst findings of each.

mod now;
mod topics;

use super::shared::arguments::{Shape, optional};
use super::{Call, Effect, Tool};
use crate::analysis::diagnosis::activity::stops_sessions;
use crate::analysis::diagnosis::{Finding, causes};
use crate::catalog::health::{FactSource, Sampling, Snapshot};
use crate::db::Session;
use crate::error::Result;
use serde_json::{Map, Value, json};
use std::collections::HashMap;
use topics::{Checkup, TOPICS, Topic};

const TOPIC_NAMES: [&str; TOPICS.len()] = {
    let mut names = [""; TOPICS.len()];
    let mut position = 0;
    while position < names.len() {
        names[position] = TOPICS[position].name;
        position += 1;
    }
    names
};

pub const TOOL: Tool = Tool {
    name: "pg_diagnose",
    description: "What is wrong now, worst first, each with evidence and a fix. It changes nothing. \
                  A topic goes deeper; now samples the load for 3 s.",
    effect: Effect::Reads,
    arguments: &[optional("topic", Shape::Choice(&TOPIC_NAMES), "Default: all, briefly")],
    handler,
};

const BRIEF_FINDINGS: usize = 5;
const THOROUGH_FINDINGS: usize = 50;
const HOW_TO_ALLOW: &str = "A person must run the fixes that cancel or end a session. \
                            With PG_ALLOW_ADMIN=sessions in this server's environment, pg_execute can.";

#[derive(Default)]
struct Report {
    findings: Vec<(&'static str, Finding)>,
    not_checked: Vec<String>,
    details: Map<String, Value>,
}

fn handler(call: &Call, session: &mut Session) -> Result<Value> {
    let wanted = call.arguments.text("topic");
    let thorough = wanted.is_some();
    let is_wanted = |topic: &Topic| wanted.map_or(topic.name != now::NAME, |name| name == topic.name);
    let may_explain =
        |topic: &Topic| TOPICS.iter().any(|each| is_wanted(each) && each.explained_by.contains(&topic.name));
    let topics: Vec<&Topic> = TOPICS.iter().filter(|topic| is_wanted(topic) || may_explain(topic)).collect();
    let mut sources: Vec<FactSource> = Vec::new();
    for topic in &topics {
        sources.extend(topic.sources);
        if thorough && is_wanted(topic) {
            sources.extend(topic.detail_sources);
        }
    }
    let sampling = (wanted == Some(now::NAME)).then(|| Sampling::take(session)).transpose()?;
    let transaction = &mut session.read()?;
    let snapshot = Snapshot { sampling, ..Snapshot::take(transaction, sources)? };
    let mut report = Report::default();
    for topic in topics {
        let mut checkup = Checkup::new(&snapshot, transaction.facts(), &call.config.masks, thorough);
        report.findings.extend((topic.check)(&mut checkup).into_iter().map(|finding| (topic.name, finding)));
        if is_wanted(topic) {
            report.add_remarks(topic, checkup);
        }
    }
    if !thorough && now::would_help(&snapshot, &report.findings) {
        report.details.insert("see_also".into(), now::POINTER.into());
    }
    Ok(report.into_json(wanted, call.config.limits.allow_admin.sessions))
}

impl Report {
    fn add_remarks(&mut self, topic: &Topic, checkup: Checkup) {
        self.not_checked.extend(checkup.unseen.iter().map(|reason| format!("{}: {reason}", topic.name)));
        if checkup.thorough {
            self.details.extend(checkup.details);
        }
    }

    fn into_json(self, wanted: Option<&str>, may_stop_sessions: bool) -> Value {
        let thorough = wanted.is_some();
        let most = if thorough { THOROUGH_FINDINGS } else { BRIEF_FINDINGS };
        let mut counts: HashMap<&str, usize> = HashMap::new();
        let ranked = causes::rank(self.findings, |topic| {
            wanted.is_none_or(|name| name == topic)
                && *counts.entry(topic).and_modify(|count| *count += 1).or_insert(1) <= most
        });
        let mut omitted = Map::new();
        for topic in TOPICS {
            let shown = ranked.iter().filter(|(name, _)| *name == topic.name).count();
            if let Some(count) = counts.get(topic.name).filter(|&&count| count > shown) {
                omitted.insert(topic.name.into(), (count - shown).into());
            }
        }
        let mut findings = Vec::new();
        for (topic, finding) in &ranked {
            let mut finding = json!(finding);
            finding["topic"] = (*topic).into();
            findings.push(finding);
        }
        let mut result = Map::from_iter([("findings".to_owned(), findings.into())]);
        if !may_stop_sessions && ranked.iter().any(|(_, finding)| stops_sessions(&finding.fix)) {
            result.insert("note".into(), HOW_TO_ALLOW.into());
        }
        if !self.not_checked.is_empty() {
            result.insert("not_checked".into(), self.not_checked.into());
        }
        if !omitted.is_empty() {
            let hint = if thorough { "These are the worst." } else { "Pass a topic for more of its findings." };
            result.insert("truncated".into(), true.into());
            result.insert("more_findings".into(), omitted.into());
            result.insert("hint".into(), hint.into());
        }
        result.extend(self.details);
        result.into()
    }
}
