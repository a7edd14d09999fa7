//! Wraps a statement so that PostgreSQL itself prints and cuts its values, and reads what comes back.
//!
//! The driver asks for binary results, which exist for few types and cannot be cut. The wrapper selects only
//! integers, booleans and text, which also keeps the driver from looking up types in mid-stream.

use super::write::SideQuery;
use crate::db::ServerFacts;
use crate::db::floats::{EXACT_FLOAT_DIGITS, default_digits, may_hold_float, with_exact_floats};
use crate::rows::Field;
use crate::sql::guard::Statement;
use postgres::types::{FromSql, Type};
use postgres::{Column, Row};

/// The most characters that the server may send for one row, however many columns it has.
const ROW_CHARS: usize = 1_000_000;

pub struct Wrapper {
    wires: Vec<Wire>,
    /// None sends every value whole.
    cell_chars: Option<usize>,
    sql_ascii: bool,
    has_lateral: bool,
    /// The columns whose floats would lose digits under the transaction's settings.
    rounded: Vec<usize>,
    inlines_with: bool,
}

/// How one column travels.
#[derive(Clone, Copy, PartialEq)]
enum Wire {
    Bool,
    Integer,
    Float,
    /// Never long, so it is sent whole.
    Short(Printer),
    /// Sent as its length, a colon and its start.
    Long(Printer),
}

/// How to get the text that the type's output function gives.
#[derive(Clone, Copy, PartialEq)]
enum Printer {
    AlreadyText,
    Cast,
    /// For all other types a cast may differ from the output function, which `concat` uses.
    Concat,
}

impl Wrapper {
    pub fn new(columns: &[Column], cell_chars: Option<usize>, facts: &ServerFacts) -> Self {
        let wire = |column| match wire(column) {
            Wire::Long(printer) if cell_chars.is_none() => Wire::Short(printer),
            wire => wire,
        };
        let rounds = default_digits(facts.version) != EXACT_FLOAT_DIGITS;
        Self {
            wires: columns.iter().map(wire).collect(),
            cell_chars,
            sql_ascii: facts.sql_ascii,
            has_lateral: facts.version >= 90300,
            rounded: (0..columns.len()).filter(|&at| rounds && may_hold_float(columns[at].type_())).collect(),
            inlines_with: facts.version >= 120000,
        }
    }

    /// For SHOW and EXPLAIN, which cannot be wrapped, and whose binary form is their text.
    pub fn unwrapped(columns: usize) -> Self {
        Self {
            wires: vec![Wire::Short(Printer::AlreadyText); columns],
            cell_chars: None,
            sql_ascii: false,
            has_lateral: false,
            rounded: Vec::new(),
            inlines_with: false,
        }
    }

    /// A subquery keeps parallel plans, which cursors and portal row limits lose.
    pub fn around_query(&self, sql: &str) -> String {
        self.select("", &format!("{sql}\n"))
    }

    /// A materialized WITH query is planned as if it stood alone, whatever limit follows, yet runs only as far as it
    /// is read. The rows of `afterwards`, a query of one text column, come last, in a column after the cells.
    pub fn around_slice(&self, sql: &str, limit: usize, offset: u64, afterwards: Option<&str>) -> String {
        let materialized = if self.inlines_with { "MATERIALIZED " } else { "" };
        let with = format!("WITH \"mcp rows\" AS {materialized}({sql}\n)");
        let slice = format!("SELECT * FROM \"mcp rows\" LIMIT {limit} OFFSET {offset}");
        let Some(afterwards) = afterwards else { return format!("{with} {}", self.select("", &slice)) };
        let (own_rows, no_cells) = (self.select(", NULL", &slice), "NULL, ".repeat(self.width()));
        format!("{with} {own_rows} UNION ALL SELECT {no_cells} afterwards.* FROM ({afterwards}) afterwards")
    }

    /// The columns that the cells take.
    pub fn width(&self) -> usize {
        self.wires.len().max(1)
    }

    /// After the cells comes the count of all returned rows, which makes the statement run to its end.
    /// With a side query, three more columns follow, and its rows come last with only those filled.
    pub fn around_write(&self, statement: &Statement, limit: usize, side: Option<&SideQuery>) -> String {
        let (sql, command) = (statement.text(), &statement.command);
        let (head, main) = match &command.with {
            // A WITH clause may change data only at the top of a statement, so ours joins it there.
            Some(with) if with.changes_rows => (format!("{},", &sql[..with.main_start]), &sql[with.main_start..]),
            _ => ("WITH".to_owned(), sql),
        };
        let count = ", (SELECT pg_catalog.count(*) FROM \"mcp result\")";
        let shown = format!("SELECT * FROM \"mcp result\" LIMIT {limit}");
        let Some(side) = side else {
            return format!("{head} \"mcp result\" AS ({main}\n) {}", self.select(count, &shown));
        };
        let has_returning = command.change.as_ref().is_some_and(|change| change.has_returning);
        let returning = format!("{} {}", if has_returning { "," } else { "RETURNING" }, side.returning.join(", "));
        let own_rows = self.select(&format!("{count}, NULL, NULL, NULL"), &shown);
        let no_cells = "NULL, ".repeat(self.width() + 1);
        format!(
            "{head} \"mcp result\" AS ({main}\n{returning}) {own_rows} UNION ALL SELECT {no_cells} side.* FROM ({}) side",
            side.rows
        )
    }

    pub fn fields<'a>(&self, row: &'a Row) -> impl Iterator<Item = Field<'a>> {
        self.wires.iter().enumerate().map(|(index, wire)| raw(row, index).map_or(Field::Null, |bytes| wire.read(bytes)))
    }

    fn select(&self, extra_columns: &str, source: &str) -> String {
        if self.wires.is_empty() {
            return format!("SELECT true{extra_columns} FROM ({source}) q");
        }
        let names: Vec<String> = (1..=self.wires.len()).map(|number| format!("c{number}")).collect();
        let long_lengths: Vec<String> = (self.wires.iter().zip(&names))
            .filter_map(|(wire, name)| if let Wire::Long(printer) = wire { Some(printer.text(name)) } else { None })
            .map(|text| format!("COALESCE(pg_catalog.octet_length({text}), 0)::pg_catalog.int8"))
            .collect();
        let most = self.cell_chars.unwrap_or_default();
        // A row that cannot fit in any result gives each of its cells only a share.
        let (most, share) = match long_lengths.len() {
            count if self.has_lateral && count > 1 && count * most > ROW_CHARS => {
                let (total, share) = (long_lengths.join(" + "), ROW_CHARS / count);
                let threshold = ROW_CHARS.max(4 * most);
                let choice = format!("CASE WHEN {total} > {threshold} THEN {share} ELSE {most} END");
                ("w.most".to_owned(), format!(", LATERAL (SELECT {choice} OFFSET 0) w(most)"))
            }
            _ => (most.to_string(), String::new()),
        };
        let mut cells: Vec<String> =
            self.wires.iter().zip(&names).map(|(wire, name)| self.cell(*wire, name, &most)).collect();
        for &at in &self.rounded {
            cells[at] = with_exact_floats(&cells[at]);
        }
        format!("SELECT {}{extra_columns} FROM ({source}) q({}){share}", cells.join(","), names.join(","))
    }

    fn cell(&self, wire: Wire, name: &str, most: &str) -> String {
        let (printer, sent) = match wire {
            Wire::Bool | Wire::Integer => return name.to_owned(),
            Wire::Float => return Printer::Cast.text(name),
            Wire::Short(printer) => (printer, printer.text(name)),
            Wire::Long(printer) => (printer, self.length_and_start(&printer.text(name), most)),
        };
        match printer {
            // IS NULL alone also holds for a row of NULLs, which prints as "(,)".
            Printer::Concat => format!(
                "CASE WHEN {name} IS NULL \
                 AND pg_catalog.octet_length(pg_catalog.concat({name})) OPERATOR(pg_catalog.=) 0 \
                 THEN NULL ELSE {sent} END"
            ),
            _ => sent,
        }
    }

    fn length_and_start(&self, text: &str, most: &str) -> String {
        if !self.sql_ascii {
            return format!("pg_catalog.concat(pg_catalog.length({text}), ':', pg_catalog.left({text}, {most}))");
        }
        // Here `left` counts bytes: take enough, then drop the last character, which is the filler or was split.
        format!(
            "pg_catalog.concat(pg_catalog.length(pg_catalog.convert_to({text}, 'SQL_ASCII'), 'UTF8'), ':', \
             pg_catalog.regexp_replace(pg_catalog.left(pg_catalog.concat({text}, 'x'), \
             LEAST({most}, 100000000) * 4 + 4), \
             '[^\\x80-\\xBF][\\x80-\\xBF]*$', ''))"
        )
    }
}

impl Wire {
    // This and `raw` run for every value of an export, and a build for size would not inline them.
    #[inline(always)]
    fn read(self, bytes: &[u8]) -> Field<'_> {
        // The server checks what it sends against the client encoding, UTF-8.
        let text = || std::str::from_utf8(bytes).expect("the server sends UTF-8");
        match self {
            Self::Bool => Field::Bool(bytes == [1]),
            Self::Integer => Field::Integer(integer(bytes)),
            Self::Float => Field::Float(text()),
            Self::Short(_) => Field::Text(text()),
            Self::Long(_) => (text().split_once(':'))
                .and_then(|(length, start)| Some(Field::Prefix(start, length.parse().ok()?)))
                .unwrap_or(Field::Null),
        }
    }
}

impl Printer {
    fn text(self, name: &str) -> String {
        match self {
            Self::AlreadyText => name.to_owned(),
            Self::Cast => format!("{name}::pg_catalog.text"),
            Self::Concat => format!("pg_catalog.concat({name})"),
        }
    }
}

fn wire(column: &Column) -> Wire {
    let has_small_limit = (1..=260).contains(&column.type_modifier());
    match *column.type_() {
        Type::BOOL => Wire::Bool,
        Type::INT2 | Type::INT4 | Type::INT8 => Wire::Integer,
        Type::FLOAT4 | Type::FLOAT8 => Wire::Float,
        Type::DATE | Type::TIME | Type::TIMETZ | Type::TIMESTAMP | Type::TIMESTAMPTZ | Type::INTERVAL | Type::UUID => {
            Wire::Short(Printer::Cast)
        }
        Type::NAME => Wire::Short(Printer::AlreadyText),
        Type::VARCHAR | Type::BPCHAR if has_small_limit => Wire::Short(Printer::AlreadyText),
        Type::TEXT | Type::VARCHAR => Wire::Long(Printer::AlreadyText),
        Type::NUMERIC if column.type_modifier() > 0 => Wire::Short(Printer::Cast),
        Type::NUMERIC => Wire::Long(Printer::Cast),
        _ => Wire::Long(Printer::Concat),
    }
}

/// An int2, int4 or int8 in its binary form.
pub fn integer(bytes: &[u8]) -> i64 {
    match *bytes {
        [a, b] => i16::from_be_bytes([a, b]).into(),
        [a, b, c, d] => i32::from_be_bytes([a, b, c, d]).into(),
        _ => bytes.try_into().map_or(0, i64::from_be_bytes),
    }
}

pub fn text(row: &Row, index: usize) -> Option<&str> {
    raw(row, index).and_then(|bytes| std::str::from_utf8(bytes).ok())
}

#[inline(always)]
pub fn raw(row: &Row, index: usize) -> Option<&[u8]> {
    row.get::<_, Option<Raw>>(index).map(|raw| raw.0)
}

struct Raw<'a>(&'a [u8]);

impl<'a> FromSql<'a> for Raw<'a> {
    fn from_sql(_: &Type, bytes: &'a [u8]) -> Result<Self, Box<dyn std::error::Error + Sync + Send>> {
        Ok(Self(bytes))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}
