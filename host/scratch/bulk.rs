//! Listing a folder, and reading many files, in one step. A guest that searches a tree would otherwise cross into the host
//! several times for each name.

use std::sync::Arc;

use super::tree::Found;
use super::{Fault, Handle, Kind, OpenHow, Result, Scratch};
use crate::contract::limits::{MAX_BULK_BYTES, MAX_BULK_FILES};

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
        let (mut files, mut room, mut folder) = (Vec::new(), MAX_BULK_BYTES, None);
        for path in paths.iter().take(MAX_BULK_FILES) {
            let (parent, name) = path.rsplit_once('/').unwrap_or_default();
            if !matches!(folder, Some((known, _)) if known == parent) {
                folder = unless_fatal(self.resolve_absolute(parent))?.map(|target| (parent, target.found));
            }
            if let Some((_, Found::Node(folder))) = folder {
                self.tree.fetched = self.tree.fetch(folder, name, MAX_BULK_BYTES);
            }
            let read = self.read_whole(path);
            self.tree.fetched = None;
            let file = unless_fatal(read)?.flatten();
            room = room.saturating_sub(file.as_ref().map_or(0, |bytes| bytes.len() as u64));
            files.push(file);
            if room == 0 {
                break;
            }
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

/// None for an error that the guest could handle.
fn unless_fatal<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Fault::Guest(_)) => Ok(None),
        result => result.map(Some),
    }
}
