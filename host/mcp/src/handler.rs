//! Answers the requests of one connection.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::body::Bytes;
use axum::http::request::Parts;
use futures_util::FutureExt;
use neuron_host::{CallOptions, CallResult, Caller, ErrorClass, Json, Stop};
use neuron_http::{body, trace};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, ErrorCode, ErrorData, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, SubscriptionFilter,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{RoleServer, ServerHandler};

use crate::agent::Agent;
use crate::ask::{Elicitation, Step};
use crate::message::OpenRequest;
use crate::schema::Structured;
use crate::{fixed, reply};

/// How often a session that only listens checks that its client is still there.
const LIVENESS_INTERVAL: Duration = Duration::from_secs(10);

pub(crate) struct Handler {
    agent: Arc<Agent>,
    is_announcing: AtomicBool,
}

impl Handler {
    pub fn new(agent: Arc<Agent>) -> Self {
        Self { agent, is_announcing: AtomicBool::new(false) }
    }

    async fn call(
        &self,
        caller: &Caller,
        request: CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let parts = context.extensions.get::<Parts>();
        let open = match parts {
            Some(parts) => parts.extensions.get::<OpenRequest>(),
            None => context.extensions.get::<OpenRequest>(),
        };
        let open =
            open.ok_or_else(|| ErrorData::internal_error("the arguments were lost", None))?;
        let (tool, arguments) = (&*request.name, &open.arguments);
        let elicitation =
            Elicitation { caller, closing: &self.agent.closing, context, tool, arguments };
        let step = match request.request_state {
            Some(state) => elicitation.resume(&state, request.input_responses).await?,
            None => {
                let trace =
                    (context.meta.get_traceparent().and_then(trace::parse).map(str::to_owned))
                        .or_else(|| trace::from_headers(&parts?.headers));
                let options = CallOptions { trace, ..CallOptions::default() };
                let called = dispatch(caller, tool, arguments, options).await;
                elicitation.settle(called.unwrap_or_else(CallResult::from)).await
            }
        };
        let result = match step {
            Step::Ended(result) => *result,
            Step::AwaitsRetry(question) => return Ok(question.into()),
        };
        if fixed::has(tool) {
            if tool == fixed::CREATE && result.ok {
                // So that the model has the new tool on its next turn.
                self.agent.catalog.announce_change();
            }
            return Ok(reply::whole(&result).into());
        }
        // A call also ends in `not_found` when the neuron is there and a callee is not.
        if let Some(error) = &result.error
            && error.class == ErrorClass::NotFound
            && caller.is_installed(tool).await == Ok(false)
        {
            return Err(reply::protocol_error(ErrorCode::INVALID_PARAMS, error.clone()));
        }
        Ok(reply::value(result, Structured::of(context.protocol_version().as_ref())).into())
    }
}

async fn dispatch(
    caller: &Caller,
    tool: &str,
    arguments: &Bytes,
    options: CallOptions,
) -> neuron_host::Result<CallResult> {
    if fixed::has(tool) {
        return fixed::call(caller, tool, arguments, options).await;
    }
    let input = body::parse(caller, arguments, |arguments| Json::from_bytes(arguments)).await?;
    Ok(caller.invoke(tool, input, options).await)
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let tools = ServerCapabilities::builder().enable_tools().enable_tool_list_changed();
        ServerConfig::new(tools.build())
            .with_server_info(Implementation::new("neuron-host", env!("CARGO_PKG_VERSION")))
            .with_instructions(include_str!("../texts/instructions.md"))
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
        // The client can stop this one call, and the server all of them.
        let caller = self.agent.caller.stopped_by(Stop::from(context.ct.child_token()));
        let mut call = self.call(&caller, request, &context).boxed();
        tokio::select! {
            biased;
            () = self.agent.caller.stop().requested() => caller.stop().request(),
            reply = &mut call => return reply,
        }
        call.await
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
