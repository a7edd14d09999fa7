//! Opens a file within a directory that the operator named, and nowhere else.

use crate::error::{Error, Kind, Result};
use crate::paths;
use crate::rows::cut;
use std::fs::File;
use std::io;
use std::path::{Component, Path};

/// `directory` is canonical, and `setting` is the variable that names it.
pub fn open(directory: &Path, setting: &str, name: &str) -> Result<File> {
    let (path, shown) = (directory.join(name), cut(name, 200));
    // The same answer for all that is outside, so that it does not tell what exists there.
    let not_found = || {
        Error::new(Kind::NotFound, format!("{shown} is not a file within {setting}"))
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
    open_beneath(directory, inner).map_err(|error| unreadable(name, &error))
}

pub fn unreadable(name: &str, error: &io::Error) -> Error {
    Error::arguments(format!("{} cannot be read: {error}.", cut(name, 200)))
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
