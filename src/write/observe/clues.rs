//! What the statements say, as they run, about where their rows are. A wrong or missing clue costs time or the undo,
//! and never makes one wrong.

use super::place::VersionPlace;
use crate::catalog::preview::{FunctionSource, KeyColumn, Preview, WriteTable};
use crate::db::Prepared;
use crate::sql::command::{Command, Form, Verb};
use crate::sql::text::{self, Constant};
use crate::write::judge::matching_rows;
use crate::write::measure::Meter;
use crate::write::record::TableChange;
use crate::write::request::{Step, WriteForm, WriteRequest};
use crate::write::undo::image::{self, Encoding};
use std::collections::{BTreeSet, HashMap, HashSet};

/// Reading a smaller table twice takes no longer than a few round trips.
const SMALL_TABLE_BYTES: u64 = 4 << 20;
/// A block's strings may be SQL in turn.
const MAX_NESTING: usize = 3;
const MAX_CONSTANTS: usize = 200;
const MAX_CONSTANT_BYTES: usize = 200;

#[derive(Default)]
pub struct Clues {
    pub encoding: Encoding,
    /// The transaction is REPEATABLE READ or SERIALIZABLE.
    pub has_one_snapshot: bool,
    /// Zero if the call can have no undo.
    row_limit: usize,
    has_several_steps: bool,
    /// The names in the statements, and in the functions and views that they use.
    words: HashSet<String>,
    tables: HashMap<u32, WriteTable>,
    /// By the table's name without its schema.
    assigned: HashMap<String, HashSet<String>>,
    pub trails: Vec<Trail>,
    sightings: usize,
    /// For a table: a query for the places of the rows that a statement's condition picks.
    pub conditions: Vec<(u32, String)>,
    /// Those that blocks and functions were given. One is often the key of the row that they change.
    pub constants: BTreeSet<String>,
}

/// The sightings from statements of one kind. A sighting is the place of a changed row, which a statement returned
/// through our addition to its RETURNING clause.
pub struct Trail {
    /// The places are those of old versions, not of new ones.
    pub is_of_deletes: bool,
    /// For updates, columns that they did not assign and that an index has. They lead to the old versions.
    pub columns: Vec<KeyColumn>,
    pub rows: Vec<(VersionPlace, Box<str>)>,
    expression: String,
}

impl Clues {
    pub fn new(request: &WriteRequest, preview: &Preview, sql_ascii: bool, row_limit: u64) -> Self {
        let can_have_undo = !matches!(request.form, WriteForm::Batch);
        let mut clues = Self {
            encoding: Encoding { is_escaped: sql_ascii },
            has_one_snapshot: preview.has_one_snapshot,
            row_limit: if can_have_undo { row_limit as usize } else { 0 },
            has_several_steps: request.commands().filter(|command| command.verb != Verb::Set).count() != 1,
            ..Self::default()
        };
        for table in request.undoing().iter().flat_map(|undoing| &undoing.header.tables) {
            clues.words.extend(crate::sql::names::parse_name(&table.name).unwrap_or_default());
            clues.words.extend(table.columns.iter().filter(|it| !it.by_trigger).map(|column| column.name.clone()));
        }
        clues
    }

    /// Returns what the step should add to its RETURNING clause, if it `may_add` anything. `take_sighting` takes that.
    pub fn before_step(
        &mut self,
        step: &Step,
        preview: &Preview,
        prepared: Option<&Prepared>,
        may_add: bool,
    ) -> Option<String> {
        let command = step.command();
        let is_code = command.form != Form::Utility && (command.change.is_none() || step.has_nested_changes());
        step.params.iter().filter(|_| is_code).for_each(|param| self.add_constant(param.plain_text()));
        self.add_words(step.statement.text(), if command.form == Form::Procedure { MAX_NESTING } else { 0 }, is_code);
        for FunctionSource { name, body } in &preview.writing_functions {
            if self.words.insert(format!("{name}({})", body.len())) {
                self.add_words(body, MAX_NESTING, false);
            }
        }
        let (change, table) = command.change.as_ref().zip(preview.target())?;
        self.add_words(table.view_query.as_deref().unwrap_or_default(), 0, false);
        self.assigned.entry(change.table.last().to_owned()).or_default().extend(change.assigned.iter().cloned());
        self.tables.entry(table.oid).or_insert_with(|| table.clone());
        if !self.needs_sightings(table) {
            return None;
        }
        let can_sight = may_add && can_return_rows(command, table, false);
        let keeps_key = !table.key().is_empty() && !change.assigned.iter().any(|name| table.is_in_key(name));
        if (!can_sight || (command.verb == Verb::Update && !keeps_key))
            && let Some(places) = matching_rows(step, preview, &format!("{}.ctid", change.alias))
        {
            self.conditions
                .push((table.oid, prepared.map_or(places.clone(), |prepared| prepared.with_values(&places).into())));
        }
        let verb = if change.upserts { Verb::Update } else { command.verb };
        can_sight.then(|| self.begin_trail(table, &change.alias, verb, &change.assigned))
    }

    /// The same for a statement of an undo, which calls its table `t`.
    pub fn before_undo(&mut self, table: &WriteTable, verb: Verb, assigned: &[String]) -> Option<String> {
        self.tables.entry(table.oid).or_insert_with(|| table.clone());
        // A row may become visible only through rows that come back after it.
        let is_safe = !(table.row_security && verb == Verb::Insert);
        (is_safe && self.needs_sightings(table)).then(|| self.begin_trail(table, "t", verb, assigned))
    }

    pub fn take_sighting(&mut self, text: &str) {
        let mut parts = text.splitn(4, ' ');
        let mut next = || parts.next().unwrap_or_default();
        let (trail, place, values) = (next().parse::<usize>(), VersionPlace::parse(next(), next()), next());
        if let (Ok(trail), Some(place), true) = (trail, place, self.sightings < self.row_limit) {
            self.trails[trail].rows.push((place, values.into()));
            self.sightings += 1;
        }
    }

    /// Marks the changes that an undo leaves in place: a trigger's inserts into a table that the call does not name,
    /// such as an audit log, and changes to an extension's own tables.
    pub fn mark_incidental(&self, changes: &mut [TableChange], meter: &Meter) {
        let may_have_fired = meter.may_have_fired();
        for change in changes.iter_mut() {
            let Some(table) = meter.footprint().relations.get(&change.oid) else { continue };
            let is_log = may_have_fired && change.rows.lost() == 0;
            change.is_incidental = (is_log || table.is_extensions) && !self.names_table(meter, change.oid);
        }
        // If the call changed nothing else, these rows are its purpose, and so must be undone.
        if changes.iter().all(|change| change.is_incidental) {
            changes.iter_mut().for_each(|change| change.is_incidental = false);
        }
    }

    /// Whether the call names the table, or one that is reported under it.
    pub fn names_table(&self, meter: &Meter, root: u32) -> bool {
        let mut family = meter.footprint().relations.values().filter(|relation| relation.root == root);
        family.any(|relation| relation.bare_name.as_ref().is_some_and(|name| self.words.contains(name)))
    }

    pub fn names(&self, column: &str) -> bool {
        self.words.contains(column)
    }

    /// None if no plain statement names the table.
    pub fn assigned_in(&self, bare_name: &str) -> Option<&HashSet<String>> {
        self.assigned.get(bare_name)
    }

    pub fn described(&self, oids: &[u32]) -> Option<&WriteTable> {
        self.tables.get(oids.first()?).filter(|_| oids.len() == 1)
    }

    /// Whether the statements returned every row that changed in this table.
    pub fn has_sighted_all(&self, meter: &Meter, table: &WriteTable) -> bool {
        let stores = meter.changed_tables().filter(|(store, _)| store.root == table.root);
        stores.map(|(_, rows)| rows.total()).sum::<u64>() <= self.sightings as u64
    }

    /// Where a policy may hide rows, only sightings can account for a row that is changed twice. Under SERIALIZABLE a
    /// scan would make conflicts that the write itself does not.
    fn needs_sightings(&self, table: &WriteTable) -> bool {
        let is_needed =
            !is_searched_whole(table) || (table.row_security && self.has_several_steps) || self.has_one_snapshot;
        is_needed && self.sightings < self.row_limit && "rp".contains(table.kind) && !table.temporary
    }

    fn begin_trail(&mut self, table: &WriteTable, alias: &str, verb: Verb, assigned: &[String]) -> String {
        let mut columns = Vec::new();
        for index in table.indexes.iter().filter(|_| verb == Verb::Update) {
            let kept: Vec<KeyColumn> =
                index.columns.iter().take_while(|it| !assigned.contains(&it.name)).cloned().collect();
            let is_whole_key = index.is_key && kept.len() == index.columns.len();
            if is_whole_key || columns.is_empty() {
                columns = kept;
            }
            if is_whole_key {
                break;
            }
        }
        let value = |it: &KeyColumn| Some(self.encoding.sent(image::value(alias, table.column(&it.name)?, false)));
        let values: Vec<String> = columns.iter().filter_map(value).collect();
        let expression = format!(
            "{alias}.tableoid, ' ', {alias}.ctid, ' ', {}",
            if values.is_empty() { "''".into() } else { image::of(&values) }
        );
        let is_of_deletes = verb == Verb::Delete;
        let is_same = |trail: &Trail| trail.expression == expression && trail.is_of_deletes == is_of_deletes;
        let number = self.trails.iter().position(is_same).unwrap_or(self.trails.len());
        let sql = format!("pg_catalog.concat({number}, ' ', {expression})");
        if number == self.trails.len() {
            self.trails.push(Trail { is_of_deletes, columns, rows: Vec::new(), expression });
        }
        sql
    }

    fn add_constant(&mut self, text: String) {
        if self.constants.len() < MAX_CONSTANTS && text.len() <= MAX_CONSTANT_BYTES && !text.contains('\0') {
            self.constants.insert(text);
        }
    }

    fn add_words(&mut self, sql: &str, nesting: usize, with_constants: bool) {
        self.words.extend(text::names(sql));
        // In a text that does not lex, the names already hold the words of its strings.
        let Some(Ok(constants)) = (with_constants || nesting > 0).then(|| text::constants(sql)) else { return };
        for Constant::String(value) | Constant::Number(value) in constants.iter().filter(|_| with_constants) {
            self.add_constant(value.clone());
        }
        for constant in constants.iter().filter(|_| nesting > 0) {
            if let Constant::String(string) = constant {
                self.add_words(string, nesting - 1, with_constants);
            }
        }
    }
}

pub fn is_searched_whole(table: &WriteTable) -> bool {
    table.bytes.is_none_or(|bytes| bytes <= SMALL_TABLE_BYTES)
}

pub(super) fn is_small(bytes: u64) -> bool {
    bytes <= SMALL_TABLE_BYTES
}

/// Whether a RETURNING clause leaves the statement doing what it would without. It brings the SELECT policies in,
/// unless its condition has already. An INSERT would fail on them instead, and is then run again as written.
pub fn can_return_rows(command: &Command, table: &WriteTable, view_hides_rows: bool) -> bool {
    let Some(change) = &command.change else { return false };
    let reads_columns = change.has_returning || change.tested_columns.iter().any(|name| table.column(name).is_some());
    let is_safe = match command.verb {
        Verb::Insert => true,
        Verb::Update | Verb::Delete => reads_columns || !(table.row_security || view_hides_rows),
        _ => false,
    };
    is_safe && table.can_select && !table.has_rules
}
