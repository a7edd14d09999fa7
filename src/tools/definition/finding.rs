//! Finds the object of any kind that a name means.

use crate::catalog::objects::{CatalogObject, ObjectName, function_with_signature};
use crate::db::{Answers, Batch, Transaction};
use crate::error::{Error, Result};
use crate::sql::names::parse_name;
use crate::tools::shared::names::{Candidate, nearest_in, not_found, readings};

/// The words that may stand before a name, and the kinds that each then means.
const KINDS: &[(&str, &[&str])] = &[
    ("table", &["table", "foreign table"]),
    ("partition", &["table", "foreign table"]),
    ("foreign table", &["foreign table"]),
    ("view", &["view", "materialized view"]),
    ("materialized view", &["materialized view"]),
    ("index", &["index"]),
    ("sequence", &["sequence"]),
    ("type", &["type", "domain"]),
    ("domain", &["domain"]),
    ("function", &["function", "procedure", "aggregate"]),
    ("procedure", &["procedure"]),
    ("aggregate", &["aggregate"]),
    ("column", &["column"]),
    ("trigger", &["trigger"]),
];

pub struct WantedObject<'a> {
    text: &'a str,
    /// The most literal first.
    readings: Vec<NameReading<'a>>,
}

struct NameReading<'a> {
    /// Empty for any kind.
    kinds: &'static [&'static str],
    parts: Vec<String>,
    /// A function's name and arguments, as they were written.
    signature: Option<&'a str>,
}

pub struct FoundObjects {
    /// One object, or the overloads of a function.
    pub objects: Vec<CatalogObject>,
    /// What else the name could have meant, each as a name that means only that.
    pub namesakes: Vec<String>,
}

impl<'a> WantedObject<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut wanted = Self { text, readings: Vec::new() };
        wanted.read(&[], text);
        for (word, kinds) in KINDS {
            if let Some((start, rest)) = text.split_at_checked(word.len())
                && start.eq_ignore_ascii_case(word)
                && rest.starts_with(' ')
            {
                wanted.read(kinds, rest.trim());
            }
        }
        wanted
    }

    fn read(&mut self, kinds: &'static [&'static str], text: &'a str) {
        let mut add = |name: &str, signature| {
            let exact_parts = name.splitn(4, '.').map(str::to_owned).collect();
            let mut all = readings(None, name);
            all.insert(all.len() - usize::from(parse_name(name).is_some()), exact_parts);
            self.readings.extend(all.into_iter().map(|parts| NameReading { kinds, parts, signature }));
        };
        add(text, None);
        if let Some((name, table)) = text.split_once(" on ").or_else(|| text.split_once(" ON ")) {
            add(&format!("{table}.{name}"), None);
        }
        if let Some((name, _)) = split_signature(text) {
            add(name, Some(text));
        }
    }

    pub fn ask(&self, batch: &mut Batch) {
        let last_two = self.readings.iter().flat_map(|reading| reading.parts.iter().rev().take(2));
        CatalogObject::ask(batch, last_two.map(String::as_str));
    }

    pub fn find(&self, transaction: &mut Transaction, answers: &Answers) -> Result<FoundObjects> {
        let (all, path) = (CatalogObject::read(answers)?, answers.search_path());
        for reading in &self.readings {
            let mut matching = matches(&all, &reading.parts, &path, transaction.database());
            matching.retain(|it| reading.kinds.is_empty() || reading.kinds.contains(&it.kind.as_str()));
            matching.retain(|it| reading.signature.is_none() || it.is_function());
            let Some(&first) = matching.first() else { continue };
            if let Some(signature) = reading.signature {
                let function = self.overload(transaction, signature, &matching)?;
                return Ok(FoundObjects { objects: vec![function.clone()], namesakes: Vec::new() });
            }
            let is_overload = |it: &CatalogObject| first.is_function() && it.is_function() && it.schema == first.schema;
            let (meant, others): (Vec<&CatalogObject>, _) =
                matching.into_iter().partition(|it| std::ptr::eq(*it, first) || is_overload(it));
            let mut namesakes: Vec<String> = others.iter().map(|it| format!("{} {}", it.kind, it.sql_name())).collect();
            namesakes.dedup();
            return Ok(FoundObjects { objects: meant.into_iter().cloned().collect(), namesakes });
        }
        Err(self.unknown(transaction, &all, &path)?)
    }

    fn overload<'o>(
        &self,
        transaction: &mut Transaction,
        signature: &str,
        all: &[&'o CatalogObject],
    ) -> Result<&'o CatalogObject> {
        let squeezed = |text: &str| text.trim().replace(", ", ",");
        let arguments = split_signature(signature).map(|(_, arguments)| squeezed(arguments));
        if let Some(function) = all.iter().find(|it| it.signatures.iter().any(|it| Some(squeezed(it)) == arguments)) {
            return Ok(function);
        }
        let oid = function_with_signature(transaction, signature)?;
        all.iter().copied().find(|function| Some(function.oid) == oid).ok_or_else(|| {
            let overloads = all.iter().map(|it| format!("{}({})", it.sql_name(), it.signatures[0])).collect();
            not_found("function", self.text, overloads, "Leave out the arguments to get every overload.")
        })
    }

    /// If all but the last part names a table, the suggestions are its columns and triggers.
    fn unknown(&self, transaction: &mut Transaction, all: &[CatalogObject], path: &[String]) -> Result<Error> {
        let mut last_part = self.text;
        let (mut schema, mut table) = (None, None);
        for (name, before) in self.readings.iter().filter_map(|reading| reading.parts.split_last()) {
            let mut found = matches(all, before, path, transaction.database());
            found.retain(|it| it.kind.ends_with("table") || it.kind.ends_with("view"));
            (last_part, schema, table) =
                (name, before.last().map(String::as_str), found.first().map(|table| table.oid));
            if table.is_some() {
                break;
            }
        }
        let names = ObjectName::load(transaction, table)?;
        let candidates = names.iter().map(|it| Candidate {
            schema: &it.schema,
            name: &it.name,
            visible: path.contains(&it.schema),
            shown: it.sql_name(),
        });
        let near = nearest_in(schema.filter(|_| table.is_none()), last_part, candidates.collect());
        Ok(match table {
            Some(_) => not_found("column or trigger", self.text, near, "pg_describe_table lists them."),
            None => not_found("object", self.text, near, "pg_schema with search finds tables, columns and functions."),
        })
    }
}

/// `name(arguments)`. A quoted name may hold a parenthesis.
fn split_signature(text: &str) -> Option<(&str, &str)> {
    let text = text.strip_suffix(')')?;
    let (open, _) = text.match_indices('(').take(64).find(|(at, _)| text[..*at].matches('"').count() % 2 == 0)?;
    Some((text[..open].trim(), &text[open + 1..]))
}

/// The objects with this dotted name, the likeliest first. Only a trigger is found without its table.
fn matches<'o>(all: &'o [CatalogObject], parts: &[String], path: &[String], database: &str) -> Vec<&'o CatalogObject> {
    let Some((name, before)) = parts.split_last() else { return Vec::new() };
    let mut ranked = Vec::new();
    for object in all.iter().filter(|object| object.wanted == *name) {
        let on_path = path.iter().position(|schema| *schema == object.schema);
        let is_in = |qualifiers: &[String]| match qualifiers {
            [] => on_path.is_some(),
            [schema] => *schema == object.schema,
            [first, schema] => first == database && *schema == object.schema,
            _ => false,
        };
        let is_in_table = before.split_last().is_some_and(|(table, rest)| object.scope() == Some(table) && is_in(rest));
        if is_in_table || object.kind != "column" && is_in(before) {
            // The system has a function or type for many an everyday word, such as `name` and `position`.
            let is_built_in = object.schema == "pg_catalog" && object.kind != "table" && object.kind != "view";
            ranked.push(((is_built_in, object.scope().is_some(), on_path), object));
        }
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, object)| object).collect()
}
