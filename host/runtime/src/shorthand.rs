//! The operator's commonest acts, as methods of `Host`. Each is an [`Operation`] of a [`Caller`].

use std::path::{Path, PathBuf};

use neuron_core::{Bundle, Context, Json, Result, Script};
use neuron_governance::Answer;

use crate::{CallOptions, CallResult, Caller, Host, InstallReport, Operation};

impl Host {
    /// Calls a neuron as the operator.
    ///
    /// Dropping the future stops the guest, discards its writes and journals it as `cancelled`.
    pub fn invoke<'a>(&self, name: &'a str, input: impl Into<Json>) -> Operation<'a, CallResult> {
        self.invoke_with(name, input, CallOptions::default())
    }

    /// As [`Host::invoke`], with a sender, a trace and more.
    pub fn invoke_with<'a>(
        &self,
        name: &'a str,
        input: impl Into<Json>,
        options: CallOptions,
    ) -> Operation<'a, CallResult> {
        let input = input.into();
        self.operate(|operator| async move { operator.invoke(name, input, options).await })
    }

    /// Runs a script once as the operator: see [`Caller::exec`].
    pub fn exec(&self, script: Script, options: CallOptions) -> Operation<'static, CallResult> {
        self.operate(|operator| async move { operator.exec(script, options).await })
    }

    /// Tests, signs and installs the neuron in `dir`.
    ///
    /// It never builds: a crate's build scripts would run outside the sandbox.
    pub fn install(&self, dir: impl AsRef<Path>) -> Operation<'static, Result<InstallReport>> {
        let dir = dir.as_ref().to_owned();
        self.operate(|operator| async move {
            operator.install(operator.offload(|| Bundle::read(dir)).await?).await
        })
    }

    /// Installs for an agent: see [`Caller::create`].
    pub fn create(&self, bundle: Bundle, options: CallOptions) -> Operation<'static, CallResult> {
        self.operate(|operator| async move { operator.create(bundle, options).await })
    }

    /// Decides a proposal of `sender`: see [`Caller::answer`]. The audit log names `channel`.
    pub fn answer<'a>(
        &self,
        id: &'a str,
        sender: &'a str,
        answer: Answer,
        channel: &str,
    ) -> Operation<'a, Result<Option<CallResult>>> {
        let operator = self.operator(channel);
        Operation::new(operator.stop().clone(), async move {
            operator.acting_for(sender)?.answer(id, answer).await
        })
    }

    /// Restores what one of `sender`'s calls changed, and returns the paths.
    pub fn undo<'a>(
        &self,
        invocation: &'a str,
        sender: &'a str,
    ) -> Operation<'a, Result<Vec<PathBuf>>> {
        self.operate(|operator| async move {
            let value = operator.acting_for(sender)?.undo(invocation).await.into_value()?;
            serde_json::from_value(value.field("restored")).host_context(|| "cannot list the paths")
        })
    }

    fn operate<'a, F>(&self, work: impl FnOnce(Caller) -> F) -> Operation<'a, F::Output>
    where
        F: Future + Send + 'a,
    {
        let operator = self.caller(self.0.library_operator.clone());
        Operation::new(operator.stop().clone(), work(operator))
    }
}
