//! Measures JSON in characters, and cuts any result down to the limit.

use crate::rows::cut;
use serde::Serialize;
use serde_json::{Map, Value};

/// One long comment must not push out a list's other items.
const LISTED_TEXT_CHARS: usize = 1000;

pub fn chars(value: &impl Serialize) -> usize {
    let mut counter = Counter(0);
    serde_json::to_writer(&mut counter, value).expect("counting cannot fail");
    counter.0
}

/// The largest number up to `most` that fits, given that all smaller ones then fit too.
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

/// Like `fit`, without saying so at the top. Returns how many items were dropped, if `value` is a list.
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
    let names: usize = object.keys().map(|name| chars(name) + 2).sum();
    let needs: Vec<usize> = object.values().map(chars).collect();
    let members = std::mem::take(object);
    for ((name, mut value), share) in members.into_iter().zip(shares(&needs, budget.saturating_sub(names + 1))) {
        let count_name = format!("{name}_omitted");
        let is_cut_list = value.is_array() && chars(&value) > share;
        let omitted = shrink(&mut value, share.saturating_sub(if is_cut_list { chars(&count_name) + 9 } else { 0 }));
        object.insert(name, value);
        if omitted > 0 {
            object.insert(count_name, omitted.into());
        }
    }
    // Only a tiny limit gets here, where even the markers do not fit.
    while chars(object) > budget {
        let Some(longest) = object.iter().max_by_key(|(name, value)| name.len() + chars(value)) else {
            break;
        };
        object.shift_remove(&longest.0.clone());
    }
}

fn shrink_list(items: &mut Vec<Value>, budget: usize) -> usize {
    let total = items.len();
    if total > 1 {
        items.iter_mut().for_each(|item| cut_texts(item, LISTED_TEXT_CHARS));
    }
    let mut used = 1;
    let fitting = items.iter().take_while(|item| {
        used += chars(item) + 1;
        used <= budget
    });
    let kept = fitting.count();
    items.truncate(kept.max(1));
    if let ([first], 0) = (items.as_mut_slice(), kept) {
        shrink(first, budget.saturating_sub(2));
        items.retain(|first| chars(first) + 2 <= budget && chars(first) > 2);
    }
    total - items.len()
}

/// Cuts every string inside `value` that a marker would make shorter.
pub fn cut_texts(value: &mut Value, max_chars: usize) {
    match value {
        Value::String(text) if text.chars().count() > max_chars + 30 => *text = cut(text, max_chars),
        Value::Array(items) => items.iter_mut().for_each(|item| cut_texts(item, max_chars)),
        Value::Object(object) => object.values_mut().for_each(|member| cut_texts(member, max_chars)),
        _ => {}
    }
}

struct Counter(usize);

impl std::io::Write for Counter {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        let is_continuation = |byte: &&u8| **byte & 0xc0 == 0x80;
        self.0 += bytes.len() - bytes.iter().filter(is_continuation).count();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
