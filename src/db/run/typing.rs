//! Chooses the parameters' types, so that each means what its literal would.
//!
//! A number, boolean or array has its literal's type, and a string has none. Where the server rejects the literal,
//! as in `lower(5)`, the value is offered without a type, which lets a number stand for text. A value for a column
//! starts without one, since that means the same whenever the column's type holds the value exactly.

use super::params::Param;
use crate::error::Error;
use crate::sql::guard::Statement;
use crate::sql::usage::{Role, Usage};
use postgres::types::Type;
use std::collections::HashSet;

/// No such function or operator, an ambiguous one, mismatched types, no such cast, and the wrong kind of type.
const TYPE_ERRORS: [&str; 6] = ["42883", "42725", "42804", "42846", "42809", "42P08"];
/// How many changes that leave an error as it is are tried before it is reported.
const MAX_VAIN_TRIES: usize = 8;

pub(super) struct Typing<'a> {
    params: &'a [Param],
    statement: &'a Statement,
    /// For each parameter, the types that it may yet take. The last is in use, and None lets the server infer it.
    choices: Vec<Vec<Option<Type>>>,
    /// The error that is being worked on, and its position.
    obstacle: Option<(String, usize)>,
    /// The families that were changed to get past it.
    tried: HashSet<u64>,
    /// What the latest of those changes took from `choices`.
    taken: Vec<(usize, Option<Type>)>,
}

impl<'a> Typing<'a> {
    pub fn new(statement: &'a Statement, params: &'a [Param]) -> Self {
        let choices = params.iter().zip(&statement.usages).map(|(param, usage)| choices(param, usage)).collect();
        Self { params, statement, choices, obstacle: None, tried: HashSet::new(), taken: Vec::new() }
    }

    pub fn types(&self) -> Vec<Option<Type>> {
        self.choices.iter().map(|choices| choices.last().cloned().flatten()).collect()
    }

    pub fn settle(&mut self, index: usize, of_type: Type) {
        self.choices[index] = vec![Some(of_type)];
    }

    /// Gives its literal's type to each value that the inferred type would change or refuse, such as 1.5 for an
    /// integer. Returns whether there was none.
    pub fn accepts(&mut self, inferred: &[Type]) -> bool {
        let mut all_fit = true;
        for ((choices, param), target) in self.choices.iter_mut().zip(self.params).zip(inferred) {
            if matches!(choices[..], [_, .., None]) && !param.fits(target) {
                choices.pop();
                all_fit = false;
            }
        }
        (self.obstacle, self.taken) = (None, Vec::new());
        all_fit
    }

    /// Changes some types in answer to the server's error. Returns false if nothing is left to try.
    pub fn adapt(&mut self, error: &Error) -> bool {
        if let Some(index) = self.undetermined(error) {
            let family = self.statement.usages[index].family;
            return self.use_natural_types(|usage| usage.family == family);
        }
        let Some(code) = error.sqlstate().filter(|code| TYPE_ERRORS.contains(code)) else { return false };
        self.loosen_nearest(error) || (matches!(code, "42725" | "42804") && self.use_natural_types(is_operand))
    }

    /// The parameter for which the server says that it found no type.
    pub fn undetermined(&self, error: &Error) -> Option<usize> {
        error.sqlstate().filter(|code| matches!(*code, "42P18" | "42P08"))?;
        let digits = error.message.split('$').nth(1)?.split(|c: char| !c.is_ascii_digit()).next()?;
        let index = digits.parse::<usize>().ok()?.checked_sub(1)?;
        matches!(self.choices.get(index)?.last(), Some(None)).then_some(index)
    }

    /// In `to_json(?)` the statement suggests no type, so the JSON value must.
    fn use_natural_types(&mut self, is_chosen: impl Fn(&Usage) -> bool) -> bool {
        let mut changed = false;
        for (index, usage) in self.statement.usages.iter().enumerate() {
            if self.choices[index].last() == Some(&None) && is_chosen(usage) {
                self.settle(index, self.params[index].natural_type());
                changed = true;
            }
        }
        self.taken.clear();
        changed
    }

    /// Moves the family nearest to the error on to its next type. A change that made no difference is taken back,
    /// so that no other parameter loses its meaning.
    fn loosen_nearest(&mut self, error: &Error) -> bool {
        let position = position(error);
        let obstacle = Some((error.message.clone(), position));
        let taken = std::mem::take(&mut self.taken);
        if self.obstacle == obstacle {
            for (index, choice) in taken {
                self.choices[index].push(choice);
            }
        } else {
            self.obstacle = obstacle;
            self.tried.clear();
        }
        let (usages, offset) = (&self.statement.usages, self.statement.offset_of(position));
        let mut open: Vec<usize> = (0..usages.len()).collect();
        open.retain(|&index| matches!(self.choices[index][..], [_, .., Some(_)]));
        // An error points at a function's name or an operator, so what follows it is the likelier cause.
        let distance = |usage: &&Usage| usage.start.abs_diff(offset) * if usage.start < offset { 4 } else { 1 };
        let untried = open.iter().map(|&index| &usages[index]).filter(|usage| !self.tried.contains(&usage.family));
        let Some(nearest) = untried.min_by_key(distance).filter(|_| self.tried.len() < MAX_VAIN_TRIES) else {
            return false;
        };
        self.tried.insert(nearest.family);
        for index in open.into_iter().filter(|&index| usages[index].family == nearest.family) {
            self.taken.push((index, self.choices[index].pop().flatten()));
        }
        true
    }
}

/// 0 if the error has none.
pub(super) fn position(error: &Error) -> usize {
    error.fields.get("position").and_then(|position| position.as_u64()).unwrap_or(0) as usize
}

fn is_operand(usage: &Usage) -> bool {
    usage.role == Role::Operand
}

/// The first to try comes last.
fn choices(param: &Param, usage: &Usage) -> Vec<Option<Type>> {
    if param.declared.is_some() {
        return vec![param.declared.clone()];
    }
    if usage.role == Role::AnyType {
        return vec![Some(param.natural_type())];
    }
    let Some(literal) = param.literal_type() else { return vec![None] };
    let mut choices = vec![None];
    // Without this step, the 1.0 in `substring(s from ?)` would become a pattern.
    if literal == Type::NUMERIC && param.fits(&Type::INT4) {
        choices.push(Some(Type::INT4));
    }
    choices.push(Some(literal));
    // A cast tells whether a JSON array stands for an SQL array or for JSON.
    if usage.role == Role::ColumnValue || (usage.role == Role::Cast && param.is_array()) {
        choices.push(None);
    }
    choices
}
