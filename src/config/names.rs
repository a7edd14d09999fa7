//! The names of servers, as variables and flags give them.

use super::flags::Flags;
use super::settings::{SETTINGS, Setting};
use std::collections::BTreeMap;

/// The server that the unnamed settings describe.
pub const DEFAULT_SERVER: &str = "default";
const MAX_CHARS: usize = 32;

/// For each of one server's settings, the variable that gives it.
pub type Variables = BTreeMap<&'static str, String>;

/// Every server that a variable or flag names.
pub fn gather(flags: &Flags) -> Result<BTreeMap<String, Variables>, String> {
    let mut servers: BTreeMap<_, _> = flags.servers().map(|name| (name.to_owned(), Variables::new())).collect();
    for (variable, value) in std::env::vars_os() {
        let variable = variable.to_string_lossy();
        let Some((setting, name)) = split(&variable).filter(|_| !value.to_string_lossy().trim().is_empty()) else {
            continue;
        };
        if !setting.variable.starts_with("PG_") {
            return Err(format!("{} is for the whole process, and takes no server's name", setting.variable));
        }
        let name = checked(name, &setting.variable_for("NAME"))?;
        if let Some(other) = servers.entry(name).or_default().insert(setting.variable, variable.to_string()) {
            return Err(format!("{other} and {variable} are the same setting; unset one"));
        }
    }
    Ok(servers)
}

/// `PG_URL__PROD` is `PG_URL` and `PROD`.
pub fn split(variable: &str) -> Option<(&'static Setting, &str)> {
    let (stem, name) = variable.split_once("__")?;
    // Windows ignores case in the names of variables.
    let is_stem = |known: &str| known == stem || (cfg!(windows) && known.eq_ignore_ascii_case(stem));
    Some((SETTINGS.iter().find(|setting| is_stem(setting.variable))?, name))
}

/// A variable's name has no `-` and is usually in capitals, so neither difference makes another server.
pub fn normalized(name: &str) -> String {
    name.trim().to_ascii_lowercase().replace('-', "_")
}

/// A bad name is not repeated: it may be a value that lost its `=`.
pub fn checked(name: &str, place: &str) -> Result<String, String> {
    let name = normalized(name);
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric());
    if name.len() > MAX_CHARS || !name.split('_').all(is_word) {
        return Err(format!("NAME in {place} must be up to {MAX_CHARS} letters, digits and single underscores"));
    }
    if name == DEFAULT_SERVER {
        return Err(format!("NAME in {place} cannot be default: the settings without a name are that server's"));
    }
    Ok(name)
}
