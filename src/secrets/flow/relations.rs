//! The relations that a statement reaches, and which of their columns are masked.

use super::formulas::{is_made_from_secret, may_pick_credential};
use super::marked_relation::MarkedColumn;
use super::marking;
use super::members::ends_in_credential;
use super::origin::Origin;
use super::reach::StatementReach;
use crate::config::MaskPatterns;
use crate::db::{ColumnSource, Touched, TouchedColumn, TouchedRelation, Transaction};
use crate::error::Result;
use crate::secrets::recognition::columns::{ColumnName, Sensitivity, sensitivity};
use crate::sql::guard::Statement;
use crate::sql::names::quote_name;
use crate::sql::query_texts::KnownRelations;
use crate::sql::text;
use std::collections::{HashMap, HashSet};
use std::hash::Hash;

/// The catalog's columns that hold credentials under names that do not say so, or samples of any column's values.
const CATALOG_SECRETS: &str =
    "umoptions subconninfo stavalues1 stavalues2 stavalues3 stavalues4 stavalues5 stxdmcv stxdexpr";

/// The catalog's tables and views with the planner's samples.
pub const STATISTICS: [&str; 5] =
    ["pg_stats", "pg_statistic", "pg_stats_ext", "pg_stats_ext_exprs", "pg_statistic_ext_data"];

pub struct ReachedRelations {
    pub all: Vec<TouchedRelation>,
    masked: MaskedColumns,
    /// For each name, the most that any relation masks it.
    pub masked_names: HashMap<String, Sensitivity>,
}

/// By a relation's oid and a column's name.
type MaskedColumns = HashMap<(u32, String), Sensitivity>;

impl ReachedRelations {
    pub fn of_statement(transaction: &mut Transaction, statement: &Statement, touched: &Touched) -> Result<Self> {
        let mut all = match touched.relations() {
            Some(relations) => relations.to_vec(),
            None => transaction.relations_named(&Vec::from_iter(text::names(statement.text())))?,
        };
        // The functions that filled a materialized view do not run now, so no lock shows what they read.
        let stored: Vec<String> = all.iter().filter(|it| it.kind == 'm').map(|it| quote_name(&it.name)).collect();
        if !stored.is_empty()
            && all.iter().any(|relation| relation.calls_function)
            && let Some(mut reach) = StatementReach::of(transaction, &stored.join(", "), &[])?.into_secret_relations()
        {
            reach.all.retain(|relation| all.iter().all(|known| known.oid != relation.oid));
            all.extend(reach.all);
        }
        // Behind a view or function no row says whose samples it holds, so all are masked. Otherwise `statistics` decides.
        let is_statistics = |it: &TouchedRelation| it.schema == "pg_catalog" && STATISTICS.contains(&&*it.name);
        if all.iter().any(is_statistics) {
            let is_named = text::names(statement.text()).iter().any(|word| STATISTICS.contains(&&**word));
            let is_below_view = all.iter().any(|it| !is_statistics(it) && it.is_view());
            all.retain(|it| !is_statistics(it));
            if is_below_view || !is_named {
                all.extend(transaction.relations_named(&STATISTICS.map(str::to_owned))?);
            }
        }
        // Our own question locks pg_authid, so that lock proves nothing.
        let reads_passwords = all.iter().any(|relation| relation.name == "pg_shadow");
        all.retain(|relation| relation.name != "pg_authid" || reads_passwords);
        Self::load(transaction, all)
    }

    /// Those with one of these names, in any schema, and all that they are made from.
    pub fn named_in(transaction: &mut Transaction, names: &[String]) -> Result<Self> {
        let all = transaction.relations_named(names)?;
        Self::load(transaction, all)
    }

    fn load(transaction: &mut Transaction, all: Vec<TouchedRelation>) -> Result<Self> {
        // TimescaleDB fills a continuous aggregate's table from a view, which only its number ties to the table.
        let mut filled = MaskedColumns::new();
        for table in &all {
            let Some(number) = table.name.strip_prefix("_materialized_hypertable_") else { continue };
            let Some(view) = marking::marked(transaction, &table.schema, &format!("_direct_view_{number}"))? else {
                continue;
            };
            let masked = view.columns.into_iter().filter(MarkedColumn::is_masked);
            filled.extend(masked.map(|column| ((table.oid, column.name), column.sensitivity)));
        }
        Ok(Self::with_masked(all, &transaction.config().masks, filled))
    }

    pub fn new(all: Vec<TouchedRelation>, patterns: &MaskPatterns) -> Self {
        Self::with_masked(all, patterns, MaskedColumns::new())
    }

    fn with_masked(all: Vec<TouchedRelation>, patterns: &MaskPatterns, mut masked: MaskedColumns) -> Self {
        for relation in &all {
            for column in &relation.columns {
                let (schema, table) = (&*relation.schema, &*relation.name);
                let by_name = |it: &TouchedColumn| {
                    sensitivity(
                        patterns,
                        ColumnName { schema, table, column: &it.name, is_text_like: it.is_text_like() },
                    )
                };
                let holds_secret = schema == "pg_catalog" && CATALOG_SECRETS.split(' ').any(|name| name == column.name)
                    || column.fields.iter().flatten().any(|field| by_name(field) != Sensitivity::Plain);
                let is_unmasked = || patterns.unmask.iter().any(|pattern| pattern.matches(schema, table, &column.name));
                let own = if holds_secret && !is_unmasked() { Sensitivity::Secret } else { by_name(column) };
                raise(&mut masked, (relation.oid, column.name.clone()), own);
            }
        }
        share_within_families(&all, patterns, &mut masked);
        mask_generated(&all, patterns, &mut masked);
        let mut masked_names = HashMap::new();
        for ((_, name), sensitivity) in &masked {
            raise(&mut masked_names, name.clone(), *sensitivity);
        }
        Self { all, masked, masked_names }
    }

    pub fn has_masks(&self) -> bool {
        !self.masked.is_empty()
    }

    pub fn is_masked(&self, relation: &TouchedRelation, column: &str) -> bool {
        self.sensitivity(relation, column) != Sensitivity::Plain
    }

    pub fn sensitivity(&self, relation: &TouchedRelation, column: &str) -> Sensitivity {
        let own = |_| self.masked.get(&(relation.oid, column.to_owned()));
        self.masked_names.get(column).and_then(own).copied().unwrap_or(Sensitivity::Plain)
    }

    pub fn masked_columns<'a>(&self, relation: &'a TouchedRelation) -> impl Iterator<Item = &'a str> {
        relation.columns.iter().map(|column| &*column.name).filter(|name| self.is_masked(relation, name))
    }

    pub fn with_masks(&self) -> impl Iterator<Item = &TouchedRelation> {
        self.all.iter().filter(|relation| self.masked_columns(relation).next().is_some())
    }

    pub fn named(&self, schema: &str, name: &str) -> Option<&TouchedRelation> {
        // A plan calls our own temporary schema pg_temp, without its number.
        let is_in = |relation: &TouchedRelation| {
            relation.schema == schema || schema == "pg_temp" && relation.schema.starts_with("pg_temp_")
        };
        self.all.iter().find(|relation| relation.name == name && is_in(relation))
    }

    pub fn ancestors(&self, table: &TouchedRelation) -> Vec<u32> {
        let parents = table.parents.iter().filter_map(|oid| self.all.iter().find(|relation| relation.oid == *oid));
        parents.flat_map(|parent| self.ancestors(parent).into_iter().chain([parent.oid])).collect()
    }

    /// All that a view reads, through any number of others.
    pub fn below(&self, view: &TouchedRelation) -> Vec<&TouchedRelation> {
        let (mut found, mut pending) = (Vec::<&TouchedRelation>::new(), view.sources.clone());
        while let Some(oid) = pending.pop() {
            let is_new = oid != view.oid && !found.iter().any(|known| known.oid == oid);
            if let Some(source) = self.all.iter().find(|relation| is_new && relation.oid == oid) {
                found.push(source);
                pending.extend(&source.sources);
            }
        }
        found
    }

    /// Whether there is a mask, a function or a credential's name in or below it.
    pub fn may_give_secret(&self, relation: &TouchedRelation) -> bool {
        let mut all = self.below(relation).into_iter().chain([relation]);
        all.any(|it| it.calls_function || self.masked_columns(it).next().is_some() || may_pick_credential(it))
    }

    /// For a result column that the server says is a relation's. Behind a view's column only a plan can tell.
    pub fn origin_of(&self, source: ColumnSource) -> Origin {
        let column = source.and_then(|(oid, number)| {
            let relation = self.all.iter().find(|relation| relation.oid == oid)?;
            Some((relation, relation.columns.iter().find(|column| column.number == number)?))
        });
        match column {
            Some((relation, column)) if self.sensitivity(relation, &column.name) == Sensitivity::Secret => {
                Origin::Secret
            }
            Some((relation, column)) if !relation.is_view() => self.sensitivity(relation, &column.name).into(),
            _ => Origin::Unclear,
        }
    }
}

/// The map holds only what is masked.
fn raise<K: Eq + Hash>(masked: &mut HashMap<K, Sensitivity>, key: K, sensitivity: Sensitivity) {
    if sensitivity != Sensitivity::Plain {
        let known = masked.entry(key).or_insert(sensitivity);
        *known = sensitivity.max(*known);
    }
}

fn mask_generated(all: &[TouchedRelation], patterns: &MaskPatterns, masked: &mut MaskedColumns) {
    let count = masked.len();
    for table in all {
        for column in &table.columns {
            if is_made_from_secret(table, column, |input| masked.contains_key(&(table.oid, input.to_owned())))
                && !patterns.unmask.iter().any(|pattern| pattern.matches(&table.schema, &table.name, &column.name))
            {
                masked.insert((table.oid, column.name.clone()), Sensitivity::Secret);
            }
        }
    }
    if masked.len() > count {
        share_within_families(all, patterns, masked);
    }
}

/// A child's rows are also its parent's, so a pattern that names either holds for both.
fn share_within_families(all: &[TouchedRelation], patterns: &MaskPatterns, masked: &mut MaskedColumns) {
    let by_oid: HashMap<u32, &TouchedRelation> = all.iter().map(|relation| (relation.oid, relation)).collect();
    let mut links = Vec::new();
    for child in all {
        let mut ancestors = child.parents.clone();
        while let Some(oid) = ancestors.pop() {
            let Some(ancestor) = by_oid.get(&oid) else { continue };
            links.push((child, *ancestor));
            ancestors.extend(&ancestor.parents);
        }
    }
    let mut shared = Vec::new();
    let mut lifted = Vec::new();
    for (child, ancestor) in links {
        for name in ancestor.columns.iter().map(|column| &column.name) {
            let keys = [child.oid, ancestor.oid].map(|oid| (oid, name.clone()));
            if patterns.unmask.iter().any(|pattern| pattern.matches(&ancestor.schema, &ancestor.name, name)) {
                lifted.extend(keys);
            } else if let Some(&most) = keys.iter().filter_map(|key| masked.get(key)).max() {
                shared.extend(keys.map(|key| (key, most)));
            }
        }
    }
    for (key, sensitivity) in shared {
        raise(masked, key, sensitivity);
    }
    for key in &lifted {
        masked.remove(key);
    }
}

impl KnownRelations for ReachedRelations {
    fn names_with_masks(&self) -> HashSet<&str> {
        self.with_masks().map(|relation| &*relation.name).collect()
    }

    fn masks_column_named(&self, name: &str) -> bool {
        self.masked_names.contains_key(name)
    }

    fn is_secret_key(&self, key: &str) -> bool {
        ends_in_credential(key)
    }

    fn columns_of(&self, name: &str, only_views: bool) -> Vec<Vec<&str>> {
        let named = self.all.iter().filter(|relation| relation.name == name && (!only_views || relation.kind == 'v'));
        named.map(|relation| relation.columns.iter().map(|column| &*column.name).collect()).collect()
    }
}
