//! The figures of docs/performance.md, as Markdown. `scripts/bench` runs it.
//!
//! Arguments: Pagila's directory, the `node` program, the `node_modules` that holds the peers, and then the sections to
//! run, or none for all. `--quick` takes few rounds and a tenth of the data, which checks the benchmark itself.

#[path = "../../support/mod.rs"]
mod support;

mod alone;
mod bulk;
mod data;
mod job;
mod line;
mod peers;
mod prices;
mod row_compare;
mod servers;
mod tools;
mod writes;

use data::Data;
use serde_json::Value;
use servers::Setup;
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use support::client::Client;
use support::cluster::Cluster;

const SECTIONS: [&str; 12] = [
    "peers",
    "prices",
    "job",
    "tools",
    "large",
    "cut",
    "catalog",
    "memory",
    "export",
    "writes",
    "import",
    "row_compare",
    "find",
    "scripts",
];

/// What a contender does after its reply, such as our reset, must not fall on the next one.
const PAUSE: Duration = Duration::from_millis(3);

static IS_QUICK: LazyLock<bool> = LazyLock::new(|| std::env::args().any(|argument| argument == "--quick"));

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--quick").collect();
    let [pagila, node, modules, chosen @ ..] = &arguments[..] else { panic!("run scripts/bench") };
    assert!(chosen.iter().all(|name| SECTIONS.contains(&name.as_str())), "the sections are {SECTIONS:?}");
    let cluster = Cluster::start("shared_buffers = 128MB");
    println!("PostgreSQL {}", cluster.sql("SHOW server_version"));
    let data = Data::new(&cluster, pagila);
    let setup = || Setup { database: data.pagila(), node, modules };
    for section in SECTIONS.into_iter().filter(|section| chosen.is_empty() || chosen.iter().any(|name| name == section))
    {
        let (time, ()) = milliseconds(|| match section {
            "peers" => peers::compare(&setup()),
            "prices" => prices::measure(data.pagila()),
            "job" => job::compare(&setup()),
            "tools" => tools::on_pagila(&data),
            "large" => tools::on_large_tables(&data),
            "cut" => alone::cut_results(&cluster),
            "catalog" => tools::on_large_catalog(&data),
            "memory" => alone::memory(data.pagila()),
            "export" => alone::export(data.pagila()),
            "writes" => writes::measure(&data),
            "import" => bulk::import(&cluster),
            "find" => bulk::find(&cluster),
            "row_compare" => row_compare::measure(&cluster),
            _ => writes::scripts(&cluster),
        });
        eprintln!("({section} took {:.0} s)", time / 1000.0);
    }
}

/// A number of rows, tables or statements.
fn scaled(count: usize) -> usize {
    if *IS_QUICK { count / 10 } else { count }
}

/// The first column holds text, and the others figures.
fn heading(columns: &[&str]) {
    println!("\n| {} |\n|---|{}", columns.join(" | "), "--:|".repeat(columns.len() - 1));
}

fn succeed(client: &mut Client, tool: &str, arguments: &Value) -> Value {
    let result = client.call(tool, arguments.clone());
    assert!(result.get("error").is_none(), "{tool}: {result}");
    result
}

fn milliseconds<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let start = Instant::now();
    let result = work();
    (start.elapsed().as_secs_f64() * 1000.0, result)
}

/// Takes turns, so that a slow moment of the machine falls on all alike. Gives each contender's median.
fn interleaved(contenders: usize, rounds: usize, mut sample: impl FnMut(usize, usize) -> f64) -> Vec<f64> {
    let rounds = if *IS_QUICK { rounds.div_ceil(20) } else { rounds };
    let mut samples = vec![Vec::new(); contenders];
    let (mut order, mut rng): (Vec<usize>, _) = ((0..contenders).collect(), fastrand::Rng::with_seed(5));
    for round in 0..rounds {
        rng.shuffle(&mut order);
        for &contender in &order {
            std::thread::sleep(PAUSE);
            samples[contender].push(sample(contender, round));
        }
    }
    samples.iter_mut().for_each(|samples| samples.sort_by(f64::total_cmp));
    samples.iter().map(|samples| samples[rounds / 2]).collect()
}

fn median(rounds: usize, mut sample: impl FnMut() -> f64) -> f64 {
    interleaved(1, rounds, |_, _| sample())[0]
}

fn peak_megabytes(pid: u32) -> f64 {
    support::process_status(pid, "VmHWM") as f64 * 1024.0 / 1e6
}
