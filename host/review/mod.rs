//! Pure judgments and renderings: what changed, what the model reads, and what a person is shown.
//!
//! The parts stand alone. `diff` classes the changes between two versions. `render` makes the listing that the model
//! reads, and `filter` searches it for hostile wording. `monitor` judges a call by its run's earlier calls; it and the
//! filter read text through `unveil`. `patch`, `grants`, `skill` and `usage` put things into words for a person.
//! `merge` joins two edits of a file.

pub(crate) mod diff;
pub(crate) mod filter;
pub(crate) mod grants;
pub(crate) mod merge;
pub(crate) mod monitor;
pub(crate) mod patch;
pub(crate) mod render;
pub(crate) mod skill;
mod unveil;
pub(crate) mod usage;

#[cfg(feature = "cli")]
pub(crate) use unveil::is_invisible;
