//! Reads a script from PG_SCRIPT_DIR, and from nowhere else.

use crate::error::{Error, Kind, Result};
use crate::paths;
use crate::rows::cut;
use crate::sql::script::line_breaks;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Component, Path};

const MAX_BYTES: u64 = 16 << 20;

/// `directory` is canonical.
pub fn read(directory: Option<&Path>, name: &str) -> Result<String> {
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
    let mut bytes = Vec::new();
    open_beneath(directory, inner)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| Error::arguments(format!("{shown} cannot be read: {error}.")))?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(Error::arguments(format!("{shown} is over {} MB. Split it.", MAX_BYTES >> 20)));
    }
    let not_text = |before: &[u8]| {
        let line = line_breaks(&String::from_utf8_lossy(before)) + 1;
        Error::arguments(format!("{shown} is not UTF-8 text. Save it as UTF-8.")).with("line", line)
    };
    if let Some(at) = bytes.iter().position(|byte| *byte == 0) {
        return Err(not_text(&bytes[..at]));
    }
    String::from_utf8(bytes).map_err(|error| not_text(&error.as_bytes()[..error.utf8_error().valid_up_to()]))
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
