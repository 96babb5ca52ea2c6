//! Acting on a form once, however often it is sent.
//!
//! Each showing of a page gives its forms a number of their own. So two requests with the same address and fields are
//! one click sent twice, and the second gets the first one's answer.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use tokio::sync::watch;

use super::actions::{Done, has_done_nothing};
use super::link::Fields;
use crate::contract::limits::MAX_REMEMBERED_FORMS;
use crate::contract::{Code, Digest, Error, Result};

/// None until the action has ended.
type Slot = Option<Result<Done>>;

/// The forms that one browser has been shown and has sent.
#[derive(Default)]
pub(super) struct Forms {
    showings: AtomicU64,
    sent: Mutex<VecDeque<(Digest, Answer)>>,
}

/// What has come of a form, or will.
#[derive(Clone)]
pub(super) struct Answer(watch::Receiver<Slot>);

/// The right to act on a form, which only its first request gets.
pub(super) struct Turn(watch::Sender<Slot>);

impl Forms {
    /// The number for the forms of a page that is about to be shown.
    pub(super) fn next_showing(&self) -> u64 {
        self.showings.fetch_add(1, Ordering::Relaxed)
    }

    /// Notes that a form has come. A form that was refused did nothing, so it may be tried again.
    pub(super) fn receive(&self, path: &[String], form: &Fields) -> Result<(Option<Turn>, Answer)> {
        let (key, mut sent) = (Digest::of(form.on(&format!("{path:?}"))), self.sent.lock());
        sent.retain(|(_, Answer(slot))| !matches!(&*slot.borrow(), Some(Err(error)) if has_done_nothing(error)));
        if let Some((_, answer)) = sent.iter().find(|(known, _)| *known == key) {
            return Ok((None, answer.clone()));
        }
        if sent.len() >= MAX_REMEMBERED_FORMS {
            // An action drops its turn when it ends.
            let oldest_ended = sent.iter().position(|(_, Answer(slot))| slot.has_changed().is_err());
            let busy = || Error::refused(Code::Busy, "too many actions are under way: wait until some have ended");
            sent.remove(oldest_ended.ok_or_else(busy)?);
        }
        let (turn, slot) = watch::channel(None);
        sent.push_back((key, Answer(slot.clone())));
        Ok((Some(Turn(turn)), Answer(slot)))
    }
}

impl Turn {
    pub(super) fn end(self, outcome: Result<Done>) {
        self.0.send_replace(Some(outcome));
    }
}

impl Answer {
    /// Waits until the action ends, which its own limits bound.
    pub(super) async fn wait(mut self) -> Result<Done> {
        let ended = self.0.wait_for(Option::is_some).await.ok().and_then(|slot| slot.clone());
        ended.unwrap_or_else(|| Err(Error::environment(Code::Internal, "the action stopped short: see the history")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_form_whose_action_has_ended_is_forgotten_to_make_room() {
        let forms = Forms::default();
        let send = |number| forms.receive(&[], &Fields::default().with("showing", number)).map(|(turn, _)| turn);
        let mut turns: Vec<Turn> = (0..MAX_REMEMBERED_FORMS).map(|number| send(number).unwrap().unwrap()).collect();
        assert!(send(MAX_REMEMBERED_FORMS).is_err_and(|error| error.code == Code::Busy));
        turns.remove(1).end(Err(Error::environment(Code::Internal, "half done")));
        assert!(send(1).unwrap().is_none());
        assert!(send(MAX_REMEMBERED_FORMS).unwrap().is_some() && send(0).unwrap().is_none());
    }
}
