//! An export file, which stays inside its directory, never overwrites, and appears whole or not at all.

use super::encoding::{Encoder, Format};
use crate::db::Sink;
use crate::error::{Error, Result};
use crate::paths;
use crate::rows::{Column, Field};
use crate::secrets::recognition::rows::RowPairs;
use crate::secrets::{MASK, Outlet};
use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

const BUFFER_BYTES: usize = 128 * 1024;

pub struct Export<'a> {
    path: PathBuf,
    file: BufWriter<File>,
    encoder: Encoder,
    progress: &'a mut dyn FnMut(u64),
    rows: u64,
    outlet: Outlet<'a>,
    pairs: RowPairs,
    columns: Vec<Column>,
}

pub struct Exported {
    /// The columns in which something was masked.
    pub masked: Vec<String>,
    pub path: PathBuf,
    pub rows: u64,
    pub bytes: u64,
    /// How many formulas were escaped. None for a format that does not escape them.
    pub escaped_cells: Option<u64>,
}

impl<'a> Export<'a> {
    /// `progress` is told the row count after each row.
    pub fn create(
        directory: &Path,
        name: &str,
        raw: bool,
        outlet: Outlet<'a>,
        progress: &'a mut dyn FnMut(u64),
    ) -> Result<Self> {
        let name = plain_file_name(directory, name)?;
        let format = format_of(name, raw)?;
        let path = directory.join(name);
        match path.symlink_metadata() {
            Ok(_) => return Err(file_error(io::ErrorKind::AlreadyExists.into())),
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(file_error(error)),
            Err(_) => {}
        }
        // The file has no name until it is whole, so the system removes it however this process ends.
        let file = tempfile::tempfile_in(directory).map_err(file_error)?;
        Ok(Self {
            path,
            file: BufWriter::with_capacity(BUFFER_BYTES, file),
            encoder: Encoder::new(format),
            progress,
            rows: 0,
            outlet,
            pairs: RowPairs::default(),
            columns: Vec::new(),
        })
    }

    /// Takes note of what was masked before the rows came here.
    pub fn note_masked(&mut self, columns: &[Column]) {
        for (own, column) in self.columns.iter_mut().zip(columns) {
            own.is_masked |= column.is_masked;
        }
    }

    pub fn finish(self) -> Result<Exported> {
        let mut file = self.file.into_inner().map_err(|error| file_error(error.into_error()))?;
        publish(&mut file, &self.path).map_err(file_error)?;
        Ok(Exported {
            masked: self.columns.into_iter().filter(|it| it.is_masked).map(|it| it.name).collect(),
            path: paths::familiar(&self.path),
            rows: self.rows,
            bytes: file.metadata().map_err(file_error)?.len(),
            escaped_cells: (self.encoder.format == Format::Csv).then_some(self.encoder.escaped_cells),
        })
    }
}

impl Sink for Export<'_> {
    fn columns(&mut self, columns: &[Column]) -> Result<()> {
        self.columns = columns.to_vec();
        self.pairs = self.outlet.pairs_among(columns.iter().map(|column| column.name.as_str()));
        self.encoder.start(&mut self.file, columns).map_err(file_error)
    }

    fn row<'f>(&mut self, fields: impl Iterator<Item = Field<'f>>) -> Result<()> {
        self.encoder.open_row(&mut self.file).map_err(file_error)?;
        let fields: Vec<Field> = fields.collect();
        let text_of = |at: usize| if let Some(Field::Text(text)) = fields.get(at) { Some(*text) } else { None };
        for (index, (&field, column)) in fields.iter().zip(&mut self.columns).enumerate() {
            let masked = match field {
                _ if column.is_plain => None,
                Field::Text(text) if self.pairs.is_secret(index, text, text_of) => Some(MASK.to_owned()),
                Field::Text(text) => self.outlet.cell(&column.name, text),
                _ => None,
            };
            column.is_masked |= masked.is_some();
            let field = masked.as_deref().map_or(field, Field::Text);
            self.encoder.field(&mut self.file, index, field).map_err(file_error)?;
        }
        self.encoder.close_row(&mut self.file).map_err(file_error)?;
        self.rows += 1;
        (self.progress)(self.rows);
        Ok(())
    }
}

/// Writes a script under a new name, and returns its path.
pub fn write_script(directory: &Path, script: &str) -> Result<PathBuf> {
    let moment = humantime::format_rfc3339_micros(SystemTime::now()).to_string().replace(['-', ':', '.'], "");
    let path = directory.join(format!("migration-{moment}.sql"));
    let mut file = tempfile::tempfile_in(directory).map_err(file_error)?;
    file.write_all(script.as_bytes()).and_then(|()| publish(&mut file, &path)).map_err(file_error)?;
    Ok(paths::familiar(&path))
}

/// Links the finished temporary file to `path`, or copies it there if the system cannot link it.
fn publish(file: &mut File, path: &Path) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    if link(file, path).is_ok() {
        return Ok(());
    }
    let mut copy = tempfile::Builder::new().prefix(".partial-").tempfile_in(path.parent().unwrap_or(path))?;
    file.rewind()?;
    io::copy(file, copy.as_file_mut())?;
    copy.as_file().sync_data()?;
    copy.persist_noclobber(path)?;
    Ok(())
}

#[cfg(target_os = "linux")]
fn link(file: &File, path: &Path) -> io::Result<()> {
    use rustix::fs::{AtFlags, CWD, Mode, fchmod, linkat};
    use std::os::fd::AsRawFd;

    fchmod(file, Mode::RUSR | Mode::WUSR)?;
    file.sync_data()?;
    Ok(linkat(CWD, format!("/proc/self/fd/{}", file.as_raw_fd()), CWD, path, AtFlags::SYMLINK_FOLLOW)?)
}

/// Refuses a name with a directory in it, which could leave `directory` through `..` or a link.
/// Only `./` or `directory` itself may stand before the name, and is removed.
fn plain_file_name<'a>(directory: &Path, name: &'a str) -> Result<&'a Path> {
    let given = Path::new(name);
    let name = given.strip_prefix(paths::familiar(directory)).or(given.strip_prefix(".")).unwrap_or(given);
    let components: Vec<Component> = name.components().collect();
    let is_one_component = matches!(components[..], [Component::Normal(_)]);
    if !is_one_component || name.to_string_lossy().contains(is_forbidden_in_name) {
        return Err(Error::arguments("file must be a plain name such as orders.csv; it is written in PG_EXPORT_DIR."));
    }
    if paths::is_device(name) {
        return Err(Error::arguments("Windows keeps that name for a device. Choose another name."));
    }
    Ok(name)
}

fn is_forbidden_in_name(character: char) -> bool {
    character.is_control()
        || matches!(character, '/' | '\\' | ':')
        || (cfg!(windows) && matches!(character, '<' | '>' | '"' | '|' | '?' | '*'))
}

fn format_of(name: &Path, raw: bool) -> Result<Format> {
    let extension = name.extension().unwrap_or_default().to_ascii_lowercase();
    match extension.to_str() {
        Some("csv") if raw => Ok(Format::RawCsv),
        Some("csv") => Ok(Format::Csv),
        Some("jsonl") => Ok(Format::JsonLines),
        _ => Err(Error::arguments("file must end in .csv or .jsonl.")),
    }
}

fn file_error(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::AlreadyExists => {
            Error::arguments("That file exists, and is never overwritten. Choose another name.")
        }
        _ => Error::arguments(format!("Cannot write the file: {error}"))
            .hint("Check its name, and the permissions and free space of PG_EXPORT_DIR."),
    }
}
