//! The signed file: building it, signing it and verifying it.
//!
//! A pack is a component whose last `section` holds a `manifest` in a signed `envelope`. The sections before that are
//! its parts: an interpreter, and an `archive` for each skill and Python package. Read those, and then `verify`, the
//! only way to a [`VerifiedPack`]. `file` reads and writes one on disk.
//!
//! The rest serves authors. `build` reads a `recipe` (`pack.toml`) into a `draft`, with schemas from WIT (`world`,
//! `schema`, `narrow`), `skills`, and the `builtin` tools that serve those. `adapt` converts a preview 1 module.

mod adapt;
pub(crate) mod archive;
mod build;
mod builtin;
mod draft;
mod envelope;
mod file;
#[cfg(test)]
mod fuzz;
#[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "only that feature reads an author's key"))]
mod key_file;
mod keys;
mod manifest;
mod narrow;
pub(crate) mod recipe;
pub(crate) mod samples;
mod schema;
mod section;
pub(crate) mod skills;
mod verify;
mod world;

pub(crate) use self::builtin::with_native_scripts;
pub(crate) use build::{is_recipe, read_recipe};
pub(crate) use draft::{Draft, Scripts};
pub(crate) use file::{read, remove_unused_parts, write_shared};
#[cfg(feature = "cli")]
pub(crate) use key_file::KeyText;
pub(crate) use keys::{KEY_VARIABLE, PublicKey, SigningKey};
pub(crate) use manifest::{Manifest, Parts, ToolManifest};
pub(crate) use verify::{Signed, TrustRoot, VerifiedCode, VerifiedPack, check_digest};
