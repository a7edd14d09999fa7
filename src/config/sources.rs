//! Gathers each setting's text from flags, variables and URLs, and remembers where it came from.

use super::settings::{LIBPQ_PARAMETERS, SETTINGS, Setting, boolean};
use super::url::{self, Url};
use super::{duration, keywords, near_miss, service};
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
const MAX_NUMBER: i64 = i32::MAX as i64;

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
        if ["PG_HOST", "hostaddr", "service"].iter().all(|key| sources.get(key).is_none()) {
            sources.read_url(&variable("DATABASE_URL")?, "DATABASE_URL")?;
        } else if std::env::var_os("DATABASE_URL").is_some_and(|url| !url.is_empty()) {
            sources.ignored.push("DATABASE_URL, because another setting names the host".into());
        }
        sources.read_service()?;
        let shared = SETTINGS.iter().filter_map(|setting| Some((setting.variable, setting.libpq?)));
        for (key, name) in shared.chain(LIBPQ_PARAMETERS.iter().copied()) {
            sources.set_if_unset(key, &variable(name)?, name);
        }
        for setting in SETTINGS {
            sources.set_if_unset(setting.variable, setting.default, DEFAULT);
        }
        let near_misses = near_miss::check(&sources)?;
        sources.ignored.extend(near_misses);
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

    /// 0 means no limit. PostgreSQL keeps timeouts as 32-bit milliseconds, hence the maximum.
    pub fn timeout(&self, key: &str) -> Result<Option<Duration>, String> {
        self.duration(key, Duration::from_millis(MAX_NUMBER.unsigned_abs()))
    }

    /// 0 or less means never.
    pub fn interval(&self, key: &str) -> Result<Option<Duration>, String> {
        if self.text(key).and_then(|text| duration::parse(text.strip_prefix('-')?)).is_some() {
            return Ok(None);
        }
        self.duration(key, Duration::from_secs(MAX_NUMBER.unsigned_abs()))
    }

    fn duration(&self, key: &str, most: Duration) -> Result<Option<Duration>, String> {
        let Some(duration) = self.text(key).and_then(duration::parse).filter(|duration| *duration <= most) else {
            let days = most.as_secs() / 86400;
            return Err(self.invalid(key, &format!("seconds, or a time such as 500ms, 30s, 5min or 1h, up to {days}d")));
        };
        Ok((!duration.is_zero()).then_some(duration))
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
        let mut pairs = Vec::new();
        let mut arguments = arguments.iter().peekable();
        while let Some(argument) = arguments.next() {
            // Without quotes, a shell hands over `host=a dbname=b` as two arguments.
            if keywords::is_connection_string(argument) {
                pairs.push(argument.as_str());
                continue;
            }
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
        let connection_string = pairs.join(" ");
        if !pairs.is_empty() && given.iter().any(|(key, ..)| *key == "PG_URL") {
            return Err("give either a URL or keyword=value arguments, not both".into());
        }
        given.push(("PG_URL", &connection_string, "the connection string argument".to_owned()));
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
        let url = if keywords::is_connection_string(text) { keywords::parse(text) } else { url::parse(text) };
        self.add(&url.map_err(|problem| format!("{origin} {problem}"))?, origin);
        Ok(())
    }

    /// As in libpq, a service is weaker than a connection string and stronger than PGHOST and its kin.
    fn read_service(&mut self) -> Result<(), String> {
        self.set_if_unset("service", &variable("PGSERVICE")?, "PGSERVICE");
        self.set_if_unset("servicefile", &variable("PGSERVICEFILE")?, "PGSERVICEFILE");
        let Some(name) = self.text("service") else { return Ok(()) };
        let (url, origin) = service::find(name, self)?;
        self.add(&url, &origin);
        Ok(())
    }

    fn add(&mut self, url: &Url, origin: &str) {
        for (key, text) in &url.fields {
            self.set_if_unset(key, text, origin);
        }
        self.ignored.extend(url.ignored.iter().map(|name| format!("the parameter {name} in {origin}")));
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
        return !is_url(next)
            && !keywords::is_connection_string(next)
            && !["-", "{", "pg_", "call", "check"].iter().any(|start| next.starts_with(start));
    }
    !next.starts_with("--pg.") && !next.starts_with("--log.")
}
