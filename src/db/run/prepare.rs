//! Has the server parse the caller's text. That proves it one whole statement, gives errors the caller's
//! positions, and tells the types of its columns and parameters.

use super::params::{Bound, Param, item_type};
use super::typing::{Typing, position};
use crate::db::errors::statement_error;
use crate::db::link::Mode;
use crate::db::statement_names;
use crate::db::transaction::{Transaction, WorkSoFar};
use crate::error::{Error, Kind, Result};
use crate::rows::Column;
use crate::sql::guard::Statement;
use crate::sql::names::{quote_name, quote_text};
use crate::sql::placeholders::{count_mismatch, fill};
use postgres::types::{Kind as TypeKind, Type};
use std::borrow::Cow;
use std::sync::atomic::Ordering;

/// The driver keeps buffers as large as the largest message, so a connection that sent more than this is closed.
pub(super) const MAX_KEPT_BYTES: usize = 2 << 20;

/// A statement that the server has accepted, with its parameters ready to send.
pub struct Prepared<'a> {
    pub statement: &'a Statement,
    pub(super) handle: postgres::Statement,
    pub(super) bound: Vec<(Bound, Type)>,
    custom_types: Vec<CustomType>,
}

/// A statement that the server has accepted, and the columns of its result.
pub struct Described<'a> {
    pub statement: &'a Statement,
    /// With the parameters' values written in.
    pub text: Cow<'a, str>,
    pub columns: Vec<Column>,
    /// Known only if it was prepared. See `Transaction::column_sources`.
    pub sources: Option<Vec<ColumnSource>>,
}

/// For a column of a result that is simply a relation's: that relation's oid and the column's number.
pub type ColumnSource = Option<(u32, i16)>;

/// What the catalog says now about a type that is not built in. The driver remembers names, and knows no delimiters.
struct CustomType {
    oid: u32,
    name: String,
    delimiter: char,
    has_binary_form: bool,
}

impl<'a> Prepared<'a> {
    pub fn returns_rows(&self) -> bool {
        !self.handle.columns().is_empty()
    }

    pub fn sources(&self) -> Vec<ColumnSource> {
        sources(&self.handle)
    }

    pub fn described(&self) -> Described<'a> {
        let (statement, text) = (self.statement, self.with_values(self.statement.text()));
        Described { statement, text, columns: self.columns(), sources: Some(self.sources()) }
    }

    /// Writes the parameters into SQL that was made from parts of the statement, for a batch, which cannot bind any.
    pub fn with_values<'s>(&self, sql: &'s str) -> Cow<'s, str> {
        let mut literals = Vec::new();
        for (value, target) in &self.bound {
            let value = match value {
                Bound::Text(Some(text)) => quote_text(text),
                _ => "NULL".to_owned(),
            };
            literals.push(format!(
                "{value}::{}.\"{}\"",
                quote_name(target.schema()),
                target.name().replace('"', "\"\"")
            ));
        }
        fill(sql, &literals)
    }

    /// Whether the server can send every column in binary.
    pub(super) fn has_binary_form(&self) -> bool {
        fn has_one(of_type: &Type, custom_types: &[CustomType]) -> bool {
            match of_type.kind() {
                TypeKind::Enum(_) => true,
                TypeKind::Array(inner) | TypeKind::Domain(inner) | TypeKind::Range(inner) => {
                    has_one(inner, custom_types)
                }
                TypeKind::Composite(fields) => fields.iter().all(|field| has_one(field.type_(), custom_types)),
                _ if Type::from_oid(of_type.oid()).is_some() => ![Type::ACLITEM, Type::GTS_VECTOR].contains(of_type),
                _ => custom_types.iter().any(|custom| custom.oid == of_type.oid() && custom.has_binary_form),
            }
        }
        self.handle.columns().iter().all(|column| has_one(column.type_(), &self.custom_types))
    }

    pub fn columns(&self) -> Vec<Column> {
        let mut columns = Vec::new();
        for column in self.handle.columns() {
            columns.push(match self.custom_types.iter().find(|custom| custom.oid == column.type_().oid()) {
                Some(custom) => Column::custom(column.name(), &custom.name),
                None => Column::new(column.name(), column.type_().name()),
            });
        }
        columns
    }
}

impl Transaction<'_> {
    pub fn prepare<'a>(&mut self, statement: &'a Statement, params: &[Param]) -> Result<Prepared<'a>> {
        self.facts.pins.check(statement)?;
        statement.check_values(|index| params.get(index).map(Param::plain_text))?;
        // Each guess at the types that the server rejects aborts the transaction, unless a savepoint catches it.
        let needs_savepoint =
            params.iter().any(|param| param.declared.is_none()) && self.progress == WorkSoFar::Something;
        if needs_savepoint {
            self.session.send("SAVEPOINT mcp_prepare")?;
        }
        let parsed = self.parse_with_types(statement, params);
        if statement.text().len() > MAX_KEPT_BYTES {
            self.close_connection_afterwards();
        }
        let handle = parsed.map_err(|error| explained(error, statement))?;
        if needs_savepoint {
            self.session.send("RELEASE mcp_prepare")?;
        }
        if handle.params().len() != params.len() {
            return Err(count_mismatch(handle.params().len(), params.len()));
        }
        let custom_types = self.custom_types(&handle)?;
        let (mut bound, mut bytes) = (Vec::new(), 0);
        for (param, target) in params.iter().zip(handle.params()) {
            let value = param.bind(target, delimiter(target, &custom_types))?;
            if let Bound::Text(Some(text)) = &value {
                bytes += text.len();
            }
            bound.push((value, target.clone()));
        }
        if statement.command.lingers {
            self.set_backend_tainted(true);
        }
        if bytes > MAX_KEPT_BYTES {
            self.close_connection_afterwards();
        }
        Ok(Prepared { statement, handle, bound, custom_types })
    }

    /// Takes a round trip, unless the statement was prepared.
    pub fn column_sources(&mut self, described: &Described) -> Result<Vec<ColumnSource>> {
        if let Some(sources) = &described.sources {
            return Ok(sources.clone());
        }
        if self.mode == Mode::Read {
            // Its rows are here, so starting over on another connection would lose nothing.
            self.progress = WorkSoFar::Nothing;
        }
        Ok(sources(&self.parse(&described.text, &[], None)?))
    }

    /// If no choice of types helps, the error is the one that the literals would get.
    fn parse_with_types(&mut self, statement: &Statement, params: &[Param]) -> Result<postgres::Statement> {
        let mut typing = Typing::new(statement, params);
        let mut first_error = None;
        let mut has_probed = false;
        loop {
            let error = match self.parse(statement.text(), &typing.types(), Some(statement)) {
                Ok(handle) if typing.accepts(handle.params()) => return Ok(handle),
                Ok(_) => continue,
                Err(error) if error.kind != Kind::Sql => return Err(error),
                Err(error) => error,
            };
            let is_tested = typing.undetermined(&error).is_some_and(|at| !statement.usages[at].null_tests.is_empty());
            if is_tested && !std::mem::replace(&mut has_probed, true) {
                self.recover_from_parse()?;
                self.infer_without_null_tests(statement, &mut typing)?;
            } else if typing.adapt(&error) {
                self.recover_from_parse()?;
                first_error.get_or_insert(error);
            } else {
                // An error further on is a new one, which no type has caused.
                return Err(first_error.filter(|first| position(first) >= position(&error)).unwrap_or(error));
            }
        }
    }

    /// In `$1 IS NULL OR day = $1` the server gives up at the first use, though the second tells the type.
    fn infer_without_null_tests(&mut self, statement: &Statement, typing: &mut Typing) -> Result<()> {
        let mut sql = statement.text().to_owned();
        for span in statement.usages.iter().flat_map(|usage| &usage.null_tests) {
            sql.replace_range(span.clone(), &format!("{:1$}", "''", span.len()));
        }
        let types = typing.types();
        let handle = match self.parse(&sql, &types, None) {
            Err(error) if error.kind == Kind::Sql => return self.recover_from_parse(),
            outcome => outcome?,
        };
        for (index, (usage, inferred)) in statement.usages.iter().zip(handle.params()).enumerate() {
            if types[index].is_none() && !usage.null_tests.is_empty() {
                typing.settle(index, inferred.clone());
            }
        }
        Ok(())
    }

    fn custom_types(&mut self, handle: &postgres::Statement) -> Result<Vec<CustomType>> {
        // Only a base type can choose its delimiter.
        let items = handle.params().iter().filter_map(item_type).filter(|item| *item.kind() == TypeKind::Simple);
        let used = handle.columns().iter().map(|column| column.type_()).chain(items).map(Type::oid);
        let oids: Vec<String> = used.filter(|oid| Type::from_oid(*oid).is_none()).map(|oid| oid.to_string()).collect();
        let mut types = Vec::new();
        if oids.is_empty() {
            return Ok(types);
        }
        let sql = format!(
            "SELECT oid, typname, typdelim, typsend::pg_catalog.oid OPERATOR(pg_catalog.<>) 0 \
             FROM pg_catalog.pg_type WHERE oid OPERATOR(pg_catalog.=) ANY ('{{{}}}')",
            oids.join(",")
        );
        for row in self.session.send(&sql)? {
            let field = |index| row.get::<usize>(index).unwrap_or_default();
            let (oid, delimiter) = (field(0).parse().unwrap_or_default(), field(2).chars().next().unwrap_or(','));
            types.push(CustomType { oid, name: field(1).to_owned(), delimiter, has_binary_form: field(3) == "t" });
        }
        Ok(types)
    }

    /// The oid and modifier of the type that the caller's SQL means by this text, as in `numeric(8, 2)`.
    /// For a domain they are those of its base type.
    pub fn resolve_type(&mut self, type_text: &str) -> Result<Option<(u32, i32)>> {
        let handle = self.parse(&format!("SELECT CAST(NULL AS {type_text}\n)"), &[], None)?;
        Ok(handle.columns().first().map(|column| (column.type_().oid(), column.type_modifier())))
    }

    fn parse(
        &mut self,
        sql: &str,
        types: &[Option<Type>],
        statement: Option<&Statement>,
    ) -> Result<postgres::Statement> {
        let unspecified = Type::new(String::new(), 0, TypeKind::Pseudo, String::new());
        let types: Vec<Type> = types.iter().map(|declared| declared.as_ref().unwrap_or(&unspecified).clone()).collect();
        self.session.start_step()?;
        let mut outcome = self.send_parse(sql, &types);
        if outcome.as_ref().is_err_and(lost_type_statements) {
            self.session.pools.saw_pooler.store(true, Ordering::Relaxed);
            self.close_connection_afterwards();
            if self.progress != WorkSoFar::Nothing {
                let message = "A connection pooler changed the backend, and nothing was committed";
                return Err(Error::connection(message, "Try again; the next call allows for the pooler."));
            }
            self.start_over()?;
            outcome = self.send_parse(sql, &types);
        }
        let handle = outcome.map_err(|error| self.session.failure(&error, statement))?;
        let mut used = handle.params().iter().chain(handle.columns().iter().map(|column| column.type_()));
        self.session.connection().has_type_statements |= used.any(|used| Type::from_oid(used.oid()).is_none());
        self.session.held().prepared.push(handle.clone());
        Ok(handle)
    }

    fn send_parse(&mut self, sql: &str, types: &[Type]) -> std::result::Result<postgres::Statement, postgres::Error> {
        let taken = self.session.held().loan.state().map(|found| found.statements().to_vec()).unwrap_or_default();
        let client = &mut self.session.connection().client;
        statement_names::claim(client, &taken);
        client.prepare_typed(&self.facts.routed(sql), types)
    }

    /// Makes the transaction usable again after the server has rejected a statement before running any of it.
    pub(super) fn recover_from_parse(&mut self) -> Result<()> {
        let savepoint = match self.progress {
            WorkSoFar::Nothing => return self.start_over(),
            WorkSoFar::AtSavepoint => "mcp_step",
            WorkSoFar::Something => "mcp_prepare",
        };
        self.session.send(&format!("ROLLBACK TO {savepoint}"))?;
        Ok(())
    }
}

/// Shows a pooler that the login did not: the driver's statements are missing from this backend, or their names taken.
fn lost_type_statements(error: &postgres::Error) -> bool {
    statement_error(error).is_some_and(|server| matches!(server.code().code(), "26000" | "42P05"))
}

fn sources(handle: &postgres::Statement) -> Vec<ColumnSource> {
    handle.columns().iter().map(|column| column.table_oid().zip(column.column_id())).collect()
}

/// Adds the likely cause to the server's error, where the text shows one.
pub(super) fn explained(error: Error, statement: &Statement) -> Error {
    match (error.sqlstate(), statement.invisible) {
        (Some(code), Some(invisible)) if code.starts_with("42") => invisible.explain(error),
        (Some("42601"), _) if statement.usages.is_empty() && statement.text().contains('?') => {
            error.hint("Correct the syntax. A ? is a placeholder only when params has values.")
        }
        _ => error,
    }
}

/// What stands between the items of an array of this type.
fn delimiter(array: &Type, custom_types: &[CustomType]) -> char {
    match item_type(array) {
        Some(&Type::BOX) => ';',
        Some(item) => custom_types.iter().find(|custom| custom.oid == item.oid()).map_or(',', |item| item.delimiter),
        None => ',',
    }
}
