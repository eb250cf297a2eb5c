//! What the policy is asked about: a call and everything that it can reach.

use std::iter;
use std::path::PathBuf;

use neuron_core::{Capability, Digest, Effect, EffectClass, Json, Quotas, Source};
use serde::{Deserialize, Serialize};

use crate::{Autonomy, MicroEuros, Provenance, Reversibility, Selector};

/// A call of a neuron, a built-in or a registered tool.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    /// The moment at which the policy is asked.
    pub stage: Stage<'a>,
    /// Who is calling, as authenticated.
    pub sender: &'a str,
    /// Who the request says is calling, if it says so. A difference breaks law 2.
    pub claimed_sender: Option<&'a str>,
    /// The level that a token or `--autonomy` fixes; otherwise the policy's for this sender.
    pub autonomy: Option<Autonomy>,
    /// The trace id, or none where the host will make one. A blank one breaks law 3.
    pub trace: Option<&'a str>,
    /// Where the text that led to the call came from.
    pub provenance: Provenance,
    /// What is called.
    pub target: Reached<'a>,
    /// All that the target's `may_call` leads to, at any depth, each once.
    pub callees: &'a [Reached<'a>],
    /// The target's input.
    pub input: &'a Json,
    /// The operator's `--allow` for this call.
    pub allow: &'a [Selector],
    /// The effects of the proposal that was just consumed for this call.
    pub approved: &'a [Effect],
    /// The scope in which an earlier stage of this call already counted as a would-be denial,
    /// toward escalating that scope from `dry_run` to `enforce`.
    pub struck_in: Option<&'a str>,
    /// The quotas of code that an agent wrote for this one call. Any above its default is asked.
    pub unreviewed_quotas: Option<&'a Quotas>,
    /// The id of the caller's session, for the grants that hold in it alone.
    pub session: Option<&'a str>,
    /// Where the private data came from that the session has read or that the call can read.
    pub sources: &'a [Source],
    /// The reachable neurons whose install a person approved.
    pub reviewed: &'a [Digest],
    /// Whether the staged change may be too large to undo. If so, a yes that is limited to changes
    /// that can be undone does not cover it.
    pub may_have_no_undo: bool,
}

impl<'a> Call<'a> {
    /// A call before its run, with no callees and nothing approved.
    pub fn new(sender: &'a str, target: Reached<'a>, input: &'a Json) -> Self {
        Self {
            stage: Stage::Run,
            sender,
            claimed_sender: None,
            autonomy: None,
            trace: None,
            provenance: Provenance::Untrusted,
            target,
            callees: &[],
            input,
            allow: &[],
            approved: &[],
            struck_in: None,
            unreviewed_quotas: None,
            session: None,
            sources: &[],
            reviewed: &[],
            may_have_no_undo: false,
        }
    }

    /// The target, then its callees.
    pub fn reach(&self) -> impl Iterator<Item = &Reached<'a>> + Clone {
        iter::once(&self.target).chain(self.callees)
    }

    /// The digests of all reachable neurons, which an approval binds.
    pub fn digests(&self) -> impl Iterator<Item = Digest> + Clone {
        self.reach().filter_map(Reached::digest)
    }

    /// What one use of each reachable tool costs. A stage that runs nothing is free.
    pub fn cost(&self) -> MicroEuros {
        let tools = self.reach().filter_map(Reached::tool).filter(|_| self.stage.runs_target());
        tools.map(|tool| tool.cost).sum()
    }
}

/// The moments at which the policy is asked.
#[derive(Clone, Copy, Debug)]
pub enum Stage<'a> {
    /// Before a root call runs: every deny, and every ask but those for writes.
    Run,
    /// Before a `ctx.call`, whose input is known only now. Only the use of another server's tool
    /// is asked about here, and the code then waits.
    Nested,
    /// After the run, with the same reach: the real paths that the staged change touches.
    Commit(&'a [PathBuf]),
    /// Before the target's change to these real paths is undone. It is judged as a write of them,
    /// whatever the target declares.
    Undo(&'a [PathBuf]),
    /// An agent wants to install the target.
    Install {
        /// What its manifest declares.
        capabilities: &'a [Capability],
        /// What its manifest may call.
        may_call: &'a [String],
        /// The name was never used, and no `may_call` lists it.
        name_is_new: bool,
        /// What its manifest lets each call use.
        quotas: &'a Quotas,
        /// It fits in the disk space that the sender has left for installs without approval.
        within_disk_share: bool,
    },
}

impl Stage<'_> {
    /// Whether the target runs if the call is allowed.
    pub fn runs_target(self) -> bool {
        matches!(self, Self::Run | Self::Nested)
    }
}

/// A neuron, a built-in or a registered tool that a call can reach.
#[derive(Clone, Copy, Debug)]
pub struct Reached<'a> {
    /// The name that rules match.
    pub name: &'a str,
    /// What it is.
    pub kind: Kind<'a>,
    /// Its capabilities with real paths. A callee's `$FIELD` capabilities are left out.
    pub needs: &'a [Need],
}

impl<'a> Reached<'a> {
    /// Its digest, if it is a neuron.
    pub fn digest(&self) -> Option<Digest> {
        match self.kind {
            Kind::Neuron(digest) => Some(digest),
            Kind::Tool(_) | Kind::BuiltIn => None,
        }
    }

    /// Whether it is a tool of another MCP server. No other tool has a dot in its name.
    pub fn is_server_tool(&self) -> bool {
        self.tool().is_some() && neuron_core::server_tool(self.name).is_some()
    }

    /// What it declares, if it is a registered tool.
    pub fn tool(&self) -> Option<&'a ToolTraits> {
        match self.kind {
            Kind::Tool(traits) => Some(traits),
            Kind::Neuron(_) | Kind::BuiltIn => None,
        }
    }
}

/// The kinds of thing that can be called.
#[derive(Clone, Copy, Debug)]
pub enum Kind<'a> {
    /// A neuron, pinned by digest.
    Neuron(Digest),
    /// A tool that the embedding runtime registered.
    Tool(&'a ToolTraits),
    /// `fs-read`, `fs-write` or `fs-list`.
    BuiltIn,
}

/// One capability, with its real path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Need {
    /// What it permits.
    pub effect: Effect,
    /// The input field that chose the path, for a `$FIELD` capability.
    pub field: Option<String>,
}

impl Need {
    /// A capability that the manifest spells out.
    pub fn fixed(effect: Effect) -> Self {
        Self { effect, field: None }
    }

    /// A capability whose path came from the input.
    pub fn from_input(field: impl Into<String>, effect: Effect) -> Self {
        Self { effect, field: Some(field.into()) }
    }
}

/// What a registered tool declares about itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolTraits {
    /// The kind of effect that it has; none for pure computation.
    pub class: Option<EffectClass>,
    /// Whether a use can be taken back.
    pub reversibility: Reversibility,
    /// What one use costs at most.
    pub cost: MicroEuros,
}
