//! Sums up what a statement changes, in the lists and flags of its `Command`.

use super::create::select_into;
use super::{
    AlterTable, ColumnAction, Command, ConstraintAction, Create, CreateDetails, Danger, DropObjects, IndexBuild,
    Maintenance, Name, TableAction, Utility, UtilityStatement, WrittenName,
};
use crate::sql::lexer::TokenKind;
use crate::sql::shape::{self, QUERY_STARTS, Tokens};

/// Where a statement stands in the text that the caller sent.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Nesting {
    TopLevel,
    DoBody,
}

impl Command {
    pub(super) fn add_effects(&mut self, sql: &str, tokens: Tokens, nesting: Nesting) {
        let tokens = match shape::explained(tokens) {
            Some((_, false)) => return,
            Some((statement, true)) => statement,
            None => tokens,
        };
        let Some((verb, rest)) = tokens.split_first().filter(|(verb, _)| verb.kind == TokenKind::Word || verb.is("("))
        else {
            return;
        };
        self.changes_structure |= verb.is_any("alter drop truncate grant revoke comment reindex cluster");
        let known_targets = self.targets.len();
        self.add_changed_tables(tokens, nesting);
        if let Some(utility) = Utility::read(sql, tokens) {
            self.add_utility(&utility, rest, nesting);
            self.utilities.push(UtilityStatement { sql: shape::text(sql, tokens).to_owned(), utility });
        } else if verb.is("set") {
            self.add_set(rest);
        } else if verb.is_any(QUERY_STARTS)
            // In PL/pgSQL, SELECT INTO fills a variable.
            && nesting == Nesting::TopLevel
            && let Some((name, is_temporary)) = select_into(tokens)
        {
            self.add_new_object(name, is_temporary, nesting);
        }
        if nesting == Nesting::DoBody {
            self.targets.truncate(known_targets);
        }
    }

    /// The tables whose rows the statement, or a member of its WITH clause, changes.
    fn add_changed_tables(&mut self, tokens: Tokens, nesting: Nesting) {
        let mut commands = shape::commands(tokens);
        // The main statement is written last, but listed first.
        commands.rotate_right(1);
        for (table, _) in commands.into_iter().filter_map(shape::target) {
            self.targets.extend(Name::at(table));
            self.body_changes_rows |= nesting == Nesting::DoBody;
        }
    }

    /// `rest` follows the statement's verb.
    fn add_utility(&mut self, utility: &Utility, rest: Tokens, nesting: Nesting) {
        match utility {
            Utility::Create(create) => self.add_create(create, rest, nesting),
            Utility::AlterTable(alter) if alter.says_table => self.add_alter_table(alter),
            Utility::AlterType { name, dropped_attributes, .. } => {
                for attribute in dropped_attributes {
                    let name = Name(name.0.iter().chain([attribute]).cloned().collect());
                    self.dangers.push(Danger::DropObject { kind: "attribute".into(), name, table: None });
                }
            }
            Utility::RestartSequence { sequence, value } => {
                self.dangers.push(Danger::RestartSequence { sequence: sequence.clone(), value: *value });
            }
            Utility::Drop(drop) => self.add_drop(drop),
            Utility::Truncate { tables, cascade } => {
                self.targets.extend(names(tables));
                let tables = tables.iter().map(|table| (table.name.clone(), table.is_only)).collect();
                self.dangers.push(Danger::Truncate { tables, cascade: *cascade });
            }
            Utility::Reindex(reindex) => {
                self.builds_index = true;
                let target = reindex.target.as_ref().map(|target| target.name.clone());
                let build = if reindex.kind == "schema" { IndexBuild::AgainInSchema } else { IndexBuild::Again };
                self.index_builds.extend(target.clone().map(build));
                self.targets.extend(target.filter(|_| reindex.kind == "table"));
            }
            Utility::Maintain(Maintenance::Cluster, tables) => self.targets.extend(names(tables)),
            Utility::Maintain(Maintenance::Analyze, _) => self.keeps_statistics = true,
            Utility::Lock { tables, .. } => self.targets.extend_from_slice(tables),
            _ => {}
        }
    }

    fn add_create(&mut self, create: &Create, rest: Tokens, nesting: Nesting) {
        let may_exist = create.or_replace || create.if_not_exists;
        self.add_new_object(create.name.clone().filter(|_| !may_exist), create.is_temporary, nesting);
        match &create.details {
            CreateDetails::Index(index) => {
                let (table, name) = (index.table.name.clone(), create.name.as_ref().map(|name| name.last().to_owned()));
                self.builds_index = true;
                self.targets.push(table.clone());
                self.index_builds.push(IndexBuild::New { table, name, if_not_exists: may_exist });
            }
            // CREATE TABLE AS runs the WITH clause of its query.
            CreateDetails::Relation(_) if create.kind == "table" => {
                self.add_changed_tables(shape::following(rest, "as").unwrap_or_default(), nesting);
            }
            _ => {}
        }
    }

    fn add_new_object(&mut self, name: Option<Name>, is_temporary: bool, nesting: Nesting) {
        self.creates.extend(name);
        self.creates_temporary |= is_temporary && nesting == Nesting::TopLevel;
        self.changes_structure |= !is_temporary;
    }

    fn add_alter_table(&mut self, alter: &AlterTable) {
        let table = &alter.relation.name;
        for action in alter.actions() {
            self.builds_index |= action.builds_index();
            self.dangers.extend(danger_of(table.clone(), action));
            if let TableAction::AddColumn(column) = action
                && !column.if_not_exists
            {
                self.adds_columns.push((table.clone(), column.name.clone()));
            }
        }
        self.targets.push(table.clone());
    }

    fn add_drop(&mut self, drop: &DropObjects) {
        let drop_object = |name| Danger::DropObject { kind: drop.kind.clone(), name, table: drop.on_table.clone() };
        match drop.kind.as_str() {
            kind if drop.are_relations() || matches!(kind, "sequence" | "index") => {
                self.targets.extend(names(&drop.names).filter(|_| kind.ends_with("table")));
                self.dangers.push(Danger::DropRelations { names: names(&drop.names).collect(), cascade: drop.cascade });
            }
            "policy" => {
                if let (Some(policy), Some(table)) = (drop.names.first(), drop.on_table.clone()) {
                    self.dangers.push(Danger::DropPolicy { table, policy: policy.name.last().to_owned() });
                }
            }
            "cast" | "operator" => self.dangers.push(drop_object(Name::default())),
            _ => self.dangers.extend(names(&drop.names).map(drop_object)),
        }
    }

    fn add_set(&mut self, tokens: Tokens) {
        let (setting, value) = shape::assignment(tokens);
        if !shape::starts_with(value, "default") {
            self.add_setting(&setting, value);
        }
    }

    pub(super) fn add_setting(&mut self, setting: &str, value: Tokens) {
        let is_origin = matches!(value, [only] if only.value().eq_ignore_ascii_case("origin"));
        if setting.eq_ignore_ascii_case("session_replication_role") && !is_origin {
            self.dangers.push(Danger::DisableAllTriggers);
        }
    }
}

fn danger_of(table: Name, action: &TableAction) -> Option<Danger> {
    Some(match action {
        TableAction::DropColumn(column) => Danger::DropColumn { table, column: column.clone() },
        TableAction::AlterColumn(column, ColumnAction::SetType { new_type, formula }) => Danger::ChangeType {
            table,
            column: column.clone(),
            new_type: new_type.clone(),
            computed: formula.is_some(),
        },
        TableAction::AlterColumn(column, ColumnAction::Restart(value)) => {
            Danger::RestartIdentity { table, column: column.clone(), value: *value }
        }
        TableAction::DetachPartition { partition, .. } => {
            Danger::DetachPartition { table, partition: partition.name.clone() }
        }
        TableAction::AlterConstraint(name, ConstraintAction::Drop) => {
            Danger::DropObject { kind: "constraint".into(), name: Name(vec![name.clone()]), table: Some(table) }
        }
        TableAction::DisableRowSecurity => Danger::DisableRowSecurity { table },
        TableAction::DisableTrigger(trigger) => Danger::DisableTrigger { table, trigger: trigger.clone() },
        _ => return None,
    })
}

fn names(written: &[WrittenName]) -> impl Iterator<Item = Name> {
    written.iter().map(|each| each.name.clone())
}
