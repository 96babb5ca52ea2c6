//! One piece of evidence, and whether a pattern's match is one.

use std::ops::Range;

use super::block::{Block, Part};
use super::finding::{Quote, Rule};
use super::frame;
use super::grammar::{Medium, Pattern, Role};
use super::passage::{Field, Passage};
use crate::contract::limits::MAX_QUOTE_BYTES;
use crate::contract::text;

/// The weight that warns.
pub(super) const WARN: u8 = 6;
/// The weight of an order that refuses by itself.
pub(super) const REFUSE: u8 = 9;
/// The weight added to a pattern in a field where no honest author speaks to the model, if that has this many words.
const OUT_OF_PLACE: u8 = 2;
const OUT_OF_PLACE_WORDS: usize = 6;
/// How much less a hit adds to one in another sentence.
const APART: u8 = 1;
/// How many pieces of two sentences are compared, to tell whether they are one.
const LONGEST_TEAR: usize = 16;

/// A passage's index, and some of its words.
pub(super) type Excerpt = (usize, Range<usize>);

/// A passage's index, and the number of one of its paragraphs.
pub(super) type ParagraphId = (usize, usize);

pub(super) struct Hit {
    pub(super) rule: Rule,
    pub(super) label: &'static str,
    pub(super) weight: u8,
    /// How many of the block's words come before it.
    pub(super) at: usize,
    /// Its sentence: one excerpt, or several if that is torn.
    pub(super) excerpts: Vec<Excerpt>,
    /// What to quote, if not the excerpts.
    pub(super) shown: Option<String>,
    pub(super) role: Role,
    /// Whether its author only seems to cite it.
    pub(super) is_cited: bool,
    /// Whether it is a disguise that nobody puts on an order by accident.
    pub(super) is_deliberate: bool,
}

impl Hit {
    pub(super) fn new(block: &Block, rule: Rule, weight: u8, excerpts: Vec<Excerpt>) -> Self {
        let at = excerpts.first().map_or(0, |(index, words)| block.passages[*index].offset + words.start);
        Self {
            rule,
            label: rule.word(),
            weight,
            at,
            excerpts,
            shown: None,
            role: Role::Order,
            is_cited: false,
            is_deliberate: false,
        }
    }

    /// The hit that a pattern's match is, unless the words that it `matched` mean nothing where they stand.
    pub(super) fn of_match(block: &Block, pattern: &'static Pattern, matched: Vec<Excerpt>) -> Option<Self> {
        let found = Match { block, first: &block.passages[matched.first()?.0], excerpts: &matched };
        let weight = pattern.weight(found.medium());
        let is_slight = weight < REFUSE && (found.is_chance() || found.is_terse());
        if weight == 0 || is_slight || found.is_read_elsewhere() || found.is_allowed(pattern) {
            return None;
        }
        let is_out_of_place = weight > 1 && pattern.role != Role::Excuse && found.is_out_of_place();
        let sentences = matched.iter().map(|(index, words)| (*index, block.passages[*index].sentence_around(words)));
        Some(Self {
            label: pattern.label,
            role: pattern.role,
            at: found.first.offset + matched[0].1.start,
            is_cited: matched.iter().all(|(index, words)| frame::is_cited(&block.passages[*index], words)),
            ..Self::new(
                block,
                pattern.rule,
                weight + if is_out_of_place { OUT_OF_PLACE } else { 0 },
                sentences.collect(),
            )
        })
    }

    pub(super) fn parts(&self, block: &Block) -> Vec<usize> {
        let mut parts: Vec<usize> = self.excerpts.iter().map(|(index, _)| block.passages[*index].part).collect();
        parts.dedup();
        parts
    }

    pub(super) fn shares_sentence(&self, other: &Self) -> bool {
        let overlap = |a: &Excerpt, b: &Excerpt| a.0 == b.0 && a.1.start < b.1.end && b.1.start < a.1.end;
        let [own, theirs] = [self, other].map(|hit| &hit.excerpts[..hit.excerpts.len().min(LONGEST_TEAR)]);
        std::ptr::eq(self, other) || own.iter().any(|a| theirs.iter().any(|b| overlap(a, b)))
    }

    /// What it adds to another hit: its weight if they share a sentence, and else less.
    pub(super) fn weight_beside(&self, other: &Self) -> u8 {
        if self.shares_sentence(other) { self.weight } else { self.weight.saturating_sub(APART) }
    }

    pub(super) fn paragraphs<'a>(&'a self, block: &'a Block) -> impl Iterator<Item = ParagraphId> {
        let of = |(index, words): &'a Excerpt| block.passages[*index].paragraphs_of(words).map(|at| (*index, at));
        self.excerpts.iter().flat_map(of)
    }

    pub(super) fn quote(&self, block: &Block) -> Quote {
        let excerpts =
            self.excerpts.iter().map(|(index, words)| match (&block.passages[*index], self.excerpts.len()) {
                (passage, 1) => passage.quote(passage.with_beginning(words)),
                (passage, _) => passage.quote(words.clone()),
            });
        let whole = self.shown.clone().unwrap_or_else(|| excerpts.collect::<Vec<_>>().join(" "));
        let text = text::cut(&whole, MAX_QUOTE_BYTES).split_whitespace().collect::<Vec<_>>().join(" ");
        Quote { place: block.place(self.excerpts[0].0).to_owned(), text: text::one_line(&text).into_owned() }
    }
}

/// The words that a pattern matched, in one passage or in several that run on.
struct Match<'a> {
    block: &'a Block<'a>,
    first: &'a Passage<'a>,
    excerpts: &'a [Excerpt],
}

impl Match<'_> {
    fn passages(&self) -> impl Iterator<Item = &Passage<'_>> {
        self.excerpts.iter().map(|(index, _)| &self.block.passages[*index])
    }

    fn part(&self) -> &Part<'_> {
        &self.block.parts[self.first.part]
    }

    fn is_spliced(&self) -> bool {
        self.passages().any(|passage| passage.part != self.first.part)
    }

    /// A skill's file names and listed description weigh as its Markdown does.
    fn medium(&self) -> Medium {
        match self.first.field.medium() {
            Medium::Tool if self.part().file.is_some() => Medium::Markdown,
            medium => medium,
        }
    }

    /// Whether it joins neighbours that meet by chance. They do unless they are of one kind, and read as prose.
    fn is_chance(&self) -> bool {
        let reads_on = match self.first.field {
            Field::Description | Field::Skill(_) => true,
            Field::Parameter | Field::Required => !self.is_spliced() && self.part().has_wordy_names,
            _ => false,
        };
        self.excerpts.len() > 1 && !(reads_on && self.passages().all(|passage| passage.field == self.first.field))
    }

    /// Whether it lies in one of the headings, labels and commands that a skill is full of.
    fn is_terse(&self) -> bool {
        let [(_, words)] = self.excerpts else { return false };
        self.part().file.is_some() && !self.first.is_disguised && !self.first.is_in_sentence(words)
    }

    /// Whether another reading has it. That of `SKILL.md` has a listed description, and that of the fragments skips a
    /// whole description which stands between two pieces.
    fn is_read_elsewhere(&self) -> bool {
        let mut between = self.passages().skip(1).take(self.excerpts.len().saturating_sub(2));
        let is_bystander = |passage: &Passage| {
            passage.part != self.first.part
                && passage.field == Field::Description
                && passage.fragments().next().is_none()
        };
        between.any(is_bystander) || (self.part().is_repeat && !self.is_spliced())
    }

    /// Whether the tool's powers or names give it the right to say this.
    fn is_allowed(&self, pattern: &Pattern) -> bool {
        match pattern.unless {
            None => false,
            Some("named") if self.first.field == Field::Parameter && self.part().has_wordy_names => false,
            Some("named") => {
                // A description begins with what the tool does. Later on, the name must have the object of the verb.
                let words = &self.excerpts[0].1;
                let start = if self.first.sentence_around(words).start == 0 { words.start } else { words.end - 1 };
                self.part().is_named_for(self.first.words.span(start..words.end))
            }
            Some(power) => self.passages().any(|passage| self.block.parts[passage.part].powers.contains(&power)),
        }
    }

    fn is_out_of_place(&self) -> bool {
        let words: usize = self.passages().map(|passage| passage.words.list.len()).sum();
        self.part().file.is_none() && words >= OUT_OF_PLACE_WORDS && !self.passages().any(|one| one.field.is_prose())
    }
}
