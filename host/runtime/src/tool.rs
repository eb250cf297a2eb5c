//! Tools that the embedding runtime offers to `ctx.call`.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use neuron_core::{BUILT_INS, EffectClass, Error, ErrorClass, Json, Result, check_name};
use neuron_policy::{Autonomy, MicroEuros, Reversibility, ToolTraits};

use crate::Host;

/// A function of the runtime, with what the policy must know about it.
pub struct Tool {
    pub(crate) name: String,
    pub(crate) traits: ToolTraits,
    handler: Box<dyn Fn(ToolCall) -> BoxFuture<'static, Result<ToolReply>> + Send + Sync>,
}

/// One use of a tool.
#[derive(Clone, Debug)]
pub struct ToolCall {
    /// What the neuron passed: always an object, and never to be trusted.
    pub input: Json,
    /// The neuron that calls.
    pub caller: String,
    /// Who made the root call.
    pub sender: String,
    /// The root call's trace.
    pub trace: String,
    /// The level that the root call was given, if any.
    pub autonomy: Option<Autonomy>,
    /// Whether the root call is a dry run.
    pub dry_run: bool,
    /// When the calling neuron runs out of time.
    pub deadline: Option<std::time::Instant>,
}

/// What a tool returns.
#[derive(Clone, Debug)]
pub struct ToolReply {
    /// What the neuron gets.
    pub value: Json,
    /// What this use cost, if not what the tool declares.
    pub cost: Option<MicroEuros>,
}

impl<T: Into<Json>> From<T> for ToolReply {
    fn from(value: T) -> Self {
        Self { value: value.into(), cost: None }
    }
}

impl Tool {
    /// A tool that is taken to be irreversible, and so is asked about, until it says otherwise.
    ///
    /// Its future is dropped when the call ends first, and must not block its thread.
    pub fn new<F, R>(
        name: impl Into<String>,
        handler: impl Fn(ToolCall) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<R>> + Send + 'static,
        R: Into<ToolReply>,
    {
        Self {
            name: name.into(),
            traits: ToolTraits {
                class: None,
                reversibility: Reversibility::Irreversible,
                cost: MicroEuros(0),
            },
            handler: Box::new(move |call| handler(call).map(|reply| reply.map(Into::into)).boxed()),
        }
    }

    /// Declares the kind of effect that it has, such as `http`. Without one it only computes.
    #[must_use]
    pub fn effect_class(mut self, class: EffectClass) -> Self {
        self.traits.class = Some(class);
        self
    }

    /// Declares whether a use can be taken back.
    #[must_use]
    pub fn reversibility(mut self, reversibility: Reversibility) -> Self {
        self.traits.reversibility = reversibility;
        self
    }

    /// Declares the most that one use costs, which is reserved before each.
    #[must_use]
    pub fn cost(mut self, cost: MicroEuros) -> Self {
        self.traits.cost = cost;
        self
    }

    /// Whether a use leaves the world as it was.
    pub(crate) fn only_reads(&self) -> bool {
        self.traits.reversibility != Reversibility::Irreversible
            && matches!(self.traits.class, None | Some(EffectClass::FsRead | EffectClass::Http))
    }

    /// Refuses a dry run the use of a tool that changes something.
    pub(crate) fn check_dry_run(&self, is_dry_run: bool) -> Result<()> {
        if is_dry_run && !self.only_reads() {
            let message =
                format!("a dry run does not use `{}`, which changes something", self.name);
            return Err(Error::new(ErrorClass::Policy, message));
        }
        Ok(())
    }

    pub(crate) async fn run(&self, call: ToolCall) -> Result<ToolReply> {
        let reply = AssertUnwindSafe(async { (self.handler)(call).await }).catch_unwind().await;
        reply.unwrap_or_else(|_| Err(Error::host(format!("the tool `{}` panicked", self.name))))
    }
}

impl Host {
    /// Offers a tool to the neurons that list it in `may_call`, replacing any of the same name.
    pub fn register_tool(&self, tool: Tool) -> Result<()> {
        check_name(&tool.name)?;
        if BUILT_INS.contains(&tool.name.as_str()) || self.0.registry.is_installed(&tool.name)? {
            let message =
                format!("the name `{}` belongs to a built-in or an installed neuron", tool.name);
            return Err(Error::new(ErrorClass::Usage, message).hint("give the tool another name"));
        }
        self.0.tools.write().insert(tool.name.clone(), Arc::new(tool));
        Ok(())
    }

    pub(crate) fn tool(&self, name: &str) -> Option<Arc<Tool>> {
        self.0.tools.read().get(name).cloned()
    }
}
