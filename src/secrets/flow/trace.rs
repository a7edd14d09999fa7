//! Asks the server for a statement's plan, and for what else it takes to follow values through it.

use super::expression::ExpressionPart;
use super::formulas::may_pick_credential;
use super::members::picks_credential;
use super::origin::Origin;
use super::plan::{Knowledge, TracedPlan};
use super::readers::{Function, readers};
use super::relations::ReachedRelations;
use crate::catalog::oid_array;
use crate::db::{Answers, Batch, Described, TouchedRelation, Transaction};
use crate::error::Result;
use crate::secrets::recognition::columns::Sensitivity;
use crate::sql::guard::Form;
use crate::sql::names::{qualified, quote_name, text_array};
use crate::sql::query_texts::QueryTexts;
use serde::Deserialize;
use serde_json::Value;
use std::collections::{HashMap, HashSet};

/// Under this many materialized views, values are no longer followed.
const MAX_NESTING: usize = 8;

#[derive(Deserialize)]
struct View {
    oid: u32,
    sql: Option<String>,
}

struct Tracer<'a> {
    relations: &'a ReachedRelations,
    views: Vec<View>,
    readers: HashSet<String>,
    view_secrets: Vec<(Vec<ExpressionPart>, Origin)>,
    /// A view masks a column that could not be traced to its tables.
    is_blind: bool,
    stored: HashMap<u32, Vec<Origin>>,
}

/// The origins of a statement's columns. Those that are missing are unclear.
pub(super) fn result(
    transaction: &mut Transaction,
    described: &Described,
    relations: &ReachedRelations,
) -> Result<Vec<Origin>> {
    if described.statement.command.form != Form::Query {
        return Ok(Vec::new());
    }
    query(transaction, &described.text, &described.statement.command.functions, relations)
}

/// The same for a query's text. `called` names the functions in it.
pub(super) fn query(
    transaction: &mut Transaction,
    sql: &str,
    called: &[String],
    relations: &ReachedRelations,
) -> Result<Vec<Origin>> {
    let views: Vec<u32> = relations.all.iter().filter(|it| it.is_view()).map(|it| it.oid).collect();
    let mut batch = explain(sql);
    let called = text_array(called.iter().map(String::as_str));
    batch.look_up("functions", include_str!("readers.sql"), &[&called]);
    batch.look_up("views", include_str!("views.sql"), &[&oid_array(&views)]);
    let answers = transaction.send(batch)?;
    let functions: Vec<Function> = answers.rows("functions")?;
    let mut tracer = Tracer {
        relations,
        views: answers.rows("views")?,
        readers: readers(&functions, relations),
        view_secrets: Vec::new(),
        is_blind: false,
        stored: HashMap::new(),
    };
    for view in relations.all.iter().filter(|relation| relation.kind == 'v') {
        tracer.trace_own_masks(transaction, view)?;
    }
    for view in relations.all.iter().filter(|relation| relation.kind == 'm') {
        tracer.trace_stored(transaction, view, 0)?;
    }
    let mut knowledge = tracer.knowledge(sql);
    let folded = functions
        .into_iter()
        .filter(|it| it.is_immutable && tracer.readers.contains(&it.name))
        .map(|it| it.name)
        .collect();
    knowledge.distrusts_constants = knowledge.texts.calls_any(&folded);
    let explained = plan_in(&answers).filter(|_| !tracer.is_blind);
    Ok(explained.map(|explained| TracedPlan::new(&explained).origins(&knowledge)).unwrap_or_default())
}

/// It takes a round trip only if a view has a credential's name among its constants.
pub(super) fn view_picks_credential(transaction: &mut Transaction, relations: &ReachedRelations) -> Result<bool> {
    let suspects: Vec<u32> = relations.all.iter().filter(|it| may_pick_credential(it)).map(|it| it.oid).collect();
    if suspects.is_empty() {
        return Ok(false);
    }
    let views: Vec<View> = transaction.look_up(include_str!("views.sql"), &[&oid_array(&suspects)])?;
    Ok(views.iter().filter_map(|view| view.sql.as_deref()).any(picks_credential))
}

impl Tracer<'_> {
    fn knowledge<'a>(&'a self, sql: &'a str) -> Knowledge<'a> {
        Knowledge {
            relations: self.relations,
            texts: QueryTexts::new(self.views.iter().filter_map(|view| view.sql.as_deref()).chain([sql])),
            readers: &self.readers,
            distrusts_constants: false,
            stored: self.stored.clone(),
            view_secrets: self.view_secrets.clone(),
        }
    }

    /// A plan does not show views, so a column that only a view masks has to be known by its expression.
    fn trace_own_masks(&mut self, transaction: &mut Transaction, view: &TouchedRelation) -> Result<()> {
        let relations = self.relations;
        let texts = self.knowledge("").texts;
        let (mut secrets, mut is_blind) = (Vec::new(), false);
        let is_passed_on = |name: &&str| {
            let own = relations.sensitivity(view, name);
            !texts.is_label(name)
                && relations.all.iter().any(|table| !table.is_view() && relations.sensitivity(table, name) >= own)
        };
        for sensitivity in [Sensitivity::Doubtful, Sensitivity::Secret] {
            let is_own = |name: &&str| relations.sensitivity(view, name) == sensitivity && !is_passed_on(name);
            let own: Vec<String> = relations.masked_columns(view).filter(is_own).map(quote_name).collect();
            if own.is_empty() {
                continue;
            }
            let sql = format!("SELECT {} FROM {}", own.join(", "), qualified(&view.schema, &view.name));
            match try_to_plan(transaction, &sql)? {
                Some(explained) => {
                    let sources = TracedPlan::new(&explained).sources_of_outputs(own.len());
                    secrets.extend(sources.into_iter().map(|parts| (parts, sensitivity.into())));
                }
                None => is_blind = true,
            }
        }
        self.view_secrets.extend(secrets);
        self.is_blind |= is_blind;
        Ok(())
    }

    /// A materialized view holds what its definition gave.
    fn trace_stored(&mut self, transaction: &mut Transaction, view: &TouchedRelation, nesting: usize) -> Result<()> {
        if self.stored.contains_key(&view.oid) {
            return Ok(());
        }
        let below = self.relations.below(view);
        if !self.relations.may_give_secret(view) {
            return Ok(());
        }
        self.stored.insert(view.oid, vec![Origin::Unclear; view.columns.len()]);
        if nesting == MAX_NESTING {
            return Ok(());
        }
        for source in below.iter().filter(|source| source.kind == 'm') {
            self.trace_stored(transaction, source, nesting + 1)?;
        }
        let definition = |oid| self.views.iter().find(|known| known.oid == oid).and_then(|known| known.sql.as_deref());
        let texts = QueryTexts::new(below.iter().chain([&view]).filter_map(|source| definition(source.oid)));
        // This also serves a role that may read the view but not its tables.
        let origins = if !texts.may_use_secret(self.relations) && !texts.calls_any(&self.readers) {
            Vec::new()
        } else {
            let Some(sql) = definition(view.oid) else { return Ok(()) };
            let Some(explained) = try_to_plan(transaction, sql)? else { return Ok(()) };
            TracedPlan::new(&explained).origins(&self.knowledge(""))
        };
        self.stored.insert(view.oid, origins);
        Ok(())
    }
}

fn explain(sql: &str) -> Batch {
    Batch::of(format!("EXPLAIN (VERBOSE, COSTS OFF, FORMAT JSON) {sql}\n"))
}

/// None if this role may not run it.
fn try_to_plan(transaction: &mut Transaction, sql: &str) -> Result<Option<Value>> {
    Ok(transaction.tentatively(|transaction| transaction.send(explain(sql)))?.as_ref().and_then(plan_in))
}

/// None for a plan that is nested too deeply to read.
fn plan_in(answers: &Answers) -> Option<Value> {
    serde_json::from_str(answers.texts("QUERY PLAN").first()?).ok()
}
