//! The databases that several sections use. Each is made when it is first needed.

use crate::scaled;
use crate::support::cluster::{Cluster, Database};
use crate::support::run;
use std::cell::OnceCell;

pub struct Data<'a> {
    pub cluster: &'a Cluster,
    pagila_directory: &'a str,
    pagila: OnceCell<Database<'a>>,
    large_catalog: OnceCell<Database<'a>>,
}

impl<'a> Data<'a> {
    pub fn new(cluster: &'a Cluster, pagila_directory: &'a str) -> Self {
        Self { cluster, pagila_directory, pagila: OnceCell::new(), large_catalog: OnceCell::new() }
    }

    /// With one more table, `million`.
    pub fn pagila(&self) -> &Database<'a> {
        self.pagila.get_or_init(|| {
            let database = self.load_pagila(&["pagila-schema.sql", "pagila-data.sql"]);
            add_million(&database);
            database
        })
    }

    pub fn empty_pagila(&self) -> Database<'a> {
        self.load_pagila(&["pagila-schema.sql"])
    }

    pub fn large_catalog(&self) -> &Database<'a> {
        self.large_catalog.get_or_init(|| many_tables(self.cluster, scaled(10_000)))
    }

    fn load_pagila(&self, files: &[&str]) -> Database<'a> {
        let database = self.cluster.database("");
        for file in files {
            run(database.psql().args(["-f", &format!("{}/{file}", self.pagila_directory)]));
        }
        database
    }
}

pub fn add_million(database: &Database) {
    database.sql(&format!(
        "CREATE TABLE million AS SELECT g::int8 AS id, g % 599 AS customer, 'kind ' || g % 7 AS kind,
             timestamptz '2025-01-01' + g * interval '9 s' AS at, (g % 5000 / 100.0)::numeric(8,2) AS amount
         FROM generate_series(1, {}) g; VACUUM ANALYZE",
        scaled(1_000_000)
    ));
}

/// Each table has six columns, a primary key, and a foreign key to an earlier table. `t0` has a row.
pub fn many_tables(cluster: &Cluster, count: usize) -> Database<'_> {
    let mut script = String::new();
    for at in 0..count {
        let key = if at == 0 { String::new() } else { format!("REFERENCES t{}", at / 2) };
        script += &format!(
            "CREATE TABLE t{at} (id int PRIMARY KEY, ref int {key}, name text, price_{at} numeric, made date, kept bool);\n"
        );
    }
    let database = cluster.database("");
    database.sql(&(script + "INSERT INTO t0 (id, name) VALUES (1, ''); ANALYZE"));
    database
}

/// A copy, which needs nobody to be connected to the original.
pub fn twin<'a>(original: &Database<'a>) -> Database<'a> {
    let name = format!("{}_twin", original.name);
    original.cluster.sql(&format!("CREATE DATABASE {name} TEMPLATE {}", original.name));
    Database { cluster: original.cluster, name }
}
