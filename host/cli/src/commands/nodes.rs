//! `nodes`: the servers that share the store.

use neuron_host::{Node, Outcome, Result};

use crate::output::Row;
use crate::output::layout::local_time;
use crate::session::Session;

pub fn list(session: &Session) -> Result<Outcome> {
    session.output.list(&session.wait(session.operator()?.nodes())?)
}

impl Row for Node {
    const HEADER: &[&str] =
        &["ID", "HOST", "ADDRESS", "VERSION", "STATUS", "CALLS", "STARTED", "LAST SEEN"];
    const NONE: &str = "no nodes: a node is a `neuron serve` with `--store`";

    fn cells(&self) -> Vec<String> {
        vec![
            self.id.clone(),
            self.host_name.clone(),
            self.address.clone(),
            self.version.clone(),
            self.status.to_string(),
            self.running_calls.to_string(),
            local_time(self.started_at),
            local_time(self.last_seen_at),
        ]
    }
}
