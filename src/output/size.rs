//! Measures JSON in characters, and cuts any result down to the limit.

use crate::rows::cut;
use serde::Serialize;
use serde_json::{Map, Value};

/// Texts in a list that is too long are cut to this, so that one long comment does not push out the other items.
const LISTED_TEXT_CHARS: usize = 1000;
/// About the length of the marker that `cut` adds. Cutting off fewer characters than this saves nothing.
const MARKER_CHARS: usize = 30;
/// Room for the value of an `x_omitted` member, with its colon and comma.
const OMITTED_COUNT_CHARS: usize = 9;

/// The length of `value` as compact JSON.
pub fn chars(value: &impl Serialize) -> usize {
    let mut counter = CharCounter(0);
    serde_json::to_writer(&mut counter, value).expect("counting cannot fail");
    counter.0
}

/// A text has no more characters than bytes, so a short one need not be counted.
pub fn is_within(text: &str, most_chars: usize) -> bool {
    text.len() <= most_chars || text.chars().count() <= most_chars
}

/// The largest number up to `most` that fits, by binary search. If a number fits, all smaller ones must fit too.
pub fn largest_fitting(most: usize, fits: impl Fn(usize) -> bool) -> Option<usize> {
    let (mut low, mut high) = (0, most + 1);
    while low < high {
        let middle = low + (high - low) / 2;
        if fits(middle) { low = middle + 1 } else { high = middle }
    }
    low.checked_sub(1)
}

/// Shares a budget out: small needs are met in full, and the large ones split the rest evenly.
pub fn shares(needs: &[usize], mut budget: usize) -> Vec<usize> {
    let mut order: Vec<usize> = (0..needs.len()).collect();
    order.sort_by_key(|&index| needs[index]);
    let mut shares = vec![0; needs.len()];
    for (served, &index) in order.iter().enumerate() {
        shares[index] = needs[index].min(budget / (needs.len() - served));
        budget -= shares[index];
    }
    shares
}

/// Cuts a result that is too long: text gets a marker, and a list `x` a sibling `x_omitted` with the count.
pub fn fit(mut result: Value, limit: usize) -> Value {
    if chars(&result) <= limit {
        return result;
    }
    if let Some(object) = result.as_object_mut() {
        object.insert("truncated".into(), true.into());
        object.entry("hint").or_insert("Cut to the size limit. Ask for less at a time.".into());
    }
    shrink(&mut result, limit);
    result
}

/// Like `fit`, but does not mark the value as cut. Returns how many items were dropped, if `value` is a list.
pub fn shrink(value: &mut Value, budget: usize) -> usize {
    if chars(value) <= budget {
        return 0;
    }
    match value {
        Value::String(text) => {
            let kept = largest_fitting(budget, |kept| chars(&cut(text, kept)) <= budget);
            *text = cut(text, kept.unwrap_or(0));
        }
        Value::Object(object) => shrink_object(object, budget),
        Value::Array(items) => return shrink_list(items, budget),
        _ => {}
    }
    0
}

fn shrink_object(object: &mut Map<String, Value>, budget: usize) {
    // Each member has a colon and a comma. The last has a brace for its comma, which leaves the opening brace.
    let overhead = 1 + object.keys().map(|name| chars(name) + 2).sum::<usize>();
    let needs: Vec<usize> = object.values().map(chars).collect();
    let shares = shares(&needs, budget.saturating_sub(overhead));
    for ((name, mut value), mut share) in std::mem::take(object).into_iter().zip(shares) {
        let count_name = format!("{name}_omitted");
        if value.is_array() && chars(&value) > share {
            share = share.saturating_sub(chars(&count_name) + OMITTED_COUNT_CHARS);
        }
        let omitted = shrink(&mut value, share);
        object.insert(name, value);
        if omitted > 0 {
            object.insert(count_name, omitted.into());
        }
    }
    // Under a tiny limit even the markers do not fit, so whole members have to go.
    while chars(object) > budget {
        let Some((longest, _)) = object.iter().max_by_key(|(name, value)| name.len() + chars(value)) else {
            break;
        };
        object.shift_remove(&longest.clone());
    }
}

/// Returns how many items were dropped.
fn shrink_list(items: &mut Vec<Value>, budget: usize) -> usize {
    let total = items.len();
    if total > 1 {
        for item in items.iter_mut() {
            cut_texts(item, LISTED_TEXT_CHARS);
        }
    }
    // A part of the first item is of more use than an empty list.
    items.truncate(count_fitting(items, budget).max(1));
    if let [only] = items.as_mut_slice() {
        let room = budget.saturating_sub("[]".len());
        if chars(only) > room {
            shrink(only, room);
            let is_emptied = chars(only) <= "{}".len();
            if is_emptied || chars(only) > room {
                items.clear();
            }
        }
    }
    total - items.len()
}

/// How many of the first items fit in a list of `budget` characters.
fn count_fitting(items: &[Value], budget: usize) -> usize {
    // The list opens with a bracket, and each item is followed by a comma or the closing bracket.
    let mut used = 1;
    for (index, item) in items.iter().enumerate() {
        used += chars(item) + 1;
        if used > budget {
            return index;
        }
    }
    items.len()
}

/// Cuts every string inside `value` to `max_chars`, unless the marker would take up what that saves.
pub fn cut_texts(value: &mut Value, max_chars: usize) {
    match value {
        Value::String(text) if text.chars().count() > max_chars + MARKER_CHARS => *text = cut(text, max_chars),
        Value::Array(items) => {
            for item in items {
                cut_texts(item, max_chars);
            }
        }
        Value::Object(object) => {
            for member in object.values_mut() {
                cut_texts(member, max_chars);
            }
        }
        _ => {}
    }
}

/// A writer that counts the characters of UTF-8 text, and keeps nothing.
struct CharCounter(usize);

impl std::io::Write for CharCounter {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0 += bytes.iter().filter(|byte| starts_character(**byte)).count();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// In UTF-8, every byte of a character but the first has the form `10xxxxxx`.
fn starts_character(byte: u8) -> bool {
    byte & 0b1100_0000 != 0b1000_0000
}
