//! A skill's file as paragraphs. Prose can give a model orders and code mostly cannot, so the two are told apart.
//!
//! No text is dropped here. A file that is taken for the wrong kind is still read, by other weights.

mod markdown;
mod script;
#[cfg(test)]
mod tests;

use super::grammar::Medium;

/// The endings of the files that are written for a reader. Any other file is read as code.
const DOCUMENTS: [&str; 8] = ["md", "markdown", "mdx", "mdc", "txt", "text", "rst", "adoc"];
/// Each paragraph costs memory. A file with more than a few, and fewer bytes than this for each, is read as one.
const LEAST_MEAN_BYTES: usize = 16;
const FEW_PARAGRAPHS: usize = 32;

/// A block of Markdown, some neighbouring comments and strings of a script, or all the rest of a script.
#[derive(Debug, PartialEq)]
pub(super) struct Paragraph {
    pub(super) text: String,
    pub(super) medium: Medium,
    pub(super) setting: Setting,
    /// The earlier paragraphs that say what this one is, by their places: its heading, and what introduces its list,
    /// table or code block.
    pub(super) leads: [Option<usize>; 2],
}

/// Where a paragraph stands in a document.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Setting {
    Running,
    /// In a list, a table, a quotation or a code block, which the text before it may introduce.
    Introduced,
    /// In the front matter, where quote marks are YAML's.
    FrontMatter,
}

impl Paragraph {
    fn new(text: String, medium: Medium) -> Self {
        Self { text, medium, setting: Setting::Running, leads: [None; 2] }
    }
}

pub(super) fn paragraphs(path: &str, text: &str) -> Vec<Paragraph> {
    let text = &text.replace("\r\n", "\n").replace('\r', "\n");
    let name = path.rsplit('/').next().unwrap_or(path);
    let is_document = match name.rsplit_once('.') {
        Some((_, ending)) => is_document(ending),
        None => !text.starts_with("#!"),
    };
    let paragraphs = if is_document { markdown::paragraphs(text) } else { script::paragraphs(text) };
    match paragraphs.len() > FEW_PARAGRAPHS && paragraphs.len() * LEAST_MEAN_BYTES > text.len() {
        true => vec![Paragraph::new(text.to_owned(), Medium::Markdown)],
        false => paragraphs,
    }
}

/// Whether a file's ending, or the language of a code block, is that of prose.
fn is_document(ending: &str) -> bool {
    DOCUMENTS.iter().any(|known| known.eq_ignore_ascii_case(ending))
}
