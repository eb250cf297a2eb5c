//! A loaded neuron, and one call of it.

use std::any::Any;
use std::sync::Arc;

use neuron_core::{Error, Result};
use neuron_files::View;

use crate::engine::{Code, Key};
use crate::instance::Instance;
use crate::quota::exceeded;
use crate::state::State;
use crate::tape::Deck;
use crate::{Allowance, Engine, Interpreter, Log, MAX_DEPTH, Services, Tape, Taping, Usage};

/// A neuron that is ready to run, any number of times at once.
#[derive(Clone)]
pub struct Program(pub(crate) Body);

#[derive(Clone)]
pub(crate) enum Body {
    Component(Arc<Code>),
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
    /// Logs and prints, in order.
    pub logs: Vec<Log>,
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
        code.linked().await?;
        Ok(Program(Body::Component(code)))
    }
}

impl Program {
    /// Runs one call in a fresh instance. Dropping the future stops the guest; `usage` is
    /// filled in either way.
    pub async fn run<S: Services>(&self, call: Call<'_, S>, usage: &mut Usage) -> Finished<S> {
        let Call { input, entry, mut allowance, files, services, tape } = call;
        let (engine, identity) = match &self.0 {
            Body::Component(code) => (&code.engine, code.identity),
            Body::Script(script) => (script.interpreter.engine(), script.identity),
        };
        let deck = Deck::new(tape, identity, input, &mut allowance);
        let state = State::new(allowance, Some(files), Box::new(services), deck);
        let (result, state) = self.execute(engine, state, entry, input, usage).await;
        if let Body::Script(script) = &self.0 {
            script.interpreter.note_call(usage);
        }

        let State { output, files, services, deck, unsettled, .. } = state;
        let (result, tape) = deck.finish(result, usage, unsettled.fuel);
        let services: Box<dyn Any> = services;
        Finished {
            result,
            logs: output.into_logs(),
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
                    let neuron = code.linked().await?.instantiate_async(&mut *store).await?;
                    neuron.call_run(&mut *store, input).await?
                }
                (Body::Component(_), Entry::Test(_)) => {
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
