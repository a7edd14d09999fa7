//! The SQL for one table's rows that are to be deleted, updated or inserted. `s.v` is a staged row and `t` a present
//! one. It runs under the write's search path, which triggers count on, so it qualifies every name.

use super::conflict;
use crate::catalog::preview::{ForeignKey, WriteColumn, WriteTable};
use crate::error::Result;
use crate::secrets::recognition::names;
use crate::sql::command::Verb;
use crate::sql::names::{quote_list, quote_name};
use crate::write::record::RowCounts;
use crate::write::undo::file::{Row, Table};
use crate::write::undo::image::Encoding;
use std::collections::{BTreeMap, BTreeSet};

/// A staged row has one of these for each column.
pub const UNCHANGED: char = '0';
pub const CHANGED: char = '1';
/// Beside a column that the write itself changed, as `updated_at` is. A later change to it is no conflict.
pub const CHANGED_BY_TRIGGER: char = '2';
/// Such a column once it has changed again. The old value would overwrite that change, so only triggers set it.
pub const LEFT_TO_TRIGGERS: char = '3';

const EQUALS: &str = "OPERATOR(pg_catalog.=)";

/// A table of the file, and the same table as it is now.
pub struct UndoTable<'a> {
    pub in_file: &'a Table,
    pub table: &'a WriteTable,
    /// In the order of the file.
    columns: Vec<&'a WriteColumn>,
    encoding: Encoding,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Delete,
    Update,
    Insert,
}

#[derive(Clone, Copy)]
enum Side {
    Old,
    Written,
    /// As written, but with any spare value in place.
    Parked,
}

/// The rows of one table that an undo deletes, updates or inserts, once they have been sent to the server.
pub struct UndoPart<'a> {
    pub target: &'a UndoTable<'a>,
    pub action: Action,
    pub rows: u64,
    /// By a column's place, the number of rows in which it has changed.
    pub changed: BTreeMap<usize, u64>,
    /// The places of the columns that are `CHANGED_BY_TRIGGER` in some row.
    pub changed_by_trigger: BTreeSet<usize>,
    pub parked_rows: u64,
    pub parked_columns: BTreeSet<usize>,
    /// The settings that hold its rows.
    pub chunks: Vec<String>,
}

impl<'a> UndoTable<'a> {
    pub fn new(in_file: &'a Table, tables: &'a [WriteTable], is_escaped: bool) -> Result<Self> {
        let altered = || conflict(&format!("{} was altered or dropped", in_file.name));
        let table = tables.iter().find(|table| table.name == in_file.name && !table.has_rules).ok_or_else(altered)?;
        let mut columns = Vec::new();
        for column in &in_file.columns {
            columns
                .push(table.column(&column.name).filter(|now| now.type_name == column.type_name).ok_or_else(altered)?);
        }
        let has_same_key = |index: &&crate::catalog::preview::WriteIndex| {
            index.is_key
                && index.columns.iter().map(|it| &it.name).eq(in_file.key.iter().map(|at| &in_file.columns[*at].name))
        };
        if !in_file.key.is_empty() && !table.indexes.iter().any(|index| has_same_key(&index)) {
            return Err(altered());
        }
        Ok(Self { in_file, table, columns, encoding: Encoding { is_escaped } })
    }

    /// SQL for the present texts of these columns.
    fn texts(&self, places: impl Iterator<Item = usize>) -> String {
        let texts: Vec<String> = places.map(|at| self.text(at)).collect();
        format!("ARRAY[{}]::pg_catalog.text[] COLLATE pg_catalog.\"C\"", texts.join(", "))
    }

    fn text(&self, at: usize) -> String {
        self.encoding.text(&format!("t.{}", quote_name(&self.columns[at].name)))
    }
}

impl Side {
    /// The column of a staged row that has this side's value of a key's column.
    fn key_name(self, at: usize) -> String {
        format!("key_{}_{at}", self as u8)
    }
}

impl Action {
    pub fn undoing(row: &Row) -> Self {
        match (&row.old, &row.new) {
            (Some(_), Some(_)) => Self::Update,
            (Some(_), None) => Self::Insert,
            (None, _) => Self::Delete,
        }
    }

    pub fn verb(self) -> Verb {
        match self {
            Self::Delete => Verb::Delete,
            Self::Update => Verb::Update,
            Self::Insert => Verb::Insert,
        }
    }
}

impl<'a> UndoPart<'a> {
    pub fn new(target: &'a UndoTable<'a>, action: Action) -> Self {
        Self {
            target,
            action,
            rows: 0,
            changed: BTreeMap::new(),
            changed_by_trigger: BTreeSet::new(),
            parked_rows: 0,
            parked_columns: BTreeSet::new(),
            chunks: Vec::new(),
        }
    }

    pub fn counts(&self) -> RowCounts {
        let of = |action: Action| if self.action == action { self.rows } else { 0 };
        RowCounts { inserted: of(Action::Insert), updated: of(Action::Update), deleted: of(Action::Delete) }
    }

    pub fn changed_names(&self) -> Vec<String> {
        self.changed.keys().map(|at| self.target.columns[*at].name.clone()).collect()
    }

    /// Selects the number of each row that is not as the write left it and, if it is there, its present values as JSON.
    /// It locks the rows that are to be updated.
    pub fn conflicts_sql(&self, all: &[UndoPart]) -> Option<String> {
        let (rows, is_keyless) = (self.target.table.own_rows(), self.target.in_file.key.is_empty());
        // A setting's name decides whether its value may be shown.
        let present = self.each_column(|at| match names::is_label(self.target.in_file.columns[at].name.as_bytes()) {
            true => self.target.text(at),
            false => format!("CASE WHEN {} THEN {} END", self.is_marked(at), self.target.text(at)),
        });
        let present = format!("pg_catalog.array_to_json(ARRAY[{}]::pg_catalog.text[])", present.join(", "));
        let number = "SELECT pg_catalog.concat(s.v[1], ' ', t.present)";
        let lock = if self.action == Action::Update { "FOR NO KEY UPDATE" } else { "OFFSET 0" };
        Some(match self.action {
            Action::Insert if is_keyless => return None,
            _ if is_keyless => format!(
                "SELECT pg_catalog.concat(s.v[1], ' ') FROM {} LEFT JOIN LATERAL (SELECT true AS is_there FROM {rows} t \
                 WHERE {} AND {} {EQUALS} {} {lock}) t ON true WHERE t.is_there IS NULL",
                self.located(Side::Written),
                self.is_row(Side::Written),
                self.target.texts(0..self.target.columns.len()),
                self.cells(Side::Written, 0..self.target.columns.len()),
            ),
            Action::Insert => format!(
                "{number} FROM {}, LATERAL (SELECT {present} AS present FROM {rows} t WHERE {} OFFSET 0) t WHERE NOT {}",
                self.staged(),
                self.is_row(Side::Old),
                self.is_vacated(all)
            ),
            _ => format!(
                "{number} FROM {} LEFT JOIN LATERAL (SELECT true AS is_there, CASE WHEN NOT ({}) THEN {present} END AS present \
                 FROM {rows} t WHERE {} {lock}) t ON true WHERE t.is_there IS NULL OR t.present IS NOT NULL",
                self.staged(),
                self.is_as_written(),
                self.is_row(Side::Written),
            ),
        })
    }

    /// Selects the row's number and the column's place for each value that a trigger wrote and that has changed since.
    pub fn later_changes_sql(&self) -> Option<String> {
        if self.changed_by_trigger.is_empty() || self.target.in_file.key.is_empty() {
            return None;
        }
        let place_if_changed = |&at: &usize| {
            let (mark, is_same) = (self.mark(at), self.is_same(Side::Written, at));
            format!("CASE WHEN {mark} {EQUALS} '{CHANGED_BY_TRIGGER}' AND NOT {is_same} THEN {at} END")
        };
        let places: Vec<String> = self.changed_by_trigger.iter().map(place_if_changed).collect();
        Some(format!(
            "SELECT pg_catalog.concat(s.v[1], ' ', t.place) FROM {}, LATERAL (SELECT pg_catalog.unnest(ARRAY[{}]) AS place \
             FROM {} t WHERE {} OFFSET 0) t WHERE t.place IS NOT NULL",
            self.staged(),
            places.join(", "),
            self.target.table.own_rows(),
            self.is_row(Side::Written),
        ))
    }

    /// Selects the number of each row whose old parent under `key` is gone, and is not coming back with this undo.
    /// None where that cannot be told beforehand.
    pub fn orphans_sql(&self, key: &ForeignKey, parent: &WriteTable, all: &[UndoPart]) -> Option<String> {
        let of_parent = |action| all.iter().find(|part| part.target.table.oid == parent.oid && part.action == action);
        let updated = of_parent(Action::Update).map(UndoPart::changed_names).unwrap_or_default();
        let moves_parents = key.columns.iter().any(|[name, ..]| updated.contains(name));
        if self.action == Action::Delete || !parent.can_select || parent.row_security || moves_parents {
            return None;
        }
        let (mut values, mut conditions, mut matches) = (Vec::new(), Vec::new(), Vec::new());
        for [parents, schema, own] in &key.columns {
            let value = self.old_value_of(own)?;
            conditions.push(format!("{value} IS NOT NULL"));
            matches.push(format!("{} OPERATOR({schema}.=) {value}", parent.column(parents)?.comparable("t")));
            values.push(value);
        }
        conditions.push(format!("NOT EXISTS (SELECT FROM {} t WHERE {})", parent.own_rows(), matches.join(" AND ")));
        if let Some(inserts) = of_parent(Action::Insert) {
            // Rows are compared with one operator.
            let schema = &key.columns.first().filter(|first| key.columns.iter().all(|it| it[1] == first[1]))?[1];
            let coming: Option<Vec<String>> = key.columns.iter().map(|[name, ..]| inserts.old_value_of(name)).collect();
            conditions.push(format!(
                "(({}) OPERATOR({schema}.=) ANY (SELECT {} FROM {})) IS NOT TRUE",
                values.join(", "),
                coming?.join(", "),
                inserts.staged()
            ));
        }
        Some(format!("SELECT s.v[1] FROM {} WHERE {}", self.staged(), conditions.join(" AND ")))
    }

    /// SQL to compare with. It is NULL in an updated row that kept this value.
    fn old_value_of(&self, column: &str) -> Option<String> {
        let at = self.target.columns.iter().position(|it| it.name == column)?;
        Some(self.target.encoding.comparable(&self.cell(Side::Old, at), self.target.columns[at]))
    }

    /// Statements that give rows their spare values.
    pub fn parking_sql(&self) -> Vec<String> {
        let statement = |&at: &usize| {
            let column = self.target.columns[at];
            format!(
                "UPDATE {} t SET {} = {} FROM {} WHERE s.v[3] {EQUALS} '{at}' AND {}",
                self.target.table.own_rows(),
                quote_name(&column.name),
                self.target.encoding.received("s.v[4]", column),
                self.located(Side::Written),
                self.is_row(Side::Written),
            )
        };
        self.parked_columns.iter().map(statement).collect()
    }

    /// The statement that puts the rows back, as far as nothing else has. None if no column can be set.
    pub fn sql(&self, all: &[UndoPart]) -> Option<String> {
        let UndoTable { table, in_file, columns, .. } = self.target;
        let rows = table.own_rows();
        Some(match self.action {
            // If another session holds the row, PostgreSQL waits, and then tests it as they left it.
            Action::Delete => {
                format!(
                    "DELETE FROM {rows} t USING {} WHERE {} AND {}",
                    self.located(Side::Written),
                    self.is_row(Side::Written),
                    self.is_as_written()
                )
            }
            Action::Update => {
                let mut conditions =
                    format!("{} AND NOT ({})", self.is_row(Side::Parked), self.holds(Side::Old, &[CHANGED]));
                // If a cascade has moved the row back, another may have taken its written key.
                if !in_file.named && in_file.key.iter().any(|at| self.changed.contains_key(at)) {
                    let has_moved: Vec<String> = in_file.key.iter().map(|at| self.is_marked(*at)).collect();
                    conditions += &format!(" AND NOT (({}) AND {})", has_moved.join(" OR "), self.is_occupied());
                }
                let is_ours_to_set = |at: &usize| columns[*at].can_update || !in_file.columns[*at].by_trigger;
                self.update_sql(self.changed.keys().copied().filter(is_ours_to_set), Side::Parked, &conditions)?
            }
            Action::Insert => {
                let stored: Vec<usize> = (0..columns.len()).filter(|at| !columns[*at].generated).collect();
                let names: Vec<&str> = stored.iter().map(|at| columns[*at].name.as_str()).collect();
                let values: Vec<String> = stored.iter().map(|at| self.value(Side::Old, *at)).collect();
                let overriding =
                    if columns.iter().any(|column| column.always_identity) { "OVERRIDING SYSTEM VALUE" } else { "" };
                let list = if names.is_empty() { String::new() } else { format!("({})", quote_list(&names)) };
                let is_free = if in_file.key.is_empty() {
                    "true".to_owned()
                } else {
                    format!("NOT {} OR {}", self.is_occupied(), self.is_vacated(all))
                };
                format!(
                    "INSERT INTO {} AS t {list} {overriding} SELECT {} FROM {} WHERE {is_free}",
                    table.name,
                    values.join(", "),
                    self.staged()
                )
            }
        })
    }

    /// The table, and a WHERE clause for the rows that this transaction wrote under keys other than the staged ones.
    pub fn stand_ins_sql(&self) -> String {
        let mut sql = format!(
            "{} t WHERE t.xmin {EQUALS} ANY (ARRAY(SELECT transactionid FROM pg_catalog.pg_lock_status() \
             WHERE pid {EQUALS} pg_catalog.pg_backend_pid() AND mode {EQUALS} 'ExclusiveLock'))",
            self.target.table.own_rows()
        );
        if !self.target.in_file.key.is_empty() {
            let key = || self.target.in_file.key.iter().copied();
            let (present, old) = (self.target.texts(key()), self.cells(Side::Old, key()));
            sql += &format!(" AND ({present} {EQUALS} ANY (SELECT {old} FROM {})) IS NOT TRUE", self.staged());
        }
        sql
    }

    /// Selects, for each row that is not as it was, the marks of the columns that differ. They are empty if it is missing.
    pub fn differences_sql(&self) -> String {
        if self.target.in_file.key.is_empty() {
            return format!("SELECT ''::pg_catalog.text FROM {} WHERE s.place IS NULL", self.located(Side::Old));
        }
        let marks = self.each_column(|at| match self.changed.contains_key(&at) {
            true => format!(
                "CASE WHEN NOT {} OR {} THEN '{UNCHANGED}' ELSE {} END",
                self.is_marked(at),
                self.is_same(Side::Old, at),
                self.mark(at)
            ),
            false => format!("'{UNCHANGED}'"),
        });
        format!(
            "SELECT COALESCE(t.marks, '') FROM {} LEFT JOIN LATERAL (SELECT pg_catalog.array_to_string(ARRAY[{}], '') AS marks \
             FROM {} t WHERE {} OFFSET 0) t ON true WHERE t.marks IS NULL OR t.marks OPERATOR(pg_catalog.~) '[^{UNCHANGED}]'",
            self.staged(),
            marks.join(", "),
            self.target.table.own_rows(),
            self.is_row(Side::Old),
        )
    }

    /// The statement that corrects rows which are back, but differ in a column with one of these `marks`. None if no
    /// column can be set.
    pub fn mending_sql(&self, marks: &[char]) -> Option<String> {
        let UndoTable { in_file, columns, .. } = self.target;
        let can_be_set =
            |at: &usize| columns[*at].can_update && !columns[*at].always_identity && !in_file.key.contains(at);
        let conditions = format!("{} AND NOT ({})", self.is_row(Side::Old), self.holds(Side::Old, marks));
        self.update_sql(self.changed.keys().copied().filter(can_be_set), Side::Old, &conditions)
    }

    fn update_sql(&self, places: impl Iterator<Item = usize>, found_by: Side, conditions: &str) -> Option<String> {
        let mut assignments = Vec::new();
        for at in places.filter(|at| !self.target.columns[*at].generated) {
            let name = quote_name(&self.target.columns[at].name);
            assignments.push(format!(
                "{name} = CASE WHEN {} THEN {} ELSE t.{name} END",
                self.has_mark(at, &[CHANGED, CHANGED_BY_TRIGGER]),
                self.value(Side::Old, at)
            ));
        }
        let (rows, staged) = (self.target.table.own_rows(), self.located(found_by));
        (!assignments.is_empty())
            .then(|| format!("UPDATE {rows} t SET {} FROM {staged} WHERE {conditions}", assignments.join(", ")))
    }

    fn staged(&self) -> String {
        let select = |name: &String| {
            format!("SELECT pg_catalog.unnest(pg_catalog.current_setting('{name}')::pg_catalog.text[])")
        };
        let selects: Vec<String> = self.chunks.iter().map(select).collect();
        let rows = format!("(SELECT r::pg_catalog.text[] AS v FROM ({}) r(r) OFFSET 0) s", selects.join(" UNION ALL "));
        // Under row security no index serves a condition with a cast in it, so the keys are cast beforehand.
        let mut keys = String::new();
        for &at in &self.target.in_file.key {
            for side in [Side::Old, Side::Written, Side::Parked] {
                let value = self.target.encoding.comparable(&self.cell(side, at), self.target.columns[at]);
                keys += &format!(", {value} AS {}", side.key_name(at));
            }
        }
        format!("(SELECT v{keys} FROM {rows} OFFSET 0) s")
    }

    /// The staged rows, ready for `is_row`. Without a key, each gets the place of a row with the same values, or NULL:
    /// both sides number their copies of each row, and are then grouped.
    fn located(&self, side: Side) -> String {
        if !self.target.in_file.key.is_empty() {
            return self.staged();
        }
        let (staged, width) = (self.staged(), self.target.columns.len());
        let wanted = self.cells(side, 0..width);
        let copy = "pg_catalog.row_number() OVER (PARTITION BY image)";
        format!(
            "(SELECT pg_catalog.max(v) AS v, pg_catalog.max(oid)::pg_catalog.oid AS oid, pg_catalog.max(place)::pg_catalog.tid AS place FROM (\
             SELECT image, {copy} AS nth, v, NULL::pg_catalog.int8 AS oid, NULL::pg_catalog.text AS place \
             FROM (SELECT {wanted} AS image, v FROM {staged}) s UNION ALL \
             SELECT image, {copy}, NULL, tableoid::pg_catalog.int8, ctid::pg_catalog.text \
             FROM (SELECT {} AS image, tableoid, ctid FROM {} t) t WHERE (image {EQUALS} ANY (SELECT {wanted} FROM {staged})) IS TRUE\
             ) sides GROUP BY image, nth HAVING pg_catalog.count(v) OPERATOR(pg_catalog.>) 0 \
             ORDER BY (pg_catalog.max(v))[1]::pg_catalog.int8) s",
            self.target.texts(0..width),
            self.target.table.own_rows(),
        )
    }

    fn is_row(&self, side: Side) -> String {
        let UndoTable { in_file, table, columns, .. } = self.target;
        if in_file.key.is_empty() {
            return format!("t.tableoid {EQUALS} s.oid AND t.ctid {EQUALS} s.place");
        }
        let mut conditions = Vec::new();
        for &at in &in_file.key {
            let in_index = table.indexes.iter().flat_map(|index| &index.columns).find(|it| it.name == columns[at].name);
            let schema = in_index.map_or("pg_catalog", |it| &it.schema);
            conditions.push(format!("{} OPERATOR({schema}.=) s.{}", columns[at].comparable("t"), side.key_name(at)));
        }
        conditions.join(" AND ")
    }

    fn is_occupied(&self) -> String {
        format!("EXISTS (SELECT FROM {} t WHERE {})", self.target.table.own_rows(), self.is_row(Side::Old))
    }

    /// Whether the row that has the old key is one that this undo gives another.
    fn is_vacated(&self, all: &[UndoPart]) -> String {
        let key = || self.target.in_file.key.iter().copied();
        let moves_keys = |part: &&UndoPart| {
            std::ptr::eq(part.target, self.target)
                && part.action == Action::Update
                && key().any(|at| part.changed.contains_key(&at))
        };
        let Some(updates) = all.iter().find(moves_keys) else { return "false".to_owned() };
        format!(
            "({} {EQUALS} ANY (SELECT {} FROM {})) IS TRUE",
            self.cells(Side::Old, key()),
            updates.cells(Side::Written, key()),
            updates.staged()
        )
    }

    fn is_as_written(&self) -> String {
        self.holds(Side::Written, &[CHANGED])
    }

    /// Whether the row has this side's values in the columns with one of these `marks`.
    fn holds(&self, side: Side, marks: &[char]) -> String {
        let holds = |at: &usize| format!("(NOT {} OR {})", self.has_mark(*at, marks), self.is_same(side, *at));
        self.changed.keys().map(holds).chain(["true".to_owned()]).collect::<Vec<_>>().join(" AND ")
    }

    fn is_same(&self, side: Side, at: usize) -> String {
        format!("({} {EQUALS} {})", self.target.texts([at].into_iter()), self.cells(side, [at].into_iter()))
    }

    fn is_marked(&self, at: usize) -> String {
        format!("{} OPERATOR(pg_catalog.<>) '{UNCHANGED}'", self.mark(at))
    }

    fn has_mark(&self, at: usize, marks: &[char]) -> String {
        let each: Vec<String> = marks.iter().map(|mark| format!("{} {EQUALS} '{mark}'", self.mark(at))).collect();
        format!("({})", each.join(" OR "))
    }

    fn mark(&self, at: usize) -> String {
        format!("pg_catalog.substr(s.v[2], {}, 1)", at + 1)
    }

    fn value(&self, side: Side, at: usize) -> String {
        self.target.encoding.received(&self.cell(side, at), self.target.columns[at])
    }

    /// Arrays take two NULLs to be equal.
    fn cells(&self, side: Side, places: impl Iterator<Item = usize>) -> String {
        let cells: Vec<String> = places.map(|at| self.cell(side, at)).collect();
        format!("ARRAY[{}]::pg_catalog.text[] COLLATE pg_catalog.\"C\"", cells.join(", "))
    }

    fn cell(&self, side: Side, at: usize) -> String {
        match side {
            Side::Old => format!("s.v[{}]", 5 + at),
            Side::Parked if self.parked_columns.contains(&at) => {
                format!("CASE WHEN s.v[3] {EQUALS} '{at}' THEN s.v[4] ELSE {} END", self.cell(Side::Written, at))
            }
            Side::Written | Side::Parked => format!("s.v[{}]", 5 + self.target.columns.len() + at),
        }
    }

    fn each_column(&self, sql: impl Fn(usize) -> String) -> Vec<String> {
        (0..self.target.columns.len()).map(sql).collect()
    }
}
