//! The end of a `wasi:cli` program, as a tool's result.

use std::fmt::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use wasmtime::component::Val;
use wasmtime_wasi::I32Exit;

use super::run::Returned;
use super::stdio::Output;
use crate::contract::limits::MAX_STDERR_BYTES;
use crate::contract::{Code, Command, Encoding, Failure, Limit, Limits, text};

/// A program's exit status, whether it returned or called `exit`. Any other stop is a crash, and stays an error.
pub(super) fn exit_status(ended: wasmtime::Result<Returned>) -> wasmtime::Result<i32> {
    match ended {
        Ok(returned) => Ok(i32::from(!matches!(returned, Some((Val::Result(Ok(_)), _))))),
        Err(error) => error.downcast_ref().map(|I32Exit(status)| *status).ok_or(error),
    }
}

pub(super) fn result(command: &Command, status: i32, output: &Output, limits: &Limits) -> Result<Value, Failure> {
    let stdout = output.take_stdout();
    if !u8::try_from(status).is_ok_and(|status| command.success.contains(&status)) {
        let mut message = format!("the program exited with status {status}. No file changed");
        let stdout = if command.stdout == Encoding::Text { String::from_utf8_lossy(&stdout) } else { "".into() };
        let streams = [
            ("stderr ends", output.stderr_tail()),
            ("stdout begins", text::cut(stdout.trim(), MAX_STDERR_BYTES).into()),
        ];
        for (stream, text) in streams.iter().filter(|(_, text)| !text.is_empty()) {
            let _ = write!(message, "\nIts {stream}:\n{text}");
        }
        return Err(Failure::new(Code::ToolError, message));
    }
    let stdout = match command.stdout {
        Encoding::Text => String::from_utf8_lossy(&stdout).into_owned(),
        Encoding::Bytes => BASE64_STANDARD.encode(stdout),
    };
    limits.check(Limit::ResultBytes, stdout.len() as u64)?;
    Ok(if command.reports_status() { json!({"exit_code": status, "stdout": stdout}) } else { stdout.into() })
}
