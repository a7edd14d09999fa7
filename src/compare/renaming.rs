//! Rewrites what was read of one schema as if it had another name, so that two schemas can be compared.

use crate::catalog::description::{Constraint, DescribedColumn, DescribedRelation, Description, Listing};
use crate::sql::names::quote_name;
use crate::sql::spelling::with_schema_renamed;

#[derive(Clone, Copy)]
pub struct SchemaRenaming<'a> {
    pub from: &'a str,
    pub to: &'a str,
}

impl SchemaRenaming<'_> {
    pub fn listing(self, listing: &mut Listing) {
        for object in &mut listing.listed {
            self.schema(&mut object.schema);
            self.texts(&mut object.arguments);
        }
        for object in &mut listing.others {
            object.schema.iter_mut().for_each(|schema| self.schema(schema));
            self.texts(object.definition.iter_mut().chain([&mut object.name]));
            if object.kind == "schema" {
                object.name = quote_name(self.to);
            }
        }
    }

    pub fn description(self, description: &mut Description) {
        description.relations.iter_mut().for_each(|relation| self.relation(relation));
        for sequence in &mut description.sequences {
            self.schema(&mut sequence.schema);
            self.texts(sequence.column.iter_mut().map(|column| &mut column.table));
        }
        for function in &mut description.functions {
            self.schema(&mut function.schema);
            self.texts(function.definition.iter_mut().chain(&mut function.properties).chain([&mut function.arguments]));
        }
        for of in &mut description.types {
            self.schema(&mut of.schema);
            self.texts(of.base.iter_mut().chain(&mut of.collation).chain(&mut of.default).chain(&mut of.properties));
            self.columns_and_constraints(&mut of.columns, &mut of.constraints);
        }
    }

    fn relation(self, relation: &mut DescribedRelation) {
        self.schema(&mut relation.schema);
        self.texts(relation.parents.iter_mut().chain(&mut relation.of_type));
        self.texts(relation.query.iter_mut().chain(&mut relation.partition_key));
        self.columns_and_constraints(&mut relation.columns, &mut relation.constraints);
        self.texts(relation.indexes.iter_mut().map(|index| &mut index.definition));
        self.texts(relation.triggers.iter_mut().chain(&mut relation.rules).map(|it| &mut it.definition));
        self.texts(relation.policies.iter_mut().flat_map(|it| it.using.iter_mut().chain(&mut it.with_check)));
        for statistics in &mut relation.statistics {
            self.schema(&mut statistics.schema);
            self.texts([&mut statistics.definition]);
        }
    }

    fn columns_and_constraints(self, columns: &mut [DescribedColumn], constraints: &mut [Constraint]) {
        for column in columns {
            self.texts(column.expression.iter_mut().chain(&mut column.collation).chain([&mut column.data_type]));
        }
        self.texts(constraints.iter_mut().map(|constraint| &mut constraint.definition));
    }

    fn schema(self, name: &mut String) {
        if name == self.from {
            self.to.clone_into(name);
        }
    }

    fn texts<'t>(self, texts: impl IntoIterator<Item = &'t mut String>) {
        for text in texts {
            *text = with_schema_renamed(text, self.from, self.to);
        }
    }
}
