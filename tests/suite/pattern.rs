//! Compares JSON with a pattern that names only what matters.
//!
//! An object needs only the pattern's members. In a string, a leading `~` means "contains", and `!` alone
//! means "absent". An array must match item by item, unless the pattern starts with `"..."`: then the other
//! items must each be found somewhere in it.

use serde_json::Value;

pub fn matches(actual: Option<&Value>, pattern: &Value) -> bool {
    match (actual, pattern) {
        (actual, Value::String(mark)) if mark == "!" => actual.is_none(),
        (Some(Value::String(text)), Value::String(part)) if part.starts_with('~') => text.contains(&part[1..]),
        (Some(Value::Object(actual)), Value::Object(pattern)) => {
            pattern.iter().all(|(name, member)| matches(actual.get(name), member))
        }
        (Some(Value::Array(actual)), Value::Array(pattern)) => match pattern.split_first() {
            Some((first, wanted)) if first == "..." => {
                wanted.iter().all(|item| actual.iter().any(|each| matches(Some(each), item)))
            }
            _ => {
                actual.len() == pattern.len()
                    && actual.iter().zip(pattern).all(|(each, item)| matches(Some(each), item))
            }
        },
        (actual, pattern) => actual == Some(pattern),
    }
}

macro_rules! assert_like {
    ($actual:expr, $($pattern:tt)+) => {{
        let (actual, pattern) = (&$actual, serde_json::json!($($pattern)+));
        let shown = || actual.to_string().chars().take(3000).collect::<String>();
        assert!($crate::pattern::matches(Some(actual), &pattern), "\n   got: {}\nwanted: {pattern}", shown());
    }};
}

pub(crate) use assert_like;
