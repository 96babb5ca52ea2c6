//! A decision as it goes on record: who made it, and the [`Action`] with its details.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::record::CallId;
use super::workspaces::Workspace;
use crate::contract::{Digest, Label, PackName, Time};
use crate::pack::PublicKey;
use crate::review::diff::{Change, Risk};

pub(crate) struct Decision {
    pub(crate) at: Time,
    pub(crate) who: String,
    pub(crate) pack: Option<String>,
    /// A digest, a tool, a key, a call or a run.
    pub(crate) subject: String,
    pub(crate) action: Action,
}

/// What was done. The variant's name and its fields are stored, so neither may be renamed.
#[derive(Serialize, Deserialize)]
#[serde(tag = "action", content = "detail", rename_all = "lowercase")]
pub(crate) enum Action {
    Trust {
        name: Label,
        packs: Vec<String>,
    },
    Pin {
        version: String,
        source: String,
        previous: Option<Digest>,
        accepted: Vec<Risk>,
    },
    Unpin {
        version: String,
        publisher: String,
        source: String,
    },
    Rollback {
        version: String,
        previous: Digest,
        changes: BTreeSet<Risk>,
    },
    /// A held update was dropped.
    Leave {
        version: String,
    },
    Waive {
        rule: String,
        tool: Vec<String>,
        reason: String,
    },
    /// A pack was accepted without a tool that this rule of the filter refuses.
    Without {
        rule: String,
        tool: Vec<String>,
    },
    Secret {},
    /// Somebody signed in to the server whose URL is the subject, or out of it.
    Login {
        issuer: String,
        scopes: Vec<String>,
    },
    Logout {},
    /// The slot that is the subject was bound to these sites, or its binding in the settings was confirmed.
    Site {
        urls: Vec<String>,
    },
    Promote {
        digest: Digest,
        evidence: u64,
    },
    Pardon {
        digest: Digest,
    },
    Revoke {
        reason: Option<String>,
    },
    /// `client` is the one through which the person answered.
    Approve {
        tool: String,
        client: String,
    },
    Reject {
        tool: String,
        client: String,
    },
    Undo {
        tool: String,
        client: String,
    },
    /// So many calls of the run that is the subject were decided as one. `record` is the id of their batch.
    #[serde(rename = "approve-run")]
    ApproveRun {
        record: CallId,
        calls: usize,
        client: String,
    },
    #[serde(rename = "reject-run")]
    RejectRun {
        calls: usize,
        client: String,
    },
    #[serde(rename = "undo-run")]
    UndoRun {
        record: CallId,
        calls: usize,
        client: String,
    },
    /// Something was allowed for the rest of the run that is the subject.
    Allow(Allowed),
    /// The run that is the subject got a workspace of its own. `history` leaves these out.
    Workspace(Workspace),
    /// A token was made, or withdrawn. Its holder is there to be shown.
    Token(Value),
    Withdraw(Value),
    /// Skills were written out, to the folder that is the subject.
    Export {
        packs: BTreeSet<String>,
        toolset: Digest,
    },
    Explore(Box<Explored>),
    /// Records from before the time that is the subject were deleted.
    Prune {
        records: u64,
    },
    /// The calls in these ranges of numbers have let go of their large values. `history` leaves these out.
    #[serde(rename = "drop-values")]
    DropValues {
        calls: Vec<[i64; 2]>,
    },
    /// A server was found to have changed these tools.
    Drift {
        tool: Vec<String>,
        changes: BTreeSet<Risk>,
        report: Vec<Change>,
    },
    /// Work that had been cut short was finished or reversed.
    Recover {
        notes: Vec<String>,
    },
    /// A landing or an undo left something otherwise than its changes say.
    Note {
        notes: Vec<String>,
    },
}

/// What a person allowed for the rest of a run.
#[derive(Serialize, Deserialize)]
pub(crate) struct Allowed {
    /// `changes` or `destination`.
    pub(crate) allows: String,
    pub(crate) destinations: Vec<String>,
    /// The run's client, for which alone it holds.
    pub(crate) client: String,
    /// The call that was approved with it.
    pub(crate) call: CallId,
    /// The client through which the person answered.
    pub(crate) through: String,
}

/// A pack as it was explored.
#[derive(Serialize, Deserialize)]
pub(crate) struct Explored {
    pub(crate) name: PackName,
    pub(crate) version: String,
    pub(crate) digest: Digest,
    /// The digest of its component.
    pub(crate) code: Digest,
    pub(crate) source: String,
    /// None for an author's folder, which a throwaway key signed.
    pub(crate) publisher: Option<PublicKey>,
    /// Each with the folder that it was given a copy of.
    pub(crate) mounts: Vec<(Label, Option<String>)>,
    /// Its slots for sites.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) sites: Vec<Label>,
    pub(crate) run: String,
}

/// A decision as it is read back. Its action is text, since a newer host of the fleet may have written it.
#[derive(Serialize)]
#[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "only that feature reads it all"))]
pub(crate) struct PastDecision {
    pub(crate) at: Time,
    pub(crate) who: String,
    pub(crate) action: String,
    pub(crate) pack: Option<String>,
    pub(crate) subject: String,
    pub(crate) detail: Value,
    pub(crate) host: String,
    /// Later ones have higher numbers.
    #[serde(skip)]
    pub(crate) number: i64,
}

/// A pack or a key that is stopped for good. The lock holds it in the same shape.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Revocation {
    /// A pack's digest, or a key's fingerprint.
    pub(crate) subject: String,
    pub(crate) by: String,
    pub(crate) at: Time,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<String>,
}

impl Revocation {
    /// Whether its subject has the form of a digest or of a fingerprint.
    pub(crate) fn has_subject(&self) -> bool {
        let subject = &self.subject;
        subject.parse::<Digest>().is_ok_and(|digest| digest.to_string() == *subject)
            || PublicKey::is_fingerprint(subject)
    }
}

impl Action {
    /// The `action` and `detail` columns.
    pub(super) fn stored(&self) -> (String, Value) {
        let mut json = json!(self);
        (json["action"].as_str().unwrap_or_default().to_owned(), json["detail"].take())
    }
}

impl PastDecision {
    /// The action with its details. None if this build does not know it, or the details are damaged.
    pub(crate) fn typed(&self) -> Option<Action> {
        serde_json::from_value(json!({"action": self.action, "detail": self.detail})).ok()
    }
}
