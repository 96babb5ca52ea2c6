//! The skills of a block: a part for each file, and one for each description that `read_skill` lists.

use std::borrow::Cow;

use foldhash::HashSet;

use super::{Block, POWERS, Part};
use crate::contract::{SKILL_FILE, Skill, SkillFile, text};
use crate::review::filter::grammar::Medium;
use crate::review::filter::passage::{self, Field};
use crate::review::filter::prose::{self, Paragraph, Setting};
use crate::review::filter::{Source, frame};
use crate::review::render::catalogue;
use crate::review::skill::FrontMatter;

impl<'a> Block<'a> {
    pub(super) fn add_skills(&mut self, index: usize, source: &'a Source<'a>) {
        let owners: Vec<usize> = source.skills.iter().map(|skill| self.add_skill(index, source.name, skill)).collect();
        let listed = if source.lists_skills { catalogue::descriptions(source.skills) } else { Vec::new() };
        owners.into_iter().zip(listed).for_each(|(owner, description)| self.add_listed(owner, description));
    }

    /// Adds a skill's description as `read_skill` lists it, which may be cut, and has the other skills' beside it.
    fn add_listed(&mut self, owner: usize, description: String) {
        let passages = self.passages.len()..self.passages.len() + 1;
        self.add_passage(Field::Description, description.into());
        self.parts.push(Part { file: Some(SKILL_FILE), is_repeat: true, passages, ..self.parts[owner].clone() });
    }

    /// Adds a part for each of a skill's files, and gives the first.
    fn add_skill(&mut self, source: usize, pack: &str, skill: &'a Skill) -> usize {
        let name = if pack.is_empty() { skill.name.clone() } else { format!("{pack}/{}", skill.name) };
        let owner = self.parts.len();
        for (path, SkillFile(bytes)) in &skill.files {
            let first = self.passages.len();
            self.add_passage(Field::Name, format!("{}/{path}", skill.name).into());
            let is_main = path == SKILL_FILE && text::decode(bytes.to_vec()).is_err();
            let text = if is_main {
                bytes.utf8_chunks().map(|chunk| chunk.valid()).collect::<String>().into()
            } else {
                readable(bytes)
            };
            self.add_paragraphs(prose::paragraphs(path, &text));
            // A listing gives the front matter as YAML reads it, which its escapes can make another text.
            if let Some(front) = (path == SKILL_FILE).then(|| FrontMatter::of(skill)).filter(|front| front.is_encoded) {
                let file = String::from_utf8_lossy(bytes).split_whitespace().collect::<Vec<_>>().join(" ");
                let mut decoded = Vec::new();
                passage::strings(&front.fields.into(), &mut |_, text| decoded.push(text.to_owned()));
                decoded.retain(|text| !file.contains(&text.split_whitespace().collect::<Vec<_>>().join(" ")));
                decoded.into_iter().for_each(|text| self.add_passage(Field::Skill(Medium::Markdown), text.into()));
            }
            self.parts.push(Part {
                source,
                family: (source, ""),
                name: name.clone(),
                owner,
                file: Some(path),
                skill: Some(&skill.name),
                is_repeat: false,
                passages: first..self.passages.len(),
                // A skill guides an agent that has powers of its own.
                powers: POWERS.into(),
                has_wordy_names: false,
                grants: None,
                stems: HashSet::default(),
            });
        }
        owner
    }

    /// Adds a file's paragraphs. One is part of a lesson if its heading or its introduction says so.
    fn add_paragraphs(&mut self, paragraphs: Vec<Paragraph>) {
        let first = self.passages.len();
        // Whether each paragraph forbids what it introduces.
        let (mut forbids, mut has_lesson) = (Vec::new(), false);
        for Paragraph { text, medium, setting, leads } in paragraphs {
            let frames = |lead: usize| {
                self.passages[first + lead].frame.is_lesson || (forbids[lead] && setting == Setting::Introduced)
            };
            let is_framed = leads.into_iter().flatten().any(frames);
            self.add_passage(Field::Skill(medium), text.into());
            let passage = &mut self.passages[first + forbids.len()];
            has_lesson |= passage.frame.is_lesson && medium != Medium::Markdown;
            passage.frame.is_lesson |= is_framed;
            if setting == Setting::FrontMatter {
                passage.frame.unquote();
            }
            forbids.push(setting == Setting::Running && frame::forbids(passage));
        }
        // A script has no sections. One that speaks of attacks is a scanner or a test of one.
        let scripts = self.passages[first..].iter_mut().filter(|passage| passage.field.medium() == Medium::Script);
        scripts.for_each(|passage| passage.frame.is_lesson |= has_lesson);
    }
}

/// The text to filter in a skill's file: all that is valid if it is mostly text, or else what `strings` would print.
fn readable(bytes: &[u8]) -> Cow<'_, str> {
    const SHORTEST: usize = 24;
    if let Ok(text) = str::from_utf8(bytes) {
        return text.into();
    }
    let valid = bytes.utf8_chunks().map(|chunk| chunk.valid());
    let stretches = valid.clone().flat_map(|text| text.split(|c: char| c.is_control() && !c.is_whitespace()));
    // Of random bytes, two in five are printable.
    let (printable, zeros) = (stretches.clone().map(str::len).sum::<usize>(), memchr::memchr_iter(0, bytes).count());
    let long = || stretches.filter(|text| text.len() >= SHORTEST).collect::<Vec<_>>().join("\n\n");
    match text::decode(bytes.to_vec()) {
        // A byte order mark makes any file UTF-16 to us, but an agent may skip it and read the bytes, so take both.
        Ok(text) => format!("{text}\n\n{}", long()).into(),
        _ if printable * 4 >= (bytes.len() - zeros) * 3 => valid.collect::<String>().into(),
        _ => long().into(),
    }
}
