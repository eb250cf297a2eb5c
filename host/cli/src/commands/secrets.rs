//! `secret`.

use std::io::{self, Write};

use clap::Subcommand;
use console::Term;
use neuron_core::{Context, HostPattern, text};
use neuron_host::{Outcome, Result, SecretInfo};
use serde_json::json;

use crate::arguments::parsed;
use crate::output::Row;
use crate::output::layout::joined;
use crate::prompt;
use crate::session::Session;
use crate::source::Source;

/// Past any secret that the host accepts, so that its own limit is the one that is reported.
const MAX_READ_BYTES: usize = 1 << 20;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Store or replace a secret, whose value comes from standard input
    #[command(
        after_help = "Example:\n  neuron secret set github-token --host api.github.com < token.txt"
    )]
    Set {
        /// As in the capability `secret:NAME`
        name: String,
        /// Where it may be sent (repeatable)
        #[arg(long = "host", required = true, value_name = "HOST[:PORT]")]
        #[arg(value_parser = parsed::<HostPattern>)]
        hosts: Vec<HostPattern>,
    },
    /// List names and hosts, never values
    List,
    /// Forget a secret
    Remove {
        /// The secret
        name: String,
    },
}

impl Command {
    pub fn run(self, session: &Session) -> Result<Outcome> {
        let (operator, output) = (session.operator()?, &session.output);
        match self {
            Self::Set { name, hosts } => {
                let stored = SecretInfo { name, hosts };
                session.wait(operator.set_secret(stored.clone(), read_value()?))?;
                output.report(&stored, || {
                    format!("stored {} for {}", stored.name, joined(&stored.hosts))
                })
            }
            Self::List => output.list(&session.wait(operator.secrets())?),
            Self::Remove { name } => {
                session.wait(operator.remove_secret(&name))?;
                output.report(&json!({ "name": name }), || format!("removed {name}"))
            }
        }
    }
}

fn read_value() -> Result<String> {
    if prompt::is_attended() {
        let _ = write!(io::stderr(), "Value (not shown): ");
        return Term::stderr().read_secure_line().host_context(|| "cannot read the value");
    }
    Ok(text::decode(&Source::Stdin.read(MAX_READ_BYTES)?)?.into_owned())
}

impl Row for SecretInfo {
    const HEADER: &[&str] = &["NAME", "HOSTS"];
    const NONE: &str = "no secrets";

    fn cells(&self) -> Vec<String> {
        vec![self.name.clone(), joined(&self.hosts)]
    }
}
