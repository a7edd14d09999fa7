//! Cuts a JSON plan that is too long, least useful parts first, so that it is still a plan.

use super::size::{chars, cut_texts, largest_fitting};
use serde_json::{Map, Value};

const CONDITION_CHARS: usize = 200;

/// JSON parsers refuse deep nesting, often past 128 levels, and each plan node takes two.
const MAX_DEPTH: usize = 50;

/// Returns whether anything was cut.
pub fn fit(plan: &mut Value, budget: usize) -> bool {
    let is_deep = depth(plan) > 2 * MAX_DEPTH + 8;
    if chars(plan) <= budget && !is_deep {
        return false;
    }
    drop_defaults(plan);
    cut_texts(plan, CONDITION_CHARS);
    let Some(root) = plan.pointer_mut("/0/Plan").map(Value::take) else { return true };
    let budget = budget.saturating_sub(chars(plan));
    let mut weights = Vec::new();
    weigh(&root, 0, &mut weights);
    // Dearest first. A parent weighs at least as much as its children, and so is never left out before them.
    let mut order: Vec<usize> = (0..weights.len()).collect();
    order.sort_by(|a, b| weights[*b].total_cmp(&weights[*a]));
    let pruned = |count: usize| {
        let mut kept = vec![false; weights.len()];
        order[..count.max(1)].iter().for_each(|&index| kept[index] = true);
        prune(&root, 0, &mut kept.into_iter()).unwrap_or_default()
    };
    plan[0]["Plan"] = pruned(largest_fitting(order.len(), |count| chars(&pruned(count)) <= budget).unwrap_or(1));
    true
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(object) => 1 + object.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// Zero counters and false flags make up most of a plan's text.
fn drop_defaults(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_defaults),
        Value::Object(object) => {
            let is_default = |value: &Value| *value == false || value.as_f64() == Some(0.0);
            object.retain(|name, value| name.ends_with(" Rows") || name.ends_with(" Loops") || !is_default(value));
            object.values_mut().for_each(drop_defaults);
        }
        _ => {}
    }
}

fn children(node: &Value) -> &[Value] {
    node["Plans"].as_array().map_or(&[], Vec::as_slice)
}

/// Lists each node's time, or else its cost, in pre-order.
fn weigh(node: &Value, depth: usize, weights: &mut Vec<f64>) -> f64 {
    let number = |name| node[name].as_f64();
    let time = number("Actual Loops").map(|loops| loops * number("Actual Total Time").unwrap_or(0.0));
    let index = weights.len();
    weights.push(time.or(number("Total Cost")).unwrap_or(0.0));
    for child in children(node).iter().filter(|_| depth < MAX_DEPTH) {
        weights[index] = weigh(child, depth + 1, weights).max(weights[index]);
    }
    weights[index]
}

/// Visits the nodes in the order of `weigh`.
fn prune(node: &Value, depth: usize, kept: &mut impl Iterator<Item = bool>) -> Option<Value> {
    let is_kept = kept.next()?;
    let below = children(node).iter().filter(|_| depth < MAX_DEPTH);
    let below: Vec<Value> = below.filter_map(|child| prune(child, depth + 1, kept)).collect();
    let members = node.as_object().filter(|_| is_kept)?.iter().filter(|(name, _)| *name != "Plans");
    let mut copy: Map<String, Value> = members.map(|(name, value)| (name.clone(), value.clone())).collect();
    if below.len() < children(node).len() {
        copy.insert("Plans Omitted".into(), (children(node).len() - below.len()).into());
    }
    if !below.is_empty() {
        copy.insert("Plans".into(), below.into());
    }
    Some(copy.into())
}
