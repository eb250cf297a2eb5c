//! Imports a program's packages once, into a snapshot that its calls start from.

use std::sync::Arc;
use std::time::Duration;

use neuron_core::{Error, ErrorClass, Quotas, Result};
use neuron_sandbox::Interpreter;
use serde::{Deserialize, Serialize};

use super::interpreters::{Interpreters, detached};

/// What importing one program's packages may take. No call is charged for it.
const IMPORT_QUOTAS: Quotas = Quotas {
    wall_time: Duration::from_secs(120),
    cpu_time: Duration::from_secs(20),
    fuel: None,
    ram_bytes: 256 << 20,
    output_bytes: 1 << 20,
    write_bytes: 0,
    max_invocations_per_hour: None,
};

/// What a program imports that its interpreter has not imported yet.
#[derive(Deserialize, Serialize)]
pub(super) struct Preload {
    modules: Vec<String>,
    /// Environment variables that the program sets, and so a snapshot cannot know.
    variables: Vec<String>,
}

impl Interpreters {
    /// `interpreter`, as it is after these imports.
    pub(super) async fn after(
        self: &Arc<Self>,
        interpreter: Interpreter,
        preload: &Preload,
    ) -> Result<Interpreter> {
        let request = serde_json::json!(preload).to_string();
        if interpreter.has_snapshot(&request) {
            return interpreter.snapshot(&request, &IMPORT_QUOTAS).await;
        }
        let (this, packages) = (self.clone(), preload.packages());
        let what = format!("the snapshot of {packages}");
        let take = async move {
            let _step = this.begin(&format!("importing {packages} (once)"));
            let taken = interpreter.snapshot(&request, &IMPORT_QUOTAS).await;
            taken.map_err(|error| explain(error, &packages))
        };
        detached(&what, take).await
    }
}

impl Preload {
    /// The first part of each name, once.
    fn packages(&self) -> String {
        let package = |name: &String| format!("`{}`", name.split('.').next().unwrap_or(name));
        let mut packages: Vec<_> = self.modules.iter().map(package).collect();
        packages.dedup();
        packages.join(", ")
    }
}

/// Rewords an error from importing. The sandbox's message speaks of a call and its quotas, but no
/// call has begun and the import's quotas cannot be changed.
fn explain(error: Error, packages: &str) -> Error {
    let Quotas { wall_time, cpu_time, ram_bytes, output_bytes, .. } = IMPORT_QUOTAS;
    let problem = match error.class {
        ErrorClass::Host | ErrorClass::Overloaded => return error,
        ErrorClass::CpuTime => format!("did not end within {} s of CPU time", cpu_time.as_secs()),
        ErrorClass::WallTime => format!("did not end within {} s", wall_time.as_secs()),
        ErrorClass::Memory => format!("needs more than {} MiB of memory", ram_bytes >> 20),
        ErrorClass::Output => format!("prints more than {} MiB", output_bytes >> 20),
        _ => format!("failed: {}", error.message),
    };
    Error::new(error.class, format!("importing {packages} {problem}"))
        .hint("none of your own code ran; use another version of the package, or another package")
}
