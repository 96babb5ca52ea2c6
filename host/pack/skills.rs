//! Reading a skill's folder into a pack, byte for byte. Only what is unsafe is refused.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

use super::section;
use crate::contract::limits::{MAX_FILES_IN_SKILL, MAX_SKILL_BYTES, Unit};
use crate::contract::{Code, Error, IoContext, Result, SKILL_FILE, Skill, SkillFile};
use crate::os::files;

/// What git, an interpreter or a file manager leaves in a folder.
const IGNORED: [&str; 3] = [".git", ".DS_Store", "__pycache__"];

/// Reads each of `named`, a skill or a folder of skills. Also returns a note on each thing left out.
pub(super) fn read_all(base: &Path, named: &[PathBuf]) -> Result<(Vec<Skill>, Vec<String>)> {
    let (mut skills, mut left_out) = (Vec::new(), Vec::new());
    for folder in named.iter().map(|name| base.join(name)) {
        let within = if is_skill(&folder) { Vec::new() } else { entries(&folder)? };
        let (within, others): (Vec<_>, Vec<_>) = within.into_iter().partition(|inner| is_skill(inner));
        let others =
            others.iter().filter(|other| other.is_dir() && !IGNORED.iter().any(|ignored| other.ends_with(ignored)));
        left_out.extend(
            others.map(|other| format!("{} is left out, since it has no {SKILL_FILE} of its own", other.display())),
        );
        for folder in if within.is_empty() { vec![folder] } else { within } {
            let reader = Reader::read(&folder)?;
            left_out.extend(reader.left_out);
            skills.push(reader.skill);
        }
    }
    Ok((skills, left_out))
}

#[cfg(feature = "cli")]
pub(crate) fn read(folder: &Path) -> Result<Skill> {
    Reader::read(folder).map(|reader| reader.skill)
}

fn is_skill(folder: &Path) -> bool {
    folder.join(SKILL_FILE).symlink_metadata().is_ok()
}

/// A folder's entries, sorted so that packing is reproducible.
fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = entries.cannot("read", folder)?;
    paths.sort();
    Ok(paths)
}

struct Reader {
    root: PathBuf,
    skill: Skill,
    left_out: Vec<String>,
    entries: usize,
    bytes: u64,
}

impl Reader {
    fn read(folder: &Path) -> Result<Self> {
        let root = folder.canonicalize().cannot("read", folder)?;
        let name = folder.file_name().or(root.file_name()).unwrap_or_default().to_string_lossy().into_owned();
        let skill = Skill { name, files: BTreeMap::new() };
        let mut reader = Self { root: root.clone(), skill, left_out: Vec::new(), entries: 0, bytes: 0 };
        reader.add_folder("", &mut vec![root]).map(|()| reader)
    }

    /// Adds the last folder of `open`, whose other entries are its real ancestors and reveal a symlink loop.
    fn add_folder(&mut self, prefix: &str, open: &mut Vec<PathBuf>) -> Result<()> {
        let folder = open.last().cloned().unwrap_or_default();
        for path in entries(&folder)? {
            let name = path.file_name().and_then(|name| name.to_str());
            let name = name.ok_or_else(|| bad(&path, "its name is not UTF-8: rename it"))?;
            self.entries += 1;
            self.check_size()?;
            if IGNORED.contains(&name) {
                continue;
            }
            let target = path.canonicalize().or_else(|_| path.read_link().map(|link| plain(&folder.join(link))));
            let target = target.cannot("read", &path)?;
            if !target.starts_with(&self.root) {
                return Err(bad(
                    &path,
                    "it is a symlink that leaves the skill's folder: copy the file in, or remove it",
                ));
            }
            let inner = format!("{prefix}{name}");
            match path.metadata() {
                Ok(found) if found.is_file() => self.add_file(inner, &target)?,
                Ok(found) if found.is_dir() && !open.contains(&target) => {
                    open.push(target);
                    self.add_folder(&format!("{inner}/"), open)?;
                    open.pop();
                }
                Ok(found) if found.is_dir() => self.leave_out(&inner, "a symlink to a folder that holds it"),
                Ok(_) => self.leave_out(&inner, "neither a file nor a folder"),
                Err(_) => self.leave_out(&inner, "a symlink to nothing"),
            }
        }
        Ok(())
    }

    fn add_file(&mut self, inner: String, real: &Path) -> Result<()> {
        let content = files::read(real, MAX_SKILL_BYTES)?;
        if files::is_private_key(&content) {
            return Err(bad(real, "it is a private key, which the pack would publish: move it out of the skill"));
        }
        if [real, Path::new(&inner)].into_iter().any(holds_variables) {
            self.leave_out(&inner, "where secrets are kept");
            return Ok(());
        }
        // A skill's folder may be the author's own, where the last pack was written.
        if section::split(&content).is_ok() {
            self.leave_out(&inner, "a signed pack");
            return Ok(());
        }
        self.bytes += content.len() as u64;
        self.skill.files.insert(inner, SkillFile(content));
        self.check_size()
    }

    fn leave_out(&mut self, inner: &str, what: &str) {
        self.left_out.push(format!("the skill `{}` goes without `{inner}`, which is {what}", self.skill.name));
    }

    fn check_size(&self) -> Result<()> {
        if self.entries <= MAX_FILES_IN_SKILL && self.bytes <= MAX_SKILL_BYTES {
            return Ok(());
        }
        let size = Unit::Bytes.show(MAX_SKILL_BYTES);
        Err(bad(
            &self.root,
            &format!("a skill may hold {MAX_FILES_IN_SKILL} files and {size}: move the rest elsewhere"),
        ))
    }
}

/// Whether a file is `.env`, `.env.local` or the like, and not a template such as `.env.example`.
fn holds_variables(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.starts_with(".env") && ![".example", ".sample", ".template"].iter().any(|ending| name.ends_with(ending))
}

/// Where a path that does not exist would lead, by its text.
fn plain(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut plain, name| {
        match name {
            Component::ParentDir => drop(plain.pop()),
            name => plain.push(name),
        }
        plain
    })
}

fn bad(path: &Path, problem: &str) -> Error {
    Error::refused(Code::BadSkill, format!("{}: {problem}", path.display()))
}
