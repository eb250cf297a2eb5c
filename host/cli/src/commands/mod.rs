//! The commands. Each file declares one group's arguments and prints what the host answers.

mod approvals;
mod audit;
mod authoring;
mod budget;
mod calls;
mod catalog;
mod doctor;
mod exec;
mod explain;
mod graph;
mod history;
mod hook;
mod lifecycle;
mod nodes;
mod policy;
mod prepare;
mod secrets;
mod serve;
mod sharing;
mod show;
mod store;
mod tokens;

use std::path::PathBuf;

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;
use neuron_host::{Outcome, Result};
use serde_json::json;

use crate::session::Session;

const CLOSING_HELP: &str = r#"Getting started:
  neuron new greeter --lang python
  neuron install greeter
  neuron invoke greeter --input '{"text": "hello"}'

Exit status:
  0 success   1 error   2 invalid   3 denied   4 approval required   5 timeout or quota exceeded"#;

/// Test, sign and call small tools, each call in a fresh WebAssembly sandbox
#[derive(Parser)]
#[command(name = "neuron", bin_name = "neuron", version, after_help = CLOSING_HELP)]
pub struct Cli {
    /// Where neurons, policy and state are [default: $NEURON_WORKSPACE, else the data directory]
    #[arg(long, global = true, value_name = "DIR", help_heading = "Global options")]
    pub workspace: Option<PathBuf>,
    /// The PostgreSQL database that several machines share [default: $NEURON_STORE, else none]
    #[arg(long, global = true, value_name = "URL", help_heading = "Global options")]
    pub store: Option<String>,
    /// Print one JSON document
    #[arg(long, global = true, overrides_with = "json", help_heading = "Global options")]
    pub json: bool,
    /// Show all of a proposal or a dry run, with nothing masked or folded away
    #[arg(long, global = true, help_heading = "Global options")]
    pub full: bool,
    #[command(subcommand)]
    pub command: Command,
}

// With `defer`, only the command that was named has its arguments built.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    #[command(flatten)]
    Authoring(authoring::Command),
    #[command(flatten)]
    Calls(calls::Command),
    /// Run a script once, with no name, manifest or test
    #[command(after_help = exec::EXAMPLES)]
    Exec(exec::Exec),
    #[command(flatten)]
    Catalog(catalog::Command),
    /// Describe a neuron: its manifest, track record and use of each quota
    Show(show::Show),
    /// Show which neurons call which
    #[command(after_help = "Example:\n  neuron graph --format dot | dot -Tsvg > graph.svg")]
    Graph(graph::Graph),
    #[command(flatten)]
    History(history::Command),
    /// List denials, asks and the operator's acts, or check the log for tampering
    #[command(
        after_help = "Examples:\n  neuron audit --event policy.denied --since 24h\n  neuron audit --verify"
    )]
    Audit(audit::Audit),
    #[command(flatten)]
    Lifecycle(lifecycle::Command),
    #[command(flatten)]
    Sharing(sharing::Command),
    /// Answer proposals, and manage grants and the never-list
    #[command(subcommand)]
    Approvals(approvals::Command),
    /// Show, check and question the policy
    #[command(subcommand)]
    Policy(policy::Command),
    /// Judge a coding agent's own tool calls by the policy
    #[command(subcommand)]
    Hook(hook::Command),
    /// Show spending against the caps, or raise them
    Budget(budget::Budget),
    /// Manage the secrets that the host attaches to requests
    #[command(subcommand)]
    Secret(secrets::Command),
    /// Manage the bearer tokens of `neuron serve`
    #[command(subcommand)]
    Token(tokens::Command),
    /// Offer the neurons to an MCP client, on standard input and output
    Mcp(serve::Mcp),
    /// Serve the HTTP API, MCP, the console and Telegram approvals
    #[command(
        after_help = "Example:\n  neuron serve --listen 127.0.0.1:8080 --allow-host tools.example.com"
    )]
    Serve(serve::Serve),
    /// Move a workspace into PostgreSQL, for several machines
    #[command(subcommand)]
    Store(store::Command),
    /// List the servers that share the PostgreSQL store
    Nodes,
    /// Fetch and compile the interpreters and packages ahead of need
    #[command(after_help = prepare::EXAMPLES)]
    Prepare(prepare::Prepare),
    /// Check the workspace, the keys, the policy and the toolchains
    Doctor,
    /// Print a completion script
    #[command(after_help = "Example:\n  source <(neuron completions bash)")]
    Completions {
        /// The shell that will read it
        shell: Shell,
    },
}

impl Command {
    /// Whether it runs a neuron or a script whose proposals another command can answer.
    pub fn runs_code(&self) -> bool {
        matches!(
            self,
            Self::Exec(_)
                | Self::Calls(calls::Command::Invoke { .. })
                | Self::Approvals(approvals::Command::Approve { .. })
        )
    }

    pub fn run(self, session: &Session) -> Result<Outcome> {
        match self {
            Self::Authoring(command) => command.run(session),
            Self::Calls(command) => command.run(session),
            Self::Exec(command) => command.run(session),
            Self::Catalog(command) => command.run(session),
            Self::Show(command) => command.run(session),
            Self::Nodes => nodes::list(session),
            Self::Graph(command) => command.run(session),
            Self::History(command) => command.run(session),
            Self::Audit(command) => command.run(session),
            Self::Lifecycle(command) => command.run(session),
            Self::Sharing(command) => command.run(session),
            Self::Approvals(command) => command.run(session),
            Self::Policy(command) => command.run(session),
            Self::Hook(command) => command.run(session),
            Self::Budget(command) => command.run(session),
            Self::Secret(command) => command.run(session),
            Self::Token(command) => command.run(session),
            Self::Mcp(command) => command.run(session),
            Self::Serve(command) => command.run(session),
            Self::Store(command) => command.run(session),
            Self::Prepare(command) => command.run(session),
            Self::Doctor => doctor::run(session),
            Self::Completions { shell } => completions(shell, session),
        }
    }
}

fn completions(shell: Shell, session: &Session) -> Result<Outcome> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "neuron", &mut script);
    let script = String::from_utf8_lossy(&script);
    session.output.report(&json!({ "script": script }), || script.to_string())
}
