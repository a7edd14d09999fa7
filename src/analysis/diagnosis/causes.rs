//! Puts causes before their symptoms. No rule knows of another: each names the conditions that it brings about, and
//! those that would explain it.

use super::{Finding, Severity};
use std::cmp::Reverse;
use std::collections::HashMap;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Condition {
    /// The transaction of the session with this pid stays open.
    OpenTransaction(i32),
    /// The session with this pid keeps others waiting.
    Blocking(i32),
    /// The prepared transaction with this name is not finished.
    Prepared(String),
    /// The slot with this name does not advance.
    IdleSlot(String),
    /// VACUUM cannot remove the dead rows of the table with this oid.
    PinnedRows(u32),
    /// The table with this oid needs a rewrite, which also rebuilds its indexes.
    Bloat(u32),
    /// The planner is wrong about the table with this name, which is bare and in lower case.
    Misjudged(String),
    CannotFreeze,
    WalIsKept,
}

impl Condition {
    /// For each name in a statement, that the planner is wrong about a table of that name.
    pub fn misjudged_in(statement: &str) -> Vec<Self> {
        let words = statement.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        words.filter(|word| !word.is_empty()).map(|word| Self::Misjudged(word.to_lowercase())).collect()
    }
}

/// The findings to report, each with its topic: the worst first, and each cause before what it explains.
///
/// `findings` come in the order of their topics. `has_room` is asked about each, the worst first. One that it refuses
/// is left out, unless it explains one that stays.
pub fn rank<T: Copy + PartialEq>(
    mut findings: Vec<(T, Finding)>,
    mut has_room: impl FnMut(T) -> bool,
) -> Vec<(T, Finding)> {
    for topic in findings.chunk_by_mut(|one, other| one.0 == other.0) {
        topic.sort_by_key(|(_, finding)| (finding.severity, Reverse(finding.size)));
    }
    let causes = link(&findings);
    let mut explains = vec![false; findings.len()];
    for effect in 0..findings.len() {
        for cause in chain(&causes, effect).skip(1) {
            findings[cause].1.severity = findings[cause].1.severity.min(findings[effect].1.severity);
            explains[cause] = true;
        }
    }
    let mut order: Vec<usize> = (0..findings.len()).collect();
    order.sort_by_cached_key(|&each| {
        let mut from_root: Vec<usize> = chain(&causes, each).collect();
        from_root.reverse();
        let Finding { severity, is_standing_risk, .. } = findings[each].1;
        let urgency = if is_standing_risk { severity.max(Severity::Warning) } else { severity };
        (urgency, is_standing_risk, !explains[from_root[0]], from_root)
    });
    let mut stays = vec![false; findings.len()];
    for &each in order.iter().filter(|&&each| has_room(findings[each].0)) {
        chain(&causes, each).for_each(|link| stays[link] = true);
    }
    order.retain(|&each| stays[each]);

    let mut ranked: Vec<(T, Finding)> = Vec::new();
    for &each in &order {
        let mut finding = std::mem::take(&mut findings[each].1);
        if let Some(position) = order.iter().position(|&other| Some(other) == causes[each]) {
            finding.caused_by = Some(position + 1);
            if finding.defeated_by.iter().any(|condition| ranked[position].1.causes.contains(condition)) {
                finding.fix = format!("-- fix finding {} first, then diagnose again", position + 1);
                finding.note = None;
            }
        }
        ranked.push((findings[each].0, finding));
    }
    ranked
}

/// For each finding, the index of its cause.
fn link<T>(findings: &[(T, Finding)]) -> Vec<Option<usize>> {
    let mut sources: HashMap<&Condition, Vec<usize>> = HashMap::new();
    for (index, (_, finding)) in findings.iter().enumerate() {
        for condition in &finding.causes {
            sources.entry(condition).or_default().push(index);
        }
    }
    let mut causes = vec![None; findings.len()];
    for (effect, (_, finding)) in findings.iter().enumerate() {
        let conditions = finding.defeated_by.iter().chain(&finding.explained_by);
        let mut candidates = conditions.filter_map(|condition| sources.get(condition)).flatten().copied();
        causes[effect] = candidates.find(|&cause| chain(&causes, cause).all(|link| link != effect));
    }
    causes
}

/// A finding, its cause, and so on to the root.
fn chain(causes: &[Option<usize>], from: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(from), |&each| causes[each])
}
