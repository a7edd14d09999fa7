//! Gathers each setting's text from flags, variables and URLs, and remembers where it came from.

use super::flags::Flags;
use super::names::Variables;
use super::settings::{LIBPQ_PARAMETERS, SETTINGS, boolean};
use super::url::{self, ConnectionParameters};
use super::{duration, keywords, service};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

/// Keyed by our variable's name or, where we have none, by libpq's keyword.
#[derive(Default)]
pub struct Sources {
    values: BTreeMap<&'static str, SourcedValue>,
    /// What was read and ignored, for the log.
    pub ignored: Vec<String>,
    /// None for the unnamed settings.
    pub server: Option<String>,
    has_url: bool,
}

pub struct SourcedValue {
    pub text: String,
    pub origin: String,
}

pub const DEFAULT: &str = "default";
const MAX_NUMBER: i64 = i32::MAX as i64;

impl Sources {
    /// Reads the sources strongest first; the first to name a field keeps it.
    pub fn unnamed(flags: &Flags) -> Result<Self, String> {
        let mut sources = Self::default();
        sources.read_own(flags, Some)?;
        // DATABASE_URL may be meant for another program. Its password must not go to a host that was named elsewhere.
        if ["PG_HOST", "hostaddr", "service"].iter().all(|key| sources.get(key).is_none()) {
            sources.read_url(&variable("DATABASE_URL")?, "DATABASE_URL")?;
        } else if std::env::var_os("DATABASE_URL").is_some_and(|url| !url.is_empty()) {
            sources.ignored.push("DATABASE_URL, because another setting names the host".into());
        }
        sources.set_if_unset("service", &variable("PGSERVICE")?, "PGSERVICE");
        sources.read_service()?;
        let shared = SETTINGS.iter().filter_map(|setting| Some((setting.variable, setting.libpq?)));
        for (key, name) in shared.chain(LIBPQ_PARAMETERS.iter().copied()) {
            sources.set_if_unset(key, &variable(name)?, name);
        }
        sources.fill_in_defaults();
        Ok(sources)
    }

    /// DATABASE_URL and libpq's variables describe some other server, so they are not read here.
    pub fn named(name: &str, variables: &Variables, flags: &Flags) -> Result<Self, String> {
        let mut sources = Self { server: Some(name.to_owned()), ..Self::default() };
        sources.read_own(flags, |key| variables.get(key).map(String::as_str))?;
        sources.read_service()?;
        sources.inherit(flags)?;
        sources.set_if_unset("passfile", &variable("PGPASSFILE")?, "PGPASSFILE");
        sources.fill_in_defaults();
        Ok(sources)
    }

    pub fn names_server(&self) -> bool {
        self.has_url || ["PG_HOST", "hostaddr", "service"].iter().any(|key| !self.is_default(key))
    }

    pub fn get(&self, key: &str) -> Option<&SourcedValue> {
        self.values.get(key)
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.get(key).map(|value| value.text.as_str())
    }

    pub fn is_default(&self, key: &str) -> bool {
        self.get(key).is_none_or(|value| value.origin == DEFAULT)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'static str, &SourcedValue)> {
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
        match (text.strip_prefix('~').and_then(|rest| rest.strip_prefix(std::path::is_separator)), std::env::home_dir())
        {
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
            self.values.entry(key).or_insert(SourcedValue { text: text.into(), origin: origin.into() });
        }
    }

    /// Reads this server's flags, the URL in its flags, its variables, and the URL in its variables, in that order.
    /// `variable_of` names a setting's variable, if it has one.
    fn read_own<'a>(
        &mut self,
        flags: &Flags,
        variable_of: impl Fn(&'static str) -> Option<&'a str>,
    ) -> Result<(), String> {
        for flag in flags.of(self.server.clone().as_deref()) {
            self.set_if_unset(flag.key, &flag.text, &flag.origin);
        }
        if let Some(url) = self.values.remove("PG_URL") {
            self.read_url(&url.text, &url.origin)?;
        }
        for setting in SETTINGS {
            if let Some(name) = variable_of(setting.variable) {
                self.set_if_unset(setting.variable, &variable(name)?, name);
            }
        }
        self.values.remove("PG_URL").map_or(Ok(()), |url| self.read_url(&url.text, &url.origin))
    }

    /// Copies limits and policies from the unnamed flags and variables. Nothing is inherited from the unnamed URL.
    fn inherit(&mut self, flags: &Flags) -> Result<(), String> {
        let mut shared = Self::default();
        for setting in SETTINGS.iter().filter(|setting| setting.is_inherited()) {
            for flag in flags.of(None).filter(|flag| flag.key == setting.variable) {
                shared.set_if_unset(flag.key, &flag.text, &flag.origin);
            }
            shared.set_if_unset(setting.variable, &variable(setting.variable)?, setting.variable);
        }
        // Masking one more column on a server must not unmask the others there.
        if let (Some(own), Some(shared)) = (self.values.get_mut("PG_MASK"), shared.get("PG_MASK")) {
            own.text += &format!(",{}", shared.text);
            own.origin += &format!(" and {}", shared.origin);
        }
        for (key, value) in shared.iter() {
            self.set_if_unset(key, &value.text, &value.origin);
        }
        Ok(())
    }

    fn fill_in_defaults(&mut self) {
        for setting in SETTINGS {
            self.set_if_unset(setting.variable, setting.default, DEFAULT);
        }
    }

    fn read_url(&mut self, text: &str, origin: &str) -> Result<(), String> {
        if text.trim().is_empty() {
            return Ok(());
        }
        self.has_url = true;
        let url = if keywords::is_connection_string(text) { keywords::parse(text) } else { url::parse(text) };
        self.add(&url.map_err(|problem| format!("{origin} {problem}"))?, origin);
        Ok(())
    }

    /// As in libpq, a service is weaker than a connection string and stronger than PGHOST and its kin.
    fn read_service(&mut self) -> Result<(), String> {
        self.set_if_unset("servicefile", &variable("PGSERVICEFILE")?, "PGSERVICEFILE");
        let Some(name) = self.text("service") else { return Ok(()) };
        let (url, origin) = service::find(name, self)?;
        self.add(&url, &origin);
        Ok(())
    }

    fn add(&mut self, url: &ConnectionParameters, origin: &str) {
        for (key, text) in &url.fields {
            self.set_if_unset(key, text, origin);
        }
        self.ignored.extend(url.ignored.iter().map(|name| format!("the parameter {name} in {origin}")));
    }
}

fn variable(name: &str) -> Result<String, String> {
    std::env::var_os(name).unwrap_or_default().into_string().map_err(|_| format!("{name} is not valid UTF-8"))
}
