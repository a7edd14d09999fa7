//! The value that is looked for: which columns could hold it, and whether a text does.

use crate::catalog::searchable::SearchableColumn;
use crate::db::{Batch, Transaction};
use crate::error::Result;
use crate::sql::names::{quote_name, quote_text};

/// The server looks for this many of the value's first characters, since a long pattern is slow to compile.
const PATTERN_CHARS: usize = 48;
/// JSON is often kept inside a string of other JSON.
const MOST_ESCAPINGS: usize = 3;
const LONGEST_TYPED_VALUE: usize = 100;
/// Types that print as text, though their category does not say so.
const DOCUMENT_TYPES: [&str; 6] = ["json", "jsonb", "xml", "hstore", "ltree", "tsvector"];
const SHORT_ESCAPES: [(char, char); 5] = [('\n', 'n'), ('\r', 'r'), ('\t', 't'), ('\u{8}', 'b'), ('\u{c}', 'f')];

pub struct Needle {
    folded: String,
    /// A quoted regular expression. It matches every text that holds the value, and may match others.
    pattern: String,
    /// A quoted LIKE pattern, for lower-case text without escapes. It spares most rows the slower `pattern`.
    outline: String,
    /// The trimmed value, quoted.
    literal: String,
    /// The built-in types that can read the value.
    types: Vec<&'static str>,
}

impl Needle {
    pub fn new(transaction: &mut Transaction, value: &str, is_unicode: bool) -> Result<Self> {
        let (trimmed, mut types) = (value.trim(), Vec::new());
        let literal = quote_text(trimmed);
        if trimmed.len() <= LONGEST_TYPED_VALUE && trimmed.is_ascii() {
            types = number_types(trimmed);
            for name in plausible_types(trimmed) {
                if transaction.send_aside(Batch::of(format!("SELECT {literal}::pg_catalog.{name}")))?.is_some() {
                    types.push(name);
                }
            }
        }
        let pattern: String = value.chars().take(PATTERN_CHARS).map(|it| spellings(it, is_unicode)).collect();
        let outline: String = value.chars().take(PATTERN_CHARS).map(outline).collect();
        Ok(Self {
            folded: fold(value),
            pattern: quote_text(&pattern),
            outline: quote_text(&format!("%{outline}%")),
            literal,
            types,
        })
    }

    /// SQL that picks the rows which may hold the value in this column. None if its type cannot hold it.
    pub fn condition(&self, column: &SearchableColumn) -> Option<String> {
        let cell = format!("t.{}", quote_name(&column.name));
        if is_text(column) {
            // The column's own collation may not support patterns.
            let text = format!("pg_catalog.concat({cell}) COLLATE pg_catalog.\"C\"");
            return Some(format!(
                "((pg_catalog.lower({text}) OPERATOR(pg_catalog.~~) {} \
                 OR pg_catalog.strpos({text}, E'\\\\') OPERATOR(pg_catalog.>) 0) AND {text} OPERATOR(pg_catalog.~*) {})",
                self.outline, self.pattern
            ));
        }
        match column.arrays {
            0 => self.equality(column, &cell),
            1 => self
                .equality(column, "e.item")
                .map(|equality| format!("EXISTS (SELECT FROM pg_catalog.unnest({cell}) e(item) WHERE {equality})")),
            _ => None,
        }
    }

    pub fn is_in(&self, text: &str) -> bool {
        let unescaped =
            std::iter::successors(Some(text.to_owned()), |text| text.contains('\\').then(|| unescape(text)));
        unescaped.take(1 + MOST_ESCAPINGS).any(|text| fold(&text).contains(&self.folded))
    }

    fn equality(&self, column: &SearchableColumn, cell: &str) -> Option<String> {
        let reads = |name: &str| self.types.contains(&name);
        let (needed, compared_as) = match column.type_name.as_str() {
            _ if !column.is_built_in => return None,
            "int2" | "int4" | "int8" if reads("int8") => ("int8", "int8"),
            "int2" | "int4" | "int8" | "numeric" | "money" => ("numeric", "numeric"),
            "timestamp" | "timestamptz" if reads("date") => ("date", "date"),
            "timestamp" => ("timestamptz", "timestamp"),
            "time" | "timetz" => ("time", "time"),
            "inet" | "cidr" if reads("inet") && !self.literal.contains('/') => {
                let host = |address: &str| format!("pg_catalog.host({address}::pg_catalog.inet)");
                return Some(format!("{} OPERATOR(pg_catalog.=) {}", host(cell), host(&self.literal)));
            }
            "cidr" => ("inet", "inet"),
            name => (name, name),
        };
        let cast = format!("::pg_catalog.{compared_as}");
        reads(needed).then(|| format!("{cell}{cast} OPERATOR(pg_catalog.=) {}{cast}", self.literal))
    }
}

/// Whether the value is looked for inside the column's text. In any other it must be the whole value.
pub fn is_text(column: &SearchableColumn) -> bool {
    matches!(column.category, 'S' | 'E' | 'C') || DOCUMENT_TYPES.contains(&column.type_name.as_str())
}

fn number_types(value: &str) -> Vec<&'static str> {
    let is_decimal = value.bytes().all(|byte| byte.is_ascii_digit() || b"+-.".contains(&byte));
    let Some(number) = value.parse::<f64>().ok().filter(|_| is_decimal) else { return Vec::new() };
    let mut types = vec!["numeric", "float8"];
    types.extend((number == 0.0 || (number as f32).is_normal()).then_some("float4"));
    types.extend(value.parse::<i64>().is_ok().then_some("int8"));
    types
}

/// The types whose usual form the value has. The server would also read `now` or `1/2/3` as a date.
fn plausible_types(value: &str) -> Vec<&'static str> {
    let form: String = value.chars().map(|it| if it.is_ascii_digit() { '9' } else { it }).collect();
    let is_hexadecimal = |marks: &str| value.chars().all(|it| it.is_ascii_hexdigit() || marks.contains(it));
    let digits = value.chars().filter(char::is_ascii_hexdigit).count();
    let address = value.split('/').next().unwrap_or_default();
    let forms = [
        ("date", form == "9999-99-99"),
        ("timestamptz", form.starts_with("9999-99-99") && form.contains(':')),
        ("time", form.starts_with("99:99") || form.starts_with("9:99")),
        ("uuid", digits == 32 && is_hexadecimal("-{}")),
        ("macaddr", digits == 12 && value.len() > 12 && is_hexadecimal(":-.")),
        ("inet", address.parse::<std::net::IpAddr>().is_ok()),
    ];
    forms.into_iter().filter(|(_, fits)| *fits).map(|(name, _)| name).collect()
}

/// A pattern for the character in either case, plain or escaped. The server's locale may know only ASCII's cases.
fn spellings(character: char, is_unicode: bool) -> String {
    let lower = fold_character(character);
    let mut cases = vec![character, lower, upper_case(lower)];
    cases.extend(match lower {
        'σ' => &['ς'][..],
        'i' => &['İ', 'ı'],
        'ß' => &['ẞ'],
        _ => &[],
    });
    cases.sort_unstable();
    cases.dedup();
    let mut spellings = Vec::new();
    for case in cases {
        spellings.push(match case {
            _ if case.is_ascii_alphanumeric() => case.to_ascii_lowercase().to_string(),
            _ if case.is_ascii() => format!(r"\\*\u{:04x}", u32::from(case)),
            _ if is_unicode => case.to_string(),
            // The database's encoding may lack the character, or count its bytes.
            _ => r"[^\u0001-\u007f]+".to_owned(),
        });
        spellings.push(case.encode_utf16(&mut [0; 2]).iter().map(|unit| format!(r"\\+u{unit:04x}")).collect());
    }
    spellings.extend(SHORT_ESCAPES.iter().filter(|it| it.0 == character).map(|(_, letter)| format!(r"\\+{letter}")));
    spellings.sort_unstable();
    spellings.dedup();
    format!("(?:{})", spellings.join("|"))
}

/// The character in a LIKE pattern. Any text may stand for one that has a case outside ASCII.
fn outline(character: char) -> char {
    match character.to_ascii_lowercase() {
        'i' | '\\' => '%',
        ascii if ascii.is_ascii() => ascii,
        _ => '%',
    }
}

fn fold(text: &str) -> String {
    if text.is_ascii() { text.to_ascii_lowercase() } else { text.chars().map(fold_character).collect() }
}

fn fold_character(character: char) -> char {
    upper_case(character).to_lowercase().next().unwrap_or(character)
}

/// A letter whose upper case is two letters stays as it is.
fn upper_case(character: char) -> char {
    let mut upper = character.to_uppercase();
    if upper.len() == 1 { upper.next().unwrap_or(character) } else { character }
}

/// Reads the escapes of JSON, which include those of an array's text.
fn unescape(text: &str) -> String {
    let (mut units, mut rest) = (Vec::new(), text);
    while let Some((before, after)) = rest.split_once('\\') {
        units.extend(before.encode_utf16());
        let code = after.strip_prefix('u').and_then(|digits| u16::from_str_radix(digits.get(..4)?, 16).ok());
        let short = SHORT_ESCAPES.iter().find(|(_, letter)| after.starts_with(*letter));
        let (unit, length) = match (code, short) {
            (Some(code), _) => (code, 5),
            (_, Some((character, _))) => (*character as u16, 1),
            _ if after.starts_with(['"', '\\', '/']) => (after.as_bytes()[0].into(), 1),
            _ => (b'\\'.into(), 0),
        };
        units.push(unit);
        rest = &after[length..];
    }
    units.extend(rest.encode_utf16());
    String::from_utf16_lossy(&units)
}
