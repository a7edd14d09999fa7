//! What a statement can reach, going by its names: for when no lock tells, as before it runs or after it has failed.

use super::relations::ReachedRelations;
use super::trace;
use crate::db::Transaction;
use crate::error::Result;
use crate::sql::guard::is_crosstab;
use crate::sql::names::text_array;
use crate::sql::query_texts::QueryTexts;
use crate::sql::{plpgsql, text};
use serde::Deserialize;
use std::collections::BTreeSet;

/// How many functions and views deep names are followed.
const MAX_NESTING: usize = 6;

#[derive(Deserialize)]
struct NamedDefinition {
    sql: Option<String>,
    is_code: bool,
}

pub struct StatementReach {
    pub relations: ReachedRelations,
    /// The bodies of the blocks, functions and triggers that may run.
    pub code: Vec<String>,
    /// Whether the statement, its views or its code may use a masked column.
    pub uses_secret: bool,
}

impl StatementReach {
    /// `also` names more tables or functions that are known to take part.
    pub fn of(transaction: &mut Transaction, sql: &str, also: &[String]) -> Result<Self> {
        Self::follow(transaction, sql, also, true)
    }

    /// What the statement itself can read. What a trigger stores or raises is not followed.
    pub fn without_triggers(transaction: &mut Transaction, sql: &str) -> Result<Self> {
        Self::follow(transaction, sql, &[], false)
    }

    fn follow(transaction: &mut Transaction, sql: &str, also: &[String], with_triggers: bool) -> Result<Self> {
        let mut code = strings(sql);
        code.retain(|body| body.to_ascii_lowercase().contains("begin"));
        let mut queries = vec![sql.to_owned()];
        let mut names = [Vec::from_iter(text::names(sql)), also.to_vec()].concat();
        if names.iter().any(|name| is_crosstab(name)) {
            queries.extend(strings(sql));
            names.extend(queries[1..].iter().flat_map(|query| text::names(query)));
        }
        names.extend(code.iter().flat_map(|body| names_in_code(body)));
        let mut asked = 0;
        for _ in 0..MAX_NESTING {
            if asked == names.len() || transaction.facts().version < crate::db::Touched::LEAST_VERSION {
                break;
            }
            let fresh = text_array(names[asked..].iter().map(String::as_str));
            asked = names.len();
            let triggered = if with_triggers { &fresh } else { "{}" };
            for source in transaction.look_up::<NamedDefinition>(include_str!("code.sql"), &[&fresh, triggered])? {
                let Some(text) = source.sql else { continue };
                let mut new_names = names_in_code(&text);
                new_names.retain(|name| !names.contains(name));
                names.extend(new_names);
                if source.is_code { &mut code } else { &mut queries }.push(text);
            }
        }
        let relations = ReachedRelations::named_in(transaction, &names)?;
        let is_opaque = names.iter().any(|name| name == "execute");
        let texts = QueryTexts::new(queries.iter().chain(&code).map(String::as_str));
        let uses_secret = relations.has_masks() && (is_opaque || texts.may_use_secret(&relations))
            || trace::view_picks_credential(transaction, &relations)?;
        Ok(Self { relations, code, uses_secret })
    }

    /// None if no secret can be used.
    pub fn into_secret_relations(self) -> Option<ReachedRelations> {
        self.uses_secret.then_some(self.relations)
    }

    /// Whether the code names a masked column, or handles a whole row that may have one.
    pub fn code_handles_secret(&self) -> bool {
        let handles = |body: &String| plpgsql::handles_whole_rows(body).unwrap_or(true);
        // A view may have renamed the secret.
        let names_view = |body: &String| {
            let words = text::names(body);
            self.uses_secret && self.relations.all.iter().any(|it| it.is_view() && words.contains(&it.name))
        };
        self.relations.has_masks()
            && (self.code.iter().any(|body| handles(body) || names_view(body))
                || QueryTexts::new(self.code.iter().map(String::as_str)).may_use_secret(&self.relations))
    }
}

/// Dynamic SQL has its names in strings.
fn names_in_code(body: &str) -> BTreeSet<String> {
    let mut names = text::names(body);
    if names.contains("execute") {
        names.extend(strings(body).iter().flat_map(|string| text::names(string)));
    }
    names
}

/// Where the quotes do not pair up, any part of the text may be a string.
fn strings(sql: &str) -> Vec<String> {
    text::strings(sql).unwrap_or_else(|_| vec![sql.to_owned()])
}
