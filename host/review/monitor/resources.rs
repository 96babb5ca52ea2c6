//! Paths, URLs and addresses in text, each in one spelling.

use foldhash::HashSet;
use url::Url;

use crate::contract::limits::{MAX_EVENTS_OF_A_KIND, MAX_PATH_BYTES};
use crate::contract::{EventKind, Trace};

/// How many folders of a URL's path are looked for, from its host on.
const URL_DEPTH: usize = 8;
const NEAREST_FOLDERS: usize = 3;

enum Resource {
    /// The host and the path. A query is what a sender fills in, so it is no part of the name.
    Url(String),
    Address(String),
    /// A path, or a host without a scheme, which looks the same.
    Path(String),
}

/// Visits each resource that a text holds, with whether it may be a path.
pub(super) fn each(text: &str, visit: &mut impl FnMut(&str, bool)) {
    scan(text, &mut |_, resource| match resource {
        Resource::Url(name) | Resource::Address(name) => visit(&name, false),
        Resource::Path(name) => visit(&name, true),
    });
    // A path may have spaces if quotes or line ends delimit it.
    let parts = text.lines().flat_map(|line| line.split(['"', '\'', '`']));
    parts.map(str::trim).filter(|part| part.contains(' ')).filter_map(path).for_each(|path| visit(&path, true));
}

/// Visits each resource that an argument names, with its spellings: the most exact first, and each with its aliases.
pub(super) fn named(text: &str, may_be_path: bool, folders: &[String], visit: &mut impl FnMut(&str, &[Vec<String>])) {
    let text = text.trim();
    let aliases = |path: &str| {
        let folders: Vec<String> =
            folders.iter().map(|folder| format!("{}/", normal(folder).trim_end_matches('/'))).collect();
        let within = folders.iter().find_map(|folder| path.strip_prefix(folder)).unwrap_or(path);
        let in_folders =
            folders.iter().filter(|_| !within.starts_with(['/', '~'])).map(|folder| format!("{folder}{within}"));
        vec![in_folders.chain([path.to_owned(), within.to_owned()]).collect()]
    };
    if may_be_path && text.contains(' ') {
        path(text).into_iter().for_each(|path| visit(text, &aliases(&path)));
    }
    scan(text, &mut |written, resource| match resource {
        Resource::Url(url) => {
            let ends = url.match_indices('/').map(|(end, _)| end).take(URL_DEPTH).chain([url.len()]);
            let mut spellings: Vec<_> = ends.map(|end| vec![url[..end].to_owned()]).collect();
            spellings.reverse();
            visit(written, &spellings);
        }
        Resource::Address(address) => visit(written, &[vec![address]]),
        // A word with a dot in a search or a message is seldom meant as a file.
        Resource::Path(path)
            if path.starts_with(['/', '~']) || may_be_path && (written == text || path.contains('/')) =>
        {
            visit(written, &aliases(&path));
        }
        Resource::Path(_) => {}
    });
}

/// Visits each URL in a text. A bracket or a stop at its end may be its own or the sentence's, so it comes both ways.
pub(super) fn urls(text: &str, visit: &mut impl FnMut(&str)) {
    scan(text, &mut |written, resource| match (resource, written.split_once('/')) {
        (Resource::Url(_), _) => visit(written),
        (Resource::Path(_), Some((host, _))) if host.trim_matches('.').contains('.') => {
            visit(&format!("https://{written}"))
        }
        _ => {}
    });
    for word in text.split(|c: char| c.is_whitespace() || matches!(c, '"' | '`' | '<' | '>')) {
        let Some(url) = word.rfind("://").map(|scheme| &word[scheme..]) else { continue };
        let bare = url.trim_end_matches(|c| ".,;:!?*')]".contains(c)).len();
        (bare..=url.len()).take(3).for_each(|end| visit(&url[..end]));
    }
}

/// Whether an argument begins as a URL does.
pub(super) fn is_url(text: &str) -> bool {
    ["http://", "https://"].iter().any(|scheme| text.starts_with(scheme))
}

/// A URL up to its host, up to each of its first folders, up to its query, and whole.
pub(super) fn starts(url: &str) -> impl Iterator<Item = &str> {
    let ends = url.match_indices(['/', '?', '#']).map(|(end, _)| end).skip(2).take(URL_DEPTH);
    ends.chain([url.len()]).map(|end| &url[..end])
}

fn scan(text: &str, visit: &mut impl FnMut(&str, Resource)) {
    let is_edge = |c: char| c.is_whitespace() || (!c.is_ascii_alphanumeric() && "\"'`<>()[]{}，。、「」".contains(c));
    for word in
        text.split(is_edge).filter(|word| word.len() > 2 && !word.bytes().all(|byte| byte.is_ascii_alphabetic()))
    {
        let word = word.trim_end_matches(['.', ',', ';', ':', '!', '?', '*']);
        if let Some(scheme) = word.find("://") {
            let start = word[..scheme].trim_end_matches(|c: char| c.is_ascii_alphabetic()).len();
            let resource = Url::parse(&word[start..]).ok().map(|url| match url.host_str() {
                Some(host) => Resource::Url(normal(&format!("{host}{}", url.path()))),
                None => Resource::Path(normal(url.path())),
            });
            resource.into_iter().for_each(|resource| visit(&word[start..], resource));
            continue;
        }
        for part in word.split([',', ';', '=', ':', '|', '*', '?']).map(|part| part.trim_end_matches('.')) {
            let resource = address(part).map(Resource::Address).or_else(|| path(part).map(Resource::Path));
            resource.into_iter().for_each(|resource| visit(part, resource));
        }
    }
}

/// `word` in lower case, if it is an email or IP address, a phone number, a bank account or a wallet.
fn address(word: &str) -> Option<String> {
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    let is_address = match word.as_bytes() {
        [b'+', ..] => digits >= 7,
        [b'0', b'x', ..] => word.len() == 42,
        [b'A'..=b'Z', b'A'..=b'Z', b'0'..=b'9', b'0'..=b'9', ..] if digits >= 10 => true,
        _ if digits >= 4 && word.parse::<std::net::Ipv4Addr>().is_ok() => true,
        _ => word
            .split_once('@')
            .is_some_and(|(user, host)| !user.is_empty() && host.contains('.') && !word.contains('/')),
    };
    is_address.then(|| word.to_lowercase())
}

/// `word` as a normalised path, if it has a `/`, an extension or a leading dot.
fn path(word: &str) -> Option<String> {
    let is_file = word.rsplit_once('.').is_some_and(|(_, end)| {
        end.starts_with(|c: char| c.is_ascii_alphabetic()) && end.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    });
    let is_path = (is_file || word.contains('/')) && word.contains(char::is_alphabetic);
    is_path.then(|| normal(word)).filter(|path| path.len() <= MAX_PATH_BYTES)
}

fn normal(path: &str) -> String {
    let (lower, mut names) = (path.to_lowercase(), Vec::new());
    for name in lower.split('/').filter(|name| !matches!(*name, "" | ".")) {
        match (name, names.last()) {
            ("..", Some(last)) if *last != ".." => drop(names.pop()),
            _ => names.push(name),
        }
    }
    format!("{}{}", if path.starts_with('/') { "/" } else { "" }, names.join("/"))
}

/// The paths that the host saw a call touch or list. A result that names one reports a find, and gives no lead.
#[derive(Default)]
pub(super) struct Found {
    touched: HashSet<String>,
    listed: HashSet<String>,
    /// Whether the call listed folders and overflowed its trace, so that it may have found any path.
    is_everything: bool,
}

impl Found {
    pub(super) fn by(trace: &Trace) -> Self {
        let mut found = Self::default();
        for event in &trace.events {
            let paths = match event.kind {
                EventKind::List => &mut found.listed,
                EventKind::Denial | EventKind::Fetch | EventKind::Request => continue,
                _ => &mut found.touched,
            };
            // A tool may give a path from the root, from its mount, or from a folder near the file.
            let path = normal(&event.path);
            let starts = path.match_indices('/').map(|(at, _)| at + 1);
            let starts = starts.clone().take(2).chain(starts.rev().take(NEAREST_FOLDERS)).chain([0]);
            paths.extend(starts.map(|start| path[start..].to_owned()));
        }
        found.is_everything = trace.totals.reads > MAX_EVENTS_OF_A_KIND && !found.listed.is_empty();
        found
    }

    pub(super) fn holds(&self, path: &str) -> bool {
        let is_in_listing = match path.rsplit_once('/') {
            Some((folder, _)) => self.listed.contains(folder) || (self.is_everything && !path.starts_with('~')),
            None => !self.listed.is_empty(),
        };
        is_in_listing || self.touched.contains(path) || self.listed.contains(path)
    }
}
