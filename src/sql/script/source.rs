//! Parts a script from its COPY data, which is only noted here and read again when it is sent.

use super::split::{ScriptPieces, line_breaks};
use crate::error::{Error, Result};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, Read};

/// A longer line of data is passed over in several parts.
const DATA_PART_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub struct ScriptSource {
    /// The script without its data.
    pub text: String,
    pub data: Vec<CopyData>,
}

/// The rows for one COPY, without the line that ends them.
#[derive(Clone, Copy, Hash)]
pub struct CopyData {
    /// The line of the `text` that they follow.
    pub(super) after_line: usize,
    /// The lines that the `text` lacks up to their end.
    pub(super) missing_lines: usize,
    /// Bytes of the whole script.
    pub start: u64,
    pub length: u64,
    /// It ties a confirmation to these rows.
    hash: u64,
}

impl CopyData {
    /// All of an input that holds nothing else. `identity` stands in for rows that are not known yet.
    pub fn whole(identity: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        identity.hash(&mut hasher);
        Self { after_line: 0, missing_lines: 0, start: 0, length: u64::MAX, hash: hasher.finish() }
    }

    pub fn is_all_of(self, bytes: u64) -> bool {
        self.length == bytes || self.length == u64::MAX
    }
}

impl ScriptSource {
    /// `what` names the input in errors.
    pub fn read(mut input: impl BufRead, what: &str, max_text_bytes: usize) -> Result<Self> {
        let unreadable = |error: io::Error| Error::arguments(format!("{what} cannot be read: {error}."));
        let (mut text, mut data) = (Vec::new(), Vec::<CopyData>::new());
        // Up to here the text is whole statements, and has that many lines.
        let (mut checked, mut checked_lines) = (0, 0);
        let (mut position, mut may_copy) = (0, false);
        loop {
            let start = text.len();
            let room = (max_text_bytes + 1 - start) as u64;
            match input.by_ref().take(room).read_until(b'\n', &mut text).map_err(unreadable)? {
                0 => break,
                _ if text.len() > max_text_bytes => {
                    let megabytes = max_text_bytes >> 20;
                    return Err(Error::arguments(format!(
                        "{what} has over {megabytes} MB besides its COPY data. Split it."
                    )));
                }
                bytes => position += bytes as u64,
            }
            may_copy |= text[start..].windows(5).any(|word| word.eq_ignore_ascii_case(b"stdin"));
            if !may_copy || !text[start..].iter().any(|byte| b";\\".contains(byte)) {
                continue;
            }
            let Ok(pending) = std::str::from_utf8(&text[checked..]) else { break };
            let mut pieces = ScriptPieces::of(pending, "");
            for line in pieces.by_ref().filter_map(|piece| piece.data_after_line) {
                let missing_lines = data.last().map_or(0, |last| last.missing_lines);
                let rows =
                    CopyData { after_line: checked_lines + line, missing_lines, start: position, length: 0, hash: 0 };
                let Some((rows, end)) = pass_over(&mut input, rows).map_err(unreadable)? else {
                    let message = format!("The COPY data has no line with \\. at its end. Is {what} cut short?");
                    return Err(Error::arguments(message).with("line", rows.after_line + missing_lines));
                };
                data.push(rows);
                position = end;
            }
            checked_lines += line_breaks(&pending[..pieces.whole_bytes]);
            (checked, may_copy) = (checked + pieces.whole_bytes, false);
        }
        let mut source = Self { text: String::new(), data };
        let end = text.iter().position(|byte| *byte == 0).unwrap_or(text.len());
        let end = std::str::from_utf8(&text[..end]).map_or_else(|error| error.valid_up_to(), str::len);
        if end < text.len() {
            let line = source.real_line(line_breaks(&String::from_utf8_lossy(&text[..end])) + 1);
            return Err(Error::arguments(format!("{what} is not UTF-8 text. Save it as UTF-8.")).with("line", line));
        }
        source.text = String::from_utf8(text).expect("it was just checked");
        Ok(source)
    }

    /// Where a line of the `text` is in the whole script.
    pub fn real_line(&self, line: usize) -> usize {
        let earlier = &self.data[..self.data.partition_point(|rows| rows.after_line < line)];
        line + earlier.last().map_or(0, |rows| rows.missing_lines)
    }
}

/// Also gives the position after the line that ends the rows. None if there is no such line.
fn pass_over(input: &mut impl BufRead, mut rows: CopyData) -> io::Result<Option<(CopyData, u64)>> {
    let (mut part, mut hasher, mut starts_line) = (Vec::new(), DefaultHasher::new(), true);
    loop {
        part.clear();
        if input.by_ref().take(DATA_PART_BYTES).read_until(b'\n', &mut part)? == 0 {
            return Ok(None);
        }
        rows.missing_lines += usize::from(starts_line);
        if starts_line && part.trim_ascii_end() == b"\\." {
            rows.hash = hasher.finish();
            return Ok(Some((rows, rows.start + rows.length + part.len() as u64)));
        }
        hasher.write(&part);
        rows.length += part.len() as u64;
        starts_line = part.ends_with(b"\n");
    }
}
