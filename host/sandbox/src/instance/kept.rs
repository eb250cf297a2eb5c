//! An interpreter's instance that outlives a call, so that the next script finds its variables.
//!
//! Each step puts a new [`State`] into the store, and that is where all of a call's authority is.
//! Only the guest's memory and its names for the host's things go on to the next step.

use std::any::Any;
use std::fmt;
use std::mem::{replace, swap, take};
use std::sync::Arc;

use neuron_core::Result;
use parking_lot::Mutex;
use wasmtime::Store;

use super::Instance;
use crate::bindings::interpreter as world;
use crate::ctx::OpenWalk;
use crate::files::OpenFile;
use crate::program::Script;
use crate::state::State;
use crate::wasi::filesystem::OpenDir;
use crate::{Interpreter, Usage};

/// How many may wait between steps. The engine's pool has a slot for each.
pub const MAX_KEPT_INTERPRETERS: usize = crate::engine::MAX_KEPT_INSTANCES as usize;

/// Holds an interpreter between the scripts that run in it. Clones share it.
///
/// It starts empty. A script that traps, exceeds a quota or is dropped leaves it empty again.
#[derive(Clone, Default)]
pub struct KeptInterpreter(Arc<Mutex<Option<Waiting>>>);

struct Waiting {
    /// That of the first script, then each whose library files a later script added.
    interpreters: Vec<Interpreter>,
    exports: world::Interpreter,
    /// Its state reaches nothing, and holds only what [`hand_over`] moves.
    store: Store<State>,
    memory_bytes: u64,
}

impl fmt::Debug for KeptInterpreter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("KeptInterpreter")
    }
}

impl KeptInterpreter {
    /// Whether it holds an instance.
    pub fn is_alive(&self) -> bool {
        self.0.lock().is_some()
    }

    /// The interpreter that it is an instance of. The next script must be compiled by that.
    pub fn interpreter(&self) -> Option<Interpreter> {
        self.0.lock().as_ref().and_then(|waiting| waiting.interpreters.first().cloned())
    }

    /// What the instance counts against the memory quota of the next script.
    pub fn memory_bytes(&self) -> u64 {
        self.0.lock().as_ref().map_or(0, |waiting| waiting.memory_bytes)
    }

    /// Runs a script in the kept instance, or in a new one that it then keeps.
    pub(crate) async fn run(
        &self,
        script: &Script,
        state: State,
        input: &str,
        usage: &mut Usage,
    ) -> (Result<String>, State) {
        let mut instance = Instance::new(script.interpreter.engine(), state, usage);
        let waiting = self.0.lock().take();
        let (earlier, interpreters) = match waiting {
            Some(waiting) => {
                let (exports, interpreters) = instance.adopt(waiting, &script.interpreter);
                (Some(exports), interpreters)
            }
            None => (None, vec![script.interpreter.clone()]),
        };
        // Set only if the guest returns. After a trap, no function of an instance can be called.
        let mut intact = None;
        let running = instance.run(async |store| {
            let exports = match earlier {
                Some(exports) => exports,
                None => script.interpreter.instantiate(store).await?,
            };
            let returned = exports.call_run(&mut *store, &script.compiled, input).await?;
            intact = Some(exports);
            if let Ok(value) = &returned {
                store.data_mut().output.charge(value.len() as u64)?;
            }
            Ok(returned)
        });
        let result = running.await;
        let Some(exports) = intact else { return (result, instance.into_state()) };
        let (store, state) = instance.into_store_and_state();
        let memory_bytes = state.memory.charge().amount();
        *self.0.lock() = Some(Waiting { interpreters, exports, store, memory_bytes });
        (result, state)
    }
}

impl Instance<'_> {
    /// Moves this call's state into the store of a kept instance, and gives up its own store.
    fn adopt(
        &mut self,
        waiting: Waiting,
        interpreter: &Interpreter,
    ) -> (world::Interpreter, Vec<Interpreter>) {
        let Waiting { exports, mut store, memory_bytes, mut interpreters } = waiting;
        let own = self.store.take().expect("the store stays until `into_state`");
        let mut before = replace(store.data_mut(), own.into_data());
        if !interpreters.contains(interpreter) {
            interpreter.mount(store.data_mut());
            interpreters.push(interpreter.clone());
        }
        hand_over(&mut before, store.data_mut());
        store.data_mut().memory.hold(memory_bytes);
        self.store = Some(store);
        (exports, interpreters)
    }

    /// Takes the call's state out, and leaves the store with one that reaches nothing.
    fn into_store_and_state(mut self) -> (Store<State>, State) {
        self.note_usage();
        let mut store = self.store.take().expect("the store stays until `into_state`");
        let blank = State::without_ctx(store.data().allowance.clone());
        let mut state = replace(store.data_mut(), blank);
        state.handles.iter_mut().for_each(revoke);
        state.clock_offset += state.meter.elapsed();
        hand_over(&mut state, store.data_mut());
        (store, state)
    }
}

/// Moves the handles and ids that the guest still holds, so that none of them comes to name
/// something else.
fn hand_over(from: &mut State, to: &mut State) {
    swap(&mut from.handles, &mut to.handles);
    to.open_files.add(from.open_files.amount());
    to.errors = take(&mut from.errors);
    to.closed_wasi = from.closed_wasi.take();
    to.tasks.last_id = from.tasks.last_id;
    // A package that an earlier script imported may go on to import more of itself.
    to.library = from.library.with(&to.library);
    to.clock_offset = from.clock_offset;
}

/// Cuts a handle off from its file. The guest closes its files too, but is not trusted to.
fn revoke(handle: &mut (dyn Any + Send)) {
    if let Some(file) = handle.downcast_mut::<OpenFile>() {
        file.live = None;
    } else if let Some(directory) = handle.downcast_mut::<OpenDir>() {
        directory.live = None;
    } else if let Some(walk) = handle.downcast_mut::<OpenWalk>() {
        walk.live = None;
    }
}
