//! Writes a result to a CSV or JSON Lines file, which appears whole or not at all.

use crate::db::Sink;
use crate::error::{Error, Result};
use crate::rows::{Cell, Column, Field};
use std::io::{self, BufWriter, Write};
use std::path::{Component, Path, PathBuf};
use tempfile::NamedTempFile;

const BUFFER_BYTES: usize = 128 * 1024;

/// Types whose values may start with a sign, and are never formulas.
const SIGNED_TYPES: &[&str] = &["numeric", "money", "interval"];

pub struct Export<'a> {
    path: PathBuf,
    file: BufWriter<NamedTempFile>,
    format: Format,
    progress: &'a mut dyn FnMut(u64),
    rows: u64,
    escaped_cells: u64,
}

pub struct Exported {
    pub path: PathBuf,
    pub rows: u64,
    pub bytes: u64,
    /// None where nothing would be escaped.
    pub escaped_cells: Option<u64>,
}

enum Format {
    /// Unless raw: for each column, whether its text could be taken for a formula.
    Csv { guarded: Option<Vec<bool>> },
    /// Each column's name as a JSON string.
    JsonLines { keys: Vec<String> },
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
            Some(extension) if extension == "csv" => Format::Csv { guarded: (!raw).then(Vec::new) },
            Some(extension) if extension == "jsonl" => Format::JsonLines { keys: Vec::new() },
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
            format,
            progress,
            rows: 0,
            escaped_cells: 0,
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
            escaped_cells: matches!(self.format, Format::Csv { guarded: Some(_) }).then_some(self.escaped_cells),
        })
    }

    fn write_row<'f>(&mut self, fields: impl Iterator<Item = Field<'f>>) -> io::Result<()> {
        let out = &mut self.file;
        match &self.format {
            Format::Csv { guarded } => {
                for (index, field) in fields.enumerate() {
                    out.write_all(if index == 0 { b"" } else { b"," })?;
                    let guard = guarded.as_ref().is_some_and(|guarded| guarded.get(index) != Some(&false));
                    self.escaped_cells += u64::from(write_csv_field(out, field, guard)?);
                }
                out.write_all(b"\n")
            }
            Format::JsonLines { keys } => {
                out.write_all(b"{")?;
                for (key, field) in keys.iter().zip(fields) {
                    out.write_all(key.as_bytes())?;
                    match field {
                        Field::Text(text) => serde_json::to_writer(&mut *out, text)?,
                        _ => serde_json::to_writer(&mut *out, &Cell::new(field, usize::MAX).to_json())?,
                    }
                }
                out.write_all(b"}\n")
            }
        }
    }
}

impl Sink for Export<'_> {
    fn columns(&mut self, columns: &[Column]) -> Result<()> {
        if let Format::JsonLines { keys } = &mut self.format {
            *keys = json_keys(columns);
            return Ok(());
        }
        self.write_row(columns.iter().map(|column| Field::Text(&column.name))).map_err(failure)?;
        if let Format::Csv { guarded: Some(guarded) } = &mut self.format {
            *guarded = columns.iter().map(|column| !SIGNED_TYPES.contains(&column.type_name.as_str())).collect();
        }
        Ok(())
    }

    fn row<'f>(&mut self, fields: impl Iterator<Item = Field<'f>>) -> Result<()> {
        self.write_row(fields).map_err(failure)?;
        self.rows += 1;
        (self.progress)(self.rows);
        Ok(())
    }
}

/// Writes as COPY does, so that NULL and the empty string stay apart. Returns whether it escaped a formula.
fn write_csv_field(out: &mut impl Write, field: Field, guard: bool) -> io::Result<bool> {
    let text = match field {
        Field::Null => return Ok(false),
        Field::Integer(value) => return Ok(serde_json::to_writer(out, &value).map(|()| false)?),
        Field::Bool(value) => return out.write_all(if value { b"t" } else { b"f" }).map(|()| false),
        Field::Float(digits) => return out.write_all(digits.as_bytes()).map(|()| false),
        Field::Text(text) | Field::Prefix(text, _) => text,
    };
    let escape = if guard && is_formula(text) { "'" } else { "" };
    if text.is_empty() || text == "\\." || text.bytes().any(|byte| matches!(byte, b',' | b'"' | b'\n' | b'\r')) {
        write!(out, "\"{escape}{}\"", text.replace('"', "\"\""))?;
    } else {
        out.write_all(escape.as_bytes())?;
        out.write_all(text.as_bytes())?;
    }
    Ok(!escape.is_empty())
}

/// A signed number is read as that number, so it stays as it is.
fn is_formula(text: &str) -> bool {
    match text.trim_start_matches([' ', '\n']).as_bytes() {
        [b'=' | b'@' | b'\t' | b'\r', ..] => true,
        [b'+' | b'-', rest @ ..] => !rest.iter().all(|byte| byte.is_ascii_digit() || *byte == b'.'),
        _ => false,
    }
}

/// A repeated name gets a number, since a JSON reader would keep only one of the two.
fn json_keys(columns: &[Column]) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for column in columns {
        let is_free = |name: &String| !names.contains(name) && columns.iter().all(|other| other.name != *name);
        let numbered = || (2..).map(|number| format!("{}_{number}", column.name)).find(is_free);
        names.push(names.contains(&column.name).then(numbered).flatten().unwrap_or(column.name.clone()));
    }
    let key = |(index, name): (usize, String)| {
        format!("{}{}:", if index == 0 { "" } else { "," }, serde_json::Value::from(name))
    };
    names.into_iter().enumerate().map(key).collect()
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
