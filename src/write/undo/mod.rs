//! Keeps the rows that writes changed, and puts them back.

mod draft;
mod history;
pub mod image;
pub mod pairing;
mod restore;
mod store;

pub(super) use draft::UndoDraft;
pub use history::{History, KeptWrite};
pub use restore::RestoreStep;
pub(super) use restore::{RestoreState, conflict};
pub(super) use store::Side;
