//! Getting the pack that an operator names, and verifying it.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use super::Operator;
use crate::contract::{Code, Digest, Error, IoContext, Label, Result};
use crate::ledger::Ledger;
use crate::pack::{self, Draft, Manifest, PublicKey, Signed, SigningKey, TrustRoot, VerifiedPack, samples};
use crate::policy::updates::HeldUpdate;
use crate::policy::{Folder, Lock, Pin, PinKind, store};
use crate::registry::Download;
use crate::runtime::toolset::Toolset;

/// Where a pack comes from. With a digest, nothing else will do.
pub(crate) enum Source {
    File(PathBuf, Option<Digest>),
    /// What [`Operator::download`] got from a registry or a web server.
    Remote(Download, Option<Digest>),
    /// A sample that is built in, and the folder for its mount.
    Sample(String, Option<PathBuf>),
    /// Another operator's folder, and the name or digest of one of its pins.
    Folder(PathBuf, String, Option<Digest>),
    /// What the operator has packed, to be signed with their local key for its name, and its source for the lock.
    Local(Box<Draft>, String),
    /// A pack by any key. Only a throwaway folder takes it.
    Unvouched(PathBuf),
    /// An author's draft, to be signed with a key that is then dropped. Only a throwaway folder takes it.
    Unsigned(Box<Draft>),
    /// An update that was kept for a later decision.
    Held(Box<HeldUpdate>),
}

impl Operator {
    /// The pack, its source as the lock is to name it, and the key to trust along with it if one was made.
    pub(super) fn fetch(
        &self,
        source: &Source,
        toolset: &Toolset,
    ) -> Result<(VerifiedPack, String, Option<TrustRoot>)> {
        let verify = |bytes, digest, name: &dyn Display| {
            VerifiedPack::verify(bytes, digest, &toolset.roots).map_err(|refusal| Error::from(refusal).about(name))
        };
        match source {
            Source::File(path, digest) => {
                let pack = verify(pack::read(path)?, *digest, &path.display())?;
                // A pipe has no path that would serve again.
                let origin = match path.canonicalize().ok().filter(|path| path.is_file()) {
                    Some(path) => self.core.folder.relative(&path).to_string_lossy().into_owned(),
                    None => store::vendored_name(&pack.manifest().name, pack.digest()),
                };
                Ok((pack, origin, None))
            }
            Source::Remote(Download { from, bytes }, digest) => {
                Ok((verify(bytes.clone(), *digest, from)?, from.to_string(), None))
            }
            Source::Folder(root, wanted, digest) => {
                let (pin, bytes) = other_folders_pin(root, wanted).map_err(|error| error.about(root.display()))?;
                // A path means nothing outside its folder, but a location holds anywhere.
                let origin = store::source_location(&pin)
                    .map_or_else(|| store::vendored_name(&pin.name, pin.digest), |location| location.to_string());
                Ok((verify(bytes, *digest, &pin.name)?, origin, None))
            }
            Source::Held(held) => {
                let pack = verify(held.bytes(&self.core.folder)?, None, &held.pin.name)?;
                Ok((pack, held.pin.source.clone(), None))
            }
            Source::Sample(name, _) => self.sign_sample(name, toolset),
            Source::Local(draft, origin) => {
                self.sign_locally(draft, toolset).map(|(pack, new_root)| (pack, origin.clone(), new_root))
            }
            Source::Unvouched(path) => {
                // It keeps its own signature, so that a revocation of its digest or key still holds.
                let (bytes, about) = (pack::read(path)?, |refusal| Error::from(refusal).about(path.display()));
                let Manifest { publisher, name: pack, .. } = Signed::inspect(&bytes).map_err(about)?.manifest;
                let name = free_root_name(toolset, "unvouched")?;
                let root = TrustRoot { name, key: publisher, packs: pack.parse().into_iter().collect() };
                Ok(throwaway(VerifiedPack::verify(bytes, None, std::slice::from_ref(&root)).map_err(about)?, root))
            }
            Source::Unsigned(draft) => {
                let (pack, root) = draft.sign(&SigningKey::generate()?, free_root_name(toolset, "unvouched")?)?;
                Ok(throwaway(pack, root))
            }
        }
    }

    /// The private key is dropped once it has signed, so there is none to keep safe.
    fn sign_sample(&self, name: &str, toolset: &Toolset) -> Result<(VerifiedPack, String, Option<TrustRoot>)> {
        let root_name = free_root_name(toolset, &format!("local-{name}"));
        let (pack, root) = samples::draft(name)?.sign(&SigningKey::generate()?, root_name?)?;
        let origin = format!("{}{name}", store::SAMPLE);

        let is_same = |old: &Manifest| {
            let mut new = pack.manifest().clone();
            new.publisher = old.publisher;
            *old == new
        };
        let mut pinned = toolset.packs_in_force().filter(|old| old.pin.source == origin);
        match pinned.find(|old| Signed::inspect(old.backend.bytes()).is_ok_and(|old| is_same(&old.manifest))) {
            Some(old) => Ok((
                VerifiedPack::verify(old.backend.bytes().to_vec(), Some(old.pin.digest), &toolset.roots)?,
                origin,
                None,
            )),
            None => Ok((pack, origin, Some(root))),
        }
    }

    /// Signs with the key that the state keeps for this pack's name, so that its next version has the same publisher.
    /// Also gives the root to trust for that name alone, unless the key is trusted already.
    fn sign_locally(&self, draft: &Draft, toolset: &Toolset) -> Result<(VerifiedPack, Option<TrustRoot>)> {
        let key = {
            let _alone = self.folder().lock_for_change()?;
            let is_revoked = |key: &PublicKey| toolset.revoked.contains(&key.fingerprint());
            SigningKey::kept_at(&self.folder().local_key(&draft.name), is_revoked)?
        };
        if let Ok(root) = TrustRoot::find(&toolset.roots, &key.public(), &draft.name) {
            return Ok((draft.sign(&key, root.name.clone())?.0, None));
        }
        let (pack, root) = draft.sign(&key, free_root_name(toolset, &format!("local-{}", draft.name))?)?;
        Ok((pack, Some(root)))
    }

    /// The pack in force under this name, if an operator of this folder made and signed it.
    pub(crate) fn home_made_pack(&self, name: &str) -> Result<Option<VerifiedPack>> {
        let toolset = self.core.reload()?;
        let pin = toolset.lock.pin(name).filter(|pin| store::is_home_made(pin) && !toolset.is_revoked(pin));
        Ok(pin.and_then(|pin| VerifiedPack::verify(store::bytes(self.folder(), pin).ok()?, None, &toolset.roots).ok()))
    }
}

fn throwaway(pack: VerifiedPack, root: TrustRoot) -> (VerifiedPack, String, Option<TrustRoot>) {
    let origin = store::vendored_name(&pack.manifest().name, pack.digest());
    (pack, origin, Some(root))
}

/// `stem`, with a number if a trust root has that name.
fn free_root_name(toolset: &Toolset, stem: &str) -> Result<Label> {
    let mut names = (1..).map(|number| if number == 1 { stem.to_owned() } else { format!("{stem}-{number}") });
    names.find(|name| toolset.roots.iter().all(|root| *root.name != **name)).unwrap_or_default().parse()
}

/// A pin of another folder, by its name, its digest or the start of that. What the other folder has revoked does not
/// leave it.
fn other_folders_pin(root: &Path, wanted: &str) -> Result<(Pin, Vec<u8>)> {
    let root = root.canonicalize().cannot("open", root)?;
    let other = Folder { state: Folder::default_state(&root)?, root, explored_for: None };
    let lock = Lock::read(&other)?;
    let pin = lock.pins.iter().find(|pin| pin.digest.is_named_by(wanted)).map_or_else(|| lock.pinned(wanted), Ok)?;
    if pin.kind() == PinKind::Server {
        let message = format!(
            "`{0}` is a server, which is listed where it is to run: use `toolpen pin --server {0} {1}`",
            pin.name, pin.source
        );
        return Err(Error::usage(Code::Usage, message));
    }
    let mut revoked: Vec<String> = lock.revocations.iter().map(|revocation| revocation.subject.clone()).collect();
    if other.ledger().exists() {
        revoked.extend(Ledger::open(&other.ledger(), &other.changes())?.revocations()?.into_keys());
    }
    if pin.subjects().iter().any(|subject| revoked.contains(subject)) {
        return Err(Error::refused(Code::Revoked, "it has revoked that pack: get another version"));
    }
    Ok((pin.clone(), store::bytes(&other, pin)?))
}
