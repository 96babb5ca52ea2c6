//! What a client says of its run: the run's id, and the subfolder that it is confined to.

#![cfg_attr(not(feature = "cli"), allow(dead_code, reason = "only a front lets a client name a run"))]

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::limits::{MAX_PATH_BYTES, MAX_RUN_ID_CHARS};
use super::{Code, Failure, text};

/// Begins the id of a token's own run, which no client can name.
pub(crate) const TOKEN_RUN: &str = "token-";

/// A run as a request names it. A misspelt key is an error, since the run would get more than was meant.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
pub(crate) struct NamedRun {
    pub(crate) id: RunId,
    #[serde(default)]
    pub(crate) within: Option<Subfolder>,
}

/// An id that a client has chosen. It is one word in any shell.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct RunId(String);

/// A relative path that leads down: names between single slashes, none of which is `.` or `..`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Subfolder(String);

impl RunId {
    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for RunId {
    type Error = Failure;

    fn try_from(id: String) -> Result<Self, Failure> {
        let is_word = id.starts_with(|c: char| c.is_ascii_alphanumeric())
            && id.chars().all(|c| c.is_ascii_alphanumeric() || "._:@-".contains(c));
        if is_word && id.len() <= MAX_RUN_ID_CHARS && !id.starts_with(TOKEN_RUN) {
            return Ok(Self(id));
        }
        let message = format!(
            "`{}` cannot be a run's id: use up to {MAX_RUN_ID_CHARS} ASCII letters, digits and `._:@-`, beginning with \
             a letter or a digit, and not with `{TOKEN_RUN}`",
            text::one_line(&text::cut(&id, 200))
        );
        Err(Failure::new(Code::BadRun, message))
    }
}

impl Subfolder {
    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Subfolder {
    type Err = Failure;

    fn from_str(path: &str) -> Result<Self, Failure> {
        let names = Vec::from_iter(path.split('/').filter(|name| !matches!(*name, "" | ".")));
        let leads_down = !path.starts_with('/') && !names.is_empty() && !names.contains(&"..");
        if leads_down && path.len() <= MAX_PATH_BYTES && !path.contains(char::is_control) {
            return Ok(Self(names.join("/")));
        }
        let message = format!(
            "`{}` is no subfolder: give a relative path with no `..`, such as `users/ann`",
            text::one_line(&text::cut(path, 200))
        );
        Err(Failure::new(Code::BadRun, message))
    }
}

impl TryFrom<String> for Subfolder {
    type Error = Failure;

    fn try_from(path: String) -> Result<Self, Failure> {
        path.parse()
    }
}

impl fmt::Display for Subfolder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&text::one_line(&self.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subfolder_has_one_spelling() {
        for spelling in ["users/ann", "./users//ann/", "users/./ann/."] {
            assert_eq!(spelling.parse::<Subfolder>().unwrap().as_str(), "users/ann");
        }
    }

    #[test]
    fn a_subfolder_leads_down_and_is_never_the_whole_mount() {
        for path in ["", ".", "./", "/", "/users", "..", "ann/..", "ann/../bob", "a\0b", "a\nb", &"a/".repeat(3000)] {
            assert_eq!(path.parse::<Subfolder>().unwrap_err().code, Code::BadRun, "{path:?}");
        }
    }

    #[test]
    fn an_id_is_one_word_that_no_command_takes_for_a_flag() {
        let is_taken = |id: &str| RunId::try_from(id.to_owned()).is_ok();
        assert!(["7", "thread_9f-A.2", "ann@example.com:12"].into_iter().all(is_taken));
        assert!(!["", "-x", "a b", "a;b", "a/b", "é", "token-1f", &"a".repeat(129)].into_iter().any(is_taken));
    }
}
