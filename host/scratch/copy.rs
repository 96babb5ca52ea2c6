//! A throwaway copy of a folder, without what a mount of it would hide. A mount of the copy masks what this one would.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use cap_std::fs::MetadataExt;

use super::protect::{Ruling, secrets};
use super::{Git, Guard, Judge, Mount, Protection, Writes};
use crate::contract::limits::{MAX_COPIED_BYTES, MAX_COPIED_FILES, MAX_PUBLIC_KEY_FILE_BYTES, Unit};
use crate::contract::{Code, Error, IoContext, Result};
use crate::os::names::on_disk;
use crate::os::{files, real};

/// Copies files and folders into a folder that exists. `from` is free of symlinks, and none within it is followed.
pub(crate) fn copy_visible(from: &Path, to: &Path, protection: &Arc<Protection>) -> Result<()> {
    let too_large = || {
        let size = Unit::Bytes.show(MAX_COPIED_BYTES);
        let message = format!("a throwaway copy may hold {MAX_COPIED_FILES} files and {size}: name a smaller folder");
        Error::usage(Code::TooLarge, message).about(from.display())
    };
    let root = real::open_root(from).cannot("open", from)?;
    let mount = Mount {
        name: "seed".parse()?,
        root: from.into(),
        within: String::new(),
        of_other_runs: Vec::new(),
        writes: Writes::Denied,
        git: Git::ReadOnly,
        sealed: protection.sealed_within(from),
    };
    let judge = Judge::new(protection, &mount.into());
    let (mut pending, mut files, mut bytes) = (vec![(String::new(), Ruling::default())], 0, 0);
    while let Some((inner, above)) = pending.pop() {
        let opened = root.try_clone().and_then(|root| real::descend(root, inner.split_terminator('/')));
        let folder = opened.cannot("open", from.join(&inner))?;
        for entry in folder.entries().cannot("read", from.join(&inner))? {
            let name = real::name_of(&entry.cannot("read", from.join(&inner))?);
            let path = format!("{inner}{name}");
            let Some(found) = real::look(&folder, &name).cannot("read", from.join(&path))? else { continue };
            // What is read-only belongs to git or to an agent, and is large or private.
            let ruling = judge.rule(&path, &above);
            if ruling.guard >= Guard::ReadOnly || protection.seals_inode(found.ino(), found.dev()) {
                continue;
            }
            (files, bytes) = (files + 1, bytes + if found.is_file() { found.len() } else { 0 });
            if files > MAX_COPIED_FILES || bytes > MAX_COPIED_BYTES {
                return Err(too_large());
            }
            if found.is_dir() {
                fs::create_dir_all(to.join(on_disk(&path))).cannot("create", to.join(&path))?;
                pending.push((format!("{path}/"), ruling));
            } else if found.is_file() {
                let source = real::open_file(&folder, &name).map(|file| file.take(found.len()));
                source
                    .and_then(|source| copy_file(source, &to.join(on_disk(&path)), protection, &ruling))
                    .cannot("copy", from.join(&path))?;
            }
        }
    }
    Ok(())
}

fn copy_file(mut source: impl Read, to: &Path, protection: &Protection, ruling: &Ruling) -> io::Result<()> {
    let mut start = Vec::new();
    let length = source.by_ref().take(MAX_PUBLIC_KEY_FILE_BYTES + 1).read_to_end(&mut start)? as u64;
    let is_key = protection.guards_private_keys && !ruling.is_allowed && files::is_private_key(&start);
    if is_key || (ruling.key_by.is_some() && !secrets::is_public(&start, length <= MAX_PUBLIC_KEY_FILE_BYTES)) {
        return Ok(());
    }
    io::copy(&mut start.chain(source), &mut File::create(to)?).map(drop)
}
