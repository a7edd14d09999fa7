//! Reads the definition of a column or a constraint, as CREATE TABLE and ALTER TABLE … ADD have it.

use super::Name;
use super::name::first_identifier;
use crate::sql::names::quote_name;
use crate::sql::shape::{self, Tokens};

const SERIAL_TYPES: &str = "smallserial serial bigserial serial2 serial4 serial8";
const CLAUSE_STARTS: &str = "constraint not null default check unique primary references generated collate";

#[derive(Clone, Debug)]
pub struct NewColumn {
    pub name: String,
    pub if_not_exists: bool,
    /// The name and the type, as they are written.
    pub name_and_type: String,
    pub is_serial: bool,
    pub clauses: Vec<ColumnClause>,
    /// The expression of a generated column.
    pub formula: Option<String>,
}

#[derive(Clone, Debug)]
pub struct ColumnClause {
    pub kind: ClauseKind,
    /// The clause as it is written, with any `CONSTRAINT name` before it.
    pub sql: String,
    /// The same without that name.
    pub unnamed_sql: String,
    /// For CHECK, UNIQUE, PRIMARY KEY and REFERENCES: the table constraint that means the same.
    pub constraint: Option<NewConstraint>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClauseKind {
    Check,
    Collate,
    /// A default that calls no function but `now`.
    ConstantDefault,
    ComputedDefault,
    Exclusion,
    ForeignKey,
    Generated,
    NotNull,
    Null,
    PrimaryKey,
    Unique,
}

#[derive(Clone, Debug)]
pub struct NewConstraint {
    pub name: Option<String>,
    pub kind: ClauseKind,
    /// The constraint as it would follow `ADD CONSTRAINT name`.
    pub sql: String,
    /// The columns of a key, or the column in whose definition the constraint stands.
    pub columns: Vec<String>,
    /// It is NOT VALID or NOT ENFORCED, so the rows that exist are not checked.
    pub is_unchecked: bool,
    /// It takes over an index that exists, with USING INDEX.
    pub adopts_index: bool,
    /// The table that a foreign key refers to, and the columns if it lists them.
    pub references: Option<(Name, Vec<String>)>,
    /// Set if CREATE UNIQUE INDEX can build the index that the constraint needs.
    pub unique_index: Option<UniqueIndex>,
}

/// A primary key or unique constraint, divided between its index and itself.
#[derive(Clone, Debug)]
pub struct UniqueIndex {
    /// UNIQUE or PRIMARY KEY, as it is written.
    pub keywords: String,
    /// What follows the table's name in CREATE UNIQUE INDEX.
    pub definition: String,
    /// DEFERRABLE and its kin, which belong to the constraint.
    pub timing: String,
}

/// Whether an element of CREATE TABLE, or what follows ADD, is a constraint. A column may be called `exclude`.
pub(super) fn is_constraint(element: Tokens) -> bool {
    shape::starts_with_any(element, "constraint primary unique check foreign not")
        || shape::after_any(element, &["exclude (", "exclude using"]).is_some()
}

/// The foreign keys that an element of CREATE TABLE makes.
pub(super) fn foreign_keys(sql: &str, element: Tokens) -> Vec<NewConstraint> {
    let mut constraints = match shape::find(element, "references") {
        None => Vec::new(),
        Some(_) if is_constraint(element) => Vec::from_iter(NewConstraint::of_table(sql, element)),
        Some(_) => NewColumn::read(sql, element).map_or(Vec::new(), |column| column.constraints().cloned().collect()),
    };
    constraints.retain(|constraint| constraint.kind == ClauseKind::ForeignKey);
    constraints
}

impl NewColumn {
    pub fn has(&self, kinds: &[ClauseKind]) -> bool {
        self.clauses.iter().any(|clause| kinds.contains(&clause.kind))
    }

    pub fn constraints(&self) -> impl Iterator<Item = &NewConstraint> {
        self.clauses.iter().filter_map(|clause| clause.constraint.as_ref())
    }

    pub(super) fn read(sql: &str, tokens: Tokens) -> Option<Self> {
        let definition = shape::skip(tokens, "if not exists");
        let name = first_identifier(definition)?;
        let mut starts: Vec<usize> =
            shape::positions(definition, CLAUSE_STARTS).filter(|&at| starts_clause(definition, at)).collect();
        starts.push(definition.len());
        let mut clauses = Vec::new();
        let mut label_start = None;
        for bounds in starts.windows(2) {
            let body = &definition[bounds[0]..bounds[1]];
            let Some(kind) = ClauseKind::of(body) else {
                label_start = Some(bounds[0]);
                continue;
            };
            let whole = &definition[label_start.take().unwrap_or(bounds[0])..bounds[1]];
            let constraint = NewConstraint::of_column(sql, &name, kind, constraint_name(whole), body);
            let [sql, unnamed_sql] = [whole, body].map(|part| shape::text(sql, part).to_owned());
            clauses.push(ColumnClause { kind, sql, unnamed_sql, constraint });
        }
        Some(Self {
            name,
            formula: shape::following(definition, "as")
                .and_then(shape::group)
                .map(|it| shape::text(sql, it.0).to_owned()),
            if_not_exists: definition.len() < tokens.len(),
            name_and_type: shape::text(sql, &definition[..starts[0]]).to_owned(),
            is_serial: shape::starts_with_any(&definition[1..], SERIAL_TYPES),
            clauses,
        })
    }
}

impl ClauseKind {
    pub fn builds_index(self) -> bool {
        matches!(self, Self::PrimaryKey | Self::Unique | Self::Exclusion)
    }

    fn of(body: Tokens) -> Option<Self> {
        let is_call = |pair: Tokens| pair[0].is_identifier() && !pair[0].is("now") && pair[1].is("(");
        Some(match body.first()?.text.to_ascii_lowercase().as_str() {
            "check" => Self::Check,
            "collate" => Self::Collate,
            "default" if body.windows(2).any(is_call) => Self::ComputedDefault,
            "default" => Self::ConstantDefault,
            "exclude" => Self::Exclusion,
            "foreign" | "references" => Self::ForeignKey,
            "generated" => Self::Generated,
            "not" => Self::NotNull,
            "null" => Self::Null,
            "primary" => Self::PrimaryKey,
            "unique" => Self::Unique,
            _ => return None,
        })
    }
}

impl NewConstraint {
    /// `tokens` start with CONSTRAINT, or with the kind of constraint.
    pub(super) fn of_table(sql: &str, tokens: Tokens) -> Option<Self> {
        let name = constraint_name(tokens);
        let body = shape::tail(tokens, if name.is_some() { 2 } else { 0 });
        let mut constraint = Self::new(name, ClauseKind::of(body)?, shape::text(sql, body).to_owned(), body);
        let (opening, from_list) = body.split_at(shape::find(body, "(").unwrap_or(body.len()));
        if let Some((columns, options)) = shape::group(from_list).filter(|_| constraint.kind != ClauseKind::Check) {
            constraint.columns = identifiers(columns);
            let list = shape::text(sql, &from_list[..from_list.len() - options.len()]);
            // WITHOUT OVERLAPS needs an index of another kind.
            if shape::find(columns, "overlaps").is_none() {
                constraint.unique_index = UniqueIndex::read(sql, opening, list, options);
            }
        }
        Some(constraint)
    }

    fn of_column(sql: &str, column: &str, kind: ClauseKind, name: Option<String>, body: Tokens) -> Option<Self> {
        let (list, written) = (format!("({})", quote_name(column)), shape::text(sql, body));
        let openings = ["primary key", "unique nulls not distinct", "unique nulls distinct", "unique"];
        let options = shape::after_any(body, &openings).unwrap_or(body);
        let opening = &body[..body.len() - options.len()];
        let table_form = match kind {
            ClauseKind::Check => written.to_owned(),
            ClauseKind::ForeignKey => format!("FOREIGN KEY {list} {written}"),
            ClauseKind::PrimaryKey | ClauseKind::Unique => {
                format!("{} {list} {}", shape::text(sql, opening), shape::text(sql, options))
            }
            _ => return None,
        };
        let unique_index = UniqueIndex::read(sql, opening, &list, options);
        Some(Self { columns: vec![column.to_owned()], unique_index, ..Self::new(name, kind, table_form, body) })
    }

    fn new(name: Option<String>, kind: ClauseKind, sql: String, body: Tokens) -> Self {
        let references = shape::following(body, "references").and_then(|target| {
            let columns = shape::group(shape::table(target).1).map(|(list, _)| identifiers(list));
            Some((Name::of_table(target)?, columns.unwrap_or_default()))
        });
        let is_unchecked =
            shape::positions(body, "not").any(|at| shape::starts_with_any(&body[at + 1..], "valid enforced"));
        let adopts_index = shape::after_any(body, &["unique using index", "primary key using index"]).is_some();
        Self { name, kind, sql, columns: Vec::new(), is_unchecked, adopts_index, references, unique_index: None }
    }
}

impl UniqueIndex {
    /// `opening` stands before the `list` of columns, and `options` after it.
    fn read(sql: &str, opening: Tokens, list: &str, options: Tokens) -> Option<Self> {
        let nulls = shape::after_any(opening, &["primary key", "unique"])?;
        let index_options = shape::before(options, "deferrable not initially");
        let included = shape::before(index_options, "with using");
        let storage = shape::before(&index_options[included.len()..], "using");
        let tablespace = shape::skip(&index_options[included.len() + storage.len()..], "using index");
        let mut parts = vec![list];
        parts.extend([included, nulls, storage, tablespace].map(|part| shape::text(sql, part)));
        parts.retain(|part| !part.is_empty());
        Some(Self {
            keywords: shape::text(sql, &opening[..opening.len() - nulls.len()]).to_owned(),
            definition: parts.join(" "),
            timing: shape::text(sql, &options[index_options.len()..]).to_owned(),
        })
    }
}

fn constraint_name(tokens: Tokens) -> Option<String> {
    first_identifier(shape::after(tokens, "constraint")?)
}

fn identifiers(list: Tokens) -> Vec<String> {
    shape::split(list, ",").filter_map(first_identifier).collect()
}

/// The same words also stand inside clauses, as in ON DELETE SET NULL, BY DEFAULT and NOT DEFERRABLE.
fn starts_clause(tokens: Tokens, at: usize) -> bool {
    match &tokens[..=at] {
        [] | [_] | [_, _] => false,
        [.., before, word] if word.is("not") => !before.is("is") && shape::starts_with(&tokens[at..], "not null"),
        [.., before, word] if word.is_any("null default") => !before.is_any("set by not is default"),
        _ => true,
    }
}
