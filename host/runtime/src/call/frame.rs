//! What a running neuron can ask of the host beyond files: callees, HTTP and kv.

use std::sync::Arc;

use neuron_core::{Effect, Error, ErrorClass, Json, Result};
use neuron_governance::Reservation;
use neuron_net::Permissions;
use neuron_registry::Neuron;
use neuron_registry::journal::InvocationId;
use neuron_sandbox::{
    Callee, CtxError, ErrorKind, HttpRequest, Pending, Reply, Services, StreamedBody,
    StreamedResponse,
};
use neuron_store::KvTransaction;

use super::row::Trail;
use super::wire::{from_response, http_failure, kv_failure, to_request};
use super::{Chain, Origin, Report, Subject, call};
use crate::result::Ending;
use crate::{Tool, ToolCall, contract};

/// One neuron's place in a chain of calls.
pub(super) struct Frame {
    chain: Arc<Chain>,
    pub neuron: Arc<Neuron>,
    pub id: InvocationId,
    pub depth: u32,
    pub trail: Arc<Trail>,
    /// Holds the staged writes of its callers too, and replaces theirs when it succeeds.
    pub kv: KvTransaction,
}

impl Frame {
    pub fn root(subject: &Subject, neuron: &Arc<Neuron>, id: InvocationId) -> Self {
        let chain = subject.chain.clone();
        let trail = Trail::new(permissions(&chain, neuron), None);
        Self {
            kv: KvTransaction::new(&chain.options.sender),
            chain,
            neuron: neuron.clone(),
            id,
            depth: 0,
            trail,
        }
    }

    pub fn callee(&self, neuron: &Arc<Neuron>, id: InvocationId) -> Self {
        self.trail.called(neuron.name());
        let trail = Trail::new(permissions(&self.chain, neuron), Some(self.trail.clone()));
        Self {
            chain: self.chain.clone(),
            neuron: neuron.clone(),
            id,
            depth: self.depth + 1,
            trail,
            kv: self.kv.clone(),
        }
    }

    /// Runs a registered tool, and settles the money that was reserved for it.
    pub async fn use_tool(
        &self,
        tool: &Tool,
        input: &Json,
        reservation: Option<Reservation>,
    ) -> Result<Json> {
        let Chain { host, options, .. } = &*self.chain;
        let (reply, cost) = if options.dry_run && !tool.only_reads() {
            let message =
                format!("a dry run does not use `{}`, which changes something", tool.name);
            (Err(Error::new(ErrorClass::Policy, message)), Default::default())
        } else {
            self.trail.called(&tool.name);
            self.trail.used(Effect::Tool(tool.name.clone()));
            self.trail.expects(tool.traits.cost);
            let caller = self.neuron.name().to_owned();
            let reply = tool
                .run(ToolCall {
                    input: input.clone(),
                    caller,
                    sender: options.sender.clone(),
                    trace: self.chain.trace().to_owned(),
                    autonomy: options.autonomy,
                    dry_run: options.dry_run,
                })
                .await;
            // A tool that failed may still have spent what it declares.
            let cost = reply.as_ref().ok().and_then(|reply| reply.cost).unwrap_or(tool.traits.cost);
            (reply, cost)
        };
        self.trail.spent(cost);
        match reservation {
            Some(reservation) => {
                host.blocking(move |host| host.governance().settle(reservation, cost)).await?
            }
            None if cost.0 > 0 => {
                host.blocking(move |host| host.governance().report_cost(cost).map(drop)).await?
            }
            None => {}
        }
        reply.map(|reply| reply.value)
    }

    fn use_kv(&mut self) -> Reply<()> {
        contract::check_kv(self.neuron.manifest())?;
        self.kv.bind(self.neuron.storage(), self.neuron.kv_id());
        self.trail.used(Effect::Kv);
        Ok(())
    }
}

fn permissions(chain: &Chain, neuron: &Neuron) -> Permissions {
    Permissions::new(&neuron.manifest().capabilities).dry_run(chain.options.dry_run)
}

impl Services for Frame {
    fn call<'a>(&'a mut self, callee: Callee<'a>) -> Pending<'a, String> {
        Box::pin(async move {
            let Callee { name, input, files, allowance, usage, logs } = callee;
            contract::check_may_call(self.neuron.manifest(), name)?;
            let chain = self.chain.clone();
            let ending = async {
                let (pinned, input) = (chain.callee(name)?, contract::callee_input(input)?);
                let report = Report {
                    id: InvocationId::new(chain.host.clock().now()),
                    usage,
                    logs,
                    warnings: &mut Vec::new(),
                };
                call(chain, pinned, input, Origin::Nested { frame: self, files, allowance }, report)
                    .await
            };
            match ending.await {
                Ok(Ending::Value(value)) => Ok(value.into_text()),
                Ok(_) => Err(CtxError::new(
                    ErrorKind::Io,
                    Error::host("a nested call cannot wait for approval"),
                )),
                Err(error) => Err(CtxError::new(ErrorKind::Callee, error)),
            }
        })
    }

    fn http(
        &mut self,
        request: HttpRequest,
        streamed: Option<StreamedBody>,
    ) -> Pending<'static, StreamedResponse> {
        let (host, trail) = (self.chain.host.clone(), self.trail.clone());
        Box::pin(async move {
            let sent = host.0.http.send(to_request(request, streamed), &trail.permissions);
            sent.await.map(from_response).map_err(http_failure)
        })
    }

    fn secret(&mut self, name: &str) -> Reply<String> {
        self.trail.permissions.placeholder(name).map_err(http_failure)
    }

    fn kv_get<'a>(&'a mut self, key: &'a str) -> Pending<'a, Option<String>> {
        Box::pin(async move {
            self.use_kv()?;
            // Moved, not cloned: a second owner would make the next write copy all staged ones.
            let mut staged =
                std::mem::replace(&mut self.kv, KvTransaction::new(&self.chain.options.sender));
            let (neuron, key) = (self.neuron.clone(), key.to_owned());
            let read = self.chain.host.blocking(move |host| {
                Ok((host.0.kv.get(&mut staged, neuron.storage(), &key), staged))
            });
            let (value, staged) = read.await.map_err(kv_failure)?;
            self.kv = staged;
            value.map_err(kv_failure)
        })
    }

    fn kv_set<'a>(&'a mut self, key: &'a str, json: &'a str) -> Pending<'a, ()> {
        Box::pin(async move {
            self.use_kv()?;
            self.kv.set(self.neuron.storage(), key, json).map_err(kv_failure)
        })
    }

    fn kv_delete<'a>(&'a mut self, key: &'a str) -> Pending<'a, ()> {
        Box::pin(async move {
            self.use_kv()?;
            self.kv.delete(self.neuron.storage(), key).map_err(kv_failure)
        })
    }
}
