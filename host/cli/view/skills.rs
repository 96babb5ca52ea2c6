//! A pack's skills and its Python, as a review shows them.

use serde_json::{Value, json};

use super::pack::DESCRIPTION_BYTES;
use super::section;
use crate::contract::python::Python;
use crate::contract::{Builtin, Skill, text};
use crate::pack::Manifest;
use crate::review::skill::{self, FrontMatter, Obstacle, Outlook};

/// The skills that a screen shows.
#[derive(Clone, Copy)]
pub(in crate::cli) struct Shown<'a> {
    pub(in crate::cli) skills: &'a [Skill],
    /// Whether the operator allows native scripts.
    pub(in crate::cli) may_be_native: bool,
}

impl<'a> Shown<'a> {
    /// All of a pack's skills, apart from any operator.
    pub(in crate::cli) fn all_of(manifest: &'a Manifest) -> Self {
        Self { skills: &manifest.skills, may_be_native: false }
    }
}

/// Each skill with its description, `whole` or cut, and with the outlook of its scripts.
pub(super) fn screen(manifest: &Manifest, Shown { skills, may_be_native }: Shown, whole: bool) -> String {
    if skills.is_empty() {
        return String::new();
    }
    let mut screen = if manifest.tools.is_empty() { "" } else { "\n" }.to_owned();
    screen += "Skills. An agent that has a shell of its own might run their scripts or commands outside the sandbox:\n";
    let most = if whole { usize::MAX } else { DESCRIPTION_BYTES };
    for one in skills {
        screen += &format!("  {} ({})\n", text::one_line(&one.name), text::count(one.files.len(), "file"));
        let description = FrontMatter::of(one).description().map(|said| format!("> {}", text::cut(said.trim(), most)));
        let scripts = skill::outlook(one, manifest.script_runner(), may_be_native);
        let warnings = skill::warnings(one).into_iter().map(|warning| format!("warning: {warning}"));
        for line in description.into_iter().chain(scripts.iter().map(prediction)).chain(warnings) {
            screen += &format!("      {}\n", text::one_line(&line));
        }
    }
    screen
}

pub(in crate::cli) fn prediction(Outlook { script, runs, native, reasons }: &Outlook) -> String {
    match (runs, native) {
        (true, true) => format!("{script}: can run natively, if this machine has what it needs"),
        (true, false) => format!("{script}: can run"),
        (false, _) => format!("{script}: cannot run: {}", reasons.join("; ")),
    }
}

pub(super) fn json(manifest: &Manifest, Shown { skills, may_be_native }: Shown) -> Value {
    let one = |one: &Skill| {
        json!({
            "name": one.name,
            "files": one.files.keys().collect::<Vec<_>>(),
            "scripts": skill::scripts(one),
            "outlook": skill::outlook(one, manifest.script_runner(), may_be_native),
            "warnings": skill::warnings(one),
        })
    };
    skills.iter().map(one).collect()
}

/// What a tool that toolpen provides really does, whatever its description says.
pub(super) fn meaning(builtin: Builtin) -> &'static str {
    match builtin {
        Builtin::ReadSkill => "gives the model the pack's skills to read",
        Builtin::RunScript => "runs the skills' own Python scripts, with these grants",
        Builtin::RunCode => {
            "runs ANY Python that the model writes, with these grants: that code is neither signed nor reviewed"
        }
    }
}

pub(super) fn python(Python { packages, environments, .. }: &Python) -> String {
    let packages = packages.iter().map(|it| format!("{} {}  (wheel {})", it.name, it.version, it.wheel.short()));
    let mut unmet: Vec<Obstacle> = environments.iter().flat_map(|it| &it.unmet).map(Obstacle::from).collect();
    unmet.sort();
    unmet.dedup();
    section("Python packages, under the pack's signature", packages)
        + &section("Requirements that are not met", unmet.iter().map(|why| format!("A script may fail, since {why}.")))
}

pub(super) fn python_json(Python { interpreter, packages, environments, .. }: &Python) -> Value {
    let packages = packages.iter().map(|it| json!({"name": it.name, "version": it.version, "wheel": it.wheel}));
    let unmet = environments.iter().flat_map(|it| &it.unmet);
    let unmet = unmet.map(|unmet| json!({"name": unmet.name, "reason": Obstacle::from(unmet).to_string()}));
    json!({"interpreter": interpreter, "packages": packages.collect::<Value>(), "unmet": unmet.collect::<Value>()})
}
