//! An existing WASI program, run as a neuron: its command line goes in, and its output comes out.

use std::borrow::Cow;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use neuron_core::{CommandLine, Error, ErrorClass, Json, Manifest, ProgramSpec, StdoutFormat};
use serde_json::json;
use wasmtime::Store;

use crate::Level;
use crate::bindings::http::Host as _;
use crate::bindings::types::{Failure, FailureKind};
use crate::engine::{Code, Key};
use crate::state::State;
use crate::wasi::filesystem::PathGuesser;

/// How much of the end of standard error a failure quotes.
const QUOTED_BYTES: usize = 2 << 10;
const NOT_TEXT: &str = "output that is not UTF-8 was replaced; `stdout: base64` keeps every byte";

pub(crate) struct Command {
    pub(crate) code: std::sync::Arc<Code>,
    /// Covers the manifest's `program` too, since the same code with another one makes another
    /// call.
    pub(crate) identity: Key,
    pub(crate) manifest: Manifest,
    pub(crate) spec: ProgramSpec,
}

/// What a running program was started with.
pub(crate) struct Started {
    pub(crate) line: CommandLine,
    pub(crate) paths: PathGuesser,
    stdin_position: usize,
}

impl Command {
    pub(crate) async fn run(
        &self,
        store: &mut Store<State>,
        input: &str,
    ) -> wasmtime::Result<Result<String, Failure>> {
        let state = store.data_mut();
        let environment = state.environment();
        let input = Json::parse(input)?;
        let mut line = self.spec.command_line(&self.manifest, &input, &environment.home)?;
        for (variable, secret) in &self.spec.secrets {
            match state.secret(secret.clone()).await? {
                Ok(placeholder) => line.variables.push((variable.clone(), placeholder)),
                Err(refused) => return Ok(Err(failure(String::new(), Some(refused.id)))),
            }
        }
        let paths = PathGuesser::new(environment.cwd, &environment.home, &line)?;
        state.started = Some(Box::new(Started { line, paths, stdin_position: 0 }));

        let running = async {
            let instance = self.code.command(store).await?;
            instance.wasi_cli_run().call_run(&mut *store).await
        };
        let ended = running.await;
        let state = store.data_mut();
        let status = match ended {
            Ok(returned) => u8::from(returned.is_err()),
            Err(cause) => state.exit_status.ok_or(cause)?,
        };
        if self.spec.success.contains(&status) {
            return Ok(Ok(self.result(state, status)?));
        }
        let stderr = state.output.last_printed(Level::Stderr, QUOTED_BYTES);
        let message = format!("the program exited with status {status}\n{stderr}");
        Ok(Err(failure(message.trim_end().to_owned(), state.errors.latest_refusal())))
    }

    /// The output quota has counted these bytes already, as they were printed.
    fn result(&self, state: &mut State, status: u8) -> neuron_core::Result<String> {
        let stdout = state.output.take_printed(Level::Stdout);
        let stdout = match self.spec.stdout {
            StdoutFormat::Text => {
                let text = String::from_utf8_lossy(&stdout);
                if let Cow::Owned(_) = text {
                    state.output.log(Level::Warning, NOT_TEXT.into())?;
                }
                text.into_owned()
            }
            StdoutFormat::Base64 => STANDARD.encode(stdout),
            StdoutFormat::Json => {
                return Json::from_bytes(&stdout).map(Json::into_text).map_err(|error: Error| {
                    error.with_class(ErrorClass::OutputSchema).at("the program's output")
                });
            }
        };
        let stderr = state.output.take_printed(Level::Stderr);
        let stderr = String::from_utf8_lossy(&stderr);
        Ok(json!({ "stdout": stdout, "stderr": stderr, "exit_status": status }).to_string())
    }
}

fn failure(message: String, cause: Option<u32>) -> Failure {
    Failure { kind: FailureKind::Neuron, message, hint: None, cause }
}

impl State {
    /// The next bytes of standard input, which only a WASI program has. None are left at its end.
    pub(crate) fn read_stdin(&mut self, max: u64) -> Vec<u8> {
        let Some(started) = &mut self.started else { return Vec::new() };
        let rest = &started.line.stdin[started.stdin_position..];
        let bytes = rest[..max.min(rest.len() as u64) as usize].to_vec();
        started.stdin_position += bytes.len();
        bytes
    }
}
