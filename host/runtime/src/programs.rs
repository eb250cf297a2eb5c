//! Turns a neuron's body into something that the sandbox can run.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use neuron_core::{BIRTH_PY, BODY_PY, BODY_WASM, Body, Bundle, Context, Error, Manifest, Result};
use neuron_registry::Neuron;
use neuron_sandbox::{Engine, EngineOptions, Interpreter, Program};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::OnceCell;

use crate::HostOptions;

/// The engine and the interpreter, each started on first need.
pub(crate) struct Programs {
    cache_dir: PathBuf,
    options: HostOptions,
    engine: OnceLock<Result<Engine>>,
    interpreter: OnceCell<Interpreter>,
}

/// A body that passed the writing rules.
pub(crate) struct Compiled {
    pub program: Program,
    pub warnings: Vec<String>,
    /// The tests of `test_birth.py`.
    pub tests: Vec<String>,
}

/// What the interpreter says of Python sources.
#[derive(Deserialize)]
struct Report {
    errors: Vec<Finding>,
    warnings: Vec<Finding>,
    tests: Vec<String>,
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
        Self {
            cache_dir: cache_dir.to_owned(),
            options,
            engine: OnceLock::new(),
            interpreter: OnceCell::new(),
        }
    }

    pub fn has_engine(&self) -> bool {
        self.engine.get().is_some()
    }

    pub fn engine(&self) -> Result<&Engine> {
        let start = || {
            Engine::new(EngineOptions {
                compiler: self.options.compiler.clone(),
                max_calls: self.options.max_calls,
                ..EngineOptions::new(&self.cache_dir)
            })
        };
        self.engine.get_or_init(start).as_ref().map_err(Error::clone)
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
            || async { Ok(self.compile(neuron.bundle(), neuron.manifest()).await?.program) };
        // Boxed, so that the future of every call does not carry room for this one.
        Box::pin(slot.get_or_try_init(compile)).await
    }

    #[tracing::instrument(level = "debug", skip_all, fields(neuron = %manifest.name))]
    pub async fn compile(&self, bundle: &Bundle, manifest: &Manifest) -> Result<Compiled> {
        match bundle.body() {
            Body::Python(_) => self.compile_python(bundle, manifest).await,
            Body::Wasm(_) if bundle.file(BIRTH_PY).is_some() => {
                Err(Error::manifest(format!("{BIRTH_PY} needs a {BODY_PY}"))
                    .hint("test a component with birth.yaml"))
            }
            Body::Wasm(component) => {
                let program =
                    self.engine()?.load(component).await.map_err(|error| error.at(BODY_WASM))?;
                Ok(Compiled { program, warnings: Vec::new(), tests: Vec::new() })
            }
        }
    }

    async fn compile_python(&self, bundle: &Bundle, manifest: &Manifest) -> Result<Compiled> {
        let sources: Vec<_> = [BODY_PY, BIRTH_PY]
            .into_iter()
            .filter_map(|name| Some((name, bundle.file(name)?)))
            .collect();
        let request =
            json!({ "entry": manifest.entry_function(), "input_schema": manifest.input_schema });
        let (program, report) =
            self.interpreter().await?.compile(&sources, &request.to_string()).await?;
        let report: Report = serde_json::from_str(&report)
            .host_context(|| "cannot read the interpreter's report")?;
        if !report.errors.is_empty() {
            let messages: Vec<_> = report.errors.iter().map(Finding::to_string).collect();
            let mut hints: Vec<_> =
                report.errors.into_iter().filter_map(|finding| finding.hint).collect();
            hints.dedup();
            return Err(Error::manifest(messages.join("\n")).hint(hints.join("\n")));
        }
        let warnings = report.warnings.iter().map(|finding| match &finding.hint {
            Some(hint) => format!("{finding}; {hint}"),
            None => finding.to_string(),
        });
        Ok(Compiled { program, warnings: warnings.collect(), tests: report.tests })
    }

    pub async fn interpreter(&self) -> Result<&Interpreter> {
        let load = || async {
            let (cache_dir, options) = (self.cache_dir.clone(), self.options.clone());
            let find = move || {
                neuron_toolchain::python::component(
                    &cache_dir,
                    options.shipped_python.as_deref(),
                    &*options.progress,
                )
            };
            let component = tokio::task::spawn_blocking(find)
                .await
                .host_context(|| "cannot build the Python interpreter")??;
            let engine = self.engine()?;
            if !engine.has_interpreter(&component) {
                (self.options.progress)("compiling the Python interpreter for this machine (once)");
            }
            engine.load_interpreter(&component).await
        };
        self.interpreter.get_or_try_init(load).await
    }
}
