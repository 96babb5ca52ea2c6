//! The cap on memory and tables, summed over all that a component has.

use wasmtime::ResourceLimiter;

use crate::contract::{Limit, Limits};

pub(super) struct Allowance {
    limits: Limits,
    memory: u64,
    table_elements: u64,
}

impl Allowance {
    pub(super) fn new(limits: Limits) -> Self {
        Self { limits, memory: 0, table_elements: 0 }
    }
}

/// Charges growth to a limit. Past it the call ends with the limit's name: a refused guest would fail more vaguely.
fn grow(limits: &Limits, limit: Limit, used: &mut u64, growth: Growth) -> wasmtime::Result<bool> {
    let total = used.saturating_add(growth.desired.saturating_sub(growth.current) as u64);
    limits.check(limit, total)?;
    let fits = growth.maximum.is_none_or(|maximum| growth.desired <= maximum);
    if fits {
        *used = total;
    }
    Ok(fits)
}

struct Growth {
    current: usize,
    desired: usize,
    maximum: Option<usize>,
}

impl ResourceLimiter for Allowance {
    fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> wasmtime::Result<bool> {
        grow(&self.limits, Limit::Memory, &mut self.memory, Growth { current, desired, maximum })
    }

    fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> wasmtime::Result<bool> {
        grow(&self.limits, Limit::TableElements, &mut self.table_elements, Growth { current, desired, maximum })
    }

    /// The number of memories is capped, since each reserves address space even when it is empty.
    fn memories(&self) -> usize {
        crate::contract::limits::MAX_MEMORIES
    }
}
