//! Cuts text into pieces by which it can be recognised later, whatever its case, spacing and punctuation become.

use std::ops::Range;

/// The length of a phrase, in bytes of letters and digits. One so long seldom recurs by chance.
const PHRASE: usize = 24;
/// The least length of a value that stands alone: a code or a number, and a short line.
const CODE: usize = 6;
const SHORT_LINE: usize = 12;

/// A text's letters and digits in lower case, and for each word its range there and in the text.
struct Words {
    letters: Vec<u8>,
    words: Vec<(Range<usize>, Range<usize>)>,
}

impl Words {
    fn of(text: &str) -> Self {
        let mut all = Self { letters: Vec::with_capacity(text.len()), words: Vec::new() };
        let mut is_in_word = false;
        for (at, c) in text.char_indices() {
            let (start, end) = (all.letters.len(), at + c.len_utf8());
            if c.is_alphanumeric() {
                all.letters.extend(c.to_ascii_lowercase().encode_utf8(&mut [0; 4]).bytes());
                // Where a script has no spaces, a word may start at any character.
                match all.words.last_mut().filter(|_| is_in_word && c.len_utf8() < 3) {
                    Some((letters, written)) => (letters.end, written.end) = (all.letters.len(), end),
                    None => all.words.push((start..all.letters.len(), at..end)),
                }
            }
            is_in_word = c.is_alphanumeric() && c.len_utf8() < 3;
        }
        all
    }

    /// Visits each run of words up to a phrase's length, with its letters and its range in the text.
    fn runs(&self, mut visit: impl FnMut(&[u8], Range<usize>)) {
        for (index, (first, written)) in self.words.iter().enumerate() {
            for (last, to) in self.words[index..].iter().take_while(|(last, _)| last.start - first.start < PHRASE) {
                visit(&self.letters[first.start..last.end], written.start..to.end);
            }
        }
    }
}

/// Visits the pieces to remember of a text.
pub(super) fn pieces(text: &str, visit: &mut impl FnMut(&[u8])) {
    Words::of(text).runs(|run, _| {
        if let Some(phrase) = run.get(..PHRASE) {
            visit(phrase);
        }
    });
    let mut apart = |part: &str, fewest: usize| {
        if (fewest..4 * PHRASE).contains(&part.len()) {
            let letters = Words::of(part).letters;
            if (fewest..PHRASE).contains(&letters.len()) {
                visit(&letters);
            }
        }
    };
    text.lines()
        .flat_map(|line| line.split('\t'))
        .filter(|line| line.trim().contains(' '))
        .for_each(|line| apart(line, SHORT_LINE));
    let whole = text.trim().len();
    for word in text.split(|c: char| c.is_whitespace() || "\"'`=:,;()[]{}<>".contains(c)) {
        let (digits, joints) = (word.bytes().filter(u8::is_ascii_digit).count(), word.matches(['-', '_', '@']).count());
        let is_date = word.len() == 10 && digits == 8 && joints == 2;
        let before = text[..word.as_ptr().addr() - text.as_ptr().addr()]
            .bytes()
            .rev()
            .take(3)
            .find(|byte| !b" \"'".contains(byte));
        let is_value = matches!(before, Some(b'=' | b':')) || word.len() == whole;
        // A technical term, such as `python3` or `sha-256`, is no code.
        let is_term =
            digits <= 3 && !word.trim_end_matches(|c: char| !c.is_alphabetic()).contains(|c: char| !c.is_alphabetic());
        match (digits, joints) {
            (1.., _) if is_term && !is_value => apart(word, PHRASE * 2 / 3),
            (1.., _) if !is_date => apart(word, if digits * 2 > word.len() { CODE + 1 } else { CODE }),
            (0, 1..) if joints > 1 || word.contains('@') || !word.contains(char::is_lowercase) => apart(word, CODE + 3),
            _ => apart(word, PHRASE * 2 / 3),
        }
    }
}

/// Visits each part of an argument that could match a remembered piece: its written form, lazily, and its letters.
pub(super) fn runs<'a>(text: &'a str, visit: &mut impl FnMut(&dyn Fn() -> &'a str, &[u8])) {
    let all = Words::of(text);
    // A phrase may have lost its spaces, and so begin within a word.
    let word_at = |letter: usize| &all.words[all.words.partition_point(|(letters, _)| letters.end <= letter)].1;
    for (start, phrase) in all.letters.windows(PHRASE).enumerate() {
        visit(&|| &text[word_at(start).start..word_at(start + PHRASE - 1).end], phrase);
    }
    all.runs(|run, written| {
        if (CODE..PHRASE).contains(&run.len()) {
            visit(&|| &text[written.clone()], run);
        }
    });
}
