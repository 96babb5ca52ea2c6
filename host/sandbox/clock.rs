//! The tick that interrupts running guests, so that a deadline or a cancellation can reach one that spins.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, Thread};
use std::time::Duration;

use wasmtime::Engine;

use crate::contract::{Code, Error, Result};

const TICK: Duration = Duration::from_millis(5);
/// Waking a thread would cost a short call more than its work, so the clock runs on for a while after one.
const TICKS_BEFORE_REST: usize = 100;

pub(super) struct Clock {
    running: Arc<AtomicUsize>,
    thread: Thread,
}

/// Keeps the clock ticking until it is dropped.
pub(super) struct Ticking<'a>(&'a AtomicUsize);

impl Clock {
    pub(super) fn start(engines: Vec<Engine>) -> Result<Self> {
        let running = Arc::new(AtomicUsize::new(0));
        let watched = Arc::downgrade(&running);
        let tick = move || {
            while let Some(running) = watched.upgrade().map(|running| running.load(Ordering::SeqCst)) {
                if running == 0 {
                    // Bounded, since the clock may be dropped between the check and the rest.
                    thread::park_timeout(Duration::from_secs(10));
                }
                for _ in 0..TICKS_BEFORE_REST {
                    thread::sleep(TICK);
                    engines.iter().for_each(Engine::increment_epoch);
                }
            }
        };
        let spawned = thread::Builder::new().name("toolpen-clock".into()).spawn(tick);
        let handle = spawned.map_err(|error| {
            Error::environment(Code::NoThread, format!("cannot start a thread: {error}")).caused_by(error)
        })?;
        Ok(Self { running, thread: handle.thread().clone() })
    }

    pub(super) fn keep_ticking(&self) -> Ticking<'_> {
        self.running.fetch_add(1, Ordering::SeqCst);
        self.thread.unpark();
        Ticking(&self.running)
    }
}

impl Drop for Clock {
    fn drop(&mut self) {
        self.thread.unpark();
    }
}

impl Drop for Ticking<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::SeqCst);
    }
}
