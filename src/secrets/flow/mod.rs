//! Where secrets flow: follows a masked column's values through a statement's plan, to a result or to another column.

pub mod copies;
mod expression;
mod formulas;
pub mod marked_relation;
pub mod marking;
pub mod mask;
mod members;
pub mod origin;
mod plan;
pub mod reach;
mod readers;
pub mod relations;
mod trace;
