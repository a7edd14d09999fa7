//! Finds the row that made an import fail.

use super::statements::OnConflict;
use super::{Call, Import, statements};
use crate::db::Session;
use crate::error::Error;
use crate::journal::Journal;
use crate::tools::shared::writing;
use crate::write::record::Ending;
use crate::write::{self, Surroundings};
use ring::digest::{SHA256, digest};
use serde_json::{Map, Value};

/// The classes of errors that one row can cause: in data, constraints, a view's check, sizes, triggers and policies.
/// The last two are how `tsvector` and PostGIS refuse a value.
const ABOUT_A_ROW: [&str; 9] = ["21", "22", "23", "44", "54", "P0", "42501", "42601", "XX000"];

/// The members that say where the row is. It also words the error for a caller who wrote no SQL.
pub fn place(import: &Import, call: &Call, session: &mut Session, error: &mut Error) -> Map<String, Value> {
    let sqlstate = error.sqlstate().unwrap_or_default().to_owned();
    let mut place = Map::new();
    if error.fields.contains_key("in") {
        return place;
    }
    error.fields.shift_remove("position");
    // The context ends with COPY's own line. Those before it name the triggers.
    let context =
        error.fields.shift_remove("context").and_then(|it| it.as_str().map(str::to_owned)).unwrap_or_default();
    let (triggers, copy) = match context.starts_with("COPY ") {
        true => ("", context.as_str()),
        false => context.split_at(context.find("\nCOPY ").unwrap_or(context.len())),
    };
    if !triggers.is_empty() {
        error.fields.insert("context".into(), triggers.into());
    }
    let mut row = None;
    // A trigger's subquery can fail with the same code.
    let repeated_key = match &import.on_conflict {
        OnConflict::Update(key) if sqlstate == "21000" && triggers.is_empty() => Some(key.as_slice()),
        _ => None,
    };
    let is_about_row = error.is_raised || ABOUT_A_ROW.iter().any(|class| sqlstate.starts_with(class));
    if let Some((number, header)) = in_context(import, copy).filter(|_| is_about_row) {
        row = Some(number);
        place.extend(header.map(|header| ("column".to_owned(), header.into())));
    } else if let Some(key) = repeated_key {
        row = raised_by(import, call, session, statements::search_repeated(&import.destination, key));
    } else if is_about_row {
        row = search(import, call, session, error);
    }
    place.extend(row.and_then(|row| import.source.place_of(row)));
    let hint = match sqlstate.as_str() {
        "23505" => "Nothing was loaded. Pass on_conflict: skip or update, or correct the row.",
        _ if repeated_key.is_some() => "Nothing was loaded. An earlier row has the same key: leave one of them out.",
        "55000" if import.on_conflict != OnConflict::Error => {
            "Load the rows into a new table with create, and INSERT from that."
        }
        "42P07" => "The table exists. Leave out create, or give another name.",
        _ if row.is_some() && !error.is_raised => "Nothing was loaded. Correct the row.",
        _ => return place,
    };
    place.insert("hint".into(), hint.into());
    place
}

/// In any language the context is "COPY table, line 7, column name", with other words for line and column.
fn in_context<'a>(import: &'a Import, context: &str) -> Option<(u64, Option<&'a str>)> {
    let rest = context.trim_start().strip_prefix("COPY ")?;
    let (rest, is_staged) = match rest.strip_prefix(import.destination.bare_name.as_str()) {
        Some(after) if !rest.starts_with(statements::STAGE) => (after, false),
        _ => (rest.strip_prefix(statements::STAGE)?, true),
    };
    let rest = rest.trim_start_matches(|it: char| !it.is_ascii_digit());
    let (digits, rest) = rest.split_at(rest.find(|it: char| !it.is_ascii_digit()).unwrap_or(rest.len()));
    let columns = import.destination.loaded().zip(import.destination.loaded_headers()).enumerate();
    let is_named = |at: usize, name: &str| {
        rest.ends_with(&format!(" {}", if is_staged { statements::staged_name(at) } else { name.to_owned() }))
    };
    let named =
        columns.filter(|(at, (column, _))| is_named(*at, &column.name)).max_by_key(|(_, (it, _))| it.name.len());
    Some((digits.parse().ok()?, named.map(|(_, (_, header))| header)))
}

/// An INSERT, a foreign key and a late trigger name no row. So the rows are tried again, one by one, in a dry run.
fn search(import: &Import, call: &Call, session: &mut Session, error: &Error) -> Option<u64> {
    let sqlstate = error.sqlstate()?;
    // Other details hold the whole row, with defaults that differ from one try to the next. It is hashed because the
    // statement may reach the server's statistics.
    let detail = error.fields.get("detail").and_then(Value::as_str).filter(|_| sqlstate == "23503");
    let hash = detail.map(|text| digest(&SHA256, text.as_bytes()));
    let hash: Option<String> = hash.map(|hash| hash.as_ref().iter().map(|byte| format!("{byte:02x}")).collect());
    let block = statements::search(&import.destination, &import.on_conflict, sqlstate, hash.as_deref());
    raised_by(import, call, session, block)
}

/// The number that `block` raises, in a dry run with the rows staged.
fn raised_by(import: &Import, call: &Call, session: &mut Session, block: String) -> Option<u64> {
    let mut request = import.request(call, &statements::staged(&import.destination, block)).ok()?;
    request.is_dry = true;
    let surroundings = Surroundings { journal: &Journal::default(), ..writing::surroundings(call) };
    let record = write::run(session, &request, &surroundings);
    session.notices().clear();
    match record.ending {
        Ending::Failed(found) if found.is_raised => found.message.parse().ok(),
        _ => None,
    }
}
