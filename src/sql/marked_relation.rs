//! A relation's columns, with those marked that are masked.

pub struct MarkedRelation {
    pub oid: u32,
    pub schema: String,
    pub name: String,
    /// The tables that it inherits from, or is a partition of, at any distance.
    pub ancestors: Vec<u32>,
    pub kind: char,
    pub columns: Vec<MarkedColumn>,
}

pub struct MarkedColumn {
    pub name: String,
    pub number: i16,
    pub is_masked: bool,
}

impl MarkedRelation {
    pub fn masked_names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().filter(|column| column.is_masked).map(|column| column.name.as_str())
    }

    pub fn has_masked(&self) -> bool {
        self.masked_names().next().is_some()
    }

    pub fn masks(&self, column: &str) -> bool {
        self.masked_names().any(|name| name == column)
    }

    pub fn has_plain(&self, name: &str) -> bool {
        self.columns.iter().any(|column| column.name == name && !column.is_masked)
    }

    /// Whether a name that SQL gives in these parts can mean this relation.
    pub fn is_named(&self, parts: &[String]) -> bool {
        match parts {
            [name] => *name == self.name,
            [.., schema, name] => *name == self.name && *schema == self.schema,
            [] => false,
        }
    }
}
