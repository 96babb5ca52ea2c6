//! Collecting skills for a pack. [`search`] finds and names them, and [`folder`] reads each.

mod folder;
mod search;

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use self::folder::{Survey, Withholds, bad, entries};
use crate::contract::limits::{MAX_SKILLS_BYTES, Unit};
use crate::contract::{Code, Error, IoContext, Result, SKILL_FILE, Skill};

/// The skills that can be packed, and what became of the rest.
#[derive(Default)]
pub(crate) struct Collected {
    pub(crate) skills: Vec<Skill>,
    /// A note on each thing in their folders that is not packed, or is packed under another name.
    pub(crate) notes: Vec<String>,
    pub(crate) refused: Vec<Refused>,
}

/// A skill that cannot be packed.
pub(crate) struct Refused {
    pub(crate) name: String,
    pub(crate) error: Error,
}

/// A skill that is found, and not yet read.
struct Candidate {
    /// Its path from the folder that was named, so that its name is the same wherever that folder lies.
    path: PathBuf,
    survey: Survey,
}

/// Collects the skills of a folder that the operator did not write. It follows no link out of `top`, which
/// must be free of symlinks.
pub(crate) fn collect_for_operator(top: &Path, withholds: Withholds) -> Result<Collected> {
    let mut collected = Collected::default();
    let (within, outside): (Vec<_>, Vec<_>) =
        collected.find(top)?.into_iter().partition(|path| path.canonicalize().is_ok_and(|real| real.starts_with(top)));
    for link in outside {
        let real = link.canonicalize().unwrap_or_default();
        let problem = format!("it is a symlink to {}: pin a folder that holds the skill itself", real.display());
        collected.refuse(&link, bad(&link, &problem));
    }
    let candidates = within.iter().filter_map(|path| collected.survey(path, top)).collect();
    collected.read(candidates, withholds);
    Ok(collected)
}

/// Collects an author's skills, from each of `named`. An author can mend a skill, so one that is refused is an error.
pub(super) fn collect_for_author(base: &Path, named: &[PathBuf]) -> Result<Collected> {
    let (mut collected, mut candidates, mut seen) = (Collected::default(), Vec::new(), HashSet::new());
    for top in named.iter().map(|name| base.join(name)) {
        let top = &top;
        for path in collected.find(top)? {
            if seen.insert(path.canonicalize().cannot("open", &path)?) {
                candidates.extend(collected.survey(&path, base));
            }
        }
        // A folder that lies beside the skills and holds none may have been meant as one.
        let beside = if search::is_skill(top) { Vec::new() } else { entries(top)? };
        let is_stray =
            |path: &&PathBuf| path.is_dir() && search::find(path, &mut Vec::new()).is_ok_and(|it| it.is_empty());
        let note = |path: &PathBuf| format!("{} is left out, since it has no {SKILL_FILE} of its own", path.display());
        collected.notes.extend(beside.iter().filter(is_stray).map(note));
    }
    collected.read(candidates, &|_, _| None);
    collected.refused.first().map(|refused| refused.error.clone()).map_or(Ok(collected), Err)
}

#[cfg(feature = "cli")]
pub(crate) fn read(path: &Path) -> Result<Skill> {
    Survey::of(path)?.read(&|_, _| None).map(|(skill, _)| skill)
}

impl Collected {
    fn find(&mut self, top: &Path) -> Result<Vec<PathBuf>> {
        let none = || bad(top, &format!("it has no {SKILL_FILE} at any depth: name a folder that holds skills"));
        Some(search::find(top, &mut self.notes)?).filter(|found| !found.is_empty()).ok_or_else(none)
    }

    fn survey(&mut self, path: &Path, top: &Path) -> Option<Candidate> {
        let survey = Survey::of(path).map_err(|error| self.refuse(path, error)).ok()?;
        Some(Candidate { path: path.strip_prefix(top).unwrap_or(path).to_owned(), survey })
    }

    fn refuse(&mut self, path: &Path, error: Error) {
        let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned();
        self.refused.push(Refused { name, error });
    }

    fn read(&mut self, candidates: Vec<Candidate>, withholds: Withholds) {
        let named: Vec<_> = candidates.iter().map(|it| (&*it.path, &*it.survey.name)).collect();
        let (names, too_large) = (search::distinct_names(&named), too_large(&candidates));
        for ((Candidate { path, mut survey }, name), refusal) in candidates.into_iter().zip(names).zip(too_large) {
            if survey.name != name {
                self.notes.push(format!("{} is the skill `{name}`, since another has its name", path.display()));
                survey.name = name.clone();
            }
            match refusal.map_or_else(|| survey.read(withholds), Err) {
                Ok((skill, notes)) => {
                    self.skills.push(skill);
                    self.notes.extend(notes);
                }
                Err(error) => self.refused.push(Refused { name, error }),
            }
        }
    }
}

/// A refusal for each of the largest skills, until the rest fit in a pack.
fn too_large(candidates: &[Candidate]) -> Vec<Option<Error>> {
    let mut refusals = vec![None; candidates.len()];
    let mut surveys: Vec<(usize, &Survey)> = candidates.iter().map(|it| &it.survey).enumerate().collect();
    surveys.sort_by_cached_key(|(_, survey)| Reverse(survey.size()));
    let mut total: u64 = surveys.iter().map(|(_, survey)| survey.size()).sum();
    let (whole, limit) = (Unit::Bytes.show(total), Unit::Bytes.show(MAX_SKILLS_BYTES));
    for (at, survey) in surveys {
        if total > MAX_SKILLS_BYTES {
            total -= survey.size();
            let message = format!(
                "the skills hold {whole}, and those of one pack may hold {limit}. `{}` is among the largest, with {}: \
                 give it a pack of its own",
                survey.name,
                Unit::Bytes.show(survey.size())
            );
            refusals[at] = Some(Error::refused(Code::TooLarge, message));
        }
    }
    refusals
}
