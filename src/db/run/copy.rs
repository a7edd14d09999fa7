//! Streams rows to a COPY … FROM STDIN.

use super::prepare::explained;
use crate::db::transaction::{WorkSoFar, WriteTransaction};
use crate::error::{Error, Result};
use crate::sql::guard::Statement;
use std::io::{self, Read, Write};

const CHUNK_BYTES: usize = 128 << 10;

impl WriteTransaction<'_> {
    /// Returns the numbers of rows that the server took, and of bytes that it was sent.
    pub fn copy_in(&mut self, statement: &Statement, rows: &mut dyn Read) -> Result<(u64, u64)> {
        self.session.start_step()?;
        self.progress = WorkSoFar::Something;
        let (sql, watch) = (self.facts.routed(statement.text()).into_owned(), self.session.watch.clone());
        let mut send = |client: &mut postgres::Client| {
            let (mut writer, mut chunk, mut bytes) = (client.copy_in(&sql)?, vec![0; CHUNK_BYTES], 0);
            // Dropping the writer makes the COPY fail. The server's own error shows only when it is finished.
            while watch.stopped().is_none() {
                match rows.read(&mut chunk) {
                    Ok(length) if length > 0 && writer.write_all(&chunk[..length]).is_ok() => bytes += length as u64,
                    Ok(_) => return writer.finish().map(|count| Ok((count, bytes))),
                    Err(error) => return Ok(Err(error)),
                }
            }
            Ok(Err(io::ErrorKind::Interrupted.into()))
        };
        match send(&mut self.session.connection().client) {
            Ok(Ok(counts)) => Ok(counts),
            Ok(Err(error)) => Err(watch.stopped().unwrap_or_else(|| Error::in_reading(error))),
            Err(error) => Err(explained(self.session.failure(&error, Some(statement)), statement)),
        }
    }
}
