//! A workspace in a temporary directory, on a clock that the test moves.
//!
//! The `postgres` suite includes this file too, beside a `store` of its own.

use std::sync::LazyLock;
use std::time::Duration;

use jiff::SignedDuration;
use neuron_core::{Actor, Bundle, Clock, ErrorClass, Outcome};
use neuron_insight::Insight;
use neuron_registry::journal::{InvocationId, Record};
use neuron_registry::{Locations, Registry, State};
use neuron_store::{AuditEntry, AuditFilter};
use tempfile::TempDir;

use super::store::Store;

pub const OWNER: &str = "owner";
pub static OPERATOR: LazyLock<Actor> = LazyLock::new(|| Actor::operator("test"));

pub struct Site {
    pub dir: TempDir,
    pub clock: Clock,
    pub registry: Registry,
    pub store: Store,
}

impl Site {
    pub fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let clock = Clock::manual("2030-01-01T00:00:00Z".parse().unwrap());
        let store = Store::new();
        let registry = store.open(Locations::under(&dir), &clock);
        Self { dir, clock, registry, store }
    }

    /// A site with version 1 of each of these neurons.
    pub fn with(names: &[&str]) -> Self {
        let site = Self::new();
        for name in names {
            site.install(&bundle(name, 1));
        }
        site
    }

    /// What another process on this workspace would have.
    pub fn another_host(&self) -> Registry {
        self.store.open(Locations::under(&self.dir), &self.clock)
    }

    pub fn install(&self, bundle: &Bundle) {
        self.registry.install(bundle, &OPERATOR).unwrap();
    }

    pub fn insight(&self) -> Insight<'_> {
        Insight::new(&self.registry)
    }

    /// Does what the runtime does around a call.
    pub fn call_with(&self, name: &str, fill: impl FnOnce(&mut Record)) -> InvocationId {
        let neuron = self.registry.get(name).unwrap();
        let mut record = neuron.record(InvocationId::new(self.clock.now()), "trace", OWNER);
        record.usage.fuel = 100;
        fill(&mut record);
        neuron.journal().record_blocking(&record).unwrap();
        self.registry.note_call(&neuron, record.outcome).unwrap();
        record.id
    }

    pub fn call(&self, name: &str) -> InvocationId {
        self.call_with(name, |_| {})
    }

    pub fn fail(&self, name: &str) {
        self.call_with(name, |record| fail(record, ErrorClass::Trap));
    }

    pub fn set(&self, name: &str, state: State) {
        assert_eq!(
            self.registry.set_state(name, state, "because", &OPERATOR).unwrap().state,
            state
        );
    }

    pub fn state(&self, name: &str) -> State {
        self.registry.status(name).unwrap().state
    }

    pub fn refusal(&self, name: &str) -> ErrorClass {
        self.registry.get(name).unwrap_err().class
    }

    pub fn pass_days(&self, days: i64) {
        self.clock.advance(SignedDuration::from_hours(24 * days));
    }

    /// The audit entries of one kind, oldest first.
    pub fn audited(&self, event: &str) -> Vec<AuditEntry> {
        let filter = AuditFilter { event: Some(event.to_owned()), ..AuditFilter::default() };
        let mut entries = self.audit_entries(&filter);
        entries.reverse();
        entries
    }
}

/// Long enough for file times to vouch for what was read.
pub fn settle() {
    std::thread::sleep(Duration::from_millis(30));
}

pub fn fail(record: &mut Record, class: ErrorClass) {
    record.outcome = class.outcome();
    record.error_class = Some(class);
    assert_ne!(record.outcome, Outcome::Success);
}

pub fn body(version: u32) -> String {
    format!("async def run(ctx):\n    return {version}\n")
}

pub fn bundle(name: &str, version: u32) -> Bundle {
    described(name, version, "purpose: a test")
}

/// Odd and even versions have different files, so that a mix of two would show.
pub fn described(name: &str, version: u32, fields: &str) -> Bundle {
    let manifest = format!(
        "name: {name}\nversion: {version}.0.0\ninput_schema: {{ type: object }}\noutput_schema: {{ type: object }}\n{fields}\n"
    );
    let extra = if version % 2 == 1 { "fixtures/deep/odd.txt" } else { "test_birth.py" };
    let files = [("manifest.yaml", manifest), ("body.py", body(version)), (extra, "x".to_owned())];
    Bundle::from_files(files.map(|(name, text)| (name.to_owned(), text.into_bytes()))).unwrap()
}

pub fn version(registry: &Registry, name: &str) -> u64 {
    registry.get(name).unwrap().manifest().version.major
}
