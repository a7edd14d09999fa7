//! Ranks the database's objects against a few search words, keeping only the best.

use super::words::{word_match, words};

const MAX_TERMS: usize = 12;
const COMMENT_WEIGHT: f64 = 0.6;
const OWNER_WEIGHT: f64 = 0.5;

pub struct Search<T> {
    terms: Vec<String>,
    most: usize,
    best: Vec<(f64, T)>,
    total: usize,
}

pub struct Candidate<'a> {
    pub name: &'a str,
    /// A column's table, or a table's schema. It supports a match, but makes none alone.
    pub owner: &'a str,
    /// A comment, or an enum's labels.
    pub text: Option<&'a str>,
    /// Breaks ties between kinds of object.
    pub weight: f64,
}

impl<T> Search<T> {
    pub fn new(query: &str, most: usize) -> Self {
        let terms = words(crate::rows::prefix(query, 200)).into_iter().take(MAX_TERMS).collect();
        Self { terms, most, best: Vec::new(), total: 0 }
    }

    pub fn offer(&mut self, candidate: &Candidate, item: impl FnOnce() -> T) {
        let Some(score) = self.score(candidate) else { return };
        self.total += 1;
        let rank = self.best.partition_point(|(better, _)| *better >= score);
        if rank < self.most {
            self.best.insert(rank, (score, item()));
            self.best.truncate(self.most);
        }
    }

    /// The best matches, best first, and how many there were in all.
    pub fn finish(self) -> (Vec<T>, usize) {
        (self.best.into_iter().map(|(_, item)| item).collect(), self.total)
    }

    fn score(&self, candidate: &Candidate) -> Option<f64> {
        let name = words(candidate.name);
        let text = candidate.text.map(words).unwrap_or_default();
        let best =
            |term: &String, words: &[String]| words.iter().map(|word| word_match(term, word)).fold(0.0, f64::max);
        // `filmactor` finds `film_actor`, and the other way round.
        let joined =
            if name.len() + self.terms.len() > 2 { word_match(&self.terms.concat(), &name.concat()) } else { 0.0 };
        let joined = if name.concat().len().abs_diff(self.terms.concat().len()) <= 2 { joined } else { 0.0 };
        let own: Vec<f64> = self
            .terms
            .iter()
            .map(|term| best(term, &name).max(joined).max(COMMENT_WEIGHT * best(term, &text)))
            .collect();
        if own.iter().all(|score| *score == 0.0) {
            return None;
        }
        let owner = words(candidate.owner);
        let found: f64 = self.terms.iter().zip(own).map(|(term, own)| own.max(OWNER_WEIGHT * best(term, &owner))).sum();
        // A name with nothing in it but the search words beats one that merely contains them.
        let explained =
            name.iter().filter(|word| joined > 0.0 || self.terms.iter().any(|term| word_match(term, word) > 0.0));
        let coverage = explained.count() as f64 / name.len().max(1) as f64;
        Some((found / self.terms.len() as f64 + 0.3 * coverage) * candidate.weight)
    }
}
