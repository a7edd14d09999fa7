//! What the tools that run a caller's read have in common.

use super::arguments::{Argument, Shape, optional};
use super::call::Call;
use crate::db::ReadContext;
use crate::error::{Error, Result};

pub const ROLE: Argument = optional("role", Shape::Text, "Run as this role");
pub const SETTINGS: Argument = optional("settings", Shape::List, "name=value: custom, search_path, TimeZone, planner");

/// The `role` and `settings` arguments, for `Session::read_as`.
pub fn context(call: &Call) -> Result<ReadContext> {
    let mut settings = Vec::new();
    for setting in call.arguments.list("settings") {
        let text = setting.as_str().ok_or_else(|| Error::arguments("settings must hold name=value strings."))?;
        if !text.trim().is_empty() {
            settings.push(text);
        }
    }
    ReadContext::new(call.arguments.text("role"), &settings)
}
