//! Running a program to its end, in one stretch: a skill's script, or a package manager.

use std::io::{Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::{Cell, Plan, Streams, Stretch};
use crate::contract::{Code, Failure, Limit};

/// How often a run looks at its deadline and its cancellation.
const TICK: Duration = Duration::from_millis(20);

pub(crate) struct Output {
    /// As a shell gives it: 128 and its number for a signal.
    pub(crate) status: i32,
    pub(crate) stdout: Vec<u8>,
    pub(crate) stderr: Vec<u8>,
}

/// Runs a plan within its limits, and gives its stretch back. When this returns, all that it started is cut off.
pub(crate) fn run_once(
    plan: &Plan,
    stretch: Stretch,
    input: &[u8],
    cancel: &CancellationToken,
) -> (Result<Output, Failure>, Option<Stretch>) {
    let cell = Cell::default();
    cell.open(stretch);
    let output = cell.start(plan).map_err(|error| error.logged_for_model());
    let output = output.and_then(|streams| attend(&cell, plan, streams, input, cancel));
    let stretch = cell.close();
    (stretch.as_ref().and_then(|stretch| stretch.fault.clone()).map_or(output, Err), stretch)
}

fn attend(
    cell: &Cell,
    plan: &Plan,
    streams: Streams,
    input: &[u8],
    cancel: &CancellationToken,
) -> Result<Output, Failure> {
    let (Streams { mut stdin, stdout, stderr }, limits) = (streams, &plan.limits);
    let collect = |stream: Box<dyn Read + Send>| {
        let mut bytes = Vec::new();
        let _ = stream.take(limits.get(Limit::OutputBytes) + 1).read_to_end(&mut bytes);
        limits.check(Limit::OutputBytes, bytes.len() as u64).inspect_err(|_| cell.kill()).map(|()| bytes)
    };
    std::thread::scope(|scope| {
        // A program need not read its input.
        scope.spawn(move || stdin.write_all(input).ok());
        let readers = [scope.spawn(|| collect(Box::new(stdout))), scope.spawn(|| collect(Box::new(stderr)))];
        let deadline = Instant::now() + limits.timeout();
        let ended = loop {
            match cell.wait(TICK) {
                Some(status) => break cell.overrun().map_or(Ok(status), |overrun| Err(overrun.into())),
                None if cancel.is_cancelled() => break Err(Failure::cancelled()),
                None if Instant::now() > deadline => break Err(limits.exceeded(Limit::Timeout).into()),
                None => {}
            }
        };
        cell.kill();
        let lost = |_| Failure::new(Code::Internal, "its output could not be read");
        let [stdout, stderr] = readers.map(|reader| Ok::<_, Failure>(reader.join().map_err(lost)??));
        let (stdout, stderr, status) = (stdout?, stderr?, ended?);
        Ok(Output { status: status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1), stdout, stderr })
    })
}
