//! Runs our own statements, several in one round trip. Every catalog query goes through here.
//!
//! Catalog queries run with only `pg_catalog` on the search path. Otherwise anyone who can create a function or an
//! operator could have it run by our role, which is often a superuser. The caller's path has to come back in the same
//! round trip, so it is parked inside the safe one, as the name of a schema that cannot exist.

use super::facts::ServerFacts;
use crate::error::{Error, Kind, Result};
use crate::sql::names::quote_text;
use postgres::SimpleQueryRow;
use serde::de::DeserializeOwned;

/// In a lookup's SQL, the oids of the relations that were named for it; 0 for one that does not exist.
const RELATIONS: &str = "$relations";
const PARKED_RELATIONS: &str = "string_to_array(split_part(current_setting('search_path'), '_', 5), 'x')::oid[]";
const RESTORE_PATH: &str = "\
    SELECT set_config('search_path', \
        convert_from(decode(split_part(current_setting('search_path'), '_', 4), 'hex'), 'SQL_ASCII'), true);";
const SEARCH_PATH: &str = "SELECT pg_catalog.unnest(pg_catalog.current_schemas(true)) AS searched_schema";

#[derive(Clone, Default)]
pub struct Batch(Vec<BatchItem>);

#[derive(Clone)]
enum BatchItem {
    /// It runs under the caller's search path, so it must qualify every name.
    Command(String),
    Lookup(Lookup),
}

/// A catalog query. It runs under the safe search path, and gives each row as JSON.
#[derive(Clone)]
struct Lookup {
    label: &'static str,
    sql: String,
    quoted_params: Vec<String>,
    /// The names that `$relations` stands for.
    relations: Vec<String>,
    is_cursor: bool,
    least_version: u32,
}

/// A batch's rows. Each is found by the name of its first column, which for a lookup is its label.
#[derive(Default)]
pub struct Answers(Vec<SimpleQueryRow>);

impl Batch {
    pub fn of(command: impl Into<String>) -> Self {
        Self(vec![BatchItem::Command(command.into())])
    }

    pub fn command(&mut self, sql: impl Into<String>) {
        self.0.push(BatchItem::Command(sql.into()));
    }

    /// Adds a catalog query, in which `$1` to `$9` stand for `params`.
    pub fn look_up(&mut self, label: &'static str, sql: &str, params: &[&str]) {
        self.0.push(BatchItem::Lookup(Lookup::new(label, sql, params)));
    }

    /// Like `look_up`, but an older server is not asked, and so gives no rows.
    pub fn look_up_since(&mut self, least_version: u32, label: &'static str, sql: &str, params: &[&str]) {
        self.0.push(BatchItem::Lookup(Lookup { least_version, ..Lookup::new(label, sql, params) }));
    }

    /// Adds a catalog query about `$relations`. Their names are read as the caller's SQL would read them.
    pub fn look_up_about(&mut self, relations: Vec<String>, label: &'static str, sql: &str, params: &[&str]) {
        self.0.push(BatchItem::Lookup(Lookup { relations, ..Lookup::new(label, sql, params) }));
    }

    /// Makes the array of oids that `sql` selects the `$relations` of the lookups that follow directly. Its one row
    /// has them as `oids`. NULL chooses none.
    pub fn choose_relations(&mut self, label: &'static str, sql: &str, params: &[&str]) {
        let path = "regexp_replace(current_setting('search_path'), '[0-9x]*$', array_to_string(oids, 'x'))";
        let chosen = format!("(SELECT COALESCE(({sql}\n), '{{}}') AS oids OFFSET 0) chosen");
        let sql = format!("SELECT oids::int8[] FROM {chosen} WHERE set_config('search_path', {path}, true) <> ''");
        self.look_up(label, &sql, params);
    }

    /// Adds a catalog query that sees the catalog as it is now, but runs only if it is fetched.
    pub fn declare(&mut self, label: &'static str, sql: &str, params: &[&str]) {
        self.0.push(BatchItem::Lookup(Lookup { is_cursor: true, ..Lookup::new(label, sql, params) }));
    }

    pub fn fetch(&mut self, label: &'static str) {
        self.command(format!("FETCH ALL FROM mcp_{label}"));
    }

    /// Asks for `Answers::search_path`, once however often it is called. The question goes first, where it does not
    /// make the lookups give up the safe path.
    pub fn ask_search_path(&mut self) {
        if !matches!(self.0.first(), Some(BatchItem::Command(sql)) if sql == SEARCH_PATH) {
            self.0.insert(0, BatchItem::Command(SEARCH_PATH.to_owned()));
        }
    }

    pub fn append(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// The text to send. It starts and ends under the caller's search path.
    pub(super) fn sql(&self, facts: &ServerFacts) -> String {
        let mut whole = String::new();
        let mut path_is_hidden = false;
        for item in &self.0 {
            let needs_callers_path = match item {
                BatchItem::Command(_) => true,
                BatchItem::Lookup(lookup) if facts.version < lookup.least_version => continue,
                BatchItem::Lookup(lookup) => !lookup.relations.is_empty(),
            };
            if needs_callers_path && path_is_hidden {
                whole += RESTORE_PATH;
                path_is_hidden = false;
            }
            match item {
                BatchItem::Command(sql) => whole += sql,
                BatchItem::Lookup(lookup) => {
                    if !path_is_hidden {
                        whole += &hide_path(&lookup.relations);
                        path_is_hidden = true;
                    }
                    whole += &lookup.sql(facts);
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

impl Lookup {
    fn new(label: &'static str, sql: &str, params: &[&str]) -> Self {
        let quoted_params = params.iter().map(|param| quote_text(param)).collect();
        Self { label, sql: sql.to_owned(), quoted_params, relations: Vec::new(), is_cursor: false, least_version: 0 }
    }

    fn sql(&self, facts: &ServerFacts) -> String {
        let query = for_version(&self.sql, facts.version).replace(RELATIONS, PARKED_RELATIONS);
        let query = with_params(&query, &self.quoted_params);
        let select = format!("SELECT {} AS {} FROM ({query}\n) r", row_as_json(facts), self.label);
        if self.is_cursor { format!("DECLARE mcp_{} NO SCROLL CURSOR FOR {select}", self.label) } else { select }
    }
}

impl Answers {
    pub(super) fn new(rows: Vec<SimpleQueryRow>) -> Self {
        Self(rows)
    }

    /// A lookup's rows.
    pub fn rows<T: DeserializeOwned>(&self, label: &str) -> Result<Vec<T>> {
        self.each_row(label).collect()
    }

    /// Like `rows`, but it decodes one at a time, for a caller that need not hold them all.
    pub fn each_row<T: DeserializeOwned>(&self, label: &str) -> impl Iterator<Item = Result<T>> {
        self.labelled(label).map(|row| decode_row(row.get(0).unwrap_or_default()))
    }

    /// The row of a lookup that is about one object.
    pub fn row<T: DeserializeOwned>(&self, label: &str) -> Result<T> {
        self.rows(label)?.pop().ok_or_else(Error::vanished)
    }

    /// The first field of the first row with this label.
    pub(super) fn text(&self, label: &str) -> Option<&str> {
        self.labelled(label).next()?.get(0)
    }

    /// Every field of the rows with this label. NULL reads as empty.
    pub fn texts(&self, label: &str) -> Vec<String> {
        let mut texts = Vec::new();
        for row in self.labelled(label) {
            texts.extend((0..row.len()).map(|index| row.get(index).unwrap_or_default().to_owned()));
        }
        texts
    }

    /// The schemas that the caller's statements search, in order, with the system's. See `Batch::ask_search_path`.
    pub fn search_path(&self) -> Vec<String> {
        self.texts("searched_schema")
    }

    fn labelled(&self, label: &str) -> impl Iterator<Item = &SimpleQueryRow> {
        self.0.iter().filter(move |row| row.columns().first().is_some_and(|first| first.name() == label))
    }
}

pub(super) fn decode_row<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| {
        Error::new(Kind::Sql, format!("This server's catalog has an unexpected shape: {error}"))
            .hint("Query the catalog with pg_query instead.")
    })
}

/// SQL that sets the path to `pg_catalog,pg_temp,pg_HEX_1x2x3`: the caller's in hexadecimal, and the relations' oids.
fn hide_path(relations: &[String]) -> String {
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
fn row_as_json(facts: &ServerFacts) -> &'static str {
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

/// Puts the values in place of `$1` to `$9`. It makes one pass, so that a `$2` inside the first value stays text.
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
