//! `skills export`: the pinned skills as folders on disk. It touches no file but those that it wrote itself.

mod receipt;
mod target;

use std::collections::{HashMap, HashSet};
use std::path::Path;

use serde::Serialize;

use self::receipt::{Entry, Receipt};
use self::target::{Found, Target};
use super::Operator;
use crate::contract::{Digest, Result, SETTINGS_FILE, words};
use crate::ledger::Action;
use crate::os::files;
use crate::runtime::toolset::skills::Skill;

words! {
    /// What became of a skill's folder.
    pub(crate) enum Export {
        Written = "written",
        Unchanged = "unchanged",
        Removed = "removed",
        /// Somebody else's files are in the way.
        Blocked = "blocked",
    }
}

#[derive(Serialize)]
pub(crate) struct Exported {
    pub(crate) folder: String,
    pub(crate) pack: String,
    pub(crate) skill: String,
    pub(crate) change: Export,
    /// The files that were left alone, since toolpen did not write them or they have been edited.
    pub(crate) kept: Vec<String>,
}

impl Exported {
    fn new(folder: &str, entry: &Entry, change: Export, kept: Vec<String>) -> Self {
        let change = if kept.is_empty() { change } else { Export::Blocked };
        Self { folder: folder.to_owned(), pack: entry.pack.clone(), skill: entry.skill.clone(), change, kept }
    }
}

impl Operator {
    /// Brings a folder into line with the skills in force. Also gives why any pinned pack or skill is not among them.
    pub(crate) fn export_skills(&self, to: &Path) -> Result<(Vec<Exported>, Vec<String>)> {
        let toolset = self.core.toolset()?;
        let skills = self.core.skills(&toolset)?;
        let target = Target::open(to)?;
        let mut receipt = Receipt::read(&target)?;
        let from = files::way(&target.path, &self.core.folder.root);
        // Another operator's folder may export here too. One that is gone, or has moved, leaves its skills to us.
        let is_ours = |entry: &Entry| entry.from == from || !target.path.join(&entry.from).join(SETTINGS_FILE).exists();
        let packs = skills.iter().map(|skill| skill.pack().to_owned()).collect();
        self.core.record_toolset(&toolset)?;
        self.decide(Action::Export { packs, toolset: toolset.digest }, None, target.path.display())?;

        let (mut report, mut first_error, revoked) = (Vec::new(), None, self.core.ledger.revocations()?);
        let wanted: HashSet<_> = skills.iter().map(key).collect();
        let is_wanted = |entry: &Entry| wanted.contains(&entry.key());
        for (folder, entry) in receipt.skills.clone().iter().filter(|(_, entry)| is_ours(entry) && !is_wanted(entry)) {
            let kept = remove(&target, folder, entry, |_| true)?;
            if kept.is_empty() {
                receipt.skills.remove(folder);
            }
            report.push(Exported::new(folder, entry, Export::Removed, kept));
        }
        let ours = receipt.skills.iter().rev().filter(|(_, entry)| is_ours(entry));
        let known: HashMap<_, _> = ours.map(|(folder, entry)| (entry.key(), folder.clone())).collect();
        let mut taken: HashSet<String> = receipt.skills.keys().map(|folder| folder.to_lowercase()).collect();
        let mut plans = Vec::new();
        for skill in &skills {
            let folder = known.get(&key(skill)).cloned().unwrap_or_else(|| free_name(skill, &taken));
            let (old, new) = (receipt.skills.get(&folder).cloned(), Entry::of(skill, &from));
            let plan = plan(&target, &folder, old.as_ref(), &new);
            if plan.as_ref().is_ok_and(|plan| plan.kept.is_empty()) {
                taken.insert(folder.to_lowercase());
                receipt.skills.insert(folder.clone(), old.iter().fold(new.clone(), Entry::and));
            }
            plans.push((skill, folder, old, new, plan));
        }
        // The receipt comes first, so that whatever a crash leaves is still known to be ours.
        let noted = receipt.write(&target);
        for (skill, folder, old, new, plan) in plans {
            let is_revoked = |old: &&Entry| old.pins.iter().any(|subject| revoked.contains_key(subject));
            let written = noted.clone().and(plan).and_then(|Plan { due, kept }| {
                let change = if due.is_empty() { Export::Unchanged } else { Export::Written };
                if kept.is_empty() {
                    write(&target, &folder, old.as_ref(), &new, skill, &due)?;
                    receipt.skills.insert(folder.clone(), new.clone());
                }
                Ok(Exported::new(&folder, &new, change, kept))
            });
            // Even if its successor cannot take its place, a revoked version goes.
            if !written.as_ref().is_ok_and(|written| written.change != Export::Blocked) {
                old.iter().filter(is_revoked).try_for_each(|old| remove(&target, &folder, old, |_| true).map(drop))?;
            }
            // The other skills are still brought up to date.
            match written {
                Ok(written) => report.push(written),
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        receipt.write(&target)?;
        let mut absent = toolset.complaints();
        absent.extend(toolset.omissions().skills.iter().map(|skill| skill.notice()));
        first_error.map_or(Ok((report, absent)), Err)
    }
}

/// The files of a skill that are to be written or removed, and those of others that are in the way.
#[derive(Default)]
struct Plan {
    due: HashSet<String>,
    kept: Vec<String>,
}

/// A skill is written whole or not at all, since half of one version and half of another was never reviewed.
fn plan(target: &Target, folder: &str, old: Option<&Entry>, new: &Entry) -> Result<Plan> {
    if old.is_none() && !target.is_vacant(folder)? {
        return Ok(Plan { kept: vec![folder.to_owned()], ..Plan::default() });
    }
    let none = Entry { files: Default::default(), ..new.clone() };
    let old = old.unwrap_or(&none);
    let is_dropped = |path: &str| !new.files.contains_key(path);
    let dropped: Vec<&String> = old.files.keys().filter(|path| is_dropped(path)).collect();
    let (mut due, mut kept) = (Vec::new(), Vec::new());
    for path in new.files.keys().chain(dropped.iter().copied()) {
        match target.look(folder, path)? {
            Found::File(digest) if new.holds(path, digest) && old.files.contains_key(path) => {}
            Found::File(digest) if old.holds(path, digest) => due.push(path),
            Found::Nothing | Found::Folder | Found::UnderFile if is_dropped(path) => {}
            Found::Nothing => due.push(path),
            // A file of the old version is to become a folder, or the other way about.
            Found::UnderFile if dropped.iter().any(|file| is_file_above(target, folder, file, path)) => due.push(path),
            Found::Folder if target.holds_only(folder, path, &dropped) => due.push(path),
            _ => kept.push(format!("{folder}/{path}")),
        }
    }
    Ok(Plan { due: due.into_iter().cloned().collect(), kept })
}

fn write(
    target: &Target,
    folder: &str,
    old: Option<&Entry>,
    new: &Entry,
    skill: &Skill,
    due: &HashSet<String>,
) -> Result<()> {
    old.iter().try_for_each(|old| remove(target, folder, old, |path| !new.files.contains_key(path)).map(drop))?;
    for (path, bytes) in skill.files().filter(|(path, _)| due.contains(*path)) {
        let is_old = |digest| old.is_some_and(|old| old.holds(path, digest));
        let replaces = matches!(target.look(folder, path)?, Found::File(digest) if is_old(digest));
        target.write(&format!("{folder}/{path}"), bytes, replaces)?;
    }
    Ok(())
}

/// A skill's own name, unless another pack's skill has that folder.
fn free_name(skill: &Skill, taken: &HashSet<String>) -> String {
    let mut name = skill.folder().name.clone();
    while taken.contains(&name.to_lowercase()) {
        name = format!("{}-{name}", skill.pack());
    }
    name
}

fn key(skill: &Skill) -> (String, String) {
    (skill.pack().to_owned(), skill.folder().name.clone())
}

fn is_file_above(target: &Target, folder: &str, file: &str, path: &str) -> bool {
    Path::new(path).starts_with(file) && matches!(target.look(folder, file), Ok(Found::File(_)))
}

/// Removes the chosen files that are as they were written, and gives the others.
fn remove(target: &Target, folder: &str, entry: &Entry, is_chosen: impl Fn(&str) -> bool) -> Result<Vec<String>> {
    let mut kept = Vec::new();
    for path in entry.files.keys().filter(|path| is_chosen(path)) {
        match target.look(folder, path)? {
            Found::File(digest) if entry.holds(path, digest) => target.remove(&format!("{folder}/{path}"))?,
            Found::Nothing | Found::Folder | Found::UnderFile => {}
            _ => kept.push(format!("{folder}/{path}")),
        }
    }
    Ok(kept)
}

impl Entry {
    fn of(skill: &Skill, from: &Path) -> Self {
        let files = skill.files().map(|(path, bytes)| (path.to_owned(), vec![Digest::of(bytes)])).collect();
        Self {
            from: from.to_owned(),
            pack: skill.pack().to_owned(),
            skill: skill.folder().name.clone(),
            pins: skill.subjects().into(),
            files,
        }
    }

    fn key(&self) -> (String, String) {
        (self.pack.clone(), self.skill.clone())
    }
}
