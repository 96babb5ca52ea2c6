//! Making and withdrawing the tokens of HTTP clients.

use serde_json::json;
use zeroize::Zeroizing;

use super::Operator;
use crate::contract::{Code, Error, Result, Time, text};
use crate::ledger::Action;
use crate::policy::decision;
use crate::policy::tokens::{Holder, Token, Tokens};

impl Operator {
    pub(crate) fn create_token(&self, holder: Holder, expires: Option<Time>) -> Result<(Token, Zeroizing<String>)> {
        let (token, secret) = Token::generate(holder, expires)?;
        let _alone = self.core.folder.lock_for_change()?;
        let (path, readers) = self.core.token_files().remove(0);
        let mut tokens = Tokens::read(&path)?;
        self.core.ledger.decide(&decision(Action::Token(json!(token.holder)), None, token.id()))?;
        tokens.all.push(token.clone());
        tokens.write(&path, readers).map(|()| (token, secret))
    }

    /// Withdraws one token by its id, or all of a client's.
    pub(crate) fn revoke_tokens(&self, named: &str) -> Result<Vec<Token>> {
        let _alone = self.core.folder.lock_for_change()?;
        let (known, mut gone) = (self.core.tokens()?.all, Vec::new());
        // The files first: a ledger that cannot be written must not keep a token alive.
        for (path, readers) in self.core.token_files() {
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
            self.core
                .ledger
                .withdraw_token(token.sha256, &decision(Action::Withdraw(json!(token.holder)), None, token.id()))
        };
        gone.iter().try_for_each(record).map(|()| gone)
    }
}
