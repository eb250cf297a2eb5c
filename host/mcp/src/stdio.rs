//! One client on standard input and output, a message a line.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use neuron_core::Context;
use neuron_host::{Caller, Error, Result, Stop};
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, ServerJsonRpcMessage, ServerResult};
use rmcp::service::ServerInitializeError;
use rmcp::transport::Transport;
use rmcp::{RoleServer, ServiceExt};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::runtime::Handle;
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

use crate::agent::Agent;
use crate::batch::{self, Batches};
use crate::exact;
use crate::handler::Handler;
use crate::message::{self, ID_SEARCH_BYTES, MAX_MESSAGE_BYTES, OpenRequest, Refusal};
use crate::streams::{self, Input, Output};

const BUFFER_BYTES: usize = 64 << 10;
/// While a client leaves this much unread, nothing more is read from it.
const MAX_UNSENT_BYTES: usize = 64 << 20;
/// How long running calls may go on after the input has ended.
const GRACE: Duration = Duration::from_secs(5);
/// How long the last answers wait for a client that has stopped reading.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(5);

/// Serves MCP to `agent`, on the runtime `workers`, until standard input ends or its stop is requested.
///
/// Every running call is answered first: as `cancelled`, or with the result of a commit that has begun.
pub async fn stdio(agent: Caller, workers: Handle) -> Result<()> {
    let (closing, stop_calls) = (CancellationToken::new(), Stop::default());
    let _closes = closing.clone().drop_guard();
    let served = workers.spawn(serve(agent.stopped_by(stop_calls.clone()), closing.clone()));
    workers.spawn(async move {
        let grace_is_over = async {
            closing.cancelled().await;
            tokio::time::sleep(GRACE).await;
        };
        tokio::select! {
            () = agent.stop().requested() => closing.cancel(),
            () = grace_is_over => {}
        }
        stop_calls.request();
    });
    served.await.host_context(|| "the MCP connection failed")?
}

async fn serve(caller: Caller, closing: CancellationToken) -> Result<()> {
    let agent = Agent::new(caller, closing.clone());
    let (input, output) =
        streams::open().host_context(|| "cannot use standard input and output")?;
    let (outbox, outgoing) = mpsc::unbounded_channel();
    let unsent = watch::Sender::new(0);
    let writer = tokio::spawn(write(output, outgoing, unsent.clone(), closing));
    let lines = Lines {
        agent: agent.clone(),
        input: BufReader::with_capacity(BUFFER_BYTES, input),
        line: Vec::new(),
        is_too_large: false,
        has_asked: false,
        admitted: VecDeque::new(),
        batches: None,
        outbox,
        unsent,
    };
    let served = match Handler::new(agent).serve(lines).await {
        Ok(service) => service.waiting().await.map(drop).map_err(|cause| cause.to_string()),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(cause) => Err(cause.to_string()),
    };
    drop(tokio::time::timeout(FLUSH_TIMEOUT, writer).await);
    served.map_err(|cause| Error::host(format!("the MCP connection failed: {cause}")))
}

async fn write(
    mut output: Output,
    mut outgoing: mpsc::UnboundedReceiver<Vec<u8>>,
    unsent: watch::Sender<usize>,
    closing: CancellationToken,
) {
    while let Some(line) = outgoing.recv().await {
        if output.write_all(&line).await.is_err() || output.flush().await.is_err() {
            return closing.cancel();
        }
        unsent.send_modify(|bytes| *bytes -= line.capacity());
    }
}

/// Unlike rmcp's own transport, it answers what it cannot read, and its memory is bounded.
struct Lines {
    agent: Arc<Agent>,
    input: BufReader<Input>,
    /// Kept here because rmcp drops `receive` whenever it has something to send.
    line: Vec<u8>,
    is_too_large: bool,
    has_asked: bool,
    /// Read, and not yet passed on.
    admitted: VecDeque<ClientJsonRpcMessage>,
    /// There once the client has chosen the revision that has them.
    batches: Option<Batches>,
    outbox: mpsc::UnboundedSender<Vec<u8>>,
    unsent: watch::Sender<usize>,
}

impl Lines {
    fn post(&self, mut line: Vec<u8>) {
        line.push(b'\n');
        self.unsent.send_modify(|bytes| *bytes += line.capacity());
        // If the writer has gone, it has closed the connection.
        drop(self.outbox.send(line));
    }

    fn post_finished_batches(&mut self) {
        for reply in self.batches.as_mut().map(Batches::take_finished).unwrap_or_default() {
            self.post(reply);
        }
    }

    /// Completes `line`, or gives `None` at the end of input. Of a line too large, it keeps the ends.
    async fn read_line(&mut self) -> Option<()> {
        if *self.unsent.borrow() > MAX_UNSENT_BYTES {
            self.unsent.subscribe().wait_for(|bytes| *bytes <= MAX_UNSENT_BYTES).await.ok()?;
        }
        loop {
            let available = self.input.fill_buf().await.ok()?;
            if available.is_empty() {
                return (!self.line.is_empty()).then_some(());
            }
            let end = memchr::memchr(b'\n', available);
            let taken = end.map_or(available.len(), |end| end + 1);
            self.line.extend_from_slice(&available[..taken]);
            self.input.consume(taken);
            self.is_too_large |= self.line.len() > MAX_MESSAGE_BYTES;
            if self.is_too_large {
                self.line.drain(ID_SEARCH_BYTES..self.line.len() - ID_SEARCH_BYTES);
            }
            if end.is_some() {
                return Some(());
            }
        }
    }

    fn admit_line(&mut self) -> Result<(), Refusal> {
        let line = Bytes::from(std::mem::take(&mut self.line));
        if std::mem::take(&mut self.is_too_large) {
            return Err(Refusal::too_large(&line));
        }
        if line.trim_ascii().is_empty() {
            return Ok(());
        }
        let Some((batches, parts)) = self.batches.as_ref().zip(batch::split(&line)) else {
            let message = self.admit(&line)?;
            self.admitted.extend(message);
            return Ok(());
        };
        batches.check_capacity()?;
        let (mut messages, mut answers) = (Vec::new(), Vec::new());
        for part in parts {
            match self.admit(&part) {
                Ok(message) => messages.extend(message),
                Err(refusal) => answers.extend(refusal.into_answer()),
            }
        }
        self.batches.get_or_insert_default().open(&messages, answers);
        self.admitted.extend(messages);
        self.post_finished_batches();
        Ok(())
    }

    fn admit(&self, bytes: &Bytes) -> Result<Option<ClientJsonRpcMessage>, Refusal> {
        let (mut message, arguments) = message::parse(bytes)?;
        if let Some(open) = OpenRequest::admit(&self.agent, &message, arguments, bytes.len())? {
            message.insert_extension(open);
        }
        // rmcp would hang up on an answer that comes before the first request.
        let is_answer = matches!(message, JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_));
        Ok((self.has_asked || !is_answer).then_some(message))
    }
}

impl Transport<RoleServer> for Lines {
    type Error = Infallible;

    fn send(
        &mut self,
        mut message: ServerJsonRpcMessage,
    ) -> impl Future<Output = Result<(), Infallible>> + Send + 'static {
        self.has_asked |= matches!(message, JsonRpcMessage::Request(_));
        if let JsonRpcMessage::Response(response) = &message
            && let ServerResult::InitializeResult(agreed) = &response.result
            && agreed.protocol_version == batch::REVISION
        {
            self.batches.get_or_insert_default();
        }
        let line = exact::encode(&mut message);
        let alone = match &mut self.batches {
            Some(batches) => batches.hold(&message, line),
            None => Some(line),
        };
        match alone {
            Some(line) => self.post(line),
            None => self.post_finished_batches(),
        }
        std::future::ready(Ok(()))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        let closing = self.agent.closing.clone();
        while self.admitted.is_empty() {
            if closing.run_until_cancelled(self.read_line()).await.flatten().is_none() {
                closing.cancel();
                // Once it hears of the end, rmcp would drop the answer of a slow commit.
                self.agent.requests.idle().await;
                return None;
            }
            if let Some(answer) = self.admit_line().err().and_then(Refusal::into_answer) {
                self.post(answer);
            }
        }
        let message = self.admitted.pop_front()?;
        if let Some(batches) = &mut self.batches {
            batches.notice(&message);
            self.post_finished_batches();
        }
        Some(message)
    }

    async fn close(&mut self) -> Result<(), Infallible> {
        Ok(())
    }
}
