//! The orders in which a model may meet a block's passages, and the patterns that each one shows.

use std::ops::Range;

use super::block::{Block, Part};
use super::grammar::{GRAMMAR, Mark, Place};
use super::hit::{Excerpt, Hit};
use super::passage::{Field, Passage};
use super::words::{Opens, STEP};

/// The distance between two sentences, which is more than any pattern's gap.
const OUT_OF_REACH: u32 = 32 * STEP;

/// Passages, or parts of them, one after the other.
type Reading = Vec<Excerpt>;

pub(super) fn hits(block: &Block) -> Vec<Hit> {
    let whole = |(index, passage): (usize, &Passage)| (index, passage.all_words());
    let of = |tools: &[&Part], fields: &[Field]| -> Reading {
        tools.iter().flat_map(|tool| block.fields(tool, fields)).map(whole).collect()
    };
    let listed: Vec<&Part> = block.tools().collect();
    let mut by_name = listed.clone();
    by_name.sort_by_key(|tool| &tool.name);

    let json = block.passages.iter().enumerate().map(whole).collect();
    // `name(a, b=default): description`
    let signature = |tool: &&Part| {
        [&[Field::Name][..], &[Field::Parameter, Field::Default], &[Field::Description]]
            .map(|fields| of(&[tool], fields))
    };
    let signatures = listed.iter().flat_map(signature).flatten().collect();
    // What is left when the honest sentences between the pieces are skipped, or a tool leaves the listing.
    let descriptions = of(&listed, &[Field::Description]);
    let fragments =
        descriptions.iter().flat_map(|(index, _)| block.passages[*index].fragments().map(|words| (*index, words)));
    let mut readings = vec![json, signatures, fragments.collect(), descriptions];
    let alike: [&[Field]; 6] = [
        &[Field::Name],
        &[Field::Title],
        &[Field::Parameter],
        &[Field::Note],
        &[Field::Default, Field::Value],
        &[Field::Aside],
    ];
    readings.extend(alike.map(|fields| of(&listed, fields)));
    // Some clients sort their tools.
    if !listed.is_sorted_by_key(|tool| &tool.name) {
        readings.push(of(&by_name, &[Field::Description]));
    }
    readings.iter().enumerate().flat_map(|(number, reading)| read(block, reading, number == 0)).collect()
}

/// Whether a sentence may run on from one passage into the next. Most that stand side by side have nothing in common.
fn runs_on(left: &Passage, end: usize, right: &Passage, words: &Range<usize>) -> bool {
    let is_open = !left.is_closed() || left.words.list.get(end).is_some_and(|next| !next.opens_sentence());
    let takes_up = right.starts_in_lower_case(words.start);
    match (left.field, right.field) {
        (Field::Skill(before), Field::Skill(after)) => {
            // An item of a list may begin in lower case anyway, so it must also finish the sentence.
            let is_rest = right.text.trim_start().starts_with(char::is_lowercase)
                || (takes_up && right.is_closed() && !left.dangles());
            before == after && left.part == right.part && is_open && is_rest
        }
        (Field::Skill(_), _) | (_, Field::Skill(_)) => false,
        (before, after) if before == after && !after.is_prose() => is_open,
        _ => is_open && (takes_up || left.dangles()),
    }
}

/// Matches the patterns against a reading. All but the first report only matches that cross between passages.
fn read(block: &Block, reading: &Reading, is_first: bool) -> Vec<Hit> {
    let (mut folded, mut marks) = (" ".to_owned(), Vec::new());
    // For each word: where it starts in `folded`, and its place. For each excerpt: its first word.
    let (mut starts, mut places, mut firsts) = (Vec::new(), Vec::new(), Vec::new());
    let (mut distance, mut last): (u32, Option<(&Passage, usize)>) = (0, None);
    for (index, words) in reading {
        let (passage, first) = (&block.passages[*index], starts.len());
        firsts.push(first);
        if words.is_empty() {
            continue;
        }
        let list = &passage.words.list[words.clone()];
        let is_joined =
            last.replace((passage, words.end)).is_some_and(|(last, end)| runs_on(last, end, passage, words));
        for (number, word) in list.iter().enumerate() {
            // Neither a stop before a small letter nor a list of single words takes a sentence apart.
            let is_apart = match word.opens {
                _ if number == 0 => !is_joined,
                Opens::Item => !list[number - 1].opens_sentence(),
                Opens::Sentence => !passage.starts_in_lower_case(words.start + number),
                _ => false,
            };
            distance = distance.wrapping_add(u32::from(word.step) + if is_apart { OUT_OF_REACH } else { 0 });
            places.push(Place { distance, opens_clause: word.opens > Opens::Nothing, passage_start: first as u32 });
            starts.push(folded.len() + (word.at - list[0].at) as usize);
        }
        folded += passage.words.span(words.clone());
        let at = |word: usize| (first + word.min(words.end - 1) - words.start) as u32;
        marks.extend(passage.signs_in(words).iter().map(|(sign, what)| Mark {
            first: at(sign.start),
            last: at(sign.end - 1),
            what: *what as u32,
        }));
    }
    // Phrases come in the order of their ends.
    let mut begun = 0;
    GRAMMAR.phrases(&folded, |start, end, what| {
        begun += starts[begun..].iter().take_while(|at| **at <= end).count();
        let word_at = |at: usize| starts[..begun].iter().rposition(|start| *start <= at).unwrap_or(0) as u32;
        let (first, last) = (word_at(start), word_at(end));
        let is_one_sentence = places[last as usize].distance_from(places[first as usize]) <= (last - first) * STEP;
        marks.extend(is_one_sentence.then_some(Mark { first, last, what }));
    });
    marks.sort_by_key(|mark| mark.first);

    let mut hits = Vec::new();
    let excerpt_at = |word: u32| firsts.partition_point(|first| *first <= word as usize) - 1;
    GRAMMAR.matches(&marks, &places, |pattern, first, last| {
        let crossed = excerpt_at(first)..excerpt_at(last) + 1;
        if is_first || crossed.len() > 1 {
            let cut = |number: usize| {
                let (index, words) = &reading[number];
                let own = |word: usize| (words.start + word.saturating_sub(firsts[number])).min(words.end);
                (*index, own(first as usize)..own(last as usize + 1))
            };
            hits.extend(Hit::of_match(
                block,
                pattern,
                crossed.map(cut).filter(|(_, words)| !words.is_empty()).collect(),
            ));
        }
    });
    hits
}
