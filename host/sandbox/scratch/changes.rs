//! What a finished call leaves: its net changes, with the bytes of each file before and after.

use std::collections::BTreeMap;
use std::io::Write;

use super::tree::{Body, NodeId};
use super::{Errno, Fault, Result, Scratch, storage_failure};
use crate::contract::change::{Blob, Change, ChangeSet, Entry, Permissions, Place, Stamp};
use crate::contract::limits::{MAX_CHANGED_PATH_BYTES, Unit};
use crate::contract::{Digest, Failure, Hasher, json};

const CHUNK: u64 = 256 * 1024;

/// Collects files' bytes, one after another, up to a cap.
struct Sink<'a> {
    out: &'a mut dyn Write,
    written: u64,
    room: u64,
}

impl Scratch {
    /// Works out the net changes, and writes the bytes that they refer to into `out`.
    pub(crate) fn changes(&mut self, out: &mut dyn Write, room: u64) -> Result<ChangeSet, Failure> {
        let mut sink = Sink { out, written: 0, room };
        let mut entries: BTreeMap<Place, (Option<Entry>, Option<Entry>)> = BTreeMap::new();
        let mut path_bytes = 0;
        for node in self.tree.ids() {
            if !self.tree[node].counted {
                continue;
            }
            let (from, to) = (self.origin_place(node), self.place(node));
            let rewritten = matches!(&self.tree[node].body, Body::File(content) if content.changed);
            if from == to && !(rewritten && to.is_some()) {
                continue;
            }
            // The paths go into an index in memory, and a guest can make each thousands of times its file's size.
            path_bytes +=
                [&from, &to].into_iter().flatten().map(|place| json::size(&place.path.as_str().into())).sum::<u64>();
            if path_bytes > MAX_CHANGED_PATH_BYTES {
                let most = Unit::Bytes.show(MAX_CHANGED_PATH_BYTES);
                let message = format!(
                    "the paths that the call changed come to over {most}: change fewer at a time. No file changed"
                );
                return Err(Failure::new("too_large", message));
            }
            let before = from.as_ref().map(|_| self.entry(node, true, &mut sink)).transpose();
            let before = before.map_err(|fault| self.explain(node, fault))?;
            if let Some(to) = to {
                let after = match &before {
                    Some(moved) if !rewritten => moved.clone(),
                    _ => self.entry(node, false, &mut sink).map_err(|fault| self.explain(node, fault))?,
                };
                entries.entry(to).or_default().1 = Some(after);
            }
            if let Some(from) = from {
                entries.entry(from).or_default().0 = before;
            }
        }

        let mut changes = Vec::new();
        for (place, (before, mut after)) in entries {
            // WASI has no `chmod`, so a file that is replaced by a new one would otherwise lose its mode.
            if let (Some(Entry::File { permissions: old, .. }), Some(Entry::File { permissions: new @ None, .. })) =
                (&before, &mut after)
            {
                *new = old.map(without_privilege);
            }
            if !before.as_ref().zip(after.as_ref()).is_some_and(|(before, after)| before.is_same(after)) {
                changes.push(Change { place, before, after });
            }
        }
        let is_changed = |place: &Place| changes.binary_search_by(|change| change.place.cmp(place)).is_ok();
        let reads = self.reads().filter(|(place, _)| !is_changed(place)).collect();
        let mounts = self.tree.roots().filter_map(|root| self.tree.mount(root));
        Ok(ChangeSet { roots: mounts.map(|mount| (mount.name.clone(), mount.root.clone())).collect(), changes, reads })
    }

    /// A digest of which files and folders were read, at which versions.
    pub(crate) fn reads_digest(&self) -> Digest {
        let mut reads: Vec<_> =
            self.read_nodes().map(|(_, place, stamp)| (place, stamp.size, stamp.modified)).collect();
        reads.sort();
        let mut hasher = Hasher::default();
        reads.iter().for_each(|(place, size, modified)| hasher.update(format!("{place}\0{size}\0{modified}\0")));
        hasher.finish()
    }

    fn reads(&self) -> impl Iterator<Item = (Place, Stamp)> {
        self.read_nodes().filter(|(node, ..)| self.tree.folder(*node).is_none()).map(|(_, place, stamp)| (place, stamp))
    }

    fn read_nodes(&self) -> impl Iterator<Item = (NodeId, Place, Stamp)> {
        let read = self.tree.ids().filter(|node| self.tree[*node].was_read);
        read.filter_map(|node| Some((node, self.origin_place(node)?, self.tree[node].origin.as_ref()?.stamp)))
    }

    fn place(&self, node: NodeId) -> Option<Place> {
        let mount = self.tree.mount(node).filter(|_| !self.tree[node].removed)?;
        Some(Place { mount: mount.name.clone(), path: self.tree.path(node) })
    }

    fn origin_place(&self, node: NodeId) -> Option<Place> {
        let mount = self.tree.mount(node).filter(|_| self.tree[node].origin.is_some())?;
        Some(Place { mount: mount.name.clone(), path: self.tree.origin_path(node) })
    }

    /// A node as the real folder has it, or else as the call left it.
    fn entry(&mut self, node: NodeId, real: bool, sink: &mut Sink) -> Result<Entry> {
        let origin = self.tree[node].origin.as_ref();
        let permissions = origin.map(|origin| origin.permissions);
        let (size, permissions) = match &self.tree[node].body {
            Body::Folder(_) => return Ok(Entry::Folder { permissions }),
            Body::Link(Some(target)) => return Ok(Entry::Link { target: target.clone() }),
            Body::Link(None) | Body::Special => return Err(Errno::Invalid.into()),
            Body::File(_) if real => (origin.map_or(0, |origin| origin.stamp.size), permissions),
            Body::File(content) => (content.size, permissions.map(without_privilege)),
        };
        let offset = sink.written;
        sink.written = offset.saturating_add(size);
        if sink.written > sink.room {
            let message = format!(
                "the changed files, with their old versions, are too large to keep for undo: `size` under [retention] \
                 in toolpen.toml is {}. No file changed",
                Unit::Bytes.show(sink.room)
            );
            return Err(Fault::Fatal(Failure::new("limit_retention", message)));
        }
        let mut hasher = Hasher::default();
        for start in (0..size).step_by(CHUNK as usize) {
            let mut chunk = vec![0; CHUNK.min(size - start) as usize];
            if real {
                self.tree.read_real(node, start, &mut chunk)?
            } else {
                self.fill(node, start, &mut chunk)?
            }
            hasher.update(&chunk);
            sink.out.write_all(&chunk).map_err(storage_failure)?;
        }
        Ok(Entry::File { content: Blob { offset, size, digest: hasher.finish() }, permissions })
    }

    fn explain(&self, node: NodeId, fault: Fault) -> Failure {
        match fault {
            Fault::Fatal(failure) => failure,
            Fault::Guest(errno) => {
                let path = self.tree.origin_guest_path(node);
                Failure::new(
                    "unreadable",
                    format!(
                        "{path} cannot be read ({errno:?}), so a change to it could not be undone. No file changed"
                    ),
                )
            }
        }
    }
}

/// As the kernel does on a write: new content does not inherit setuid or setgid.
fn without_privilege(permissions: Permissions) -> Permissions {
    Permissions { mode: permissions.mode & 0o777, ..permissions }
}
