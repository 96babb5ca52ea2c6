//! An operator's folder and its state folder: finding them, creating them, and what lies where.

use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;

use super::residence::{self, key};
use super::{Lock, access, settings_file};
#[cfg(feature = "cli")]
use super::{PackSettings, Pin, PinKind, Settings};
use crate::contract::limits::{MAX_KEPT_INTERPRETERS, MAX_UNPINNED_COMPILED};
use crate::contract::moved::FolderMove;
use crate::contract::{
    Code, Digest, Error, Identity, IoContext, LOCK_FILE, PACKS_FOLDER, PackName, Result, SETTINGS_FILE, TRUST_FOLDER,
};
use crate::os::files::{self, Readers, resolve_existing_part};
use crate::os::lock::FileLock;

/// An operator's folder and its state folder. Both paths are absolute and free of symlinks.
#[derive(Clone, Debug)]
pub(crate) struct Folder {
    pub(crate) root: PathBuf,
    pub(crate) state: PathBuf,
    /// Set in a throwaway folder whose packs are explored: the file of the ledger that takes its records.
    pub(crate) explored_for: Option<PathBuf>,
}

impl Folder {
    /// Opens the folder at `root`. `state` defaults to `TOOLPEN_STATE`, and then to the user's data directory.
    pub(crate) fn open(root: &Path, state: Option<&Path>) -> Result<Self> {
        let folder = Self::existing(root, state)?;
        access::claim(&folder.state, &folder.ledger())?;
        folder.create_state_folders().map(|()| folder)
    }

    /// Finds a folder that is ready for use, and writes nothing.
    pub(super) fn existing(root: &Path, state: Option<&Path>) -> Result<Self> {
        if !root.join(SETTINGS_FILE).exists() {
            let message = format!(
                "{} holds no {SETTINGS_FILE}: run `toolpen init` there, or name another folder",
                root.display()
            );
            return Err(Error::usage(Code::NoFolder, message));
        }
        let folder = Self::locate(root, state)?;
        if let Some(note) = residence::left_behind(&folder) {
            return Err(Error::usage(Code::NotAdopted, format!("{note}. To start afresh, run `toolpen init`")));
        }
        Ok(folder)
    }

    pub(super) fn create_state_folders(&self) -> Result<()> {
        let names = ["compiled", "locks", "packs", "scratch"];
        names.iter().try_for_each(|name| files::create_private_folder(&self.state.join(name)))
    }

    /// Works out the paths, and creates nothing.
    pub(crate) fn locate(root: &Path, state: Option<&Path>) -> Result<Self> {
        let root = root.canonicalize().cannot("open", root)?;
        let named = state
            .map(Path::to_owned)
            .or_else(|| std::env::var_os("TOOLPEN_STATE").filter(|path| !path.is_empty()).map(Into::into));
        let state = match named {
            Some(state) => std::path::absolute(&state).cannot("open", state)?,
            None => Self::default_state(&root)?,
        };
        Ok(Self { root, state: resolve_existing_part(&state), explored_for: None })
    }

    /// The state in the data directory that belongs to the folder at `root`, even if that has been moved.
    pub(crate) fn default_state(root: &Path) -> Result<PathBuf> {
        let homeless =
            || Error::environment(Code::NoHome, "there is no home folder to keep state in: set TOOLPEN_STATE");
        residence::default_state(&Self::data_directory().ok_or_else(homeless)?, root)
    }

    /// Notes in the state where the folder is now, and returns the moves that kept changes must follow.
    pub(crate) fn check_in(&self) -> Result<Vec<FolderMove>> {
        residence::check_in(self)
    }

    /// A note on an earlier folder's state that adopting the folder at `root` would not take over, if any.
    pub(crate) fn left_behind(root: &Path, state: Option<&Path>) -> Option<String> {
        residence::left_behind(&Self::locate(root, state).ok().filter(|folder| folder.settings_file().exists())?)
    }

    /// Where every folder's state lies by default.
    pub(crate) fn data_directory() -> Option<PathBuf> {
        Some(etcetera::choose_base_strategy().ok()?.data_dir().join("toolpen"))
    }

    /// The cache of compiled code that `pack`, `test` and `--explore` share, so a large component compiles once.
    pub(crate) fn unpinned_cache() -> Option<PathBuf> {
        Self::shared_cache("unpinned", MAX_UNPINNED_COMPILED)
    }

    /// The Python interpreters that all folders share, so that one is built and compiled once for a machine.
    pub(crate) fn interpreter_cache() -> Option<PathBuf> {
        Self::shared_cache("python", MAX_KEPT_INTERPRETERS)
    }

    fn shared_cache(name: &str, kept: usize) -> Option<PathBuf> {
        let folder = Self::data_directory()?.join(name);
        files::create_private_folder(&folder).ok()?;
        files::keep_newest(&folder, kept);
        Some(folder)
    }

    /// Creates whichever of the operator's files are missing, and adopts the folder.
    pub(crate) fn init(root: &Path, state: Option<&Path>) -> Result<Self> {
        std::fs::create_dir_all(root.join(TRUST_FOLDER)).cannot("create", root.join(TRUST_FOLDER))?;
        let folder = Self::locate(root, state)?;
        access::claim(&folder.state, &folder.ledger())?;
        folder.create_state_folders()?;
        let _alone = folder.lock_for_change()?;
        if !folder.settings_file().exists() {
            files::write(&folder.settings_file(), settings_file::TEMPLATE.as_bytes(), Readers::Anyone)?;
        }
        if !folder.lock_file().exists() {
            Lock::default().write(&folder)?;
        }
        folder.check_in()?;
        residence::adopt(&folder)?;
        Self::open(root, Some(&folder.state))
    }

    /// The nearest folder at or above `start`. A cloned repository could hold one, so it must have been adopted.
    #[cfg(feature = "cli")]
    pub(crate) fn find_upward(start: &Path) -> Result<PathBuf> {
        let root = start.ancestors().find(|folder| folder.join(SETTINGS_FILE).exists()).ok_or_else(|| {
            let message = format!(
                "no {SETTINGS_FILE} is here or above: run `toolpen init`, or name a folder with --dir or TOOLPEN_DIR"
            );
            Error::usage(Code::NoFolder, message)
        })?;
        let folder = Self::locate(root, None)?;
        if !residence::is_adopted(&folder)? {
            let message = format!(
                "{} has not been adopted, and it may have come with a repository. Read its {SETTINGS_FILE}, \
                 {LOCK_FILE} and {TRUST_FOLDER}/, and then run `toolpen init` in it; or name it with --dir",
                root.display()
            );
            return Err(residence::left_behind(&folder)
                .into_iter()
                .fold(Error::usage(Code::NotAdopted, message), Error::and));
        }
        Ok(root.to_owned())
    }

    /// What adopting a folder would put in force, a line for each pack. Empty if it is new, or adopted already.
    /// `server_grants` says what a server may reach, in words that follow "an MCP server".
    #[cfg(feature = "cli")]
    pub(crate) fn unadopted_pins(
        root: &Path,
        state: Option<&Path>,
        server_grants: impl Fn(&Self, &Pin) -> String,
    ) -> Result<Vec<String>> {
        let folder = root.join(SETTINGS_FILE).exists().then(|| Self::locate(root, state)).transpose()?;
        let Some(folder) = folder else { return Ok(Vec::new()) };
        if residence::is_adopted(&folder)? {
            return Ok(Vec::new());
        }
        let settings = Settings::read(&folder)?;
        let describe = |pin: &Pin| {
            let pack @ PackSettings { mounts, effects, .. } = settings.pack(&pin.name);
            if pin.kind() == PinKind::Server {
                let given: String =
                    settings.server(&pin.name).describe().iter().map(|given| format!("; {given}")).collect();
                let sandbox = server_grants(&folder, pin);
                return format!("{}, an MCP server {sandbox}: {}; effects: {effects}{given}", pin.name, pin.source);
            }
            let mounts: String =
                mounts.iter().map(|(name, path)| format!("; /{name} is {}", folder.real(path).display())).collect();
            let given: String = pack.describe().iter().map(|given| format!("; {given}")).collect();
            format!("{} {}, signed by {}; effects: {effects}{mounts}{given}", pin.name, pin.version, pin.signer())
        };
        let sent = settings.ledger.url.iter().map(|url| {
            let password = settings.ledger.password.as_ref().map_or("PGPASSWORD".to_owned(), ToString::to_string);
            format!("the ledger at {}, which gets every record, and the password in {password}", url.server())
        });
        Ok(Lock::read(&folder)?.pins.iter().map(describe).chain(sent).collect())
    }

    /// Takes the lock that a command holds while it reads, changes and writes the operator's files.
    pub(crate) fn lock_for_change(&self) -> Result<FileLock> {
        FileLock::wait(&self.lock_named("folder"), "the right to change the operator's files")
    }

    /// Another operator's folder that has the same state, and so the same ledger and secrets.
    pub(crate) fn shares_state_with(&self) -> Option<PathBuf> {
        residence::adopted(&self.state).find(|root| *root != self.root && root.join(SETTINGS_FILE).exists())
    }

    pub(crate) fn settings_file(&self) -> PathBuf {
        self.root.join(SETTINGS_FILE)
    }

    pub(crate) fn lock_file(&self) -> PathBuf {
        self.root.join(LOCK_FILE)
    }

    pub(crate) fn trust_roots(&self) -> PathBuf {
        self.root.join(TRUST_FOLDER)
    }

    pub(crate) fn vendored_packs(&self) -> PathBuf {
        self.root.join(PACKS_FOLDER)
    }

    pub(crate) fn ledger(&self) -> PathBuf {
        self.explored_for.clone().unwrap_or_else(|| self.state.join("ledger.sqlite"))
    }

    /// The identity under which the ledger keeps a tool's standing. What an explored tool does counts for no pinned
    /// one.
    pub(crate) fn identity(&self, pinned: Identity) -> Identity {
        match self.explored_for {
            Some(_) => Identity(Digest::of(format!("{} {}", pinned.0, key(&self.root)))),
            None => pinned,
        }
    }

    /// The file of tokens. A fleet's is among the operator's files, so that it travels by git and no tool sees it.
    pub(crate) fn tokens(&self, is_fleets: bool) -> PathBuf {
        if is_fleets { self.trust_roots().join("clients") } else { self.state.clone() }.join("tokens.toml")
    }

    pub(crate) fn changes(&self) -> PathBuf {
        self.state.join("changes")
    }

    pub(crate) fn compiled(&self) -> PathBuf {
        self.state.join("compiled")
    }

    pub(crate) fn findings(&self) -> PathBuf {
        self.state.join("findings")
    }

    pub(crate) fn stored_packs(&self) -> PathBuf {
        self.state.join("packs")
    }

    pub(crate) fn updates(&self) -> PathBuf {
        self.state.join("updates")
    }

    pub(crate) fn scratch(&self) -> PathBuf {
        self.state.join("scratch")
    }

    /// Where confined servers' packages are installed.
    pub(crate) fn installs(&self) -> PathBuf {
        self.state.join("installs")
    }

    pub(crate) fn secrets(&self, pack: &PackName) -> PathBuf {
        self.state.join("secrets").join(&**pack)
    }

    /// Where a server's OAuth tokens are kept. No secret can have this name.
    pub(crate) fn sign_ins(&self, server: &PackName) -> PathBuf {
        self.secrets(server).join("oauth.d")
    }

    /// The private key with which `pin --skills` signs the pack of this name.
    pub(crate) fn local_key(&self, pack: &PackName) -> PathBuf {
        self.state.join("keys").join(&**pack)
    }

    /// The folder behind a pack's `state` mount.
    pub(crate) fn private(&self, pack: &PackName) -> PathBuf {
        self.state.join("private").join(&**pack)
    }

    /// The folder that holds the `state` mounts of a run with a workspace, by pack.
    pub(crate) fn private_to_run(&self, run: &str) -> PathBuf {
        self.state.join("runs").join(Digest::of(run).to_string())
    }

    /// The path of a lock file. A tool's name holds a `_` and the host's own locks do not, so they cannot collide.
    pub(crate) fn lock_named(&self, name: &str) -> PathBuf {
        self.state.join("locks").join(name)
    }

    /// Resolves a path from the settings or the lock: against this folder, or against the home folder after `~`.
    pub(crate) fn resolve(&self, path: &Path) -> PathBuf {
        match (path.strip_prefix("~"), std::env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.root.join(path),
        }
    }

    /// The folder of a mount that is bound for one client. No symlink is followed, since it had none when it was bound.
    pub(crate) fn bound(&self, path: &Path) -> PathBuf {
        files::without_dots(&self.root.join(path))
    }

    /// Where a path from the settings or the lock really leads, as far as it exists.
    pub(crate) fn real(&self, path: impl AsRef<Path>) -> PathBuf {
        resolve_existing_part(&self.resolve(path.as_ref()))
    }

    /// Makes a path from the command line absolute. It expands `~`, which a shell leaves as it is in `name=~/folder`.
    pub(crate) fn expand(&self, path: &Path) -> Result<PathBuf> {
        if path.starts_with("~") { Ok(self.resolve(path)) } else { std::path::absolute(path).cannot("open", path) }
    }

    /// An absolute path made relative to this folder, so that both can move together.
    pub(crate) fn relative(&self, path: &Path) -> PathBuf {
        let way = files::way(&self.root, path);
        if way.as_os_str().is_empty() || way.starts_with("~") {
            Path::new(".").join(way).components().collect()
        } else {
            way
        }
    }
}
