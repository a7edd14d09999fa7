//! Wraps a statement so that PostgreSQL itself prints and cuts its values, and reads what comes back.
//!
//! The driver asks for binary results, which exist for few types and cannot be cut. The wrapper selects only
//! integers, booleans and text, which also keeps the driver from looking up types in mid-stream.

use super::row::ServerRow;
use crate::db::facts::ServerFacts;
use crate::db::floats::{EXACT_FLOAT_DIGITS, default_digits, may_hold_float, with_exact_floats};
use crate::rows::Field;
use crate::sql::guard::Statement;
use postgres::Column;
use postgres::types::Type;

/// The most characters that the server may send for one row, however many columns it has.
const ROW_CHARS: usize = 1_000_000;

#[derive(Default)]
pub struct Wrapper {
    wires: Vec<Wire>,
    /// None sends every value whole.
    cell_chars: Option<usize>,
    sql_ascii: bool,
    has_lateral: bool,
    /// The columns whose floats would lose digits under the transaction's settings.
    rounded: Vec<usize>,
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
        let wire = |column: &Column| match wire(column.type_(), column.type_modifier()) {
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
        }
    }

    /// Only reads: for values that the server has printed whole. None stands for a type that is not built in.
    pub fn for_records(types: &[Option<Type>]) -> Self {
        let wire = |of_type: &Option<Type>| match of_type.as_ref().map(|of_type| wire(of_type, -1)) {
            Some(wire @ (Wire::Bool | Wire::Integer | Wire::Float)) => wire,
            _ => Wire::Short(Printer::AlreadyText),
        };
        Self { wires: types.iter().map(wire).collect(), ..Self::default() }
    }

    /// Only reads: for SHOW and EXPLAIN, which cannot be wrapped, and whose binary form is their text.
    pub fn for_report(columns: usize) -> Self {
        Self::for_records(&vec![None; columns])
    }

    /// A subquery keeps parallel plans, which cursors and portal row limits lose.
    pub fn around_query(&self, sql: &str) -> String {
        self.select("", &format!("({sql}\n)"))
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
        // Here `length` and `left` count bytes. So count those that start a character; and take enough, then drop the
        // last character, which is the filler or was split.
        format!(
            "pg_catalog.concat(\
             pg_catalog.length(pg_catalog.regexp_replace({text}, '[\\x80-\\xBF]+', '', 'g')), ':', \
             pg_catalog.regexp_replace(pg_catalog.left(pg_catalog.concat({text}, 'x'), \
             LEAST({most}, 100000000) * 4 + 4), \
             '[^\\x80-\\xBF][\\x80-\\xBF]*$', ''))"
        )
    }
}

impl Wire {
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

fn wire(of_type: &Type, modifier: i32) -> Wire {
    let has_small_limit = (1..=260).contains(&modifier);
    match *of_type {
        Type::BOOL => Wire::Bool,
        Type::INT2 | Type::INT4 | Type::INT8 => Wire::Integer,
        Type::FLOAT4 | Type::FLOAT8 => Wire::Float,
        Type::DATE | Type::TIME | Type::TIMETZ | Type::TIMESTAMP | Type::TIMESTAMPTZ | Type::INTERVAL | Type::UUID => {
            Wire::Short(Printer::Cast)
        }
        Type::NAME => Wire::Short(Printer::AlreadyText),
        Type::VARCHAR | Type::BPCHAR if has_small_limit => Wire::Short(Printer::AlreadyText),
        Type::TEXT | Type::VARCHAR => Wire::Long(Printer::AlreadyText),
        Type::NUMERIC if modifier > 0 => Wire::Short(Printer::Cast),
        Type::NUMERIC => Wire::Long(Printer::Cast),
        _ => Wire::Long(Printer::Concat),
    }
}
