//! Held updates: new versions that wait for an operator, kept in the state folder. Nothing here is trusted: each is
//! verified and reviewed again before it is shown or pinned.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Folder, Pin};
use crate::contract::limits::MAX_TEXT_FILE_BYTES;
use crate::contract::{Code, Digest, Error, PackName, Result, Time, toml_file};
use crate::os::files::{self, Readers};
use crate::pack;
use crate::review::diff::Risk;

pub(crate) const VERSION: u32 = 1;

/// A held update: the latest version of one pack or server that was offered and not pinned.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct HeldUpdate {
    pub(crate) version: u32,
    pub(crate) at: Time,
    /// The digest that was pinned when the update was offered. Once another is pinned, the update is out of date.
    pub(crate) replaces: Digest,
    pub(crate) risk: Risk,
    /// The tools that it changes.
    pub(crate) tools: Vec<String>,
    pub(crate) pin: Pin,
}

fn path(folder: &Folder, name: &PackName, extension: &str) -> PathBuf {
    folder.updates().join(format!("{name}.{extension}"))
}

impl HeldUpdate {
    /// The held update that would replace `current`, if there is one.
    pub(crate) fn read(folder: &Folder, current: &Pin) -> Result<Option<Self>> {
        let path = path(folder, &current.name, "toml");
        let held: Self = match files::read_text(&path, MAX_TEXT_FILE_BYTES) {
            Err(error) if error.code == Code::NotFound => return Ok(None),
            source => toml_file::parse_versioned(&source?, VERSION)
                .map_err(|error| error.about(path.display()).and("Remove that file"))?,
        };
        Ok((held.replaces == current.digest && held.pin.name == current.name).then_some(held))
    }

    pub(crate) fn bytes(&self, folder: &Folder) -> Result<Vec<u8>> {
        let path = path(folder, &self.pin.name, "bytes");
        let bytes = pack::read(&path)?;
        pack::check_digest(&bytes, self.pin.digest).map(|()| bytes).map_err(|error| error.about(path.display()))
    }

    pub(crate) fn write(&self, folder: &Folder, bytes: &[u8]) -> Result<()> {
        let source = toml::to_string(self)
            .map_err(|error| Error::environment(Code::Internal, error.to_string()).caused_by(error))?;
        files::create_private_folder(&folder.updates())?;
        files::write(&path(folder, &self.pin.name, "bytes"), bytes, Readers::Owner)?;
        files::write(&path(folder, &self.pin.name, "toml"), source.as_bytes(), Readers::Owner)
    }
}

pub(crate) fn remove(folder: &Folder, name: &PackName) -> Result<()> {
    ["toml", "bytes"].into_iter().try_for_each(|extension| files::remove(&path(folder, name, extension)))
}
