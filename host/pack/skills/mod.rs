//! Collecting skills for a pack. [`search`] finds and names them, and [`folder`] reads each.

mod folder;
mod search;

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use self::folder::{Read, bad, entries};
use crate::contract::limits::{MAX_SKILLS_BYTES, Unit};
use crate::contract::{Code, Error, Result, SKILL_FILE, Skill};

/// The skills that can be packed, and what became of the rest.
#[derive(Clone, Default)]
pub(crate) struct Collected {
    pub(crate) skills: Vec<Skill>,
    /// A note on each thing in their folders that is not packed, or is packed under another name.
    pub(crate) notes: Vec<String>,
    pub(crate) refused: Vec<Refused>,
}

/// A skill that cannot be packed.
#[derive(Clone)]
pub(crate) struct Refused {
    pub(crate) name: String,
    pub(crate) error: Error,
}

/// Reads each of `named`: a skill, or a folder with skills at any depth.
pub(crate) fn collect(named: &[PathBuf]) -> Result<Collected> {
    let (mut collected, mut paths) = (Collected::default(), Vec::new());
    for top in named {
        let found = search::find(top)?;
        if found.is_empty() {
            return Err(bad(top, &format!("it has no {SKILL_FILE} at any depth: name a folder that holds skills")));
        }
        for path in found {
            match folder::read(&path) {
                Ok(Read { skill, left_out }) => {
                    collected.skills.push(skill);
                    collected.notes.extend(left_out);
                    paths.push(path);
                }
                Err(error) => {
                    let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned();
                    collected.refused.push(Refused { name, error });
                }
            }
        }
    }
    collected.rename_namesakes(&paths);
    collected.refuse_the_largest();
    Ok(collected)
}

/// A note on each folder that lies beside an author's skills and holds none, since it may have been meant as one.
pub(super) fn strays(top: &Path) -> Result<Vec<String>> {
    let beside = if search::is_skill(top) { Vec::new() } else { entries(top)? };
    let is_stray = |path: &PathBuf| path.is_dir() && search::find(path).is_ok_and(|found| found.is_empty());
    let note = |path: PathBuf| format!("{} is left out, since it has no {SKILL_FILE} of its own", path.display());
    Ok(beside.into_iter().filter(is_stray).map(note).collect())
}

#[cfg(feature = "cli")]
pub(crate) fn read(path: &Path) -> Result<Skill> {
    folder::read(path).map(|read| read.skill)
}

impl Collected {
    fn rename_namesakes(&mut self, paths: &[PathBuf]) {
        let named: Vec<_> = paths.iter().zip(&self.skills).map(|(path, skill)| (&**path, &*skill.name)).collect();
        let names = search::distinct_names(&named);
        for ((skill, name), path) in self.skills.iter_mut().zip(names).zip(paths) {
            if skill.name != name {
                self.notes.push(format!("{} is the skill `{name}`, since another has its name", path.display()));
                skill.name = name;
            }
        }
    }

    /// Refuses the largest skills until the rest fit in a pack.
    fn refuse_the_largest(&mut self) {
        let mut total: u64 = self.skills.iter().map(Skill::size).sum();
        let (whole, limit) = (Unit::Bytes.show(total), Unit::Bytes.show(MAX_SKILLS_BYTES));
        let mut sizes: Vec<_> = self.skills.iter().map(|skill| (skill.size(), skill.name.clone())).collect();
        sizes.sort_by_key(|(size, _)| Reverse(*size));
        for (size, name) in sizes {
            if total <= MAX_SKILLS_BYTES {
                return;
            }
            total -= size;
            self.skills.retain(|skill| skill.name != name);
            let message = format!(
                "the skills hold {whole}, and those of one pack may hold {limit}. `{name}` is among the largest, with \
                 {}: give it a pack of its own",
                Unit::Bytes.show(size)
            );
            self.refused.push(Refused { name, error: Error::refused(Code::TooLarge, message) });
        }
    }
}
