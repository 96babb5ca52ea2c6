//! What is kept in files beside the database: each call's changes as a [`bundle`], the arguments of [`held`] calls,
//! and a [`reminder`] of each call that a model waits for. [`retention`] says when they go, and [`runs`] which of them
//! make up a run's changes.

pub(super) mod bundle;
mod held;
pub(super) mod reminder;
pub(super) mod retention;
pub(super) mod runs;
