//! Which fleet's ledger a host shares, if any.

use zeroize::Zeroizing;

use super::secrets::Source;
use super::{Folder, Settings};
use crate::contract::limits::MAX_SECRET_BYTES;
use crate::contract::{Code, Error, Result};
use crate::ledger::{Address, Url};
use crate::os::files;

/// The URL is `given`, or else in `TOOLPEN_LEDGER`, or else in the settings.
pub(crate) fn address(folder: &Folder, given: Option<Url>) -> Result<Option<Address>> {
    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
    // A slip in the settings is reported when they are loaded, after any landing has been settled.
    let settings = Settings::read(folder).map(|settings| settings.ledger).unwrap_or_default();
    let url = given.or_else(|| variable("TOOLPEN_LEDGER").map(Into::into)).or(settings.url);
    let Some(url) = url else { return Ok(None) };
    let password = match &settings.password {
        None => variable("PGPASSWORD"),
        Some(Source::Env(name)) => Some(variable(name).ok_or_else(|| {
            Error::environment(Code::NoSecret, format!("the ledger's password is to be in the variable {name}: set it"))
        })?),
        Some(Source::File(path)) => {
            Some(files::read_text(&folder.resolve(path), MAX_SECRET_BYTES)?.trim_end_matches('\n').to_owned())
        }
    };
    Ok(Some(Address { url, password: password.map(Zeroizing::new), folder: folder.root.clone() }))
}
