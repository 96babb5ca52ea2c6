//! For tests of the scratch layer and of landing: a call on a real folder, and a twin folder to compare it with.

mod disk;
mod generate;
mod pair;

use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;

pub(crate) use self::disk::{Item, Site, Snapshot, file, folder, link, snapshot, tree, walk};
pub(crate) use self::generate::{Case, check_cases, is_thorough};
pub(crate) use self::pair::Pair;
use super::layer::Overlay;
use super::{Git, Handle, Mount, OpenHow, Protection, Result, Scratch, Writes};
use crate::contract::{Limits, Trace};

/// A scratch layer over one mount, `/work`, with paths taken from its root.
pub(crate) struct Call {
    pub(crate) scratch: Scratch,
    pub(crate) root: Handle,
    pub(crate) trace: Arc<Mutex<Trace>>,
}

impl Call {
    pub(crate) fn new(site: &Site) -> Self {
        Self::with(site, Writes::Allowed, Protection::default(), Limits::default())
    }

    pub(crate) fn with(site: &Site, writes: Writes, protection: Protection, limits: Limits) -> Self {
        Self::under(site, None, writes, protection, limits)
    }

    /// A call that sees its mount through a draft.
    pub(crate) fn under(
        site: &Site,
        draft: Option<Overlay>,
        writes: Writes,
        protection: Protection,
        limits: Limits,
    ) -> Self {
        let sealed = protection.sealed_within(&site.mount);
        let mount = Arc::new(Mount {
            name: "work".parse().unwrap(),
            root: site.mount.clone(),
            within: String::new(),
            of_other_runs: Vec::new(),
            writes,
            git: Git::ReadOnly,
            sealed,
        });
        let trace = Arc::<Mutex<Trace>>::default();
        let spill = Arc::<Path>::from(site.beside("spill"));
        let scratch = Scratch::new(&[mount], draft, &[], Arc::new(protection), limits, spill, trace.clone()).unwrap();
        Self { root: scratch.preopens()[0].0, scratch, trace }
    }

    pub(crate) fn open(&mut self, path: &str) -> Result<Handle> {
        self.scratch.open(self.root, path, OpenHow::default())
    }

    /// Opens a file to read and write, and creates it if need be.
    pub(crate) fn edit(&mut self, path: &str) -> Result<Handle> {
        self.scratch.open(self.root, path, OpenHow { read: true, write: true, create: true, ..OpenHow::default() })
    }

    pub(crate) fn read(&mut self, path: &str) -> Result<String> {
        let handle = self.open(path)?;
        Ok(String::from_utf8(self.scratch.read(handle, 0, usize::MAX)?).unwrap())
    }

    pub(crate) fn write(&mut self, path: &str, text: &str) -> Result<()> {
        let how = OpenHow { write: true, create: true, truncate: true, ..OpenHow::default() };
        let handle = self.scratch.open(self.root, path, how)?;
        self.scratch.write(handle, None, text.as_bytes())
    }

    pub(crate) fn rename(&mut self, from: &str, to: &str) -> Result<()> {
        self.scratch.rename(self.root, from, self.root, to)
    }

    pub(crate) fn remove(&mut self, path: &str) -> Result<()> {
        self.scratch.remove_file(self.root, path)
    }

    pub(crate) fn mkdir(&mut self, path: &str) -> Result<()> {
        self.scratch.create_folder(self.root, path)
    }

    pub(crate) fn rmdir(&mut self, path: &str) -> Result<()> {
        self.scratch.remove_folder(self.root, path)
    }

    pub(crate) fn list(&mut self, path: &str) -> Result<Vec<String>> {
        let folder = self.open(path)?;
        Ok(self.entries(folder)?.into_iter().map(|(name, _)| name).collect())
    }

    fn entries(&mut self, folder: Handle) -> Result<Vec<(String, super::Kind)>> {
        self.scratch.start_listing(folder)?;
        let first = self.scratch.next_name(folder, None);
        let all = std::iter::successors(first, |(name, _)| self.scratch.next_name(folder, Some(name)));
        Ok(all.map(|(name, kind)| (name.to_string(), kind)).collect())
    }
}
