//! Reading one skill's folder, byte for byte. Only what is unsafe is refused.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

use crate::contract::limits::{MAX_FILES_IN_SKILL, MAX_SKILL_BYTES, Unit};
use crate::contract::{Code, Error, IoContext, OPERATOR_FILES, Result, SKILL_FILE, Skill, SkillFile, text};
use crate::os::files;
use crate::pack::section;

/// What git, an interpreter or a file manager leaves in a folder.
const LITTER: [&str; 4] = [".git", ".DS_Store", ".venv", "__pycache__"];

/// Says in what words a file is protected, if one of this path and content must not be packed.
pub(crate) type Withholds<'a> = &'a dyn Fn(&str, &[u8]) -> Option<String>;

/// The entries of a folder that may be packed, sorted so that packing is reproducible.
pub(super) fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = entries.cannot("read", folder)?;
    paths.retain(|path| !LITTER.iter().any(|name| path.ends_with(name)));
    paths.sort();
    Ok(paths)
}

/// What a skill's folder holds, found before any of it is read.
pub(super) struct Survey {
    root: PathBuf,
    pub(super) name: String,
    files: Vec<Found>,
    /// A note on each thing that the skill goes without.
    notes: Vec<String>,
    entries: usize,
}

struct Found {
    /// Its path within the skill.
    inner: String,
    real: PathBuf,
    size: u64,
}

impl Survey {
    pub(super) fn of(folder: &Path) -> Result<Self> {
        let root = folder.canonicalize().cannot("read", folder)?;
        let name = folder.file_name().or(root.file_name()).unwrap_or_default().to_string_lossy().into_owned();
        let mut survey = Self { root: root.clone(), name, files: Vec::new(), notes: Vec::new(), entries: 0 };
        survey.add_folder("", &mut vec![root])?;
        survey.check_size().map(|()| survey)
    }

    pub(super) fn size(&self) -> u64 {
        self.files.iter().map(|file| file.size).sum()
    }

    /// Reads the skill, and gives the notes on it. A file behind a symlink is judged by both of its names.
    pub(super) fn read(mut self, withholds: Withholds) -> Result<(Skill, Vec<String>)> {
        let mut files = BTreeMap::new();
        for Found { inner, real, .. } in std::mem::take(&mut self.files) {
            let content = files::read(&real, MAX_SKILL_BYTES)?;
            if files::is_private_key(&content) {
                return Err(bad(&real, "it is a private key, which the pack would publish: move it out of the skill"));
            }
            let names = [&*inner, &real.strip_prefix(&self.root).unwrap_or(&real).to_string_lossy()];
            if names.iter().any(|name| holds_variables(Path::new(name))) {
                self.leave_out(&inner, "where secrets are kept");
            } else if let Some(rule) = names.iter().find_map(|name| withholds(name, &content)) {
                self.leave_out(&inner, &format!("protected {rule}"));
            } else if section::split(&content).is_ok() {
                // A skill's folder may be the author's own, where the last pack was written.
                self.leave_out(&inner, "a signed pack");
            } else {
                files.insert(inner, SkillFile(content.into()));
            }
        }
        let within = files.keys().filter(|path| path.ends_with(&format!("/{SKILL_FILE}"))).count();
        let (name, within) = (self.name, (within > 0).then(|| text::count(within, "other skill")));
        self.notes.extend(within.map(|within| format!("the skill `{name}` holds {within}, listed only as its files")));
        let skill = Skill { name, files };
        skill.check().map_err(|problem| bad(&self.root, &problem))?;
        Ok((skill, self.notes))
    }

    /// Adds the last folder of `open`, whose other entries are its real ancestors and reveal a symlink loop.
    fn add_folder(&mut self, prefix: &str, open: &mut Vec<PathBuf>) -> Result<()> {
        let folder = open.last().cloned().unwrap_or_default();
        for path in entries(&folder)? {
            let name = path.file_name().and_then(|name| name.to_str());
            let name = name.ok_or_else(|| bad(&path, "its name is not UTF-8: rename it"))?;
            self.entries += 1;
            if self.entries > MAX_FILES_IN_SKILL {
                let problem =
                    format!("a skill may hold {MAX_FILES_IN_SKILL} files, and the count runs out in `{prefix}`");
                return Err(bad(&self.root, &format!("{problem}: move the rest elsewhere")));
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
            let is_among = |names: &[&str]| {
                let within = target.strip_prefix(&self.root).unwrap_or(&target);
                within.iter().any(|step| names.iter().any(|name| step == *name))
            };
            match path.metadata() {
                _ if is_among(&OPERATOR_FILES) => self.leave_out(&inner, "an operator's"),
                _ if is_among(&LITTER) => self.leave_out(&inner, "a symlink to what is never packed"),
                Ok(found) if found.is_file() => self.files.push(Found { inner, real: target, size: found.len() }),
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

    fn leave_out(&mut self, inner: &str, what: &str) {
        self.notes.push(format!("the skill `{}` goes without `{inner}`, which is {what}", self.name));
    }

    fn check_size(&self) -> Result<()> {
        let size = self.size();
        let Some(largest) = self.files.iter().max_by_key(|file| file.size).filter(|_| size > MAX_SKILL_BYTES) else {
            return Ok(());
        };
        let [size, limit, most] = [size, MAX_SKILL_BYTES, largest.size].map(|bytes| Unit::Bytes.show(bytes));
        let problem = format!("it holds {size}, and a skill may hold {limit}. Its largest file is `{}`", largest.inner);
        Err(bad(&self.root, &format!("{problem}, of {most}: move that elsewhere")))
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

pub(super) fn bad(path: &Path, problem: &str) -> Error {
    Error::refused(Code::BadSkill, format!("{}: {problem}", path.display()))
}
