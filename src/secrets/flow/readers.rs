//! The functions whose results may hold a secret that they have read themselves, which a plan does not show.

use super::relations::ReachedRelations;
use crate::sql::query_texts::QueryTexts;
use crate::sql::text;
use serde::Deserialize;
use std::collections::HashSet;

#[derive(Deserialize)]
pub(super) struct Function {
    pub name: String,
    pub is_immutable: bool,
    /// None if it is not known.
    body: Option<String>,
}

/// The names of those that may use a secret, or that call one that may.
pub(super) fn readers(functions: &[Function], relations: &ReachedRelations) -> HashSet<String> {
    let mut readers = HashSet::new();
    let mut others = Vec::new();
    for function in functions {
        match function.body.as_deref().filter(|body| !may_read_secret(body, relations)) {
            Some(body) => others.push((&function.name, QueryTexts::new([body]))),
            None => drop(readers.insert(function.name.clone())),
        }
    }
    while let Some(at) = others.iter().position(|(_, body)| body.calls_any(&readers)) {
        readers.insert(others.swap_remove(at).0.clone());
    }
    readers
}

fn may_read_secret(body: &str, relations: &ReachedRelations) -> bool {
    let (names, texts) = (text::names(body), QueryTexts::new([body]));
    let has = |name: &str| names.contains(name);
    // A view may have renamed the secret.
    let names_view = relations.all.iter().any(|relation| relation.is_view() && has(&relation.name));
    let names_table = relations.with_masks().any(|relation| has(&relation.name));
    texts.has_unreadable() || has("execute") || names_view || (names_table && texts.may_use_secret(relations))
}
