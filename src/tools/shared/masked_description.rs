//! Reads a description for a caller's eyes.

use crate::catalog::description::Description;
use crate::db::Answers;
use crate::error::Result;
use crate::secrets::Outlet;

/// Masks the defaults and partition bounds of secret columns. A result shows those apart from their columns' names,
/// so the outlet could not tie the two together later.
pub fn read(answers: &Answers, outlet: Outlet) -> Result<Description> {
    let mut description = Description::read(answers)?;
    for relation in &mut description.relations {
        for column in &mut relation.columns {
            if let Some(default) = &mut column.expression {
                *default = outlet.default_in(&relation.schema, &relation.name, &column.name, default);
            }
        }
        if let Some(bound) = &mut relation.partition_bound {
            *bound = outlet.bound(relation.parent_key.iter().map(String::as_str), bound);
        }
    }
    for data_type in &mut description.types {
        data_type.default = data_type.default.as_deref().map(|default| outlet.default_of(&data_type.name, default));
    }
    Ok(description)
}

/// The texts that `read` would mask.
pub fn secret_texts<'a>(description: &'a Description, outlet: Outlet) -> Vec<&'a String> {
    let mut texts = Vec::new();
    for relation in &description.relations {
        for column in &relation.columns {
            let masked = |default| outlet.default_in(&relation.schema, &relation.name, &column.name, default);
            texts.extend(column.expression.iter().filter(|it| masked(it) != **it));
        }
        let key = || relation.parent_key.iter().map(String::as_str);
        texts.extend(relation.partition_bound.iter().filter(|it| outlet.bound(key(), it) != **it));
    }
    for data_type in &description.types {
        texts.extend(data_type.default.iter().filter(|it| outlet.default_of(&data_type.name, it) != **it));
    }
    texts
}
