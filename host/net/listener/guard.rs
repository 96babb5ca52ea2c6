//! The checks of Host and Origin, which keep a web page from reaching the server through its user's browser.

use std::net::IpAddr;

use http::header::{HOST, HeaderMap, HeaderName, ORIGIN};
use http::uri::Authority;
use url::Url;

use crate::contract::{Code, Error, Result};

pub(crate) struct Guard {
    is_loopback: bool,
    hosts: Vec<String>,
    origins: Vec<url::Origin>,
}

impl Guard {
    pub(crate) fn new(bound: IpAddr, hosts: &[String], origins: &[String]) -> Result<Self> {
        let host = |given: &String| {
            let name = given.parse::<Authority>().ok().filter(|name| !name.as_str().contains(['*', '@']));
            name.map(|name| name.host().to_ascii_lowercase()).ok_or_else(|| {
                Error::usage(Code::Usage, format!("`{given}` is not a host's name, such as tools.example.com"))
            })
        };
        let origin = |given: &String| {
            let origin = Url::parse(given).ok().map(|url| url.origin()).filter(url::Origin::is_tuple);
            origin.ok_or_else(|| {
                Error::usage(Code::Usage, format!("`{given}` is not an origin, such as https://app.example.com"))
            })
        };
        Ok(Self {
            is_loopback: bound.is_loopback(),
            hosts: hosts.iter().map(host).collect::<Result<_>>()?,
            origins: origins.iter().map(origin).collect::<Result<_>>()?,
        })
    }

    /// Says why a request is refused.
    pub(crate) fn check(&self, headers: &HeaderMap) -> Result<(), &'static str> {
        let host = only(headers, HOST).and_then(|host| host.parse::<Authority>().ok()).filter(|host| self.allows(host));
        let host = host.ok_or("its Host is not this server's name: start the server with --allow-host NAME")?;
        if !headers.contains_key(ORIGIN) {
            return Ok(());
        }
        let origin = only(headers, ORIGIN).and_then(|origin| Url::parse(origin).ok());
        let is_own =
            |url: &Url| Url::parse(&format!("{}://{host}", url.scheme())).is_ok_and(|own| own.origin() == url.origin());
        match origin.is_some_and(|url| is_own(&url) || self.origins.contains(&url.origin())) {
            true => Ok(()),
            false => Err("its Origin is another site: start the server with --allow-origin URL"),
        }
    }

    /// Whether a Host header names this server. DNS rebinding needs a name, so a plausible IP address is safe.
    fn allows(&self, host: &Authority) -> bool {
        let name = host.host().to_ascii_lowercase();
        let is_own = |address: IpAddr| address.is_loopback() || !self.is_loopback;
        let is_known = name == "localhost"
            || self.hosts.contains(&name)
            || name.trim_matches(['[', ']']).parse().is_ok_and(is_own);
        is_known && !host.as_str().contains('@')
    }
}

/// A header's one value. None if it is missing or repeated, since a repeated one could be read two ways.
pub(crate) fn only(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    let mut values = headers.get_all(name).into_iter();
    values.next().filter(|_| values.next().is_none())?.to_str().ok()
}
