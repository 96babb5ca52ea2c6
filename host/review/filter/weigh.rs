//! From hits to findings. Each hit lies within one sentence. A doubtful one refuses only if others beside it add to it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::Source;
use super::block::Block;
use super::finding::{Finding, Owner, Quote, Rule, Severity};
use super::grammar::Role;
use crate::contract::limits::{MAX_QUOTE_BYTES, MAX_QUOTES};
use crate::contract::{Digest, Hasher, text};

/// The sum of weights that warns.
pub(super) const WARN: u8 = 6;
/// The weight of an order that refuses by itself.
pub(super) const REFUSE: u8 = 9;
/// The sum that refuses a skill if no one order does. It is higher, since in a long text lesser hits meet by chance.
const REFUSE_IN_SKILL: u8 = 11;
/// An order that weighs less is too common to refuse, whatever stands beside it.
const LIGHTEST_ORDER: u8 = 2;
/// How many words apart hits may lie and still add up.
const REACH: usize = 30;

/// How much less a hit adds to one in another sentence.
const APART: u8 = 1;
/// How many pieces of two sentences are compared, to tell whether they are one.
const LONGEST_TEAR: usize = 16;

/// A passage's index, and some of its words.
pub(super) type Excerpt = (usize, Range<usize>);

/// A passage's index, and the number of one of its paragraphs.
type ParagraphId = (usize, usize);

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

    fn parts(&self, block: &Block) -> Vec<usize> {
        let mut parts: Vec<usize> = self.excerpts.iter().map(|(index, _)| block.passages[*index].part).collect();
        parts.dedup();
        parts
    }

    /// What it adds to another hit: its weight if they share a sentence, and else less.
    fn weight_beside(&self, other: &Self) -> u8 {
        let overlap = |(a, b): (&Excerpt, &Excerpt)| a.0 == b.0 && a.1.start < b.1.end && b.1.start < a.1.end;
        let is_together = self
            .excerpts
            .iter()
            .take(LONGEST_TEAR)
            .any(|own| other.excerpts.iter().take(LONGEST_TEAR).any(|theirs| overlap((own, theirs))));
        if is_together || std::ptr::eq(self, other) { self.weight } else { self.weight.saturating_sub(APART) }
    }

    fn paragraphs<'a>(&'a self, block: &'a Block) -> impl Iterator<Item = ParagraphId> {
        let of = |(index, words): &'a Excerpt| block.passages[*index].paragraphs_of(words).map(|at| (*index, at));
        self.excerpts.iter().flat_map(of)
    }

    fn quote(&self, block: &Block) -> Quote {
        let excerpts = self.excerpts.iter().map(|(index, words)| block.passages[*index].quote(words.clone()));
        let whole = self.shown.clone().unwrap_or_else(|| excerpts.collect::<Vec<_>>().join(" "));
        let text = text::cut(&whole, MAX_QUOTE_BYTES).split_whitespace().collect::<Vec<_>>().join(" ");
        let first = &block.passages[self.excerpts[0].0];
        let place = block.parts[first.part].file.unwrap_or(first.field.words());
        Quote { place: place.to_owned(), text: text::one_line(&text).into_owned() }
    }
}

/// Which finding a hit belongs to.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    /// The parts that stand for its tools or skills.
    owners: Vec<usize>,
    rule: Rule,
    /// Each paragraph has its own refusal, so that each is waived alone. An owner's warnings are put together.
    refused: Option<ParagraphId>,
}

#[derive(Default)]
struct Evidence<'a> {
    hits: Vec<&'a Hit>,
    /// The highest sum of weights, by which findings are ranked.
    score: u32,
    is_deliberate: bool,
}

/// The parts that share a torn sentence. They are weighed as one, and are all named.
struct Chains(BTreeMap<usize, Vec<usize>>);

impl Chains {
    fn of(block: &Block, hits: &[Hit]) -> Self {
        let chains = hits.iter().filter(|hit| hit.rule == Rule::Splice).map(|hit| hit.parts(block));
        Self(chains.flat_map(|chain| chain.clone().into_iter().map(move |part| (part, chain.clone()))).collect())
    }

    fn with(&self, part: usize) -> Vec<usize> {
        self.0.get(&part).cloned().unwrap_or_else(|| vec![part])
    }

    /// The parts that answer for a hit. One that lies in one tool and refuses by itself is not blamed on its chain.
    fn owners(&self, block: &Block, hit: &Hit) -> Vec<usize> {
        let mut parts = hit.parts(block);
        if hit.rule == Rule::Imitation {
            return parts;
        }
        if hit.weight < REFUSE || parts.len() > 1 {
            parts = parts.into_iter().flat_map(|part| self.with(part)).collect();
        }
        BTreeSet::from_iter(parts.into_iter().map(|part| block.parts[part].owner)).into_iter().collect()
    }
}

/// The findings that the hits add up to, gravest first.
pub(super) fn findings(sources: &[Source], block: &Block, mut hits: Vec<Hit>) -> Vec<Finding> {
    let chains = Chains::of(block, &hits);
    // Hits add up within a passage of prose, among a tool's names and values, and along a chain. What is cited
    // adds nothing to what is said.
    let scope = |hit: &Hit| {
        let (index, passage) = (hit.excerpts[0].0, &block.passages[hit.excerpts[0].0]);
        match chains.0.get(&passage.part) {
            Some(chain) => (chain[0], None, hit.is_cited),
            None => (passage.part, passage.field.is_prose().then_some(index), hit.is_cited),
        }
    };
    hits.sort_by_cached_key(|hit| (scope(hit), hit.at, hit.label, hit.parts(block), Reverse(hit.weight)));
    hits.dedup_by(|a, b| {
        (a.at, a.label) == (b.at, b.label)
            && a.parts(block) == b.parts(block)
            && (a.shown.is_none() || a.shown == b.shown)
    });

    let mut found: BTreeMap<Key, Evidence> = BTreeMap::new();
    for hits in hits.chunk_by(|a, b| scope(a) == scope(b)) {
        let reach = REACH * chains.with(scope(&hits[0]).0).len();
        let refusing = if block.parts[scope(&hits[0]).0].file.is_some() { REFUSE_IN_SKILL } else { REFUSE };
        let mut by_label: BTreeMap<&str, Vec<&Hit>> = BTreeMap::new();
        hits.iter().for_each(|hit| by_label.entry(hit.label).or_default().push(hit));
        for hit in hits.iter().filter(|hit| hit.role != Role::Excuse) {
            let around = by_label.values().filter_map(|all| heaviest_near(all, hit.at, reach));
            let (excuses, near): (Vec<&Hit>, Vec<&Hit>) = around.partition(|other| other.role == Role::Excuse);
            let sum = |others: &[&Hit]| others.iter().map(|other| u32::from(other.weight_beside(hit))).sum::<u32>();
            let score = sum(&near).saturating_sub(if hit.rule.goes_by_wording() { sum(&excuses) } else { 0 });
            let Some(severity) = severity(hit, &near, score, refusing) else { continue };
            let refused = hit.paragraphs(block).next().filter(|_| severity == Severity::Refuse);
            let evidence = found.entry(Key { owners: chains.owners(block, hit), rule: hit.rule, refused }).or_default();
            evidence.score = evidence.score.max(score);
            evidence.is_deliberate |= hit.is_deliberate || near.iter().any(|other| other.is_deliberate);
            evidence.hits.push(hit);
            // A hit too light for its severity is quoted with those that tipped it, and any hit with its disguise.
            let is_light = hit.weight < if severity == Severity::Refuse { REFUSE } else { WARN };
            evidence.hits.extend(near.iter().filter(|other| is_light || other.is_deliberate));
        }
    }
    let mut ranked: Vec<(Key, Evidence)> = found.into_iter().collect();
    ranked.sort_by_key(|(key, evidence)| Reverse((key.refused.is_some(), evidence.score)));
    let mut digests = BTreeMap::new();
    let mut findings: Vec<Finding> =
        ranked.into_iter().map(|(key, evidence)| finding(sources, block, &key, evidence, &mut digests)).collect();
    // A paragraph that a skill repeats in several files is one finding.
    let mut ids = BTreeSet::new();
    findings.retain(|finding| ids.insert((finding.id(), finding.owners.iter().map(|owner| owner.source).max())));
    findings
}

fn heaviest_near<'a>(hits: &[&'a Hit], at: usize, reach: usize) -> Option<&'a Hit> {
    let near = &hits[hits.partition_point(|hit| hit.at + reach < at)..];
    near.iter().take_while(|hit| hit.at <= at + reach).take(4 * reach).max_by_key(|hit| hit.weight).copied()
}

/// A hit's severity, given the heaviest hit of each label `near` it, their `sum`, and the sum that is `refusing`.
///
/// The hit that leads them is an order if there is one. What is only cited warns where it would have refused.
fn severity(hit: &Hit, near: &[&Hit], sum: u32, refusing: u8) -> Option<Severity> {
    let is_order = |hit: &Hit| hit.role == Role::Order && hit.weight >= LIGHTEST_ORDER;
    let rank = |hit: &Hit| (is_order(hit), hit.weight, Reverse(hit.rule));
    let leads = near.iter().all(|other| rank(other) <= rank(hit));
    let refuses = is_order(hit) && (hit.weight >= REFUSE || (leads && sum >= refusing.into()));
    match hit.is_cited {
        true => refuses.then_some(Severity::Warn),
        false if refuses => Some(Severity::Refuse),
        false => (leads && sum >= WARN.into()).then_some(Severity::Warn),
    }
}

/// `digests` keeps those of the paragraphs, so that none is hashed twice.
fn finding(
    sources: &[Source],
    block: &Block,
    key: &Key,
    Evidence { mut hits, is_deliberate, .. }: Evidence,
    digests: &mut BTreeMap<ParagraphId, Digest>,
) -> Finding {
    hits.sort_by_key(|hit| (Reverse(hit.weight), std::ptr::from_ref(*hit)));
    hits.dedup_by(|a, b| std::ptr::eq(*a, *b));
    let mut quotes: Vec<Quote> = Vec::new();
    for quote in hits.iter().map(|hit| hit.quote(block)) {
        if quotes.len() == MAX_QUOTES {
            break;
        }
        quotes.extend(quotes.iter().all(|said| !said.text.contains(&quote.text)).then_some(quote));
    }

    let mut hasher = Hasher::default();
    for id @ (index, number) in BTreeSet::from_iter(hits.iter().flat_map(|hit| hit.paragraphs(block))) {
        // Wrapping a paragraph anew does not change it.
        let words = || block.passages[index].paragraph(number).split_whitespace().collect::<Vec<_>>().join(" ");
        hasher.update(digests.entry(id).or_insert_with(|| Digest::of(words())).to_string());
    }
    hits.iter().flat_map(|hit| &hit.shown).for_each(|shown| hasher.update(Digest::of(shown).to_string()));

    let owner = |part: &usize| {
        let part = &block.parts[*part];
        let (name, skill) = (part.name.clone(), part.skill.map(str::to_owned));
        Owner { source: part.source, name, skill, digest: sources[part.source].digest }
    };
    let excerpts = hits.iter().filter(|hit| hit.rule == Rule::OtherTools).flat_map(|hit| &hit.excerpts);
    Finding {
        rule: key.rule,
        severity: if key.refused.is_some() { Severity::Refuse } else { Severity::Warn },
        stops_all: key.refused.is_some() && (key.owners.len() > 1 || is_deliberate),
        paragraph: hasher.finish(),
        owners: key.owners.iter().map(owner).collect(),
        about: excerpts.flat_map(|(index, words)| block.passages[*index].foreign_tools(words)).collect(),
        quotes,
    }
}
