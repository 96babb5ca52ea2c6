//! Binding what a manifest grants to real folders, which are the operator's or a run's own, and sealing the operator's
//! files from every mount.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Toolset, narrowing};
use crate::confine::HOME;
use crate::contract::confinement::PathGrant;
use crate::contract::{
    Access, Class, Code, Error, Failure, Grants, IoContext, Label, Limits, OPERATOR_FILES, PackName, Result,
    STATE_MOUNT, slot_variable,
};
use crate::ledger::Workspace;
use crate::os::files;
use crate::pack::ToolManifest;
use crate::policy::secrets::Source;
use crate::policy::{Folder, Given, Settings, sites};
use crate::sandbox::Granted;
use crate::scratch::{Git, Mount, Protection, Writes};

/// All that a tool is given under the settings and in a run's workspace, but for the network. Fails if a mount or a site
/// cannot be bound.
pub(crate) fn grant(
    folder: &Folder,
    toolset: &Toolset,
    workspace: Option<&Workspace>,
    (pack, tool, class): (&PackName, &ToolManifest, Class),
    limits: Limits,
) -> Result<Arc<Granted>, Failure> {
    let settings = toolset.settings.pack(pack);
    let mount = |(name, access): (&Label, &Access)| {
        let root = root_in(folder, toolset, workspace, (pack, &tool.grants, name)).map_err(|error| {
            let unusable = format!("the folder behind /{name} cannot be used. An operator can run `toolpen verify`");
            if error.is_shown_to_model() { error.for_model() } else { Failure::new(error.code, unusable) }
        })?;
        let writes = match (class, access) {
            (Class::ReadOnly, _) => Writes::Observed,
            (Class::Mutating, Access::Write) => Writes::Allowed,
            (Class::Mutating, Access::Read) => Writes::Denied,
        };
        let git = match tool.grants.confinement().filter(|_| &**name != STATE_MOUNT) {
            Some(confinement) if confinement.git => Git::Granted,
            Some(_) => Git::Grantable,
            None => Git::ReadOnly,
        };
        let is_one_file =
            tool.grants.confinement().and_then(|it| it.paths.get(name)).is_some_and(|grant| grant.is_file);
        let sealed = toolset.protection.sealed_within(&root);
        let whole =
            Mount { name: name.clone(), root, within: String::new(), writes, git, sealed, of_other_runs: Vec::new() };
        match workspace.filter(|own| own.has_own_folders() && &**name != STATE_MOUNT) {
            Some(_) if is_one_file && is_for_running(&tool.grants, name) => Ok(whole.into()),
            Some(own) if is_for_running(&tool.grants, name) => narrowing::without_data(folder, toolset, own, whole),
            Some(Workspace { within: Some(within), .. }) => narrowing::to_subfolder(toolset, whole, within),
            _ => Ok(whole.into()),
        }
    };
    tool.grants.http.iter().try_for_each(|rule| sites::check(folder, settings, pack, rule))?;
    let variables = tool.grants.env.iter().filter_map(|name| Some((name.clone(), settings.env.get(name)?.clone())));
    let slots = tool.grants.slots().into_iter().map(|slot| {
        let sites = settings.sites.get(slot).into_iter().flatten();
        (
            slot_variable(slot),
            Vec::from_iter(sites.map(|site| site.to_string().trim_end_matches('/').to_owned())).join(" "),
        )
    });
    Ok(Arc::new(Granted {
        mounts: tool.grants.mounts.iter().map(mount).collect::<Result<_, Failure>>()?,
        protection: toolset.protection.clone(),
        env: slots.chain(variables).collect(),
        limits,
        spill: folder.scratch().into(),
    }))
}

/// Whether a mount is what a confined server needs in order to run: its code, or a file that it only reads. That is the
/// same for all runs.
pub(crate) fn is_for_running(grants: &Grants, mount: &Label) -> bool {
    let grant = grants.confinement().and_then(|confinement| confinement.paths.get(mount));
    grant.is_some_and(|grant| grant.access == Access::Read && (grant.is_file || grant.needed_as.is_some()))
}

/// A tool's mounts that hold its users' files. These are the ones that a workspace binds or narrows.
pub(crate) fn for_data(grants: &Grants) -> impl Iterator<Item = &Label> {
    grants.mounts.keys().filter(|mount| &***mount != STATE_MOUNT && !is_for_running(grants, mount))
}

/// The whole real folder behind one of a tool's mounts, for a run.
pub(super) fn root_in(
    folder: &Folder,
    toolset: &Toolset,
    workspace: Option<&Workspace>,
    (pack, grants, mount): (&PackName, &Grants, &Label),
) -> Result<PathBuf> {
    match workspace.map(|own| (own, own.mounts.get(mount))) {
        Some((own, _)) if &**mount == STATE_MOUNT => private_root(&folder.private_to_run(&own.run).join(&**pack)),
        Some((_, Some(bound))) if !is_for_running(grants, mount) => {
            let bound = folder.bound(bound);
            // Whoever can write beside it could have put a link in its place.
            check_mountable(&bound, &toolset.protection).ok().filter(|real| *real == bound).ok_or_else(|| {
                let message = format!("this client's folder behind /{mount} is gone. An operator can bind it again");
                Failure::new(Code::BadMount, message).into()
            })
        }
        _ => root_for(folder, toolset, pack, grants, mount),
    }
}

fn private_root(path: &Path) -> Result<PathBuf> {
    files::create_private_folder(path).and_then(|()| path.canonicalize().cannot("open", path))
}

/// The real folder behind one of a tool's mounts. A confined server's pin names its own.
pub(crate) fn root_for(
    folder: &Folder,
    toolset: &Toolset,
    pack: &PackName,
    grants: &Grants,
    mount: &Label,
) -> Result<PathBuf> {
    match grants.confinement().and_then(|confinement| confinement.paths.get(mount)) {
        Some(grant) => granted_root(folder, &toolset.protection, grant),
        None => mount_root(folder, toolset, pack, mount),
    }
}

/// The real folder of a server's grant: the folder itself, or the one that holds the file.
pub(crate) fn granted_root(folder: &Folder, protection: &Protection, grant: &PathGrant) -> Result<PathBuf> {
    let real = folder.real(&grant.path);
    let bad = |problem: &str| Error::usage(Code::BadMount, format!("{} cannot be granted: {problem}", real.display()));
    if ["/proc", "/sys", "/dev", HOME].iter().any(|reserved| real.starts_with(reserved)) || real.parent().is_none() {
        return Err(bad("the sandbox has its own. Name a folder that holds the server's data"));
    }
    if grant.is_file && (real.is_dir() || protection.seals(&real)) {
        return Err(bad("it is a folder now, or one of toolpen's own files. Pin the server again"));
    }
    check_mountable(if grant.is_file { files::parent(&real) } else { &real }, protection)
}

/// The real folder that the settings bind a mount to.
pub(crate) fn mount_root(folder: &Folder, toolset: &Toolset, pack: &PackName, mount: &Label) -> Result<PathBuf> {
    if &**mount == STATE_MOUNT {
        return private_root(&folder.private(pack));
    }
    let bound = toolset.settings.pack(pack).mounts.get(mount).ok_or_else(|| {
        let message = format!(
            "the mount `{mount}` is bound to no folder. An operator can pin the pack again with --mount {mount}=DIR, \
             or set `mounts` under [packs.{pack}] in toolpen.toml"
        );
        Failure::new(Code::UnboundMount, message)
    })?;
    check_mountable(&folder.resolve(bound), &toolset.protection)
}

pub(crate) fn check_mountable(path: &Path, protection: &Protection) -> Result<PathBuf> {
    let bad = |problem: &str| Error::usage(Code::BadMount, format!("{} cannot be a mount: {problem}", path.display()));
    let root = path.canonicalize().map_err(|error| bad(&format!("{error}. Create it, or name another folder")))?;
    match root {
        _ if !root.is_dir() => Err(bad("it is not a folder. Name the folder that holds it")),
        _ if root.to_str().is_none() => Err(bad("its path is not UTF-8. Rename it")),
        _ if protection.seals(&root) => Err(bad("it lies within toolpen's own files. Name another folder")),
        root => Ok(root),
    }
}

pub(crate) fn protection(folder: &Folder, settings: &Settings, root_files: &[PathBuf]) -> Result<Protection> {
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
