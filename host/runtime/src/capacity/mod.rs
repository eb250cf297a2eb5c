//! The host's limited resources, shared out so that no sender can use them all.

mod machine;
mod pool;

use std::sync::Arc;
use std::time::{Duration, Instant};

use neuron_core::{Error, ErrorClass, Quotas, Result};
use neuron_files::{Ledger, LedgerLock};

pub use self::pool::{FairPool, Share};
use crate::HostOptions;

/// The bodies of the requests that a server holds at once.
const REQUEST_BYTES: u64 = 128 << 20;
/// Queries and changes that occupy a blocking thread at once.
const BLOCKING_THREADS: u64 = 16;
/// Large inputs that are parsed at once. Dense JSON takes twenty times its size meanwhile.
const PARSERS: u64 = 4;
/// As many as the sandbox compiles at once.
const COMPILERS: u64 = 4;
/// How often a commit looks whether another process has let go of the ledger.
const LEDGER_POLL: Duration = Duration::from_millis(2);

pub(crate) struct Capacity {
    calls: Arc<FairPool>,
    /// A place for each call that has given up its slot to wait for a person.
    waiting_calls: Arc<FairPool>,
    guest_memory: Arc<FairPool>,
    blocking_threads: Arc<FairPool>,
    parsers: Arc<FairPool>,
    compilers: Arc<FairPool>,
    /// The one turn to apply a change.
    commits: Arc<FairPool>,
    /// A place for each request that waits for any of the above.
    queue: Arc<FairPool>,
    request_bytes: Arc<FairPool>,
}

/// The right to run one root call and its callees, with memory set aside for their guests.
///
/// The default holds nothing, for work that needs no slot of its own.
#[derive(Default)]
pub(crate) struct Slot {
    pub call: Option<Share>,
    memory: Option<Share>,
    pub was_waited_for: bool,
}

/// The right to apply one change, against this process's other calls and other processes.
pub(crate) struct CommitTurn {
    lock: LedgerLock,
    _turn: Share,
}

impl Capacity {
    pub fn new(options: &HostOptions) -> Self {
        // Guests get half by default. The rest is for the host, compiled code and other programs.
        let guest_memory = options.max_guest_memory.unwrap_or_else(|| machine::memory_bytes() / 2);
        Self {
            calls: FairPool::new(options.max_calls.max(1).into()),
            waiting_calls: FairPool::new((options.max_calls / 2).max(4).into()),
            guest_memory: FairPool::new(guest_memory),
            blocking_threads: FairPool::new(BLOCKING_THREADS),
            parsers: FairPool::new(PARSERS),
            compilers: FairPool::new(COMPILERS),
            commits: FairPool::new(1),
            queue: FairPool::new(options.max_queued.into()),
            request_bytes: FairPool::new(REQUEST_BYTES),
        }
    }

    /// What the interpreters that wait between steps may hold together, beside the running calls.
    pub fn kept_memory(options: &HostOptions) -> u64 {
        options.max_guest_memory.unwrap_or_else(|| machine::memory_bytes() / 2) / 2
    }

    /// Waits for a slot with `memory_bytes`, or with a sender's whole share if that is less.
    pub async fn slot(&self, sender: &str, memory_bytes: u64) -> Result<Slot> {
        let memory_bytes = memory_bytes.min(self.guest_memory.largest_share());
        let at_once =
            self.calls.try_take(sender, 1).zip(self.guest_memory.try_take(sender, memory_bytes));
        if let Some((call, memory)) = at_once {
            return Ok(Slot { call: Some(call), memory: Some(memory), was_waited_for: false });
        }
        Ok(Slot {
            was_waited_for: true,
            // Take the memory before the slot. A call that waited for a person holds memory and
            // needs a slot again, so the other order could deadlock.
            memory: Some(self.wait_for(&self.guest_memory, sender, memory_bytes).await?),
            call: Some(self.wait_for(&self.calls, sender, 1).await?),
        })
    }

    /// How many slots are taken.
    pub fn running_calls(&self) -> u32 {
        self.calls.used().try_into().unwrap_or(u32::MAX)
    }

    /// A place among the calls that wait for a person.
    pub fn waiting_place(&self, sender: &str) -> Result<Share> {
        self.waiting_calls.try_take(sender, 1).ok_or_else(|| {
            Error::new(ErrorClass::Overloaded, "too many running calls wait for a person")
                .hint("have their proposals answered, or wait for them to expire")
        })
    }

    /// Waits for a slot for a call that has kept its memory.
    pub async fn slot_again(&self, sender: &str) -> Share {
        self.calls.take(sender, 1).await
    }

    /// Waits for the right to parse a large input.
    pub async fn parser(&self, sender: &str) -> Result<Share> {
        self.wait_for(&self.parsers, sender, 1).await
    }

    /// Waits for the right to compile a neuron or a script.
    pub async fn compiler(&self, sender: &str) -> Result<Share> {
        self.wait_for(&self.compilers, sender, 1).await
    }

    /// Waits for the right to occupy a blocking thread.
    pub async fn blocking_thread(&self, sender: &str) -> Result<Share> {
        self.wait_for(&self.blocking_threads, sender, 1).await
    }

    /// Waits until `deadline` for the turn to apply a change. It occupies no thread meanwhile.
    pub async fn commit_turn(
        &self,
        sender: &str,
        ledger: &Ledger,
        deadline: Instant,
    ) -> Result<CommitTurn> {
        let wait = async {
            let turn = self.wait_for(&self.commits, sender, 1).await?;
            loop {
                match ledger.try_lock()? {
                    Some(lock) => return Ok(CommitTurn { lock, _turn: turn }),
                    None => tokio::time::sleep(LEDGER_POLL).await,
                }
            }
        };
        tokio::time::timeout_at(deadline.into(), wait).await.unwrap_or_else(|_| {
            let message =
                "the time ran out while another commit was in progress, so nothing changed";
            Err(Error::new(ErrorClass::WallTime, message)
                .hint("try again; if it lasts, resume or end any suspended `neuron` process"))
        })
    }

    /// An empty share of the memory for request bodies.
    pub fn request_bytes(&self, sender: &str) -> Share {
        self.request_bytes.empty_share(sender)
    }

    async fn wait_for(&self, pool: &Arc<FairPool>, sender: &str, amount: u64) -> Result<Share> {
        if let Some(share) = pool.try_take(sender, amount) {
            return Ok(share);
        }
        let _place = self.queue.try_take(sender, 1).ok_or_else(|| {
            Error::new(ErrorClass::Overloaded, "the host has no room for another call")
                .hint("try again shortly, with fewer calls at once")
        })?;
        Ok(pool.take(sender, amount).await)
    }
}

impl Slot {
    /// These quotas, with no more memory than was set aside.
    pub fn limit(&self, quotas: Quotas) -> Quotas {
        let set_aside = self.memory.as_ref().map_or(u64::MAX, Share::amount);
        Quotas { ram_bytes: quotas.ram_bytes.min(set_aside), ..quotas }
    }
}

impl CommitTurn {
    pub fn lock(&self) -> &LedgerLock {
        &self.lock
    }
}
