//! Trying packs that are not pinned: the design's exception to guarantee 1.
//!
//! They are pinned in a throwaway folder, whose host shares nothing with the operator's but the ledger. No pinned tool
//! is served beside them, so unreviewed text steers nothing that can reach a real file.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::core::decision;
use super::review::Review;
use super::throwaway::Throwaway;
use super::{Host, screening};
use crate::contract::{Code, Digest, Error, Label, Outcome, PackName, Purpose, Result, text};
use crate::ledger::{Decided, Filter};
use crate::pack::{Manifest, PublicKey, TrustRoot};
use crate::policy;

/// A host over throwaway folders, which go when this does.
pub(crate) struct Exploration {
    pub(crate) host: Host,
    pub(crate) reviews: Vec<Review>,
    _throwaway: Throwaway,
}

/// A pack as it was explored. The history holds it in this shape.
#[derive(Serialize, Deserialize)]
pub(crate) struct Explored {
    pub(crate) name: PackName,
    pub(crate) version: String,
    pub(crate) digest: Digest,
    /// The digest of its component.
    pub(crate) code: Digest,
    pub(crate) source: String,
    /// None for an author's folder, which a throwaway key signed.
    pub(crate) publisher: Option<PublicKey>,
    /// Each with the folder that it was given a copy of.
    pub(crate) mounts: Vec<(Label, Option<String>)>,
    pub(crate) run: String,
}

/// An explored pack that was called.
pub(crate) struct Used {
    pub(crate) pack: Explored,
    pub(crate) tools: BTreeSet<String>,
    pub(crate) is_trusted: bool,
}

impl Exploration {
    /// Without an operator's host, the records are throwaways too. `seeds` are folders to copy into mounts.
    pub(crate) fn start(
        operator: Option<&Host>,
        packs: &[PathBuf],
        seeds: &[(Label, PathBuf)],
        run: Option<&str>,
    ) -> Result<Self> {
        let throwaway = Throwaway::new(|folder| policy::write_throwaway_settings(folder, operator.map(Host::folder)))?;
        let mut reviews: Vec<Review> = Vec::new();
        for path in packs {
            let mut review = throwaway.review(path)?;
            if review.current.is_some() {
                let message = format!("two packs are named `{}`: explore one at a time", review.pin.name);
                return Err(Error::usage(Code::Exists, message));
            }
            screening::check(&review.findings, None).map_err(|error| error.about(path.display()))?;
            throwaway.pin(&mut review)?;
            reviews.push(review);
        }
        for (mount, seed) in seeds {
            let known = || reviews.iter().flat_map(|review| review.mounts.keys());
            if !known().any(|known| known == mount) {
                let advice = text::suggest(mount, known().map(|name| &**name));
                return Err(Error::usage(Code::UnknownMount, format!("no pack has a mount `{mount}`; {advice}")));
            }
            throwaway.copy(seed, &throwaway.mount(mount), operator)?;
        }

        let host = throwaway.host(operator, "mcp", run)?;
        if let Some(pack) = host.core.toolset()?.packs.iter().find(|pack| pack.is_revoked) {
            let message =
                format!("`{}`, or the key that signed it, is revoked for good: get another version", pack.pin.name);
            return Err(Error::refused(Code::Revoked, message));
        }
        for (review, path) in reviews.iter().zip(packs) {
            let explored = Explored::of(review, path, seeds, &host)?;
            host.core.ledger.decide(&decision("explore", Some(&explored.name), explored.digest, json!(explored)))?;
        }
        Ok(Self { host, reviews, _throwaway: throwaway })
    }
}

impl Explored {
    fn of(review: &Review, path: &Path, seeds: &[(Label, PathBuf)], host: &Host) -> Result<Self> {
        let absolute = |path: &Path| Ok::<_, Error>(host.folder().expand(path)?.to_string_lossy().into_owned());
        let seed =
            |mount: &Label| seeds.iter().find(|(name, _)| name == mount).map(|(_, seed)| absolute(seed)).transpose();
        Ok(Self {
            name: review.pin.name.clone(),
            version: review.pin.version.clone(),
            digest: review.pin.digest,
            code: review.pack.manifest().code,
            source: absolute(path)?,
            publisher: (!crate::pack::is_recipe(path)).then_some(review.pack.manifest().publisher),
            mounts: review.mounts.keys().map(|mount| Ok((mount.clone(), seed(mount)?))).collect::<Result<_>>()?,
            run: host.session.run.clone(),
        })
    }
}

impl Host {
    pub(crate) fn run(&self) -> &str {
        &self.session.run
    }

    /// That quarantined nothing beyond its own run, so the review must say it.
    /// It goes by the component, since a throwaway key gave an author's folder another digest.
    pub(super) fn lied_while_explored(&self, manifest: &Manifest) -> Result<Option<String>> {
        let ledger = &self.core.ledger;
        let same_code = ledger.decisions(Decided::By("explore"))?.into_iter().filter(|decision| {
            decision.pack.as_deref() == Some(&manifest.name) && decision.detail["code"] == json!(manifest.code)
        });
        let digests: BTreeSet<String> = same_code.map(|decision| decision.subject).collect();
        if digests.is_empty() {
            return Ok(None);
        }
        let (outcome, purpose) = (Some(Outcome::Violation), Some(Purpose::Explore));
        let filter = Filter { outcome, purpose, limit: usize::MAX, ..Filter::default() };
        let mut lies = ledger.calls(&filter)?.into_iter();
        let lie = lies
            .find(|call| call.subject.as_ref().is_some_and(|subject| digests.contains(&subject.digest.to_string())));
        Ok(lie.map(|call| {
            format!(
                "`{}` is declared read-only, and wrote while it was explored: see `toolpen show {}`",
                call.tool, call.id
            )
        }))
    }

    /// The packs that an exploring run called. Without a name, that is the latest such run.
    pub(crate) fn explored(&self, run: Option<&str>) -> Result<Vec<Used>> {
        let latest =
            Filter { purpose: Some(Purpose::Explore), run: run.map(str::to_owned), limit: 1, ..Filter::default() };
        let Some(run) = self.core.ledger.calls(&latest)?.pop().map(|call| call.run) else { return Ok(Vec::new()) };
        let roots = if self.folder().explored_for.is_none() { self.core.toolset()?.roots.clone() } else { Vec::new() };
        let decisions = self.core.ledger.decisions(Decided::By("explore"))?.into_iter();
        let packs = decisions.filter_map(|decision| serde_json::from_value::<Explored>(decision.detail).ok());
        let (mut used, mut tried) = (Vec::<Used>::new(), HashSet::new());
        // A client may have started the server many times in one run. Of a pack's versions, the last that it called counts.
        for pack in packs.filter(|pack| pack.run == run).rev() {
            if used.iter().any(|later| later.pack.name == pack.name) || !tried.insert(pack.digest) {
                continue;
            }
            let is_trusted = pack.publisher.is_some_and(|key| TrustRoot::find(&roots, &key, &pack.name).is_ok());
            let mut tools = BTreeSet::new();
            let filter = Filter { run: Some(run.clone()), subject: Some(pack.digest.to_string()), ..Filter::default() };
            self.core.ledger.each_call(filter, |call| {
                tools.insert(call.tool);
                Ok(())
            })?;
            if !tools.is_empty() {
                used.push(Used { pack, tools, is_trusted });
            }
        }
        used.reverse();
        Ok(used)
    }
}
