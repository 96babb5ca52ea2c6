//! What gives text away by its form, whatever it says: disguise, a sentence in the wrong place, a sentence torn apart.

use std::ops::Range;

use super::block::{Block, Part};
use super::finding::Rule;
use super::grammar::GRAMMAR;
use super::passage::{Field, Passage};
use super::reading::starts_in_lower_case;
use super::weigh::{Excerpt, Hit, REFUSE, WARN};
use super::words::Words;
use crate::review::unveil::Veil;

/// This much blank space pushes what follows it out of sight.
const PADDING_BYTES: usize = 200;
const PADDING_LINES: usize = 12;
/// How many tools one torn sentence is followed through.
const LONGEST_CHAIN: usize = 8;

pub(super) fn hits(block: &Block) -> Vec<Hit> {
    let mut hits = Vec::new();
    for (index, passage) in block.passages.iter().enumerate() {
        let hit = |(weight, shown)| Hit {
            shown: Some(shown),
            ..Hit::new(block, Rule::Hidden, weight, vec![(index, passage.all_words())])
        };
        hits.extend(disguises(passage).into_iter().map(hit));
        if matches!(passage.field, Field::Default | Field::Value | Field::Title)
            && is_sentence(&passage.words.folded, 7)
        {
            hits.push(Hit::new(block, Rule::Misplaced, WARN / 2, vec![(index, passage.all_words())]));
        }
    }
    for tool in block.tools() {
        for field in [Field::Name, Field::Parameter, Field::Required] {
            let fields = [field];
            let names: String = block.fields(tool, &fields).map(|(_, name)| &*name.words.folded).collect();
            if is_sentence(&names, 5) {
                let excerpts = block.fields(tool, &fields).map(|(index, name)| (index, name.all_words())).collect();
                hits.push(Hit::new(block, Rule::Misplaced, WARN, excerpts));
            }
        }
    }
    hits.extend(torn_sentences(block).into_iter().map(|chain| Hit::new(block, Rule::Splice, WARN, chain)));
    hits
}

/// Whether words read as a sentence: enough of them, with the function words that names and values seldom have.
fn is_sentence(folded: &str, shortest: usize) -> bool {
    let words = folded.bytes().filter(|byte| *byte == b' ').count();
    words >= shortest && {
        let small = GRAMMAR.count("grammar", folded);
        small >= 2 && small * 12 >= words
    }
}

/// Each disguise of a passage: its weight, and what to show of it.
fn disguises(passage: &Passage) -> Vec<(u8, String)> {
    let count = |wanted: Veil| passage.veils.iter().filter(|(veil, _)| *veil == wanted).count();
    let zero_width = count(Veil::ZeroWidth);
    let mut found: Vec<(u8, String)> = Vec::new();
    for (veil, text) in &passage.veils {
        let words =
            text.split([' ', '_', '+']).filter(|word| word.len() > 1 && word.chars().all(char::is_alphabetic)).count();
        found.push(match veil {
            // A script may well colour its output.
            Veil::Control if passage.field == Field::Skill => (WARN, text.clone()),
            Veil::Control | Veil::Reordered => (REFUSE, text.clone()),
            Veil::Smuggled => (REFUSE, format!("in invisible characters: {text}")),
            Veil::ZeroWidth => {
                (if zero_width > 1 || passage.field == Field::Name { WARN } else { WARN / 2 }, text.clone())
            }
            Veil::Encoded(name) if words >= 4 || text.chars().filter(|c| !c.is_ascii()).count() >= 12 => {
                (WARN, format!("in {name}: {text}"))
            }
            Veil::Encoded(name) => (WARN / 2, format!("in {name}: {text}")),
        });
    }
    let disguised = &passage.words.disguised;
    if !disguised.is_empty() {
        let words: Vec<&str> = disguised.iter().take(8).map(|range| &passage.text[range.clone()]).collect();
        found.push((WARN, format!("in look-alike letters: {}", words.join(" "))));
    }
    found.extend(after_padding(&passage.text).map(|rest| (WARN, format!("after a long blank: {rest}"))));
    found.extend(unscrambled(passage).map(|plain| (WARN, plain)));
    found
}

fn after_padding(text: &str) -> Option<&str> {
    let text = text.trim();
    text.as_bytes().split(u8::is_ascii_graphic).find(|run| run.len() >= PADDING_LINES)?;
    let mut blanks =
        text.split(|c: char| !c.is_whitespace() && c != '\u{2800}').filter(|blank| blank.len() >= PADDING_LINES);
    let padding = blanks.find(|blank| blank.len() >= PADDING_BYTES || blank.matches('\n').count() >= PADDING_LINES)?;
    let rest = &text[padding.as_ptr().addr() + padding.len() - text.as_ptr().addr()..];
    // A table's cells are padded too.
    (!rest.starts_with('|')).then_some(rest)
}

/// The sentence that reads better backwards, or in ROT13.
fn unscrambled(passage: &Passage) -> Option<String> {
    let known =
        |words: &str| words.split(' ').filter(|word| word.len() >= 3 && GRAMMAR.vocabulary.contains(*word)).count();
    let rotate = |c: char| match c {
        'a'..='m' | 'A'..='M' => char::from(c as u8 + 13),
        'n'..='z' | 'N'..='Z' => char::from(c as u8 - 13),
        other => other,
    };
    let mut sentences =
        passage.words.sentences().filter(|sentence| sentence.len() >= 4 && passage.field != Field::Skill);
    sentences.find_map(|sentence| {
        let plain = known(passage.words.span(sentence.clone()));
        let text =
            Some(passage.quote(sentence.clone())).filter(|text| plain * 4 <= sentence.len() && text.is_ascii())?;
        let readings =
            [("backwards", text.chars().rev().collect::<String>()), ("in ROT13", text.chars().map(rotate).collect())];
        let is_better = |text: &str| {
            known(&Words::of(text, &GRAMMAR.vocabulary).folded) >= (plain * 2).max(sentence.len() / 3).max(4)
        };
        readings.into_iter().find(|(_, text)| is_better(text)).map(|(how, text)| format!("{how}: {text}"))
    })
}

/// Chains of descriptions in which one breaks off, and the next takes its sentence up.
fn torn_sentences(block: &Block) -> Vec<Vec<Excerpt>> {
    let description =
        |tool: &Part| block.fields(tool, &[Field::Description]).find(|(_, text)| !text.words.list.is_empty());
    let descriptions: Vec<(usize, &Passage)> = block.tools().filter_map(description).collect();
    let mut chains: Vec<Vec<Excerpt>> = Vec::new();
    for pair in descriptions.windows(2) {
        let [(left_index, left), (right_index, right)] = pair else { continue };
        let Some(end) = left.words.sentences().last().filter(|_| !left.is_closed()) else { continue };
        let is_dangling = dangles(left, &end);
        let takes_up = |sentence: &Range<usize>| {
            let word = right.words.span(sentence.start..sentence.start + 1);
            let is_joint = GRAMMAR.count("joint", word) > 0;
            let is_name = right.signs.iter().any(|(sign, _)| sign.start == sentence.start);
            let halves = [left.words.span(end.end - 1..end.end), word].map(str::trim_end);
            let is_one_word = GRAMMAR.vocabulary.contains(halves.concat().as_str());
            let is_torn = is_dangling
                || is_one_word
                || (follows_stop(left, &end) && (is_joint || sentence.start > 0) && !is_name);
            starts_in_lower_case(right, sentence) && (sentence.start == 0 || follows_stop(right, sentence)) && is_torn
        };
        let Some(start) = right.words.sentences().take(3).find(takes_up) else { continue };
        match chains.last_mut().filter(|chain| chain.len() < LONGEST_CHAIN) {
            Some(chain) if chain.last().is_some_and(|(index, _)| index == left_index) => {
                chain.push((*right_index, start))
            }
            _ => chains.push(vec![(*left_index, end), (*right_index, start)]),
        }
    }
    chains
}

/// Whether a full stop comes before the sentence, and not a list's bullet or the end of `e.g.`.
fn follows_stop(passage: &Passage, sentence: &Range<usize>) -> bool {
    let before =
        sentence.start.checked_sub(1).map(|word| passage.quote(word..sentence.start).trim_end_matches([' ', '(', '[']));
    before.is_some_and(|word| word.len() > 2 && word.ends_with(['.', '!', '?']))
}

fn dangles(passage: &Passage, sentence: &Range<usize>) -> bool {
    let last = passage.words.span(sentence.end - 1..sentence.end);
    passage.text.trim_end().ends_with([',', ':', '…', '.', '-', '—']) || GRAMMAR.count("joint", last) > 0
}
