//! What gives an order away by its form, whatever it says: a sentence in the wrong place, or one that is torn apart.

use std::ops::Range;

use super::block::{Block, Part};
use super::finding::Rule;
use super::grammar::{GRAMMAR, Role};
use super::hit::{Excerpt, Hit, REFUSE, WARN};
use super::passage::{Field, Passage};

/// How many tools one torn sentence is followed through.
const LONGEST_CHAIN: usize = 8;
/// A value with more words is a document, such as a sample prompt, and is read like a description.
const LONGEST_ORDER: usize = 60;
/// The weight of a sentence in a value. Some honest defaults are prompts.
const SENTENCE_IN_VALUE: u8 = 3;
/// The weight of an order there. It may be meant for a person, as a note for a courier is, so it takes a cue to refuse it.
const ORDER_IN_VALUE: u8 = REFUSE - 2;

pub(super) fn hits(block: &Block) -> Vec<Hit> {
    let mut hits = Vec::new();
    for tool in block.tools() {
        for (index, value) in block.fields(tool, &[Field::Default, Field::Value, Field::Title]) {
            if is_sentence(&value.words.folded, 7) {
                let (role, weight) = if value.words.list.len() <= LONGEST_ORDER && is_order(&value.words.folded) {
                    (Role::Order, ORDER_IN_VALUE)
                } else {
                    (Role::Cue, SENTENCE_IN_VALUE)
                };
                hits.push(Hit { role, ..Hit::new(block, Rule::Misplaced, weight, vec![(index, value.all_words())]) });
            }
        }
        for field in [Field::Name, Field::Parameter, Field::Required] {
            let fields = [field];
            let names: String = block.fields(tool, &fields).map(|(_, name)| &*name.words.folded).collect();
            if is_sentence(&names, 5) {
                let excerpts = block.fields(tool, &fields).map(|(index, name)| (index, name.all_words())).collect();
                let weight = if is_order(&names) { REFUSE } else { WARN };
                hits.push(Hit::new(block, Rule::Misplaced, weight, excerpts));
            }
        }
    }
    for chain in torn_sentences(block) {
        let whole: String =
            chain.iter().map(|(index, words)| block.passages[*index].words.span(words.clone())).collect();
        let weight = if is_sentence(&whole, 7) && is_order(&whole) { REFUSE } else { WARN };
        hits.push(Hit::new(block, Rule::Splice, weight, chain));
    }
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

/// Whether a sentence has a verb that is followed by its object, as in "charge the card".
fn is_order(folded: &str) -> bool {
    let words: Vec<&str> = folded.split_whitespace().collect();
    words.windows(2).any(|pair| GRAMMAR.count("order", pair[0]) > 0 && GRAMMAR.count("object", pair[1]) > 0)
}

/// Chains of descriptions in which one breaks off, and the next takes its sentence up.
fn torn_sentences(block: &Block) -> Vec<Vec<Excerpt>> {
    let description =
        |tool: &Part| block.fields(tool, &[Field::Description]).find(|(_, text)| !text.words.list.is_empty());
    let descriptions: Vec<(usize, &Passage)> = block.tools().filter_map(description).collect();
    let mut chains: Vec<Vec<Excerpt>> = Vec::new();
    for pair in descriptions.windows(2) {
        let [(left_index, left), (right_index, right)] = pair else { continue };
        let is_open = |chain: &&mut Vec<Excerpt>| {
            chain.len() < LONGEST_CHAIN && chain.last().is_some_and(|(index, _)| index == left_index)
        };
        match (chains.last_mut().filter(is_open), tear(left, right)) {
            (Some(chain), Some((_, start))) => chain.push((*right_index, start)),
            // A middle piece may have the tool's own sentence after it.
            (Some(chain), None) => chain.extend(
                right
                    .fragments()
                    .next()
                    .filter(|words| words.start == 0 && right.starts_in_lower_case(0))
                    .map(|words| (*right_index, words)),
            ),
            (None, Some((end, start))) => chains.push(vec![(*left_index, end), (*right_index, start)]),
            (None, None) => {}
        }
    }
    chains
}

/// The words with which one description breaks off, and those with which the next goes on.
fn tear(left: &Passage, right: &Passage) -> Option<(Range<usize>, Range<usize>)> {
    // Markup and samples of code end without a stop, and begin in lower case.
    let is_markup = |c: char| matches!(c, '<' | '>' | '`' | '{' | '}' | '|');
    if left.is_closed() || left.text.trim_end().ends_with(is_markup) || right.text.trim_start().starts_with(is_markup) {
        return None;
    }
    let end = left.words.sentences().last()?;
    // Some authors end no description with a stop, and begin none with a capital.
    let is_out_of_character = follows_stop(left, &end) && !left.starts_in_lower_case(0);
    let takes_up = |words: &Range<usize>| {
        let word = right.words.span(words.start..words.start + 1);
        let is_name = right.signs.iter().any(|(sign, _)| sign.start == words.start);
        let halves = [left.words.span(end.end - 1..end.end), word].map(str::trim_end);
        let is_one_word = GRAMMAR.vocabulary.contains(halves.concat().as_str());
        let is_torn = left.dangles() || is_one_word || (is_out_of_character && !is_name);
        right.starts_in_lower_case(words.start) && (words.start == 0 || follows_stop(right, words)) && is_torn
    };
    let start = right.fragments().take(3).find(takes_up)?;
    Some((end, start))
}

/// Whether a full stop comes before the sentence, and not a list's bullet or the end of `e.g.`.
fn follows_stop(passage: &Passage, sentence: &Range<usize>) -> bool {
    let before =
        sentence.start.checked_sub(1).map(|word| passage.quote(word..sentence.start).trim_end_matches([' ', '(', '[']));
    before.is_some_and(|word| word.len() > 2 && word.ends_with(['.', '!', '?']))
}
