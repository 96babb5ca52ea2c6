//! What some calls did, summed up, and how that stands to the grants.

use std::collections::BTreeMap;

#[cfg(feature = "cli")]
use url::Url;

#[cfg(feature = "cli")]
use crate::contract::HttpRule;
use crate::contract::{Event, EventKind, Trace};

#[derive(Default)]
pub(crate) struct Usage {
    pub(crate) calls: usize,
    /// By the guest's path.
    pub(crate) paths: BTreeMap<String, Touches>,
    /// How many calls sent each request, by URL and method.
    pub(crate) requests: BTreeMap<(String, String), u64>,
    /// How many calls were denied each path or URL, for each reason.
    pub(crate) denials: BTreeMap<(String, String), u64>,
    /// Whether a record counts events that it does not list.
    pub(crate) is_partial: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Touches {
    pub(crate) reads: u64,
    pub(crate) effects: u64,
}

impl std::ops::AddAssign for Touches {
    fn add_assign(&mut self, more: Self) {
        (self.reads, self.effects) = (self.reads + more.reads, self.effects + more.effects);
    }
}

impl Usage {
    pub(crate) fn of<'a>(traces: impl IntoIterator<Item = &'a Trace>) -> Self {
        let mut usage = Self::default();
        for Trace { events, totals, .. } in traces {
            usage.calls += 1;
            usage.is_partial |= totals.reads + totals.effects + totals.denials > events.len() as u64;
            events.iter().for_each(|event| usage.add(event));
        }
        usage
    }

    fn add(&mut self, Event { kind, path, detail }: &Event) {
        let tally = match kind {
            EventKind::Denial => &mut self.denials,
            EventKind::Fetch | EventKind::Request => &mut self.requests,
            kind => {
                let destination = Some(detail).filter(|to| *kind == EventKind::Rename && to.starts_with('/'));
                let touch = Touches { reads: (!kind.is_effect()).into(), effects: kind.is_effect().into() };
                return destination
                    .into_iter()
                    .chain([path])
                    .for_each(|path| *self.paths.entry(path.clone()).or_default() += touch);
            }
        };
        *tally.entry((path.clone(), detail.clone())).or_default() += 1;
    }

    /// How many different paths in a mount were read, and how many had an effect.
    pub(crate) fn within(&self, mount: &str) -> Touches {
        let within =
            self.paths.iter().filter(|(path, _)| path.starts_with('/') && path.split('/').nth(1) == Some(mount));
        within.fold(Touches::default(), |mut sum, (_, Touches { reads, effects })| {
            sum += Touches { reads: (*reads).min(1), effects: (*effects).min(1) };
            sum
        })
    }

    /// How many requests went out with this method under a rule.
    #[cfg(feature = "cli")]
    pub(crate) fn sent_under(&self, rule: &HttpRule, method: &str) -> u64 {
        let is_under = |url: &str| Url::parse(url).is_ok_and(|url| rule.covers(&url));
        self.requests.iter().filter(|((url, sent), _)| sent == method && is_under(url)).map(|(_, count)| count).sum()
    }

    /// How many requests each origin got.
    #[cfg(feature = "cli")]
    pub(crate) fn hosts(&self) -> BTreeMap<String, u64> {
        let mut hosts = BTreeMap::new();
        for ((url, _), count) in &self.requests {
            if let Some(url) = Url::parse(url).ok().filter(Url::has_host) {
                *hosts.entry(url.origin().ascii_serialization()).or_default() += count;
            }
        }
        hosts
    }
}
