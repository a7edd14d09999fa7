//! Holds images outside memory, in a file that has no name: nobody else can open it, and it goes with the process.
//! On Windows it has a name, but is opened for our use alone and deleted on closing.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;

const BUFFER_BYTES: usize = 64 * 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Old,
    New,
}

/// Each entry is a table's number, a side, a length and an image.
#[derive(Default)]
pub struct ImageWriter {
    file: Option<BufWriter<File>>,
    pub bytes: u64,
}

/// One table's rows as a step found and left them.
#[derive(Clone, Default)]
pub struct Images {
    pub old: Vec<String>,
    pub new: Vec<String>,
}

impl ImageWriter {
    pub fn push(&mut self, table: usize, side: Side, image: &str) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(BufWriter::with_capacity(BUFFER_BYTES, tempfile::tempfile()?)),
        };
        file.write_all(&(table as u32 * 2 + u32::from(side == Side::New)).to_le_bytes())?;
        file.write_all(&(image.len() as u32).to_le_bytes())?;
        file.write_all(image.as_bytes())?;
        self.bytes += 8 + image.len() as u64;
        Ok(())
    }

    pub fn finish(self) -> io::Result<File> {
        let file = self.file.ok_or(io::ErrorKind::NotFound)?;
        file.into_inner().map_err(io::IntoInnerError::into_error)
    }
}

/// The images in this part of the file, for each of `tables` tables.
pub fn read(mut file: &File, range: &Range<u64>, tables: usize) -> io::Result<Vec<Images>> {
    file.seek(SeekFrom::Start(range.start))?;
    let mut reader = BufReader::with_capacity(BUFFER_BYTES, file).take(range.end - range.start);
    let mut images = vec![Images::default(); tables];
    while reader.limit() > 0 {
        let (tag, length) = (read_number(&mut reader)?, read_number(&mut reader)?);
        let mut bytes = vec![0; length];
        reader.read_exact(&mut bytes)?;
        let table = images.get_mut(tag / 2).ok_or(io::ErrorKind::InvalidData)?;
        let side = if tag % 2 == 1 { &mut table.new } else { &mut table.old };
        side.push(String::from_utf8(bytes).map_err(io::Error::other)?);
    }
    Ok(images)
}

fn read_number(reader: &mut impl Read) -> io::Result<usize> {
    let mut bytes = [0; 4];
    reader.read_exact(&mut bytes)?;
    Ok(u32::from_le_bytes(bytes) as usize)
}
