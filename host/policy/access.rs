//! Whether this process may write to a state folder.
//!
//! It may not if the folder is read-only, or is another machine's. The ledger's log is shared through memory, and the
//! locks may not reach a file server, so they hold only among the processes of one machine that use one mount. A state
//! on a network filesystem therefore belongs to the first machine that opens it, which leaves its mark there.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, AtFlags, CWD, accessat};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use crate::contract::limits::MAX_TOML_BYTES;
use crate::contract::{Code, Digest, Error, IoContext, Result, json, text};
use crate::os::sync;
use crate::os::{files, mounts};

const VERSION: u32 = 1;
const MARK: &str = "machine.json";

/// The machine that uses a state, and the path at which it does.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Mark {
    version: u32,
    /// Clones of one image may share an id, and two machines a name, so both must match.
    host: String,
    machine: Digest,
    path: String,
}

impl Mark {
    fn own(state: &Path) -> Self {
        // The id is not for others to see, so it is hashed.
        let id = fs::read_to_string("/etc/machine-id").unwrap_or_default();
        Self {
            version: VERSION,
            host: rustix::system::uname().nodename().to_string_lossy().into_owned(),
            machine: Digest::of(format!("toolpen {}", id.trim())),
            path: files::resolve_existing_part(state).to_string_lossy().into_owned(),
        }
    }

    fn read(state: &Path) -> Result<Option<Self>> {
        let path = state.join(MARK);
        let bytes = match files::read(&path, MAX_TOML_BYTES) {
            Err(_) if !path.exists() => return Ok(None),
            bytes => bytes?,
        };
        let parsed = json::parse_versioned(&bytes, VERSION);
        parsed.map_err(|error| error.about(path.display()))?.map(Some).ok_or_else(|| {
            let message = format!("{} is damaged: stop toolpen on every machine, and remove it", path.display());
            Error::environment(Code::Damaged, message)
        })
    }

    /// A sentence on how this process differs from those that left the mark on `state`. None if it is one of them.
    fn difference(&self, state: &Path) -> Option<String> {
        let own = Self::own(state);
        let difference = if own.host != self.host {
            return Some(format!("This machine's name is `{}`", own.host));
        } else if own.machine != self.machine {
            "This machine has that name but another /etc/machine-id, as has a second machine or a rebuilt image"
        } else if own.path == self.path {
            return None;
        } else if mounts::network_kind(state).is_some() {
            "This is that machine, but another path, which may be a second mount"
        } else if self.has_moved_to(&own) {
            return None;
        } else {
            "This is that machine, but a path on a local disk. The other still has a state, and may be a mount of this one"
        };
        Some(difference.to_owned())
    }

    /// Whether the marked path has no state any more, or is now a link to the `new` one.
    fn has_moved_to(&self, new: &Self) -> bool {
        let old = Path::new(&self.path);
        matches!(old.join(MARK).try_exists(), Ok(false)) || files::resolve_existing_part(old) == Path::new(&new.path)
    }
}

/// Why nothing may be written to a state, if that is so.
pub(super) fn barrier(state: &Path, ledger: &Path) -> Result<Option<Error>> {
    if let Some((path, cause)) = [state, ledger].into_iter().find_map(|path| Some((path, why_read_only(path)?))) {
        let message = format!(
            "the state is read-only ({} {cause}), so nothing can be run or decided. Commands that only read work \
             on it. For any other, make it writable, or name another state folder in TOOLPEN_STATE",
            path.display()
        );
        return Ok(Some(Error::environment(Code::ReadOnlyState, message)));
    }
    Ok(other_user(state)?.map(|whose| {
        let message = format!("{whose}. Name a folder of this machine's own in TOOLPEN_STATE. {}", hand_over(state));
        Error::environment(Code::UnsafeState, message)
    }))
}

/// Creates a state folder if need be, and fails unless it may be written. On a network it is this machine's from now on.
pub(super) fn claim(state: &Path, ledger: &Path) -> Result<()> {
    files::create_private_folder(state)?;
    let check = || barrier(state, ledger)?.map_or(Ok(()), Err);
    check()?;
    match (state.join(MARK).exists(), mounts::network_kind(state).is_some()) {
        (false, true) => {}
        // This machine has moved it to a local disk, where it is bound to none.
        (true, false) => return files::remove(&state.join(MARK)),
        _ => return Ok(()),
    }
    // It appears whole, and the server lets only one of two machines put it there.
    let mark = || {
        let mut draft = tempfile::Builder::new().prefix(files::TEMPORARY_PREFIX).tempfile_in(state)?;
        draft.write_all(serde_json::json!(Mark::own(state)).to_string().as_bytes())?;
        sync::all(draft.as_file())?;
        draft.persist_noclobber(state.join(MARK)).map(drop).map_err(|error| error.error)
    };
    match mark() {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error).cannot("write", state.join(MARK)),
        _ if Mark::read(state)?.is_none() => return Err(ErrorKind::NotFound.into()).cannot("read", state.join(MARK)),
        _ => {}
    }
    check()
}

/// A sentence on whose a state is, if it is another machine's or another mount's.
pub(super) fn other_user(state: &Path) -> Result<Option<String>> {
    let Some(mark) = Mark::read(state)? else { return Ok(None) };
    let Some(difference) = mark.difference(state) else { return Ok(None) };
    let kind = mounts::network_kind(state).map(|kind| format!(" ({kind})")).unwrap_or_default();
    let sentence = format!(
        "the state {} belongs to the machine `{}`, which has used it at {} over a network filesystem{kind}. There SQLite's \
         log and toolpen's locks are safe for only one machine and one mount. {difference}",
        state.display(),
        mark.host,
        mark.path
    );
    Ok(Some(text::one_line(&sentence).into_owned()))
}

/// Whether a state has a mark, and that is this machine's.
pub(super) fn is_marked_as_own(state: &Path) -> bool {
    matches!(Mark::read(state), Ok(Some(mark)) if mark.difference(state).is_none())
}

/// How a state passes to this machine, as a sentence.
pub(super) fn hand_over(state: &Path) -> String {
    format!("Or, to take that one over, stop every toolpen that uses it and remove {}", state.join(MARK).display())
}

/// A path that differs for each machine, to make the name of that machine's own state from.
pub(super) fn on_this_machine(root: &Path) -> PathBuf {
    let Mark { host, machine, .. } = Mark::own(root);
    root.join(format!("{machine} {host}"))
}

/// Root could write where no mode allows it, and does not.
fn why_read_only(path: &Path) -> Option<&'static str> {
    match accessat(CWD, path, Access::WRITE_OK, AtFlags::EACCESS) {
        Err(Errno::ROFS) => Some("is on a read-only mount"),
        Err(Errno::ACCESS | Errno::PERM) => Some("is not writable for this user"),
        _ => path.metadata().is_ok_and(|found| found.permissions().readonly()).then_some("has no write permission"),
    }
}
