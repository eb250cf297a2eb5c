//! A limited resource that is shared out by sender.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;

/// A limited resource that is shared out by sender.
///
/// A sender may hold three quarters of what the other senders leave, so some is always left for
/// a newcomer. Among senders that wait, the one that holds least goes first, and equals take turns.
pub struct FairPool {
    capacity: u64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    used: u64,
    senders: HashMap<Arc<str>, Account>,
    /// Numbers the waiters and the turns, in order.
    counter: u64,
}

#[derive(Default)]
struct Account {
    held: u64,
    last_turn: u64,
    waiters: BTreeMap<u64, Waiter>,
}

struct Waiter {
    amount: u64,
    wake: oneshot::Sender<Share>,
}

/// A sender's part of a limited resource. Dropping it gives the part back.
#[must_use]
pub struct Share {
    pool: Arc<FairPool>,
    sender: Arc<str>,
    amount: u64,
}

impl FairPool {
    /// A pool of `capacity` units, all free.
    pub fn new(capacity: u64) -> Arc<Self> {
        Arc::new(Self { capacity, state: Mutex::default() })
    }

    /// The most that one sender can hold.
    pub fn largest_share(&self) -> u64 {
        three_quarters(self.capacity)
    }

    /// How much all senders hold together.
    pub(super) fn used(&self) -> u64 {
        self.state.lock().used
    }

    /// A share of nothing, which can [grow](Share::try_grow).
    pub fn empty_share(self: &Arc<Self>, sender: &str) -> Share {
        Share { pool: self.clone(), sender: sender.into(), amount: 0 }
    }

    /// None if the sender would have to wait.
    pub fn try_take(self: &Arc<Self>, sender: &str, amount: u64) -> Option<Share> {
        let mut share = self.empty_share(sender);
        share.try_grow(amount).then_some(share)
    }

    /// Waits for `amount`, which must not be above the capacity.
    pub async fn take(self: &Arc<Self>, sender: &str, amount: u64) -> Share {
        let (wake, woken) = oneshot::channel();
        let number = self.update(sender, |state| {
            state.counter += 1;
            let account = state.senders.entry(sender.into()).or_default();
            account.waiters.insert(state.counter, Waiter { amount, wake });
            state.counter
        });
        let _waiting = Waiting { pool: self, sender, number };
        woken.await.expect("a waiter stays listed until it is served or dropped")
    }

    /// Changes a sender's account, and serves the waiters that fit afterwards.
    fn update<T>(self: &Arc<Self>, sender: &str, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.lock();
        let changed = change(&mut state);
        let served: Vec<_> = std::iter::from_fn(|| state.serve_next(self.capacity)).collect();
        if state.senders.get(sender).is_some_and(|it| it.held == 0 && it.waiters.is_empty()) {
            state.senders.remove(sender);
        }
        // A share whose waiter has just left is dropped below, which takes the lock again.
        drop(state);
        for (sender, Waiter { amount, wake }) in served {
            drop(wake.send(Share { pool: self.clone(), sender, amount }));
        }
        changed
    }
}

impl State {
    /// Whether a sender that holds nothing is waiting. Until it is served, no holder gets more, so
    /// that a large request is not starved by a stream of small ones.
    fn newcomer_waits(&self) -> bool {
        self.senders.values().any(|account| account.held == 0 && !account.waiters.is_empty())
    }

    fn serve_next(&mut self, capacity: u64) -> Option<(Arc<str>, Waiter)> {
        let (free, newcomer_waits) = (capacity - self.used, self.newcomer_waits());
        let ready = self.senders.iter_mut().filter(|(_, account)| {
            let first = account.waiters.values().next();
            first.is_some_and(|waiter| account.may_take(waiter.amount, free, newcomer_waits))
        });
        let (sender, account) =
            ready.min_by_key(|(_, account)| (account.held, account.last_turn))?;
        let (_, waiter) = account.waiters.pop_first()?;
        self.counter += 1;
        self.used += waiter.amount;
        account.held += waiter.amount;
        account.last_turn = self.counter;
        Some((sender.clone(), waiter))
    }
}

impl Account {
    fn may_take(&self, amount: u64, free: u64, newcomer_waits: bool) -> bool {
        let is_within_share =
            !newcomer_waits && self.held + amount <= three_quarters(free + self.held);
        amount <= free && (self.held == 0 || is_within_share)
    }
}

fn three_quarters(amount: u64) -> u64 {
    amount - amount / 4
}

impl Share {
    /// Adds `amount` to this share, unless the sender would have to wait for it.
    pub fn try_grow(&mut self, amount: u64) -> bool {
        let grown = self.pool.update(&self.sender, |state| {
            let (free, newcomer_waits) = (self.pool.capacity - state.used, state.newcomer_waits());
            let account = state.senders.entry(self.sender.clone()).or_default();
            let fits = account.waiters.is_empty() && account.may_take(amount, free, newcomer_waits);
            if fits {
                account.held += amount;
                state.used += amount;
            }
            fits
        });
        if grown {
            self.amount += amount;
        }
        grown
    }

    /// How much it holds.
    pub fn amount(&self) -> u64 {
        self.amount
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        if self.amount > 0 {
            self.pool.update(&self.sender, |state| {
                state.used -= self.amount;
                state.senders.entry(self.sender.clone()).or_default().held -= self.amount;
            });
        }
    }
}

/// Takes a waiter off the list when its future is dropped.
struct Waiting<'a> {
    pool: &'a Arc<FairPool>,
    sender: &'a str,
    number: u64,
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.pool.update(self.sender, |state| {
            state.senders.get_mut(self.sender)?.waiters.remove(&self.number)
        });
    }
}
