//! Wasmtime's engines, and the step from a verified pack to code that is ready to instantiate.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::{Arc, OnceLock};

use rustix::process::{Resource, getrlimit};
use serde_json::Value;
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, ComponentExportIndex, InstancePre, Linker};
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig, WasmBacktraceDetails};

use super::cache::{self, CompiledCache};
use super::clock::Clock;
use super::instance::{self, Instance};
use super::values::Signature;
use crate::contract::{Code, Command, Error, Limit, Limits, Result, text};
use crate::pack::{ToolManifest, VerifiedCode, VerifiedPack};

/// What one slot of the pool holds. A component that needs more gets its instances on demand, which is slower.
const SLOT_MEMORIES: u32 = 2;
const SLOT_TABLES: u32 = 8;
const SLOT_TABLE_ELEMENTS: usize = 1_000_000;
const SLOT_CORE_INSTANCES: u32 = 256;
/// Host calls run on the guest's stack, above its own share.
const HOST_STACK_BYTES: usize = 2 << 20;

pub(crate) struct Sandbox {
    pooled: Option<Linked>,
    on_demand: Linked,
    clock: Arc<Clock>,
}

struct Linked {
    engine: Engine,
    linker: OnceLock<Linker<Instance>>,
}

/// A pack's code, compiled and linked.
pub(crate) struct Program {
    pub(super) pre: InstancePre<Instance>,
    pub(super) clock: Arc<Clock>,
    /// By tool name.
    pub(super) functions: HashMap<String, Function>,
}

pub(super) struct Function {
    pub(super) index: ComponentExportIndex,
    pub(super) signature: Signature,
    pub(super) form: Form,
}

/// How a tool takes its arguments and gives its result.
pub(super) enum Form {
    Values,
    /// A function that returns content blocks.
    Content,
    /// A `wasi:cli` program, with the tool's input schema.
    Program(Command, Value),
    /// An export of the Python interpreter, whose result is what it returns and prints.
    Interpreter,
}

impl Sandbox {
    pub(crate) fn new(limits: &Limits) -> Result<Self> {
        let mut config = Config::new();
        config
            .epoch_interruption(true)
            .wasm_memory64(false)
            .max_wasm_stack(limits.size(Limit::Stack))
            .async_stack_size(limits.size(Limit::Stack) + HOST_STACK_BYTES)
            .wasm_backtrace_details(WasmBacktraceDetails::Disable)
            .wasm_backtrace_max_frames(NonZeroUsize::new(super::trap::FRAMES));
        // Each memory reserves 4 GiB of addresses so that it needs no bounds checks. Under `ulimit -v` it cannot.
        let is_cramped = getrlimit(Resource::As).current.is_some();
        if is_cramped {
            config.memory_reservation(0).memory_reservation_for_growth(16 << 20).memory_guard_size(64 << 10);
        }
        let on_demand = Engine::new(&config).map_err(|error| {
            Error::environment(Code::NoEngine, format!("Wasmtime cannot start here: {error:#}"))
                .shown_to_model()
                .caused_by(error)
        })?;
        config.allocation_strategy(pool(limits.get(Limit::CallsAtOnce) as u32));
        let pooled = if is_cramped { None } else { Engine::new(&config).ok() };

        let clock = Clock::start(pooled.iter().chain([&on_demand]).cloned().collect())?;
        let linked = |engine| Linked { engine, linker: OnceLock::new() };
        Ok(Self { pooled: pooled.map(linked), on_demand: linked(on_demand), clock: Arc::new(clock) })
    }

    /// Compiles a pack's own component, or finds it in the cache. This blocks, for many seconds if it is large and new.
    pub(crate) fn load(&self, pack: &VerifiedPack, limits: &Limits, cache: Option<&CompiledCache>) -> Result<Program> {
        self.link(pack.code(), pack.manifest().tools.iter().filter(|tool| tool.builtin.is_none()), limits, cache)
    }

    /// Compiles a pack's Python interpreter, or finds it in the cache.
    pub(crate) fn load_interpreter(
        &self,
        pack: &VerifiedPack,
        limits: &Limits,
        cache: Option<&CompiledCache>,
    ) -> Result<Program> {
        let code = pack.interpreter().ok_or_else(|| Error::refused(Code::BadManifest, "it has no interpreter"))?;
        self.link(code, pack.manifest().tools.iter().filter(|tool| tool.is_interpreted()), limits, cache)
    }

    fn link<'a>(
        &self,
        code: VerifiedCode,
        tools: impl Iterator<Item = &'a ToolManifest>,
        limits: &Limits,
        cache: Option<&CompiledCache>,
    ) -> Result<Program> {
        let load = |linked: &Linked| cache::component(&linked.engine, code, cache);
        let pooled = self.pooled.as_ref().filter(|_| limits.size(Limit::TableElements) <= SLOT_TABLE_ELEMENTS);
        let (linked, component) = match pooled.and_then(|linked| Some((linked, load(linked).ok()?))) {
            Some(loaded) => loaded,
            None => (&self.on_demand, load(&self.on_demand).map_err(|error| bad_component(&error))?),
        };
        let pre = linked.linker()?.instantiate_pre(&component).map_err(|error| {
            let message = format!(
                "it has an import that toolpen does not provide: {}. A tool may import WASI 0.2 and \
                 `toolpen:tool`, and nothing else: drop the import, or compose in a component that provides it",
                text::cut(&format!("{error:#}"), 1000)
            );
            Error::refused(Code::UnknownImport, message).shown_to_model()
        })?;
        let functions = tools.map(|tool| {
            let function = find(&component, tool).map_err(|problem| {
                Error::refused(Code::BadManifest, format!("the export `{}` {problem}", tool.export)).shown_to_model()
            })?;
            Ok((tool.contract.name.clone(), function))
        });
        Ok(Program { pre, clock: self.clock.clone(), functions: functions.collect::<Result<_>>()? })
    }
}

impl Linked {
    fn linker(&self) -> Result<&Linker<Instance>> {
        if let Some(linker) = self.linker.get() {
            return Ok(linker);
        }
        let linker = instance::linker(&self.engine).map_err(|error| {
            Error::environment(Code::NoEngine, format!("WASI cannot be linked: {error:#}"))
                .shown_to_model()
                .caused_by(error)
        })?;
        Ok(self.linker.get_or_init(|| linker))
    }
}

/// Configures the instance pool so that every slot can be full at once, and no call can find it exhausted.
fn pool(slots: u32) -> PoolingAllocationConfig {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(slots)
        .total_stacks(slots)
        .total_memories(slots * SLOT_MEMORIES)
        .max_memories_per_component(SLOT_MEMORIES)
        .max_memories_per_module(SLOT_MEMORIES)
        .total_tables(slots * SLOT_TABLES)
        .max_tables_per_component(SLOT_TABLES)
        .max_tables_per_module(SLOT_TABLES)
        .table_elements(SLOT_TABLE_ELEMENTS)
        .total_core_instances(slots * SLOT_CORE_INSTANCES)
        .max_core_instances_per_component(SLOT_CORE_INSTANCES)
        .max_core_instance_size(16 << 20)
        .max_component_instance_size(64 << 20)
        // Wiping the pages that a call dirtied is much cheaper than handing them back and faulting them in again.
        .linear_memory_keep_resident(2 << 20)
        .table_keep_resident(64 << 10)
        // Otherwise each version that is pinned while a server runs warms a new slot, until all keep pages resident.
        .max_unused_warm_slots(16)
        .pagemap_scan(Enabled::Auto);
    pool
}

fn find(component: &Component, tool: &ToolManifest) -> Result<Function, &'static str> {
    let export = tool.export.as_str();
    let form = match &tool.command {
        Some(command) => Form::Program(command.clone(), tool.contract.input_schema.clone()),
        None if tool.is_interpreted() => Form::Interpreter,
        None if tool.contract.returns_content => Form::Content,
        None => Form::Values,
    };
    let (interface, name) = match export.split_once('#') {
        Some((interface, name)) => (Some(component.get_export_index(None, interface).ok_or("does not exist")?), name),
        None => (None, export),
    };
    match component.get_export(interface.as_ref(), name) {
        Some((ComponentItem::ComponentFunc(function), index)) => {
            Ok(Function { index, signature: Signature::of(&function), form })
        }
        _ => Err("is not a function of the component"),
    }
}

fn bad_component(error: &wasmtime::Error) -> Error {
    let cause = format!("{error:#}");
    let message = format!("it cannot be compiled: {}. Build it again as a WASI 0.2 component", text::cut(&cause, 1000));
    Error::refused(Code::BadComponent, message).shown_to_model()
}
