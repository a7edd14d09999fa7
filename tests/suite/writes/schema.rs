//! Generates a few small tables that refer to each other.
//!
//! Every table has `id` and `part`, of which its key is made; `n`, a plain number; and `tag`, which no statement
//! changes, so that a row can be followed through a change of its key.

use super::values::{self, Type};
use crate::support::cluster::VERSION;
use fastrand::Rng;

const NAMES: [&str; 4] = ["alpha", "\"Be ta\"", "gamma", "\"order\""];
const ROWS: i32 = 10;

pub struct Schema {
    pub tables: Vec<Table>,
    /// Creates and fills the tables.
    pub sql: String,
}

pub struct Table {
    /// Quoted where it must be.
    pub name: &'static str,
    pub key: Key,
    pub is_partitioned: bool,
    /// A second unique column, `code`.
    pub has_code: bool,
    /// The types of `v0`, `v1` and so on.
    pub payload: Vec<&'static Type>,
    /// The tables that `r0` with `r0_part`, `r1` with `r1_part` and so on refer to.
    pub parents: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Key {
    None,
    Id,
    /// `id`, generated always.
    Identity,
    IdAndPart,
    /// `id` and `part`, where `id` also refers to this table. A cascade therefore changes the key.
    OwnedBy(usize),
}

impl Key {
    pub fn columns(self) -> &'static str {
        if self.has_part() { "id, part" } else { "id" }
    }

    pub fn has_part(self) -> bool {
        matches!(self, Self::IdAndPart | Self::OwnedBy(_))
    }
}

impl Schema {
    pub fn generate(rng: &mut Rng) -> Self {
        let mut tables = Vec::new();
        for name in &NAMES[..rng.usize(2..=NAMES.len())] {
            tables.push(Table::generate(name, &tables, rng));
        }
        // Any keyed table can be a parent, which gives self-references and cycles.
        let keyed: Vec<usize> = (0..tables.len()).filter(|at| tables[*at].key != Key::None).collect();
        for table in &mut tables {
            for _ in 0..rng.choice([0, 1, 1, 1, 2]).unwrap() {
                table.parents.push(*rng.choice(&keyed).unwrap());
            }
        }
        let mut sql = format!("{}CREATE SEQUENCE tags;\n", values::DEFINITIONS);
        for table in &tables {
            sql += &table.definition(rng);
            sql += &table.first_rows(rng);
        }
        for table in &tables {
            sql += &table.foreign_keys(&tables, rng);
        }
        Self { tables, sql }
    }
}

impl Table {
    fn generate(name: &'static str, earlier: &[Table], rng: &mut Rng) -> Self {
        let owner = earlier.iter().position(|table| matches!(table.key, Key::Id | Key::Identity));
        let key = match (rng.u8(..12), owner) {
            (0, _) if !earlier.is_empty() => Key::None,
            (1..=2, _) if *VERSION >= 100000 => Key::Identity,
            (3..=5, _) => Key::IdAndPart,
            (6..=8, Some(owner)) => Key::OwnedBy(owner),
            _ => Key::Id,
        };
        let is_partitioned = rng.bool() && key.has_part() && *VERSION >= 120000;
        let payload = (0..rng.usize(1..=4)).map(|_| Type::pick(rng)).collect();
        Self { name, key, is_partitioned, has_code: rng.bool() && !is_partitioned, payload, parents: Vec::new() }
    }

    /// How many foreign keys can change its rows.
    pub fn foreign_key_count(&self) -> usize {
        self.parents.len() + usize::from(matches!(self.key, Key::OwnedBy(_)))
    }

    /// The columns that `row` gives values for.
    pub fn columns(&self) -> String {
        let mut columns = String::from("id, part, code, n");
        for at in 0..self.payload.len() {
            columns += &format!(", v{at}");
        }
        for at in 0..self.parents.len() {
            columns += &format!(", r{at}, r{at}_part");
        }
        columns
    }

    /// What stands between INSERT's columns and its values.
    pub fn overriding(&self) -> &'static str {
        if self.key == Key::Identity { " OVERRIDING SYSTEM VALUE" } else { "" }
    }

    /// A row for VALUES. Each key is an `id` and a `part`.
    pub fn row(&self, key: (i32, i32), code: i32, parent_keys: &[Option<(i32, i32)>], rng: &mut Rng) -> String {
        let mut row = format!("({}, {}, {code}, {}", key.0, key.1, rng.u8(..5));
        for column in &self.payload {
            row += &format!(", {}", column.value(rng));
        }
        for parent_key in parent_keys {
            row += &parent_key.map_or(", NULL, NULL".into(), |(id, part)| format!(", {id}, {part}"));
        }
        row + ")"
    }

    pub fn insert(&self, rows: &[String]) -> String {
        format!("INSERT INTO {} ({}){} VALUES {}", self.name, self.columns(), self.overriding(), rows.join(", "))
    }

    fn definition(&self, rng: &mut Rng) -> String {
        let name = self.name;
        let identity = if self.key == Key::Identity { " GENERATED ALWAYS AS IDENTITY" } else { "" };
        let unique = if self.has_code { " UNIQUE" } else { "" };
        let mut columns = format!(
            "dropped int, id int NOT NULL{identity}, part int NOT NULL, code int{unique}, n int NOT NULL, \
             tag bigint NOT NULL DEFAULT nextval('tags')"
        );
        // Some releases of 12 cannot compute a column in a partition whose column numbers differ.
        let generated_since = if self.is_partitioned { 130000 } else { 120000 };
        if rng.u8(..3) == 0 && *VERSION >= generated_since {
            columns += ", twice int GENERATED ALWAYS AS (n * 2) STORED";
        }
        if rng.u8(..4) == 0 && *VERSION >= 100000 {
            columns += ", ticket int GENERATED ALWAYS AS IDENTITY";
        }
        for (at, column) in self.payload.iter().enumerate() {
            columns += &format!(", v{at} {}", column.name);
        }
        for at in 0..self.parents.len() {
            columns += &format!(", r{at} int DEFAULT 1, r{at}_part int DEFAULT 1");
        }
        if self.key != Key::None {
            columns += &format!(", PRIMARY KEY ({})", self.key.columns());
        }
        let partitioning = if self.is_partitioned { " PARTITION BY LIST (part)" } else { "" };
        // The dropped column makes a partition's column numbers differ from its root's.
        let mut sql = format!("CREATE TABLE {name} ({columns}){partitioning};\nALTER TABLE {name} DROP dropped;\n");
        if self.is_partitioned {
            let stem = name.replace(['"', ' '], "");
            for (at, bound) in ["FOR VALUES IN (0)", "FOR VALUES IN (1)", "DEFAULT"].iter().enumerate() {
                sql += &format!("CREATE TABLE {stem}_{at} PARTITION OF {name} {bound};\n");
            }
        }
        sql
    }

    /// Every table starts with the same keys, so any of them is a valid reference.
    fn first_rows(&self, rng: &mut Rng) -> String {
        let mut rows = Vec::new();
        for id in 1..=ROWS {
            let mut parent_keys = Vec::new();
            for _ in &self.parents {
                let parent = rng.i32(1..=ROWS + 2);
                parent_keys.push((parent <= ROWS).then_some((parent, parent % 2)));
            }
            rows.push(self.row((id, id % 2), id, &parent_keys, rng));
            if self.key.has_part() && rng.u8(..3) == 0 {
                rows.push(self.row((id, 2), 100 + 2 * id, &parent_keys, rng));
            }
        }
        self.insert(&rows) + ";\n"
    }

    fn foreign_keys(&self, tables: &[Table], rng: &mut Rng) -> String {
        let start = format!("ALTER TABLE {} ADD FOREIGN KEY", self.name);
        let mut sql = String::new();
        if let Key::OwnedBy(owner) = self.key {
            sql += &format!("{start} (id) REFERENCES {} ON DELETE CASCADE ON UPDATE CASCADE;\n", tables[owner].name);
        }
        for (at, parent) in self.parents.iter().enumerate() {
            let parent = &tables[*parent];
            let columns = if parent.key.has_part() { format!("r{at}, r{at}_part") } else { format!("r{at}") };
            let on_delete =
                rng.choice(["CASCADE", "CASCADE", "CASCADE", "SET NULL", "SET DEFAULT", "NO ACTION"]).unwrap();
            let on_update = rng.choice(["CASCADE", "CASCADE", "CASCADE", "SET NULL", "NO ACTION"]).unwrap();
            let timing = rng.choice(["", "", "", " DEFERRABLE INITIALLY DEFERRED"]).unwrap();
            sql += &format!(
                "{start} ({columns}) REFERENCES {} ON DELETE {on_delete} ON UPDATE {on_update}{timing};\n",
                parent.name
            );
        }
        sql
    }
}
