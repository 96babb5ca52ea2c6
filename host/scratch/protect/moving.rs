//! What a move does to the protection of all that it takes along.

use std::io;

use super::judge::from_top;
use super::patterns::{Folded, fold};
use super::{Guard, Judge, Protection, Rule, Ruling};
use crate::os::real;

/// How a moved folder's contents bear on the move, from harmless to refused.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cargo {
    Ordinary,
    /// This path is protected, and is so at its new place too. A person must approve the move.
    Protected(String),
    /// This path's protection would change, for this reason. The move is refused.
    Refused(String, String),
}

impl Cargo {
    /// The verdict on a path that is protected alike at both ends. Within `node_modules` no approval is needed:
    /// installed packages bring their authors' workflows and settings, which nothing reads there.
    pub(in crate::scratch) fn protected(from: &str, to: &str) -> Self {
        let is_installed = |path: &str| path.split('/').any(|name| name == "node_modules");
        if is_installed(from) && is_installed(to) { Self::Ordinary } else { Self::Protected(from.to_owned()) }
    }
}

/// A path within a mount, and the ruling on it.
pub(in crate::scratch) type Judged<'a> = (&'a str, &'a Ruling);

impl Protection {
    /// Judges one thing that a folder's move takes along, in a mount that is narrowed to `within`.
    pub(in crate::scratch) fn carry(
        &self,
        within: &str,
        (from, old): Judged,
        (to, new): Judged,
        is_link: bool,
    ) -> Cargo {
        let is_own = |ruling: &Ruling| ruling.guard == Guard::Hidden && ruling.rule == Rule::Own;
        if is_own(old) || !old.is_like(new) {
            let stricter = if new.guard > old.guard { new } else { old };
            let rule = Some(stricter.rule).filter(|_| stricter.guard != Guard::Open);
            let rule = rule.or(old.masked_by).or(new.masked_by).or(old.key_by).or(new.key_by);
            let why = rule.map_or("by `allow` under [protect] in toolpen.toml".to_owned(), |rule| self.explain(rule));
            Cargo::Refused(from.to_owned(), format!("is protected otherwise at its new place, or cannot move, {why}"))
        } else if is_link && self.link_gains_protected_paths(within, Some(from), to) {
            Cargo::Refused(
                from.to_owned(),
                "is a symlink, and at its new place protected paths would lead through it".into(),
            )
        } else if old.guard != Guard::Open {
            Cargo::protected(from, to)
        } else {
            Cargo::Ordinary
        }
    }

    /// Whether protected paths would newly lead through a symlink, as `.github/hooks` does through `.github`. A new link
    /// comes `from` nowhere.
    pub(in crate::scratch) fn link_gains_protected_paths(&self, within: &str, from: Option<&str>, to: &str) -> bool {
        let folded = |path| fold(&from_top(within, path));
        let (from, to) = (from.map(folded).unwrap_or_default(), folded(to));
        self.lists.iter().any(|list| {
            let before = list.patterns.below(&Folded::new(&from));
            list.patterns.below(&Folded::new(&to)).iter().any(|way| !before.contains(way))
        })
    }
}

impl Judge {
    /// Judges all that a real folder holds now, for its move. `stays` tells what the move leaves behind.
    pub(crate) fn cargo(&self, from: &str, to: &str, stays: impl Fn(&str) -> bool) -> io::Result<Cargo> {
        let judged = |path: &str| (path.to_owned(), self.rule_from_root(path));
        let (mut pending, mut worst) = (vec![[judged(from), judged(to)]], Cargo::Ordinary);
        while let Some(ends) = pending.pop() {
            for entry in real::descend(real::open_root(&self.mount.root)?, ends[0].0.split('/'))?.entries()? {
                let entry = entry?;
                let (name, kind) = (real::name_of(&entry), entry.file_type()?);
                let [old, new] = ends.each_ref().map(|(folder, ruling)| {
                    let path = format!("{folder}/{name}");
                    let ruling = self.rule(&path, ruling);
                    (path, ruling)
                });
                if !stays(&old.0) {
                    let (within, is_link) = (&self.mount.within, kind.is_symlink());
                    worst = worst.max(self.protection.carry(within, (&old.0, &old.1), (&new.0, &new.1), is_link));
                    pending.extend((kind.is_dir() && old.1.guard != Guard::Hidden).then_some([old, new]));
                }
            }
        }
        Ok(worst)
    }
}
