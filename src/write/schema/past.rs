//! What was there before a phase's DDL. The server prints definitions only as they are now, and our locks will keep
//! a second connection out, so it has to be read before the DDL runs.

use super::guess::Guess;
use crate::catalog::candidates::{self, Seeds};
use crate::catalog::description::{
    BY_INDEX, Dependency, DependencyEnd, Description, Listing, ObjectClass, SAME_PRINTING, Selection,
};
use crate::catalog::positions::{self, SequencePosition};
use crate::compare::migration::SchemaState;
use crate::db::{Answers, Batch, EXACT_FLOAT_DIGITS, WriteTransaction};
use crate::error::Result;
use crate::write::observe::TableCopies;
use std::collections::{HashMap, HashSet};

#[derive(Default)]
pub struct Past {
    pub(super) state: SchemaState,
    /// The state's listing has all other kinds of object.
    pub(super) has_other_kinds: bool,
    /// What an undo may have to make again, though the write leaves it alone.
    pub(super) dependents: HashSet<u32>,
    pub(super) positions: Option<HashMap<u32, SequencePosition>>,
    pub(super) copies: TableCopies,
    /// That of the description.
    pub snapshot: String,
}

/// What a phase that has run turned out to need of the past.
#[derive(Clone, Default)]
pub struct NeededPast {
    pub(super) objects: Vec<u32>,
    pub(super) with_dependents: Vec<u32>,
    pub(super) rows_of: Vec<u32>,
    pub(super) other_kinds: bool,
}

impl Past {
    pub fn as_guessed(transaction: &mut WriteTransaction, guess: Guess, row_limit: u64) -> Result<Self> {
        let (named, path) = candidates::named(transaction, &guess.names)?;
        let (other_kinds, with_positions) = (guess.touches_other_kinds, guess.may_lose_sequence);
        let seeds = guess.into_seeds(&named, &path);
        let goes_further = named.iter().any(|object| object.has_family)
            || !(seeds.with_dependents.is_empty() && seeds.schemas.is_empty() && seeds.rows_at_stake.is_empty());
        if goes_further {
            return Self::around(transaction, &seeds, other_kinds, with_positions, row_limit);
        }
        let mut past = Self::described(transaction, named.iter().map(|it| (it.class, it.oid)), other_kinds)?;
        past.add_positions(transaction, with_positions)?;
        Ok(past)
    }

    pub fn as_needed(transaction: &mut WriteTransaction, needed: &NeededPast, row_limit: u64) -> Result<Self> {
        let NeededPast { objects, with_dependents, rows_of: rows_at_stake, other_kinds } = needed.clone();
        let seeds = Seeds { objects, with_dependents, rows_at_stake, ..Seeds::default() };
        Self::around(transaction, &seeds, other_kinds, true, row_limit)
    }

    fn around(
        transaction: &mut WriteTransaction,
        seeds: &Seeds,
        other_kinds: bool,
        with_positions: bool,
        row_limit: u64,
    ) -> Result<Self> {
        let related = candidates::related(transaction, seeds)?;
        let mut past = Self::described(transaction, related.iter().map(|it| (it.class, it.oid)), other_kinds)?;
        past.dependents = related.iter().filter(|it| it.is_dependent).map(|it| it.oid).collect();
        // An extension keeps some tables' rows elsewhere, so that they would seem empty.
        let relations = past.state.description.relations.iter();
        let plain: HashSet<u32> =
            relations.filter(|it| it.managed_by.is_none() && !it.is_chunk()).map(|it| it.oid).collect();
        let tables = related.into_iter().filter_map(|it| it.at_stake).collect();
        past.copies = TableCopies::take(transaction, tables, &plain, row_limit)?;
        past.copies.tried.extend(&seeds.rows_at_stake);
        past.add_positions(transaction, with_positions)?;
        Ok(past)
    }

    fn described(
        transaction: &mut WriteTransaction,
        objects: impl Iterator<Item = (ObjectClass, u32)>,
        other_kinds: bool,
    ) -> Result<Self> {
        let selection = selection(objects);
        if !other_kinds && is_empty(&selection) {
            return Ok(Self::default());
        }
        let mut batch = Batch::of("SELECT pg_catalog.txid_current_snapshot() AS snapshot");
        ask_state(&mut batch, &selection, Some(DependencyEnd::Dependent), other_kinds);
        let Some(answers) = transaction.send_aside(batch)? else { return Ok(Self::default()) };
        let (state, snapshot) = (read_state(&answers)?, answers.texts("snapshot").concat());
        Ok(Self { state, snapshot, has_other_kinds: other_kinds, ..Self::default() })
    }

    /// They are read last, when the tables that use them are locked.
    fn add_positions(&mut self, transaction: &mut WriteTransaction, is_wanted: bool) -> Result<()> {
        if is_wanted {
            let oids: Vec<u32> = self.state.description.sequences.iter().map(|sequence| sequence.oid).collect();
            self.positions = Some(positions::read(transaction, &oids)?);
        }
        Ok(())
    }
}

pub fn selection(objects: impl Iterator<Item = (ObjectClass, u32)>) -> Selection {
    let mut selection = Selection::default();
    for (class, oid) in objects {
        match class {
            ObjectClass::Relation => selection.relations.push(oid),
            ObjectClass::Function => selection.functions.push(oid),
            ObjectClass::Type => selection.types.push(oid),
        }
    }
    selection
}

fn is_empty(selection: &Selection) -> bool {
    selection.relations.is_empty() && selection.functions.is_empty() && selection.types.is_empty()
}

/// It changes settings, so send it aside.
pub fn ask_state(batch: &mut Batch, selection: &Selection, dependencies: Option<DependencyEnd>, other_kinds: bool) {
    batch.command(format!(
        "{SAME_PRINTING}; SET LOCAL DateStyle = ISO; SET LOCAL extra_float_digits = {EXACT_FLOAT_DIGITS}"
    ));
    Listing::ask_others(batch, !other_kinds);
    batch.command(BY_INDEX);
    Description::ask(batch, selection);
    if let Some(end) = dependencies.filter(|_| !is_empty(selection)) {
        Dependency::ask(batch, selection, end);
    }
}

pub fn read_state(answers: &Answers) -> Result<SchemaState> {
    let mut listing = Listing::read(answers)?;
    // Here an extension's tables and functions are described like any other, with these parts.
    listing.others.retain(|other| !["trigger", "policy", "privileges on"].contains(&other.kind.as_str()));
    Ok(SchemaState { listing, description: Description::read(answers)?, dependencies: Dependency::read(answers)? })
}
