//! Two versions as plain texts, for a person to compare line by line.

use std::collections::BTreeMap;
use std::time::Duration;

use similar::TextDiff;

use super::{ToolVersion, Version, side_by_side};
use crate::contract::text;
use crate::review::grants;

/// After this long on one text, its diff is still right but may be longer than it need be.
const EFFORT: Duration = Duration::from_millis(20);

/// A tool, or a file of a skill. A side that lacks it is empty.
pub(crate) struct Changed {
    pub(crate) name: String,
    old: String,
    new: String,
}

impl Changed {
    pub(crate) fn diff(&self) -> TextDiff<'_, '_, str> {
        TextDiff::configure().timeout(EFFORT).diff_lines(&self.old, &self.new)
    }

    pub(crate) fn patch(&self) -> String {
        let name = text::one_line(&self.name);
        text::printable(&self.diff().unified_diff().header(&name, &name).to_string()).into_owned()
    }
}

pub(crate) fn changed(old: &Version, new: &Version) -> Vec<Changed> {
    let [old, new] = [old, new].map(texts);
    let pairs = side_by_side(&old, &new).filter(|(_, old, new)| old != new);
    let side = |text: Option<&String>| text.cloned().unwrap_or_default();
    pairs.map(|((_, name), old, new)| Changed { name: name.clone(), old: side(old), new: side(new) }).collect()
}

/// Each tool and skill file as text. The key's flag sorts tools before skills.
fn texts(version: &Version) -> BTreeMap<(bool, String), String> {
    let name = |tool: &ToolVersion| tool.listing["name"].as_str().unwrap_or_default().to_owned();
    let files = version.skills.iter().flat_map(|skill| {
        skill.files.iter().map(|(path, file)| {
            let text = file.text().unwrap_or_else(|| String::from_utf8_lossy(&file.0));
            ((true, format!("{}/{path}", skill.name)), text.into())
        })
    });
    version.tools.iter().map(|tool| ((false, name(tool)), describe(tool))).chain(files).collect()
}

/// A tool in its author's own words.
fn describe(tool: &ToolVersion) -> String {
    let class = tool.class.map(|class| format!("class: {class}\n"));
    let grants = tool.grants.iter().flat_map(grants::phrases).map(|phrase| format!("grant: {phrase}\n"));
    let members = tool.listing.as_object().into_iter().flatten().filter(|(key, _)| *key != "name");
    let members = members.map(|(key, value)| match value.as_str() {
        // Indented, so that no line of it can pass for a grant.
        Some(text) => format!("{key}: {}\n", text.replace('\n', "\n  ")),
        None => format!("{key}: {value:#}\n"),
    });
    class.into_iter().chain(grants).chain(members).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::contract::{Skill, SkillFile};

    #[test]
    fn a_skill_in_another_encoding_is_compared_by_its_words() {
        let [old, new] = ["\u{feff}Keep it.\n", "\u{feff}Delete it.\n"].map(|text| {
            let file = SkillFile(text.encode_utf16().flat_map(u16::to_le_bytes).collect());
            let skill = Skill { name: "sort".into(), files: [("SKILL.md".into(), file)].into() };
            Version { skills: vec![skill], ..Default::default() }
        });
        let patch = changed(&old, &new)[0].patch();
        assert!(patch.ends_with("-Keep it.\n+Delete it.\n"), "{patch}");
    }
}
