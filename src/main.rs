use mcp_postgresql::cli::{self, bad_usage, help};
use mcp_postgresql::config::Config;
use mcp_postgresql::db::Pools;
use std::process::ExitCode;
use std::sync::Arc;

fn main() -> ExitCode {
    let arguments: Result<Vec<String>, _> =
        std::env::args_os().skip(1).map(|argument| argument.into_string()).collect();
    ExitCode::from(arguments.map_or_else(|_| bad_usage("an argument is not valid UTF-8"), |arguments| run(&arguments)))
}

fn run(arguments: &[String]) -> u8 {
    let has = |flags: [&str; 2]| arguments.iter().any(|argument| flags.contains(&argument.as_str()));
    if has(["--help", "-h"]) || has(["--version", "-V"]) {
        cli::print(&if has(["--help", "-h"]) { help::text() } else { help::VERSION.to_owned() });
        return 0;
    }
    let config = match Config::load(arguments) {
        Ok(config) => Arc::new(config),
        Err(problem) => return bad_usage(&problem),
    };
    cli::logging::start(&config);
    let pools = Pools::new(config.clone());
    let words: Vec<&str> = config.sources.words.iter().map(String::as_str).collect();
    let status = match words[..] {
        [] => cli::serve::run(config.clone(), &pools),
        ["check"] => cli::check::run(config.clone(), &pools),
        ["call", tool] => cli::call::run(config.clone(), &pools, tool, None),
        ["call", tool, json] => cli::call::run(config.clone(), &pools, tool, Some(json)),
        ["call", ..] => bad_usage("call takes a tool's name and, in quotes, one JSON object"),
        // The word is not repeated: it may be a password that lost its flag.
        _ => bad_usage("an argument is not a flag, a postgresql:// URL, or the command call or check"),
    };
    pools.close();
    status
}
