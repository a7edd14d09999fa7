//! Reads the text of a `pg_node_tree`, such as `{VAR :varno 1 :varattno 2}`. What it does not recognise is left out.

use super::{Equality, MAX_DEPTH};

enum TreeNode<'a> {
    Atom(&'a str),
    /// A list, or a node's kind followed by its labels and values.
    Group(Vec<TreeNode<'a>>),
}

/// One list for each query. `equals` has the oids of `=`, and `column` is given a table's oid and a column's number.
pub fn in_tree<C>(tree: &str, equals: &[u32], column: &dyn Fn(u32, i16) -> Option<C>) -> Vec<Vec<Equality<C>>> {
    let Some(root) = parse(tree) else { return Vec::new() };
    let mut queries = Vec::new();
    let mut pending = vec![&root];
    while let Some(node) = pending.pop() {
        pending.extend(node.items());
        if node.kind() != "QUERY" {
            continue;
        }
        let tables = node.list(":rtable");
        let side = |value: &TreeNode| {
            let (position, table, number) = origin(value, tables)?;
            Some((position, column(table, number)?))
        };
        let mut found = Vec::new();
        for condition in conditions(node) {
            let is_equality = condition.number(":opno").is_some_and(|operator| equals.contains(&operator));
            if let (true, [left, right]) = (is_equality, condition.list(":args")) {
                found.extend(side(left).zip(side(right)).map(Equality::from));
            }
        }
        queries.push(found);
    }
    queries
}

/// The comparisons that each of a query's joined rows must meet.
fn conditions<'t, 'a>(query: &'t TreeNode<'a>) -> Vec<&'t TreeNode<'a>> {
    let mut found = Vec::new();
    let mut pending = Vec::from_iter(query.field(":jointree"));
    while let Some(node) = pending.pop() {
        match node.kind() {
            "FROMEXPR" => pending.extend(node.list(":fromlist").iter().chain(node.field(":quals"))),
            "JOINEXPR" => pending.extend([":larg", ":rarg", ":quals"].iter().filter_map(|label| node.field(label))),
            "BOOLEXPR" if matches!(node.field(":boolop"), Some(TreeNode::Atom("and"))) => {
                pending.extend(node.list(":args"))
            }
            "OPEXPR" => found.push(node),
            _ => {}
        }
    }
    found
}

/// A plain column's position among `tables`, its table's oid and its number.
fn origin<'t, 'a>(mut value: &'t TreeNode<'a>, tables: &'t [TreeNode<'a>]) -> Option<(usize, u32, i16)> {
    for _ in 0..MAX_DEPTH {
        if value.kind() == "RELABELTYPE" {
            value = value.field(":arg")?;
            continue;
        }
        if value.kind() != "VAR" || value.number::<u32>(":varlevelsup")? != 0 {
            return None;
        }
        let (position, number): (usize, i16) = (value.number(":varno")?, value.number(":varattno")?);
        let table = tables.get(position.checked_sub(1)?)?;
        if let Some(oid) = table.number(":relid") {
            return Some((position, oid, number));
        }
        value = table.list(":joinaliasvars").get(usize::try_from(number).ok()?.checked_sub(1)?)?;
    }
    None
}

fn parse(tree: &str) -> Option<TreeNode<'_>> {
    let (mut outer, mut items) = (Vec::new(), Vec::new());
    let (mut start, mut is_escaped) = (0, false);
    for (at, byte) in tree.bytes().enumerate() {
        if is_escaped || !matches!(byte, b' ' | b'(' | b')' | b'{' | b'}') {
            is_escaped = !is_escaped && byte == b'\\';
            continue;
        }
        if start < at {
            items.push(TreeNode::Atom(&tree[start..at]));
        }
        start = at + 1;
        match byte {
            b'(' | b'{' if outer.len() == MAX_DEPTH as usize => return None,
            b'(' | b'{' => outer.push(std::mem::take(&mut items)),
            b')' | b'}' => {
                let group = std::mem::replace(&mut items, outer.pop()?);
                items.push(TreeNode::Group(group));
            }
            _ => {}
        }
    }
    items.pop()
}

impl TreeNode<'_> {
    fn items(&self) -> &[Self] {
        match self {
            Self::Group(items) => items,
            Self::Atom(_) => &[],
        }
    }

    fn kind(&self) -> &str {
        match self.items() {
            [Self::Atom(kind), ..] => kind,
            _ => "",
        }
    }

    fn field(&self, label: &str) -> Option<&Self> {
        self.items().iter().skip_while(|item| !matches!(item, Self::Atom(atom) if *atom == label)).nth(1)
    }

    fn list(&self, label: &str) -> &[Self] {
        self.field(label).map_or(&[], Self::items)
    }

    fn number<N: std::str::FromStr>(&self, label: &str) -> Option<N> {
        match self.field(label)? {
            Self::Atom(digits) => digits.parse().ok(),
            Self::Group(_) => None,
        }
    }
}
