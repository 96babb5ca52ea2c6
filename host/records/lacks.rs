//! The mounts and secrets that tools need, and do not have on this machine.

use std::collections::BTreeMap;

use super::Records;
use crate::contract::{Code, Label};
use crate::policy::secrets::{self, Source};
use crate::policy::{Given, PinKind};
use crate::runtime::toolset::Toolset;
use crate::runtime::toolset::pinned::{PinnedPack, PinnedTool};

/// The process that serves may have been started with other variables.
const OWN_ENVIRONMENT: &str = ". Only this process's variables were looked at";

impl Records {
    /// For each offered tool whose calls could not start now, a sentence on each cause.
    pub(super) fn lacks<'a>(&self, toolset: &'a Toolset) -> BTreeMap<&'a str, Vec<String>> {
        let mut of_servers = BTreeMap::new();
        let of_tool = |tool: &'a PinnedTool| {
            let mut lacks = lacking_mounts(tool);
            lacks.extend(match tool.pack.pin.kind() {
                PinKind::Pack => self.lacking_secrets(toolset, tool),
                PinKind::Server => {
                    let lacking = || self.lacking_for_server(toolset, &tool.pack);
                    of_servers.entry(&*tool.pack.pin.name).or_insert_with(lacking).clone()
                }
            });
            (tool.name(), lacks)
        };
        let offered = toolset.tools.iter().map(|tool| &**tool).filter(|tool| tool.is_offered());
        offered.map(of_tool).filter(|(_, lacks)| !lacks.is_empty()).collect()
    }

    fn lacking_secrets(&self, toolset: &Toolset, tool: &PinnedTool) -> Vec<String> {
        let (pack, settings) = (&tool.pack.pin.name, toolset.settings.pack(&tool.pack.pin.name));
        let lacking = |name: &Label| {
            let failure = secrets::get(&self.core.folder, settings, pack, name).err()?;
            let is_variable = matches!(settings.secrets.get(name), Some(Source::Env(_)));
            Some(failure.message + if is_variable { OWN_ENVIRONMENT } else { "" })
        };
        let mut lacks: Vec<String> = tool.manifest().grants.secrets().filter_map(lacking).collect();
        lacks.sort();
        lacks.dedup();
        lacks
    }

    fn lacking_for_server(&self, toolset: &Toolset, server: &PinnedPack) -> Vec<String> {
        let mut given = toolset.settings.server(&server.pin.name).given();
        let has_variable = given.any(|(_, given)| matches!(given, Given::From(Source::Env(_), _)));
        let lacks = server.backend.lacks(&self.core.folder, &toolset.settings).into_iter();
        let lacks = lacks.filter(|error| error.code != Code::UnusedSetting);
        lacks.map(|error| format!("{error}{}", if has_variable { OWN_ENVIRONMENT } else { "" })).collect()
    }
}

fn lacking_mounts(tool: &PinnedTool) -> Vec<String> {
    match &tool.granted {
        Err(failure) => vec![failure.message.clone()],
        // A folder may have gone since the toolset was loaded.
        Ok(granted) => (granted.mounts.iter().filter(|mount| !mount.root.is_dir()))
            .map(|mount| format!("the folder behind /{} is gone: {}", mount.name, mount.root.display()))
            .collect(),
    }
}
