//! `neuron_host._native`: what the Python package needs of Rust. Its API is in `neuron_host/`.

#![recursion_limit = "256"]

mod background;
mod host;
mod job;
mod json;
mod options;
mod result;
mod runtime;
mod tool;
mod waker;

#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;
    use std::path::PathBuf;

    use neuron_cli::HostSetup;
    use neuron_host::toolchain::python;
    use pyo3::exceptions::PyRuntimeError;
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        background::BackgroundUses,
        host::Host,
        job::{Job, cancel_all},
        result::RawResult,
        runtime::note_fork,
        tool::ToolUse,
        waker::LoopWaker,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const DEFAULT_SENDER: &str = neuron_host::DEFAULT_SENDER;
    #[pymodule_export]
    const COMPILE_COMMAND: &str = neuron_cli::COMPILE_COMMAND;

    /// The CPython component, from `cache` or built there, for a wheel to carry.
    #[pyfunction]
    fn build_interpreter(py: Python<'_>, cache: PathBuf) -> PyResult<PathBuf> {
        py.detach(|| python::component(&cache, None, &|step| eprintln!("{step}")))
            .map_err(|error| PyRuntimeError::new_err(format!("{error:#}")))
    }

    /// Runs the `neuron` command, and returns its exit status.
    #[pyfunction]
    fn main(
        py: Python<'_>,
        arguments: Vec<OsString>,
        compiler: Option<Vec<OsString>>,
        shipped_python: Option<PathBuf>,
    ) -> u8 {
        py.detach(|| neuron_cli::main(arguments, HostSetup { compiler, shipped_python }))
    }
}
