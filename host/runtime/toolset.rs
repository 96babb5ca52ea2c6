//! The tools in force at one moment. A toolset never changes: a reload makes a new one, and a call keeps its own.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use cap_std::fs::Metadata;
use jsonschema::Validator;
use parking_lot::Mutex;
use serde_json::Value;

use super::Skill;
use super::contents::Contents;
use super::screening::{Judged, Screened};
use crate::contract::change::Stamp;
use crate::contract::{Class, Code, Digest, EffectsMode, Error, Failure, PackName, pack_of, text};
use crate::ledger::{Filter, Subject};
use crate::os::real;
use crate::pack::{ToolManifest, TrustRoot, VerifiedPack};
use crate::policy::standing::Declared;
use crate::policy::{Lock, Pin, Settings};
use crate::review::monitor::Mentions;
use crate::sandbox::{Granted, Program};
use crate::scratch::Protection;
use crate::upstream::{Link, Snapshot};

/// How soon a toolset with a problem is loaded again, in case a missing file or folder has appeared.
const RETRY: Duration = Duration::from_secs(1);

pub(super) struct Toolset {
    pub(super) digest: Digest,
    pub(super) settings: Arc<Settings>,
    pub(super) lock: Arc<Lock>,
    pub(super) roots: Vec<TrustRoot>,
    /// Digests and fingerprints, from the lock and the ledger.
    pub(super) revoked: BTreeSet<String>,
    pub(super) protection: Arc<Protection>,
    /// In admission order, revoked ones included.
    pub(super) packs: Vec<Arc<PinnedPack>>,
    pub(super) tools: Vec<Arc<PinnedTool>>,
    pub(super) by_name: HashMap<String, usize>,
    pub(super) problems: Vec<Problem>,
    pub(super) findings: Vec<Judged>,
    pub(super) screened: Screened,
    pub(super) skills: OnceLock<Vec<Skill>>,
    pub(super) mentions: OnceLock<Mentions>,
    pub(super) sources: Sources,
    pub(super) loaded: Instant,
    pub(super) is_on_record: OnceLock<()>,
}

/// A file that could not be read, or a pack that was left out.
pub(super) struct Problem {
    pub(super) pack: Option<PackName>,
    pub(super) error: Error,
}

/// A verified pack, which outlives a reload along with its compiled code.
pub(super) struct Component {
    pub(super) verified: VerifiedPack,
    pub(super) program: OnceLock<Program>,
    pub(super) compiling: Mutex<()>,
}

/// A server's pinned listing, which outlives a reload along with its connection.
pub(super) struct Server {
    pub(super) snapshot: Arc<Snapshot>,
    pub(super) link: Link,
}

/// What stands behind a pin's tools.
#[derive(Clone)]
pub(super) enum Body {
    Pack(Arc<Component>),
    Server(Arc<Server>),
}

/// A pack or a server.
pub(super) struct PinnedPack {
    pub(super) pin: Pin,
    pub(super) body: Body,
    pub(super) is_revoked: bool,
    /// The file of the trust root that vouches for it.
    pub(super) root_file: Option<PathBuf>,
}

pub(super) struct PinnedTool {
    pub(super) pack: Arc<PinnedPack>,
    pub(super) index: usize,
    pub(super) subject: Subject,
    pub(super) declared: Declared,
    pub(super) is_disabled: bool,
    pub(super) effects: EffectsMode,
    /// As the model reads it, but for the hint that follows from its standing.
    pub(super) listing: Value,
    pub(super) contract_digest: Digest,
    pub(super) validator: OnceLock<Result<Validator, String>>,
    /// Its mounts as the settings bind them, or why they cannot be.
    pub(super) granted: Result<Granted, Failure>,
}

/// The files that a toolset was read from.
#[derive(Debug, Default)]
pub(super) struct Sources {
    /// The settings and the lock.
    pub(super) shared: Vec<Watched>,
    /// The folder of trust roots, and each file in it.
    pub(super) roots: BTreeMap<PathBuf, Watched>,
}

/// One of the operator's files, and its version when it was read.
#[derive(Debug)]
pub(super) struct Watched {
    path: PathBuf,
    stamp: Option<Stamp>,
}

impl Watched {
    /// Called before the file is read, so that any later write shows.
    pub(super) fn new(path: PathBuf) -> Self {
        let stamp = stamp(&path).inspect(real::settle);
        Self { path, stamp }
    }

    pub(super) fn has_changed(&self) -> bool {
        stamp(&self.path) != self.stamp
    }
}

fn stamp(path: &std::path::Path) -> Option<Stamp> {
    path.metadata().ok().map(|found| real::stamp(&Metadata::from_just_metadata(found)))
}

impl Toolset {
    pub(super) fn is_stale(&self) -> bool {
        // Two problems are mended in the files that are watched. A revocation that the ledger alone has can end a
        // shared finding too, and the pack that was left out for it then waits for the lock to change.
        let ungranted = self.tools.iter().filter_map(|tool| Some(tool.granted.as_ref().err()?.code.as_str()));
        let mut codes = self.problems.iter().map(|problem| problem.error.code()).chain(ungranted);
        let has_problem = codes.any(|code| !matches!(code, "filtered" | "unbound_mount"));
        self.sources.shared.iter().chain(self.sources.roots.values()).any(Watched::has_changed)
            || (has_problem && self.loaded.elapsed() > RETRY)
    }

    /// The same, looking only at what bears on one tool, so that a call costs no more with many packs pinned.
    pub(super) fn is_stale_for(&self, tool: &str) -> bool {
        let Some(tool) = self.tool(tool).filter(|tool| tool.granted.is_ok()) else { return self.is_stale() };
        // Other roots may come and go, so long as its own is as it was.
        let Sources { shared, roots } = &self.sources;
        shared.iter().any(Watched::has_changed)
            || tool.pack.root_file.as_ref().is_some_and(|file| roots.get(file).is_none_or(Watched::has_changed))
    }

    pub(super) fn packs_in_force(&self) -> impl Iterator<Item = &Arc<PinnedPack>> {
        self.packs.iter().filter(|pack| !pack.is_revoked)
    }

    pub(super) fn pack(&self, name: &str) -> Option<&Arc<PinnedPack>> {
        self.packs.iter().find(|pack| &*pack.pin.name == name)
    }

    pub(super) fn tool(&self, name: &str) -> Option<&Arc<PinnedTool>> {
        self.tools.get(*self.by_name.get(name)?)
    }

    /// The failure goes to the model, so it names no path.
    pub(super) fn find(&self, name: &str) -> Result<&Arc<PinnedTool>, Failure> {
        self.tool(name).ok_or_else(|| {
            let prefix = pack_of(name);
            let left_out = self.problems.iter().find(|problem| problem.pack.as_deref() == Some(prefix));
            if let Some(Problem { error, .. }) = left_out {
                let cause = error.code().replace('_', " ");
                let message = format!(
                    "the pack `{prefix}` is pinned, but it does not load ({cause}). An operator can run `toolpen \
                     verify`"
                );
                return Failure::new(error.code.clone(), message);
            }
            self.unknown(name, |_| true)
        })
    }

    pub(super) fn unknown(&self, name: &str, may_name: impl Fn(&str) -> bool) -> Failure {
        let known = self.tools.iter().filter(|tool| tool.is_offered()).map(|tool| tool.name());
        let advice = text::suggest(name, known.filter(|name| may_name(name)));
        Failure::new(Code::UnknownTool, format!("no tool `{}` is pinned; {advice}", text::cut(name, 100)))
    }

    /// A name is a pack's or a server's, and neither inherits the other's settings.
    pub(super) fn check_kind(&self, name: &PackName, is_server: bool) -> Result<(), Error> {
        let in_settings = self.settings.packs.contains_key(name).then(|| self.settings.servers.contains_key(name));
        if self.lock.pin(name).map(Pin::is_server).into_iter().chain(in_settings).all(|known| known == is_server) {
            return Ok(());
        }
        let other = if is_server { "pack" } else { "server" };
        let message = format!(
            "`{name}` is a {other}'s name: use another, or unpin that {other} and remove [{other}s.{name}] from toolpen.toml"
        );
        Err(Error::refused(Code::NameTaken, message))
    }

    /// What a rollback of this pack would return to.
    pub(super) fn earlier_pin(&self, pack: &str) -> Option<&Pin> {
        self.lock.earlier.iter().rfind(|pin| &*pin.name == pack && !pin.rolled_back && !self.is_revoked(pin))
    }

    pub(super) fn is_revoked(&self, pin: &Pin) -> bool {
        pin.subjects().iter().any(|subject| self.revoked.contains(subject))
    }
}

impl PinnedPack {
    pub(super) fn contents(&self) -> &dyn Contents {
        match &self.body {
            Body::Pack(code) => &code.verified,
            Body::Server(server) => &*server.snapshot,
        }
    }

    pub(super) fn code(&self) -> Option<&Component> {
        if let Body::Pack(code) = &self.body { Some(code) } else { None }
    }

    pub(super) fn has_skills(&self) -> bool {
        !self.contents().skills().is_empty()
    }
}

impl PinnedTool {
    pub(super) fn manifest(&self) -> &ToolManifest {
        &self.pack.contents().tools()[self.index]
    }

    /// The schema that its arguments are held to.
    pub(super) fn enforced(&self) -> &Value {
        match &self.pack.body {
            Body::Pack(_) => &self.manifest().contract.input_schema,
            Body::Server(server) => server.snapshot.enforced(self.index),
        }
    }

    pub(super) fn is_assumed_read_only(&self) -> bool {
        self.pack.pin.is_server() && self.declared.class == Class::ReadOnly
    }

    /// Whether running it may do what cannot be taken back.
    pub(super) fn is_irreversible(&self) -> bool {
        let grants = &self.manifest().grants;
        grants.sends_unsafe_requests() || (grants.is_unconfined && self.declared.class == Class::Mutating)
    }

    pub(super) fn name(&self) -> &str {
        &self.manifest().contract.name
    }

    /// The calls of this very identity.
    pub(super) fn own_calls(&self) -> Filter {
        Filter {
            tool: Some(self.name().to_owned()),
            // A server's tool keeps its identity when another tool changes the digest.
            subject: (!self.pack.pin.is_server()).then(|| self.subject.digest.to_string()),
            identity: Some(self.subject.identity),
            ..Filter::default()
        }
    }

    /// Whether it is part of what the model may be shown. A quarantine can still keep it out of a listing.
    pub(super) fn is_offered(&self) -> bool {
        !self.is_disabled && !self.pack.is_revoked
    }
}
