//! What one instance owns, and the world that it may import. Each capability is linked by its own file.

use std::sync::Arc;

use parking_lot::Mutex;
use wasmtime::Engine;
use wasmtime::component::{Linker, ResourceTable};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use super::memory::Allowance;
use super::stdio::Output;
use super::{filesystem, http, report, sockets};
use crate::contract::{Reporter, Trace};
use crate::scratch::Scratch;

/// The version under which Wasmtime links WASI. A component that imports any 0.2 release gets it.
pub(super) const WASI_VERSION: &str = "0.2.12";

pub(super) struct Instance {
    pub(super) table: ResourceTable,
    pub(super) wasi: WasiCtx,
    pub(super) scratch: Arc<Mutex<Scratch>>,
    pub(super) http: http::Client,
    pub(super) allowance: Allowance,
    pub(super) output: Output,
    pub(super) reporter: Option<Arc<Reporter>>,
    pub(super) trace: Arc<Mutex<Trace>>,
}

impl WasiView for Instance {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

pub(super) fn linker(engine: &Engine) -> wasmtime::Result<Linker<Instance>> {
    let mut linker = Linker::new(engine);
    // Clocks, randomness and streams are Wasmtime's own. Its context holds no folder and allows no socket, so what
    // the lines below replace would reach nothing either.
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    linker.allow_shadowing(true);
    filesystem::link(&mut linker)?;
    sockets::link(&mut linker)?;
    http::link(&mut linker)?;
    report::link(&mut linker)?;
    Ok(linker)
}
