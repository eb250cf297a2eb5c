//! The callees, requests and tools that a running neuron has used.

use std::sync::Arc;

use neuron_core::Effect;
use neuron_net::Permissions;
use neuron_policy::MicroEuros;
use neuron_registry::journal::Record;
use parking_lot::Mutex;

/// Past this many nested calls, a row counts only callees that are new to it.
const MAX_CO_ACTIVATIONS: usize = 1024;

/// What a running neuron has done so far. Its journal row shares this value, because the neuron's
/// services are dropped when the call is cancelled.
pub(crate) struct Activity {
    /// Also remembers the hosts that were contacted.
    pub permissions: Permissions,
    caller: Option<Arc<Activity>>,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    callees: Vec<String>,
    used: Vec<Effect>,
    /// The requests and tool uses of this neuron and its callees, which cannot be taken back.
    sent: Vec<String>,
    cost: MicroEuros,
    /// The declared cost of the tools that are still running. It counts as spent if the call ends
    /// before they do.
    expected_cost: MicroEuros,
}

impl Activity {
    pub fn new(permissions: Permissions, caller: Option<Arc<Self>>) -> Arc<Self> {
        Arc::new(Self { permissions, caller, seen: Mutex::default() })
    }

    pub fn called(&self, name: &str) {
        let callees = &mut self.seen.lock().callees;
        if callees.len() < MAX_CO_ACTIVATIONS || callees.iter().all(|known| known != name) {
            callees.push(name.to_owned());
        }
    }

    pub fn used(&self, effect: Effect) {
        add_once(&mut self.seen.lock().used, [effect]);
    }

    pub fn expects(&self, cost: MicroEuros) {
        let seen = &mut *self.seen.lock();
        seen.expected_cost = seen.expected_cost + cost;
    }

    /// A tool has ended, so its real `cost` takes the place of what was `expected`.
    pub fn spent(&self, cost: MicroEuros, expected: MicroEuros) {
        let seen = &mut *self.seen.lock();
        seen.cost = seen.cost + cost;
        seen.expected_cost.0 = seen.expected_cost.0.saturating_sub(expected.0);
    }

    /// The requests and tool uses made so far. The list is complete once the journal row is closed.
    pub fn sent(&self) -> Vec<String> {
        self.seen.lock().sent.clone()
    }

    /// The requests and tool uses of this neuron and its callers, while they still run.
    pub fn sent_so_far(&self) -> Vec<String> {
        let mut sent = self.caller.as_ref().map(|it| it.sent_so_far()).unwrap_or_default();
        let seen = self.seen.lock();
        let tools = seen.used.iter().filter(|effect| matches!(effect, Effect::Tool(_)));
        add_once(&mut sent, seen.sent.iter().cloned().chain(tools.map(Effect::to_string)));
        add_once(&mut sent, self.permissions.touched().iter().map(ToString::to_string));
        sent
    }

    pub fn fill(&self, record: &mut Record) {
        let seen = &mut *self.seen.lock();
        let tools = seen.used.iter().filter(|effect| matches!(effect, Effect::Tool(_)));
        add_once(&mut seen.sent, tools.map(Effect::to_string));
        for contact in self.permissions.touched() {
            let effect = if matches!(contact.method.as_str(), "GET" | "HEAD") {
                Effect::Http
            } else {
                Effect::HttpWrite
            };
            add_once(&mut seen.used, contact.host.parse().map(effect));
            add_once(&mut seen.sent, [contact.to_string()]);
        }
        seen.used.extend(self.permissions.attached().into_iter().map(Effect::Secret));
        if let Some(caller) = &self.caller {
            add_once(&mut caller.seen.lock().sent, seen.sent.iter().cloned());
        }
        record.callees = std::mem::take(&mut seen.callees);
        record.touched.append(&mut seen.used);
        let cost = seen.cost + seen.expected_cost;
        if cost > MicroEuros::ZERO {
            let total = record.annotation.cost_micro_eur.get_or_insert(0);
            *total = total.saturating_add_unsigned(cost.0);
        }
    }
}

pub(super) fn add_once<T: PartialEq>(list: &mut Vec<T>, items: impl IntoIterator<Item = T>) {
    for item in items {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}
