//! One run's draft, as this process knows it.
//!
//! The ledger has the draft: it is the kept changes of the run's drafted calls. Here they are stacked once, and each
//! call then only asks the ledger whether another process has changed the draft since.

use std::sync::Arc;

use parking_lot::Mutex;

use super::core::Core;
use crate::contract::{Code, Error, Failure, Fate, Result, Time, text};
use crate::ledger::{Bundle, CallId, DraftState, Ledger, Subject};
use crate::scratch::layer::{Layer, Overlay, Stacking};

pub(crate) struct Draft {
    pub(super) run: String,
    /// Other processes may make the run's calls too.
    pub(super) is_shared: bool,
    /// None until the ledger has been asked, and after a change that failed half way.
    pub(super) known: Mutex<Option<Known>>,
}

pub(super) struct Known {
    /// None if there is no draft.
    pub(super) state: Option<DraftState>,
    layer: Layer,
    /// One tool of each pack that has a part in it.
    pub(super) authors: Vec<(String, Subject)>,
}

impl Draft {
    pub(super) fn of(run: &str, is_shared: bool) -> Arc<Self> {
        Arc::new(Self { run: run.to_owned(), is_shared, known: Mutex::new((!is_shared).then(Known::default)) })
    }

    /// Brings what is `known` up to date.
    pub(super) fn refresh<'a>(&self, ledger: &Ledger, known: &'a mut Option<Known>) -> Result<&'a mut Known> {
        let (mut next, state) = (known.take().unwrap_or_default(), ledger.draft(&self.run)?);
        if next.state != state {
            let changes = ledger.run_changes_since(&self.run, next.state)?;
            if next.state.map(|known| known.base) != changes.draft.map(|draft| draft.base) {
                next = Known::default();
            }
            for record in changes.drafted() {
                ledger.add_to(&mut next.layer, record)?;
                changes.authors(record)?.into_iter().for_each(|(_, tool, subject)| next.credit(tool, subject));
            }
            next.state = changes.draft;
        }
        Ok(known.insert(next))
    }

    /// Adds the changes of a call that ran under the overlay `seen`. They are part of the draft once `commit` has
    /// succeeded. The caller has the landing turn, under which alone a draft changes.
    pub(super) fn add<T>(
        &self,
        core: &Core,
        (call, tool, subject): (&CallId, &str, &Subject),
        bundle: &Bundle,
        seen: Option<&Overlay>,
        commit: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let mut guard = self.known.lock();
        let known = self.refresh(&core.ledger, &mut guard)?;
        let empty = Layer::new(Stacking::Waiting);
        if let Some(place) = known.layer.overlay().first_change_since(seen.unwrap_or(empty.overlay()), &bundle.set) {
            let message = format!("{place} has changed in the draft since the call used it");
            return Err(Error::refused(Code::Conflict, message).shown_to_model());
        }
        let mut next = guard.take().unwrap_or_default();
        let clashes = next.layer.clashes();
        next.layer.add(&bundle.as_piece(call, Time::now()))?;
        if next.layer.clashes() > clashes {
            let message = format!(
                "someone has changed the real files under the draft, so that this change does not fit it. Ask the user to \
                 look at `toolpen show --run {}`",
                text::shell_word(&self.run)
            );
            return Err(Error::refused(Code::Changed, message).shown_to_model());
        }
        bundle.sync_with_name()?;
        let committed = commit()?;
        next.credit(tool, subject);
        *guard = core.ledger.draft(&self.run).ok().map(|state| Known { state, ..next });
        Ok(committed)
    }

    /// A draft lies on one host, so a call on another would not see it.
    pub(super) fn check_is_here(&self, ledger: &Ledger) -> Result<Result<(), Failure>> {
        Ok(ledger.other_host_with(&self.run, Fate::Drafted)?.map_or(Ok(()), |host| {
            let message =
                format!("this run has a draft on the host `{host}`, which alone can show it: send its calls there");
            Err(Failure::new(Code::OtherHost, message))
        }))
    }

    pub(super) fn stopped_by(&self, tool: &str) -> Failure {
        let message = format!(
            "this run's draft has changes by `{tool}`, which has been revoked, so the draft is stopped. Ask the user to \
             drop it with `toolpen reject --run {}`",
            text::shell_word(&self.run)
        );
        Failure::new(Code::Revoked, message)
    }
}

impl Default for Known {
    fn default() -> Self {
        Self { state: None, layer: Layer::new(Stacking::Waiting), authors: Vec::new() }
    }
}

impl Known {
    pub(super) fn overlay(&self) -> &Overlay {
        self.layer.overlay()
    }

    fn credit(&mut self, tool: &str, subject: &Subject) {
        if self.authors.iter().all(|(_, known)| known.digest != subject.digest) {
            self.authors.push((tool.to_owned(), subject.clone()));
        }
    }
}
