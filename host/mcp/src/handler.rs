//! Answers the requests of one connection.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::http::request::Parts;
use futures_util::FutureExt;
use neuron_host::{
    CallOptions, Caller, Error, ErrorClass, Json, Stop, fixed_tool, with_preparation_timeout,
};
use neuron_http::{body, trace};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, ErrorCode, ErrorData, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, SubscriptionFilter,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{RoleServer, ServerHandler};
use tracing::Instrument;

use crate::agent::Agent;
use crate::ask::{Elicitation, Step};
use crate::message::OpenRequest;
use crate::schema::Structured;
use crate::{reply, timeouts};

/// How often a session that only listens checks that its client is still there.
const LIVENESS_INTERVAL: Duration = Duration::from_secs(10);
/// The fixed tools that change the list of tools.
const CHANGING_THE_LIST: [&str; 3] = ["create_neuron", "save_neuron", "remove_neuron"];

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
        let elicitation = Elicitation { caller, agent: &self.agent, context, tool, arguments };
        let is_repeated = request.request_state.is_some();
        let step = match request.request_state {
            Some(state) => elicitation.resume(&state, request.input_responses).await?,
            None => {
                let parent =
                    (context.meta.get_traceparent().filter(|it| trace::parse(it).is_some()))
                        .or_else(|| trace::header(&parts?.headers));
                let trace = parent.and_then(trace::parse).map(str::to_owned);
                let options = CallOptions { trace, ..CallOptions::default() };
                let result = match body::parse(caller, arguments, |it| Json::from_bytes(it)).await {
                    Ok(arguments) => {
                        let call = caller.call_tool(tool, arguments, options);
                        let call = call.instrument(trace::server_span("tools/call", parent));
                        with_preparation_timeout(timeouts::preparation(), call).await
                    }
                    Err(error) => error.into(),
                };
                elicitation.settle(result).await
            }
        };
        let mut result = match step {
            Step::Ended(result) => *result,
            Step::AwaitsRetry(question) => return Ok(question.into()),
        };
        if result.ok && CHANGING_THE_LIST.contains(&tool) {
            // Announce at once, so that the model has the new list on its next turn.
            self.agent.catalog.announce_change();
        }
        // A call also ends in `not_found` when the neuron is there and a callee is not.
        if let Some(error) = &result.error
            && error.class == ErrorClass::NotFound
            && fixed_tool(tool).is_none()
            && caller.is_installed(tool).await == Ok(false)
        {
            return Err(reply::protocol_error(ErrorCode::INVALID_PARAMS, error.clone()));
        }
        if context.ct.is_cancelled() {
            // A cancelled request gets no reply, so it tells the model nothing.
            if let Some(pending) = &result.proposal {
                self.agent.unreported.add(&pending.proposal.id, tool);
            }
        } else if !is_repeated {
            // A client that is answering questions may still answer those of its other calls.
            result.warnings.extend(self.agent.unreported.take_warnings());
        }
        let allowed = Structured::of(context.protocol_version().as_ref());
        Ok(reply::of(caller, tool, result, allowed).into())
    }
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
        if request.and_then(|request| request.cursor).is_some_and(|cursor| !cursor.is_empty()) {
            let error = Error::usage("this server did not give that cursor")
                .hint("list again without a cursor");
            return Err(reply::protocol_error(ErrorCode::INVALID_PARAMS, error));
        }
        let listed = self.agent.catalog.list(Structured::of(context.protocol_version().as_ref()));
        listed.await.map_err(|error| reply::protocol_error(ErrorCode::INTERNAL_ERROR, error))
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
        // rmcp narrows the request to what `get_info` declares.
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

    /// Before 2026-07-28, every session is told of changes without subscribing.
    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let peer = context.peer;
        drop(context.extensions);
        if peer.peer_info().is_none() || self.is_announcing.swap(true, Ordering::Relaxed) {
            return;
        }
        let announce = || async {
            // Notifying also fails while an HTTP client has no stream open, so stop only once the
            // transport is closed.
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
