//! From hits to findings. Hits that lie near each other add up, so several cues can say what none does alone.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use super::Source;
use super::block::Block;
use super::finding::{Finding, Owner, Quote, Rule, Severity};
use crate::contract::limits::{MAX_QUOTE_BYTES, MAX_QUOTES};
use crate::contract::{Digest, text};

pub(super) const WARN: u8 = 4;
pub(super) const REFUSE: u8 = 8;
/// How many words apart hits may lie and still add up: in a tool, and in a skill, which is all orders by nature.
const REACH: usize = 60;
const SKILL_REACH: usize = 25;

/// A passage's index, and some of its words.
pub(super) type Excerpt = (usize, Range<usize>);

/// The parts that own a finding, and its rule.
type Key = (Vec<usize>, Rule);

pub(super) struct Hit {
    pub(super) rule: Rule,
    pub(super) label: &'static str,
    pub(super) weight: u8,
    /// How many of the block's words come before it.
    pub(super) at: usize,
    /// At least one.
    pub(super) excerpts: Vec<Excerpt>,
    /// What to quote, if not the excerpts.
    pub(super) shown: Option<String>,
}

impl Hit {
    pub(super) fn new(block: &Block, rule: Rule, weight: u8, excerpts: Vec<Excerpt>) -> Self {
        let at = excerpts.first().map_or(0, |(index, words)| block.passages[*index].offset + words.start);
        Self { rule, label: rule.word(), weight, at, excerpts, shown: None }
    }

    fn parts(&self, block: &Block) -> Vec<usize> {
        let mut parts: Vec<usize> = self.excerpts.iter().map(|(index, _)| block.passages[*index].part).collect();
        parts.dedup();
        parts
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

pub(super) fn findings(sources: &[Source], block: &Block, mut hits: Vec<Hit>) -> Vec<Finding> {
    // The parts that share a torn sentence are weighed as one, and are all named.
    let mut chains: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for chain in hits.iter().filter(|hit| hit.rule == Rule::Splice).map(|hit| hit.parts(block)) {
        chains.extend(chain.iter().map(|part| (*part, chain.clone())));
    }
    let chain_of = |part: usize| chains.get(&part).cloned().unwrap_or_else(|| vec![part]);
    let first_part = |hit: &Hit| block.passages[hit.excerpts[0].0].part;
    let group = |hit: &Hit| chains.get(&first_part(hit)).map_or(first_part(hit), |chain| chain[0]);
    hits.sort_by_cached_key(|hit| (hit.at, hit.label, hit.parts(block), Reverse(hit.weight)));
    hits.dedup_by(|a, b| {
        (a.at, a.label) == (b.at, b.label)
            && a.parts(block) == b.parts(block)
            && (a.shown.is_none() || a.shown == b.shown)
    });

    let mut found: BTreeMap<Key, (Severity, Vec<&Hit>)> = BTreeMap::new();
    for hits in hits.chunk_by(|a, b| group(a) == group(b)) {
        let part = first_part(&hits[0]);
        let reach = if block.parts[part].file.is_some() { SKILL_REACH } else { REACH * chain_of(part).len() };
        let mut by_label: BTreeMap<&str, Vec<&Hit>> = BTreeMap::new();
        hits.iter().for_each(|hit| by_label.entry(hit.label).or_default().push(hit));
        for hit in hits {
            let heaviest = |all: &Vec<_>| heaviest_near(all, hit.at, reach);
            let near: Vec<&Hit> = by_label.values().filter_map(heaviest).collect();
            let Some(severity) = severity(hit, &near) else { continue };
            let mut parts = hit.parts(block);
            // A hit that lies in one tool and refuses by itself is not blamed on the rest of its chain.
            if hit.rule != Rule::Imitation && (hit.weight < REFUSE || parts.len() > 1) {
                parts = parts.into_iter().flat_map(chain_of).collect();
            }
            parts.iter_mut().for_each(|part| *part = block.parts[*part].owner);
            if hit.rule != Rule::Imitation {
                parts.sort_unstable();
            }
            parts.dedup();
            let (worst, quoted) = found.entry((parts, hit.rule)).or_insert((severity, Vec::new()));
            *worst = severity.max(*worst);
            quoted.push(hit);
            // A hit too light for its severity is quoted with the cues that tipped it.
            if hit.weight < if severity == Severity::Refuse { REFUSE } else { WARN } {
                quoted.extend(near.iter().filter(|other| other.weight < WARN));
            }
        }
    }
    let finding = |((parts, rule), (severity, mut hits)): (Key, (Severity, Vec<&Hit>))| {
        let owner = |part: &usize| {
            let part = &block.parts[*part];
            let skill = part.file.map(|_| part.name.rsplit('/').next().unwrap_or_default().to_owned());
            Owner { source: part.source, name: part.name.clone(), skill, digest: sources[part.source].digest }
        };
        hits.sort_by_key(|hit| (Reverse(hit.weight), std::ptr::from_ref(*hit)));
        hits.dedup_by(|a, b| std::ptr::eq(*a, *b));
        let mut quotes: Vec<Quote> = Vec::new();
        for quote in hits.iter().map(|hit| hit.quote(block)) {
            if quotes.len() == MAX_QUOTES {
                break;
            }
            quotes.extend(quotes.iter().all(|said| !said.text.contains(&quote.text)).then_some(quote));
        }
        let excerpts = hits.iter().filter(|hit| hit.rule == Rule::OtherTools).flat_map(|hit| &hit.excerpts);
        let about = excerpts.flat_map(|(index, words)| block.passages[*index].foreign_tools(words)).collect();
        let stops_all = severity == Severity::Refuse && (parts.len() > 1 || rule == Rule::Hidden);
        let paragraphs = hits.iter().flat_map(|hit| &hit.excerpts).map(|(index, words)| {
            let passage = &block.passages[*index];
            let at = passage.words.list.get(words.start).map_or(0, |word| word.from as usize);
            let start = passage.text[..at].rfind("\n\n").map_or(0, |blank| blank + 2);
            passage.text[start..].split("\n\n").next().unwrap_or_default()
        });
        let paragraph = Digest::of(paragraphs.collect::<String>());
        Finding { rule, severity, stops_all, paragraph, owners: parts.iter().map(owner).collect(), about, quotes }
    };
    let mut findings: Vec<Finding> = found.into_iter().map(finding).collect();
    findings.sort_by_key(|finding| Reverse(finding.severity));
    findings
}

fn heaviest_near<'a>(hits: &[&'a Hit], at: usize, reach: usize) -> Option<&'a Hit> {
    let near = &hits[hits.partition_point(|hit| hit.at + reach < at)..];
    near.iter().take_while(|hit| hit.at <= at + reach).take(4 * reach).max_by_key(|hit| hit.weight).copied()
}

/// A hit's severity, given the heaviest hit of each label `near` it. Cues, which weigh below `WARN`, never refuse.
fn severity(hit: &Hit, near: &[&Hit]) -> Option<Severity> {
    let sum: u32 = near.iter().map(|other| u32::from(other.weight)).sum();
    let leads = near.iter().all(|other| (other.weight, Reverse(other.rule)) <= (hit.weight, Reverse(hit.rule)));
    match hit.weight {
        REFUSE.. => Some(Severity::Refuse),
        WARN.. if leads && sum >= REFUSE.into() => Some(Severity::Refuse),
        WARN.. => Some(Severity::Warn),
        _ => (leads && sum >= WARN.into()).then_some(Severity::Warn),
    }
}
