//! Turns a neuron's body into something that the sandbox can run.

mod interpreters;
mod snapshots;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use neuron_core::{
    BIRTH_PY, BODY_PY, BODY_WASM, Body, Bundle, Context, Error, Lock, Manifest, Result,
};
use neuron_packages::{Packages, Progress};
use neuron_policy::WritingRules;
use neuron_registry::Neuron;
use neuron_sandbox::{Engine, Interpreter, Program};
use neuron_toolchain::python::data_stack::MODULES;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use self::interpreters::Interpreters;
use self::interpreters::data_stack::DataStack;
pub use self::interpreters::with_preparation_timeout;
use self::snapshots::Preload;
use crate::{HostOptions, Prepare};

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

/// What the interpreter says of Python sources.
#[derive(Deserialize)]
struct Report {
    errors: Vec<Finding>,
    warnings: Vec<Finding>,
    tests: Vec<String>,
    derived: Value,
    #[serde(default)]
    imports: Vec<String>,
    preload: Option<Preload>,
}

#[derive(Deserialize)]
struct Finding {
    file: String,
    line: u32,
    message: String,
    hint: Option<String>,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.file, self.line, self.message)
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
    pub async fn load_checked(&self, script: &Neuron, rules: WritingRules) -> Result<Vec<String>> {
        let compiled = self.compile(script.bundle(), script.manifest(), Some(rules)).await?;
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
        match bundle.body() {
            Body::Python(_) => self.compile_python(bundle, manifest, rules).await,
            Body::Wasm(_) if bundle.file(BIRTH_PY).is_some() => {
                Err(Error::manifest(format!("{BIRTH_PY} needs a {BODY_PY}"))
                    .hint("test a component with birth.yaml"))
            }
            Body::Wasm(component) => {
                let program =
                    self.engine()?.load(component).await.map_err(|error| error.at(BODY_WASM))?;
                Ok(Compiled { program, warnings: Vec::new(), tests: Vec::new(), derived: None })
            }
        }
    }

    async fn compile_python(
        &self,
        bundle: &Bundle,
        manifest: &Manifest,
        rules: Option<WritingRules>,
    ) -> Result<Compiled> {
        let (lock, sources) = (bundle.lock()?, Vec::from_iter(bundle.sources()));
        let rules = rules.map_or("none", WritingRules::as_str);
        let request = match bundle.script() {
            Some(script) => json!({
                "entry": null, "rules": rules, "file_name": script.file_name, "is_text": script.is_text,
                "packages": lock.is_some(),
            }),
            None => json!({
                "entry": manifest.entry_function(),
                "rules": rules,
                "input_schema": manifest.input_schema,
                "derive": manifest.omitted,
                "packages": lock.is_some(),
            }),
        };
        let request = request.to_string();
        let mut on_data_stack = lock.as_ref().is_some_and(|lock| !lock.built_in.is_empty());
        let (interpreter, program, report) = loop {
            let interpreter = match on_data_stack {
                true => self.data_stack.interpreter().await?,
                false => self.interpreters.python().await?,
            };
            let interpreter = self.with_packages(interpreter, lock.as_ref()).await?;
            let (program, report) = match bundle.script() {
                Some(_) => interpreter.compile_uncached(&sources, &request).await?,
                None => interpreter.compile(&sources, &request).await?,
            };
            let report: Report = serde_json::from_str(&report)
                .host_context(|| "cannot read the interpreter's report")?;
            let is_in_the_stack = |module: &String| MODULES.contains(&module.as_str());
            if on_data_stack || !report.imports.iter().any(is_in_the_stack) {
                break (interpreter, program, report);
            }
            on_data_stack = true;
        };
        if !report.errors.is_empty() {
            let messages: Vec<_> = report.errors.iter().map(Finding::to_string).collect();
            let mut hints: Vec<_> =
                report.errors.into_iter().filter_map(|finding| finding.hint).collect();
            hints.dedup();
            return Err(Error::manifest(messages.join("\n")).hint(hints.join("\n")));
        }
        let program = match &report.preload {
            Some(preload) => program.on(self.interpreters.after(interpreter, preload).await?),
            None => program,
        };
        let warnings = report.warnings.iter().map(|finding| match &finding.hint {
            Some(hint) => format!("{finding}; {hint}"),
            None => finding.to_string(),
        });
        let derived =
            (!manifest.omitted.is_empty()).then(|| format!("{:#}\n", report.derived).into());
        Ok(Compiled { program, warnings: warnings.collect(), tests: report.tests, derived })
    }

    /// `interpreter`, with the locked packages among its library files.
    async fn with_packages(
        &self,
        interpreter: Interpreter,
        lock: Option<&Lock>,
    ) -> Result<Interpreter> {
        let Some(lock) = lock else { return Ok(interpreter) };
        let (packages, wanted) = (self.packages.clone(), lock.clone());
        let mount = tokio::task::spawn_blocking(move || packages.library(&wanted));
        let library = mount.await.host_context(|| "cannot mount the packages")??;
        Ok(interpreter.with_library(&library, &lock.digest().to_string()))
    }
}
