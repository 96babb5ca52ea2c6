//! Keeping arguments and results out of the ledger, along with all else that could quote them.

use std::borrow::Cow;

use serde_json::{Value, json};

use crate::contract::{Digest, Mark, Trace, words};

words! {
    /// What the ledger holds of a call's arguments and result.
    #[derive(Default)]
    pub(crate) enum Keep {
        #[default]
        Whole = "whole",
        Hashes = "hashes",
    }
}

pub(in crate::ledger) fn value(value: &Value, keep: Keep) -> Cow<'_, Value> {
    if keep == Keep::Hashes {
        Cow::Owned(json!({"sha256": Digest::of(value.to_string())}))
    } else {
        Cow::Borrowed(value)
    }
}

pub(in crate::ledger) fn message(message: &str, keep: Keep) -> Cow<'_, str> {
    if keep == Keep::Hashes {
        format!("the ledger keeps only the hash of this error, {}", Digest::of(message)).into()
    } else {
        message.into()
    }
}

pub(in crate::ledger) fn marks(marks: &[Mark], keep: Keep) -> Vec<Mark> {
    let hashed = |mark: &Mark| Mark { value: format!("sha256:{}", Digest::of(&mark.value)), ..mark.clone() };
    if keep == Keep::Hashes { marks.iter().map(hashed).collect() } else { marks.to_vec() }
}

/// Paths and hosts stay, since an incident is about those.
pub(in crate::ledger) fn url(url: &str, keep: Keep) -> Cow<'_, str> {
    let Some((scheme, rest)) = url.split_once("://").filter(|_| keep == Keep::Hashes && !url.starts_with('/')) else {
        return url.into();
    };
    let rest = rest.split('?').next().unwrap_or_default();
    let host = rest.split('/').next().and_then(|authority| authority.rfind('@')).map_or(0, |at| at + 1);
    format!("{scheme}://{}", &rest[host..]).into()
}

pub(in crate::ledger) fn trace(trace: &Trace, keep: Keep) -> Cow<'_, Trace> {
    let mut trace = Cow::Borrowed(trace);
    if keep == Keep::Hashes {
        trace.to_mut().events.iter_mut().for_each(|event| event.path = url(&event.path, keep).into_owned());
    }
    trace
}
