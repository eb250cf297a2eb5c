//! Wasmtime's settings.

use std::num::NonZeroUsize;

use wasmtime::{Config, Enabled, PoolingAllocationConfig, WasmBacktraceDetails};

use crate::quota::MAX_TABLE_ELEMENTS;

/// As much as a native main thread has, which CPython's C recursion counts on.
const GUEST_STACK_BYTES: usize = 8 << 20;
/// Host functions, a nested call's whole pipeline among them, run above the guest's deepest frame.
const HOST_STACK_BYTES: usize = 2 << 20;

/// Memories in one component.
pub(super) const MAX_MEMORIES: u32 = 4;
/// Tables in one component.
pub(super) const MAX_TABLES: u32 = 16;
const MAX_CORE_INSTANCES: u32 = 256;
/// Wasmtime's bookkeeping for one instance, which grows with its functions and globals.
const MAX_METADATA_BYTES: usize = 16 << 20;

const BACKTRACE_FRAMES: Option<NonZeroUsize> = NonZeroUsize::new(64);

/// How guest memories lie in the address space. Compiled code suits one layout only.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Layout {
    /// 4 GiB of addresses for each memory, which makes bounds checks needless.
    Sparse,
    /// For a process under `ulimit -v`: slower code, and no more addresses than are used.
    Compact,
}

/// All settings but the pool.
pub(super) fn base(layout: Layout) -> Config {
    let mut config = Config::new();
    config
        .concurrency_support(false)
        .consume_fuel(true)
        .relaxed_simd_deterministic(true)
        .wasm_memory64(false)
        // C++ in the data stack throws exceptions. They are all that the collector's heap holds,
        // and that heap grows through the same limiter as any memory.
        .wasm_exceptions(true)
        .wasm_gc(false)
        .max_wasm_stack(GUEST_STACK_BYTES)
        .async_stack_size(GUEST_STACK_BYTES + HOST_STACK_BYTES)
        .wasm_backtrace_max_frames(BACKTRACE_FRAMES)
        .wasm_backtrace_details(WasmBacktraceDetails::Disable)
        // Only native debuggers use these, and registering them slows every load.
        .native_unwind_info(false)
        .debug_symbols(false)
        .generate_address_map(false);
    if layout == Layout::Compact {
        config
            .memory_reservation(0)
            .memory_reservation_for_growth(32 << 20)
            .memory_guard_size(64 << 10);
    }
    config
}

/// The tuned settings, with room for `instances` at once.
///
/// Compilers give a component one memory and two or three tables, and exceptions take a second
/// memory. Should components with more ever fill the pool, the call that finds it full is
/// `overloaded`; nothing waits for a slot.
pub(super) fn pooled(instances: u32) -> Config {
    // A scan finds the few pages that a call dirtied. Without it, all that is kept is wiped.
    let resident_bytes = match PoolingAllocationConfig::is_pagemap_scan_available() {
        // A small plot dirties about 10 MiB.
        true => 16 << 20,
        false => 128 << 10,
    };
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(instances)
        .total_stacks(instances)
        .total_core_instances(instances * MAX_CORE_INSTANCES)
        .total_memories(instances * 2)
        .total_gc_heaps(instances)
        .total_tables(instances * 4)
        .max_core_instances_per_component(MAX_CORE_INSTANCES)
        .max_memories_per_component(MAX_MEMORIES)
        .max_memories_per_module(MAX_MEMORIES)
        .max_tables_per_component(MAX_TABLES)
        .max_tables_per_module(MAX_TABLES)
        .table_elements(MAX_TABLE_ELEMENTS)
        .max_core_instance_size(MAX_METADATA_BYTES)
        .max_component_instance_size(MAX_METADATA_BYTES)
        .max_unused_warm_slots(32)
        .linear_memory_keep_resident(resident_bytes)
        .table_keep_resident(resident_bytes.min(1 << 20))
        .pagemap_scan(Enabled::Auto);
    let mut config = base(Layout::Sparse);
    config.allocation_strategy(pool);
    config
}
