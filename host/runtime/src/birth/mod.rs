//! Runs a neuron's birth tests: in the sandbox, on a scratch tree, with canned callees and HTTP.

mod canned;
mod expect;
mod manifest;
mod placing;
mod recorded;
mod saved;

use std::sync::Arc;
use std::time::{Duration, Instant};

use neuron_core::birth::BirthTest;
use neuron_core::{
    BIRTH_PY, BIRTH_YAML, Bundle, Error, ErrorClass, FIXTURES, ForbiddenPaths, Json, Manifest,
    Quotas, Result,
};
use neuron_files::{Scratch, View};
use neuron_sandbox::{
    Allowance, Call, Entry, Finished, Log, Process, Program, Tape, Taping, Usage,
};
use serde::Serialize;
use serde_json::Value;

use self::canned::Canned;
use crate::call::check_links;
use crate::capacity::Slot;
use crate::{Host, contract};

/// How many files a test sets up before other tasks get the thread.
const FILES_IN_A_TURN: usize = 32;

/// What came of a neuron's birth tests.
#[derive(Clone, Debug, Serialize)]
pub struct TestReport {
    /// Whether every test passed.
    pub ok: bool,
    /// The neuron.
    pub name: String,
    /// Each test, in order.
    pub tests: Vec<TestOutcome>,
    /// Warnings about things that are allowed but probably not intended.
    pub warnings: Vec<String>,
    /// The `derived.json` with which the tests ran.
    #[serde(skip)]
    pub(crate) derived: Option<Vec<u8>>,
}

/// What came of one test.
#[derive(Clone, Debug, Serialize)]
pub struct TestOutcome {
    /// Its name.
    pub name: String,
    /// Whether it passed.
    pub ok: bool,
    /// Why it did not, of class `birth_test`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
    /// What the neuron logged and printed.
    pub logs: Vec<Log>,
    /// How long it took.
    pub wall_ms: f64,
}

impl TestReport {
    /// The report, or else the first failure.
    pub fn passed(self) -> Result<Self> {
        match self.tests.iter().find_map(|test| test.error.clone()) {
            Some(error) => Err(error),
            None => Ok(self),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Until {
    FirstFailure,
    End,
}

enum Test {
    Declared(Box<BirthTest>),
    Python(String),
}

/// What all the tests of one neuron share.
struct Bench<'a> {
    host: &'a Host,
    bundle: &'a Bundle,
    manifest: Arc<Manifest>,
    program: Program,
    forbidden: Arc<ForbiddenPaths>,
    quotas: Quotas,
}

/// What the call of a declared test left behind.
struct Aftermath {
    ending: Result<Json>,
    files: View,
    services: Canned,
    tape: Option<Tape>,
}

impl Host {
    /// Checks a neuron and runs its birth tests. An error is a fault that kept them from running.
    #[tracing::instrument(name = "birth_tests", skip_all)]
    pub(crate) async fn run_tests(
        &self,
        bundle: &Bundle,
        until: Until,
        slot: &Slot,
        sender: &str,
    ) -> Result<TestReport> {
        let written = bundle.manifest()?;
        bundle.check_new(&written)?;
        let declared = bundle.birth_tests()?;
        let mut warnings = self.check_manifest(&written).await?;
        let in_force = self.0.governance.in_force().await?;
        let rules = Some(in_force.policy.writing_rules());
        let compiler = self.0.capacity.compiler(sender).await?;
        let compiled = self.0.programs.compile(bundle, &written, rules).await?;
        drop(compiler);
        let manifest = Arc::new(compiled.manifest_of(bundle)?);
        warnings.extend(manifest.warnings());
        warnings.extend(compiled.warnings);
        if declared.is_empty() && compiled.tests.is_empty() {
            return Err(Error::new(ErrorClass::BirthTest, format!("`{}` has no birth test", manifest.name))
                .hint(format!("add one to {BIRTH_YAML}, such as `- {{ name: works, input: {{}}, expect: {{ value: … }} }}`")));
        }
        let quotas = slot.limit(manifest.quotas.capped(in_force.policy.quota_ceilings()));
        let bench = Bench {
            host: self,
            bundle,
            manifest,
            program: compiled.program,
            forbidden: in_force.forbidden.clone(),
            quotas,
        };
        let declared = declared.into_iter().map(|test| Test::Declared(Box::new(test)));
        let all: Vec<_> = declared.chain(compiled.tests.into_iter().map(Test::Python)).collect();
        let (count, limit) = (all.len(), self.0.max_birth_time.max(bench.quotas.wall_time));
        let (started, mut tests) = (Instant::now(), Vec::new());
        for test in all {
            // A timeout alone would miss tests that end without ever waiting.
            let ran = match limit.checked_sub(started.elapsed()) {
                Some(left) => tokio::time::timeout(left, bench.run(test)).await.ok(),
                None => None,
            };
            tests.push(ran.ok_or_else(|| out_of_time(limit, tests.len(), count))??);
            if until == Until::FirstFailure && tests.last().is_some_and(|test| !test.ok) {
                break;
            }
        }
        Ok(TestReport {
            ok: tests.iter().all(|test| test.ok),
            name: bench.manifest.name.to_string(),
            tests,
            warnings,
            derived: compiled.derived,
        })
    }
}

fn out_of_time(limit: Duration, ended: usize, count: usize) -> Error {
    let seconds = limit.as_secs_f64();
    let message = format!(
        "the birth tests may take {seconds} s in all, and {ended} of {count} had ended by then"
    );
    Error::new(ErrorClass::BirthTest, message).hint("keep fewer tests, or give them less to do")
}

impl Bench<'_> {
    async fn run(&self, test: Test) -> Result<TestOutcome> {
        let started = Instant::now();
        let scratch = Scratch::new(&self.host.0.anchors)?;
        let mut logs = Vec::new();
        let (name, place, verdict) = match test {
            Test::Declared(test) => {
                let verdict = self.run_declared(&test, &scratch, &mut logs).await;
                (test.name, format!("{BIRTH_YAML}:{}", test.line), verdict)
            }
            Test::Python(name) => {
                let verdict = self.run_python(&name, &scratch, &mut logs).await;
                (name, BIRTH_PY.to_owned(), verdict)
            }
        };
        let error = match verdict {
            Ok(()) => None,
            // A full disk, say, is nothing that the neuron's author could repair.
            Err(error) if error.class == ErrorClass::Host => {
                return Err(error.at(format_args!("{place}: cannot run the test `{name}`")));
            }
            Err(error) => Some(
                error
                    .with_class(ErrorClass::BirthTest)
                    .at(format_args!("{place}: the test `{name}` failed")),
            ),
        };
        Ok(TestOutcome {
            name,
            ok: error.is_none(),
            error,
            logs,
            wall_ms: started.elapsed().as_secs_f64() * 1e3,
        })
    }

    async fn run_declared(
        &self,
        test: &BirthTest,
        scratch: &Scratch,
        logs: &mut Vec<Log>,
    ) -> Result<()> {
        let Aftermath { ending, files, services, .. } =
            self.perform(test, scratch, Taping::Off, logs).await?;
        expect::ending(&test.expect, ending)?;
        for (path, content) in &test.expect.files {
            let expected =
                content.as_ref().map(|content| content.bytes(Some(self.bundle))).transpose()?;
            expect::file(path, expected.as_deref(), scratch.read(&files, path)?.as_deref())?;
        }
        (test.expect.kv.iter())
            .try_for_each(|(key, value)| expect::stored(key, value, &services.stored(key)?))
    }

    async fn perform(
        &self,
        test: &BirthTest,
        scratch: &Scratch,
        tape: Taping,
        logs: &mut Vec<Log>,
    ) -> Result<Aftermath> {
        for (count, (path, content)) in (1..).zip(&test.files) {
            if count % FILES_IN_A_TURN == 0 {
                tokio::task::yield_now().await;
            }
            if path.ends_with('/') {
                scratch.create_dir(&scratch.anchors().resolve_given(path)?)?;
            } else {
                scratch.write(
                    path,
                    &content
                        .as_ref()
                        .map(|content| content.bytes(Some(self.bundle)))
                        .transpose()?
                        .unwrap_or_default(),
                )?;
            }
        }
        let canned = || Canned::new(self.manifest.clone(), test, self.bundle);
        // As in a real call, a failure drops the writes.
        let failed = |error, tape| {
            let files = scratch.view(self.forbidden.clone(), Vec::new());
            Ok(Aftermath { ending: Err(error), files, services: canned()?, tape })
        };
        let given = Json::from(Value::Object(test.input.clone()));
        let accepted = contract::accept_input(&self.manifest, given).and_then(|input| {
            Ok((canned::grants(&self.manifest, &input, scratch.anchors())?, input))
        });
        let (files, input) = match accepted {
            Ok((grants, input)) => (scratch.view(self.forbidden.clone(), grants), input),
            Err(error) => return failed(error, None),
        };
        let mut services = canned()?;
        services.admit_hosts(&input)?;
        let mut ran = self.call(Entry::Run, input.text(), files, services, tape).await;
        let ending = contract::value_of(&self.manifest, &mut ran);
        *logs = ran.logs;
        let Finished { files, services, tape, .. } = ran;
        match ending {
            Ok(value) => Ok(Aftermath { ending: Ok(value), files, services, tape }),
            Err(error) => failed(error, tape),
        }
    }

    async fn run_python(&self, name: &str, scratch: &Scratch, logs: &mut Vec<Log>) -> Result<()> {
        for (path, bytes) in
            self.bundle.files().iter().filter(|(path, _)| path.split('/').next() == Some(FIXTURES))
        {
            scratch.write(path, bytes)?;
        }
        let canned = Canned::new(self.manifest.clone(), &BirthTest::default(), self.bundle)?
            .for_python_test();
        let ran = self
            .call(
                Entry::Test(name),
                "{}",
                scratch.setup_view(self.forbidden.clone()),
                canned,
                Taping::Off,
            )
            .await;
        *logs = ran.logs;
        ran.result.map(drop)
    }

    async fn call(
        &self,
        entry: Entry<'_>,
        input: &str,
        files: View,
        services: Canned,
        tape: Taping,
    ) -> Finished<Canned> {
        let call =
            Call { input, entry, allowance: Allowance::new(&self.quotas), files, services, tape };
        // A test must give the same result on every machine.
        let process = Process {
            time_zone: Some("UTC".into()),
            is_script: self.manifest.runs_as_script(),
            kept: None,
        };
        let deadline = Instant::now() + self.quotas.wall_time;
        let mut finished =
            Box::pin(self.program.run_as(&process, call, &mut Usage::default())).await;
        check_links(&mut finished, deadline).await;
        finished
    }
}
