//! Deciding on a whole run: landing or dropping all that waits, and taking back all that has landed.
//!
//! Each stacks the calls' changes into one, and fits that to the real files. [`approve`] and [`undo`] work out what
//! they would do before they do it, so [`view`] can show a person the same. [`batch`] lands the result as one call's
//! changes land, and [`obstacle`] says what stands in the way.

mod approve;
mod batch;
mod obstacle;
mod undo;
mod view;

pub(crate) use self::undo::{Attempt, HowToUndo, Span};
pub use self::view::RunReview;
#[cfg(feature = "cli")]
pub(crate) use self::view::{ChangedFile, Stack};
pub(crate) use self::view::{RunView, view};
