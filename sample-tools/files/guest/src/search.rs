//! The `search` tool, on ripgrep's engine.

use std::fs::File;
use std::io::{self, Read};
use std::iter;

use grep_matcher::{LineTerminator, Matcher};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkContextKind, SinkMatch};

use crate::host::{self, Kind};
use crate::page::{FULL, Page, counted};
use crate::pattern::Pattern;
use crate::walk::Walk;
use crate::{Place, Result, lookalike, text};

/// These keep a huge pattern or line well inside the instance's memory.
const REGEX_BYTES: usize = 16 << 20;
const LINE_BYTES: usize = 64 << 20;

/// How many files the host is asked for in one step. It gives half of them at most, and gets the next ones ready.
const MOST_AT_ONCE: usize = 256;

pub struct Query<'a> {
    pub pattern: &'a str,
    pub glob: Option<&'a str>,
    pub literal: bool,
    pub ignore_case: bool,
    pub context: u32,
    pub limit: u32,
}

pub fn search(start: &Place, query: &Query) -> Result<String> {
    let mut search = Search::new(query)?;
    let start = &lookalike::find(start)?;
    if start.metadata()?.is_dir() {
        // Some models fill an optional parameter with an empty string.
        let glob = query.glob.filter(|glob| !glob.is_empty());
        let glob = glob.map(|glob| Pattern::new(start, glob)).transpose()?;
        return search.tree(start, glob.as_ref());
    }
    let (file, _) = start.open()?;
    search.file(start, file).map_err(|error| start.explain(error))?;
    if search.found.page.is_empty() {
        if search.found.met_binary {
            return Err(format!("{start} is a binary file."));
        }
        search.found.page.note("No line matches.");
    }
    Ok(search.found.page.finish())
}

struct Search {
    searcher: Searcher,
    matcher: RegexMatcher,
    found: Found,
}

impl Search {
    fn new(query: &Query) -> Result<Self> {
        if query.pattern.contains('\n') {
            return Err("The pattern holds a line break, but a match lies within one line.".into());
        }
        let matcher = RegexMatcherBuilder::new()
            .fixed_strings(query.literal)
            .case_insensitive(query.ignore_case)
            .multi_line(true)
            .crlf(true)
            .size_limit(REGEX_BYTES)
            .dfa_size_limit(REGEX_BYTES)
            .build(query.pattern)
            .map_err(|error| format!("The pattern is not valid: {error}\nFor plain text, set literal to true."))?;
        let searcher = SearcherBuilder::new()
            .line_terminator(LineTerminator::crlf())
            .binary_detection(BinaryDetection::quit(0))
            .bom_sniffing(false)
            .before_context(query.context as usize)
            .after_context(query.context as usize)
            .heap_limit(Some(LINE_BYTES))
            .build();
        let found = Found { limit: query.limit.into(), ..Found::default() };
        Ok(Self { searcher, matcher, found })
    }

    fn tree(mut self, folder: &Place, glob: Option<&Pattern>) -> Result<String> {
        let mut walk = Walk::new(folder, |place| glob.is_none_or(|g| g.may_match_in(place)))?;
        let files = walk.by_ref().filter(|entry| entry.kind == Kind::File).map(|entry| entry.place);
        let unreadable = self.files(files.filter(|place| glob.is_none_or(|glob| glob.matches(place))));
        let mut out = walk.conclude(self.found.page, "No line matches");
        if unreadable > 0 {
            let files = counted(unreadable, "file");
            out += &format!("[Skipped {files} that could not be read.]\n");
        }
        Ok(out)
    }

    /// Gives how many could not be read. It reads few at first, in case those hold all that is wanted.
    fn files(&mut self, mut files: impl Iterator<Item = Place>) -> u64 {
        let (mut places, mut paths, mut unreadable) = (Vec::new(), Vec::new(), 0);
        for ahead in iter::successors(Some(1), |ahead| Some(MOST_AT_ONCE.min(2 * ahead))) {
            places.extend(files.by_ref().take(ahead - places.len()));
            paths.extend(places[paths.len()..].iter().map(|place| place.path().to_string_lossy().into_owned()));
            let contents = host::read_files(&paths);
            paths.drain(..contents.len());
            if contents.is_empty() {
                break;
            }
            for (place, content) in places.drain(..contents.len()).zip(contents) {
                let searched = match content {
                    Some(bytes) if text::is_plain(&bytes) => self.plain(&place, &bytes),
                    Some(bytes) => self.file(&place, &bytes[..]),
                    None => File::open(place.path()).and_then(|file| self.file(&place, file)),
                };
                unreadable += u64::from(searched.is_err());
                if self.found.stopped {
                    return unreadable;
                }
            }
        }
        unreadable
    }

    fn plain(&mut self, place: &Place, bytes: &[u8]) -> io::Result<()> {
        let sink = FileSink { place, matcher: &self.matcher, found: &mut self.found, in_group: false };
        self.searcher.search_slice(&self.matcher, bytes, sink)
    }

    fn file(&mut self, place: &Place, file: impl Read) -> io::Result<()> {
        let Some(decoded) = text::decode(file)? else {
            self.found.met_binary = true;
            return Ok(());
        };
        let sink = FileSink { place, matcher: &self.matcher, found: &mut self.found, in_group: false };
        self.searcher.search_reader(&self.matcher, decoded, sink)
    }
}

#[derive(Default)]
struct Found {
    page: Page,
    matches: u64,
    limit: u64,
    stopped: bool,
    met_binary: bool,
}

impl Found {
    fn stop(&mut self, note: String) -> bool {
        self.page.note(note);
        self.stopped = true;
        false
    }

    fn push(&mut self, line: &str) -> bool {
        self.page.push(line)
            || self.stop(format!("{FULL}. For the rest, narrow path, glob or pattern, or lower context."))
    }

    /// Called on meeting a further match, so the note appears only if there is more to find.
    fn has_room(&mut self) -> bool {
        self.matches < self.limit
            || self.stop(format!(
                "Stopped after {}. For the rest, raise limit, or narrow path, glob or pattern.",
                counted(self.limit, "matching line")
            ))
    }
}

/// Prints the lines of one file as grep does. Each method returns whether to go on.
struct FileSink<'a> {
    place: &'a Place,
    matcher: &'a RegexMatcher,
    found: &'a mut Found,
    in_group: bool,
}

impl FileSink<'_> {
    fn print(&mut self, searcher: &Searcher, number: Option<u64>, mark: char, line: &[u8]) -> bool {
        let divide = searcher.after_context() > 0 && !self.in_group && !self.found.page.is_empty();
        let divider = if divide { "--\n" } else { "" };
        self.in_group = true;

        let line = text::without_ending(line);
        let first_match = || self.matcher.find(line).ok().flatten();
        let text = text::excerpt(line, || first_match().map_or(0, |found| found.start()));
        let (place, number) = (self.place, number.unwrap_or_default());
        self.found.push(&format!("{divider}{place}{mark}{number}{mark}{text}"))
    }
}

impl Sink for FileSink<'_> {
    type Error = io::Error;

    fn matched(&mut self, searcher: &Searcher, line: &SinkMatch<'_>) -> io::Result<bool> {
        let go_on = self.found.has_room() && self.print(searcher, line.line_number(), ':', line.bytes());
        self.found.matches += 1;
        Ok(go_on)
    }

    fn context(&mut self, searcher: &Searcher, line: &SinkContext<'_>) -> io::Result<bool> {
        let wanted = *line.kind() != SinkContextKind::Before || self.found.has_room();
        Ok(wanted && self.print(searcher, line.line_number(), '-', line.bytes()))
    }

    fn context_break(&mut self, _: &Searcher) -> io::Result<bool> {
        self.in_group = false;
        Ok(true)
    }

    /// A NUL byte further in than `text::decode` looks.
    fn binary_data(&mut self, _: &Searcher, _: u64) -> io::Result<bool> {
        self.found.met_binary = true;
        Ok(false)
    }
}

#[cfg(test)]
mod tests;
