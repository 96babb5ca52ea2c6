//! A WebAssembly component host that sandboxes the tools an agent loads.
//!
//! A [`Host`] serves the packs that one operator's folder pins. Each call runs in a fresh instance with only that
//! tool's grants, on a scratch snapshot of its mounts, and goes on record.
//!
//! ```
//! use serde_json::json;
//! use toolpen::{Host, Outcome};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let temporary = tempfile::tempdir()?;
//! # let (folder, project) = (temporary.path().join("ops"), temporary.path().join("project"));
//! # std::fs::create_dir(&project)?;
//! std::fs::write(project.join("notes.txt"), "buy milk\n")?;
//!
//! // An operator usually prepares the folder with `toolpen init` and `toolpen pin`, and you call `Host::open`.
//! let host = Host::options().create(true).state(folder.join("state")).open(&folder).await?;
//! host.pin_sample("files", &project).await?;
//!
//! // Give the model the tools, and give it each call's text.
//! assert!(host.tools().await?.iter().any(|tool| tool.name() == "files_search"));
//! let found = host.call("files_search", json!({"pattern": "milk"})).await?;
//! assert!(found.text().contains("buy milk"));
//!
//! // By default, a change waits for a person.
//! let edit = host.call("files_edit", json!({"path": "notes.txt", "old_text": "milk", "new_text": "tea"})).await?;
//! assert_eq!(edit.outcome(), Outcome::Staged);
//! assert!(edit.diff().unwrap().contains("+buy tea"));
//!
//! host.approve(edit.id()).await?;
//! assert_eq!(std::fs::read_to_string(project.join("notes.txt"))?, "buy tea\n");
//! host.undo(edit.id()).await?;
//! assert_eq!(std::fs::read_to_string(project.join("notes.txt"))?, "buy milk\n");
//! # Ok(())
//! # }
//! ```
//!
//! The default feature `cli` builds the `toolpen` binary and its MCP server. A library user can turn it off,
//! and then ask for `postgres` to join a fleet, or for `upstream` to call pinned MCP servers.

#[cfg(not(unix))]
compile_error!("toolpen needs a Unix system, and is tested on Linux x86-64 alone. On Windows, build it under WSL 2.");

// Each module uses only those above it.
mod contract;

#[cfg(test)]
mod fuzz;

mod os;

mod net;

mod review;

mod pack;

mod registry;

#[cfg_attr(not(all(target_os = "linux", feature = "upstream")), allow(dead_code, reason = "FUSE uses a part of it"))]
mod scratch;

mod sandbox;

#[cfg_attr(not(all(target_os = "linux", feature = "upstream")), allow(dead_code, reason = "the cell uses most of it"))]
mod confine;

mod ledger;

mod landing;

mod policy;

#[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "the fronts and the client call most of it"))]
mod upstream;

mod runtime;

#[cfg(feature = "cli")]
mod mcp;

#[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "the fronts call most of it"))]
mod operator;

#[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "the fronts call most of it"))]
mod records;

#[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "the fronts call most of it"))]
mod author;

mod api;

#[cfg(feature = "cli")]
mod console;

#[cfg(feature = "cli")]
mod cli;

pub use api::{Folders, Host, Options};
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::main;
pub use contract::{Class, Effect, Error, ErrorKind, Outcome, Standing};
pub use operator::run::RunReview;
pub use review::render::Shape;
pub use runtime::session::{Approval, Call, Skill, Tool};

/// Compiles the program of the developer's path.
#[cfg(doctest)]
#[doc = include_str!("../docs/for-developers.md")]
struct DevelopersPath;
