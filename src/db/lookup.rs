//! Runs our own catalog queries and hands their rows over as Rust values.
//!
//! They run with only `pg_catalog` on the search path. Otherwise anyone who can create a function or an
//! operator could have it run by our role, which is often a superuser.

use super::params::Bound;
use super::session::{SearchPath, Session};
use super::wrapper::raw;
use crate::error::{Error, Kind, Result};
use crate::sql::names::quote_text;
use postgres::types::Type;
use serde::de::DeserializeOwned;

impl Session {
    /// A line of `sql` that ends in `-- since 12` or `-- before 9.6` is kept only for those versions.
    pub fn look_up<T: DeserializeOwned>(&mut self, sql: &str, params: &[&str]) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.look_up_each(sql, params, |row| rows.push(row))?;
        Ok(rows)
    }

    pub fn look_up_one<T: DeserializeOwned>(&mut self, sql: &str, params: &[&str]) -> Result<T> {
        let vanished = || Error::new(Kind::NotFound, "The object was dropped during the call").hint("Try again.");
        self.look_up(sql, params)?.pop().ok_or_else(vanished)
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
        self.each_json_row(sql, params, &mut |json| serde_json::from_slice(json).map(&mut take))
    }

    /// Not generic, so that the binary holds one copy of it.
    fn each_json_row(
        &mut self,
        sql: &str,
        params: &[&str],
        take: &mut dyn FnMut(&[u8]) -> serde_json::Result<()>,
    ) -> Result<()> {
        self.search_path()?;
        let sql = format!("SELECT row_to_json(r) FROM ({}\n) r", for_version(sql, self.connection().facts.version));
        let bound: Vec<_> = params.iter().map(|text| (Bound::Text(Some((*text).to_owned())), Type::TEXT)).collect();
        let unexpected = |error| {
            Error::new(Kind::Sql, format!("This server's catalog has an unexpected shape: {error}"))
                .hint("Query the catalog with pg_query instead.")
        };
        self.each_row(&sql, &bound, &mut |row| take(raw(row, 0).unwrap_or_default()).map_err(unexpected)).map(drop)
    }

    /// The schemas that the caller's statements search, in order, with the system's.
    pub fn search_path(&mut self) -> Result<Vec<String>> {
        if let Some(path) = &self.ensure_transaction()?.hidden_path {
            return Ok(path.schemas.clone());
        }
        // Compiling a catalog query takes longer than running it.
        let no_jit = if self.connection().facts.version >= 110000 { "SET LOCAL jit = off" } else { "" };
        // Describing a table waits for its lock, and should say so soon.
        let timeouts = if self.ensure_transaction()?.writes { String::new() } else { self.timeouts("LOCAL", true) };
        let rows = self.batch(&format!(
            "SELECT pg_catalog.current_setting('search_path'); \
             SELECT pg_catalog.unnest(pg_catalog.current_schemas(true)); \
             SET LOCAL search_path = pg_catalog, pg_temp; {timeouts} {no_jit}"
        ))?;
        let mut texts = rows.iter().map(|row| row.get(0).unwrap_or_default().to_owned());
        let path = SearchPath { setting: texts.next().unwrap_or_default(), schemas: texts.collect() };
        Ok(self.ensure_transaction()?.hidden_path.insert(path).schemas.clone())
    }

    pub(super) fn restore_search_path(&mut self) -> Result<()> {
        match self.transaction.as_mut().and_then(|transaction| transaction.hidden_path.take()) {
            Some(path) => {
                self.batch(&format!("SELECT set_config('search_path', {}, true)", quote_text(&path.setting))).map(drop)
            }
            None => Ok(()),
        }
    }
}

fn for_version(sql: &str, version: u32) -> String {
    let number = |text: &str| {
        let (major, minor) = text.trim().split_once('.').unwrap_or((text.trim(), "0"));
        Some(major.parse::<u32>().ok()? * 10000 + minor.parse::<u32>().ok()? * 100)
    };
    let applies = |line: &&str| {
        let bound = |word| line.rsplit_once(word).and_then(|(_, rest)| number(rest));
        bound("-- since ").is_none_or(|least| version >= least)
            && bound("-- before ").is_none_or(|limit| version < limit)
    };
    sql.lines().filter(applies).collect::<Vec<_>>().join("\n")
}
