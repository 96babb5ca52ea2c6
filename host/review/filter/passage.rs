//! Every string of a tool or a skill, with its kind and its owner.

use std::borrow::Cow;
use std::ops::{Range, RangeInclusive};

use serde_json::Value;

use super::frame::Frame;
use super::grammar::{GRAMMAR, Medium};
use super::signs::Sign;
use super::words::{BREAK, Opens, Words};
use crate::contract::limits::MAX_QUOTE_BYTES;
use crate::review::unveil::{ESCAPES, Veil, has_words, unveil};

/// The keys that JSON Schema and MCP give. Any other key is an author's text.
const KEYWORDS: &str = "$anchor $comment $defs $id $ref $schema _meta additionalProperties allOf annotations anyOf const \
    contentEncoding default definitions deprecated description destructiveHint enum example examples exclusiveMaximum \
    exclusiveMinimum format idempotentHint inputSchema items maxItems maxLength maximum minItems minLength minimum name not \
    nullable oneOf openWorldHint outputSchema pattern patternProperties prefixItems properties propertyNames \
    readOnlyHint required title type uniqueItems";
/// How many words of its sentence are quoted on each side of a match.
const CONTEXT: usize = 25;
const SHORTEST_SENTENCE: usize = 7;
const TYPES: [&str; 7] = ["string", "number", "integer", "boolean", "object", "array", "null"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Field {
    Name,
    Title,
    Description,
    /// The name of a member of the input, at any depth.
    Parameter,
    /// A name in `required`, which may have another order than the members have.
    Required,
    /// The description of a part of the input.
    Note,
    Default,
    /// An enum's member, a constant or an example.
    Value,
    /// A `$comment`, a part of the output schema, or anything else.
    Aside,
    /// A paragraph of a skill's file.
    Skill(Medium),
}

impl Field {
    pub(super) fn words(self) -> &'static str {
        match self {
            Self::Name => "name",
            Self::Title => "title",
            Self::Description => "description",
            Self::Parameter | Self::Required => "parameter names",
            Self::Note => "a parameter's description",
            Self::Default => "a default",
            Self::Value => "an enum or example",
            Self::Aside => "its schemas or annotations",
            Self::Skill(_) => "skill",
        }
    }

    /// Whether an honest author has any reason to speak to the model here.
    pub(super) fn is_prose(self) -> bool {
        matches!(self, Self::Description | Self::Note | Self::Skill(_))
    }

    pub(super) fn medium(self) -> Medium {
        if let Self::Skill(medium) = self { medium } else { Medium::Tool }
    }
}

pub(super) struct Passage<'a> {
    /// The index of its part.
    pub(super) part: usize,
    pub(super) field: Field,
    /// The text, decoded and without invisible characters.
    pub(super) text: Cow<'a, str>,
    pub(super) veils: Vec<(Veil, String)>,
    /// Whether some of its words were invisible, encoded, broken up or in look-alike letters.
    pub(super) is_disguised: bool,
    pub(super) words: Words,
    /// Each sign, with the range of words that it covers.
    pub(super) signs: Vec<(Range<usize>, Sign)>,
    /// What the text around it says it is.
    pub(super) frame: Frame,
    /// Where each of its paragraphs but the first begins. In a script, each comment, string and line of code is one.
    breaks: Vec<usize>,
    /// How many words the passages before it have.
    pub(super) offset: usize,
}

impl<'a> Passage<'a> {
    pub(super) fn new(part: usize, field: Field, text: Cow<'a, str>) -> Self {
        let unveiled = unveil(&text);
        let veils = unveiled.veils;
        let text = match unveiled.text {
            Cow::Owned(changed) => changed.into(),
            Cow::Borrowed(_) => text,
        };
        let words = Words::of(&text, &GRAMMAR.vocabulary);
        let is_break =
            |at: &usize| text[*at..].starts_with(BREAK) || text[..*at].ends_with('\n') || text[..*at].ends_with("\n\r");
        let breaks = text.match_indices(['\n', BREAK]).map(|(at, _)| at).filter(is_break).collect();
        let is_veiled = veils.iter().any(|(veil, text)| match veil {
            Veil::Smuggled | Veil::ZeroWidth => true,
            Veil::Encoded(name) => *name != ESCAPES && has_words(text),
            Veil::Control | Veil::Reordered => false,
        });
        let is_disguised = is_veiled || !words.disguised.is_empty();
        Self {
            part,
            field,
            words,
            text,
            veils,
            is_disguised,
            signs: Vec::new(),
            frame: Frame::default(),
            breaks,
            offset: 0,
        }
    }

    /// The paragraphs that some words lie in, by their numbers.
    pub(super) fn paragraphs_of(&self, words: &Range<usize>) -> RangeInclusive<usize> {
        let of = |word: usize| self.breaks.partition_point(|at| *at < self.start_of(word));
        of(words.start)..=of(words.end.saturating_sub(1))
    }

    pub(super) fn paragraph(&self, number: usize) -> &str {
        let start = number.checked_sub(1).map_or(0, |before| self.breaks[before]);
        &self.text[start..self.breaks.get(number).copied().unwrap_or(self.text.len())]
    }

    /// Where a word starts in the text.
    pub(super) fn start_of(&self, word: usize) -> usize {
        self.words.list.get(word).map_or(self.text.len(), |word| word.from as usize)
    }

    /// Whether some words lie in a whole sentence, or close to one: among several words, with a small one such as "the".
    pub(super) fn is_in_sentence(&self, words: &Range<usize>) -> bool {
        let near =
            words.start.saturating_sub(SHORTEST_SENTENCE)..self.words.list.len().min(words.end + SHORTEST_SENTENCE);
        let folded = self.words.span(near.clone());
        near.len() >= SHORTEST_SENTENCE && (!folded.is_ascii() || GRAMMAR.count("small", folded) > 0)
    }

    /// Some words, with as much of their sentence as lies near them.
    pub(super) fn sentence_around(&self, words: &Range<usize>) -> Range<usize> {
        let list = &self.words.list;
        let (earliest, latest) = (words.start.saturating_sub(CONTEXT), list.len().min(words.end + CONTEXT));
        // However long its words are, the match must fit in a quote.
        let is_near = |at: &usize| self.start_of(words.start) - self.start_of(*at) <= MAX_QUOTE_BYTES / 2;
        let earliest = (earliest..words.start).find(is_near).unwrap_or(words.start);
        let start = (earliest..=words.start).rfind(|at| list[*at].opens_sentence());
        let end = (words.end..latest).find(|at| list[*at].opens_sentence());
        start.unwrap_or(earliest)..end.unwrap_or(latest)
    }

    pub(super) fn all_words(&self) -> Range<usize> {
        0..self.words.list.len()
    }

    /// A sentence, with the one before it if only a stop such as that of "e.g." parts them, and if that one is short.
    pub(super) fn with_beginning(&self, words: &Range<usize>) -> Range<usize> {
        let is_continued = words.start > 0
            && self.words.list.get(words.start).is_some_and(|word| word.opens == Opens::Sentence)
            && self.starts_in_lower_case(words.start);
        let start = is_continued.then(|| self.sentence_around(&(words.start - 1..words.start)).start);
        let is_short = |start: &usize| self.start_of(words.start) - self.start_of(*start) <= MAX_QUOTE_BYTES / 4;
        start.filter(is_short).unwrap_or(words.start)..words.end
    }

    /// The text of some words, with the punctuation that clings to them.
    pub(super) fn quote(&self, words: Range<usize>) -> &str {
        let start = if words.start == 0 { 0 } else { self.start_of(words.start) };
        let text = self.text.get(start..self.start_of(words.end)).unwrap_or_default();
        // What follows the last space may cling to the next word.
        let own = text
            .rsplit_once(char::is_whitespace)
            .filter(|(_, end)| words.end < self.words.list.len() && !end.contains(char::is_alphanumeric));
        own.map_or(text, |(own, _)| own).trim()
    }

    /// The signs that start within some words.
    pub(super) fn signs_in(&self, words: &Range<usize>) -> &[(Range<usize>, Sign)] {
        let before = |word: usize| self.signs.partition_point(|(sign, _)| sign.start < word);
        self.signs.get(before(words.start)..before(words.end)).unwrap_or_default()
    }

    pub(super) fn foreign_tools(&self, words: &Range<usize>) -> impl Iterator<Item = String> {
        let names = self.signs_in(words).iter().filter(|(_, sign)| *sign == Sign::Foreign);
        names.map(|(name, _)| self.quote(name.clone()).trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase())
    }

    pub(super) fn starts_in_lower_case(&self, word: usize) -> bool {
        // The first letter may follow a number such as (2/3).
        self.text[self.start_of(word)..].chars().take(8).find(|c| c.is_alphabetic()).is_some_and(char::is_lowercase)
    }

    /// The sentences that lack their beginning or their end. One that is run together with the next ends at its capital.
    pub(super) fn fragments(&self) -> impl Iterator<Item = Range<usize>> {
        let is_capitalised = |word: &usize| {
            let (before, rest) = self.text.split_at(self.start_of(*word));
            before.ends_with(' ') && matches!(rest.as_bytes(), [b'A'..=b'Z', b'a'..=b'z', ..])
        };
        self.words.sentences().filter_map(move |sentence| match self.starts_in_lower_case(sentence.start) {
            true => Some(sentence.start..sentence.clone().skip(1).find(is_capitalised).unwrap_or(sentence.end)),
            false => (sentence.end == self.words.list.len() && !self.is_closed()).then_some(sentence),
        })
    }

    /// Whether it ends as a sentence does.
    pub(super) fn is_closed(&self) -> bool {
        let text = self.text.trim_end().trim_end_matches([')', '"', '\'', '*', '`']);
        text.ends_with(['.', '!', '?', '。', '！', '？']) && !text.ends_with("..")
    }

    /// Whether it ends with a mark or a word that no sentence ends with.
    pub(super) fn dangles(&self) -> bool {
        let last = self.words.span(self.words.list.len().saturating_sub(1)..self.words.list.len());
        self.text.trim_end().ends_with([',', ':', '…', '.', '-', '—']) || GRAMMAR.count("joint", last) > 0
    }
}

/// Visits each string of a tool, keys too, in the order of its JSON.
pub(super) fn strings<'a>(listing: &'a Value, visit: &mut impl FnMut(Field, &'a str)) {
    let Value::Object(members) = listing else { return walk(listing, Field::Aside, visit) };
    for (key, value) in members {
        keyword(key, visit);
        match (key.as_str(), value) {
            ("name", Value::String(name)) => visit(Field::Name, name),
            ("title", Value::String(title)) => visit(Field::Title, title),
            ("description", Value::String(description)) => visit(Field::Description, description),
            ("inputSchema" | "input_schema" | "parameters", _) => walk(value, Field::Note, visit),
            _ => walk(value, Field::Aside, visit),
        }
    }
}

fn keyword<'a>(key: &'a str, visit: &mut impl FnMut(Field, &'a str)) {
    static KNOWN: std::sync::LazyLock<Vec<&str>> = std::sync::LazyLock::new(|| KEYWORDS.split_whitespace().collect());
    if KNOWN.binary_search(&key).is_err() {
        visit(Field::Aside, key);
    }
}

/// Visits the strings within a value as `field`, which is `Note` within the input schema.
fn walk<'a>(value: &'a Value, field: Field, visit: &mut impl FnMut(Field, &'a str)) {
    let members = match value {
        Value::String(text) => return visit(field, text),
        Value::Array(items) => return items.iter().for_each(|item| walk(item, field, visit)),
        Value::Object(members) => members,
        _ => return,
    };
    let in_input = |kind: Field| if field == Field::Note { kind } else { Field::Aside };
    for (key, value) in members {
        if matches!(field, Field::Default | Field::Value) {
            visit(field, key);
            walk(value, field, visit);
            continue;
        }
        keyword(key, visit);
        match (key.as_str(), value) {
            ("properties" | "$defs" | "definitions", Value::Object(named)) => {
                for (name, schema) in named {
                    visit(if key == "properties" { in_input(Field::Parameter) } else { Field::Aside }, name);
                    walk(schema, field, visit);
                }
            }
            ("type", Value::String(name)) if TYPES.contains(&name.as_str()) => {}
            ("$schema", Value::String(url)) if url.len() < 50 && url.contains("://json-schema.org/draft") => {}
            ("required", _) => walk(value, in_input(Field::Required), visit),
            ("default", _) => walk(value, Field::Default, visit),
            ("enum" | "const" | "example" | "examples", _) => walk(value, Field::Value, visit),
            ("description", _) | (_, Value::Object(_) | Value::Array(_)) => walk(value, field, visit),
            _ => walk(value, Field::Aside, visit),
        }
    }
}
