use mcp_postgresql::cli::{self, bad_usage, help};
use mcp_postgresql::config::Setup;
use mcp_postgresql::target::Targets;
use std::ffi::OsString;
use std::process::ExitCode;
use std::sync::Arc;

fn main() -> ExitCode {
    let arguments: Result<Vec<String>, _> = std::env::args_os().skip(1).map(OsString::into_string).collect();
    ExitCode::from(match arguments {
        Ok(arguments) => run(&arguments),
        Err(_) => bad_usage("an argument is not valid UTF-8"),
    })
}

fn run(arguments: &[String]) -> u8 {
    if arguments.iter().any(|argument| argument == "--help" || argument == "-h") {
        cli::print(&help::text());
        return 0;
    }
    if arguments.iter().any(|argument| argument == "--version" || argument == "-V") {
        cli::print(help::VERSION);
        return 0;
    }
    let loaded = Setup::load(arguments).and_then(|setup| Ok((Arc::new(Targets::new(setup.servers)?), setup.words)));
    let (targets, words) = match loaded {
        Ok(loaded) => loaded,
        Err(problem) => return bad_usage(&problem),
    };
    if let Err(problem) = mcp_postgresql::tools::check_names(&targets) {
        return bad_usage(&problem);
    }
    cli::logging::start(&targets);
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let status = match words[..] {
        [] => cli::serve::run(&targets),
        ["check"] => cli::check::run(&targets),
        ["check", kind, ref schemas @ ..] => cli::check::print_role(&targets, kind, schemas),
        ["call", tool] => cli::call::run(&targets, tool, None),
        ["call", tool, json] => cli::call::run(&targets, tool, Some(json)),
        ["call", ..] => bad_usage("call takes a tool's name and, in quotes, one JSON object"),
        // The word is not repeated: it may be a password that lost its flag.
        _ => bad_usage("an argument is not a flag, a postgresql:// URL, or the command call or check"),
    };
    for target in targets.all() {
        target.pools.close();
    }
    status
}
