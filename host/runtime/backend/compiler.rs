//! Compiling components, with one engine and one cache for a host.

use std::sync::OnceLock;

use crate::contract::{Limits, Result};
use crate::pack::VerifiedPack;
use crate::policy::Folder;
use crate::sandbox::{CompiledCache, Program, Sandbox};

pub(crate) struct Compiler {
    /// Most commands run nothing, so it starts at first use.
    sandbox: OnceLock<Sandbox>,
    host_limits: Limits,
    cache: CompiledCache,
}

impl Compiler {
    pub(crate) fn new(folder: &Folder, host_limits: Limits) -> Self {
        let shared = folder.explored_for.as_ref().and_then(|_| Folder::unpinned_cache());
        Self {
            sandbox: OnceLock::new(),
            host_limits,
            cache: CompiledCache(shared.unwrap_or_else(|| folder.compiled())),
        }
    }

    pub(super) fn compile(&self, pack: &VerifiedPack, limits: &Limits) -> Result<Program> {
        let start = || Sandbox::new(&self.host_limits).map(|new| self.sandbox.get_or_init(|| new));
        self.sandbox.get().map_or_else(start, Ok)?.load(pack, limits, Some(&self.cache))
    }
}
