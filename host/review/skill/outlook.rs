//! A prediction, from its text, of whether each of a skill's scripts can run in the sandbox. It stops no call.

use std::collections::BTreeSet;

use serde::Serialize;

use super::python::imports::{self, Import};
use super::python::{folder_of, is_python, modules};
use super::{Obstacle, language};
use crate::contract::python::Python;
use crate::contract::{Grants, Skill, SkillFile};

/// What in bare source shows that it starts a program.
const STARTS: [&str; 7] = [
    "subprocess.",
    "from subprocess ",
    "os.system(",
    "os.popen(",
    "os.exec",
    "ProcessPoolExecutor(",
    "create_subprocess_",
];

#[derive(Serialize)]
pub(crate) struct Outlook {
    /// Its path within the skill.
    pub(crate) script: String,
    pub(crate) runs: bool,
    /// Why it is not expected to.
    pub(crate) reasons: Vec<String>,
}

/// A pack's Python, and the grants of the tool that runs scripts in it.
pub(crate) type Runner<'a> = (&'a Python, &'a Grants);

/// The outlook of each file that is a program in some language.
pub(crate) fn outlook(skill: &Skill, runner: Option<Runner>) -> Vec<Outlook> {
    let one = |(path, file): (&String, &SkillFile)| {
        let obstacles = match (is_python(path, file), runner) {
            (false, _) => [Obstacle::NotPython(language(path, file)?)].into(),
            (true, _) if path.ends_with("__init__.py") => return None,
            (true, None) => [Obstacle::NoRunner].into(),
            (true, Some(runner)) => obstacles(skill, path, runner),
        };
        let reasons = obstacles.iter().map(Obstacle::to_string).collect();
        Some(Outlook { script: path.clone(), runs: obstacles.is_empty(), reasons })
    };
    skill.files.iter().filter_map(one).collect()
}

/// What stands in the way of a script, or of a module of its skill that it imports.
fn obstacles(skill: &Skill, script: &str, (python, grants): Runner) -> BTreeSet<Obstacle> {
    let environment = &python.environments[python.environment_of(&skill.name, script)];
    let is_installed = |module: &str| python.packages_in(environment).any(|package| package.modules.contains(module));
    let (mut found, mut seen, mut waiting) = (BTreeSet::new(), BTreeSet::from([script]), vec![script]);
    while let Some(path) = waiting.pop() {
        let bare = imports::bare(&String::from_utf8_lossy(&skill.files[path].0));
        found.extend(STARTS.iter().any(|start| bare.contains(start)).then_some(Obstacle::Process(None)));
        for import in imports::needed(&bare) {
            let top = import.module.split('.').next().unwrap_or_default();
            if grants.http.is_empty() && dotted_names(&import).any(|name| modules::makes_requests(&name)) {
                found.insert(Obstacle::Network);
            }
            if modules::is_standard(top) || is_installed(top) {
                continue;
            }
            match own_files(skill, path, &import) {
                Some(files) => waiting.extend(files.into_iter().filter(|file| seen.insert(file))),
                None => drop(found.insert(Obstacle::of_module(top, environment))),
            }
        }
    }
    found
}

/// The modules that an import may load: `a`, `a.b` and `a.b.c` for `from a.b import c`.
fn dotted_names(Import { module, names }: &Import) -> impl Iterator<Item = String> {
    let module = module.trim_start_matches('.');
    let parents = module.match_indices('.').map(|(at, _)| module[..at].to_owned());
    let members = names.iter().map(move |name| format!("{module}.{name}").trim_start_matches('.').to_owned());
    parents.chain([module.to_owned()]).chain(members).filter(|name| !name.is_empty())
}

/// The skill's files that an import in the file at `from` loads. None if it is of no module of the skill.
///
/// Scripts add their skill's other folders to `sys.path`, so a module counts wherever in the skill it lies.
fn own_files<'a>(skill: &'a Skill, from: &str, import: &Import) -> Option<Vec<&'a str>> {
    let under = |folder: &str| -> Vec<&'a str> {
        let stems = dotted_names(import).map(|name| format!("{folder}{}", name.replace('.', "/")));
        let paths = stems.flat_map(|stem| [format!("{stem}.py"), format!("{stem}/__init__.py")]);
        paths.filter_map(|path| Some(skill.files.get_key_value(&path)?.0.as_str())).collect()
    };
    let dots = import.module.len() - import.module.trim_start_matches('.').len();
    if dots > 0 {
        return Some(under((1..dots).fold(folder_of(from), |folder, _| folder_of(folder.trim_end_matches('/')))));
    }
    let others: BTreeSet<&str> = skill.files.keys().map(|path| folder_of(path)).chain([""]).collect();
    [folder_of(from)].into_iter().chain(others).map(under).find(|files| !files.is_empty())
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
        let all = outlook(&Skill { name: "a".into(), files }, Some((&python, &Grants::default())));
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
            ("import subprocess\nsubprocess.run(['git'])", "starts a subprocess"),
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
    fn an_obstacle_in_an_imported_module_of_the_skill_counts() {
        let files = [
            ("scripts/a.py", "from lib import b"),
            ("scripts/lib/b.py", "from . import c"),
            ("scripts/lib/c.py", "import numpy"),
        ];
        assert!(reasons(&files).contains("`numpy`"));
    }
}
