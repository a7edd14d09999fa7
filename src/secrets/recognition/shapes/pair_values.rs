//! Finds where the value of a pair lies, in each of the notations that `pairs` reads.

use super::Secret;
use super::pairs::Pair;
use super::quotes::{LONGEST_QUOTE, double_quoted_end, is_quoting, sql_string};
use super::text::{Text, is_base64_url, is_word};
use crate::secrets::recognition::MASK;
use crate::secrets::recognition::columns::Sensitivity::{self, Doubtful};
use crate::secrets::recognition::values::{LONGEST_JUDGED, could_be_credential};
use std::ops::Range;

/// The value, and the most that its place can say about it: Doubtful where the text may as well be prose or code.
pub fn value(text: Text, pair: &Pair, name: Sensitivity) -> Option<(Secret, Sensitivity)> {
    let at = pair.separator;
    let certain = |range: Range<usize>| (Secret::bare(range), Sensitivity::Secret);
    let after_separator = match text.rest(at) {
        [b'>', ..] => return element_content(text, at + 1).map(certain),
        [b'=', b'>', ..] => at + 2,
        _ if text.bytes[..at].ends_with(b"\";s") => text.short_run_end(at + 1, 9, |byte| byte.is_ascii_digit()) + 1,
        _ => at + 1,
    };
    let is_quoted = !pair.quote.is_empty();
    let is_assignment = text.byte(at) == b'=' && after_separator == at + 1;
    let start = match is_quoted {
        true => skip_blanks(text, after_separator),
        false => text.run_end(after_separator, |byte| byte == b' '),
    };
    let quote = &text.bytes[pair.quote.clone()];
    if !is_assignment && quote.ends_with(b"\"") {
        if text.rest(start).starts_with(quote) {
            return Some(certain(start + quote.len()..double_quoted_end(text, start + quote.len(), quote)));
        }
    } else if let Some(content) = sql_string(text, start, !is_assignment || (start == at + 1 && !is_quoted)) {
        return Some(certain(content));
    }
    if is_quoted && !is_assignment && !matches!(text.byte(start), b'"' | b'\\') {
        let end = number_or_container_end(text, start, quote, name)?;
        return Some((Secret { range: start..end, quote: pair.quote.clone() }, Sensitivity::Secret));
    }
    // In SQL, what follows `password =` without single quotes is a column or a variable.
    let is_tight = is_assignment && start == at + 1 && text.byte(at - 1) != b' ';
    let is_setting = !is_assignment || is_tight || follows_host(text, pair.name_start);
    let is_like_sql = is_assignment && (follows_sql_keyword(text, pair) || (is_quoted && text.byte(at - 1) == b'"'));
    if is_like_sql || !(is_setting || starts_line(text, pair.name_start)) {
        return None;
    }
    match text.byte(start) {
        b'\'' | b'=' | b'>' | b'&' | b';' | b'|' => None,
        // The shell's PWD is a directory.
        b'/' if pair.name.ends_with(b"PWD") => None,
        b'"' | b'\\' if text.bytes[start..text.short_run_end(start, LONGEST_QUOTE, is_quoting)].contains(&b'"') => {
            double_quoted(text, start).map(certain)
        }
        _ if is_quoted || text.has(start, MASK) || is_expression(text, start, pair.name) => None,
        _ if is_assignment && is_setting => Some(certain(start..bare_value_end(text, start))),
        _ if is_assignment && is_variable(text, start) => None,
        _ if is_assignment => Some((Secret::bare(start..bare_value_end(text, start)), Doubtful)),
        // PHP's `print_r` writes `[password] => x`. In SQL, `password => x` passes a variable.
        _ if text.byte(at) == b'=' && !pair.name.ends_with(b"]") => None,
        _ => Some(rest_of_line_or_word(text, pair, start)),
    }
}

/// After a colon, YAML and HTTP have a value that fills the line, and prose has a clause.
fn rest_of_line_or_word(text: Text, pair: &Pair, start: usize) -> (Secret, Sensitivity) {
    let is_prose = matches!(pair.name, [b'A'..=b'Z', rest @ ..] if rest.iter().all(u8::is_ascii_lowercase));
    let fills_line = starts_line(text, pair.name_start) && (!is_prose || pair.name == b"Cookie");
    let mut end = start;
    while !ends_line(text, end) && (fills_line || !b" ,}".contains(&text.byte(end))) {
        end += 1;
    }
    let is_clause = text.byte(end) == b' ' && text.byte(end + 1) != b'}';
    (Secret::bare(start..end), if is_clause { Doubtful } else { Sensitivity::Secret })
}

/// The line may be inside a string, where its break is escaped and a closing quote ends it too.
fn ends_line(text: Text, at: usize) -> bool {
    match text.rest(at) {
        [] | [b'\n' | b'\r', ..] | [b'\\', b'n' | b'r' | b'"' | b'\\', ..] => true,
        [b'"' | b'\'', ..] => !text.byte(at + 1).is_ascii_alphanumeric(),
        _ => false,
    }
}

fn starts_line(text: Text, at: usize) -> bool {
    let indent_start = text.run_start(at, 64, |byte| b" \t-:".contains(&byte));
    let is_sql_comment = text.has(text.skip_spaces(indent_start), "-- ");
    !is_sql_comment && matches!(text.bytes[..indent_start], [] | [.., b'\n'] | [.., b'\\', b'n'])
}

fn element_content(text: Text, start: usize) -> Option<Range<usize>> {
    const CDATA: &str = "<![CDATA[";
    let is_cdata = text.has(start, CDATA);
    let start = if is_cdata { start + CDATA.len() } else { start };
    let end = text.run_end(start, |byte| byte != b'<');
    let is_closed = text.has(end, "</") || text.is_cut_at(end + 1);
    let end = if is_cdata && text.bytes[start..end].ends_with(b"]]>") { end - "]]>".len() } else { end };
    (is_closed && text.skip_spaces(start) < end).then_some(start..end)
}

fn double_quoted(text: Text, open: usize) -> Option<Range<usize>> {
    let start = text.short_run_end(open, LONGEST_QUOTE, is_quoting);
    // Before one of these, the quote closes a string that ends in `password=`, or the value is empty.
    let is_closing = b"\0,:;)]} \n".contains(&text.byte(start)) || text.has(start, "/>");
    (!is_closing).then(|| start..double_quoted_end(text, start, &text.bytes[open..start]))
}

/// Punctuation may be part of a password, so it ends the value only before the next setting or at the very end.
fn bare_value_end(text: Text, start: usize) -> usize {
    let mut end = start;
    loop {
        match *text.rest(end) {
            [b'\\', b' ', ..] => end += 2,
            [b'\\' | b'"' | b'\'', ..] => {
                let after = text.run_end(end, |byte| is_quoting(byte) || byte == b'\'');
                let has_quote = text.bytes[end..after].iter().any(|byte| *byte != b'\\');
                if has_quote && !text.byte(after).is_ascii_alphanumeric() {
                    break;
                }
                end = after;
            }
            [b'&' | b';' | b',', ..] if starts_setting(text, end + 1) => return end,
            [byte, ..] if !byte.is_ascii_whitespace() => end += 1,
            _ => break,
        }
    }
    text.run_start(end, end - start, |byte| b",;)}".contains(&byte))
}

fn starts_setting(text: Text, at: usize) -> bool {
    // ODBC's names may hold a space, as `User Id` does.
    let name_end = text.short_run_end(at, 40, |byte| is_base64_url(byte) || byte == b' ');
    text.byte(at).is_ascii_alphabetic() && text.byte(name_end) == b'='
}

/// With spaces around its `=`, a setting looks like SQL or prose, unless it is part of a connection string.
fn follows_host(text: Text, at: usize) -> bool {
    (at.saturating_sub(120)..at)
        .any(|start| ["host=", "host =", "dbname=", "dbname ="].iter().any(|name| text.has(start, name)))
}

/// After `SET password=`, a bare word is a column or a variable. A name in capitals is the shell's, though.
fn follows_sql_keyword(text: Text, pair: &Pair) -> bool {
    let before = &text.bytes[..pair.name_start];
    pair.name.iter().any(u8::is_ascii_lowercase)
        && ["SET ", "WHERE ", "AND ", "OR ", "ON "].iter().any(|keyword| before.ends_with(keyword.as_bytes()))
}

/// Code that fetches the value: `crypt('x', …)`, `os.environ['PW']`, `process.env.PW`, or another table's same column.
fn is_expression(text: Text, start: usize, name: &[u8]) -> bool {
    let end = text.short_run_end(start, 64, |byte| is_word(byte) || byte == b'.');
    let mut steps = text.bytes[start..end].rsplit(|byte| *byte == b'.');
    let is_call =
        end > start && matches!(text.rest(end), [b'(' | b'[', b'\'' | b'"' | b'\\' | b'$' | b'?' | b':' | b')', ..]);
    let is_same_column = steps.next() == name.rsplit(|byte| *byte == b'.').next();
    is_call || steps.next().is_some_and(|owner| is_same_column || owner == b"env" || text.byte(end) == b'(')
}

/// A line of an INI file looks like one of a function's body, such as `token = new_token2;`.
fn is_variable(text: Text, start: usize) -> bool {
    let end = text.short_run_end(start, 64, |byte| byte.is_ascii_lowercase() || byte.is_ascii_digit());
    b"_.,;()".contains(&text.byte(end))
}

/// An array or object is judged by its start, so that nested ones are not read again and again.
fn number_or_container_end(text: Text, start: usize, quote: &[u8], name: Sensitivity) -> Option<usize> {
    match text.rest(start) {
        [b'0'..=b'9', ..] | [b'-', b'0'..=b'9', ..] => {
            Some(text.run_end(start, |byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte)))
        }
        [b'[' | b'{', ..] => {
            let end = text.short_run_end(start, LONGEST_JUDGED, |byte| byte != b'}');
            let opening = String::from_utf8_lossy(&text.bytes[start..end]);
            let is_harmless = is_json_schema(&opening)
                || (name == Doubtful && !text.is_cut_at(end) && !could_be_credential(&opening));
            if is_harmless { None } else { container_end(text, start, quote) }
        }
        _ => None,
    }
}

/// Whether an object that starts so describes a value, as `{"type": "string", "minLength": 8}` does.
fn is_json_schema(opening: &str) -> bool {
    let words: Vec<&str> = opening.split(|it: char| !it.is_ascii_alphanumeric()).filter(|it| !it.is_empty()).collect();
    let has_type = words.windows(2).any(|pair| matches!(pair, ["type", "string" | "object" | "array" | "null"]));
    (has_type || opening.contains("$ref")) && !words.contains(&"value")
}

/// Skips white space, also where an outer string has escaped it.
fn skip_blanks(text: Text, mut at: usize) -> usize {
    loop {
        at = text.skip_spaces(at);
        let letter = text.short_run_end(at, LONGEST_QUOTE, |byte| byte == b'\\');
        if letter == at || !matches!(text.byte(letter), b'n' | b'r' | b't') {
            return at;
        }
        at = letter + 1;
    }
}

/// The offset just past an array or object, or None if it is empty.
fn container_end(text: Text, start: usize, quote: &[u8]) -> Option<usize> {
    if matches!(text.byte(skip_blanks(text, start + 1)), b']' | b'}') {
        return None;
    }
    let mut depth = 0usize;
    let mut at = start;
    while at < text.end() {
        if text.rest(at).starts_with(quote) {
            at = double_quoted_end(text, at + quote.len(), quote);
            if text.rest(at).starts_with(quote) {
                at += quote.len();
            }
            continue;
        }
        match text.byte(at) {
            b'[' | b'{' => depth += 1,
            b']' | b'}' if depth == 1 => return Some(at + 1),
            b']' | b'}' => depth -= 1,
            // An outer string ends here.
            b'"' => return Some(at),
            _ => {}
        }
        at += 1;
    }
    Some(text.end())
}
