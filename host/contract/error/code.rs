//! The code of every error and failure. Programs and stored records hold the spellings, so those never change.

use std::fmt;

use serde::{Serialize, Serializer};

use crate::contract::Limit;

macro_rules! codes {
    ($($variant:ident = $spelling:literal,)*) => {
        /// What went wrong, by its cause. The message beside it has the particulars.
        #[derive(Clone, Debug, PartialEq, Eq)]
        #[expect(clippy::enum_variant_names, reason = "`AlteredCode` is about a pack's code")]
        pub(crate) enum Code {
            $($variant,)*
            /// A call went past a limit that the operator can set. It is spelt `limit_NAME`.
            Limit(Limit),
            /// A stored record has a spelling that this build does not know, as from a newer host of the fleet.
            Other(Box<str>),
        }

        impl Code {
            pub(crate) fn as_str(&self) -> &str {
                match self {
                    $(Self::$variant => $spelling,)*
                    Self::Limit(limit) => limit.code(),
                    Self::Other(spelling) => spelling,
                }
            }

            /// The code that a stored record spells.
            pub(crate) fn stored(spelling: &str) -> Self {
                match spelling {
                    $($spelling => Self::$variant,)*
                    _ => match Limit::ALL.iter().find(|limit| limit.code() == spelling) {
                        Some(limit) => Self::Limit(*limit),
                        None => Self::Other(spelling.into()),
                    },
                }
            }
        }
    };
}

codes! {
    // A call is refused before it runs.
    UnknownTool = "unknown_tool",
    BadArguments = "bad_arguments",
    StaleListing = "stale_listing",
    Revoked = "revoked",
    Quarantined = "quarantined",
    Disabled = "disabled",
    Drifted = "drifted",
    Demoted = "demoted",
    PinChanged = "pin_changed",
    UnboundMount = "unbound_mount",
    UnboundSite = "unbound_site",
    NoSecret = "no_secret",
    Repeated = "repeated",
    BadRun = "bad_run",
    RunTaken = "run_taken",

    // A call has run, and has no result.
    ToolError = "tool_error",
    Trap = "trap",
    BadResult = "bad_result",
    InputRefused = "input_refused",
    Violation = "violation",
    Cancelled = "cancelled",
    Conflict = "conflict",
    Unreadable = "unreadable",
    Storage = "storage",
    Mount = "mount",
    LimitRetention = "limit_retention",
    Unfinished = "unfinished",

    // Changes wait, or cannot land or be undone.
    Staged = "staged",
    // This is also the code of a download that its server has turned down.
    Rejected = "rejected",
    AlreadyDecided = "already_decided",
    StaleAnswer = "stale_answer",
    WrongOutcome = "wrong_outcome",
    Irreversible = "irreversible",
    Pruned = "pruned",
    Protected = "protected",
    MountChanged = "mount_changed",
    DryRun = "dry_run",
    NotWritable = "not_writable",
    CrossDevice = "cross_device",
    PartlyReversed = "partly_reversed",
    Unsettled = "unsettled",
    Damaged = "damaged",

    // A pack fails verification.
    OtherDigest = "other_digest",
    NotAComponent = "not_a_component",
    Truncated = "truncated",
    Unsigned = "unsigned",
    TrailingBytes = "trailing_bytes",
    BadEnvelope = "bad_envelope",
    AlteredManifest = "altered_manifest",
    BadSignature = "bad_signature",
    AlteredCode = "altered_code",
    UnknownKey = "unknown_key",
    OutOfScope = "out_of_scope",
    BadManifest = "bad_manifest",
    UnknownImport = "unknown_import",

    // An operator's decision is refused.
    Held = "held",
    Filtered = "filtered",
    ExternalRef = "external_ref",
    Changed = "changed",
    Unconfirmed = "unconfirmed",
    Declined = "declined",
    Exists = "exists",
    NameTaken = "name_taken",
    NoEarlierPin = "no_earlier_pin",
    NoReason = "no_reason",
    TooFewObservations = "too_few_observations",
    NoHistory = "no_history",
    NoCases = "no_cases",
    NotObservable = "not_observable",
    NotReadOnly = "not_read_only",
    NotQuarantined = "not_quarantined",
    NotAllowable = "not_allowable",
    NotReplayable = "not_replayable",
    RawDescriptions = "raw_descriptions",
    SecretElsewhere = "secret_elsewhere",
    NotImported = "not_imported",
    NoServers = "no_servers",

    // Something that was named does not exist.
    NotFound = "not_found",
    NotPinned = "not_pinned",
    UnknownCall = "unknown_call",
    UnknownDiff = "unknown_diff",
    UnknownFinding = "unknown_finding",
    UnknownMount = "unknown_mount",
    UnknownPack = "unknown_pack",
    UnknownPage = "unknown_page",
    UnknownPrompt = "unknown_prompt",
    UnknownResource = "unknown_resource",
    UnknownRun = "unknown_run",
    UnknownSample = "unknown_sample",
    UnknownSecret = "unknown_secret",
    UnknownSite = "unknown_site",
    UnknownSubject = "unknown_subject",
    UnknownToken = "unknown_token",
    UnknownToolset = "unknown_toolset",

    // The operator's folder is not as it should be.
    NoFolder = "no_folder",
    NoHome = "no_home",
    NotAdopted = "not_adopted",
    BadSettings = "bad_settings",
    BadMount = "bad_mount",
    BadScope = "bad_scope",
    BadSecret = "bad_secret",
    BadSite = "bad_site",
    LockMismatch = "lock_mismatch",
    MissingPack = "missing_pack",
    UnusedSetting = "unused_setting",
    SharedState = "shared_state",
    ReadOnlyState = "read_only_state",
    UnsafeState = "unsafe_state",
    HashesOnly = "hashes_only",

    // An input is malformed.
    Usage = "usage",
    BadCursor = "bad_cursor",
    BadDigest = "bad_digest",
    BadEncoding = "bad_encoding",
    BadFile = "bad_file",
    BadJson = "bad_json",
    BadName = "bad_name",
    BadPath = "bad_path",
    BadWord = "bad_word",
    InexactInteger = "inexact_integer",
    NewerFormat = "newer_format",
    TooLarge = "too_large",

    // An author's pack cannot be built or signed.
    AlreadySigned = "already_signed",
    BadComponent = "bad_component",
    BadKey = "bad_key",
    BadRequirement = "bad_requirement",
    BadSkill = "bad_skill",
    BadTool = "bad_tool",
    BadWit = "bad_wit",
    BuildFailed = "build_failed",
    NoBuild = "no_build",
    NoComponent = "no_component",
    NoKey = "no_key",
    NoPassphrase = "no_passphrase",
    NoToolchain = "no_toolchain",
    NotBuilt = "not_built",
    WrongPassphrase = "wrong_passphrase",

    // A registry or a web server does not give or take a pack.
    BadSource = "bad_source",
    BadCredentials = "bad_credentials",
    BadProxy = "bad_proxy",
    BadReply = "bad_reply",
    ConnectionCut = "connection_cut",
    Insecure = "insecure",
    NoSource = "no_source",
    NotAPack = "not_a_pack",
    NotNewer = "not_newer",
    OtherBytes = "other_bytes",
    OtherName = "other_name",
    ServerError = "server_error",
    TagExists = "tag_exists",
    Timeout = "timeout",
    Tls = "tls",
    Unauthorized = "unauthorized",
    Unreachable = "unreachable",

    // A pinned MCP server cannot be used.
    BadEndpoint = "bad_endpoint",
    BadListing = "bad_listing",
    NoUpstream = "no_upstream",
    ServerFailed = "server_failed",
    ServerPaused = "server_paused",
    SignInNeeded = "sign_in_needed",
    SignInFailed = "sign_in_failed",
    CannotConfine = "cannot_confine",
    NotInstalled = "not_installed",

    // The ledger cannot be used.
    Ledger = "ledger",
    BadLedger = "bad_ledger",
    LedgerForked = "ledger_forked",
    NoFleet = "no_fleet",
    NoPostgres = "no_postgres",
    OtherHost = "other_host",
    Unshared = "unshared",

    // The machine is in the way.
    Io = "io",
    Busy = "busy",
    Closed = "closed",
    DemoFailed = "demo_failed",
    Internal = "internal",
    NoAddress = "no_address",
    NoEngine = "no_engine",
    NoRandomness = "no_randomness",
    NoThread = "no_thread",
    Protocol = "protocol",
}

impl Code {
    /// The name of the limit that a call went past.
    #[cfg(feature = "cli")]
    pub(crate) fn limit(&self) -> Option<&'static str> {
        match self {
            Self::Limit(limit) => Some(limit.name()),
            Self::LimitRetention => Some("retention"),
            _ => None,
        }
    }

    /// Whether a name that a person or a program gave stands for nothing.
    #[cfg(feature = "cli")]
    pub(crate) fn is_unknown_name(&self) -> bool {
        *self == Self::NotPinned || self.as_str().starts_with("unknown_")
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl Serialize for Code {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_spelling_is_read_back_as_it_was_written() {
        for (spelling, code) in [
            ("bad_arguments", Code::BadArguments),
            ("limit_timeout", Code::Limit(Limit::Timeout)),
            ("limit_retention", Code::LimitRetention),
            ("limit_of_a_later_release", Code::Other("limit_of_a_later_release".into())),
        ] {
            assert_eq!((&Code::stored(spelling), code.as_str()), (&code, spelling));
        }
    }
}
