//! `run_script` and `python_run`: what the pack's interpreter is given for a call, and what its end means.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::{Arc, OnceLock};

use serde_json::{Value, json};

use super::interface::{Job, Unprepared};
use super::reader::{find_file, find_skill};
use crate::contract::limits::{MAX_QUOTED_STREAM_BYTES, MAX_TOLD_OBSTACLES};
use crate::contract::python::{Environment, Python};
use crate::contract::{
    Code, Failure, Files, Limit, Limits, PACKAGES_MOUNT, SKILLS_MOUNT, Skill, SkillFile, json, text,
};
use crate::pack::{ToolManifest, VerifiedPack};
use crate::review::skill::{self, Obstacle, python};
use crate::sandbox::{Arguments, Program, Ran};
use crate::scratch::Packed;

const NATIVE_ADVICE: &str = "An operator can allow such scripts, by pinning the pack again with --native-scripts";

/// The files of each of a pack's environments, merged into one folder when a call first needs them.
pub(super) struct Sites(Vec<OnceLock<Option<Arc<Files>>>>);

impl Sites {
    pub(super) fn of(pack: &VerifiedPack) -> Self {
        Self(pack.manifest().python.iter().flat_map(|python| &python.environments).map(|_| OnceLock::new()).collect())
    }

    /// One of the pack's environments, by its place, and its files.
    fn open<'a>(
        &self,
        pack: &'a VerifiedPack,
        place: impl FnOnce(&Python) -> usize,
    ) -> Result<(&'a Environment, Packed), Failure> {
        let damaged = || Failure::new(Code::BadManifest, "the pack's Python is damaged. Its author must pack it again");
        let python = pack.manifest().python.as_ref().ok_or_else(damaged)?;
        let place = place(python);
        let environment = &python.environments[place];
        let files = self.0[place].get_or_init(|| pack.site(environment).map(Arc::new)).clone().ok_or_else(damaged)?;
        Ok((environment, Packed { name: PACKAGES_MOUNT, files }))
    }
}

/// What a call can import beside the standard library.
#[derive(Clone, Copy)]
pub(super) struct Imports<'a> {
    environment: &'a Environment,
    skill: Option<&'a Skill>,
}

impl Imports<'_> {
    /// Why a module was not found, unless it is one of the skill's own. No package of that name would be the right one.
    fn obstacle(&self, module: &str) -> Option<Obstacle> {
        let mut names =
            self.skill.iter().flat_map(|skill| skill.files.keys()).filter_map(|path| path.strip_suffix(".py"));
        let is_own = names.any(|stem| stem.split('/').any(|name| name == module));
        (!is_own).then(|| Obstacle::of_module(module, self.environment))
    }
}

/// One of a skill's scripts, with the pack's own files that it sees.
pub(super) struct Script<'a> {
    pub(super) skill: &'a Skill,
    /// Within the skill.
    pub(super) path: &'a str,
    pub(super) file: &'a SkillFile,
    pub(super) packed: Vec<Packed>,
    environment: &'a Environment,
}

impl<'a> Script<'a> {
    /// The script that a call of `run_script` names.
    pub(super) fn find(pack: &'a VerifiedPack, sites: &Sites, job: &Job<'a>) -> Result<Self, Unprepared> {
        let text = |name: &str| job.arguments[name].as_str().unwrap_or_default();
        let skill = find_skill(job.skills, text("skill")).map_err(Unprepared::BadArguments)?;
        let (path, file) = find_file(skill, text("script")).map_err(Unprepared::BadArguments)?;
        let files = skill.files.iter().map(|(path, file)| (format!("{}/{path}", skill.name), file.0.clone()));
        let (environment, packages) = sites.open(pack, |python| python.environment_of(&skill.name, path))?;
        let packed = vec![Packed { name: SKILLS_MOUNT, files: Arc::new(files.collect()) }, packages];
        Ok(Self { skill, path, file, packed, environment })
    }

    pub(super) fn guest_path(&self) -> String {
        format!("/{SKILLS_MOUNT}/{}/{}", self.skill.name, self.path)
    }

    pub(super) fn imports(&self) -> Imports<'a> {
        Imports { environment: self.environment, skill: Some(self.skill) }
    }
}

/// What the interpreter takes for a call of a script, or else of the model's own code, and what that can import.
pub(super) fn prepare<'a>(
    pack: &'a VerifiedPack,
    sites: &Sites,
    (interpreter, tool): (&Program, &ToolManifest),
    script: Option<Script<'a>>,
    given: &Value,
) -> Result<(Arguments, Imports<'a>), Unprepared> {
    let text = |name: &str| given[name].as_str().unwrap_or_default();
    let (values, imports, packed) = match script {
        Some(script) => {
            check_python(script.path, script.file)?;
            let args = given.get("args").filter(|args| args.is_array()).cloned().unwrap_or(json!([]));
            (json!({"path": script.guest_path(), "args": args}), script.imports(), script.packed)
        }
        None => {
            let (environment, packages) = sites.open(pack, |_| 0)?;
            (json!({"code": text("code")}), Imports { environment, skill: None }, vec![packages])
        }
    };
    let mut arguments = interpreter.arguments(&tool.contract.name, &values)?;
    (arguments.stdin, arguments.packed) = (text("stdin").to_owned().into(), packed);
    Ok((arguments, imports))
}

fn check_python(path: &str, file: &SkillFile) -> Result<(), Failure> {
    if python::is_python(path, file) {
        return Ok(());
    }
    let obstacle = Obstacle::NotPython(skill::language(path, file).unwrap_or("no script"));
    let message = format!("`{path}` cannot run: {obstacle}. Read it, and do its work another way. {NATIVE_ADVICE}");
    Err(Failure::new(Code::ToolError, message))
}

/// The tool's result, from what the interpreter returned and what the call printed and wrote.
pub(super) fn result(ended: &Value, ran: &Ran, imports: Imports, limits: &Limits) -> Result<Value, Failure> {
    let [stdout, mut stderr] = [&ran.streams.stdout, &ran.streams.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    let names = |key: &str| ended[key].as_array().into_iter().flatten().filter_map(Value::as_str);
    let started = || names("programs").map(|program| Obstacle::Process(Some(program.to_owned())));
    if ended["status"] == 0 {
        // A script may take a program for absent and carry on, and its answer may then be short of the truth.
        for obstacle in started().take(MAX_TOLD_OBSTACLES) {
            let _ = writeln!(stderr.to_mut(), "toolpen: the script may have left work undone, since {obstacle}");
        }
        let result = json!({"exit_code": 0, "stdout": stdout, "stderr": stderr});
        limits.check(Limit::ResultBytes, json::size(&result))?;
        return Ok(result);
    }

    let status = ended["status"].as_i64().unwrap_or(1);
    let dropped = if ran.trace.totals.effects > 0 { ", so what it wrote is dropped" } else { "" };
    let mut message = format!("the script exited with status {status}{dropped}. No file changed");
    let missing = names("missing").take(MAX_TOLD_OBSTACLES).filter_map(|module| imports.obstacle(module));
    for obstacle in missing.chain(started()).collect::<BTreeSet<_>>().iter().take(MAX_TOLD_OBSTACLES) {
        let _ = write!(message, "\nA likely cause is that {obstacle}.");
    }
    for (stream, text) in [("stdout", stdout), ("stderr", stderr)].iter().filter(|(_, text)| !text.trim().is_empty()) {
        let _ = write!(message, "\nIts {stream}:\n{}", both_ends(text.trim_end()));
    }
    Err(Failure::new(Code::ToolError, message))
}

/// A stream, without its middle if it is long. A report begins with its subject, and a traceback ends with its cause.
fn both_ends(stream: &str) -> String {
    if stream.len() <= MAX_QUOTED_STREAM_BYTES {
        return stream.to_owned();
    }
    let half = MAX_QUOTED_STREAM_BYTES / 2;
    format!("{}\n{}", text::cut(stream, half), text::end(stream, half))
}
