//! The words for what a tool claims, where it stands, and how a call ended.

use super::words;

words! {
    /// What a tool's manifest claims about it.
    #[non_exhaustive]
    pub enum Class {
        /// It changes nothing. The claim is checked on every call.
        ReadOnly = "read_only",
        /// It may change what its grants name.
        Mutating = "mutating",
    }
}

words! {
    /// How far a tool is believed.
    #[non_exhaustive]
    pub enum Standing {
        /// A read-only tool that no operator has promoted yet.
        Probation = "probation",
        /// A read-only tool that an operator promoted on the evidence of observed calls.
        Promoted = "promoted",
        /// A mutating tool.
        Active = "active",
        /// A read-only tool that tried to change something, until it is pardoned; or a server's tool that has drifted
        /// from its pin, until it is pinned again. It does not run.
        Quarantined = "quarantined",
        /// Its pack or its publisher's key is revoked. It never runs again.
        Revoked = "revoked",
    }
}

words! {
    /// How a call ended.
    #[non_exhaustive]
    pub enum Outcome {
        /// It returned a result and changed nothing.
        Ok = "ok",
        /// A read-only tool tried to change something. Nothing changed, and the result is withheld.
        Violation = "violation",
        /// Its changes were applied, or it succeeded after a request or a server's call that cannot be taken back.
        Landed = "landed",
        /// It waits for a person's approval. Nothing has changed.
        Staged = "staged",
        /// Its changes went into its run's draft. The run's later calls see them, and the real files are as they were.
        Drafted = "drafted",
        /// Its changes are shown and not applied.
        DryRun = "dry-run",
        /// It ended in an error, a trap, a limit or a cancellation. No file changed, unless its error says so.
        Failed = "failed",
        /// It did not run.
        Refused = "refused",
    }
}

words! {
    /// What the operator lets happen to a mutating tool's changes.
    #[derive(Default)]
    pub(crate) enum EffectsMode {
        Auto = "auto",
        #[default]
        Ask = "ask",
        Draft = "draft",
        DryRun = "dry-run",
    }
}

words! {
    /// How a pack's text reaches the model.
    #[derive(Default)]
    pub(crate) enum Descriptions {
        #[default]
        Quoted = "quoted",
        Summary = "summary",
        Raw = "raw",
    }
}

words! {
    /// Why a call was made.
    pub(crate) enum Purpose {
        Call = "call",
        Observe = "observe",
        /// The run of a held call that a person approved. It gets a record of its own only if it is refused.
        Approval = "approval",
        Replay = "replay",
        /// It calls a pack that is not pinned, on throwaway folders.
        Explore = "explore",
        /// It is no call of a tool, but an operator's approval or undo of many calls as one.
        Batch = "batch",
        /// It is what a confined server did at its start or between calls.
        Background = "background",
    }
}

impl Purpose {
    /// Whether the model, and not an operator, asked for the call.
    pub(crate) fn is_the_models(self) -> bool {
        matches!(self, Self::Call | Self::Explore)
    }
}

words! {
    /// What has become of a call's changes, or of a held call.
    pub(crate) enum Fate {
        /// The changes of a violation or a dry run, which can never land.
        Shown = "shown",
        Pending = "pending",
        /// A held call: it may send a request, or the monitor has marked it, so it runs only once approved.
        Held = "held",
        /// A held call that was approved and run, and has landed nothing.
        Approved = "approved",
        /// Its changes are in its run's draft.
        Drafted = "drafted",
        /// Its draft was not decided on in time, and has been dropped.
        Expired = "expired",
        Landed = "landed",
        /// A person chose some of its draft's files to land, and it had changed others too.
        PartlyLanded = "partly-landed",
        Rejected = "rejected",
        /// It was a server's own call, and waited until a later call took its changes over.
        Superseded = "superseded",
        Undone = "undone",
    }
}
