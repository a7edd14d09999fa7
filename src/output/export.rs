//! An export file, which stays inside its directory, never overwrites, and appears whole or not at all.

use super::encoding::{Encoder, Format};
use crate::db::Sink;
use crate::error::{Error, Result};
use crate::rows::{Column, Field};
use std::io::{self, BufWriter};
use std::path::{Component, Path, PathBuf};
use tempfile::NamedTempFile;

const BUFFER_BYTES: usize = 128 * 1024;

pub struct Export<'a> {
    path: PathBuf,
    file: BufWriter<NamedTempFile>,
    encoder: Encoder,
    progress: &'a mut dyn FnMut(u64),
    rows: u64,
}

pub struct Exported {
    pub path: PathBuf,
    pub rows: u64,
    pub bytes: u64,
    /// None where nothing would be escaped.
    pub escaped_cells: Option<u64>,
}

impl<'a> Export<'a> {
    /// `progress` is told the row count after each row.
    pub fn create(directory: &Path, name: &str, raw: bool, progress: &'a mut dyn FnMut(u64)) -> Result<Self> {
        let relative =
            Path::new(name).strip_prefix(directory).or(Path::new(name).strip_prefix(".")).unwrap_or(Path::new(name));
        // With no directory in the name, there is no `..` and no link to follow.
        let is_plain = matches!(relative.components().collect::<Vec<_>>()[..], [Component::Normal(_)]);
        if !is_plain
            || relative
                .to_string_lossy()
                .contains(|character: char| character.is_control() || "/\\:".contains(character))
        {
            return Err(Error::arguments(
                "file must be a plain name such as orders.csv; it is written in PG_EXPORT_DIR.",
            ));
        }
        let format = match relative.extension().map(|extension| extension.to_ascii_lowercase()) {
            Some(extension) if extension == "csv" => {
                if raw {
                    Format::RawCsv
                } else {
                    Format::Csv
                }
            }
            Some(extension) if extension == "jsonl" => Format::JsonLines,
            _ => return Err(Error::arguments("file must end in .csv or .jsonl.")),
        };
        let path = directory.join(relative);
        match path.symlink_metadata() {
            Ok(_) => return Err(failure(io::ErrorKind::AlreadyExists.into())),
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(failure(error)),
            Err(_) => {}
        }
        let file = tempfile::Builder::new().prefix(".partial-").tempfile_in(directory).map_err(failure)?;
        Ok(Self {
            path,
            file: BufWriter::with_capacity(BUFFER_BYTES, file),
            encoder: Encoder::new(format),
            progress,
            rows: 0,
        })
    }

    pub fn finish(self) -> Result<Exported> {
        let file = self.file.into_inner().map_err(|error| failure(error.into_error()))?;
        file.as_file().sync_data().map_err(failure)?;
        let file = file.persist_noclobber(&self.path).map_err(|error| failure(error.error))?;
        Ok(Exported {
            path: self.path,
            rows: self.rows,
            bytes: file.metadata().map_err(failure)?.len(),
            escaped_cells: (self.encoder.format == Format::Csv).then_some(self.encoder.escaped_cells),
        })
    }
}

impl Sink for Export<'_> {
    fn columns(&mut self, columns: &[Column]) -> Result<()> {
        self.encoder.start(&mut self.file, columns).map_err(failure)
    }

    fn row<'f>(&mut self, fields: impl Iterator<Item = Field<'f>>) -> Result<()> {
        self.encoder.row(&mut self.file, fields).map_err(failure)?;
        self.rows += 1;
        (self.progress)(self.rows);
        Ok(())
    }
}

fn failure(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::AlreadyExists => {
            Error::arguments("That file exists, and is never overwritten. Choose another name.")
        }
        _ => Error::arguments(format!("Cannot write the file: {error}"))
            .hint("Check its name, and the permissions and free space of PG_EXPORT_DIR."),
    }
}
