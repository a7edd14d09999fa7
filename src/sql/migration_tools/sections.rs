//! Rewrites a migration tool's file as the plain script that the tool would apply. Every line keeps its number.

use super::Marker;
use crate::error::{Error, Result};
use crate::sql::lexer::{self, Token};
use crate::sql::script::line_breaks;
use crate::sql::{shape, text};
use std::borrow::Cow;
use std::ops::Range;

const BYTE_ORDER_MARK: &str = "\u{feff}";
/// Enough to tell `CREATE OR REPLACE FUNCTION`.
const OPENING_TOKENS: usize = 4;

pub struct UpScript<'a> {
    pub text: Cow<'a, str>,
    /// The first and last line of each Down section, which is blank in `text`.
    pub down_lines: Vec<(usize, usize)>,
}

pub fn up_script(file: &str) -> Result<UpScript<'_>> {
    let markers = markers(file);
    let Some((first, _)) = markers.first() else { return Ok(UpScript { text: file.into(), down_lines: Vec::new() }) };
    let has = |wanted| markers.iter().any(|(_, marker)| *marker == wanted);
    let (has_up, never_in_transaction) =
        (has(Marker::Up) || has(Marker::UpWithoutTransaction), has(Marker::NoTransaction));
    let mut script = file[..first.start].to_owned();
    let mut down_lines: Vec<(usize, usize)> = Vec::new();
    let (mut section, mut line, mut fills_variables) = (Marker::Up, line_breaks(&script) + 1, false);
    for (index, (place, marker)) in markers.iter().enumerate() {
        let body = &file[place.end..markers.get(index + 1).map_or(file.len(), |(next, _)| next.start)];
        match marker {
            Marker::Down if !has_up => {
                let message = "This Down section has no Up, so nothing was run. To run it, leave out its marker.";
                return Err(Error::refused(message).with("line", line));
            }
            Marker::Down => {
                section = Marker::Down;
                down_lines.push((line, line));
            }
            Marker::Up | Marker::UpWithoutTransaction => section = *marker,
            Marker::Variables => fills_variables = true,
            Marker::NoTransaction | Marker::StatementEnd => {}
        }
        // The last statement before a marker may lack its semicolon. The space keeps a lone CR apart from an LF.
        script.push(if *marker == Marker::Variables { ' ' } else { ';' });
        if let Some((_, last)) = down_lines.last_mut().filter(|_| section == Marker::Down) {
            *last = line + line_breaks(body.trim_end());
            script += &" \n".repeat(line_breaks(body));
        } else if let Some(at) = body.find("${").filter(|_| fills_variables) {
            let message = "goose would fill in this variable, and we do not, so nothing was run. Write its value.";
            return Err(Error::refused(message).with("line", line + line_breaks(&body[..at])));
        } else if never_in_transaction || section == Marker::UpWithoutTransaction {
            script += &with_commits(body);
        } else {
            script += body;
        }
        line += line_breaks(body);
    }
    Ok(UpScript { text: script.into(), down_lines })
}

/// Commits after each statement, as a server does outside a transaction. SQL that opens its own is left to do so.
fn with_commits(sql: &str) -> String {
    let (mut script, mut copied, mut in_block) = (String::new(), 0, false);
    for statement in text::statements(sql).unwrap_or_default() {
        let Ok(Some(first)) = lexer::token_after(statement, 0) else { continue };
        if first.is_any("begin start commit end") {
            in_block = first.is_any("begin start");
        } else if !in_block {
            let end = statement.as_ptr().addr() - sql.as_ptr().addr() + statement.len();
            script.extend([&sql[copied..end], ";COMMIT"]);
            copied = end;
        }
    }
    script + &sql[copied..]
}

/// The comments that are markers. None is within a string, another comment or a function's body.
fn markers(file: &str) -> Vec<(Range<usize>, Marker)> {
    let (mut found, mut at) = (Vec::new(), 0);
    let (mut opening, mut last) = (Vec::<Token>::new(), None::<Token>);
    let mut in_atomic = false;
    loop {
        let next = lexer::token_after(file, at);
        let gap_end = next.map_or_else(|(start, _)| start, |token| token.map_or(file.len(), |token| token.start));
        let known = found.len();
        if !in_atomic {
            add_markers(file, at..gap_end, &mut found);
        }
        let Ok(Some(token)) = next else { return found };
        at = token.end();
        if found.len() > known {
            opening.clear();
        }
        match token.text {
            BYTE_ORDER_MARK => {}
            "\\" => at += file[at..].find(['\n', '\r']).unwrap_or(file.len() - at),
            ";" if !in_atomic => opening.clear(),
            _ => {
                if opening.len() < OPENING_TOKENS {
                    opening.push(token);
                }
                if let Some(last) = last.replace(token) {
                    in_atomic = shape::is_in_atomic_after(in_atomic, &opening, &last, &token);
                }
            }
        }
    }
}

/// `gap` holds only white space and comments.
fn add_markers(file: &str, gap: Range<usize>, found: &mut Vec<(Range<usize>, Marker)>) {
    let (mut line_start, mut outside_comments) = (gap.start, gap.start);
    for line in file[gap].split(['\n', '\r']) {
        let place = line_start + line.len() - line.trim_start().len()..line_start + line.len();
        line_start = place.end + 1;
        let Some(marker) = line.trim_start().strip_prefix("--").and_then(Marker::of) else { continue };
        let before = file[..place.start].trim_end_matches([' ', '\t', '\u{feff}']);
        let starts_line = before.is_empty() || before.ends_with(['\n', '\r']);
        if (starts_line || marker == Marker::StatementEnd)
            && lexer::skip_blanks(&file[..place.start], outside_comments).is_some()
        {
            outside_comments = place.end;
            found.push((place, marker));
        }
    }
}
