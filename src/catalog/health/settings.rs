//! Settings that can risk data or memory, with where each is set.

use serde::Deserialize;

#[derive(Deserialize)]
pub struct RiskySetting {
    pub name: String,
    /// An override's is spelt as it was given, as in `false` or `2GB`.
    pub value: String,
    /// For a setting that is counted in pages.
    pub page_bytes: Option<i64>,
    #[serde(default)]
    pub pending_restart: bool,
    /// The value is an override that applies to our own session.
    pub is_ours: bool,
    pub scope: SettingScope,
    /// These three are quoted.
    pub role: Option<String>,
    pub database: Option<String>,
    pub table: Option<String>,
    /// The role's or the database's, whichever is lower.
    pub connection_limit: Option<i64>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SettingScope {
    Server,
    /// Those of a role, a database, or both.
    Sessions,
    Table,
    MaterializedView,
}

impl RiskySetting {
    /// None for a value that is no Boolean. PostgreSQL accepts any prefix that is unambiguous.
    pub fn is_on(&self) -> Option<bool> {
        let value = self.value.to_ascii_lowercase();
        let abbreviates = |words: [&str; 4]| words.iter().any(|word| word.starts_with(&value));
        let (on, off) = (abbreviates(["on", "true", "yes", "1"]), abbreviates(["off", "false", "no", "0"]));
        (on != off).then_some(on)
    }

    /// For a setting whose unit is the kilobyte.
    pub fn bytes(&self) -> Option<i64> {
        let number = self.value.trim_end_matches(|it: char| it.is_ascii_alphabetic() || it == ' ');
        let shift = match self.value[number.len()..].trim() {
            "B" => 0,
            "" | "kB" => 10,
            "MB" => 20,
            "GB" => 30,
            "TB" => 40,
            _ => return None,
        };
        Some((number.trim().parse::<f64>().ok()? * (1_i64 << shift) as f64) as i64)
    }
}
