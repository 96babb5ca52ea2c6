//! How a client starts this folder's server, from any directory and with an empty environment.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::client::Client;
use crate::contract::limits::MAX_TEXT_FILE_BYTES;
use crate::contract::{Code, Error, IoContext, Result, text};
use crate::os::files::{self, resolve_existing_part};
use crate::policy::Folder;

pub(super) const STATE_VARIABLE: &str = "TOOLPEN_STATE";

/// Every path is absolute.
pub(super) struct Launch {
    pub(super) command: String,
    pub(super) folder: String,
    /// The state folder, unless a server would find it unaided.
    pub(super) state: Option<String>,
}

impl Launch {
    pub(super) fn of(folder: &Folder, client: Client) -> Result<Self> {
        let binary = std::env::current_exe().and_then(|path| path.canonicalize()).cannot("find", "this program")?;
        let is_found = account_home().is_some_and(|home| is_default_state(folder, &home));
        Ok(Self {
            command: spell(&binary, client)?,
            folder: spell(&folder.root, client)?,
            state: (!is_found).then(|| spell(&folder.state, client)).transpose()?,
        })
    }

    pub(super) fn entry(&self, client: Client) -> Value {
        let mut entry = if client.names_transport() { json!({"type": "stdio"}) } else { json!({}) };
        entry["command"] = json!(self.command);
        entry["args"] = json!(["serve", "--dir", self.folder]);
        if let Some(state) = &self.state {
            entry["env"] = json!({STATE_VARIABLE: state});
        }
        entry
    }
}

/// The path as a string that the client will pass on unchanged.
fn spell(path: &Path, client: Client) -> Result<String> {
    let problem = match path.to_str().filter(|path| !path.contains(text::is_unprintable)) {
        None => "it is not printable UTF-8".to_owned(),
        Some(path) => match client.variable_mark().filter(|mark| path.contains(mark)) {
            Some(mark) => format!("`{mark}` begins a variable there"),
            None => return Ok(path.to_owned()),
        },
    };
    let message = format!("{}'s settings cannot name {}, since {problem}: rename it", client.title(), path.display());
    Err(Error::usage(Code::BadPath, message))
}

/// Whether the state lies where a process of this account looks when it has neither `HOME` nor `XDG_DATA_HOME`.
fn is_default_state(folder: &Folder, account_home: &Path) -> bool {
    let usual = Folder::default_state(&folder.root).unwrap_or_default();
    let bare = |name| resolve_existing_part(&account_home.join(".local/share/toolpen").join(name));
    usual.file_name().is_some_and(|name| bare(name) == folder.state)
}

/// The home folder that stands in for an unset `HOME`. An account kept elsewhere, as on macOS, has none here, and
/// then the entry names the state, which is never wrong.
fn account_home() -> Option<PathBuf> {
    let accounts = files::read_text(Path::new("/etc/passwd"), MAX_TEXT_FILE_BYTES).ok()?;
    home_in(&accounts, rustix::process::getuid().as_raw())
}

fn home_in(accounts: &str, user: u32) -> Option<PathBuf> {
    accounts.lines().find_map(|line| match line.split(':').collect::<Vec<_>>()[..] {
        [_, _, id, _, _, home, _] if id.parse() == Ok(user) && home.starts_with('/') => Some(home.into()),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_state_under_the_accounts_own_home_goes_unnamed() {
        let accounts = "# users\nroot:x:0:0::/root:/bin/sh\nann:x:1000:0:Ann:/no/ann:/bin/sh\n";
        assert_eq!(home_in(accounts, 7), None);
        let (home, root) = (home_in(accounts, 1000).unwrap(), Path::new("/no/ops"));
        let usual = Folder::default_state(root).unwrap();
        let is_default = |data: &str| {
            let state = Path::new(data).join("toolpen").join(usual.file_name().unwrap());
            is_default_state(&Folder { root: root.into(), state, explored_for: None }, &home)
        };
        assert!(is_default("/no/ann/.local/share"));
        assert!(!is_default("/no/ann/data"));
        assert!(!is_default("/no/other/.local/share"));
    }
}
