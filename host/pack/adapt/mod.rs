//! From a WASI preview 1 module to a component, with Wasmtime's adapter.
//!
//! `slide` moves a program's memory up to make room for the adapter, and `shims` has the functions that it adds.

#[cfg(test)]
mod fuzz;
mod shims;
mod slide;

use wasi_preview1_component_adapter_provider as adapters;
use wasmparser::{BinaryReader, Parser, Payload};
use wit_component::ComponentEncoder;

use super::section::{self, MODULE_HEADER};
use crate::contract::{Code, Error, Result, text};

const PREVIEW_1: &str = adapters::WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME;
const IMPORT_SECTION: u8 = 2;

/// Turns a core module into a component. Anything else comes back as it is.
pub(super) fn adapt(code: Vec<u8>) -> Result<Vec<u8>> {
    if !code.starts_with(MODULE_HEADER) {
        return Ok(code);
    }
    match has_start(&code) {
        true => encode(&slide::slide(&code).unwrap_or(code), adapters::WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER),
        false => encode(&code, adapters::WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER),
    }
}

/// Joins a core module and an adapter into a component.
fn encode(module: &[u8], adapter: &[u8]) -> Result<Vec<u8>> {
    let bad = |problem: String| {
        let message = format!(
            "it is a core module that cannot be adapted: {}. Build it for WASI preview 1, or as a WASI 0.2 component",
            text::cut(&problem, 1000)
        );
        Error::refused(Code::BadComponent, message)
    };
    let module = keep_exit_status(module).ok_or_else(|| bad("its sections are damaged".into()))?;
    let encoder = ComponentEncoder::default().validate(true).module(&module);
    let encoder = encoder.and_then(|encoder| encoder.adapter(PREVIEW_1, adapter));
    encoder.and_then(|mut encoder| encoder.encode()).map_err(|error| bad(format!("{error:#}")))
}

fn has_start(module: &[u8]) -> bool {
    Parser::new(0).parse_all(module).map_while(Result::ok).any(|payload| match payload {
        Payload::ExportSection(exports) => exports.into_iter().flatten().any(|export| export.name == "_start"),
        _ => false,
    })
}

/// Binds `proc_exit` to `exit-with-code`, since the adapter would turn every failure into status 1. Both have the same
/// core type, so the import is only renamed.
///
/// `None` if any section runs past the module's end, where the encoder would panic.
fn keep_exit_status(module: &[u8]) -> Option<Vec<u8>> {
    let name = |module: &str, field: &str| [module, field].map(|name| section::sized(name.as_bytes())).concat();
    let from = name(PREVIEW_1, "proc_exit");
    let to = name("wasi:cli/exit@0.2.12", "exit-with-code");
    let mut reader = BinaryReader::new(&module[MODULE_HEADER.len()..], MODULE_HEADER.len());
    let mut renamed = MODULE_HEADER.to_vec();
    while !reader.eof() {
        let start = reader.original_position();
        let (id, body) = section::next(&mut reader)?;
        if id == IMPORT_SECTION {
            let (mut rest, mut imports) = (&module[body.range()], Vec::new());
            while let Some(at) = memchr::memmem::find(rest, &from) {
                imports.extend([&rest[..at], &to].concat());
                rest = &rest[at + from.len()..];
            }
            imports.extend(rest);
            renamed.extend([&[id][..], &section::sized(&imports)].concat());
        } else {
            renamed.extend(&module[start..body.range().end]);
        }
    }
    Some(renamed)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_module_that_is_cut_short_after_its_imports_is_refused() {
        let mut module = wat::parse_str(r#"(module (import "a" "b" (func)) (func nop))"#).unwrap();
        module.pop();
        assert!(super::adapt(module).unwrap_err().to_string().contains("its sections are damaged"));
    }
}
