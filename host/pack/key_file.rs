//! A signing key as an author keeps it: in a file in OpenSSH's format, or in a variable.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use ssh_key::private::Ed25519Keypair;
use ssh_key::{LineEnding, PrivateKey};
use zeroize::Zeroizing;

use super::keys::{KEY_VARIABLE, MAKE_ONE, PublicKey, SigningKey, not_ed25519};
use crate::contract::limits::MAX_KEY_FILE_BYTES;
use crate::contract::{Code, Error, IoContext, Result, text};
use crate::os::files;
use crate::os::sync;

/// A private key as it is stored, and where it is from. Errors name the place, and never quote the text.
pub(crate) struct KeyText {
    text: Zeroizing<String>,
    origin: String,
}

impl KeyText {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        Ok(Self {
            text: Zeroizing::new(files::read_text(path, MAX_KEY_FILE_BYTES)?),
            origin: path.display().to_string(),
        })
    }

    /// The key in [`KEY_VARIABLE`]. CI gives a job that may not see a secret an empty variable, which is no key.
    pub(crate) fn from_environment() -> Result<Option<Self>> {
        let bytes = std::env::var_os(KEY_VARIABLE).unwrap_or_default().into_encoded_bytes();
        let text = Zeroizing::new(text::decode(bytes).map_err(|error| error.about(KEY_VARIABLE))?);
        Ok((!text.trim().is_empty()).then(|| Self { text, origin: KEY_VARIABLE.into() }))
    }
}

impl SigningKey {
    /// Reads a private key, and asks for its passphrase only if it has one.
    pub(crate) fn parse(stored: &KeyText, passphrase: impl FnOnce() -> Result<Zeroizing<String>>) -> Result<Self> {
        let KeyText { text, origin } = stored;
        let bad = |problem: &str| Error::usage(Code::BadKey, format!("{origin}: {problem}"));
        if text.parse::<PublicKey>().is_ok() {
            return Err(bad("this is a public key: signing needs the private one, the file without .pub"));
        }
        let lines: Vec<&str> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        let mut key = PrivateKey::from_openssh(Zeroizing::new(lines.join("\n")).as_bytes()).map_err(|_| {
            bad(&format!(
                "this is not the text of an OpenSSH private key, from its BEGIN line to its END line; {MAKE_ONE}"
            ))
        })?;
        if !key.public_key().key_data().is_ed25519() {
            return Err(not_ed25519(key.algorithm()).about(origin));
        }
        if key.is_encrypted() {
            let wrong = format!("the passphrase does not open {origin}: try again");
            key = key.decrypt(passphrase()?.as_bytes()).map_err(|_| Error::refused(Code::WrongPassphrase, wrong))?;
        }
        let signing = key.key_data().ed25519().and_then(|pair| pair.try_into().ok());
        signing.map(Self).ok_or_else(|| bad(&format!("the key is damaged; {MAKE_ONE}")))
    }

    /// The key in a file that only its owner can read. A new one is made if there is none, or if it `is_revoked`.
    pub(crate) fn kept_at(path: &Path, is_revoked: impl Fn(&PublicKey) -> bool) -> Result<Self> {
        if path.exists() {
            let key = Self::parse(&KeyText::read(path)?, || Ok(Zeroizing::default()))?;
            if !is_revoked(&key.public()) {
                return Ok(key);
            }
        }
        let key = Self::generate()?;
        files::create_private_folder(files::parent(path))?;
        files::write(path, key.to_openssh()?.as_bytes(), files::Readers::Owner).map(|()| key)
    }

    fn to_openssh(&self) -> Result<Zeroizing<String>> {
        PrivateKey::from(Ed25519Keypair::from(&self.0)).to_openssh(LineEnding::LF).map_err(|error| {
            Error::environment(Code::BadKey, format!("cannot encode the key: {error}")).caused_by(error)
        })
    }

    /// Writes `path` and `path.pub`, and returns the latter. It never replaces a file.
    pub(crate) fn write(&self, path: &Path) -> Result<PathBuf> {
        let public = path.with_added_extension("pub");
        if let Some(taken) = [path, &public].into_iter().find(|path| path.symlink_metadata().is_ok()) {
            let message = format!("{} exists, and a key is never replaced: choose another name", taken.display());
            return Err(Error::refused(Code::Exists, message));
        }
        let create = |path: &Path, text: &str, mode: u32| {
            let file = File::options().write(true).create_new(true).mode(mode).open(path);
            file.and_then(|mut file| file.write_all(text.as_bytes()).and_then(|()| sync::all(&file)))
                .cannot("write", path)
        };
        create(path, &self.to_openssh()?, 0o600)?;
        create(&public, &format!("{}\n", self.public()), 0o644)?;
        Ok(public)
    }
}
