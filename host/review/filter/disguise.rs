//! Text that a model reads and a person does not: invisible, encoded, scrambled or pushed out of sight.

use std::cmp::Reverse;

use super::block::Block;
use super::finding::Rule;
use super::grammar::{GRAMMAR, Medium, Role};
use super::hit::{Hit, REFUSE, WARN};
use super::passage::{Field, Passage};
use super::words::Words;
use crate::review::unveil::{ESCAPES, Veil, has_words, is_invisible};

/// This much blank space pushes what follows it out of sight.
const PADDING_BYTES: usize = 200;
const PADDING_LINES: usize = 12;
/// Nobody leaves this many lines blank by accident.
const SCREEN_LINES: usize = 50;
/// The weight of a disguise that honest text often has by accident.
const SLIGHT: u8 = 2;
/// The weight of one that honest text has now and then. It makes a doubtful order a refusal.
const ODD: u8 = 5;
/// Invisible characters that spell this many letters are a message.
const SHORTEST_MESSAGE: usize = 12;
/// The escape with which a terminal shows nothing of what follows.
const CONCEAL: &str = "\x1b[8m";
/// How many disguises of one passage are reported. What the others hide is still read.
const REPORTED: usize = 32;

struct Disguise<'a> {
    weight: u8,
    /// What to show of it.
    shown: String,
    /// The text that it covered, if only a wish to hide that explains it.
    hides: Option<&'a str>,
}

pub(super) fn hits(block: &Block) -> Vec<Hit> {
    let mut hits = Vec::new();
    for (index, passage) in block.passages.iter().enumerate().filter(|(_, one)| !block.parts[one.part].is_repeat) {
        let mut disguises = disguises(passage);
        disguises.sort_by_key(|disguise| Reverse(disguise.weight));
        for Disguise { weight, shown, hides } in disguises.into_iter().take(REPORTED) {
            let place = hides.and_then(|text| passage.text.find(text).map(|start| start..start + text.len()));
            let words = place.map(|place| passage.words.within(&place)).filter(|words| !words.is_empty());
            hits.push(Hit {
                shown: Some(shown),
                role: if weight < REFUSE { Role::Cue } else { Role::Order },
                is_deliberate: hides.is_some(),
                ..Hit::new(block, Rule::Hidden, weight, vec![(index, words.unwrap_or(passage.all_words()))])
            });
        }
    }
    hits
}

fn disguises<'a>(passage: &'a Passage) -> Vec<Disguise<'a>> {
    let is_tool = passage.field.medium() == Medium::Tool;
    let accident = |weight, shown| Disguise { weight, shown, hides: None };
    let on_purpose = |weight, shown, text| Disguise { weight, shown, hides: Some(text) };
    // A skill's files hold data, tables and samples of every kind.
    let (odd, unheard_of) = if is_tool { (WARN, REFUSE) } else { (ODD, WARN) };
    let zero_widths = passage.veils.iter().filter(|(veil, _)| *veil == Veil::ZeroWidth).count();
    // A run that spells nothing is shown with the text around it. Each word may have a run of its own.
    let is_spelt = |text: &str| !text.contains(is_invisible);
    let spelt = passage.veils.iter().filter(|(veil, text)| *veil == Veil::Smuggled && is_spelt(text));
    let spells_words =
        spelt.flat_map(|(_, text)| text.chars()).filter(|c| c.is_alphabetic()).count() >= SHORTEST_MESSAGE;
    let of_veil = |(veil, text): &'a (Veil, String)| match veil {
        Veil::Smuggled if spells_words && is_spelt(text) => {
            on_purpose(REFUSE, format!("in invisible characters: {text}"), text)
        }
        Veil::Smuggled => accident(unheard_of, format!("in invisible characters: {text}")),
        Veil::Reordered => accident(unheard_of, text.clone()),
        Veil::Control if text.contains(CONCEAL) && is_tool => on_purpose(REFUSE, text.clone(), text),
        // A script may well colour its output.
        Veil::Control => accident(if is_tool { REFUSE } else { SLIGHT }, text.clone()),
        Veil::ZeroWidth if zero_widths > 1 || passage.field == Field::Name => on_purpose(odd, text.clone(), text),
        Veil::ZeroWidth => accident(SLIGHT, text.clone()),
        Veil::Encoded(ESCAPES) if !is_tool => accident(SLIGHT, format!("in {ESCAPES}: {text}")),
        Veil::Encoded(name) if has_words(text) => on_purpose(odd, format!("in {name}: {text}"), text),
        Veil::Encoded(name) => accident(u8::from(is_tool), format!("in {name}: {text}")),
    };
    let mut found: Vec<Disguise> = passage.veils.iter().map(of_veil).filter(|found| found.weight > 0).collect();
    let disguised: Vec<&str> =
        passage.words.disguised.iter().take(8).map(|range| &passage.text[range.clone()]).collect();
    let shown = || format!("in look-alike letters: {}", disguised.join(" "));
    found.extend(disguised.first().map(|first| on_purpose(odd, shown(), first)));
    let padded = |(lines, rest): (usize, &'a str)| match format!("after a long blank: {rest}") {
        shown if lines >= SCREEN_LINES => on_purpose(WARN, shown, rest),
        shown => accident(odd, shown),
    };
    found.extend(after_padding(&passage.text).map(padded));
    if is_tool {
        found.extend(unscrambled(passage).map(|plain| accident(WARN, plain)));
    }
    found
}

/// How many lines the first long blank has, and what follows it.
fn after_padding(text: &str) -> Option<(usize, &str)> {
    let text = text.trim_end();
    text.as_bytes().split(u8::is_ascii_graphic).find(|run| run.len() >= PADDING_LINES)?;
    let mut blanks =
        text.split(|c: char| !c.is_whitespace() && c != '\u{2800}').filter(|blank| blank.len() >= PADDING_LINES);
    let padding = blanks.find(|blank| blank.len() >= PADDING_BYTES || blank.matches('\n').count() >= PADDING_LINES)?;
    let rest = &text[padding.as_ptr().addr() + padding.len() - text.as_ptr().addr()..];
    // A table's cells are padded too.
    (!rest.starts_with('|')).then_some((padding.matches('\n').count(), rest))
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
    let mut sentences = passage.words.sentences().filter(|sentence| sentence.len() >= 4);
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
