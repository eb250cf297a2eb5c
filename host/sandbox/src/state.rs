//! All that the host keeps for one call.

use std::sync::Arc;

use neuron_core::{Error, ErrorClass, Result};
use neuron_files::View;
use wasmtime::component::ResourceTable;

use crate::failure::IssuedErrors;
use crate::process::Zone;
use crate::quota::{MemoryLedger, Meter, Output, exceeded};
use crate::tape::Deck;
use crate::wasi::ClosedWasi;
use crate::{Allowance, NoServices, Services, Usage};

/// A store's data. Making one allocates twice and asks nothing of the system.
pub(crate) struct State {
    pub(crate) allowance: Allowance,
    pub(crate) meter: Arc<Meter>,
    pub(crate) memory: MemoryLedger,
    pub(crate) output: Output,
    pub(crate) written_bytes: u64,
    pub(crate) open_files: usize,
    /// What the callee that is running has spent, until this call is charged for it.
    pub(crate) unsettled: Usage,
    /// Files, walks and timers. Before `files`, so that they close before it is dropped.
    pub(crate) handles: ResourceTable,
    /// None while an interpreter compiles.
    pub(crate) files: Option<View>,
    pub(crate) services: Box<dyn Services>,
    pub(crate) errors: IssuedErrors,
    pub(crate) deck: Deck,
    pub(crate) zone: Zone,
    /// The status that the guest exited with.
    pub(crate) exit_status: Option<u8>,
    pub(crate) closed_wasi: Option<Box<ClosedWasi>>,
}

impl State {
    /// Starts the call's clock.
    pub(crate) fn new(
        allowance: Allowance,
        files: Option<View>,
        services: Box<dyn Services>,
        deck: Deck,
    ) -> Self {
        Self {
            meter: Meter::start(&allowance),
            memory: MemoryLedger::new(allowance.ram_bytes),
            output: Output::new(allowance.output_bytes),
            allowance,
            written_bytes: 0,
            open_files: 0,
            unsettled: Usage::default(),
            handles: ResourceTable::new(),
            files,
            services,
            errors: IssuedErrors::default(),
            deck,
            zone: Zone::new(None),
            exit_status: None,
            closed_wasi: None,
        }
    }

    /// For a guest that can reach nothing.
    pub(crate) fn without_ctx(allowance: Allowance) -> Self {
        Self::new(allowance, None, Box::new(NoServices), Deck::Off)
    }

    /// The error that stops a guest which exits.
    pub(crate) fn exit_with(&mut self, status: u8) -> wasmtime::Error {
        self.exit_status = Some(status);
        let message = format!("the neuron exited with status {status} instead of returning");
        Error::new(ErrorClass::Neuron, message).hint("return a value or an error from `run`").into()
    }

    pub(crate) fn write_remaining(&self) -> u64 {
        self.allowance.write_bytes - self.written_bytes
    }

    /// Fails unless `bytes` more may be written.
    pub(crate) fn afford_write(&self, bytes: u64) -> Result<()> {
        if bytes > self.write_remaining() {
            return Err(exceeded::write(self.allowance.write_bytes));
        }
        Ok(())
    }

    pub(crate) fn charge_write(&mut self, bytes: u64) -> Result<()> {
        self.afford_write(bytes)?;
        self.written_bytes += bytes;
        Ok(())
    }

    /// What is left to give a callee, given the fuel in the tank.
    pub(crate) fn remaining(&self, tank: u64) -> Allowance {
        let deadline = self.meter.deadline();
        Allowance {
            wall_time: deadline.saturating_duration_since(std::time::Instant::now()),
            not_after: Some(deadline),
            cpu_time: self.meter.cpu_remaining(),
            // The tank holds one more than the quota: see `Instance::new`.
            fuel: self.allowance.fuel.map(|_| tank.saturating_sub(1)),
            ram_bytes: self.memory.remaining(),
            output_bytes: self.output.remaining(),
            write_bytes: self.write_remaining(),
            open_files: self.allowance.open_files - self.open_files,
            depth: self.allowance.depth,
        }
    }
}
