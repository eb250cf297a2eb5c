//! Making packages ready ahead of need.

use std::path::Path;

use neuron_core::{Bundle, Context, LOCK, Lock, Result, Role, Script};

use super::{Caller, Prepare};

impl Caller {
    /// Operator: prepares the interpreters, the resolver and the packages of installed neurons.
    pub async fn prepare_all(&self, with_data_stack: bool) -> Result<()> {
        let prepare = async {
            let neurons = self.neurons().await?;
            self.prepare(Prepare::Python).await?;
            self.prepare(Prepare::JavaScript).await?;
            self.host.blocking(|host| host.0.programs.packages.prepare()).await?;
            if with_data_stack {
                self.prepare(Prepare::DataStack).await?;
            }
            for status in neurons {
                // A neuron that cannot be called needs no packages.
                if let Ok(neuron) = self.host.neuron(&status.name).await
                    && neuron.bundle().file(LOCK).is_some()
                {
                    self.host
                        .0
                        .programs
                        .of(&neuron)
                        .await
                        .map_err(|error| error.at(&status.name))?;
                }
            }
            Ok(())
        };
        self.stop.guard(Box::pin(prepare)).await
    }

    /// Operator: locks, fetches and imports the packages of the script or the neuron at `path`, so
    /// that it runs offline. None of its own code runs. `upgrade` resolves them afresh.
    pub async fn prepare_path(&self, path: &Path, upgrade: bool) -> Result<Option<Lock>> {
        let path = path.to_owned();
        let read = self.query(Role::Operator, move |_| match path.is_dir() {
            true => Bundle::read(&path),
            false => {
                let here =
                    std::env::current_dir().host_context(|| "cannot tell the current directory");
                Script::read(&path, None)?.into_bundle(&here?)
            }
        });
        let prepare = async {
            let bundle = self.host.locked(read.await?, self.sender(), upgrade).await?;
            self.host.0.programs.compile(&bundle, &bundle.manifest()?, None).await?;
            bundle.lock()
        };
        self.stop.guard(Box::pin(prepare)).await
    }

    /// Operator: the bundle with its lock.
    pub(super) async fn locked(&self, bundle: Bundle) -> Result<Bundle> {
        self.authorize(Role::Operator).await?;
        self.stop.guard(Box::pin(self.host.locked(bundle, self.sender(), false))).await
    }
}
