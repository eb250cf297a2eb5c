//! A workspace with a clock that tests move, and calls to put to it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use jiff::tz::{self, TimeZone};
use jiff::{SignedDuration, Timestamp};
use neuron_core::{
    Actor, Clock, Digest, Effect, EffectClass, Error, ErrorClass, Json, Key, Result, Role,
};
use neuron_governance::{
    Admission, Answer, Answered, Approval, Continuation, Governance, NewToken, Pass, PolicyFile,
    Proposal, Ruling, Setup, TokenSpec,
};
use neuron_policy::{Call, Kind, MicroEuros, Need, Reached, Reversibility, ToolTraits, TrustScore};
use neuron_store::{Audit, AuditEntry, AuditFilter, SqliteStore};
use serde_json::json;
use tempfile::TempDir;
use tokio::runtime::Runtime;

/// 2027-01-15 08:00 UTC, which is 10:00 in the workspace's zone.
pub const START: Timestamp = Timestamp::constant(1_800_000_000, 0);

/// The version that the workspace's trust lookup thinks well of.
pub const TRUSTED: Digest = Digest([9; 32]);

pub struct Workspace {
    pub root: PathBuf,
    pub clock: Clock,
    _dir: Option<TempDir>,
}

impl Workspace {
    pub fn new(policy: &str) -> Self {
        let dir = TempDir::new().unwrap();
        let root = dir.path().canonicalize().unwrap();
        let workspace = Self { _dir: Some(dir), ..Self::at(root) };
        if !policy.is_empty() {
            workspace.write_policy(policy);
        }
        workspace
    }

    pub fn at(root: PathBuf) -> Self {
        Self { root, clock: Clock::manual(START), _dir: None }
    }

    pub fn write_policy(&self, text: &str) {
        fs::write(self.root.join("policy.yaml"), text).unwrap();
    }

    /// As another process would: it shares nothing with the last but the files and the time.
    pub fn open(&self) -> Governance {
        let (root, known) = (self.root.clone(), self.root.join("known"));
        let state_dir = root.join("state");
        let own = [state_dir.clone(), root.join("policy.yaml")];
        let store = Arc::new(SqliteStore::new(&state_dir, Arc::new(self.audit())));
        Governance::new(Setup {
            policy: Arc::new(PolicyFile::new(&root.join("policy.yaml"), &state_dir, store.clone())),
            unused_policy_file: None,
            store,
            home: root.join("home"),
            key: Key::new([2; 32]),
            clock: self.clock.clone(),
            time_zone: Some(TimeZone::fixed(tz::offset(2))),
            own_paths_source: known.clone(),
            own_paths: Box::new(move || {
                let others = fs::read_to_string(&known).unwrap_or_default();
                Ok(own.iter().cloned().chain(others.lines().map(PathBuf::from)).collect())
            }),
            resolve: Box::new(move |spelling| Ok(resolve(&root, spelling))),
            trust: Box::new(|_, digest| {
                let value = if digest == TRUSTED { 0.95 } else { 0.2 };
                Ok(vec![TrustScore {
                    digest,
                    effect_class: EffectClass::FsRead,
                    value,
                    samples: 50,
                    last_outcome_at: jiff::Timestamp::UNIX_EPOCH,
                }])
            }),
        })
    }

    pub fn state(&self, file: &str) -> PathBuf {
        self.root.join("state").join(file)
    }

    pub fn advance(&self, seconds: i64) {
        self.clock.advance(SignedDuration::from_secs(seconds));
    }

    pub fn audit(&self) -> Audit {
        Audit::new(self.root.join("state/audit.sqlite"), Key::new([1; 32]))
    }

    /// Oldest first.
    pub fn audited(&self, event: &str) -> Vec<AuditEntry> {
        let filter =
            AuditFilter { event: Some(event.into()), limit: 10_000, ..AuditFilter::default() };
        self.audit().entries(&filter).unwrap().into_iter().rev().collect()
    }

    /// Whether any byte of the state spells `text`. It looks at a copy, since closing a live
    /// database file would drop this process's locks on it.
    pub fn state_holds(&self, text: &str) -> bool {
        let copy = TempDir::new().unwrap();
        let mut cp = std::process::Command::new("cp");
        assert!(
            cp.arg("-R").arg(self.root.join("state")).arg(copy.path()).status().unwrap().success()
        );
        let files = fs::read_dir(copy.path().join("state")).unwrap();
        files
            .map(|file| fs::read(file.unwrap().path()).unwrap())
            .any(|bytes| String::from_utf8_lossy(&bytes).contains(text))
    }

    /// A neuron that reads `~/logs`, which the default policy asks about.
    pub fn reader(&self) -> Neuron {
        Neuron::new("reader").needing(Effect::FsRead(self.root.join("home/logs")))
    }
}

fn resolve(root: &Path, spelling: &str) -> PathBuf {
    let path: PathBuf = match spelling.strip_prefix('~') {
        Some(rest) => root.join("home").join(rest.trim_start_matches('/')),
        None => root.join("files").join(spelling),
    };
    path.canonicalize().unwrap_or_else(|_| path.components().collect())
}

#[derive(Clone)]
pub struct Neuron {
    pub name: &'static str,
    pub digest: Digest,
    pub tool: Option<ToolTraits>,
    pub needs: Vec<Need>,
    pub input: Json,
}

impl Neuron {
    pub fn new(name: &'static str) -> Self {
        Self {
            name,
            digest: Digest([1; 32]),
            tool: None,
            needs: Vec::new(),
            input: json!({ "n": 1 }).into(),
        }
    }

    /// A registered tool that costs this much a use.
    pub fn paid(cost: f64) -> Self {
        let tool =
            ToolTraits { class: None, reversibility: Reversibility::Reversible, cost: eur(cost) };
        Self { tool: Some(tool), ..Self::new("summarizer") }
    }

    pub fn needing(mut self, effect: Effect) -> Self {
        self.needs.push(Need::fixed(effect));
        self
    }

    pub fn reached(&self) -> Reached<'_> {
        let kind = self.tool.as_ref().map_or(Kind::Neuron(self.digest), Kind::Tool);
        Reached { name: self.name, kind, needs: &self.needs }
    }

    pub fn call<'a>(&'a self, sender: &'a str) -> Call<'a> {
        self.call_in(sender, "trace")
    }

    pub fn call_in<'a>(&'a self, sender: &'a str, trace: &'a str) -> Call<'a> {
        Call { trace: Some(trace), ..Call::new(sender, self.reached(), &self.input) }
    }
}

pub fn eur(amount: f64) -> MicroEuros {
    MicroEuros::from_eur(amount).unwrap()
}

pub trait Wait: Future + Send + Sized {
    /// Runs it to its end. The bound checks that every method of governance gives a `Send` future.
    fn wait(self) -> Self::Output {
        static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
        RUNTIME.block_on(self)
    }
}

impl<F: Future + Send> Wait for F {}

pub fn operator() -> Actor {
    Actor::operator("cli")
}

pub fn approver(sender: &str) -> Actor {
    Actor {
        name: sender.into(),
        role: Role::Approver,
        channel: "http".into(),
        token: Some("t1".into()),
    }
}

pub fn hourly(limit: u32) -> Admission<'static> {
    Admission { hourly_limit: Some(limit), ..Admission::default() }
}

pub fn approved(approval: Approval) -> Admission<'static> {
    Admission { approval: Some(approval), ..Admission::default() }
}

pub fn agent_token(governance: &Governance, sender: &str) -> NewToken {
    let spec =
        TokenSpec { sender: sender.into(), role: Role::Agent, autonomy: None, elicitation: false };
    governance.create_token(spec, &operator()).wait().unwrap()
}

pub fn decide(governance: &Governance, call: &Call<'_>) -> Ruling {
    governance.admit(call, Admission::default()).wait().unwrap()
}

pub fn is_allowed(ruling: Result<Ruling>) -> bool {
    matches!(ruling, Ok(Ruling::Allowed(_)))
}

#[track_caller]
pub fn allowed(ruling: Ruling) -> Pass {
    let Ruling::Allowed(pass) = ruling else { panic!("not allowed: {ruling:?}") };
    pass
}

#[track_caller]
pub fn denied(ruling: Ruling) -> Error {
    let Ruling::Denied(error) = ruling else { panic!("not denied: {ruling:?}") };
    error
}

pub fn asks(governance: &Governance, call: &Call<'_>) -> bool {
    matches!(decide(governance, call), Ruling::Ask(_))
}

#[track_caller]
pub fn class_of<T: std::fmt::Debug>(result: Result<T>) -> ErrorClass {
    result.unwrap_err().class
}

#[track_caller]
pub fn propose(governance: &Governance, call: &Call<'_>) -> Proposal {
    propose_with(governance, call, Continuation::default()).unwrap()
}

#[track_caller]
pub fn propose_with(
    governance: &Governance,
    call: &Call<'_>,
    continuation: Continuation,
) -> Result<Proposal> {
    let ruling = decide(governance, call);
    let Ruling::Ask(ask) = ruling else { panic!("not an ask: {ruling:?}") };
    governance.propose(call, &ask, continuation).wait()
}

#[track_caller]
pub fn approve(governance: &Governance, proposal: &Proposal, answer: Answer) -> Approval {
    match governance.answer(&proposal.id, &proposal.sender, answer, &operator()).wait().unwrap() {
        Answered::Approved(approval) => approval,
        Answered::Refused(_) => panic!("{answer:?} refused"),
    }
}
