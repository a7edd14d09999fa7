//! Everything that the process was started with: its servers and its command.

use super::flags::Flags;
use super::settings::SETTINGS;
use super::{Config, Sources, names, near_miss};

pub struct Setup {
    /// Never empty. `default` comes first if there is one, then the others by name.
    pub servers: Vec<Config>,
    /// The arguments that are neither flags nor the URL.
    pub words: Vec<String>,
}

impl Setup {
    /// The error names the setting at fault.
    pub fn load(arguments: &[String]) -> Result<Self, String> {
        let flags = Flags::read(arguments)?;
        let unnamed = Sources::unnamed(&flags)?;
        let of_server = |name: &str, problem: String| format!("server {name}: {problem}");
        let mut named = Vec::new();
        for (name, variables) in names::gather(&flags)? {
            named.push(Sources::named(&name, &variables, &flags).map_err(|problem| of_server(&name, problem))?);
        }
        let mut ignored = near_miss::check(&unnamed, &named)?;
        require_addresses(&named)?;

        let mut servers = Vec::new();
        if named.is_empty() || unnamed.names_server() {
            servers.push(Config::read(unnamed)?);
        } else {
            ignored.extend(unused_unnamed_settings(&unnamed));
        }
        for sources in named {
            let name = sources.server.clone().unwrap_or_default();
            servers.push(Config::read(sources).map_err(|problem| of_server(&name, problem))?);
        }
        servers[0].sources.ignored.extend(ignored);
        Ok(Self { servers, words: flags.words })
    }
}

/// A name without an address is most likely misspelt, and `PG_READ_ONLY__PRDO` must not leave `prod` writable.
fn require_addresses(named: &[Sources]) -> Result<(), String> {
    let (placed, stray): (Vec<_>, Vec<_>) = named.iter().partition(|sources| sources.names_server());
    let Some(name) = stray.first().and_then(|sources| sources.server.as_ref()) else { return Ok(()) };
    let suffix = name.to_ascii_uppercase();
    let mut problem = format!("server {name} has settings but no address; set PG_URL__{suffix} or PG_HOST__{suffix}");
    let others: Vec<&str> = placed.iter().filter_map(|sources| sources.server.as_deref()).collect();
    if !others.is_empty() {
        problem += &format!(", or correct the name to one of {}", others.join(", "));
    }
    Err(problem)
}

fn unused_unnamed_settings(unnamed: &Sources) -> impl Iterator<Item = String> {
    let own = SETTINGS.iter().filter(|setting| !setting.is_inherited() && !unnamed.is_default(setting.variable));
    own.filter_map(|setting| {
        let origin = &unnamed.get(setting.variable)?.origin;
        Some(format!("{origin}, which named servers do not inherit; they take {}", setting.variable_for("NAME")))
    })
}
