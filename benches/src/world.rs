//! A scratch workspace on the disk that holds the build, since `/tmp` may be memory.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use neuron_artifacts::{ECHO, PROBE};
use neuron_host::{Bundle, CallResult, Caller, Host, HostOptions, Json, Locations};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::inputs::SMALL;
use crate::samples::Samples;

/// The argument that makes this program the host's compiler.
pub const COMPILE: &str = "__compile";

const POLICY: &str = include_str!("../guests/policy.yaml");
const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

pub struct World {
    pub host: Host,
    dir: TempDir,
    store: Option<String>,
}

impl World {
    pub fn new() -> Self {
        Self::with_policy("")
    }

    /// With `extra` lines in its policy.
    pub fn with_policy(extra: &str) -> Self {
        let dir = new_directory();
        let host = open(dir.path());
        fs::write(host.workspace().policy_file(), [POLICY, extra].concat()).unwrap();
        Self { host, dir, store: None }
    }

    /// A node on the database at `url`: its first, or one that has the keys of `first`.
    pub async fn on_store(url: &str, first: Option<&Self>) -> Self {
        let dir = new_directory();
        if let Some(first) = first {
            std::os::unix::fs::symlink(first.root().join("config"), dir.path().join("config"))
                .unwrap();
        }
        let options = HostOptions { store: Some(url.parse().unwrap()), ..options(dir.path()) };
        let node = Self { host: Host::open(options).unwrap(), dir, store: Some(url.to_owned()) };
        node.operator().save_policy(POLICY, None).await.unwrap();
        node
    }

    pub fn operator(&self) -> Caller {
        self.host.operator("benchmark")
    }

    pub fn root(&self) -> &Path {
        self.dir.path()
    }

    /// A path in the green zone.
    pub fn file(&self, name: &str) -> PathBuf {
        self.host.workspace().files().join(name)
    }

    /// Installs without birth tests, which a guest with a deadline of milliseconds could fail.
    pub fn add(&self, bundle: &Bundle) {
        self.host.registry().install(bundle, self.operator().actor()).unwrap();
    }

    /// Installs a component, with `extra` lines in its manifest.
    pub fn add_wasm(&self, name: &str, wasm: &[u8], extra: &str) {
        self.add(&bundle(name, extra, &[("body.wasm", wasm)]));
    }

    /// Installs one source file, such as `body.py`, with `extra` lines in its manifest.
    pub fn add_source(&self, name: &str, file: &str, source: &str, extra: &str) {
        self.add(&bundle(name, extra, &[(file, source.as_bytes())]));
    }

    /// Installs the WASI program that never ends, with these arguments.
    pub fn add_program(&self, name: &str, arguments: &str, extra: &str) {
        let module = wat::parse_str(include_str!("../guests/program.wat")).unwrap();
        self.add_wasm(name, &module, &format!("program: {{ args: [{arguments}] }}\n{extra}"));
    }

    pub fn add_probe(&self, name: &str, extra: &str) {
        self.add_wasm(name, PROBE.wasm, extra);
    }

    /// Installs echo under any name, and loads it.
    pub async fn add_echo(&self, name: &str) {
        let manifest = fs::read_to_string(ECHO.dir().join("manifest.yaml")).unwrap();
        let manifest = manifest.replace("name: echo", &format!("name: {name}"));
        let files = [("manifest.yaml", manifest.as_bytes()), ("body.wasm", ECHO.wasm)];
        self.add(&bundle_of(files));
        echo(&self.host, name).await;
    }

    /// Has the probe take one step, and returns that step's value.
    pub async fn step(&self, step: &Value) -> Value {
        value(self.host.invoke("probe", steps(step)).await)[0].take()
    }

    /// This program as the `neuron` command, in this world.
    pub fn command(&self) -> Command {
        let mut command = Command::new(env::current_exe().unwrap());
        command.env("HOME", self.root().join("home"));
        command.env("NEURON_WORKSPACE", self.host.workspace().root());
        command.env("XDG_CONFIG_HOME", self.root().join("config"));
        command.env("XDG_CACHE_HOME", cache().parent().unwrap());
        command.env("NEURON_STORE", self.store.as_deref().unwrap_or_default());
        command
    }
}

fn new_directory() -> TempDir {
    fs::create_dir_all(SCRATCH).unwrap();
    let dir = tempfile::tempdir_in(SCRATCH).unwrap();
    fs::create_dir(dir.path().join("home")).unwrap();
    dir
}

/// A host with the default settings, in a world's directory.
pub fn open(root: &Path) -> Host {
    Host::open(options(root)).unwrap()
}

fn options(root: &Path) -> HostOptions {
    let config = root.join("config/neuron-host");
    let locations = Locations { config, cache: cache(), ..Locations::under(root) };
    let mut options = HostOptions { compiler: Some(compiler()), ..HostOptions::new(locations) };
    options.progress = std::sync::Arc::new(|step| eprintln!("{step}"));
    options
}

/// Shared by all worlds and runs: every figure is for a warm cache.
pub fn cache() -> PathBuf {
    Path::new(SCRATCH).join("cache/neuron-host")
}

pub fn compiler() -> Vec<OsString> {
    vec![env::current_exe().unwrap().into(), COMPILE.into()]
}

/// These files, and a manifest with `extra` lines.
pub fn bundle(name: &str, extra: &str, files: &[(&str, &[u8])]) -> Bundle {
    let manifest = format!(
        "name: {name}\nversion: 1.0.0\npurpose: A benchmark.\n\
         input_schema: {{ type: object }}\noutput_schema: {{}}\n{extra}\n"
    );
    bundle_of(files.iter().copied().chain([("manifest.yaml", manifest.as_bytes())]))
}

pub fn bundle_of<'a>(files: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Bundle {
    let files = files.into_iter().map(|(name, bytes)| (name.to_owned(), bytes.to_vec()));
    Bundle::from_files(files).unwrap()
}

/// The probe's input for one step.
pub fn steps(step: &Value) -> Value {
    json!({ "steps": [step] })
}

/// The value of a call that must have succeeded.
#[track_caller]
pub fn value(result: CallResult) -> Value {
    result.into_value().unwrap().into_value()
}

/// One whole call of a neuron that returns its input, from text to checked text.
pub async fn echo(host: &Host, name: &str) {
    let result = host.invoke(name, Json::parse(SMALL).unwrap()).await;
    assert_eq!(result.into_value().unwrap().text(), SMALL);
}

pub async fn sample_echo(host: &Host, name: &str, calls: usize, samples: &mut Samples) {
    for _ in 0..calls {
        samples.time(echo(host, name)).await;
    }
}
