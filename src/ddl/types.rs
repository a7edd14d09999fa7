//! Types and domains.

use super::columns::typed_name;
use super::parts::named_constraint;
use super::{DdlScript, block, clause};
use crate::catalog::description::{Constraint, Type};
use crate::sql::names::{qualified, quote_name, quote_text};

impl DdlScript {
    pub fn data_type(&mut self, of: &Type) {
        let name = qualified(&of.schema, &of.name);
        let object = type_object(of);
        match of.kind {
            'd' => self.domain(&object, of),
            'e' => {
                let labels: Vec<String> = of.labels.iter().map(|label| quote_text(label)).collect();
                self.add(format!("CREATE {object} AS ENUM ({})", labels.join(", ")));
            }
            'c' => {
                let columns: Vec<String> = of.columns.iter().map(typed_name).collect();
                self.add(format!("CREATE {object} AS {}", block(&columns)));
            }
            'r' => self.add(format!("CREATE {object} AS RANGE {}", block(&of.properties))),
            _ => self.add(format!("CREATE {object} {}", block(&of.properties))),
        }
        self.comment(&object, &of.comment);
        for column in &of.columns {
            self.comment(&format!("COLUMN {name}.{}", quote_name(&column.name)), &column.comment);
        }
        self.owner(&object, &of.ownership.owner);
        self.privileges(&object, &of.ownership);
    }

    fn domain(&mut self, object: &str, domain: &Type) {
        let mut create = format!("CREATE {object}{}", clause("AS", domain.base.as_ref()));
        create += &clause("COLLATE", domain.collation.as_ref());
        create += &clause("DEFAULT", domain.default.as_ref());
        let is_plain_not_null = |it: &Constraint| it.kind == 'n' && it.name == format!("{}_not_null", domain.name);
        let named: Vec<&Constraint> = domain.constraints.iter().filter(|it| !is_plain_not_null(it)).collect();
        if domain.is_not_null && !named.iter().any(|it| it.kind == 'n') {
            create += " NOT NULL";
        }
        for constraint in named.iter().filter(|it| it.is_valid) {
            create += &format!("\n  {}", named_constraint(constraint));
        }
        self.add(create);
        for constraint in named.iter().filter(|it| !it.is_valid) {
            self.add(format!("ALTER {object} ADD {}", named_constraint(constraint)));
        }
        for constraint in &domain.constraints {
            self.comment(&format!("CONSTRAINT {} ON {object}", quote_name(&constraint.name)), &constraint.comment);
        }
    }
}

pub fn type_object(of: &Type) -> String {
    format!("{} {}", if of.kind == 'd' { "DOMAIN" } else { "TYPE" }, qualified(&of.schema, &of.name))
}
