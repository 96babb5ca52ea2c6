//! What a parameter's name and description suggest that it takes. A wrong guess costs only a call that does not count.

use serde_json::Value;

/// How many of a description's examples are used.
const EXAMPLES: usize = 8;

pub(super) struct Hints<'a> {
    name: &'a str,
    description: &'a str,
    /// Its default is the mount's root.
    starts_at_root: bool,
}

impl<'a> Hints<'a> {
    pub(super) fn of(name: &'a str, schema: &'a Value) -> Self {
        let description = schema["description"].as_str().unwrap_or_default();
        Self { name, description, starts_at_root: schema["default"] == "." }
    }

    pub(super) fn is_named_as_path(&self) -> bool {
        let last = self.name.rsplit(['_', '-']).next().unwrap_or_default();
        has_word(last, &["path", "file", "filename", "dir", "directory", "folder"])
    }

    /// Whether a path may be a file's, and whether a folder's. One that says neither may be both.
    pub(super) fn takes_files_and_folders(&self) -> (bool, bool) {
        let files = self.mentions(&["file", "filename"]);
        let folders = self.starts_at_root || self.mentions(&["dir", "directory", "folder"]);
        (files || !folders, folders || !files)
    }

    pub(super) fn is_glob(&self) -> bool {
        self.mentions(&["glob"])
    }

    pub(super) fn is_url(&self) -> bool {
        self.mentions(&["url", "uri"])
    }

    /// What the description quotes in backticks, in a sentence that goes on from "such as" or the like.
    pub(super) fn examples(&self) -> Vec<&'a str> {
        let starts = ["such as", "e.g.", "or example", "Example"].map(|cue| self.description.find(cue));
        let Some(start) = starts.into_iter().flatten().min() else { return Vec::new() };
        let parts: Vec<&str> = self.description[start..].split('`').collect();
        let pairs = parts.as_chunks().0.iter().enumerate();
        let in_sentence = pairs.take_while(|(place, [before, _])| *place == 0 || !before.contains(". "));
        in_sentence.map(|(_, [_, quoted])| *quoted).take(EXAMPLES).collect()
    }

    /// Whether this description or its tool's names a file's format, as `CSV`, `Markdown` and `.toml` do.
    pub(super) fn names_format_of(&self, path: &str, tool_description: &str) -> bool {
        let Some(extension) = extension(path) else { return false };
        let media_type = mime_guess::from_ext(extension).first_raw().and_then(|whole| whole.rsplit(['/', '-']).next());
        let is_format = |word: &str| word.eq_ignore_ascii_case(extension) || Some(&*word.to_lowercase()) == media_type;
        let words =
            [self.description, tool_description].map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '.'));
        words.into_iter().flatten().map(|word| word.trim_end_matches('.')).any(|word| match word.strip_prefix('.') {
            Some(dotted) => is_format(dotted),
            None => word.len() > 1 && word.starts_with(char::is_uppercase) && is_format(word),
        })
    }

    fn mentions(&self, words: &[&str]) -> bool {
        has_word(self.name, words) || has_word(self.description, words)
    }
}

pub(super) fn extension(path: &str) -> Option<&str> {
    std::path::Path::new(path).extension()?.to_str()
}

/// Whether a text has one of the words, or its plural.
fn has_word(text: &str, words: &[&str]) -> bool {
    let text = text.to_lowercase();
    text.split(|c: char| !c.is_alphanumeric()).any(|word| words.contains(&word.strip_suffix('s').unwrap_or(word)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn described(description: &str) -> Hints<'_> {
        Hints { name: "path", description, starts_at_root: false }
    }

    #[test]
    fn a_path_takes_what_its_text_or_its_default_names() {
        let takes = |description| described(description).takes_files_and_folders();
        let taken = ["The file.", "A folder.", "The folder or files.", "Where."].map(takes);
        assert_eq!(taken, [(true, false), (false, true), (true, true), (true, true)]);
        assert_eq!(Hints::of("path", &json!({"default": "."})).takes_files_and_folders(), (false, true));
    }

    #[test]
    fn examples_end_with_their_sentence() {
        assert_eq!(described("Below `path`, such as `*.rs` or `a. b`. A `!` inverts it.").examples(), ["*.rs", "a. b"]);
        assert_eq!(described("Below `path`.").examples(), [""; 0]);
    }

    #[test]
    fn a_format_is_named_by_its_extension_or_its_media_type() {
        let names = |path| described("A CSV or .toml file in a folder.").names_format_of(path, "Reads Markdown.");
        assert_eq!(["x/a.csv", "a.toml", "a.md"].map(names), [true; 3]);
        assert_eq!(["lib.a", "config.in", "csv"].map(names), [false; 3]);
    }
}
