//! What a finished call leaves: what it moved, and its other net changes with the bytes of each file before and after.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use super::protect::git;
use super::tree::{Body, Kind, Node, NodeId, Origin, Slot, child_path};
use super::{Errno, Fault, Guard, Result, Scratch, storage_failure};
use crate::contract::change::{Blob, Change, ChangeSet, Entry, Move, Moved, Permissions, Place, Stamp};
use crate::contract::limits::{MAX_CHANGED_PATH_BYTES, MAX_LISTED_MOVED_FILES, Unit};
use crate::contract::{Code, Digest, Failure, Hasher, json};

pub(super) const CHUNK: u64 = 256 * 1024;

/// Collects files' bytes, one after another, up to a cap.
struct Sink<'a> {
    out: &'a mut dyn Write,
    written: u64,
    room: u64,
    /// The bytes of paths and attributes so far. They stay in memory, and a guest can make them dwarf its files.
    indexed: u64,
}

/// A path that the moves do not change: the nearest ancestor that moves, if any, and the path from there.
type Name = (Option<NodeId>, Place);

/// The nodes that leave one name, and that come to it.
#[derive(Default)]
struct Turnover {
    /// The node that was removed, or whose content lands elsewhere as a copy.
    gone: Option<NodeId>,
    moved_away: Option<NodeId>,
    new: Option<NodeId>,
}

impl Scratch {
    /// Works out the net changes, and writes the bytes that they refer to into `out`.
    pub(crate) fn changes(&mut self, out: &mut dyn Write, room: u64) -> Result<ChangeSet, Failure> {
        let mut sink = Sink { out, written: 0, room, indexed: 0 };
        let (mut set, mut sensitive) = (ChangeSet::default(), BTreeSet::new());
        let (mut names, mut pairs) = (BTreeMap::<Name, Turnover>::new(), Vec::new());
        let mut listable = MAX_LISTED_MOVED_FILES;
        let lands = |node: &Node| node.counted && !node.is_refresh && node.spot.is_some();
        let touched = self.tree.ids().filter(|node| lands(&self.tree[*node]));
        for node in touched.collect::<Vec<_>>() {
            self.rely_on_database(node);
            let (from, to) = (self.origin_name(node), self.name(node));
            let places = [self.origin_place(node), self.place(node)].into_iter().flatten();
            sink.index(places.map(|place| json::size(&place.path.into())).sum())?;
            if !self.survives(node) {
                from.into_iter().for_each(|from| names.entry(from).or_default().gone = Some(node));
                to.into_iter().for_each(|to| names.entry(to).or_default().new = Some(node));
                continue;
            }
            if let Some(from) = from.filter(|_| self.is_moved(node)) {
                let moved = self.as_move(node, &mut listable, &mut sink);
                set.moves.extend(moved.map_err(|fault| self.explain(node, fault))?);
                sensitive.extend(self.sensitive_ends(node));
                names.entry(from).or_default().moved_away = Some(node);
            }
            let is_written = matches!(&self.tree[node].body, Body::File(content) if content.changed);
            if (is_written || self.tree[node].mode.is_some()) && to.is_some() {
                pairs.push(Turnover { gone: Some(node), moved_away: None, new: Some(node) });
            }
        }
        for turnover in pairs.into_iter().chain(names.into_values()) {
            if let Some(change) = self.as_change(&turnover, &mut sink)? {
                set.changes.push(change);
                sensitive.extend(
                    [turnover.gone, turnover.new].into_iter().flatten().flat_map(|node| self.sensitive_ends(node)),
                );
            }
        }
        self.check_commits_no_mask(&set)?;
        set.changes.sort_by(|a, b| a.place.cmp(&b.place));
        let changed: BTreeSet<&Place> = set.changes.iter().map(|change| &change.place).collect();
        set.reads = self.reads().filter(|(place, _)| !changed.contains(place)).collect();
        sensitive.extend(self.sensitive.iter().filter(|_| !set.is_empty()).cloned());
        set.sensitive = sensitive.into_iter().collect();
        let mounts = self.tree.roots().filter_map(|root| self.tree.mount(root));
        Ok(ChangeSet { roots: mounts.map(|mount| (mount.name.clone(), mount.root.clone())).collect(), ..set })
    }

    /// Refuses to store anything in a repository once the call has read a masked file, since that may be what it
    /// stores.
    fn check_commits_no_mask(&self, set: &ChangeSet) -> Result<(), Failure> {
        let is_object = |place: &Place| git::split(&place.path).is_some_and(|(_, below)| below.starts_with("objects/"));
        let is_masked = |node| matches!(&self.tree[node].body, Body::File(content) if content.masks.has_found_any());
        let mut masked =
            self.read_nodes().filter(|(node, place, _)| is_masked(*node) && git::split(&place.path).is_none());
        match set.places().any(is_object).then(|| masked.next()).flatten() {
            Some((_, place, _)) => Err(Failure::new(
                Code::Protected,
                format!(
                    "git has read {place}, in which a secret is masked, and may have stored it with the mask. No file \
                     changed. Leave that file out, or ask the user to add it"
                ),
            )),
            None => Ok(()),
        }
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

    /// Whether a node's real file or folder is itself there after the landing, wherever that is.
    ///
    /// A symlink that moves into or out of protection is made anew, so that the diff shows its target.
    fn survives(&self, id: NodeId) -> bool {
        let node = &self.tree[id];
        node.origin.as_ref().filter(|_| !node.removed).is_some_and(|origin| match &node.body {
            Body::Folder(folder) => !folder.is_remade,
            Body::File(_) => true,
            _ => origin.ruling.is_like(&node.ruling),
        })
    }

    /// Whether a node lands by a rename of its own.
    fn is_moved(&self, id: NodeId) -> bool {
        let node = &self.tree[id];
        let has_left = |origin: &Origin| {
            origin.spot != node.spot || origin.spot.as_ref().is_some_and(|spot| !self.survives(spot.folder))
        };
        self.survives(id) && node.origin.as_ref().is_some_and(has_left)
    }

    fn place(&self, node: NodeId) -> Option<Place> {
        self.tree.place(node, self.tree.path(node)).filter(|_| !self.tree[node].removed)
    }

    fn origin_place(&self, node: NodeId) -> Option<Place> {
        self.tree.place(node, self.tree.origin_path(node)).filter(|_| self.tree[node].origin.is_some())
    }

    fn name(&self, node: NodeId) -> Option<Name> {
        let (place, mover) = (self.place(node)?, self.tree.ancestors(node).skip(1).find(|above| self.is_moved(*above)));
        Some((mover, place.at(&place.path[mover.map_or(0, |mover| self.tree.path(mover).len())..])))
    }

    fn origin_name(&self, node: NodeId) -> Option<Name> {
        let (place, mover) =
            (self.origin_place(node)?, self.tree.origin_ancestors(node).find(|above| self.is_moved(*above)));
        Some((mover, place.at(&place.path[mover.map_or(0, |mover| self.tree.origin_path(mover).len())..])))
    }

    /// Those of a node's old and new places at which a change needs approval.
    fn sensitive_ends(&self, id: NodeId) -> impl Iterator<Item = Place> {
        let node = &self.tree[id];
        let old =
            self.origin_place(id).filter(|_| node.origin.as_ref().is_some_and(|real| real.ruling.guard == Guard::Ask));
        let needs_person = node.ruling.guard == Guard::Ask || self.is_doubtful_link(id) || self.may_make_repository(id);
        old.into_iter().chain(self.place(id).filter(|_| needs_person))
    }

    fn may_make_repository(&self, id: NodeId) -> bool {
        self.tree.kind(id) != Kind::Folder
            && !self.tree[id].ruling.is_allowed
            && git::is_stray_head(&self.tree.path(id))
    }

    /// Describes a moved node for the change set. None in `/tmp`.
    fn as_move(&mut self, node: NodeId, listable: &mut usize, sink: &mut Sink) -> Result<Option<Move>> {
        let ruling = self.tree[node].ruling;
        let what = match &self.tree[node].body {
            Body::File(_) if self.tree[node].origin.as_ref().is_some_and(|real| !real.ruling.is_like(&ruling)) => {
                // The file's protection changes, so count it as read: the bytes that land must be those judged.
                self.tree[node].was_read = true;
                let show = |is_real| self.entry(node, is_real, sink);
                let shown = (ruling.guard == Guard::Ask).then(|| [true, false].map(show));
                let shown = shown.map(|[old, new]| Ok::<_, Fault>(Box::new([old?, new?]))).transpose()?;
                Moved::File { shown, changes_protection: true }
            }
            Body::File(_) => Moved::File { shown: None, changes_protection: false },
            Body::Link(target) => Moved::Link { target: target.clone() },
            Body::Special => return Err(Errno::Invalid.into()),
            Body::Folder(_) => {
                let files = self.files_in(node, *listable).unwrap_or_default();
                *listable -= files.len();
                Moved::Folder { files }
            }
        };
        Ok(self.origin_place(node).zip(self.place(node)).map(|(from, to)| Move { from, to, what }))
    }

    /// The visible files and links that go along with a moved folder, unless they are more than `most`.
    fn files_in(&self, top: NodeId, most: usize) -> Option<Vec<String>> {
        let (mut pending, mut files) = (vec![(top, String::new())], Vec::new());
        while let Some((folder, path)) = pending.pop() {
            for (name, slot) in &self.tree.folder(folder)?.slots {
                match *slot {
                    Slot::Node(node) if !self.survives(node) || self.is_moved(node) => {}
                    Slot::Node(node) if self.tree.kind(node) == Kind::Folder => {
                        pending.push((node, child_path(&path, name)))
                    }
                    Slot::Node(_) | Slot::Listed { .. } if files.len() == most => return None,
                    Slot::Node(_) | Slot::Listed { .. } => files.push(child_path(&path, name)),
                    Slot::Absent | Slot::Hidden { .. } => {}
                }
            }
        }
        Some(files)
    }

    /// The change at one name. None if its entry is the same afterwards.
    fn as_change(&mut self, turnover: &Turnover, sink: &mut Sink) -> Result<Option<Change>, Failure> {
        let Turnover { gone, moved_away, new } = *turnover;
        let place = gone.map_or_else(|| self.place(new?), |gone| self.origin_place(gone));
        let Some(place) = place else { return Ok(None) };
        let mut entry = |node: Option<NodeId>, is_real| {
            node.map(|node| self.entry(node, is_real, sink).map_err(|fault| self.explain(node, fault))).transpose()
        };
        let (before, mut after) = (entry(gone, true)?, entry(new, false)?);
        // A new file in an old one's place would otherwise lose its permissions. A mode that it was given stays.
        if let Some(Entry::File { permissions, .. }) = &mut after
            && (permissions.is_none() || new.is_some_and(|new| self.tree[new].origin.is_none()))
            && let Some(old) = gone.or(moved_away).filter(|old| self.tree.kind(*old) == Kind::File)
        {
            let inherited = self.tree.real_permissions(old).map_err(|fault| self.explain(old, fault))?;
            let with_mode =
                |old: Permissions| Permissions { mode: permissions.as_ref().map_or(old.mode, |own| own.mode), ..old };
            *permissions =
                inherited.as_ref().map(Permissions::without_privilege).map(with_mode).or(permissions.clone());
        }
        let is_same = before.as_ref().zip(after.as_ref()).is_some_and(|(before, after)| before.is_same(after));
        Ok((!is_same).then_some(Change { place, before, after }))
    }

    /// A node's entry: as the real folder has it if `is_real`, and otherwise as the call left it.
    fn entry(&mut self, node: NodeId, is_real: bool, sink: &mut Sink) -> Result<Entry> {
        let real_size = self.tree[node].origin.as_ref().map(|origin| origin.stamp.size);
        let size = match &self.tree[node].body {
            Body::Link(target) => return Ok(Entry::Link { target: target.clone() }),
            Body::Special => return Err(Errno::Invalid.into()),
            Body::Folder(_) => None,
            Body::File(content) => real_size.filter(|_| is_real).or(Some(content.size)),
        };
        let mut permissions = self.tree.real_permissions(node)?;
        if let Some(mode) = self.tree[node].mode.filter(|_| !is_real) {
            permissions =
                Some(Permissions { mode, ..permissions.unwrap_or_else(|| self.tree.new_permissions(node, mode)) });
        }
        let attributes = permissions.iter().flat_map(|permissions| permissions.attributes.iter().flatten());
        sink.index(attributes.map(|(name, value)| (name.len() + value.len()) as u64).sum()).map_err(Fault::Fatal)?;
        let Some(size) = size else { return Ok(Entry::Folder { permissions }) };
        let permissions = if is_real { permissions } else { permissions.as_ref().map(Permissions::without_privilege) };
        Ok(Entry::File { content: self.keep_content(node, is_real, size, sink)?, permissions })
    }

    fn keep_content(&mut self, node: NodeId, is_real: bool, size: u64, sink: &mut Sink) -> Result<Blob> {
        let offset = sink.written;
        sink.written = offset.saturating_add(size);
        if sink.written > sink.room {
            let message = format!(
                "the changed files, with their old versions, are too large to keep for undo: `size` under [retention] \
                 in toolpen.toml is {}. No file changed",
                Unit::Bytes.show(sink.room)
            );
            return Err(Fault::Fatal(Failure::new(Code::LimitRetention, message)));
        }
        let mut hasher = Hasher::default();
        for start in (0..size).step_by(CHUNK as usize) {
            let mut chunk = vec![0; CHUNK.min(size - start) as usize];
            if is_real {
                self.tree.read_real(node, start, &mut chunk)?
            } else {
                self.fill(node, start, &mut chunk)?
            }
            hasher.update(&chunk);
            sink.out.write_all(&chunk).map_err(storage_failure)?;
        }
        Ok(Blob { offset, size, digest: hasher.finish() })
    }

    fn explain(&self, node: NodeId, fault: Fault) -> Failure {
        match fault {
            Fault::Fatal(failure) => failure,
            Fault::Guest(errno) => {
                let path = self.tree.origin_guest_path(node);
                Failure::new(
                    Code::Unreadable,
                    format!(
                        "{path} cannot be read ({errno:?}), so a change to it could not be undone. No file changed"
                    ),
                )
            }
        }
    }
}

impl Sink<'_> {
    fn index(&mut self, bytes: u64) -> Result<(), Failure> {
        self.indexed += bytes;
        if self.indexed <= MAX_CHANGED_PATH_BYTES {
            return Ok(());
        }
        let message = format!(
            "the paths that the call changed, with their attributes, come to over {}: change fewer at a time. No file changed",
            Unit::Bytes.show(MAX_CHANGED_PATH_BYTES)
        );
        Err(Failure::new(Code::TooLarge, message))
    }
}
