//! Runs one catalog query at a time, under the safe search path, and streams its rows as Rust values.

use super::batch::{for_version, hide_path, row_as_json};
use super::decode;
use super::params::bind_texts;
use super::row::ServerRow;
use crate::db::Transaction;
use crate::db::link::{Link, Mode};
use crate::error::{Error, Result};
use serde::de::DeserializeOwned;

impl Transaction<'_> {
    pub fn look_up<T: DeserializeOwned>(&mut self, sql: &str, params: &[&str]) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.look_up_each(sql, params, |row| rows.push(row))?;
        Ok(rows)
    }

    pub fn look_up_one<T: DeserializeOwned>(&mut self, sql: &str, params: &[&str]) -> Result<T> {
        self.look_up(sql, params)?.pop().ok_or_else(Error::vanished)
    }

    pub fn look_up_value<T: DeserializeOwned>(&mut self, expression: &str) -> Result<T> {
        #[derive(serde::Deserialize)]
        struct Row<T> {
            value: T,
        }
        Ok(self.look_up_one::<Row<T>>(&format!("SELECT ({expression}) AS value"), &[])?.value)
    }

    pub fn look_up_each<T: DeserializeOwned>(
        &mut self,
        sql: &str,
        params: &[&str],
        mut take: impl FnMut(T),
    ) -> Result<()> {
        self.each_json_row(sql, params, &mut |json| decode::record(json).map(&mut take))
    }

    /// The schemas that the caller's statements search, in order, with the system's.
    pub fn search_path(&mut self) -> Result<Vec<String>> {
        if let Some(schemas) = &self.hidden_path {
            return Ok(schemas.clone());
        }
        let mut sql = format!("{SCHEMAS};{}", hide_path(&[]));
        if self.mode == Mode::Read {
            // Describing a table waits for its lock, and should say so as soon as a write would.
            let link = Link::of(&self.facts);
            sql += &self.session.limit_lock_waits().sql(true);
            sql += link.no_jit();
        }
        let schemas = super::Answers::new(self.session.send(&sql)?).texts("schema");
        self.hidden_path = Some(schemas.clone());
        Ok(schemas)
    }

    /// Not generic, so that the binary holds one copy of it.
    fn each_json_row(&mut self, sql: &str, params: &[&str], take: &mut dyn FnMut(&str) -> Result<()>) -> Result<()> {
        self.search_path()?;
        let sql = format!("SELECT {} FROM ({}\n) r", row_as_json(&self.facts), for_version(sql, self.facts.version));
        let bound = bind_texts(params.iter().map(|text| (*text).to_owned()));
        self.each_row(&sql, &bound, &mut |row| take(row.text(0).unwrap_or_default()))?;
        Ok(())
    }
}

pub(super) const SCHEMAS: &str = "SELECT pg_catalog.unnest(pg_catalog.current_schemas(true)) AS schema";
