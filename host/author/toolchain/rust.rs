//! Building with Cargo, for `wasm32-wasip2`.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::Deserialize;

use super::Site;
use super::program::{self, Program};
use crate::contract::limits::MAX_TEXT_FILE_BYTES;
use crate::contract::{Code, Error, IoContext, Result};
use crate::os::files;
use crate::pack::recipe::RustBuild;

const TARGET: &str = "wasm32-wasip2";
const INSTALL: &str = "install Rust from https://rustup.rs, then run `rustup target add wasm32-wasip2`";

/// What Cargo reports of each thing that it built.
#[derive(Deserialize)]
struct Artifact {
    manifest_path: PathBuf,
    filenames: Vec<PathBuf>,
    executable: Option<PathBuf>,
}

pub(super) fn build(options: &RustBuild, site: &Site) -> Result<PathBuf> {
    let manifest = site.source(options.source.as_deref(), "Cargo.toml")?;
    let manifest = manifest.canonicalize().cannot("open", &manifest)?;
    let mut cargo = Program::find("cargo", site, INSTALL)?;
    let sysroot = sysroot(site)?;
    if !sysroot.join("lib/rustlib").join(TARGET).is_dir() {
        return Err(program::missing(&format!("Rust's {TARGET} target"), &format!("run `rustup target add {TARGET}`")));
    }

    let command = &mut cargo.command;
    command.args(["build", "--release", "--target", TARGET, "--message-format", "json-render-diagnostics"]);
    command.arg("--manifest-path").arg(&manifest);
    // A relative `CARGO_TARGET_DIR` is meant from where toolpen runs, and Cargo runs elsewhere.
    let target_folder = folder_in("CARGO_TARGET_DIR");
    command.envs(target_folder.iter().map(|folder| ("CARGO_TARGET_DIR", folder)));
    // Panic messages hold source paths. The last mapping that matches wins.
    let local = [
        (folder_in("HOME"), "/home"),
        (folder_in("CARGO_HOME").or_else(|| Some(folder_in("HOME")?.join(".cargo"))), "/cargo"),
        (Some(sysroot), "/rust"),
        (Some(site.folder.clone()), "."),
        (target_folder, "target"),
    ];
    let remaps =
        local.iter().filter_map(|(from, to)| Some(format!("--remap-path-prefix={}={to}", from.as_ref()?.display())));
    add_rustflags(command, remaps.collect());

    let report = site.temp_path("cargo.jsonl");
    cargo.run(Some(&report))?;
    component(&files::read_text(&report, MAX_TEXT_FILE_BYTES)?, &manifest)
}

/// Asks rustc for its sysroot, in the author's folder, where a `rust-toolchain.toml` may choose another Rust.
fn sysroot(site: &Site) -> Result<PathBuf> {
    let mut rustc = Program::find("rustc", site, INSTALL)?;
    let output =
        rustc.command.args(["--print", "sysroot"]).stderr(Stdio::piped()).output().cannot("run", &rustc.path)?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(Error::environment(Code::NoToolchain, format!("rustc does not run: {INSTALL}\n{}", said.trim())));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').into())
}

fn folder_in(variable: &str) -> Option<PathBuf> {
    std::path::absolute(env::var_os(variable)?).ok()
}

/// Cargo reads flags from the first place that has any, so ours join the author's there.
fn add_rustflags(cargo: &mut Command, ours: Vec<String>) {
    let theirs: Vec<String> = match (env::var("CARGO_ENCODED_RUSTFLAGS"), env::var("RUSTFLAGS")) {
        (Ok(encoded), _) => encoded.split_terminator('\x1f').map(Into::into).collect(),
        (_, Ok(spaced)) => spaced.split_whitespace().map(Into::into).collect(),
        _ => {
            cargo
                .arg("--config")
                .arg(format!("target.'cfg(target_os = \"wasi\")'.rustflags = {}", toml::Value::from(ours)));
            return;
        }
    };
    cargo.env("CARGO_ENCODED_RUSTFLAGS", [theirs, ours].concat().join("\x1f"));
}

/// The crate's `cdylib`, or else its one binary.
fn component(report: &str, manifest: &Path) -> Result<PathBuf> {
    let (mut libraries, mut binaries) = (Vec::new(), Vec::new());
    let artifacts = report.lines().filter_map(|line| serde_json::from_str::<Artifact>(line).ok());
    for artifact in artifacts.filter(|artifact| artifact.manifest_path == manifest) {
        let kind = if artifact.executable.is_some() { &mut binaries } else { &mut libraries };
        kind.extend(artifact.filenames.into_iter().filter(|file| file.extension().is_some_and(|end| end == "wasm")));
    }
    match (libraries.as_slice(), binaries.as_slice()) {
        ([only], _) | ([], [only]) => Ok(only.clone()),
        _ => Err(Error::usage(
            Code::NoComponent,
            "it must build one component: give it a [lib] with `crate-type = [\"cdylib\"]`, or exactly one binary",
        )
        .about(manifest.display())),
    }
}
