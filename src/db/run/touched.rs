//! What the catalog says about the relations that a read has touched. The question travels with the read itself.

use super::batch::{decode_row, for_version};
use super::known::Words;
use super::row::ServerRow;
use crate::db::link::Mode;
use crate::db::{ServerFacts, Transaction};
use crate::error::{Error, Result};
use crate::sql::guard::Statement;
use crate::sql::names::{qualified, quote_name, quote_text, text_array};
use crate::sql::tables::names_table;
use postgres::types::Type;
use serde::Deserialize;
use std::collections::HashSet;

/// Our own locks name what the transaction has read, so the cost does not grow with the catalog. Of the system's
/// tables only pg_authid, pg_user_mapping, pg_subscription, pg_statistic and pg_statistic_ext_data matter.
const LOCKS: &str = "\
    FROM pg_catalog.pg_lock_status() WHERE pid OPERATOR(pg_catalog.=) pg_catalog.pg_backend_pid() \
    AND (relation OPERATOR(pg_catalog.>=) '16384' OR relation OPERATOR(pg_catalog.=) ANY ('{1260,1418,6100,2619,3429}'))";

/// Differs after any change to the relation `c`: its name, schema, columns, parents, definition or row security.
/// A change of parents rewrites the rows of the inherited columns, and a new expression that of its generated column.
const STAMP: &str = "\
    pg_catalog.concat(c.oid, ' ', c.xmin, \
    CASE WHEN c.relhasrules \
    THEN ARRAY(SELECT xmin FROM pg_catalog.pg_rewrite WHERE ev_class OPERATOR(pg_catalog.=) c.oid) END, \
    ' ', c.relnamespace::pg_catalog.regnamespace, \
    ARRAY(SELECT xmin FROM pg_catalog.pg_attribute WHERE attrelid OPERATOR(pg_catalog.=) c.oid), \
    CASE WHEN c.relrowsecurity \
    THEN ARRAY[pg_catalog.row_security_active(c.oid), pg_catalog.pg_table_is_visible(c.oid)] END)";

#[derive(Default)]
pub struct Touched {
    relations: Option<Vec<Relation>>,
}

/// What travels with a read, and the values that it has given so far.
pub(super) struct Question {
    words: Words,
    answer: Answer,
}

enum Answer {
    Stamps(HashSet<String>),
    Full(Touched),
}

impl Question {
    pub fn label(&self) -> &'static str {
        match self.answer {
            Answer::Stamps(_) => "stamps",
            Answer::Full(_) => "touched",
        }
    }

    /// A column and its FROM clause.
    pub fn sql(&self, facts: &ServerFacts) -> String {
        if let Answer::Full(_) = self.answer {
            return Touched::query_about(&locked(), facts);
        }
        let stamp = format!(
            "(SELECT {STAMP} FROM pg_catalog.pg_class c WHERE c.oid OPERATOR(pg_catalog.=) relation \
             AND c.relkind OPERATOR(pg_catalog.=) ANY ('{{r,p,f,v,m}}'))"
        );
        format!("{} {LOCKS}", sendable(&stamp, facts))
    }

    pub fn add(&mut self, value: &[u8]) -> Result<()> {
        match &mut self.answer {
            Answer::Stamps(stamps) => drop(stamps.insert(String::from_utf8_lossy(value).into_owned())),
            Answer::Full(touched) => touched.add(value)?,
        }
        Ok(())
    }
}

#[derive(Clone, Deserialize)]
pub struct Relation {
    pub oid: u32,
    pub schema: String,
    pub name: String,
    pub kind: char,
    pub parents: Vec<u32>,
    /// What a view's definition reads.
    pub sources: Vec<u32>,
    /// A view's definition calls a function that is not built in.
    pub calls_function: bool,
    /// Those in a view's definition, as the server stores them.
    pub constants: Option<String>,
    /// In the order of their numbers.
    pub columns: Vec<RelationColumn>,
    security: Option<RowSecurity>,
    /// For one that was locked.
    pub(super) stamp: Option<String>,
}

#[derive(Clone, Deserialize)]
pub struct RelationColumn {
    pub number: i16,
    pub name: String,
    type_oid: u32,
    type_category: char,
    /// A generated column's expression, as the server stores it.
    pub formula: Option<String>,
    /// Those of a composite type, or of an array or domain of one.
    pub fields: Option<Vec<RelationColumn>>,
}

/// For a table that was read and has row security turned on.
#[derive(Clone, Deserialize)]
struct RowSecurity {
    is_visible: bool,
    policies_bind_us: bool,
    parent_was_read: bool,
    /// For the views on it. None for one that was not read.
    policies_bind_views: Vec<Option<bool>>,
}

/// Whether the owner of the view `v` is exempt from row security. Some servers keep that from ordinary roles.
const OWNER_BYPASSES: &str =
    "(SELECT rolsuper OR rolbypassrls FROM pg_catalog.pg_roles WHERE oid OPERATOR(pg_catalog.=) v.relowner)";

const FORMULA: &str = "\
    CASE WHEN attgenerated OPERATOR(pg_catalog.<>) '' THEN (SELECT adbin::pg_catalog.text FROM pg_catalog.pg_attrdef \
    WHERE adrelid OPERATOR(pg_catalog.=) attrelid AND adnum OPERATOR(pg_catalog.=) attnum) END";

impl Touched {
    pub const LEAST_VERSION: u32 = 90500;

    /// A column and its FROM clause, whose values go to `add`.
    fn query_about(oids: &str, facts: &ServerFacts) -> String {
        let sql = for_version(include_str!("touched.sql"), facts.version).replace("{stamp}", STAMP);
        let sql = sql.replace("{owner_bypasses}", if facts.sees_roles { OWNER_BYPASSES } else { "false" });
        let sql = sql.replace("{formula}", if facts.version >= 120000 { FORMULA } else { "NULL" });
        let source = format!("(WITH RECURSIVE locked AS ({oids}), {sql}\nOFFSET 0) touched WHERE facts IS NOT NULL");
        format!("{} FROM {source}", sendable("facts", facts))
    }

    fn add(&mut self, json: &[u8]) -> Result<()> {
        let mut relation: Relation = decode_row(&String::from_utf8_lossy(json))?;
        relation.columns.sort_by_key(|column| column.number);
        self.relations.get_or_insert_default().push(relation);
        Ok(())
    }

    /// None if the server would not say.
    pub fn relations(&self) -> Option<&[Relation]> {
        self.relations.as_deref()
    }

    /// Some servers keep their locks from ordinary roles, and reads must work there too.
    pub(super) fn is_withheld(error: &Error) -> bool {
        matches!(error.sqlstate(), Some("42501" | "42883"))
            && ["pg_lock_status", "pg_roles", "pg_class", "pg_depend", "pg_rewrite", "pg_inherits", "pg_attrdef"]
                .iter()
                .any(|name| error.message.contains(name))
    }

    /// The tables whose policies applied to the statement.
    pub fn row_security(&self, statement: &Statement) -> Vec<String> {
        let mut names = Vec::new();
        for table in self.relations.iter().flatten().filter(|table| table.policies_applied(statement)) {
            names.push(qualified(&table.schema, &table.name));
        }
        names.sort();
        names
    }
}

impl Relation {
    pub fn is_view(&self) -> bool {
        matches!(self.kind, 'v' | 'm')
    }

    pub(super) fn has_row_security(&self) -> bool {
        self.security.is_some()
    }

    /// A stamp's schema and row security come from the server's caches, which a change can reach in mid-statement.
    pub(super) fn agrees_with_stamp(&self) -> bool {
        let Some((head, _)) = self.stamp.as_ref().and_then(|stamp| stamp.rsplit_once('}')) else { return false };
        let letter = |flag| if flag { 't' } else { 'f' };
        let flags = |it: &RowSecurity| format!("{{{},{}", letter(it.policies_bind_us), letter(it.is_visible));
        let schema = head.splitn(3, ' ').last().unwrap_or_default();
        let spellings = [format!("{}{{", self.schema), format!("\"{}\"{{", self.schema.replace('"', "\"\""))];
        spellings.iter().any(|spelling| schema.starts_with(spelling))
            && self.security.as_ref().is_none_or(|security| head.ends_with(&flags(security)))
    }

    pub fn has_column(&self, name: &str) -> bool {
        self.columns.iter().any(|column| column.name == name)
    }

    fn policies_applied(&self, statement: &Statement) -> bool {
        let Some(security) = &self.security else { return false };
        if security.policies_bind_views.contains(&Some(true)) {
            return true;
        }
        // Through a parent only the parent's policies count, and through a view only the view's owner.
        let has_detour = security.parent_was_read || security.policies_bind_views.contains(&Some(false));
        security.policies_bind_us
            && (!has_detour
                || names_table(statement.text(), &quote_name(&self.schema), &self.name, security.is_visible))
    }
}

impl RelationColumn {
    /// As JSON and hstore do.
    pub fn may_have_members(&self) -> bool {
        self.type_category == 'U'
    }

    /// A domain has its base type's category. That of bytea, json and uuid is U.
    pub fn is_text_like(&self) -> bool {
        let plain_arrays =
            [Type::BOOL_ARRAY, Type::INT2_ARRAY, Type::INT4_ARRAY, Type::INT8_ARRAY, Type::NUMERIC_ARRAY];
        matches!(self.type_category, 'S' | 'U' | 'A') && !plain_arrays.iter().any(|it| it.oid() == self.type_oid)
    }
}

fn locked() -> String {
    format!("SELECT relation {LOCKS}")
}

/// The server would refuse to send a name that is not UTF-8 as text.
fn sendable(text: &str, facts: &ServerFacts) -> String {
    if facts.sql_ascii { format!("pg_catalog.convert_to({text}, 'SQL_ASCII')") } else { text.to_owned() }
}

impl Transaction<'_> {
    /// What a read of this statement should carry. None where the server is too old to answer.
    pub(super) fn question(&mut self, statement: &Statement) -> Option<Question> {
        let words = Words::of(statement.text());
        let is_familiar = self.mode == Mode::Read && self.session.connection().known.is_familiar(&words);
        let answer = if is_familiar { Answer::Stamps(HashSet::new()) } else { Answer::Full(Touched::default()) };
        (self.facts.version >= Touched::LEAST_VERSION).then_some(Question { words, answer })
    }

    /// Takes a round trip only if a stamp is new.
    pub(super) fn conclude(&mut self, question: Question) -> Result<Touched> {
        let touched = match question.answer {
            Answer::Full(touched) => touched,
            Answer::Stamps(stamps) => match self.session.connection().known.recall(&stamps) {
                Some(relations) => return Ok(Touched { relations: Some(relations) }),
                None => self.ask_touched()?,
            },
        };
        // Two changes within one write would leave the same stamp.
        if let (Mode::Read, Some(relations)) = (self.mode, touched.relations()) {
            self.session.connection().known.learn(&question.words, relations);
        }
        Ok(touched)
    }

    /// Asks in a round trip of its own. A statement holds its locks from the moment that it is prepared.
    pub fn ask_touched(&mut self) -> Result<Touched> {
        if self.mode == Mode::Write && !self.facts.sees_locks {
            return Ok(Touched::default());
        }
        match self.ask_about(&locked()) {
            Err(error) if self.mode == Mode::Read && Touched::is_withheld(&error) => {
                self.start_over()?;
                Ok(Touched::default())
            }
            outcome => outcome,
        }
    }

    /// Those with one of these names, in any schema, and all that they are made from.
    pub fn relations_named(&mut self, names: &[String]) -> Result<Vec<Relation>> {
        // The system's views have no recorded sources.
        let sources = names.iter().filter_map(|name| match &**name {
            "pg_shadow" => Some("pg_authid"),
            "pg_user_mappings" => Some("pg_user_mapping"),
            _ => None,
        });
        let names = quote_text(&text_array(names.iter().map(String::as_str).chain(sources)));
        let oids = format!("SELECT oid FROM pg_catalog.pg_class WHERE relname OPERATOR(pg_catalog.=) ANY ({names})");
        Ok(self.ask_about(&oids)?.relations.unwrap_or_default())
    }

    fn ask_about(&mut self, oids: &str) -> Result<Touched> {
        let mut touched = Touched::default();
        if self.facts.version < Touched::LEAST_VERSION {
            return Ok(touched);
        }
        let sql = Touched::query_about(oids, &self.facts);
        // It changes nothing, so a statement that is rejected next can still be recovered from.
        let progress = self.progress;
        self.each_row(&format!("SELECT {sql}"), &[], &mut |row| touched.add(row.value(0).unwrap_or_default()))?;
        self.progress = progress;
        Ok(touched)
    }
}
