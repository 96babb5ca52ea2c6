//! Revoking a pack or a key.

use std::collections::BTreeSet;
use std::path::Path;

use super::Operator;
use crate::contract::limits::MAX_REASON_BYTES;
use crate::contract::{Code, Digest, Error, Failure, Result, Time, text};
use crate::ledger::Revocation;
use crate::pack::{self, PublicKey};
use crate::policy::{self, Lock};

impl Operator {
    /// The digest or fingerprint meant by a digest or its start, a pack's or a key's file, a key, its fingerprint, or a
    /// trust root's name.
    pub(crate) fn subject(&self, given: &str) -> Result<String> {
        let file = Path::new(given.trim());
        match self.subject_named(given) {
            Err(_) if file.is_file() && self.core.toolset()?.lock.pin(given.trim()).is_none() => {
                match pack::read(file)? {
                    bytes if bytes.starts_with(b"\0asm") => self.subject_named(&Digest::of(bytes).to_string()),
                    _ => Ok(PublicKey::read(file)?.fingerprint()),
                }
            }
            named => named,
        }
    }

    /// The digest or fingerprint that `given` means, as [`Self::subject`] finds it but without reading a file.
    pub(crate) fn subject_named(&self, given: &str) -> Result<String> {
        let (toolset, given) = (self.core.toolset()?, given.trim());
        let unknown = |problem: String| Error::usage(Code::UnknownSubject, problem);
        if let Ok(digest) = given.parse::<Digest>() {
            let is_identity =
                toolset.lock.all().flat_map(|pin| pin.tools.values()).any(|identity| identity.0 == digest);
            if is_identity || digest == toolset.digest || self.core.ledger.is_own_toolset(digest)? {
                let what = if is_identity { "a tool's identity" } else { "a toolset's digest" };
                return Err(unknown(format!("that is {what}. Give the pack's own digest, as `toolpen list` shows it")));
            }
            return Ok(digest.to_string());
        }
        if PublicKey::is_fingerprint(given) {
            return Ok(given.to_owned());
        }
        if let Some(pin) = toolset.lock.pin(given) {
            let ([digest, key], kind) = (pin.subjects(), pin.kind());
            let or_key = pin.publisher.map(|_| format!(", or its publisher's key, {key}")).unwrap_or_default();
            return Err(unknown(format!("`{given}` is a {kind}'s name. Give its digest, {digest}{or_key}")));
        }
        if let Some(root) = toolset.roots.iter().find(|root| &*root.name == given) {
            return Ok(root.key.fingerprint());
        }
        if given.starts_with("ssh-") {
            return Ok(given.parse::<PublicKey>()?.fingerprint());
        }
        let named = |known: Vec<Digest>| {
            known.into_iter().filter(|digest| digest.is_named_by(given)).map(String::from).collect()
        };
        // The lock first, so that no row in a fleet's ledger can stand in the way of a revocation.
        let mut matching: BTreeSet<String> = named(toolset.lock.all().map(|pin| pin.digest).collect());
        if matching.is_empty() {
            matching = named(self.core.ledger.known_digests()?);
        }
        matching.pop_first().filter(|_| matching.is_empty()).ok_or_else(|| {
            unknown(format!(
                "`{}` names no pack or key: give a digest, or a key as its .pub file, its fingerprint or its trust \
                 root's name",
                text::cut(given, 100)
            ))
        })
    }

    /// Stops a pack, or all that a key signed, in every process and for good. If the revocation holds here and has not
    /// reached the lock or the fleet, it gives the reason. Revoking again only tries those again.
    pub(crate) fn revoke(&self, subject: &str, reason: Option<String>) -> Result<Option<Error>> {
        let (core, toolset) = (&self.core, self.core.toolset()?);
        if reason.as_ref().is_some_and(|reason| reason.len() > MAX_REASON_BYTES) {
            return Err(Error::usage(Code::TooLarge, format!("a reason may be {MAX_REASON_BYTES} bytes: shorten it")));
        }
        let revocation = Revocation { subject: subject.to_owned(), by: policy::operator(), at: Time::now(), reason };
        // The ledger first, which every server here obeys: a slip in the lock must not keep a bad pack running.
        let shared = core.ledger.revoke(&revocation, toolset.lock.packs_of(subject))?.check();
        let written = core.folder.lock_for_change().and_then(|_alone| self.write_lock(Lock::read(&core.folder)?));
        // A landing that had passed its checks ends first, so that the report holds it.
        let unsettled = core.landing_turn().map(drop).map_err(|error| {
            error.about("it is revoked, but a landing that had passed its checks may still go on, and is not reported")
        });

        let unshared = shared
            .map_err(|error| error.about("it is revoked on this host, and the fleet will hear of it once it can"));
        let unwritten = written.map_err(|error| {
            error.about("it is revoked on this machine, but not in the lock: mend this, and revoke it again")
        });
        core.reload().map(|_| unwritten.and(unshared).and(unsettled).err())
    }

    /// Fails unless this version of a tool is the pinned one.
    pub(crate) fn check_pinned(&self, tool: &str, shown: Digest) -> Result<()> {
        match self.core.toolset()?.tool(tool) {
            Some(tool) if tool.subject.digest == shown => Ok(()),
            _ => Err(Error::from(Failure::changed_since_shown(&format!("the pin of `{}`", text::cut(tool, 100))))),
        }
    }
}
