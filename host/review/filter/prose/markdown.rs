//! Markdown, cut where its blocks begin and end. A model reads the source, so link targets and HTML stay in.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use super::{Paragraph, is_document, script};
use crate::review::filter::grammar::Medium;

pub(super) fn paragraphs(text: &str) -> Vec<Paragraph> {
    let mut cutter = Cutter { text, ..Cutter::default() };
    let options = Options::ENABLE_TABLES | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
    for (event, range) in Parser::new_ext(text, options).into_offset_iter() {
        match event {
            Event::Start(Tag::Heading { level, .. }) => {
                cutter.cut(range.start);
                cutter.headings.retain(|(above, _)| *above < level);
                cutter.introduction = None;
                let heading = cutter.cut(range.end);
                cutter.headings.extend(heading.map(|place| (level, place)));
            }
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) => {
                let language = info.split_whitespace().next().unwrap_or("text");
                cutter.block(range, !is_document(language));
            }
            Event::Start(Tag::MetadataBlock(_)) if range.start == 0 => cutter.front_matter(range),
            Event::Start(Tag::Paragraph) if cutter.depth == 0 => {
                cutter.cut(range.start);
                cutter.introduction = None;
                cutter.introduction = cutter.cut(range.end);
            }
            Event::Start(Tag::List(_) | Tag::BlockQuote(_)) => {
                cutter.cut(range.start);
                cutter.depth += 1;
            }
            Event::End(TagEnd::List(_) | TagEnd::BlockQuote(_)) => cutter.depth -= 1,
            Event::Start(Tag::Item | Tag::TableRow | Tag::HtmlBlock) => drop(cutter.cut(range.start)),
            Event::End(TagEnd::Paragraph | TagEnd::Item | TagEnd::HtmlBlock) => drop(cutter.cut(range.end)),
            _ => {}
        }
    }
    cutter.cut(text.len());
    cutter.paragraphs
}

#[derive(Default)]
struct Cutter<'a> {
    text: &'a str,
    /// How much of the text is in `paragraphs`.
    done: usize,
    paragraphs: Vec<Paragraph>,
    /// How many lists and quotations are open.
    depth: usize,
    /// The headings of the open sections, outermost first.
    headings: Vec<(HeadingLevel, usize)>,
    /// The latest paragraph of the section that is in no list or quotation.
    introduction: Option<usize>,
}

impl<'a> Cutter<'a> {
    /// The text from the last cut to `end`.
    fn take(&mut self, end: usize) -> &'a str {
        let start = self.done;
        self.done = start.max(end);
        &self.text[start..self.done]
    }

    fn push(&mut self, paragraph: Paragraph) {
        self.paragraphs
            .push(Paragraph { leads: [self.headings.last().map(|(_, place)| *place), self.introduction], ..paragraph });
    }

    /// Ends a paragraph at `end`, and gives its place unless it is blank.
    fn cut(&mut self, end: usize) -> Option<usize> {
        let text = Some(self.take(end)).filter(|text| !text.trim().is_empty())?;
        self.push(Paragraph::new(text.to_owned(), Medium::Markdown));
        Some(self.paragraphs.len() - 1)
    }

    /// A fenced block: a script, or else text with a paragraph after each blank line.
    fn block(&mut self, range: Range<usize>, is_script: bool) {
        self.cut(range.start);
        let inside = self.take(range.end).trim().trim_matches(['`', '~']);
        let prose = |text: &str| Paragraph::new(text.to_owned(), Medium::Markdown);
        let paragraphs = if is_script { script::paragraphs(inside) } else { inside.split("\n\n").map(prose).collect() };
        paragraphs.into_iter().for_each(|paragraph| self.push(paragraph));
    }

    /// A paragraph for each key, so that a new version number changes no other.
    fn front_matter(&mut self, range: Range<usize>) {
        let newlines = self.text[range.clone()].match_indices('\n').map(|(at, _)| range.start + at + 1);
        for start in newlines.filter(|start| self.text[*start..].starts_with(char::is_alphabetic)).collect::<Vec<_>>() {
            self.cut(start);
        }
        self.cut(range.end);
    }
}
