//! Puts a write's rows back: only the columns that it changed, and only if they are still as it left them.
//!
//! Triggers and foreign keys act on the undo as they did on the write, and so do a part of its work. The tables that
//! the write named therefore go first, and the others get only what they then still lack. If the order of tables
//! breaks a constraint, the engine tries again with all of them in one statement, at whose end keys are checked.

mod conflicts;
mod part;
mod schema;
mod staging;

pub use schema::{UnrestoredObject, has_other_kinds, names_in};

use super::Undoing;
use super::file::{Change, Header, Reader};
use crate::catalog::preview;
use crate::compare::outline::Outlines;
use crate::db::{Answers, Batch, EXACT_FLOAT_DIGITS, WriteTransaction};
use crate::error::{Error, Kind, Result};
use crate::state::StateDir;
use crate::write::judge::{Concern, Loss};
use crate::write::measure::Meter;
use crate::write::observe::{CapturedUndo, Clues};
use crate::write::record::{TableChange, add_change, rows_of};
use conflicts::Conflicts;
use part::{Action, CHANGED, CHANGED_BY_TRIGGER, UndoPart, UndoTable};
use std::collections::{BTreeSet, HashMap};

/// They make the planner take the rows in our order, and find each through its key.
const PLANNER_SETTINGS: &str =
    "SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off; SET LOCAL enable_seqscan = off";
const USUAL_PLANNER_SETTINGS: &str =
    "SET LOCAL enable_hashjoin = DEFAULT; SET LOCAL enable_mergejoin = DEFAULT; SET LOCAL enable_seqscan = DEFAULT";

/// Skipping a row whose parent is gone leaves its own children without one. Beyond this depth the undo fails on its key.
const MAX_ORPHAN_GENERATIONS: usize = 20;

/// Marks the conflicts that may come from the order of the tables.
const DEPENDS_ON_ORDER: &str = "depends_on_order";

#[derive(Default)]
pub struct Undone {
    pub restored: Vec<TableChange>,
    /// Those whose definitions it changed.
    pub objects: BTreeSet<String>,
    /// What triggers inserted during the write.
    pub left_in_place: Vec<Change>,
    pub left_different: Vec<UnrestoredRows>,
    pub objects_left_different: Vec<UnrestoredObject>,
    /// The objects that it changes, as they should end up.
    old_objects: Outlines,
    pub skipped: usize,
    /// Some old value is in the undo file and nowhere else.
    pub is_incomplete: bool,
    /// For each table and column, the number of rows in which it meant to update that.
    updated: HashMap<(String, String), u64>,
}

/// Where triggers kept rows from coming back as they were.
pub struct UnrestoredRows {
    pub table: String,
    /// At least this many.
    pub rows: u64,
    pub columns: BTreeSet<String>,
    /// Those of the columns that are not the triggers' own to set.
    lost: BTreeSet<String>,
}

impl UnrestoredRows {
    fn in_table(name: &str) -> Self {
        Self { table: name.to_owned(), rows: 0, columns: BTreeSet::new(), lost: BTreeSet::new() }
    }
}

impl Undone {
    /// From what the undo itself has changed: a trigger may update values that it had left alone during the write.
    pub(in crate::write) fn add_side_effects(&mut self, redo: &CapturedUndo) {
        for (table, counts) in redo.header.tables.iter().zip(&redo.updated) {
            // A deleted and an inserted row may have been taken for one that moved to another partition.
            if self.restored.iter().any(|it| it.table == table.name && it.rows.inserted > 0 && it.rows.deleted > 0) {
                continue;
            }
            for (column, &rows) in table.columns.iter().zip(counts) {
                let meant = self.updated.get(&(table.name.clone(), column.name.clone()));
                let rows = rows.saturating_sub(meant.copied().unwrap_or_default());
                if rows == 0 {
                    continue;
                }
                let at = self.left_different.iter().position(|known| known.table == table.name).unwrap_or_else(|| {
                    self.left_different.push(UnrestoredRows::in_table(&table.name));
                    self.left_different.len() - 1
                });
                self.left_different[at].rows = self.left_different[at].rows.max(rows);
                self.left_different[at].columns.insert(column.name.clone());
                self.left_different[at].lost.insert(column.name.clone());
            }
        }
    }

    /// `present` holds the objects that the undo has touched.
    pub(in crate::write) fn compare_schema(&mut self, present: &Outlines, version: u32) {
        self.objects_left_different = schema::unrestored(&self.old_objects, &self.objects, present, version);
    }

    pub(in crate::write) fn concerns(&self) -> impl Iterator<Item = Concern> {
        self.left_different.iter().filter(|difference| !difference.lost.is_empty()).map(
            |UnrestoredRows { table, rows, lost, .. }| {
                let columns = lost.iter().cloned().collect::<Vec<_>>().join(", ");
                Concern::new(Loss::InexactUndo, table).part(&columns, format!("{columns} ({rows} rows)"))
            },
        )
    }
}

pub fn restore(
    transaction: &mut WriteTransaction,
    meter: &mut Meter,
    clues: &mut Clues,
    undoing: &Undoing,
    files: &StateDir,
    together: bool,
) -> Result<Undone> {
    let mut undone = Undone::default();
    for (number, header) in undoing.headers().enumerate() {
        let mut first = first_batch(header);
        if let Some(undo) = &header.schema {
            // Trigger events that an earlier file has left pending would refuse its DDL.
            if number > 0 {
                first.command("SET CONSTRAINTS ALL IMMEDIATE");
            }
            check_write(header, &transaction.send(std::mem::take(&mut first))?)?;
            schema::check_unchanged(transaction, undo)?;
            if !undoing.skips_conflicts {
                schema::check_values(transaction, undo)?;
            }
            schema::run(transaction, Batch::of(USUAL_PLANNER_SETTINGS), &undo.before_rows)?;
            undone.old_objects.retain(|object, _| !undo.written.contains_key(object));
            undone.old_objects.extend(undo.old.clone());
            undone.objects.extend(
                undo.old
                    .keys()
                    .chain(undo.written.keys())
                    .filter(|it| undo.old.get(*it) != undo.written.get(*it))
                    .cloned(),
            );
        }
        if header.schema.is_none() || !header.tables.is_empty() {
            let rows = RowRestoration { header, files, skips_conflicts: undoing.skips_conflicts, together };
            restore_rows(transaction, meter, clues, &rows, first, &mut undone)?;
        }
        if let Some(undo) = &header.schema {
            schema::run(transaction, Batch::of(USUAL_PLANNER_SETTINGS), &undo.after_rows)?;
        }
        // A call that had committed it just before we began has removed the file by now.
        Reader::open(files, &header.id)?;
    }
    undone.is_incomplete =
        undone.skipped > 0 || undone.left_different.iter().any(|difference| !difference.lost.is_empty());
    Ok(undone)
}

/// Which rows to put back, and how.
struct RowRestoration<'a> {
    header: &'a Header,
    files: &'a StateDir,
    skips_conflicts: bool,
    /// All tables go in one statement.
    together: bool,
}

/// `first` shares the first round trip.
fn restore_rows(
    transaction: &mut WriteTransaction,
    meter: &mut Meter,
    clues: &mut Clues,
    &RowRestoration { header, files, skips_conflicts, together }: &RowRestoration,
    mut first: Batch,
    undone: &mut Undone,
) -> Result<()> {
    first.command(PLANNER_SETTINGS);
    let names: Vec<&str> = header.tables.iter().map(|table| table.name.as_str()).collect();
    let (tables, foreign_keys, answers) = preview::tables_named(transaction, first, &names)?;
    check_write(header, &answers)?;
    let targets = header
        .tables
        .iter()
        .map(|in_file| UndoTable::new(in_file, &tables, header.escaped))
        .collect::<Result<Vec<_>>>()?;
    let open = || Reader::open(files, &header.id);
    let mut parts = staging::stage(transaction, open()?, &targets, &Conflicts::default())?;
    let mut conflicts = conflicts::find(transaction, &parts)?;
    if !conflicts.lines.is_empty() && !skips_conflicts {
        return Err(conflicts.into_error(transaction, open()?, &targets)?);
    }
    if !conflicts.lines.is_empty() || !conflicts.later_changes.is_empty() {
        parts = staging::stage(transaction, open()?, &targets, &conflicts)?;
    }
    for _ in (0..MAX_ORPHAN_GENERATIONS).filter(|_| skips_conflicts && !foreign_keys.is_empty()) {
        let orphans = conflicts::find_orphans(transaction, &parts, &foreign_keys)?;
        if orphans.is_empty() {
            break;
        }
        conflicts.lines.extend(orphans);
        parts = staging::stage(transaction, open()?, &targets, &conflicts)?;
    }

    undone.skipped += conflicts.lines.len();
    undone.left_in_place.extend(header.changes.iter().filter(|change| change.incidental).cloned());
    for part in parts.iter().filter(|part| part.action == Action::Update) {
        for (at, rows) in &part.changed {
            undone
                .updated
                .insert((part.target.table.name.clone(), part.target.in_file.columns[*at].name.clone()), *rows);
        }
    }
    let mut did_all = true;
    let first_inserted = parts.iter().find(|part| part.action == Action::Insert).map(|part| part.target.in_file.oid);
    for group in groups(&parts, together) {
        if let [part] = group[..]
            && part.action == Action::Insert
            && part.target.in_file.oid != first_inserted.unwrap_or_default()
        {
            remove_stand_ins(transaction, meter, part)?;
        }
        did_all &= apply(transaction, clues, &group, &parts)?;
    }
    meter.measure(transaction, Batch::default(), false, None)?;
    for part in &parts {
        let root = meter.footprint().relations.get(&part.target.table.oid);
        let (oid, name) =
            root.map_or((part.target.table.root, &part.target.table.root_name), |it| (it.root, &it.root_name));
        add_change(&mut undone.restored, TableChange::new(oid, name, part.counts()));
    }
    refuse_cascades(transaction, &meter.changes(), &undone.restored, &parts)?;
    if !did_all || meter.may_have_fired() || parts.iter().any(|part| !part.target.in_file.named) {
        for (part, difference) in mend(transaction, &parts, &meter.changes())? {
            // A row without a key is lost from sight once a cascade has changed it.
            if part.target.in_file.key.is_empty() && !together && !meter.may_have_fired() {
                return Err(conflict("a cascade has changed its rows").with(DEPENDS_ON_ORDER, true));
            }
            undone.left_different.push(difference);
        }
    }
    Ok(())
}

/// Puts the write's settings and role in force, and asks what `check_write` needs.
fn first_batch(header: &Header) -> Batch {
    let mut batch = Batch::of(format!("SET LOCAL extra_float_digits = {EXACT_FLOAT_DIGITS}"));
    batch.append(crate::write::observe::same_settings(&header.settings));
    let (database, id) = (header.database_oid.to_string(), header.transaction.to_string());
    batch.look_up("foreign_write", include_str!("foreign_write.sql"), &[&database, &id]);
    let lock = "SELECT WHERE NOT pg_try_advisory_xact_lock(hashtext('mcp undo'), hashtext($1::text))";
    batch.look_up("is_taken", lock, &[&header.id]);
    batch
}

fn check_write(header: &Header, answers: &Answers) -> Result<()> {
    if !answers.texts("foreign_write").is_empty() {
        let message = format!("The write {} was never committed in this database. Nothing was undone", header.id);
        return Err(Error::new(Kind::Conflict, message).hint("Check that this is the server on which it was made."));
    }
    if !answers.texts("is_taken").is_empty() {
        return Err(Error::new(Kind::Conflict, "Another call is undoing this write just now")
            .hint("Read the rows to see its outcome."));
    }
    Ok(())
}

/// The parts that go into each statement. Within one, deletes run first and inserts last, so that unique values are
/// free when they are needed; and children are deleted before their parents.
fn groups<'p, 'a>(parts: &'p [UndoPart<'a>], together: bool) -> Vec<Vec<&'p UndoPart<'a>>> {
    let of = |action: Action| parts.iter().filter(move |part| part.action == action);
    if together {
        return vec![of(Action::Delete).rev().chain(of(Action::Update)).chain(of(Action::Insert)).collect()];
    }
    let (named, others): (Vec<_>, Vec<_>) = of(Action::Update).partition(|part| part.target.in_file.named);
    let one_by_one = of(Action::Insert).chain(named).chain(others).map(|part| vec![part]);
    std::iter::once(of(Action::Delete).rev().collect()).chain(one_by_one).collect()
}

/// Deletes the children that a trigger has just created for a restored parent, such as a user's empty profile, because
/// the old children are about to come back.
fn remove_stand_ins(transaction: &mut WriteTransaction, meter: &mut Meter, part: &UndoPart) -> Result<()> {
    meter.measure(transaction, Batch::default(), false, None)?;
    let so_far = rows_of(&meter.changes(), part.target.table.root);
    // Only if nothing was updated is every version of ours a new row. The partitions of a table are counted as one.
    if so_far.inserted == 0 || so_far.lost() > 0 || part.target.table.root != part.target.table.oid {
        return Ok(());
    }
    let (rows, mut are_there) = (part.stand_ins_sql(), false);
    // The role may have no right to delete, so we look first.
    transaction.each_text(&format!("SELECT ''::pg_catalog.text FROM {rows} LIMIT 1"), Vec::new(), &mut |_| {
        are_there = true;
        Ok(())
    })?;
    if are_there {
        transaction.each_text(&format!("DELETE FROM {rows}"), Vec::new(), &mut |_| Ok(()))?;
    }
    Ok(())
}

/// Returns whether every row was changed by our own statement.
fn apply(transaction: &mut WriteTransaction, clues: &mut Clues, group: &[&UndoPart], all: &[UndoPart]) -> Result<bool> {
    let mut statements = Vec::new();
    for (number, part) in group.iter().enumerate() {
        for sql in part.parking_sql() {
            transaction.each_text(&sql, Vec::new(), &mut |_| Ok(()))?;
        }
        let sighting = clues.before_undo(part.target.table, part.action.verb(), &part.changed_names());
        let returned = format!("pg_catalog.concat({number}, ' ', {})", sighting.as_deref().unwrap_or("''"));
        statements.extend(part.sql(all).map(|sql| format!("{sql} RETURNING {returned}")));
    }
    let sql = match &statements[..] {
        [] => return Ok(group.is_empty()),
        [only] => only.clone(),
        several => {
            let members: Vec<String> =
                several.iter().enumerate().map(|(at, sql)| format!("m{at} AS ({sql})")).collect();
            let selects: Vec<String> = (0..several.len()).map(|at| format!("SELECT * FROM m{at}")).collect();
            format!("WITH {} {}", members.join(", "), selects.join(" UNION ALL "))
        }
    };
    let mut counts = vec![0; group.len()];
    transaction.each_text(&sql, Vec::new(), &mut |line| {
        let (number, sighting) = line.split_once(' ').unwrap_or_default();
        counts[number.parse::<usize>().unwrap_or_default()] += 1;
        clues.take_sighting(sighting);
        Ok(())
    })?;
    let mut short = group.iter().zip(counts).filter(|(part, count)| *count < part.rows).peekable();
    let did_all = short.peek().is_none();
    match short.find(|(part, _)| part.action == Action::Delete) {
        Some((part, count)) => Err(conflict(&format!(
            "{} of its rows in {} changed, or a trigger or policy keeps them from being deleted",
            part.rows - count,
            part.target.table.name
        ))),
        None => Ok(did_all),
    }
}

/// A foreign key finds more to do than the write did only if someone has made rows depend on ours since.
fn refuse_cascades(
    transaction: &mut WriteTransaction,
    measured: &[TableChange],
    own: &[TableChange],
    parts: &[UndoPart],
) -> Result<()> {
    let parked =
        |oid: u32| parts.iter().filter(|part| part.target.table.root == oid).map(|part| part.parked_rows).sum::<u64>();
    let lost_more = |change: &TableChange| change.rows.lost() > rows_of(own, change.oid).lost() + parked(change.oid);
    // A row that moves to another partition is deleted and inserted.
    let deleted_more = |change: &TableChange| {
        let own = rows_of(own, change.oid);
        change.rows.deleted > own.deleted + own.updated.min(change.rows.inserted.saturating_sub(own.inserted))
    };
    let suspects: Vec<&TableChange> =
        measured.iter().filter(|change| lost_more(change) || deleted_more(change)).collect();
    if suspects.is_empty() {
        return Ok(());
    }
    // A trigger may have done it, which is no conflict.
    for action in preview::actions_on(transaction, &suspects.iter().map(|change| change.oid).collect::<Vec<_>>())? {
        let Some(child) = suspects.iter().find(|change| change.oid == action.child) else { continue };
        let follows = |part: &UndoPart| match part.action {
            Action::Delete => (action.deletes && deleted_more(child)) || (action.updates_on_delete && lost_more(child)),
            Action::Update => {
                lost_more(child) && part.changed_names().iter().any(|name| action.follows_columns.contains(name))
            }
            Action::Insert => false,
        };
        if parts.iter().any(|part| part.target.table.root == action.parent && follows(part)) {
            return Err(conflict(&format!("rows of {} have come to depend on its rows", child.table))
                .with(DEPENDS_ON_ORDER, true));
        }
    }
    Ok(())
}

/// Sets once more what triggers have changed on its way in, and returns what still differs. Children go first, since
/// correcting one sets off the triggers that keep totals in its parents.
fn mend<'p, 'a>(
    transaction: &mut WriteTransaction,
    parts: &'p [UndoPart<'a>],
    measured: &[TableChange],
) -> Result<Vec<(&'p UndoPart<'a>, UnrestoredRows)>> {
    let tables = parts.chunk_by(|one, next| std::ptr::eq(one.target, next.target));
    let restored = || tables.clone().rev().flatten().filter(|part| part.action != Action::Delete);
    let (mut left, mut has_mended) = (Vec::new(), false);
    for part in restored() {
        // A row's own trigger would only stamp it again. But where others' triggers have updated the table too, such
        // a column may be their total, which both they and we have taken back.
        let is_disturbed = rows_of(measured, part.target.table.root).updated > part.rows + part.parked_rows;
        let marks: &[char] = if is_disturbed { &[CHANGED, CHANGED_BY_TRIGGER] } else { &[CHANGED] };
        let (difference, can_be_mended) = differences(transaction, part, marks)?;
        left.extend(difference.map(|difference| (part, difference)));
        if let Some(sql) = part.mending_sql(marks).filter(|_| can_be_mended) {
            transaction.each_text(&sql, Vec::new(), &mut |_| Ok(()))?;
            has_mended = true;
        }
    }
    // Any correction may have disturbed a table that was looked at before it.
    if has_mended {
        left.clear();
        for part in restored() {
            left.extend(differences(transaction, part, &[])?.0.map(|difference| (part, difference)));
        }
    }
    left.reverse();
    Ok(left)
}

/// Also says whether a column with one of the marks in `mendable` is among them.
fn differences(
    transaction: &mut WriteTransaction,
    part: &UndoPart,
    mendable: &[char],
) -> Result<(Option<UnrestoredRows>, bool)> {
    let UndoTable { in_file, table, .. } = part.target;
    let mut difference = UnrestoredRows::in_table(&table.name);
    let mut can_be_mended = false;
    transaction.each_text(&part.differences_sql(), Vec::new(), &mut |marks| {
        difference.rows += 1;
        // No marks: no row has its key.
        let is_in_key = |at: &usize| in_file.key.is_empty() || in_file.key.contains(at);
        let differs =
            |at: &usize| marks.as_bytes().get(*at).map_or(is_in_key(at), |mark| *mark != part::UNCHANGED as u8);
        for column in (0..in_file.columns.len()).filter(differs).map(|at| &in_file.columns[at]) {
            let is_lost = !column.by_trigger || marks.is_empty() || part.action == Action::Insert;
            if !difference.columns.contains(&column.name) || (is_lost && !difference.lost.contains(&column.name)) {
                difference.columns.insert(column.name.clone());
                difference.lost.extend(is_lost.then(|| column.name.clone()));
            }
        }
        can_be_mended |= marks.contains(mendable);
        Ok(())
    })?;
    Ok((Some(difference).filter(|difference| difference.rows > 0), can_be_mended))
}

pub fn may_succeed_together(error: &Error) -> bool {
    error.fields.contains_key(DEPENDS_ON_ORDER) || error.sqlstate().is_some_and(|code| code.starts_with("23"))
}

/// Reports as a conflict what a constraint, trigger or policy has against an undo, since the caller has no statement to
/// correct. The error's secrets must have been masked already.
pub fn explain_failure(mut error: Error) -> Error {
    error.fields.shift_remove(DEPENDS_ON_ORDER);
    let is_in_ddl = error.fields.shift_remove(schema::IN_DDL).is_some();
    let (code, cause) = (error.sqlstate().unwrap_or_default(), &error.message);
    if is_in_ddl && ["0A", "2", "42"].iter().any(|class| code.starts_with(class)) {
        let message = format!("The old definitions no longer fit: {cause}. Nothing was undone");
        Error::new(Kind::Conflict, message).hint("If a later write of yours did that, undo it first.")
    } else if error.is_raised || ["23502", "23514", "42501"].contains(&code) {
        let message =
            format!("A trigger, a privilege or a new constraint refuses the way back: {cause}. Nothing was undone");
        Error::new(Kind::Conflict, message).hint("A person can read the changed rows in the undo file, in PG_UNDO_DIR.")
    } else if code.starts_with("23") {
        // The old rows met their keys once, so what stands in their way is a later change.
        conflict(&format!("other rows have changed: {cause}"))
    } else {
        error
    }
}

fn conflict(what_happened: &str) -> Error {
    Error::new(Kind::Conflict, format!("Since that write, {what_happened}. Nothing was undone"))
        .hint("If a later write of yours did that, undo it first. Otherwise read the rows, and repair them by hand.")
}
