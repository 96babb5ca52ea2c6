//! What is known here of a digest or a key: whether anything has it, and whether it is revoked.

use super::Records;
use crate::contract::{Outcome, Result};
use crate::ledger::{Filter, Revocation, UNSIGNED};
use crate::policy::Pin;
use crate::policy::updates::HeldUpdate;

pub(crate) struct Recognised {
    /// Whether a pin, a held update, a trust root or a record has it. A mistyped digest is in none.
    pub(crate) is_known: bool,
    /// Whether it is the digest of a server's listing, and nothing shows that it had a sandbox.
    pub(crate) is_unconfined: bool,
    /// Its own revocation, or else that of its publisher's key.
    pub(crate) revocation: Option<Revocation>,
}

impl Records {
    pub(crate) fn recognise(&self, subject: &str) -> Result<Recognised> {
        let (ledger, toolset) = (&self.core.ledger, self.core.toolset()?);
        // One that cannot be read is among the folder's problems.
        let held = toolset.lock.pins.iter().filter_map(|pin| HeldUpdate::read(&self.core.folder, pin).ok().flatten());
        let held: Vec<Pin> = held.map(|held| held.pin).collect();
        let pins = toolset.lock.all().chain(&held).filter(|pin| pin.subjects().iter().any(|own| own == subject));
        let pins: Vec<&Pin> = pins.collect();
        let roots = toolset.roots.iter().map(|root| root.key.fingerprint()).filter(|key| key == subject);
        let is_pinned_confined = pins.iter().any(|pin| pin.is_sandboxed());
        let mut publishers: Vec<String> = pins.into_iter().map(Pin::signer).chain(roots).collect();
        // The folder first, so that no row in a fleet's ledger can make a pinned pack look revoked.
        if publishers.is_empty() {
            publishers = ledger.publishers_of(subject)?;
        }
        let is_server = publishers.iter().any(|publisher| publisher == UNSIGNED);
        let mut revocations = ledger.revocations()?;
        let own = revocations.remove(subject);
        Ok(Recognised {
            is_known: !publishers.is_empty(),
            is_unconfined: is_server && !is_pinned_confined && !self.has_run_confined(subject)?,
            revocation: own.or_else(|| publishers.iter().find_map(|key| revocations.remove(key))),
        })
    }

    /// Whether a server's calls are on record as having run in a sandbox. Its pin may be long gone.
    fn has_run_confined(&self, subject: &str) -> Result<bool> {
        for outcome in [Outcome::Ok, Outcome::Landed, Outcome::Drafted, Outcome::Violation] {
            let filter =
                Filter { subject: Some(subject.to_owned()), outcome: Some(outcome), limit: 1, ..Filter::default() };
            if let Some(call) = self.core.ledger.calls(&filter)?.first() {
                return Ok(!call.ran_unconfined());
            }
        }
        Ok(false)
    }
}
