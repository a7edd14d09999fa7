//! Ranks the database's objects against a few search words, keeping only the best.

use super::words::{word_match, words};
use crate::rows::prefix;

const MAX_QUERY_CHARS: usize = 200;
const MAX_TERMS: usize = 12;
const COMMENT_WEIGHT: f64 = 0.6;
const OWNER_WEIGHT: f64 = 0.5;
const COVERAGE_WEIGHT: f64 = 0.3;

pub struct NameSearch<T> {
    terms: Vec<String>,
    max_matches: usize,
    /// The best matches so far with their scores, best first.
    best: Vec<(f64, T)>,
    total_matches: usize,
}

pub struct Searchable<'a> {
    pub name: &'a str,
    /// A column's table, or a table's schema. It raises the score of a match, but is never a match by itself.
    pub owner: &'a str,
    /// A comment, or an enum's labels.
    pub text: Option<&'a str>,
    /// Multiplies the score, so that a table ranks above a column of the same name.
    pub weight: f64,
}

impl<T> NameSearch<T> {
    pub fn new(query: &str, max_matches: usize) -> Self {
        let mut terms = words(prefix(query, MAX_QUERY_CHARS));
        terms.truncate(MAX_TERMS);
        Self { terms, max_matches, best: Vec::new(), total_matches: 0 }
    }

    /// `make_item` is called only if the candidate is among the best so far.
    pub fn offer(&mut self, candidate: &Searchable, make_item: impl FnOnce() -> T) {
        self.offer_or_fold(candidate, |_| false, make_item);
    }

    /// Like `offer`, but first `fold` sees each match of equal score, and says whether it took the candidate in.
    pub fn offer_or_fold(
        &mut self,
        candidate: &Searchable,
        mut fold: impl FnMut(&mut T) -> bool,
        make_item: impl FnOnce() -> T,
    ) {
        let Some(score) = self.score(candidate) else { return };
        let rank = self.best.partition_point(|(better, _)| *better >= score);
        if self.best[..rank].iter_mut().any(|(other, item)| *other == score && fold(item)) {
            return;
        }
        self.total_matches += 1;
        if rank < self.max_matches {
            self.best.insert(rank, (score, make_item()));
            self.best.truncate(self.max_matches);
        }
    }

    pub fn best_so_far(&self) -> impl Iterator<Item = &T> {
        self.best.iter().map(|(_, item)| item)
    }

    /// The best matches, best first, and how many there were in all.
    pub fn finish(self) -> (Vec<T>, usize) {
        (self.best.into_iter().map(|(_, item)| item).collect(), self.total_matches)
    }

    /// None if no term matches the candidate's name or text.
    fn score(&self, candidate: &Searchable) -> Option<f64> {
        let name = words(candidate.name);
        let text = words(candidate.text.unwrap_or_default());
        let whole_name_score = self.whole_name_score(&name);
        let mut term_scores = Vec::new();
        for term in &self.terms {
            let name_score = best_match(term, &name).max(whole_name_score);
            term_scores.push(name_score.max(COMMENT_WEIGHT * best_match(term, &text)));
        }
        if term_scores.iter().all(|score| *score == 0.0) {
            return None;
        }

        let owner = words(candidate.owner);
        let mut sum = 0.0;
        for (term, score) in self.terms.iter().zip(term_scores) {
            sum += score.max(OWNER_WEIGHT * best_match(term, &owner));
        }
        // A name with nothing in it but the search words beats one that merely contains them.
        let matched_words = if whole_name_score > 0.0 { name.len() } else { self.count_matched(&name) };
        let coverage = matched_words as f64 / name.len().max(1) as f64;
        Some((sum / self.terms.len() as f64 + COVERAGE_WEIGHT * coverage) * candidate.weight)
    }

    /// Compares the query and the name with their words run together, so that `filmactor` finds `film_actor`,
    /// and the other way round.
    fn whole_name_score(&self, name: &[String]) -> f64 {
        if name.len() + self.terms.len() <= 2 {
            return 0.0;
        }
        let (query, name) = (self.terms.concat(), name.concat());
        if query.len().abs_diff(name.len()) > 2 {
            return 0.0;
        }
        word_match(&query, &name)
    }

    fn count_matched(&self, name: &[String]) -> usize {
        name.iter().filter(|word| self.terms.iter().any(|term| word_match(term, word) > 0.0)).count()
    }
}

fn best_match(term: &str, words: &[String]) -> f64 {
    words.iter().map(|word| word_match(term, word)).fold(0.0, f64::max)
}
