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

/// A pack's own component and its Python interpreter, compiled.
pub(super) struct Programs {
    pub(super) own: Program,
    pub(super) interpreter: Option<Program>,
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

    pub(super) fn compile(&self, pack: &VerifiedPack, limits: &Limits) -> Result<Programs> {
        let start = || Sandbox::new(&self.host_limits).map(|new| self.sandbox.get_or_init(|| new));
        let sandbox = self.sandbox.get().map_or_else(start, Ok)?;
        let interpreter = pack.interpreter().map(|_| {
            let shared = Folder::interpreter_cache().map(CompiledCache);
            sandbox.load_interpreter(pack, limits, shared.as_ref().or(Some(&self.cache)))
        });
        Ok(Programs { own: sandbox.load(pack, limits, Some(&self.cache))?, interpreter: interpreter.transpose()? })
    }
}
