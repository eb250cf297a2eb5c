//! What `export!` expands to inside a component. Not public API.

pub(crate) mod backend;

use std::{
    env,
    io::{self, Write},
    panic::{self, PanicHookInfo},
};

use serde_core::{Serialize, de::DeserializeOwned};

use crate::{Ctx, Error, invoke::invoke};
use bindings::{
    Failure,
    neuron::host::{ctx, system, types::FailureKind},
};

pub mod bindings {
    wit_bindgen::generate!({
        path: "../../wit/neuron.wit",
        world: "neuron",
        pub_export_macro: true,
        export_macro_name: "export_neuron",
    });
}

pub fn serve<I, O, E>(
    run: impl FnOnce(&Ctx, I) -> Result<O, E>,
    input: &str,
) -> Result<String, Failure>
where
    I: DeserializeOwned,
    O: Serialize,
    E: Into<Error>,
{
    panic::set_hook(Box::new(report_panic));
    // The C library starts in `/`, whatever the host says.
    let cwd = system::enter_cwd();
    if cwd != "/" {
        env::set_current_dir(&cwd)
            .map_err(|cause| failure(Error::new(format!("{cwd}: {cause}"))))?;
    }
    let result = invoke(&Ctx::new(backend::Backend), run, input);
    // No process exits here, so nothing else would send a last line that lacks its newline.
    let _ = io::stdout().flush();
    result.map_err(failure)
}

fn report_panic(panic: &PanicHookInfo<'_>) {
    let message = panic.payload_as_str().unwrap_or("no message");
    ctx::abort(&failure(match panic.location() {
        Some(location) => Error::new(format_args!("panicked at {location}: {message}")),
        None => Error::new(format_args!("panicked: {message}")),
    }));
}

fn failure(Error(error): Error) -> Failure {
    Failure {
        kind: if error.blames_input { FailureKind::Input } else { FailureKind::Neuron },
        message: error.message,
        hint: error.hint,
        cause: error.origin.and_then(|origin| origin.id),
    }
}
