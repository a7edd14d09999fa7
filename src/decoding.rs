//! Turns bytes into text. A byte order mark says which encoding they are in; nothing else is guessed.

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// Gives UTF-8 without a mark. Only UTF-16 is converted, so the caller still sees what is invalid in other input.
/// After the first three bytes it never waits for more than it was given.
pub fn reader(input: impl Read) -> impl Read {
    reader_from(UTF_8, input)
}

/// A mark overrides `encoding`. What cannot be converted becomes U+FFFD.
pub fn reader_from(encoding: &'static Encoding, input: impl Read) -> impl Read {
    let other = Some(encoding).filter(|encoding| *encoding != UTF_8);
    let mut builder = DecodeReaderBytesBuilder::new();
    builder.encoding(other).utf8_passthru(other.is_none()).bom_override(true).strip_bom(true).build(input)
}

pub fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader(File::open(path)?).read_to_end(&mut bytes)?;
    Ok(bytes)
}
