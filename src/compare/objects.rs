//! Turns described objects into the form in which they are compared.

use super::compared_object::{Aspect, ComparedObject, Versions};
use super::relations;
use crate::catalog::description::{
    DescribedFunction, DescribedSequence, Description, Listing, ObjectClass, OtherObject, Type,
};
use crate::ddl::{sequence_options, typed_name};
use crate::sql::names::{qualified, quote_name, quote_text};
use std::collections::HashMap;

pub fn items(description: &Description, versions: Versions) -> HashMap<(ObjectClass, u32), ComparedObject> {
    let mut items = HashMap::new();
    let Description { relations, sequences, functions, types } = description;
    items.extend(relations.iter().map(|it| ((ObjectClass::Relation, it.oid), relations::relation(it, versions))));
    items.extend(sequences.iter().map(|it| ((ObjectClass::Relation, it.oid), sequence(it, versions))));
    items.extend(functions.iter().map(|it| ((ObjectClass::Function, it.oid), function(it, versions))));
    items.extend(types.iter().map(|it| ((ObjectClass::Type, it.oid), data_type(it, versions))));
    items
}

pub fn other(object: &OtherObject, listing: &Listing, versions: Versions) -> ComparedObject {
    let definition = object.definition.clone().unwrap_or_default();
    let kind = if object.kind == "default acl" { "default privileges" } else { &object.kind };
    let mut item = ComparedObject::new(kind.to_owned(), object.name.clone(), definition).with_comment(&object.comment);
    item.add("version", object.version.as_ref());
    if let Some(ownership) = &object.ownership {
        item.add_ownership(ownership, (kind == "language").then_some("USAGE"), versions);
    }
    for aspect in &mut item.aspects {
        aspect.is_stock = object.stock.iter().any(|name| *name == aspect.name);
    }
    if kind == "schema" {
        let held = listing.listed.iter().filter(|it| Some(&it.schema) == object.schema.as_ref() && it.table.is_none());
        item.summary = Some(format!("tables, views, sequences, functions and types: {}", held.count()));
    } else if kind == "default privileges" {
        let granted = item.aspects.iter().filter(|it| it.name != "owner" && it.text != "none");
        item.summary = Some(granted.map(|it| format!("{}: {}", it.name, it.text)).collect::<Vec<_>>().join("; "));
    }
    item
}

fn sequence(sequence: &DescribedSequence, versions: Versions) -> ComparedObject {
    let mut words = vec![format!("AS {}", sequence.data_type)];
    words.extend(sequence_options(sequence));
    words.extend(sequence.column.iter().map(|it| format!("OWNED BY {}.{}", it.table, quote_name(&it.name))));
    let mut item = ComparedObject::new("sequence", qualified(&sequence.schema, &sequence.name), words.join(" "));
    // From 15 an unlogged table's sequences are unlogged too.
    let is_stock = versions.straddle(15) && sequence.column.as_ref().is_some_and(|column| column.is_unlogged);
    let text = if sequence.is_unlogged { "UNLOGGED" } else { "LOGGED" }.to_owned();
    item.aspects.push(Aspect { name: "persistence".into(), text, is_stock });
    item.add_ownership(&sequence.ownership, None, versions);
    // A column's sequence always has its table's owner, so a difference is reported only for the table.
    item.aspects.retain(|aspect| sequence.column.is_none() || aspect.name != "owner");
    item.with_comment(&sequence.comment)
}

fn function(function: &DescribedFunction, versions: Versions) -> ComparedObject {
    let kind = match function.kind {
        'p' => "procedure",
        'a' => "aggregate",
        _ => "function",
    };
    let name = format!("{}({})", qualified(&function.schema, &function.name), function.arguments);
    let aggregate = || format!("({}) ({})", function.arguments, function.properties.join(", "));
    let mut item = ComparedObject::new(kind, name, function.definition.clone().unwrap_or_else(aggregate));
    item.add_ownership(&function.ownership, Some("EXECUTE"), versions);
    item.with_comment(&function.comment)
}

fn data_type(of: &Type, versions: Versions) -> ComparedObject {
    let is_on_both = |property: &&String| {
        !versions.straddle(14) || !property.starts_with("MULTIRANGE_TYPE_NAME") && !property.starts_with("SUBSCRIPT")
    };
    let properties = of.properties.iter().filter(is_on_both).cloned().collect::<Vec<_>>().join(", ");
    let definition = match of.kind {
        'd' => {
            let collation = of.collation.as_ref().map(|name| format!(" COLLATE {name}")).unwrap_or_default();
            let not_null = if of.is_not_null { " NOT NULL" } else { "" };
            format!("{}{collation}{not_null}", of.base.as_deref().unwrap_or_default())
        }
        'e' => format!("ENUM ({})", of.labels.iter().map(|label| quote_text(label)).collect::<Vec<_>>().join(", ")),
        'c' => format!("({})", of.columns.iter().map(typed_name).collect::<Vec<_>>().join(", ")),
        'r' => format!("RANGE ({properties})"),
        _ => properties,
    };
    let kind = if of.kind == 'd' { "domain" } else { "type" };
    let mut item = ComparedObject::new(kind, qualified(&of.schema, &of.name), definition);
    item.add("default", of.default.as_ref());
    for column in &of.columns {
        item.add(format!("comment on {}", quote_name(&column.name)), column.comment.as_ref());
    }
    for constraint in &of.constraints {
        // The definition says NOT NULL already. Before 17 it has no name.
        let is_plain = versions.straddle(17) || constraint.name == format!("{}_not_null", of.name);
        if constraint.kind != 'n' || !is_plain || constraint.comment.is_some() {
            item.parts.push(relations::constraint(constraint));
        }
    }
    item.add_ownership(&of.ownership, Some("USAGE"), versions);
    item.with_comment(&of.comment)
}
