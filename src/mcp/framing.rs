//! Splits the input into lines, without ever holding one that is too long.

use std::io::{self, BufRead, Read};

pub const MAX_LINE_BYTES: usize = 16 << 20;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub enum Line {
    /// Not blank, and without its byte order mark.
    Text(Vec<u8>),
    TooLong,
}

/// None at the end of the input.
pub fn next_line(input: &mut impl BufRead) -> io::Result<Option<Line>> {
    loop {
        let mut line = Vec::new();
        // The two extra bytes leave room for CRLF.
        if input.take(MAX_LINE_BYTES as u64 + 2).read_until(b'\n', &mut line)? == 0 {
            return Ok(None);
        }
        let is_whole = line.ends_with(b"\n");
        let text = line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(&line);
        if text.len() > MAX_LINE_BYTES {
            drop(line);
            if !is_whole {
                input.skip_until(b'\n')?;
            }
            return Ok(Some(Line::TooLong));
        }
        // Request files get concatenated, so a mark may start any line.
        if line.starts_with(BYTE_ORDER_MARK) {
            line.drain(..BYTE_ORDER_MARK.len());
        }
        if !line.trim_ascii().is_empty() {
            return Ok(Some(Line::Text(line)));
        }
    }
}
