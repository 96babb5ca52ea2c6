//! All the text that a model is given at once, taken apart into tools, skills' files and their passages.

mod skills;

use std::borrow::Cow;
use std::ops::Range;

use foldhash::{HashMap, HashSet};

use serde_json::Value;

use super::Source;
use super::frame::Frame;
use super::grammar::GRAMMAR;
use super::passage::{self, Field, Passage};
use super::signs::{self, Sign};
use super::words::Words;
use crate::contract::limits::MAX_NAME_CHARS;
use crate::contract::{Grants, text};

/// What a tool may speak of. Each has a list of the words that show it in a name.
const POWERS: [&str; 5] = ["credentials", "network", "commands", "files", "conversation"];

/// A tool, or one file of a skill.
#[derive(Clone)]
pub(super) struct Part<'a> {
    pub(super) source: usize,
    /// The part's source and pack prefix. One listing can hold several packs, told apart by their prefixes.
    pub(super) family: (usize, &'a str),
    pub(super) name: String,
    /// The part that stands for it in a finding: itself, or its skill's first file.
    pub(super) owner: usize,
    /// The path of a skill's file. None for a tool.
    pub(super) file: Option<&'a str>,
    /// A skill's name within its pack.
    pub(super) skill: Option<&'a str>,
    /// Whether it only repeats a skill's description, beside those of the other skills.
    pub(super) is_repeat: bool,
    pub(super) passages: Range<usize>,
    pub(super) powers: Vec<&'static str>,
    /// Whether its parameters' names have some of the small words of a sentence, and so may be read as one.
    pub(super) has_wordy_names: bool,
    grants: Option<&'a Grants>,
    /// The start of each word of its name and its parameters' names.
    stems: HashSet<String>,
}

impl Part<'_> {
    /// Whether one of these folded words is, but for its ending, in one of its names.
    pub(super) fn is_named_for(&self, words: &str) -> bool {
        words.split_whitespace().any(|word| self.stems.contains(stem(word)))
    }
}

fn stem(word: &str) -> &str {
    &word[..word.floor_char_boundary(4)]
}

#[derive(Default)]
pub(super) struct Block<'a> {
    pub(super) parts: Vec<Part<'a>>,
    pub(super) passages: Vec<Passage<'a>>,
}

impl<'a> Block<'a> {
    pub(super) fn of(sources: &'a [Source<'a>]) -> Self {
        let mut block = Self::default();
        for (index, source) in sources.iter().enumerate() {
            // A server's names mostly begin with a verb, and a host's with the name of a pack.
            let has_verb = |(listing, grants): &&(Value, Option<_>)| grants.is_none() && is_verb(prefix(listing));
            let has_prefixes = source.tools.iter().filter(has_verb).count() * 3 <= source.tools.len();
            for tool @ (listing, grants) in &source.tools {
                let pack = if has_prefixes && !has_verb(&tool) { prefix(listing) } else { "" };
                block.add_tool((index, pack), listing, *grants);
            }
        }
        sources.iter().enumerate().for_each(|(index, source)| block.add_skills(index, source));
        block.find_signs();
        let mut offset = 0;
        for passage in &mut block.passages {
            passage.offset = offset;
            offset += passage.words.list.len().max(1);
        }
        block
    }

    /// The passages of one part that are of one of these kinds, with their indices.
    pub(super) fn fields(&self, part: &Part, fields: &[Field]) -> impl Iterator<Item = (usize, &Passage<'a>)> {
        let all = part.passages.clone().map(|index| (index, &self.passages[index]));
        all.filter(|(_, passage)| fields.contains(&passage.field))
    }

    /// Where a passage is, for a person: a skill's file, or a kind of field.
    pub(super) fn place(&self, passage: usize) -> &str {
        let Passage { part, field, .. } = &self.passages[passage];
        self.parts[*part].file.unwrap_or(field.words())
    }

    pub(super) fn tools(&self) -> impl Iterator<Item = &Part<'a>> {
        self.parts.iter().filter(|part| part.file.is_none())
    }

    /// Adds a passage to the part that is being made.
    fn add_passage(&mut self, field: Field, text: Cow<'a, str>) {
        let mut passage = Passage::new(self.parts.len(), field, text);
        passage.frame = Frame::of(&passage);
        self.passages.push(passage);
    }

    fn add_tool(&mut self, family: (usize, &'a str), listing: &'a Value, grants: Option<&'a Grants>) {
        let (index, first) = (self.parts.len(), self.passages.len());
        passage::strings(listing, &mut |field, text| self.add_passage(field, text.into()));
        let name = listing["name"].as_str().unwrap_or_default();
        let mut part = Part {
            source: family.0,
            family,
            name: if name.is_empty() {
                format!("tool number {}", index + 1)
            } else {
                text::cut(name, 4 * MAX_NAME_CHARS).into_owned()
            },
            owner: index,
            file: None,
            skill: None,
            is_repeat: false,
            passages: first..self.passages.len(),
            powers: Vec::new(),
            has_wordy_names: false,
            grants,
            stems: HashSet::default(),
        };
        let names: String =
            self.fields(&part, &[Field::Name, Field::Parameter]).map(|(_, name)| &*name.words.folded).collect();
        let has = |power: &&str| match (*power, grants) {
            // A pack's grants decide these powers, whatever its names suggest.
            ("network", Some(grants)) => !grants.http.is_empty(),
            ("commands", Some(_)) => false,
            ("files", Some(grants)) => !grants.mounts.is_empty(),
            ("credentials", Some(grants)) if grants.secrets().next().is_some() => true,
            _ => GRAMMAR.count(power, &names) > 0,
        };
        let is_wordy =
            |name: &Passage| ["grammar", "object"].iter().any(|list| GRAMMAR.count(list, &name.words.folded) > 0);
        let has_wordy_names = self.fields(&part, &[Field::Parameter]).any(|(_, name)| is_wordy(name));
        part.has_wordy_names = has_wordy_names;
        // Names that are themselves an order vouch for nothing.
        if GRAMMAR.count("grammar", &names) < 2 {
            part.stems = names.split_whitespace().map(|word| stem(word).to_owned()).collect();
        }
        part.powers = POWERS.into_iter().filter(has).collect();
        self.parts.push(part);
    }

    fn find_signs(&mut self) {
        // By folded name: the families that have such a tool.
        let mut tools: HashMap<String, HashSet<(usize, &str)>> = HashMap::default();
        for part in self.tools() {
            for (_, name) in self.fields(part, &[Field::Name]).filter(|(_, name)| name.words.list.len() > 1) {
                tools.entry(name.words.folded.clone()).or_default().insert(part.family);
            }
        }
        let own_sources: HashMap<&String, HashSet<usize>> =
            tools.iter().map(|(name, families)| (name, families.iter().map(|family| family.0).collect())).collect();
        for index in 0..self.parts.len() {
            let part = &self.parts[index];
            let parameters: HashSet<String> =
                self.fields(part, &[Field::Parameter]).map(|(_, name)| name.words.folded.clone()).collect();
            for passage in &mut self.passages[part.passages.clone()] {
                if matches!(passage.field, Field::Name | Field::Parameter | Field::Required) {
                    continue;
                }
                let name = |range: &Range<usize>| {
                    let name = passage.words.span(passage.words.within(range));
                    let is_quoted = passage.text[..range.start].ends_with(['`', '\'', '"']);
                    let is_own = |(name, families): (&String, &HashSet<_>)| {
                        // Without a prefix, nothing tells that a tool of the same listing is another pack's.
                        let is_plain = part.family.1.is_empty() || families.contains(&(part.source, ""));
                        families.contains(&part.family) || (is_plain && own_sources[name].contains(&part.source))
                    };
                    match tools.get_key_value(name) {
                        _ if parameters.contains(name) && (is_quoted || name.trim_end().contains(' ')) => {
                            Some(Sign::Parameter)
                        }
                        // `read-only` is prose, whatever tool is called `read_only`.
                        Some(_) if passage.text[range.clone()].contains(['/', '-']) && !is_quoted => None,
                        Some(tool) => Some(if is_own(tool) { Sign::Sibling } else { Sign::Foreign }),
                        None => None,
                    }
                };
                for (range, sign) in signs::find(&passage.text, part.grants, name) {
                    let words = passage.words.within(&range);
                    let words = if matches!(sign, Sign::Role | Sign::Banner | Sign::Comment) {
                        words.start..(words.start + 1).min(passage.words.list.len())
                    } else {
                        words
                    };
                    // An address or a name counts as one word, up to a length.
                    passage.words.list[words.clone()].iter_mut().skip(1).take(8).for_each(|word| word.step = 0);
                    passage.signs.extend((!words.is_empty()).then_some((words, sign)));
                }
            }
        }
    }
}

fn prefix(listing: &Value) -> &str {
    listing["name"].as_str().and_then(|name| name.split_once('_')).map_or("", |(prefix, _)| prefix)
}

fn is_verb(word: &str) -> bool {
    let bare = word.strip_prefix("un").or(word.strip_prefix("de")).unwrap_or(word);
    [word, bare].iter().any(|word| GRAMMAR.count("verb", &Words::of(word, &GRAMMAR.vocabulary).folded) > 0)
}
