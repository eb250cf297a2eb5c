//! An engine, a scratch directory and stand-in services, so that a test reads in a few lines.

use std::collections::HashMap;
use std::future::{pending, ready};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use neuron_core::{Clock, Error, ErrorClass, ForbiddenPaths, Quotas};
use neuron_files::{Access, Anchors, Grant, Ledger, View};
use neuron_sandbox::*;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::server::Server;
use crate::wat_guests::wat_guest;

pub const QUOTAS: Quotas = Quotas {
    wall_time: Duration::from_secs(60),
    cpu_time: Duration::from_secs(30),
    fuel: None,
    ram_bytes: 256 << 20,
    output_bytes: 512 << 10,
    write_bytes: 256 << 20,
    max_invocations_per_hour: None,
};

pub fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub fn through_std(mut steps: Value) -> Value {
    steps.as_array_mut().unwrap().iter_mut().for_each(|step| step["std"] = true.into());
    steps
}

/// Options with a cache that all tests share, so that the probe is compiled once.
pub fn options() -> EngineOptions {
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("sandbox");
    let compiler = Some(crate::compiler::command());
    EngineOptions { compiler, max_calls: 4, cache_bytes: 64 << 20, ..EngineOptions::new(cache) }
}

/// One guest, and the settings of its next call. It may read and write in `files`.
#[derive(Clone)]
pub struct Rig {
    pub engine: Engine,
    pub program: Program,
    pub files: PathBuf,
    pub quotas: Quotas,
    pub callee_quotas: Quotas,
    pub entry: Entry<'static>,
    pub tape: Taping,
    pub process: Process,
    /// How each callee ended, deepest first.
    pub callees: Arc<Mutex<Vec<Option<ErrorClass>>>>,
    pub server: Arc<Server>,
    pub root: Arc<TempDir>,
}

pub struct Ran {
    pub result: Result<String, Error>,
    pub usage: Usage,
    pub logs: Vec<Log>,
    pub tape: Option<Tape>,
    pub staged: Vec<PathBuf>,
    /// How often the guest reached its services.
    pub served: usize,
}

impl Ran {
    #[track_caller]
    pub fn value(&self) -> Value {
        serde_json::from_str(self.result.as_ref().unwrap()).unwrap()
    }

    #[track_caller]
    pub fn error(&self, class: ErrorClass) -> &Error {
        let error = self.result.as_ref().unwrap_err();
        assert_eq!(error.class, class, "{error:#}");
        error
    }
}

impl Rig {
    pub fn of(engine: Engine, program: Program) -> Self {
        let root = tempfile::tempdir().unwrap();
        let files = root.path().canonicalize().unwrap().join("files");
        std::fs::create_dir(&files).unwrap();
        Self {
            engine,
            program,
            files,
            quotas: QUOTAS,
            callee_quotas: QUOTAS,
            entry: Entry::Run,
            tape: Taping::Off,
            process: Process::default(),
            callees: Arc::default(),
            server: Arc::default(),
            root: Arc::new(root),
        }
    }

    pub async fn load(options: EngineOptions, wasm: &[u8]) -> Self {
        let engine = Engine::new(options).unwrap();
        let program = engine.load(wasm).await.unwrap();
        Self::of(engine, program)
    }

    pub async fn wat(name: &str) -> Self {
        Self::load(options(), &wat_guest(name)).await
    }

    pub async fn probe() -> Self {
        Self::load(options(), neuron_artifacts::PROBE.wasm).await
    }

    /// Another guest on the same engine.
    pub async fn beside(&self, wasm: &[u8]) -> Self {
        Self { program: self.engine.load(wasm).await.unwrap(), ..self.clone() }
    }

    pub fn with(&self, change: impl FnOnce(&mut Quotas)) -> Self {
        let mut rig = self.clone();
        change(&mut rig.quotas);
        rig
    }

    pub fn taping(&self, tape: Taping) -> Self {
        Self { tape, ..self.clone() }
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.files.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, contents).unwrap();
    }

    pub async fn steps(&self, steps: Value) -> Ran {
        self.run(&json!({"steps": steps}).to_string()).await
    }

    /// Takes the steps through `std::fs` instead of `ctx`.
    pub async fn std_steps(&self, steps: Value) -> Ran {
        self.steps(through_std(steps)).await
    }

    pub async fn run(&self, input: &str) -> Ran {
        let mut usage = Usage::default();
        let finished = self.run_into(input, &mut usage).await;
        Ran {
            result: finished.result,
            usage,
            logs: finished.logs,
            tape: finished.tape,
            staged: finished.files.into_changes().paths(),
            served: finished.services.served,
        }
    }

    pub async fn run_into(&self, input: &str, usage: &mut Usage) -> Finished<StandIns> {
        let files = self.view();
        let (entry, tape, services) = (self.entry, self.tape.clone(), self.services());
        let allowance = Allowance::new(&self.quotas);
        let call = Call { input, entry, allowance, files, services, tape };
        self.program.run_as(&self.process, call, usage).await
    }

    fn view(&self) -> View {
        let home = self.root.path();
        let anchors = Anchors::new(home, &self.files, &self.files);
        let grants = [Access::Read, Access::Write].map(|access| Grant::new(access, &self.files));
        let ledger = Ledger::without_attachments(&home.join("state"), Clock::system());
        View::new(anchors, Arc::new(ForbiddenPaths::new(home, [], [])), grants.into(), &ledger)
    }

    fn services(&self) -> StandIns {
        let kv = HashMap::from([("seen".into(), "7".into())]);
        StandIns { rig: self.clone(), kv, served: 0 }
    }
}

/// The callees `self` and `in-order` are the same guest, but only the first may overlap with its
/// caller. `stuck` never answers.
pub struct StandIns {
    rig: Rig,
    kv: HashMap<String, String>,
    served: usize,
}

impl StandIns {
    async fn call_self(&self, callee: Callee<'_>) -> Reply<String> {
        let call = Call {
            input: callee.input,
            entry: Entry::Run,
            allowance: callee.allowance.narrow(&self.rig.callee_quotas),
            files: callee.files.nested(callee.files.grants().to_vec()),
            services: self.rig.services(),
            tape: Taping::Off,
        };
        let finished = self.rig.program.run(call, callee.usage).await;
        self.rig.callees.lock().push(finished.result.as_ref().err().map(|error| error.class));
        *callee.logs = finished.logs;
        if finished.result.is_ok() {
            callee.files.absorb(finished.files);
        }
        finished.result.map_err(|error| CtxError::new(ErrorKind::Callee, error))
    }

    fn serve<T: Send + 'static>(&mut self, value: T) -> Pending<'static, T> {
        self.served += 1;
        Box::pin(ready(Ok(value)))
    }
}

impl Services for StandIns {
    fn call<'a>(&'a mut self, callee: Callee<'a>) -> Pending<'a, String> {
        self.served += 1;
        match callee.name {
            "self" | "in-order" => Box::pin(self.call_self(callee)),
            "stuck" => Box::pin(pending()),
            name => {
                let error =
                    Error::new(ErrorClass::UndeclaredSynapse, format!("`{name}` is not declared"));
                Box::pin(ready(Err(CtxError::new(ErrorKind::Refused, error.hint("declare it")))))
            }
        }
    }

    fn fork(&self, name: &str, _: &View) -> Option<Fork> {
        let services = Box::new(self.rig.services());
        (name != "in-order").then(|| Fork { services, files: self.rig.view(), levels: 1 })
    }

    fn http(
        &mut self,
        request: HttpRequest,
        streamed: Option<StreamedBody>,
    ) -> Pending<'static, StreamedResponse> {
        self.served += 1;
        Box::pin(self.rig.server.clone().answer(request, streamed))
    }

    fn secret(&mut self, name: &str) -> Reply<String> {
        self.served += 1;
        Ok(format!("<{name}>"))
    }

    fn kv_get<'a>(&'a mut self, key: &'a str) -> Pending<'a, Option<String>> {
        self.serve(self.kv.get(key).cloned())
    }

    fn kv_set<'a>(&'a mut self, key: &'a str, json: &'a str) -> Pending<'a, ()> {
        self.kv.insert(key.into(), json.into());
        self.serve(())
    }

    fn kv_delete<'a>(&'a mut self, key: &'a str) -> Pending<'a, ()> {
        self.kv.remove(key);
        self.serve(())
    }
}
