//! The ignore rules of one folder.

use std::fs::{self, File};
use std::io::Read;
use std::iter;
use std::path::Path;

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::Place;
use crate::host::Kind;
use crate::walk::Entry;

/// Rules past this much of a file are not read.
const RULE_FILE_BYTES: u64 = 1 << 20;

pub struct Rules {
    folder: Place,
    globs: Gitignore,
}

impl Rules {
    /// Reads only what the folder's listing leads to, and follows no link: the host
    /// counts a try at a hidden or outside path against the call.
    pub fn load(folder: &Place, entries: &[Entry]) -> Option<Self> {
        let listed = |name| entries.iter().find(|entry| entry.name == name);
        let exclude = listed(".git").and_then(|git| exclude_file(folder, git));
        let gitignore = listed(".gitignore").filter(|file| file.kind == Kind::File).map(|file| &file.place);

        exclude.as_ref().or(gitignore)?;

        // The last rule that matches wins, so `.gitignore` overrides `exclude`.
        let mut builder = GitignoreBuilder::new(".");
        for text in exclude.iter().chain(gitignore).filter_map(read) {
            for line in text.trim_start_matches('\u{FEFF}').lines() {
                // As in Git, a malformed rule matches nothing.
                let _ = builder.add_line(None, line);
            }
        }
        let globs = builder.build().ok().filter(|globs| !globs.is_empty())?;
        let folder = folder.clone();
        Some(Self { folder, globs })
    }

    /// Whether these rules exclude an entry, or `None` if they do not mention it.
    pub fn excludes(&self, entry: &Entry) -> Option<bool> {
        let path = entry.place.below(&self.folder)?;
        match self.globs.matched(path, entry.kind == Kind::Folder) {
            Match::None => None,
            Match::Ignore(_) => Some(true),
            Match::Whitelist(_) => Some(false),
        }
    }
}

/// A repository's `info/exclude`. In a submodule or a linked work tree, `.git` is a file that says where to look.
fn exclude_file(folder: &Place, git: &Entry) -> Option<Place> {
    let named = |file: &Place, prefix, from: &Place| {
        from.join(Path::new(read(&regular_file(file.clone())?)?.strip_prefix(prefix)?.trim()))
    };
    let own = if git.kind == Kind::Folder { git.place.clone() } else { named(&git.place, "gitdir:", folder)? };
    let shared = named(&own.child("commondir"), "", &own).unwrap_or(own);
    regular_file(shared.child("info/exclude"))
}

/// The place, if it is a regular file with no link on the way to it.
fn regular_file(place: Place) -> Option<Place> {
    let metadata = |place: &Place| fs::symlink_metadata(place.path()).ok();
    let folders: Vec<_> = iter::successors(place.parent(), Place::parent).collect();
    let is_direct = folders.iter().rev().all(|folder| metadata(folder).is_some_and(|found| found.is_dir()));
    (is_direct && metadata(&place)?.is_file()).then_some(place)
}

fn read(place: &Place) -> Option<String> {
    let mut bytes = Vec::new();
    let file = File::open(place.path()).ok()?;
    file.take(RULE_FILE_BYTES).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
