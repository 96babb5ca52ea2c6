//! The signed file: building it, signing it and verifying it.
//!
//! A pack is a component whose last `section` holds a `manifest` in a signed `envelope`. Read those, and then `verify`,
//! the only way to a [`VerifiedPack`]. The rest serves authors: `build` reads a `recipe` (`pack.toml`), derives schemas
//! from WIT (`world`, `schema`, `narrow`) and adds `skills`. `toolchain` compiles the component, `adapt` converts a
//! preview 1 module, and `cases` and `advice` judge the result.

mod adapt;
pub(crate) mod advice;
mod build;
pub(crate) mod cases;
mod envelope;
#[cfg(test)]
mod fuzz;
mod keys;
mod manifest;
mod narrow;
mod recipe;
pub(crate) mod samples;
mod schema;
mod section;
mod skills;
mod toolchain;
mod verify;
mod world;

pub(crate) use build::{Draft, is_recipe};
pub(crate) use keys::{KEY_VARIABLE, KeyText, PublicKey, SigningKey};
pub(crate) use manifest::{Manifest, ToolManifest};
pub(crate) use recipe::{FILE_NAME as RECIPE_FILE, path as recipe_path};
pub(crate) use skills::read as read_skill;
pub(crate) use toolchain::build_component;
pub(crate) use verify::{Signed, TrustRoot, VerifiedPack, check_digest, read};
