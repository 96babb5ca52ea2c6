//! Ed25519 keys in OpenSSH's file formats.

use std::fmt;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use ed25519_dalek::{Signature, Signer, VerifyingKey};
use serde::{Deserialize, Serialize};
use ssh_key::private::Ed25519Keypair;
use ssh_key::public::Ed25519PublicKey;
use ssh_key::{HashAlg, LineEnding, PrivateKey};
use zeroize::Zeroizing;

use crate::contract::limits::MAX_KEY_FILE_BYTES;
use crate::contract::{Code, Error, IoContext, Result, text};
use crate::os::{files, random_bytes};

/// Holds a private key's text, for signing in CI. Every other variable about the key begins with this name.
pub(crate) const KEY_VARIABLE: &str = "TOOLPEN_KEY";

const MAKE_ONE: &str = "make one with `toolpen keygen FILE` or `ssh-keygen -t ed25519`";

/// A publisher's key. It is written as in a `.pub` file, without the comment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct PublicKey(VerifyingKey);

impl PublicKey {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        files::read_text(path, MAX_KEY_FILE_BYTES)?.parse().map_err(|error: Error| error.about(path.display()))
    }

    /// The key's SHA-256 fingerprint, as `ssh-keygen -l` prints it.
    pub(crate) fn fingerprint(&self) -> String {
        self.openssh().fingerprint(HashAlg::Sha256).to_string()
    }

    pub(crate) fn is_fingerprint(text: &str) -> bool {
        text.parse::<ssh_key::Fingerprint>()
            .is_ok_and(|fingerprint| fingerprint.is_sha256() && fingerprint.to_string() == text)
    }

    pub(super) fn signed(&self, message: &[u8], signature: &[u8]) -> bool {
        Signature::from_slice(signature).is_ok_and(|signature| self.0.verify_strict(message, &signature).is_ok())
    }

    fn openssh(&self) -> ssh_key::PublicKey {
        Ed25519PublicKey::from(self.0).into()
    }
}

impl FromStr for PublicKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let bad = |problem: &str| Error::usage(Code::BadKey, problem);
        if text.contains("PRIVATE KEY") {
            return Err(bad("this is a private key: keep it secret, and give the .pub file beside it"));
        }
        let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
        let (Some(line), None) = (lines.next(), lines.next()) else {
            return Err(bad("expected exactly one line that begins with `ssh-ed25519`"));
        };
        let without_comment = line.split_whitespace().take(2).collect::<Vec<_>>().join(" ");
        let key = ssh_key::PublicKey::from_openssh(&without_comment)
            .map_err(|_| bad(&format!("this is not an OpenSSH public key; {MAKE_ONE}")))?;
        let ed25519 = key.key_data().ed25519().ok_or_else(|| not_ed25519(key.algorithm()))?;
        let key = VerifyingKey::try_from(ed25519).ok().filter(|key| !key.is_weak());
        key.map(Self).ok_or_else(|| bad(&format!("this Ed25519 key is unusable; {MAKE_ONE}")))
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.openssh().to_openssh().map_err(|_| fmt::Error)?.trim_end())
    }
}

impl TryFrom<String> for PublicKey {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<PublicKey> for String {
    fn from(key: PublicKey) -> Self {
        key.to_string()
    }
}

fn not_ed25519(algorithm: ssh_key::Algorithm) -> Error {
    Error::usage(Code::BadKey, format!("this is an {algorithm} key, and packs are signed with Ed25519; {MAKE_ONE}"))
}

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

pub(crate) struct SigningKey(ed25519_dalek::SigningKey);

impl SigningKey {
    pub(crate) fn generate() -> Result<Self> {
        Ok(Self(ed25519_dalek::SigningKey::from_bytes(&Zeroizing::new(random_bytes()?))))
    }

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

    /// Writes `path` and `path.pub`, and returns the latter. It never replaces a file.
    pub(crate) fn write(&self, path: &Path) -> Result<PathBuf> {
        let public = path.with_added_extension("pub");
        if let Some(taken) = [path, &public].into_iter().find(|path| path.symlink_metadata().is_ok()) {
            let message = format!("{} exists, and a key is never replaced: choose another name", taken.display());
            return Err(Error::refused(Code::Exists, message));
        }
        let private = PrivateKey::from(Ed25519Keypair::from(&self.0)).to_openssh(LineEnding::LF).map_err(|error| {
            Error::environment(Code::BadKey, format!("cannot encode the key: {error}")).caused_by(error)
        })?;
        let create = |path: &Path, text: &str, mode: u32| {
            let file = File::options().write(true).create_new(true).mode(mode).open(path);
            file.and_then(|mut file| file.write_all(text.as_bytes()).and_then(|()| file.sync_all()))
                .cannot("write", path)
        };
        create(path, &private, 0o600)?;
        create(&public, &format!("{}\n", self.public()), 0o644)?;
        Ok(public)
    }

    pub(crate) fn public(&self) -> PublicKey {
        PublicKey(self.0.verifying_key())
    }

    pub(super) fn sign(&self, message: &[u8]) -> [u8; 64] {
        self.0.sign(message).to_bytes()
    }

    #[cfg(test)]
    pub(super) fn from_seed(seed: [u8; 32]) -> Self {
        Self(ed25519_dalek::SigningKey::from_bytes(&seed))
    }
}
