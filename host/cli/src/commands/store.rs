//! `store`.

use clap::Subcommand;
use neuron_host::{Actor, Moved, Outcome, Result, move_workspace};
use serde_json::json;

use crate::output::layout::table;
use crate::session::{CHANNEL, Session};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Copy this workspace's state into an empty database, check the counts, and make it a node
    #[command(
        after_help = "Example:\n  neuron store move --store postgres://neuron@db.example.com/neuron"
    )]
    Move,
}

impl Command {
    pub fn run(self, session: &Session) -> Result<Outcome> {
        let Self::Move = self;
        let moved =
            session.wait(move_workspace(session.host_options()?, Actor::operator(CHANNEL)))?;
        session.output.report(&json!({ "moved": moved }), || {
            let row = |it: &Moved| vec![it.what.to_owned(), it.read.to_string(), it.stored.to_string()];
            let counts = match moved.is_empty() {
                true => "An earlier move had already copied it.".to_owned(),
                false => table(&["", "WORKSPACE", "DATABASE"], moved.iter().map(row)),
            };
            format!("{counts}\nThe workspace is now a node. From here on, set NEURON_STORE or give --store.")
        })
    }
}
