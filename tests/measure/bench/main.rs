//! The figures of docs/performance.md, as Markdown. `scripts/bench` runs it.
//!
//! Arguments: Pagila's directory, the `node` program, and the `node_modules` that holds the peers. A last
//! argument names the one section to run. `writes` needs none of the others, so it can be the only argument.

#[path = "../../support/mod.rs"]
mod support;

mod alone;
mod peers;
mod writes;

use std::time::Instant;
use support::cluster::{Cluster, Database};

const SECTIONS: [&str; 5] = ["peers", "memory", "export", "catalog", "writes"];

fn main() {
    let mut arguments: Vec<String> = std::env::args().skip(1).collect();
    let only = arguments.pop_if(|last| SECTIONS.contains(&last.as_str()));
    let cluster = Cluster::start("shared_buffers = 128MB");
    println!("PostgreSQL {}", cluster.sql("SHOW server_version"));
    let mut pagila_database = None;
    for section in SECTIONS {
        if only.as_ref().is_some_and(|only| only != section) {
            continue;
        }
        if section == "writes" {
            writes::measure(&cluster);
            continue;
        }
        let [pagila, node, modules] = &arguments[..] else {
            panic!("run scripts/bench; its sections are {SECTIONS:?}")
        };
        let database = pagila_database.get_or_insert_with(|| load_pagila(&cluster, pagila));
        match section {
            "peers" => peers::compare(database, node, modules),
            "memory" => alone::memory(database),
            "export" => alone::export(database),
            _ => alone::catalog_growth(&cluster),
        }
    }
}

fn load_pagila<'a>(cluster: &'a Cluster, pagila: &str) -> Database<'a> {
    let database = cluster.database("");
    for file in ["pagila-schema.sql", "pagila-data.sql"] {
        support::run(database.psql().args(["-f", &format!("{pagila}/{file}")]));
    }
    database.sql(
        "CREATE TABLE million AS SELECT g::int8 AS id, g % 599 AS customer, 'kind ' || g % 7 AS kind,
             timestamptz '2025-01-01' + g * interval '9 s' AS at, (g % 5000 / 100.0)::numeric(8,2) AS amount
         FROM generate_series(1, 1000000) g; VACUUM ANALYZE",
    );
    database
}

fn milliseconds<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let start = Instant::now();
    let result = work();
    (start.elapsed().as_secs_f64() * 1000.0, result)
}

/// Takes turns, so that a slow moment of the machine falls on all alike. Gives each contender's median.
fn interleaved(contenders: usize, rounds: usize, mut sample: impl FnMut(usize, usize) -> f64) -> Vec<f64> {
    let mut samples = vec![Vec::new(); contenders];
    let (mut order, mut rng): (Vec<usize>, _) = ((0..contenders).collect(), fastrand::Rng::with_seed(5));
    for round in 0..rounds {
        rng.shuffle(&mut order);
        for &contender in &order {
            // What the last one does after its reply must not fall on the next.
            std::thread::sleep(std::time::Duration::from_millis(1));
            samples[contender].push(sample(contender, round));
        }
    }
    samples.iter_mut().for_each(|samples| samples.sort_by(f64::total_cmp));
    samples.iter().map(|samples| samples[rounds / 2]).collect()
}

fn megabytes(kilobytes: u64) -> f64 {
    kilobytes as f64 * 1024.0 / 1e6
}
