//! What a confined process is given for its whole life.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use zeroize::Zeroizing;

use super::Toolchain;
use super::toolchain::Part;
use crate::contract::confinement::HostGrant;
use crate::contract::{Code, Error, Limits, Result, STATE_MOUNT};
use crate::scratch::{Mount, database_of};

/// Where a server finds its private home. A process without one has `/tmp`.
pub(crate) const HOME: &str = "/state";

/// Variables that keep honest programs from writing as they read. The settings may give other values.
const DEFAULTS: [(&str, &str); 11] = [
    ("PATH", "/usr/local/bin:/usr/bin:/bin"),
    ("LANG", "C.UTF-8"),
    ("XDG_CACHE_HOME", "/tmp/.cache"),
    ("PYTHONDONTWRITEBYTECODE", "1"),
    ("UV_NO_SYNC", "1"),
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GIT_CONFIG_COUNT", "2"),
    // Inode numbers differ in the sandbox, so git would read every file to see whether it has changed.
    ("GIT_CONFIG_KEY_0", "core.checkStat"),
    ("GIT_CONFIG_VALUE_0", "minimal"),
    ("GIT_CONFIG_KEY_1", "maintenance.auto"),
    ("GIT_CONFIG_VALUE_1", "false"),
];

#[derive(Clone)]
pub(crate) struct Plan {
    /// The program, and its arguments.
    pub(crate) words: Vec<String>,
    pub(crate) env: Vec<(String, Zeroizing<String>)>,
    pub(crate) start_in: PathBuf,
    /// The folders of its scratch layers.
    pub(crate) views: Vec<View>,
    pub(crate) toolchain: Toolchain,
    /// A real folder that it writes directly, as an installer does, and the path at which it finds that.
    pub(crate) output: Option<(PathBuf, PathBuf)>,
    /// The hosts that it may ever reach. Each stretch's route decides whether it does.
    pub(crate) hosts: BTreeSet<HostGrant>,
    /// The host's own files, which it must not see even if they lie among the system's.
    pub(crate) sealed: Vec<PathBuf>,
    pub(crate) limits: Limits,
    /// A private folder of the host's. The scratch layers are mounted over it, in the process's namespace alone.
    pub(crate) mount_point: PathBuf,
}

/// Where a process finds one folder of its scratch layer.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct View {
    /// The name of the mount, or of the packed folder.
    pub(crate) name: String,
    pub(crate) at: PathBuf,
    /// The real folder, if it shows the whole of one.
    pub(crate) real: Option<PathBuf>,
    /// The operator's folder, if `real` is only a subfolder of that.
    pub(crate) top: Option<PathBuf>,
    /// Set if it shows just this file, with those that [belong to it](shows_file).
    pub(crate) file: Option<String>,
}

impl View {
    /// The view of a folder at `/NAME`, where a guest would find it.
    pub(crate) fn by_name(name: &str) -> Self {
        Self { name: name.to_owned(), at: Path::new("/").join(name), real: None, top: None, file: None }
    }

    /// The view of a mount at `/NAME`.
    pub(crate) fn of(mount: &Mount) -> Self {
        let top = (!mount.within.is_empty()).then(|| mount.top().to_owned());
        Self { real: Some(mount.root.clone()), top, ..Self::by_name(&mount.name) }
    }
}

/// Whether the grant of a file covers a name in its folder: the file, SQLite's side files, its lock file, and the
/// temporary files through which programs replace it.
pub(crate) fn shows_file(file: &str, name: &str) -> bool {
    let is_own = |ending: &str| matches!(ending, "" | ".lock") || (ending.starts_with('.') && ending.ends_with(".tmp"));
    database_of(name) == Some(file) || name.strip_prefix(file).is_some_and(is_own)
}

impl Plan {
    /// A plan that gives a program nothing but the system's own files.
    pub(crate) fn bare(words: Vec<String>, limits: Limits, mount_point: &Path) -> Self {
        Self {
            words,
            env: Vec::new(),
            start_in: "/tmp".into(),
            views: Vec::new(),
            toolchain: Toolchain::default(),
            output: None,
            hosts: BTreeSet::new(),
            sealed: Vec::new(),
            limits,
            mount_point: mount_point.to_owned(),
        }
    }

    /// Fails if a folder of its toolchain lies in a mount, but outside the subfolder that it is confined to. A toolchain
    /// is seen with no protection, and other runs can write there.
    pub(super) fn check_toolchain(&self) -> Result<()> {
        let holds = |folder: &Option<PathBuf>, path: &Path| folder.as_ref().is_some_and(|it| path.starts_with(it));
        let is_beyond = |path: &&PathBuf| {
            self.views.iter().any(|view| holds(&view.top, path))
                && !self.views.iter().any(|view| holds(&view.real, path))
                && !self.sealed.iter().any(|sealed| path.starts_with(sealed))
        };
        let folders = self.toolchain.parts.iter().filter(|(_, part)| **part == Part::Folder).map(|(path, _)| path);
        folders.into_iter().find(is_beyond).map_or(Ok(()), |path| {
            let cause = "its program lies among the folders of other runs. An operator can install it elsewhere";
            Err(Error::usage(Code::BadMount, format!("{}: {cause}", path.display())).telling_model(cause))
        })
    }

    /// Its `PATH`.
    pub(crate) fn search_path(&self) -> &str {
        self.variables()["PATH"]
    }

    /// Its whole environment, but for the proxy.
    pub(super) fn variables(&self) -> BTreeMap<&str, &str> {
        let has_view = |is_it: &dyn Fn(&View) -> bool| self.views.iter().any(is_it);
        let is_tmp_granted = has_view(&|view| view.at == Path::new("/tmp") && view.file.is_none());
        let mut all = BTreeMap::from(DEFAULTS);
        if is_tmp_granted {
            all.extend([("TMPDIR", "/dev/shm"), ("XDG_CACHE_HOME", "/dev/shm/.cache")]);
        }
        all.extend(self.toolchain.env.iter().map(|(name, value)| (*name, value.as_str())));
        all.extend(self.env.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        all.insert("HOME", if has_view(&|view| view.name == STATE_MOUNT) { HOME } else { "/tmp" });
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_grant_of_a_file_covers_its_side_files_and_no_neighbour() {
        let names = ["a.db", "a.db-wal", "a.db.lock", "a.db.1f.tmp", "a.db.bak", "a.db2", "a.dbx.tmp", "b.db-wal", "a"];
        assert_eq!(Vec::from_iter(names.into_iter().filter(|name| shows_file("a.db", name))), names[..4]);
    }
}
