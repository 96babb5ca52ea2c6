//! Where a pack's secrets come from: the state folder, a variable of the host's, or a file.

use std::path::PathBuf;

use serde::Deserialize;
use zeroize::Zeroizing;

use super::{Folder, PackSettings};
use crate::contract::limits::MAX_SECRET_BYTES;
use crate::contract::{Code, Failure, Label, PackName, Result, Secret};
use crate::os::files::{self, Readers};

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub(crate) enum Source {
    Env(String),
    File(PathBuf),
}

impl std::fmt::Display for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Env(variable) => write!(f, "${variable}"),
            Self::File(path) => path.display().fmt(f),
        }
    }
}

/// Written by hand, since serde's own error would repeat a secret that was pasted here by mistake.
impl TryFrom<toml::Value> for Source {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, &'static str> {
        let only = value.as_table().filter(|table| table.len() == 1).and_then(|table| table.iter().next());
        match only.map(|(key, value)| (key.as_str(), value.as_str())) {
            Some(("env", Some(name))) => Ok(Self::Env(name.to_owned())),
            Some(("file", Some(path))) => Ok(Self::File(path.into())),
            _ => Err(
                "a secret's value never goes in this file: write { env = \"NAME\" } or { file = \"PATH\" }, or run \
                 `toolpen secret set`",
            ),
        }
    }
}

/// Reads a secret, anew at each call so that rotation works at once. The model reads a failure, so it has no path.
pub(crate) fn get(folder: &Folder, settings: &PackSettings, pack: &PackName, name: &Label) -> Result<Secret, Failure> {
    let read = |path: PathBuf| files::read_text(&path, MAX_SECRET_BYTES).ok();
    let (text, next) = match settings.secrets.get(name) {
        Some(Source::Env(variable)) => {
            (std::env::var(variable).ok(), "check the variable that toolpen.toml names for it".to_owned())
        }
        Some(Source::File(path)) => {
            (read(folder.resolve(path)), "check the file that toolpen.toml names for it".to_owned())
        }
        None => (read(folder.secrets(pack).join(&**name)), format!("run `toolpen secret set {pack} {name}`")),
    };
    let text = text.map(Zeroizing::new).filter(|text| text.len() as u64 <= MAX_SECRET_BYTES);
    let secret = text.ok_or("it is not set, or cannot be read").and_then(|text| Secret::new(&text));
    secret.map_err(|problem| {
        Failure::new(
            Code::NoSecret,
            format!("the tool needs the secret `{name}`, and {problem}. An operator can {next}"),
        )
    })
}

pub(crate) fn set(folder: &Folder, pack: &PackName, name: &Label, secret: &Secret) -> Result<()> {
    files::create_private_folder(&folder.secrets(pack))?;
    files::write(&folder.secrets(pack).join(&**name), secret.expose().as_bytes(), Readers::Owner)
}
