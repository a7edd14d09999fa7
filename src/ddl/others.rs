//! The objects that a listing holds in full.

use super::DdlScript;
use crate::catalog::description::OtherObject;
use crate::sql::names::{quote_name, quote_text};

impl DdlScript {
    pub fn other_object(&mut self, other: &OtherObject) {
        let (object, definition) = (other_object(other), definition(other));
        let is_stock = |aspect: &str| other.stock.iter().any(|it| it == aspect);
        match other.kind.as_str() {
            "collation" | "text search dictionary" => self.add(format!("CREATE {object} ({definition})")),
            // Another extension may have brought this one already.
            "extension" => {
                let version = other.version.as_deref().filter(|_| !is_stock("version"));
                let version = super::clause("VERSION", version.map(quote_text));
                self.add(format!("CREATE EXTENSION IF NOT EXISTS {} {definition}{version} CASCADE", other.name));
            }
            // A shell comes with the operator that names it as its commutator or negator.
            "operator" if !definition.contains("FUNCTION = ") => return,
            "operator" => self.add(format!("CREATE OPERATOR {} ({definition})", without_arguments(&other.name))),
            "conversion" if definition.starts_with("DEFAULT ") => {
                self.add(format!("CREATE DEFAULT {object} {}", definition.trim_start_matches("DEFAULT ")));
            }
            "event trigger" => {
                let (call, state) = definition.rsplit_once(')').unwrap_or_default();
                self.add(format!("CREATE {object} {call})"));
                if !state.is_empty() {
                    self.add(format!("ALTER {object}{state}"));
                }
            }
            "text search configuration" => {
                self.add(format!("CREATE {object} ({})", parser(other)));
                self.change_mappings(&object, ["", definition]);
            }
            _ => self.add(match membership(other, "ADD") {
                Some(addition) => format!("{addition} {definition}").trim_end().to_owned(),
                None => format!("CREATE {object} {definition}").trim_end().to_owned(),
            }),
        }
        if !is_stock("comment") {
            self.comment(&object, &other.comment);
        }
        if let Some(ownership) = &other.ownership {
            self.owner(&object, &ownership.owner);
            self.privileges(&object, ownership);
        }
    }

    /// For two of which `can_redefine_other` holds.
    pub fn redefine_other(&mut self, sides: [&OtherObject; 2]) {
        let (object, [old, new]) = (other_object(sides[1]), sides.map(definition));
        match sides[1].kind.as_str() {
            "publication" => {
                let mut options = new.split_once('(').unwrap_or_default().1.trim_end_matches(')').to_owned();
                for (name, default) in [("publish_via_partition_root", "false"), ("publish_generated_columns", "none")]
                {
                    if old.contains(name) && !new.contains(name) {
                        options += &format!(", {name} = {default}");
                    }
                }
                self.add(format!("ALTER {object} SET ({options})"));
            }
            "text search dictionary" => {
                // An option without a value is removed.
                let without_values: String = old.split('\'').step_by(2).collect();
                let old_names = without_values.split(", ").skip(1).filter_map(|it| Some(it.split_once(" = ")?.0));
                let options: Vec<&str> = old_names.chain(new.split_once(", ").map(|(_, options)| options)).collect();
                self.add(format!("ALTER {object} ({})", options.join(", ")));
            }
            _ => self.change_mappings(&object, [old, new]),
        }
    }

    pub fn drop_other(&mut self, other: &OtherObject) {
        self.add(membership(other, "DROP").unwrap_or_else(|| format!("DROP {}", other_object(other))));
    }

    /// After its parser, a configuration's definition has a line `FOR token WITH dictionaries` for each kind of token.
    fn change_mappings(&mut self, object: &str, definitions: [&str; 2]) {
        let [old, new] = definitions.map(|it| it.lines().filter_map(|it| it.strip_prefix("FOR ")).collect::<Vec<_>>());
        for (token, _) in old.iter().filter(|it| !new.contains(it)).filter_map(|it| it.split_once(" WITH ")) {
            self.add(format!("ALTER {object} DROP MAPPING FOR {token}"));
        }
        let added: Vec<_> =
            new.iter().filter(|it| !old.contains(it)).filter_map(|it| it.split_once(" WITH ")).collect();
        for alike in added.chunk_by(|a, b| a.1 == b.1) {
            let tokens: Vec<&str> = alike.iter().map(|(token, _)| *token).collect();
            self.add(format!("ALTER {object} ADD MAPPING FOR {} WITH {}", tokens.join(", "), alike[0].1));
        }
    }
}

/// Its kind and name.
pub fn other_object(other: &OtherObject) -> String {
    format!("{} {}", other.kind.to_uppercase(), other.name)
}

/// Whether an ALTER leads from one definition to the other.
pub fn can_redefine_other([old, new]: [&OtherObject; 2]) -> bool {
    let starts_alike = |separator| definition(old).split(separator).next() == definition(new).split(separator).next();
    match new.kind.as_str() {
        "publication" => starts_alike("WITH "),
        "text search dictionary" => starts_alike(", "),
        "text search configuration" => parser(old) == parser(new),
        _ => false,
    }
}

/// The quoted name of the publication to which this adds a table or a schema. The server prints it bare.
pub fn publication_of(other: &OtherObject) -> Option<String> {
    let (_, name) = other.name.rsplit_once(" in publication ").filter(|_| other.kind.starts_with("publication "))?;
    Some(quote_name(name))
}

fn membership(other: &OtherObject, verb: &str) -> Option<String> {
    let member = match other.kind.as_str() {
        "publication relation" => format!("TABLE ONLY {}", other.name.rsplit_once(" in publication ")?.0),
        "publication namespace" => format!("TABLES IN SCHEMA {}", quote_name(other.schema.as_ref()?)),
        _ => return None,
    };
    Some(format!("ALTER PUBLICATION {} {verb} {member}", publication_of(other)?))
}

fn definition(other: &OtherObject) -> &str {
    other.definition.as_deref().unwrap_or_default()
}

fn parser(configuration: &OtherObject) -> &str {
    definition(configuration).lines().next().unwrap_or_default()
}

fn without_arguments(operator: &str) -> &str {
    let is_outside_quotes = |at: &usize| operator[..*at].matches('"').count().is_multiple_of(2);
    operator.match_indices('(').map(|(at, _)| at).find(is_outside_quotes).map_or(operator, |at| &operator[..at])
}
