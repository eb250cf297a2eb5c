//! Scripts with `keep`: steps that run one after another in one interpreter.
//!
//! A step is an ordinary call of a script. It has its own decision, quotas, view of the files,
//! commit and journal row, and takes from the step before it nothing but the guest's memory.

mod sessions;

use std::fmt::Write;
use std::sync::Arc;

use neuron_core::{Bundle, Error, ErrorClass, Result, Script, Sources, Wheel, text};
use neuron_sandbox::KeptInterpreter;
use tokio::sync::OwnedMutexGuard;

pub(crate) use self::sessions::{KeptSessions, Owner};
use self::sessions::{Turn, Variables};
use crate::request::Request;
use crate::{CallResult, ProposalKind};

/// The file of a step that holds the code of the steps before it, as comments.
///
/// That code can redefine anything that the step calls. Being in the step's bundle, it is shown to
/// an approver and covered by the digest, so no grant for the step's text alone applies.
pub(crate) const EARLIER_STEPS: &str = "_earlier_steps.py";
/// The most code that a session's earlier steps may have together.
const MAX_HISTORY_BYTES: usize = 2 << 20;

const RESTART_HINT: &str =
    "write what you need to files, then send the step with `restart`, which forgets the variables";

/// One step's hold on its session's variables. Dropping it hands them on to the next step.
pub(crate) struct KeptStep {
    sessions: Arc<KeptSessions>,
    owner: Owner,
    /// Taken only by `drop`.
    variables: Option<Variables>,
    /// This step's part of the history.
    source: String,
    /// Why the variables of the earlier steps were gone when this one began.
    earlier_loss: Option<&'static str>,
    has_started: bool,
    turn: Arc<Turn>,
    _lock: OwnedMutexGuard<()>,
}

/// Announces that a step waits for a person. A later step then fails at once, instead of silently
/// waiting for that person too.
pub(crate) struct WaitNotice(Arc<Turn>);

impl KeptStep {
    /// Waits until the session's step before it has ended, and makes `script` the next.
    pub async fn begin(request: &Request, owner: Owner, script: &mut Script) -> Result<Self> {
        if request.options.dry_run {
            return Err(Error::usage("a dry run cannot keep variables, since they would change")
                .hint("leave out `keep` or `dry_run`"));
        }
        let sessions = request.host.0.kept.clone();
        let turn = sessions.turn(&owner);
        let lock = wait_for(&turn, request.options.from_tool).await?;
        let (variables, earlier_loss) = match sessions.take(&owner) {
            _ if script.restart => (None, None),
            Ok(variables) => (Some(variables), None),
            Err(loss) => (None, loss),
        };
        let variables = variables.unwrap_or_default();
        // Each step has a name of its own, so that a traceback can show an earlier step's lines.
        let extension = script.language.extensions[0];
        script.file_name.get_or_insert_with(|| format!("step{}.{extension}", variables.steps + 1));
        script.modules.remove(EARLIER_STEPS);
        let source = as_comments(variables.steps + 1, script);
        let is_too_long = variables.history.len() > MAX_HISTORY_BYTES;
        if variables.steps > 0 {
            script.modules.insert(EARLIER_STEPS.to_owned(), variables.history.clone().into_bytes());
        }
        let (variables, has_started) = (Some(variables), false);
        let step = Self {
            sessions,
            owner,
            variables,
            source,
            earlier_loss,
            has_started,
            turn,
            _lock: lock,
        };
        if is_too_long {
            let limit = MAX_HISTORY_BYTES >> 20;
            let message = format!("this session's steps have more than {limit} MiB of code in all");
            return Err(Error::usage(message).hint(RESTART_HINT));
        }
        Ok(step)
    }

    pub fn wait_notice(&self) -> WaitNotice {
        WaitNotice(self.turn.clone())
    }

    /// The session's interpreter, which has no instance before the first step.
    pub fn interpreter(&self) -> KeptInterpreter {
        self.variables.as_ref().map(|it| it.interpreter.clone()).unwrap_or_default()
    }

    /// Where the private data came from that the variables may hold.
    pub fn sources(&self) -> Sources {
        self.variables.as_ref().map(|it| it.sources.clone()).unwrap_or_default()
    }

    /// Notes the private data that this step can see, and so may leave in the variables.
    pub fn mark(&mut self, sources: &Sources) {
        if let Some(variables) = &mut self.variables {
            variables.sources.extend(sources.iter().cloned());
        }
    }

    /// Whether earlier steps have left variables.
    pub fn is_continuation(&self) -> bool {
        self.variables.as_ref().is_some_and(|variables| variables.steps > 0)
    }

    /// The interpreter to run in, unless what it holds does not suit the step.
    pub fn start(&mut self, script: &Bundle, ram_bytes: u64) -> Result<KeptInterpreter> {
        let interpreter = self.interpreter();
        if interpreter.memory_bytes() > ram_bytes {
            let held = interpreter.memory_bytes().div_ceil(1 << 20);
            let message =
                format!("the kept variables take {held} MiB, more than this step's `ram_mb`");
            return Err(Error::new(ErrorClass::Memory, message)
                .hint(format!("give this step the same `ram_mb` as before, or {RESTART_HINT}")));
        }
        if let (Some(variables), Some(lock)) = (&mut self.variables, script.lock()?) {
            variables.add_packages(lock.wheels)?;
        }
        self.has_started = true;
        Ok(interpreter)
    }

    /// Tells the step's result of any variables that were lost, before the step or by it.
    pub fn report(&self, result: &mut CallResult) {
        if let Some(reason) = self.earlier_loss.filter(|_| self.has_started) {
            let loss = format!("the variables of earlier steps were lost, because {reason}");
            result.warnings.push(format!("{loss}; this step began with none"));
            add_hint(result, &format!("{loss}: define them again"));
        } else if !self.is_continuation() && is_name_error(result) {
            add_hint(
                result,
                "this is the first step with `keep` that the host has of this session",
            );
        }
        if self.has_started && !self.interpreter().is_alive() {
            result
                .warnings
                .push("this step ended its interpreter, so all kept variables are lost".into());
        }
    }
}

impl Variables {
    /// Two versions of one package would be imported as a mixture of both.
    fn add_packages(&mut self, mut wheels: Vec<Wheel>) -> Result<()> {
        wheels.retain(|wheel| !self.wheels.contains(wheel));
        let is_replaced = |kept: &&Wheel| wheels.iter().any(|wheel| wheel.name == kept.name);
        if let Some(Wheel { name, version, .. }) = self.wheels.iter().find(is_replaced) {
            let message =
                format!("this session has `{name}` {version}, and the step needs another version");
            return Err(Error::new(ErrorClass::Conflict, message)
                .hint(format!("declare `{name}=={version}`, or {RESTART_HINT}")));
        }
        self.wheels.extend(wheels);
        Ok(())
    }
}

impl Drop for KeptStep {
    fn drop(&mut self) {
        let Some(mut variables) = self.variables.take() else { return };
        self.turn.awaited_proposal.send_replace(None);
        if self.has_started {
            variables.steps += 1;
            variables.history.push_str(&self.source);
        }
        let loss = match self.has_started {
            true => Some("a step crashed, ran out of a quota or was cancelled"),
            false => self.earlier_loss,
        };
        if variables.interpreter.is_alive() {
            self.sessions.put(self.owner.clone(), variables);
        } else if let Some(reason) = loss {
            self.sessions.note_loss(self.owner.clone(), reason);
        }
    }
}

impl KeptSessions {
    /// Adds a hint when a script without `keep` lacks a variable and its session has kept
    /// variables.
    pub fn point_out(&self, owner: &Owner, result: &mut CallResult) {
        if is_name_error(result) && self.has(owner) {
            add_hint(result, "only a script with `keep` sees the variables that were kept");
        }
    }
}

impl WaitNotice {
    /// Notes the proposal of a step that still has its session's turn.
    pub fn give(self, result: &CallResult) {
        if let Some(pending) =
            result.proposal.as_ref().filter(|it| it.proposal.kind == ProposalKind::Use)
        {
            self.0.awaited_proposal.send_replace(Some(pending.proposal.id.clone()));
        }
    }
}

async fn wait_for(turn: &Turn, is_from_tool: bool) -> Result<OwnedMutexGuard<()>> {
    if let Ok(lock) = turn.lock.clone().try_lock_owned() {
        turn.awaited_proposal.send_replace(None);
        return Ok(lock);
    }
    let mut awaited = turn.awaited_proposal.subscribe();
    let message = match is_from_tool {
        // Waiting could deadlock: the running step may be the one that called this tool.
        true => "a tool cannot run a step while another step of its session is running".to_owned(),
        false => tokio::select! {
            biased;
            lock = turn.lock.clone().lock_owned() => return Ok(lock),
            proposal = awaited.wait_for(Option::is_some) => {
                let id = proposal.ok().and_then(|id| id.clone()).unwrap_or_default();
                format!("the step before this one has not ended: see the proposal `{id}`")
            }
        },
    };
    Err(Error::new(ErrorClass::Conflict, message).hint(
        "steps with `keep` run in order: send this one once that has ended, or without `keep`",
    ))
}

/// A step's source and modules, with no line that could run.
fn as_comments(number: usize, script: &Script) -> String {
    let modules = script.modules.iter().map(|(name, source)| (name.as_str(), source.as_slice()));
    let mut comments = String::new();
    for (name, source) in [("script", script.source())].into_iter().chain(modules) {
        let _ = writeln!(comments, "### step {number}, {}", text::visible(name));
        for line in text::source(source).lines().flat_map(|line| line.split('\r')) {
            let _ = writeln!(comments, "#   {line}");
        }
    }
    comments
}

/// Whether a script failed for want of a variable.
fn is_name_error(result: &CallResult) -> bool {
    result.error.as_ref().is_some_and(|error| error.message.starts_with("NameError"))
}

fn add_hint(result: &mut CallResult, hint: &str) {
    if let Some(error) = &mut result.error {
        error.hint =
            Some(error.hint.take().map_or(hint.to_owned(), |own| format!("{own}\n{hint}")));
    }
}
