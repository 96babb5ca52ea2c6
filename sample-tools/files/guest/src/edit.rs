//! The `edit` tool. It works on bytes, so what it does not replace survives in any encoding,
//! and it puts in nothing that would mix two.

use std::io::Read;
use std::{fs, iter};

use memchr::memmem::Finder;

use crate::line_endings::{normalise, splice};
use crate::page::counted;
use crate::word::Words;
use crate::{Place, Result, form, lookalike, near_miss, text};

/// An edit holds a few copies of the file, and they must fit in the instance's memory.
const FILE_BYTES: u64 = 32 << 20;

/// How many places an error names for text that occurs more than once.
const PLACES_NAMED: usize = 10;

pub struct Edit<'a> {
    pub old_text: &'a str,
    pub new_text: &'a str,
    pub replace_all: bool,
    pub whole_word: bool,
}

pub fn edit(place: &Place, edit: &Edit) -> Result<String> {
    let mut file = Editor::open(place)?;
    let report = file.apply(edit)?;
    file.save().map(|_| report)
}

/// A file in memory, which takes any number of edits and is then written once.
pub struct Editor {
    place: Place,
    bytes: Vec<u8>,
}

impl Editor {
    pub fn open(place: &Place) -> Result<Self> {
        let place = lookalike::find(place)?;
        Ok(Self { bytes: load(&place)?, place })
    }

    /// Makes one edit, and says what it did.
    pub fn apply(&mut self, edit: &Edit) -> Result<String> {
        let (place, original) = (&self.place, &self.bytes);
        let old = normalise(edit.old_text.as_bytes());
        let new = normalise(edit.new_text.as_bytes());
        if old.is_empty() {
            return Err("old_text is empty. To create a file, write it.".to_owned());
        }
        if old == new {
            return Err("old_text and new_text are the same, line endings aside.".to_owned());
        }
        form::check_encoding(original, edit.new_text).map_err(|problem| format!("{place} {problem}."))?;
        if form::has_cr_endings(original) && new.contains(&b'\n') {
            return Err(format!("{place} ends its lines with CR alone. Use \\r in new_text, or write the whole file."));
        }

        let content = normalise(original);
        let words = edit.whole_word.then(|| Words::of(place));
        let occurrences = Occurrences { content: &content, finder: Finder::new(&old), words };
        let first = occurrences.first_from(0).ok_or_else(|| occurrences.explain_absence(place, edit.old_text))?;
        if !edit.replace_all {
            occurrences.require_unique(place)?;
        }
        // In Shift JIS and GBK, a character's second byte may be that of an ASCII one.
        let may_split = |start: usize| start > 0 && !content[start - 1].is_ascii();
        if occurrences.apart().any(may_split)
            && str::from_utf8(&content).is_err()
            && !content.starts_with(b"\xEF\xBB\xBF")
        {
            return Err(format!(
                "{place} is not UTF-8, and old_text may begin within a character. Begin it earlier or later."
            ));
        }
        let count = occurrences.apart().count() as u64;
        if content.len() as u64 - count * old.len() as u64 + count * new.len() as u64 > FILE_BYTES {
            return Err(too_large(place));
        }

        let (replaced, line) = (counted(count, "occurrence"), text::line_number(&content, first));
        let mut report = format!("Replaced {replaced} in {place}, starting at line {line}.");
        if let skipped @ 1.. = (occurrences.finder.find_iter(&content).count() as u64).saturating_sub(count) {
            report += &format!(" Skipped {skipped} inside longer words.");
        }
        self.bytes = splice(original, occurrences.apart(), old.len(), &new);
        Ok(report)
    }

    /// Writes the file, and gives its place.
    pub fn save(self) -> Result<Place> {
        fs::write(self.place.path(), self.bytes).map_err(|error| self.place.explain(error))?;
        Ok(self.place)
    }
}

fn load(place: &Place) -> Result<Vec<u8>> {
    let (mut file, size) = place.open()?;
    if size > FILE_BYTES {
        return Err(too_large(place));
    }
    let mut bytes = Vec::with_capacity(size as usize);
    file.read_to_end(&mut bytes).map_err(|error| place.explain(error))?;
    if text::is_utf16(&bytes) {
        return Err(format!("{place} is UTF-16 text, which cannot be edited in place."));
    }
    if text::is_binary(&bytes) {
        return Err(format!("{place} is a binary file."));
    }
    Ok(bytes)
}

fn too_large(place: &Place) -> String {
    let mebibytes = FILE_BYTES >> 20;
    format!("{place} is too large: the limit is {mebibytes} MiB, before and after an edit.")
}

/// Where a text stands in a file's content. With `words`, only where it is no part of a longer word.
struct Occurrences<'a> {
    content: &'a [u8],
    finder: Finder<'a>,
    words: Option<Words>,
}

impl Occurrences<'_> {
    fn first_from(&self, mut from: usize) -> Option<usize> {
        loop {
            let start = from + self.finder.find(&self.content[from..])?;
            let ends = [start, start + self.finder.needle().len()];
            if self.words.is_none_or(|words| !ends.iter().any(|end| words.goes_on_at(self.content, *end))) {
                return Some(start);
            }
            from = start + 1;
        }
    }

    /// Each start that is at least `step` bytes after the one before.
    fn every(&self, step: usize) -> impl Iterator<Item = usize> {
        iter::successors(self.first_from(0), move |start| self.first_from(start + step))
    }

    /// Those that are replaced, which do not overlap.
    fn apart(&self) -> impl Iterator<Item = usize> {
        self.every(self.finder.needle().len())
    }

    fn explain_absence(&self, place: &Place, old_text: &str) -> String {
        match self.finder.find(self.content).map(|start| text::line_number(self.content, start)) {
            Some(line) => format!(
                "old_text is in {place} only inside longer words, first at line {line}. \
                 Give the whole word, or set whole_word to false."
            ),
            None => format!("old_text is not in {place}. {}", near_miss::advise(self.content, old_text)),
        }
    }

    /// Occurrences that overlap count too: either could be the one that was meant.
    fn require_unique(&self, place: &Place) -> Result<()> {
        let mut starts = self.every(1);
        let line = |start| text::line_number(self.content, start).to_string();
        let lines: Vec<_> = starts.by_ref().take(PLACES_NAMED).map(line).collect();
        if lines.len() == 1 {
            return Ok(());
        }
        let (count, lines) = (lines.len(), lines.join(", "));
        let over = if starts.next().is_some() { "over " } else { "" };
        Err(format!(
            "old_text occurs {over}{count} times in {place}, at lines {lines}. \
             Add nearby lines to make it unique, or set replace_all to true."
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::Fixture;

    fn edited(content: impl AsRef<[u8]>, old_text: &str, new_text: &str, replace_all: bool) -> Result<Vec<u8>> {
        let fixture = Fixture::new(&[]);
        let outcome = edit(&fixture.put("f", &content), &Edit { old_text, new_text, replace_all, whole_word: false });
        let after = fixture.get("f");
        assert!(outcome.is_ok() || after == content.as_ref());
        outcome.map(|_| after)
    }

    #[test]
    fn an_edit_says_where_it_was_made() {
        let fixture = Fixture::new(&[]);
        let change = Edit { old_text: "b", new_text: "c", replace_all: false, whole_word: false };
        let out = edit(&fixture.put("f", "a\nb\n"), &change).unwrap();
        assert_eq!(out, "Replaced 1 occurrence in f, starting at line 2.");
        assert_eq!(fixture.get("f"), b"a\nc\n");
    }

    #[test]
    fn repeated_text_needs_replace_all() {
        let error = edited("x\ny\nx\n", "x", "xx", false).unwrap_err();
        assert!(error.contains("2 times in f, at lines 1, 3."));
        assert_eq!(edited("x\ny\nx\n", "x", "xx", true).unwrap(), b"xx\ny\nxx\n");
    }

    #[test]
    fn overlapping_occurrences_are_not_unique() {
        let error = edited("}\n}\n}\n", "}\n}", "", false).unwrap_err();
        assert!(error.contains("2 times"));
    }

    #[test]
    fn a_file_keeps_its_line_endings_whichever_the_model_sends() {
        let crlf = edited("a\r\nb\r\nc", "a\nb\n", "1\n2\n3\n", false);
        assert_eq!(crlf.unwrap(), b"1\r\n2\r\n3\r\nc");
        let lf = edited("a\nb\n", "a\r\nb", "1\r\n2", false);
        assert_eq!(lf.unwrap(), b"1\n2\n");
        let from_ending = edited("a\r\nb\r\n", "\nb", "", false);
        assert_eq!(from_ending.unwrap(), b"a\r\n");
    }

    #[test]
    fn in_a_mixed_file_new_lines_end_like_the_line_they_replace() {
        let out = edited("x\nkeep\r\r\nx\r\nx", "x", "1\n2", true).unwrap();
        assert_eq!(out, b"1\n2\nkeep\r\r\n1\r\n2\r\n1\r\n2");
    }

    #[test]
    fn a_bom_and_bytes_that_are_not_utf8_survive() {
        let out = edited(b"\xEF\xBB\xBFold caf\xE9", "old", "new", false).unwrap();
        assert_eq!(out, b"\xEF\xBB\xBFnew caf\xE9");
    }

    #[test]
    fn an_edit_mixes_no_encodings_and_no_line_ends() {
        assert!(edited(b"old caf\xE9", "old", "n\u{e9}w", false).unwrap_err().contains("mixing two encodings"));
        assert!(edited(b"\x95\\n", "\\n", "x", false).unwrap_err().contains("within a character"));
        assert!(edited("a\rb\r", "a", "1\n2", false).unwrap_err().contains("CR alone"));
    }

    #[test]
    fn utf16_and_binary_files_are_refused_by_name() {
        assert!(edited(b"\xFF\xFEa\0", "a", "b", false).unwrap_err().contains("UTF-16"));
        assert!(edited(b"a\0", "a", "b", false).unwrap_err().contains("binary"));
    }

    #[test]
    fn an_edit_that_means_nothing_is_refused() {
        assert!(edited("a", "", "b", true).unwrap_err().contains("empty"));
        assert!(edited("a", "a", "a", false).unwrap_err().contains("the same"));
    }

    #[test]
    fn an_edit_that_would_outgrow_memory_is_refused() {
        let error = edited("a".repeat(9000), "a", &"b".repeat(9000), true).unwrap_err();
        assert!(error.contains("too large"));
    }
}
