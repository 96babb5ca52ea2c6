//! The tools in force at one moment. A toolset never changes: a reload makes a new one, and a call keeps its own.
//!
//! [`load`] makes one from the operator's files. It holds [`pinned`] packs and tools, their [`skills`], and the
//! filter's [`findings`] in them. [`mounts`] binds each tool's grants to real folders, with any [`narrowing`]
//! that a run asks for, and [`preview`] tells what the filter would make of one more pack.

#[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "only the fronts tell people of findings"))]
pub(crate) mod findings;
pub(crate) mod load;
pub(crate) mod mounts;
mod narrowing;
pub(crate) mod pinned;
pub(crate) mod preview;
pub(crate) mod skills;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use self::findings::{Judged, Omissions, Screened};
use self::pinned::{PinnedPack, PinnedTool};
use self::skills::Skill;
use crate::contract::{Code, Digest, Error, Failure, PackName, Result, pack_of, text};
use crate::os::watched::Watched;
use crate::pack::TrustRoot;
use crate::policy::{Lock, Pin, PinKind, Settings};
use crate::review::monitor::Mentions;
use crate::scratch::Protection;

/// How soon a toolset with a problem is loaded again, in case a missing file or folder has appeared.
const RETRY: Duration = Duration::from_secs(1);

pub(crate) struct Toolset {
    pub(crate) digest: Digest,
    pub(crate) settings: Arc<Settings>,
    /// Whether the settings give any pack `effects = "draft"`.
    pub(crate) has_drafting_packs: bool,
    pub(crate) lock: Arc<Lock>,
    pub(crate) roots: Vec<TrustRoot>,
    /// Digests and fingerprints, from the lock and the ledger.
    pub(crate) revoked: BTreeSet<String>,
    pub(crate) protection: Arc<Protection>,
    /// The packs and servers in the order of their pins, revoked ones included.
    pub(crate) packs: Vec<Arc<PinnedPack>>,
    /// A tool that the filter leaves out is not among them.
    pub(crate) tools: Vec<Arc<PinnedTool>>,
    /// One for each confined server. They are in no listing, and cannot be called.
    pub(crate) background_tools: Vec<Arc<PinnedTool>>,
    pub(crate) by_name: HashMap<String, usize>,
    pub(crate) problems: Vec<Problem>,
    pub(crate) findings: Vec<Judged>,
    pub(crate) screened: Screened,
    pub(crate) skills: OnceLock<Vec<Skill>>,
    pub(crate) mentions: OnceLock<Mentions>,
    pub(crate) sources: Sources,
    pub(crate) loaded: Instant,
    pub(crate) is_on_record: OnceLock<()>,
}

/// A file that could not be read, or a pack that was left out.
pub(crate) struct Problem {
    pub(crate) pack: Option<PackName>,
    pub(crate) error: Error,
}

/// The files that a toolset was read from.
#[derive(Debug, Default)]
pub(crate) struct Sources {
    /// The settings and the lock.
    pub(crate) shared: Vec<Watched>,
    /// The folder of trust roots, and each file in it.
    pub(crate) roots: BTreeMap<PathBuf, Watched>,
}

impl Toolset {
    /// Whether it should be loaded again.
    pub(crate) fn is_stale(&self) -> bool {
        // Some problems are mended in the files that are watched. A revocation that the ledger alone has can end a
        // shared finding too, and the pack that was left out for it then waits for the lock to change.
        let ungranted = self.tools.iter().filter_map(|tool| Some(&tool.granted.as_ref().err()?.code));
        let mut codes = self.problems.iter().map(|problem| &problem.error.code).chain(ungranted);
        let has_problem =
            codes.any(|code| !matches!(code, Code::Filtered | Code::UnboundMount | Code::UnboundSite | Code::BadSite));
        self.sources.shared.iter().chain(self.sources.roots.values()).any(Watched::has_changed)
            || (has_problem && self.loaded.elapsed() > RETRY)
    }

    /// Whether a file that bears on one tool has changed. It looks at no other, so a call is no slower with many packs.
    pub(crate) fn is_stale_for(&self, tool: &str) -> bool {
        let Some(tool) = self.tool(tool).filter(|tool| tool.granted.is_ok()) else { return self.is_stale() };
        // Other roots may come and go, so long as its own is as it was.
        let Sources { shared, roots } = &self.sources;
        shared.iter().any(Watched::has_changed)
            || tool.pack.root_file.as_ref().is_some_and(|file| roots.get(file).is_none_or(Watched::has_changed))
    }

    pub(crate) fn packs_in_force(&self) -> impl Iterator<Item = &Arc<PinnedPack>> {
        self.packs.iter().filter(|pack| !pack.is_revoked)
    }

    pub(crate) fn pack(&self, name: &str) -> Option<&Arc<PinnedPack>> {
        self.packs.iter().find(|pack| &*pack.pin.name == name)
    }

    pub(crate) fn tool(&self, name: &str) -> Option<&Arc<PinnedTool>> {
        self.callable(name).or_else(|| self.background_tools.iter().find(|tool| tool.name() == name))
    }

    fn callable(&self, name: &str) -> Option<&Arc<PinnedTool>> {
        self.tools.get(*self.by_name.get(name)?)
    }

    /// The tool of this name, or what to tell a model that asks for it.
    pub(crate) fn find(&self, name: &str) -> Result<&Arc<PinnedTool>, Failure> {
        self.callable(name).ok_or_else(|| {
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
            if self.omissions().tools.iter().any(|tool| tool.owner() == name) {
                let message = format!(
                    "`{name}` is left out, since the filter refuses its text: use another tool. An operator can run \
                     `toolpen lint`"
                );
                return Failure::new(Code::Filtered, message);
            }
            self.unknown(name, |_| true)
        })
    }

    pub(crate) fn unknown(&self, name: &str, may_name: impl Fn(&str) -> bool) -> Failure {
        let known = self.tools.iter().filter(|tool| tool.is_offered()).map(|tool| tool.name());
        let advice = text::suggest(name, known.filter(|name| may_name(name)));
        Failure::new(Code::UnknownTool, format!("no tool `{}` is pinned; {advice}", text::cut(name, 100)))
    }

    /// A name is a pack's or a server's, and neither inherits the other's settings.
    pub(crate) fn check_kind(&self, name: &PackName, kind: PinKind) -> Result<()> {
        let mut known = self.lock.pin(name).map(Pin::kind).into_iter().chain(self.settings.kind_of(name));
        let Some(other) = known.find(|known| *known != kind) else { return Ok(()) };
        let message = format!(
            "`{name}` is a {other}'s name: use another, or unpin that {other} and remove [{other}s.{name}] from toolpen.toml"
        );
        Err(Error::refused(Code::NameTaken, message))
    }

    /// Each problem, as a sentence for an operator.
    pub(crate) fn complaints(&self) -> Vec<String> {
        self.problems.iter().map(|problem| self.complaint(problem)).collect()
    }

    pub(crate) fn complaint(&self, Problem { pack, error }: &Problem) -> String {
        match pack.as_ref().and_then(|name| self.lock.pin(name)) {
            Some(pin) => format!("the {} `{}` is left out: {error}", pin.kind(), pin.name),
            None => error.to_string(),
        }
    }

    /// The skills and tools that the filter leaves out of the packs in force.
    pub(crate) fn omissions(&self) -> Omissions {
        let is_in_force = |digest| self.packs_in_force().any(|pack| pack.pin.digest == digest);
        let found = self.findings.iter();
        Omissions::of(found.filter(|judged| judged.leaves_out().is_some_and(|owner| is_in_force(owner.digest))))
    }

    /// What a rollback of this pack would return to. That never takes a sandbox away.
    pub(crate) fn earlier_pin(&self, pack: &str) -> Option<&Pin> {
        let needs_sandbox = self.lock.pin(pack).is_some_and(Pin::is_sandboxed);
        let mut earlier = self.lock.earlier.iter().filter(|pin| pin.is_sandboxed() || !needs_sandbox);
        earlier.rfind(|pin| &*pin.name == pack && !pin.rolled_back && !self.is_revoked(pin))
    }

    pub(crate) fn is_revoked(&self, pin: &Pin) -> bool {
        pin.subjects().iter().any(|subject| self.revoked.contains(subject))
    }
}
