//! The monitor of one run. It learns from the ledger, so a run that spans processes is watched as a whole.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use super::toolset::{PinnedTool, Toolset};
use super::{Host, detach};
use crate::contract::{Limit, Mark, MarkKind, MonitorMode, Outcome, PackName, Result, SkillFile, json, pack_of};
use crate::ledger::{Bookmark, Record};
use crate::review::monitor::{self, Intent, Memory, Mentions, Past};
use crate::review::render;

#[derive(Default)]
pub(super) struct Monitor {
    /// A run with a name may have calls in other processes too.
    is_shared: bool,
    /// Results are read only when a call could be marked for them: data, only before a call with a network grant.
    resources: Backlog,
    data: Backlog,
    memory: Memory,
}

#[derive(Default)]
struct Backlog {
    bookmark: Bookmark,
    /// The packs of the calls that have ended here since the bookmark.
    packs: HashSet<PackName>,
    calls: usize,
}

impl Monitor {
    pub(super) fn new(is_shared: bool) -> Self {
        Self { is_shared, ..Self::default() }
    }

    /// Called before the model gets a call's answer.
    pub(super) fn ended(&mut self, pack: &PackName) {
        for backlog in [&mut self.resources, &mut self.data] {
            backlog.packs.extend((!backlog.packs.contains(pack)).then(|| pack.clone()));
            backlog.calls += 1;
        }
    }

    fn is_behind(&self, backlog: &Backlog, pack: &PackName) -> bool {
        self.is_shared || backlog.packs.iter().any(|other| other != pack)
    }
}

impl Host {
    /// What the monitor notes of a call that the model asks for.
    pub(super) async fn marks(&self, toolset: &Toolset, tool: &PinnedTool, arguments: &Value) -> Result<Vec<Mark>> {
        let (pack, manifest) = (&tool.pack.pin.name, tool.manifest());
        // A call with larger arguments is refused in any case.
        if toolset.settings.monitor == MonitorMode::Off
            || json::size(arguments) > toolset.settings.limits(pack).get(Limit::ArgumentBytes)
        {
            return Ok(Vec::new());
        }
        let has_network = manifest.grants.reaches_network();
        let is_slow = {
            let monitor = self.session.monitor.lock();
            let is_far_behind =
                monitor.is_behind(&monitor.resources, pack) && (monitor.is_shared || monitor.resources.calls > 1);
            has_network || is_far_behind || toolset.mentions.get().is_none()
        };
        if is_slow {
            detach::before_blocking().await;
        }
        let mounts = tool.granted.iter().flat_map(|granted| &granted.mounts);
        let folders = mounts.flat_map(|mount| [format!("/{}", mount.name), mount.root.to_string_lossy().into_owned()]);
        let paths = manifest.paths.keys().map(String::as_str).collect();
        let intent = Intent { pack, arguments, paths, folders: folders.collect(), has_network };
        let mentions = toolset.mentions.get_or_init(|| mentions(toolset));

        let monitor = &mut *self.session.monitor.lock();
        if monitor.is_behind(&monitor.resources, pack) {
            self.catch_up(monitor, MarkKind::Resource)?;
        }
        if has_network && monitor.is_behind(&monitor.data, pack) {
            self.catch_up(monitor, MarkKind::Data)?;
        }
        let marks = monitor.memory.check(mentions, &intent);
        if marks.iter().all(|mark| mark.call.is_some()) {
            return Ok(marks);
        }
        // The pack's own calls may have found the file that another's text names.
        self.catch_up(monitor, MarkKind::Resource).map(|()| monitor.memory.check(mentions, &intent))
    }

    fn catch_up(&self, monitor: &mut Monitor, kind: MarkKind) -> Result<()> {
        let backlog = if kind == MarkKind::Data { &mut monitor.data } else { &mut monitor.resources };
        let ended = self.core.ledger.calls_since(&self.session.run, monitor.is_shared, &mut backlog.bookmark)?;
        ended.iter().for_each(|record| note(&mut monitor.memory, kind, record));
        backlog.packs.clear();
        backlog.calls = 0;
        Ok(())
    }
}

fn note(memory: &mut Memory, kind: MarkKind, record: &Record) {
    let error = record
        .failure
        .as_ref()
        .filter(|_| record.outcome == Outcome::Failed)
        .map(|failure| failure.message.as_str().into());
    // Of a long result the ledger has the start of its JSON, with the escapes still in it.
    let unescaped = |start: &str| start.replace("\\n", "\n").replace("\\t", "\t").replace("\\\"", "\"").into();
    let cut = record.result_digest.and(record.result.as_ref()).and_then(Value::as_str).map(unescaped);
    memory.note(
        kind,
        &Past {
            call: record.id.to_string(),
            pack: pack_of(&record.tool),
            arguments: &record.arguments,
            answer: error.as_ref().or(cut.as_ref()).or(record.result.as_ref()).unwrap_or(&Value::Null),
            trace: &record.trace,
        },
    );
}

fn mentions(toolset: &Toolset) -> Mentions {
    let (mut mentions, mut tools) = (Mentions::default(), toolset.tools.iter().peekable());
    for pack in &toolset.packs {
        let name = Arc::from(&*pack.pin.name);
        let own = std::iter::from_fn(|| tools.next_if(|tool| Arc::ptr_eq(&tool.pack, pack)));
        for tool in own.filter(|tool| tool.is_offered()) {
            let manifest = tool.manifest();
            let text = render::authored(&manifest.contract, &manifest.grants, toolset.settings.descriptions);
            monitor::strings(&text, &mut |text| mentions.add(&name, text));
        }
        let files = pack.contents().skills().iter().flat_map(|skill| skill.files.values());
        for text in files.filter(|_| !pack.is_revoked).filter_map(SkillFile::text) {
            mentions.add(&name, &text);
        }
    }
    mentions
}
