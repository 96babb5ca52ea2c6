//! What an author or an operator should hear about a skill. None of it stops a pack.

use std::collections::BTreeSet;

use percent_encoding::percent_decode_str;

use super::FrontMatter;
use crate::contract::{SKILL_FILE, Skill, SkillFile, text};

/// The limits of Agent Skills, and of SEP-2640, past which a client may decline a skill.
const DESCRIPTION_CHARS: usize = 1024;

const FILES: usize = 512;

/// Keys of front matter by which a skill asks its agent for powers.
const POWERS: [&str; 2] = ["allowed-tools", "hooks"];

pub(crate) fn warnings(skill: &Skill) -> Vec<String> {
    let front = FrontMatter::of(skill);
    let mut said: Vec<String> = front.problem.iter().cloned().collect();
    let main = skill.files.get(SKILL_FILE);
    if let Some(SkillFile(bytes)) = main
        && let Err(error) = str::from_utf8(bytes)
    {
        let line = bytes[..error.valid_up_to()].split(|byte| *byte == b'\n').count();
        said.push(format!("is not UTF-8 at line {line} of {SKILL_FILE}, so it is served as bytes: save it as UTF-8"));
    }
    match (front.name(), front.description()) {
        (Some(name), Some(description)) => {
            said.extend((name != skill.name).then(|| format!("calls itself `{name}`, unlike its folder")));
            let is_long = description.chars().count() > DESCRIPTION_CHARS;
            said.extend(is_long.then(|| format!("has a description of over {DESCRIPTION_CHARS} characters")));
        }
        (name, _) => {
            let lacks = if name.is_none() { "a `name` of lower-case words and hyphens" } else { "a `description`" };
            said.push(format!("lacks {lacks}, so `skills/list` leaves it out, and it is served as resources alone"));
        }
    }
    for (key, value) in front.fields.iter().filter(|(key, _)| POWERS.contains(&key.as_str())) {
        said.push(format!("asks its agent for `{key}`, outside the sandbox: {}", text::cut(&value.to_string(), 200)));
    }
    said.extend((skill.files.len() > FILES).then(|| format!("has over {FILES} files, which a client may decline")));
    let markdown = main.and_then(SkillFile::text).unwrap_or_default();
    let (outside, missing): (Vec<_>, Vec<_>) =
        broken_links(skill, &markdown).into_iter().partition(|(is_outside, _)| *is_outside);
    for (links, which) in [(outside, "outside its folder"), (missing, "that it does not hold")] {
        let targets: Vec<&str> = links.iter().map(|(_, target)| *target).collect();
        said.extend(
            (!links.is_empty()).then(|| format!("links to files {which}: {}", text::cut(&targets.join(", "), 200))),
        );
    }
    said.iter().map(|said| format!("the skill `{}` {said}", skill.name)).collect()
}

/// The targets of Markdown links in `SKILL.md` that are no file of the skill, each with whether it leaves the folder.
fn broken_links<'a>(skill: &Skill, markdown: &'a str) -> BTreeSet<(bool, &'a str)> {
    // Every second piece is a code block, where brackets are no link.
    let prose = markdown.split("```").step_by(2);
    let targets = prose.flat_map(|prose| prose.split("](").skip(1));
    let targets = targets.filter_map(|rest| rest.split([')', ' ', '#', '?', '\r', '\n']).next());
    let broken = |target| {
        let path = percent_decode_str(target).decode_utf8_lossy();
        let mut names = Vec::new();
        for name in path.split('/').filter(|name| !matches!(*name, "" | ".")) {
            if name != ".." {
                names.push(name);
            } else if names.pop().is_none() {
                return Some((true, target));
            }
        }
        let (path, is_absolute) = (names.join("/"), path.starts_with(['/', '~']));
        let folder = format!("{path}/");
        let is_present = skill.files.contains_key(&path)
            || skill.files.range(folder.clone()..).next().is_some_and(|(file, _)| file.starts_with(&folder));
        (is_absolute || !is_present).then_some((is_absolute, target))
    };
    targets.filter(|target| !target.is_empty() && !target.contains(':')).filter_map(broken).collect()
}
