//! Changing what the folder trusts and pins, and the secrets that it holds.

use serde_json::json;

use super::contents::Contents;
use super::core::decision;
use super::review::{self, Review};
use super::toolset::Body;
use super::{Host, load, screening, servers};
use crate::contract::{Code, Error, Label, PackName, Result, Secret, text};
use crate::pack::{PublicKey, TrustRoot};
use crate::policy::{self, Given, Lock, Pin, roots, secrets, store, updates};
use crate::review::diff::{Report, Risk};

pub(crate) struct Rollback {
    pub(crate) from: Pin,
    pub(crate) to: Pin,
    pub(crate) report: Report,
}

impl Host {
    /// Trusts a key for the packs whose names match. Without patterns: for any, or for those that it had.
    pub(crate) fn trust(&self, name: Label, key: PublicKey, packs: &[String]) -> Result<TrustRoot> {
        let _alone = self.core.folder.lock_for_change()?;
        let toolset = self.core.reload_if(|_| true)?;
        if toolset.revoked.contains(&key.fingerprint()) {
            return Err(Error::refused(Code::Revoked, "this key is revoked for good: ask its publisher for a new one"));
        }
        let packs = match (toolset.roots.iter().find(|root| root.name == name), packs) {
            (Some(known), _) if known.key != key => {
                let file = roots::path(&self.core.folder, &name);
                let message = format!(
                    "the trust root `{name}` has another key: choose another name, or remove {} first",
                    file.display()
                );
                return Err(Error::refused(Code::Exists, message));
            }
            (Some(known), []) => known.packs.clone(),
            (None, []) => roots::scope(&["*".to_owned()])?,
            (_, packs) => roots::scope(packs)?,
        };
        let root = TrustRoot { name, key, packs };
        self.add_root(&root).map(|()| root)
    }

    fn add_root(&self, root: &TrustRoot) -> Result<()> {
        let packs: Vec<&str> = root.packs.iter().map(|glob| glob.glob()).collect();
        self.core.ledger.decide(&decision(
            "trust",
            None,
            root.key.fingerprint(),
            json!({"name": root.name, "packs": packs}),
        ))?;
        self.core.add_root(root)
    }

    /// Pins what was reviewed. Each class above `compatible` that the review found must be in `accepted`.
    pub(crate) fn pin(&self, review: &Review<impl Contents>, accepted: &[Risk]) -> Result<()> {
        review.check_findings()?;
        review.check_accepted(accepted)?;
        review.pack.prepare(self)?;
        self.write_pin(review)
    }

    /// Its caller has judged the review.
    pub(super) fn write_pin(&self, review: &Review<impl Contents>) -> Result<()> {
        let (Review { pack, pin, current, report, .. }, folder) = (review, &self.core.folder);
        let _alone = folder.lock_for_change()?;
        let before = Lock::read(folder)?;
        if before.pin(&pin.name).map(|pin| pin.digest) != current.as_ref().map(|pin| pin.digest) {
            return Err(Error::refused(
                Code::Changed,
                format!("the pin of `{}` changed during the review: run the command again", pin.name),
            ));
        }
        store::keep(folder, pin, pack.bytes())?;
        store::vendor(folder, pin, pack.bytes())?;
        // A new build may have replaced the old version at its source, and a rollback must work in a clone too.
        if let Some((current, Ok(bytes))) = current.as_ref().map(|current| (current, store::bytes(folder, current))) {
            store::vendor(folder, current, &bytes)?;
        }
        review.new_root.iter().try_for_each(|root| self.add_root(root))?;
        policy::bind(folder, &pin.name, &review.bindings)?;

        let classes: Vec<Risk> = report.classes().into_iter().filter(|class| *class > Risk::None).collect();
        let previous = current.as_ref().map(|pin| pin.digest);
        let detail = json!({"version": pin.version, "source": pin.source, "previous": previous, "accepted": classes});
        self.core.ledger.decide(&decision("pin", Some(&pin.name), pin.digest, detail))?;
        pin.waivers.iter().try_for_each(|waiver| self.record_waiver(pin, waiver))?;
        let mut lock = before.clone();
        lock.admit(pin.clone());
        self.replace_lock(&before, &lock).and_then(|()| self.release_drifted(pin))
    }

    /// The pack's settings, secrets and private folder stay, for when it is pinned again.
    pub(crate) fn unpin(&self, name: &str) -> Result<Pin> {
        let _alone = self.core.folder.lock_for_change()?;
        let before = Lock::read(&self.core.folder)?;
        let pin = before.pinned(name)?.clone();
        self.core.ledger.decide(&decision(
            "unpin",
            Some(name),
            pin.digest,
            json!({"version": pin.version, "publisher": pin.signer(), "source": pin.source}),
        ))?;
        let mut lock = before.clone();
        lock.pins.retain(|other| other.name != pin.name);
        lock.earlier.retain(|other| other.name != pin.name);
        self.replace_lock(&before, &lock).map(|()| pin)
    }

    /// Returns to the latest earlier pin that is not revoked, if `consent` agrees on seeing what that changes.
    pub(crate) fn rollback(&self, name: &str, consent: impl FnOnce(&Rollback) -> Result<()>) -> Result<Rollback> {
        let (folder, toolset) = (&self.core.folder, self.core.reload_if(|_| true)?);
        let from = toolset.lock.pinned(name)?.clone();
        let to = toolset.earlier_pin(name).cloned().ok_or_else(|| {
            let message = format!("`{name}` has no earlier pin that is not revoked: pin another version, or unpin it");
            Error::refused(Code::NoEarlierPin, message)
        })?;
        let about = |error: Error| error.about(format!("the earlier pin, {name} {}", to.version));
        let (loaded, _) = load::pack(folder, &toolset, &to, None).map_err(about)?;
        let pack = loaded.contents();
        screening::check(&screening::preview(&toolset, &to, pack), Some("pin its file with --waive")).map_err(about)?;
        pack.prepare(self)?;
        let report = match &loaded.body {
            Body::Pack(code) => review::compare(folder, &from, &to, code.verified.manifest()),
            Body::Server(server) => servers::compare(folder, &from, &to, &server.snapshot),
        };
        let rollback = Rollback { report, from, to };
        consent(&rollback)?;

        let _alone = folder.lock_for_change()?;
        let (before, Rollback { from, to, report }) = (Lock::read(folder)?, &rollback);
        if before.pin(name) != Some(from) {
            return Err(Error::refused(
                Code::Changed,
                format!("the pin of `{name}` changed just now: run the command again"),
            ));
        }
        store::vendor(folder, to, pack.bytes())?;
        let detail = json!({"version": to.version, "previous": from.digest, "changes": report.classes()});
        self.core.ledger.decide(&decision("rollback", Some(name), to.digest, detail))?;
        let mut lock = before.clone();
        lock.admit(to.clone());
        lock.earlier.iter_mut().filter(|pin| pin.digest == from.digest).for_each(|pin| pin.rolled_back = true);
        self.replace_lock(&before, &lock).and_then(|()| self.release_drifted(to)).map(|()| rollback)
    }

    /// The next connection is compared like any other, so a tool that still differs is held again before it is sent.
    fn release_drifted(&self, pin: &Pin) -> Result<()> {
        if pin.is_server() { self.core.ledger.release_drifted(pin.tools.values().copied()) } else { Ok(()) }
    }

    fn replace_lock(&self, before: &Lock, after: &Lock) -> Result<()> {
        self.core.write_lock(after.clone())?;
        let mut replaced =
            before.pins.iter().filter(|old| after.pin(&old.name).is_none_or(|new| new.digest != old.digest));
        replaced.try_for_each(|old| updates::remove(&self.core.folder, &old.name))?;
        store::drop_unused(&self.core.folder, before, after)
    }

    /// Checks the names before it asks for the value, so that none is typed in vain. Returns whether the pack is
    /// pinned.
    pub(crate) fn set_secret(&self, pack: &str, name: &Label, ask: impl FnOnce() -> Result<Secret>) -> Result<bool> {
        let toolset = self.core.toolset()?;
        let pack: PackName = pack.parse()?;
        if let Some(pinned) = toolset.pack(&pack) {
            let given = toolset.settings.server(&pack).given();
            let stored =
                given.filter_map(|(_, given)| if let Given::Stored(name, _) = given { Some(name) } else { None });
            let wanted = pinned.code().map_or_else(|| stored.collect(), |code| code.verified.manifest().secrets());
            if !wanted.contains(&name) {
                let mut advice = text::suggest(name, wanted.iter().map(|name| &***name));
                if pinned.pin.is_server() {
                    advice += &format!(
                        ". First name it under [servers.{pack}], as in env.VARIABLE = {{ secret = \"{name}\" }}"
                    );
                }
                return Err(Error::usage(Code::UnknownSecret, format!("`{pack}` uses no secret `{name}`; {advice}")));
            }
        }
        if toolset.settings.pack(&pack).secrets.contains_key(name) {
            let message =
                format!("toolpen.toml names a variable or a file for `{name}`: set it there, or remove that line");
            return Err(Error::usage(Code::SecretElsewhere, message));
        }
        secrets::set(&self.core.folder, &pack, name, &ask()?)?;
        self.core.ledger.decide(&decision("secret", Some(&pack), name, json!({})))?;
        Ok(toolset.lock.pin(&pack).is_some())
    }
}

impl<T> Review<T> {
    /// Waives one of its findings, if the pack is then pinned.
    pub(crate) fn waive(&mut self, id: &str, reason: &str) -> Result<()> {
        screening::named(&mut self.findings, id)?.waive(reason).map(|waiver| self.pin.add_waiver(waiver))
    }

    pub(crate) fn check_findings(&self) -> Result<()> {
        screening::check(&self.findings, Some("add --waive"))
    }

    pub(crate) fn check_accepted(&self, accepted: &[Risk]) -> Result<()> {
        if self.report.has_external_ref() {
            return Err(Error::refused(
                Code::ExternalRef,
                "a schema has a `$ref` that leaves the document, which is never accepted",
            ));
        }
        if self.report.unaccepted(accepted).is_empty() {
            return Ok(());
        }
        let words =
            |classes: Vec<Risk>, between: &str| classes.iter().map(Risk::to_string).collect::<Vec<_>>().join(between);
        let meanwhile = if self.pin.is_server() {
            "only the tools that have not changed still serve"
        } else {
            "the pinned one still serves"
        };
        let message = format!(
            "the new version is held, and {meanwhile}: it has {} changes. To take them, add --accept {}",
            words(self.report.unaccepted(accepted), " and "),
            words(self.report.unaccepted(&[]), ",")
        );
        Err(Error::refused(Code::Held, message))
    }
}
