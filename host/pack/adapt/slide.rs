//! Making room for the adapter in a program's memory, at addresses that the program cannot see.
//!
//! Left to itself the adapter grows the memory, and takes the new pages. But Go's runtime, and wasi-libc before 2023,
//! take every page above their data for their heap, and overwrite it. So the program's whole memory slides up by a few
//! pages: each access, each data segment, and each pointer that it hands to WASI.

use std::convert::Infallible;

use wasm_encoder::reencode::{Error, Reencode, utils};
use wasm_encoder::{
    CodeSection, ConstExpr, DataSection, ExportKind, ExportSection, FunctionSection, Instruction, MemArg, MemoryType,
    Module, TypeSection,
};
use wasmparser::{self as parser, DataKind, Operator, Parser, Payload, TypeRef};

use super::PREVIEW_1;
use super::shims::{self, Helper, PAGES, SLIDE};

type Slid<T = ()> = Result<T, Error<Infallible>>;

/// What must be known of a module to rewrite it. Its functions are followed by the helpers, then one shim per import.
#[derive(Default)]
struct Slider<'a> {
    /// The number of each type's parameters.
    types: Vec<usize>,
    /// Each by its name and type.
    imports: Vec<(&'a str, u32)>,
    functions: u32,
}

/// Slides a module's memory up. None if it exports `cabi_realloc`, or uses more than preview 1 and one memory.
pub(super) fn slide(module: &[u8]) -> Option<Vec<u8>> {
    let mut slid = Module::new();
    Slider::survey(module)?.parse_core_module(&mut slid, Parser::new(0), module).ok()?;
    Some(slid.finish())
}

impl<'a> Slider<'a> {
    fn survey(module: &'a [u8]) -> Option<Self> {
        let mut slider = Self::default();
        for payload in Parser::new(0).parse_all(module) {
            match payload.ok()? {
                Payload::TypeSection(types) => {
                    let types = types.into_iter_err_on_gc_types().map(|ty| Some(ty.ok()?.params().len()));
                    slider.types = types.collect::<Option<_>>()?;
                }
                Payload::ImportSection(imports) => {
                    let imports = imports.into_imports().map(|import| match import.ok()? {
                        parser::Import { module: PREVIEW_1, name, ty: TypeRef::Func(ty) } => Some((name, ty)),
                        _ => None,
                    });
                    slider.imports = imports.collect::<Option<_>>()?;
                }
                Payload::FunctionSection(functions) => slider.functions = functions.count(),
                Payload::MemorySection(memories) if memories.count() != 1 => return None,
                Payload::ExportSection(exports)
                    if exports.clone().into_iter().flatten().any(|export| export.name == shims::REALLOC) =>
                {
                    return None;
                }
                _ => {}
            }
        }
        Some(slider)
    }

    fn first_helper(&self) -> u32 {
        self.imports.len() as u32 + self.functions
    }

    fn call<'i>(&self, helper: Helper) -> Instruction<'i> {
        Instruction::Call(self.first_helper() + helper as u32)
    }
}

impl Reencode for Slider<'_> {
    type Error = Infallible;

    fn function_index(&mut self, function: u32) -> Slid<u32> {
        let first_shim = self.first_helper() + Helper::ALL.len() as u32;
        Ok(if (function as usize) < self.imports.len() { first_shim + function } else { function })
    }

    fn mem_arg(&mut self, access: parser::MemArg) -> Slid<MemArg> {
        let offset = access.offset.saturating_add(SLIDE as u64).min(u32::MAX.into());
        Ok(MemArg { offset, ..utils::mem_arg(self, access)? })
    }

    fn memory_type(&mut self, memory: parser::MemoryType) -> Slid<MemoryType> {
        let more = |pages: u64| pages.saturating_add(PAGES as u64).min(1 << 16);
        Ok(MemoryType {
            minimum: more(memory.initial),
            maximum: memory.maximum.map(more),
            ..utils::memory_type(self, memory)
        })
    }

    fn instruction<'i>(&mut self, operator: Operator<'i>) -> Slid<Instruction<'i>> {
        match operator {
            Operator::MemorySize { .. } => Ok(self.call(Helper::Size)),
            Operator::MemoryGrow { .. } => Ok(self.call(Helper::Grow)),
            Operator::MemoryCopy { .. } => Ok(self.call(Helper::Copy)),
            Operator::MemoryFill { .. } => Ok(self.call(Helper::Fill)),
            other => utils::instruction(self, other),
        }
    }

    /// A passive segment, which only threads need, ends the attempt.
    fn parse_data(&mut self, data: &mut DataSection, segment: parser::Data<'_>) -> Slid {
        let DataKind::Active { offset_expr, .. } = segment.kind else { return Err(Error::InvalidConstExpr) };
        let mut offset = offset_expr.get_operators_reader();
        let (Operator::I32Const { value }, Operator::End) = (offset.read()?, offset.read()?) else {
            return Err(Error::InvalidConstExpr);
        };
        data.active(0, &ConstExpr::i32_const(value.wrapping_add(SLIDE)), segment.data.iter().copied());
        Ok(())
    }

    fn parse_type_section(&mut self, types: &mut TypeSection, section: parser::TypeSectionReader<'_>) -> Slid {
        utils::parse_type_section(self, types, section)?;
        Helper::ALL.iter().for_each(|helper| helper.add_type(types));
        Ok(())
    }

    fn parse_function_section(
        &mut self,
        functions: &mut FunctionSection,
        section: parser::FunctionSectionReader<'_>,
    ) -> Slid {
        utils::parse_function_section(self, functions, section)?;
        let helpers = Helper::ALL.map(|helper| self.types.len() as u32 + helper as u32);
        for ty in helpers.into_iter().chain(self.imports.iter().map(|(_, ty)| *ty)) {
            functions.function(ty);
        }
        Ok(())
    }

    fn parse_export_section(&mut self, exports: &mut ExportSection, section: parser::ExportSectionReader<'_>) -> Slid {
        utils::parse_export_section(self, exports, section)?;
        exports.export(shims::REALLOC, ExportKind::Func, self.first_helper() + Helper::Realloc as u32);
        Ok(())
    }

    fn parse_code_section(&mut self, code: &mut CodeSection, section: parser::CodeSectionReader<'_>) -> Slid {
        utils::parse_code_section(self, code, section)?;
        for helper in Helper::ALL {
            code.function(&helper.body());
        }
        for (index, (name, ty)) in self.imports.iter().enumerate() {
            let parameters = self.types.get(*ty as usize).copied().unwrap_or_default() as u32;
            code.function(&shims::shim(name, index as u32, parameters, self.first_helper()));
        }
        Ok(())
    }

    /// Keeps custom sections but for DWARF: functions keep their numbers and so their names, but code offsets change.
    fn parse_custom_section(&mut self, module: &mut Module, section: parser::CustomSectionReader<'_>) -> Slid {
        if !section.name().starts_with(".debug_") {
            module.section(&self.custom_section(section)?);
        }
        Ok(())
    }
}
