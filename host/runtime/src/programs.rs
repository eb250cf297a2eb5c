//! Turns a neuron's body into something that the sandbox can run.

mod interpreters;
mod javascript;
mod python;
mod snapshots;

use std::path::Path;
use std::sync::Arc;

use neuron_core::{
    BIRTH_PY, BODY_PY, BODY_WASM, Body, Bundle, Error, ErrorClass, Manifest, Result,
};
use neuron_packages::{Packages, Progress};
use neuron_policy::WritingRules;
use neuron_registry::Neuron;
use neuron_sandbox::{Engine, Program};
use tokio::sync::OnceCell;

use self::interpreters::Interpreters;
use self::interpreters::data_stack::DataStack;
pub use self::interpreters::with_preparation_timeout;
pub(crate) use self::interpreters::{is_still_preparing, preparation_timeout};
pub(crate) use self::python::Placement;
use crate::call::{Target, pin_callees};
use crate::{Host, HostOptions, Prepare};

/// All that code needs in order to run.
pub(crate) struct Programs {
    pub interpreters: Arc<Interpreters>,
    pub data_stack: DataStack,
    pub packages: Packages,
}

/// A body that passed the writing rules.
pub(crate) struct Compiled {
    pub program: Program,
    pub warnings: Vec<String>,
    /// The tests of `test_birth.py`.
    pub tests: Vec<String>,
    /// The content of `derived.json`, if the manifest omits anything.
    pub derived: Option<Vec<u8>>,
}

impl Compiled {
    /// The bundle's manifest, completed with what this compilation derived.
    pub fn manifest_of(&self, bundle: &Bundle) -> Result<Manifest> {
        match &self.derived {
            Some(derived) => bundle.clone().with_derived(Some(derived.clone()))?.manifest(),
            None => bundle.manifest(),
        }
    }
}

impl Programs {
    pub fn new(cache_dir: &Path, options: HostOptions) -> Self {
        let (tell, advance) = (options.progress.clone(), options.download_progress.clone());
        let progress = move |progress: Progress<'_>| match progress {
            Progress::Step(step) => tell(step),
            Progress::Download { done, total } => advance(done, total),
        };
        let settings = options.index_settings.clone();
        let packages = Packages::with_environment(cache_dir, Arc::new(progress), settings);
        let interpreters = Interpreters::new(cache_dir, options);
        let data_stack = DataStack::new(interpreters.clone(), packages.clone());
        Self { interpreters, data_stack, packages }
    }

    pub fn has_engine(&self) -> bool {
        self.interpreters.has_engine()
    }

    pub fn engine(&self) -> Result<&Engine> {
        self.interpreters.engine()
    }

    pub async fn prepare(&self, what: Prepare) -> Result<()> {
        if what == Prepare::JavaScript {
            return self.interpreters.javascript(&self.packages).await.map(drop);
        }
        self.interpreters.python().await?;
        if what == Prepare::DataStack {
            self.data_stack.interpreter().await?;
        }
        Ok(())
    }

    /// Whether [`Programs::of`] has the neuron's program at hand.
    pub fn is_loaded(&self, neuron: &Neuron) -> bool {
        neuron.slot::<OnceCell<Program>>().initialized()
    }

    /// The neuron's program, which lives as long as that version stays loaded.
    pub async fn of<'a>(&self, neuron: &'a Neuron) -> Result<&'a Program> {
        let slot = neuron.slot::<OnceCell<Program>>();
        if let Some(program) = slot.get() {
            return Ok(program);
        }
        // Its first call needs the journal too, which can open while the code loads.
        let journal = neuron.journal().clone();
        tokio::task::spawn_blocking(move || journal.open_ahead());
        let compile =
            || async { Ok(self.compile(neuron.bundle(), neuron.manifest(), None).await?.program) };
        // Boxed, so that the future of every call does not carry room for this one.
        Box::pin(slot.get_or_try_init(compile)).await
    }

    /// Loads the program of a script that passes the writing `rules`, and returns the warnings.
    pub async fn load_checked(
        &self,
        script: &Neuron,
        rules: WritingRules,
        placement: Placement,
    ) -> Result<Vec<String>> {
        let (bundle, manifest) = (script.bundle(), script.manifest());
        let compiled = match bundle.body() {
            Body::Python(_) => {
                self.compile_python(bundle, manifest, Some(rules), &placement).await?
            }
            _ => self.compile(bundle, manifest, Some(rules)).await?,
        };
        script.slot::<OnceCell<Program>>().get_or_init(async || compiled.program).await;
        Ok(compiled.warnings)
    }

    /// Code that was accepted before is compiled with no `rules`, so that a new rule cannot stop it.
    #[tracing::instrument(level = "debug", skip_all, fields(neuron = %manifest.name))]
    pub async fn compile(
        &self,
        bundle: &Bundle,
        manifest: &Manifest,
        rules: Option<WritingRules>,
    ) -> Result<Compiled> {
        if manifest.program.is_some() && bundle.file(BODY_WASM).is_none() {
            return Err(Error::manifest(format!("`program` needs a {BODY_WASM}")));
        }
        match bundle.body() {
            Body::Python(_) => {
                self.compile_python(bundle, manifest, rules, &Placement::Alone).await
            }
            Body::JavaScript(main) => {
                Box::pin(self.compile_javascript(bundle, manifest, main)).await
            }
            Body::Wasm(_) if bundle.file(BIRTH_PY).is_some() => {
                Err(Error::manifest(format!("{BIRTH_PY} needs a {BODY_PY}"))
                    .hint("test a component with birth.yaml"))
            }
            Body::Wasm(component) => {
                let loaded = self.engine()?.load_as(component, manifest).await;
                let program = loaded.map_err(|error| error.at(BODY_WASM))?;
                Ok(Compiled { program, warnings: Vec::new(), tests: Vec::new(), derived: None })
            }
        }
    }
}

impl Host {
    /// Loads the interpreted neurons that `neuron` may call, so that making their interpreter or their
    /// snapshot does not use up its wall time. One that cannot be loaded fails when it is called.
    pub(crate) async fn load_callees(&self, neuron: &Arc<Neuron>) -> Result<()> {
        for (_, target) in pin_callees(self, neuron).await {
            let callee = target.as_ref().ok().and_then(Target::as_neuron);
            if let Some(callee) = callee.filter(|it| !matches!(it.bundle().body(), Body::Wasm(_)))
                && let Err(error) = self.0.programs.of(callee).await
                && error.class == ErrorClass::Overloaded
            {
                return Err(error);
            }
        }
        Ok(())
    }
}
