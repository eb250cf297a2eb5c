//! All that the host keeps for one call.

use std::sync::Arc;

use neuron_core::{Error, ErrorClass, Result};
use neuron_files::{Library, View};
use wasmtime::component::{Resource, ResourceTable};

use crate::command::Started;
use crate::failure::IssuedErrors;
use crate::process::Zone;
use crate::quota::{
    CallerShares, Charge, InFlight, MAX_OPEN_FILES, MemoryLedger, Meter, Output, exceeded,
};
use crate::tape::Deck;
use crate::tasks::Tasks;
use crate::wasi::filesystem::Filesystem;
use crate::wasi::{ClosedWasi, Http};
use crate::{Allowance, NoServices, Services, Usage};

/// A store's data. Making one asks nothing of the system.
pub(crate) struct State {
    pub(crate) allowance: Allowance,
    pub(crate) meter: Arc<Meter>,
    pub(crate) memory: MemoryLedger,
    pub(crate) output: Output,
    pub(crate) written: Charge,
    pub(crate) open_files: Charge,
    pub(crate) tasks: Tasks,
    /// What callees have spent that this call has not been charged for.
    pub(crate) unsettled: Usage,
    /// Files, walks, streams and timers. Before `files`, so that they close before it is dropped.
    pub(crate) handles: ResourceTable,
    /// None while an interpreter compiles.
    pub(crate) files: Option<View>,
    /// What the program may read with no capability.
    pub(crate) library: Library,
    pub(crate) services: Box<dyn Services>,
    pub(crate) errors: IssuedErrors,
    pub(crate) deck: Deck,
    pub(crate) filesystem: Filesystem,
    pub(crate) zone: Zone,
    /// How long the earlier scripts of a kept interpreter ran, so that its clock never goes back.
    pub(crate) clock_offset: std::time::Duration,
    /// The status that the guest exited with.
    pub(crate) exit_status: Option<u8>,
    pub(crate) closed_wasi: Option<Box<ClosedWasi>>,
    pub(crate) wasi_http: Option<Box<Http>>,
    /// Only a WASI program has a command line.
    pub(crate) started: Option<Box<Started>>,
}

impl State {
    /// Starts the call's clock.
    pub(crate) fn new(
        allowance: Allowance,
        files: Option<View>,
        services: Box<dyn Services>,
        deck: Deck,
    ) -> Self {
        let (meter, caller) = (Meter::start(&allowance), allowance.caller.as_ref());
        let in_flight = caller.map_or_else(InFlight::new, |caller| caller.in_flight.clone());
        let memory = Charge::open(allowance.ram_bytes, caller.map(|caller| &caller.memory));
        Self {
            tasks: Tasks::new(meter.clone(), in_flight),
            meter,
            memory: MemoryLedger::new(memory),
            written: Charge::open(allowance.write_bytes, caller.map(|caller| &caller.written)),
            open_files: Charge::open(
                MAX_OPEN_FILES as u64,
                caller.map(|caller| &caller.open_files),
            ),
            output: Output::new(allowance.output_bytes),
            allowance,
            unsettled: Usage::default(),
            handles: ResourceTable::new(),
            files,
            library: Library::default(),
            services,
            errors: IssuedErrors::default(),
            deck,
            filesystem: Filesystem::default(),
            zone: Zone::new(None),
            clock_offset: std::time::Duration::ZERO,
            exit_status: None,
            closed_wasi: None,
            wasi_http: None,
            started: None,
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
        self.written.remaining()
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
        self.written.add(bytes);
        Ok(())
    }

    /// Fails unless one more file, directory or walk may be open.
    pub(crate) fn afford_handle(&self) -> Result<()> {
        if self.open_files.remaining() == 0 {
            return Err(exceeded::open_files());
        }
        Ok(())
    }

    /// Keeps something that counts as an open file.
    pub(crate) fn hand_out<T: Send + 'static>(&mut self, open: T) -> wasmtime::Result<Resource<T>> {
        self.open_files.add(1);
        Ok(self.handles.push(open)?)
    }

    pub(crate) fn take_back<T: 'static>(&mut self, handle: Resource<T>) -> wasmtime::Result<()> {
        self.handles.delete(handle)?;
        self.open_files.release(1);
        Ok(())
    }

    /// What is left to give a callee, given the fuel in the tank. What other callees hold is not
    /// taken off: they may end first, and the shared accounts hold the limit meanwhile.
    pub(crate) fn for_callee(&self, tank: u64) -> Allowance {
        self.meter.note_callee();
        let deadline = self.meter.deadline();
        Allowance {
            wall_time: deadline.saturating_duration_since(self.meter.clock.now()),
            clock: self.meter.clock.clone(),
            not_after: Some(deadline),
            cpu_time: self.meter.cpu_remaining(),
            // The tank holds one more than the quota: see `Instance::new`.
            fuel: self.allowance.fuel.map(|_| tank.saturating_sub(1)),
            ram_bytes: self.memory.charge().remaining_alone(),
            output_bytes: self.output.remaining(),
            write_bytes: self.written.remaining_alone(),
            depth: self.allowance.depth,
            caller: Some(CallerShares {
                memory: self.memory.charge().account().clone(),
                written: self.written.account().clone(),
                open_files: self.open_files.account().clone(),
                in_flight: self.tasks.in_flight.clone(),
            }),
        }
    }
}
