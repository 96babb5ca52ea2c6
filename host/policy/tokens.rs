//! Bearer tokens for `serve --http`. Only their hashes are kept.

use std::path::Path;

use globset::{Glob, GlobSet};
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

use crate::contract::limits::MAX_TEXT_FILE_BYTES;
use crate::contract::{Code, Digest, Error, IoContext, Label, Result, Time, pack_of, toml_file};
use crate::ledger::BoundMounts;
use crate::os::files::{self, Readers};
use crate::os::random_bytes;

/// Version 1 has no `mounts`.
const VERSION: u32 = 2;
/// Begins every token, so that a secret scanner can recognise one.
const PREFIX: &str = "toolpen_";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Tokens {
    version: u32,
    #[serde(default, rename = "token")]
    pub(crate) all: Vec<Token>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Token {
    /// A token is 256 random bits, so a fast hash is enough.
    pub(crate) sha256: Digest,
    pub(crate) created: Time,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) expires: Option<Time>,
    pub(crate) holder: Holder,
}

/// Whom a token names, and what it allows.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Holder {
    pub(crate) client: Label,
    /// Globs for the packs that the holder may use whole, and for single tools. If both are empty, it may use all.
    pub(crate) packs: Vec<String>,
    pub(crate) tools: Vec<String>,
    pub(crate) may_approve: bool,
    #[serde(default)]
    pub(crate) mounts: BoundMounts,
}

/// What a holder may see and call.
#[derive(Clone)]
pub(crate) struct Scope {
    packs: GlobSet,
    tools: GlobSet,
}

impl Tokens {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        match files::read_text(path, MAX_TEXT_FILE_BYTES) {
            Err(error) if error.code == Code::NotFound => Ok(Self { version: VERSION, all: Vec::new() }),
            source => toml_file::parse_versioned(&source?, VERSION).map_err(|error| error.about(path.display())),
        }
    }

    pub(crate) fn write(self, path: &Path, readers: Readers) -> Result<()> {
        let text = toml::to_string(&Self { version: VERSION, ..self }).map_err(|error| {
            Error::environment(Code::BadFile, format!("the tokens cannot be written: {error}")).caused_by(error)
        })?;
        std::fs::create_dir_all(files::parent(path)).cannot("create", files::parent(path))?;
        files::write(path, text.as_bytes(), readers)
    }

    /// Finds the unexpired token that a client presents. Every hash is compared, each in constant time.
    pub(crate) fn find(&self, presented: &str) -> Option<&Token> {
        let hash = Digest::of(presented);
        let same = self.all.iter().filter(|token| token.sha256.as_bytes().ct_eq(hash.as_bytes()).into());
        same.fold(None, |_, token| Some(token)).filter(|token| !token.has_expired())
    }
}

impl Token {
    /// Makes a token, and returns it with its text, which is never stored.
    pub(crate) fn generate(holder: Holder, expires: Option<Time>) -> Result<(Self, Zeroizing<String>)> {
        holder.scope()?;
        let text = Zeroizing::new(format!("{PREFIX}{}", hex::encode(random_bytes::<32>()?)));
        Ok((Self { sha256: Digest::of(&*text), created: Time::now(), expires, holder }, text))
    }

    pub(crate) fn id(&self) -> String {
        self.sha256.short()
    }

    pub(crate) fn has_expired(&self) -> bool {
        self.expires.is_some_and(|expires| expires <= Time::now())
    }
}

impl Holder {
    pub(crate) fn scope(&self) -> Result<Scope> {
        let compile = |patterns: &[String], example: &str| {
            let bad =
                |pattern: &str| Error::usage(Code::BadScope, format!("`{pattern}` is not a pattern such as {example}"));
            let glob = |pattern: &String| {
                let could_match =
                    !pattern.is_empty() && !pattern.contains(|c: char| c.is_uppercase() || " /.".contains(c));
                Glob::new(pattern).ok().filter(|_| could_match).ok_or_else(|| bad(pattern))
            };
            GlobSet::new(patterns.iter().map(glob).collect::<Result<Vec<_>>>()?).map_err(|_| bad(&patterns.join(",")))
        };
        Ok(Scope {
            packs: compile(&self.packs, "`notes` or `acme*`")?,
            tools: compile(&self.tools, "`files_read` or `*_search`")?,
        })
    }

    /// The patterns that match none of `tools`, and so may be misspelt.
    #[cfg(feature = "cli")]
    pub(crate) fn unmatched(&self, tools: &[&str]) -> Vec<&String> {
        let misses = |pattern: &str, part: fn(&str) -> &str| {
            Glob::new(pattern)
                .map(|glob| glob.compile_matcher())
                .is_ok_and(|glob| !tools.iter().any(|tool| glob.is_match(part(tool))))
        };
        let packs = self.packs.iter().filter(|pattern| misses(pattern, pack_of));
        packs.chain(self.tools.iter().filter(|pattern| misses(pattern, |tool| tool))).collect()
    }
}

impl Scope {
    pub(crate) fn has_all(&self) -> bool {
        self.packs.is_empty() && self.tools.is_empty()
    }

    /// Whether the scope covers the whole pack, and so its skills.
    pub(crate) fn has_pack(&self, pack: &str) -> bool {
        self.has_all() || self.packs.is_match(pack)
    }

    pub(crate) fn has_tool(&self, tool: &str) -> bool {
        self.has_pack(pack_of(tool)) || self.tools.is_match(tool)
    }
}
