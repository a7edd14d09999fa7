//! Pieces of SQL that several queries share, so that the tools cannot disagree about them.

/// One may use those that follow it.
const FRAGMENTS: [(&str, &str); 8] = [
    ("{access}", include_str!("access.sql")),
    ("{audience}", include_str!("audience.sql")),
    ("{estimated_rows}", include_str!("estimated_rows.sql")),
    ("{family}", include_str!("family.sql")),
    ("{is_chunk}", include_str!("is_chunk.sql")),
    ("{managed_by}", include_str!("managed_by.sql")),
    ("{may_be_null}", include_str!("may_be_null.sql")),
    ("{place}", include_str!("place.sql")),
];

/// Replaces each `{name}` with its fragment. That starts on a new line, because comments and version marks are read
/// line by line.
pub fn with_fragments(sql: &str) -> String {
    let mut filled = sql.to_owned();
    for (placeholder, fragment) in FRAGMENTS {
        filled = filled.replace(placeholder, &format!("\n{fragment}"));
    }
    filled
}
