//! One-line logs on stderr.

use super::printable;
use crate::config::Config;
use crate::secrets::shapes;
use std::io::Write;

pub fn start(config: &Config) {
    // Only our own records are logged, because the driver's hold SQL and parameter values.
    env_logger::Builder::new()
        .filter_level(log::LevelFilter::Off)
        .filter_module(env!("CARGO_CRATE_NAME"), config.log_level)
        .format(|out, record| {
            let text = printable(&shapes::mask(&record.args().to_string()));
            writeln!(out, "{} {} {text}", out.timestamp_seconds(), record.level())
        })
        .init();
    // A panic's message may quote the data that caused it, so only its location is logged.
    std::panic::set_hook(Box::new(|panic| {
        log::error!("Internal error at {}", panic.location().map(ToString::to_string).unwrap_or_default());
    }));
    for what in &config.sources.ignored {
        log::info!("Ignoring {what}");
    }
}
