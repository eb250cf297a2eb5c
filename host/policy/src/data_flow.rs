//! The policy's `data_flow`: which data is private, and what may receive it.

use neuron_core::{Effect, EffectClass, Error, HostPattern, Result};
use serde::Serialize;

use crate::rules::pattern::Pattern;
use crate::{Policy, Reached, Reversibility};

/// `data_flow` as it is written.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct DataFlowView {
    /// Globs of the tools whose results are private.
    pub private_tools: Vec<String>,
    /// The hosts and tools that may receive private data.
    pub trusted: Vec<String>,
}

#[derive(Debug, Default)]
pub(crate) struct DataFlow {
    pub written: DataFlowView,
    pub private_tools: Vec<Pattern>,
    pub trusted: Vec<Destination>,
}

/// An entry of `trusted`.
#[derive(Debug)]
pub(crate) enum Destination {
    Hosts(HostPattern),
    Tools(Pattern),
    Packages(Pattern),
}

impl Destination {
    /// Reads `HOST[:PORT]`, which may be written as a capability, `tool:GLOB` or `package:GLOB`.
    pub(crate) fn parse(text: &str) -> Result<Self> {
        match text.split_once(':') {
            Some(("tool", _)) => tool_pattern(text).map(Self::Tools),
            Some(("package", glob)) => Pattern::new(glob.trim()).map(Self::Packages),
            Some(("http" | "http-write", host)) => host.trim().parse().map(Self::Hosts),
            _ => text.trim().parse().map(Self::Hosts),
        }
    }

    fn covers(&self, effect: &Effect) -> bool {
        match (self, effect) {
            (Self::Hosts(hosts), Effect::Http(host) | Effect::HttpWrite(host)) => {
                hosts.covers(host)
            }
            (Self::Tools(glob), Effect::Tool(name))
            | (Self::Packages(glob), Effect::Package(name)) => glob.matches(name),
            _ => false,
        }
    }
}

/// Reads a glob of tool names, with or without `tool:` before it.
pub(crate) fn tool_pattern(text: &str) -> Result<Pattern> {
    let text = text.trim();
    match text.strip_prefix("tool:").unwrap_or(text).trim() {
        "" => Err(Error::usage("a tool's name is blank").hint("write a name or a glob: `mail.*`")),
        glob => Pattern::new(glob),
    }
}

impl Policy {
    /// The private data that `party` can read by itself: paths outside `files/`, or its own results.
    pub fn private_sources(&self, party: &Reached<'_>) -> Vec<Effect> {
        let reads = party.needs.iter().map(|need| &need.effect).filter(
            |effect| matches!(effect, Effect::FsRead(path) if !path.starts_with(&self.files)),
        );
        let is_private = self.data_flow.private_tools.iter().any(|glob| glob.matches(party.name));
        reads.cloned().chain(is_private.then(|| Effect::Tool(party.name.to_owned()))).collect()
    }

    pub(crate) fn trusts(&self, destination: &Effect) -> bool {
        self.data_flow.trusted.iter().any(|entry| entry.covers(destination))
    }
}

impl Reached<'_> {
    /// Whether it is a tool whose input may leave this machine.
    ///
    /// Another server's tool always may. So may a registered one, unless it declares that it works
    /// on files or kv, or that it only computes and can be taken back for free.
    pub fn is_outward_tool(&self) -> bool {
        self.tool().is_some_and(|tool| match tool.class {
            _ if self.is_server_tool() => true,
            Some(EffectClass::FsRead | EffectClass::FsWrite | EffectClass::Kv) => false,
            None | Some(EffectClass::Tool(_)) => tool.reversibility != Reversibility::Reversible,
            Some(_) => true,
        })
    }

    /// Whether it can make a request, or is an outward tool.
    pub fn can_send(&self) -> bool {
        self.is_outward_tool() || self.needs.iter().any(|need| need.effect.host().is_some())
    }
}
