//! How much one call may use.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

const KB: f64 = 1024.0;
const MB: f64 = KB * KB;
/// Keeps every conversion to bytes or an `Instant` in range.
const LARGEST: f64 = 1e9;

/// The quotas in force for a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quotas {
    /// Includes sleeps, host calls and callees.
    pub wall_time: Duration,
    /// Guest and host work for this call.
    pub cpu_time: Duration,
    /// None when only CPU time bounds it.
    pub fuel: Option<u64>,
    /// All memories and tables together.
    pub ram_bytes: u64,
    /// Result, prints and logs together.
    pub output_bytes: u64,
    /// Files and kv together.
    pub write_bytes: u64,
    /// None when only the policy's rates apply.
    pub max_invocations_per_hour: Option<u32>,
}

/// Quotas as a manifest, or a policy's ceilings, write them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(missing_docs, reason = "each is the field of `Quotas` in the unit that it names")]
pub struct QuotaSpec {
    pub wall_time_s: Option<f64>,
    pub cpu_time_s: Option<f64>,
    pub fuel: Option<u64>,
    pub ram_mb: Option<f64>,
    pub max_stdout_kb: Option<f64>,
    pub max_write_mb: Option<f64>,
    pub max_invocations_per_hour: Option<u32>,
}

impl QuotaSpec {
    /// What a manifest gets where it is silent.
    pub const DEFAULTS: Self = Self {
        wall_time_s: Some(20.0),
        cpu_time_s: Some(10.0),
        fuel: None,
        ram_mb: Some(256.0),
        max_stdout_kb: Some(512.0),
        max_write_mb: Some(256.0),
        max_invocations_per_hour: None,
    };

    /// The most that a manifest may ask for where the policy is silent.
    pub const CEILINGS: Self = Self {
        wall_time_s: Some(600.0),
        cpu_time_s: Some(600.0),
        fuel: None,
        ram_mb: Some(4096.0),
        max_stdout_kb: Some(65536.0),
        max_write_mb: Some(16384.0),
        max_invocations_per_hour: None,
    };

    /// These quotas, with those of `fallback` where they are silent.
    #[must_use]
    pub fn or(&self, fallback: &Self) -> Self {
        Self {
            wall_time_s: self.wall_time_s.or(fallback.wall_time_s),
            cpu_time_s: self.cpu_time_s.or(fallback.cpu_time_s),
            fuel: self.fuel.or(fallback.fuel),
            ram_mb: self.ram_mb.or(fallback.ram_mb),
            max_stdout_kb: self.max_stdout_kb.or(fallback.max_stdout_kb),
            max_write_mb: self.max_write_mb.or(fallback.max_write_mb),
            max_invocations_per_hour: self
                .max_invocations_per_hour
                .or(fallback.max_invocations_per_hour),
        }
    }

    /// The quotas in force, with defaults filled in.
    pub fn resolve(&self) -> Quotas {
        let full = self.or(&Self::DEFAULTS);
        let amount = |written: Option<f64>| {
            written.filter(|n| !n.is_nan()).unwrap_or_default().clamp(0.0, LARGEST)
        };
        Quotas {
            wall_time: Duration::from_secs_f64(amount(full.wall_time_s)),
            cpu_time: Duration::from_secs_f64(amount(full.cpu_time_s)),
            fuel: full.fuel,
            ram_bytes: (amount(full.ram_mb) * MB) as u64,
            output_bytes: (amount(full.max_stdout_kb) * KB) as u64,
            write_bytes: (amount(full.max_write_mb) * MB) as u64,
            max_invocations_per_hour: full.max_invocations_per_hour,
        }
    }

    /// Refuses amounts that no call could run under.
    pub fn validate(&self) -> Result<()> {
        for (name, amount) in self.written() {
            if !(amount > 0.0 || (amount == 0.0 && name == "max_write_mb")) {
                return Err(Error::manifest(format!(
                    "the quota `{name}` must be above zero, not {amount}"
                ))
                .hint("leave it out to get the default"));
            }
        }
        Ok(())
    }

    /// Refuses a quota that is written above its ceiling. `ceilings` are the policy's.
    pub fn check_ceilings(&self, ceilings: &Self) -> Result<()> {
        let ceilings = ceilings.or(&Self::CEILINGS).named();
        for ((name, amount), (_, ceiling)) in self.named().into_iter().zip(ceilings) {
            if let (Some(amount), Some(ceiling)) = (amount, ceiling)
                && amount > ceiling
            {
                return Err(Error::manifest(format!("the quota `{name}: {amount}` is above the policy's ceiling of {ceiling}"))
                    .hint(format!("lower it to {ceiling}, or have the operator raise `quota_ceilings.{name}` in policy.yaml")));
            }
        }
        Ok(())
    }

    fn written(&self) -> impl Iterator<Item = (&'static str, f64)> {
        self.named().into_iter().filter_map(|(name, amount)| Some((name, amount?)))
    }

    fn named(&self) -> [(&'static str, Option<f64>); 7] {
        [
            ("wall_time_s", self.wall_time_s),
            ("cpu_time_s", self.cpu_time_s),
            ("fuel", self.fuel.map(|fuel| fuel as f64)),
            ("ram_mb", self.ram_mb),
            ("max_stdout_kb", self.max_stdout_kb),
            ("max_write_mb", self.max_write_mb),
            ("max_invocations_per_hour", self.max_invocations_per_hour.map(f64::from)),
        ]
    }
}

impl Quotas {
    /// These quotas as a manifest would write them.
    pub fn spec(&self) -> QuotaSpec {
        QuotaSpec {
            wall_time_s: Some(self.wall_time.as_secs_f64()),
            cpu_time_s: Some(self.cpu_time.as_secs_f64()),
            fuel: self.fuel,
            ram_mb: Some(self.ram_bytes as f64 / MB),
            max_stdout_kb: Some(self.output_bytes as f64 / KB),
            max_write_mb: Some(self.write_bytes as f64 / MB),
            max_invocations_per_hour: self.max_invocations_per_hour,
        }
    }

    /// These quotas, each lowered to the policy's ceiling: a default may lie above it, and a
    /// ceiling may have come down since the neuron was installed.
    #[must_use]
    pub fn capped(&self, ceilings: &QuotaSpec) -> Self {
        fn least<T: Ord>(a: Option<T>, b: Option<T>) -> Option<T> {
            a.into_iter().chain(b).min()
        }
        let most = ceilings.or(&QuotaSpec::CEILINGS).resolve();
        Self {
            wall_time: self.wall_time.min(most.wall_time),
            cpu_time: self.cpu_time.min(most.cpu_time),
            fuel: least(self.fuel, most.fuel),
            ram_bytes: self.ram_bytes.min(most.ram_bytes),
            output_bytes: self.output_bytes.min(most.output_bytes),
            write_bytes: self.write_bytes.min(most.write_bytes),
            max_invocations_per_hour: least(
                self.max_invocations_per_hour,
                most.max_invocations_per_hour,
            ),
        }
    }
}

impl Default for Quotas {
    fn default() -> Self {
        QuotaSpec::DEFAULTS.resolve()
    }
}

/// Under the manifest's names and units.
impl Serialize for Quotas {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.spec().serialize(serializer)
    }
}
