//! One run of one client, and the contracts that it has been shown.

use std::collections::{BTreeMap, HashMap};

use parking_lot::Mutex;

use super::Host;
use super::admit::Stop;
use super::monitor::Monitor;
use super::toolset::{PinnedTool, Toolset};
use crate::contract::limits::MAX_NAME_CHARS;
use crate::contract::{Code, Digest, Failure, Result, Time, text};
use crate::os::random_bytes;
use crate::policy::tokens::Scope;

pub(super) struct Session {
    pub(super) run: String,
    pub(super) client: Mutex<String>,
    /// Set for a token's holder.
    pub(super) scope: Option<Scope>,
    /// Any host of the fleet may get its next request, so what it has seen is read from the ledger.
    pub(super) spans_hosts: bool,
    /// None until the first listing.
    pub(super) seen: Mutex<Option<Seen>>,
    /// The toolset whose skills it was last shown.
    pub(super) skills_seen: Mutex<Option<Digest>>,
    pub(super) monitor: Mutex<Monitor>,
}

pub(super) struct Seen {
    /// Each tool's contract, as it was last listed.
    pub(super) contracts: HashMap<String, Digest>,
    /// The last listing: its toolset, and which tools it called read-only.
    pub(super) last: (Digest, BTreeMap<String, bool>),
}

impl Session {
    pub(super) fn new(client: &str, run: Option<&str>) -> Result<Self> {
        let monitor = Mutex::new(Monitor::new(run.is_some()));
        let run = match run {
            Some(run) => tidy(run),
            None => hex::encode(random_bytes::<6>()?),
        };
        Ok(Self {
            run,
            client: Mutex::new(tidy(client)),
            scope: None,
            spans_hosts: false,
            seen: Mutex::new(None),
            skills_seen: Mutex::new(None),
            monitor,
        })
    }

    pub(super) fn client(&self) -> String {
        self.client.lock().clone()
    }

    /// A token's holder has the name on its token, whatever it calls itself.
    pub(super) fn set_client(&self, client: &str) {
        if self.scope.is_none() {
            *self.client.lock() = tidy(client);
        }
    }

    pub(super) fn has_tool(&self, tool: &str) -> bool {
        self.scope.as_ref().is_none_or(|scope| scope.has_tool(tool))
    }

    pub(super) fn has_pack(&self, pack: &str) -> bool {
        self.scope.as_ref().is_none_or(|scope| scope.has_pack(pack))
    }

    /// To this run a tool beyond its scope does not exist, and no advice names one.
    pub(super) fn narrow<T>(&self, toolset: &Toolset, name: &str, found: Result<T, Failure>) -> Result<T, Failure> {
        if self.has_tool(name) && !found.as_ref().is_err_and(|failure| failure.code == Code::UnknownTool) {
            return found;
        }
        Err(toolset.unknown(name, |tool| self.has_tool(tool)))
    }
}

impl Host {
    /// A client that has listed the tools may be working from that listing still, whatever it has been told since.
    pub(super) fn check_seen(&self, toolset: &Toolset, tool: &PinnedTool) -> Result<(), Stop> {
        // Whether the run has seen this very contract. Within that, None if it has not seen the tool.
        let seen = match self.session.spans_hosts {
            true => self.seen_anywhere(toolset, tool)?,
            false => self
                .session
                .seen
                .lock()
                .as_ref()
                .map(|seen| seen.contracts.get(tool.name()).map(|seen| *seen == tool.contract_digest)),
        };
        let what = match seen {
            None | Some(Some(true)) => return Ok(()),
            Some(Some(false)) => "has changed",
            Some(None) => "is new",
        };
        let message = format!(
            "the contract of `{}` {what} since the tools were listed: list them again, and read it first",
            tool.name()
        );
        Err(Failure::new(Code::StaleListing, message).into())
    }

    /// Its last listing may have come from another host, with another lock.
    fn seen_anywhere(&self, toolset: &Toolset, tool: &PinnedTool) -> Result<Option<Option<bool>>> {
        let ledger = &self.core.ledger;
        Ok(match ledger.last_listing(&self.session.run, Time(i64::MAX))? {
            None => None,
            Some((digest, _)) if digest == toolset.digest => Some(Some(true)),
            Some((digest, _)) => {
                let mut listed = ledger.toolsets(&digest.to_string())?.into_iter().flat_map(|past| past.tools);
                Some(listed.find(|listed| listed["name"] == tool.name()).map(|listed| listed == tool.listing))
            }
        })
    }
}

/// A name that the client chose.
fn tidy(name: &str) -> String {
    text::one_line(&text::cut(name, 2 * MAX_NAME_CHARS)).into_owned()
}
