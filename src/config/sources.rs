//! Gathers each setting's text from flags, variables and URLs, and remembers where it came from.

use super::settings::{LIBPQ_PARAMETERS, SETTINGS, Setting, boolean};
use super::url;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

/// Keyed by our variable's name or, where we have none, by libpq's keyword.
#[derive(Default)]
pub struct Sources {
    values: BTreeMap<&'static str, Sourced>,
    /// What was read and ignored, for the log.
    pub ignored: Vec<String>,
    /// The arguments that are neither flags nor the URL.
    pub words: Vec<String>,
}

pub struct Sourced {
    pub text: String,
    pub origin: String,
}

pub const DEFAULT: &str = "default";
pub const MAX_NUMBER: i64 = i32::MAX as i64;

impl Sources {
    /// Reads the sources strongest first; the first to name a field keeps it.
    pub fn gather(arguments: &[String]) -> Result<Self, String> {
        let mut sources = Self::default();
        sources.read_flags(arguments)?;
        if let Some(url) = sources.values.remove("PG_URL") {
            sources.read_url(&url.text, &url.origin)?;
        }
        for setting in SETTINGS.iter().filter(|setting| setting.variable != "PG_URL") {
            sources.set_if_unset(setting.variable, &variable(setting.variable)?, setting.variable);
        }
        sources.read_url(&variable("PG_URL")?, "PG_URL")?;
        // DATABASE_URL may be meant for another program. Its password must not go to a host that was named elsewhere.
        if sources.get("PG_HOST").is_none() && sources.get("hostaddr").is_none() {
            sources.read_url(&variable("DATABASE_URL")?, "DATABASE_URL")?;
        } else if std::env::var_os("DATABASE_URL").is_some_and(|url| !url.is_empty()) {
            sources.ignored.push("DATABASE_URL, because another setting names the host".into());
        }
        let shared = SETTINGS.iter().filter_map(|setting| Some((setting.variable, setting.libpq?)));
        for (key, name) in shared.chain(LIBPQ_PARAMETERS.iter().copied()) {
            sources.set_if_unset(key, &variable(name)?, name);
        }
        for setting in SETTINGS {
            sources.set_if_unset(setting.variable, setting.default, DEFAULT);
        }
        Ok(sources)
    }

    pub fn get(&self, key: &str) -> Option<&Sourced> {
        self.values.get(key)
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.get(key).map(|value| value.text.as_str())
    }

    pub fn is_default(&self, key: &str) -> bool {
        self.get(key).is_none_or(|value| value.origin == DEFAULT)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'static str, &Sourced)> {
        self.values.iter().map(|(key, value)| (*key, value))
    }

    /// Names a bad setting without repeating its value, which may be a misplaced secret.
    pub fn invalid(&self, key: &str, expected: &str) -> String {
        match self.get(key).map(|value| value.origin.as_str()).filter(|origin| *origin != key) {
            Some(origin) => format!("{key} (from {origin}) must be {expected}"),
            None => format!("{key} must be {expected}"),
        }
    }

    pub fn keyword<T: Copy>(&self, key: &str, choices: &[(&str, T)]) -> Result<Option<T>, String> {
        let Some(text) = self.text(key) else { return Ok(None) };
        let typed = text.replace('_', "-");
        match choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(&typed)) {
            Some((_, value)) => Ok(Some(*value)),
            None => {
                let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
                Err(self.invalid(key, &format!("one of {}", names.join(", "))))
            }
        }
    }

    pub fn boolean(&self, key: &str) -> Result<bool, String> {
        let Some(text) = self.text(key) else { return Ok(false) };
        boolean(text).ok_or_else(|| self.invalid(key, "true or false"))
    }

    pub fn number(&self, key: &str, least: i64, most: i64) -> Result<i64, String> {
        self.text(key)
            .and_then(|text| text.parse().ok())
            .filter(|number| (least..=most).contains(number))
            .ok_or_else(|| self.invalid(key, &format!("a whole number from {least} to {most}")))
    }

    pub fn count(&self, key: &str, least: i64) -> Result<usize, String> {
        Ok(self.number(key, least, MAX_NUMBER)? as usize)
    }

    /// Reads seconds, where 0 means no limit. PostgreSQL keeps timeouts as 32-bit milliseconds, hence the maximum.
    pub fn timeout(&self, key: &str) -> Result<Option<Duration>, String> {
        let seconds = self.number(key, 0, MAX_NUMBER / 1000)?;
        Ok((seconds > 0).then(|| Duration::from_secs(seconds.unsigned_abs())))
    }

    pub fn list<'a>(&'a self, key: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        self.text(key).unwrap_or_default().split(',').map(str::trim).filter(|item| !item.is_empty())
    }

    /// Expands `~/`, because no shell does that for a value in a client's config file.
    pub fn path(&self, key: &str) -> Option<PathBuf> {
        let text = self.text(key)?;
        match (text.strip_prefix("~/"), std::env::home_dir()) {
            (Some(rest), Some(home)) => Some(home.join(rest)),
            _ => Some(text.into()),
        }
    }

    pub fn existing_directory(&self, key: &str) -> Result<Option<PathBuf>, String> {
        let Some(path) = self.path(key) else { return Ok(None) };
        match path.canonicalize() {
            Ok(directory) if directory.is_dir() => Ok(Some(directory)),
            _ => Err(self.invalid(key, "an existing directory")),
        }
    }

    fn set_if_unset(&mut self, key: &'static str, text: &str, origin: &str) {
        let text = if key == "PG_PASSWORD" { text } else { text.trim() };
        if !text.is_empty() {
            self.values.entry(key).or_insert(Sourced { text: text.into(), origin: origin.into() });
        }
    }

    fn read_flags(&mut self, arguments: &[String]) -> Result<(), String> {
        let mut given = Vec::new();
        let mut arguments = arguments.iter().peekable();
        while let Some(argument) = arguments.next() {
            if is_url(argument) {
                given.push(("PG_URL", argument.as_str(), "the URL argument".to_owned()));
                continue;
            }
            if !argument.starts_with('-') || argument == "-" {
                self.words.push(argument.clone());
                continue;
            }
            let name = argument.split(['=', ' ', ':']).next().unwrap_or_default();
            let setting = find_flag(name)?;
            let value = match argument[name.len()..].strip_prefix(['=', ' ']) {
                // `--pg.read-only=$UNSET` gives an empty value, and that must not start a writable server.
                Some("") if setting.is_boolean() => {
                    return Err(format!("{name} needs a value"));
                }
                Some(value) => value,
                None if name != argument => return Err(format!("write {name}=VALUE")),
                None => match arguments.next_if(|next| takes_as_value(setting, next)) {
                    Some(value) => value,
                    None if setting.is_boolean() => "true",
                    None => return Err(format!("{name} needs a value")),
                },
            };
            given.push((setting.variable, value, setting.flag()));
        }
        // The first value to be set is kept, so going backwards lets the last of a repeated flag win.
        for (key, text, origin) in given.into_iter().rev() {
            self.set_if_unset(key, text, &origin);
        }
        Ok(())
    }

    fn read_url(&mut self, text: &str, origin: &str) -> Result<(), String> {
        if text.trim().is_empty() {
            return Ok(());
        }
        let url = url::parse(text).map_err(|problem| format!("{origin} {problem}"))?;
        for (key, text) in &url.fields {
            self.set_if_unset(key, text, origin);
        }
        self.ignored.extend(url.ignored.iter().map(|name| format!("the parameter {name} in {origin}")));
        Ok(())
    }
}

fn variable(name: &str) -> Result<String, String> {
    std::env::var_os(name).unwrap_or_default().into_string().map_err(|_| format!("{name} is not valid UTF-8"))
}

fn find_flag(name: &str) -> Result<&'static Setting, String> {
    if let Some(setting) = SETTINGS.iter().find(|setting| setting.flag().eq_ignore_ascii_case(name)) {
        return Ok(setting);
    }
    // psql's and mysql's short flags carry their value, perhaps a password, right behind the letter.
    let shown = if name.starts_with("--") { name } else { crate::rows::prefix(name, 2) };
    let nearest = SETTINGS.iter().map(Setting::flag).min_by_key(|flag| strsim::levenshtein(flag, name));
    Err(format!("unknown flag {shown}; the nearest is {}", nearest.unwrap_or_default()))
}

fn is_url(argument: &str) -> bool {
    let argument = argument.trim_start_matches([' ', '"', '\'']);
    argument.starts_with("jdbc:") || (argument.contains("://") && argument.starts_with(char::is_alphabetic))
}

/// A boolean flag may stand alone, before another flag, the URL or a command's words.
fn takes_as_value(setting: &Setting, next: &str) -> bool {
    if setting.is_boolean() {
        return !is_url(next) && !["-", "{", "pg_", "call", "check"].iter().any(|start| next.starts_with(start));
    }
    !next.starts_with("--pg.") && !next.starts_with("--log.")
}
