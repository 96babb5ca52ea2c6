//! Looking through a run's draft at the real folder. To the rest of the scratch layer, what the draft has is real.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Body, Folder, Found, NodeId, Origin, Slot, Spot, Tree};
use crate::contract::change::{Entry, Stamp};
use crate::contract::{Code, Failure};
use crate::os::real;
use crate::scratch::content::Content;
use crate::scratch::layer::{self, Located, Overlay, Written};
use crate::scratch::protect::Ruling;
use crate::scratch::{Guard, Mount, Result};

/// How a draft bears on one origin.
#[derive(Default)]
pub(in crate::scratch) struct Drafted {
    node: Option<Arc<layer::Node>>,
    /// Its real path, if the draft has moved it or a folder above it.
    pub(super) moved_from: Option<PathBuf>,
    /// No real file or folder stands behind it.
    pub(super) is_only_drafted: bool,
}

impl Drafted {
    /// What the draft has in a mount's root.
    pub(super) fn of_root(overlay: &Overlay, mount: &Mount) -> Result<Option<Box<Self>>, Failure> {
        match overlay.at(&mount.root) {
            Located::Real(path) if path == mount.root => Ok(None),
            Located::Node(node) if node.origin.as_ref() == Some(&mount.root) => {
                Ok(Some(Self { node: Some(node.clone()), ..Self::default() }.into()))
            }
            _ => {
                let message = format!(
                    "this run's draft moves or removes the folder behind /{}, so no tool can use it. Move it back, or \
                     ask the user to decide on the draft",
                    mount.name
                );
                Err(Failure::new(Code::Mount, message))
            }
        }
    }

    /// Stands for something that the draft has only moved along with a folder.
    pub(super) fn moved_along(real: PathBuf) -> Self {
        Self { moved_from: Some(real), ..Self::default() }
    }

    pub(super) fn written(&self) -> Option<&Written> {
        self.node.as_ref()?.now.as_ref()
    }
}

impl Tree {
    pub(super) fn drafted(&self, node: NodeId) -> Option<&Drafted> {
        self[node].origin.as_ref()?.drafted.as_deref()
    }

    /// Whether a node has a real file or folder behind it.
    pub(super) fn is_real(&self, node: NodeId) -> bool {
        self[node].origin.is_some() && self.drafted(node).is_none_or(|drafted| !drafted.is_only_drafted)
    }

    /// The file that holds a drafted file's content, and where that begins in it.
    pub(super) fn drafted_content(&self, node: NodeId) -> Option<(&Path, u64)> {
        let Written { entry, kept_in, .. } = self.drafted(node)?.written()?;
        Some((kept_in, entry.content()?.offset))
    }

    /// The real path of a name in a folder that the draft has moved.
    pub(super) fn moved_from(&self, folder: NodeId, name: &str) -> Option<PathBuf> {
        Some(self.drafted(folder)?.moved_from.as_ref()?.join(name))
    }

    /// Rules on a name at its `path`. What the draft has moved there stays protected as it is at its real path too,
    /// where a secret may have been put since.
    pub(super) fn judge_entry(&self, folder: NodeId, path: &str, moved_from: Option<&Path>) -> Ruling {
        let ruling = self.judge(folder, path, &self[folder].ruling);
        let (Some(real), Some(judge), Some(overlay)) =
            (moved_from, self.judges.get(self[folder].root.0), &self.overlay)
        else {
            return ruling;
        };
        let within = |root: &Path| real.strip_prefix(root).ok()?.to_str();
        match within(&judge.mount.root) {
            Some(path) => ruling.with_secrets_of(&judge.rule_from_root(path)),
            None => (overlay.roots.keys().map(|root| judge.mount.top_of(root)))
                .filter_map(|top| Some(self.protection.by_names(within(top)?, &self.protection.sealed_within(top))))
                .fold(ruling, |ruling, there| ruling.with_secrets_of(&there)),
        }
    }

    /// Looks up a name, if the draft has anything to say of it.
    pub(super) fn lookup_drafted(&mut self, folder: NodeId, name: &str, path: &str) -> Result<Option<Found>> {
        let Some(Drafted { node: Some(above), .. }) = self.drafted(folder) else { return Ok(None) };
        let Some(child) = above.children.get(name).cloned() else { return Ok(None) };
        let here = above.origin.as_ref().map(|origin| origin.join(name));
        let is_written = |node: &layer::Node| node.entry().is_some_and(|new| !new.is_folder() || node.origin.is_none());
        let origin = child.as_ref().filter(|node| !is_written(node)).and_then(|node| node.origin.clone());
        let is_in_place = origin.is_some() && origin == here;
        self.has_met_draft |= !is_in_place;

        let moved_from = origin.clone().filter(|_| !is_in_place || self.moved_from(folder, name).is_some());
        let metadata = match (&origin, &moved_from) {
            (_, Some(real)) => real::look_at(real)?,
            (Some(_), None) if self.is_real(folder) => real::look(&*self.real_folder(folder)?, name)?,
            _ => None,
        };
        // Someone may have removed a real folder in which the draft has files.
        let node = child.filter(|node| metadata.is_some() || is_written(node) || !node.is_hollow());
        let metadata = metadata.filter(|found| found.is_dir() || node.as_ref().is_some_and(|node| node.is_hollow()));
        let (spot, ruling) =
            (Spot { folder, name: name.into() }, self.judge_entry(folder, path, moved_from.as_deref()));
        Ok(Some(match (node, metadata) {
            (node, _) if ruling.guard == Guard::Hidden => self.hide(spot, node.is_some(), ruling.rule)?,
            (None, _) => self.set_slot(spot, Slot::Absent).map(|()| Found::Absent)?,
            (node, Some(found)) => {
                self.adopt(spot, &found, ruling, Some(Drafted { node, moved_from, is_only_drafted: false }))?
            }
            (Some(node), None) => self.adopt_drafted(spot, node, ruling)?,
        }))
    }

    fn adopt_drafted(&mut self, spot: Spot, node: Arc<layer::Node>, ruling: Ruling) -> Result<Found> {
        self.has_met_draft = true;
        let (body, size) = match node.entry() {
            Some(Entry::File { content, .. }) => (Body::File(Content::real(content.size)), content.size),
            Some(Entry::Link { target }) => (Body::Link(target.clone()), target.len() as u64),
            Some(Entry::Folder { .. }) | None => (Body::Folder(Folder::unlisted()), 0),
        };
        let (above, at) = (self.origin(spot.folder)?, node.now.as_ref().map_or(0, |now| now.at));
        let origin = Origin {
            spot: Some(spot.clone()),
            stamp: Stamp { inode: serial(&node), size, modified: at, changed: at },
            device: above.device,
            permissions: above.permissions.clone(),
            ruling,
            drafted: Some(Drafted { node: Some(node), moved_from: None, is_only_drafted: true }.into()),
        };
        let node = self.add(spot.clone(), Some(origin), body, ruling)?;
        self.hide_if_key(node, spot, &ruling)
    }

    /// The names in a folder on which the draft has a say, each with its serial number if it is a drafted file.
    /// Only a lookup can tell what the others are, or whether they are there at all.
    pub(super) fn drafted_names(&mut self, folder: NodeId) -> Vec<(String, Option<u64>)> {
        let children = self.drafted(folder).and_then(|drafted| drafted.node.as_ref()).map(|node| &node.children);
        let entry = |(name, child): (&Arc<str>, &Option<Arc<layer::Node>>)| {
            (
                name.to_string(),
                child.as_ref().filter(|node| node.entry().and_then(Entry::content).is_some()).map(serial),
            )
        };
        let names: Vec<_> = children.into_iter().flatten().map(entry).collect();
        self.has_met_draft |= names.iter().any(|(_, file)| file.is_some());
        names
    }
}

/// A number for a drafted file that no real one has, and that lasts for as long as the call holds its overlay.
fn serial(node: &Arc<layer::Node>) -> u64 {
    1 << 62 | Arc::as_ptr(node).addr() as u64
}
