//! The synapse graph: which neurons call which, weighted by use.

use std::collections::BTreeMap;

use jiff::Timestamp;
use neuron_core::{Result, text};
use neuron_registry::State;
use neuron_store::journal::Synapse;
use serde::Serialize;

use crate::{Insight, days_between};

const FIRST_WEIGHT: f64 = 0.30;
const GAIN_PER_USE: f64 = 0.15;
const DECAY_PER_DAY: f64 = 0.018;

/// Every neuron, and every call that one has made to another or to a tool.
#[derive(Clone, Debug, Serialize)]
pub struct Graph {
    /// In order of name.
    pub nodes: Vec<Node>,
    /// In order of caller, then callee.
    pub edges: Vec<Edge>,
}

/// A neuron, or something that one has called.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Node {
    /// Its name.
    pub name: String,
    /// None for a built-in, a registered tool or a neuron that is gone.
    pub state: Option<State>,
    /// The calls in its journal.
    pub calls: u64,
}

/// A synapse.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Edge {
    /// The caller.
    pub from: String,
    /// The callee.
    pub to: String,
    /// Its strength now, from 0 to 1.
    pub weight: f64,
    /// How many calls it has carried.
    pub uses: u64,
    /// When it last carried one.
    pub last_used: Timestamp,
}

impl Edge {
    /// The edge as it was right after its last use.
    fn of(Synapse { from, to, uses }: Synapse) -> Option<Self> {
        let (first, later) = uses.split_first()?;
        let mut edge = Self { from, to, weight: FIRST_WEIGHT, uses: 1, last_used: *first };
        for at in later {
            edge.weight = (edge.weight_at(*at) + GAIN_PER_USE).min(1.0);
            edge.uses += 1;
            edge.last_used = *at;
        }
        Some(edge)
    }

    fn weight_at(&self, time: Timestamp) -> f64 {
        self.weight * (-DECAY_PER_DAY * days_between(self.last_used, time)).exp()
    }
}

impl Insight<'_> {
    /// The graph as the journals give it now.
    pub fn graph(&self) -> Result<Graph> {
        let now = self.registry.clock().now();
        let mut nodes = BTreeMap::new();
        for status in self.registry.load_all()? {
            nodes.insert(
                status.name.clone(),
                Node { name: status.name, state: Some(status.state), calls: status.calls },
            );
        }
        let synapses = self.registry.all_journals().synapses()?;
        let mut edges: Vec<_> = synapses.into_iter().filter_map(Edge::of).collect();
        for edge in &mut edges {
            edge.weight = edge.weight_at(now);
            for name in [&edge.from, &edge.to] {
                nodes.entry(name.clone()).or_insert_with(|| Node {
                    name: name.clone(),
                    state: None,
                    calls: 0,
                });
            }
        }
        Ok(Graph { nodes: nodes.into_values().collect(), edges })
    }
}

impl Graph {
    /// The graph in Graphviz's language.
    pub fn to_dot(&self) -> String {
        let quoted = |name: &str| {
            format!("\"{}\"", text::visible(name).replace('\\', "\\\\").replace('"', "\\\""))
        };
        let mut dot = String::from("digraph synapses {\n  rankdir=LR;\n");
        for node in &self.nodes {
            let look = match node.state {
                None => "shape=ellipse",
                Some(State::Newborn | State::Active) => "shape=box",
                Some(State::Dormant) => "shape=box, style=dashed",
                Some(State::Quarantined) => "shape=box, color=red",
                Some(State::Extinct) => "shape=box, color=gray, fontcolor=gray",
            };
            dot += &format!("  {} [{look}];\n", quoted(&node.name));
        }
        for Edge { from, to, weight, .. } in &self.edges {
            let width = 0.5 + 2.5 * weight;
            dot += &format!(
                "  {} -> {} [label=\"{weight:.2}\", penwidth={width:.2}];\n",
                quoted(from),
                quoted(to)
            );
        }
        dot + "}\n"
    }

    /// The graph as a Mermaid flowchart. Nodes are numbered, as a name such as `end` is a keyword.
    pub fn to_mermaid(&self) -> String {
        let escaped = |letter: char| match letter {
            '-' | '_' | '.' => letter.to_string(),
            _ if letter.is_alphanumeric() => letter.to_string(),
            _ => format!("#{};", u32::from(letter)),
        };
        let mut chart = String::from("flowchart LR\n");
        let mut numbers = BTreeMap::new();
        for (number, node) in self.nodes.iter().enumerate() {
            numbers.insert(&node.name, number);
            let name: String = node.name.chars().map(escaped).collect();
            chart += &match node.state {
                None => format!("  n{number}([\"{name}\"])\n"),
                Some(state) if state.is_offered() => format!("  n{number}[\"{name}\"]\n"),
                Some(state) => format!("  n{number}[\"{name} ({state})\"]\n"),
            };
        }
        for edge in &self.edges {
            if let (Some(from), Some(to)) = (numbers.get(&edge.from), numbers.get(&edge.to)) {
                chart += &format!("  n{from} -->|{:.2}| n{to}\n", edge.weight);
            }
        }
        chart
    }
}
