//! Answers the requests of one connection.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::http::request::Parts;
use futures_util::FutureExt;
use neuron_host::{CallOptions, CallResult, Error, ErrorClass, Json};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, ErrorCode, ErrorData, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, SubscriptionFilter,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{RoleServer, ServerHandler};
use tokio::runtime::Handle;

use super::agent::Agent;
use super::ask::{Asking, Step};
use super::message::Luggage;
use super::schema::Structured;
use super::{fixed, reply, workers};
use crate::http::trace;

/// How often a session that only listens checks that its client is still there.
const LIVENESS_INTERVAL: Duration = Duration::from_secs(10);

pub(super) struct Handler {
    agent: Arc<Agent>,
    is_announcing: AtomicBool,
    /// Where long calls go, if not to the threads that serve the connection.
    workers: Option<Handle>,
}

impl Handler {
    pub fn new(agent: Arc<Agent>) -> Self {
        Self { agent, is_announcing: AtomicBool::new(false), workers: None }
    }

    pub fn with_workers(self, workers: Handle) -> Self {
        Self { workers: Some(workers), ..self }
    }

    async fn call(
        &self,
        request: CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let parts = context.extensions.get::<Parts>();
        let luggage = match parts {
            Some(parts) => parts.extensions.get::<Luggage>(),
            None => context.extensions.get::<Luggage>(),
        };
        let luggage =
            luggage.ok_or_else(|| ErrorData::internal_error("the arguments were lost", None))?;
        let arguments = luggage.arguments.as_deref().unwrap_or("{}");
        let tool = &*request.name;
        let asking = Asking { agent: &self.agent, context, tool, arguments };
        let step = match request.request_state {
            Some(state) => asking.resume(&state, request.input_responses).boxed().await?,
            None => {
                let called = self.dispatch(tool, arguments, self.options(context, parts)).await;
                match called.unwrap_or_else(CallResult::from) {
                    result if result.proposal.is_some() => asking.settle(result).boxed().await,
                    result => Step::Ended(Box::new(result)),
                }
            }
        };
        let result = match step {
            Step::Ended(result) => result.for_agent(),
            Step::AwaitsRetry(question) => return Ok(question.into()),
        };
        if let Some(error) = &result.error
            && error.class == ErrorClass::NotFound
            && self.is_unknown(tool).boxed().await
        {
            return Err(reply::protocol_error(ErrorCode::INVALID_PARAMS, error.clone()));
        }
        if tool == fixed::CREATE && result.ok {
            // So that the model has the new tool on its next turn.
            self.agent.catalog.recheck().boxed().await;
        }
        let reply = if fixed::has(tool) {
            reply::whole(&result)
        } else {
            reply::value(result, Structured::of(context.protocol_version().as_ref()))
        };
        Ok(reply.into())
    }

    /// A call also ends in `not_found` when the neuron is there and a callee is not.
    async fn is_unknown(&self, tool: &str) -> bool {
        let name = tool.to_owned();
        let status = self.agent.host.blocking(move |host| host.registry().status(&name).map(drop));
        !fixed::has(tool) && status.await.is_err_and(|error| error.class == ErrorClass::NotFound)
    }

    fn options(&self, context: &RequestContext<RoleServer>, parts: Option<&Parts>) -> CallOptions {
        let header = || parts?.headers.get("traceparent")?.to_str().ok();
        let trace = context.meta.get_traceparent().or_else(header).and_then(trace::parse);
        let options = self.agent.options.clone();
        CallOptions { trace: trace.map(str::to_owned).or(options.trace), ..options }
    }

    async fn dispatch(
        &self,
        tool: &str,
        arguments: &str,
        options: CallOptions,
    ) -> neuron_host::Result<CallResult> {
        let (host, tool, arguments) =
            (self.agent.host.clone(), tool.to_owned(), arguments.to_owned());
        let call = if fixed::has(&tool) {
            async move { fixed::call(&host, &tool, &arguments, options).await }.boxed()
        } else {
            async move { Ok(host.invoke_with(&tool, Json::parse(arguments)?, options).await) }
                .boxed()
        };
        match &self.workers {
            Some(workers) => workers::finish_on(workers, call).await,
            None => call.await,
        }
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let tools = ServerCapabilities::builder().enable_tools().enable_tool_list_changed();
        ServerConfig::new(tools.build())
            .with_server_info(Implementation::new("neuron-host", env!("CARGO_PKG_VERSION")))
            .with_instructions(include_str!("texts/instructions.md"))
    }

    async fn list_tools(
        &self,
        request: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let cursor = request.and_then(|request| request.cursor);
        let output = Structured::of(context.protocol_version().as_ref());
        self.agent.catalog.page(cursor.as_deref(), output).await.map_err(|error| {
            let is_theirs = error.class == ErrorClass::Usage;
            let code =
                if is_theirs { ErrorCode::INVALID_PARAMS } else { ErrorCode::INTERNAL_ERROR };
            reply::protocol_error(code, error)
        })
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        // Dropping the call stops the guest.
        let call = self.call(request, &context);
        neuron_host::run_until(context.ct.cancelled(), call).await.unwrap_or_else(|()| {
            let cancelled = Error::new(ErrorClass::Cancelled, "the call was cancelled");
            Ok(reply::value(cancelled.into(), Structured::Objects).into())
        })
    }

    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        // rmcp narrows it to what `get_info` declares.
        Some(requested.clone())
    }

    /// From 2026-07-28, a client subscribes to changes.
    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let announce = || async { context.sink().notify_tool_list_changed().await.is_ok() };
        let is_wanted = context.accepted().tools_list_changed == Some(true);
        tokio::select! {
            () = self.agent.catalog.on_change(announce), if is_wanted => {}
            () = context.cancelled() => {}
            () = self.agent.closing.cancelled() => {}
        }
        Ok(())
    }

    /// Before that, every session is told of them.
    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let peer = context.peer;
        drop(context.extensions);
        if peer.peer_info().is_none() || self.is_announcing.swap(true, Ordering::Relaxed) {
            return;
        }
        let announce = || async {
            // It also fails while an HTTP client has no stream open.
            peer.notify_tool_list_changed().await.is_ok() || !peer.is_transport_closed()
        };
        let gone = async {
            while !peer.is_transport_closed() {
                tokio::time::sleep(LIVENESS_INTERVAL).await;
            }
        };
        tokio::select! {
            () = self.agent.catalog.on_change(announce) => {}
            () = gone => {}
            () = self.agent.closing.cancelled() => {}
        }
    }
}
