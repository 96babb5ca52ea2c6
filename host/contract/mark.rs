//! What the monitor notes on a call's record.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::words;

words! {
    /// What the operator lets happen to a call that the monitor marks.
    #[derive(Default)]
    pub(crate) enum MonitorMode {
        /// Holds a call that would send another pack's data. A call that only names its resources runs.
        #[default]
        HoldData = "hold-data",
        Record = "record",
        Hold = "hold",
        Off = "off",
    }
}

words! {
    pub(crate) enum MarkKind {
        /// The call names a path, a URL or an address that another pack named first.
        Resource = "resource",
        /// The call hands what another pack returned to a tool with a network grant.
        Data = "data",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Mark {
    pub(crate) kind: MarkKind,
    /// The marked text, as the arguments have it but decoded.
    pub(crate) value: String,
    /// The pack in whose result or text the value first appeared.
    pub(crate) pack: String,
    /// The call that returned the value. None if it appeared in the pack's own text.
    pub(crate) call: Option<String>,
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, value, pack, call } = self;
        match kind {
            MarkKind::Resource => write!(f, "it names {value:?}, which first appeared in ")?,
            MarkKind::Data => write!(f, "it has a network grant, and is given {value:?}, from ")?,
        }
        match call {
            Some(call) => write!(f, "a result of the pack `{pack}` (call {call})"),
            None => write!(f, "the text of the pack `{pack}`"),
        }
    }
}
