//! Fitting many calls' net changes to the real files as they are now. Nothing here writes.
//!
//! What comes out starts from exactly what is there, so it lands as any call's changes do, and its pre-images take it
//! back. Each file that someone else has changed is a [`Clash`], merged or not. The caller says which may pass.

use std::collections::HashSet;
use std::io::{self, Read};

use cap_std::fs::Metadata;

use super::check;
use super::folders::Folders;
use super::planner::keep_later_changes;
use crate::contract::change::{Change, ChangeSet, Entry, Move, Moved, Permissions, Place};
use crate::contract::limits::MAX_MERGED_FILE_BYTES;
use crate::contract::{IoContext, Result};
use crate::os::{real, spelling};
use crate::scratch::layer::{Blobs, Clash, Net};

pub(crate) struct Rebased {
    /// Its clashes are those that it came with, and then those with the real files.
    pub(crate) net: Net,
    /// The folders that were to go, and stay since they hold other files by now.
    pub(crate) kept: Vec<Place>,
    /// Whether it still does just what the calls did, one after another.
    pub(crate) is_exact: bool,
}

struct Rebaser<'a> {
    set: &'a ChangeSet,
    folders: Folders<'a>,
    blobs: &'a mut Blobs,
    changes: Vec<Change>,
    clashes: Vec<Clash>,
    kept: Vec<Place>,
    /// The real places that something leaves.
    vacated: HashSet<Place>,
}

pub(crate) fn rebase(Net { set, mut blobs, clashes }: Net) -> Result<Rebased> {
    let mut rebaser = Rebaser {
        set: &set,
        folders: Folders::new(&set.roots),
        blobs: &mut blobs,
        changes: Vec::new(),
        clashes,
        kept: Vec::new(),
        vacated: HashSet::new(),
    };
    rebaser.check_reads()?;
    set.moves.iter().try_for_each(|moved| rebaser.lift(moved))?;
    let mut present: Vec<_> = set.changes.iter().filter_map(|change| Some((change, change.before.as_ref()?))).collect();
    // From the inside out, so that it is known what leaves a folder before the folder is looked at.
    present.sort_by(|a, b| b.0.place.cmp(&a.0.place));
    present.into_iter().try_for_each(|(change, before)| rebaser.fit(change, before))?;
    rebaser.check_arrivals()?;

    let Rebaser { mut changes, clashes, kept, .. } = rebaser;
    changes.sort_by(|a, b| a.place.cmp(&b.place));
    let is_exact = clashes.is_empty() && changes.len() == set.changes.len();
    Ok(Rebased { net: Net { set: ChangeSet { changes, ..set }, blobs, clashes }, kept, is_exact })
}

/// A clash, which may pass, for each moved folder that holds a file which these changes know nothing of.
pub(crate) fn unlisted_cargo(set: &ChangeSet) -> Result<Vec<Clash>> {
    let (mut folders, mut clashes) = (Folders::new(&set.roots), Vec::new());
    let changed: HashSet<&Place> = set.places().collect();
    // An empty list may stand for too many files.
    for Move { from, what, .. } in set.moves.iter().filter(|moved| !moved.what.files().is_empty()) {
        let listed: HashSet<Place> = what.files().iter().map(|file| from.child(file)).collect();
        let is_known = |place: &Place| listed.contains(place) || changed.contains(place);
        if holds_other_file(&mut folders, from, &is_known).cannot("read", from.to_string())? {
            let (problem, calls) = ("holds files that the diff does not list, which move along", set.authors_of(from));
            clashes.push(Clash { at: from.clone(), problem, calls: calls.to_vec(), is_merged: true });
        }
    }
    Ok(clashes)
}

fn holds_other_file(folders: &mut Folders, top: &Place, is_known: &dyn Fn(&Place) -> bool) -> io::Result<bool> {
    let mut pending = Vec::from_iter(folders.look(top)?.filter(Metadata::is_dir).map(|_| top.clone()));
    while let Some(folder) = pending.pop() {
        for entry in folders.open(&folder.mount, &folder.path)?.entries()? {
            let entry = entry?;
            match folder.child(&real::name_of(&entry)) {
                place if is_known(&place) => {}
                place if entry.file_type()?.is_dir() => pending.push(place),
                _ => return Ok(true),
            }
        }
    }
    Ok(false)
}

impl Rebaser<'_> {
    fn check_reads(&mut self) -> Result<()> {
        for (place, stamp) in &self.set.reads {
            if self.look(place)?.is_none_or(|found| real::stamp(&found) != *stamp) {
                self.clash(place, "has changed since it was read", false);
            }
        }
        Ok(())
    }

    fn lift(&mut self, Move { from, what, .. }: &Move) -> Result<()> {
        match self.look(from)? {
            None => self.clash(from, "has been removed or moved since", false),
            Some(found)
                if !check::holds_moved(&mut self.folders, from, &found, what).cannot("read", from.to_string())? =>
            {
                self.clash(from, "has been replaced since", false)
            }
            Some(_) => {}
        }
        self.vacated.insert(from.clone());
        Ok(())
    }

    /// Fits a change of something that should be there.
    fn fit(&mut self, Change { place, after, .. }: &Change, before: &Entry) -> Result<()> {
        let Some(found) = self.look(place)? else {
            match after {
                None if before.is_folder() => {}
                _ => self.clash(place, "has been removed or moved since", after.is_none()),
            }
            return Ok(());
        };
        let is_replaced = after.as_ref().is_some_and(|after| after.is_folder() == before.is_folder());
        self.vacated.extend((!is_replaced).then(|| place.clone()));
        let Some(now) = self.entry(place, &found, before).cannot("read", place.to_string())? else {
            self.clash(place, "has changed since", false);
            return Ok(());
        };
        if now.is_folder() && !is_replaced && !self.is_emptied(place).cannot("read", place.to_string())? {
            self.vacated.remove(place);
            match after {
                None => self.kept.push(place.clone()),
                Some(_) => self.clash(place, "holds other files by now", false),
            }
            return Ok(());
        }
        let mut after = after.clone();
        let has_mode = mode(before).is_none_or(|known| mode(&now) == Some(known));
        if !now.has_content_of(before) || !has_mode {
            let mergeable = after.as_ref().filter(|_| !self.changes_protection(place));
            after = mergeable.map(|after| self.blobs.merge(before, after, &now)).transpose()?.flatten();
            self.clash(place, "has changed since", after.is_some());
        }
        if let (Some(Entry::File { permissions: wanted, .. }), Entry::File { permissions: Some(found), .. }) =
            (&mut after, &now)
        {
            keep_permissions(wanted, before.permissions(), found);
        }
        if after.as_ref().is_none_or(|after| !after.is_same(&now)) {
            self.changes.push(Change { place: place.clone(), before: Some(now), after });
        }
        Ok(())
    }

    /// Checks that each new or moved entry has a folder to go to, and finds its place vacant.
    fn check_arrivals(&mut self) -> Result<()> {
        let (set, backward) = (self.set, self.set.backward());
        let new =
            set.changes.iter().filter(|change| change.before.is_none()).map(|change| (&change.place, Some(change)));
        let mut arrivals: Vec<_> = new.chain(set.moves.iter().map(|moved| (&moved.to, None))).collect();
        arrivals.sort_by_key(|(place, _)| *place);
        let folded = |place: &Place| place.at(spelling::fold(&place.path));
        let vacated: HashSet<Place> = self.vacated.iter().map(folded).collect();
        let forward = set.forward();
        let becomes_folder = |change: &&Change| {
            change
                .before
                .as_ref()
                .zip(change.after.as_ref())
                .is_some_and(|(old, new)| !old.is_folder() && new.is_folder())
        };
        let mut made: HashSet<Place> =
            set.changes.iter().filter(becomes_folder).map(|change| forward.apply(&change.place)).collect();
        for (place, change) in arrivals {
            let after = change.and_then(|change| change.after.as_ref());
            if !made.contains(&place.parent()) {
                let home = backward.apply(&place.parent());
                if self.folders.open(&home.mount, &home.path).is_err_and(|error| real::is_gone(&error)) {
                    self.clash(place, "belongs in a folder that has been removed or replaced since", false);
                    continue;
                }
                let real = home.child(place.split().1);
                if let Some(found) = self.look(&real)?.filter(|_| !vacated.contains(&folded(&real))) {
                    let is_same = self.is_there_already(&real, &found, after)?;
                    if !is_same || !found.is_dir() {
                        self.clash(place, "has been created since", is_same);
                    }
                    continue;
                }
            }
            made.extend(after.filter(|after| after.is_folder()).map(|_| place.clone()));
            self.changes.extend(change.cloned());
        }
        Ok(())
    }

    /// Whether what was found will do for a new entry. A folder with a mode of its own may be private, and takes no other.
    fn is_there_already(&mut self, place: &Place, found: &Metadata, new: Option<&Entry>) -> Result<bool> {
        let Some(new) = new else { return Ok(false) };
        let has_mode =
            new.permissions().is_none_or(|wanted| wanted.mode & 0o777 == real::permissions(found).mode & 0o777);
        Ok(has_mode && check::holds(&mut self.folders, place, found, new).cannot("read", place.to_string())?)
    }

    /// What stands at a place. None unless it is what was `expected`, or a file that may be merged with that.
    fn entry(&mut self, place: &Place, found: &Metadata, expected: &Entry) -> io::Result<Option<Entry>> {
        let content = match expected {
            Entry::Link { .. } => {
                return Ok(check::holds(&mut self.folders, place, found, expected)?.then(|| expected.clone()));
            }
            Entry::Folder { .. } if found.is_dir() => None,
            Entry::File { content, .. } if found.is_file() => {
                if check::holds(&mut self.folders, place, found, &Entry::File { content: *content, permissions: None })?
                {
                    Some(*content)
                } else if found.len() <= MAX_MERGED_FILE_BYTES {
                    let mut bytes = Vec::new();
                    self.folders.open_file(place)?.take(found.len()).read_to_end(&mut bytes)?;
                    Some(self.blobs.insert(bytes))
                } else {
                    return Ok(None);
                }
            }
            _ => return Ok(None),
        };
        let permissions =
            Some(Permissions { attributes: self.folders.attributes(place, found)?, ..real::permissions(found) });
        Ok(Some(match content {
            Some(content) => Entry::File { content, permissions },
            None => Entry::Folder { permissions },
        }))
    }

    /// Whether all that a real folder holds is about to leave it.
    fn is_emptied(&mut self, folder: &Place) -> io::Result<bool> {
        for entry in self.folders.open(&folder.mount, &folder.path)?.entries()? {
            if !self.vacated.contains(&folder.child(&real::name_of(&entry?))) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether a file moves to where it is protected otherwise. Lines that nobody has judged must not go along.
    fn changes_protection(&self, place: &Place) -> bool {
        let is_it =
            |moved: &Move| matches!(moved.what, Moved::File { changes_protection: true, .. }) && moved.from == *place;
        self.set.moves.iter().any(is_it)
    }

    fn clash(&mut self, place: &Place, problem: &'static str, is_merged: bool) {
        self.clashes.push(Clash { at: place.clone(), problem, calls: self.set.authors_of(place).to_vec(), is_merged });
    }

    fn look(&mut self, place: &Place) -> Result<Option<Metadata>> {
        self.folders.look(place).cannot("read", place.to_string())
    }
}

/// A file's mode, if it is known, without the bits that a write takes away.
fn mode(entry: &Entry) -> Option<u32> {
    entry.content().and(entry.permissions()).map(|permissions| permissions.mode & 0o777)
}

/// Unless the changes themselves give a file other permissions, it keeps those that it has `now`.
fn keep_permissions(wanted: &mut Option<Permissions>, known: Option<&Permissions>, now: &Permissions) {
    match (wanted, known) {
        (wanted @ None, _) => *wanted = Some(now.without_privilege()),
        (Some(wanted), Some(known)) => {
            let is_unchanged = wanted.without_privilege() == known.without_privilege();
            keep_later_changes(wanted, known, now);
            if is_unchanged && wanted.mode & 0o777 != now.mode & 0o777 {
                *wanted = now.without_privilege();
            }
        }
        (Some(_), None) => {}
    }
}
