//! Holds texts until they are needed again: the latest in memory, the rest in a file that has no name.

use super::obstacle;
use crate::error::{Error, Result};
use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

const MEMORY_BYTES: usize = 1 << 20;
/// An update's images take more room here than in the undo file, which has only the columns that changed.
const MAX_BYTES: usize = 512 << 20;
/// Rows are mostly read in order, forwards or backwards, from two places at a time.
const WINDOW_BYTES: usize = 16 << 10;

#[derive(Default)]
pub struct Spool {
    file: Option<File>,
    bytes_in_file: usize,
    latest: Vec<u8>,
    /// Parts of the file, each with its start. The first was used last.
    windows: [(usize, Vec<u8>); 2],
}

#[derive(Clone, Copy)]
pub struct SpoolSpan {
    start: u32,
    pub length: u32,
}

impl Spool {
    pub fn push(&mut self, text: &str) -> Result<SpoolSpan> {
        if self.latest.len() + text.len() > MEMORY_BYTES {
            self.write_out().map_err(unwritable)?;
        }
        let start = self.bytes_in_file + self.latest.len();
        if start + text.len() > MAX_BYTES {
            return Err(too_large());
        }
        self.latest.extend_from_slice(text.as_bytes());
        Ok(SpoolSpan { start: start as u32, length: text.len() as u32 })
    }

    pub fn read(&mut self, span: SpoolSpan) -> io::Result<Cow<'_, str>> {
        let (start, length) = (span.start as usize, span.length as usize);
        let Some(file) = self.file.as_mut().filter(|_| start < self.bytes_in_file) else {
            return Ok(String::from_utf8_lossy(&self.latest[start - self.bytes_in_file..][..length]));
        };
        let holds = |(from, bytes): &(usize, Vec<u8>)| *from <= start && start + length <= from + bytes.len();
        if !holds(&self.windows[0]) {
            self.windows.swap(0, 1);
        }
        if !holds(&self.windows[0]) {
            let (from, bytes) = &mut self.windows[0];
            *from = start - start % WINDOW_BYTES;
            bytes.resize((start + length).next_multiple_of(WINDOW_BYTES).min(self.bytes_in_file) - *from, 0);
            file.seek(SeekFrom::Start(*from as u64))?;
            file.read_exact(bytes)?;
        }
        let (from, bytes) = &self.windows[0];
        Ok(String::from_utf8_lossy(&bytes[start - from..][..length]))
    }

    fn write_out(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        file.seek(SeekFrom::End(0))?;
        file.write_all(&self.latest)?;
        self.bytes_in_file += self.latest.len();
        self.latest.clear();
        Ok(())
    }
}

pub fn too_large() -> Error {
    obstacle("Its rows take more than 128 MB")
}

pub fn unwritable(error: io::Error) -> Error {
    obstacle(format!("Its rows could not be kept in the temporary directory: {error}"))
}
