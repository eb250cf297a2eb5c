//! Compiles JavaScript and TypeScript, inside the sandbox.

use neuron_core::{Bundle, Context, Error, Manifest, Result};
use serde::Deserialize;
use serde_json::json;

use super::{Compiled, Programs};

/// Why the sources cannot run.
#[derive(Deserialize)]
struct Fault {
    message: String,
    hint: String,
}

impl Programs {
    /// `main` names the body or the script among the bundle's files.
    pub(super) async fn compile_javascript(
        &self,
        bundle: &Bundle,
        manifest: &Manifest,
        main: &str,
    ) -> Result<Compiled> {
        let interpreter = self.interpreters.javascript(&self.packages).await?;
        let sources = Vec::from_iter(bundle.sources());
        let (program, report) = match bundle.script() {
            Some(script) => {
                let request = json!({ "main": main, "file_name": script.file_name });
                interpreter.compile_uncached(&sources, &request.to_string()).await?
            }
            None => {
                let request = json!({ "main": main, "entry": manifest.entry_function() });
                interpreter.compile(&sources, &request.to_string()).await?
            }
        };
        let fault: Option<Fault> =
            serde_json::from_str(&report).host_context(|| "cannot read the engine's report")?;
        match fault {
            Some(Fault { message, hint }) => Err(Error::manifest(message).hint(hint)),
            None => {
                Ok(Compiled { program, warnings: Vec::new(), tests: Vec::new(), derived: None })
            }
        }
    }
}
