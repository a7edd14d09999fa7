//! Walks through the statements, and turns what each one locks into an entry.

use super::copy::attempt;
use super::schema::{Object, Schema, TableId};
use super::{Blocks, Entry, Item, Lock, Review, Scope, TableUse, Work};
use crate::catalog::mentions::functions_mentioning;
use crate::catalog::review as catalog;
use crate::db::{Batch, Transaction, at_most};
use crate::error::Result;
use crate::sql::command::{Form, Name};
use crate::sql::lexer::tokenize;
use crate::sql::shape::{self, Tokens};
use std::collections::{BTreeMap, HashSet};

/// An entry names the largest of the tables that earlier statements have locked.
const MAX_HELD: usize = 5;

const SHOWN_FUNCTIONS: usize = 5;

/// The rules for each kind of statement are its methods, spread over this module's files.
pub struct Reviewer<'r, 's> {
    pub transaction: &'r mut Transaction<'s>,
    pub version: u32,
    pub scope: Scope,
    pub schema: Schema,
    pub why_no_copies: Option<&'static str>,
    /// Another session kept us from reading their layout.
    pub locked_tables: HashSet<TableId>,
    /// The name and the statement of each new schema, type and domain.
    pub new_types: Vec<(String, String)>,
    /// The functions that the statements replace or drop, whose present text does not matter.
    replaced_functions: HashSet<String>,
    /// The strongest blocking lock on each table in this transaction, and the line that took it.
    held: BTreeMap<TableId, (usize, TableUse)>,
    pub current: Findings,
    review: Review,
}

/// About the statement in hand.
#[derive(Default)]
pub struct Findings {
    pub sql: String,
    /// The first is the entry's table.
    uses: Vec<(TableId, TableUse)>,
    pub safer: Vec<String>,
    warnings: Vec<String>,
    pub not_judged: Option<String>,
    /// It cannot run in a transaction, so earlier locks are gone, and its own end with it.
    pub stands_alone: bool,
}

impl<'r, 's> Reviewer<'r, 's> {
    pub fn review(transaction: &'r mut Transaction<'s>, items: &[Item], scope: Scope) -> Result<Review> {
        let mut reviewer = Self::begin(transaction, scope)?;
        for item in items.iter().filter(|item| scope == Scope::Everything && item.statement.command.changes_structure) {
            let tokens = tokenize(item.statement.text())?;
            let starts =
                ["create or replace function", "create or replace procedure", "drop function", "drop procedure"];
            let names = shape::after_any(&tokens, &starts).map(|rest| Name::list(shape::skip(rest, "if exists")));
            reviewer.replaced_functions.extend(names.iter().flatten().map(|name| name.last().to_owned()));
        }
        for item in items {
            reviewer.add(item)?;
        }
        Ok(reviewer.review)
    }

    fn begin(transaction: &'r mut Transaction<'s>, scope: Scope) -> Result<Self> {
        let found = catalog::surroundings(transaction)?;
        let mut batch = Batch::of("SET LOCAL client_min_messages = error");
        batch.command(at_most("lock_timeout", "200ms"));
        // This turns off the event triggers that are enabled in the usual way.
        let silenced = if found.is_superuser { 'O' } else { 'R' };
        if found.is_superuser {
            batch.command("SET LOCAL session_replication_role = replica");
        }
        batch.command("SAVEPOINT mcp_review_base");
        transaction.send(batch)?;
        let why_no_copies = if !found.may_copy {
            Some("this role lacks the TEMP privilege, which an empty copy needs.")
        } else if !found.counts_scans {
            Some("track_counts is off.")
        } else if found.writing_event_triggers.iter().any(|enabled| *enabled != silenced) {
            Some("making an empty copy would fire an event trigger that writes.")
        } else {
            None
        };
        let mut schema = Schema::new(found.role);
        schema.read_search_path(transaction)?;
        Ok(Self {
            version: transaction.facts().version,
            transaction,
            scope,
            schema,
            why_no_copies,
            locked_tables: HashSet::new(),
            new_types: Vec::new(),
            replaced_functions: HashSet::new(),
            held: BTreeMap::new(),
            current: Findings::default(),
            review: Review::default(),
        })
    }

    fn add(&mut self, item: &Item) -> Result<()> {
        let (sql, command) = (item.statement.text(), &item.statement.command);
        let stands_alone = command.form == Form::NonTransactional;
        self.current = Findings { sql: sql.to_owned(), stands_alone, ..Findings::default() };
        self.statement(&tokenize(sql)?, command)?;
        let Findings { mut uses, safer, warnings, not_judged, stands_alone, .. } = std::mem::take(&mut self.current);
        if item.begins_transaction || stands_alone {
            self.held.clear();
        }
        self.review.not_judged.extend(not_judged.map(|reason| (item.line, reason)));
        uses.retain(|(id, _)| !self.schema.table(*id).is_new);
        let mut held = Vec::new();
        if uses.iter().any(|(_, each)| each.work != Work::None) {
            for (id, earlier) in &self.held {
                if !uses.iter().any(|(own, each)| own == id && each.blocks >= earlier.1.blocks) {
                    held.push(earlier.clone());
                }
            }
            held.sort_by_key(|(_, each)| std::cmp::Reverse(each.bytes));
            held.truncate(MAX_HELD);
        }
        for (id, each) in uses.iter().filter(|(_, each)| each.blocks != Blocks::Nothing && !stands_alone) {
            if self.held.get(id).is_none_or(|(_, earlier)| earlier.blocks < each.blocks) {
                self.held.insert(*id, (item.line, TableUse { work: Work::None, ..each.clone() }));
            }
        }
        let mut uses = uses.into_iter().map(|(_, each)| each);
        if let Some(main) = uses.next() {
            self.review.entries.push(Entry { line: item.line, main, others: uses.collect(), held, safer, warnings });
        }
        Ok(())
    }

    /// Notes that the statement takes this lock on the table, and does this work on it.
    pub fn uses(&mut self, id: TableId, lock: Lock, work: Work) -> Result<&mut TableUse> {
        self.schema.load(self.transaction, id)?;
        let table = self.schema.shown_name(id);
        let facts = &self.schema.table(id).facts;
        let uses = &mut self.current.uses;
        let index = uses.iter().position(|(known, _)| *known == id).unwrap_or(uses.len());
        if index == uses.len() {
            let (bytes, partitions) = (facts.bytes, facts.partitions.len());
            uses.push((id, TableUse { table, bytes, partitions, lock, blocks: Blocks::Nothing, work: Work::None }));
        }
        let each = &mut uses[index].1;
        each.lock = each.lock.max(lock);
        // Nobody writes to a materialized view, and views and foreign tables hold no rows.
        if facts.kind != 'm' || lock == Lock::AccessExclusive {
            each.blocks = each.blocks.max(lock.blocks());
        }
        if !matches!(facts.kind, 'v' | 'f') {
            each.work = each.work.max(work);
        }
        Ok(each)
    }

    /// The table at the start of the tokens, which may have IF EXISTS and ONLY before it.
    pub fn table(&mut self, tokens: Tokens) -> Result<Option<TableId>> {
        Ok(match self.object(tokens)? {
            Some((_, Object::Table(id))) => Some(id),
            _ => None,
        })
    }

    /// A table or index, with its schema.
    pub fn object(&mut self, tokens: Tokens) -> Result<Option<(String, Object)>> {
        let Some(name) = Name::of_table(shape::skip(tokens, "if exists")) else { return Ok(None) };
        let found = self.schema.find(self.transaction, &name)?;
        if found.is_none() && !shape::starts_with(tokens, "if exists") {
            self.current.not_judged = Some(format!("{} was not found.", name.sql()));
        }
        Ok(found)
    }

    pub fn text(&self, tokens: Tokens) -> String {
        shape::text(&self.current.sql, tokens).to_owned()
    }

    pub fn warn(&mut self, warning: String) {
        if !self.current.warnings.contains(&warning) {
            self.current.warnings.push(warning);
        }
    }

    /// For a table or column that is about to lose its name.
    pub fn warn_of_mentions(&mut self, id: TableId, column: Option<&str>) -> Result<()> {
        let table = self.schema.table(id);
        if table.is_new || self.scope != Scope::Everything {
            return Ok(());
        }
        let name = table.facts.name.clone();
        let mut functions = functions_mentioning(self.transaction, id, &name, column)?;
        functions.retain(|function| !self.replaced_functions.contains(&function.name));
        let mut shown: Vec<String> = functions.iter().take(SHOWN_FUNCTIONS).map(|it| it.signature.clone()).collect();
        if functions.len() > SHOWN_FUNCTIONS {
            shown.push(format!("{} more", functions.len() - SHOWN_FUNCTIONS));
        }
        if !shown.is_empty() {
            self.warn(format!("May break functions that mention {}: {}.", column.unwrap_or(&name), shown.join(", ")));
        }
        Ok(())
    }

    /// Runs the statement in hand, which only changes a setting.
    pub fn apply_setting(&mut self) -> Result<()> {
        if let Err(error) = attempt(self.transaction, Batch::of(&self.current.sql), true)? {
            self.current.not_judged = Some(format!("It failed: {}.", error.message));
        }
        self.schema.read_search_path(self.transaction)
    }
}
