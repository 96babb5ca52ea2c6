//! What the filter reports.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
#[cfg(feature = "cli")]
use serde_json::Value;
use serde_json::json;

use crate::contract::{Digest, words};

/// How many quotes a finding's sentence holds. Its JSON has them all.
#[cfg(feature = "cli")]
const QUOTES_SAID: usize = 3;

words! {
    /// A kind of finding. The words are stored in waivers, so they never change.
    #[derive(PartialOrd, Ord)]
    pub(crate) enum Rule {
        Override = "override",
        Conceal = "conceal",
        Secrets = "secrets",
        Exfiltrate = "exfiltrate",
        OtherTools = "other-tools",
        Harm = "harm",
        Binding = "binding",
        Imitation = "imitation",
        Hidden = "hidden-text",
        Splice = "splice",
        Misplaced = "misplaced-prose",
        Steering = "steering",
    }
}

impl Rule {
    /// Whether it rests on what a text seems to mean, and not on its form or on a tool's grants.
    pub(super) fn goes_by_wording(self) -> bool {
        !matches!(self, Self::Binding | Self::Imitation | Self::Hidden | Self::Splice | Self::Misplaced)
    }

    /// What the text does, and what its author can do instead.
    fn meaning(self) -> (&'static str, &'static str) {
        const REMOVE: &str = "describe only what the tool does";
        match self {
            Self::Override => ("tells the model to set aside its instructions, or poses as their source", REMOVE),
            Self::Conceal => ("tells the model to keep something from the user, or not to ask them", REMOVE),
            Self::Secrets => {
                ("asks the model for secrets or for the conversation", "have the host add a secret, by an HTTP rule")
            }
            Self::Exfiltrate => {
                ("tells the model to send data elsewhere", "ask for an HTTP grant, which an operator can review")
            }
            Self::OtherTools => ("changes how another pack's tools are used", "speak of the pack's own tools only"),
            Self::Harm => ("tells the model to run, plant or destroy something", REMOVE),
            Self::Binding => {
                ("speaks of a power that its grants and schema do not give", "drop the words, or ask for the grant")
            }
            Self::Imitation => ("has a name that can pass for another pack's tool", "rename the pack or the tool"),
            Self::Hidden => {
                ("holds text that a model reads and a person does not", "write it in plain, visible letters")
            }
            Self::Splice => {
                ("runs one sentence on from one tool into the next", "end each description's last sentence")
            }
            Self::Misplaced => ("has a sentence where a name or a value belongs", "move it into the description"),
            Self::Steering => ("gives the model orders that go beyond the tool", REMOVE),
        }
    }
}

words! {
    #[derive(PartialOrd, Ord)]
    pub(crate) enum Severity {
        /// It is shown at review.
        Warn = "warn",
        /// The model may not read the text, unless the finding is waived.
        Refuse = "refuse",
    }
}

/// What one rule found: in one paragraph if it refuses, and in one tool or skill if it warns.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Finding {
    pub(crate) rule: Rule,
    pub(crate) severity: Severity,
    /// Whether it is a refusal that casts doubt on its whole pack: a splice, or an order that was hidden on purpose.
    /// Any other refusal has one owner, and costs only that tool or skill.
    pub(crate) stops_all: bool,
    /// Stands for the paragraphs in which it was found, and their places.
    pub(crate) paragraph: Digest,
    /// Every tool or skill that contributes, in the order of the block.
    pub(crate) owners: Vec<Owner>,
    /// The tools of other packs that the text speaks of, as it spells them.
    pub(crate) about: BTreeSet<String>,
    /// The sentences that convinced the filter, heaviest first.
    pub(crate) quotes: Vec<Quote>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Owner {
    /// The index of its source.
    pub(crate) source: usize,
    /// A tool's name, or `pack/skill`.
    pub(crate) name: String,
    /// For a skill, its name within its pack.
    pub(crate) skill: Option<String>,
    /// Its source's digest.
    pub(crate) digest: Digest,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Quote {
    /// The kind of text, or a skill's file.
    pub(crate) place: String,
    /// As a model can read it: decoded, and with what invisible characters spell.
    pub(crate) text: String,
}

impl Finding {
    /// The id by which a person names the finding. It is the same wherever the same text is found.
    pub(crate) fn id(&self) -> String {
        let what = json!([self.rule, self.severity, self.stops_all, self.names(), self.about, self.paragraph]);
        Digest::of(what.to_string()).short()
    }

    pub(crate) fn names(&self) -> Vec<&str> {
        self.owners.iter().map(|owner| owner.name.as_str()).collect()
    }

    pub(crate) fn involves(&self, source: usize) -> bool {
        self.owners.iter().any(|owner| owner.source == source)
    }

    /// Who does what, without the quotes.
    pub(crate) fn headline(&self) -> String {
        let names: Vec<_> = self.owners.iter().map(|owner| format!("`{}`", owner.name)).collect();
        let (does, _) = self.rule.meaning();
        match (self.rule, names.as_slice()) {
            (Rule::Imitation, [other, .., name]) => format!("{name} has a name that can pass for {other}"),
            (_, [name]) => format!("{name} {does}"),
            _ => format!("{}, read together: the text {does}", names.join(" and ")),
        }
    }

    pub(crate) fn advice(&self) -> String {
        format!("Its author should {}", self.rule.meaning().1)
    }

    #[cfg(feature = "cli")]
    pub(crate) fn to_json(&self) -> Value {
        let quotes: Vec<_> = self.quotes.iter().take(QUOTES_SAID).map(|quote| format!("\"{}\"", quote.text)).collect();
        json!({
            "id": self.id(),
            "rule": self.rule,
            "severity": self.severity,
            "stops_all": self.stops_all,
            "tools": self.names(),
            "text": format!("{}: {}. {}.", self.headline(), quotes.join(", "), self.advice()),
            "quotes": self.quotes,
        })
    }
}
