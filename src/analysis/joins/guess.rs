//! Guesses the keys that nobody declared, from names and types.

use super::{Basis, Guess, JoinRequest, TableLink};
use crate::analysis::words::words;
use crate::catalog::joins::{JoinSchema, KeyColumn};
use std::collections::{HashMap, HashSet};

/// The last words of columns that refer to a table. The lists here hold stems, as `words` gives them: `code` is `cod`.
const REFERENCE_ENDINGS: &[&str] = &["id", "key", "cod", "no", "number", "uuid", "sk"];
const PERSON_ROLES: &[&str] = &[
    "by",
    "author",
    "owner",
    "creator",
    "sender",
    "recipient",
    "assigne",
    "reviewer",
    "editor",
    "actor",
    "approver",
    "moderator",
    "reporter",
    "follower",
    "inviter",
    "uploader",
    "manager",
];
/// The tables that a column with one of `PERSON_ROLES` may refer to, the likeliest first.
const PERSON_TABLES: &[&str] = &["user", "person", "account", "member", "employe"];
const SELF_ROLES: &[&str] = &["parent", "manager", "supervisor"];
/// What warehouses put before a table's name.
const TABLE_PREFIXES: &[&str] = &["dim", "fact", "fct", "tbl"];
/// The most columns to guess at by their values alone, since the statistics of each must be looked up.
const MAX_RANGE_COLUMNS: usize = 100;

const INTEGER: u32 = 23;
const TEXT: u32 = 25;

struct Guesser<'a> {
    schema: &'a JoinSchema,
    request: &'a JoinRequest,
    /// The one column that identifies each table's rows.
    keys: Vec<Option<&'a KeyColumn>>,
    /// Tables by the name that a reference to them would end in, such as `customerid`, and then by schema.
    by_reference: HashMap<String, HashMap<&'a str, Vec<usize>>>,
    /// By schema and column name, the table that declared keys refer to. None if they differ.
    declared_parents: HashMap<(&'a str, &'a str), Option<usize>>,
}

/// Guesses links for the columns that are not declared foreign keys.
pub fn links(schema: &JoinSchema, declared: &[TableLink], request: &JoinRequest) -> Vec<TableLink> {
    let guesser = Guesser::new(schema, declared, request);
    let declared_columns: HashSet<(usize, &String)> =
        declared.iter().flat_map(|link| link.columns.iter().map(|column| (link.child, column))).collect();
    let mut children: Vec<usize> = (0..schema.tables.len()).filter(|table| request.may_join(schema, *table)).collect();
    children.sort_by_key(|table| !request.names(*table));
    let named = request.distinct();

    let mut links = Vec::new();
    let mut range_columns = 0;
    for child in children {
        for column in
            schema.tables[child].columns.iter().filter(|each| !declared_columns.contains(&(child, &each.name)))
        {
            let name = words(&column.name);
            let is_own_key = guesser.keys[child].is_some_and(|key| key.name == column.name);
            let is_reference = name
                .last()
                .is_some_and(|last| last == "by" || REFERENCE_ENDINGS.iter().any(|ending| last.ends_with(ending)));
            if name == ["id"] || (is_own_key && guesser.reference_names(child).contains(&name.concat())) {
                continue;
            }
            let link = |parent: usize, basis: Basis| guesser.link(child, column, parent, basis);
            if !is_reference {
                links.extend(guesser.by_bare_name(child, column).and_then(|parent| link(parent, Basis::Convention)));
                continue;
            }
            let neighbours =
                named.iter().copied().filter(|table| guesser.schema_of(*table) == guesser.schema_of(child));
            let by_name = guesser.by_name(child, &name);
            if let Some(kind) = type_column(schema, child, column).filter(|_| by_name.is_empty()) {
                links.extend(neighbours.filter(|parent| *parent != child).filter_map(|parent| {
                    let value = class_name(&schema.relations.list[parent].name);
                    link(parent, Basis::Polymorphic { column: kind.name.clone(), value })
                }));
            } else if !by_name.is_empty() {
                links.extend(by_name.into_iter().filter_map(|parent| link(parent, Basis::Name)));
            } else if let Some(parent) = guesser.by_convention(child, column, &name) {
                links.extend(link(parent, Basis::Convention));
            } else if let Some(parent) = neighbours.clone().find(|table| guesser.is_short_for(&name, *table)) {
                links.extend(link(parent, Basis::Convention));
            } else if !is_own_key
                && range_columns < MAX_RANGE_COLUMNS
                && type_family(column.type_oid) == INTEGER
                && name.last().is_some_and(|last| last == "id")
            {
                let before = links.len();
                links.extend(
                    neighbours.filter(|parent| *parent != child).filter_map(|parent| link(parent, Basis::Range)),
                );
                range_columns += usize::from(links.len() > before);
            }
        }
    }
    links
}

impl<'a> Guesser<'a> {
    fn new(schema: &'a JoinSchema, declared: &'a [TableLink], request: &'a JoinRequest) -> Self {
        let keys = (0..schema.tables.len()).map(|table| key_column(schema, table)).collect();
        let mut guesser =
            Self { schema, request, keys, by_reference: HashMap::new(), declared_parents: HashMap::new() };
        for table in (0..schema.tables.len()).filter(|table| request.may_join(schema, *table)) {
            for name in guesser.reference_names(table) {
                let schema = guesser.schema_of(table);
                guesser.by_reference.entry(name).or_default().entry(schema).or_default().push(table);
            }
        }
        for link in declared {
            let [column] = &link.columns[..] else { continue };
            let is_to_key = guesser.keys[link.parent].is_some_and(|key| key.name == link.parent_columns[0]);
            let parent = Some(link.parent).filter(|parent| is_to_key && *parent != link.child);
            let known = guesser.declared_parents.entry((guesser.schema_of(link.child), column)).or_insert(parent);
            if *known != parent {
                *known = None;
            }
        }
        guesser
    }

    fn schema_of(&self, table: usize) -> &'a str {
        &self.schema.relations.list[table].schema
    }

    /// The names that a column which refers to `table` may have, with their words run together. `customer.id` and
    /// `customer.customer_id` are both referred to as `customer_id`. A key with other words, such as `country.iso_code`,
    /// may be referred to with them or without: as `country_iso_code` or `country_code`.
    fn reference_names(&self, table: usize) -> Vec<String> {
        let Some(key) = self.keys[table] else { return Vec::new() };
        let (key_words, stem) = (words(&key.name), stem(&self.schema.relations.list[table].name));
        let key_name = key_words.concat();
        let mut names = vec![if key_name.starts_with(&stem) { key_name } else { format!("{stem}{key_name}") }];
        if let Some(ending) = key_words.last().filter(|last| REFERENCE_ENDINGS.contains(&last.as_str())) {
            names.push(stem + ending);
            names.dedup();
        }
        names
    }

    /// The tables that a column of `child` named `reference` may refer to. Those in the child's schema are preferred. If
    /// several other schemas have such a table, each is taken for a tenant's copy, and only a requested one is given.
    fn referred_to_as(&self, child: usize, reference: &str) -> Vec<usize> {
        let Some(by_schema) = self.by_reference.get(reference) else { return Vec::new() };
        if let Some(tables) = by_schema.get(self.schema_of(child)) {
            return tables.clone();
        }
        if by_schema.len() == 1 {
            return by_schema.values().flatten().copied().collect();
        }
        let is_namesake = |table: &usize| by_schema.get(self.schema_of(*table)).is_some_and(|all| all.contains(table));
        self.request.all().find(is_namesake).into_iter().collect()
    }

    fn by_name(&self, child: usize, name: &[String]) -> Vec<usize> {
        // The longest ending wins: `billing_address_id` refers to `billing_address`, or else to `address`.
        let endings = (0..name.len()).map(|skipped| name[skipped..].concat());
        // `blog_comment.post_id` refers to `blog_post`.
        let table = words(&self.schema.relations.list[child].name);
        let siblings = (1..table.len()).rev().map(|kept| table[..kept].concat() + &name.concat());
        let mut found = endings.chain(siblings).map(|reference| self.referred_to_as(child, &reference));
        found.find(|tables| !tables.is_empty()).unwrap_or_default()
    }

    /// `invoice.customer` refers to `customer`. A plural, such as `customers`, would be a count.
    fn by_bare_name(&self, child: usize, column: &KeyColumn) -> Option<usize> {
        let tables = self.referred_to_as(child, &(stem(&column.name) + "id"));
        let is_namesake = |table: &usize| *table != child && self.schema.relations.list[*table].name == column.name;
        tables
            .into_iter()
            .find(is_namesake)
            .filter(|_| !column.name.ends_with('s') || ["ss", "us"].iter().any(|end| column.name.ends_with(end)))
    }

    fn by_convention(&self, child: usize, column: &KeyColumn, name: &[String]) -> Option<usize> {
        let role = name.iter().rfind(|word| *word != "id")?.as_str();
        let is_person = PERSON_TABLES.contains(&stem(&self.schema.relations.list[child].name).as_str());
        if SELF_ROLES.contains(&role) && (is_person || role == "parent") {
            return Some(child);
        }
        // A name of one word, such as `uuid`, means something else in each table.
        if name.len() > 1
            && let Some(Some(parent)) = self.declared_parents.get(&(self.schema_of(child), column.name.as_str()))
        {
            return Some(*parent);
        }
        // A text `created_by` more often holds a name than a key.
        if !PERSON_ROLES.contains(&role) || (name.last()? == "by" && type_family(column.type_oid) == TEXT) {
            return None;
        }
        PERSON_TABLES.iter().find_map(|table| self.referred_to_as(child, &format!("{table}id")).pop())
    }

    /// `application_id` is short for `oauth_application_id`.
    fn is_short_for(&self, name: &[String], table: usize) -> bool {
        let Some((last, rest)) = name.split_last() else { return false };
        last == "id" && !rest.is_empty() && words(&self.schema.relations.list[table].name).ends_with(rest)
    }

    fn link(&self, child: usize, column: &KeyColumn, parent: usize, basis: Basis) -> Option<TableLink> {
        guessed_link(self.schema, (child, column), (parent, self.keys[parent]?), basis)
    }
}

/// The column that says which table a polymorphic `column` refers to, as `owner_type` does for `owner_id`.
pub(super) fn type_column<'a>(schema: &'a JoinSchema, table: usize, column: &KeyColumn) -> Option<&'a KeyColumn> {
    let start = ["id", "Id", "ID"].iter().find_map(|ending| column.name.strip_suffix(ending))?;
    schema.tables[table].columns.iter().find(|other| {
        // An oid from 16384 on is a type of the user's, such as an enum.
        let holds_names = type_family(other.type_oid) == TEXT || other.type_oid >= 16384;
        holds_names && other.name.strip_prefix(start).is_some_and(|rest| rest.eq_ignore_ascii_case("type"))
    })
}

/// Makes a link of one column, unless the two columns cannot be compared or are the same one.
pub(super) fn guessed_link(
    schema: &JoinSchema,
    (child, column): (usize, &KeyColumn),
    (parent, key): (usize, &KeyColumn),
    basis: Basis,
) -> Option<TableLink> {
    if type_family(key.type_oid) != type_family(column.type_oid) || (parent == child && key.name == column.name) {
        return None;
    }
    let (columns, parent_columns) = (vec![column.name.clone()], vec![key.name.clone()]);
    Some(TableLink {
        child,
        parent,
        nullable: column.nullable,
        one_to_one: schema.tables[child].are_unique(&columns),
        has_many_parents: !schema.tables[parent].are_unique(&parent_columns),
        columns,
        parent_columns,
        guess: Some(Guess { basis, statistics_agree: None }),
        ..TableLink::default()
    })
}

/// A primary key of one column, or else a column named `id` or after its table.
fn key_column(schema: &JoinSchema, table: usize) -> Option<&KeyColumn> {
    let keys = &schema.tables[table];
    if let Some(primary) = keys.unique_keys.first().filter(|key| key.primary && key.columns.len() == 1) {
        return keys.columns.iter().find(|column| column.name == primary.columns[0]);
    }
    let stem = stem(&schema.relations.list[table].name);
    keys.columns.iter().find(|column| {
        let name = words(&column.name).concat();
        name == "id" || name.strip_prefix(&stem).is_some_and(|rest| ["id", "key", "sk"].contains(&rest))
    })
}

/// A table's words, run together, without a prefix such as `dim`.
pub(super) fn stem(table: &str) -> String {
    let words = words(table);
    let has_prefix = words.len() > 1 && TABLE_PREFIXES.contains(&words[0].as_str());
    words[usize::from(has_prefix)..].concat()
}

/// What Rails stores for a row of this table: `diary_entries` gives `DiaryEntry`.
fn class_name(table: &str) -> String {
    const PLURALS: &[(&str, &str)] = &[
        ("people", "person"),
        ("ies", "y"),
        ("sses", "ss"),
        ("tuses", "tus"),
        ("xes", "x"),
        ("ches", "ch"),
        ("shes", "sh"),
        ("ss", "ss"),
        ("s", ""),
    ];
    let singular =
        PLURALS.iter().find_map(|(plural, singular)| Some(table.strip_suffix(plural)?.to_owned() + singular));
    let mut name = String::new();
    for word in singular.as_deref().unwrap_or(table).split('_') {
        let mut letters = word.chars();
        name.extend(letters.next().into_iter().flat_map(char::to_uppercase).chain(letters));
    }
    name
}

/// Types of one family can be compared without a cast.
pub(super) fn type_family(type_oid: u32) -> u32 {
    match type_oid {
        // bigint, smallint and numeric
        20 | 21 | 1700 => INTEGER,
        // character and character varying
        1042 | 1043 => TEXT,
        other => other,
    }
}
