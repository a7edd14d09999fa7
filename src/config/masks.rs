//! `PG_MASK` and `PG_UNMASK`: comma-separated `[[schema.]table.]column` patterns, in which `*` is any text.

#[derive(Clone, Debug, Default)]
pub struct MaskPatterns {
    pub mask: Vec<ColumnPattern>,
    pub unmask: Vec<ColumnPattern>,
}

/// Schema, table and column, in lower case. A part that was left out is `*`.
#[derive(Clone, Debug, PartialEq)]
pub struct ColumnPattern(pub [String; 3]);

impl MaskPatterns {
    /// `PG_UNMASK=*` turns off masking by shape too.
    pub fn is_off(&self) -> bool {
        self.unmask.iter().any(|pattern| pattern.0.iter().all(|part| part == "*"))
    }
}

impl ColumnPattern {
    /// None if an item is not a pattern. Double quotes keep a dot, comma or space inside a name.
    pub fn parse_list(text: &str) -> Option<Vec<Self>> {
        let mut patterns = Vec::new();
        for item in split_outside_quotes(text, ',').into_iter().filter(|item| !item.is_empty()) {
            let mut parts = vec!["*".to_owned(); 3];
            for part in split_outside_quotes(item, '.') {
                let name = match part.strip_prefix('"') {
                    Some(quoted) => unquote(quoted.strip_suffix('"')?)?,
                    None if part.chars().all(needs_no_quotes) => part.to_owned(),
                    None => return None,
                };
                parts.push(Some(name.to_lowercase()).filter(|name| !name.is_empty())?);
            }
            if parts.len() > 6 {
                return None;
            }
            patterns.push(Self(parts.split_off(parts.len() - 3).try_into().ok()?));
        }
        Some(patterns)
    }

    /// For text that does not say which table it means. A pattern for all of a table's columns does not count, since it
    /// would match every word.
    pub fn names_column(&self, column: &str) -> bool {
        self.0[2] != "*" && is_like(&column.to_lowercase(), &self.0[2])
    }

    /// Letter case is ignored, since a mask that misses by it would leak.
    pub fn matches(&self, schema: &str, table: &str, column: &str) -> bool {
        self.0.iter().zip([schema, table, column]).all(|(pattern, name)| is_like(&name.to_lowercase(), pattern))
    }
}

/// Anything else is more likely a LIKE pattern, a regular expression or another kind of list, and would match nothing.
fn needs_no_quotes(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '*' | '-' | '$')
}

fn unquote(inside: &str) -> Option<String> {
    let has_stray_quote = inside.replace("\"\"", "").contains('"');
    (!has_stray_quote).then(|| inside.replace("\"\"", "\""))
}

fn split_outside_quotes(text: &str, separator: char) -> Vec<&str> {
    let mut in_quotes = false;
    let parts = text.split(|character| {
        in_quotes ^= character == '"';
        character == separator && !in_quotes
    });
    parts.map(str::trim).collect()
}

fn is_like(name: &str, pattern: &str) -> bool {
    let Some((first, later)) = pattern.split_once('*') else { return name == pattern };
    let (middle, last) = later.rsplit_once('*').unwrap_or(("", later));
    let Some(mut rest) = name.strip_prefix(first).and_then(|rest| rest.strip_suffix(last)) else { return false };
    for piece in middle.split('*') {
        let Some((_, after)) = rest.split_once(piece) else { return false };
        rest = after;
    }
    true
}
