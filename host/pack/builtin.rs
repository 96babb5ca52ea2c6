//! The contracts of the tools that toolpen provides. They are signed into a pack like any other tool's.

use serde_json::{Value, json};

use super::ToolManifest;
use crate::contract::{self, Annotations, Builtin, Class, Contract, Grants, PackName, Result, WORKSPACE_MOUNT};

const READ_SKILL: &str = "Reads a skill: a guide to one kind of task, with its files and scripts. Before you start a \
    task that a skill covers, read that skill and follow it. To find skills, give `query` in place of `skill`.";
const RUN_SCRIPT: &str = "Runs one of a skill's Python scripts in a sandbox. Where a skill says `python \
    scripts/x.py a b`, give the script \"scripts/x.py\" and the args [\"a\", \"b\"]. The skill's own files are at \
    /skills/SKILL.";
const RUN_CODE: &str = "Runs Python 3 code in a sandbox, and returns what it prints.";
const NO_PROGRAMS: &str = "There is no shell, and no other program can be started.";
const EXIT_CODE: &str = "If the exit code is not 0, no file changes.";
const NATIVE: &str = "It also runs a skill's shell, Node and other scripts, and scripts that start programs.";

/// The contract of `run_script` where the operator allows native scripts.
pub(crate) fn with_native_scripts(contract: &Contract) -> Contract {
    Contract { description: contract.description.replace(NO_PROGRAMS, NATIVE), ..contract.clone() }
}

pub(super) fn tool(pack: &PackName, builtin: Builtin, class: Class, grants: Grants) -> Result<ToolManifest> {
    let text = |description: &str| json!({"type": "string", "description": description});
    let optional = |description: &str| json!({"type": ["string", "null"], "description": description});
    let folders = grants.mounts.keys().map(|mount| format!(" /{mount}")).collect::<String>();
    let start = match grants.mounts.contains_key(WORKSPACE_MOUNT) {
        true => format!("Relative paths start in /{WORKSPACE_MOUNT}."),
        false if folders.is_empty() => "No file that it writes is kept.".to_owned(),
        false => format!("No file at a relative path is kept: give paths in{folders}."),
    };
    let (function, export, description, properties, required) = match builtin {
        Builtin::ReadSkill => (
            "read_skill",
            "",
            READ_SKILL.to_owned(),
            json!({
                "skill": optional("The skill's name."),
                "file": optional("A file's path within the skill. By default SKILL.md."),
                "query": optional("Words to search the skills for."),
            }),
            json!([]),
        ),
        Builtin::RunScript => (
            "run_script",
            "run-script",
            format!("{RUN_SCRIPT} {start} {NO_PROGRAMS} {EXIT_CODE}"),
            json!({
                "skill": text("The skill's name."),
                "script": text("The script's path within the skill."),
                "args": {"type": ["array", "null"], "items": {"type": "string"}, "description": "Its arguments."},
                "stdin": optional("Its standard input."),
            }),
            json!(["skill", "script"]),
        ),
        Builtin::RunCode => (
            "run",
            "run-code",
            format!("{RUN_CODE} {start} {NO_PROGRAMS} {EXIT_CODE}"),
            json!({"code": text("The whole program.")}),
            json!(["code"]),
        ),
    };
    let contract = Contract {
        name: contract::tool_name(pack, &function.parse()?)?,
        title: None,
        description,
        input_schema: object(properties, required),
        output_schema: builtin.needs_interpreter().then(|| {
            let streams =
                json!({"exit_code": {"type": "integer"}, "stdout": {"type": "string"}, "stderr": {"type": "string"}});
            json!({"type": "object", "properties": streams, "required": ["exit_code", "stdout", "stderr"]})
        }),
        returns_content: false,
        annotations: Annotations { class, destructive: None, idempotent: None },
    };
    let (export, paths) = (export.to_owned(), Default::default());
    Ok(ToolManifest { contract, grants, export, paths, command: None, builtin: Some(builtin) })
}

fn object(properties: Value, required: Value) -> Value {
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}
