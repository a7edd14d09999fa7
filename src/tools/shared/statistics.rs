//! Masks the sample values that the planner's statistics keep of masked columns. Other columns' rows stay exact.

use crate::catalog::secret_columns;
use crate::config::MaskPatterns;
use crate::db::{Sink, Transaction};
use crate::error::Result;
use crate::rows::{Cell, Column, Field, Rows};
use crate::secrets::MASK;
use crate::secrets::relation::Relation;
use crate::sql::guard::{Form, Statement};
use crate::sql::lexer::{Token, TokenKind, tokenize};
use crate::sql::shape::{self, Tokens};

const SOURCES: &str = "pg_stats pg_statistic pg_stats_ext pg_stats_ext_exprs pg_statistic_ext_data";
const VALUE_COLUMNS: &str = "most_common_vals histogram_bounds most_common_elems range_bounds_histogram stxdmcv \
    stxdexpr stavalues1 stavalues2 stavalues3 stavalues4 stavalues5";
/// The columns that say whose statistics a row holds, in the order of `Statistics::secrets`.
const KEYS: [&str; 5] = ["schemaname", "tablename", "attname", "starelid", "staattnum"];
/// No sample value is in a column of these types, unless it was cast to one.
const FIGURE_TYPES: &str = "name bool int2 int4 int8 oid float4 float8 _float4 _float8 _bool _name numeric regclass";

pub struct Statistics {
    /// The keys of each masked column.
    secrets: Vec<[String; 5]>,
    /// The keys that the statement's WHERE fixes.
    fixed: [Option<String>; 5],
    /// The statement does no more than select and filter, so each row is about the column that its keys name.
    is_simple: bool,
    /// It names the sample values or takes whole rows, so they may be in a column of any name.
    computes: bool,
}

/// Passes rows on to `sink`, masked if they are statistics.
pub struct StatisticsFilter<'a, S> {
    pub statistics: Statistics,
    pub sink: &'a mut S,
    pub columns: Vec<Column>,
}

impl<S: Sink> Sink for StatisticsFilter<'_, S> {
    fn columns(&mut self, columns: &[Column]) -> Result<()> {
        self.columns = columns.to_vec();
        self.sink.columns(columns)
    }

    fn row<'f>(&mut self, fields: impl Iterator<Item = Field<'f>>) -> Result<()> {
        let mut fields: Vec<Field> = fields.collect();
        let texts: Vec<Option<String>> = fields.iter().map(|field| text(&Cell::new(*field, usize::MAX))).collect();
        for index in self.statistics.secret_cells(&self.columns, &texts) {
            fields[index] = Field::Text(MASK);
            self.columns[index].is_masked = true;
        }
        self.sink.row(fields.into_iter())
    }
}

impl Statistics {
    /// None unless the statement reads statistics.
    pub fn read_by(
        transaction: &mut Transaction,
        patterns: &MaskPatterns,
        statement: &Statement,
    ) -> Result<Option<Self>> {
        let sql = statement.text();
        if patterns.is_off() || statement.command.form == Form::Report || !sql.to_ascii_lowercase().contains("pg_stat")
        {
            return Ok(None);
        }
        let tokens = tokenize(sql)?;
        let sources = tokens.iter().filter(|token| is_among(token, SOURCES)).count();
        if sources == 0 {
            return Ok(None);
        }
        let is_simple = sources == 1 && !tokens.iter().any(|token| token.is_any("union over"));
        let only_narrows = is_simple && !tokens.iter().any(|token| token.is_any("or not case filter"));
        let filter = tokens.iter().position(|token| token.is("where")).filter(|_| only_narrows);
        let fixed = KEYS.map(|key| {
            let is_test = |it: &&[Token]| it[0].is(key) && it[1].is("=") && it[2].kind == TokenKind::String;
            tokens[filter?..].windows(3).find(is_test).filter(|_| key != "starelid").map(|test| test[2].value())
        });
        let relations = match &fixed {
            [_, Some(table), ..] => secret_columns::named(transaction, patterns, &[table.clone()].into())?,
            _ => secret_columns::all(transaction, patterns)?,
        };
        let mut secrets: Vec<[String; 5]> = relations.iter().flat_map(keys).collect();
        // A system catalog cannot have extended statistics.
        if tokens.iter().any(|token| is_among(token, "pg_stats pg_statistic")) {
            secrets.push(["pg_catalog", "pg_authid", "rolpassword", "1260", "11"].map(str::to_owned));
        }
        let computes = takes_whole_rows(&tokens) || tokens.iter().any(|token| is_among(token, VALUE_COLUMNS));
        Ok(Some(Self { secrets, fixed, is_simple, computes }))
    }

    pub fn mask(&self, rows: &mut Rows) {
        for row in &mut rows.rows {
            let texts: Vec<Option<String>> = row.iter().map(text).collect();
            for index in self.secret_cells(&rows.columns, &texts) {
                row[index] = Cell::Text(MASK.to_owned());
                rows.columns[index].is_masked = true;
            }
        }
    }

    /// Which cells of the row to mask. NULL is None.
    fn secret_cells(&self, columns: &[Column], row: &[Option<String>]) -> Vec<usize> {
        let mut known = self.fixed.clone();
        for (key, name) in known.iter_mut().zip(KEYS) {
            let is_key = |column: &Column| column.name == name && column.type_name != "regclass";
            if let Some(index) = columns.iter().position(is_key).filter(|_| self.is_simple) {
                key.clone_from(&row[index]);
            }
        }
        let fits =
            |secret: &[String; 5]| secret.iter().zip(&known).all(|(own, key)| key.as_ref().is_none_or(|it| it == own));
        if !self.secrets.iter().any(fits) {
            return Vec::new();
        }
        let holds_values = |column: &Column| {
            let is_figure =
                FIGURE_TYPES.split(' ').any(|name| name == column.type_name) || KEYS.contains(&&*column.name);
            column.type_name == "anyarray"
                || VALUE_COLUMNS.split(' ').any(|name| name == column.name)
                || (self.computes && !is_figure)
        };
        (0..row.len()).filter(|&index| row[index].is_some() && holds_values(&columns[index])).collect()
    }
}

fn is_among(token: &Token, names: &str) -> bool {
    token.is_name() && names.split(' ').any(|name| name == token.value())
}

/// Whether a row of statistics may be used as one value, or under other column names.
fn takes_whole_rows(tokens: Tokens) -> bool {
    let Some(source) = tokens.iter().rposition(|token| is_among(token, SOURCES)) else { return false };
    let after = shape::skip(&tokens[source + 1..], "as");
    let alias = after.first().filter(|alias| alias.is_identifier());
    let name = alias.unwrap_or(&tokens[source]).value();
    let is_whole = |at: &usize| {
        let (token, rest) = (&tokens[*at], &tokens[at + 1..]);
        token.is_name() && token.value() == name && (!shape::starts_with(rest, ".") || shape::starts_with(rest, ". *"))
    };
    let has_inner_star =
        tokens.windows(2).any(|it| it[0].depth > 0 && it[0].is_any("select table") && !it[1].is_identifier());
    has_inner_star
        || shape::starts_with(shape::tail(after, 1), "(") && alias.is_some()
        || (0..tokens.len()).filter(is_whole).count() > 1
}

fn keys(relation: &Relation) -> impl Iterator<Item = [String; 5]> {
    relation.columns.iter().filter(|column| column.is_masked).map(|column| {
        [&relation.schema, &relation.name, &column.name, &relation.oid.to_string(), &column.number.to_string()]
            .map(String::clone)
    })
}

fn text(cell: &Cell) -> Option<String> {
    match cell {
        Cell::Null => None,
        Cell::Text(text) => Some(text.clone()),
        other => Some(other.to_json().to_string()),
    }
}
