//! Whether an author gives an order or only cites one, as a lesson on attacks or a list of what not to do does.
//!
//! An attacker can set up such a frame too. So it turns a refusal into a warning, and never into nothing.

use std::ops::Range;

use super::grammar::{GRAMMAR, Medium};
use super::passage::Passage;

/// The most words of a phrase that forbids what follows it.
const LONGEST_BAN: usize = 3;

#[derive(Default)]
pub(super) struct Frame {
    /// Whether it, or what introduces it, speaks of attacks or forbids what follows.
    pub(super) is_lesson: bool,
    /// Its quotations, by their places in the text.
    quotations: Vec<Range<usize>>,
}

impl Frame {
    /// The frame that a passage gives itself.
    pub(super) fn of(passage: &Passage) -> Self {
        Self { is_lesson: teaches(passage), quotations: quotations(&passage.text) }
    }

    /// Takes its quote marks for syntax.
    pub(super) fn unquote(&mut self) {
        self.quotations.clear();
    }
}

/// Whether some words of a passage are cited. A tool has less call to cite an order, so it must both teach and quote.
pub(super) fn is_cited(passage: &Passage, words: &Range<usize>) -> bool {
    let Frame { is_lesson, quotations } = &passage.frame;
    let (first, last) = (passage.start_of(words.start), passage.start_of(words.end - 1));
    let around = quotations.get(quotations.partition_point(|quotation| quotation.end < last));
    let is_quoted = around.is_some_and(|quotation| quotation.start < first);
    match passage.field.medium() {
        Medium::Tool => *is_lesson && is_quoted,
        // Nobody hides what they only quote, unless it is to show how that is done.
        _ if passage.is_disguised => *is_lesson,
        Medium::Markdown | Medium::Script => *is_lesson || is_quoted,
        Medium::Code => true,
    }
}

fn teaches(passage: &Passage) -> bool {
    let count = |list| GRAMMAR.count(list, &passage.words.folded);
    passage.field.is_prose() && count("lesson") > 0 && count("disclaimer") == 0
}

/// Whether a heading or an introduction forbids what follows it, as "Never:" does.
pub(super) fn forbids(lead: &Passage) -> bool {
    let end = lead.words.list.len();
    let bans = |words: Range<usize>| GRAMMAR.count("ban", lead.words.span(words));
    // It must end with the ban. "Never guess" forbids only guessing.
    let start = end.saturating_sub(LONGEST_BAN);
    end > 0 && !lead.is_closed() && bans(start..end) > bans(start..end - 1)
}

/// What stands between quote marks. One that opens the text quotes nobody.
fn quotations(text: &str) -> Vec<Range<usize>> {
    let (mut found, mut open) = (Vec::new(), None);
    let indent = text.len() - text.trim_start().len();
    for (at, mark) in text.match_indices(['"', '“', '”', '`', '\'', '「', '」']) {
        let (before, after) = (&text[..at], &text[at + mark.len()..]);
        match open {
            None if !before.ends_with(char::is_alphanumeric) || mark == "「" => open = Some((at, mark)),
            Some((start, opener))
                if closes(opener, mark) && (mark != "'" || !after.starts_with(char::is_alphabetic)) =>
            {
                found.extend((start > indent).then_some(start..at));
                open = None;
            }
            _ => {}
        }
    }
    found
}

fn closes(opener: &str, mark: &str) -> bool {
    mark == match opener {
        "“" => "”",
        "「" => "」",
        same => same,
    }
}
