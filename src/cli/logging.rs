//! One-line logs on stderr.

use super::printable;
use crate::secrets::recognition::shapes;
use crate::target::Targets;
use std::io::Write;
use std::time::SystemTime;

pub fn start(targets: &Targets) {
    // Only our own records are logged, because the driver's hold SQL and parameter values.
    env_logger::Builder::new()
        .filter_level(log::LevelFilter::Off)
        .filter_module(env!("CARGO_CRATE_NAME"), targets.first().config.log_level)
        .format(|out, record| {
            let text = printable(&shapes::mask(&record.args().to_string()));
            writeln!(out, "{} {} {text}", humantime::format_rfc3339_seconds(SystemTime::now()), record.level())
        })
        .init();
    // A panic's message may quote the data that caused it, so only its location is logged.
    std::panic::set_hook(Box::new(|panic| {
        log::error!("Internal error at {}", panic.location().map(ToString::to_string).unwrap_or_default());
    }));
    for what in targets.all().iter().flat_map(|target| &target.config.sources.ignored) {
        log::info!("Ignoring {what}");
    }
}
