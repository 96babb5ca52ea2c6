//! The interpreter in the sandbox with no grant at all, for the work of packing that runs Python.

use std::sync::Arc;

use bytes::Bytes;
use serde_json::json;
use tempfile::TempDir;

use crate::contract::limits::{MAX_UNPACKED_WHEEL_BYTES, Overrides, WHEEL_TIMEOUT};
use crate::contract::python::{Environment, Python};
use crate::contract::{Builtin, Class, Digest, Files, Grants, IoContext, Limit, Limits, PACKAGES_MOUNT, Result};
use crate::os::files;
use crate::pack::{Draft, Scripts, SigningKey};
use crate::policy::Folder;
use crate::sandbox::{CompiledCache, Granted, Links, Program, Sandbox};
use crate::scratch::Packed;

const MEMORY_BYTES: u64 = 1 << 30;

pub(super) struct Workshop {
    interpreter: Program,
    tool: String,
    granted: Granted,
    _spill: TempDir,
}

pub(super) enum Ended {
    /// With its stdout.
    Well(Vec<u8>),
    /// With its last words, which may be a package's own.
    Badly(String),
}

impl Workshop {
    /// The sandbox runs only a verified pack, so the interpreter is signed into one, with a key that is then dropped.
    pub(super) fn open(interpreter: &Bytes) -> Result<Self> {
        let (digest, mut draft) = (Digest::of(interpreter), Draft::empty("workshop".parse()?));
        let environments = vec![Environment::default()];
        let python = Python { interpreter: digest, source: digest, packages: Vec::new(), environments };
        draft.python = Some((python, [(digest, interpreter.clone())].into()));
        draft.scripts = Some(Scripts {
            tool: Builtin::RunCode,
            class: Class::ReadOnly,
            grants: Grants::default(),
            require: Vec::new(),
        });
        let (pack, _) = draft.sign(&SigningKey::generate()?, "workshop".parse()?)?;

        let raised = [
            (Limit::Timeout, WHEEL_TIMEOUT.as_millis() as u64),
            (Limit::Memory, MEMORY_BYTES),
            (Limit::OutputBytes, MAX_UNPACKED_WHEEL_BYTES),
            (Limit::ResultBytes, MAX_UNPACKED_WHEEL_BYTES),
        ];
        let limits = Limits::default().with(&Overrides(raised.into()));
        let cache = Folder::interpreter_cache().map(CompiledCache);
        let interpreter = Sandbox::new(&limits)?.load_interpreter(&pack, &limits, cache.as_ref())?;
        let spill = files::private_temporary_folder("toolpen-workshop-")?;
        let granted = Granted {
            mounts: Vec::new(),
            protection: Arc::default(),
            env: Vec::new(),
            limits,
            spill: spill.path().into(),
        };
        Ok(Self { interpreter, tool: pack.manifest().tools[0].contract.name.clone(), granted, _spill: spill })
    }

    /// Runs a program of toolpen's own, with `packages` to import.
    pub(super) fn run(&self, program: &str, stdin: Bytes, packages: Files) -> Result<Ended> {
        let mut arguments = self.interpreter.arguments(&self.tool, &json!({"code": program}))?;
        (arguments.stdin, arguments.packed) = (stdin, vec![Packed { name: PACKAGES_MOUNT, files: packages.into() }]);
        let run = || {
            let (trace, cancel) = Default::default();
            let running =
                self.interpreter.run(&self.tool, &arguments, &self.granted, Links::default(), &trace, &cancel);
            Ok(tokio::runtime::Builder::new_current_thread().enable_time().build()?.block_on(running))
        };
        // The caller's thread may be within another runtime.
        let ran = std::thread::scope(|scope| scope.spawn(run).join());
        let ran: std::io::Result<_> = ran.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        let ran = ran.cannot("run", "the Python interpreter")?;
        Ok(match ran.result {
            Ok(ended) if ended["status"] == 0 => Ended::Well(ran.streams.stdout),
            Ok(_) => {
                Ended::Badly(String::from_utf8_lossy(&ran.streams.stderr).lines().last().unwrap_or_default().to_owned())
            }
            Err(failure) => Ended::Badly(failure.message.lines().next().unwrap_or_default().to_owned()),
        })
    }
}
