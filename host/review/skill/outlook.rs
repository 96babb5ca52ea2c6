//! A prediction, from its text, of whether each of a skill's scripts can run in the sandbox. It stops no call.

use std::collections::{BTreeSet, HashSet};

use serde::Serialize;

use super::python::graph::{Graph, Need};
use super::python::{is_python, modules};
use super::{Obstacle, language};
use crate::contract::limits::{MAX_FOLLOWED_IMPORTS, MAX_TOLD_OBSTACLES};
use crate::contract::python::Python;
use crate::contract::{Grants, Skill, SkillFile};

#[derive(Serialize)]
pub(crate) struct Outlook {
    /// Its path within the skill.
    pub(crate) script: String,
    pub(crate) runs: bool,
    /// Whether the machine's own interpreter is to run it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) native: bool,
    /// Why it is not expected to.
    pub(crate) reasons: Vec<String>,
}

/// A pack's Python, and the grants of the tool that runs scripts in it.
pub(crate) type Runner<'a> = (&'a Python, &'a Grants);

/// The outlook of each file that is a program in some language. `may_be_native` if the operator allows native scripts.
pub(crate) fn outlook(skill: &Skill, runner: Option<Runner>, may_be_native: bool) -> Vec<Outlook> {
    let runner = runner.map(|runner| (runner, Graph::of(skill)));
    let one = |(path, file): (&String, &SkillFile)| {
        let mut obstacles: BTreeSet<Obstacle> = match (is_python(path, file), &runner) {
            (false, _) => [Obstacle::NotPython(language(path, file)?)].into(),
            (true, _) if path.rsplit('/').next() == Some("__init__.py") => return None,
            (true, None) => [Obstacle::NoRunner].into(),
            (true, Some((runner, graph))) => obstacles(&skill.name, path, graph, *runner),
        };
        let native = may_be_native && runner.is_some() && obstacles.iter().any(Obstacle::is_of_wasm);
        obstacles.retain(|obstacle| !native || !obstacle.is_of_wasm());
        let reasons = obstacles.iter().take(MAX_TOLD_OBSTACLES).map(Obstacle::to_string).collect();
        Some(Outlook { script: path.clone(), runs: obstacles.is_empty(), native, reasons })
    };
    skill.files.iter().filter_map(one).collect()
}

/// Whether a script is one for the machine's own interpreter. Any other runs in WebAssembly, whatever is allowed.
pub(crate) fn needs_native(skill: &Skill, script: &str, runner: Option<Runner>) -> bool {
    let is_hindered =
        |runner| obstacles(&skill.name, script, &Graph::of(skill), runner).iter().any(Obstacle::is_of_wasm);
    skill.files.get(script).is_some_and(|file| match is_python(script, file) {
        true => runner.is_some_and(is_hindered),
        false => language(script, file).is_some(),
    })
}

/// What stands in the way of a script, or of a module of its skill that it imports.
fn obstacles(skill: &str, script: &str, graph: &Graph, (python, grants): Runner) -> BTreeSet<Obstacle> {
    let environment = &python.environments[python.environment_of(skill, script)];
    let installed: HashSet<&String> = python.packages_in(environment).flat_map(|package| &package.modules).collect();
    let (mut found, mut seen, mut waiting) =
        (BTreeSet::new(), HashSet::from([script]), vec![graph.needs(script).iter()]);
    for _ in 0..MAX_FOLLOWED_IMPORTS {
        let Some(needs) = waiting.last_mut() else { break };
        match needs.next() {
            None => drop(waiting.pop()),
            Some(Need::File(file)) if seen.insert(file) => waiting.push(graph.needs(file).iter()),
            Some(Need::Process) => found.extend([Obstacle::Process(None)]),
            Some(Need::Network) if grants.http.is_empty() => found.extend([Obstacle::Network]),
            Some(Need::Module(module)) if !modules::is_standard(module) && !installed.contains(module) => {
                found.insert(Obstacle::of_module(module, environment));
            }
            Some(Need::File(_) | Need::Network | Need::Module(_)) => {}
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::contract::Digest;
    use crate::contract::python::{Environment, Package};

    /// The reasons against `scripts/a.py`, in a pack that has PyYAML.
    fn reasons(files: &[(&str, &str)]) -> String {
        let (digest, modules) = (Digest::of(""), ["yaml".to_owned()].into());
        let yaml = Package { name: "pyyaml".into(), version: "6".into(), wheel: digest, files: digest, modules };
        let environments = vec![Environment { packages: [digest].into(), ..Environment::default() }];
        let python = Python { interpreter: digest, source: digest, packages: vec![yaml], environments };
        let files = files.iter().map(|(path, text)| (path.to_string(), SkillFile(text.to_string().into()))).collect();
        let all = outlook(&Skill { name: "a".into(), files }, Some((&python, &Grants::default())), false);
        all.into_iter().find(|one| one.script.starts_with("scripts/a")).unwrap().reasons.join("; ")
    }

    #[test]
    fn a_script_runs_with_standard_installed_and_sibling_modules() {
        let script =
            "from __future__ import annotations\nimport os.path, yaml, b\nfrom core.c import d\n'subprocess.run'";
        assert_eq!(reasons(&[("scripts/a.py", script), ("scripts/b.py", "import a"), ("core/c.py", "")]), "");
    }

    #[test]
    fn each_obstacle_is_named() {
        for (script, reason) in [
            ("import subprocess as sp\nsp.run(['git'])", "starts a subprocess"),
            ("from PIL import Image", "`pillow`, which needs native code"),
            ("import bs4", "--require beautifulsoup4"),
            ("import ctypes", "`ctypes`, which Python lacks"),
            ("from urllib import request", "no HTTP rule"),
        ] {
            assert!(reasons(&[("scripts/a.py", script)]).contains(reason), "{script}");
        }
        assert!(reasons(&[("scripts/a.sh", "ls")]).contains("a shell script"));
    }

    #[test]
    fn a_module_among_the_skills_tests_does_not_pass_for_a_package() {
        assert!(reasons(&[("scripts/a.py", "import bs4"), ("tests/bs4.py", "")]).contains("--require"));
    }

    #[test]
    fn an_obstacle_in_an_imported_module_of_the_skill_counts() {
        let files = [
            ("scripts/a.py", "from lib import b"),
            ("scripts/lib/b.py", "from . import c"),
            ("scripts/lib/c.py", "import numpy"),
        ];
        assert!(reasons(&files).contains("`numpy`"));
    }
}
