//! Where a fleet's ledger is. It may hold a password, so it has no way to be printed.

use std::fmt;
use std::path::PathBuf;

use serde::Deserialize;
use zeroize::Zeroizing;

/// `postgres://...`, as it was given.
#[derive(Clone, Deserialize)]
#[serde(from = "String")]
#[cfg_attr(not(feature = "postgres"), allow(dead_code, reason = "only that feature reads it all"))]
pub(crate) struct Url(pub(super) Zeroizing<String>);

#[cfg_attr(not(feature = "postgres"), allow(dead_code, reason = "only that feature reads it all"))]
pub(crate) struct Address {
    pub(crate) url: Url,
    /// The password to use if the URL has none.
    pub(crate) password: Option<Zeroizing<String>>,
    /// What a relative path in the URL starts from.
    pub(crate) folder: PathBuf,
}

impl From<String> for Url {
    fn from(url: String) -> Self {
        Self(Zeroizing::new(Zeroizing::new(url).trim().to_owned()))
    }
}

impl Url {
    /// The server that the URL names, for a person to judge.
    #[cfg(feature = "cli")]
    pub(crate) fn server(&self) -> &str {
        let rest =
            self.0.rsplit_once('@').map_or_else(|| self.0.split_once("://").unwrap_or_default().1, |(_, rest)| rest);
        rest.split('?').next().unwrap_or_default()
    }
}

impl fmt::Debug for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Url(..)")
    }
}
