//! What is peculiar to paths on Windows. Elsewhere these change nothing.

use std::path::{Component, Path, PathBuf, Prefix};

/// A canonical path as people write it: `C:\data`, not `\\?\C:\data`.
pub fn familiar(path: &Path) -> PathBuf {
    match (prefix(path), path.to_str()) {
        (Some(Prefix::VerbatimDisk(_)), Some(text)) => text.replacen(r"\\?\", "", 1).into(),
        (Some(Prefix::VerbatimUNC(..)), Some(text)) => text.replacen(r"\\?\UNC", r"\", 1).into(),
        _ => path.into(),
    }
}

/// Whether `path` names a drive, a device or another machine, and is not within the canonical `directory`.
/// This reads only the text, since merely looking at `\\host\share` logs in to that host.
pub fn is_elsewhere(path: &Path, directory: &Path) -> bool {
    prefix(path).is_some() && !familiar(path).starts_with(familiar(directory))
}

/// Whether this is a pipe or a device. `nul.csv` and `COM1.log` are, in any directory.
pub fn is_device(path: &Path) -> bool {
    if !cfg!(windows) {
        return false;
    }
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_uppercase();
    let stem = name.split('.').next().unwrap_or_default().trim_end();
    let without_number = stem.strip_suffix(|last: char| last.is_ascii_digit() || "¹²³".contains(last));
    matches!(prefix(path), Some(Prefix::DeviceNS(_)))
        || matches!(stem, "CON" | "CONIN$" | "CONOUT$" | "PRN" | "AUX" | "NUL")
        || matches!(without_number, Some("COM" | "LPT"))
}

fn prefix(path: &Path) -> Option<Prefix<'_>> {
    match path.components().next()? {
        Component::Prefix(prefix) => Some(prefix.kind()),
        _ => None,
    }
}
