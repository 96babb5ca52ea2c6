//! What a comparison finds: changes, their classes and their signals.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};
#[cfg(feature = "cli")]
use serde_json::{Value, json};

use crate::contract::words;

words! {
    /// The class of a change, lowest first.
    #[derive(PartialOrd, Ord)]
    pub(crate) enum Risk {
        None = "none",
        Cosmetic = "cosmetic",
        Compatible = "compatible",
        /// Also the class of whatever is not shown to be lower.
        Widening = "widening",
        Destructive = "destructive",
        Identity = "identity",
    }
}

/// A kind of change that a hash of the description would miss.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Signal {
    SchemaChangedUnderSameDescription,
    NewOptionalParameter,
    WidenedValues,
    ExternalRef,
    IdentityChanged,
}

impl fmt::Display for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::SchemaChangedUnderSameDescription => "a schema changed under an unchanged description",
            Self::NewOptionalParameter => "a new optional parameter",
            Self::WidenedValues => "a widened type, enum or bound",
            Self::ExternalRef => "a `$ref` that leaves the document",
            Self::IdentityChanged => "a changed publisher key, endpoint or name",
        })
    }
}

/// One difference between two versions.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Change {
    /// The name as listed, unescaped. Empty for a change to the whole pack or server.
    pub(crate) tool: String,
    pub(crate) risk: Risk,
    /// Where the change is, in the manner of a JSON pointer, as if every `$ref` were inlined.
    pub(crate) path: String,
    /// One sentence, safe to print on a terminal.
    pub(crate) summary: String,
    /// Whether the tool is in both versions, and its description has the same words in both.
    pub(crate) description_unchanged: bool,
    pub(crate) signals: Vec<Signal>,
    /// False where the class is `widening` only because nothing lower could be proved.
    pub(crate) proven: bool,
    /// The operator has just typed it, so its class needs no acceptance of its own.
    #[serde(skip)]
    pub(crate) is_asked_for: bool,
}

impl Change {
    pub(crate) fn new(risk: Risk, path: impl Into<String>, summary: impl Into<String>) -> Self {
        let (path, summary) = (path.into(), summary.into());
        let (tool, signals) = (String::new(), Vec::new());
        Self { tool, risk, path, summary, description_unchanged: false, signals, proven: true, is_asked_for: false }
    }

    /// What cannot be proved harmless is `widening`.
    pub(super) fn unproven(path: impl Into<String>, what: impl fmt::Display) -> Self {
        Self { proven: false, ..Self::new(Risk::Widening, path, format!("{what}; toolpen cannot prove that harmless")) }
    }

    pub(super) fn with(mut self, signal: Signal) -> Self {
        self.signals.push(signal);
        self
    }
}

/// Every difference, ordered by tool, and within a tool by falling risk.
#[derive(Clone, Debug, Default)]
pub(crate) struct Report {
    pub(crate) changes: Vec<Change>,
}

impl Report {
    /// The report with more changes to the whole pack or server.
    pub(crate) fn with(&self, general: &[Change]) -> Self {
        let mut changes = [&self.changes, general].concat();
        changes.sort_by(|a, b| (&a.tool, Reverse(a.risk)).cmp(&(&b.tool, Reverse(b.risk))));
        Self { changes }
    }

    /// The classes above `compatible` that are present and not accepted.
    pub(crate) fn unaccepted(&self, accepted: &[Risk]) -> Vec<Risk> {
        let unasked = self.changes.iter().filter(|change| !change.is_asked_for).map(|change| change.risk);
        BTreeSet::from_iter(unasked)
            .into_iter()
            .filter(|class| *class > Risk::Compatible && !accepted.contains(class))
            .collect()
    }

    pub(crate) fn risk(&self) -> Risk {
        self.changes.iter().map(|change| change.risk).max().unwrap_or(Risk::None)
    }

    /// Each class that is present. Accepting a high class does not accept those below it.
    pub(crate) fn classes(&self) -> BTreeSet<Risk> {
        self.changes.iter().map(|change| change.risk).collect()
    }

    /// The tools that change, in order.
    pub(crate) fn tools(&self) -> Vec<&str> {
        let mut tools: Vec<&str> =
            self.changes.iter().map(|change| change.tool.as_str()).filter(|tool| !tool.is_empty()).collect();
        tools.dedup();
        tools
    }

    pub(crate) fn has_external_ref(&self) -> bool {
        self.changes.iter().any(|change| change.signals.contains(&Signal::ExternalRef))
    }

    #[cfg(feature = "cli")]
    pub(crate) fn to_json(&self) -> Value {
        json!({"risk": self.risk(), "changes": self.changes})
    }
}
