//! What a running neuron can ask of the host beyond files: callees, HTTP and kv.

use std::sync::Arc;

use neuron_core::{Effect, Json, Result};
use neuron_files::View;
use neuron_governance::Reservation;
use neuron_net::Permissions;
use neuron_registry::Neuron;
use neuron_registry::journal::{self, InvocationId};
use neuron_sandbox::{
    Callee, CtxError, ErrorKind, Fork, HttpRequest, Pending, Reply, Services, StreamedBody,
    StreamedResponse,
};
use neuron_store::KvTransaction;

use super::activity::Activity;
use super::wire::{from_response, http_failure, kv_failure, to_request};
use super::{BoundCall, CallTree, nested, overlap};
use crate::request::Request;
use crate::{Tool, ToolCall, contract};

/// The services of one running neuron, and its place among the calls of its tree.
pub(crate) struct GuestServices {
    pub tree: Arc<CallTree>,
    pub neuron: Arc<Neuron>,
    pub id: InvocationId,
    pub depth: u32,
    /// The call that made this one, if it is nested.
    pub parent: Option<journal::Parent>,
    pub activity: Arc<Activity>,
    /// Includes the staged writes of its callers, and replaces their transaction if this call
    /// succeeds.
    pub kv: KvTransaction,
    /// Whether anything in the tree may write files.
    files_may_change: bool,
}

impl GuestServices {
    pub fn root(call: &BoundCall, neuron: &Arc<Neuron>, id: InvocationId) -> Self {
        let (tree, activity) = (call.tree.clone(), Activity::new(permissions(call, neuron), None));
        Self {
            files_may_change: overlap::may_write_files(&tree, neuron.manifest()),
            kv: KvTransaction::new(tree.request.sender()),
            tree,
            neuron: neuron.clone(),
            id,
            depth: 0,
            parent: None,
            activity,
        }
    }

    pub fn callee(&self, call: &BoundCall, neuron: &Arc<Neuron>, id: InvocationId) -> Self {
        self.activity.called(neuron.name());
        let activity = Activity::new(permissions(call, neuron), Some(self.activity.clone()));
        Self {
            tree: self.tree.clone(),
            neuron: neuron.clone(),
            id,
            depth: self.depth + 1,
            parent: Some(journal::Parent {
                invocation: self.id,
                neuron: self.neuron.name().to_owned(),
            }),
            activity,
            kv: self.kv.clone(),
            files_may_change: self.files_may_change,
        }
    }

    /// Runs a registered tool, and settles the money that was reserved for it.
    pub async fn use_tool(
        &self,
        tool: &Tool,
        input: &Json,
        reservation: Option<Reservation>,
        deadline: Option<std::time::Instant>,
    ) -> Result<Json> {
        let Request { host, options, .. } = &*self.tree.request;
        self.activity.called(&tool.name);
        self.activity.used(Effect::Tool(tool.name.clone()));
        self.activity.expects(tool.traits.cost);
        let caller = self.neuron.name().to_owned();
        let reply = tool
            .run(ToolCall {
                input: input.clone(),
                caller,
                sender: options.sender.clone(),
                trace: self.tree.request.trace().to_owned(),
                autonomy: options.autonomy,
                dry_run: options.dry_run,
                deadline,
            })
            .await;
        // A tool that failed may still have spent what it declares.
        let cost = reply.as_ref().ok().and_then(|reply| reply.cost).unwrap_or(tool.traits.cost);
        self.activity.spent(cost, tool.traits.cost);
        let governance = &host.0.governance;
        match reservation {
            Some(reservation) => governance.settle(reservation, cost).await?,
            None if cost.0 > 0 => drop(governance.report_cost(None, cost).await?),
            None => {}
        }
        reply.map(|reply| reply.value)
    }

    fn use_kv(&mut self) -> Reply<()> {
        contract::check_kv(self.neuron.manifest())?;
        self.kv.bind(self.neuron.storage(), self.neuron.kv_id());
        self.activity.used(Effect::Kv);
        Ok(())
    }
}

fn permissions(call: &BoundCall, neuron: &Neuron) -> Permissions {
    let from_input = call.target.needs.iter().filter(|need| need.field.is_some());
    Permissions::new(&neuron.manifest().capabilities)
        .with_input(from_input.map(|need| &need.effect))
        .dry_run(call.tree.request.options.dry_run)
}

impl Services for GuestServices {
    fn call<'a>(&'a mut self, callee: Callee<'a>) -> Pending<'a, String> {
        Box::pin(async move {
            contract::check_may_call(self.neuron.manifest(), callee.name)?;
            let value = nested::call(self, callee).await;
            value.map(Json::into_text).map_err(|error| CtxError::new(ErrorKind::Callee, error))
        })
    }

    fn fork(&self, name: &str, files: &View) -> Option<Fork> {
        let levels = overlap::levels(&self.tree, name, self.files_may_change)?;
        let twin = Self {
            tree: self.tree.clone(),
            neuron: self.neuron.clone(),
            parent: self.parent.clone(),
            activity: self.activity.clone(),
            // A callee that overlaps never has `kv`, so an empty transaction will do.
            kv: KvTransaction::new(self.tree.request.sender()),
            ..*self
        };
        Some(Fork { services: Box::new(twin), files: files.beside(), levels })
    }

    fn http(
        &mut self,
        request: HttpRequest,
        streamed: Option<StreamedBody>,
    ) -> Pending<'static, StreamedResponse> {
        let (tree, activity) = (self.tree.clone(), self.activity.clone());
        Box::pin(async move {
            let checked = tree.check_new_marks().await;
            checked.map_err(|error| CtxError::new(ErrorKind::Refused, error))?;
            let request = to_request(request, streamed.map(|body| tree.checked_body(body)));
            let sent = tree.request.host.0.http.send(request, &activity.permissions);
            sent.await.map(from_response).map_err(http_failure)
        })
    }

    fn secret(&mut self, name: &str) -> Reply<String> {
        self.activity.permissions.placeholder(name).map_err(http_failure)
    }

    fn kv_get<'a>(&'a mut self, key: &'a str) -> Pending<'a, Option<String>> {
        Box::pin(async move {
            self.use_kv()?;
            // Moved, not cloned: a second owner would make the next write copy all staged ones.
            let mut staged =
                std::mem::replace(&mut self.kv, KvTransaction::new(self.tree.request.sender()));
            let (neuron, key) =
                (self.neuron.clone(), contract::kv_key(&self.neuron, key).into_owned());
            let read = self.tree.request.host.blocking(move |host| {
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
            let key = contract::kv_key(&self.neuron, key);
            self.kv.set(self.neuron.storage(), &key, json).map_err(kv_failure)
        })
    }

    fn kv_delete<'a>(&'a mut self, key: &'a str) -> Pending<'a, ()> {
        Box::pin(async move {
            self.use_kv()?;
            let key = contract::kv_key(&self.neuron, key);
            self.kv.delete(self.neuron.storage(), &key).map_err(kv_failure)
        })
    }
}
