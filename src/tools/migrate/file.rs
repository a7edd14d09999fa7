//! Reads a script from PG_SCRIPT_DIR, and from nowhere else.

use crate::confined;
use crate::decoding;
use crate::error::{Error, Result};
use crate::rows::cut;
use crate::sql::script::ScriptSource;
use crate::write::CopyInput;
use std::io::{self, BufReader, Read, Seek};
use std::path::Path;

/// Without COPY data.
const MAX_TEXT_BYTES: usize = 16 << 20;
const BUFFER_BYTES: usize = 128 << 10;

/// `directory` is canonical.
pub fn read(directory: Option<&Path>, name: &str) -> Result<(ScriptSource, CopyInput)> {
    let Some(directory) = directory else {
        return Err(Error::refused("No file can be read, since PG_SCRIPT_DIR is not set. Pass the text as sql."));
    };
    let file = confined::open(directory, "PG_SCRIPT_DIR", name)?;
    let from_start = move || -> io::Result<Box<dyn Read>> {
        (&file).rewind()?;
        Ok(Box::new(decoding::reader(file.try_clone()?)))
    };
    let input =
        BufReader::with_capacity(BUFFER_BYTES, from_start().map_err(|error| confined::unreadable(name, &error))?);
    Ok((ScriptSource::read(input, &cut(name, 200), MAX_TEXT_BYTES)?, CopyInput::new(from_start)))
}
