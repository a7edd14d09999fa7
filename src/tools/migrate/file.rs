//! Reads a script from PG_SCRIPT_DIR, and from nowhere else.

use crate::decoding;
use crate::error::{Error, Kind, Result};
use crate::paths;
use crate::rows::cut;
use crate::sql::script::ScriptSource;
use crate::write::CopyInput;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::path::{Component, Path};

/// Without COPY data.
const MAX_TEXT_BYTES: usize = 16 << 20;
const BUFFER_BYTES: usize = 128 << 10;

/// `directory` is canonical.
pub fn read(directory: Option<&Path>, name: &str) -> Result<(ScriptSource, CopyInput)> {
    let Some(directory) = directory else {
        return Err(Error::refused("No file can be read, since PG_SCRIPT_DIR is not set. Pass the text as sql."));
    };
    let (path, shown) = (directory.join(name), cut(name, 200));
    // The same answer for all that is outside, so that it does not tell what exists there.
    let not_found = || {
        Error::new(Kind::NotFound, format!("{shown} is not a file within PG_SCRIPT_DIR"))
            .hint("Give its path from that directory, without .. or a link that leads out of it.")
    };
    if paths::is_elsewhere(Path::new(name), directory) {
        return Err(not_found());
    }
    let path = path.canonicalize().map_err(|_| not_found())?;
    let inner = path.strip_prefix(directory).map_err(|_| not_found())?;
    if Path::new(name).components().any(|part| part == Component::ParentDir) || !path.is_file() {
        return Err(not_found());
    }
    let unreadable = |error: io::Error| Error::arguments(format!("{shown} cannot be read: {error}."));
    let file = open_beneath(directory, inner).map_err(unreadable)?;
    let from_start = move || -> io::Result<Box<dyn Read>> {
        (&file).rewind()?;
        Ok(Box::new(decoding::reader(file.try_clone()?)))
    };
    let input = BufReader::with_capacity(BUFFER_BYTES, from_start().map_err(unreadable)?);
    Ok((ScriptSource::read(input, &shown, MAX_TEXT_BYTES)?, CopyInput::new(from_start)))
}

/// Follows no link and waits for no pipe, even one that was put there after the path had been checked.
#[cfg(unix)]
fn open_beneath(directory: &Path, inner: &Path) -> io::Result<File> {
    use rustix::fs::{Mode, OFlags, openat};
    let mut file = File::open(directory)?;
    for part in inner {
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        file = openat(&file, part, flags, Mode::empty())?.into();
    }
    Ok(file)
}

#[cfg(not(unix))]
fn open_beneath(directory: &Path, inner: &Path) -> io::Result<File> {
    File::open(directory.join(inner))
}
