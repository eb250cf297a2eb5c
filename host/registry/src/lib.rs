//! The workspace and the life of the neurons installed in it.

mod disk;
mod insight;
mod neuron;
mod parallel;
mod registry;
mod stamp;
mod state;
mod versions;
mod workspace;

pub use insight::{Bucket, Call, Edge, Graph, Latency, Match, Node, QuotaUse, Stats, Utility};
pub use neuron::Neuron;
pub use neuron_core::TrustScore;
pub use neuron_store::journal;
pub use registry::{DORMANT_AFTER, Installed, Registry, Removed, Rotation, Status, Version};
pub use state::State;
pub use versions::KEPT_VERSIONS;
pub use workspace::{Locations, Workspace};
