//! Whether the tool may use or change what a path leads to, and the words of each denial.

use super::protect::{Rule, Ruling};
use super::resolve::Target;
use super::sqlite::SideFile;
use super::tree::{Found, Kind, NodeId};
use super::{Errno, Fault, Guard, Result, Scratch, Writes};
use crate::contract::EventKind;
use crate::contract::limits::MAX_SEARCHED_BEFORE_CHANGE;

pub(super) const NOT_A_FILE: &str = "it is not a regular file or a folder";
const NO_GIT: &str = "git's own files are read-only. An operator can let this server change a repository, but for its \
    hooks and config, by pinning it again with --git";

impl Scratch {
    /// The node that a target names. Asking for a hidden one is a denial.
    pub(super) fn existing(&self, target: &Target) -> Result<NodeId> {
        match target.found {
            Found::Node(node) if target.trailing_slash && self.tree.kind(node) != Kind::Folder => {
                Err(Errno::NotDirectory.into())
            }
            Found::Node(node) => Ok(node),
            Found::Hidden { exists: true, rule } => Err(self.refuse_hidden(target, None, rule)),
            Found::Hidden { exists: false, .. } | Found::Absent => Err(Errno::NoEntry.into()),
        }
    }

    /// The node that a target names, for an `attempt` that counts as an effect even on a hidden one.
    pub(super) fn existing_for(&self, target: &Target, attempt: EventKind) -> Result<NodeId> {
        match target.found {
            Found::Hidden { exists: true, rule } => Err(self.refuse_hidden(target, Some(attempt), rule)),
            _ => self.existing(target),
        }
    }

    pub(super) fn existing_to_change(&mut self, target: &Target, attempt: EventKind) -> Result<NodeId> {
        let node = self.existing_for(target, attempt)?;
        self.check_change(target, Some(attempt)).map(|()| node)
    }

    /// Checks that the tool may change a target. `attempt` is the effect that it would have, if any.
    pub(super) fn check_change(&mut self, target: &Target, attempt: Option<EventKind>) -> Result<()> {
        self.check_name(target, attempt)?;
        self.check_unmasked(target, attempt, MAX_SEARCHED_BEFORE_CHANGE)
    }

    /// The part of [`Self::check_change`] that reads no content.
    pub(super) fn check_name(&mut self, target: &Target, attempt: Option<EventKind>) -> Result<()> {
        let (ruling, path) = match (target.found, &target.spot) {
            (Found::Hidden { rule, .. }, _) => return Err(self.refuse_hidden(target, attempt, rule)),
            (Found::Node(node), _) if self.tree.kind(node) == Kind::Special => {
                return Err(self.refuse(target, attempt, NOT_A_FILE, Errno::Access));
            }
            (Found::Node(node), _) => (self.tree[node].ruling, self.tree.path(node)),
            (Found::Absent, Some(spot)) => (self.tree.judge_spot(spot), self.tree.path_of(spot.folder, &spot.name)),
            (Found::Absent, None) => return Err(Errno::NoEntry.into()),
        };
        let ruling = ruling.under(&target.via);
        if ruling.guard == Guard::ReadOnly && self.is_for_want_of_git(target, &path) {
            return Err(self.refuse(target, attempt, NO_GIT, Errno::Access));
        }
        // SQLite cannot read some databases without its side files, wherever they lie.
        if ruling.guard == Guard::Hidden || !self.is_unwritten_side_file(target) {
            self.check_ruling(target, attempt, &ruling)?;
        }
        if target.via.guard == Guard::Ask {
            self.sensitive.extend(self.tree.place(target.base.node, path));
        }
        Ok(())
    }

    fn is_for_want_of_git(&self, Target { base, .. }: &Target, path: &str) -> bool {
        self.tree.writes(base.node) == Writes::Allowed && self.tree.lacks_git_for(base.node, path)
    }

    /// Whether a target is the index of a database in a mount that may only be read, or a log that would be new there.
    fn is_unwritten_side_file(&mut self, target: &Target) -> bool {
        let node = if let Found::Node(node) = target.found { Some(node) } else { None };
        let spot = node.map_or(target.spot.clone(), |node| self.tree[node].spot.clone());
        self.tree.writes(target.base.node) == Writes::Denied
            && match spot.and_then(|spot| self.side_file(&spot)) {
                Some(SideFile::Index) => true,
                Some(SideFile::Log) => node.is_none_or(|node| self.tree[node].origin.is_none()),
                None => false,
            }
    }

    pub(super) fn check_ruling(&self, target: &Target, attempt: Option<EventKind>, ruling: &Ruling) -> Result<()> {
        match (ruling.guard, self.tree.writes(target.base.node)) {
            (Guard::Hidden, _) => Err(self.refuse_hidden(target, attempt, ruling.rule)),
            (_, Writes::Denied) => {
                Err(self.refuse(target, attempt, "the tool may only read this mount", Errno::ReadOnly))
            }
            (Guard::ReadOnly, Writes::Allowed) => {
                let reason = format!("it is read-only {}", self.tree.protection.explain(ruling.rule));
                Err(self.refuse(target, attempt, &reason, Errno::Access))
            }
            _ => Ok(()),
        }
    }

    /// Refuses to change a file with a masked secret in its first `length` bytes. Writing back what was read would put
    /// the mask in the secret's place, and moving the file could take the mask off.
    pub(super) fn check_unmasked(&mut self, target: &Target, attempt: Option<EventKind>, length: u64) -> Result<()> {
        let Found::Node(node) = target.found else { return Ok(()) };
        self.mask_as(node, &target.via);
        match self.first_secret(node, length) {
            Ok(Some(rule)) => Err(self.refuse(target, attempt, &self.masked_reason(rule), Errno::Access)),
            // An unreadable file passes. It cannot be kept for an undo either, so only a move of it could land.
            _ => Ok(()),
        }
    }

    pub(super) fn masked_reason(&self, rule: Rule) -> String {
        let why = self.tree.protection.explain(rule);
        format!("it cannot be written, moved or deleted, as a secret in it is masked {why}")
    }

    pub(super) fn hidden_reason(&self, rule: Rule) -> String {
        format!("it is hidden {}", self.tree.protection.explain(rule))
    }

    fn refuse_hidden(&self, target: &Target, attempt: Option<EventKind>, rule: Rule) -> Fault {
        self.refuse(target, attempt, &self.hidden_reason(rule), Errno::Access)
    }

    pub(super) fn refuse(&self, target: &Target, attempt: Option<EventKind>, reason: &str, errno: Errno) -> Fault {
        self.deny_change(target.base, target.asked, attempt, reason, errno)
    }
}
