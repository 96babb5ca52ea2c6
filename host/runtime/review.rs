//! What an operator must see before a pack is pinned, and which changes need their consent by name.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::screening::{self, Judged};
use super::toolset::Toolset;
use super::{Host, load};
use crate::contract::{Code, Digest, EffectsMode, Error, IoContext, Label, Result, STATE_MOUNT, text};
use crate::ledger::{Decided, Decision, Ledger};
use crate::pack::{self, Draft, Manifest, Signed, SigningKey, TrustRoot, VerifiedPack, samples};
use crate::policy::updates::Held;
use crate::policy::{Bindings, Folder, Lock, Pin, secrets, store};
use crate::registry::Download;
use crate::review::diff::{self, Change, Report, Risk};

/// Where a pack comes from. With a digest, nothing else will do.
pub(crate) enum Source {
    File(PathBuf, Option<Digest>),
    /// What [`Host::download`] got from a registry or a web server.
    Remote(Download, Option<Digest>),
    /// A sample that is built in, and the folder for its mount.
    Sample(String, Option<PathBuf>),
    /// Another operator's folder, and the name or digest of one of its pins.
    Folder(PathBuf, String, Option<Digest>),
    /// A pack by any key, or an author's folder. Only a throwaway folder takes it.
    Unvouched(PathBuf),
    /// An update that was kept for a later decision.
    Held(Box<Held>),
}

type Callers = BTreeMap<String, Vec<(String, u64)>>;

pub(crate) struct Review<T = VerifiedPack> {
    /// The pack, or the server's listing.
    pub(crate) pack: T,
    pub(crate) pin: Pin,
    /// The key that was made for a sample, to be trusted along with it.
    pub(crate) new_root: Option<TrustRoot>,
    pub(crate) current: Option<Pin>,
    /// How it differs from the current pin. Empty for a first pin.
    pub(crate) report: Report,
    /// The real folder of each mount that needs one, once the pin is made.
    pub(crate) mounts: BTreeMap<Label, Option<PathBuf>>,
    pub(crate) effects: EffectsMode,
    /// For each changed tool, the clients that have called it and how often.
    pub(crate) callers: Callers,
    /// For each changed tool, the pinned skills that mention it, as `pack/skill`.
    pub(crate) mentions: BTreeMap<String, Vec<String>>,
    pub(crate) warnings: Vec<String>,
    /// What the filter finds in it, read together with the packs in force.
    pub(crate) findings: Vec<Judged>,
    pub(super) bindings: Bindings,
}

impl Host {
    /// Verifies a pack and works out what pinning it would mean. It changes nothing.
    pub(crate) fn review(
        &self,
        source: &Source,
        mounts: &[(Label, PathBuf)],
        effects: Option<EffectsMode>,
    ) -> Result<Review> {
        self.weigh(source, mounts, effects).and_then(|review| self.with_callers(review))
    }

    /// The same, without counting calls.
    pub(super) fn weigh(
        &self,
        source: &Source,
        mounts: &[(Label, PathBuf)],
        effects: Option<EffectsMode>,
    ) -> Result<Review> {
        let (folder, toolset) = (&self.core.folder, self.core.reload_if(|_| true)?);
        let (pack, origin, new_root) = self.fetch(source, &toolset)?;
        let (manifest, pin) = (pack.manifest(), Pin::of(&pack, origin)?);
        toolset.check_kind(&pin.name, false)?;
        if toolset.is_revoked(&pin) {
            return Err(Error::refused(
                Code::Revoked,
                "this pack, or the key that signed it, is revoked for good: get another version",
            ));
        }
        let mut given = mounts.to_vec();
        if let Source::Sample(_, Some(workspace)) = source {
            given.extend(bindable(manifest).map(|mount| (mount.clone(), workspace.clone())));
        }
        let (bindings, mounts) = self.bind(&toolset, manifest, &given)?;
        let current = toolset.lock.pin(&pin.name).cloned();
        let report = match &current {
            Some(current) => compare(folder, current, &pin, manifest),
            None => self.compare_to_unpinned(&pin)?,
        };

        let mut warnings = self.warnings(&toolset, manifest, current.as_ref(), &mounts)?;
        warnings.extend(self.lied_while_explored(manifest)?);
        if let Source::Remote(download, _) = source {
            warnings.extend(download.from.warning(&manifest.version));
        }
        Ok(Review {
            effects: effects.unwrap_or(toolset.settings.pack(&pin.name).effects),
            bindings: Bindings { mounts: bindings, effects, server: None },
            findings: screening::preview(&toolset, &pin, &pack),
            mentions: mentions(&toolset, &report),
            callers: Callers::new(),
            pack,
            pin,
            new_root,
            current,
            report,
            mounts,
            warnings,
        })
    }

    pub(super) fn with_callers<T>(&self, review: Review<T>) -> Result<Review<T>> {
        Ok(Review { callers: self.core.ledger.callers(&review.report.tools())?, ..review })
    }

    pub(super) fn last_unpin(&self, name: &str) -> Result<Option<Decision>> {
        Ok(self
            .core
            .ledger
            .decisions(Decided::By("unpin"))?
            .into_iter()
            .rfind(|decision| decision.pack.as_deref() == Some(name)))
    }

    /// What is unpinned leaves its settings, secrets and private folder behind. They pass to no other key or endpoint
    /// unasked.
    pub(super) fn compare_to_unpinned(&self, pin: &Pin) -> Result<Report> {
        let (key, own, what) = match pin.is_server() {
            true => ("source", pin.source.clone(), "endpoint"),
            false => ("publisher", pin.signer(), "key"),
        };
        let summary = format!(
            "what was unpinned under this name had another {what}, and this one gets its settings, secrets and private folder"
        );
        let other = self.last_unpin(&pin.name)?.filter(|unpin| unpin.detail[key] != own);
        Ok(Report {
            changes: other.map(|_| Change::new(Risk::Identity, format!("/{key}"), summary)).into_iter().collect(),
        })
    }

    fn fetch(&self, source: &Source, toolset: &Toolset) -> Result<(VerifiedPack, String, Option<TrustRoot>)> {
        let verify = |bytes, digest, name: &Path| {
            VerifiedPack::verify(bytes, digest, &toolset.roots)
                .map_err(|refusal| Error::from(refusal).about(name.display()))
        };
        match source {
            Source::File(path, digest) => {
                let pack = verify(pack::read(path)?, *digest, path)?;
                // A pipe has no path that would serve again.
                let origin = match path.canonicalize().ok().filter(|path| path.is_file()) {
                    Some(path) => self.core.folder.relative(&path).to_string_lossy().into_owned(),
                    None => store::vendored_name(&pack.manifest().name, pack.digest()),
                };
                Ok((pack, origin, None))
            }
            Source::Remote(Download { from, bytes }, digest) => {
                let pack = VerifiedPack::verify(bytes.clone(), *digest, &toolset.roots);
                Ok((pack.map_err(|refusal| Error::from(refusal).about(from))?, from.to_string(), None))
            }
            Source::Folder(root, wanted, digest) => {
                let (pin, bytes) = other_folders_pin(root, wanted).map_err(|error| error.about(root.display()))?;
                // A path means nothing outside its folder, but a location holds anywhere.
                let origin = store::source_location(&pin)
                    .map_or_else(|| store::vendored_name(&pin.name, pin.digest), |location| location.to_string());
                Ok((verify(bytes, *digest, Path::new(&*pin.name))?, origin, None))
            }
            Source::Held(held) => {
                let pack = verify(held.bytes(&self.core.folder)?, None, Path::new(&*held.pin.name))?;
                Ok((pack, held.pin.source.clone(), None))
            }
            Source::Sample(name, _) => self.sign_sample(name, toolset),
            Source::Unvouched(path) => {
                let name = format!("unvouched-{}", toolset.roots.len()).parse()?;
                let (pack, root) = if path.is_dir() || pack::is_recipe(path) {
                    Draft::read(path)?.sign(&SigningKey::generate()?, name)?
                } else {
                    // It keeps its own signature, so that a revocation of its digest or key still holds.
                    let (bytes, about) = (pack::read(path)?, |refusal| Error::from(refusal).about(path.display()));
                    let Manifest { publisher, name: pack, .. } = Signed::inspect(&bytes).map_err(about)?.manifest;
                    let root = TrustRoot { name, key: publisher, packs: pack.parse().into_iter().collect() };
                    (VerifiedPack::verify(bytes, None, std::slice::from_ref(&root)).map_err(about)?, root)
                };
                let origin = store::vendored_name(&pack.manifest().name, pack.digest());
                Ok((pack, origin, Some(root)))
            }
        }
    }

    /// The private key is dropped once it has signed, so there is none to keep safe.
    fn sign_sample(&self, name: &str, toolset: &Toolset) -> Result<(VerifiedPack, String, Option<TrustRoot>)> {
        let draft = samples::draft(name)?;
        let mut names =
            (1..).map(|number| if number == 1 { format!("local-{name}") } else { format!("local-{name}-{number}") });
        let is_free = |name: &String| toolset.roots.iter().all(|root| *root.name != **name);
        let (pack, root) = draft.sign(&SigningKey::generate()?, names.find(is_free).unwrap_or_default().parse()?)?;
        let origin = format!("{}{name}", store::SAMPLE);

        let is_same = |old: &Manifest| *old == Manifest { publisher: old.publisher, ..pack.manifest().clone() };
        let pinned = toolset.packs_in_force().filter(|old| old.pin.source == origin);
        match pinned.filter_map(|old| Some(&old.code()?.verified)).find(|old| is_same(old.manifest())) {
            Some(old) => {
                Ok((VerifiedPack::verify(old.bytes().to_vec(), Some(old.digest()), &toolset.roots)?, origin, None))
            }
            None => Ok((pack, origin, Some(root))),
        }
    }

    /// The mounts as they are to be written, and as they will then be.
    #[expect(clippy::type_complexity, reason = "two views of one list, for one caller")]
    fn bind(
        &self,
        toolset: &Toolset,
        manifest: &Manifest,
        given: &[(Label, PathBuf)],
    ) -> Result<(Vec<(Label, PathBuf)>, BTreeMap<Label, Option<PathBuf>>)> {
        let folder = &self.core.folder;
        let bound = |mount: &Label| (mount.clone(), load::mount_root(folder, toolset, &manifest.name, mount).ok());
        let mut mounts: BTreeMap<_, _> = bindable(manifest).map(bound).collect();
        let mut written = Vec::new();
        for (mount, path) in given {
            if !mounts.contains_key(mount) {
                let advice = text::suggest(mount, mounts.keys().map(|name| &**name));
                return Err(Error::usage(
                    Code::UnknownMount,
                    format!("the pack has no mount `{mount}` to bind; {advice}"),
                ));
            }
            let root = load::check_mountable(&folder.expand(path)?, &toolset.protection)?;
            written.push((
                mount.clone(),
                if path.is_absolute() || path.starts_with("~") { path.clone() } else { folder.relative(&root) },
            ));
            mounts.insert(mount.clone(), Some(root));
        }
        Ok((written, mounts))
    }

    fn warnings(
        &self,
        toolset: &Toolset,
        manifest: &Manifest,
        current: Option<&Pin>,
        mounts: &BTreeMap<Label, Option<PathBuf>>,
    ) -> Result<Vec<String>> {
        let (name, settings) = (&manifest.name, toolset.settings.pack(&manifest.name));
        let mut warnings = Vec::new();
        for (mount, root) in mounts {
            match root {
                None => warnings.push(format!(
                    "the tools that use /{mount} will not run until it is bound: add --mount {mount}=DIR"
                )),
                Some(root) if std::env::home_dir().is_some_and(|home| home.starts_with(root)) => {
                    warnings.push(format!("/{mount} holds your whole home folder: a project's folder is safer"));
                }
                Some(_) => {}
            }
        }
        for secret in manifest.secrets() {
            if secrets::get(&self.core.folder, settings, name, secret).is_err() {
                warnings.push(format!("it needs the secret `{secret}`: run `toolpen secret set {name} {secret}`"));
            }
        }
        for (tool, identity) in current.into_iter().flat_map(|current| &current.tools) {
            if let Some(call) = self.core.ledger.conduct(*identity)?.quarantined_by.last() {
                warnings.push(format!("the pinned version of `{tool}` is quarantined: see `toolpen show {call}`"));
            }
        }
        let code = |pin: &Pin| Some(Signed::inspect(&store::bytes(&self.core.folder, pin).ok()?).ok()?.manifest.code);
        // Every pack of skills alone has the same empty component.
        let with_code = toolset.lock.all().filter(|pin| !pin.tools.is_empty());
        for revoked in with_code.filter(|pin| toolset.is_revoked(pin) && code(pin) == Some(manifest.code)) {
            warnings.push(format!("it has the very code of {} {}, which is revoked", revoked.name, revoked.version));
        }
        warnings.extend(self.shared_state());
        Ok(warnings)
    }
}

/// By its name, its digest or the start of that. What the other folder has revoked does not leave it.
fn other_folders_pin(root: &Path, wanted: &str) -> Result<(Pin, Vec<u8>)> {
    let root = root.canonicalize().cannot("open", root)?;
    let other = Folder { state: Folder::default_state(&root)?, root, explored_for: None };
    let lock = Lock::read(&other)?;
    let pin = lock.pins.iter().find(|pin| pin.digest.is_named_by(wanted)).map_or_else(|| lock.pinned(wanted), Ok)?;
    if pin.is_server() {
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

pub(super) fn bindable(manifest: &Manifest) -> impl Iterator<Item = &Label> {
    manifest.mounts().into_iter().filter(|mount| &***mount != STATE_MOUNT)
}

/// The old version need not be trusted still: its digest is enough to compare against.
pub(super) fn compare(folder: &Folder, current: &Pin, pin: &Pin, manifest: &Manifest) -> Report {
    if let Some(old) = store::bytes(folder, current).ok().and_then(|bytes| Signed::inspect(&bytes).ok()) {
        return diff::compare(&old.manifest.as_version(), &manifest.as_version());
    }
    compare_blind(current, pin)
}

/// All that the lock alone can tell.
pub(super) fn compare_blind(current: &Pin, pin: &Pin) -> Report {
    let unknown = |risk, summary: &str| Change {
        proven: false,
        ..Change::new(risk, "", format!("the pinned version's file is gone, so {summary}"))
    };
    let mut changes = Vec::new();
    if current.publisher != pin.publisher {
        changes.push(unknown(Risk::Identity, "all that is known is that another key signed this one"));
    }
    if pin.is_server() && current.digest != pin.digest {
        changes.push(unknown(Risk::Identity, "this may be another server"));
    }
    if current.digest != pin.digest {
        changes.extend([
            unknown(Risk::Destructive, "this one may break its callers"),
            unknown(Risk::Widening, "this one may allow more"),
        ]);
    }
    Report { changes }
}

pub(super) fn mentions(toolset: &Toolset, report: &Report) -> BTreeMap<String, Vec<String>> {
    let skills = || {
        toolset.packs.iter().flat_map(|pack| pack.contents().skills().iter().map(move |skill| (&pack.pin.name, skill)))
    };
    let of = |tool: &str| -> Vec<String> {
        skills()
            .filter(|(_, skill)| skill.mentions(tool))
            .map(|(pack, skill)| format!("{pack}/{}", skill.name))
            .collect()
    };
    report
        .tools()
        .into_iter()
        .map(|tool| (tool.to_owned(), of(tool)))
        .filter(|(_, skills)| !skills.is_empty())
        .collect()
}
