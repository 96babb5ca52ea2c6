//! Running a recorded call again, in scratch, and comparing. It lands nothing and sends nothing.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

use super::Records;
use crate::contract::change::{ChangeSet, Entry};
use crate::contract::{Code, Digest, Error, EventKind, Outcome, Purpose, Result, text};
use crate::ledger::{CallId, Keep, Part, Record, Workspace};
use crate::os::{self, real};
use crate::pack;
use crate::policy::{Pin, PinKind};
use crate::runtime::call::reply::Call;
use crate::runtime::call::requested::{Order, Reason};
use crate::runtime::toolset::pinned::PinnedTool;
use crate::runtime::toolset::{Toolset, load};
use crate::sandbox::Granted;

pub(crate) struct Replay {
    pub(crate) original: Call,
    pub(crate) again: Call,
    pub(crate) comparison: Comparison,
}

#[derive(Serialize)]
pub(crate) struct Comparison {
    pub(crate) same_result: bool,
    /// Whether both calls tried the same changes, and wrote the same bytes where both calls' changes are still kept.
    pub(crate) same_effects: bool,
    /// A sentence on each thing that could not be compared, or only in part.
    pub(crate) caveats: Vec<String>,
    /// What the recorded call read, and is no longer that version.
    pub(crate) changed_files: Vec<String>,
    /// The recorded call's requests, which the replay was denied.
    pub(crate) requests_not_sent: usize,
}

impl Records {
    /// Runs a call again, on its own version or `with` another. That is a pack's name, its digest or its file.
    /// It runs only if the lock pins it, or did before an upgrade.
    pub(crate) async fn replay(&self, id: &CallId, with: Option<&str>) -> Result<Replay> {
        let (id, with) = (id.clone(), with.map(str::to_owned));
        let this = self.clone();
        let (original, tool, workspace) = os::off_thread(move || {
            let (original, tool) = this.to_replay(&id, with.as_deref())?;
            this.workspace_of(&original).map(|workspace| (original, tool, workspace))
        })
        .await?;
        let mut order =
            Order::new(tool.name(), original.arguments.clone(), Reason::Replay(original.id.clone(), tool.clone()));
        order.workspace = workspace.clone();
        let (again, this) = (self.runner.perform(order, Default::default()).await?, self.clone());
        os::off_thread(move || this.compare(original, again, &tool, workspace.as_deref())).await
    }

    /// The workspace that a call had. Another host's record of one could name any folder, so it is not taken.
    fn workspace_of(&self, call: &Record) -> Result<Option<Arc<Workspace>>> {
        let mut first = call.clone();
        // A replay is in the operator's run, and had its cause's workspace. A forged record could lead in a circle.
        let mut seen = HashSet::new();
        while let Some(cause) =
            first.cause.take().filter(|cause| first.purpose == Purpose::Replay && seen.insert(cause.clone()))
        {
            first = self.core.ledger.call(&cause)?;
        }
        let Record { id, run, host, .. } = &first;
        let own = self.core.ledger.workspace(run)?;
        if own.is_none() && self.core.ledger.workspace_anywhere(run)?.is_some() {
            let message = format!("the call {id} ran in a workspace on the host `{host}`: replay it there");
            return Err(Error::refused(Code::OtherHost, message));
        }
        Ok(own.map(Into::into))
    }

    /// The recorded call, and the tool to run it on.
    fn to_replay(&self, id: &CallId, with: Option<&str>) -> Result<(Record, Arc<PinnedTool>)> {
        let (ledger, toolset) = (&self.core.ledger, self.core.toolset()?);
        let original = ledger.call(id)?;
        let (Some(subject), false) = (&original.subject, original.outcome == Outcome::Refused) else {
            return Err(Error::refused(
                Code::WrongOutcome,
                format!("the call {id} was refused, so there is nothing to replay"),
            ));
        };
        if original.is_hashed || toolset.settings.ledger.keep == Keep::Hashes {
            let message = format!(
                "the call {id} cannot be replayed, since under `keep = \"hashes\"` the ledger has only the hashes of arguments \
                 and results. Use `toolpen call` with the arguments"
            );
            return Err(Error::refused(Code::NotReplayable, message));
        }
        if let Some(gone) = original.gone(Part::Arguments).and(original.gone_in_words()) {
            let message =
                format!("the call {id} cannot be replayed, since {gone}. Use `toolpen call` with the arguments");
            return Err(Error::refused(Code::Pruned, message));
        }
        let pin = choose(&toolset, with, subject.digest)?;
        let obstacle = match pin.kind() {
            _ if original.ran_unconfined() || !pin.is_sandboxed() => Some(
                "a server has no scratch layer unless it is confined, so a replay would send the call again. Use `toolpen call` for that",
            ),
            _ if original.purpose == Purpose::Background => {
                Some("it is what a server did by itself, which nobody can ask for")
            }
            PinKind::Server if toolset.lock.pin(&pin.name) != Some(pin) => {
                Some("only the version of a server that is in force is started. Name the server with --with")
            }
            PinKind::Server | PinKind::Pack => None,
        };
        obstacle.map_or(Ok(()), |obstacle| Err(Error::refused(Code::NotReplayable, obstacle)))?;
        let function = original.tool.split_once('_').map_or("", |(_, function)| function);
        let name = format!("{}_{function}", pin.name);
        let opened = load::open(&self.core.folder, &toolset, pin, Some((&toolset, &self.core.at_start.lock())))?;
        let remainder = toolset.preview(pin, &*opened.backend, &mut Default::default())?.remainder;
        let (_, tools) = load::serve(&self.core.folder, &toolset, opened, remainder);
        let tool = tools.into_iter().find(|tool| tool.name() == name).ok_or_else(|| {
            let pack = format!("{} {}", pin.name, pin.version);
            match pin.tools.contains_key(&name) {
                true => Error::refused(
                    Code::Filtered,
                    format!("the filter leaves `{name}` out of {pack}: see `toolpen lint`"),
                ),
                false => Error::refused(Code::UnknownTool, format!("{pack} has no tool `{name}`")),
            }
        })?;
        Ok((original, tool))
    }

    fn compare(
        &self,
        original: Record,
        again: Call,
        tool: &PinnedTool,
        workspace: Option<&Workspace>,
    ) -> Result<Replay> {
        let (ledger, id) = (&self.core.ledger, &original.id);
        // Arguments that the other version refuses are a difference. Any other refusal leaves nothing to compare.
        if let (Outcome::Refused, Some(refusal)) = (again.outcome(), &again.record.failure)
            && refusal.code != Code::BadArguments
        {
            return Err(refusal.clone().into());
        }
        // Read back, so that a long result is compared in the form in which the first one was kept.
        let recorded = ledger.call(&again.record.id)?;
        let written = |id| ledger.bundle(id).ok().flatten().map(|bundle| written(&bundle.set));
        let same_bytes = written(id).zip(written(&recorded.id)).map(|(first, second)| first == second);
        let has_trace = original.gone(Part::Trace).or(recorded.gone(Part::Trace)).is_none();
        let same_attempts = original.trace.totals.effects == recorded.trace.totals.effects
            && (!has_trace || attempts(&original) == attempts(&recorded));
        let has_written = original.trace.effects().any(|effect| effect.kind == EventKind::Write);
        let granted = tool.granted_in(&self.core.folder, &*self.core.toolset()?, workspace)?;
        let unseen_bytes = "The bytes written were not compared, since one call's changes are not kept here.";
        let caveats = [
            (same_attempts && has_written && same_bytes.is_none()).then(|| unseen_bytes.to_owned()),
            original.gone_in_words().map(|gone| format!("Of the recorded call, {gone}.")),
            original
                .gone(Part::Result)
                .or(original.gone(Part::Error))
                .map(|_| "Its answer was compared by its digest.".into()),
            (!has_trace).then(|| {
                "Only the number of effects was compared, and files that have changed since are not known.".into()
            }),
        ];
        let caveats = caveats.into_iter().flatten().collect();
        let comparison = Comparison {
            same_result: answer(&original) == answer(&recorded),
            same_effects: same_attempts && same_bytes != Some(false),
            caveats,
            changed_files: changed_files(&original, &granted),
            requests_not_sent: ledger.requests(&original)?.len(),
        };
        Ok(Replay { original: Call::new(original, None), again, comparison })
    }
}

fn choose<'a>(toolset: &'a Toolset, with: Option<&str>, recorded: Digest) -> Result<&'a Pin> {
    let digest = match with {
        None => recorded.to_string(),
        Some(name) if toolset.lock.pin(name).is_some() => return toolset.lock.pinned(name),
        Some(file) if Path::new(file).is_file() => Digest::of(pack::read(file.as_ref())?).to_string(),
        Some(digest) => digest.to_owned(),
    };
    toolset.lock.all().find(|pin| pin.digest.is_named_by(&digest)).ok_or_else(|| {
        let message = format!(
            "the lock has no pin `{}`, now or earlier, and only pinned code runs. Pin it first, or name a pinned pack \
             with --with",
            text::cut(&digest, 100)
        );
        Error::refused(Code::NotPinned, message)
    })
}

/// A tool's own answer, apart from what the host then did with its changes.
fn answer(record: &Record) -> impl PartialEq {
    let gone = |part| record.gone(part).map(|gone| gone.sha256);
    let result = record.result.as_ref().map(|result| Digest::of(result.to_string())).or(gone(Part::Result));
    let failure = record.failure.as_ref().filter(|_| result.is_none()).map(|failure| match record.outcome {
        // A violation's message names its own call.
        Outcome::Violation => Digest::of(failure.code.as_str()),
        _ => gone(Part::Error).unwrap_or(Digest::of(&failure.message)),
    });
    (result, record.result_digest, failure)
}

fn attempts(record: &Record) -> BTreeSet<(&str, &str, &str)> {
    record.trace.effects().map(|effect| (effect.kind.word(), effect.path.as_str(), effect.detail.as_str())).collect()
}

fn written(set: &ChangeSet) -> Vec<(String, Option<Digest>)> {
    let content =
        |entry: &Option<Entry>| if let Some(Entry::File { content, .. }) = entry { Some(content.digest) } else { None };
    set.changes.iter().map(|change| (change.place.to_string(), content(&change.after))).collect()
}

fn changed_files(original: &Record, granted: &Granted) -> Vec<String> {
    let version = |path: &str| {
        let (mount, rest) = path[1..].split_once('/').unwrap_or((&path[1..], "."));
        let mount = granted.mounts.iter().find(|granted| &*granted.name == mount)?;
        Some(real::stamp(&real::open_root(&mount.root).ok()?.symlink_metadata(rest).ok()?).version())
    };
    let reads = original.trace.reads().filter(|read| read.kind != EventKind::Fetch && read.path.starts_with('/'));
    reads.filter(|read| version(&read.path).as_ref() != Some(&read.detail)).map(|read| read.path.clone()).collect()
}
