//! A patch as numbered lines, one bounded page at a time. The pages together hold every line.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use super::{Kind, Read, parts};
use crate::contract::change::ChangeSet;
use crate::contract::limits::{MAX_PAGE_DIFF_BYTES, MAX_PAGE_FILES, MAX_PAGE_LINES};
use crate::contract::{Code, Error, Result, text};

/// A longer line comes in pieces, so that it too can go over several pages.
const PIECE_BYTES: usize = 8 << 10;

/// Where a page begins. Both count from 0, and are written from 1, as `FILE` or `FILE.LINE`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Cursor {
    pub(crate) file: usize,
    pub(crate) line: usize,
}

#[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "only that feature reads it all"))]
pub(crate) struct Page {
    pub(crate) files: Vec<Shown>,
    pub(crate) from: Cursor,
    pub(crate) next: Option<Cursor>,
    /// Of the whole patch: how many paths of each kind lie under each top folder, or under "" for the mount itself.
    pub(crate) totals: BTreeMap<(String, Kind), usize>,
}

#[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "only that feature reads it all"))]
pub(crate) struct Shown {
    pub(crate) name: String,
    pub(crate) kind: Kind,
    pub(crate) lines: Vec<Line>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Line {
    /// `+`, `-`, a space, or None for a line that is about the file.
    pub(crate) sign: Option<char>,
    pub(crate) old: Option<usize>,
    pub(crate) new: Option<usize>,
    pub(crate) text: String,
    /// It is a later piece of a long line.
    pub(crate) is_continued: bool,
}

pub(crate) fn page(set: &ChangeSet, read: Read, from: Cursor) -> Result<Page> {
    let parts = parts(set);
    let mut page = Page { files: Vec::new(), from, next: None, totals: BTreeMap::new() };
    for part in &parts {
        let top = part.name.split_once('/').map_or("", |(top, _)| top);
        *page.totals.entry((top.to_owned(), part.kind)).or_default() += 1;
    }
    let (mut count, mut bytes) = (0, 0);
    for (file, part) in parts.iter().enumerate().skip(from.file) {
        if page.files.len() == MAX_PAGE_FILES {
            return Ok(Page { next: Some(Cursor { file, line: 0 }), ..page });
        }
        let whole = format!("{}{}", part.header, part.body(read)?);
        let mut shown = Shown { name: part.name.clone(), kind: part.kind, lines: Vec::new() };
        for (line, next) in
            lines(&whole).flat_map(pieces).enumerate().skip(if file == from.file { from.line } else { 0 })
        {
            (count, bytes) = (count + 1, bytes + next.text.len());
            if count > MAX_PAGE_LINES || bytes > MAX_PAGE_DIFF_BYTES {
                page.files.extend(Some(shown).filter(|shown| !shown.lines.is_empty()));
                return Ok(Page { next: Some(Cursor { file, line }), ..page });
            }
            shown.lines.push(next);
        }
        page.files.push(shown);
    }
    Ok(page)
}

/// Parses a part into numbered lines, without those that only repeat the file's name and kind.
fn lines(part: &str) -> impl Iterator<Item = Line> {
    const IMPLIED: [&str; 7] = [
        "diff --git ",
        "--- ",
        "+++ ",
        "similarity ",
        "rename to ",
        "new file mode 100644",
        "deleted file mode 100644",
    ];
    let mut numbers: Option<[usize; 2]> = None;
    part.split_terminator('\n').filter_map(move |line| {
        let sign = line.chars().next().filter(|sign| "+- ".contains(*sign));
        let (Some(sign), Some([old, new])) = (sign, &mut numbers) else {
            if line.starts_with("@@ ") {
                let mut starts = line.split(' ').skip(1).map(|range| range.get(1..)?.split(',').next()?.parse().ok());
                numbers = Some([(); 2].map(|()| starts.next().flatten().unwrap_or(1)));
            }
            let note = Line { sign: None, old: None, new: None, text: line.to_owned(), is_continued: false };
            return (!IMPLIED.iter().any(|start| line.starts_with(start))).then_some(note);
        };
        let take = |number: &mut usize, has_line: bool| has_line.then(|| std::mem::replace(number, *number + 1));
        Some(Line {
            sign: Some(sign),
            old: take(old, sign != '+'),
            new: take(new, sign != '-'),
            text: line[1..].into(),
            is_continued: false,
        })
    })
}

fn pieces(Line { sign, mut old, mut new, text, .. }: Line) -> impl Iterator<Item = Line> {
    let mut next = Some(0);
    std::iter::from_fn(move || {
        let (start, rest) = (next?, &text[next?..]);
        let piece = &rest[..rest.floor_char_boundary(PIECE_BYTES)];
        next = (piece.len() < rest.len()).then_some(start + piece.len());
        Some(Line { sign, old: old.take(), new: new.take(), text: piece.to_owned(), is_continued: start > 0 })
    })
}

impl Page {
    #[cfg(feature = "cli")]
    pub(crate) fn total(&self) -> usize {
        self.totals.values().sum()
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => write!(f, "{}", self.file + 1),
            line => write!(f, "{}.{}", self.file + 1, line + 1),
        }
    }
}

impl FromStr for Cursor {
    type Err = Error;

    fn from_str(given: &str) -> Result<Self> {
        let (file, line) = given.split_once('.').unwrap_or((given, "1"));
        let [file, line] = [file, line].map(|number| number.parse::<usize>().ok()?.checked_sub(1));
        file.zip(line).map(|(file, line)| Self { file, line }).ok_or_else(|| {
            Error::usage(
                Code::Usage,
                format!("`{}` is no place in a diff: give a file's number", text::cut(given, 100)),
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_files_own_lines_are_numbered_and_never_taken_for_the_patchs() {
        let part = "diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -7,2 +9,2 @@\n same\n--- a/x\n+++ b/x\n\\ No newline\n";
        let seen: Vec<_> = lines(part).map(|Line { sign, old, new, text, .. }| (sign, old, new, text)).collect();
        let expected = [
            (None, None, None, "@@ -7,2 +9,2 @@"),
            (Some(' '), Some(7), Some(9), "same"),
            (Some('-'), Some(8), None, "-- a/x"),
            (Some('+'), None, Some(10), "++ b/x"),
            (None, None, None, "\\ No newline"),
        ];
        assert_eq!(seen, expected.map(|(sign, old, new, text)| (sign, old, new, text.to_owned())));
    }
}
