//! Some ordinary files and folders of a mount, found through the view that a tool would have of it.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

use super::{Follow, Guard, Handle, Kind, Mount, OpenHow, Protection, Scratch};
use crate::contract::limits::{MAX_SURVEYED_BYTES, MAX_SURVEYED_NAMES, MAX_SURVEYED_PATHS};
use crate::contract::{Failure, Limits, text};

/// A file is taken for text if this much of its start has no NUL.
const SNIFFED_BYTES: usize = 4096;

/// Paths within a mount, the shallowest first. None is protected in any way, is a symlink, has a name that begins with a
/// dot, or has a secret in its name or its content.
#[derive(Default)]
pub(crate) struct Survey {
    /// The files that were wanted or, if there are none, text files.
    pub(crate) files: Vec<String>,
    /// Without the mount's root.
    pub(crate) folders: Vec<String>,
}

impl Survey {
    pub(crate) fn of(
        mount: &Arc<Mount>,
        protection: &Arc<Protection>,
        spill: &Arc<Path>,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Self, Failure> {
        let (mounts, limits) = (std::slice::from_ref(mount), Limits::default());
        let mut scratch = Scratch::new(mounts, None, &[], protection.clone(), limits, spill.clone(), Arc::default())?;
        let guest_path = format!("/{}", mount.name);
        let Some((root, _)) = scratch.preopens().into_iter().find(|(_, path)| *path == guest_path) else {
            return Ok(Self::default());
        };
        let Self { files, mut folders } = scratch.walk(root);
        folders.truncate(MAX_SURVEYED_PATHS);
        let (wanted, others): (Vec<_>, Vec<_>) = files.into_iter().partition(|path| is_wanted(path));
        let mut vetted = |paths: Vec<String>, must_be_text| -> Vec<String> {
            let is_fit = |path: &String| scratch.is_ordinary_file(root, path, must_be_text);
            paths.into_iter().take(10 * MAX_SURVEYED_PATHS).filter(is_fit).take(MAX_SURVEYED_PATHS).collect()
        };
        let wanted = vetted(wanted, false);
        Ok(Self { files: if wanted.is_empty() { vetted(others, true) } else { wanted }, folders })
    }
}

impl Scratch {
    /// The ordinary folders, and the files in them, which are still to be vetted.
    fn walk(&mut self, root: Handle) -> Survey {
        let (mut found, mut pending) = (Survey::default(), VecDeque::from([(String::new(), root)]));
        let mut names_left = MAX_SURVEYED_NAMES;
        while let Some((above, folder)) = pending.pop_front().filter(|_| names_left > 0) {
            if self.start_listing(folder).is_err() {
                continue;
            }
            let next = |(name, _): &(Arc<str>, Kind)| self.next_name(folder, Some(name));
            let names: Vec<_> = std::iter::successors(self.next_name(folder, None), next).take(names_left).collect();
            names_left -= names.len();
            for (name, kind) in names {
                let path = format!("{above}{name}");
                match kind {
                    _ if name.starts_with('.') || name.contains(text::is_unprintable) => {}
                    Kind::File => found.files.push(path),
                    Kind::Folder if let Some(inner) = self.open_ordinary(root, &path) => {
                        pending.push_back((format!("{path}/"), inner));
                        found.folders.push(path);
                    }
                    _ => {}
                }
            }
        }
        found
    }

    /// Opens a path, unless a rule protects it or its name holds a secret.
    fn open_ordinary(&mut self, root: Handle, path: &str) -> Option<Handle> {
        let handle = self.open(root, path, OpenHow { follow: Follow::Never, ..OpenHow::default() }).ok()?;
        let ruling = self.tree[handle.node].ruling;
        let is_open = ruling.guard == Guard::Open && ruling.masked_by.is_none() && ruling.key_by.is_none();
        (is_open && self.tree.protection.secrets(path.as_bytes(), &ruling).is_empty()).then_some(handle)
    }

    fn is_ordinary_file(&mut self, root: Handle, path: &str, must_be_text: bool) -> bool {
        self.open_ordinary(root, path).is_some_and(|file| {
            self.read(file, 0, SNIFFED_BYTES).is_ok_and(|start| !must_be_text || !start.contains(&0))
                && self.first_secret(file.node, MAX_SURVEYED_BYTES).is_ok_and(|secret| secret.is_none())
        })
    }
}
