//! Binding mounts for one client, in place of the folders that the settings give them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Operator;
use crate::contract::{Code, Error, Label, Result, WORKSPACE_MOUNT, text};
use crate::ledger::BoundMounts;
use crate::runtime::toolset::{Toolset, mounts};

impl Operator {
    /// Checks the folders that an operator gives for a client's mounts. A misspelt name is an error, since the client
    /// would get the folder that everybody shares.
    pub(crate) fn bind_for_client(&self, given: &[(Label, PathBuf)]) -> Result<BoundMounts> {
        if given.is_empty() {
            return Ok(BoundMounts::new());
        }
        let (folder, toolset, mut bound) = (&self.core.folder, self.core.toolset()?, BoundMounts::new());
        let in_settings = toolset.settings.packs.values().flat_map(|pack| pack.mounts.keys());
        let known = in_settings.chain(shared_mounts(&toolset).map(|(_, mount)| mount)).map(|name| &**name);
        // A server may be started before its packs are pinned, and nearly all of them have this one.
        let known: BTreeSet<&str> = known.chain([WORKSPACE_MOUNT]).collect();
        for (name, path) in given {
            if !known.contains(&**name) {
                let advice = text::suggest(name, known);
                return Err(Error::usage(Code::UnknownMount, format!("no pin has a mount `{name}` to bind; {advice}")));
            }
            let root = mounts::check_mountable(&folder.expand(path)?, &toolset.protection)?;
            let root = if path.is_absolute() || path.starts_with("~") { root } else { folder.relative(&root) };
            self.check_apart_from_code(&toolset, &folder.bound(&root))?;
            if bound.insert(name.clone(), root).is_some() {
                return Err(Error::usage(Code::BadMount, format!("the mount `{name}` is bound twice: give it once")));
            }
        }
        Ok(bound)
    }

    /// Fails if every client could read a folder through a confined server's code. Only the operator's own mounts, and
    /// what lies in them, are known to be hidden there.
    fn check_apart_from_code(&self, toolset: &Toolset, root: &Path) -> Result<()> {
        let folder = &self.core.folder;
        let in_settings = toolset.settings.packs.values().flat_map(|pack| pack.mounts.values());
        let mut hidden: Vec<PathBuf> = in_settings.map(|path| folder.real(path)).collect();
        let mut code = Vec::new();
        for server in &toolset.background_tools {
            let grants = &server.manifest().grants;
            for (name, grant) in grants.confinement().iter().flat_map(|it| &it.paths).filter(|(_, it)| !it.is_file) {
                match mounts::is_for_running(grants, name) {
                    true => code.push((&server.pack.pin.name, folder.real(&grant.path))),
                    false => hidden.push(folder.real(&grant.path)),
                }
            }
        }
        let shows = |code: &Path| {
            root.starts_with(code) && !hidden.iter().any(|it| root.starts_with(it) && it.starts_with(code))
        };
        code.iter().find(|(_, code)| shows(code)).map_or(Ok(()), |(server, code)| {
            let message = format!(
                "{} lies in {}, which the server `{server}` reads for every client. Name a folder outside that",
                root.display(),
                code.display()
            );
            Err(Error::usage(Code::BadMount, message))
        })
    }

    /// A warning of the mounts that a client with these `bound` still shares with all others, if it may use any.
    pub(crate) fn still_shared(&self, bound: &BoundMounts, may_use: impl Fn(&str) -> bool) -> Result<Option<String>> {
        if bound.is_empty() {
            return Ok(None);
        }
        let toolset = self.core.toolset()?;
        let shared = shared_mounts(&toolset).filter(|(tool, mount)| may_use(tool) && !bound.contains_key(*mount));
        let names = Vec::from_iter(BTreeSet::from_iter(shared.map(|(_, mount)| format!("`{mount}`"))));
        Ok((!names.is_empty()).then(|| {
            format!(
                "this client still shares {} with all others. Bind each with --mount to part them",
                names.join(", ")
            )
        }))
    }
}

/// Each tool, with each of its mounts that is one folder for all clients unless it is bound.
fn shared_mounts(toolset: &Toolset) -> impl Iterator<Item = (&str, &Label)> {
    toolset.tools.iter().flat_map(|tool| mounts::for_data(&tool.manifest().grants).map(|mount| (tool.name(), mount)))
}
