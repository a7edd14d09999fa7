//! The table that is loaded, and the column that each header goes to.

use super::Call;
use super::source::Source;
use crate::analysis::words;
use crate::catalog::loading::{self, LoadedColumn, LoadedTable};
use crate::db::Session;
use crate::error::{Error, Result};
use crate::input::{Kind, loose_name};
use crate::rows::cut;
use crate::secrets::recognition::columns::sensitivity;
use crate::secrets::{self, ColumnName, Sensitivity};
use crate::sql::names::{parse_name, qualified};
use crate::tools::shared::names;
use crate::write::judge::{Concern, Loss};

const MOST_NAMES: usize = 8;

pub struct Destination {
    schema: String,
    pub bare_name: String,
    /// As SQL.
    pub name: String,
    pub is_new: bool,
    pub table: LoadedTable,
    /// One for each header. None if it is left out.
    matches: Vec<Option<Match>>,
    pub notes: Vec<String>,
}

struct Match {
    header: String,
    column: LoadedColumn,
    kind: Kind,
    sensitivity: Sensitivity,
}

impl Destination {
    pub fn find(call: &Call, session: &mut Session) -> Result<Self> {
        let (given, is_new) = (call.arguments.text("table").unwrap_or_default().trim(), call.arguments.flag("create"));
        let transaction = &mut session.read()?;
        let (schema, bare_name, table) = if is_new {
            match parse_name(given).unwrap_or_else(|| vec![given.to_owned()]).as_slice() {
                [schema, name] => (schema.clone(), name.clone(), LoadedTable::default()),
                [name] => {
                    let missing = || Error::arguments("The search path has no schema. Give table as schema.name.");
                    (loading::creation_schema(transaction)?.ok_or_else(missing)?, name.clone(), LoadedTable::default())
                }
                _ => return Err(Error::arguments("table must be a name, or schema.name.")),
            }
        } else {
            let found = names::table(transaction, None, given).map_err(|error| match error.kind {
                crate::error::Kind::NotFound => error.hint("Correct the name, or pass create: true to make the table."),
                _ => error,
            })?;
            (found.schema, found.name, loading::table(transaction, found.oid)?)
        };
        let name = qualified(&schema, &bare_name);
        Ok(Self { schema, bare_name, name, is_new, table, matches: Vec::new(), notes: Vec::new() })
    }

    pub fn likely_headers(&self, call: &Call) -> Vec<String> {
        let mapped = call.arguments.pairs("columns").into_iter().map(|(header, _)| header.to_owned());
        self.table.columns.iter().map(|column| column.name.clone()).chain(mapped).collect()
    }

    pub fn match_columns(&mut self, call: &Call, session: &mut Session, source: &Source) -> Result<()> {
        let headers = source.headers();
        let mut wanted: Vec<Option<&str>> = vec![None; headers.len()];
        for (header, column) in call.arguments.pairs("columns") {
            let at = position(&headers, header).ok_or_else(|| {
                let nearest = words::nearest(header, headers.iter().map(|it| (it.as_str(), it.clone())));
                names::not_found("header", header, nearest, "In columns, the header comes first: header=column.")
            })?;
            wanted[at] = Some(column);
        }
        self.matches = match self.is_new {
            true => self.new_columns(call, &headers, &wanted, source.new_types(session)?, source),
            false => self.old_columns(session, &headers, &wanted, source)?,
        };
        let matches: Vec<&Match> = self.matches.iter().flatten().collect();
        for (at, one) in matches.iter().enumerate() {
            if let Some(other) = matches[..at].iter().find(|other| other.column.name == one.column.name) {
                let (first, second) = (cut(&other.header, 64), cut(&one.header, 64));
                let message = format!("Both {first} and {second} would go to the column {}", cut(&one.column.name, 64));
                return Err(Error::arguments(message).hint("Rename one, or map it with columns."));
            }
        }
        if matches.is_empty() { Err(Error::arguments("No column is left to load.")) } else { Ok(()) }
    }

    fn new_columns(
        &self,
        call: &Call,
        headers: &[String],
        wanted: &[Option<&str>],
        types: Vec<(String, Kind)>,
        source: &Source,
    ) -> Vec<Option<Match>> {
        let mut matches = Vec::new();
        for (at, (header, (type_name, kind))) in headers.iter().zip(types).enumerate() {
            let name = match (wanted[at], source) {
                (Some(name), _) => name.to_owned(),
                (None, Source::Query(_)) => header.clone(),
                (None, Source::File(..)) => plain_name(header).unwrap_or_else(|| format!("column_{}", at + 1)),
            };
            let is_text_like = ["text", "character varying", "bpchar", "bytea"].contains(&type_name.as_str());
            let place = ColumnName { schema: &self.schema, table: &self.bare_name, column: &name, is_text_like };
            let sensitivity = sensitivity(&call.config.masks, place);
            let column = LoadedColumn { name, type_name, ..LoadedColumn::default() };
            matches.push((!column.name.is_empty()).then(|| Match {
                header: header.clone(),
                column,
                kind,
                sensitivity,
            }));
        }
        matches
    }

    fn old_columns(
        &mut self,
        session: &mut Session,
        headers: &[String],
        wanted: &[Option<&str>],
        source: &Source,
    ) -> Result<Vec<Option<Match>>> {
        let mut marked = Vec::new();
        if source.sensitivities().iter().any(|it| *it != Sensitivity::Plain) {
            marked.extend(
                secrets::marked(&mut session.read()?, &self.schema, &self.bare_name)?
                    .into_iter()
                    .flat_map(|it| it.columns),
            );
        }
        let column_names: Vec<String> = self.table.columns.iter().map(|column| column.name.clone()).collect();
        let (mut matches, mut unknown) = (Vec::new(), Vec::new());
        for (header, wanted) in headers.iter().zip(wanted) {
            let name = wanted.unwrap_or(header);
            let column = position(&column_names, name).map(|at| &self.table.columns[at]);
            match column {
                None if *wanted != Some("") => unknown.push(name),
                Some(column) if column.is_generated => {
                    self.notes.push(format!("{} is generated, so it was left out.", column.name))
                }
                _ => {}
            }
            matches.push(column.filter(|column| !column.is_generated).map(|column| Match {
                header: header.clone(),
                column: column.clone(),
                kind: kind_of(&column.base_type),
                sensitivity:
                    marked.iter().find(|it| it.name == column.name).map(|it| it.sensitivity).unwrap_or_default(),
            }));
        }
        if unknown.is_empty() {
            return Ok(matches);
        }
        let is_free = |name: &&String| !matches.iter().flatten().any(|it: &Match| it.column.name == **name);
        let free: Vec<&String> = column_names.iter().filter(is_free).collect();
        let mut nearest: Vec<String> = Vec::new();
        for name in unknown.iter().take(MOST_NAMES) {
            nearest.extend(words::nearest(name, free.iter().map(|it| (it.as_str(), (*it).clone()))));
        }
        // A header may be in another language, or use another word.
        nearest.extend(free.into_iter().cloned());
        let mut seen = std::collections::HashSet::new();
        nearest.retain(|name| seen.insert(name.clone()));
        nearest.truncate(3 * MOST_NAMES);
        let listed: Vec<String> =
            unknown.iter().take(MOST_NAMES).map(|name| format!("\"{}\"", cut(name, 64))).collect();
        let more = if unknown.len() > MOST_NAMES {
            format!(" and {} more", unknown.len() - MOST_NAMES)
        } else {
            String::new()
        };
        Err(Error::arguments(format!(
            "{} has no column for {}{more}. Nothing was loaded",
            self.name,
            listed.join(", ")
        ))
        .with("nearest", nearest)
        .hint("Pass columns: [\"header=column\"], or [\"header=\"] to leave one out."))
    }

    pub fn loaded(&self) -> impl Iterator<Item = &LoadedColumn> {
        self.matches.iter().flatten().map(|it| &it.column)
    }

    pub fn loaded_headers(&self) -> impl Iterator<Item = &str> {
        self.matches.iter().flatten().map(|it| it.header.as_str())
    }

    pub fn kinds(&self) -> Vec<Option<Kind>> {
        self.matches.iter().map(|it| it.as_ref().map(|it| it.kind)).collect()
    }

    /// Reasons to ask, and the columns that would show what the source masks.
    pub fn exposures(&self, source: &Source) -> (Vec<Concern>, Vec<String>) {
        let (mut concerns, mut columns) = (Vec::new(), Vec::new());
        for (found, sensitivity) in self.matches.iter().zip(source.sensitivities()) {
            if let Some(Match { header, column, .. }) = found.as_ref().filter(|it| it.sensitivity < *sensitivity) {
                let place = format!("{}.{}", self.name, column.name);
                concerns.push(Concern::new(Loss::ExposeSecret, &place).part(header, header.clone()));
                columns.push(column.name.clone());
            }
        }
        if !columns.is_empty() {
            columns.extend(self.table.columns.iter().filter(|it| it.is_generated).map(|it| it.name.clone()));
        }
        (concerns, columns)
    }
}

/// The exact name, or else the only one that differs from it in case, spacing and punctuation alone.
fn position(names: &[String], wanted: &str) -> Option<usize> {
    let loose = loose_name(wanted);
    let mut alike = (0..names.len()).filter(|at| !loose.is_empty() && loose_name(&names[*at]) == loose);
    names.iter().position(|name| name == wanted).or_else(|| alike.next().filter(|_| alike.next().is_none()))
}

/// "Order Date" as `order_date`, which SQL can name without quotes.
fn plain_name(header: &str) -> Option<String> {
    let lower = header.to_lowercase();
    let words: Vec<&str> = lower.split(|it: char| !it.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    (!words.is_empty()).then(|| words.join("_"))
}

fn kind_of(base_type: &str) -> Kind {
    match base_type {
        "text" | "varchar" | "bpchar" | "citext" | "name" => Kind::Text,
        "int2" | "int4" | "int8" => Kind::Integer,
        "numeric" | "float4" | "float8" => Kind::Number,
        "bool" => Kind::Boolean,
        "date" => Kind::Date,
        "timestamp" => Kind::Timestamp,
        "timestamptz" => Kind::Timestamptz,
        "json" | "jsonb" => Kind::Json,
        "" => Kind::Array,
        _ => Kind::Other,
    }
}
