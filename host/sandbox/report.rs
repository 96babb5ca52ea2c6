//! `toolpen:tool/report`: a guest's progress and logs, on their way to whoever made the call.

use wasmtime::component::{ComponentType, Lift, Linker};

use super::instance::Instance;
use crate::contract::{Class, Level, Reporter};

/// What a log's line counts for beside its text, so that empty ones are bounded too.
const LINE_BYTES: usize = 128;

#[derive(Clone, Copy, ComponentType, Lift)]
#[component(enum)]
#[repr(u8)]
#[expect(dead_code, reason = "Wasmtime makes these from their numbers")]
enum GuestLevel {
    #[component(name = "debug")]
    Debug,
    #[component(name = "info")]
    Info,
    #[component(name = "warning")]
    Warning,
    #[component(name = "error")]
    Error,
}

pub(super) fn link(linker: &mut Linker<Instance>) -> wasmtime::Result<()> {
    let mut report = linker.instance("toolpen:tool/report@1.0.0")?;
    report.func_wrap("progress", |store, (done, total, message): (f64, Option<f64>, Option<String>)| {
        store
            .data()
            .active_reporter()
            .into_iter()
            .for_each(|reporter| reporter.progress(done, total, message.as_deref()));
        Ok(())
    })?;
    report.func_wrap("log", |store, (level, message): (GuestLevel, String)| {
        store.data().output.count(LINE_BYTES + message.len())?;
        if let Some(reporter) = store.data().active_reporter() {
            let level = [Level::Debug, Level::Info, Level::Warning, Level::Error][level as usize];
            reporter.log(level, &message);
        }
        Ok(())
    })
}

impl Instance {
    /// The reporter, until a read-only tool has an effect: a violation's notices are withheld, as its result is.
    fn active_reporter(&self) -> Option<&Reporter> {
        self.reporter
            .as_deref()
            .filter(|reporter| reporter.class != Class::ReadOnly || self.trace.lock().totals.effects == 0)
    }
}
