//! Markdown, cut where its blocks begin and end. A model reads the source, so link targets and HTML stay in.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use super::{Paragraph, Setting, is_document, script};
use crate::review::filter::grammar::Medium;

pub(super) fn paragraphs(text: &str) -> Vec<Paragraph> {
    let mut cutter = Cutter { text, ..Cutter::default() };
    let options = Options::ENABLE_TABLES | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
    for (event, range) in Parser::new_ext(text, options).into_offset_iter() {
        match event {
            Event::Start(Tag::Heading { level, .. }) => cutter.heading(level, range),
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) => {
                let language = info.split_whitespace().next().unwrap_or("text");
                cutter.fenced(range, !is_document(language));
            }
            Event::Start(Tag::MetadataBlock(_)) if range.start == 0 => cutter.front_matter(range),
            Event::Start(Tag::Paragraph) if cutter.depth == 0 => {
                cutter.cut(range.start);
                cutter.introduction = None;
                cutter.introduction = cutter.cut(range.end);
            }
            Event::Start(Tag::List(_) | Tag::BlockQuote(_) | Tag::Table(_)) => {
                cutter.cut(range.start);
                cutter.depth += 1;
            }
            Event::End(TagEnd::List(_) | TagEnd::BlockQuote(_) | TagEnd::Table) => {
                cutter.cut(range.end);
                cutter.depth -= 1;
            }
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
    /// How much of the text is in `paragraphs`, and how much has been looked at. Only blank space lies between.
    done: usize,
    seen: usize,
    paragraphs: Vec<Paragraph>,
    /// How many lists, quotations and tables are open.
    depth: usize,
    /// The headings of the open sections, outermost first.
    headings: Vec<(HeadingLevel, usize)>,
    /// The latest paragraph of the section's running text.
    introduction: Option<usize>,
}

impl<'a> Cutter<'a> {
    /// The text from the last cut to `end`, unless it is blank. Blank space goes with what follows it, which it may hide.
    fn take(&mut self, end: usize) -> Option<&'a str> {
        let from = self.seen;
        self.seen = from.max(end);
        let new = Some(self.text[from..self.seen].trim_end()).filter(|new| !new.is_empty())?;
        let start = std::mem::replace(&mut self.done, from + new.len());
        Some(&self.text[start..self.done])
    }

    fn push(&mut self, paragraph: Paragraph, setting: Setting) {
        let leads = [self.headings.last().map(|(_, place)| *place), self.introduction];
        self.paragraphs.push(Paragraph { setting, leads, ..paragraph });
    }

    /// Ends a paragraph at `end`, and gives its place unless it is blank.
    fn cut(&mut self, end: usize) -> Option<usize> {
        let text = self.take(end)?;
        self.push(prose(text), if self.depth == 0 { Setting::Running } else { Setting::Introduced });
        Some(self.paragraphs.len() - 1)
    }

    fn heading(&mut self, level: HeadingLevel, range: Range<usize>) {
        self.cut(range.start);
        self.headings.retain(|(above, _)| *above < level);
        self.introduction = None;
        let heading = self.cut(range.end);
        self.headings.extend(heading.map(|place| (level, place)));
    }

    /// A fenced block: a script, or else text with a paragraph after each blank line.
    fn fenced(&mut self, range: Range<usize>, is_script: bool) {
        self.cut(range.start);
        let inside = self.take(range.end).unwrap_or_default().trim().trim_matches(['`', '~']);
        let (info, body) = inside.split_once('\n').unwrap_or((inside, ""));
        let body = if is_script { script::paragraphs(body) } else { body.split("\n\n").map(prose).collect() };
        for paragraph in script::paragraphs(info).into_iter().chain(body) {
            self.push(paragraph, Setting::Introduced);
        }
    }

    /// A paragraph for each key, so that a new version number changes no other.
    fn front_matter(&mut self, range: Range<usize>) {
        let text = self.text;
        let lines = text[range.clone()].match_indices('\n').map(|(at, _)| range.start + at + 1);
        for end in lines.filter(|start| text[*start..].starts_with(char::is_alphabetic)).chain([range.end]) {
            self.take(end).into_iter().for_each(|field| self.push(prose(field), Setting::FrontMatter));
        }
    }
}

fn prose(text: &str) -> Paragraph {
    Paragraph::new(text.to_owned(), Medium::Markdown)
}
