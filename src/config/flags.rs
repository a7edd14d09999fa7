//! Reads the command line.

use super::settings::{SETTINGS, Setting};
use super::{keywords, names};

#[derive(Default)]
pub struct Flags {
    given: Vec<Flag>,
    /// The arguments that are neither flags nor the URL.
    pub words: Vec<String>,
}

pub struct Flag {
    server: Option<String>,
    pub key: &'static str,
    pub text: String,
    pub origin: String,
}

impl Flags {
    pub fn read(arguments: &[String]) -> Result<Self, String> {
        let mut flags = Self::default();
        let mut pairs = Vec::new();
        let mut arguments = arguments.iter().peekable();
        while let Some(argument) = arguments.next() {
            // Without quotes, a shell hands over `host=a dbname=b` as two arguments.
            if keywords::is_connection_string(argument) {
                pairs.push(argument.as_str());
                continue;
            }
            if is_url(argument) {
                flags.push_url(argument, "the URL argument");
                continue;
            }
            if !argument.starts_with('-') || argument == "-" {
                flags.words.push(argument.clone());
                continue;
            }
            let name = argument.split(['=', ' ', ':']).next().unwrap_or_default();
            let (server, setting) = find_flag(name)?;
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
            let origin = setting.flag_for(server.as_deref());
            flags.given.push(Flag { server, key: setting.variable, text: value.to_owned(), origin });
        }
        if !pairs.is_empty() && flags.of(None).any(|flag| flag.key == "PG_URL") {
            return Err("give either a URL or keyword=value arguments, not both".into());
        }
        flags.push_url(&pairs.join(" "), "the connection string argument");
        Ok(flags)
    }

    /// The flags for one named server, or the unnamed ones. The last comes first, since it wins.
    pub fn of(&self, server: Option<&str>) -> impl Iterator<Item = &Flag> {
        self.given.iter().rev().filter(move |flag| flag.server.as_deref() == server)
    }

    pub fn servers(&self) -> impl Iterator<Item = &str> {
        self.given.iter().filter_map(|flag| flag.server.as_deref())
    }

    fn push_url(&mut self, text: &str, origin: &str) {
        self.given.push(Flag { server: None, key: "PG_URL", text: text.to_owned(), origin: origin.to_owned() });
    }
}

/// The setting, and the server that it is for if the flag names one.
fn find_flag(name: &str) -> Result<(Option<String>, &'static Setting), String> {
    let find = |flag: &str| SETTINGS.iter().find(|setting| setting.flag().eq_ignore_ascii_case(flag));
    if let Some(setting) = find(name) {
        return Ok((None, setting));
    }
    let lower = name.to_ascii_lowercase();
    let mut candidates: Vec<String> = SETTINGS.iter().map(Setting::flag).collect();
    if let Some((first, last)) = lower.strip_prefix("--pg.").and_then(|rest| rest.rsplit_once('.')) {
        if let Some(setting) = find(&format!("--pg.{last}")) {
            return Ok((Some(names::checked(first, &setting.flag_for(Some("NAME")))?), setting));
        }
        // The name is not repeated: behind a setting, it may be that setting's value.
        if let Some(setting) = find(&format!("--pg.{first}")) {
            return Err(format!("a server's name comes first in a flag, as in {}", setting.flag_for(Some("NAME"))));
        }
        candidates.extend(SETTINGS.iter().map(|setting| setting.flag_for(Some(first))));
    }
    // psql's and mysql's short flags carry their value, perhaps a password, right behind the letter.
    let shown = if name.starts_with("--") { name } else { crate::rows::prefix(name, 2) };
    let nearest = candidates.into_iter().min_by_key(|flag| strsim::levenshtein(flag, name));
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
