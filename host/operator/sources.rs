//! The packs' sources: fetching from one for a review, and asking each for a newer version.
//!
//! Nothing else downloads a pack, so a pinned pack loads and runs offline.

use std::cmp::Ordering;

use super::fetch::Source;
use super::servers::Wanted;
use super::{Operator, compare};
use crate::contract::{Code, Digest, Error, Result, words};
use crate::pack::{self, VerifiedPack};
use crate::policy::{Pin, PinKind, store};
use crate::registry::{self, Location, Offer, Progress, Survey};
use crate::review::diff::Report;
use crate::runtime::backend::{Backend, Component};
use crate::runtime::toolset::Toolset;
use crate::runtime::toolset::findings::Remedy;

words! {
    pub(crate) enum Freshness {
        Current = "current",
        Newer = "newer",
        /// The source has other bytes, whose version is not known to be higher.
        Changed = "changed",
        /// A sample, a folder of skills, or a pack whose only source is the folder's own copy.
        NoSource = "no_source",
    }
}

/// What a pin's source has now.
pub(crate) struct Checked {
    pub(crate) freshness: Freshness,
    pub(crate) candidate: Option<Candidate>,
    pub(crate) warnings: Vec<String>,
}

impl Checked {
    /// Whether there was a source to ask.
    pub(crate) fn has_source(&self) -> bool {
        self.freshness != Freshness::NoSource
    }
}

/// A pack that a trust root signed, under the pin's name.
pub(crate) struct Candidate {
    /// The pin that it would get, with a source that `toolpen pin` takes.
    pub(crate) pin: Pin,
    pub(crate) report: Report,
    pub(crate) is_revoked: bool,
    /// Whether the filter would stop its pin.
    pub(crate) is_filtered: bool,
}

impl Operator {
    /// Downloads a pack, for [`Operator::review`] to verify.
    pub(crate) fn download(&self, location: &Location, digest: Option<Digest>, progress: Progress) -> Result<Source> {
        let (toolset, source) = (self.core.toolset()?, location.to_string());
        // A tag is resolved once. What the lock has from it is fetched by its digest ever after.
        let known = toolset.lock.all().find(|pin| Some(pin.digest) == digest && pin.source == source);
        let download = match known {
            Some(pin) => registry::download_again(location, pin.digest, progress),
            None => registry::download(location, digest, progress),
        };
        Ok(Source::Remote(download.map_err(|error| error.about(source))?, digest))
    }

    /// The pins of these names, or all of them.
    pub(crate) fn pins(&self, names: &[String]) -> Result<Vec<Pin>> {
        let lock = &self.core.toolset()?.lock;
        match names {
            [] => Ok(lock.pins.clone()),
            names => names.iter().map(|name| lock.pinned(name).cloned()).collect(),
        }
    }

    /// Looks at a pin's source, and judges what it has as `pin` would. It pins nothing, and holds what is new for a
    /// decision.
    pub(crate) fn check_source(&self, pin: &Pin, progress: Progress) -> Result<Checked> {
        let mut checked = match pin.kind() {
            PinKind::Pack => self.check_pack(pin, progress),
            PinKind::Server => self.check_server(pin),
        }?;
        if checked.freshness == Freshness::Current {
            checked.warnings.extend(self.drop_withdrawn(pin).err().map(|error| error.to_string()));
        }
        Ok(checked)
    }

    fn check_pack(&self, pin: &Pin, progress: Progress) -> Result<Checked> {
        let mut checked = Checked { freshness: Freshness::Current, candidate: None, warnings: Vec::new() };
        let (source, bytes, claims_higher) = if registry::is_url(&pin.source) {
            let location: Location = pin.source.parse()?;
            let Survey { offer, moved_tag } = registry::survey(&location, &pin.version, pin.digest, progress)
                .map_err(|error| error.about(location))?;
            checked.warnings.extend(moved_tag.map(|tag| format!("the tag `{tag}` no longer names the pinned pack")));
            match offer {
                Some(Offer::Higher(found)) => (found.from.to_string(), found.bytes, true),
                Some(Offer::InItsPlace(found)) => (found.from.to_string(), found.bytes, false),
                None => return Ok(checked),
            }
        } else if let Some(path) = store::source_file(&self.core.folder, pin) {
            // Opening anything but a file could block for ever.
            let Some(path) = path.canonicalize().ok().filter(|path| path.is_file()) else {
                let message =
                    "its source is no file on this machine. Put it back, or pin the pack from where it is now";
                return Err(Error::environment(Code::NotFound, message).about(path.display()));
            };
            match pack::read(&path)? {
                bytes if Digest::of(&bytes) == pin.digest => return Ok(checked),
                bytes => (path.to_string_lossy().into_owned(), bytes, false),
            }
        } else {
            return Ok(Checked { freshness: Freshness::NoSource, ..checked });
        };

        let about = |error: Error| error.about(&source);
        let (candidate, pack) = self.judge_candidate(&*self.core.toolset()?, pin, &source, bytes).map_err(about)?;
        // A tag is the registry's word, and the version within is the publisher's.
        let version = &candidate.pin.version;
        checked.freshness = match registry::compare_versions(version, &pin.version) {
            Some(Ordering::Greater) => Freshness::Newer,
            Some(_) if claims_higher => {
                let message = format!("its tag claims a higher version, but it is signed as {version}");
                return Err(about(Error::refused(Code::NotNewer, message).and("Tell its publisher")));
            }
            Some(Ordering::Less) => {
                checked.warnings.push(format!("its source has gone back to an older version, {version}"));
                Freshness::Changed
            }
            Some(Ordering::Equal) | None => Freshness::Changed,
        };
        if !candidate.is_revoked {
            // The lock names a file by its path from the folder.
            let source = if registry::is_url(&source) { source } else { pin.source.clone() };
            let held = self.hold_update(pin, &Pin { source, ..candidate.pin.clone() }, &candidate.report, pack.bytes());
            checked.warnings.extend(held.err().map(unheld));
        }
        Ok(Checked { candidate: Some(candidate), ..checked })
    }

    /// Starts the server or connects to it. Its version is its own word, so a change is never called newer.
    fn check_server(&self, current: &Pin) -> Result<Checked> {
        let mut review = self.review_server(Wanted::again(current.name.clone()), &[])?;
        review.warnings.extend(self.hold_reviewed(&review).err().map(unheld));
        let (is_filtered, is_same) =
            (review.check_findings(Remedy::None).is_err(), review.pin.digest == current.digest);
        let candidate = Candidate { pin: review.pin, report: review.report, is_revoked: false, is_filtered };
        let freshness = if is_same { Freshness::Current } else { Freshness::Changed };
        Ok(Checked { freshness, candidate: (!is_same).then_some(candidate), warnings: review.warnings })
    }

    fn judge_candidate(
        &self,
        toolset: &Toolset,
        current: &Pin,
        source: &str,
        bytes: Vec<u8>,
    ) -> Result<(Candidate, Component)> {
        let pack = Component::new(VerifiedPack::verify(bytes, None, &toolset.roots)?);
        let pin = pack.pin(source.to_owned())?;
        if pin.name != current.name {
            let message = format!("it holds the pack `{}`, not `{}`. Tell its publisher", pin.name, current.name);
            return Err(Error::refused(Code::OtherName, message));
        }
        let preview = toolset.preview(&pin, &pack, &mut Default::default())?;
        let candidate = Candidate {
            report: compare::with_current(&self.core.folder, current, &pin, &pack).with(&preview.changes),
            is_revoked: toolset.is_revoked(&pin),
            is_filtered: preview.check(Remedy::None).is_err(),
            pin,
        };
        Ok((candidate, pack))
    }
}

fn unheld(error: Error) -> String {
    format!("the console will not show this version: {error}")
}
