//! What an author does before a pack is signed for others: try it.
//!
//! [`trial`] runs an author's cases, and [`explore`] serves unpinned packs to a model. Both work in a [`throwaway`] folder.

mod explore;
mod throwaway;
mod trial;

pub(crate) use self::explore::{Exploration, Used, explored};
pub(crate) use self::trial::{Ran, Trial};
