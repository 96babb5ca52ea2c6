//! What an author does before a pack is signed for others: start it, build it and try it.
//!
//! [`mod@scaffold`] writes a new pack, and [`toolchain`] builds its component. A [`trial`] runs the author's [`cases`],
//! whose requests get recorded [`replies`] and on which [`advice`] comments. [`explore`] serves unpinned packs to a
//! model. A trial and an exploration both work in a [`throwaway`] folder.
//!
//! [`python`] gets what a pack's scripts need, and [`local`] makes the packs that have no author.

pub(crate) mod advice;
pub(crate) mod cases;
mod explore;
pub(crate) mod local;
mod python;
mod replies;
mod scaffold;
mod throwaway;
mod toolchain;
mod trial;

#[cfg(feature = "cli")]
pub(crate) use self::{
    explore::{Exploration, Used, explored},
    python::read_draft,
    scaffold::{Lang, Scaffold, scaffold},
    toolchain::{build_component, check_python_toolchain},
    trial::{Ran, Trial},
};
