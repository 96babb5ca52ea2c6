//! Real folders as plain data: building one, and reading one back.

use std::collections::BTreeMap;
use std::fmt;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::contract::Digest;
use crate::os::names::{as_text, on_disk};

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Item {
    File { bytes: Vec<u8>, mode: u32 },
    Folder { mode: u32 },
    Link(String),
}

impl fmt::Debug for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File { bytes, mode } if bytes.len() < 40 => write!(f, "{mode:o} \"{}\"", bytes.escape_ascii()),
            Self::File { bytes, mode } => write!(f, "{mode:o} {} bytes {}", bytes.len(), Digest::of(bytes).short()),
            Self::Folder { mode } => write!(f, "{mode:o} folder"),
            Self::Link(target) => write!(f, "-> {target}"),
        }
    }
}

/// By path, so a folder comes before what it holds.
pub(crate) type Snapshot = BTreeMap<String, Item>;

pub(crate) fn file(text: &str) -> Item {
    Item::File { bytes: text.into(), mode: 0o640 }
}

pub(crate) fn folder() -> Item {
    Item::Folder { mode: 0o750 }
}

pub(crate) fn link(target: &str) -> Item {
    Item::Link(target.into())
}

/// These items, and the folders that their paths imply.
pub(crate) fn tree<'a>(items: impl IntoIterator<Item = (&'a str, Item)>) -> Snapshot {
    let mut tree = Snapshot::new();
    for (path, item) in items {
        for (end, _) in path.match_indices('/') {
            tree.entry(path[..end].into()).or_insert_with(folder);
        }
        tree.insert(path.into(), item);
    }
    tree
}

/// A temporary folder that holds a mount, and whatever a test puts beside it.
pub(crate) struct Site {
    top: TempDir,
    pub(crate) mount: PathBuf,
}

impl Site {
    pub(crate) fn new(tree: &Snapshot) -> Self {
        // Syncing is free on a tmpfs.
        let top = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
        let mut site = Self { top, mount: PathBuf::new() };
        site.mount = site.build("mount", tree);
        site.build("spill", &Snapshot::new());
        site
    }

    pub(crate) fn beside(&self, name: &str) -> PathBuf {
        self.top.path().canonicalize().unwrap().join(name)
    }

    pub(crate) fn at(&self, path: &str) -> PathBuf {
        self.mount.join(on_disk(path))
    }

    pub(crate) fn snapshot(&self) -> Snapshot {
        snapshot(&self.mount)
    }

    /// Makes a folder beside the mount, or makes it anew.
    pub(crate) fn build(&self, name: &str, tree: &Snapshot) -> PathBuf {
        let root = self.beside(name);
        if root.exists() {
            fs::remove_dir_all(&root).unwrap();
        }
        fs::create_dir(&root).unwrap();
        for (path, item) in tree {
            let path = root.join(on_disk(path));
            match item {
                Item::File { bytes, .. } => fs::write(&path, bytes).unwrap(),
                Item::Folder { .. } => fs::create_dir(&path).unwrap(),
                Item::Link(target) => symlink(on_disk(target), &path).unwrap(),
            }
            if let Item::File { mode, .. } | Item::Folder { mode } = item {
                fs::set_permissions(&path, PermissionsExt::from_mode(*mode)).unwrap();
            }
        }
        root
    }
}

/// Every path below a folder, in order. No symlink is followed.
pub(crate) fn walk(root: &Path) -> BTreeMap<String, fs::Metadata> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(root).unwrap().map(Result::unwrap) {
        let (name, metadata) = (as_text(&entry.file_name()).into_owned(), entry.metadata().unwrap());
        if metadata.is_dir() {
            found.extend(walk(&entry.path()).into_iter().map(|(path, inner)| (format!("{name}/{path}"), inner)));
        }
        found.insert(name, metadata);
    }
    found
}

pub(crate) fn snapshot(root: &Path) -> Snapshot {
    let item = |path: PathBuf, metadata: fs::Metadata| match metadata.mode() & 0o7777 {
        mode if metadata.is_dir() => Item::Folder { mode },
        mode if metadata.is_file() => Item::File { bytes: fs::read(path).unwrap(), mode },
        _ => link(&as_text(fs::read_link(path).unwrap().as_os_str())),
    };
    walk(root).into_iter().map(|(path, metadata)| (path.clone(), item(root.join(on_disk(&path)), metadata))).collect()
}
