//! The file's text, for any number of readers at once.

use super::record::at_line;
use crate::error::{Error, Result};
use crate::lock::lock;
use crate::rows::cut;
use crate::{confined, decoding};
use encoding_rs::{Encoding, UTF_8};
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::{Arc, Mutex};

const BUFFER_BYTES: usize = 64 << 10;

/// How the files start that are most often mistaken for text.
const SIGNATURES: &[(&[u8], &str)] = &[
    (b"PK\x03\x04", "a workbook or a ZIP archive"),
    (b"\xd0\xcf\x11\xe0", "a workbook"),
    (b"\x1f\x8b", "compressed"),
    (b"PAR1\x15", "a Parquet file"),
];

pub type Text = BufReader<Box<dyn Read + Send>>;

#[derive(Clone)]
pub struct Source {
    pub name: String,
    file: Arc<Mutex<File>>,
    encoding: &'static Encoding,
}

struct Cursor {
    file: Arc<Mutex<File>>,
    position: u64,
}

impl Source {
    pub fn open(directory: &Path, name: &str, encoding: Option<&str>) -> Result<Self> {
        let encoding = encoding.map_or(Ok(UTF_8), |label| {
            Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
                Error::arguments(format!("{} is not a known encoding", cut(label, 40)))
                    .hint("Give a name such as windows-1252, iso-8859-2, macintosh, shift_jis, gbk or utf-16le.")
            })
        })?;
        let (file, mut start) = (confined::open(directory, "PG_IMPORT_DIR", name)?, Vec::new());
        (&file).take(8).read_to_end(&mut start).map_err(|error| confined::unreadable(name, &error))?;
        if let Some((_, what)) = SIGNATURES.iter().find(|(signature, _)| start.starts_with(signature)) {
            return Err(Error::arguments(format!("{} is {what}", cut(name, 200))).hint("Save it as plain CSV."));
        }
        Ok(Self { name: name.to_owned(), file: Arc::new(Mutex::new(file)), encoding })
    }

    pub fn text(&self) -> Text {
        let cursor = Cursor { file: self.file.clone(), position: 0 };
        BufReader::with_capacity(BUFFER_BYTES, Box::new(decoding::reader_from(self.encoding, cursor)))
    }

    /// Refuses what shows that the file is in another encoding.
    pub fn checked<'a>(&self, bytes: &'a [u8], line: u64) -> Result<&'a str> {
        let wrong = |likely: &str| {
            at_line(line, &format!("this is not {} text", self.encoding.name()))
                .hint(format!("Pass the file's encoding, such as {likely}."))
        };
        match str::from_utf8(bytes) {
            _ if bytes.contains(&0) => Err(at_line(line, "it holds a zero byte, which PostgreSQL cannot store")
                .hint("If the file is UTF-16, pass encoding: utf-16le or utf-16be.")),
            Ok(text) if self.encoding == UTF_8 || !text.contains(char::REPLACEMENT_CHARACTER) => Ok(text),
            Ok(_) => Err(wrong("utf-8")),
            Err(_) => Err(wrong("windows-1252 for Excel in Western Europe and America")),
        }
    }

    pub fn empty(&self) -> Error {
        Error::arguments(format!("{} is empty.", cut(&self.name, 200)))
    }

    pub fn unreadable(&self, error: &io::Error) -> Error {
        confined::unreadable(&self.name, error)
    }
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = lock(&self.file);
        file.seek(SeekFrom::Start(self.position))?;
        let length = file.read(buffer)?;
        self.position += length as u64;
        Ok(length)
    }
}
