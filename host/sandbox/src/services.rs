//! What a guest needs from the layers above the sandbox.

use std::any::Any;
use std::future::ready;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use neuron_core::{Error, ErrorClass};
use neuron_files::{ErrorCode, View};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::Receiver;

use crate::tape::base64_bytes;
use crate::tasks::PIECE_BYTES;
use crate::{Allowance, ErrorKind, Log, Usage};

/// The answer to a `ctx` operation.
pub type Reply<T> = Result<T, CtxError>;

/// A reply on its way. It is dropped when the call ends first, at its deadline for one.
pub type Pending<'a, T> = Pin<Box<dyn Future<Output = Reply<T>> + Send + 'a>>;

/// A failed `ctx` operation, which the guest may handle.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CtxError {
    /// What the guest branches on.
    pub kind: ErrorKind,
    /// What the call fails with if the guest gives up.
    pub error: Error,
    /// For a failed file operation, what POSIX calls it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<ErrorCode>,
}

impl CtxError {
    /// Pairs an error with the kind that the guest sees.
    pub fn new(kind: ErrorKind, error: Error) -> Self {
        Self { kind, error, code: None }
    }
}

/// Nested calls, HTTP and the key-value store of one call. Capabilities are checked here.
pub trait Services: Any + Send {
    /// Runs a neuron, a built-in or a tool, and returns its value as JSON.
    fn call<'a>(&'a mut self, callee: Callee<'a>) -> Pending<'a, String>;
    /// What `name` needs to run beside its caller, if the order of the two cannot matter to
    /// files or kv. Without that, it runs in order. `files` is the caller's view.
    fn fork(&self, _name: &str, _files: &View) -> Option<Fork> {
        None
    }
    /// Sends a request, with `streamed` in place of its own body if that is given.
    fn http(
        &mut self,
        request: HttpRequest,
        streamed: Option<StreamedBody>,
    ) -> Pending<'static, StreamedResponse>;
    /// The placeholder that stands for a secret.
    fn secret(&mut self, name: &str) -> Reply<String>;
    /// The JSON stored under `key`.
    fn kv_get<'a>(&'a mut self, key: &'a str) -> Pending<'a, Option<String>>;
    /// Stages a value. `json` is the guest's text, not yet parsed.
    fn kv_set<'a>(&'a mut self, key: &'a str, json: &'a str) -> Pending<'a, ()>;
    /// Stages a removal.
    fn kv_delete<'a>(&'a mut self, key: &'a str) -> Pending<'a, ()>;
}

/// Services that refuse everything.
pub struct NoServices;

impl Services for NoServices {
    fn call<'a>(&'a mut self, _: Callee<'a>) -> Pending<'a, String> {
        Box::pin(ready(unavailable("`ctx.call`")))
    }

    fn http(
        &mut self,
        _: HttpRequest,
        _: Option<StreamedBody>,
    ) -> Pending<'static, StreamedResponse> {
        Box::pin(ready(unavailable("`ctx.http`")))
    }

    fn secret(&mut self, _: &str) -> Reply<String> {
        unavailable("`ctx.secret`")
    }

    fn kv_get<'a>(&'a mut self, _: &'a str) -> Pending<'a, Option<String>> {
        Box::pin(ready(unavailable("`ctx.kv`")))
    }

    fn kv_set<'a>(&'a mut self, _: &'a str, _: &'a str) -> Pending<'a, ()> {
        Box::pin(ready(unavailable("`ctx.kv`")))
    }

    fn kv_delete<'a>(&'a mut self, _: &'a str) -> Pending<'a, ()> {
        Box::pin(ready(unavailable("`ctx.kv`")))
    }
}

pub(crate) fn unavailable<T>(what: &str) -> Reply<T> {
    let error = Error::new(ErrorClass::Capability, format!("{what} is not available here"));
    Err(CtxError::new(ErrorKind::Refused, error))
}

/// A nested call.
pub struct Callee<'a> {
    /// What the guest asked for.
    pub name: &'a str,
    /// The guest's text, not yet parsed.
    pub input: &'a str,
    /// The caller's files.
    pub files: &'a mut View,
    /// What the caller has left; see [`Allowance::narrow`].
    pub allowance: Allowance,
    /// Receives what the callee spent, which the caller is charged for.
    pub usage: &'a mut Usage,
    /// Receives the callee's logs, which join the caller's.
    pub logs: &'a mut Vec<Log>,
}

/// Stands in for a caller's services and files during one nested call that overlaps with it.
pub struct Fork {
    /// Only its [`Services::call`] is used.
    pub services: Box<dyn Services>,
    /// A view through which nothing can be staged for the caller.
    pub files: View,
    /// How many neurons can be running inside one another in this call: 0 for a tool.
    pub levels: u32,
}

/// A request as the guest wrote it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct HttpRequest {
    /// Such as `GET`.
    pub method: String,
    /// Not yet parsed.
    pub url: String,
    /// Values may hold placeholders for secrets.
    pub headers: Vec<(String, String)>,
    /// Empty when there is none.
    #[serde(with = "base64_bytes")]
    pub body: Vec<u8>,
    /// The request's own limit; the call's deadline holds regardless.
    pub timeout: Option<Duration>,
    /// When false, a redirect is a response like any other.
    #[serde(default = "yes")]
    pub follow_redirects: bool,
    /// When false, the response keeps its content encoding, where that is safe.
    #[serde(default = "yes")]
    pub decompress: bool,
}

/// The default for an option that an old recording lacks, because guests could not yet turn it off.
fn yes() -> bool {
    true
}

impl HttpRequest {
    pub(crate) fn size(&self) -> usize {
        let header = |(name, value): &(String, String)| {
            size_of::<(String, String)>() + name.len() + value.len()
        };
        let headers: usize = self.headers.iter().map(header).sum();
        self.method.len() + self.url.len() + headers + self.body.len()
    }
}

/// A request's body, which the guest writes while the request is being sent.
#[derive(Debug)]
pub struct StreamedBody {
    /// If it is given, exactly that many bytes come before the end.
    pub length: Option<u64>,
    /// An empty piece ends the body. If the channel closes first, the request was cancelled.
    pub pieces: Receiver<Vec<u8>>,
}

/// A response of any status, whose body is still to come.
pub struct StreamedResponse {
    /// Such as 200.
    pub status: u16,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    /// It is polled only as fast as the guest reads.
    pub body: BoxStream<'static, Reply<Vec<u8>>>,
}

/// Many requests can read one canned response without a copy of it for each.
impl From<Arc<HttpResponse>> for StreamedResponse {
    fn from(whole: Arc<HttpResponse>) -> Self {
        let (status, headers) = (whole.status, whole.headers.clone());
        let pieces =
            (0..).map_while(move |n| Some(Ok(whole.body.chunks(PIECE_BYTES).nth(n)?.to_vec())));
        Self { status, headers, body: stream::iter(pieces).boxed() }
    }
}

/// A recorded or canned response.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HttpResponse {
    /// Such as 200.
    pub status: u16,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    /// The whole body.
    #[serde(with = "base64_bytes")]
    pub body: Vec<u8>,
}
