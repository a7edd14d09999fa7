//! Reads EXPLAIN's plans: what stands out in one, and which indexes might improve it.

pub mod candidates;
mod classes;
mod conditions;
pub mod findings;
pub mod proposals;
mod text;

pub use text::parse_text;

use serde::Deserialize;
use serde_json::Value;

/// One node of a plan in EXPLAIN's JSON form.
#[derive(Clone, Copy)]
pub struct Node<'a>(&'a Value);

/// Parses without serde_json's limit on nesting, which a join of seventy tables would exceed. The depth is still
/// bounded, since the server could only make the plan within its own stack limit.
pub fn parse_json(text: &str) -> serde_json::Result<Value> {
    let mut parser = serde_json::Deserializer::from_str(text);
    parser.disable_recursion_limit();
    Value::deserialize(&mut parser)
}

impl<'a> Node<'a> {
    pub fn root(plan: &'a Value) -> Self {
        Self(&plan[0]["Plan"])
    }

    pub fn text(self, name: &str) -> Option<&'a str> {
        self.0[name].as_str()
    }

    pub fn cost(self) -> f64 {
        self.number("Total Cost").unwrap_or(0.0)
    }

    /// This node and all below it, parents first.
    pub fn all(self) -> Vec<Self> {
        let (mut all, mut pending) = (Vec::new(), vec![self]);
        while let Some(node) = pending.pop() {
            all.push(node);
            pending.extend(node.children().rev());
        }
        all
    }

    /// The indexes that this node and those below it read.
    pub fn index_names(self) -> Vec<&'a str> {
        // Old servers quote the name even in JSON.
        self.all().into_iter().filter_map(|node| Some(node.text("Index Name")?.trim_matches('"'))).collect()
    }

    /// Whether the planner left out a part that can return no row.
    pub fn has_impossible_condition(self) -> bool {
        self.all().into_iter().any(|node| matches!(node.text("One-Time Filter"), Some("false" | "NULL::boolean")))
    }

    fn number(self, name: &str) -> Option<f64> {
        self.0[name].as_f64()
    }

    fn is_parallel(self) -> bool {
        self.0["Parallel Aware"] == true
    }

    /// The figures of each parallel worker, which have the same names as a node's.
    fn workers(self) -> impl Iterator<Item = Self> {
        self.0["Workers"].as_array().into_iter().flatten().map(Self)
    }

    fn texts(self, name: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        self.0[name].as_array().into_iter().flatten().filter_map(Value::as_str)
    }

    fn kind(self) -> &'a str {
        self.text("Node Type").unwrap_or_default()
    }

    fn children(self) -> impl DoubleEndedIterator<Item = Self> {
        self.0["Plans"].as_array().into_iter().flatten().map(Self)
    }
}
