//! A list of patterns from `[protect]`, matched against folded paths.

use std::sync::OnceLock;

use globset::{Candidate, GlobBuilder, GlobSet, GlobSetBuilder};

use crate::os::spelling;

#[derive(Clone, Debug, Default)]
pub(super) struct Patterns {
    written: Vec<String>,
    set: OnceLock<GlobSet>,
    /// The patterns with NTFS short names too. Few paths need this set or `ways`.
    shortened: OnceLock<GlobSet>,
    /// The folders on the way to what the patterns name: `.github`, for `.github/hooks`.
    ways: OnceLock<GlobSet>,
}

impl Patterns {
    pub(super) fn new(written: impl IntoIterator<Item = impl ToString>) -> Result<Self, String> {
        let written: Vec<String> = written.into_iter().map(|pattern| pattern.to_string()).collect();
        if let Some(negated) = written.iter().find(|pattern| pattern.starts_with('!')) {
            return Err(format!("`{negated}`: a pattern cannot be negated; put the exception in `allow` instead"));
        }
        Ok(Self { set: compile(written.iter().cloned())?.into(), written, ..Self::default() })
    }

    /// Patterns that this crate holds. They are compiled when they are first needed.
    pub(super) fn built_in(written: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { written: written.into_iter().map(|pattern| pattern.to_string()).collect(), ..Self::default() }
    }

    pub(super) fn written(&self, index: usize) -> &str {
        &self.written[index]
    }

    /// The index of the first pattern that matches.
    pub(super) fn find(&self, path: &Folded) -> Option<usize> {
        let first = |set: &GlobSet| {
            set.is_match_candidate(&path.candidate).then(|| set.matches_candidate(&path.candidate).first().copied())?
        };
        let set = self.set.get_or_init(|| compile(self.written.iter().cloned()).expect("built-in patterns are valid"));
        first(set).or_else(|| {
            let shorten = || compile(self.written.iter().map(|pattern| shorten(pattern))).unwrap_or_default();
            first(path.has_short_name.then(|| self.shortened.get_or_init(shorten))?)
        })
    }

    /// The indices of the patterns' folder prefixes that `path` matches: protected names lie below such a path.
    pub(super) fn below(&self, path: &Folded) -> Vec<usize> {
        let ways = self.ways.get_or_init(|| {
            let folders = self.written.iter().flat_map(|pattern| {
                let pattern = pattern.trim_end_matches('/');
                pattern.match_indices('/').map(|(end, _)| pattern[..end].to_owned())
            });
            // A slash within braces leaves half a pattern, which names no folder.
            compile(folders.filter(|folder| compile([folder.clone()].into_iter()).is_ok())).unwrap_or_default()
        });
        ways.matches_candidate(&path.candidate)
    }
}

/// A path within a mount, ready to be matched.
pub(super) struct Folded<'a> {
    candidate: Candidate<'a>,
    has_short_name: bool,
}

impl<'a> Folded<'a> {
    /// `path` comes from [`fold`].
    pub(super) fn new(path: &'a str) -> Self {
        Self { candidate: Candidate::new(path), has_short_name: spelling::has_short_name(path) }
    }
}

/// Normalises a path for the rules, so that they match every spelling that a disk or a reader takes for one name. An
/// operator types a name as it looks, and the `files` sample finds a file by such a name.
pub(super) fn fold(path: &str) -> String {
    spelling::fold(&spelling::plain(path))
}

/// A pattern matches at any depth, as in `.gitignore`, unless it begins with `/`.
fn compile(patterns: impl Iterator<Item = String>) -> Result<GlobSet, String> {
    let mut set = GlobSetBuilder::new();
    for written in patterns {
        let pattern = spelling::fold_case(&spelling::plain(written.trim_end_matches('/')));
        let pattern = match pattern.strip_prefix('/').or(pattern.strip_prefix("./")) {
            Some(anchored) => anchored.to_owned(),
            None => format!("**/{pattern}"),
        };
        let glob = GlobBuilder::new(&pattern).literal_separator(true).build();
        set.add(glob.map_err(|error| format!("`{written}`: {}", error.kind()))?);
    }
    set.build().map_err(|error| error.to_string())
}

/// Lets each plain name of a pattern match its short names too. Of `.env*`, that is `.env`.
fn shorten(pattern: &str) -> String {
    if pattern.contains(['{', '\\']) {
        return pattern.to_owned();
    }
    let either = |name: &str| {
        let plain =
            Some(name.trim_end_matches('*')).filter(|plain| plain.len() > 1 && !plain.contains(['*', '?', '[', ',']));
        plain.and_then(spelling::short_names).map_or(name.to_owned(), |short| format!("{{{name},{short}}}"))
    };
    pattern.split('/').map(either).collect::<Vec<_>>().join("/")
}
