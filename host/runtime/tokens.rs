//! Making, withdrawing and checking the tokens of HTTP clients.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::json;
use zeroize::Zeroizing;

use super::Host;
use super::core::decision;
use super::session::Session;
use super::toolset::Watched;
use crate::contract::{Code, Error, Result, Time, text};
use crate::os::files::Readers;
use crate::policy::tokens::{Holder, Token, Tokens};

/// What the token files held when they were last read.
#[derive(Default)]
pub(crate) struct TokenFiles(Mutex<Option<(Vec<Watched>, Tokens)>>);

impl Host {
    pub(crate) fn create_token(&self, holder: Holder, expires: Option<Time>) -> Result<(Token, Zeroizing<String>)> {
        let (token, secret) = Token::generate(holder, expires)?;
        let _alone = self.core.folder.lock_for_change()?;
        let (path, readers) = self.token_files().remove(0);
        let mut tokens = Tokens::read(&path)?;
        self.core.ledger.decide(&decision("token", None, token.id(), json!(token.holder)))?;
        tokens.all.push(token.clone());
        tokens.write(&path, readers).map(|()| (token, secret))
    }

    /// A new token goes into the first.
    fn token_files(&self) -> Vec<(PathBuf, Readers)> {
        let (folder, is_shared) = (&self.core.folder, self.core.ledger.is_shared());
        let fleets = is_shared.then(|| (folder.tokens(true), Readers::Anyone));
        fleets.into_iter().chain([(folder.tokens(false), Readers::Owner)]).collect()
    }

    /// One token by its id, or all of a client's.
    pub(crate) fn revoke_tokens(&self, named: &str) -> Result<Vec<Token>> {
        let _alone = self.core.folder.lock_for_change()?;
        let (known, mut gone) = (self.tokens()?.all, Vec::new());
        // The files first: a ledger that cannot be written must not keep a token alive.
        for (path, readers) in self.token_files() {
            let (mut tokens, before) = (Tokens::read(&path)?, gone.len());
            gone.extend(tokens.all.extract_if(.., |token| token.id() == named || *token.holder.client == *named));
            if gone.len() > before {
                tokens.write(&path, readers)?;
            }
        }
        if gone.is_empty() {
            // What was typed may be a token, so it is not repeated.
            let advice = text::suggest(named, known.iter().map(|token| &*token.holder.client));
            return Err(Error::refused(Code::UnknownToken, format!("no token has that id or client; {advice}")));
        }
        let record = |token: &Token| {
            self.core.ledger.withdraw_token(token.sha256, &decision("withdraw", None, token.id(), json!(token.holder)))
        };
        gone.iter().try_for_each(record).map(|()| gone)
    }

    /// As they are now, so that a withdrawal holds from the next request, and whatever an older file says.
    pub(crate) fn tokens(&self) -> Result<Tokens> {
        let (mut tokens, withdrawn) = (self.read_tokens()?, self.core.ledger.withdrawn_tokens()?);
        tokens.all.retain(|token| !withdrawn.contains(&token.sha256));
        Ok(tokens)
    }

    /// The same for one that a client presents. The files are parsed again only if one has changed.
    pub(crate) fn token_in_force(&self, files: &TokenFiles, presented: &str) -> Result<Option<Token>> {
        let mut known = files.0.lock();
        let (_, tokens) = match known.take().filter(|(watched, _)| !watched.iter().any(Watched::has_changed)) {
            Some(unchanged) => known.insert(unchanged),
            None => {
                let watched = self.token_files().into_iter().map(|(path, _)| Watched::new(path)).collect();
                known.insert((watched, self.read_tokens()?))
            }
        };
        let Some(token) = tokens.find(presented).cloned() else { return Ok(None) };
        drop(known);
        Ok((!self.core.ledger.is_withdrawn(token.sha256)?).then_some(token))
    }

    fn read_tokens(&self) -> Result<Tokens> {
        let mut tokens = Tokens::read(&self.core.folder.tokens(false))?;
        if self.core.ledger.is_shared() {
            tokens.all.extend(Tokens::read(&self.core.folder.tokens(true))?.all);
        }
        Ok(tokens)
    }

    /// Whether this run may see only some of the tools.
    pub(crate) fn is_narrowed(&self) -> bool {
        self.session.scope.as_ref().is_some_and(|scope| !scope.has_all())
    }

    /// The same host, for a new run of a token's holder. The client cannot change its name.
    pub(crate) fn run_for(&self, holder: &Holder) -> Result<Self> {
        self.holders_run(holder, None)
    }

    /// The one run of a token's requests that belong to no session. It is the same on every host of a fleet.
    pub(crate) fn stateless_run(&self, token: &Token) -> Result<Self> {
        self.holders_run(&token.holder, self.core.ledger.is_shared().then(|| format!("token-{}", token.id())))
    }

    fn holders_run(&self, holder: &Holder, run: Option<String>) -> Result<Self> {
        let session = Session::new(&holder.client, run.as_deref())?;
        let session = Session { scope: Some(holder.scope()?), spans_hosts: run.is_some(), ..session };
        Ok(Self { session: Arc::new(session), ..self.clone() })
    }
}
