//! What each Python file of a skill needs: other files of the skill, modules from elsewhere, and the world outside.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::imports::{self, Import};
use super::{folder_of, is_python, modules, source};
use crate::contract::Skill;

/// What shows in bare source that it starts a program, beside an import of `subprocess`.
const STARTS: [&str; 5] = ["os.system(", "os.popen(", "os.exec", "ProcessPoolExecutor(", "create_subprocess_"];

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Need<'a> {
    Process,
    Network,
    /// A top-level module that the skill does not have.
    Module(String),
    File(&'a str),
}

pub(crate) struct Graph<'a>(HashMap<&'a str, Vec<Need<'a>>>);

/// Where a skill's modules lie. Scripts add other folders of their skill to `sys.path`, so each folder may hold some.
struct Places<'a> {
    skill: &'a Skill,
    /// By top-level name, the folders that have a module or a package of that name.
    folders: BTreeMap<&'a str, BTreeSet<&'a str>>,
}

impl<'a> Graph<'a> {
    /// Reads each Python file once.
    pub(crate) fn of(skill: &'a Skill) -> Self {
        let places = Places::of(skill);
        let files = skill.files.iter().filter(|(path, file)| is_python(path, file));
        Self(files.map(|(path, file)| (path.as_str(), places.needs(path, &imports::bare(&source(file))))).collect())
    }

    pub(crate) fn needs(&self, path: &str) -> &[Need<'a>] {
        self.0.get(path).map_or(&[], Vec::as_slice)
    }
}

impl<'a> Places<'a> {
    fn of(skill: &'a Skill) -> Self {
        let mut folders = BTreeMap::<_, BTreeSet<_>>::new();
        for stem in skill.files.keys().filter_map(|path| path.strip_suffix(".py")) {
            let mut start = 0;
            for name in stem.split('/') {
                folders.entry(name).or_default().insert(&stem[..start]);
                start += name.len() + 1;
            }
        }
        Self { skill, folders }
    }

    fn needs(&self, path: &str, bare: &str) -> Vec<Need<'a>> {
        let mut needs = BTreeSet::from_iter(STARTS.iter().any(|start| bare.contains(start)).then_some(Need::Process));
        for import in imports::needed(bare) {
            needs.extend((import.module == "subprocess").then_some(Need::Process));
            needs.extend(dotted_names(&import).any(|name| modules::makes_requests(&name)).then_some(Need::Network));
            let Some(folder) = self.folder_of(&import.module, path) else {
                needs.insert(Need::Module(import.module.split('.').next().unwrap_or_default().to_owned()));
                continue;
            };
            let stems = dotted_names(&import).map(|name| format!("{folder}{}", name.replace('.', "/")));
            let paths = stems.flat_map(|stem| [format!("{stem}.py"), format!("{stem}/__init__.py")]);
            needs.extend(paths.filter_map(|path| Some(Need::File(self.skill.files.get_key_value(&path)?.0))));
        }
        needs.into_iter().collect()
    }

    /// The skill's folder in which the file at `from` finds a module, if it is one of the skill's.
    fn folder_of<'b>(&'b self, module: &str, from: &'b str) -> Option<&'b str> {
        let (own, dots) = (folder_of(from), module.len() - module.trim_start_matches('.').len());
        if dots > 0 {
            return Some((1..dots).fold(own, |folder, _| folder_of(folder.trim_end_matches('/'))));
        }
        let top = module.split('.').next()?;
        let folders = self.folders.get(top)?;
        // From elsewhere in the skill, a file takes the place of no standard module, and a test's mock of none at all.
        let elsewhere = folders.first().filter(|folder| !modules::is_standard(top) && !folder.starts_with("tests/"));
        folders.get(own).or(elsewhere).copied()
    }
}

/// The modules that an import may load: `a`, `a.b` and `a.b.c` for `from a.b import c`.
fn dotted_names(Import { module, names }: &Import) -> impl Iterator<Item = String> {
    let module = module.trim_start_matches('.');
    let parents = module.match_indices('.').map(|(at, _)| module[..at].to_owned());
    let members = names.iter().map(move |name| format!("{module}.{name}").trim_start_matches('.').to_owned());
    parents.chain([module.to_owned()]).chain(members).filter(|name| !name.is_empty())
}
