//! Keeping the state folder within its retention.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use super::Operator;
use crate::contract::{Digest, IoContext, Result, Time};
use crate::ledger::{Action, Pruned};
use crate::os::files;
use crate::pack;
use crate::sandbox::CompiledCache;

impl Operator {
    /// Drops old changes and values, and the packs and compiled code that nothing uses. Records go only if `records` is
    /// given, and a workspace's `state` mounts go with the last record of its run.
    pub(crate) fn prune(&self, age: Option<Duration>, records: Option<Duration>) -> Result<Pruned> {
        let (core, _alone) = (&self.core, self.core.folder.lock_for_change()?);
        let toolset = core.reload()?;
        let (mut retention, ledger_bytes) = (toolset.settings.retention, core.ledger.bytes()?);
        retention.age = age.unwrap_or(retention.age);
        // The operator asks for this, so it goes by the clock alone.
        let oldest_kept = Time::now().before(retention.age);
        let mut pruned =
            core.landing_turn().and_then(|_turn| core.ledger.prune_changes(oldest_kept, retention.size))?;
        let values = retention.of_values();
        pruned.values = core.ledger.sweep_values(values.size, Time::now().before(age.unwrap_or(values.age)))?;
        if let Some(age) = records {
            let before = Time::now().before(age);
            core.ledger.prune_evidence(before, toolset.settings.observations())?;
            pruned.records = core.ledger.prune_records(before, retention)?;
            for run in core.ledger.pruned_workspaces(before)? {
                let state = core.folder.private_to_run(&run);
                state.exists().then(|| std::fs::remove_dir_all(&state)).transpose().cannot("remove", state)?;
            }
            self.decide(Action::Prune { records: pruned.records }, None, before)?;
        }

        let pinned: HashSet<Digest> = toolset.lock.all().map(|pin| pin.digest).collect();
        let digest = |path: &Path| path.file_stem()?.to_str()?.parse().ok();
        pruned.packs = remove_unless(&core.folder.stored_packs(), &mut pruned.bytes, |path| {
            digest(path).is_none_or(|digest| pinned.contains(&digest))
        })?;
        pruned.bytes += pack::remove_unused_parts(&core.folder.stored_packs())?;
        let in_use: HashSet<Digest> = toolset.packs.iter().filter_map(|pack| pack.backend.code()).collect();
        remove_unless(&core.folder.compiled(), &mut pruned.bytes, |path| {
            CompiledCache::source_of(path).is_none_or(|code| in_use.contains(&code))
        })?;
        core.ledger.give_back_room(ledger_bytes, &mut pruned).map(|()| pruned)
    }
}

fn remove_unless(folder: &Path, freed: &mut u64, is_kept: impl Fn(&Path) -> bool) -> Result<u64> {
    let mut removed = 0;
    for entry in folder.read_dir().cannot("read", folder)? {
        let path = entry.cannot("read", folder)?.path();
        if !is_kept(&path) {
            *freed += path.metadata().map_or(0, |metadata| metadata.len());
            files::remove(&path)?;
            removed += 1;
        }
    }
    Ok(removed)
}
