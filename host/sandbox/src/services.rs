//! What a guest needs from the layers above the sandbox.

use std::any::Any;
use std::future::ready;
use std::pin::Pin;
use std::time::Duration;

use neuron_core::{Error, ErrorClass};
use neuron_files::View;
use serde::{Deserialize, Serialize};

use crate::tape::base64_bytes;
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
}

impl CtxError {
    /// Pairs an error with the kind that the guest sees.
    pub fn new(kind: ErrorKind, error: Error) -> Self {
        Self { kind, error }
    }
}

/// Nested calls, HTTP and the key-value store of one call. Capabilities are checked here.
pub trait Services: Any + Send {
    /// Runs a neuron, a built-in or a tool, and returns its value as JSON.
    fn call<'a>(&'a mut self, callee: Callee<'a>) -> Pending<'a, String>;
    /// Sends a request.
    fn http(&mut self, request: HttpRequest) -> Pending<'_, HttpResponse>;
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

    fn http(&mut self, _: HttpRequest) -> Pending<'_, HttpResponse> {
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
}

/// A response of any status.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HttpResponse {
    /// Such as 200.
    pub status: u16,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    /// The whole body.
    #[serde(with = "base64_bytes")]
    pub body: Vec<u8>,
}
