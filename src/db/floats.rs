//! Keeps every digit of a float in what we print, without changing what the caller's statement computes.
//!
//! Before PostgreSQL 12 a float prints with 15 digits by default, which loses some. More digits for the whole
//! transaction would make `to_jsonb(0.1::float8)` 0.100000000000000006, so they are turned on only while we print.

use postgres::types::{Kind, Type};

/// The value of `extra_float_digits` under which every float reads back as it was.
pub const EXACT_FLOAT_DIGITS: &str = "3";

/// A value of `extra_float_digits` that means the same as this version's default.
pub(super) fn default_digits(version: u32) -> &'static str {
    if version >= 120000 { EXACT_FLOAT_DIGITS } else { "0" }
}

/// SQL that evaluates `text` with exact floats, and puts the setting back. An array's items are evaluated in order.
pub fn with_exact_floats(text: &str) -> String {
    format!(
        "(SELECT CASE WHEN pg_catalog.set_config('extra_float_digits', \"mcp steps\"[1], true) IS NOT NULL \
         THEN \"mcp steps\"[3] END FROM (SELECT ARRAY[pg_catalog.current_setting('extra_float_digits'), \
         pg_catalog.set_config('extra_float_digits', '{EXACT_FLOAT_DIGITS}', true), {text}] OFFSET 0) \
         \"mcp exact\"(\"mcp steps\"))"
    )
}

pub(super) fn may_hold_float(of_type: &Type) -> bool {
    match of_type.kind() {
        Kind::Array(inner) | Kind::Domain(inner) | Kind::Range(inner) => may_hold_float(inner),
        Kind::Enum(_) => false,
        _ if Type::from_oid(of_type.oid()).is_none() => true,
        _ => "float4 float8 point lseg line box path polygon circle record anyarray"
            .split(' ')
            .any(|name| name == of_type.name()),
    }
}
