//! COPY, of which only a script's FROM STDIN runs. Every other form reaches a file or a program.

use super::Inspection;
use super::write::check_not_system;
use crate::error::Result;
use crate::sql::command::{Name, Verb};
use crate::sql::shape::{self, Tokens};

impl Inspection<'_> {
    /// Returns whether it is such a statement.
    pub(super) fn check_copy_from_script(&mut self, tokens: Tokens) -> Result<bool> {
        let (name, rest) = shape::dotted_name(shape::after(tokens, "copy").unwrap_or_default());
        let Some(options) = shape::after(shape::skip_group(rest), "from stdin").filter(|_| !name.is_empty()) else {
            return Ok(false);
        };
        check_not_system(name)?;
        self.check_mentions(name, true)?;
        self.check_mentions(options, true)?;
        self.command.targets.push(Name(shape::name_parts(name)));
        (self.command.verb, self.command.tag) = (Verb::Copy, "COPY".to_owned());
        Ok(true)
    }
}
