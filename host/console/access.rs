//! Who may use the console: a link that works once, and the browsers that have used one. None of it outlives the
//! process.

use std::collections::HashMap;
use std::sync::Arc;

use http::header::{COOKIE, HeaderMap};
use parking_lot::Mutex;
use subtle::ConstantTimeEq;

use super::link;
use super::news::Untold;
use super::once::Forms;
use crate::contract::{Digest, Result};
use crate::os::random_bytes;

pub(super) struct Access {
    /// Secrets are kept and looked up by their digests, so the time that a lookup takes tells nothing of them.
    invitation: Mutex<Option<Digest>>,
    visitors: Mutex<HashMap<Digest, Arc<Visitor>>>,
    cookie: String,
    attributes: String,
}

/// A browser that has signed in.
pub(super) struct Visitor {
    id: Digest,
    /// Every form carries it, and no other site can read it.
    pub(super) csrf: String,
    pub(super) forms: Forms,
    pub(super) news: Untold,
}

impl Access {
    pub(super) fn new(port: u16, is_tls: bool) -> Self {
        let (prefix, secure) = if is_tls { ("__Secure-", "; Secure") } else { ("", "") };
        let attributes = format!("Path={}; HttpOnly; SameSite=Strict{secure}", link::home());
        Self {
            invitation: Mutex::default(),
            visitors: Mutex::default(),
            cookie: format!("{prefix}toolpen-{port}"),
            attributes,
        }
    }

    pub(super) fn invite(&self) -> Result<String> {
        let token = secret()?;
        *self.invitation.lock() = Some(Digest::of(&token));
        Ok(token)
    }

    /// Spends the invitation, and gives the value of `Set-Cookie`. None if the token is not the one in force.
    pub(super) fn sign_in(&self, token: &str) -> Result<Option<String>> {
        let (cookie, csrf) = (secret()?, secret()?);
        if self.invitation.lock().take_if(|invitation| *invitation == Digest::of(token)).is_none() {
            return Ok(None);
        }
        let id = Digest::of(&cookie);
        self.visitors.lock().insert(id, Visitor { id, csrf, forms: Forms::default(), news: Untold::default() }.into());
        Ok(Some(format!("{}={cookie}; {}", self.cookie, self.attributes)))
    }

    /// Gives the value of `Set-Cookie`.
    pub(super) fn sign_out(&self, visitor: &Visitor) -> String {
        self.visitors.lock().remove(&visitor.id);
        format!("{}=; Max-Age=0; {}", self.cookie, self.attributes)
    }

    pub(super) fn visitor(&self, headers: &HeaderMap) -> Option<Arc<Visitor>> {
        // Another program on this host may have set cookies that are not text.
        let cookies =
            headers.get_all(COOKIE).into_iter().flat_map(|header| header.as_bytes().split(|byte| *byte == b';'));
        let ours =
            cookies.filter_map(|cookie| cookie.trim_ascii().strip_prefix(self.cookie.as_bytes())?.strip_prefix(b"="));
        ours.map(Digest::of).find_map(|id| self.visitors.lock().get(&id).cloned())
    }
}

impl Visitor {
    pub(super) fn has_sent(&self, csrf: &str) -> bool {
        self.csrf.as_bytes().ct_eq(csrf.as_bytes()).into()
    }
}

fn secret() -> Result<String> {
    random_bytes::<32>().map(hex::encode)
}
