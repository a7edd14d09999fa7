//! Several statements of our own in one round trip.
//!
//! Catalog queries run with only `pg_catalog` on the search path. Otherwise anyone who can create a function or an
//! operator could have it run by our role, which is often a superuser. The caller's path has to come back in the same
//! round trip, so it is parked inside the safe one, as the name of a schema that cannot exist.

use super::decode;
use crate::db::{ServerFacts, Transaction};
use crate::error::{Error, Result};
use crate::sql::names::quote_text;
use postgres::SimpleQueryRow;
use serde::de::DeserializeOwned;

/// In a lookup's SQL, the oids of the relations that were named for it; 0 for one that does not exist.
const RELATIONS: &str = "$relations";
const PARKED_RELATIONS: &str = "string_to_array(split_part(current_setting('search_path'), '_', 5), 'x')::oid[]";
const RESTORE_PATH: &str = "\
    SELECT set_config('search_path', \
        convert_from(decode(split_part(current_setting('search_path'), '_', 4), 'hex'), 'SQL_ASCII'), true);";

#[derive(Clone, Default)]
pub struct Batch(Vec<Item>);

#[derive(Clone)]
enum Item {
    /// Runs under the caller's search path, so it must qualify every name.
    Command(String),
    LookUp {
        label: &'static str,
        sql: String,
        params: Vec<String>,
        relations: Vec<String>,
        is_cursor: bool,
        least_version: u32,
    },
}

/// A batch's rows. Each is found by the name of its first column, which for a lookup is its label.
#[derive(Default)]
pub struct Answers(Vec<SimpleQueryRow>);

impl Batch {
    pub fn of(command: impl Into<String>) -> Self {
        Self(vec![Item::Command(command.into())])
    }

    pub fn command(&mut self, sql: impl Into<String>) {
        self.0.push(Item::Command(sql.into()));
    }

    /// A catalog query, in which `$1` to `$9` stand for `params`.
    pub fn look_up(&mut self, label: &'static str, sql: &str, params: &[&str]) {
        self.look_up_about(Vec::new(), label, sql, params);
    }

    /// Like `look_up`, but an older server is not asked, and so gives no rows.
    pub fn look_up_since(&mut self, least_version: u32, label: &'static str, sql: &str, params: &[&str]) {
        let (params, relations) = (params.iter().map(|param| quote_text(param)).collect(), Vec::new());
        self.0.push(Item::LookUp { label, sql: sql.to_owned(), params, relations, is_cursor: false, least_version });
    }

    /// A catalog query about `$relations`. Their names are read as the caller's SQL would read them.
    pub fn look_up_about(&mut self, relations: Vec<String>, label: &'static str, sql: &str, params: &[&str]) {
        let params = params.iter().map(|param| quote_text(param)).collect();
        self.0.push(Item::LookUp { label, sql: sql.to_owned(), params, relations, is_cursor: false, least_version: 0 });
    }

    /// Makes the array of oids that `sql` selects the `$relations` of the lookups that follow directly. Its one row
    /// has them as `oids`. NULL chooses none.
    pub fn choose_relations(&mut self, label: &'static str, sql: &str, params: &[&str]) {
        let path = "regexp_replace(current_setting('search_path'), '[0-9x]*$', array_to_string(oids, 'x'))";
        let chosen = format!("(SELECT COALESCE(({sql}\n), '{{}}') AS oids OFFSET 0) chosen");
        let sql = format!("SELECT oids::int8[] FROM {chosen} WHERE set_config('search_path', {path}, true) <> ''");
        self.look_up(label, &sql, params);
    }

    /// A catalog query that sees the catalog as it is now, but runs only if it is fetched.
    pub fn declare(&mut self, label: &'static str, sql: &str, params: &[&str]) {
        let (params, relations) = (params.iter().map(|param| quote_text(param)).collect(), Vec::new());
        self.0.push(Item::LookUp { label, sql: sql.to_owned(), params, relations, is_cursor: true, least_version: 0 });
    }

    pub fn fetch(&mut self, label: &'static str) {
        self.command(format!("FETCH ALL FROM mcp_{label}"));
    }

    pub fn append(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// Must come last. The caller's schemas are given under the label `schema`.
    pub(in crate::db) fn leave_path_hidden(&mut self) {
        self.command(format!("{};{}", super::lookup::SCHEMAS, hide_path(&[])));
    }

    /// It ends under the caller's search path.
    pub(in crate::db) fn sql(&self, facts: &ServerFacts, mut path_is_hidden: bool) -> String {
        let mut whole = String::new();
        for item in &self.0 {
            let needs_callers_path = match item {
                Item::Command(_) => true,
                Item::LookUp { least_version, .. } if facts.version < *least_version => continue,
                Item::LookUp { relations, .. } => !relations.is_empty(),
            };
            if needs_callers_path && std::mem::take(&mut path_is_hidden) {
                whole += RESTORE_PATH;
            }
            match item {
                Item::Command(sql) => whole += sql,
                Item::LookUp { label, sql, params, relations, is_cursor, .. } => {
                    if !std::mem::replace(&mut path_is_hidden, true) {
                        whole += &hide_path(relations);
                    }
                    if *is_cursor {
                        whole += &format!("DECLARE mcp_{label} NO SCROLL CURSOR FOR ");
                    }
                    let sql = for_version(sql, facts.version).replace(RELATIONS, PARKED_RELATIONS);
                    whole +=
                        &format!("SELECT {} AS {label} FROM ({}\n) r", row_as_json(facts), with_params(&sql, params));
                }
            }
            if !whole.ends_with(';') {
                whole.push(';');
            }
        }
        if path_is_hidden {
            whole += RESTORE_PATH;
        }
        whole
    }
}

impl Answers {
    pub(in crate::db) fn new(rows: Vec<SimpleQueryRow>) -> Self {
        Self(rows)
    }

    /// A lookup's rows.
    pub fn rows<T: DeserializeOwned>(&self, label: &str) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        for row in self.labelled(label) {
            rows.push(decode::record(row.get(0).unwrap_or_default())?);
        }
        Ok(rows)
    }

    /// The row of a lookup that is about one object.
    pub fn row<T: DeserializeOwned>(&self, label: &str) -> Result<T> {
        self.rows(label)?.pop().ok_or_else(Error::vanished)
    }

    /// Every field of the rows with this label. NULL reads as empty.
    pub fn texts(&self, label: &str) -> Vec<String> {
        let mut texts = Vec::new();
        for row in self.labelled(label) {
            texts.extend((0..row.len()).map(|index| row.get(index).unwrap_or_default().to_owned()));
        }
        texts
    }

    fn labelled(&self, label: &str) -> Vec<&SimpleQueryRow> {
        self.0.iter().filter(|row| row.columns().first().is_some_and(|first| first.name() == label)).collect()
    }
}

impl Transaction<'_> {
    pub fn send(&mut self, batch: Batch) -> Result<Answers> {
        let sql = batch.sql(&self.facts, self.hidden_path.take().is_some());
        Ok(Answers(self.session.send(&sql)?))
    }

    pub(in crate::db) fn restore_search_path(&mut self) -> Result<()> {
        if self.hidden_path.is_some() {
            self.send(Batch::default())?;
        }
        Ok(())
    }
}

/// Leaves `pg_catalog,pg_temp,pg_HEX_1x2x3`: the caller's path in hexadecimal, and the relations' oids.
pub(super) fn hide_path(relations: &[String]) -> String {
    let mut oids = String::new();
    for name in relations {
        oids += &format!(", COALESCE(pg_catalog.to_regclass({})::pg_catalog.oid, 0)", quote_text(name));
    }
    let oids = if oids.is_empty() { oids } else { format!(", pg_catalog.concat_ws('x'{oids})") };
    format!(
        "SELECT pg_catalog.set_config('search_path', pg_catalog.concat('pg_catalog,pg_temp,pg_', pg_catalog.encode(\
         pg_catalog.convert_to(pg_catalog.current_setting('search_path'), 'SQL_ASCII'), 'hex'), '_'{oids}), true);"
    )
}

/// SQL for the row `r` as JSON. SQL_ASCII holds any bytes, and the server refuses to send those that are not UTF-8,
/// so there each becomes U+FFFD. The first pass puts them between two control characters, which JSON never holds.
pub(super) fn row_as_json(facts: &ServerFacts) -> &'static str {
    if !facts.sql_ascii {
        return "row_to_json(r)";
    }
    concat!(
        r"translate(regexp_replace(regexp_replace(row_to_json(r)::text, $$([\xC2-\xDF][\x80-\xBF]|",
        r"(?:\xE0[\xA0-\xBF]|[\xE1-\xEC\xEE\xEF][\x80-\xBF]|\xED[\x80-\x9F])[\x80-\xBF]|",
        r"(?:\xF0[\x90-\xBF]|[\xF1-\xF3][\x80-\xBF]|\xF4[\x80-\x8F])[\x80-\xBF]{2})|([\x80-\xFF])$$, ",
        r"E'\\1\x01\\2\x02', 'g'), $$\x01[\x80-\xFF]\x02$$, $$\\ufffd$$, 'g'), E'\x01\x02', '')"
    )
}

/// Drops comment lines. A line that ends in `-- since 12` or `-- before 9.6`, or both, is kept only for those versions.
pub(super) fn for_version(sql: &str, version: u32) -> String {
    let mut kept = Vec::new();
    for line in sql.lines().filter(|line| !line.trim_start().starts_with("--")) {
        let is_too_old = version_after(line, "-- since ").is_some_and(|least| version < least);
        let is_too_new = version_after(line, "-- before ").is_some_and(|limit| version >= limit);
        if !is_too_old && !is_too_new {
            kept.push(line);
        }
    }
    kept.join("\n")
}

fn version_after(line: &str, mark: &str) -> Option<u32> {
    let number = line.rsplit_once(mark)?.1.split_whitespace().next()?;
    let (major, minor) = number.split_once('.').unwrap_or((number, "0"));
    Some(major.parse::<u32>().ok()? * 10000 + minor.parse::<u32>().ok()? * 100)
}

/// One pass, so that a `$2` inside the first value stays text.
fn with_params(sql: &str, quoted: &[String]) -> String {
    let mut pieces = sql.split('$');
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let number = piece.get(..1).and_then(|digit| digit.parse::<usize>().ok());
        match number.and_then(|number| quoted.get(number.checked_sub(1)?)) {
            Some(value) => filled.extend([value, &piece[1..]]),
            None => filled.extend(["$", piece]),
        }
    }
    filled
}
