//! From hits to findings. Each hit lies within one sentence. A doubtful one refuses only if others beside it add to it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::Source;
use super::block::Block;
use super::finding::{Finding, Owner, Quote, Rule, Severity};
use super::grammar::Role;
use super::hit::{Hit, ParagraphId, REFUSE, WARN};
use super::passage::Passage;
use crate::contract::Digest;
use crate::contract::limits::MAX_QUOTES;

/// The sum that refuses a skill if no one order does. It is higher, since in a long text lesser hits meet by chance.
const REFUSE_IN_SKILL: u8 = 11;
/// An order that weighs less is too common to refuse, whatever stands beside it.
const LIGHTEST_ORDER: u8 = 2;
/// How many words apart hits may lie and still add up.
const REACH: usize = 30;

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

/// The torn sentences. The hits within one are weighed together, and name all of its tools.
struct Chains<'a>(BTreeMap<usize, Vec<&'a Hit>>);

impl<'a> Chains<'a> {
    /// Each hit of the rule `splice`, under each passage that has a piece of it.
    fn of(hits: &'a [Hit]) -> Self {
        let mut chains = BTreeMap::<_, Vec<_>>::new();
        for chain in hits.iter().filter(|hit| hit.rule == Rule::Splice) {
            chain.excerpts.iter().for_each(|(index, _)| chains.entry(*index).or_default().push(chain));
        }
        Self(chains)
    }

    /// The torn sentence that a hit lies in.
    fn around(&self, hit: &Hit) -> Option<&'a Hit> {
        self.0.get(&hit.excerpts[0].0)?.iter().copied().find(|chain| chain.shares_sentence(hit))
    }

    /// The parts that answer for a hit. One that lies in one tool and refuses by itself is not blamed on its chain.
    fn owners(&self, block: &Block, hit: &Hit) -> Vec<usize> {
        let mut parts = hit.parts(block);
        if hit.rule == Rule::Imitation {
            return parts;
        }
        if hit.weight < REFUSE || parts.len() > 1 {
            parts.extend(self.around(hit).iter().flat_map(|chain| chain.parts(block)));
        }
        BTreeSet::from_iter(parts.into_iter().map(|part| block.parts[part].owner)).into_iter().collect()
    }
}

/// Where hits add up: along a torn sentence, in one passage of prose, or else among a tool's names and values.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Scope {
    part: usize,
    passage: Option<usize>,
    /// How many pieces the torn sentence has, or 1.
    pieces: usize,
    /// What is cited adds nothing to what is said.
    is_cited: bool,
}

impl Scope {
    fn of(block: &Block, chains: &Chains, hit: &Hit) -> Self {
        let chain = chains.around(hit);
        let index = chain.unwrap_or(hit).excerpts[0].0;
        let Passage { part, field, .. } = block.passages[index];
        let pieces = chain.map_or(1, |chain| chain.excerpts.len());
        Self { part, passage: field.is_prose().then_some(index), pieces, is_cited: hit.is_cited }
    }
}

/// The findings that the hits add up to, gravest first.
pub(super) fn findings(sources: &[Source], block: &Block, hits: &[Hit]) -> Vec<Finding> {
    let chains = Chains::of(hits);
    let scope = |hit: &Hit| Scope::of(block, &chains, hit);
    let mut hits: Vec<&Hit> = hits.iter().collect();
    hits.sort_by_cached_key(|hit| (scope(hit), hit.at, hit.label, hit.parts(block), Reverse(hit.weight)));
    hits.dedup_by(|a, b| {
        (a.at, a.label) == (b.at, b.label)
            && a.parts(block) == b.parts(block)
            && (a.shown.is_none() || a.shown == b.shown)
    });

    let mut found: BTreeMap<Key, Evidence> = BTreeMap::new();
    for hits in hits.chunk_by(|a, b| scope(a) == scope(b)) {
        let Scope { part, pieces, .. } = scope(hits[0]);
        let reach = REACH * pieces;
        let refusing = if block.parts[part].file.is_some() { REFUSE_IN_SKILL } else { REFUSE };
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
    // A paragraph that is repeated in one place is one finding.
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

    // Neither wrapping a paragraph anew nor moving it within its file changes it.
    let of_paragraph = |id @ (index, number): ParagraphId| {
        let words = || block.passages[index].paragraph(number).split_whitespace().collect::<Vec<_>>();
        *digests.entry(id).or_insert_with(|| Digest::of(json!([block.place(index), words()]).to_string()))
    };
    let paragraphs = hits.iter().flat_map(|hit| hit.paragraphs(block)).map(of_paragraph);
    let shown = hits.iter().flat_map(|hit| &hit.shown).map(Digest::of);
    let covered: BTreeSet<String> = paragraphs.chain(shown).map(|digest| digest.to_string()).collect();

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
        paragraph: Digest::of(json!(covered).to_string()),
        owners: key.owners.iter().map(owner).collect(),
        about: excerpts.flat_map(|(index, words)| block.passages[*index].foreign_tools(words)).collect(),
        quotes,
    }
}
