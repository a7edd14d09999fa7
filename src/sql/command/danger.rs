//! The things in a statement's text that a person may want to confirm first.

use super::Name;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Danger {
    /// DROP TABLE, FOREIGN TABLE, VIEW, MATERIALIZED VIEW, SEQUENCE or INDEX.
    DropRelations { names: Vec<Name>, cascade: bool },
    /// One object of any other DROP but DROP POLICY. `kind` is in lower case, such as "function". Casts and operators
    /// have an empty name. ALTER TYPE … DROP ATTRIBUTE is an "attribute", named by its type and then itself.
    /// A trigger, rule or constraint has its `table`.
    DropObject { kind: String, name: Name, table: Option<Name> },
    /// Each table comes with whether ONLY stands before it.
    Truncate { tables: Vec<(Name, bool)>, cascade: bool },
    /// ALTER TABLE … DROP COLUMN.
    DropColumn { table: Name, column: String },
    /// `new_type` is SQL text. `computed` says that USING is more than the column, or a cast of it to the new type.
    ChangeType { table: Name, column: String, new_type: String, computed: bool },
    /// ALTER TABLE … DETACH PARTITION.
    DetachPartition { table: Name, partition: Name },
    /// DISABLE ROW LEVEL SECURITY, or NO FORCE ROW LEVEL SECURITY.
    DisableRowSecurity { table: Name },
    /// DISABLE TRIGGER or ENABLE REPLICA TRIGGER. The keywords ALL and USER are given in capitals.
    DisableTrigger { table: Name, trigger: String },
    /// DROP POLICY.
    DropPolicy { table: Name, policy: String },
    /// ALTER SEQUENCE … RESTART. Without a value, it goes back to the sequence's start.
    RestartSequence { sequence: Name, value: Option<i64> },
    /// The same for an identity column.
    RestartIdentity { table: Name, column: String, value: Option<i64> },
    /// One call of `setval`. When the statement is a SELECT of only that call, `arguments` holds the SQL text of the
    /// sequence, the value and `is_called`, and `rest` the text from FROM on.
    SetSequence { arguments: Option<(String, String, Option<String>)>, rest: String },
    /// `session_replication_role` is set to anything but `origin`, which also turns foreign keys off.
    DisableAllTriggers,
}

impl Danger {
    /// The relations whose rows, values or protection are at stake.
    pub fn relations(&self) -> Vec<&Name> {
        match self {
            Self::DropRelations { names, .. } => names.iter().collect(),
            Self::Truncate { tables, .. } => tables.iter().map(|(name, _)| name).collect(),
            Self::DropColumn { table: name, .. }
            | Self::ChangeType { table: name, .. }
            | Self::DetachPartition { partition: name, .. }
            | Self::DisableRowSecurity { table: name }
            | Self::DisableTrigger { table: name, .. }
            | Self::DropPolicy { table: name, .. }
            | Self::RestartIdentity { table: name, .. }
            | Self::RestartSequence { sequence: name, .. } => vec![name],
            Self::DropObject { .. } | Self::SetSequence { .. } | Self::DisableAllTriggers => Vec::new(),
        }
    }
}
