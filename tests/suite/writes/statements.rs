//! Generates writes for a generated schema. Some break a constraint or match no row, as real ones do.

use super::schema::{Key, Schema, Table};
use super::state::State;
use crate::support::cluster::VERSION;
use fastrand::Rng;
use serde_json::{Value, json};

/// One call.
pub struct Write {
    pub statements: Vec<Statement>,
    pub form: Form,
}

/// How the statements reach the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    Plain,
    Block,
    Function,
    Script,
}

pub const FORMS: [Form; 4] = [Form::Plain, Form::Block, Form::Function, Form::Script];

pub struct Statement {
    pub kind: Kind,
    /// The table's place in the schema.
    pub target: usize,
    sql: String,
    /// The value of its one `?`.
    param: Option<i32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Insert,
    Update,
    UpdateFrom,
    ChangeParent,
    ChangeKey,
    /// Each row takes the unique value that its neighbour has just given up.
    ShiftCodes,
    MovePartition,
    Delete,
    DeleteUsing,
    Upsert,
    Merge,
    With,
}

impl Kind {
    pub fn available() -> Vec<Self> {
        use Kind::*;
        let mut kinds =
            vec![Insert, Update, UpdateFrom, ChangeParent, ChangeKey, ShiftCodes, Delete, DeleteUsing, Upsert, With];
        kinds.extend((*VERSION >= 120000).then_some(MovePartition));
        kinds.extend((*VERSION >= 150000).then_some(Merge));
        kinds
    }

    fn suits(self, table: &Table) -> bool {
        match self {
            Self::ChangeParent => !table.parents.is_empty(),
            Self::ChangeKey => table.key != Key::Identity,
            Self::ShiftCodes => table.has_code,
            Self::MovePartition => table.is_partitioned,
            Self::Upsert | Self::Merge => table.key != Key::None,
            _ => true,
        }
    }
}

impl Write {
    /// The tool, and its arguments.
    pub fn call(&self, dry_run: bool) -> (&'static str, Value) {
        let mut statements = Vec::new();
        for statement in &self.statements {
            statements.push(json!({"sql": statement.sql, "params": statement.param.as_slice()}));
        }
        let (tool, mut arguments) = match self.form {
            Form::Plain if statements.len() == 1 => ("pg_execute", statements.remove(0)),
            Form::Plain => ("pg_execute_transaction", json!({"statements": statements})),
            Form::Block => ("pg_execute", json!({"sql": format!("DO {}", self.body())})),
            Form::Function => ("pg_execute", json!({"sql": "SELECT work()"})),
            Form::Script => ("pg_migrate", json!({"sql": self.script()})),
        };
        arguments["dry_run"] = dry_run.into();
        (tool, arguments)
    }

    /// The same, as psql would run it.
    pub fn script(&self) -> String {
        self.statements.iter().map(|statement| statement.with_literal() + ";\n").collect()
    }

    /// What must exist before the call.
    pub fn preparation(&self) -> Option<String> {
        (self.form == Form::Function)
            .then(|| format!("CREATE OR REPLACE FUNCTION work() RETURNS void LANGUAGE plpgsql AS {}", self.body()))
    }

    fn body(&self) -> String {
        let mut body = String::new();
        for statement in &self.statements {
            let sql = statement.with_literal();
            // Only EXECUTE may discard the rows that a statement returns.
            let returns_rows = statement.kind == Kind::With || sql.contains(" RETURNING ");
            body += &if returns_rows { format!("EXECUTE $one${sql}$one$; ") } else { format!("{sql}; ") };
        }
        format!("$body$ BEGIN {body}END $body$")
    }
}

impl Statement {
    fn with_literal(&self) -> String {
        self.sql.replace('?', &self.param.unwrap_or(0).to_string())
    }
}

pub struct Generator<'a> {
    pub schema: &'a Schema,
    pub state: &'a State,
    pub rng: &'a mut Rng,
}

impl Generator<'_> {
    pub fn write(&mut self) -> Write {
        let count = self.rng.choice([1, 1, 1, 1, 2, 3]).unwrap();
        Write { statements: (0..count).map(|_| self.statement()).collect(), form: Form::Plain }
    }

    /// A row for VALUES with that key, whose references are to rows that exist.
    pub fn row(&mut self, target: usize, key: (i32, i32)) -> String {
        let table = &self.schema.tables[target];
        let parent_keys: Vec<_> = table.parents.iter().map(|parent| self.existing_key(*parent)).collect();
        table.row(key, self.fresh_number(), &parent_keys, self.rng)
    }

    pub fn fresh_key(&mut self, target: usize) -> (i32, i32) {
        if let Key::OwnedBy(owner) = self.schema.tables[target].key {
            return (self.existing_key(owner).map_or(1, |key| key.0), self.fresh_number());
        }
        (self.fresh_number(), self.rng.i32(0..3))
    }

    pub fn fresh_number(&mut self) -> i32 {
        self.rng.i32(100_000..1_000_000)
    }

    fn existing_key(&mut self, table: usize) -> Option<(i32, i32)> {
        self.rng.choice(self.state.keys(table))
    }

    fn statement(&mut self) -> Statement {
        loop {
            let (kind, target) =
                (self.rng.choice(Kind::available()).unwrap(), self.rng.usize(..self.schema.tables.len()));
            if kind.suits(&self.schema.tables[target]) {
                let (filter, value) = self.filter(target);
                let sql = self.sql(kind, target, &filter);
                return Statement { kind, target, param: sql.contains('?').then_some(value), sql };
            }
        }
    }

    /// A condition on `t` with one `?`, and the value for it.
    fn filter(&mut self, target: usize) -> (String, i32) {
        let id = self.existing_key(target).map_or(0, |key| key.0);
        let (filter, value) = match self.rng.u8(..8) {
            0..=2 => ("t.id = ?", id),
            3..=4 => ("t.id % 4 = ?", id % 4),
            5 => ("t.n = ?", self.rng.i32(0..5)),
            _ => ("t.id >= ?", id),
        };
        (filter.into(), value)
    }

    fn sql(&mut self, kind: Kind, target: usize, filter: &str) -> String {
        let table = &self.schema.tables[target];
        let name = table.name;
        let other = self.schema.tables[self.rng.usize(..self.schema.tables.len())].name;
        let returning = self.rng.choice(["", "", "", " RETURNING *", " RETURNING 1 AS one"]).unwrap();
        let update = format!("UPDATE {name} t SET");
        let sql = match kind {
            Kind::Insert => self.insert(target),
            Kind::Update => format!("{update} {} WHERE {filter}", self.assignments(table)),
            Kind::UpdateFrom => format!("{update} n = t.n + 1 FROM {other} o WHERE o.n = t.n AND {filter}"),
            Kind::ChangeParent => {
                let (id, part) = self.existing_key(table.parents[0]).unwrap_or((1, 1));
                format!("{update} (r0, r0_part) = ({id}, {part}) WHERE {filter}")
            }
            Kind::ChangeKey => {
                let column = if matches!(table.key, Key::OwnedBy(_)) { "part" } else { "id" };
                format!("{update} {column} = {column} + {} WHERE {filter}", self.fresh_number())
            }
            Kind::ShiftCodes => format!("{update} code = code - 1"),
            Kind::MovePartition => format!("{update} part = 1 - part WHERE {filter}"),
            Kind::Delete => format!("DELETE FROM {name} t WHERE {filter}"),
            Kind::DeleteUsing => format!("DELETE FROM {name} AS t USING {other} o WHERE o.n = t.n AND {filter}"),
            Kind::Upsert => self.upsert(target),
            Kind::Merge => return self.merge(target),
            Kind::With => return self.with(target, filter),
        };
        sql + returning
    }

    fn assignments(&mut self, table: &Table) -> String {
        let mut assignments = vec![self.rng.choice(["n = t.n + 1", "n = t.n", "code = -t.code"]).unwrap().to_owned()];
        for (at, column) in table.payload.iter().enumerate() {
            if self.rng.bool() {
                assignments.push(format!("v{at} = {}", column.value(self.rng)));
            }
        }
        assignments.join(", ")
    }

    fn insert(&mut self, target: usize) -> String {
        let table = &self.schema.tables[target];
        if table.key == Key::Identity && self.rng.bool() {
            return format!("INSERT INTO {} (part, n) SELECT g, g FROM generate_series(1, 2) g", table.name);
        }
        let mut rows = Vec::new();
        for _ in 0..self.rng.usize(1..=3) {
            let key = self.fresh_key(target);
            rows.push(self.row(target, key));
        }
        table.insert(&rows)
    }

    fn upsert(&mut self, target: usize) -> String {
        let table = &self.schema.tables[target];
        let (old, new) = (self.existing_key(target).unwrap_or((1, 1)), self.fresh_key(target));
        let rows = [self.row(target, old), self.row(target, new)];
        let action =
            self.rng.choice(["NOTHING", "UPDATE SET n = excluded.n + 7", "UPDATE SET v0 = excluded.v0"]).unwrap();
        format!("{} ON CONFLICT ({}) DO {action}", table.insert(&rows), table.key.columns())
    }

    fn merge(&mut self, target: usize) -> String {
        let table = &self.schema.tables[target];
        let mut keys = self.rng.choose_multiple(self.state.keys(target), 3);
        keys.push(self.fresh_key(target));
        let source: Vec<_> = keys.iter().map(|(id, part)| format!("({id}, {part})")).collect();
        let deletion = self.rng.choice(["", "WHEN MATCHED AND t.n < 2 THEN DELETE "]).unwrap();
        format!(
            "MERGE INTO {} t USING (VALUES {}) s (id, part) ON t.id = s.id AND t.part = s.part \
             {deletion}WHEN MATCHED THEN UPDATE SET {} \
             WHEN NOT MATCHED THEN INSERT (id, part, n){} VALUES (s.id, s.part, 0)",
            table.name,
            source.join(", "),
            self.assignments(table),
            table.overriding()
        )
    }

    fn with(&mut self, target: usize, filter: &str) -> String {
        let table = &self.schema.tables[target];
        let name = table.name;
        match self.rng.u8(..3) {
            0 => format!("WITH gone AS (DELETE FROM {name} t WHERE {filter} RETURNING id) SELECT count(*) FROM gone"),
            1 => format!("WITH changed AS (UPDATE {name} t SET {} WHERE {filter}) SELECT 1", self.assignments(table)),
            _ => format!(
                "WITH added AS ({} RETURNING n) UPDATE {name} t SET n = (SELECT max(n) FROM added) WHERE {filter}",
                self.insert(target)
            ),
        }
    }
}
