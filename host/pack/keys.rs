//! Ed25519 keys in OpenSSH's file formats.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use ed25519_dalek::{Signature, Signer, VerifyingKey};
use serde::{Deserialize, Serialize};
use ssh_key::HashAlg;
use ssh_key::public::Ed25519PublicKey;
use zeroize::Zeroizing;

use crate::contract::limits::MAX_KEY_FILE_BYTES;
use crate::contract::{Code, Error, Result};
use crate::os::{files, random_bytes};

/// Holds a private key's text, for signing in CI. Every other variable about the key begins with this name.
pub(crate) const KEY_VARIABLE: &str = "TOOLPEN_KEY";

pub(super) const MAKE_ONE: &str = "make one with `toolpen keygen FILE` or `ssh-keygen -t ed25519`";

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

pub(super) fn not_ed25519(algorithm: ssh_key::Algorithm) -> Error {
    Error::usage(Code::BadKey, format!("this is an {algorithm} key, and packs are signed with Ed25519; {MAKE_ONE}"))
}

pub(crate) struct SigningKey(pub(super) ed25519_dalek::SigningKey);

impl SigningKey {
    pub(crate) fn generate() -> Result<Self> {
        Ok(Self(ed25519_dalek::SigningKey::from_bytes(&Zeroizing::new(random_bytes()?))))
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
