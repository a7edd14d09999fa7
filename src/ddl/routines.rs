//! Functions, procedures and aggregates.

use super::{DdlScript, block};
use crate::catalog::description::DescribedFunction;
use crate::sql::names::qualified;

impl DdlScript {
    pub fn function(&mut self, function: &DescribedFunction) {
        let object = function_object(function);
        match &function.definition {
            Some(definition) => self.add(definition),
            None => self.add(format!("CREATE {object} {}", block(&function.properties))),
        }
        self.comment(&object, &function.comment);
        self.owner(&object, &function.ownership.owner);
        self.privileges(&function_in_grant(function), &function.ownership);
    }
}

pub fn function_object(function: &DescribedFunction) -> String {
    let kind = match function.kind {
        'p' => "PROCEDURE",
        'a' => "AGGREGATE",
        _ => "FUNCTION",
    };
    format!("{kind} {}({})", qualified(&function.schema, &function.name), function.arguments)
}

/// GRANT knows an aggregate only as a function, with a plain list of arguments.
pub fn function_in_grant(function: &DescribedFunction) -> String {
    if function.kind != 'a' {
        return function_object(function);
    }
    let arguments = function.arguments.trim_start_matches("ORDER BY ").replace(" ORDER BY ", ", ");
    format!("FUNCTION {}({})", qualified(&function.schema, &function.name), arguments.trim_matches('*'))
}
