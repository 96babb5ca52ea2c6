//! The floor: the same component on Wasmtime and its stock WASI, tuned for speed, with no limit and no record.

use std::path::{Path, PathBuf};

use wasmtime::component::{Component, ComponentExportIndex, Instance, InstancePre, Linker, ResourceTable};
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig, Store};
use wasmtime_wasi::{FsPerms, WasiCtx, WasiCtxBuilder, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtxView, WasiHttpView};

pub struct Bare {
    pre: InstancePre<State>,
    read: ComponentExportIndex,
    folder: PathBuf,
}

struct State(WasiCtx, ResourceTable);

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.0, table: &mut self.1 }
    }
}

impl WasiHttpView for State {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        unreachable!("the guest imports HTTP, and reading a file does not use it")
    }
}

impl Bare {
    pub fn new(component: &Path, folder: &Path) -> Self {
        let mut pool = PoolingAllocationConfig::new();
        pool.total_memories(8)
            .linear_memory_keep_resident(2 << 20)
            .table_keep_resident(64 << 10)
            .pagemap_scan(Enabled::Auto);
        let engine = Engine::new(Config::new().allocation_strategy(pool)).unwrap();
        let component = Component::from_file(&engine, component).unwrap();
        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_sync(&mut linker).unwrap();
        wasmtime_wasi_http::p2::add_only_http_to_linker_sync(&mut linker).unwrap();
        let read = component.get_export_index(None, "read-file").unwrap();
        Self { pre: linker.instantiate_pre(&component).unwrap(), read, folder: folder.to_owned() }
    }

    /// The blocking WASI enters the runtime itself, so an async caller needs `block_in_place`.
    fn instantiate(&self) -> (Store<State>, Instance) {
        let mut wasi = WasiCtxBuilder::new();
        wasi.allow_blocking_current_thread(true).preopened_dir(&self.folder, "/workspace", FsPerms::ReadOnly).unwrap();
        let mut store = Store::new(self.pre.engine(), State(wasi.build(), ResourceTable::new()));
        let instance = self.pre.instantiate(&mut store).unwrap();
        (store, instance)
    }

    pub fn read(&self, path: &str) {
        let (mut store, instance) = self.instantiate();
        let function = instance.get_typed_func::<(&str,), (Result<String, String>,)>(&mut store, self.read);
        assert_eq!(function.unwrap().call(&mut store, (path,)).unwrap().0.unwrap().len(), 4096);
    }
}
