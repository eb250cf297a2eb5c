//! One small world for each test: a workspace, a home and a key of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use neuron_artifacts::{PROBE, postgres};
use neuron_host::{
    Bundle, CallResult, Caller, Clock, ErrorClass, Host, HostOptions, Locations, Role, TokenSpec,
};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

pub const NEURON: &str = env!("CARGO_BIN_EXE_neuron");

pub struct World {
    _dir: TempDir,
    root: PathBuf,
    clock: Clock,
    host: OnceLock<Host>,
    store: Option<Arc<TestStore>>,
}

/// The address of a database, which is deleted with the last world that uses it.
struct TestStore {
    url: String,
    is_on_shared_server: bool,
}

impl Drop for TestStore {
    fn drop(&mut self) {
        if self.is_on_shared_server {
            postgres::drop_database(&self.url);
        }
    }
}

impl World {
    pub fn new() -> Self {
        Self::on(Clock::system())
    }

    /// The clock governs the library's hosts, not the binary.
    pub fn on(clock: Clock) -> Self {
        let is_clustered = std::env::var("NEURON_TEST_STORE").is_ok_and(|it| it == "postgres");
        Self { clock, ..if is_clustered { Self::clustered() } else { Self::embedded() } }
    }

    /// A node on a new PostgreSQL database, whichever store the other tests use.
    pub fn clustered() -> Self {
        let store = TestStore { url: postgres::new_database(), is_on_shared_server: true };
        Self { store: Some(Arc::new(store)), ..Self::embedded() }
    }

    /// A node on the database at `url`.
    pub fn on_store(url: &str) -> Self {
        let store = TestStore { url: url.to_owned(), is_on_shared_server: false };
        Self { store: Some(Arc::new(store)), ..Self::embedded() }
    }

    /// Another machine on the same database, with a copy of the keys and a home of its own.
    pub fn another_node(&self) -> Self {
        assert!(self.store.is_some(), "only a world on PostgreSQL can have another node");
        let other =
            Self { store: self.store.clone(), clock: self.clock.clone(), ..Self::embedded() };
        self.host();
        other.copy_keys_from(self);
        other
    }

    pub fn copy_keys_from(&self, other: &Self) {
        fs::create_dir_all(self.path("config/neuron-host")).unwrap();
        for name in ["neuron", "secrets", "input", "audit"] {
            let key = format!("config/neuron-host/{name}.key");
            fs::copy(other.path(&key), self.path(&key)).unwrap();
        }
    }

    /// The address of its PostgreSQL database, if it has one.
    pub fn store_url(&self) -> Option<&str> {
        self.store.as_ref().map(|store| store.url.as_str())
    }

    /// With the embedded store, for a test that looks into its files.
    pub fn embedded() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap();
        fs::create_dir(root.join("home")).unwrap();
        Self { _dir: dir, root, clock: Clock::system(), host: OnceLock::new(), store: None }
    }

    /// `home/…` is `~/…`, and `workspace/files/…` is the green zone.
    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.join(relative)
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn read(&self, relative: &str) -> Option<String> {
        fs::read_to_string(self.path(relative)).ok()
    }

    /// On PostgreSQL it must be valid, and it leaves a `policy.saved` entry in the audit log.
    pub fn policy(&self, yaml: &str) {
        if self.store.is_none() {
            // By rename, so that no reader ever sees half of it.
            let next = self.write("workspace/next-policy.yaml", yaml);
            return fs::rename(next, self.path("workspace/policy.yaml")).unwrap();
        }
        let host = self.host.get().cloned().unwrap_or_else(|| Host::open(self.options()).unwrap());
        // On a thread of its own, since this one may be running a runtime already.
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
                runtime.unwrap().block_on(host.operator("test").save_policy(yaml, None)).unwrap();
            });
        });
        // Any other host learns of it by notification.
        std::thread::sleep(Duration::from_millis(50));
    }

    pub fn options(&self) -> HostOptions {
        let locations = Locations {
            workspace: self.path("workspace"),
            config: self.path("config/neuron-host"),
            cache: shared_cache().join("neuron-host"),
            home: self.path("home"),
        };
        let compiler = Some(vec![NEURON.into(), "__compile".into()]);
        let store = self.store_url().map(|url| url.parse().unwrap());
        HostOptions { clock: self.clock.clone(), compiler, store, ..HostOptions::new(locations) }
    }

    pub fn host(&self) -> &Host {
        self.host.get_or_init(|| Host::open(self.options()).unwrap())
    }

    pub fn operator(&self) -> Caller {
        self.host().operator("test")
    }

    /// The holder of a new token.
    pub async fn token(&self, sender: &str, role: Role) -> Caller {
        token_of(self.host(), sender, role).await
    }

    /// Installs the probe guest under `name`, with `extra` lines in its manifest.
    pub async fn probe(&self, name: &str, extra: &str) {
        self.operator().install(probe_bundle(name, extra)).await.unwrap();
    }

    /// Changes a file of an installed neuron by hand, in its directory or in the database.
    pub fn edit_installed(&self, name: &str, file: &str, edit: impl FnOnce(String) -> String) {
        let Some(url) = self.store_url() else {
            let path = format!("workspace/neurons/{name}/{file}");
            self.write(&path, edit(self.read(&path).unwrap()));
            return;
        };
        let content = format!("contents[array_position(paths, '{file}')]");
        let neuron = format!("SELECT max(id) FROM neuron_host.neurons WHERE name = '{name}'");
        let row = format!("shelf = 'current' AND neuron = ({neuron})");
        let read = format!(
            "SELECT to_json(convert_from({content}, 'UTF8')) FROM neuron_host.neuron_versions WHERE {row}"
        );
        let edited = edit(serde_json::from_str(&postgres::query(url, &read)[0][0]).unwrap());
        let edited = format!("convert_to('{}', 'UTF8')", edited.replace('\'', "''"));
        let write =
            format!("UPDATE neuron_host.neuron_versions SET {content} = {edited} WHERE {row}");
        postgres::query(url, &write);
    }

    /// Has a probe take these steps.
    pub async fn steps(&self, name: &str, steps: Value) -> CallResult {
        self.host().invoke(name, json!({ "steps": steps })).await
    }

    /// Takes the lock that a commit in another process would hold, until the file is dropped.
    pub fn hold_ledger(&self) -> fs::File {
        let lock = self.ledger_lock();
        lock.lock().unwrap();
        lock
    }

    /// Whether a commit has the turn to change files. It can still be stopped at first.
    pub fn is_ledger_locked(&self) -> bool {
        let lock = self.ledger_lock();
        let is_locked = lock.try_lock().is_err();
        // Closing is not enough: a child that another test forks meanwhile shares the descriptor.
        lock.unlock().unwrap();
        is_locked
    }

    fn ledger_lock(&self) -> fs::File {
        fs::File::open(self.write("workspace/state/file-changes/lock", "")).unwrap()
    }

    /// The binary, in this world, with `home` as its current directory.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(NEURON);
        command.args(arguments).current_dir(self.path("home"));
        command.env("HOME", self.path("home")).env("NEURON_WORKSPACE", self.path("workspace"));
        command.env("XDG_CONFIG_HOME", self.path("config")).env("XDG_CACHE_HOME", shared_cache());
        command.env("NEURON_STORE", self.store_url().unwrap_or_default());
        command.env("NEURON_DRAIN_S", "0");
        command
    }

    pub fn cli(&self, arguments: &[&str]) -> Output {
        self.command(arguments).output().unwrap()
    }

    /// The exit status and the JSON of a command given `--json`.
    pub fn json(&self, arguments: &[&str]) -> (i32, Value) {
        let output = self.command(arguments).arg("--json").output().unwrap();
        let printed = serde_json::from_slice(&output.stdout)
            .unwrap_or_else(|_| panic!("not JSON: {output:?}"));
        (output.status.code().unwrap(), printed)
    }
}

/// Compiled code and the Python interpreter take seconds to make, so all worlds share them.
fn shared_cache() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache")
}

pub async fn token_of(host: &Host, sender: &str, role: Role) -> Caller {
    let spec = TokenSpec { sender: sender.to_owned(), role, autonomy: None, elicitation: false };
    let new = host.operator("test").create_token(spec).await.unwrap();
    host.authenticate(&new.token, "test").await.unwrap().unwrap()
}

pub fn manifest(name: &str, extra: &str) -> String {
    format!(
        "name: {name}\nversion: 1.0.0\npurpose: A test neuron.\ninput_schema: {{ type: object }}\noutput_schema: {{}}\n{extra}\n"
    )
}

pub fn bundle(files: &[(&str, &[u8])]) -> Bundle {
    Bundle::from_files(files.iter().map(|(name, bytes)| ((*name).to_owned(), bytes.to_vec())))
        .unwrap()
}

pub fn probe_bundle(name: &str, extra: &str) -> Bundle {
    let birth = b"- { name: does nothing, input: {}, expect: { value: [] } }\n";
    bundle(&[
        ("manifest.yaml", manifest(name, extra).as_bytes()),
        ("body.wasm", PROBE.wasm),
        ("birth.yaml", birth),
    ])
}

/// The value of a call that must have succeeded.
#[track_caller]
pub fn value(result: CallResult) -> Value {
    result.into_value().unwrap().into_value()
}

/// The class of a call that must have failed.
#[track_caller]
pub fn class(result: &CallResult) -> ErrorClass {
    result.error.as_ref().unwrap_or_else(|| panic!("no error: {result:?}")).class
}

/// The id of the proposal that a call must have ended in.
#[track_caller]
pub fn proposal_id(result: CallResult) -> String {
    match result.proposal {
        Some(pending) => pending.proposal.id,
        None => panic!("no proposal: {result:?}"),
    }
}

pub fn signal(process: u32, signal: Signal) {
    kill_process(Pid::from_raw(process as i32).unwrap(), signal).unwrap();
}

/// Asks `look` until it finds something, and fails after half a minute.
pub async fn eventually<T>(what: &str, mut look: impl AsyncFnMut() -> Option<T>) -> T {
    let looking = async {
        loop {
            match look().await {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(10)).await,
            }
        }
    };
    tokio::time::timeout(Duration::from_secs(30), looking)
        .await
        .unwrap_or_else(|_| panic!("never happened: {what}"))
}
