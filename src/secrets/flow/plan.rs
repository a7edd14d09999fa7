//! Follows values up through a plan, from the scans of tables to its outputs.
//!
//! A plan prints each output in terms of the scans below it, with views expanded. It stops at subqueries, WITH queries
//! and functions, and above a UNION it prints only the first member's expression.

use super::expression::{Expression, ExpressionPart};
use super::members;
use super::origin::{Handling, Origin};
use super::relations::ReachedRelations;
use crate::db::TouchedRelation;
use crate::sql::query_texts::QueryTexts;
use serde_json::Value;
use std::collections::{HashMap, HashSet};

/// Nodes whose outputs are those of all their members, by position.
const MERGING: [&str; 4] = ["Append", "Merge Append", "Recursive Union", "SetOp"];
/// Nodes that cannot compute anything.
const PASSING: [&str; 8] =
    ["Sort", "Incremental Sort", "Limit", "Unique", "Materialize", "Memoize", "Hash", "LockRows"];

/// What is known besides the plan.
pub(super) struct Knowledge<'a> {
    pub relations: &'a ReachedRelations,
    pub texts: QueryTexts<'a>,
    /// The functions that may read tables.
    pub readers: &'a HashSet<String>,
    /// One of them may have run while planning, and left its result as a constant.
    pub distrusts_constants: bool,
    /// By oid, the origins of the columns of materialized views.
    pub stored: HashMap<u32, Vec<Origin>>,
    /// The expressions behind views' own masked columns.
    pub view_secrets: Vec<(Vec<ExpressionPart>, Origin)>,
}

pub(super) struct TracedPlan<'a> {
    /// Each comes before those below it, so the first is the top.
    nodes: Vec<PlanNode<'a>>,
    by_alias: HashMap<&'a str, usize>,
}

struct PlanNode<'a> {
    json: &'a Value,
    outputs: Vec<Expression>,
    /// Those that feed it rows, so not its subplans.
    inputs: Vec<usize>,
    /// The nodes below it end here.
    end: usize,
}

/// An expression that, outside this merging node, also stands for the other members' values.
struct Disguise<'a> {
    node: usize,
    parts: &'a [ExpressionPart],
    origin: Origin,
}

struct OriginWalk<'a> {
    plan: &'a TracedPlan<'a>,
    knowledge: &'a Knowledge<'a>,
    origins: Vec<Vec<Origin>>,
    disguises: Vec<Disguise<'a>>,
}

impl<'a> TracedPlan<'a> {
    /// From the result of `EXPLAIN (VERBOSE, FORMAT JSON)`. A rule can make several, of which one returns rows.
    pub fn new(explained: &'a Value) -> Self {
        let tops: Vec<&Value> = explained.as_array().into_iter().flatten().map(|it| &it["Plan"]).collect();
        let top = tops.iter().find(|top| top.get("Output").is_some()).or(tops.first());
        let mut plan = Self { nodes: Vec::new(), by_alias: HashMap::new() };
        plan.add(top.copied().unwrap_or(&Value::Null));
        plan
    }

    fn add(&mut self, json: &'a Value) -> usize {
        let at = self.nodes.len();
        let outputs =
            json["Output"].as_array().into_iter().flatten().filter_map(Value::as_str).map(Expression::read).collect();
        self.nodes.push(PlanNode { json, outputs, inputs: Vec::new(), end: 0 });
        self.by_alias.extend(json["Alias"].as_str().map(|alias| (alias, at)));
        for child in json["Plans"].as_array().into_iter().flatten() {
            let added = self.add(child);
            if child.get("Subplan Name").is_none() {
                self.nodes[at].inputs.push(added);
            }
        }
        self.nodes[at].end = self.nodes.len();
        at
    }

    /// The origins of the statement's columns. Those of its sort keys may follow.
    pub fn origins(&self, knowledge: &Knowledge) -> Vec<Origin> {
        self.walk(knowledge).swap_remove(0)
    }

    /// The expressions of the first outputs, with those of every member of a UNION. Constants are left out.
    pub fn sources_of_outputs(&self, count: usize) -> Vec<Vec<ExpressionPart>> {
        let members = self.nodes.iter().filter(|node| node.merges()).flat_map(|node| node.inputs.iter().copied());
        let outputs = members.chain([0]).flat_map(|at| self.printed(at).iter().take(count)).map(|it| &it.parts);
        outputs
            .filter(|parts| parts.iter().any(|part| matches!(part, ExpressionPart::Column { .. })))
            .cloned()
            .collect()
    }

    fn printed(&self, at: usize) -> &[Expression] {
        let node = &self.nodes[at];
        match node.inputs.first() {
            Some(first) if node.outputs.is_empty() && node.merges() => self.printed(*first),
            _ => &node.outputs,
        }
    }

    /// Subplans and recursion refer across the tree, so it is walked until nothing changes. Origins only rise.
    fn walk(&self, knowledge: &Knowledge) -> Vec<Vec<Origin>> {
        let origins = (0..self.nodes.len()).map(|at| vec![Origin::Plain; self.printed(at).len()]).collect();
        let mut walk = OriginWalk { plan: self, knowledge, origins, disguises: Vec::new() };
        while walk.raise_origins() {}
        walk.origins
    }
}

impl PlanNode<'_> {
    fn text(&self, member: &str) -> &str {
        self.json[member].as_str().unwrap_or_default()
    }

    fn merges(&self) -> bool {
        MERGING.contains(&self.text("Node Type"))
    }
}

impl<'a> OriginWalk<'a> {
    fn raise_origins(&mut self) -> bool {
        let mut has_risen = false;
        for (at, node) in self.plan.nodes.iter().enumerate().rev() {
            for (position, expression) in self.plan.printed(at).iter().enumerate() {
                let passes = node.merges() || PASSING.contains(&node.text("Node Type"));
                let origin = match passes {
                    true => {
                        greatest(node.inputs.iter().filter_map(|input| self.origins[*input].get(position).copied()))
                    }
                    false => self.of_expression(at, expression),
                };
                if origin > self.origins[at][position] {
                    self.origins[at][position] = origin;
                    has_risen = true;
                    if node.merges() {
                        self.disguises.push(Disguise { node: at, parts: &expression.parts, origin });
                    }
                }
            }
        }
        has_risen
    }

    fn of_expression(&self, at: usize, Expression { parts, handling }: &Expression) -> Origin {
        let mut origin = greatest(parts.iter().map(|part| self.of_part(part).after(*handling)));
        // A partition's scan and the nodes above it have different aliases, and the latter's names no scan.
        let is_same_alias = |used: &str, known: &str| used == known || !self.plan.by_alias.contains_key(used);
        for disguise in &self.disguises {
            let is_member = (disguise.node..self.plan.nodes[disguise.node].end).contains(&at);
            if !is_member && holds(parts, disguise.parts, is_same_alias) {
                origin = origin.max(disguise.origin.after(*handling));
            }
        }
        for (secret, own) in self.knowledge.view_secrets.iter().filter(|(it, _)| holds(parts, it, |_, _| true)) {
            origin = origin.max(if secret.len() == parts.len() { *own } else { own.after(*handling) });
        }
        origin
    }

    fn of_part(&self, part: &ExpressionPart) -> Origin {
        match part {
            ExpressionPart::Column { alias, name } if alias.is_empty() => match self.plan.by_alias.values().next() {
                Some(only) if self.plan.by_alias.len() == 1 && self.is_column(*only, name) => {
                    self.of_column(*only, name)
                }
                _ => self.knowledge.relations.masked_names.get(name).map_or(Origin::Plain, |&it| it.into()),
            },
            ExpressionPart::Column { alias, name } => match self.plan.by_alias.get(&**alias) {
                Some(scan) => self.of_column(*scan, name),
                None => self.of_unscanned(alias, name),
            },
            ExpressionPart::Call(name) => unclear_if(self.knowledge.readers.contains(name)),
            ExpressionPart::Subplan(name, position) => {
                self.of_subplan(|title| (title.split(" (").next() == Some(name)).then_some(*position))
            }
            ExpressionPart::Parameter(name) => self.of_subplan(|title| {
                title.split_once("(returns ")?.1.split([',', ')']).position(|returned| returned == name)
            }),
            ExpressionPart::Text(_) => unclear_if(self.knowledge.distrusts_constants),
            ExpressionPart::Credential(origin) => *origin,
            ExpressionPart::Other(_) => Origin::Plain,
            ExpressionPart::Unreadable => Origin::Unclear,
        }
    }

    /// `position_in` gives the output that is meant, if the subplan with this title is the one.
    fn of_subplan(&self, position_in: impl Fn(&str) -> Option<usize>) -> Origin {
        let nodes = self.plan.nodes.iter().zip(&self.origins);
        greatest(nodes.filter_map(|(node, origins)| origins.get(position_in(node.text("Subplan Name"))?).copied()))
    }

    /// In a plan of one scan columns have no alias, and look like keywords.
    fn is_column(&self, scan: usize, name: &str) -> bool {
        let is_listed = || !self.knowledge.texts.listed_positions(self.plan.nodes[scan].text("Alias"), name).is_empty();
        self.relation(scan).is_none_or(|relation| relation.has_column(name) || is_listed())
    }

    fn relation(&self, scan: usize) -> Option<&'a TouchedRelation> {
        let node = &self.plan.nodes[scan];
        self.knowledge.relations.named(node.text("Schema"), node.text("Relation Name"))
    }

    fn of_column(&self, scan: usize, name: &str) -> Origin {
        let (node, Knowledge { relations, texts, .. }) = (&self.plan.nodes[scan], self.knowledge);
        let alias = node.text("Alias");
        if node.json.get("Relation Name").is_some() {
            return match self.relation(scan) {
                Some(relation) => self.of_relation(relation, alias, name),
                None if node.text("Schema") == "pg_catalog" => Origin::Plain,
                // Reading a materialized view locks no partition of its tables, so only their parent is known.
                None => self.of_any(relations.all.iter().filter(|it| !it.is_view()).collect(), alias, name),
            };
        }
        match node.text("Node Type") {
            "Subquery Scan" => node.inputs.first().map_or(Origin::Unclear, |query| self.of_query(*query, alias, name)),
            "CTE Scan" | "WorkTable Scan" => {
                let title = format!("CTE {}", node.text("CTE Name"));
                let queries =
                    (0..self.plan.nodes.len()).filter(|at| self.plan.nodes[*at].text("Subplan Name") == title);
                queries.map(|query| self.of_query(query, alias, name)).max().unwrap_or(Origin::Unclear)
            }
            "Function Scan" => self.of_expression(scan, &Expression::read(node.text("Function Call"))),
            "Table Function Scan" => {
                let call = node.text("Table Function Call");
                self.of_expression(scan, &Expression::read(call)).max(members::picked_by_column(call, name))
            }
            // The list may also stand in the body of a function that was inlined.
            "Values Scan" => unclear_if(
                texts.calls_any(self.knowledge.readers)
                    || (texts.has_computed_values() && texts.may_use_secret(*relations)),
            ),
            _ => Origin::Unclear,
        }
    }

    fn of_relation(&self, relation: &TouchedRelation, alias: &str, name: &str) -> Origin {
        let Knowledge { relations, texts, stored, .. } = self.knowledge;
        let at = |position: usize| {
            let own = relation.columns.get(position).map(|it| relations.sensitivity(relation, &it.name).into());
            // What a materialized view has stored is masked by column, so its JSON has no members to tell apart.
            let stored = stored.get(&relation.oid).and_then(|origins| origins.get(position));
            Origin::max(own.unwrap_or_default(), stored.map_or(Origin::Plain, |origin| origin.sensitivity().into()))
        };
        let has_secret = || (0..relation.columns.len()).any(|position| at(position) != Origin::Plain);
        let keeps_names = || !stored.contains_key(&relation.oid) && !texts.renames_columns(alias);
        let listed = texts.listed_positions(alias, name);
        match relation.columns.iter().position(|column| column.name == name) {
            _ if name == "*" && has_secret() && keeps_names() => Origin::JsonRows,
            None if ["ctid", "tableoid", "xmin", "xmax", "cmin", "cmax"].contains(&name) => Origin::Plain,
            None if listed.is_empty() => unclear_if(has_secret()),
            own => greatest(listed.into_iter().chain(own).map(at)),
        }
    }

    /// A column of one of these relations.
    fn of_any(&self, relations: Vec<&TouchedRelation>, alias: &str, name: &str) -> Origin {
        let is_known = relations.iter().any(|relation| relation.has_column(name));
        let candidates = relations.iter().filter(|relation| !is_known || relation.has_column(name));
        greatest(candidates.map(|relation| self.of_relation(relation, alias, name)))
    }

    /// The alias is that of a partitioned table, of RETURNING's old or new row, or of a scan that was planned away.
    fn of_unscanned(&self, alias: &str, name: &str) -> Origin {
        let origin = self.of_any(self.knowledge.relations.all.iter().collect(), alias, name);
        // The member whose expressions are printed may be one that was pruned, and so is not shown.
        let hides_first_member = |disguise: &Disguise| {
            let node = &self.plan.nodes[disguise.node];
            let is_union =
                node.inputs.iter().any(|member| self.relation(*member).is_none_or(|it| it.parents.is_empty()));
            is_union && node.json["Subplans Removed"].as_u64().is_some_and(|count| count > 0)
        };
        origin.max(unclear_if(self.disguises.iter().any(hides_first_member)))
    }

    /// A column of a subquery or WITH query. The plan gives its name, but not which of the outputs it is.
    fn of_query(&self, query: usize, alias: &str, name: &str) -> Origin {
        let (origins, Knowledge { relations, texts, .. }) = (&self.origins[query], self.knowledge);
        let any = greatest(origins.iter().copied());
        if any == Origin::Plain || name == "*" {
            // The members of a subquery's row have its own names.
            return any.after(Handling::Computes);
        }
        let at = |position: usize| origins.get(position).copied().unwrap_or_default();
        if let Some(positions) = texts.positions(alias, name, *relations) {
            return greatest(positions.into_iter().map(at));
        }
        let outputs = self.plan.printed(query);
        let namesakes = (0..outputs.len()).filter(
            |at| matches!(&outputs[*at].parts[..], [ExpressionPart::Column { name: known, .. }] if known == name),
        );
        match namesakes.map(at).max() {
            Some(origin) if origin != Origin::Plain || !texts.is_label(name) => origin,
            _ => Origin::Unclear,
        }
    }
}

/// Whether `piece` occurs in `whole`.
fn holds(whole: &[ExpressionPart], piece: &[ExpressionPart], is_same_alias: impl Fn(&str, &str) -> bool) -> bool {
    let is_same = |pair: (&ExpressionPart, &ExpressionPart)| match pair {
        (ExpressionPart::Column { alias, name }, ExpressionPart::Column { alias: known_alias, name: known }) => {
            name == known && is_same_alias(alias, known_alias)
        }
        (used, known) => used == known,
    };
    !piece.is_empty() && whole.windows(piece.len()).any(|window| window.iter().zip(piece).all(is_same))
}

fn greatest(origins: impl Iterator<Item = Origin>) -> Origin {
    origins.max().unwrap_or_default()
}

fn unclear_if(condition: bool) -> Origin {
    if condition { Origin::Unclear } else { Origin::Plain }
}
