//! `run_script` for a script that WebAssembly cannot run. With the operator's grant, the machine's own interpreter runs
//! it, confined as a server is and with no network. It finds its folders where a script in WebAssembly does.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};

use super::interface::{Finished, Job, Prepared, Ties};
use super::script::{self, Script};
use crate::confine::{self, Output, Plan, Route, Stretch, Toolchain, View, which};
use crate::contract::{Code, Failure, PACKAGES_MOUNT, SkillFile, WORKSPACE_MOUNT};
use crate::sandbox::{Ran, Streams};

/// The interpreter for each kind of script that names none in its first line.
const INTERPRETERS: [(&str, &str); 13] = [
    ("py", "python3"),
    ("sh", "bash"),
    ("bash", "bash"),
    ("zsh", "zsh"),
    ("fish", "fish"),
    ("js", "node"),
    ("mjs", "node"),
    ("cjs", "node"),
    ("ts", "node"),
    ("rb", "ruby"),
    ("pl", "perl"),
    ("php", "php"),
    ("lua", "lua"),
];

pub(super) struct NativeScript<'a> {
    job: Job<'a>,
    script: Script<'a>,
    plan: Plan,
}

impl<'a> NativeScript<'a> {
    /// Finds its interpreter on toolpen's own `PATH`. This blocks.
    pub(super) fn new(job: Job<'a>, script: Script<'a>) -> Result<Self, Failure> {
        let (granted, path) = (job.granted, std::env::var("PATH").unwrap_or_default());
        let interpreter = interpreter(script.path, script.file, &path)?;
        let mut toolchain = Toolchain::default();
        interpreter.iter().for_each(|program| toolchain.add_interpreter(program, &path));
        // One script may start another.
        ["node", "python3"].iter().for_each(|name| toolchain.add_named(name, &path));
        let arguments = job.arguments["args"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let words = interpreter.iter().map(|program| program.display().to_string()).chain([script.guest_path()]);
        let has_workspace = granted.mounts.iter().any(|mount| &*mount.name == WORKSPACE_MOUNT);
        let packed = script.packed.iter().map(|packed| View::by_name(packed.name));
        let own = [("PATH".to_owned(), path.clone()), ("PYTHONPATH".to_owned(), format!("/{PACKAGES_MOUNT}"))];
        let plan = Plan {
            env: own.into_iter().chain(granted.env.clone()).map(|(name, value)| (name, value.into())).collect(),
            start_in: Path::new("/").join(if has_workspace { WORKSPACE_MOUNT } else { "tmp" }),
            views: granted.mounts.iter().map(|mount| View::of(mount)).chain(packed).collect(),
            toolchain,
            sealed: granted.protection.sealed_paths().to_vec(),
            ..Plan::bare(words.chain(arguments.map(str::to_owned)).collect(), granted.limits, &granted.spill)
        };
        Ok(Self { job, script, plan })
    }
}

/// None for a program that needs no interpreter.
fn interpreter(script: &str, SkillFile(bytes): &SkillFile, path: &str) -> Result<Option<PathBuf>, Failure> {
    if bytes.starts_with(b"\x7fELF") {
        return Ok(None);
    }
    let extension = script.rsplit_once('.').map(|(_, extension)| extension.to_ascii_lowercase());
    let by_kind =
        INTERPRETERS.iter().find(|(kind, _)| Some(*kind) == extension.as_deref()).map(|(_, name)| name.to_string());
    // Only its name counts, so a script can have nothing shown to it that is not on `PATH`. uv would need a network.
    let named = confine::interpreter_in(bytes).and_then(|named| Some(named.rsplit('/').next()?.to_owned()));
    let names: Vec<String> = named.filter(|name| name != "uv").into_iter().chain(by_kind).collect();
    names.iter().find_map(|name| which(name, path)).map(Some).ok_or_else(|| {
        let lack = names
            .last()
            .map_or("it names no interpreter".into(), |name| format!("`{name:.100}` is not on toolpen's PATH"));
        Failure::new(Code::ToolError, format!("`{script}` cannot run: {lack}. Read it, and do its work another way"))
    })
}

#[async_trait]
impl Prepared for NativeScript<'_> {
    fn arguments(&self) -> &Value {
        &self.job.arguments
    }

    async fn run(&self, Ties { draft, trace, cancel, .. }: Ties<'_>) -> Finished {
        let stretch = match self.job.granted.scratch(draft, &self.script.packed, Arc::clone(trace)) {
            Ok(scratch) => Stretch::new(scratch.for_native_program(), Route::Nowhere),
            Err(failure) => return Finished::Sandboxed(Ran::without_guest(Err(failure))),
        };
        let (plan, cancel) = (self.plan.clone(), cancel.clone());
        let input = self.job.arguments["stdin"].as_str().unwrap_or_default().to_owned();
        let ran =
            tokio::task::spawn_blocking(move || confine::run_once(&plan, stretch, input.as_bytes(), &cancel)).await;
        let Ok((output, Some(stretch))) = ran else {
            return Finished::Unsent(Failure::new(Code::Internal, "the script's sandbox was lost. No file changed"));
        };
        let mut ran = stretch.into_ran(Ok(Value::Null));
        ran.result = output.and_then(|Output { status, stdout, stderr }| {
            ran.streams = Streams { stdout, stderr };
            script::result(&json!({"status": status}), &ran, self.script.imports(), &self.job.granted.limits)
        });
        Finished::Sandboxed(ran)
    }
}
