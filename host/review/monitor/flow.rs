//! Flow: whether a call could carry a run's private files to a place that nobody named, at an outsider's bidding.
//!
//! It compares no text, so rewording hides nothing. It asks only what the run has [`Seen`], and where the call can send.

mod wide;

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde_json::Value;

use super::destination::{self, Destination};
use crate::contract::limits::MAX_MARKS;
use crate::contract::{EventKind, Grants, Mark, MarkKind, Trace};

/// The destinations of a call that its grants do not name one by one.
///
/// An HTTP rule's exact origin is one that the operator reviewed. So a pack's call has none, unless a slot is bound to
/// something wider.
pub(crate) fn open_destinations(grants: &Grants, input: &Value, arguments: &Value) -> BTreeSet<Destination> {
    match grants.sends_unseen() {
        true => destination::of_call(input, arguments),
        false => wide::destinations(&grants.http, input, arguments),
    }
}

/// What one call may have shown the model.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Sources {
    /// A mount's files, or their names.
    pub(crate) is_private: bool,
    /// A reply from the network, or a server's result.
    pub(crate) is_outside: bool,
}

impl Sources {
    /// All that a call with these grants could show. With unknown grants, that is everything.
    pub(crate) fn allowed_by(grants: Option<&Grants>) -> Self {
        Self {
            is_private: grants.is_none_or(|grants| !grants.mounts.is_empty()),
            is_outside: grants.is_none_or(Grants::reaches_network),
        }
    }

    /// What a call's trace shows. A trace has only the files of real mounts, and never a skill's own. One that has
    /// dropped events may lack any that the grants allow.
    pub(crate) fn of(trace: &Trace, grants: Option<&Grants>) -> Self {
        let created = trace.events.iter().filter(|event| event.kind == EventKind::Create);
        let created: HashSet<&str> = created.map(|event| event.path.as_str()).collect();
        let is_cut =
            trace.totals.reads + trace.totals.effects > (trace.reads().count() + trace.effects().count()) as u64;
        let mut sources = if is_cut { Self::allowed_by(grants) } else { Self { is_private: false, is_outside: false } };
        // A confined server may answer from what it has kept in memory.
        if let Some(confinement) = grants.and_then(Grants::confinement) {
            (sources.is_private, sources.is_outside) = (!confinement.paths.is_empty(), !confinement.hosts.is_empty());
        }
        for event in &trace.events {
            match event.kind {
                EventKind::Read | EventKind::List => sources.is_private = true,
                // A diff shows what the file held.
                EventKind::Write | EventKind::Truncate | EventKind::Remove => {
                    sources.is_private |= !created.contains(event.path.as_str());
                }
                EventKind::Fetch | EventKind::Request => sources.is_outside = true,
                _ => {}
            }
        }
        sources
    }
}

/// What a run has been shown. It grows by one entry for each pack at most, so it never has to forget.
#[derive(Clone, Default)]
pub(crate) struct Seen {
    /// For each pack, its first call that read private files. None for the call that is being judged.
    private: BTreeMap<String, Option<String>>,
    /// The first call that took in outside content.
    outside: Option<String>,
}

impl Seen {
    /// Whether a call of this pack that showed these would tell anything new.
    pub(crate) fn lacks(&self, pack: &str, sources: Sources) -> bool {
        (sources.is_private && !self.private.contains_key(pack)) || (sources.is_outside && self.outside.is_none())
    }

    pub(crate) fn note(&mut self, pack: &str, call: &str, sources: Sources) {
        if sources.is_private {
            self.private.entry(pack.to_owned()).or_insert_with(|| Some(call.to_owned()));
        }
        if sources.is_outside {
            self.outside.get_or_insert_with(|| call.to_owned());
        }
    }

    /// Notes that the call which is being judged can read private files itself.
    pub(crate) fn note_own_mounts(&mut self, pack: &str) {
        self.private.entry(pack.to_owned()).or_default();
    }

    /// Whether the run has seen outside content, and private files through a pack whose data is not accepted.
    pub(crate) fn could_leak(&self, is_accepted: impl Fn(&str) -> bool) -> bool {
        self.outside.is_some() && !self.private.keys().all(|pack| is_accepted(pack))
    }

    /// A mark for each of a call's unnamed destinations, once the run has seen both. The marks name a pack whose data
    /// the receiver does not accept, if there is one.
    pub(crate) fn marks(&self, unnamed: &BTreeSet<Destination>, is_accepted: impl Fn(&str) -> bool) -> Vec<Mark> {
        let private = self.private.iter().min_by_key(|(pack, _)| is_accepted(pack));
        let Some(((pack, call), outside)) = private.zip(self.outside.as_ref()) else { return Vec::new() };
        let mark = |destination: &Destination| Mark {
            kind: MarkKind::Flow,
            value: destination.as_str().to_owned(),
            pack: pack.clone(),
            call: call.clone(),
            outside: Some(outside.clone()),
        };
        unnamed.iter().take(MAX_MARKS).map(mark).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::contract::limits::MAX_EVENTS_OF_A_KIND;
    use crate::contract::{Access, HttpRule};

    const PRIVATE: Sources = Sources { is_private: true, is_outside: false };
    const OUTSIDE: Sources = Sources { is_private: false, is_outside: true };
    const NEITHER: Sources = Sources { is_private: false, is_outside: false };

    fn server() -> Grants {
        Grants { runs: crate::contract::Runs::Unconfined, ..Grants::default() }
    }

    fn reader() -> Grants {
        Grants { mounts: [("workspace".parse().unwrap(), Access::Read)].into(), ..Grants::default() }
    }

    #[test]
    fn a_packs_http_rules_name_all_of_its_destinations_and_a_servers_grants_none() {
        let rule = serde_json::from_value::<HttpRule>(json!({"url": "https://a.example", "methods": ["GET"]})).unwrap();
        let (input, arguments) = (json!({"required": ["url"]}), json!({"url": "https://b.example"}));
        assert!(open_destinations(&Grants { http: vec![rule], ..reader() }, &input, &arguments).is_empty());
        assert_eq!(open_destinations(&server(), &input, &arguments).len(), 1);
    }

    #[test]
    fn a_trace_says_what_a_call_has_shown() {
        use EventKind::{Create, Denial, Fetch, List, Read, Remove, Request, Write};
        for (kinds, expected) in [
            (&[Read][..], PRIVATE),
            (&[List], PRIVATE),
            (&[Remove], PRIVATE),
            (&[Create, Write, Denial], NEITHER),
            (&[Fetch], OUTSIDE),
            (&[Request], OUTSIDE),
        ] {
            let mut trace = Trace::default();
            kinds.iter().for_each(|kind| trace.note(*kind, "/workspace/a", ""));
            assert_eq!(Sources::of(&trace, None), expected, "{kinds:?}");
        }
    }

    #[test]
    fn a_flood_of_fetches_hides_no_read_that_the_grants_allow() {
        let mut trace = Trace::default();
        (0..MAX_EVENTS_OF_A_KIND).for_each(|n| trace.note(EventKind::Fetch, &n.to_string(), "GET"));
        trace.note(EventKind::Read, "/workspace/a", "");
        assert!(Sources::of(&trace, Some(&reader())).is_private);
        assert_eq!(Sources::of(&trace, Some(&server())), OUTSIDE);
    }

    #[test]
    fn a_call_is_marked_only_once_its_run_has_seen_both_in_either_order() {
        let unnamed = open_destinations(&server(), &json!({}), &json!({}));
        for order in [[PRIVATE, OUTSIDE], [OUTSIDE, PRIVATE]] {
            let mut seen = Seen::default();
            seen.note("a", "1", order[0]);
            assert_eq!(seen.marks(&unnamed, |_| false), []);
            seen.note("b", "2", order[1]);
            assert_eq!(seen.marks(&unnamed, |_| false).len(), 1);
        }
    }

    #[test]
    fn a_pack_whose_data_is_accepted_does_not_cover_for_another() {
        let mut seen = Seen::default();
        [("a", PRIVATE), ("b", PRIVATE), ("c", OUTSIDE)].into_iter().for_each(|(pack, it)| seen.note(pack, "1", it));
        assert_eq!(seen.marks(&open_destinations(&server(), &json!({}), &json!({})), |pack| pack == "a")[0].pack, "b");
    }
}
