//! Where a result's column comes from, and what that leaves of its cells.

use crate::secrets::recognition::MASK;
use crate::secrets::recognition::columns::Sensitivity;
use crate::secrets::recognition::values::could_be_credential;
use serde::de::IgnoredAny;
use std::collections::HashMap;

/// Of several sources, the greatest counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    #[default]
    Plain,
    /// JSON made from whole rows, whose members still have their columns' names.
    JsonRows,
    /// The unchanged value of a column whose name often means something harmless, such as `token`.
    Doubtful,
    /// Computed from such a column, so that its own look proves nothing.
    FromDoubtful,
    /// It cannot be followed, and the statement reads a secret.
    Unclear,
    Secret,
}

/// What an expression does with the columns in it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Handling {
    /// Its value is one of theirs, as with `max` and `COALESCE`.
    PassesOn,
    /// Its value is a member of one of them, unchanged.
    Picks,
    /// It puts them into JSON or takes members away, and renames none.
    KeepsMembers,
    Computes,
}

impl From<Sensitivity> for Origin {
    fn from(sensitivity: Sensitivity) -> Self {
        match sensitivity {
            Sensitivity::Plain => Self::Plain,
            Sensitivity::Doubtful => Self::Doubtful,
            Sensitivity::Secret => Self::Secret,
        }
    }
}

impl Origin {
    pub fn after(self, handling: Handling) -> Self {
        match (self, handling) {
            (Self::JsonRows, Handling::Picks | Handling::Computes) => Self::Unclear,
            (Self::Doubtful, Handling::KeepsMembers | Handling::Computes) => Self::FromDoubtful,
            _ => self,
        }
    }

    /// As a whole column of a view or of a table's copy, where no member is told apart.
    pub fn sensitivity(self) -> Sensitivity {
        match self {
            Self::Plain => Sensitivity::Plain,
            Self::Doubtful => Sensitivity::Doubtful,
            _ => Sensitivity::Secret,
        }
    }
}

/// Whether this whole value is masked in a column of this sensitivity. An empty one never is.
pub fn hides(sensitivity: Sensitivity, text: &str) -> bool {
    match sensitivity {
        Sensitivity::Plain => false,
        // It may be an array or JSON.
        Sensitivity::Doubtful => {
            could_be_credential(text) || text.split(['{', '}', '[', ']', ',', '"']).any(could_be_credential)
        }
        Sensitivity::Secret => !text.is_empty(),
    }
}

/// Masks the members that have the name of a masked column, at any depth. The JSON may be cut short.
pub(super) fn mask_members(json: &str, masked_names: &HashMap<String, Sensitivity>) -> Option<String> {
    let mut masked = json.to_owned();
    for (name, &sensitivity) in masked_names {
        // Inside a string the quotes would be escaped, so this matches only a key.
        let key = serde_json::Value::from(name.as_str()).to_string() + ":";
        let (mut done, mut rest) = (String::new(), masked.as_str());
        while let Some(at) = rest.find(&key) {
            let value_and_more = rest[at + key.len()..].trim_start();
            let mut values = serde_json::Deserializer::from_str(value_and_more).into_iter::<IgnoredAny>();
            let length = values.next().and_then(Result::ok).map(|_| values.byte_offset());
            let (value, after) = value_and_more.split_at(length.unwrap_or(value_and_more.len()));
            done += &rest[..rest.len() - value_and_more.len()];
            match length.is_none() || (value != "null" && hides(sensitivity, value.trim_matches('"'))) {
                true => done.extend(["\"", MASK, "\""]),
                false => done += value,
            }
            rest = after;
        }
        masked = done + rest;
    }
    (masked != json).then_some(masked)
}
