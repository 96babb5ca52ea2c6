//! `run_script` and `python_run`: what the pack's interpreter is given for a call, and what its end means.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::{Arc, OnceLock};

use serde_json::{Value, json};

use super::interface::{Job, Unprepared};
use super::reader::{find_file, find_skill};
use crate::contract::limits::{MAX_QUOTED_STREAM_BYTES, MAX_TOLD_OBSTACLES};
use crate::contract::python::Environment;
use crate::contract::{
    Builtin, Code, Failure, Files, Limit, Limits, PACKAGES_MOUNT, SKILLS_MOUNT, Skill, SkillFile, json, text,
};
use crate::pack::{ToolManifest, VerifiedPack};
use crate::review::skill::{self, Obstacle, python};
use crate::sandbox::{Arguments, Program, Ran};
use crate::scratch::Packed;

/// The files of each of a pack's environments, merged into one folder when a call first needs them.
pub(super) struct Sites(Vec<OnceLock<Option<Arc<Files>>>>);

impl Sites {
    pub(super) fn of(pack: &VerifiedPack) -> Self {
        Self(pack.manifest().python.iter().flat_map(|python| &python.environments).map(|_| OnceLock::new()).collect())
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

/// What the interpreter takes for a call, and what that can import.
pub(super) fn prepare<'a>(
    pack: &'a VerifiedPack,
    sites: &Sites,
    interpreter: &Program,
    tool: &ToolManifest,
    job: &Job<'a>,
) -> Result<(Arguments, Imports<'a>), Unprepared> {
    let given = &job.arguments;
    let damaged = || Failure::new(Code::BadManifest, "the pack's Python is damaged. Its author must pack it again");
    let python = pack.manifest().python.as_ref().ok_or_else(damaged)?;
    let text = |name: &str| given[name].as_str().unwrap_or_default();
    let (values, skill, place, mut packed) = match tool.builtin {
        Some(Builtin::RunScript) => {
            let skill = find_skill(job.skills, text("skill")).map_err(Unprepared::BadArguments)?;
            let (script, file) = find_file(skill, text("script")).map_err(Unprepared::BadArguments)?;
            check_python(script, file)?;
            let files = skill.files.iter().map(|(path, file)| (format!("{}/{path}", skill.name), file.0.clone()));
            let args = given.get("args").filter(|args| args.is_array()).cloned().unwrap_or(json!([]));
            (
                json!({"path": format!("/{SKILLS_MOUNT}/{}/{script}", skill.name), "args": args}),
                Some(skill),
                python.environment_of(&skill.name, script),
                vec![Packed { name: SKILLS_MOUNT, files: Arc::new(files.collect()) }],
            )
        }
        _ => (json!({"code": text("code")}), None, 0, Vec::new()),
    };
    let environment = &python.environments[place];
    let site = sites.0[place].get_or_init(|| pack.site(environment).map(Arc::new));
    packed.push(Packed { name: PACKAGES_MOUNT, files: site.clone().ok_or_else(damaged)? });

    let mut arguments = interpreter.arguments(&tool.contract.name, &values)?;
    (arguments.stdin, arguments.packed) = (text("stdin").to_owned().into(), packed);
    Ok((arguments, Imports { environment, skill }))
}

fn check_python(path: &str, file: &SkillFile) -> Result<(), Failure> {
    if python::is_python(path, file) {
        return Ok(());
    }
    let obstacle = Obstacle::NotPython(skill::language(path, file).unwrap_or("no script"));
    Err(Failure::new(Code::ToolError, format!("`{path}` cannot run: {obstacle}. Read it, and do its work another way")))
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
    format!("{}\n{}", text::cut(stream, half), &stream[stream.ceil_char_boundary(stream.len() - half)..])
}
