//! Joining two edits of one text file.

use similar::{Algorithm, TextMergeConfig};

/// The text with both sides' edits of `base`. None if they overlap, or if any of the three is not text.
/// As in git, two edits overlap unless an unchanged line lies between them.
pub(crate) fn merge(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    if [base, ours, theirs].iter().any(|bytes| bytes.contains(&0)) {
        return None;
    }
    // Patience aligns on lines that occur once, so an edit is not taken for one of a like line elsewhere.
    let merge = TextMergeConfig::new().algorithm(Algorithm::Patience).merge_lines(base, ours, theirs);
    let mut merged = Vec::new();
    (!merge.is_conflicted() && merge.to_writer(&mut merged).is_ok()).then_some(merged)
}

#[cfg(test)]
mod tests {
    fn merge(base: &str, ours: &str, theirs: &str) -> Option<String> {
        super::merge(base.as_bytes(), ours.as_bytes(), theirs.as_bytes()).map(|bytes| String::from_utf8(bytes).unwrap())
    }

    #[test]
    fn edits_of_different_lines_are_joined_with_their_line_ends() {
        assert_eq!(merge("a\r\n-\r\nb\r\n", "A\r\n-\r\nb\r\n", "a\r\n-\r\nB\r\n").unwrap(), "A\r\n-\r\nB\r\n");
        assert_eq!(merge("a\nb\n", "A\nb\n", "a\nb\nc").unwrap(), "A\nb\nc");
        assert_eq!(merge("a\nb\n", "A\nb\n", "A\nb\n").unwrap(), "A\nb\n");
    }

    #[test]
    fn edits_with_no_unchanged_line_between_them_overlap() {
        assert_eq!(merge("a\nb\n", "A\nb\n", "á\nb\n"), None);
        assert_eq!(merge("a\nb\n", "b\n", "A\nb\n"), None);
        assert_eq!(merge("a\n", "a\nb\n", "a\nc\n"), None);
        assert_eq!(merge("a\nb\n", "a\nB", "a\nb\nc\n"), None);
    }

    #[test]
    fn bytes_that_are_not_utf_8_stay_and_a_binary_file_is_not_merged() {
        assert_eq!(super::merge(b"a\n\xe9\nb\n", b"A\n\xe9\nb\n", b"a\n\xe9\nB\n").unwrap(), b"A\n\xe9\nB\n");
        assert_eq!(merge("a\n\0\nb\n", "A\n\0\nb\n", "a\n\0\nB\n"), None);
    }
}
