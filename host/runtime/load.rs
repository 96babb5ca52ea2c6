//! From the operator's files to a toolset. A pack that fails a check is left out, and the others serve.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use serde_json::json;

use super::screening::{self, Screened};
use super::servers;
use super::toolset::{Body, Component, PinnedPack, PinnedTool, Problem, Server, Sources, Toolset, Watched};
use crate::contract::{
    Access, Class, Code, Descriptions, Digest, EffectsMode, Error, Failure, Hasher, IoContext, Label, Limit, Limits,
    OPERATOR_FILES, PackName, Result, STATE_MOUNT, json, text,
};
use crate::ledger::{Ledger, Subject};
use crate::os::files;
use crate::pack::{PublicKey, ToolManifest, TrustRoot, VerifiedPack};
use crate::policy::secrets::Source;
use crate::policy::standing::Declared;
use crate::policy::{Folder, Given, Lock, Pin, Settings, roots, store};
use crate::review::render;
use crate::sandbox::Granted;
use crate::scratch::{Mount, Protection, Writes};
use crate::upstream::{self, Link};

/// What a host fixes when it starts.
pub(super) struct AtStart {
    pub(super) limits: Limits,
    /// A root counts only while it is both here and in the folder. None if the folder alone decides.
    pub(super) roots: Option<Vec<TrustRoot>>,
}

/// Loads the first toolset, or the one after `previous`. A file that no longer parses keeps its last good reading.
pub(super) fn toolset(folder: &Folder, ledger: &Ledger, previous: Option<(&Toolset, &AtStart)>) -> Result<Toolset> {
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
        protection: Arc::new(protection(folder, &settings, &root_files)?),
        roots,
        problems,
        sources,
        ..empty(settings, lock.clone())
    };
    for pin in &lock.pins {
        match pack(folder, &toolset, pin, previous) {
            Ok((pack, tools)) => {
                toolset.packs.push(pack);
                toolset.tools.extend(tools);
            }
            Err(error) => toolset.problems.push(Problem { pack: Some(pin.name.clone()), error }),
        }
    }
    screening::leave_out_refused(folder, &mut toolset, previous.map_or(&Screened::new(), |(last, _)| &last.screened));
    toolset.by_name = toolset.tools.iter().enumerate().map(|(index, tool)| (tool.name().to_owned(), index)).collect();
    toolset.digest = digest(&toolset)?;
    Ok(toolset)
}

pub(super) fn empty(settings: Arc<Settings>, lock: Arc<Lock>) -> Toolset {
    Toolset {
        digest: Digest::of(""),
        settings,
        lock,
        roots: Vec::new(),
        revoked: BTreeSet::new(),
        protection: Arc::default(),
        packs: Vec::new(),
        tools: Vec::new(),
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

/// Verifies one pin against a toolset's roots, and gives the pack with its tools.
pub(super) fn pack(
    folder: &Folder,
    toolset: &Toolset,
    pin: &Pin,
    previous: Option<(&Toolset, &AtStart)>,
) -> Result<(Arc<PinnedPack>, Vec<Arc<PinnedTool>>)> {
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
    // A server that has been revoked gets a link that is never used, so its process ends with the old one.
    let known = known.filter(|known| known.pin.is_server() == pin.is_server() && !(pin.is_server() && is_revoked));
    let body = known.map_or_else(|| verify(folder, pin, &toolset.roots), |pack| Ok(pack.body.clone()))?;
    if known.is_none_or(|known| known.pin != *pin) {
        pin.check(&match &body {
            Body::Pack(code) => Pin::of(&code.verified, pin.source.clone())?,
            Body::Server(server) => server.snapshot.pin()?,
        })?;
    }
    toolset.check_kind(&pin.name, pin.is_server())?;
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
    let pack = Arc::new(PinnedPack { pin: pin.clone(), body, is_revoked, root_file });
    let known_tools = toolset.lock.all().filter(|other| other.name == pin.name).flat_map(|other| other.tools.keys());
    let known_tools: Vec<&str> = known_tools.map(String::as_str).collect();
    if let Some(stray) = pack_settings.stray_disabled(known_tools.iter().copied()) {
        let advice = text::suggest(&format!("{}_{stray}", pin.name), known_tools);
        return Err(Error::usage(
            Code::BadSettings,
            format!("`disabled` in toolpen.toml names `{stray}`, which is no tool of it; {advice}"),
        ));
    }

    let publisher = pin.signer();
    let tool = |(index, manifest): (usize, &ToolManifest)| {
        let name = &manifest.contract.name;
        let identity = folder.identity(pin.tools[name]);
        let promotion = pin.promotion(identity);
        let is_vouched_for =
            if pin.is_server() { settings.server(&pin.name).assumes_read_only(manifest) } else { promotion.is_some() };
        let is_promoted = is_vouched_for && settings.descriptions != Descriptions::Raw;
        // A server's tool cannot be observed, so it has no probation: it is the operator's word, or mutating.
        let class = if pin.is_server() && is_promoted { Class::ReadOnly } else { manifest.class() };
        let mut listing = render::listing(&manifest.contract, &manifest.grants, settings.descriptions);
        // A call that is not sent has no result, and clients raise on a success that lacks a promised one.
        if pin.is_server() && class == Class::Mutating && pack_settings.effects == EffectsMode::DryRun {
            listing.as_object_mut().map(|members| members.shift_remove("outputSchema"));
        }
        if folder.explored_for.is_some() {
            render::mark_explored(&mut listing);
        }
        Ok(Arc::new(PinnedTool {
            pack: pack.clone(),
            index,
            subject: Subject { digest: pin.digest, publisher: publisher.clone(), identity },
            declared: Declared {
                class,
                is_promoted,
                despite: promotion.map(|made| made.despite.clone()).unwrap_or_default(),
                is_revoked,
            },
            is_disabled: pack_settings.disables(name),
            effects: pack_settings.effects,
            listing,
            contract_digest: json::digest(&json!(manifest.contract))?,
            validator: OnceLock::new(),
            granted: grant(folder, toolset, &pin.name, manifest, limits),
        }))
    };
    let tools = pack.contents().tools().iter().enumerate().map(tool).collect::<Result<_>>()?;
    Ok((pack, tools))
}

fn verify(folder: &Folder, pin: &Pin, roots: &[TrustRoot]) -> Result<Body> {
    if pin.is_server() {
        upstream::check_available()?;
        let snapshot = Arc::new(servers::snapshot(folder, pin)?);
        return Ok(Body::Server(Arc::new(Server { link: Link::new(snapshot.clone()), snapshot })));
    }
    let (verified, is_stored) =
        store::find(folder, pin, |bytes| Ok(VerifiedPack::verify(bytes, Some(pin.digest), roots)?))?;
    if !is_stored {
        store::keep(folder, pin, verified.bytes())?;
    }
    Ok(Body::Pack(Arc::new(Component { verified, program: OnceLock::new(), compiling: Default::default() })))
}

fn grant(
    folder: &Folder,
    toolset: &Toolset,
    pack: &PackName,
    tool: &ToolManifest,
    limits: Limits,
) -> Result<Granted, Failure> {
    let settings = toolset.settings.pack(pack);
    let mount = |(name, access): (&Label, &Access)| {
        let root = mount_root(folder, toolset, pack, name).map_err(|error| {
            let message = match error.code() {
                "unbound_mount" => error.to_string(),
                _ => format!("the folder behind /{name} cannot be used. An operator can run `toolpen verify`"),
            };
            Failure::new(error.code.clone(), message)
        })?;
        let writes = match (tool.class(), access) {
            (Class::ReadOnly, _) => Writes::Observed,
            (Class::Mutating, Access::Write) => Writes::Allowed,
            (Class::Mutating, Access::Read) => Writes::Denied,
        };
        Ok(Arc::new(Mount { name: name.clone(), sealed: toolset.protection.sealed_within(&root), root, writes }))
    };
    Ok(Granted {
        mounts: tool.grants.mounts.iter().map(mount).collect::<Result<_, Failure>>()?,
        protection: toolset.protection.clone(),
        env: tool.grants.env.iter().filter_map(|name| Some((name.clone(), settings.env.get(name)?.clone()))).collect(),
        limits,
        spill: folder.scratch().into(),
    })
}

/// The real folder that the settings bind a mount to.
pub(super) fn mount_root(folder: &Folder, toolset: &Toolset, pack: &PackName, mount: &Label) -> Result<PathBuf> {
    if &**mount == STATE_MOUNT {
        let root = folder.private(pack);
        return files::create_private_folder(&root).and_then(|()| root.canonicalize().cannot("open", &root));
    }
    let bound = toolset.settings.pack(pack).mounts.get(mount).ok_or_else(|| {
        let message = format!(
            "the mount `{mount}` is bound to no folder. An operator can pin the pack again with --mount {mount}=DIR, \
             or set `mounts` under [packs.{pack}] in toolpen.toml"
        );
        Error::refused(Code::UnboundMount, message)
    })?;
    check_mountable(&folder.resolve(bound), &toolset.protection)
}

pub(super) fn check_mountable(path: &Path, protection: &Protection) -> Result<PathBuf> {
    let bad = |problem: &str| Error::usage(Code::BadMount, format!("{} cannot be a mount: {problem}", path.display()));
    let root = path.canonicalize().map_err(|error| bad(&format!("{error}. Create it, or name another folder")))?;
    match root {
        _ if !root.is_dir() => Err(bad("it is not a folder. Name the folder that holds it")),
        _ if root.to_str().is_none() => Err(bad("its path is not UTF-8. Rename it")),
        _ if protection.seals(&root) => Err(bad("it lies within toolpen's own files. Name another folder")),
        root => Ok(root),
    }
}

fn protection(folder: &Folder, settings: &Settings, root_files: &[PathBuf]) -> Result<Protection> {
    let mut protection = settings.protection()?;
    let mut sealed: Vec<PathBuf> = OPERATOR_FILES.iter().map(|name| folder.root.join(name)).collect();
    sealed.extend(
        [folder.state.clone(), folder.ledger()].into_iter().chain(Folder::data_directory()).chain(root_files.to_vec()),
    );
    let given = settings.servers.values().flat_map(|server| server.given());
    let given = given.filter_map(|(_, given)| if let Given::From(source, _) = given { Some(source) } else { None });
    for source in
        settings.packs.values().flat_map(|pack| pack.secrets.values()).chain(given).chain(&settings.ledger.password)
    {
        sealed.extend(if let Source::File(path) = source { Some(folder.resolve(path)) } else { None });
    }
    sealed.iter().for_each(|path| protection.seal(path));
    Ok(protection)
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
        // The digest and the mode decide all that is rendered of its skills.
        hasher.update(if pack.has_skills() { toolset.settings.descriptions.word() } else { "" });
    }
    for tool in toolset.tools.iter().filter(|tool| tool.is_offered()) {
        hasher.update(json::canonical(&tool.listing)?);
    }
    Ok(hasher.finish())
}
