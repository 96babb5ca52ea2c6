//! One pack or server that is in force, and one of its tools.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use jsonschema::Validator;
use serde_json::Value;

use super::{Toolset, mounts};
use crate::contract::{Digest, EffectsMode, Failure, Limits, Result, Skill};
use crate::ledger::{Filter, Subject, Workspace};
use crate::pack::ToolManifest;
use crate::policy::standing::{Claim, Declared};
use crate::policy::{Folder, Pin};
use crate::runtime::backend::Backend;
use crate::sandbox::Granted;

/// A pack or a server.
pub(crate) struct PinnedPack {
    pub(crate) pin: Pin,
    pub(crate) backend: Arc<dyn Backend>,
    /// The skills that the filter leaves it. Whatever lists, reads, runs or exports a skill takes it from here.
    pub(crate) skills: Vec<Skill>,
    pub(crate) is_revoked: bool,
    /// The file of the trust root that vouches for it.
    pub(crate) root_file: Option<PathBuf>,
    pub(crate) limits: Limits,
    /// A permit for each of a confined server's processes that runs may be using for themselves at once.
    pub(crate) run_processes: Arc<tokio::sync::Semaphore>,
    /// Held by the call that gets its backend ready.
    pub(crate) loading: tokio::sync::Mutex<()>,
}

pub(crate) struct PinnedTool {
    pub(crate) pack: Arc<PinnedPack>,
    /// Its place among its backend's tools. A background tool's is past them.
    pub(crate) index: usize,
    /// Its manifest with the slots for sites bound, if it has any.
    pub(super) bound: Option<ToolManifest>,
    pub(crate) subject: Subject,
    pub(crate) declared: Declared,
    pub(crate) is_disabled: bool,
    pub(crate) effects: EffectsMode,
    /// The tool as the model reads it, but for the hint that follows from its standing.
    pub(crate) listing: Value,
    pub(crate) contract_digest: Digest,
    pub(crate) validator: OnceLock<Result<Validator, String>>,
    /// Its mounts as the settings bind them, or why they or its sites cannot be.
    pub(crate) granted: Result<Arc<Granted>, Failure>,
}

impl PinnedPack {
    pub(super) fn manifest(&self, index: usize) -> &ToolManifest {
        let tools = self.backend.tools();
        self.backend.background_tool().filter(|_| index == tools.len()).unwrap_or_else(|| &tools[index])
    }
}

impl PinnedTool {
    /// Its manifest, with each slot bound to the sites in the settings.
    pub(crate) fn manifest(&self) -> &ToolManifest {
        self.bound.as_ref().unwrap_or_else(|| self.pack.manifest(self.index))
    }

    /// What it is given in a run's own workspace, or else on the operator's folders.
    pub(crate) fn granted_in(
        &self,
        folder: &Folder,
        toolset: &Toolset,
        workspace: Option<&Workspace>,
    ) -> Result<Arc<Granted>, Failure> {
        let tool = (&self.pack.pin.name, self.manifest(), self.declared.class);
        match workspace {
            Some(_) => mounts::grant(folder, toolset, workspace, tool, self.pack.limits),
            None => self.granted.clone(),
        }
    }

    pub(crate) fn claim(&self) -> Claim<'_> {
        Claim { pack: &self.pack.pin.name, tool: self.name(), declared: &self.declared, is_disabled: self.is_disabled }
    }

    /// Whether running it may do what cannot be taken back.
    pub(crate) fn is_irreversible(&self) -> bool {
        let grants = &self.manifest().grants;
        grants.sends_unsafe_requests() || (grants.sends_unseen() && !self.declared.is_promoted)
    }

    pub(crate) fn name(&self) -> &str {
        &self.manifest().contract.name
    }

    /// The calls of this very identity.
    pub(crate) fn own_calls(&self) -> Filter {
        Filter {
            tool: Some(self.name().to_owned()),
            // The digest has an index. Without code, a tool keeps its identity when another tool changes the digest.
            subject: self.pack.backend.code().map(|_| self.subject.digest.to_string()),
            identity: Some(self.subject.identity),
            ..Filter::default()
        }
    }

    /// Whether it is part of what the model may be shown. A quarantine can still keep it out of a listing.
    pub(crate) fn is_offered(&self) -> bool {
        !self.is_disabled && !self.pack.is_revoked
    }
}
