//! A call's columns as typed rows: the [`Opening`], which never changes, and the [`Closing`]. The order of their fields
//! is the order in which the chain hashes them and the intake stores them, so it is part of both formats.

use rusqlite::params;
use rusqlite::types::Value as Cell;
use serde::Serialize;
use serde_json::Value;

use crate::ledger::record::CallId;
use crate::ledger::stages::{Asked, End};
use crate::ledger::store::{self, Cells};

use super::hashed::{self, Keep};
use crate::contract::limits::MAX_RECORDED_BYTES;
use crate::contract::{Digest, Fate, Identity, Outcome, Purpose, Standing, Time, text};

macro_rules! row {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $ty:ty,)* }) => {
        $(#[$doc])*
        #[derive(Debug, PartialEq)]
        pub(in crate::ledger) struct $name { $($(#[$field_doc])* pub(in crate::ledger) $field: $ty,)* }

        impl $name {
            pub(in crate::ledger) const COLUMNS: &[&str] = &[$(stringify!($field)),*];

            pub(in crate::ledger) fn cells(&self) -> rusqlite::Result<Vec<Cell>> {
                store::cells(params![$(self.$field),*])
            }

            /// Reads the row from the next so many cells.
            pub(in crate::ledger) fn take(cells: &mut Cells) -> rusqlite::Result<Self> {
                Ok(Self { $($field: cells.take()?),* })
            }
        }
    };
}

row! {
    /// The columns that are written before a call runs.
    Opening {
        host: String,
        nonce: String,
        started: Time,
        run: String,
        client: String,
        traceparent: Option<String>,
        purpose: Purpose,
        cause: Option<CallId>,
        tool: String,
        toolset: Digest,
        digest: Option<Digest>,
        publisher: Option<String>,
        identity: Option<Identity>,
        standing: Option<Standing>,
        /// JSON.
        marks: Option<String>,
        hashed: bool,
        /// JSON.
        arguments: String,
    }
}

row! {
    /// The columns that are written when a call ends, and that a decision on it may change.
    Closing {
        outcome: Outcome,
        fate: Option<Fate>,
        /// Set if the call counted as evidence.
        observed: Option<String>,
        /// None while the call runs.
        micros: Option<i64>,
        denials: i64,
        code: Option<String>,
        error: Option<String>,
        result_digest: Option<Digest>,
        /// JSON.
        trace: Option<String>,
        /// JSON.
        result: Option<String>,
    }
}

impl Opening {
    pub(in crate::ledger) fn new(asked: &Asked, host: &str, nonce: String, standing: Option<Standing>) -> Self {
        let (subject, marks) = (asked.subject.as_ref(), hashed::marks(&asked.marks, asked.keep));
        Self {
            host: host.to_owned(),
            nonce,
            started: asked.started,
            run: asked.run.clone(),
            client: asked.client.clone(),
            traceparent: asked.traceparent.clone(),
            purpose: asked.purpose,
            cause: asked.cause.clone(),
            tool: asked.tool.clone(),
            toolset: asked.toolset,
            digest: subject.map(|subject| subject.digest),
            publisher: subject.map(|subject| subject.publisher.clone()),
            identity: subject.map(|subject| subject.identity),
            standing,
            marks: (!marks.is_empty()).then(|| to_json(&marks)),
            hashed: asked.keep == Keep::Hashes,
            arguments: to_json(&hashed::value(&asked.arguments, asked.keep)),
        }
    }
}

impl Closing {
    /// A call that is running. If its process dies, it stays so, and counts as failed.
    pub(in crate::ledger) const UNFINISHED: Self = Self {
        outcome: Outcome::Failed,
        fate: None,
        observed: None,
        micros: None,
        denials: 0,
        code: None,
        error: None,
        result_digest: None,
        trace: None,
        result: None,
    };

    pub(in crate::ledger) fn new(end: &End, fate: Option<Fate>, keep: Keep) -> Self {
        let (result, failure) = end.ending.answer();
        let (result, result_digest) = result.map(|result| abridge(&hashed::value(result, keep))).unzip();
        let error = failure.map(|failure| hashed::message(&failure.message, keep));
        Self {
            outcome: end.outcome(),
            fate,
            observed: None,
            micros: Some(end.took.as_micros() as i64),
            denials: end.trace.totals.denials as i64,
            code: failure.map(|failure| failure.code.to_string()),
            error: error.map(|error| text::cut(&error, MAX_RECORDED_BYTES).into_owned()),
            result_digest: result_digest.flatten(),
            trace: Some(to_json(&hashed::trace(&end.trace, keep))),
            result,
        }
    }
}

/// Nothing that is stored can fail to be JSON: every map has strings for keys.
pub(in crate::ledger) fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

/// A result as JSON; or, for a long one, its start as a JSON string and the digest of the whole.
fn abridge(result: &Value) -> (String, Option<Digest>) {
    let mut whole = Vec::with_capacity(result.as_str().map_or(0, |text| text.len() + text.len() / 8 + 2));
    let whole =
        serde_json::to_writer(&mut whole, result).ok().and_then(|()| String::from_utf8(whole).ok()).unwrap_or_default();
    if whole.len() <= MAX_RECORDED_BYTES {
        return (whole, None);
    }
    (
        Value::from(text::cut(result.as_str().unwrap_or(&whole), MAX_RECORDED_BYTES)).to_string(),
        Some(Digest::of(&whole)),
    )
}
