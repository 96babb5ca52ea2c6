//! A call's record as it is read back, with its id.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::values::{Gone, Part};
use crate::contract::{
    Code, Digest, Error, Failure, Fate, Identity, Mark, Outcome, Purpose, Result, Standing, Time, Trace, text,
};

/// A row's number, and a random part so that a slip of one digit approves no other call.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct CallId {
    pub(super) seq: i64,
    pub(super) nonce: String,
}

impl CallId {
    /// Later calls of one ledger have higher numbers.
    pub(crate) fn number(&self) -> i64 {
        self.seq
    }
}

impl fmt::Display for CallId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}-{}", self.seq, self.nonce))
    }
}

impl FromStr for CallId {
    type Err = Error;

    fn from_str(id: &str) -> Result<Self> {
        let parts = id
            .trim()
            .split_once('-')
            .filter(|(_, nonce)| nonce.len() <= 32 && nonce.bytes().all(|byte| byte.is_ascii_alphanumeric()));
        parts
            .and_then(|(seq, nonce)| Some(Self { seq: seq.parse().ok()?, nonce: nonce.to_owned() }))
            .ok_or_else(|| unknown_call(id))
    }
}

impl TryFrom<String> for CallId {
    type Error = Error;

    fn try_from(id: String) -> Result<Self> {
        id.parse()
    }
}

impl From<CallId> for String {
    fn from(id: CallId) -> Self {
        id.to_string()
    }
}

pub(super) fn unknown_call(id: &str) -> Error {
    Error::refused(
        Code::UnknownCall,
        format!("no call has the id `{}`: `toolpen calls` lists them", text::cut(id, 100)),
    )
    .shown_to_model()
}

/// Stands for the publisher of a server's tool.
pub(crate) const UNSIGNED: &str = "unsigned";

/// The code that a call ran, or would have.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Subject {
    pub(crate) digest: Digest,
    /// The key's fingerprint, or [`UNSIGNED`].
    pub(crate) publisher: String,
    pub(crate) identity: Identity,
}

/// Which host has a call's changes, and can decide on it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Whose {
    /// This host, which is in no fleet.
    Alone,
    Here,
    Elsewhere,
}

/// All that is on record of one call. It is for reading: a call is written from the types in `stages`.
#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "only that feature reads it all"))]
pub(crate) struct Record {
    pub(crate) id: CallId,
    pub(crate) host: String,
    pub(crate) whose: Whose,
    /// The caller's W3C trace context.
    pub(crate) traceparent: Option<String>,
    /// The ledger has only the hashes of its arguments and result.
    pub(crate) is_hashed: bool,
    pub(crate) started: Time,
    pub(crate) run: String,
    pub(crate) client: String,
    pub(crate) purpose: Purpose,
    /// The call that this one approves, replays or repeats.
    pub(crate) cause: Option<CallId>,
    pub(crate) tool: String,
    pub(crate) toolset: Digest,
    /// None if no such tool is pinned.
    pub(crate) subject: Option<Subject>,
    pub(crate) standing: Option<Standing>,
    /// The arguments as the caller gave them.
    pub(crate) arguments: Value,
    pub(crate) marks: Vec<Mark>,

    pub(crate) outcome: Outcome,
    pub(crate) fate: Option<Fate>,
    /// False for a call that went through the intake, until its record is read back.
    pub(crate) is_evidence: bool,
    /// How long it took. None while it runs, or if its process died.
    pub(crate) micros: Option<i64>,
    pub(crate) failure: Option<Failure>,
    /// A staged call has this and a failure both: the result is given once it lands.
    pub(crate) result: Option<Value>,
    /// The digest of the whole result, when `result` is only its start.
    pub(crate) result_digest: Option<Digest>,
    pub(crate) trace: Trace,
    /// The values that the ledger no longer has. Such arguments are null here, and such a trace is only an outline.
    pub(crate) gone: Vec<Gone>,
}

impl Record {
    pub(crate) fn gone(&self, part: Part) -> Option<&Gone> {
        self.gone.iter().find(|gone| gone.part == part)
    }

    /// Which of its values have gone, as the end of a sentence. Only an audit can say whether retention dropped them.
    pub(crate) fn gone_in_words(&self) -> Option<String> {
        let name = |gone: &Gone| match gone.part {
            Part::Trace => "the list of what it read and tried".to_owned(),
            part => format!("its {part}"),
        };
        let names = Vec::from_iter(self.gone.iter().map(name)).join(" and ");
        (!names.is_empty()).then(|| format!("the ledger no longer has {names}"))
    }

    /// Its arguments as one line of JSON, or words that say that they have gone.
    pub(crate) fn arguments_to_show(&self) -> String {
        self.gone(Part::Arguments).map_or_else(|| self.arguments.to_string(), |_| "(no longer kept)".to_owned())
    }

    /// The words to put after a command that only the call's own host can run.
    pub(crate) fn on_host(&self) -> String {
        if self.whose == Whose::Alone { String::new() } else { format!(" on the host `{}`", self.host) }
    }

    /// What it does to the call that is its `cause`, as a heading.
    #[cfg(feature = "cli")]
    pub(crate) fn relation_to_cause(&self) -> &'static str {
        match self.purpose {
            Purpose::Replay => "Replays",
            Purpose::Approval => "Approves",
            _ => "Repeats",
        }
    }

    pub(crate) fn is_of_server(&self) -> bool {
        self.subject.as_ref().is_some_and(|subject| subject.publisher == UNSIGNED)
    }

    /// Whether it was sent to a server with no sandbox, so that its trace shows nothing of what it did.
    pub(crate) fn ran_unconfined(&self) -> bool {
        self.is_of_server() && self.trace.events.iter().any(|event| event.detail == crate::contract::SERVER_CALL)
    }
}

/// An HTTP request or a call of a server, as it was recorded before it left.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Request {
    pub(crate) at: Time,
    pub(crate) method: String,
    pub(crate) url: String,
}
