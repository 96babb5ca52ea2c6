//! Listing a folder, and reading many files, in one step. A guest that searches a tree would otherwise cross into the host
//! several times for each name.
//!
//! A step answers for the first few of the files that it is asked for. While the guest works on those, a thread fetches the
//! next few.

use std::sync::Arc;
use std::thread::{self, JoinHandle};

use super::tree::{Fetchable, Fetched, Found};
use super::{Fault, Handle, Kind, OpenHow, Protection, Result, Scratch};
use crate::contract::limits::{MAX_BULK_BYTES, MAX_BULK_FILES, MAX_BULK_FOLDERS};

/// With fewer files than this to come, a thread costs more than it saves.
const FEWEST_AHEAD: usize = 16;

/// The paths that a step has left unanswered, and the thread that fetches the first few of them.
pub(super) struct Ahead(Vec<String>, JoinHandle<Vec<Option<Fetched>>>);

impl Scratch {
    /// The visible names in a folder, which is given by its absolute path.
    pub(crate) fn list_folder(&mut self, path: &str) -> Result<Vec<(Arc<str>, Kind)>> {
        let folder = self.open_absolute(path, OpenHow { folder: true, ..OpenHow::default() })?;
        self.start_listing(folder)?;
        let next = |(name, _): &(Arc<str>, Kind)| self.next_name(folder, Some(name));
        Ok(std::iter::successors(self.next_name(folder, None), next).collect())
    }

    /// Reads the first few of these files whole, and at least one. Each is None that is too large, or cannot be read.
    pub(crate) fn read_files(&mut self, paths: &[String]) -> Result<Vec<Option<Vec<u8>>>> {
        // Waiting even for what is no longer wanted leaves a call with one such thread at most.
        let ahead = self
            .ahead
            .take()
            .and_then(|Ahead(wanted, thread)| thread.join().ok().filter(|_| paths.starts_with(&wanted)));
        let fetched = match ahead {
            Some(fetched) => fetched,
            None => fetch(&self.fetchable(paths)?, &self.tree.protection),
        };
        self.ahead = self.fetch_ahead(&paths[fetched.len()..])?;

        let (mut files, mut room) = (Vec::new(), MAX_BULK_BYTES);
        for (path, fetched) in paths.iter().zip(fetched) {
            if room == 0 && fetched.is_none() {
                break;
            }
            self.tree.fetched = fetched;
            let read = self.read_whole(path);
            self.tree.fetched = None;
            let file = unless_fatal(read)?.flatten();
            room = room.saturating_sub(file.as_ref().map_or(0, |bytes| bytes.len() as u64));
            files.push(file);
        }
        Ok(files)
    }

    fn fetch_ahead(&mut self, paths: &[String]) -> Result<Option<Ahead>> {
        if paths.len() < FEWEST_AHEAD {
            return Ok(None);
        }
        let (files, protection) = (self.fetchable(paths)?, self.tree.protection.clone());
        let wanted = paths[..files.len()].to_vec();
        let thread = thread::Builder::new().name("toolpen-fetch".into()).spawn(move || fetch(&files, &protection));
        Ok(thread.ok().map(|thread| Ahead(wanted, thread)))
    }

    /// For each of as many paths as one step takes, its file, if that may be fetched.
    fn fetchable(&mut self, paths: &[String]) -> Result<Vec<Option<Fetchable>>> {
        let (mut files, mut folder, mut folders) = (Vec::new(), None, 0);
        for path in paths.iter().take(MAX_BULK_FILES) {
            let (parent, name) = path.rsplit_once('/').unwrap_or_default();
            if folder.is_none_or(|(known, _)| known != parent) {
                if folders == MAX_BULK_FOLDERS {
                    break;
                }
                let found = unless_fatal(self.resolve_absolute(parent))?.map(|target| target.found);
                let node = if let Some(Found::Node(node)) = found { Some(node) } else { None };
                (folder, folders) = (Some((parent, node)), folders + 1);
            }
            files.push(folder.and_then(|(_, node)| self.tree.fetchable(node?, name)));
        }
        Ok(files)
    }

    fn read_whole(&mut self, path: &str) -> Result<Option<Vec<u8>>> {
        let file = self.open_absolute(path, OpenHow::default())?;
        let size = Some(self.stat(file).size).filter(|size| *size <= MAX_BULK_BYTES);
        size.map(|size| self.read(file, 0, size as usize)).transpose()
    }

    fn open_absolute(&mut self, path: &str, how: OpenHow) -> Result<Handle> {
        let (root, rest) = self.root_of(path)?;
        self.open(root, rest, how)
    }
}

/// Fetches the first few files, and at least one.
fn fetch(files: &[Option<Fetchable>], protection: &Protection) -> Vec<Option<Fetched>> {
    let mut bytes = 0;
    let next = |file: &Option<Fetchable>| {
        let fetched = (bytes < MAX_BULK_BYTES).then(|| file.as_ref()?.fetch(protection, MAX_BULK_BYTES))?;
        bytes += fetched.as_ref().map_or(0, |fetched| fetched.bytes.len() as u64);
        Some(fetched)
    };
    files.iter().map_while(next).collect()
}

/// None for an error that the guest could handle.
fn unless_fatal<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Fault::Guest(_)) => Ok(None),
        result => result.map(Some),
    }
}
