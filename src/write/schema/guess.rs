//! Guesses from a phase's text what its DDL will change. A wrong guess costs time, and never decides anything.

use crate::catalog::candidates::{NamedObject, Seeds};
use crate::sql::command::{
    ColumnAction, Command, ConstraintAction, Create, CreateDetails, Danger, Form, Name, TableAction, Utility, Verb,
};
use crate::sql::guard::Statement;
use crate::sql::text;
use std::collections::{BTreeSet, HashMap, HashSet};

/// A statement about anything but a relation, function or type has one of these words.
const OTHER_KINDS: &str = "schema extension privileges collation cast operator publication search event conversion";
/// A block's strings may be SQL in turn.
const MAX_NESTING: usize = 2;

#[derive(Default)]
pub struct Guess {
    pub names: BTreeSet<String>,
    pub touches_other_kinds: bool,
    /// Something may be dropped or restarted.
    pub may_lose_sequence: bool,
    with_children: HashSet<String>,
    with_dependents: HashSet<String>,
    /// The tables whose old rows only a copy could give: they lose values, or we lock them against a second connection.
    pub at_stake: Vec<Name>,
    created: HashSet<Name>,
    altered: Vec<Name>,
    written: HashSet<String>,
    /// A bare name may no longer mean what it does at the start.
    has_new_path: bool,
    seeds: Seeds,
}

impl Guess {
    /// None if the text shows no DDL.
    pub fn of<'a>(statements: impl Iterator<Item = &'a Statement> + Clone) -> Option<Self> {
        let is_ddl = |command: &Command| command.changes_structure || command.verb == Verb::Do && command.dynamic_sql;
        let statements = statements.filter(|statement| statement.command.form != Form::NonTransactional);
        statements.clone().find(|statement| is_ddl(&statement.command))?;
        let (mut guess, mut has_begun) = (Self::default(), false);
        for statement in statements {
            let command = &statement.command;
            guess.has_new_path |= has_begun && statement.settings.iter().any(|name| name == "search_path");
            guess.touches_other_kinds |= statement.roles.is_some();
            has_begun |= command.only_sets.is_none();
            match &command.change {
                Some(change) => guess.written.extend([change.table.last().to_owned()]),
                None => guess.add(command, words(statement.text(), if is_code(command) { MAX_NESTING } else { 0 })),
            }
        }
        guess.at_stake.extend(guess.altered.iter().filter(|table| guess.written.contains(table.last())).cloned());
        Some(guess)
    }

    pub fn into_seeds(mut self, named: &[NamedObject], path: &[String]) -> Seeds {
        for object in named {
            self.seeds.objects.push(object.oid);
            if object.has_family && self.with_children.contains(&object.name) {
                self.seeds.with_children.push(object.oid);
            }
            if self.with_dependents.contains(&object.name) {
                self.seeds.with_dependents.push(object.oid);
            }
        }
        // These get locked, so a name must mean just what the server will take it for.
        let tables: HashMap<_, u32> =
            named.iter().filter(|it| it.is_table).map(|it| ((&*it.schema, &*it.name), it.oid)).collect();
        for name in self.at_stake.iter().collect::<HashSet<_>>() {
            let schemas = if let [.., schema, _] = &name.0[..] { std::slice::from_ref(schema) } else { path };
            let meant = schemas.iter().find_map(|schema| tables.get(&(schema.as_str(), name.last())));
            self.seeds.rows_at_stake.extend(meant);
        }
        self.seeds
    }

    fn add(&mut self, command: &Command, words: BTreeSet<String>) {
        let cascades = words.contains("cascade");
        let mut reaches_children = matches!(command.verb, Verb::Alter | Verb::Drop | Verb::Truncate | Verb::Do);
        for utility in command.utilities.iter().map(|each| &each.utility) {
            match utility {
                Utility::Create(Create { details: CreateDetails::Index(_) | CreateDetails::OnTable(_), .. }) => {
                    reaches_children = true;
                }
                Utility::Create(Create { kind, or_replace: true, name: Some(name), .. }) if kind == "view" => {
                    self.with_dependents.insert(name.last().to_owned());
                }
                Utility::AlterType { name, added_enum_value: Some(_), .. } => {
                    self.with_dependents.insert(name.last().to_owned());
                }
                Utility::AlterTable(alter) => {
                    let table = &alter.relation.name;
                    let moves_partition = |action: &TableAction| {
                        matches!(action, TableAction::AttachPartition { .. } | TableAction::DetachPartition { .. })
                    };
                    reaches_children &= command.verb == Verb::Do || !alter.actions().all(moves_partition);
                    if alter.actions().any(surely_blocks_readers) && self.is_old(table) {
                        self.altered.push(table.clone());
                    }
                }
                _ => {}
            }
        }
        command.dangers.iter().for_each(|danger| self.add_danger(danger, cascades));
        self.created.extend(command.creates.iter().cloned());
        self.touches_other_kinds |= command.changes_structure && OTHER_KINDS.split(' ').any(|it| words.contains(it));
        if command.verb == Verb::Grant && words.contains("all") && words.contains("in") {
            self.seeds.schemas.extend(words.iter().cloned());
        }
        if command.body_changes_rows || command.with.as_ref().is_some_and(|with| with.changes_rows) {
            self.written.extend(words.iter().cloned());
        }
        if reaches_children {
            self.with_children.extend(words.iter().cloned());
        }
        self.names.extend(words);
    }

    fn add_danger(&mut self, danger: &Danger, cascades: bool) {
        self.may_lose_sequence = true;
        let is_retyping = matches!(danger, Danger::ChangeType { .. });
        let mut names = danger.relations();
        if let Danger::DropObject { name, table, .. } = danger {
            names.push(table.as_ref().unwrap_or(name));
        }
        self.seeds.lost_names.extend(match danger {
            Danger::DropColumn { column, .. } | Danger::ChangeType { column, .. } => vec![column.clone()],
            Danger::DropObject { kind, name, .. } if kind == "constraint" => vec![name.last().to_owned()],
            Danger::DropRelations { names, .. } => names.iter().map(|name| name.last().to_owned()).collect(),
            _ => Vec::new(),
        });
        if cascades || is_retyping || matches!(danger, Danger::DropObject { table: None, .. }) {
            self.with_dependents.extend(names.iter().map(|name| name.last().to_owned()));
        }
        match danger {
            Danger::ChangeType { new_type, computed: false, .. } if is_plain_text(new_type) => return,
            Danger::DropRelations { .. } | Danger::DetachPartition { .. } => self.seeds.locks_parents = true,
            Danger::Truncate { cascade, .. } => self.seeds.empties_referring_tables |= cascade,
            Danger::DropColumn { .. } | Danger::ChangeType { .. } => {}
            _ => return,
        }
        names.retain(|name| self.is_old(name));
        self.at_stake.extend(names.into_iter().cloned());
    }

    fn is_old(&self, table: &Name) -> bool {
        !self.created.contains(table) && (table.0.len() > 1 || !self.has_new_path)
    }
}

fn is_code(command: &Command) -> bool {
    command.form != Form::Utility || command.only_sets.is_some()
}

fn words(sql: &str, nesting: usize) -> BTreeSet<String> {
    let mut names = text::names(sql);
    for string in (nesting > 0).then(|| text::strings(sql).ok()).flatten().unwrap_or_default() {
        names.extend(words(&string, nesting - 1));
        // A name that is passed as a string keeps its capitals.
        names.extend(Some(string).filter(|string| string.len() < 64 && !string.contains('\0')));
    }
    names
}

fn surely_blocks_readers(action: &TableAction) -> bool {
    match action {
        TableAction::AlterColumn(_, action) => !matches!(action, ColumnAction::SetStatistics),
        TableAction::AlterConstraint(_, action) => *action != ConstraintAction::Validate,
        action => {
            matches!(action, TableAction::AddColumn(_) | TableAction::RenameColumn { .. } | TableAction::RenameTo(_))
        }
    }
}

/// Most changes to these types only lift a limit, for which no copy is needed.
fn is_plain_text(type_name: &str) -> bool {
    let type_name = type_name.to_ascii_lowercase();
    ["text", "varchar", "character varying"].iter().any(|name| type_name.starts_with(name))
}
