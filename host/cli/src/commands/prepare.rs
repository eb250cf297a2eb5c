//! `prepare`: fetches and compiles ahead of need.

use std::path::PathBuf;

use clap::Args;
use neuron_host::{Outcome, Result};
use serde_json::json;

use crate::session::Session;

pub const EXAMPLES: &str = "Examples:
  neuron prepare
  neuron prepare report.py my-neuron/";

#[derive(Args)]
pub struct Prepare {
    /// Scripts and neurons' directories: prepare only what these need
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Resolve their dependencies afresh, to the newest versions
    #[arg(long, requires = "paths")]
    upgrade: bool,
    /// Leave out the interpreter with numpy and pandas, which is a large download
    #[arg(long, conflicts_with = "paths")]
    no_data_stack: bool,
}

impl Prepare {
    pub fn run(self, session: &Session) -> Result<Outcome> {
        let operator = session.operator()?;
        let mut locked = Vec::new();
        // Every step leaves the cache whole, so a signal may end the process at any moment.
        session.wait(async {
            if self.paths.is_empty() {
                return operator.prepare_all(!self.no_data_stack).await;
            }
            for path in &self.paths {
                locked.push((path, operator.prepare_path(path, self.upgrade).await?));
            }
            Ok(())
        })?;
        let prepared = locked
            .iter()
            .map(|(path, lock)| json!({ "path": path.display().to_string(), "lock": lock }));
        session.output.report(&json!({ "ok": true, "prepared": Vec::from_iter(prepared) }), || {
            let packages = locked.iter().filter_map(|(_, lock)| lock.as_ref()).flat_map(|lock| {
                let built_in =
                    lock.built_in.iter().map(|pin| pin.replace("==", " ") + " (built in)");
                lock.wheels.iter().map(ToString::to_string).chain(built_in)
            });
            Vec::from_iter(packages.chain(["Ready to work offline.".to_owned()])).join("\n")
        })
    }
}
