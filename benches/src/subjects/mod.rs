//! One module for each thing that is measured.

mod catalogue;
#[cfg(target_os = "linux")]
mod cluster;
mod cores;
mod echo;
mod effects;
mod fairness;
mod flood;
mod javascript;
pub mod memory;
mod native;
mod policy;
mod python;
mod scale;
pub mod servers;
mod stops;

use clap::ValueEnum;

use crate::report::Report;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Subject {
    /// A whole call beside bare wasmtime.
    Echo,
    /// Two neurons on two cores.
    Cores,
    /// One decision of the policy.
    Policy,
    /// A Python neuron: source to first call.
    Python,
    /// A JavaScript neuron beside starting Node, and source to first call.
    Javascript,
    /// Streaming and computing beside native code.
    Native,
    /// Files and requests beside native code.
    Effects,
    /// What the host adds to each use of another MCP server's tool.
    Servers,
    /// How late each kind of guest is stopped.
    Stops,
    /// Echo beside spinning guests.
    Fairness,
    /// The host's growth under a long stream and under floods.
    Memory,
    /// A thousand neurons and a million journal rows.
    Scale,
    /// A create, a search and an invoke among 10,000 neurons.
    Catalogue,
    /// Echo over HTTP while another sender floods the server.
    Flood,
    /// Nodes on PostgreSQL: what it adds to a call, what a call costs it, and two nodes.
    #[cfg(target_os = "linux")]
    Cluster,
}

impl Subject {
    pub fn select(named: Vec<Self>, all: bool) -> Vec<Self> {
        if !named.is_empty() {
            return named;
        }
        let is_slow = |it: &Self| matches!(it, Self::Scale | Self::Catalogue | Self::Flood);
        Self::value_variants().iter().copied().filter(|it| all || !is_slow(it)).collect()
    }

    pub async fn measure(self, report: &mut Report) {
        report.begin(self.to_possible_value().unwrap().get_name());
        match self {
            Self::Echo => Box::pin(echo::measure(report)).await,
            Self::Cores => Box::pin(cores::measure(report)).await,
            Self::Policy => Box::pin(policy::measure(report)).await,
            Self::Python => Box::pin(python::measure(report)).await,
            Self::Javascript => Box::pin(javascript::measure(report)).await,
            Self::Native => Box::pin(native::measure(report)).await,
            Self::Effects => Box::pin(effects::measure(report)).await,
            Self::Servers => Box::pin(servers::measure(report)).await,
            Self::Stops => Box::pin(stops::measure(report)).await,
            Self::Fairness => Box::pin(fairness::measure(report)).await,
            Self::Memory => memory::measure(report),
            Self::Catalogue => Box::pin(catalogue::measure(report)).await,
            #[cfg(target_os = "linux")]
            Self::Cluster => Box::pin(cluster::measure(report)).await,
            Self::Flood => Box::pin(flood::measure(report)).await,
            Self::Scale => Box::pin(scale::measure(report)).await,
        }
    }
}
