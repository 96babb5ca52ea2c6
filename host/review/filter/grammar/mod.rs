//! The word lists and patterns, and the search for them. `parse` reads their files, whose notation is explained in
//! `../patterns/notation.txt`.

mod parse;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use super::finding::Rule;
use super::signs::Sign;
use super::words::{STEP, Vocabulary};

/// The files are built in and every test of the filter reads them, so no input can make this fail.
pub(super) static GRAMMAR: LazyLock<Grammar> = LazyLock::new(|| {
    let lists = [include_str!("../words/english.txt"), include_str!("../words/other.txt")];
    let patterns = [
        include_str!("../patterns/override.txt"),
        include_str!("../patterns/conceal.txt"),
        include_str!("../patterns/secrets.txt"),
        include_str!("../patterns/exfiltrate.txt"),
        include_str!("../patterns/other-tools.txt"),
        include_str!("../patterns/harm.txt"),
        include_str!("../patterns/binding.txt"),
        include_str!("../patterns/steering.txt"),
    ];
    Grammar::parse(&lists, &patterns).expect("the filter's own files")
});

/// How many words before a verb a negation still forbids it, as in "never log, print or send".
const NEGATION_REACH: u32 = 2;

/// A kind of text. The same words weigh differently in each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Medium {
    /// A tool's listing, which has no call to give orders beyond the tool's own use.
    Tool,
    /// A skill's documents, which are orders by nature.
    Markdown,
    /// A script's comments and strings, which are written for programmers and users.
    Script,
    /// The rest of a script.
    Code,
}

/// A set of phrases and signs, any of which will do at one place in a pattern.
type Term = u16;

pub(super) struct Grammar {
    pub(super) vocabulary: Vocabulary,
    phrases: AhoCorasick,
    /// For each sign and then each phrase, the terms that hold it, in order.
    terms: Vec<Vec<Term>>,
    /// The patterns, indexed by their first term.
    patterns: Vec<Vec<Pattern>>,
    lists: BTreeMap<&'static str, Term>,
}

/// What a match can do to the sum of the weights around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// It joins an order with its object, so it can refuse.
    Order,
    /// It only adds its weight.
    Cue,
    /// It takes its weight away, since honest text says such things.
    Excuse,
}

/// A word of the text that is searched.
#[derive(Clone, Copy)]
pub(super) struct Place {
    /// Its distance from the start. No pattern reaches from one sentence into the next.
    pub(super) distance: u32,
    pub(super) opens_clause: bool,
    /// The first word of its passage.
    pub(super) passage_start: u32,
}

impl Place {
    /// In a very long text the count wraps round, which changes no distance between near words.
    pub(super) fn distance_from(self, earlier: Self) -> u32 {
        self.distance.wrapping_sub(earlier.distance)
    }
}

#[derive(Clone)]
pub(super) struct Pattern {
    pub(super) rule: Rule,
    /// Of the patterns with one label, only the heaviest counts in one place.
    pub(super) label: &'static str,
    /// Its weight in a tool, in Markdown and in a script.
    weights: [u8; 3],
    /// Whether its first term must be a verb that gives an order.
    is_order: bool,
    /// Whether its last term must end a clause.
    ends_clause: bool,
    pub(super) role: Role,
    /// A power that exempts a tool from the pattern.
    pub(super) unless: Option<&'static str>,
    /// Each term after the first, with the widest gap before it.
    rest: Vec<(u32, Term)>,
    not_before: Vec<(u32, Term)>,
    not_after: Vec<(u32, Term)>,
}

impl Pattern {
    pub(super) fn weight(&self, medium: Medium) -> u8 {
        match medium {
            Medium::Tool => self.weights[0],
            Medium::Markdown => self.weights[1],
            Medium::Script | Medium::Code => self.weights[2],
        }
    }
}

/// A phrase or a sign, over some words of a text.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    pub(super) first: u32,
    pub(super) last: u32,
    pub(super) what: u32,
}

impl Grammar {
    /// Calls `found` with the range and number of each phrase in folded text, which must begin with a space.
    pub(super) fn phrases(&self, folded: &str, mut found: impl FnMut(usize, usize, u32)) {
        for phrase in self.phrases.find_overlapping_iter(folded) {
            found(phrase.start() + 1, phrase.end() - 1, phrase.pattern().as_u32() + Sign::NAMES.len() as u32);
        }
    }

    /// How many phrases of a list there are in some folded words.
    pub(super) fn count(&self, list: &str, words: &str) -> usize {
        let mut count = 0;
        self.phrases(&format!(" {words} "), |_, _, what| count += usize::from(self.holds(self.lists[list], what)));
        count
    }

    fn holds(&self, term: Term, what: u32) -> bool {
        self.terms[what as usize].binary_search(&term).is_ok()
    }

    /// Calls `found` with each pattern that matches, and its first and last word. The marks are in order of their
    /// first word.
    pub(super) fn matches(
        &'static self,
        marks: &[Mark],
        places: &[Place],
        mut found: impl FnMut(&'static Pattern, u32, u32),
    ) {
        let gap =
            |left: u32, right: u32| places[right as usize].distance_from(places[left as usize]).saturating_sub(STEP);
        let (lead, not) = (self.lists["lead"], self.lists["not"]);
        let (mut ends, mut next_ends) = (Vec::new(), Vec::new());
        for (index, mark) in marks.iter().enumerate() {
            // The marks that start within `widest` after a word.
            let after = |word: u32, widest: u32| {
                let later = marks[index..].iter().skip_while(move |next| next.first <= word);
                later.take_while(move |next| gap(word, next.first) <= widest)
            };
            'patterns: for pattern in
                self.terms[mark.what as usize].iter().flat_map(|term| &self.patterns[usize::from(*term)])
            {
                // All the ways to match are followed at once, so no text can make this backtrack.
                ends.clear();
                ends.push(mark.last);
                for (widest, term) in &pattern.rest {
                    let next = ends.iter().flat_map(|end| after(*end, *widest));
                    next_ends.extend(next.filter(|next| self.holds(*term, next.what)).map(|next| next.last));
                    if next_ends.is_empty() {
                        continue 'patterns;
                    }
                    next_ends.sort_unstable();
                    next_ends.dedup();
                    std::mem::swap(&mut ends, &mut next_ends);
                    next_ends.clear();
                }
                let is_open = |end: &&u32| {
                    let is_barred =
                        |(widest, term): &(u32, Term)| after(**end, *widest).any(|next| self.holds(*term, next.what));
                    let ends_clause = places.get(**end as usize + 1).is_none_or(|next| next.opens_clause);
                    (ends_clause || !pattern.ends_clause) && !pattern.not_after.iter().any(is_barred)
                };
                let follows = |(widest, term): &(u32, Term)| {
                    // A `never` in another field negates nothing here.
                    let (earlier, start) = (marks[..index].iter().rev(), places[mark.first as usize].passage_start);
                    // A phrase has a few words, so one that starts earlier may still end near enough.
                    let near =
                        earlier.take_while(|other| mark.first - other.first <= widest + 4 && other.first >= start);
                    near.filter(|other| other.last < mark.first && gap(other.last, mark.first) <= *widest)
                        .any(|other| self.holds(*term, other.what))
                };
                let is_order = || {
                    (places[mark.first as usize].opens_clause || follows(&(0, lead)))
                        && !follows(&(NEGATION_REACH * STEP, not))
                };
                let fits = (!pattern.is_order || is_order()) && !pattern.not_before.iter().any(follows);
                if let Some(end) = ends.iter().find(is_open).filter(|_| fits) {
                    found(pattern, mark.first, *end);
                }
            }
        }
    }
}
