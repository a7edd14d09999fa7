//! Writes names and text so that SQL reads them back unchanged, and reads names as SQL would.

use super::lexer::tokenize;
use super::shape::{dotted_name, name_parts};

/// Every keyword that is not a plain name in some supported version.
const KEYWORDS: &str = "\
    all analyse analyze and any array as asc asymmetric authorization between bigint binary bit boolean \
    both case cast char character check coalesce collate collation column concurrently constraint create \
    cross current_catalog current_date current_role current_schema current_time current_timestamp \
    current_user dec decimal default deferrable desc distinct do else end except exists extract false \
    fetch float for foreign freeze from full grant greatest group grouping having ilike in initially inner \
    inout int integer intersect interval into is isnull join json json_array json_arrayagg json_exists \
    json_object json_objectagg json_query json_scalar json_serialize json_table json_value lateral leading \
    least left like limit localtime localtimestamp merge_action national natural nchar none normalize not \
    notnull null nullif numeric offset on only or order out outer overlaps overlay placing position \
    precision primary real references returning right row select session_user setof similar smallint some \
    substring symmetric system_user table tablesample then time timestamp to trailing treat trim true \
    union unique user using values varchar variadic verbose when where window with xmlattributes xmlconcat \
    xmlelement xmlexists xmlforest xmlnamespaces xmlparse xmlpi xmlroot xmlserialize xmltable";

/// Quotes only where needed, to keep results short.
pub fn quote_name(name: &str) -> String {
    static SORTED: std::sync::LazyLock<Vec<&str>> = std::sync::LazyLock::new(|| KEYWORDS.split(' ').collect());
    let plain = name.starts_with(|first: char| first.is_ascii_lowercase() || first == '_')
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
        && SORTED.binary_search(&name).is_err();
    if plain { name.to_owned() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}

pub fn qualified(schema: &str, name: &str) -> String {
    format!("{}.{}", quote_name(schema), quote_name(name))
}

pub fn quote_list(names: &[impl AsRef<str>]) -> String {
    names.iter().map(|name| quote_name(name.as_ref())).collect::<Vec<_>>().join(", ")
}

/// Reads the same whatever `standard_conforming_strings` is.
pub fn quote_text(text: &str) -> String {
    let prefix = if text.contains('\\') { "E" } else { "" };
    format!("{prefix}'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}

/// The parts of a dotted name such as `app."Order Items"`, or None if SQL would not read it as one.
pub fn parse_name(text: &str) -> Option<Vec<String>> {
    let tokens = tokenize(text).ok()?;
    let (name, rest) = dotted_name(&tokens);
    (!name.is_empty() && rest.is_empty()).then(|| name_parts(name))
}
