//! The interpreters that wait between steps, within bounds of number, memory and idle time.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use hashlink::LruCache;
use jiff::{SignedDuration, Timestamp};
use neuron_core::{Clock, Wheel};
use neuron_sandbox::{KeptInterpreter, MAX_KEPT_INTERPRETERS};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::Session;

const MAX_IDLE: SignedDuration = SignedDuration::from_mins(30);
const MAX_PER_SENDER: usize = 8;
/// How often idle interpreters are looked for, while there are any.
const SWEEP_INTERVAL: Duration = Duration::from_secs(60);
/// How many sessions are remembered as having lost their variables without being told yet.
const MAX_UNREPORTED_LOSSES: usize = 4096;

/// Whose variables these are. The operator's one session can act for several senders.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Owner {
    pub session: Session,
    pub sender: String,
}

/// An interpreter, and the code that has run in it.
#[derive(Default)]
pub(super) struct Variables {
    pub interpreter: KeptInterpreter,
    pub steps: usize,
    /// Every step's source, as comments.
    pub history: String,
    /// The packages that the steps have declared, which stay mounted.
    pub wheels: Vec<Wheel>,
    /// Where the private data came from that the steps could see.
    pub sources: neuron_core::Sources,
}

/// The right to run a session's next step.
#[derive(Default)]
pub(super) struct Turn {
    pub lock: Arc<tokio::sync::Mutex<()>>,
    /// The proposal for which the step that holds the lock waits.
    pub awaited_proposal: watch::Sender<Option<String>>,
}

/// All the kept variables of one host.
pub(crate) struct KeptSessions {
    clock: Clock,
    max_bytes: u64,
    state: Mutex<State>,
}

struct State {
    idle: HashMap<Owner, Idle>,
    /// Why a session's variables are gone, until its next step has been told.
    losses: LruCache<Owner, &'static str>,
    turns: HashMap<Owner, Weak<Turn>>,
    is_sweeping: bool,
}

struct Idle {
    variables: Variables,
    since: Timestamp,
}

impl KeptSessions {
    pub fn new(clock: Clock, max_bytes: u64) -> Arc<Self> {
        let state = State {
            idle: HashMap::new(),
            losses: LruCache::new(MAX_UNREPORTED_LOSSES),
            turns: HashMap::new(),
            is_sweeping: false,
        };
        Arc::new(Self { clock, max_bytes, state: Mutex::new(state) })
    }

    /// Whether the session has variables that wait for a next step.
    pub(super) fn has(&self, owner: &Owner) -> bool {
        self.state.lock().idle.contains_key(owner)
    }

    /// Drops a session's variables, whichever sender it acted for. That is no loss to report.
    pub fn forget(&self, session: &Session) {
        let mut state = self.state.lock();
        let forgotten = Vec::from_iter(state.idle.extract_if(|owner, _| owner.session == *session));
        // Wiping an interpreter's memory takes a while, and must not hold the lock.
        drop(state);
        drop(forgotten);
    }

    pub(super) fn turn(&self, owner: &Owner) -> Arc<Turn> {
        let turns = &mut self.state.lock().turns;
        turns.retain(|_, turn| turn.strong_count() > 0);
        turns.get(owner).and_then(Weak::upgrade).unwrap_or_else(|| {
            let turn = Arc::default();
            turns.insert(owner.clone(), Arc::downgrade(&turn));
            turn
        })
    }

    /// Hands out a session's variables, or else why it has lost them, if it had any.
    pub(super) fn take(&self, owner: &Owner) -> Result<Variables, Option<&'static str>> {
        self.sweep();
        let mut state = self.state.lock();
        let idle = state.idle.remove(owner);
        idle.map(|idle| idle.variables).ok_or_else(|| state.losses.remove(owner))
    }

    /// Records why a session's variables are gone, so that its next step can report it.
    pub fn note_loss(&self, owner: Owner, reason: &'static str) {
        self.state.lock().losses.insert(owner, reason);
    }

    /// Keeps variables for the next step. Room is made at the cost of the sender who holds most.
    pub(super) fn put(self: &Arc<Self>, owner: Owner, variables: Variables) {
        let mut state = self.state.lock();
        let sender = owner.sender.clone();
        state.idle.insert(owner, Idle { variables, since: self.clock.now() });
        let mut evicted = Vec::new();
        while let Some(owner) = state.next_to_evict(&sender, self.max_bytes) {
            evicted.push(state.idle.remove(&owner));
            state.losses.insert(owner, "the host had no room for them");
        }
        if let (false, Ok(runtime)) = (state.is_sweeping, tokio::runtime::Handle::try_current()) {
            state.is_sweeping = true;
            runtime.spawn(sweep_while_any(Arc::downgrade(self)));
        }
        drop(state);
    }

    /// Drops the variables that have been idle for too long.
    fn sweep(&self) {
        let (mut state, now) = (self.state.lock(), self.clock.now());
        let is_stale = |_: &Owner, idle: &mut Idle| now.duration_since(idle.since) > MAX_IDLE;
        let stale = Vec::from_iter(state.idle.extract_if(is_stale));
        for (owner, _) in &stale {
            state.losses.insert(owner.clone(), "they were idle for 30 minutes");
        }
        drop(state);
    }
}

impl State {
    /// The session that must give way, if any bound is passed now that `sender` has added one.
    fn next_to_evict(&self, sender: &str, max_bytes: u64) -> Option<Owner> {
        let mut held = HashMap::<&str, (usize, u64)>::new();
        for (owner, idle) in &self.idle {
            let (count, bytes) = held.entry(&owner.sender).or_default();
            (*count, *bytes) = (*count + 1, *bytes + idle.variables.interpreter.memory_bytes());
        }
        let is_out_of_memory = held.values().map(|(_, bytes)| bytes).sum::<u64>() > max_bytes;
        let is_sender_full = held.get(sender).is_some_and(|(count, _)| *count > MAX_PER_SENDER);
        if !(is_out_of_memory || is_sender_full || self.idle.len() > MAX_KEPT_INTERPRETERS) {
            return None;
        }
        let weight = |owner: &Owner| match held[owner.sender.as_str()] {
            (_, bytes) if is_out_of_memory => bytes,
            (count, _) => count as u64,
        };
        let heaviest_then_oldest =
            |(owner, idle): &(&Owner, &Idle)| (std::cmp::Reverse(weight(owner)), idle.since);
        self.idle.iter().min_by_key(heaviest_then_oldest).map(|(owner, _)| owner.clone())
    }
}

async fn sweep_while_any(sessions: Weak<KeptSessions>) {
    loop {
        tokio::time::sleep(SWEEP_INTERVAL).await;
        let Some(sessions) = sessions.upgrade() else { return };
        sessions.sweep();
        let mut state = sessions.state.lock();
        if state.idle.is_empty() {
            state.is_sweeping = false;
            return;
        }
    }
}
