//! Checking the tokens of HTTP clients, and starting a run for a token's holder.

use std::path::PathBuf;

use parking_lot::Mutex;
use serde_json::json;

use super::Session;
use crate::contract::run::TOKEN_RUN;
use crate::contract::{Digest, Result};
use crate::os::files::Readers;
use crate::os::watched::Watched;
use crate::policy::tokens::{Holder, Token, Tokens};
use crate::runtime::core::Core;

/// What the token files held when they were last read.
#[derive(Default)]
pub(crate) struct TokenFiles(Mutex<Option<(Vec<Watched>, Tokens)>>);

impl Core {
    /// The files that hold tokens, each with who may read it. A new token goes into the first.
    pub(crate) fn token_files(&self) -> Vec<(PathBuf, Readers)> {
        let fleets = self.ledger.is_shared().then(|| (self.folder.tokens(true), Readers::Anyone));
        fleets.into_iter().chain([(self.folder.tokens(false), Readers::Owner)]).collect()
    }

    /// The tokens that are not withdrawn, whatever an older file says.
    pub(crate) fn tokens(&self) -> Result<Tokens> {
        let (mut tokens, withdrawn) = (self.read_tokens()?, self.ledger.withdrawn_tokens()?);
        tokens.all.retain(|token| !withdrawn.contains(&token.sha256));
        Ok(tokens)
    }

    fn read_tokens(&self) -> Result<Tokens> {
        let mut tokens = Tokens::read(&self.folder.tokens(false))?;
        if self.ledger.is_shared() {
            tokens.all.extend(Tokens::read(&self.folder.tokens(true))?.all);
        }
        Ok(tokens)
    }
}

impl Session {
    pub(crate) fn tokens(&self) -> Result<Vec<Token>> {
        Ok(self.0.core.tokens()?.all)
    }

    /// The token that a client presents, unless it is unknown or withdrawn. The files are parsed again only if one has
    /// changed.
    pub(crate) fn token_in_force(&self, files: &TokenFiles, presented: &str) -> Result<Option<Token>> {
        let mut known = files.0.lock();
        let (_, tokens) = match known.take().filter(|(watched, _)| !watched.iter().any(Watched::has_changed)) {
            Some(unchanged) => known.insert(unchanged),
            None => {
                let watched = self.0.core.token_files().into_iter().map(|(path, _)| Watched::new(path)).collect();
                known.insert((watched, self.0.core.read_tokens()?))
            }
        };
        let Some(token) = tokens.find(presented).cloned() else { return Ok(None) };
        drop(known);
        Ok((!self.0.core.ledger.is_withdrawn(token.sha256)?).then_some(token))
    }

    /// Whether this run may see only some of the tools.
    pub(crate) fn is_narrowed(&self) -> bool {
        self.0.run.is_narrowed()
    }

    /// A new run of a token's holder. The client cannot change its name.
    pub(crate) fn run_for(&self, holder: &Holder) -> Result<Self> {
        Ok(Self(self.0.for_run(self.0.run.of_holder(holder, None)?)))
    }

    /// The one run of a token's requests that belong to no MCP session. It is the same on every host of a fleet. With
    /// mounts of its own it is the same after a restart too, and so keeps its `state` mounts.
    pub(crate) fn stateless_run(&self, token: &Token) -> Result<Self> {
        let (id, mounts) = (token.id(), self.0.run.mounts_for(&token.holder));
        let name = match mounts.is_empty() {
            true => self.is_in_fleet().then(|| format!("{TOKEN_RUN}{id}")),
            false => Some(format!("{TOKEN_RUN}{id}-{}", Digest::of(json!(mounts).to_string()).short())),
        };
        Ok(Self(self.0.for_run(self.0.run.of_holder(&token.holder, name.as_deref())?.in_fleet_if(self.is_in_fleet()))))
    }
}
