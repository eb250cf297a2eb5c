//! `graph`: the synapses.

use clap::{Args, ValueEnum};
use neuron_host::{Edge, Outcome, Result};
use serde_json::json;

use crate::output::layout::local_time;
use crate::output::{Output, Row};
use crate::session::Session;

#[derive(Args)]
pub struct Graph {
    /// How to write it
    #[arg(long, default_value = "table")]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Json,
    Dot,
    Mermaid,
}

impl Graph {
    pub fn run(self, session: &Session) -> Result<Outcome> {
        let graph = session.wait(session.operator()?.graph())?;
        let text = match self.format {
            Format::Table if !session.output.is_json() => return session.output.list(&graph.edges),
            Format::Table | Format::Json => return Output::new(true).report(&graph, String::new),
            Format::Dot => graph.to_dot(),
            Format::Mermaid => graph.to_mermaid(),
        };
        session.output.report(&json!({ "text": text }), || text)
    }
}

impl Row for Edge {
    const HEADER: &[&str] = &["FROM", "TO", "WEIGHT", "USES", "LAST USED"];
    const NONE: &str = "no neuron has called another yet";

    fn cells(&self) -> Vec<String> {
        let (weight, uses) = (format!("{:.2}", self.weight), self.uses.to_string());
        vec![self.from.clone(), self.to.clone(), weight, uses, local_time(self.last_used)]
    }
}
