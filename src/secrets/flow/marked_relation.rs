//! A relation's columns, with those marked that are masked.

use crate::secrets::recognition::columns::Sensitivity;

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
    pub sensitivity: Sensitivity,
}

impl MarkedColumn {
    pub fn is_masked(&self) -> bool {
        self.sensitivity != Sensitivity::Plain
    }
}

impl MarkedRelation {
    pub fn masked_names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().filter(|column| column.is_masked()).map(|column| column.name.as_str())
    }

    pub fn has_masked(&self) -> bool {
        self.masked_names().next().is_some()
    }

    pub fn masks(&self, column: &str) -> bool {
        self.masked_names().any(|name| name == column)
    }

    pub fn sensitivity_of(&self, name: &str) -> Sensitivity {
        self.columns.iter().find(|column| column.name == name).map_or(Sensitivity::Plain, |column| column.sensitivity)
    }
}
