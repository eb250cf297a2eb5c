//! Quotas that a call shares with the callees that run at the same time.
//!
//! A root call and its callees take turns on one task, so nothing comes between a look at what
//! remains and the charge that follows it.

use std::iter::successors;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// How much of one quota a call and its running callees use.
#[derive(Debug)]
pub(crate) struct Account {
    limit: u64,
    used: AtomicU64,
    peak: AtomicU64,
    caller: Option<Arc<Self>>,
}

impl Account {
    /// This account, and those of the calls above it.
    fn and_callers(&self) -> impl Iterator<Item = &Self> {
        successors(Some(self), |account| account.caller.as_deref())
    }
}

/// An amount that counts against an account, and against those above it, until it is dropped.
#[derive(Debug)]
pub(crate) struct Charge {
    account: Arc<Account>,
    amount: u64,
}

impl Charge {
    /// Opens a call's account, with nothing charged to it yet.
    pub(crate) fn open(limit: u64, caller: Option<&Arc<Account>>) -> Self {
        let (used, peak) = Default::default();
        let account = Arc::new(Account { limit, used, peak, caller: caller.cloned() });
        Self { account, amount: 0 }
    }

    /// Another charge to the same account, which can be dropped by itself.
    pub(crate) fn beside(&self) -> Self {
        Self { account: self.account.clone(), amount: 0 }
    }

    pub(crate) fn account(&self) -> &Arc<Account> {
        &self.account
    }

    pub(crate) fn amount(&self) -> u64 {
        self.amount
    }

    /// How much more fits in the account and in all those above it.
    pub(crate) fn remaining(&self) -> u64 {
        let left = |account: &Account| account.limit.saturating_sub(account.used.load(Relaxed));
        self.account.and_callers().map(left).min().unwrap_or(0)
    }

    /// How much more would fit if no other call were running.
    pub(crate) fn remaining_alone(&self) -> u64 {
        self.account.limit.saturating_sub(self.amount)
    }

    /// The most that the account has held, as far as its limit goes.
    pub(crate) fn peak(&self) -> u64 {
        self.account.peak.load(Relaxed).min(self.account.limit)
    }

    /// Adds `amount`, whether or not it fits.
    pub(crate) fn add(&mut self, amount: u64) {
        // A replayed amount comes from a file, and must not be able to wrap a sum.
        let amount = amount.min(self.account.limit).min(1 << 48);
        self.amount = self.amount.saturating_add(amount);
        for account in self.account.and_callers() {
            let used = account.used.fetch_add(amount, Relaxed).saturating_add(amount);
            account.peak.fetch_max(used, Relaxed);
        }
    }

    pub(crate) fn release(&mut self, amount: u64) {
        let amount = amount.min(self.amount);
        self.amount -= amount;
        for account in self.account.and_callers() {
            account.used.fetch_sub(amount, Relaxed);
        }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.release(self.amount);
    }
}
