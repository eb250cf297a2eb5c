//! A loaded neuron, and one call of it.

use std::any::Any;
use std::sync::Arc;

use neuron_core::{Error, ErrorClass, Image, Manifest, Result};
use neuron_files::View;

use crate::command::Command;
use crate::engine::{Code, Key};
use crate::files::read_ahead;
use crate::instance::Instance;
use crate::quota::exceeded;
use crate::state::State;
use crate::tape::Deck;
use crate::{
    Allowance, Engine, Interpreter, Level, Log, MAX_DEPTH, Process, Services, Tape, Taping, Usage,
};

/// A neuron that is ready to run, any number of times at once.
#[derive(Clone)]
pub struct Program(pub(crate) Body);

#[derive(Clone)]
pub(crate) enum Body {
    Component(Arc<Code>),
    Command(Arc<Command>),
    Script(Arc<Script>),
}

/// What an interpreter made of a neuron's sources.
pub(crate) struct Script {
    pub(crate) interpreter: Interpreter,
    pub(crate) identity: Key,
    pub(crate) compiled: Vec<u8>,
}

/// What to run.
#[derive(Clone, Copy, Debug)]
pub enum Entry<'a> {
    /// The neuron itself.
    Run,
    /// One test of a script's `test_birth.py`.
    Test(&'a str),
}

/// All that one call is given.
pub struct Call<'a, S> {
    /// A JSON object. A test takes none.
    pub input: &'a str,
    /// What to run.
    pub entry: Entry<'a>,
    /// What it may spend.
    pub allowance: Allowance,
    /// The files that it may reach.
    pub files: View,
    /// All else that it may reach.
    pub services: S,
    /// Whether to record it, or to answer it from a recording.
    pub tape: Taping,
}

/// All that one call leaves.
pub struct Finished<S> {
    /// The guest's text, not yet parsed as JSON.
    pub result: Result<String>,
    /// Logs and prints, in order. A script's prints are in `stdout` and `stderr` instead.
    pub logs: Vec<Log>,
    /// Exactly what a script printed, as far as the output quota goes.
    pub stdout: Vec<u8>,
    /// The same for its standard error.
    pub stderr: Vec<u8>,
    /// The images that it showed.
    pub images: Vec<Image>,
    /// The status, if the guest exited instead of returning.
    pub exit_status: Option<u8>,
    /// With the writes that it staged, whether or not it succeeded.
    pub files: View,
    /// As the call left them.
    pub services: S,
    /// The recording, if one was asked for.
    pub tape: Option<Tape>,
}

impl Engine {
    /// Compiles a component, or finds it compiled, and checks that it is a neuron.
    pub async fn load(&self, wasm: &[u8]) -> Result<Program> {
        let code = Code::new(self, wasm)?;
        code.load().await?;
        Ok(Program(Body::Component(code)))
    }

    /// As [`Engine::load`], but takes an existing WASI program if `manifest` describes one.
    pub async fn load_as(&self, wasm: &[u8], manifest: &Manifest) -> Result<Program> {
        let Some(spec) = manifest.program.as_deref() else { return self.load(wasm).await };
        let code = Code::of_command(self, wasm)?;
        code.load().await?;
        let mapping = serde_json::json!([manifest.name, manifest.capabilities, spec]).to_string();
        let identity = Key::of([code.identity.bytes(), mapping.as_bytes()]);
        let command = Command { code, identity, manifest: manifest.clone(), spec: spec.clone() };
        Ok(Program(Body::Command(Arc::new(command))))
    }
}

impl Program {
    /// The same script, run by a snapshot of the interpreter that compiled it.
    #[must_use]
    pub fn on(self, interpreter: Interpreter) -> Self {
        let Body::Script(script) = &self.0 else { return self };
        let (identity, compiled) = (script.identity, script.compiled.clone());
        Self(Body::Script(Arc::new(Script { interpreter, identity, compiled })))
    }

    /// Runs one call in a fresh instance. Dropping the future stops the guest; `usage` is
    /// filled in either way.
    pub async fn run<S: Services>(&self, call: Call<'_, S>, usage: &mut Usage) -> Finished<S> {
        self.run_as(&Process::default(), call, usage).await
    }

    /// As [`Program::run`], in another time zone or as a script.
    pub async fn run_as<S: Services>(
        &self,
        process: &Process,
        call: Call<'_, S>,
        usage: &mut Usage,
    ) -> Finished<S> {
        let Call { input, entry, mut allowance, files, services, tape } = call;
        let (engine, identity) = match &self.0 {
            Body::Component(code) => (&code.engine, code.identity),
            Body::Command(command) => (&command.code.engine, command.identity),
            Body::Script(script) => (script.interpreter.engine(), script.identity),
        };
        let deck = Deck::new(tape, identity, input, &mut allowance);
        let mut state = State::new(allowance, Some(files), Box::new(services), deck);
        state.become_process(process);
        let (result, mut state) = match (&process.kept, &self.0) {
            (Some(kept), Body::Script(script)) => {
                Box::pin(kept.run(script, state, input, usage)).await
            }
            _ => self.execute(engine, state, entry, input, usage).await,
        };
        let failed_in_time =
            result.as_ref().is_err_and(|error| error.class != ErrorClass::WallTime);
        if let Some(view) =
            state.files.as_mut().filter(|_| failed_in_time && state.deck.is_recording())
        {
            Box::pin(read_ahead(&mut state.deck, view)).await;
        }

        let State { mut output, files, services, deck, unsettled, exit_status, .. } = state;
        let result = if process.is_script { ending_of_script(result, exit_status) } else { result };
        let [stdout, stderr] = [Level::Stdout, Level::Stderr]
            .map(|stream| if process.is_script { output.take_printed(stream) } else { Vec::new() });
        let (result, tape) = deck.finish(result, usage, unsettled.fuel);
        let services: Box<dyn Any> = services;
        Finished {
            result,
            images: std::mem::take(&mut output.images),
            logs: output.into_logs(),
            stdout,
            stderr,
            exit_status,
            files: files.expect("the view went in above"),
            services: *services.downcast().expect("an `S` went in above"),
            tape,
        }
    }

    async fn execute(
        &self,
        engine: &Engine,
        state: State,
        entry: Entry<'_>,
        input: &str,
        usage: &mut Usage,
    ) -> (Result<String>, State) {
        if state.allowance.depth > MAX_DEPTH {
            return (Err(exceeded::depth()), state);
        }
        if let Err(error) = state.deck.check() {
            return (Err(error), state);
        }
        let mut instance = Instance::new(engine, state, usage);
        let running = instance.run(async |store| {
            let returned = match (&self.0, entry) {
                (Body::Component(code), Entry::Run) => {
                    let neuron = code.neuron(store).await?;
                    neuron.call_run(&mut *store, input).await?
                }
                (Body::Command(command), Entry::Run) => {
                    return Box::pin(command.run(store, input)).await;
                }
                (Body::Component(_) | Body::Command(_), Entry::Test(_)) => {
                    return Err(Error::usage("a component's tests belong in `birth.yaml`").into());
                }
                (Body::Script(script), entry) => {
                    let interpreter = script.interpreter.instantiate(store).await?;
                    let code = &script.compiled;
                    match entry {
                        Entry::Run => interpreter.call_run(&mut *store, code, input).await?,
                        Entry::Test(name) => interpreter.call_test(&mut *store, code, name).await?,
                    }
                }
            };
            if let Ok(value) = &returned {
                store.data_mut().output.charge(value.len() as u64)?;
            }
            Ok(returned)
        });
        (running.await, instance.into_state())
    }
}

/// Exiting is an ordinary way for a script to end, unless a quota ran out first.
fn ending_of_script(result: Result<String>, exit_status: Option<u8>) -> Result<String> {
    match (result, exit_status) {
        (Err(error), Some(status)) if error.class == ErrorClass::Neuron => match status {
            0 => Ok("null".into()),
            _ => Err(Error::new(error.class, format!("the script exited with status {status}"))),
        },
        (result, _) => result,
    }
}
