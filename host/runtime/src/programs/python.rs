//! Chooses the interpreter and the snapshot for Python sources, by what they import.

use std::fmt;

use neuron_core::{Bundle, Context, Error, ErrorClass, Manifest, Result, Wheel};
use neuron_files::Library;
use neuron_packages::{IMPORTED_AHEAD, holds_package};
use neuron_policy::WritingRules;
use neuron_sandbox::{Interpreter, KeptInterpreter, Program};
use neuron_toolchain::python::data_stack;
use serde::Deserialize;
use serde_json::{Value, json};

use super::snapshots::Preload;
use super::{Compiled, Programs};

/// Which interpreter is to run some code.
pub(crate) enum Placement {
    /// A fresh instance of the one that it needs.
    Alone,
    /// One that will be kept. Later steps may need more, so it has the data stack if that is ready.
    FirstStep,
    /// This kept one, which imports for itself.
    LaterStep(Interpreter),
}

/// What the interpreter says of Python sources.
#[derive(Deserialize)]
struct Report {
    errors: Vec<Finding>,
    warnings: Vec<Finding>,
    tests: Vec<String>,
    derived: Value,
    /// The top-level names of the packages that they import.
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

/// All that an interpreter is given to compile.
struct Sources<'a> {
    bundle: &'a Bundle,
    manifest: &'a Manifest,
    rules: Option<WritingRules>,
    /// The files of the locked packages, and the lock's digest.
    packages: Option<(Library, String)>,
    /// The locked packages of which the data stack's snapshot has imported another version.
    replacements: &'a [Wheel],
}

/// What one interpreter made of them.
struct Attempt {
    interpreter: Interpreter,
    program: Program,
    report: Report,
}

impl Placement {
    /// For a script that is a step in `kept`, or else stands alone.
    pub fn of(kept: Option<KeptInterpreter>) -> Self {
        kept.map_or(Self::Alone, |kept| kept.interpreter().map_or(Self::FirstStep, Self::LaterStep))
    }
}

impl Programs {
    pub(super) async fn compile_python(
        &self,
        bundle: &Bundle,
        manifest: &Manifest,
        rules: Option<WritingRules>,
        placement: &Placement,
    ) -> Result<Compiled> {
        let lock = bundle.lock()?;
        let lock_needs_stack = lock.as_ref().and_then(|lock| lock.built_in.first().cloned());
        let wheels = lock.iter().flat_map(|lock| &lock.wheels);
        let replacements = &Vec::from_iter(wheels.filter(|it| replaces_an_import(it)).cloned());
        let packages = match lock {
            None => None,
            Some(lock) => {
                let (packages, digest) = (self.packages.clone(), lock.digest().to_string());
                let mount = tokio::task::spawn_blocking(move || packages.library(&lock));
                Some((mount.await.host_context(|| "cannot mount the packages")??, digest))
            }
        };
        let sources = Sources { bundle, manifest, rules, packages, replacements };
        let Attempt { interpreter, program, report } =
            self.choose(&sources, lock_needs_stack, placement).await?;

        if !report.errors.is_empty() {
            let messages: Vec<_> = report.errors.iter().map(Finding::to_string).collect();
            let mut hints: Vec<_> =
                report.errors.into_iter().filter_map(|finding| finding.hint).collect();
            hints.dedup();
            return Err(Error::manifest(messages.join("\n")).hint(hints.join("\n")));
        }
        let program = match (&report.preload, placement) {
            (None, _) | (_, Placement::LaterStep(_)) => program,
            (Some(preload), _) => program.on(self.interpreters.after(interpreter, preload).await?),
        };
        let warnings = report.warnings.iter().map(|finding| match &finding.hint {
            Some(hint) => format!("{finding}; {hint}"),
            None => finding.to_string(),
        });
        let derived =
            (!manifest.omitted.is_empty()).then(|| format!("{:#}\n", report.derived).into());
        Ok(Compiled { program, warnings: warnings.collect(), tests: report.tests, derived })
    }

    /// The small interpreter reads the sources first, and they stay there unless they need more.
    async fn choose(
        &self,
        sources: &Sources<'_>,
        lock_needs_stack: Option<String>,
        placement: &Placement,
    ) -> Result<Attempt> {
        // A guess that saves a common script one compilation. The report still decides.
        if matches!(placement, Placement::Alone)
            && sources.seem_to_need_stack()
            && self.data_stack.is_compiled()
        {
            let attempt = sources.compile_on(self.stack_for(sources, placement).await?).await?;
            if sources.first_from_stack(&attempt.report).is_some() {
                return Ok(attempt);
            }
        }
        let small = self.interpreters.python().await?;
        let starts_on_stack = match placement {
            Placement::Alone => false,
            Placement::FirstStep => self.data_stack.is_compiled(),
            Placement::LaterStep(kept) => !kept.has_code_of(&small),
        };
        if starts_on_stack {
            return sources.compile_on(self.stack_for(sources, placement).await?).await;
        }
        let first = sources.compile_on(small.clone()).await?;
        let Some(wanted) = lock_needs_stack.or_else(|| sources.first_from_stack(&first.report))
        else {
            return Ok(first);
        };
        // The strict rules refuse every package, so do not fetch the data stack for one.
        if sources.rules == Some(WritingRules::Strict) && !first.report.errors.is_empty() {
            return Ok(first);
        }
        if let Placement::LaterStep(_) = placement {
            let message = format!(
                "this session began on the interpreter without the data stack, so it cannot import `{wanted}`"
            );
            return Err(Error::new(ErrorClass::Conflict, message).hint(
                "write what you need to files, then send the step with `restart`, which forgets the variables",
            ));
        }
        match self.stack_for(sources, placement).await {
            Ok(stack) => sources.compile_on(stack).await,
            Err(error) if error.class == ErrorClass::Overloaded => Err(error),
            Err(error) if sources.can_do_without_stack(small).await => {
                tracing::warn!("`{}` runs without `{wanted}`: {error:#}", sources.manifest.name);
                Ok(first)
            }
            Err(error) => Err(error),
        }
    }

    /// The data stack's interpreter, on which an import gives the locked version of a package.
    async fn stack_for(&self, sources: &Sources<'_>, placement: &Placement) -> Result<Interpreter> {
        if let Placement::LaterStep(kept) = placement {
            let is_new = |wheel: &&Wheel| !holds_package(kept.library(), &wheel.name);
            if let Some(wheel) = sources.replacements.iter().find(is_new) {
                let message =
                    format!("this session has imported another version of {wheel} already");
                return Err(Error::new(ErrorClass::Conflict, message)
                    .hint("send the step with `restart`, which forgets the variables"));
            }
        } else if let (Some((library, digest)), [_, ..]) = (&sources.packages, sources.replacements)
        {
            let stack = self.data_stack.interpreter_with(library, digest).await;
            let wheels = Vec::from_iter(sources.replacements.iter().map(Wheel::to_string));
            let place = format!("importing the data stack with {}", wheels.join(" and "));
            return stack.map_err(|error| error.at(place));
        }
        self.data_stack.interpreter().await
    }
}

fn replaces_an_import(wheel: &Wheel) -> bool {
    let (name, version) = (wheel.name.as_str(), wheel.version.as_str());
    IMPORTED_AHEAD.contains(&name) && !data_stack::DISTRIBUTIONS.contains(&(name, version))
}

impl Sources<'_> {
    async fn compile_on(&self, interpreter: Interpreter) -> Result<Attempt> {
        let interpreter = match &self.packages {
            Some((library, digest)) => interpreter.with_library(library, digest),
            None => interpreter,
        };
        let (files, packages) = (Vec::from_iter(self.bundle.sources()), self.packages.is_some());
        let rules = self.rules.map_or("none", WritingRules::as_str);
        let (program, report) = match self.bundle.script() {
            Some(script) => {
                let request = json!({
                    "entry": null,
                    "rules": rules,
                    "file_name": script.file_name,
                    "is_text": script.is_text,
                    "packages": packages,
                });
                interpreter.compile_uncached(&files, &request.to_string()).await?
            }
            None => {
                let request = json!({
                    "entry": self.manifest.entry_function(),
                    "rules": rules,
                    "input_schema": self.manifest.input_schema,
                    "derive": self.manifest.omitted,
                    "packages": packages,
                });
                interpreter.compile(&files, &request.to_string()).await?
            }
        };
        let report = serde_json::from_str(&report)
            .host_context(|| "cannot read the interpreter's report")?;
        Ok(Attempt { interpreter, program, report })
    }

    /// Whether this is a script of one file, with a line that begins to import a main package.
    fn seem_to_need_stack(&self) -> bool {
        const STARTS: [&[u8]; 3] = [b"import pandas", b"import numpy", b"import matplotlib"];
        let [(_, text)] = Vec::from_iter(self.bundle.sources())[..] else { return false };
        let mut lines = text.split(|byte| *byte == b'\n');
        self.bundle.script().is_some()
            && lines.any(|line| STARTS.iter().any(|start| line.starts_with(start)))
    }

    /// The first import that the data stack has and the lock has not.
    fn first_from_stack(&self, report: &Report) -> Option<String> {
        let locked =
            self.packages.as_ref().map(|(files, _)| neuron_packages::top_level_modules(files));
        let is_locked = |name: &String| locked.iter().flatten().any(|module| module == name);
        let mut imports = report.imports.iter();
        imports
            .find(|name| data_stack::MODULES.contains(&name.as_str()) && !is_locked(name))
            .cloned()
    }

    /// Whether this is a neuron that handles the `ImportError` of each package that it lacks.
    async fn can_do_without_stack(&self, small: Interpreter) -> bool {
        let rules = Some(WritingRules::Ordinary);
        let checked = Sources { rules, packages: self.packages.clone(), ..*self };
        self.bundle.script().is_none()
            && checked.compile_on(small).await.is_ok_and(|it| it.report.errors.is_empty())
    }
}
