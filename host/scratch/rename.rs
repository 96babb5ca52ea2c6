//! Renaming files and folders. A move must carry no path into or out of protection.

use super::mask::SEGMENT;
use super::protect::Ruling;
use super::resolve::Target;
use super::tree::{Body, Found, Kind, NodeId, Slot, Spot, child_path};
use super::{Cargo, Errno, Follow, Handle, Result, Scratch};
use crate::contract::EventKind;
use crate::contract::limits::MAX_PATH_BYTES;

const ATTEMPT: Option<EventKind> = Some(EventKind::Rename);

impl Scratch {
    pub(crate) fn rename(&mut self, from_base: Handle, from: &str, to_base: Handle, to: &str) -> Result<()> {
        let source = self.resolve(from_base, from, Follow::Never)?;
        let target = self.resolve(to_base, to, Follow::Never)?;
        if self.tree[from_base.node].root != self.tree[to_base.node].root {
            return Err(Errno::CrossDevice.into());
        }
        let (Some(old), Some(spot)) = (&source.spot, target.spot.clone()) else { return Err(Errno::Invalid.into()) };
        if self.device(old.folder) != self.device(spot.folder) {
            return Err(Errno::CrossDevice.into());
        }
        let node = self.existing_for(&source, EventKind::Rename)?;
        self.check_name(&source, ATTEMPT)?;
        self.check_change(&target, ATTEMPT)?;

        let is_folder = self.tree.kind(node) == Kind::Folder;
        if target.trailing_slash && !is_folder {
            return Err(Errno::NotDirectory.into());
        }
        if self.tree.ancestors(spot.folder).any(|folder| folder == node) {
            return Err(Errno::Invalid.into());
        }
        let replaced = match target.found {
            Found::Node(same) if same == node && self.tree[node].spot.as_ref() == Some(&spot) => return Ok(()),
            // On a disk that ignores case, the name is only respelt.
            Found::Node(same) if same == node => None,
            Found::Node(above) if self.tree.ancestors(node).any(|folder| folder == above) => {
                return Err(Errno::NotEmpty.into());
            }
            Found::Node(other) if is_folder => self.check_empty(&target, other).map(|()| Some(other))?,
            Found::Node(other) if self.tree.kind(other) == Kind::Folder => return Err(Errno::IsDirectory.into()),
            Found::Node(other) => Some(other),
            Found::Absent | Found::Hidden { .. } => None,
        };

        let spot = replaced.and_then(|replaced| self.tree[replaced].spot.clone()).unwrap_or(spot);
        let ruling = self.tree.judge_spot(&spot);
        self.check_ruling(&target, ATTEMPT, &ruling)?;
        self.check_move(&source, node, &spot, &ruling)?;
        let new_path = self.tree.in_guest(node, &self.tree.path_of(spot.folder, &spot.name));
        if let Some(replaced) = replaced {
            let is_refresh = self.is_refresh(EventKind::Rename, node, &new_path);
            self.count_changed(replaced, is_refresh)?;
            self.tree.detach(replaced)?;
        }
        self.note_effect(EventKind::Rename, node, &new_path)?;
        self.tree.detach(node)?;
        self.tree[node].ruling = ruling;
        self.tree.attach(node, spot)
    }

    /// The filesystem of the nearest real folder. A mount may span several.
    fn device(&self, folder: NodeId) -> Option<u64> {
        self.tree.ancestors(folder).find_map(|folder| Some(self.tree[folder].origin.as_ref()?.device))
    }

    /// Checks what a node takes along to a spot with this ruling.
    fn check_move(&mut self, source: &Target, node: NodeId, spot: &Spot, ruling: &Ruling) -> Result<()> {
        let (from, to) = (self.tree.path(node), self.tree.path_of(spot.folder, &spot.name));
        let reason = match self.tree.kind(node) {
            // The protection stays the same, so a secret further on stays masked, and one segment is enough.
            Kind::File if ruling.is_like(&self.tree[node].ruling) => {
                return self.check_unmasked(source, ATTEMPT, SEGMENT);
            }
            Kind::File => return self.check_change(source, ATTEMPT),
            Kind::Link if self.tree.protection.link_gains_protected_paths(self.tree.within(node), Some(&from), &to) => {
                "it is a symlink, and at its new place protected paths would lead through it".to_owned()
            }
            Kind::Link | Kind::Special => return Ok(()),
            Kind::Folder => match self.judge_contents(node, to, *ruling)? {
                Cargo::Ordinary => return Ok(()),
                Cargo::Protected(path) => {
                    self.sensitive.extend(self.tree.place(node, path));
                    return Ok(());
                }
                Cargo::Refused(path, why) => format!("it holds {}, which {why}", self.tree.in_guest(node, &path)),
            },
        };
        Err(self.refuse(source, ATTEMPT, &reason, Errno::Access))
    }

    /// Judges every name below a folder, at its old path and at its new one.
    fn judge_contents(&mut self, top: NodeId, new_path: String, new_ruling: Ruling) -> Result<Cargo> {
        let is_remade = !self.tree.renames_folders(top);
        let (mut pending, mut folders, mut worst) = (vec![(top, new_path, new_ruling)], Vec::new(), Cargo::Ordinary);
        while let Some((folder, new_path, new_ruling)) = pending.pop() {
            let (old_path, old_ruling) = (self.tree.path(folder), self.tree[folder].ruling);
            let depth = self.tree.ancestors(folder).take_while(|above| *above != top).count();
            self.tree.list(folder)?;
            let entries = self.tree.folder(folder).ok_or(Errno::NotDirectory)?;
            let present = entries.slots.iter().filter(|(_, slot)| !slot.is_vacant());
            for (name, slot) in present.map(|(name, slot)| (name.clone(), *slot)).collect::<Vec<_>>() {
                let (from, to) = (child_path(&old_path, &name), child_path(&new_path, &name));
                if to.len() > MAX_PATH_BYTES {
                    return Err(Errno::NameTooLong.into());
                }
                let (old, new) =
                    (self.tree.judge(folder, &from, &old_ruling), self.tree.judge(folder, &to, &new_ruling));
                // A file needs a node only if it is to be renamed by itself.
                let (kind, node) = match slot {
                    Slot::Listed { kind: Kind::File, .. } if !is_remade => (Some(Kind::File), None),
                    _ => match self.tree.lookup(folder, &name)? {
                        Found::Node(node) => (Some(self.tree.kind(node)), Some(node)),
                        Found::Hidden { .. } => (None, None),
                        Found::Absent => continue,
                    },
                };
                let (within, is_link) = (self.tree.within(top), kind == Some(Kind::Link));
                worst = worst.max(self.tree.protection.carry(within, (&from, &old), (&to, &new), is_link));
                match (kind, node) {
                    (None | Some(Kind::Special), _) if is_remade => {
                        let why = "is hidden or no regular file, and this filesystem cannot rename a folder whole";
                        return Ok(Cargo::Refused(from, why.into()));
                    }
                    (None, _) => worst = worst.max(Cargo::protected(&from, &to)),
                    (Some(Kind::Folder), Some(node)) => pending.push((node, to, new)),
                    (Some(Kind::Link), Some(node)) if self.is_carried_astray(node, depth, &to) => {
                        worst = worst.max(Cargo::Protected(from))
                    }
                    _ => {}
                }
                node.filter(|_| is_remade).map_or(Ok(()), |node| self.count_changed(node, false))?;
            }
            folders.push((folder, new_ruling));
        }
        for (node, ruling) in folders.into_iter().filter(|_| !matches!(worst, Cargo::Refused(..))) {
            self.tree[node].ruling = ruling;
            if let Body::Folder(folder) = &mut self.tree[node].body {
                // A vacant name that was hidden by the old path may not be by the new one.
                folder.slots.retain(|_, slot| !matches!(slot, Slot::Hidden { exists: false, .. }));
                folder.is_remade = is_remade;
            }
        }
        Ok(worst)
    }
}
