//! Reads views' and generated columns' expressions in the form that the server stores. Printing them as SQL would take
//! locks on tables that the statement does not read.

use super::members::ends_in_credential;
use crate::db::{TouchedColumn, TouchedRelation};

/// Whether the column is generated from a masked one, or from a JSON member with a credential's name.
pub(super) fn is_made_from_secret(
    table: &TouchedRelation,
    column: &TouchedColumn,
    is_masked: impl Fn(&str) -> bool,
) -> bool {
    let Some(formula) = &column.formula else { return false };
    let may_pick = column.is_text_like() && names_credential(formula);
    // `IS NULL` shows no value.
    let formula = formula.replace("{NULLTEST :arg {VAR :varno 1 :varattno ", "");
    let numbers: Vec<i16> =
        formula.split(":varattno ").skip(1).filter_map(|rest| rest.split(' ').next()?.parse().ok()).collect();
    let mut inputs = table.columns.iter().filter(|input| numbers.contains(&input.number));
    inputs.any(|input| is_masked(&input.name) || may_pick && input.may_have_members())
}

/// Rules out most views. Only its SQL tells whether the name is that of a member.
pub(super) fn may_pick_credential(view: &TouchedRelation) -> bool {
    view.constants.as_deref().is_some_and(names_credential)
}

/// A constant is a `[` and its bytes in decimal. Four give its length, and control bytes part the steps of a path.
fn names_credential(stored: &str) -> bool {
    stored.split('[').skip(1).any(|constant| {
        let bytes = constant.split_whitespace().skip(4).map_while(|byte| byte.parse::<i16>().ok());
        let text: String = bytes.map(|byte| char::from(byte as u8)).collect();
        text.split(char::is_control).any(ends_in_credential)
    })
}
