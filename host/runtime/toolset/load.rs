//! From the operator's files to a toolset. A pack that fails a check is left out, and the others serve.
//!
//! Each pin is opened, the filter reads them together, and only what it leaves of each pack is then made to serve.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use serde_json::json;
use tokio::sync::Semaphore;

use super::findings::{self, Cache, Candidate, Judged, Remainder, Remedy, Screened};
use super::pinned::{PinnedPack, PinnedTool};
use super::{Problem, Sources, Toolset, mounts};
use crate::contract::{
    Builtin, Class, Code, Descriptions, Digest, EffectsMode, Error, Hasher, Identity, Limit, Limits, Result, json, text,
};
use crate::ledger::{Ledger, Subject};
use crate::os::watched::Watched;
use crate::pack::{PublicKey, ToolManifest, TrustRoot, with_native_scripts};
use crate::policy::standing::Declared;
use crate::policy::{Folder, Lock, Pin, PinKind, Settings, roots};
use crate::review::render;
use crate::runtime::backend::{self, Backend};

/// What a host fixes when it starts.
pub(crate) struct AtStart {
    pub(crate) limits: Limits,
    /// A root counts only while it is both here and in the folder. None if the folder alone decides.
    pub(crate) roots: Option<Vec<TrustRoot>>,
}

/// A pin whose file has passed every check but the filter.
pub(crate) struct Opened {
    pin: Pin,
    pub(crate) backend: Arc<dyn Backend>,
    is_revoked: bool,
    root_file: Option<PathBuf>,
    limits: Limits,
    /// The digest of each tool's contract.
    contracts: Vec<Digest>,
}

/// Loads the first toolset, or the one after `previous`. A file that no longer parses keeps its last good reading.
pub(crate) fn toolset(folder: &Folder, ledger: &Ledger, previous: Option<(&Toolset, &AtStart)>) -> Result<Toolset> {
    let watch = |path: PathBuf| (path.clone(), Watched::new(path));
    let mut sources = Sources {
        shared: [folder.settings_file(), folder.lock_file()].map(Watched::new).into(),
        roots: [watch(folder.trust_roots())].into(),
    };
    let mut problems = Vec::new();
    let mut tolerate = |error: Error| match previous {
        Some((previous, _)) => {
            problems.push(Problem { pack: None, error });
            Ok(previous)
        }
        None => Err(error),
    };
    let settings =
        Settings::read(folder).map(Arc::new).or_else(|error| tolerate(error).map(|last| last.settings.clone()))?;
    let lock = Lock::read(folder).map(Arc::new).or_else(|error| tolerate(error).map(|last| last.lock.clone()))?;
    let root_files = roots::paths(folder).or_else(|error| tolerate(error).map(|_| Vec::new()))?;
    let mut roots = Vec::new();
    for path in &root_files {
        sources.roots.extend([watch(path.clone())]);
        roots.extend(roots::read(path).map(Some).or_else(|error| tolerate(error).map(|_| None))?);
    }

    ledger.pardon(lock.pardons.iter().map(|pardon| (pardon.identity, &pardon.call)))?;
    let mut toolset = Toolset {
        revoked: revocations(&lock, ledger)?,
        protection: Arc::new(mounts::protection(folder, &settings, &root_files)?),
        roots,
        problems,
        sources,
        ..empty(settings, lock.clone())
    };
    let mut opened = Vec::new();
    for pin in &lock.pins {
        match open(folder, &toolset, pin, previous) {
            Ok(pack) => opened.push(pack),
            Err(error) => toolset.problems.push(Problem { pack: Some(pin.name.clone()), error }),
        }
    }
    let none = Screened::new();
    let findings =
        leave_out_refused(folder, &mut toolset, &mut opened, previous.map_or(&none, |(last, _)| &last.screened))?;
    for pack in opened {
        let remainder = Remainder::of(&findings, pack.pin.digest, pack.backend.tools(), pack.backend.packed_skills());
        let (pack, mut tools) = serve(folder, &toolset, pack, remainder);
        toolset.background_tools.extend(tools.pop_if(|tool| tool.index == pack.backend.tools().len()));
        toolset.packs.push(pack);
        toolset.tools.extend(tools);
    }
    toolset.by_name = toolset.tools.iter().enumerate().map(|(index, tool)| (tool.name().to_owned(), index)).collect();
    toolset.digest = digest(&toolset)?;
    Ok(toolset)
}

pub(crate) fn empty(settings: Arc<Settings>, lock: Arc<Lock>) -> Toolset {
    Toolset {
        digest: Digest::of(""),
        has_drafting_packs: settings.packs.values().any(|pack| pack.effects == EffectsMode::Draft),
        settings,
        lock,
        roots: Vec::new(),
        revoked: BTreeSet::new(),
        protection: Arc::default(),
        packs: Vec::new(),
        tools: Vec::new(),
        background_tools: Vec::new(),
        by_name: Default::default(),
        problems: Vec::new(),
        findings: Vec::new(),
        screened: Screened::new(),
        skills: OnceLock::new(),
        mentions: OnceLock::new(),
        sources: Sources::default(),
        loaded: Instant::now(),
        is_on_record: OnceLock::new(),
    }
}

/// Verifies one pin against a toolset's roots and settings.
pub(crate) fn open(
    folder: &Folder,
    toolset: &Toolset,
    pin: &Pin,
    previous: Option<(&Toolset, &AtStart)>,
) -> Result<Opened> {
    let settings = &toolset.settings;
    settings.check_read()?;
    let limits =
        previous.map_or(settings.limits(&pin.name), |(_, start)| settings.limits(&pin.name).within(&start.limits));
    let known = previous.and_then(|(last, _)| {
        // That limit chose the engine which the code is loaded in.
        let fits = last.settings.limits(&pin.name).get(Limit::TableElements) == limits.get(Limit::TableElements);
        last.packs.iter().find(|pack| fits && pack.pin.digest == pin.digest)
    });
    let is_revoked = toolset.is_revoked(pin);
    // What is revoked gets a backend that is never used, so a server's process ends with the old one.
    let known = known.filter(|known| known.pin.kind() == pin.kind() && known.is_revoked == is_revoked);
    let backend = known.map_or_else(|| backend::open(folder, pin, &toolset.roots), |pack| Ok(pack.backend.clone()))?;
    if known.is_none_or(|known| known.pin != *pin) {
        pin.check(&backend.pin(pin.source.clone())?)?;
    }
    toolset.check_kind(&pin.name, pin.kind())?;
    let root_file = |key: &PublicKey| -> Result<PathBuf> {
        let root = TrustRoot::find(&toolset.roots, key, &pin.name)?;
        previous
            .and_then(|(_, start)| start.roots.as_ref())
            .map(|roots| TrustRoot::find(roots, key, &pin.name))
            .transpose()?;
        Ok(roots::path(folder, &root.name))
    };
    let root_file = pin.publisher.as_ref().map(root_file).transpose()?;

    let pack_settings = settings.pack(&pin.name);
    let known_tools = toolset.lock.all().filter(|other| other.name == pin.name).flat_map(|other| other.tools.keys());
    let known_tools: Vec<&str> = known_tools.map(String::as_str).collect();
    if let Some(stray) = pack_settings.stray_disabled(known_tools.iter().copied()) {
        let advice = text::suggest(&format!("{}_{stray}", pin.name), known_tools);
        return Err(Error::usage(
            Code::BadSettings,
            format!("`disabled` in toolpen.toml names `{stray}`, which is no tool of it; {advice}"),
        ));
    }
    let contracts = backend.tools().iter().map(|tool| json::digest(&json!(tool.contract))).collect::<Result<_>>()?;
    Ok(Opened { pin: pin.clone(), backend, is_revoked, root_file, limits, contracts })
}

/// A pack and its tools, with no more than the filter has left of it. Any background tool comes last.
pub(crate) fn serve(
    folder: &Folder,
    toolset: &Toolset,
    Opened { pin, backend, is_revoked, root_file, limits, contracts }: Opened,
    Remainder { tools, skills, .. }: Remainder,
) -> (Arc<PinnedPack>, Vec<Arc<PinnedTool>>) {
    let (run_processes, loading) = (Semaphore::new(limits.size(Limit::RunProcesses)).into(), Default::default());
    let pack = Arc::new(PinnedPack { pin, backend, skills, is_revoked, root_file, limits, run_processes, loading });
    let (pin, settings) = (&pack.pin, &toolset.settings);
    let (pack_settings, publisher) = (settings.pack(&pin.name), pin.signer());
    let tool = |index: usize| {
        let signed = pack.manifest(index);
        let bound = (!signed.grants.slots().is_empty())
            .then(|| ToolManifest { grants: signed.grants.bound_by(&pack_settings.sites), ..signed.clone() });
        let manifest = bound.as_ref().unwrap_or(signed);
        let name = &manifest.contract.name;
        let identity = folder.identity(pin.tools.get(name).copied().unwrap_or(Identity(pin.digest)));
        let promotion = pin.promotion(identity);
        let honoured = settings.descriptions != Descriptions::Raw;
        let (class, is_promoted) = pack.backend.class(manifest, promotion.is_some(), honoured, settings);
        let is_native = manifest.builtin == Some(Builtin::RunScript) && pack_settings.native_scripts;
        let native = is_native.then(|| with_native_scripts(&manifest.contract));
        let mut listing =
            render::listing(native.as_ref().unwrap_or(&manifest.contract), &manifest.grants, settings.descriptions);
        // A server's structured result cannot say that it is not applied, and clients raise if a promised one is left
        // out.
        let may_not_apply = match pack_settings.effects {
            EffectsMode::DryRun => true,
            EffectsMode::Draft => pin.is_sandboxed(),
            EffectsMode::Auto | EffectsMode::Ask => false,
        };
        if pin.kind() == PinKind::Server && class == Class::Mutating && may_not_apply {
            listing.as_object_mut().map(|members| members.shift_remove("outputSchema"));
        }
        let reads_skills = manifest.builtin == Some(Builtin::ReadSkill);
        let is_withheld = reads_skills && !render::serves_skills(settings.descriptions);
        if reads_skills && !is_withheld {
            render::catalogue::add_to(&mut listing, &pack.skills, settings.descriptions);
        }
        if folder.explored_for.is_some() {
            render::mark_explored(&mut listing);
        }
        Arc::new(PinnedTool {
            pack: pack.clone(),
            index,
            subject: Subject { digest: pin.digest, publisher: publisher.clone(), identity },
            declared: Declared {
                class,
                is_promoted,
                despite: promotion.map(|made| made.despite.clone()).unwrap_or_default(),
                is_revoked,
            },
            is_disabled: is_withheld || (pin.tools.contains_key(name) && settings.disables(&pin.name, manifest)),
            effects: pack_settings.effects,
            listing,
            contract_digest: contracts.get(index).copied().unwrap_or(pin.digest),
            validator: OnceLock::new(),
            granted: mounts::grant(folder, toolset, None, (&pin.name, manifest, class), limits),
            bound,
        })
    };
    let background = pack.backend.background_tool().map(|_| pack.backend.tools().len());
    let tools = tools.into_iter().chain(background).map(tool).collect();
    (pack, tools)
}

/// A revocation that came with the lock goes into the ledger too, so that an older lock cannot revive its subject.
fn revocations(lock: &Lock, ledger: &Ledger) -> Result<BTreeSet<String>> {
    let mut revoked: BTreeSet<String> = ledger.revocations()?.into_keys().collect();
    for revocation in lock.revocations.iter().filter(|revocation| revoked.insert(revocation.subject.clone())) {
        ledger.copy_revocation(revocation, lock.packs_of(&revocation.subject))?;
    }
    Ok(revoked)
}

fn digest(toolset: &Toolset) -> Result<Digest> {
    let mut hasher = Hasher::default();
    for pack in toolset.packs_in_force() {
        hasher.update(format!("{}\n", pack.pin.digest));
        // The digest, the mode and the filter decide all that is rendered of its skills.
        let packed = pack.backend.packed_skills();
        hasher.update(if packed.is_empty() { "" } else { toolset.settings.descriptions.word() });
        if pack.skills.len() < packed.len() {
            hasher.update(json!(pack.skills.iter().map(|skill| &skill.name).collect::<Vec<_>>()).to_string());
        }
    }
    for tool in toolset.tools.iter().filter(|tool| tool.is_offered()) {
        hasher.update(json::canonical(&tool.listing)?);
    }
    Ok(hasher.finish())
}

/// Leaves out each pack that a finding stops, and gives the findings in the others. Of packs that are only stopped
/// together, the later one goes.
fn leave_out_refused(
    folder: &Folder,
    toolset: &mut Toolset,
    opened: &mut Vec<Opened>,
    before: &Screened,
) -> Result<Vec<Judged>> {
    let mut cache = Cache { before, now: &mut toolset.screened, folder: Some(folder) };
    loop {
        let in_force = opened.iter().filter(|pack| !pack.is_revoked);
        let block: Vec<Candidate> = in_force.map(|pack| (&pack.pin, &*pack.backend)).collect();
        let findings = findings::judge(&toolset.settings, &block, &mut cache)?;
        let leaving = stopped(&findings);
        if leaving.is_empty() {
            toolset.findings.extend(findings.iter().cloned());
            return Ok(findings);
        }
        let is_settled = |judged: &&Judged| leaving.keys().any(|blamed| judged.finding.involves(*blamed));
        toolset.findings.extend(findings.iter().filter(is_settled).cloned());
        let mut gone = Vec::new();
        for (blamed, causes) in &leaving {
            let (pin, pack) = block[*blamed];
            let is_emptied = Remainder::of(&findings, pin.digest, pack.tools(), pack.packed_skills()).is_emptied;
            let error = findings::check(causes, is_emptied, Remedy::Commands).err();
            toolset.problems.extend(error.map(|error| Problem { pack: Some(pin.name.clone()), error }));
            gone.push(pin.name.clone());
        }
        opened.retain(|pack| !gone.contains(&pack.pin.name));
    }
}

/// The packs that go next, by their places in the block, each with the findings that stop it.
fn stopped(findings: &[Judged]) -> BTreeMap<usize, Vec<Judged>> {
    let blocking = findings.iter().filter(|judged| judged.blocks());
    let blocking = blocking.filter_map(|judged| Some((judged.blamed()?.source, judged)));
    let (mut own, shared): (Vec<_>, Vec<_>) =
        blocking.partition(|(blamed, judged)| judged.finding.owners.iter().all(|owner| owner.source == *blamed));
    // A pack that goes takes its shared findings along, and gives its neighbours new ones. So those go one at a time.
    if own.is_empty() {
        let first = shared.iter().map(|(blamed, _)| *blamed).min();
        own.extend(shared.into_iter().filter(|(blamed, _)| Some(*blamed) == first));
    }
    let mut leaving = BTreeMap::<usize, Vec<Judged>>::new();
    own.into_iter().for_each(|(blamed, judged)| leaving.entry(blamed).or_default().push(judged.clone()));
    leaving
}
