//! The monitor of one run. It learns from the ledger, so a run that spans processes is watched as a whole.
//!
//! Reading a call back costs more than a small call does. So it asks the ledger only when that may have a call that
//! matters, and once a run has called two packs, it reads each small result for resources as that comes.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::Value;

use super::flow;
use super::handle::Handle;
use crate::contract::limits::{
    MAX_MONITORED_BYTES, MAX_MONITORED_DIFFS, MAX_MONITORED_RECORDS, MAX_REPLY_DIFF_BYTES, MONITORED_PAUSE,
};
use crate::contract::{Limit, Mark, MarkKind, MonitorMode, Outcome, Result, SkillFile, json, pack_of};
use crate::ledger::{Asked, Part, Record};
use crate::os::files;
use crate::policy::{Pin, Settings};
use crate::review::monitor::{self, Destination, Intent, Memory, Mentions, Past};
use crate::review::render;
use crate::runtime::core::Core;
use crate::runtime::run::{Backlog, Monitor, Progress, Run};
use crate::runtime::toolset::Toolset;
use crate::runtime::toolset::pinned::PinnedTool;
use crate::sandbox::Granted;

/// A call with more arguments and result than this is left for the ledger, so that reading it holds up no worker.
const MOST_READ_AT_ONCE: u64 = 64 << 10;

/// A run that has a name or several packs is read up on when it is this far behind, since one reading takes only so much.
const MOST_BEHIND: u64 = MAX_MONITORED_BYTES as u64 / 4;

/// Why a call with these marks must wait for a person. Empty if it need not.
pub(super) fn reasons_to_hold(settings: &Settings, pin: &Pin, marks: &[Mark]) -> Vec<String> {
    reason_in_values(settings, pin, marks).into_iter().chain(reason_in_flow(settings, pin, marks)).collect()
}

fn reason_in_flow(settings: &Settings, pin: &Pin, marks: &[Mark]) -> Option<String> {
    let (pack, kind) = (&pin.name, pin.kind());
    let mut flows = marks.iter().filter(|mark| mark.kind == MarkKind::Flow).peekable();
    let holds = matches!(settings.monitor, MonitorMode::Hold | MonitorMode::HoldData);
    flows.peek().filter(|mark| holds && !settings.pack(pack).accepts(&mark.pack))?;
    let values = Vec::from_iter(flows.map(|mark| &mark.value));
    let reason = "This run has read private files and taken in outside content, and no operator has named";
    Some(match values.iter().all(|value| Destination::try_from((*value).clone()).is_ok()) {
        true => format!(
            "{reason} where the call can send. An operator can do that for good with `sends_to = {values:?}` under \
             [{kind}s.{pack}] in toolpen.toml"
        ),
        false => format!("{reason} {values:?}"),
    })
}

fn reason_in_values(settings: &Settings, pin: &Pin, marks: &[Mark]) -> Option<String> {
    let (pack, kind) = (&pin.name, pin.kind());
    let data = marks.iter().find(|mark| mark.kind == MarkKind::Data && !settings.pack(pack).accepts(&mark.pack));
    match (settings.monitor, data) {
        (MonitorMode::Record | MonitorMode::Off, _) => None,
        (_, Some(Mark { pack: from, .. })) => Some(format!(
            "It would send what `{from}` returned. An operator can allow that for good with \
                 `accepts_data_from = [\"{from}\"]` under [{kind}s.{pack}] in toolpen.toml"
        )),
        (MonitorMode::Hold, None) if marks.iter().any(|mark| mark.kind == MarkKind::Resource) => {
            Some("It follows another pack's lead, and `monitor` in toolpen.toml is `hold`".to_owned())
        }
        (MonitorMode::Hold | MonitorMode::HoldData, None) => None,
    }
}

/// Tells the monitor of a call, before the model gets its answer.
pub(super) async fn note_ended(host: &Handle, run: &Run, toolset: &Toolset, tool: &PinnedTool, record: &Record) {
    // The ledger will not have its result, so that is read now.
    let is_unkept = record.is_hashed && toolset.settings.monitor != MonitorMode::Off;
    if is_unkept {
        host.blocking().await;
    }
    let (pack, monitor) = (&tool.pack.pin.name, &mut *host.lock(&run.monitor).await);
    let mut bytes = 0;
    if monitor.is_eager || monitor.is_shared {
        bytes = json::size(&record.arguments) + record.result.as_ref().map_or(0, json::size);
        monitor.resources.bytes += bytes.max((MAX_MONITORED_BYTES / MAX_MONITORED_RECORDS) as u64);
    }
    // Who named a resource first decides, so no call is read before an earlier one.
    let is_read = monitor.is_eager && monitor.resources.packs.is_empty() && bytes <= MOST_READ_AT_ONCE;
    for (kind, backlog) in [(MarkKind::Resource, &mut monitor.resources), (MarkKind::Data, &mut monitor.data)] {
        let is_read = is_read && kind == MarkKind::Resource;
        backlog.packs.extend((!is_read && !backlog.packs.contains(pack)).then(|| pack.clone()));
        if is_read || is_unkept {
            note(&mut monitor.memory, kind, record);
        }
    }
    if monitor.is_shared {
        let before = ended_here(host, run, monitor).fetch_add(1, Ordering::Relaxed);
        let is_up_to_date = monitor.up_to_date_at.filter(|then| then.ended_here == before);
        monitor.up_to_date_at = is_up_to_date.map(|then| Progress { ended_here: before + 1, ..then });
    }
}

fn ended_here<'a>(host: &Handle, run: &Run, monitor: &'a mut Monitor) -> &'a AtomicU64 {
    monitor.ended_here.get_or_insert_with(|| host.slots().ended_in(&run.id))
}

/// None if it cannot be told within a moment.
fn progress(host: &Handle, run: &Run, monitor: &mut Monitor) -> Option<Progress> {
    Some(Progress {
        others_news: host.others_news()?,
        ended_here: ended_here(host, run, monitor).load(Ordering::Relaxed),
    })
}

/// What the monitor notes of a call that the model asks for.
pub(super) async fn marks(
    host: &Handle,
    run: &Run,
    toolset: &Toolset,
    (tool, granted): (&PinnedTool, Option<&Granted>),
    asked: &Asked,
) -> Result<Vec<Mark>> {
    // A call with larger arguments is refused in any case.
    if toolset.settings.monitor == MonitorMode::Off
        || json::size(&asked.arguments) > toolset.settings.limits(&tool.pack.pin.name).get(Limit::ArgumentBytes)
    {
        return Ok(Vec::new());
    }
    let is_stale = |since| since < asked.started.before(MONITORED_PAUSE / 2);
    if !run.has_one_call() && host.lock(&run.monitor).await.on_record_since.is_none_or(is_stale) {
        let (core, monitor) = (host.blocking().await, &mut *run.monitor.lock());
        core.ledger.note_monitored(&run.id, monitor.is_shared)?;
        monitor.on_record_since = Some(asked.started);
    }
    let mut marks = marks_by_value(host, run, toolset, (tool, granted), &asked.arguments).await?;
    marks.extend(flow::marks(host, run, toolset, tool, asked).await?);
    Ok(marks)
}

/// The marks for resources and data that the arguments share with other packs' text and results.
async fn marks_by_value(
    host: &Handle,
    run: &Run,
    toolset: &Toolset,
    (tool, granted): (&PinnedTool, Option<&Granted>),
    arguments: &Value,
) -> Result<Vec<Mark>> {
    let (pack, manifest) = (&tool.pack.pin.name, tool.manifest());
    let has_network = manifest.grants.reaches_network();
    let mentions = match toolset.mentions.get() {
        Some(known) => known,
        None => {
            host.blocking().await;
            toolset.mentions.get_or_init(|| mentions(toolset))
        }
    };
    let mounts = granted.iter().flat_map(|granted| &granted.mounts);
    let folders = mounts.flat_map(|mount| [format!("/{}", mount.name), mount.root.to_string_lossy().into_owned()]);
    let bound =
        toolset.settings.pack(pack).mounts.values().map(|path| files::without_dots(&host.folder().resolve(path)));
    let folders = folders.chain(bound.map(|path| path.to_string_lossy().into_owned())).collect();
    let paths = manifest.paths.keys().map(String::as_str).collect();
    let intent = Intent { pack, arguments, paths, folders, has_network };

    let has_others = |backlog: &Backlog| backlog.packs.iter().any(|other| other != pack);
    let lacks_resources = |monitor: &mut Monitor| {
        has_others(&monitor.resources)
            || monitor.resources.bytes > MOST_BEHIND
            || (monitor.is_shared
                && monitor.up_to_date_at.is_none_or(|then| progress(host, run, monitor) != Some(then)))
    };
    let marks = {
        let monitor = &mut *host.lock(&run.monitor).await;
        monitor.is_eager |= has_others(&monitor.resources);
        (!has_network && !lacks_resources(monitor)).then(|| monitor.memory.check(mentions, &intent))
    };
    // A mark without a call is for a file that another pack's text names. The pack's own calls may have found that
    // file.
    let is_final = |marks: &Vec<Mark>| marks.iter().all(|mark| mark.call.is_some());
    if let Some(marks) = marks.filter(is_final) {
        return Ok(marks);
    }
    let (core, monitor) = (host.blocking().await, &mut *run.monitor.lock());
    if lacks_resources(monitor) {
        let so_far = monitor.is_shared.then(|| progress(host, run, monitor)).flatten();
        catch_up(core, run, monitor, MarkKind::Resource)?;
        monitor.up_to_date_at = so_far;
    }
    if has_network && (monitor.is_shared || has_others(&monitor.data)) {
        catch_up(core, run, monitor, MarkKind::Data)?;
    }
    match monitor.memory.check(mentions, &intent) {
        marks if is_final(&marks) => Ok(marks),
        _ => catch_up(core, run, monitor, MarkKind::Resource).map(|()| monitor.memory.check(mentions, &intent)),
    }
}

/// Reads the run's calls that have ended since the monitor last did, for marks of one kind.
fn catch_up(core: &Core, run: &Run, monitor: &mut Monitor, kind: MarkKind) -> Result<()> {
    let backlog = if kind == MarkKind::Data { &mut monitor.data } else { &mut monitor.resources };
    let ended = core.ledger.calls_since(&run.id, monitor.is_shared, &mut backlog.bookmark)?;
    // A call that does not land at once may be answered with its diff, which shows what the files held.
    let with_changes = ended.iter().enumerate().filter(|(_, record)| record.fate.is_some());
    let first_diffed = with_changes.rev().take(MAX_MONITORED_DIFFS).last().map_or(0, |(index, _)| index);
    for (index, record) in ended.iter().enumerate() {
        note(&mut monitor.memory, kind, record);
        if kind == MarkKind::Data && index >= first_diffed && record.fate.is_some() {
            let diff = core.ledger.patch(&record.id, MAX_REPLY_DIFF_BYTES);
            note_answer(&mut monitor.memory, kind, record, &diff.as_deref().map(file_lines).into());
        }
    }
    backlog.packs.clear();
    backlog.bytes = 0;
    Ok(())
}

fn note(memory: &mut Memory, kind: MarkKind, record: &Record) {
    if record.gone(Part::Result).or(record.gone(Part::Error).filter(|_| record.outcome == Outcome::Failed)).is_some() {
        memory.note_unread(pack_of(&record.tool), &record.id.to_string());
    }
    let error = record
        .failure
        .as_ref()
        .filter(|_| record.outcome == Outcome::Failed)
        .map(|failure| failure.message.as_str().into());
    // Of a long result the ledger has the start of its JSON, with the escapes still in it.
    let unescaped = |start: &str| start.replace("\\n", "\n").replace("\\t", "\t").replace("\\\"", "\"").into();
    let cut = record.result_digest.and(record.result.as_ref()).and_then(Value::as_str).map(unescaped);
    note_answer(
        memory,
        kind,
        record,
        error.as_ref().or(cut.as_ref()).or(record.result.as_ref()).unwrap_or(&Value::Null),
    );
}

fn note_answer(memory: &mut Memory, kind: MarkKind, record: &Record, answer: &Value) {
    let Record { id, tool, arguments, trace, .. } = record;
    memory.note(kind, &Past { call: id.to_string(), pack: pack_of(tool), arguments, answer, trace });
}

/// The lines of a patch that are the files' own, without their signs.
fn file_lines(patch: &str) -> String {
    let lines = patch.split_inclusive('\n').filter(|line| !line.starts_with("--- ") && !line.starts_with("+++ "));
    lines.filter_map(|line| line.strip_prefix(['-', '+', ' '])).collect()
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
            let resources = tool.resources().map(|resources| resources.authored(toolset.settings.descriptions));
            monitor::strings(&resources.into(), &mut |text| mentions.add(&name, text));
        }
        let files = pack.skills.iter().flat_map(|skill| skill.files.values());
        for text in files.filter(|_| !pack.is_revoked).filter_map(SkillFile::text) {
            mentions.add(&name, &text);
        }
    }
    mentions
}
