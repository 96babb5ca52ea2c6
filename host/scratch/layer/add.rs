//! Stacking one more call's changes on a layer, in the order in which they would land: edits, then whatever leaves its
//! place, from the inside out, and then whatever arrives, from the outside in.

use std::collections::btree_map::Entry as Name;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::others::keep_others_permissions;
use super::{Calls, Clash, Layer, Located, Node, Stacking, Written, names};
use crate::contract::change::{Change, ChangeSet, Entry, Move, Moved, Place, Stamp};
use crate::contract::{Result, Time};
use crate::scratch::logged_databases;

/// One call's changes.
pub(crate) struct Piece<'a> {
    pub(crate) call: Arc<str>,
    pub(crate) set: &'a ChangeSet,
    /// The file in which they are kept.
    pub(crate) kept_in: Arc<Path>,
    pub(crate) at: Time,
}

struct Adding<'a> {
    layer: &'a mut Layer,
    piece: &'a Piece<'a>,
    reads: HashMap<&'a Place, Stamp>,
}

enum Departure<'a> {
    Removal(&'a Entry),
    Move(&'a Move),
}

impl Layer {
    /// Where the call does not follow on from the others, the layer notes a clash. An error leaves it half changed.
    pub(crate) fn add(&mut self, piece: &Piece) -> Result<()> {
        let set = piece.set;
        for mount in set.places().map(|place| &place.mount).collect::<HashSet<_>>() {
            if let Some(root) = set.roots.get(mount).filter(|root| !self.overlay.roots.contains_key(*root)) {
                Arc::make_mut(&mut self.overlay.roots).insert(root.clone(), mount.clone());
            }
        }
        self.blobs.note(set, &piece.kept_in);
        self.note_databases(set);
        let reads = set.reads.iter().filter(|_| !set.moves.is_empty()).map(|(place, stamp)| (place, *stamp)).collect();
        Adding { layer: self, piece, reads }.add()
    }

    fn note_databases(&mut self, set: &ChangeSet) {
        let logged = logged_databases(set);
        for (place, stamp) in set.reads.iter().filter(|(place, _)| logged.contains(place)) {
            if let (Some(path), Stacking::Waiting) = (set.real_path(place), self.stacking)
                && let Located::Real(real) = self.overlay.at(&path)
            {
                self.databases.entry(real).or_insert(*stamp);
            }
        }
    }
}

impl<'a> Adding<'a> {
    fn add(&mut self) -> Result<()> {
        let (set, forward) = (self.piece.set, self.piece.set.forward());
        let (mut departures, mut arrivals, mut shown_whole) = (Vec::new(), Vec::new(), HashSet::new());
        for moved in &set.moves {
            if let Moved::File { shown: Some(shown), .. } = &moved.what {
                self.edit(&moved.from, &shown[0], &shown[1])?;
                shown_whole.insert(&moved.from);
            }
            departures.push((&moved.from, Departure::Move(moved)));
        }
        for Change { place, before, after } in &set.changes {
            match (before, after) {
                (Some(_), _) if shown_whole.contains(place) => {}
                (Some(old), Some(new)) if old.is_folder() == new.is_folder() => {
                    self.edit(place, old, new)?;
                    self.layer.reach(&self.path(place)).into_iter().for_each(Node::forget_if_reverted);
                }
                (Some(old), new) => {
                    departures.push((place, Departure::Removal(old)));
                    arrivals.extend(new.iter().map(|new| (forward.apply(place), self.made(place, new))));
                }
                (None, new) => arrivals.extend(new.iter().map(|new| (place.clone(), self.made(place, new)))),
            }
        }
        departures.sort_by(|a, b| b.0.cmp(a.0));
        for (place, departure) in departures {
            match departure {
                Departure::Removal(old) => self.remove(place, old)?,
                Departure::Move(moved) => arrivals.extend(self.lift(moved).map(|node| (moved.to.clone(), node))),
            }
        }
        arrivals.sort_by(|a, b| a.0.cmp(&b.0));
        arrivals.into_iter().for_each(|(place, node)| self.put(&place, node));
        self.note_cargo_and_sensitive_files();
        Ok(())
    }

    fn edit(&mut self, place: &Place, old: &Entry, new: &Entry) -> Result<()> {
        let Some(mut node) = self.take(place, Some(old)) else { return Ok(()) };
        let new = self.follow(place, &mut node, old, Some(new))?.unwrap_or_else(|| new.clone());
        node.now = Some(self.written(new));
        self.put(place, node);
        Ok(())
    }

    fn remove(&mut self, place: &Place, old: &Entry) -> Result<()> {
        // Two calls that did not see each other may remove the same thing.
        if self.layer.removed.get(&self.path(place)).is_some_and(|(removed, _)| removed.has_content_of(old))
            && matches!(self.layer.overlay.at(&self.path(place)), Located::Gone)
        {
            if !old.is_folder() {
                self.clash(place, &Calls::new(), "was removed twice", true);
            }
            return Ok(());
        }
        let Some(mut node) = self.take(place, Some(old)) else { return Ok(()) };
        self.follow(place, &mut node, old, None)?;
        match self.layer.stacking {
            _ if node.is_hollow() => {}
            Stacking::Waiting => {
                self.clash(place, &node.calls, "is removed by one call, while another puts a file in it", false)
            }
            Stacking::Landed => {
                self.clash(place, &node.calls, "was emptied by someone else between two of the calls", true)
            }
        }
        self.forget_origin(&mut node);
        Ok(())
    }

    /// Takes a moved node from its place.
    fn lift(&mut self, Move { from, what, .. }: &Move) -> Option<Node> {
        what.files().iter().for_each(|file| self.layer.give_up_folders(&self.path(&from.child(file))));
        let mut node = self.take(from, None)?;
        match (what, &node.moved_as) {
            // A file with a new, sensitive name is shown whole, so it counts as a new one.
            (Moved::File { shown: Some(_), .. }, _) => self.forget_origin(&mut node),
            (Moved::File { changes_protection: true, .. }, _) => {
                node.judged = node.judged.or(self.reads.get(from).copied().filter(|_| node.now.is_none()));
                node.moved_as = Some(what.clone());
            }
            (Moved::File { .. }, Some(Moved::File { .. })) => {}
            // One name stands for a list that is known. The files themselves become nodes.
            (Moved::Folder { files }, _) => {
                node.moved_as = Some(Moved::Folder { files: files.iter().take(1).cloned().collect() })
            }
            _ => node.moved_as = Some(what.clone()),
        }
        Some(node)
    }

    /// Notes that a node's origin is removed. The node is then a new one.
    fn forget_origin(&mut self, node: &mut Node) {
        if let Some((origin, before)) = node.origin.take().zip(node.before.take()) {
            self.layer.removed.insert(origin, (before, node.calls.clone()));
        }
        (node.moved_as, node.judged) = (None, None);
    }

    /// Joins a change that starts from `old` to where the earlier calls left a node. Gives the entry that the change
    /// must then leave, if that is not `new`.
    fn follow(&mut self, place: &Place, node: &mut Node, old: &Entry, new: Option<&Entry>) -> Result<Option<Entry>> {
        let Some(left) = node.entry().cloned() else {
            node.before = Some(old.clone());
            return Ok(None);
        };
        if self.layer.stacking == Stacking::Landed {
            node.before.iter_mut().for_each(|before| keep_others_permissions(before, &left, old));
        }
        if left.has_content_of(old) {
            return Ok(None);
        }
        let blobs = &mut self.layer.blobs;
        if self.layer.stacking == Stacking::Waiting {
            let both = new.map(|new| blobs.merge(old, new, &left)).transpose()?.flatten();
            self.clash(place, &node.calls, "is changed by calls that did not see each other", both.is_some());
            return Ok(both);
        }
        let without = node.before.as_ref().map(|before| blobs.merge(&left, before, old)).transpose()?.flatten();
        self.clash(place, &node.calls, "was changed by someone else between two of the calls", without.is_some());
        node.before = without.or(node.before.take());
        Ok(None)
    }

    /// Takes out the node at a place, on behalf of this call. None, with a clash, if the earlier calls left none there.
    fn take(&mut self, place: &Place, found: Option<&Entry>) -> Option<Node> {
        let path = self.path(place);
        self.allow_for_others(place, found);
        let slot = self.layer.reach(&path).is_some().then(|| self.layer.slot(&path)).flatten();
        let Some(node) = slot.and_then(Option::take) else {
            self.clash(place, &Calls::new(), "is changed by one call after another has removed or moved it", false);
            return None;
        };
        let mut node = Arc::unwrap_or_clone(node);
        self.credit(place, &mut node.calls);
        Some(node)
    }

    fn put(&mut self, place: &Place, node: Node) {
        let path = self.path(place);
        self.allow_for_others(&place.parent(), None);
        let stacking = self.layer.stacking;
        let Some(slot) = self.layer.slot(&path) else {
            return self.clash(place, &Calls::new(), "lies in a folder that another call has removed or moved", false);
        };
        let is_new_folder = node.origin.is_none() && node.is_folder() && node.children.is_empty();
        match slot.as_deref() {
            Some(there) if is_new_folder && there.is_folder() => {}
            Some(there) if stacking == Stacking::Waiting && there.is_changed() => {
                let is_same = there.entry().zip(node.entry()).is_some_and(|(there, new)| there.has_content_of(new));
                let (calls, is_same) = (there.calls.clone(), is_same && node.origin.is_none());
                self.clash(place, &calls, "is made by calls that did not see each other", is_same);
            }
            Some(there) if there.origin.is_some() && there.is_changed() => {
                let mut replaced = there.clone();
                *slot = Some(node.into());
                self.clash(place, &replaced.calls, "was removed by someone else between two of the calls", true);
                self.forget_origin(&mut replaced);
            }
            _ => *slot = Some(node.into()),
        }
    }

    /// This call has `found` something at a place. If the earlier calls left nothing there, someone else put it there.
    fn allow_for_others(&mut self, place: &Place, found: Option<&Entry>) {
        let path = self.path(place);
        if self.layer.stacking == Stacking::Landed
            && let Some(removers) = self.layer.forget_removals(&path, found)
        {
            self.clash(place, &removers, "was put back by someone else between two of the calls", true);
        }
        self.layer.give_up_folders(&path);
    }

    fn note_cargo_and_sensitive_files(&mut self) {
        let set = self.piece.set;
        for Move { to, what, .. } in &set.moves {
            for file in what.files() {
                let path = self.path(&to.child(file));
                self.layer.reach(&path).into_iter().for_each(|node| node.is_cargo = true);
            }
        }
        for path in set.sensitive.iter().filter_map(|place| set.real_path(place)) {
            if matches!(self.layer.overlay.at(&path), Located::Node(_)) {
                self.layer.reach(&path).into_iter().for_each(|node| node.is_sensitive = true);
            }
            self.layer.sensitive.insert(path);
        }
    }

    fn made(&self, place: &Place, entry: &Entry) -> Node {
        let mut node = Node { now: Some(self.written(entry.clone())), ..Node::default() };
        self.credit(place, &mut node.calls);
        node
    }

    fn written(&self, entry: Entry) -> Written {
        Written { entry, kept_in: self.piece.kept_in.clone(), at: self.piece.at.0.saturating_mul(1_000_000) }
    }

    /// Adds the calls behind this piece's change of a place. A piece that sums up many calls names them itself.
    fn credit(&self, place: &Place, calls: &mut Calls) {
        match self.piece.set.authors_of(place) {
            [] if calls.last() == Some(&self.piece.call) => {}
            [] => calls.push(self.piece.call.clone()),
            authors => {
                let known: HashSet<Arc<str>> = calls.iter().cloned().collect();
                calls.extend(authors.iter().filter(|id| !known.contains(id.as_str())).map(|id| id.as_str().into()));
            }
        }
    }

    fn clash(&mut self, place: &Place, calls: &Calls, problem: &'static str, is_merged: bool) {
        let mut calls = calls.clone();
        self.credit(place, &mut calls);
        let calls = calls.iter().map(ToString::to_string).collect();
        self.layer.clashes.push(Clash { at: self.path(place), problem, calls, is_merged });
    }

    fn path(&self, place: &Place) -> PathBuf {
        self.piece.set.real_path(place).unwrap_or_default()
    }
}

impl Layer {
    /// The node at a path, for which one is made if it is only real so far. None if there is nothing.
    fn reach(&mut self, path: &Path) -> Option<&mut Node> {
        names(path).try_fold(Arc::make_mut(&mut self.overlay.top), |folder, name| {
            let child = match folder.children.entry(name.into()) {
                Name::Occupied(known) => known.into_mut(),
                Name::Vacant(unknown) => {
                    let origin = Some(folder.origin.as_ref()?.join(name));
                    unknown.insert(Some(Node { origin, ..Node::default() }.into()))
                }
            };
            child.as_mut().map(Arc::make_mut)
        })
    }

    /// A path's place in its folder. None if there is no such folder.
    fn slot(&mut self, path: &Path) -> Option<&mut Option<Arc<Node>>> {
        let name = path.file_name()?.to_str()?;
        Some(self.reach(path.parent()?)?.children.entry(name.into()).or_default())
    }
}

impl Node {
    /// Once a file is as it was, whatever its origin holds shows through again.
    fn forget_if_reverted(&mut self) {
        if self.before.as_ref().zip(self.entry()).is_some_and(|(before, now)| before.is_same(now)) {
            (self.before, self.now) = (None, None);
        }
    }
}
