//! The limit on a read's temporary files.

use crate::error::Error;
use postgres::error::DbError;

const LIKELY_CAUSE: &str = "The likely cause is a missing join condition, or a sort or hash of too many rows. \
                            pg_explain without analyze shows the plan.";

/// Lowers `temp_file_limit` for the transaction. It does nothing if the role may not, or the limit is lower already.
pub fn limit_sql(kilobytes: u64, version: u32) -> String {
    let may_set = match version {
        150000.. => "pg_catalog.has_parameter_privilege('temp_file_limit', 'SET')",
        _ => "pg_catalog.current_setting('is_superuser')::pg_catalog.bool",
    };
    let (found, ours) = match version {
        90600.. => ("pg_catalog.pg_size_bytes(pg_catalog.current_setting('temp_file_limit'))", kilobytes * 1024),
        90200.. => (
            "(SELECT setting::pg_catalog.int8 FROM pg_catalog.pg_settings \
             WHERE name OPERATOR(pg_catalog.=) 'temp_file_limit')",
            kilobytes,
        ),
        _ => return String::new(),
    };
    format!(
        "SELECT pg_catalog.set_config('temp_file_limit', '{kilobytes}', true) \
         WHERE {may_set} AND ({found} OPERATOR(pg_catalog.<) '0' OR {found} OPERATOR(pg_catalog.>) '{ours}')"
    )
}

/// Other limits share its SQLSTATE. No translation changes a setting's name.
pub fn is_exceeded(report: &DbError) -> bool {
    report.message().contains("temp_file_limit")
}

/// The message has the limit that was in force, in kilobytes, which tells whose it was.
pub fn explain(error: Error, ours: Option<u64>) -> Error {
    let in_force = error.message.split(|it: char| !it.is_ascii_digit()).find_map(|number| number.parse().ok());
    let is_ours = ours.is_some() && ours == in_force;
    let limit = if is_ours { "PG_TEMP_LIMIT" } else { "the server's temp_file_limit for this role" };
    error.hint(format!("{LIKELY_CAUSE} The limit is {limit}."))
}
