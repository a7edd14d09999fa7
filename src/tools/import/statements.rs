//! The SQL of an import. COPY goes straight to the table where it can. Otherwise it fills a temporary one, from which an
//! INSERT takes the rows.

use super::destination::Destination;
use crate::error::{Error, Result};
use crate::sql::command::Verb;
use crate::sql::names::{quote_list, quote_name, quote_text};
use crate::write::Step;

pub const STAGE: &str = "mcp_import";

/// Each row of a search takes a subtransaction.
const MOST_ROWS_SEARCHED: u64 = 100_000;

#[derive(PartialEq)]
pub enum OnConflict {
    Error,
    Skip,
    /// With the key that finds the row.
    Update(Vec<String>),
}

impl OnConflict {
    pub fn of(given: Option<&str>, destination: &Destination) -> Result<Self> {
        match given {
            Some("skip") => Ok(Self::Skip),
            Some("update") if !destination.is_new && destination.table.keys.is_empty() => {
                Err(Error::arguments(format!(
                    "{} has no primary or unique key to update by. A deferrable one cannot serve",
                    destination.name
                ))
                .hint("Load the rows into a new table with create, and UPDATE from that."))
            }
            Some("update") if !destination.is_new => {
                let is_loaded = |name: &String| destination.loaded().any(|column| column.name == *name);
                let key = destination.table.keys.iter().find(|key| key.iter().all(is_loaded));
                key.cloned().map(Self::Update).ok_or_else(|| {
                    Error::arguments(format!(
                        "The rows hold no primary or unique key of {} to update by",
                        destination.name
                    ))
                    .with("keys", destination.table.keys.clone())
                    .hint("Load all the columns of a key, or pass another on_conflict.")
                })
            }
            _ => Ok(Self::Error),
        }
    }
}

pub fn is_copy(step: &Step) -> bool {
    step.command().verb == Verb::Copy
}

pub fn column_definitions(destination: &Destination) -> Vec<String> {
    destination.loaded().map(|column| format!("{} {}", quote_name(&column.name), column.type_name)).collect()
}

pub fn direct(destination: &Destination) -> Vec<String> {
    let copy = format!("COPY {} ({}) FROM STDIN", destination.name, column_list(destination));
    creation(destination).into_iter().chain([copy]).collect()
}

/// `last` moves the rows on.
pub fn staged(destination: &Destination, last: String) -> Vec<String> {
    let columns: Vec<String> = destination
        .loaded()
        .enumerate()
        .map(|(at, column)| format!("{} {}", staged_name(at), column.type_name))
        .collect();
    let stage = format!("CREATE TEMPORARY TABLE {STAGE} ({}) ON COMMIT DROP", columns.join(", "));
    creation(destination).into_iter().chain([stage, format!("COPY pg_temp.{STAGE} FROM STDIN"), last]).collect()
}

/// The stage's columns have numbers for names, so that no mask takes them for the table's.
pub fn staged_name(at: usize) -> String {
    format!("c{}", at + 1)
}

pub fn insert(destination: &Destination, on_conflict: &OnConflict) -> String {
    insert_from(destination, on_conflict, &format!("pg_temp.{STAGE}"))
}

/// A block that inserts the rows one by one, and raises the number of the first that fails with `sqlstate`. With a
/// `detail_hash`, the error must also have that detail, since a row may refer to one that comes after it.
pub fn search(
    destination: &Destination,
    on_conflict: &OnConflict,
    sqlstate: &str,
    detail_hash: Option<&str>,
) -> String {
    let insert = insert_from(destination, on_conflict, "(SELECT (mcp_row).*)");
    let has_detail = detail_hash.map_or("true".to_owned(), |hash| {
        format!("pg_catalog.encode(pg_catalog.sha256(pg_catalog.convert_to(mcp_detail, 'UTF8')), 'hex') = '{hash}'")
    });
    let body = format!(
        "DECLARE mcp_row pg_temp.{STAGE}; mcp_number bigint := 0; mcp_detail text; BEGIN SET CONSTRAINTS ALL IMMEDIATE; \
         FOR mcp_row IN SELECT * FROM pg_temp.{STAGE} LIMIT {MOST_ROWS_SEARCHED} LOOP mcp_number := mcp_number + 1; \
         BEGIN {insert}; EXCEPTION WHEN OTHERS THEN GET STACKED DIAGNOSTICS mcp_detail = PG_EXCEPTION_DETAIL; \
         IF SQLSTATE = {} AND {has_detail} THEN RAISE '%', mcp_number; END IF; END; END LOOP; RAISE 'none'; END",
        quote_text(sqlstate)
    );
    format!("DO {}", quote_text(&body))
}

/// A block that raises the number of the first row whose key an earlier one has. Such a row does not fail on its own.
pub fn search_repeated(destination: &Destination, key: &[String]) -> String {
    let keyed = destination.loaded().enumerate().filter(|(_, column)| key.contains(&column.name));
    let key = keyed.map(|(at, _)| staged_name(at)).collect::<Vec<_>>().join(", ");
    // A key with a NULL comes last, since it conflicts only under NULLS NOT DISTINCT.
    format!(
        "DO $$BEGIN RAISE '%', (SELECT number FROM (SELECT number, ROW({key}) IS NOT NULL AS is_whole, \
         pg_catalog.row_number() OVER (PARTITION BY {key} ORDER BY number) AS nth \
         FROM (SELECT {key}, pg_catalog.row_number() OVER () AS number FROM pg_temp.{STAGE}) numbered) counted \
         WHERE nth = 2 ORDER BY is_whole DESC, number LIMIT 1); END$$"
    )
}

fn creation(destination: &Destination) -> Option<String> {
    let columns = column_definitions(destination).join(", ");
    destination.is_new.then(|| format!("CREATE TABLE {} ({columns})", destination.name))
}

fn column_list(destination: &Destination) -> String {
    quote_list(&destination.loaded().map(|column| &column.name).collect::<Vec<_>>())
}

fn insert_from(destination: &Destination, on_conflict: &OnConflict, rows: &str) -> String {
    // As COPY does.
    let overriding = if destination.loaded().any(|it| it.is_always_identity) { " OVERRIDING SYSTEM VALUE" } else { "" };
    let conflict = match on_conflict {
        OnConflict::Error => String::new(),
        OnConflict::Skip => " ON CONFLICT DO NOTHING".to_owned(),
        OnConflict::Update(key) => format!(" ON CONFLICT ({}) {}", quote_list(key), update(destination, key)),
    };
    let (mut names, mut values) = (column_list(destination), "given.*".to_owned());
    if let OnConflict::Update(key) = on_conflict {
        // NOT NULL is checked before the conflict is found, so a row that exists lends the values that were not given.
        let loaded: Vec<&String> = destination.loaded().map(|column| &column.name).collect();
        let keyed = loaded.iter().enumerate().filter(|(_, name)| key.contains(name));
        let same: Vec<String> =
            keyed.map(|(at, name)| format!("kept.{} = given.{}", quote_name(name), staged_name(at))).collect();
        for column in destination.table.columns.iter().filter(|it| it.is_required && !loaded.contains(&&it.name)) {
            let name = quote_name(&column.name);
            names += &format!(", {name}");
            values += &format!(", (SELECT kept.{name} FROM {} kept WHERE {})", destination.name, same.join(" AND "));
        }
    }
    format!(
        "INSERT INTO {} AS stored ({names}){overriding} SELECT {values} FROM {rows} given{conflict}",
        destination.name
    )
}

/// A row that is the same already is left alone. It is compared as text, since not every type has an equality.
fn update(destination: &Destination, key: &[String]) -> String {
    let others = destination.loaded().filter(|column| !key.contains(&column.name) && !column.is_always_identity);
    let names: Vec<String> = others.map(|column| quote_name(&column.name)).collect();
    if names.is_empty() {
        return "DO NOTHING".to_owned();
    }
    let each = |write: fn(&String) -> String| names.iter().map(write).collect::<Vec<_>>().join(", ");
    format!(
        "DO UPDATE SET {} WHERE ROW({})::text <> ROW({})::text",
        each(|name| format!("{name} = excluded.{name}")),
        each(|name| format!("stored.{name}")),
        each(|name| format!("excluded.{name}"))
    )
}
