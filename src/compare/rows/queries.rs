//! Writes the SQL by which a side hashes its rows, so that equal values hash alike on any server.
//!
//! It runs under the caller's search path, which the functions of a view or policy may need. So it qualifies every
//! function and operator, and casts no type of the user's, whose cast could be anybody's code.

use super::layout::Layout;
use crate::catalog::description::SAME_PRINTING;
use crate::db::{EXACT_FLOAT_DIGITS, with_exact_floats};
use crate::sql::names::quote_name;

/// More than is shown, so that a secret is recognised before its text is cut.
const LEAST_CELL_CHARS: usize = 2000;
/// A row's cells share these, in which to find where long values differ.
const ROW_CHARS: usize = 100_000;
const SHA256_SINCE: u32 = 110000;
const SHORTEST_FLOATS_SINCE: u32 = 120000;
const GEOMETRIC_TYPES: [&str; 7] = ["point", "lseg", "line", "box", "path", "polygon", "circle"];

/// Ranges of the key's hash, each named by the first `bits` that its hashes share.
pub struct Buckets {
    pub bits: u32,
    pub numbers: Vec<i64>,
}

pub struct Queries<'a> {
    pub layout: &'a Layout,
    pub side: usize,
}

impl Queries<'_> {
    pub fn settings(&self) -> String {
        let digits = if self.floats_print_alike() { EXACT_FLOAT_DIGITS } else { "0" };
        format!("{SAME_PRINTING}; SET LOCAL DateStyle = ISO; SET LOCAL extra_float_digits = {digits}")
    }

    /// Gives `bucket`, its rows, and the sum of their hashes, which no order of the rows changes.
    pub fn sums(&self, bits: u32, within: Option<&Buckets>) -> String {
        format!(
            "SELECT {} AS bucket, pg_catalog.count(*), pg_catalog.sum(h) FROM {} GROUP BY 1",
            bucket_of("k", bits),
            self.hashed_rows(within)
        )
    }

    /// Opens a cursor on `key_hash`, the row's hash, and how many rows have both, in that order.
    pub fn declare_hashes(&self, within: &Buckets) -> String {
        format!(
            "DECLARE mcp_rows_{} NO SCROLL CURSOR FOR \
             SELECT k AS key_hash, h, pg_catalog.count(*) FROM {} GROUP BY 1, 2 ORDER BY 1, 2",
            self.side,
            self.hashed_rows(Some(within))
        )
    }

    pub fn fetch_hashes(&self, count: usize) -> String {
        format!("FETCH {count} FROM mcp_rows_{}", self.side)
    }

    /// Gives a line for each cell of these rows: `row_hash`, and `hash:length:start`. The start is hexadecimal, since
    /// a SQL_ASCII database may hold any bytes. NULL has no length.
    pub fn cells(&self, key_hashes: &[i64], row_hashes: &[i64]) -> String {
        let fetched_chars = (ROW_CHARS / self.layout.columns.len()).max(LEAST_CELL_CHARS);
        let cell = |at: usize| {
            let value = self.column(at);
            let text = format!("pg_catalog.concat({value})");
            let text = if self.floats_print_alike() { text } else { with_exact_floats(&text) };
            format!(
                "pg_catalog.concat({}, ':', CASE WHEN ROW({value})::pg_catalog.text OPERATOR(pg_catalog.<>) '()' \
                 THEN pg_catalog.length({text}) END, ':', pg_catalog.encode({}, 'hex'))",
                self.hash([at]),
                self.bytes(&format!("pg_catalog.left({text}, {fetched_chars})"))
            )
        };
        let cells: Vec<String> = (0..self.layout.columns.len()).map(cell).collect();
        format!(
            "SELECT h AS row_hash, pg_catalog.unnest(cells) FROM (SELECT DISTINCT ON (h) h, cells FROM (\
             SELECT {row} AS h, ARRAY[{}] AS cells FROM {} t WHERE CASE WHEN {} THEN {} END) found) chosen",
            cells.join(", "),
            self.layout.tables[self.side].name,
            is_among(&self.key_hash(), key_hashes),
            is_among(&self.row_hash(), row_hashes),
            row = self.row_hash(),
        )
    }

    /// OFFSET keeps the planner from sorting whole rows, and from hashing one twice.
    fn hashed_rows(&self, within: Option<&Buckets>) -> String {
        let (key, row, table) = (self.key_hash(), self.row_hash(), &self.layout.tables[self.side].name);
        let filter = within.map_or("true".to_owned(), |it| is_among(&bucket_of(&key, it.bits), &it.numbers));
        match self.layout.key {
            Some(_) => format!("(SELECT {key} AS k, {row} AS h FROM {table} t WHERE {filter} OFFSET 0) hashed"),
            None => {
                format!("(SELECT h AS k, h FROM (SELECT {row} AS h FROM {table} t WHERE {filter} OFFSET 0) r) hashed")
            }
        }
    }

    fn key_hash(&self) -> String {
        self.layout.key.as_ref().map_or_else(|| self.row_hash(), |key| self.hash(key.iter().copied()))
    }

    fn row_hash(&self) -> String {
        self.hash(0..self.layout.columns.len())
    }

    /// 64 bits. A record's text tells NULL from an empty value, and where each value ends.
    fn hash(&self, columns: impl IntoIterator<Item = usize>) -> String {
        let values: Vec<String> = columns.into_iter().map(|at| self.comparable(at)).collect();
        let bytes = self.bytes(&format!("ROW({})::pg_catalog.text", values.join(", ")));
        // A server in FIPS mode has no MD5.
        let digits = match self.layout.tables.iter().all(|table| table.version >= SHA256_SINCE) {
            true => format!("pg_catalog.encode(pg_catalog.substr(pg_catalog.sha256({bytes}), 1, 8), 'hex')"),
            false => format!("pg_catalog.left(pg_catalog.md5({bytes}), 16)"),
        };
        format!("pg_catalog.textcat('x', {digits})::pg_catalog.bit(64)::pg_catalog.int8")
    }

    fn bytes(&self, text: &str) -> String {
        let encoding = if self.layout.tables[self.side].sql_ascii { "SQL_ASCII" } else { "UTF8" };
        format!("pg_catalog.convert_to({text}, '{encoding}')")
    }

    /// A column, in a form that prints alike on both sides if the values are equal.
    fn comparable(&self, at: usize) -> String {
        let (value, pair) = (self.column(at), &self.layout.columns[at]);
        let [own, other] = [self.side, 1 - self.side].map(|side| pair[side].built_in_type.as_str());
        let has_same_scale = pair[0].declared_type == pair[1].declared_type && pair[0].declared_type.ends_with(')');
        let needs_bits = own == other && !self.floats_print_alike();
        match own {
            "bpchar" => format!("{value}::pg_catalog.bpchar::pg_catalog.text"),
            "json" if other == "jsonb" => format!("{value}::pg_catalog.json::pg_catalog.jsonb"),
            "numeric" if !has_same_scale => {
                let text = format!("pg_catalog.concat({value})");
                format!(
                    "CASE WHEN pg_catalog.strpos({text}, '.') OPERATOR(pg_catalog.>) 0 \
                     THEN pg_catalog.rtrim(pg_catalog.rtrim({text}, '0'), '.') WHEN {value} IS NOT NULL THEN {text} END"
                )
            }
            // NaN has many patterns of bits.
            "float4" | "float8" if needs_bits => format!(
                "CASE WHEN pg_catalog.concat({value}) OPERATOR(pg_catalog.=) 'NaN' THEN 'NaN' \
                 ELSE pg_catalog.{own}send({value}) END"
            ),
            "_float4" | "_float8" if needs_bits => format!("pg_catalog.array_send({value})"),
            "polygon" if needs_bits => format!("pg_catalog.poly_send({value})"),
            _ if needs_bits && GEOMETRIC_TYPES.contains(&own) => format!("pg_catalog.{own}_send({value})"),
            _ => value,
        }
    }

    fn column(&self, at: usize) -> String {
        format!("t.{}", quote_name(self.layout.name(at)))
    }

    /// Otherwise only their first 15 digits do.
    fn floats_print_alike(&self) -> bool {
        let [this, other] = self.layout.tables.each_ref().map(|table| table.version >= SHORTEST_FLOATS_SINCE);
        this == other
    }
}

fn bucket_of(hash: &str, bits: u32) -> String {
    format!("({hash} OPERATOR(pg_catalog.>>) {})", i64::BITS - bits)
}

/// IS TRUE makes it a look-up in a hash table, where a join could become a nested loop.
fn is_among(value: &str, numbers: &[i64]) -> String {
    let list = numbers.iter().map(i64::to_string).collect::<Vec<_>>().join(",");
    format!("({value} OPERATOR(pg_catalog.=) ANY (SELECT pg_catalog.unnest('{{{list}}}'::pg_catalog.int8[]))) IS TRUE")
}
