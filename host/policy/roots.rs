//! `trust-roots/NAME.toml`: one publisher's key, and the pack names that it may sign.

use std::io;
use std::path::{Path, PathBuf};

use globset::Glob;
use serde::{Deserialize, Serialize};

use super::Folder;
use crate::contract::limits::MAX_KEY_FILE_BYTES;
use crate::contract::{Code, Error, IoContext, Label, Result, toml_file};
use crate::os::files::{self, Readers};
use crate::pack::{PublicKey, TrustRoot};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    version: u32,
    key: PublicKey,
    packs: Vec<String>,
}

pub(crate) fn path(folder: &Folder, name: &Label) -> PathBuf {
    folder.trust_roots().join(format!("{name}.toml"))
}

/// Every root's file, in order. Other files may lie beside them.
pub(crate) fn paths(folder: &Folder) -> Result<Vec<PathBuf>> {
    let entries = match folder.trust_roots().read_dir() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.and_then(Iterator::collect::<io::Result<Vec<_>>>).cannot("read", folder.trust_roots())?,
    };
    let is_root = |name: &str| name.ends_with(".toml") && !name.starts_with('.');
    let mut paths: Vec<_> = entries
        .iter()
        .filter(|entry| is_root(&entry.file_name().to_string_lossy()))
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    Ok(paths)
}

pub(crate) fn read(path: &Path) -> Result<TrustRoot> {
    let source = files::read_text(path, MAX_KEY_FILE_BYTES)?;
    let parse = || {
        let Stored { key, packs, .. } = toml_file::parse_versioned(&source, VERSION)?;
        Ok(TrustRoot {
            name: path.file_stem().unwrap_or_default().to_string_lossy().parse()?,
            key,
            packs: scope(&packs)?,
        })
    };
    parse().map_err(|error: Error| error.about(path.display()))
}

pub(crate) fn scope(patterns: &[String]) -> Result<Vec<Glob>> {
    let glob = |pattern: &String| {
        let could_match = !pattern.is_empty() && !pattern.contains(|c: char| c.is_uppercase() || " _/.".contains(c));
        Glob::new(pattern).ok().filter(|_| could_match).ok_or_else(|| {
            Error::usage(
                Code::BadScope,
                format!("`{pattern}` is not a pattern of pack names: write one such as `notes` or `acme*`"),
            )
        })
    };
    patterns.iter().map(glob).collect()
}

pub(crate) fn write(folder: &Folder, root: &TrustRoot) -> Result<()> {
    let path = path(folder, &root.name);
    let stored = Stored {
        version: VERSION,
        key: root.key,
        packs: root.packs.iter().map(|glob| glob.glob().to_owned()).collect(),
    };
    let body = toml::to_string(&stored).map_err(io::Error::other).cannot("write", &path)?;
    std::fs::create_dir_all(folder.trust_roots()).cannot("create", folder.trust_roots())?;
    files::write(&path, format!("# {}\n{body}", root.key.fingerprint()).as_bytes(), Readers::Anyone)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_example_in_the_repository_is_a_valid_root() {
        let root = super::read(concat!(env!("CARGO_MANIFEST_DIR"), "/trust-roots/example.toml").as_ref()).unwrap();
        assert!(root.covers(&"example2".parse().unwrap()) && !root.covers(&"files".parse().unwrap()));
    }
}
