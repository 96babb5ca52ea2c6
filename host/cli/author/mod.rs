//! The commands of an author: starting, testing, signing and publishing a pack.

pub(super) mod distribution;
pub(super) mod lint;
pub(super) mod packing;
pub(super) mod scaffold;
pub(super) mod testing;
