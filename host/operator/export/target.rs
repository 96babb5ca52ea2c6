//! The folder that skills are exported to. No symlink within it is followed.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, OpenOptions};

use crate::contract::limits::{MAX_SKILL_BYTES, MAX_TEXT_FILE_BYTES};
use crate::contract::{Digest, IoContext, Result};
use crate::os::files::{self, TEMPORARY_PREFIX};
use crate::os::sync;
use crate::os::{random_bytes, real};

pub(super) struct Target {
    pub(super) path: PathBuf,
    root: Dir,
    /// Locked, so that two exports take turns.
    _alone: File,
}

pub(super) enum Found {
    Nothing,
    File(Digest),
    Folder,
    /// A file stands where one of its folders should.
    UnderFile,
    /// A symlink on the way, or anything else that an export would not have written.
    Other,
}

impl Target {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let path = fs::create_dir_all(path).and_then(|()| path.canonicalize()).cannot("create", path)?;
        let alone = File::open(&path).and_then(|folder| folder.lock().map(|()| folder)).cannot("lock", &path)?;
        Ok(Self { root: real::open_root(&path).cannot("open", &path)?, _alone: alone, path })
    }

    /// Whether nothing has this name, or an empty folder does.
    pub(super) fn is_vacant(&self, name: &str) -> Result<bool> {
        let entries = self.root.open_dir_nofollow(name).and_then(|folder| folder.entries());
        let found = real::look(&self.root, name).cannot("read", self.path.join(name))?;
        Ok(found.is_none() || entries.is_ok_and(|mut entries| entries.next().is_none()))
    }

    pub(super) fn look(&self, folder: &str, path: &str) -> Result<Found> {
        let path = format!("{folder}/{path}");
        let look = || {
            let (folder, name) = self.enter(&path, false)?;
            Ok(match real::look(&folder, name)? {
                Some(found) if found.is_file() && found.len() <= MAX_SKILL_BYTES => {
                    let mut bytes = Vec::new();
                    io::copy(&mut io::Read::take(real::open_file(&folder, name)?, MAX_SKILL_BYTES), &mut bytes)?;
                    Found::File(Digest::of(bytes))
                }
                Some(found) if found.is_dir() => Found::Folder,
                Some(_) => Found::Other,
                None => Found::Nothing,
            })
        };
        match look() {
            Err::<_, io::Error>(error) if error.kind() == io::ErrorKind::NotFound => Ok(Found::Nothing),
            Err(error) if error.kind() == io::ErrorKind::NotADirectory => Ok(Found::UnderFile),
            Err(error) if error.kind() == io::ErrorKind::Unsupported => Ok(Found::Other),
            found => found.cannot("read", self.path.join(&path)),
        }
    }

    /// Whether removing these paths would leave nothing of a folder.
    pub(super) fn holds_only(&self, folder: &str, path: &str, files: &[&String]) -> bool {
        let inner = format!("{folder}/{path}/.");
        let Ok(entries) = self.enter(&inner, false).and_then(|(folder, _)| folder.entries()) else { return false };
        let paths: Vec<String> =
            entries.flatten().map(|entry| format!("{path}/{}", entry.file_name().display())).collect();
        let leads_to_one = |path: &str| files.iter().any(|file| Path::new(file).starts_with(path));
        let goes =
            |path: &String| files.contains(&path) || (leads_to_one(path) && self.holds_only(folder, path, files));
        !paths.is_empty() && paths.iter().all(goes)
    }

    /// A file at the top, if it is there.
    pub(super) fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let path = self.path.join(name);
        match real::open_file(&self.root, name) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            file => files::read_stream(file.cannot("read", &path)?, 0, &path, MAX_TEXT_FILE_BYTES).map(Some),
        }
    }

    /// In one step, so that an agent never reads half a file. Unless it `replaces` one, the name must be free.
    pub(super) fn write(&self, path: &str, bytes: &[u8], replaces: bool) -> Result<()> {
        let temporary = format!("{TEMPORARY_PREFIX}{}", hex::encode(random_bytes::<6>()?));
        let write = || {
            let (folder, name) = self.enter(path, true)?;
            if !replaces && real::look(&folder, name)?.is_some() {
                return Err(io::ErrorKind::AlreadyExists.into());
            }
            let mut file = folder.open_with(&temporary, OpenOptions::new().write(true).create_new(true))?;
            let written = file.write_all(bytes).map(|()| file.into_std()).and_then(|file| sync::all(&file));
            written.and_then(|()| folder.rename(&temporary, &folder, name)).inspect_err(|_| {
                let _ = folder.remove_file(&temporary);
            })
        };
        write().cannot("write", self.path.join(path))
    }

    /// Removes a file, and the folders that this leaves empty.
    pub(super) fn remove(&self, path: &str) -> Result<()> {
        self.enter(path, false)
            .and_then(|(folder, name)| folder.remove_file(name))
            .cannot("remove", self.path.join(path))?;
        let mut folders = path.rmatch_indices('/').map(|(at, _)| &path[..at]);
        let _ = folders.try_for_each(|path| self.enter(path, false).and_then(|(folder, name)| folder.remove_dir(name)));
        Ok(())
    }

    /// The folder that holds a path, and its last name.
    fn enter<'a>(&self, path: &'a str, creates: bool) -> io::Result<(Dir, &'a str)> {
        let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
        let step = |folder: Dir, name: &str| {
            match real::look(&folder, name)? {
                None if creates => folder.create_dir(name)?,
                Some(found) if found.is_file() => return Err(io::ErrorKind::NotADirectory.into()),
                Some(found) if !found.is_dir() => return Err(io::ErrorKind::Unsupported.into()),
                _ => {}
            }
            folder.open_dir_nofollow(name)
        };
        Ok((folders.split_terminator('/').try_fold(self.root.try_clone()?, step)?, name))
    }
}
