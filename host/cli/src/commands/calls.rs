//! `invoke` and `run`.

use std::ffi::OsString;

use clap::{Args, Subcommand};
use neuron_host::{CallOptions, Json, Outcome, Proposal, Result};

use super::authoring::{Directory, built};
use crate::arguments::{CallFlags, Remarks};
use crate::output::Continues;
use crate::session::Session;
use crate::{prompt, source};

const INVOKE_EXAMPLES: &str = r#"Examples:
  neuron invoke echo --input '{"text": "hi"}'
  neuron invoke log-parser --input @request.json --allow fs-read:~/logs
  neuron invoke tidy --input '{"dir": "~/Downloads"}' --dry-run"#;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Build, test, sign and call a neuron without installing it
    #[command(after_help = "Example:\n  neuron run ./echo --input '{\"text\": \"hi\"}'")]
    Run {
        #[command(flatten)]
        directory: Directory,
        #[command(flatten)]
        call: Call,
    },
    /// Call an installed neuron
    #[command(after_help = INVOKE_EXAMPLES)]
    Invoke {
        /// The neuron
        name: String,
        #[command(flatten)]
        call: Call,
    },
}

#[derive(Args)]
pub struct Call {
    /// A JSON object, @FILE, or - for standard input
    #[arg(long, value_name = "JSON", default_value = "{}")]
    input: OsString,
    #[command(flatten)]
    run: RunFlags,
}

#[derive(Args)]
pub struct RunFlags {
    #[command(flatten)]
    caller: CallFlags,
    /// Show what would change, and commit nothing
    #[arg(long)]
    dry_run: bool,
    /// Keep the input and every reply, for `neuron replay`
    #[arg(long)]
    record: bool,
    #[command(flatten)]
    remarks: Remarks,
}

impl Call {
    fn read(self) -> Result<(Json, CallOptions)> {
        Ok((source::input(&self.input)?, self.run.into()))
    }
}

impl From<RunFlags> for CallOptions {
    fn from(RunFlags { caller, dry_run, record, remarks }: RunFlags) -> Self {
        Self { dry_run, record, notes: remarks.into(), ..caller.into() }
    }
}

impl Command {
    pub fn run(self, session: &Session) -> Result<Outcome> {
        match self {
            Self::Run { directory, call } => run(session, &directory, call),
            Self::Invoke { name, call } => invoke(session, &name, call),
        }
    }
}

fn invoke(session: &Session, name: &str, call: Call) -> Result<Outcome> {
    let (input, options) = call.read()?;
    let (operator, output) = (session.operator()?, &session.output);
    let result = session.interruptible(async {
        prompt::settle(session, &operator, operator.invoke(name, input, options).await).await
    })?;
    output.call(&result, Continues::OnApproval)
}

fn run(session: &Session, directory: &Directory, call: Call) -> Result<Outcome> {
    let (input, options) = call.read()?;
    let (operator, output) = (session.operator()?, &session.output);
    let decide = async |proposal: &Proposal| {
        if !prompt::is_attended() {
            return None;
        }
        prompt::ask(session, &operator, proposal)
            .await
            .inspect_err(|error| output.warn(&error.message))
            .ok()
    };
    let result = session.interruptible(async {
        let (bundle, _) = built(session, &directory.dir).await?;
        output.progress().show("testing and calling");
        operator.run(bundle, input, options, decide).await
    })?;
    output.call(&result, Continues::Never)
}
