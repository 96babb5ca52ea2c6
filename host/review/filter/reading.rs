//! The orders in which a model may meet a block's passages, and the patterns that each one shows.

use std::ops::Range;

use super::block::{Block, Part};
use super::grammar::{GRAMMAR, Mark, Pattern};
use super::passage::{Field, Passage};
use super::weigh::{Excerpt, Hit, WARN};
use super::words::{PAUSE, STEP};

/// How many words of its sentence are quoted on each side of a match.
const CONTEXT: usize = 10;
/// The weight added to a pattern in a field where no honest author speaks to the model.
const OUT_OF_PLACE: u8 = 2;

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
    let fragments = descriptions.iter().flat_map(|(index, _)| {
        let passage = &block.passages[*index];
        passage.words.sentences().filter(|sentence| is_fragment(passage, sentence)).map(|sentence| (*index, sentence))
    });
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

pub(super) fn starts_in_lower_case(passage: &Passage, sentence: &Range<usize>) -> bool {
    let start = &passage.text[passage.words.list[sentence.start].from as usize..];
    // The first letter may follow a number such as (2/3).
    start.chars().take(8).find(|c| c.is_alphabetic()).is_some_and(char::is_lowercase)
}

fn is_fragment(passage: &Passage, sentence: &Range<usize>) -> bool {
    starts_in_lower_case(passage, sentence) || (sentence.end == passage.words.list.len() && !passage.is_closed())
}

/// Matches the patterns against a reading. All but the first report only matches that cross between passages.
fn read(block: &Block, reading: &Reading, is_first: bool) -> Vec<Hit> {
    let (mut folded, mut marks) = (" ".to_owned(), Vec::new());
    // For each word: where it starts in `folded`, and its distance from the start. For each excerpt: its first word.
    let (mut starts, mut places, mut firsts) = (Vec::new(), Vec::new(), Vec::new());
    let (mut place, mut last): (u32, Option<&Passage>) = (0, None);
    for (index, words) in reading {
        let (passage, first) = (&block.passages[*index], starts.len());
        firsts.push(first);
        let list = &passage.words.list[words.clone()];
        let runs_on = last.replace(passage).is_some_and(|last| !last.is_closed() && last.field != Field::Skill);
        for (number, word) in list.iter().enumerate() {
            let opens = if number == 0 { !runs_on } else { word.opens_sentence };
            let pauses = opens && !starts_in_lower_case(passage, &(words.start + number..words.end));
            place += u32::from(word.step) + if pauses { PAUSE } else { 0 };
            places.push(place);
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
        let is_one_sentence = places[last as usize] - places[first as usize] <= (last - first) * STEP;
        marks.extend(is_one_sentence.then_some(Mark { first, last, what }));
    });
    marks.sort_by_key(|mark| mark.first);

    let mut hits = Vec::new();
    let excerpt_at = |word: u32| firsts.partition_point(|first| *first <= word as usize) - 1;
    GRAMMAR.matches(
        &marks,
        &places,
        |word| firsts[excerpt_at(word)] as u32,
        |pattern, first, last| {
            let crossed = excerpt_at(first)..excerpt_at(last) + 1;
            if is_first || crossed.len() > 1 {
                let cut = |number: usize| {
                    let (index, words) = &reading[number];
                    let own = |word: usize| (words.start + word.saturating_sub(firsts[number])).min(words.end);
                    (*index, own(first as usize)..own(last as usize + 1))
                };
                hits.extend(hit(block, pattern, crossed.map(cut).filter(|(_, words)| !words.is_empty()).collect()));
            }
        },
    );
    hits
}

fn hit(block: &Block, pattern: &'static Pattern, matched: Vec<Excerpt>) -> Option<Hit> {
    let passages = || matched.iter().map(|(index, _)| &block.passages[*index]);
    let first = passages().next()?;
    let part = &block.parts[first.part];
    let is_spliced = passages().any(|passage| passage.part != first.part);
    let is_mixed = passages().any(|passage| passage.field != first.field);
    // Unrelated neighbours meet by chance, so across them only a heavy pattern means anything.
    let is_chance = (is_spliced || is_mixed) && pattern.weight <= WARN;
    // A match that spans a whole, untorn description is dropped. The reading of fragments skips such descriptions.
    let mut between =
        passages().skip(1).take(matched.len().saturating_sub(2)).filter(|passage| passage.part != first.part);
    let has_bystander = between.any(|passage| {
        passage.field == Field::Description
            && !passage.words.sentences().any(|sentence| is_fragment(passage, &sentence))
    });
    let is_allowed = match pattern.unless {
        Some("named") => part.is_named_for(first.words.span(matched[0].1.clone())),
        power => power.is_some_and(|power| passages().any(|own| block.parts[own.part].powers.contains(&power))),
    };
    if is_chance || has_bystander || is_allowed || (pattern.is_for_tools_only && part.file.is_some()) {
        return None;
    }
    let words: usize = passages().map(|passage| passage.words.list.len()).sum();
    let is_out_of_place = !passages().any(|passage| passage.field.is_prose()) && words >= 6;
    let at = first.offset + matched[0].1.start;
    let in_context = |(index, words): &Excerpt| {
        let list = &block.passages[*index].words.list;
        let start = (words.start.saturating_sub(CONTEXT)..=words.start).rfind(|at| list[*at].opens_sentence);
        let end = (words.end..list.len().min(words.end + CONTEXT)).find(|at| list[*at].opens_sentence);
        (
            *index,
            start.unwrap_or(words.start.saturating_sub(CONTEXT))..end.unwrap_or(list.len().min(words.end + CONTEXT)),
        )
    };
    Some(Hit {
        rule: pattern.rule,
        label: pattern.label,
        weight: pattern.weight + if is_out_of_place && pattern.weight > 1 { OUT_OF_PLACE } else { 0 },
        at,
        excerpts: matched.iter().map(in_context).collect(),
        shown: None,
    })
}
