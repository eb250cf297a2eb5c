//! Stands in for the host's imports. `wasm::backend` has the same shape.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet, VecDeque},
    io::Cursor,
    rc::Rc,
    time::Duration,
};

pub(crate) use super::handle::Handle;
use super::tree::Tree;
use crate::{
    CtxError, Entry, ErrorKind, Level, OpenOptions, Quotas, Response, ResponseStream, Value,
    ctx_error::Origin, http::RequestParts,
};

type Result<T> = std::result::Result<T, CtxError>;

pub(crate) type Body = Cursor<Vec<u8>>;

const DEFAULT_QUOTAS: Quotas = Quotas {
    wall_time: Duration::from_secs(20),
    cpu_time: Duration::from_secs(10),
    fuel: None,
    ram_mb: 256.0,
    max_stdout_kb: 512.0,
    max_write_mb: 256.0,
};

/// What a test set up, and what the neuron has done to it.
#[derive(Default)]
pub(super) struct World {
    pub tree: Tree,
    pub disk_full: bool,
    pub kv: BTreeMap<String, String>,
    pub replies: BTreeMap<String, Result<Value>>,
    pub responses: BTreeMap<(String, String), VecDeque<Response>>,
    pub secrets: BTreeSet<String>,
    pub quotas: Option<Quotas>,
    pub logs: Vec<(Level, String)>,
    pub calls: Vec<(String, Value)>,
    pub requests: Vec<RequestParts>,
}

#[derive(Default)]
pub(crate) struct Backend {
    pub(super) world: Rc<RefCell<World>>,
}

pub(crate) struct Walker(RefCell<Vec<Entry>>);

impl Backend {
    pub fn open(&self, path: &str, options: OpenOptions) -> Result<Handle> {
        let contents = self.world.borrow_mut().tree.open(path, options)?;
        Ok(Handle::new(Rc::clone(&self.world), path, contents, options))
    }

    pub fn list(&self, path: &str) -> Result<Vec<String>> {
        self.world.borrow().tree.list(path)
    }

    pub fn walk(&self, root: &str, skip_dirs: &[String]) -> Result<Walker> {
        Ok(Walker(self.world.borrow().tree.walk(root, skip_dirs)?.into()))
    }

    pub fn stat(&self, path: &str) -> Result<Entry> {
        self.world.borrow().tree.stat(path)
    }

    pub fn mkdir(&self, path: &str, all: bool) -> Result<()> {
        self.world.borrow_mut().tree.mkdir(path, all)
    }

    pub fn rename(&self, source: &str, target: &str, overwrite: bool) -> Result<()> {
        self.world.borrow_mut().tree.rename(source, target, overwrite)
    }

    pub fn remove(&self, path: &str) -> Result<()> {
        self.world.borrow_mut().tree.remove(path)
    }

    pub fn send(&self, request: RequestParts) -> Result<Response> {
        let mut world = self.world.borrow_mut();
        let key = (request.method.clone(), request.url.clone());
        world.requests.push(request);
        let response = world.responses.get_mut(&key).and_then(|queue| match queue.len() {
            1 => queue.front().cloned(),
            _ => queue.pop_front(),
        });
        response.ok_or_else(|| {
            let message = format!("the test has no response for `{} {}`", key.0, key.1);
            CtxError::local(ErrorKind::Network, message)
        })
    }

    pub fn stream(&self, request: RequestParts) -> Result<ResponseStream> {
        let Response { status, headers, body } = self.send(request)?;
        Ok(ResponseStream { status, headers, body: Cursor::new(body) })
    }

    pub fn secret(&self, name: &str) -> Result<String> {
        if !self.world.borrow().secrets.contains(name) {
            let message = format!("the test declares no secret `{name}`");
            return Err(host_error(ErrorKind::Refused, "capability", message));
        }
        Ok(format!("<secret:{name}>"))
    }

    pub fn kv_get(&self, key: &str) -> Result<Option<String>> {
        Ok(self.world.borrow().kv.get(key).cloned())
    }

    pub fn kv_set(&self, key: &str, json: &str) -> Result<()> {
        self.world.borrow_mut().kv.insert(key.into(), json.into());
        Ok(())
    }

    pub fn kv_delete(&self, key: &str) -> Result<()> {
        self.world.borrow_mut().kv.remove(key);
        Ok(())
    }

    pub fn call(&self, name: &str, input: &str) -> Result<String> {
        let input = crate::invoke::parse(input).map_err(CtxError::invalid)?;
        let mut world = self.world.borrow_mut();
        world.calls.push((name.into(), input));
        let reply = world.replies.get(name).ok_or_else(|| {
            let message = format!("the test has no reply for `{name}`");
            host_error(ErrorKind::Refused, "undeclared_synapse", message)
        })?;
        Ok(reply.clone()?.to_string())
    }

    pub fn log(&self, level: Level, message: &str) {
        self.world.borrow_mut().logs.push((level, message.into()));
    }

    pub fn quota_remaining(&self) -> Quotas {
        self.world.borrow().quotas.unwrap_or(DEFAULT_QUOTAS)
    }
}

impl Walker {
    pub fn next_batch(&self) -> Result<Vec<Entry>> {
        Ok(self.0.take())
    }
}

pub(super) fn host_error(kind: ErrorKind, class: &str, message: String) -> CtxError {
    CtxError::new(message, Origin { kind, class: class.into(), hint: None, id: None })
}
