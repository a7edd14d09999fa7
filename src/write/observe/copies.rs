//! Whole copies of small tables, taken before DDL destroys their values or locks out the second connection.

use super::queries::printed_exactly;
use super::spool::{Spool, SpoolSpan};
use super::{MAX_FILE_BYTES, parents_first};
use crate::catalog::candidates::TableAtStake;
use crate::catalog::preview::{self, WriteColumn, WriteTable};
use crate::db::{Batch, Transaction, WriteTransaction};
use crate::error::Result;
use crate::sql::names::quote_name;
use crate::write::undo::image::{self, Encoding};
use std::collections::HashSet;

#[derive(Default)]
pub struct TableCopies {
    /// The tables that were to be copied. One that is too large, or closed to the role, has no copy.
    pub tried: HashSet<u32>,
    /// Parents come before their children.
    pub tables: Vec<TableCopy>,
    pub(super) spool: Spool,
    pub(super) encoding: Encoding,
}

pub struct TableCopy {
    pub table: WriteTable,
    /// Those that an image has. Generated ones come back by themselves.
    pub(super) columns: Vec<WriteColumn>,
    pub(super) rows: Vec<SpoolSpan>,
    /// For each of the columns: it is not NULL in every row.
    has_values: Vec<bool>,
    /// A row breaks a NOT VALID constraint, and so could not be put back.
    pub(super) has_invalid_rows: bool,
}

/// What to read of one table.
pub(super) struct ImageQuery {
    pub from: String,
    /// As they are called now.
    pub columns: Vec<String>,
    pub conditions: Vec<String>,
}

impl TableCopies {
    /// Copies those of the tables that are `plain` and within the limit between them. They stay locked, since a row
    /// that arrived after its table's copy would be lost for good.
    pub fn take(
        transaction: &mut WriteTransaction,
        mut tables: Vec<TableAtStake>,
        plain: &HashSet<u32>,
        row_limit: u64,
    ) -> Result<Self> {
        let encoding = Encoding { is_escaped: transaction.facts().sql_ascii };
        let mut copies = Self {
            tried: tables.iter().filter(|it| !it.is_only_locked).map(|it| it.oid).collect(),
            encoding,
            ..Self::default()
        };
        let (mut rows, mut bytes) = (0, 0);
        tables.sort_by_key(|table| table.rows);
        tables.retain(|table| {
            if table.is_only_locked {
                return true;
            }
            (rows, bytes) = (rows + table.rows, bytes + table.bytes);
            plain.contains(&table.oid) && rows <= row_limit && bytes <= MAX_FILE_BYTES as u64
        });
        let oids: Vec<u32> = tables.iter().filter(|table| !table.is_only_locked).map(|table| table.oid).collect();
        if oids.is_empty() {
            return Ok(copies);
        }
        // Others lock a parent before its children too. A lock that the DDL added or raised only after the copy would
        // deadlock with whoever had come to wait for us meanwhile.
        tables.sort_by_key(|table| (!table.is_only_locked, table.oid));
        let names: Vec<String> = tables.iter().map(|table| format!("ONLY {}", table.name)).collect();
        let lock = Batch::of(format!("LOCK TABLE {} IN ACCESS EXCLUSIVE MODE", names.join(", ")));
        let (tables, foreign_keys, _) = preview::tables(transaction, lock, &oids)?;
        for table in parents_first(tables, |table| table.oid, &foreign_keys) {
            let is_readable = table.can_select && !table.row_security && table.bytes <= Some(MAX_FILE_BYTES as u64);
            if is_readable || is_without_pages(&table) {
                let columns: Vec<WriteColumn> = table.columns.iter().filter(|it| !it.generated).cloned().collect();
                let has_values = vec![false; columns.len()];
                copies.tables.push(TableCopy { table, columns, rows: Vec::new(), has_values, has_invalid_rows: false });
            }
        }
        copies.fill(transaction, row_limit)?;
        Ok(copies)
    }

    fn fill(&mut self, transaction: &mut WriteTransaction, row_limit: u64) -> Result<()> {
        let query = |TableCopy { table, columns, .. }: &TableCopy| {
            let columns = columns.iter().map(|column| column.name.clone()).collect();
            let query = ImageQuery { from: table.name.clone(), columns, conditions: table.unvalidated.clone() };
            Some(query).filter(|_| !is_without_pages(table))
        };
        let queries: Vec<Option<ImageQuery>> = self.tables.iter().map(query).collect();
        let tables = &mut self.tables;
        let images = read_images(
            transaction,
            &queries,
            self.encoding,
            row_limit,
            &mut self.spool,
            &mut |at, is_valid, image| {
                let copy = &mut tables[at];
                copy.has_invalid_rows |= !is_valid;
                if copy.has_values.contains(&false) {
                    for (has_values, field) in copy.has_values.iter_mut().zip(image::fields(image).unwrap_or_default())
                    {
                        *has_values |= field.is_some();
                    }
                }
            },
        )?;
        let filled = std::mem::take(&mut self.tables).into_iter().zip(images);
        self.tables = filled.filter_map(|(copy, rows)| Some(TableCopy { rows: rows?, ..copy })).collect();
        Ok(())
    }
}

impl TableCopy {
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn has_values_in(&self, column: &str) -> bool {
        self.columns.iter().zip(&self.has_values).any(|(it, has_values)| it.name == column && *has_values)
    }
}

fn is_without_pages(table: &WriteTable) -> bool {
    table.bytes == Some(0) && !table.has_children
}

/// The images of each query's rows, or None where they could not all be read within the limit. `look` sees each with
/// its query's number, and whether it meets the conditions.
pub(super) fn read_images(
    transaction: &mut WriteTransaction,
    queries: &[Option<ImageQuery>],
    encoding: Encoding,
    row_limit: u64,
    spool: &mut Spool,
    look: &mut dyn FnMut(usize, bool, &str),
) -> Result<Vec<Option<Vec<SpoolSpan>>>> {
    let (mut images, mut selects) = (vec![Some(Vec::new()); queries.len()], Vec::new());
    for (number, query) in queries.iter().enumerate() {
        let Some(ImageQuery { from, columns, conditions }) = query else { continue };
        let value = |name: &String| encoding.sent(format!("t.{}", quote_name(name)));
        let is_valid = conditions.iter().map(String::as_str).chain(["true"]).collect::<Vec<_>>().join(" AND ");
        selects.push(format!(
            "(SELECT pg_catalog.concat({number}, ' ', {is_valid}, ' ', {}) FROM ONLY {from} t LIMIT {})",
            image::of(&columns.iter().map(value).collect::<Vec<_>>()),
            row_limit + 1
        ));
    }
    let mut count = 0;
    let mut take = |line: &str| {
        let mut parts = line.splitn(3, ' ');
        let mut next = || parts.next().unwrap_or_default();
        let (number, is_valid, image) = (next().parse::<usize>().unwrap_or_default(), next() == "t", next());
        count += 1;
        match (count <= row_limit && image.len() < image::MAX_CHARS).then(|| spool.push(image)) {
            Some(Ok(span)) => images[number].iter_mut().for_each(|rows| rows.push(span)),
            _ => images[number] = None,
        }
        look(number, is_valid, image);
        Ok(())
    };
    let read = |transaction: &mut Transaction| transaction.each_text(&printed_exactly(&selects), Vec::new(), &mut take);
    if !selects.is_empty() && transaction.tentatively(read)?.is_none() {
        return Ok(queries.iter().map(|query| query.is_none().then(Vec::new)).collect());
    }
    Ok(images)
}
