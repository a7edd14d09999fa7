//! Shortens a JSON plan that is too long. The least useful parts go first, and what is left is still a valid plan.

use super::size::{chars, cut_texts, largest_fitting};
use serde_json::{Map, Value};

const CONDITION_CHARS: usize = 200;

/// JSON parsers refuse deep nesting, often past 128 levels, and each plan node takes two.
const MAX_NODE_DEPTH: usize = 50;
/// The spare levels are for what surrounds the root node, and for the lists inside a node.
const MAX_JSON_DEPTH: usize = 2 * MAX_NODE_DEPTH + 8;

/// Returns whether anything was cut.
pub fn fit(plan: &mut Value, budget: usize) -> bool {
    if chars(plan) <= budget && json_depth(plan) <= MAX_JSON_DEPTH {
        return false;
    }
    drop_defaults(plan);
    cut_texts(plan, CONDITION_CHARS);
    let Some(root) = plan.pointer_mut("/0/Plan").map(Value::take) else { return true };
    let node_budget = budget.saturating_sub(chars(plan));
    let ranking = rank_nodes(&root);
    let count = largest_fitting(ranking.len(), |count| chars(&top_nodes(&root, &ranking, count)) <= node_budget);
    plan[0]["Plan"] = top_nodes(&root, &ranking, count.unwrap_or(1));
    true
}

fn json_depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(json_depth).max().unwrap_or(0),
        Value::Object(object) => 1 + object.values().map(json_depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// Zero counters and false flags make up most of a plan's text.
fn drop_defaults(value: &mut Value) {
    match value {
        Value::Array(items) => {
            for item in items {
                drop_defaults(item);
            }
        }
        Value::Object(object) => {
            object.retain(|name, member| !is_default(name, member));
            for member in object.values_mut() {
                drop_defaults(member);
            }
        }
        _ => {}
    }
}

fn is_default(name: &str, value: &Value) -> bool {
    // That a node found no rows or never ran is worth knowing.
    if name.ends_with(" Rows") || name.ends_with(" Loops") {
        return false;
    }
    *value == false || value.as_f64() == Some(0.0)
}

/// Numbers the nodes as `weigh` visits them, and lists those numbers with the most expensive node first.
/// A parent weighs at least as much as its children and the sort is stable, so it always comes before them.
fn rank_nodes(root: &Value) -> Vec<usize> {
    let mut weights = Vec::new();
    weigh(root, 0, &mut weights);
    let mut ranking: Vec<usize> = (0..weights.len()).collect();
    ranking.sort_by(|a, b| weights[*b].total_cmp(&weights[*a]));
    ranking
}

/// Appends the weights of this node and of those below it, parents first, and returns its own.
/// A node's weight is the largest time, or else cost, of any of them.
fn weigh(node: &Value, depth: usize, weights: &mut Vec<f64>) -> f64 {
    let mut weight = match node["Actual Loops"].as_f64() {
        Some(loops) => loops * node["Actual Total Time"].as_f64().unwrap_or(0.0),
        None => node["Total Cost"].as_f64().unwrap_or(0.0),
    };
    let index = weights.len();
    weights.push(weight);
    if depth < MAX_NODE_DEPTH {
        for child in children(node) {
            weight = weight.max(weigh(child, depth + 1, weights));
        }
    }
    weights[index] = weight;
    weight
}

/// A copy of the plan with only the first `count` nodes of `ranking`, and at least the root.
fn top_nodes(root: &Value, ranking: &[usize], count: usize) -> Value {
    let mut keep_flags = vec![false; ranking.len()];
    for &index in &ranking[..count.max(1)] {
        keep_flags[index] = true;
    }
    copy_kept(root, 0, &mut keep_flags.into_iter()).unwrap_or_default()
}

/// Takes one flag for each node, in the order of `weigh`. So it must also visit the children of a dropped node.
fn copy_kept(node: &Value, depth: usize, keep_flags: &mut impl Iterator<Item = bool>) -> Option<Value> {
    let is_kept = keep_flags.next()?;
    let mut kept_children = Vec::new();
    if depth < MAX_NODE_DEPTH {
        for child in children(node) {
            if let Some(copy) = copy_kept(child, depth + 1, keep_flags) {
                kept_children.push(copy);
            }
        }
    }
    if !is_kept {
        return None;
    }
    let mut copy = Map::new();
    for (name, value) in node.as_object()? {
        if name != "Plans" {
            copy.insert(name.clone(), value.clone());
        }
    }
    let omitted = children(node).len() - kept_children.len();
    if omitted > 0 {
        copy.insert("Plans Omitted".into(), omitted.into());
    }
    if !kept_children.is_empty() {
        copy.insert("Plans".into(), kept_children.into());
    }
    Some(copy.into())
}

fn children(node: &Value) -> &[Value] {
    node["Plans"].as_array().map_or(&[], Vec::as_slice)
}
