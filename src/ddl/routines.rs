//! Functions, procedures and aggregates.

use super::{DdlScript, block};
use crate::catalog::description::DescribedFunction;
use crate::sql::names::qualified;

impl DdlScript {
    pub fn function(&mut self, function: &DescribedFunction) {
        let signature = format!("{}({})", qualified(&function.schema, &function.name), function.arguments);
        let (object, granted_on) = match function.kind {
            'p' => (format!("PROCEDURE {signature}"), None),
            // GRANT knows an aggregate only as a function, with a plain list of arguments.
            'a' => {
                let arguments = function.arguments.trim_start_matches("ORDER BY ").replace(" ORDER BY ", ", ");
                let name = qualified(&function.schema, &function.name);
                (format!("AGGREGATE {signature}"), Some(format!("FUNCTION {name}({})", arguments.trim_matches('*'))))
            }
            _ => (format!("FUNCTION {signature}"), None),
        };
        match &function.definition {
            Some(definition) => self.add(definition),
            None => self.add(format!("CREATE {object} {}", block(&function.properties))),
        }
        self.comment(&object, &function.comment);
        self.owner(&object, &function.ownership.owner);
        self.privileges(granted_on.as_ref().unwrap_or(&object), &function.ownership);
    }
}
