//! What a release stored, from `tests/released/`, put back in a throwaway folder.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use regex::{Captures, Regex};
use serde_json::Value;

use crate::support::{Operator, Postgres, psql, repository, sha256, text};

pub struct Release {
    pub operator: Operator,
    folder: PathBuf,
    facts: Value,
}

impl Release {
    pub fn each() -> impl Iterator<Item = Self> {
        let entries = fs::read_dir(repository("tests/released")).unwrap().map(|entry| entry.unwrap().path());
        let folders: Vec<PathBuf> = entries.filter(|path| path.is_dir()).collect();
        assert!(!folders.is_empty());
        folders.into_iter().map(Self::restore)
    }

    pub fn first() -> Self {
        Self::restore(repository("tests/released/1"))
    }

    fn restore(folder: PathBuf) -> Self {
        println!("restoring {}", folder.display());
        let mut operator = Operator::bare();
        operator.fleet = None;
        copy(&folder, &operator.path(""));
        let facts = serde_json::from_slice(&fs::read(folder.join("facts.json")).unwrap()).unwrap();
        let release = Self { operator, folder, facts };
        release.relocate();
        release
    }

    /// A call's id, a pack's digest or a token, by the name that `tests/released/make` gave it.
    #[track_caller]
    pub fn fact(&self, name: &str) -> &str {
        text(&self.facts[name])
    }

    /// What the release itself printed of its records.
    pub fn said(&self, name: &str) -> Value {
        serde_json::from_slice(&fs::read(self.folder.join(format!("said/{name}.json"))).unwrap()).unwrap()
    }

    /// Restores its fleet's database, and joins it.
    pub fn join_fleet(&mut self) -> Postgres {
        let postgres = Postgres::new();
        psql(&postgres.url(), &format!("\\i '{}'", self.operator.path("postgres.sql").display())).unwrap();
        self.operator.fleet = Some((postgres.url(), "first".into()));
        postgres
    }

    /// Kept changes and the journal name real folders and inodes, which no copy has. This puts in the copy's, with the
    /// digests that cover them, and leaves every other byte as it was stored.
    fn relocate(&self) {
        let Self { operator, .. } = self;
        let moved = |stored: &[u8]| {
            let state = format!("{}/home/.local/share/toolpen/{}", self.fact("top"), self.fact("state"));
            str::from_utf8(stored)
                .unwrap()
                .replace(&state, operator.state.to_str().unwrap())
                .replace(&format!("{}/project", self.fact("top")), operator.workspace.to_str().unwrap())
        };
        let changes = operator.state.join("changes");
        for path in fs::read_dir(&changes).unwrap().map(|entry| entry.unwrap().path()) {
            if path.extension().is_none() && !path.ends_with("journal") {
                let stored = fs::read(&path).unwrap();
                let (rest, length) = stored.split_last_chunk().unwrap();
                let (files, index) = rest.split_at(rest.len() - u64::from_le_bytes(*length) as usize);
                let new = moved(index);
                fs::write(&path, [files, new.as_bytes(), &(new.len() as u64).to_le_bytes()].concat()).unwrap();
                let (new, old) = (sha256(new), sha256(index));
                operator.tamper(&format!("UPDATE bundles SET digest = '{new}' WHERE digest = '{old}'"));
            }
        }

        let inodes = fs::read_to_string(operator.path("inodes")).unwrap();
        let inodes: HashMap<&str, &str> = inodes.lines().filter_map(|line| line.split_once(' ')).collect();
        // Git keeps no empty folder.
        let missing = inodes.values().map(|path| operator.path(path)).filter(|path| !path.exists());
        missing.for_each(|folder| fs::create_dir_all(folder).unwrap());
        let stored = fs::read(changes.join("journal")).unwrap();
        let (digest, plan) = stored.split_at(65);
        assert_eq!(digest, format!("{}\n", sha256(plan)).as_bytes());
        let plan = moved(plan);
        let plan = Regex::new(r#""inode":(\d+)"#).unwrap().replace_all(&plan, |found: &Captures| {
            format!(r#""inode":{}"#, operator.path(inodes[&found[1]]).metadata().unwrap().ino())
        });
        fs::write(changes.join("journal"), format!("{}\n{plan}", sha256(&*plan))).unwrap();
    }
}

/// With the modes that the project's files had, whatever a checkout gave them.
fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let to = to.join(entry.file_name());
        if entry.file_type().unwrap().is_dir() {
            copy(&entry.path(), &to);
        } else {
            fs::copy(entry.path(), &to).unwrap();
            fs::set_permissions(to, fs::Permissions::from_mode(0o644)).unwrap();
        }
    }
}
