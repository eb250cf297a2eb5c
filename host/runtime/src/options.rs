//! How a host is set up, and how one call is made.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use neuron_core::{Clock, Context, Error, Key, Result, text};
use neuron_policy::{Autonomy, MicroEuros, Provenance};
use neuron_registry::journal::Annotation;
use neuron_workspace::Locations;
use serde::{Deserialize, Serialize};

use crate::StoreAddress;

/// Who calls when nobody is named: the operator.
pub const DEFAULT_SENDER: &str = neuron_core::OPERATOR;

const MAX_LABEL_BYTES: usize = 256;
/// As long as the default policy lets one call take.
const MAX_BIRTH_TIME: Duration = Duration::from_secs(600);

/// How to open a [`Host`](crate::Host).
#[derive(Clone)]
pub struct HostOptions {
    /// The workspace, and the directories for keys and compiled code.
    pub locations: Locations,
    /// The PostgreSQL database that holds the shared state, in place of the workspace's own files.
    pub store: Option<StoreAddress>,
    /// The time for journals, expiry and decay. With a `store`, the database's replaces the system's.
    pub clock: Clock,
    /// A command that runs [`compile_main`](crate::compile_main), such as `neuron __compile`.
    /// Without one, compilation runs in this process and cannot be stopped.
    pub compiler: Option<Vec<OsString>>,
    /// How many root calls run at once. One sender gets three quarters of what the others leave.
    pub max_calls: u32,
    /// How many more wait before the host answers `overloaded`.
    pub max_queued: u32,
    /// The bytes that the `ram_mb` of all running calls may add up to. By default it is half of
    /// the machine's memory, or of its cgroup's limit.
    pub max_guest_memory: Option<u64>,
    /// How long a neuron's birth tests may take together, unless one call of it may take longer.
    pub max_birth_time: Duration,
    /// Whether every root call is recorded, as with [`CallOptions::record`].
    pub record_calls: bool,
    /// A directory that holds the CPython component ready-made.
    pub shipped_python: Option<PathBuf>,
    /// Told about steps that take seconds.
    pub progress: Arc<dyn Fn(&str) + Send + Sync>,
    /// Told how many bytes of a step's download have come, and of how many.
    pub download_progress: Arc<dyn Fn(u64, Option<u64>) + Send + Sync>,
    /// The variables that lead to uv's and pip's settings. By default they are this process's.
    pub index_settings: crate::IndexSettings,
}

impl HostOptions {
    /// The defaults, in these places.
    pub fn new(locations: Locations) -> Self {
        Self {
            locations,
            store: None,
            clock: Clock::system(),
            compiler: None,
            max_calls: 64,
            max_queued: 4096,
            max_guest_memory: None,
            max_birth_time: MAX_BIRTH_TIME,
            record_calls: false,
            shipped_python: None,
            progress: Arc::new(|step| tracing::info!("{step}")),
            download_progress: Arc::new(|_, _| {}),
            index_settings: crate::IndexSettings::Process,
        }
    }

    /// The defaults for this user: `workspace`, else `NEURON_WORKSPACE`, else the data directory.
    /// The store is the one that `NEURON_STORE` names, if any.
    pub fn from_env(workspace: Option<PathBuf>) -> Result<Self> {
        Ok(Self { store: Self::choose_store(None)?, ..Self::new(Locations::from_env(workspace)?) })
    }

    /// The store at `address`, else the one that `NEURON_STORE` names, else none.
    pub fn choose_store(address: Option<&str>) -> Result<Option<StoreAddress>> {
        let named = std::env::var_os("NEURON_STORE").filter(|address| !address.is_empty());
        let named = named.as_ref().map(|address| address.to_string_lossy());
        address.or(named.as_deref()).map(str::parse).transpose()
    }
}

/// How a call is made.
///
/// Only the operator chooses `sender`, `autonomy` and `cwd`: any other caller has its own. Only the
/// operator may give `allow`, `record` or a trusted `provenance`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct CallOptions {
    /// Who is calling, as authenticated.
    pub sender: String,
    /// Who the request says is calling. If that is someone else, the call is denied.
    pub claimed_sender: Option<String>,
    /// Groups calls; the host makes one if it is absent.
    pub trace: Option<String>,
    /// Overrides the policy's level for this sender.
    pub autonomy: Option<Autonomy>,
    /// Where the text that led to this call came from, for rules that ask.
    pub provenance: Provenance,
    /// The operator's yes to these capabilities or effect classes. It lifts an ask, never a deny.
    pub allow: Vec<String>,
    /// Where relative paths start; the current directory if absent.
    pub cwd: Option<PathBuf>,
    /// Shows the staged change and commits nothing. The diff can hold what only an approver may read.
    pub dry_run: bool,
    /// Keeps the input and every reply, for [`Host::replay`](crate::Host::replay).
    pub record: bool,
    /// Whether a model wrote the input. If so, values that do not fit the schema are converted.
    #[serde(skip)]
    pub from_model: bool,
    /// Keeps the run of a script that succeeds for a day, for [`Caller::save`](crate::Caller::save).
    pub savable: bool,
    /// Whether a registered tool makes this call. Such a call skips the queue, where it could wait
    /// for its own caller.
    #[serde(skip)]
    pub from_tool: bool,
    /// For an install: the input of the neuron's first call, as JSON. The approval of the install
    /// then covers the paths and hosts that this input names too.
    pub first_input: Option<String>,
    /// What the journal should know about the call.
    pub notes: Notes,
}

impl Default for CallOptions {
    fn default() -> Self {
        Self::sent_by(DEFAULT_SENDER)
    }
}

impl CallOptions {
    /// The defaults, for this sender.
    pub fn sent_by(sender: impl Into<String>) -> Self {
        Self {
            sender: sender.into(),
            claimed_sender: None,
            trace: None,
            autonomy: None,
            provenance: Provenance::Untrusted,
            allow: Vec::new(),
            cwd: None,
            dry_run: false,
            record: false,
            from_model: false,
            savable: false,
            from_tool: false,
            first_input: None,
            notes: Notes::default(),
        }
    }

    /// Refuses a sender or a trace that no call could have.
    pub fn check(&self) -> Result<()> {
        check_label("sender", &self.sender)?;
        self.trace.as_deref().map_or(Ok(()), |trace| check_label("trace", trace))
    }

    pub(crate) fn absolute_cwd(&self) -> Result<PathBuf> {
        std::path::absolute(self.cwd.as_deref().unwrap_or(".".as_ref()))
            .host_context(|| "cannot tell the current directory")
    }
}

pub(crate) fn check_label(what: &str, label: &str) -> Result<()> {
    if label.is_empty() || label.len() > MAX_LABEL_BYTES || label.contains(char::is_control) {
        return Err(Error::usage(format!(
            "`{}` is not a valid {what}",
            text::visible(&text::excerpt(label, 64))
        ))
        .hint(format!("use 1 to {MAX_LABEL_BYTES} bytes, with no control characters")));
    }
    Ok(())
}

/// What only the caller knows about a call, given with it or later.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Notes {
    /// What the call is for. The journal keeps a keyed hash of it.
    pub goal: Option<String>,
    /// The distance from the goal before the call.
    pub gap_pre: Option<f64>,
    /// The distance after it.
    pub gap_post: Option<f64>,
    /// What the call cost the caller. It counts against the budget.
    pub cost_eur: Option<f64>,
}

impl Notes {
    pub(crate) fn cost(&self) -> Result<Option<MicroEuros>> {
        self.cost_eur.map(MicroEuros::from_eur).transpose()
    }

    pub(crate) fn annotation(&self, key: &Key) -> Result<Annotation> {
        let annotation = Annotation {
            goal_hash: self.goal.as_ref().map(|goal| key.mac("goal", goal.as_bytes())),
            gap_pre: self.gap_pre,
            gap_post: self.gap_post,
            cost_micro_eur: self.cost()?.map(|cost| cost.0 as i64),
        };
        annotation.check().map(|()| annotation)
    }
}
