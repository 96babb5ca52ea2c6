//! Why an instance stopped, in a few lines that name the cause.

use std::fmt::Write;

use wasmtime::component::ResourceTableError;
use wasmtime::{FrameInfo, Trap, WasmBacktrace};
use wasmtime_wasi::I32Exit;

use crate::contract::limits::Exceeded;
use crate::contract::{Code, Failure, Limit, Limits, text};

/// How many frames are captured, and how many of them are shown.
pub(super) const FRAMES: usize = 32;
const SHOWN_FRAMES: usize = 8;
/// Every panic or abort ends in a run of frames like these, which say nothing of its cause.
const PANIC_FRAMES: [&str; 6] =
    ["abort", "panic", "rust_begin_unwind", "short_backtrace", "unwrap_failed", "expect_failed"];

pub(super) fn explain(error: &wasmtime::Error, limits: &Limits, stderr: &str) -> Failure {
    if let Some(failure) = error.downcast_ref::<Failure>() {
        return failure.clone();
    }
    if let Some(exceeded) = error.downcast_ref::<Exceeded>() {
        return (*exceeded).into();
    }
    let cause = error.root_cause().to_string();
    if let Some(limit) = limit_behind(error, &cause) {
        return limits.exceeded(limit).into();
    }

    let mut message = match (error.downcast_ref::<I32Exit>(), error.downcast_ref::<Trap>()) {
        (Some(I32Exit(status)), _) => format!("the tool exited with status {status}, and returned nothing"),
        (_, Some(Trap::MemoryOutOfBounds)) => {
            "the tool crashed: it reached outside its memory, as one does that overflows its own stack".to_owned()
        }
        _ => format!("the tool crashed: {}", text::cut(cause.trim_start_matches("wasm trap: "), 500)),
    };
    message.push_str(". No file changed");
    if !stderr.is_empty() {
        let _ = write!(message, "\nIts stderr ends:\n{stderr}");
    }
    let frames = error.downcast_ref::<WasmBacktrace>().map_or(&[][..], WasmBacktrace::frames);
    let names: Vec<String> = frames.iter().map(name).collect();
    let cause = names.iter().position(|name| !PANIC_FRAMES.iter().any(|word| name.contains(word))).unwrap_or(0);
    for name in names.iter().skip(cause).take(SHOWN_FRAMES) {
        let _ = write!(message, "\n  at {}", text::one_line(&text::cut(name, 120)));
    }
    Failure::new(Code::Trap, message)
}

/// A frame's demangled name, or its function's number in a stripped component.
fn name(frame: &FrameInfo) -> String {
    match frame.func_name() {
        Some(name) => format!("{:#}", rustc_demangle::demangle(&text::cut(name, 1000))),
        None => format!("function {}", frame.func_index()),
    }
}

/// The limit behind an error, of those that Wasmtime enforces. Two show only in its wording, which tests check.
fn limit_behind(error: &wasmtime::Error, cause: &str) -> Option<Limit> {
    if error.downcast_ref::<Trap>() == Some(&Trap::StackOverflow) {
        Some(Limit::Stack)
    } else if matches!(error.downcast_ref(), Some(ResourceTableError::Full)) || cause.contains("handle limit exceeded")
    {
        Some(Limit::Handles)
    } else if cause.contains("too much data is being copied") {
        Some(Limit::ResultBytes)
    } else {
        None
    }
}
