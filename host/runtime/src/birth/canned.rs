//! The stand-ins that a birth test runs with: canned callees and HTTP replies, and kv in memory.

use std::collections::{HashMap, VecDeque};
use std::future::ready;
use std::sync::Arc;

use neuron_core::birth::{BirthTest, CallReply, HttpReplies, HttpReply};
use neuron_core::{Bundle, Error, ErrorClass, Json, Manifest, Result, text};
use neuron_files::{Anchors, Grant, View};
use neuron_net::{Permissions, Request};
use neuron_policy::Need;
use neuron_sandbox::{
    Callee, CtxError, ErrorKind, HttpRequest, HttpResponse, Pending, Reply, Services, StreamedBody,
    StreamedResponse,
};
use serde_json::{Map, Value};

use crate::built_in::BuiltIn;
use crate::call::{http_failure, to_request};
use crate::contract;

/// The interpreter calls these names before and after `test_birth.py` runs the neuron's body. The
/// test may then set up files anywhere, while the body is held to its manifest.
const ENTER_BODY: &str = "birth:enter";
const LEAVE_BODY: &str = "birth:leave";
const MAX_BODIES_AT_ONCE: usize = 256;

pub(super) struct Canned {
    manifest: Arc<Manifest>,
    /// For each body that is running, the hosts that its input names.
    input_hosts: Vec<Vec<Need>>,
    calls: Map<String, Value>,
    replies: HashMap<String, VecDeque<CallReply>>,
    http: HashMap<String, VecDeque<Arc<HttpResponse>>>,
    kv: HashMap<String, String>,
    /// In a Python test, the wider views of the files, each restored when a running body ends.
    outer_files: Option<Vec<View>>,
}

/// What the manifest grants for this input.
pub(super) fn grants(manifest: &Manifest, input: &Json, anchors: &Anchors) -> Result<Vec<Grant>> {
    // A scratch tree has no symbolic links, so there are none to note.
    let mut needs = contract::fixed_needs(manifest, anchors, &mut Default::default())?;
    needs.extend(contract::input_needs(manifest, input, |path| anchors.resolve_given(path))?);
    Ok(contract::grants(&needs))
}

impl Canned {
    pub fn new(manifest: Arc<Manifest>, test: &BirthTest, bundle: &Bundle) -> Result<Self> {
        let http = test.http.iter().map(|(key, replies)| {
            let responses = responses(replies, bundle)?.into_iter().map(Arc::new);
            let key = match key.split_once(' ').filter(|(method, _)| !method.contains(':')) {
                Some((method, url)) => format!("{method} {}", canonical(url)),
                None => canonical(key),
            };
            Ok((key, responses.collect()))
        });
        Ok(Self {
            input_hosts: Vec::new(),
            manifest,
            calls: test.calls.clone(),
            replies: test
                .replies
                .iter()
                .map(|(name, replies)| (name.clone(), replies.iter().cloned().collect()))
                .collect(),
            http: http.collect::<Result<_>>()?,
            kv: test.kv.iter().map(|(key, value)| (key.clone(), value.to_string())).collect(),
            outer_files: None,
        })
    }

    /// Permits the hosts that a body's input names.
    pub fn admit_hosts(&mut self, input: &Json) -> Result<()> {
        self.input_hosts.push(contract::host_needs(&self.manifest, input)?);
        Ok(())
    }

    fn permissions(&self) -> Permissions {
        let from_input = self.input_hosts.iter().flatten().map(|need| &need.effect);
        Permissions::new(&self.manifest.capabilities).with_input(from_input)
    }

    pub fn for_python_test(self) -> Self {
        Self { outer_files: Some(Vec::new()), ..self }
    }

    /// What the store holds for `key`, or null.
    pub fn stored(&self, key: &str) -> Result<Value> {
        self.kv
            .get(key)
            .map_or(Ok(Value::Null), |json| Json::parse(json.as_str()).map(Json::into_value))
    }

    async fn answer_call(&mut self, callee: Callee<'_>) -> Reply<String> {
        let failed = |error| CtxError::new(ErrorKind::Callee, error);
        let Callee { name, input, files, allowance, usage, .. } = callee;
        let input = contract::callee_input(input).map_err(failed)?;
        match (name, &mut self.outer_files) {
            (ENTER_BODY, Some(outer)) if outer.len() < MAX_BODIES_AT_ONCE => {
                // A test's arguments need not fit the schema. If they do, its defaults are filled
                // in, since a default can name a path or a host to grant.
                let input = contract::accept_input(&self.manifest, input.clone()).unwrap_or(input);
                let narrowed =
                    files.nested(grants(&self.manifest, &input, files.anchors()).map_err(failed)?);
                outer.push(std::mem::replace(files, narrowed));
                self.admit_hosts(&input).map_err(failed)?;
                return Ok("null".to_owned());
            }
            (LEAVE_BODY, Some(outer)) => {
                if let Some(wider) = outer.pop() {
                    let narrowed = std::mem::replace(files, wider);
                    files.absorb(narrowed);
                    self.input_hosts.pop();
                }
                return Ok("null".to_owned());
            }
            _ => contract::check_may_call(&self.manifest, name)?,
        }
        let next = self.replies.get_mut(name).and_then(VecDeque::pop_front);
        match (next, self.calls.get(name), BuiltIn::named(name)) {
            (Some(CallReply::Error { error }), ..) => Err(error),
            (Some(CallReply::Value { value }), ..) => Ok(value.to_string()),
            (None, Some(value), _) => Ok(value.to_string()),
            (None, None, Some(built_in)) => {
                built_in.run(&input, files, &allowance, usage).await.map(|value| value.into_text())
            }
            (None, None, None) => {
                Err(Error::not_found(format!("the test has no canned reply for `{name}`"))
                    .hint(format!("in birth.yaml, add `calls: {{ {name}: VALUE }}` to the test")))
            }
        }
        .map_err(failed)
    }

    fn answer_request(&mut self, request: Request) -> Reply<Arc<HttpResponse>> {
        self.permissions().check(&request).map_err(http_failure)?;
        let method = request.method.to_uppercase();
        let urls = [request.url.as_str(), request.url.split('?').next().unwrap_or_default()]
            .map(canonical);
        let key = urls
            .iter()
            .flat_map(|url| [format!("{method} {url}"), url.clone()])
            .find(|key| self.http.contains_key(key));
        let queue = key.and_then(|key| self.http.get_mut(&key));
        queue
            .and_then(
                |queue| if queue.len() > 1 { queue.pop_front() } else { queue.front().cloned() },
            )
            .ok_or_else(|| {
                let url = text::excerpt(&urls[0], 300);
                let error = Error::new(
                    ErrorClass::Neuron,
                    format!("the test has no canned reply for `{method} {url}`"),
                );
                CtxError::new(
                    ErrorKind::Network,
                    error.hint(format!(
                        "in birth.yaml, add `http: {{ \"{url}\": {{ json: VALUE }} }}` to the test"
                    )),
                )
            })
    }
}

/// One spelling of a URL. Libraries differ in what they escape, and in whether they name the port.
fn canonical(url: &str) -> String {
    url::Url::parse(url).as_ref().map_or(url, url::Url::as_str).trim_end_matches('/').to_owned()
}

fn responses(replies: &HttpReplies, bundle: &Bundle) -> Result<VecDeque<HttpResponse>> {
    match replies {
        HttpReplies::Text(body) => {
            Ok([HttpResponse { status: 200, headers: Vec::new(), body: body.clone().into_bytes() }]
                .into())
        }
        HttpReplies::Always(reply) => Ok([response(reply, bundle)?].into()),
        HttpReplies::InOrder(replies) => {
            replies.iter().map(|reply| response(reply, bundle)).collect()
        }
    }
}

fn response(reply: &HttpReply, bundle: &Bundle) -> Result<HttpResponse> {
    let header = |(name, value): (&String, &Value)| {
        (name.to_lowercase(), value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    };
    let mut headers: Vec<_> = reply.headers.iter().map(header).collect();
    let body = match (&reply.body, &reply.json) {
        (Some(_), Some(_)) => {
            return Err(
                Error::manifest("a canned reply has both `body` and `json`").hint("keep one")
            );
        }
        (Some(body), None) => body.bytes(Some(bundle))?.into_owned(),
        (None, Some(json)) => {
            if headers.iter().all(|(name, _)| name != "content-type") {
                headers.push(("content-type".to_owned(), "application/json".to_owned()));
            }
            json.to_string().into_bytes()
        }
        (None, None) => Vec::new(),
    };
    Ok(HttpResponse { status: reply.status.unwrap_or(200), headers, body })
}

impl Services for Canned {
    fn call<'a>(&'a mut self, callee: Callee<'a>) -> Pending<'a, String> {
        Box::pin(self.answer_call(callee))
    }

    fn http(
        &mut self,
        request: HttpRequest,
        streamed: Option<StreamedBody>,
    ) -> Pending<'static, StreamedResponse> {
        Box::pin(ready(self.answer_request(to_request(request, streamed)).map(Into::into)))
    }

    fn secret(&mut self, name: &str) -> Reply<String> {
        self.permissions().placeholder(name).map_err(http_failure)
    }

    fn kv_get<'a>(&'a mut self, key: &'a str) -> Pending<'a, Option<String>> {
        Box::pin(ready(contract::check_kv(&self.manifest).map(|()| self.kv.get(key).cloned())))
    }

    fn kv_set<'a>(&'a mut self, key: &'a str, json: &'a str) -> Pending<'a, ()> {
        Box::pin(ready(
            contract::check_kv(&self.manifest)
                .map(|()| drop(self.kv.insert(key.to_owned(), json.to_owned()))),
        ))
    }

    fn kv_delete<'a>(&'a mut self, key: &'a str) -> Pending<'a, ()> {
        Box::pin(ready(contract::check_kv(&self.manifest).map(|()| drop(self.kv.remove(key)))))
    }
}
