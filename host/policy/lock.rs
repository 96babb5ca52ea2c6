//! `toolpen.lock`: pins in admission order, the pins that they replaced, promotions, waivers, revocations and pardons.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Disposition, Folder};
use crate::contract::confinement::Archives;
use crate::contract::limits::{MAX_EARLIER_PINS, MAX_TEXT_FILE_BYTES};
use crate::contract::{Code, Digest, Error, Identity, PackName, Result, Time, text, toml_file, words};
use crate::ledger::{CallId, Revocation, UNSIGNED};
use crate::os::files::{self, Readers};
use crate::pack::{PublicKey, VerifiedPack};

/// Version 2 added the waivers that outlast a version of their pack, `without`, `sandbox` and `packages`.
const VERSION: u32 = 2;
const HEADER: &str = "# Written by toolpen's commands. Review its changes as you would code.\n";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Lock {
    version: u32,
    #[serde(default, rename = "pin", skip_serializing_if = "Vec::is_empty")]
    pub(crate) pins: Vec<Pin>,
    /// What `rollback` returns to, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) earlier: Vec<Pin>,
    #[serde(default, rename = "revocation", skip_serializing_if = "Vec::is_empty")]
    pub(crate) revocations: Vec<Revocation>,
    #[serde(default, rename = "pardon", skip_serializing_if = "Vec::is_empty")]
    pub(crate) pardons: Vec<Pardon>,
    /// TOML that is cut between two tables still parses. This last table shows that the file is whole.
    end: Option<End>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct End {}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Pin {
    pub(crate) name: PackName,
    pub(crate) version: String,
    /// A path from the folder, `sample:NAME`, `skills:PATH`, or an `oci://` or `https://` location. For a server, its
    /// endpoint.
    pub(crate) source: String,
    pub(crate) digest: Digest,
    /// None for a server, which nobody signs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) publisher: Option<PublicKey>,
    /// An earlier pin that `rollback` left. Its calls can be replayed, and no rollback returns to it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) rolled_back: bool,
    /// How a server's command runs. One that was pinned before there was a choice has none, and no sandbox.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) sandbox: Option<Sandboxing>,
    pub(crate) tools: BTreeMap<String, Identity>,
    /// The code that is installed for a confined server.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) packages: Option<Arc<Archives>>,
    #[serde(default, rename = "promotion", skip_serializing_if = "Vec::is_empty")]
    pub(crate) promotions: Vec<Promotion>,
    #[serde(default, rename = "waiver", skip_serializing_if = "Vec::is_empty")]
    pub(crate) waivers: Vec<Disposition>,
    /// The refusals of tools without which the operator has accepted the rest.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) without: Vec<Disposition>,
}

words! {
    /// What a pin stands for. The settings of each kind are in a table of its plural: `[packs.NAME]`, `[servers.NAME]`.
    pub(crate) enum PinKind {
        Pack = "pack",
        Server = "server",
    }
}

words! {
    pub(crate) enum Sandboxing {
        Confined = "confined",
        Unconfined = "unconfined",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Promotion {
    pub(crate) tool: String,
    pub(crate) identity: Identity,
    pub(crate) by: String,
    pub(crate) at: Time,
    /// The violations in the tool's pack that preceded the promotion. Any other violation voids it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) despite: Vec<CallId>,
}

/// Lifts the quarantine that one call caused. It is kept in the lock, since a fleet's ledger may not lift one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Pardon {
    pub(crate) tool: String,
    pub(crate) identity: Identity,
    pub(crate) call: CallId,
    pub(crate) by: String,
    pub(crate) at: Time,
}

impl Default for Lock {
    fn default() -> Self {
        Self {
            version: VERSION,
            pins: Vec::new(),
            earlier: Vec::new(),
            revocations: Vec::new(),
            pardons: Vec::new(),
            end: Some(End {}),
        }
    }
}

impl Lock {
    /// Reads the lock. A missing file pins nothing.
    pub(crate) fn read(folder: &Folder) -> Result<Self> {
        let path = folder.lock_file();
        match files::read_text(&path, MAX_TEXT_FILE_BYTES) {
            Err(error) if error.code == Code::NotFound => Ok(Self::default()),
            source => Self::parse(&source?).map_err(|error| error.about(path.display())),
        }
    }

    pub(super) fn parse(source: &str) -> Result<Self> {
        let bad =
            |problem: String| Err(Error::usage(Code::BadFile, format!("{problem}. Restore it from version control")));
        if source.lines().any(|line| line.starts_with("<<<<<<<")) {
            return Err(Error::usage(
                Code::BadFile,
                "it holds a merge conflict: keep one pin of each pack, and every revocation",
            ));
        }
        let lock: Self = toml_file::parse_versioned(source, VERSION)?;
        if lock.end.is_none() {
            return bad("it is cut short, since its last table, [end], is missing".into());
        }
        let mut names = HashSet::new();
        if let Some(pin) = lock.pins.iter().find(|pin| !names.insert(&pin.name)) {
            return bad(format!("it pins `{}` twice", pin.name));
        }
        if let Some(revocation) = lock.revocations.iter().find(|revocation| !revocation.has_subject()) {
            return bad(format!(
                "it revokes `{}`, which is neither a digest nor a key's fingerprint",
                revocation.subject
            ));
        }
        let is_whole = |pin: &Pin| {
            pin.waivers.iter().all(|waiver| waiver.is_whole() && waiver.reason.is_some())
                && pin.without.iter().all(|accepted| accepted.is_whole() && accepted.is_lasting())
        };
        if let Some(pin) = lock.all().find(|pin| !is_whole(pin)) {
            return bad(format!(
                "it gives `{}` a `waiver` or `without` that lacks a key, or mixes two formats",
                pin.name
            ));
        }
        Ok(Self { version: VERSION, ..lock })
    }

    pub(crate) fn write(&self, folder: &Folder) -> Result<()> {
        files::write(&folder.lock_file(), self.to_text()?.as_bytes(), Readers::Anyone)
    }

    pub(super) fn to_text(&self) -> Result<String> {
        let body = toml::to_string(self).map_err(|error| {
            Error::environment(Code::BadFile, format!("the lock cannot be written: {error}")).caused_by(error)
        })?;
        Ok(format!("{HEADER}{body}"))
    }

    pub(crate) fn pin(&self, name: &str) -> Option<&Pin> {
        self.pins.iter().find(|pin| &*pin.name == name)
    }

    /// The pin of this name, or an error that names the others.
    pub(crate) fn pinned(&self, name: &str) -> Result<&Pin> {
        self.pin(name).ok_or_else(|| {
            let advice = text::suggest(name, self.pins.iter().map(|pin| &*pin.name));
            Error::refused(Code::UnknownPack, format!("no pack `{}` is pinned; {advice}", text::cut(name, 100)))
        })
    }

    /// The pins in force, and then the earlier ones.
    pub(crate) fn all(&self) -> impl Iterator<Item = &Pin> {
        self.pins.iter().chain(&self.earlier)
    }

    /// The packs that have a pin, in force or earlier, with this digest or publisher.
    pub(crate) fn packs_of(&self, subject: &str) -> BTreeSet<&str> {
        let digest = subject.parse::<Digest>().ok();
        let is_its = |pin: &&Pin| digest.map_or_else(|| pin.signer() == subject, |digest| pin.digest == digest);
        self.all().filter(is_its).map(|pin| &*pin.name).collect()
    }

    /// Admits a pack. A new version takes the old one's place in the order, and one that was pinned before gets its
    /// promotions and the decisions on its findings back.
    pub(crate) fn admit(&mut self, mut pin: Pin) {
        if let Some(known) = self.all().find(|known| known.digest == pin.digest) {
            pin.promotions = known.promotions.clone();
            pin.add_earlier(known.waivers.clone(), known.without.clone());
        }
        self.earlier.retain(|earlier| earlier.digest != pin.digest);
        let name = pin.name.clone();
        match self.pins.iter_mut().find(|current| current.name == name) {
            None => self.pins.push(pin),
            Some(current) if current.digest == pin.digest => *current = pin,
            Some(current) => self.earlier.push(std::mem::replace(current, pin)),
        }
        let mut excess = self.earlier.iter().filter(|pin| pin.name == name).count().saturating_sub(MAX_EARLIER_PINS);
        self.earlier.retain(|pin| pin.name != name || excess.checked_sub(1).map(|left| excess = left).is_none());
    }
}

impl Pin {
    pub(crate) fn of(pack: &VerifiedPack, source: String) -> Result<Self> {
        let (manifest, digest) = (pack.manifest(), pack.digest());
        let publisher = manifest.publisher.to_string();
        let tools = manifest.tools.iter().map(|tool| {
            Ok((tool.contract.name.clone(), Identity::of(&tool.contract, &tool.grants, digest, &publisher)?))
        });
        Ok(Self {
            name: manifest.name.clone(),
            version: manifest.version.clone(),
            source,
            digest,
            publisher: Some(manifest.publisher),
            rolled_back: false,
            sandbox: None,
            packages: None,
            tools: tools.collect::<Result<_>>()?,
            promotions: Vec::new(),
            waivers: Vec::new(),
            without: Vec::new(),
        })
    }

    pub(crate) fn kind(&self) -> PinKind {
        if self.publisher.is_some() { PinKind::Pack } else { PinKind::Server }
    }

    /// Whether its calls run on the scratch layer, so that their effects can be observed and they can be replayed.
    pub(crate) fn is_sandboxed(&self) -> bool {
        self.kind() == PinKind::Pack || self.sandbox == Some(Sandboxing::Confined)
    }

    /// The command that would confine it, if it is a server's command without a sandbox.
    pub(crate) fn confining_command(&self) -> Option<String> {
        (!self.is_sandboxed() && self.source.starts_with("-- "))
            .then(|| format!("toolpen pin --server {} --confined", self.name))
    }

    /// The publisher's fingerprint, as the ledger has it.
    pub(crate) fn signer(&self) -> String {
        self.publisher.map_or_else(|| UNSIGNED.to_owned(), |key| key.fingerprint())
    }

    /// Checks that this pin agrees with the one that was `found` by reading the pinned file.
    pub(crate) fn check(&self, found: &Self) -> Result<()> {
        let differences = [
            ("name", found.name != self.name),
            ("version", found.version != self.version),
            ("publisher", found.publisher != self.publisher),
            ("source", found.source != self.source),
            ("sandbox", found.is_sandboxed() != self.is_sandboxed()),
            ("packages", found.packages != self.packages),
            ("tools", found.tools != self.tools),
        ];
        match differences.into_iter().find(|(_, differs)| *differs) {
            Some((part, _)) => Err(Error::refused(
                Code::LockMismatch,
                format!("the lock and the pack disagree on its {part}: unpin it, and pin it again"),
            )),
            None => Ok(()),
        }
    }

    /// Adds decisions that were made before its own. Where both have one on the same finding, its own stays.
    pub(crate) fn add_earlier(&mut self, waivers: Vec<Disposition>, without: Vec<Disposition>) {
        for (list, earlier) in [(&mut self.waivers, waivers), (&mut self.without, without)] {
            std::mem::replace(list, earlier).into_iter().for_each(|own| own.add_to(list));
        }
    }

    pub(crate) fn promotion(&self, identity: Identity) -> Option<&Promotion> {
        self.promotions.iter().find(|promotion| promotion.identity == identity)
    }

    /// The digest and the key's fingerprint, either of which may be revoked.
    pub(crate) fn subjects(&self) -> [String; 2] {
        [self.digest.to_string(), self.signer()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pack::SigningKey;

    fn pin(name: &str, version: usize) -> Pin {
        let digest = Digest::of(format!("{name}{version}"));
        Pin {
            name: name.parse().unwrap(),
            version: version.to_string(),
            source: "a.wasm".into(),
            digest,
            publisher: Some(SigningKey::generate().unwrap().public()),
            rolled_back: false,
            sandbox: None,
            packages: None,
            tools: [(format!("{name}_run"), Identity(digest))].into(),
            promotions: vec![Promotion {
                despite: Vec::new(),
                tool: format!("{name}_run"),
                identity: Identity(digest),
                by: "ops".into(),
                at: Time(1),
            }],
            waivers: Vec::new(),
            without: Vec::new(),
        }
    }

    #[test]
    fn no_part_of_a_lock_file_passes_for_the_whole() {
        let mut lock = Lock::default();
        [pin("a", 1), pin("b", 1), pin("a", 2)].into_iter().for_each(|pin| lock.admit(pin));
        lock.revocations.push(Revocation {
            subject: Digest::of("x").to_string(),
            by: "ops".into(),
            at: Time(2),
            reason: None,
        });
        let text = lock.to_text().unwrap();
        assert_eq!(Lock::parse(&text).unwrap(), lock);
        assert!((0..text.trim_end().len()).all(|length| Lock::parse(&text[..length]).is_err()));
    }

    #[test]
    fn a_new_version_keeps_its_place_and_only_so_many_earlier_pins() {
        let mut lock = Lock::default();
        [pin("a", 0), pin("b", 0)]
            .into_iter()
            .chain((1..=MAX_EARLIER_PINS + 2).map(|version| pin("a", version)))
            .for_each(|pin| lock.admit(pin));
        assert_eq!(lock.pins.iter().map(|pin| &*pin.name).collect::<Vec<_>>(), ["a", "b"]);
        assert_eq!((lock.earlier.len(), lock.earlier[0].version.as_str()), (MAX_EARLIER_PINS, "2"));
    }
}
