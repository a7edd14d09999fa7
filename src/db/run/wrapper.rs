//! Wraps a statement so that PostgreSQL itself prints and cuts its values, and reads what comes back.
//!
//! The driver asks for binary results, which exist for few types and cannot be cut. The wrapper selects only
//! integers, booleans and text, which also keeps the driver from looking up types in mid-stream.

use super::row::ServerRow;
use crate::db::ServerFacts;
use crate::db::floats::{EXACT_FLOAT_DIGITS, default_digits, may_hold_float, with_exact_floats};
use crate::rows::Field;
use crate::sql::guard::Statement;
use postgres::Column;
use postgres::types::Type;

/// The most that PostgreSQL lets a query select, and how many of those we need for ourselves.
const MAX_COLUMNS: usize = 1664;
const EXTRA_COLUMNS: usize = 3;
/// The most characters that the server may send for one row, however many columns it has.
const ROW_CHARS: usize = 1_000_000;
/// A result that cannot be larger than this is not worth the planning that a bound on its size takes.
const UNBOUNDED_BYTES: usize = 400_000;
/// The most that a row's header, or a value of a fixed size, takes on the server.
const FIXED_BYTES: usize = 32;

pub struct Wrapper {
    wires: Vec<Wire>,
    /// None sends every value whole.
    cell_chars: Option<usize>,
    sql_ascii: bool,
    has_lateral: bool,
    /// The columns whose floats would lose digits under the transaction's settings.
    rounded: Vec<usize>,
    inlines_with: bool,
    /// About the most that one row can take.
    row_bytes: usize,
}

/// The rows to fetch of a read.
pub struct Portion {
    pub limit: usize,
    pub offset: u64,
    /// Rows stop once they are sure to fill this many characters of a result.
    pub chars: usize,
    /// Rows that come even after that.
    pub spare_rows: usize,
}

/// A row of a portion, as the two columns after its cells tell.
pub enum PortionRow<'a> {
    /// One of the statement's. `has_next` is set only where its rows may stop short of the limit.
    Own {
        has_next: bool,
    },
    Afterwards(Option<&'a [u8]>),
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
            row_bytes: columns.iter().map(|column| most_bytes(column, cell_chars)).fold(0, usize::saturating_add),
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
            row_bytes: 0,
        }
    }

    /// A subquery keeps parallel plans, which cursors and portal row limits lose.
    pub fn around_query(&self, sql: &str) -> String {
        self.select("", &format!("({sql}\n)"))
    }

    /// A materialized WITH query is planned as if it stood alone, whatever limit follows, yet runs only as far as it
    /// is read. The rows of `afterwards`, a text column and its FROM clause, come last.
    pub fn around_portion(&self, sql: &str, portion: &Portion, afterwards: Option<&str>) -> String {
        let materialized = if self.inlines_with { "MATERIALIZED " } else { "" };
        let with = format!("WITH \"mcp rows\" AS {materialized}({sql}\n)");
        if !Self::takes_extras(self.width()) {
            return format!("{with} {}", self.limited("", portion));
        }
        let own_rows = match self.row_bytes.saturating_mul(portion.limit) {
            ..=UNBOUNDED_BYTES => self.limited(", NULL::pg_catalog.bool, NULL", portion),
            _ => self.limited_in_size(portion),
        };
        match afterwards {
            Some(afterwards) => {
                format!("{with} ({own_rows}) UNION ALL SELECT {}false, {afterwards}", "NULL, ".repeat(self.width()))
            }
            None => format!("{with} {own_rows}"),
        }
    }

    /// Whether a read has room for more columns than its own.
    pub fn takes_extras(columns: usize) -> bool {
        columns + EXTRA_COLUMNS <= MAX_COLUMNS
    }

    pub fn classify<'a>(&self, row: &'a impl ServerRow) -> PortionRow<'a> {
        match if Self::takes_extras(self.width()) { row.value(self.width()) } else { None } {
            Some([0]) => PortionRow::Afterwards(row.value(self.width() + 1)),
            flag => PortionRow::Own { has_next: flag.is_some() },
        }
    }

    fn limited(&self, extra_columns: &str, Portion { limit, offset, .. }: &Portion) -> String {
        match offset {
            0 => format!("{} LIMIT {limit}", self.select(extra_columns, "\"mcp rows\"")),
            // Rows that are skipped need not be printed.
            _ => self.select(extra_columns, &format!("(SELECT * FROM \"mcp rows\" LIMIT {limit} OFFSET {offset})")),
        }
    }

    /// No character of a result stands for more than four bytes on the server.
    fn limited_in_size(&self, portion: &Portion) -> String {
        let most_bytes = portion.chars.saturating_mul(4).saturating_add(portion.limit * FIXED_BYTES);
        let names: Vec<String> = (1..=self.width()).map(|number| format!("c{number}")).collect();
        format!(
            "SELECT {names}, has_next, NULL FROM (SELECT *, pg_catalog.lead(true) OVER earlier AS has_next, \
             pg_catalog.sum(pg_catalog.pg_column_size(r.*)) OVER earlier AS bytes FROM ({} OFFSET 0) r({names}) \
             WINDOW earlier AS (ROWS BETWEEN UNBOUNDED PRECEDING AND {} PRECEDING)) r \
             WHERE (bytes OPERATOR(pg_catalog.>) {most_bytes}) IS NOT TRUE",
            self.limited("", portion),
            portion.spare_rows + 1,
            names = names.join(","),
        )
    }

    /// The columns that the cells take.
    pub fn width(&self) -> usize {
        self.wires.len().max(1)
    }

    /// After the cells comes the count of all returned rows, which makes the statement run to its end.
    pub fn around_write(&self, statement: &Statement, limit: usize) -> String {
        let (sql, command) = (statement.text(), &statement.command);
        let (head, main) = match &command.with {
            // A WITH clause may change data only at the top of a statement, so ours joins it there.
            Some(with) if with.changes_rows => (format!("{},", &sql[..with.main_start]), &sql[with.main_start..]),
            _ => ("WITH".to_owned(), sql),
        };
        let count = ", (SELECT pg_catalog.count(*) FROM \"mcp result\")";
        let shown = format!("(SELECT * FROM \"mcp result\" LIMIT {limit})");
        format!("{head} \"mcp result\" AS ({main}\n) {}", self.select(count, &shown))
    }

    pub fn fields<'a>(&self, row: &'a impl ServerRow) -> impl Iterator<Item = Field<'a>> {
        self.wires.iter().enumerate().map(|(index, wire)| wire.read(row, index).unwrap_or(Field::Null))
    }

    fn select(&self, extra_columns: &str, source: &str) -> String {
        if self.wires.is_empty() {
            return format!("SELECT true{extra_columns} FROM {source} q");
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
        format!("SELECT {}{extra_columns} FROM {source} q({}){share}", cells.join(","), names.join(","))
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
    // This and what it calls run for every value of an export, and a build for size would not inline them.
    #[inline(always)]
    fn read(self, row: &impl ServerRow, index: usize) -> Option<Field<'_>> {
        Some(match self {
            Self::Bool => Field::Bool(matches!(row.value(index)?, [1] | b"t")),
            Self::Integer => Field::Integer(row.integer(index)?),
            Self::Float => Field::Float(row.text(index)?),
            Self::Short(_) => Field::Text(row.text(index)?),
            Self::Long(_) => {
                let (length, start) = row.text(index)?.split_once(':')?;
                Field::Prefix(start, length.parse().ok()?)
            }
        })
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

fn most_bytes(column: &Column, cell_chars: Option<usize>) -> usize {
    let chars = match wire(column) {
        Wire::Long(_) => cell_chars.unwrap_or(usize::MAX),
        // Only varchar(n), char(n) and numeric(p, s) have long texts, and p is in the upper half of its modifier.
        Wire::Short(_) if *column.type_() == Type::NUMERIC => (column.type_modifier() >> 16) as usize,
        Wire::Short(_) => column.type_modifier().max(0) as usize,
        _ => 0,
    };
    chars.saturating_mul(4).saturating_add(FIXED_BYTES)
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
