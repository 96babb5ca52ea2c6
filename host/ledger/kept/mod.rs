//! What is kept in files beside the database: each call's changes as a [`bundle`], and the arguments of [`held`] calls.
//! [`retention`] says when they go.

pub(super) mod bundle;
mod held;
pub(super) mod retention;
