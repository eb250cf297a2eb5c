//! The operator's acts on installed neurons: `state`, `rollback`, `remove` and `rotate-key`.

use clap::Subcommand;
use neuron_host::{Error, ErrorClass, Outcome, Result, Rotation, State};

use super::authoring::describe_change;
use crate::arguments::parsed;
use crate::output::layout::{counted, fields};
use crate::prompt;
use crate::session::Session;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Change a neuron's state
    #[command(
        after_help = "Example:\n  neuron state log-parser quarantined --reason \"drops the last line\""
    )]
    State {
        /// The neuron
        name: String,
        /// newborn, active, dormant, quarantined or extinct
        #[arg(value_parser = parsed::<State>)]
        state: State,
        /// Why, for the audit log
        #[arg(long, value_name = "R")]
        reason: String,
    },
    /// Return a neuron to the version before
    Rollback {
        /// The neuron
        name: String,
    },
    /// Uninstall a neuron, keeping it aside in the workspace's state/removed, or in the database
    Remove {
        /// The neuron
        name: String,
        /// Delete it instead, with the journal and kv
        #[arg(long)]
        purge: bool,
    },
    /// Sign all that verifies with a new key, in every workspace, and destroy the old key
    RotateKey {
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
    },
}

impl Command {
    pub fn run(self, session: &Session) -> Result<Outcome> {
        let (operator, output) = (session.operator()?, &session.output);
        match self {
            Self::State { name, state, reason } => {
                let status = session.wait(operator.set_state(&name, state, &reason))?;
                output.report(&status, || format!("{name} is {}", status.state))
            }
            Self::Rollback { name } => {
                let now = session.wait(operator.rollback(&name))?;
                let headline = format!("rolled {name} back to {}", now.version);
                output.report(&now, || describe_change(headline, &now))
            }
            Self::Remove { name, purge } => {
                let removed = session.wait(operator.remove(&name, purge))?;
                output.report(&removed, || match &removed.kept_at {
                    Some(path) => format!("removed {name}; its files and journal are in {path}"),
                    None => format!("removed {name}, with its journal and kv"),
                })
            }
            Self::RotateKey { yes } => {
                if !yes {
                    confirm_rotation(session)?;
                }
                output.progress().show("signing with the new key");
                let rotation = session.wait(operator.rotate_key())?;
                output.report(&rotation, || describe_rotation(&rotation))
            }
        }
    }
}

fn confirm_rotation(session: &Session) -> Result<()> {
    if !prompt::is_attended() {
        return Err(Error::usage("rotating the key needs a confirmation").hint("add `--yes`"));
    }
    let question = "Copies of neurons outside the known workspaces will no longer verify.\nRotate the signing key?";
    match session.interruptible(prompt::confirm(session, question))? {
        true => Ok(()),
        false => Err(Error::new(ErrorClass::Cancelled, "the key was not rotated")),
    }
}

fn describe_rotation(rotation: &Rotation) -> String {
    let places = [
        ("workspace", &rotation.workspaces),
        ("not found", &rotation.missing_workspaces),
        ("did not verify", &rotation.skipped),
    ];
    let places = places
        .into_iter()
        .flat_map(|(label, paths)| paths.iter().map(move |path| (label, path.clone())));
    let renewed = counted(rotation.resigned, "signature", "signatures");
    format!("rotated the key and renewed {renewed}\n{}", fields(places))
}
