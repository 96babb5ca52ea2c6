//! Mutated core modules, as text or as bytes: adapting them, and running them before and after their memory slides.

use wasi_preview1_component_adapter_provider::WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER as ADAPTER;
use wasmparser::{Validator, WasmFeatures};
use wasmtime::{Config, Engine, Linker, Module, Store, StoreLimitsBuilder};

use super::shims::SLIDE;
use super::slide::slide;
use super::{MODULE_HEADER, adapt, encode, has_start};
use crate::contract::Code;
use crate::fuzz::run;
use crate::pack::section::COMPONENT_HEADER;

const WORDS: &str = "0|1|7|9|65535| offset=65532| i32.const -1 | drop | nop | memory.size drop | unreachable |_start|\
    (i64.store (i32.const 3) (i64.const -2))|(drop (memory.grow (i32.const 1)))|(memory 1)|(data \"a\")|(start 1)|\
    (func)|(export \"cabi_realloc\" (func 0))|(@custom \".debug_a\" \"\")|proc_exit|fd_read|path_open|\x01|\x02|\x7f";

const COMPUTES: &str = r#"(module (memory (export "memory") 1 3) (data (i32.const 16) "abcdefgh")
  (table 1 funcref) (elem (i32.const 0) $grow)
  (func $grow (i32.store (i32.const 0) (memory.grow (i32.const 1))) (i32.store (i32.const 4) (memory.size)))
  (func (export "_start") (call $grow) (call_indirect (i32.const 0)) (call $grow)
    (memory.copy (i32.const 100) (i32.const 17) (i32.const 5)) (memory.fill (i32.const 65530) (i32.const 7) (i32.const 12))
    (i64.store offset=200 (i32.const 1) (i64.load16_s offset=2 (i32.const 16)))))"#;

const CALLS_WASI: &str = r#"(module
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "args_get" (func (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
  (memory (export "memory") 1)
  (func (export "_start") (call $exit (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))))"#;

/// Each program as text, where an edit often leaves it valid, and as bytes, where one can damage a section.
fn seeds(programs: &[&str]) -> Vec<Vec<u8>> {
    programs.iter().flat_map(|&text| [text.into(), wat::parse_str(text).unwrap()]).collect()
}

/// The memory that a program leaves, past its first `hidden` bytes. `None` if it traps or runs out of fuel.
fn memory_after(engine: &Engine, module: &[u8], hidden: usize, fuel: u64) -> Option<Vec<u8>> {
    let limits = StoreLimitsBuilder::new().memory_size(hidden + (1 << 20)).table_elements(100).build();
    let (module, mut store) = (Module::new(engine, module).ok()?, Store::new(engine, limits));
    store.limiter(|limits| limits);
    store.set_fuel(fuel).unwrap();
    let instance = Linker::new(engine).instantiate(&mut store, &module).ok()?;
    instance.get_typed_func::<(), ()>(&mut store, "_start").ok()?.call(&mut store, ()).ok()?;
    Some(instance.get_memory(&mut store, "memory")?.data(&store)[hidden..].to_vec())
}

#[test]
fn a_module_becomes_a_component_or_is_refused_and_never_because_it_slid() {
    let reactor = CALLS_WASI.replace("_start", "_initialize");
    run(300, WORDS, &seeds(&[COMPUTES, CALLS_WASI, &reactor]), |input| {
        let code = wat::parse_bytes(input).map_or(input.to_vec(), Vec::from);
        match adapt(code.clone()) {
            Ok(same) if !code.starts_with(MODULE_HEADER) => assert_eq!(same, code),
            Ok(component) => {
                assert!(component.starts_with(COMPONENT_HEADER));
                Validator::new_with_features(WasmFeatures::all()).validate_all(&component).map(drop).unwrap();
                return true;
            }
            Err(error) => {
                assert!(error.code == Code::BadComponent && error.to_string().len() < 1200, "{error}");
                assert!(!has_start(&code) || encode(&code, ADAPTER).is_err(), "{error}");
            }
        }
        false
    });
}

#[test]
fn a_program_leaves_the_same_memory_after_it_slid() {
    // libFuzzer would take a trap's signal for a crash.
    let engine = Engine::new(Config::new().consume_fuel(true).signals_based_traps(false)).unwrap();
    run(600, WORDS, &seeds(&[COMPUTES]), |input| {
        let Ok(module) = wat::parse_bytes(input) else { return false };
        let Some(slid) = slide(&module) else { return false };
        let Some(expected) = memory_after(&engine, &module, 0, 10_000) else { return false };
        assert!(memory_after(&engine, &slid, SLIDE as usize, 1_000_000) == Some(expected));
        true
    });
}
