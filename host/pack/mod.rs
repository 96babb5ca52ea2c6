//! The signed file: building it, signing it and verifying it.
//!
//! A pack is a component whose last `section` holds a `manifest` in a signed `envelope`. Read those, and then `verify`,
//! the only way to a [`VerifiedPack`]. The rest serves authors: `build` reads a `recipe` (`pack.toml`), derives schemas
//! from WIT (`world`, `schema`, `narrow`) and adds `skills`. `adapt` converts a preview 1 module.

mod adapt;
mod build;
mod envelope;
#[cfg(test)]
mod fuzz;
#[cfg(feature = "cli")]
mod key_file;
mod keys;
mod manifest;
mod narrow;
pub(crate) mod recipe;
pub(crate) mod samples;
mod schema;
mod section;
mod skills;
mod verify;
mod world;

pub(crate) use build::{Draft, is_recipe};
#[cfg(feature = "cli")]
pub(crate) use key_file::KeyText;
pub(crate) use keys::{KEY_VARIABLE, PublicKey, SigningKey};
pub(crate) use manifest::{Manifest, ToolManifest};
#[cfg(feature = "cli")]
pub(crate) use skills::read as read_skill;
pub(crate) use verify::{Signed, TrustRoot, VerifiedPack, check_digest, read};
