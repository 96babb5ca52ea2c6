//! Finding the skills in a folder at any depth, and giving each a name of its own.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};

use super::folder::{bad, entries};
use crate::contract::limits::MAX_SEARCHED_FOLDERS;
use crate::contract::{Result, SKILL_FILE, text};

pub(super) fn is_skill(folder: &Path) -> bool {
    folder.join(SKILL_FILE).symlink_metadata().is_ok()
}

/// The folders at or under `top` that hold a skill, shallowest first. A skill within another is one of its files.
///
/// Repositories link one skill into each agent's folder. So a link to a skill, or to its `SKILL.md`, counts only if
/// that skill is not found by itself.
pub(super) fn find(top: &Path, notes: &mut Vec<String>) -> Result<Vec<PathBuf>> {
    let (mut found, mut links, mut waiting) = (Vec::new(), Vec::new(), VecDeque::from([top.to_owned()]));
    let mut searched = 0;
    while let Some(folder) = waiting.pop_front() {
        searched += 1;
        if searched > MAX_SEARCHED_FOLDERS {
            return Err(bad(
                top,
                &format!("it holds over {MAX_SEARCHED_FOLDERS} folders: name the one with the skills"),
            ));
        }
        let is_link = folder != top && folder.is_symlink();
        if is_skill(&folder) {
            if is_link || folder.join(SKILL_FILE).is_symlink() { &mut links } else { &mut found }.push(folder);
        } else if !is_link && !folder.ends_with("node_modules") {
            match entries(&folder) {
                Ok(entries) => waiting.extend(entries.into_iter().filter(|path| path.is_dir())),
                Err(error) if folder == top => return Err(error),
                Err(error) => notes.push(format!("a folder is not searched for skills: {error}")),
            }
        }
    }
    let (links, broken): (Vec<_>, Vec<_>) = links.into_iter().partition(|link| link.join(SKILL_FILE).exists());
    notes.extend(broken.first().map(|first| {
        format!(
            "{SKILL_FILE} is a link to nothing in {}, such as {}",
            text::count(broken.len(), "folder"),
            first.display()
        )
    }));
    let real = |folder: &PathBuf| folder.join(SKILL_FILE).canonicalize().unwrap_or_else(|_| folder.clone());
    let mut known: HashSet<PathBuf> = found.iter().map(real).collect();
    found.extend(links.into_iter().filter(|link| known.insert(real(link))));
    Ok(found)
}

/// A distinct name for each skill, given its folder's relative path and name. Where names meet, each gets the names of
/// those of its parents that the others lack: `sales/skills/report` and `legal/skills/report` are `sales-report` and
/// `legal-report`.
pub(super) fn distinct_names(skills: &[(&Path, &str)]) -> Vec<String> {
    let mut namesakes = BTreeMap::<String, Vec<&Path>>::new();
    skills.iter().for_each(|(path, name)| namesakes.entry(name.to_lowercase()).or_default().push(path));
    let is_alone = |name: &str| namesakes.get(&name.to_lowercase()).is_some_and(|all| all.len() == 1);
    let mut taken: HashSet<String> = namesakes.keys().filter(|name| is_alone(name)).cloned().collect();
    let name = |(path, name): &(&Path, &str)| {
        if is_alone(name) {
            return name.to_string();
        }
        let others = &namesakes[&name.to_lowercase()];
        let own = parents(path).filter(|parent| !others.iter().all(|other| parents(other).any(|its| its == *parent)));
        let stem = own.chain([name.to_string()]).collect::<Vec<_>>().join("-");
        let numbered = (2..).map(|number| format!("{stem}-{number}"));
        [stem.clone()].into_iter().chain(numbered).find(|name| taken.insert(name.to_lowercase())).unwrap_or(stem)
    };
    skills.iter().map(name).collect()
}

/// The names of a folder's parents, as plain words.
fn parents(folder: &Path) -> impl Iterator<Item = String> {
    let word = |name: &std::ffi::OsStr| {
        let name = name.to_string_lossy().replace(|c: char| !c.is_alphanumeric(), "-");
        name.trim_matches('-').chars().take(32).collect::<String>()
    };
    folder.parent().into_iter().flatten().map(word).filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(paths: &[&str]) -> Vec<String> {
        let named = paths.iter().map(|path| (Path::new(path), path.rsplit('/').next().unwrap()));
        distinct_names(&named.collect::<Vec<_>>())
    }

    #[test]
    fn namesakes_are_told_apart_by_the_parents_that_differ() {
        assert_eq!(
            names(&["/r/sales/skills/report", "/r/legal/skills/Report", "/r/pdf"]),
            ["sales-report", "legal-Report", "pdf"]
        );
        assert_eq!(names(&["r/skills/pdf", "r/.claude/skills/pdf"]), ["pdf", "claude-pdf"]);
    }

    #[test]
    fn a_made_name_never_takes_that_of_another_skill() {
        assert_eq!(names(&["a/x", "b/x", "a-x"]), ["a-x-2", "b-x", "a-x"]);
        assert_eq!(names(&["a/b/x", "b/a/x"]), ["x", "x-2"]);
    }
}
