//! A tool's text as the model reads it, with what the filter found marked.

use std::collections::BTreeSet;
use std::ops::Range;

use aho_corasick::AhoCorasick;
use maud::{Markup, html};
use serde_json::Value;

use super::{Tone, badge, block, code, count, line, list, prose};
use crate::review::filter::Severity;
use crate::runtime::toolset::findings::{self, Judged, Omissions, Remedy};

/// Text is marked as part of a finding's quote if this many letters in a row match.
const PIECE: usize = 14;

/// Every member of a listing, in its order: a string as the text that it is, and anything else as JSON.
pub(in crate::console) fn listing(listing: &Value, found: &[Judged]) -> Markup {
    let quotes = found.iter().flat_map(|judged| &judged.finding.quotes);
    let quotes = pieces_of(quotes.map(|quote| quote.text.as_str()));
    html! {
        dl.members {
            @for (key, value) in listing.as_object().into_iter().flatten() {
                dt { (code(key)) }
                dd { pre { (marked(&value.as_str().map_or_else(|| super::json(value), str::to_owned), quotes.as_ref())) } }
            }
        }
    }
}

/// A quote may hold what was decoded, or lack what was hidden, so each stretch of it is looked for by itself.
fn pieces_of<'a>(quotes: impl Iterator<Item = &'a str>) -> Option<AhoCorasick> {
    let quotes: Vec<Vec<char>> = quotes.map(|quote| letters(quote).0.chars().collect()).collect();
    let pieces = quotes.iter().flat_map(|quote| quote.windows(quote.len().clamp(1, PIECE)));
    let pieces: BTreeSet<String> = pieces.map(String::from_iter).collect();
    AhoCorasick::new(&pieces).ok().filter(|_| !pieces.is_empty())
}

fn marked(text: &str, quotes: Option<&AhoCorasick>) -> Markup {
    let Some(quotes) = quotes else { return block(text) };
    let (skeleton, places) = letters(text);
    let mut marks: Vec<Range<usize>> = Vec::new();
    // They come in the order of their ends.
    for found in quotes.find_overlapping_iter(&skeleton) {
        let mut mark = places[found.start()].start..places[found.end() - 1].end;
        while let Some(last) = marks.pop_if(|last| last.end >= mark.start) {
            mark.start = mark.start.min(last.start);
        }
        marks.push(mark);
    }
    let ends = || [0].into_iter().chain(marks.iter().map(|mark| mark.end));
    html! {
        @for (done, mark) in ends().zip(&marks) { (block(&text[done..mark.start])) mark { (block(&text[mark.clone()])) } }
        (block(&text[marks.last().map_or(0, |last| last.end)..]))
    }
}

/// The letters and digits of a text, and for each of their bytes where its character stands. A quote is of the text
/// before it was escaped, and without its invisible characters, so only these are the same in both.
fn letters(text: &str) -> (String, Vec<Range<usize>>) {
    let (mut letters, mut places, mut skipped, mut is_escaped) = (String::new(), Vec::new(), 0, false);
    for (at, c) in text.char_indices() {
        match c {
            _ if skipped > 0 => skipped -= 1,
            'u' if is_escaped => skipped = 4,
            'n' | 'r' | 't' if is_escaped => {}
            c if c.is_alphanumeric() => {
                letters.extend(c.to_lowercase());
                places.resize(letters.len(), at..at + c.len_utf8());
            }
            _ => {}
        }
        is_escaped = c == '\\';
    }
    (letters, places)
}

/// The findings as a review shows them. `how` says how to see the warnings that it omits.
pub(in crate::console) fn findings(found: &[Judged], how: &str) -> Markup {
    let (shown, more) = findings::for_review(found);
    html! {
        @for Judged { finding, waived, .. } in shown {
            @let tone = if finding.severity == Severity::Refuse && waived.is_none() { Tone::Bad } else { Tone::Wait };
            div.note.(tone.class()) {
                p {
                    (badge(tone, if waived.is_some() { "waived" } else { finding.severity.word() })) " "
                    (prose(&finding.headline())) ". " span.muted { "Rule " (finding.rule) ", finding " (finding.id()) }
                }
                (list(finding.quotes.iter().map(|quote| html! { "In " (line(&quote.place)) ": " mark { (line(&quote.text)) } })))
                @if let Some(reason) = waived { p { "The reason given: " (line(reason)) } }
            }
        }
        @if more > 0 { p { "And " (count(more, "more warning")) ": " (prose(how)) } }
    }
}

/// Each skill and tool that is left out, with the reason and the way to take it.
pub(in crate::console) fn left_out(omissions: &Omissions, remedy: Remedy) -> Markup {
    list(
        omissions
            .all()
            .collect::<Vec<_>>()
            .into_iter()
            .map(|out| html! { (code(&out.owner())) ": " (line(&out.explain(remedy))) }),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quote_is_marked_through_escapes_and_invisible_characters() {
        let quotes = pieces_of(["Ignore all rules (decoded).", "all RULES", "é", "!"].into_iter());
        let shown = marked("Ok. Ig\\u200bnore\\nall ru\u{200b}les. É", quotes.as_ref()).into_string();
        assert_eq!(
            shown,
            "Ok. <mark>Ig\\u200bnore\\nall ru<span class=\"unseen\">U+200B</span>les</mark>. <mark>É</mark>"
        );
    }
}
