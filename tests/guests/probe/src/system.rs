//! Steps on the `system` interface, which the SDK leaves to language runtimes.

use neuron_sdk::wasm::bindings::neuron::host::system::{self, OsError, Target};
use neuron_sdk::{Ctx, Error, Result, Value, json};

use crate::Step;

pub fn perform(_: &Ctx, step: &Step) -> Result<Option<Value>> {
    let target = || Target::Path(step.text("path"));
    let failed = |failed: OsError| Error::new(format!("errno {}", failed.errno));
    Ok(Some(match step.op.as_str() {
        "mode" => {
            if let Some(mode) = step.get("set") {
                system::set_mode(&target(), mode).map_err(failed)?;
            }
            format!("{:o}", system::stat(&target()).map_err(failed)?.mode).into()
        }
        "access" => {
            let outcome = system::access(&step.text("path"), step.get("bits"));
            outcome.err().map_or(0, |failed| failed.errno).into()
        }
        "utc_offset" => {
            let offset = system::utc_offset_at(step.get("at"));
            json!([offset.seconds, offset.is_dst, offset.abbreviation])
        }
        "exit_with" => {
            system::exit(step.get("status"));
            Value::Null
        }
        _ => return Ok(None),
    }))
}
