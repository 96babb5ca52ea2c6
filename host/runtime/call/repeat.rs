//! A call that repeats one for which the model was told to wait. It does not run, and is answered for the earlier call.
//!
//! While that call waits, every repeat is told so. Once a person has decided, one repeat gets the result or the
//! rejection, and the next is a new call. Each repeat is on record as refused, with the earlier call as its cause.

use serde_json::Value;

use super::admit::{Ended, Stop};
use super::recheck;
use super::reply::Call;
use crate::contract::limits::MAX_REPLY_DIFF_BYTES;
use crate::contract::{Class, Code, EffectsMode, Failure, Fate, MonitorMode, Purpose, Result, Time, nulls, text};
use crate::landing;
use crate::ledger::{Asked, Budget, CallId, Ending, Keep, Likeness, Lookup, Record, Reminder, Workspace};
use crate::runtime::allowance;
use crate::runtime::core::Core;
use crate::runtime::run::Run;
use crate::runtime::toolset::Toolset;
use crate::runtime::toolset::pinned::PinnedTool;

/// The earlier call that a repeat is answered for.
pub(super) struct Earlier {
    call: Call,
    reminder: Reminder,
}

/// A call that may be a repeat.
pub(super) struct Candidate<'a> {
    asked: &'a Asked,
    toolset: &'a Toolset,
    tool: &'a PinnedTool,
    workspace: Option<&'a Workspace>,
    likeness: Likeness,
}

impl<'a> Candidate<'a> {
    /// None for a call that can never have waited, such as a plain read, which so costs nothing.
    pub(super) fn of(
        run: &Run,
        asked: &'a Asked,
        toolset: &'a Toolset,
        tool: &'a PinnedTool,
        workspace: Option<&'a Workspace>,
    ) -> Option<Self> {
        let can_wait = tool.declared.class == Class::Mutating
            || tool.manifest().grants.reaches_network()
            || (toolset.settings.monitor == MonitorMode::Hold && !asked.marks.is_empty());
        (can_wait && asked.purpose == Purpose::Call && !run.has_one_call()).then(|| Self {
            asked,
            toolset,
            tool,
            workspace,
            likeness: likeness((&asked.run, &asked.client), tool, &asked.arguments),
        })
    }

    /// Stops a call that would run, if it is a repeat. The caller has the tool's turn, if it needs one.
    pub(super) fn check_before_running(&self, core: &Core) -> Result<(), Stop> {
        let lookup = core.ledger.reminder(self.likeness).map_err(|error| error.logged_for_model())?;
        self.check(core, lookup, None).map(drop)
    }

    /// Stops a call that would be held, if it is a repeat. Otherwise it gives an empty reminder, for which any equal
    /// call waits. `why` is what the caller of a held call is told.
    pub(super) fn check_before_holding(&self, core: &Core, why: &[String]) -> Result<Option<Reminder>, Stop> {
        match core.ledger.reminder_or_new(self.likeness) {
            Ok(lookup) => self.check(core, lookup, Some(why)),
            // Holding it runs nothing, so it can do without.
            Err(error) => {
                warn_unless(Err(error));
                Ok(None)
            }
        }
    }

    fn check(&self, core: &Core, lookup: Lookup, hold: Option<&[String]>) -> Result<Option<Reminder>, Stop> {
        let reminder = match lookup {
            Lookup::Absent => return Ok(None),
            Lookup::Found(reminder) => reminder,
            Lookup::InUse => {
                let message = "the same call is under way, as after a person's approval, so it was not made a second \
                               time. Call again in a moment for its result";
                return Err(Failure::new(Code::Repeated, message).into());
            }
        };
        let earlier = reminder.call().map(|id| core.ledger.call_if_own(&id)).transpose()?.flatten();
        match earlier {
            Some(record) if self.is_answered_by(core, &record, hold.is_some())? => {
                if matches!(record.fate, Some(Fate::Held | Fate::Pending)) {
                    // Asking again and again is a loop like any other. What a person has decided is always given.
                    let limits = self.toolset.settings.limits(&self.tool.pack.pin.name);
                    core.ledger.spend_without_running(self.asked, Budget::of(&limits))??;
                }
                let call = self.answer(core, record, &reminder, hold.unwrap_or_default());
                Err(Stop::Repeats(Box::new(Earlier { call, reminder })))
            }
            _ => Ok(reminder.clear().map(|()| Some(reminder)).map_err(|error| error.logged_for_model())?),
        }
    }

    /// Whether the earlier call still stands for this one. One that has taken effect, or still may, always does, since
    /// it must not do so twice. Staged changes do not once their files have moved on, or if this call's would land.
    fn is_answered_by(&self, core: &Core, earlier: &Record, would_be_held: bool) -> Result<bool> {
        let Record { id, fate, trace, started, .. } = earlier;
        let changes = || core.ledger.bundle(id).ok().flatten().map(|bundle| bundle.set);
        Ok(match fate {
            _ if *started < Time::now().before(self.toolset.settings.retention.age) => false,
            // What it sent must not be sent again, whatever has become of its files.
            _ if trace.has_sent_unsafe() => true,
            Some(Fate::Held | Fate::Approved | Fate::Shown | Fate::Drafted | Fate::Landed | Fate::PartlyLanded) => true,
            Some(Fate::Rejected) => changes().is_none_or(|set| landing::is_as_found(id, &set)),
            Some(Fate::Pending) => {
                let set = changes().filter(|set| landing::is_as_found(id, set));
                match set.and_then(|set| {
                    recheck::may_land(core, self.workspace, &earlier.tool, &self.tool.subject, &set).ok()
                }) {
                    Some(now) if would_be_held || now.sensitive.is_some() => true,
                    Some(now) if now.effects == EffectsMode::Ask => {
                        !allowance::covers_changes(core, self.asked, self.tool)?
                    }
                    _ => false,
                }
            }
            Some(Fate::Undone | Fate::Expired | Fate::Superseded) | None => false,
        })
    }

    /// The earlier call, as this one's caller is to get it.
    fn answer(&self, core: &Core, mut record: Record, reminder: &Reminder, why_held: &[String]) -> Call {
        let id = record.id.clone();
        record.arguments = self.asked.arguments.clone();
        if !reminder.restore(&mut record) {
            let message = format!("it ended `{}`, but its result was not kept", record.outcome);
            (record.result, record.failure) = (None, Some(Failure::new(Code::Pruned, message)));
        }
        let still_waits = format!("This is still the call {id}, and no second one was made");
        let ended = |files| {
            let note =
                format!("A person approved the call {id}, and this is how it ended. It did not run again{files}");
            (None, vec![note + ". The same call once more would be a new one"])
        };
        let (diff, notes) = match record.fate {
            Some(Fate::Held) => {
                // The ledger may have only their hashes.
                record.marks = if record.is_hashed { self.asked.marks.clone() } else { record.marks };
                (None, [why_held, &[still_waits]].concat())
            }
            Some(Fate::Pending) => (core.ledger.patch(&id, MAX_REPLY_DIFF_BYTES), vec![still_waits]),
            Some(Fate::Rejected) => {
                record.failure = Some(rejection(&record));
                (None, Vec::new())
            }
            Some(Fate::Approved | Fate::Shown | Fate::Superseded) | None => ended(""),
            Some(Fate::Landed | Fate::Drafted) => ended(", so any later change to its files stands"),
            Some(Fate::PartlyLanded) => ended(", and only some of its file changes have been applied"),
            Some(Fate::Undone) => ended(", and its file changes have been undone"),
            Some(Fate::Expired) => ended(", and its file changes were dropped with their draft"),
        };
        Call::new(record, Some(self.tool)).with(diff, notes)
    }

    /// Leaves a reminder of a call that has just ended, if it is staged. The caller still has the tool's turn.
    pub(super) fn remember_staged(&self, core: &Core, id: &CallId, staged: &Ended) {
        let Ending::Staged(result, _) = &staged.end.ending else { return };
        let remembered = core.ledger.reminder_or_new(self.likeness).and_then(|lookup| {
            let Lookup::Found(reminder) = lookup else { return Ok(()) };
            reminder.set(id)?;
            reminder.keep(self.asked.keep == Keep::Hashes, Some(result), None)
        });
        warn_unless(remembered);
    }
}

impl Earlier {
    pub(super) fn id(&self) -> &CallId {
        &self.call.record.id
    }

    /// What goes on the repeat's own record.
    pub(super) fn refusal(&self) -> Failure {
        let given = match self.call.record.fate {
            Some(Fate::Held | Fate::Pending) => "was told that it still waits",
            Some(Fate::Rejected) => "was told of its rejection",
            _ => "was given its result",
        };
        Failure::new(
            Code::Repeated,
            format!("it repeats the call {}, so it did not run. Its caller {given}", self.id()),
        )
    }

    /// Gives the earlier call to the repeat's caller. Unless that caller has gone, a decided call is not given again.
    pub(super) fn hand_over(self, has_caller: bool) -> Result<Call> {
        if has_caller && self.call.code() != Some(&Code::Staged) {
            self.reminder.clear()?;
        }
        Ok(self.call)
    }
}

/// What the model is told of a call that a person rejected.
pub(crate) fn rejection(record: &Record) -> Failure {
    let sent = if record.trace.has_sent_unsafe() { " What it had sent stands." } else { "" };
    let message = format!(
        "the user rejected the call {}, and no file changed.{sent} Do not repeat the call unless they ask",
        record.id
    );
    Failure::new(Code::Rejected, message)
}

/// A null that means "left out" makes no other call.
fn likeness((run, client): (&str, &str), tool: &PinnedTool, arguments: &Value) -> Likeness {
    let mut arguments = arguments.clone();
    nulls::omit(tool.pack.backend.input_schema(tool.index), &mut arguments);
    Likeness::of(run, client, tool.name(), &tool.subject, &arguments)
}

/// The reminder of this very call, if its model still waits to hear of it. `arguments` are given apart, since the record
/// may have only their hash.
pub(crate) fn reminder_of(core: &Core, record: &Record, arguments: &Value) -> Result<Option<Reminder>> {
    let toolset = core.toolset()?;
    let likeness = toolset.tool(&record.tool).map(|tool| likeness((&record.run, &record.client), tool, arguments));
    let lookup = likeness.map(|likeness| core.ledger.reminder(likeness)).transpose()?;
    let found = if let Some(Lookup::Found(reminder)) = lookup { Some(reminder) } else { None };
    Ok(found.filter(|reminder| reminder.call().as_ref() == Some(&record.id)))
}

/// Logs a reminder that could not be written. Its call is on record without it, and must not fail for that.
pub(crate) fn warn_unless(written: Result<()>) {
    if let Err(error) = written {
        tracing::warn!("{}", text::one_line(&error.about("a repeat of a call may not get its result").to_string()));
    }
}
