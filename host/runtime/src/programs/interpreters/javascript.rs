//! The interpreter for JavaScript and TypeScript.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use neuron_core::{Quotas, Result};
use neuron_packages::Packages;
use neuron_sandbox::Interpreter;
use neuron_toolchain::javascript::{self, JavaScript};

use super::{Interpreters, detached};

/// What loading the runtime into the engine may take. No call is charged for it.
const START_QUOTAS: Quotas = Quotas {
    wall_time: Duration::from_secs(300),
    cpu_time: Duration::from_secs(60),
    fuel: None,
    ram_bytes: 256 << 20,
    output_bytes: 1 << 20,
    write_bytes: 0,
    max_invocations_per_hour: None,
};

impl Interpreters {
    /// The engine, with its runtime loaded.
    pub async fn javascript(self: &Arc<Self>, packages: &Packages) -> Result<Interpreter> {
        if let Some(ready) = self.javascript.get() {
            return Ok(ready.clone());
        }
        let (this, packages) = (self.clone(), packages.clone());
        // Boxed, so that the compiler does not nest this future's type in that of every call.
        let load: Pin<Box<dyn Future<Output = _> + Send>> = Box::pin(async move {
            this.javascript.get_or_try_init(|| this.load_javascript(packages)).await.cloned()
        });
        detached("the JavaScript engine", load).await
    }

    async fn load_javascript(self: &Arc<Self>, packages: Packages) -> Result<Interpreter> {
        let JavaScript { component, runtime } = self
            .blocking(move |this, progress| {
                let fetch = |name: &str, version: &str, sha256: &str| {
                    packages.fetch_npm(name, version, sha256)
                };
                javascript::install(&this.cache_dir, &fetch, progress)
            })
            .await?;
        let engine = self.engine()?;
        let _step = (!engine.has_interpreter(&component))
            .then(|| self.begin("compiling the JavaScript engine for this machine (once)"));
        engine.load_interpreter(&component, None).await?.snapshot(&runtime, &START_QUOTAS).await
    }
}
