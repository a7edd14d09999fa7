//! Schemas, extensions and collations.

use super::DdlScript;
use crate::catalog::description::OtherObject;

impl DdlScript {
    pub fn other_object(&mut self, other: &OtherObject) {
        let object = format!("{} {}", other.kind.to_uppercase(), other.name);
        let definition = other.definition.as_deref().unwrap_or_default();
        let is_stock = |aspect: &str| other.stock.iter().any(|it| it == aspect);
        match other.kind.as_str() {
            "collation" => self.add(format!("CREATE {object} ({definition})")),
            // Another extension may have brought this one already.
            "extension" => {
                let version = other.version.as_deref().filter(|_| !is_stock("version"));
                let version = super::clause("VERSION", version.map(crate::sql::names::quote_text));
                self.add(format!("CREATE EXTENSION IF NOT EXISTS {} {definition}{version} CASCADE", other.name));
            }
            _ => self.add(format!("CREATE {object}")),
        }
        if !is_stock("comment") {
            self.comment(&object, &other.comment);
        }
        if let Some(ownership) = &other.ownership {
            self.owner(&object, &ownership.owner);
            self.privileges(&object, ownership);
        }
    }
}
