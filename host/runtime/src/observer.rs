//! Lets an interface count calls, whichever way they came.

use std::sync::Weak;

use crate::{CallResult, Host};

/// Hears of root calls as they end. It runs on the call's thread, so it must not wait.
pub trait CallObserver: Send + Sync {
    /// `neuron` is the name as the caller gave it, which need not be an installed one.
    fn call_ended(&self, sender: &str, neuron: &str, result: &CallResult);
}

impl Host {
    /// Tells `observer` of each root call that returns a result, for as long as it lives.
    pub fn observe(&self, observer: Weak<dyn CallObserver>) {
        let mut observers = self.0.observers.write();
        observers.retain(|observer| observer.strong_count() > 0);
        observers.push(observer);
    }

    pub(crate) fn observed(&self, sender: &str, neuron: &str, result: CallResult) -> CallResult {
        for observer in self.0.observers.read().iter().filter_map(Weak::upgrade) {
            observer.call_ended(sender, neuron, &result);
        }
        result
    }
}
