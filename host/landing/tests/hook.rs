//! What a test makes happen before each step of a landing on its own thread.

use std::cell::{Cell, RefCell};
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;

type Hook = Box<dyn FnMut() -> io::Result<()>>;

thread_local! {
    static HOOK: RefCell<Option<Hook>> = const { RefCell::new(None) };
    pub(super) static LACKS_RENAME_FLAGS: Cell<bool> = const { Cell::new(false) };
}

pub(in crate::landing) fn inject() -> io::Result<()> {
    HOOK.with_borrow_mut(|hook| hook.as_mut().map_or(Ok(()), |hook| hook()))
}

pub(in crate::landing) fn lacks_rename_flags() -> bool {
    LACKS_RENAME_FLAGS.get()
}

struct Crash;

/// Runs `work`, and calls `hook` before each step. Returns the result (None after a crash) and the count of steps.
pub(super) fn watch<T>(
    mut hook: impl FnMut(usize) -> io::Result<()> + 'static,
    work: impl FnOnce() -> T,
) -> (Option<T>, usize) {
    let count = Rc::new(Cell::new(0));
    let counter = count.clone();
    HOOK.set(Some(Box::new(move || hook(counter.replace(counter.get() + 1)))));
    let outcome = catch_unwind(AssertUnwindSafe(work));
    HOOK.set(None);
    match outcome {
        Err(panic) if !panic.is::<Crash>() => resume_unwind(panic),
        outcome => (outcome.ok(), count.get()),
    }
}

/// Unwinds without a message. Landing does no work in a destructor, so this leaves what a kill would.
pub(super) fn crash() -> ! {
    resume_unwind(Box::new(Crash))
}

/// Whether `work` got as far as the step, and died there.
pub(super) fn crashes_at<T>(at: usize, work: impl FnOnce() -> T) -> bool {
    watch(move |step| if step == at { crash() } else { Ok(()) }, work).0.is_none()
}
