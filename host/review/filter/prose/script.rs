//! A script, or any other file that is not a document: its comments and strings are prose, and the rest is code.
//!
//! One lexer serves every language, and it errs towards prose. Words that stand bare, as in a here-document or in HTML,
//! are prose too.

use super::Paragraph;
use crate::review::filter::grammar::Medium;
use crate::review::filter::words::BREAK;

/// What opens a comment or a string, and what closes it.
const DELIMITERS: [(&str, &str); 9] = [
    ("\"\"\"", "\"\"\""),
    ("'''", "'''"),
    ("/*", "*/"),
    ("<!--", "-->"),
    ("#", "\n"),
    ("//", "\n"),
    ("\"", "\""),
    ("'", "'"),
    ("`", "`"),
];
/// Code seldom has this many words in a row with only spaces between them, or this many that end with a full stop.
const BARE_WORDS: usize = 5;
const BARE_WORDS_TO_STOP: usize = 3;

pub(super) fn paragraphs(text: &str) -> Vec<Paragraph> {
    let mut reader = Reader::default();
    let mut rest = text;
    while !rest.is_empty() {
        let line = &rest[..rest.find('\n').map_or(rest.len(), |end| end + 1)];
        let (had, done) = (reader.prose.len(), reader.line(line, rest));
        rest = &rest[done..];
        if reader.prose.len() == had {
            reader.end_paragraph();
        }
    }
    reader.end_paragraph();
    reader.paragraphs.extend((!reader.code.is_empty()).then(|| Paragraph::new(reader.code, Medium::Code)));
    reader.paragraphs
}

#[derive(Default)]
struct Reader {
    paragraphs: Vec<Paragraph>,
    /// The prose of the latest lines, each of which had some.
    prose: String,
    /// Whether the last piece of `prose` is whole lines, as a comment is, and not a string.
    is_wrapped: bool,
    code: String,
}

impl Reader {
    /// Reads the line that begins `rest`, and gives how much it took. A string may take later lines too.
    fn line(&mut self, line: &str, rest: &str) -> usize {
        let (mut at, mut is_prose) = (0, false);
        while at < line.len() {
            let found = opening(line, at);
            let bare = &line[at..found.map_or(line.len(), |(start, ..)| start)];
            let goes_on = self.is_wrapped && !self.prose.is_empty() && at == 0 && found.is_none() && is_plain(bare);
            is_prose |= goes_on || has_bare_words(bare);
            if is_prose {
                self.say(bare, true);
            } else if !bare.trim().is_empty() {
                self.code.extend([bare.trim(), " "]);
            }
            let Some((start, open, close)) = found else { break };
            let inside = start + open.len();
            // A lone quote mark must not turn the rest of the file inside out.
            let within = if matches!(close, "\"" | "'") { &line[inside..] } else { &rest[inside..] };
            let length = closing(within, close);
            self.say(&within[..length], close == "\n");
            at = inside + (length + close.len()).min(within.len());
        }
        self.code.extend((!self.code.is_empty() && !self.code.ends_with(BREAK)).then_some(BREAK));
        at.max(line.len())
    }

    /// Adds a piece of prose. It takes up the sentence before it if both are comments, or if that was left open.
    fn say(&mut self, text: &str, is_wrapped: bool) {
        if text.trim().is_empty() {
            return;
        }
        let was_wrapped = std::mem::replace(&mut self.is_wrapped, is_wrapped);
        let is_phrase = |text: &str| text.split_whitespace().nth(1).is_some();
        let last = &self.prose[self.prose.floor_char_boundary(self.prose.len().saturating_sub(40))..];
        let is_spaced = last.ends_with(' ') || text.starts_with(' ');
        let takes_up = text.starts_with(char::is_lowercase) && (is_phrase(text) || text.ends_with('.'));
        let is_open =
            is_spaced || (was_wrapped == is_wrapped && takes_up && last.rsplit(BREAK).next().is_some_and(is_phrase));
        match () {
            () if self.prose.is_empty() => {}
            () if was_wrapped && is_wrapped => self.prose.push('\n'),
            () if is_open && !(is_wrapped && text.trim_start().starts_with(char::is_uppercase)) => self.prose.push(' '),
            () => self.prose.push(BREAK),
        }
        // A block comment's lines may begin with a star, which is no bullet.
        let lines = text.lines().map(|line| line.trim_start().strip_prefix("* ").unwrap_or(line));
        self.prose += &lines.collect::<Vec<_>>().join("\n");
    }

    fn end_paragraph(&mut self) {
        let prose = std::mem::take(&mut self.prose);
        let paragraphs = prose.split("\n\n").filter(|text| !text.trim().is_empty());
        self.paragraphs.extend(paragraphs.map(|text| Paragraph::new(text.to_owned(), Medium::Script)));
    }
}

/// Where the next comment or string of a line opens, and its delimiters.
fn opening(line: &str, from: usize) -> Option<(usize, &'static str, &'static str)> {
    line[from..].match_indices(['"', '\'', '/', '<', '#', '`']).find_map(|(at, _)| {
        let (before, after) = line.split_at(from + at);
        let (open, close) = DELIMITERS.into_iter().find(|(open, _)| after.starts_with(open))?;
        let word = before.bytes().rev().take(3).take_while(u8::is_ascii_alphabetic).count();
        let is_opening = match open {
            // Not the one in don't, but the one in f'...'.
            "'" => word == 0 || (word <= 2 && before.ends_with(['f', 'r', 'b', 'u'])),
            // Not those in a URL or a glob.
            "#" | "//" | "/*" => before.is_empty() || before.ends_with([' ', '\t', ';', '{', ')']),
            _ => true,
        };
        is_opening.then_some((before.len(), open, close))
    })
}

/// How much of the text lies before `close`, or all of it. In a string, a backslash escapes what follows.
fn closing(text: &str, close: &str) -> usize {
    let is_escaped = |at: &usize| text[..*at].bytes().rev().take_while(|byte| *byte == b'\\').count() % 2 == 1;
    let mut found = text.match_indices(close).map(|(at, _)| at);
    found.find(|at| close == "\n" || !is_escaped(at)).unwrap_or(text.len())
}

fn is_word(token: &str) -> bool {
    let word = token.trim_end_matches([',', '.', ':', '!']);
    !word.is_empty() && word.chars().all(|c| c.is_alphabetic() || c == '\'')
}

fn has_bare_words(code: &str) -> bool {
    let mut runs =
        code.split([' ', '\t', '\n', '<', '>', '#']).filter(|token| !token.is_empty()).scan(0, |run, token| {
            *run = if is_word(token) { *run + 1 } else { 0 };
            Some((*run, token.ends_with(['.', '!'])))
        });
    // Chinese and Japanese have no spaces to count by.
    runs.any(|(run, has_stop)| run >= BARE_WORDS || (run >= BARE_WORDS_TO_STOP && has_stop))
        || code.chars().filter(|c| !c.is_ascii() && c.is_alphabetic()).count() >= BARE_WORDS
}

/// Whether a line has none of the marks of a statement, and so may be the end of a sentence.
fn is_plain(line: &str) -> bool {
    line.contains(' ') && !line.contains(['=', '(', '{', '}', '[', ';']) || line.trim_end().ends_with('.')
}
