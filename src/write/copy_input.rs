//! Gives a COPY its rows, again on each try: from within a script, or from the source of an import.

use crate::sql::script::CopyData;
use std::cell::RefCell;
use std::io::{self, Read};

type Opener = Box<dyn Fn() -> io::Result<Box<dyn Read>>>;

pub struct CopyInput {
    open: Opener,
    /// A file in UTF-16 cannot be entered in the middle, so it stays open, with the number of bytes that it has given.
    reader: RefCell<Option<(Box<dyn Read>, u64)>>,
}

impl CopyInput {
    /// `open` gives the script from its start, in UTF-8.
    pub fn new(open: impl Fn() -> io::Result<Box<dyn Read>> + 'static) -> Self {
        Self { open: Box::new(open), reader: RefCell::default() }
    }

    pub(super) fn with_rows<T>(&self, rows: CopyData, read: impl FnOnce(&mut dyn Read) -> T) -> io::Result<T> {
        let (mut reader, position) = match self.reader.take().filter(|(_, position)| *position <= rows.start) {
            Some(open) => open,
            None => ((self.open)()?, 0),
        };
        io::copy(&mut reader.by_ref().take(rows.start - position), &mut io::sink())?;
        let mut data = reader.by_ref().take(rows.length);
        let outcome = read(&mut data);
        let position = rows.start + rows.length - data.limit();
        self.reader.replace(Some((reader, position)));
        Ok(outcome)
    }
}
