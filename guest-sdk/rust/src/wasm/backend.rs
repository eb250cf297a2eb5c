//! The host's imports, in the SDK's own types. `testing::backend` has the same shape.

use std::{
    io::{self, Read, SeekFrom},
    time::{Duration, UNIX_EPOCH},
};

use super::bindings::neuron::host::{ctx, files, http, kv, system, tasks, types};
use crate::{
    CtxError, Entry, ErrorKind, Level, OpenOptions, Quotas, Response, ResponseStream,
    ctx_error::Origin, http::RequestParts,
};

type Result<T> = std::result::Result<T, CtxError>;

pub(crate) struct Backend;
pub(crate) struct Handle(files::File);
pub(crate) struct Walker(files::Walker);
pub(crate) struct Body(tasks::Task);

impl Backend {
    pub fn open(&self, path: &str, options: OpenOptions) -> Result<Handle> {
        use files::OpenMode;
        let mut mode = OpenMode::empty();
        mode.set(OpenMode::READ, options.read);
        mode.set(OpenMode::WRITE, options.write);
        mode.set(OpenMode::APPEND, options.append);
        mode.set(OpenMode::CREATE, options.create);
        mode.set(OpenMode::EXCLUSIVE, options.create_new);
        mode.set(OpenMode::TRUNCATE, options.truncate);
        files::open(path, mode).map(Handle).map_err(error)
    }

    pub fn list(&self, path: &str) -> Result<Vec<String>> {
        files::list_dir(path).map_err(error)
    }

    pub fn walk(&self, root: &str, skip_dirs: &[String]) -> Result<Walker> {
        files::walk(root, skip_dirs).map(Walker).map_err(error)
    }

    pub fn stat(&self, path: &str) -> Result<Entry> {
        files::stat(path).map(entry).map_err(error)
    }

    pub fn mkdir(&self, path: &str, all: bool) -> Result<()> {
        files::mkdir(path, all, all).map_err(error)
    }

    pub fn rename(&self, source: &str, target: &str, overwrite: bool) -> Result<()> {
        files::rename(source, target, overwrite).map_err(error)
    }

    pub fn remove(&self, path: &str) -> Result<()> {
        files::remove(path).map_err(error)
    }

    pub fn send(&self, request: RequestParts) -> Result<Response> {
        let RequestParts { method, url, headers, body, timeout } = request;
        let timeout_ms = timeout.map(milliseconds);
        let http::Response { status, headers, body } =
            http::send(&http::Request { method, url, headers, body, timeout_ms }).map_err(error)?;
        Ok(Response { status, headers, body })
    }

    pub fn stream(&self, request: RequestParts) -> Result<ResponseStream> {
        let RequestParts { method, url, headers, body, timeout } = request;
        let body = Body(tasks::start_request(&tasks::Request {
            method,
            url,
            headers,
            body: tasks::RequestBody::Whole(body),
            timeout_ms: timeout.map(milliseconds),
            follow_redirects: true,
            decompress: true,
        }));
        let tasks::ResponseHead { status, headers } = tasks::response(body.0).map_err(error)?;
        Ok(ResponseStream { status, headers, body })
    }

    pub fn secret(&self, name: &str) -> Result<String> {
        http::secret(name).map_err(error)
    }

    pub fn kv_get(&self, key: &str) -> Result<Option<String>> {
        kv::get(key).map_err(error)
    }

    pub fn kv_set(&self, key: &str, json: &str) -> Result<()> {
        kv::set(key, json).map_err(error)
    }

    pub fn kv_delete(&self, key: &str) -> Result<()> {
        kv::delete(key).map_err(error)
    }

    pub fn call(&self, name: &str, input: &str) -> Result<String> {
        ctx::call(name, input).map_err(error)
    }

    pub fn log(&self, level: Level, message: &str) {
        let level = match level {
            Level::Info => ctx::Level::Info,
            Level::Warning => ctx::Level::Warning,
            Level::Error => ctx::Level::Error,
        };
        ctx::log(level, message);
    }

    pub fn quota_remaining(&self) -> Quotas {
        let left = ctx::quota_remaining();
        Quotas {
            wall_time: duration(left.wall_time_s),
            cpu_time: duration(left.cpu_time_s),
            fuel: left.fuel,
            ram_mb: left.ram_mb,
            max_stdout_kb: left.max_stdout_kb,
            max_write_mb: left.max_write_mb,
        }
    }
}

impl Handle {
    pub fn read(&self, max: u32) -> Result<Vec<u8>> {
        self.0.read(max).map_err(error)
    }

    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        self.0.write(bytes).map_err(error)
    }

    pub fn seek(&self, to: SeekFrom) -> Result<u64> {
        let to = match to {
            SeekFrom::Start(position) => files::SeekFrom::Start(position),
            SeekFrom::Current(by) => files::SeekFrom::Current(by),
            SeekFrom::End(by) => files::SeekFrom::End(by),
        };
        self.0.seek(to).map_err(error)
    }
}

impl Walker {
    pub fn next_batch(&self) -> Result<Vec<Entry>> {
        Ok(self.0.next().map_err(error)?.into_iter().map(entry).collect())
    }
}

/// The refusal behind an error of `std::fs`, which carries only `EACCES`. It is the host's latest.
pub(crate) fn refusal_behind(failed: &io::Error) -> Option<CtxError> {
    const EACCES: i32 = 2;
    if failed.raw_os_error() != Some(EACCES) {
        return None;
    }
    let latest = error(system::recent_denials().into_iter().next()?.error);
    (latest.kind() == ErrorKind::Refused).then_some(latest)
}

impl Read for Body {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let max = u32::try_from(out.len()).unwrap_or(u32::MAX);
        tasks::read(self.0, max).map_err(error)?.as_slice().read(out)
    }
}

impl Drop for Body {
    fn drop(&mut self) {
        tasks::close(self.0);
    }
}

fn milliseconds(time: Duration) -> u32 {
    u32::try_from(time.as_nanos().div_ceil(1_000_000)).unwrap_or(u32::MAX)
}

/// Zero for a negative time.
fn duration(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}

fn entry(files::Entry { name, path, size, mtime, is_dir }: files::Entry) -> Entry {
    Entry { name, path, size, modified: UNIX_EPOCH + duration(mtime), is_dir }
}

fn error(types::Error { kind, class, message, hint, id }: types::Error) -> CtxError {
    let kind = match kind {
        types::ErrorKind::Refused => ErrorKind::Refused,
        types::ErrorKind::NotFound => ErrorKind::NotFound,
        types::ErrorKind::AlreadyExists => ErrorKind::AlreadyExists,
        types::ErrorKind::NotADirectory => ErrorKind::NotADirectory,
        types::ErrorKind::IsADirectory => ErrorKind::IsADirectory,
        types::ErrorKind::NotEmpty => ErrorKind::NotEmpty,
        types::ErrorKind::Permission => ErrorKind::Permission,
        types::ErrorKind::Invalid => ErrorKind::Invalid,
        types::ErrorKind::Io => ErrorKind::Io,
        types::ErrorKind::Network => ErrorKind::Network,
        types::ErrorKind::Timeout => ErrorKind::Timeout,
        types::ErrorKind::Callee => ErrorKind::Callee,
    };
    CtxError::new(message, Origin { kind, class, hint, id: Some(id) })
}
