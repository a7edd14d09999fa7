//! `pg_diagnose`: runs the topics over one snapshot, and reports the worst findings of each.

mod now;
mod topics;

use super::shared::arguments::{Shape, optional};
use super::{Call, Effect, Tool};
use crate::analysis::diagnosis::Finding;
use crate::catalog::health::{FactSource, Sampling, Snapshot};
use crate::db::Session;
use crate::error::Result;
use serde_json::{Map, Value, json};
use std::cmp::Reverse;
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

#[derive(Default)]
struct Report {
    findings: Vec<(&'static str, Finding)>,
    not_checked: Vec<String>,
    omitted: Map<String, Value>,
    details: Map<String, Value>,
}

fn handler(call: &Call, session: &mut Session) -> Result<Value> {
    let wanted = call.arguments.text("topic");
    let thorough = wanted.is_some();
    let is_wanted = |topic: &&Topic| wanted.map_or(topic.name != now::NAME, |name| name == topic.name);
    let topics: Vec<&Topic> = TOPICS.iter().filter(is_wanted).collect();
    let mut sources: Vec<FactSource> = Vec::new();
    for topic in &topics {
        sources.extend(topic.sources);
        if thorough {
            sources.extend(topic.detail_sources);
        }
    }
    let sampling = (wanted == Some(now::NAME)).then(|| Sampling::take(session)).transpose()?;
    let transaction = &mut session.read()?;
    let snapshot = Snapshot { sampling, ..Snapshot::take(transaction, sources)? };
    let mut report = Report::default();
    for topic in topics {
        report.add(topic, Checkup::new(&snapshot, transaction.facts(), &call.config.masks, thorough));
    }
    Ok(report.into_json(thorough))
}

impl Report {
    fn add(&mut self, topic: &Topic, mut checkup: Checkup) {
        let mut found = (topic.check)(&mut checkup);
        found.sort_by_key(|finding| (finding.severity, Reverse(finding.size)));
        let most = if checkup.thorough { THOROUGH_FINDINGS } else { BRIEF_FINDINGS };
        if found.len() > most {
            self.omitted.insert(topic.name.into(), found.split_off(most).len().into());
        }
        self.findings.extend(found.into_iter().map(|finding| (topic.name, finding)));
        self.not_checked.extend(checkup.unseen.iter().map(|reason| format!("{}: {reason}", topic.name)));
        if checkup.thorough {
            self.details.extend(checkup.details);
        }
    }

    fn into_json(mut self, thorough: bool) -> Value {
        self.findings.sort_by_key(|(_, finding)| finding.severity);
        let mut findings = Vec::new();
        for (topic, finding) in self.findings {
            let mut finding = json!(finding);
            finding["topic"] = topic.into();
            findings.push(finding);
        }
        let mut result = Map::from_iter([("findings".to_owned(), findings.into())]);
        if !self.not_checked.is_empty() {
            result.insert("not_checked".into(), self.not_checked.into());
        }
        if !self.omitted.is_empty() {
            let hint = if thorough { "These are the worst." } else { "Pass a topic for more of its findings." };
            result.insert("truncated".into(), true.into());
            result.insert("more_findings".into(), self.omitted.into());
            result.insert("hint".into(), hint.into());
        }
        result.extend(self.details);
        result.into()
    }
}
