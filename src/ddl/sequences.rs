//! Sequences, free or owned by a column.

use super::DdlScript;
use crate::catalog::description::{DescribedSequence, OwningColumn};
use crate::sql::names::{qualified, quote_name};

impl DdlScript {
    pub fn sequence(&mut self, sequence: &DescribedSequence) {
        match (&sequence.column, identity(sequence, None)) {
            (Some(OwningColumn { table, name, .. }), Some(identity)) => {
                self.add(format!("ALTER TABLE {table} ALTER {} ADD {identity}", quote_name(name)));
            }
            _ => {
                self.create_sequence(sequence);
                self.owner(&object(sequence), &sequence.ownership.owner);
                self.tie_sequence(sequence);
            }
        }
        self.finish_sequence(sequence);
    }

    /// An identity's sequence is made with its column.
    pub fn create_sequence(&mut self, sequence: &DescribedSequence) {
        if !is_identity(sequence) {
            let unlogged = if sequence.is_unlogged { "UNLOGGED " } else { "" };
            let data_type = (sequence.data_type != "bigint").then(|| format!("AS {}", sequence.data_type));
            let words = [format!("CREATE {unlogged}{}", object(sequence))].into_iter().chain(data_type);
            self.add(words.chain(sequence_options(sequence)).collect::<Vec<_>>().join(" "));
        }
    }

    /// Ties a sequence to its column, for which the sequence and the table must already have the same owner.
    pub fn tie_sequence(&mut self, sequence: &DescribedSequence) {
        if let Some(OwningColumn { table, name, identity: None, .. }) = &sequence.column {
            self.add(format!("ALTER {} OWNED BY {table}.{}", object(sequence), quote_name(name)));
        }
    }

    pub fn finish_sequence(&mut self, sequence: &DescribedSequence) {
        self.comment(&object(sequence), &sequence.comment);
        self.privileges(&object(sequence), &sequence.ownership);
    }
}

pub fn is_identity(sequence: &DescribedSequence) -> bool {
    sequence.column.as_ref().is_some_and(|column| column.identity.is_some())
}

/// `GENERATED … AS IDENTITY`, if it is one. It is named unless `table` would give it that name anyway.
pub(super) fn identity(sequence: &DescribedSequence, table: Option<&str>) -> Option<String> {
    let column = sequence.column.as_ref()?;
    let when = if column.identity? == 'a' { "ALWAYS" } else { "BY DEFAULT" };
    let mut options = sequence_options(sequence);
    if table.is_none_or(|table| sequence.name != format!("{table}_{}_seq", column.name)) {
        options.insert(0, format!("SEQUENCE NAME {}", qualified(&sequence.schema, &sequence.name)));
    }
    let options = if options.is_empty() { String::new() } else { format!(" ({})", options.join(" ")) };
    Some(format!("GENERATED {when} AS IDENTITY{options}"))
}

pub fn object(sequence: &DescribedSequence) -> String {
    format!("SEQUENCE {}", qualified(&sequence.schema, &sequence.name))
}

/// The sequence's options that differ from the defaults.
pub fn sequence_options(sequence: &DescribedSequence) -> Vec<String> {
    let largest = match sequence.data_type.as_str() {
        "smallint" => i16::MAX.into(),
        "integer" => i32::MAX.into(),
        _ => i64::MAX,
    };
    let (least, most, start) =
        if sequence.increment > 0 { (1, largest, sequence.least) } else { (-largest - 1, -1, sequence.most) };
    let mut options = Vec::new();
    for (name, value, default) in [
        ("INCREMENT", sequence.increment, 1),
        ("MINVALUE", sequence.least, least),
        ("MAXVALUE", sequence.most, most),
        ("START", sequence.start, start),
        ("CACHE", sequence.cache, 1),
    ] {
        if value != default {
            options.push(format!("{name} {value}"));
        }
    }
    options.extend(sequence.cycles.then(|| "CYCLE".to_owned()));
    options
}
