//! One request and its response, which several of the guest's handles share.

use std::time::Duration;

use neuron_files::ErrorCode as FileCode;
use wasmtime::Result;
use wasmtime::component::Resource;
use wasmtime_wasi_http::FieldMap;
use wasmtime_wasi_http::p2::bindings::http::types::{ErrorCode, IncomingResponse};

use super::sending::Unsent;
use super::{NeverSends, Part, door};
use crate::quota::exceeded;
use crate::state::State;
use crate::tasks::TaskId;
use crate::wasi::filesystem::Outcome;
use crate::{ErrorKind, MAX_TASKS, Reply};

pub(in crate::wasi) struct Exchange {
    /// The guest's handles. The last of them to go cancels the request.
    users: u32,
    pub(super) stage: Stage,
    pub(super) taken: Taken,
    /// When the guest stops waiting for the response's head, by its monotonic clock.
    pub(super) deadline: u64,
    pub(super) status: u16,
    pub(super) headers: FieldMap,
}

pub(super) enum Stage {
    Unsent(Box<Unsent>),
    Sent(TaskId),
    Failed(ErrorCode),
}

/// What the guest can have only once.
#[derive(Default)]
pub(super) struct Taken {
    pub(super) request_stream: bool,
    response: bool,
    pub(super) response_body: bool,
    pub(super) response_stream: bool,
    pub(super) trailers: bool,
}

/// What `future-incoming-response.get` gives.
type Polled = Option<Result<Result<Resource<IncomingResponse>, ErrorCode>, ()>>;

impl Exchange {
    /// Returns its handle, which has one user.
    pub(super) fn begin(state: &mut State, unsent: Unsent) -> Result<u32> {
        if door(state).exchanges == MAX_TASKS {
            return Err(exceeded::tasks().into());
        }
        door(state).exchanges += 1;
        let (stage, (taken, status, headers)) = (Stage::Unsent(unsent.into()), Default::default());
        let exchange = Self { users: 1, stage, taken, deadline: u64::MAX, status, headers };
        Ok(state.handles.push(exchange)?.rep())
    }

    pub(super) fn of(state: &mut State, id: u32) -> Result<&mut Self> {
        Ok(state.handles.get_mut(&Resource::new_borrow(id))?)
    }

    pub(in crate::wasi) fn retain(state: &mut State, id: u32) -> Result<()> {
        Self::of(state, id).map(|exchange| exchange.users += 1)
    }

    pub(in crate::wasi) fn release(state: &mut State, id: u32) -> Result<()> {
        let exchange = Self::of(state, id)?;
        exchange.users = exchange.users.saturating_sub(1);
        if exchange.users == 0 {
            Self::fail(state, id, ErrorCode::ConnectionTerminated)?;
            state.handles.delete(Resource::<Self>::new_own(id))?;
            door(state).exchanges -= 1;
        }
        Ok(())
    }

    /// Whether the guest asks for this part for the first time. Its handle is then a new user.
    pub(super) fn take_once(
        state: &mut State,
        id: u32,
        part: fn(&mut Taken) -> &mut bool,
    ) -> Result<bool> {
        let exchange = Self::of(state, id)?;
        let is_first = !std::mem::replace(part(&mut exchange.taken), true);
        exchange.users += u32::from(is_first);
        Ok(is_first)
    }

    /// Ends the exchange, and frees what it holds.
    pub(super) fn fail(state: &mut State, id: u32, code: ErrorCode) -> Result<()> {
        match std::mem::replace(&mut Self::of(state, id)?.stage, Stage::Failed(code)) {
            Stage::Unsent(unsent) => door(state).unsent_bytes -= unsent.body.len(),
            Stage::Sent(task) => drop(state.close_task(task)),
            Stage::Failed(_) => {}
        }
        Ok(())
    }

    pub(super) fn failure(&self) -> Option<ErrorCode> {
        match &self.stage {
            Stage::Failed(code) => Some(code.clone()),
            _ => None,
        }
    }

    /// The error for a stream of this exchange, which `http-error-code` then explains.
    pub(super) fn broken_stream<T>(state: &mut State, id: u32) -> Outcome<T> {
        door(state).stream_failure = Self::of(state, id)?.failure();
        Err(FileCode::Io.into())
    }

    /// `part` is ready from this instant on, or as soon as this task is.
    pub(in crate::wasi) fn due(
        state: &mut State,
        id: u32,
        part: Part,
    ) -> Result<(u64, Option<TaskId>)> {
        let exchange = Self::of(state, id)?;
        Ok(match (&exchange.stage, part) {
            (Stage::Failed(_), _) => (0, None),
            (_, Part::Head) if exchange.taken.response => (0, None),
            (Stage::Unsent(_), _) => (u64::MAX, None),
            (Stage::Sent(task), Part::Head) => (exchange.deadline, Some(*task)),
            (Stage::Sent(task), Part::Body) => (u64::MAX, Some(*task)),
        })
    }

    /// Whether the next step of a response would have to wait for the server.
    pub(in crate::wasi) async fn would_block(state: &mut State, id: u32) -> Result<bool> {
        Ok(match Self::of(state, id)?.stage {
            Stage::Unsent(_) => true,
            Stage::Sent(task) => {
                state.wait_for_tasks(vec![task], Some(Duration::ZERO)).await?.is_empty()
            }
            Stage::Failed(_) => false,
        })
    }

    pub(super) async fn response(state: &mut State, id: u32) -> Result<Polled> {
        state.meter.checkpoint().await?;
        if Self::of(state, id)?.taken.response {
            return Ok(Some(Err(())));
        }
        if Self::would_block(state, id).await? {
            let deadline = Self::of(state, id)?.deadline;
            if deadline == u64::MAX || state.now() < deadline {
                return Ok(None);
            }
            Self::fail(state, id, ErrorCode::ConnectionReadTimeout)?;
        }
        if let Stage::Sent(task) = Self::of(state, id)?.stage {
            let reply = state.response_head(task).await?;
            if let Some(head) = Self::settle(state, id, reply)? {
                let exchange = Self::of(state, id)?;
                (exchange.status, exchange.headers) = (head.status, fields(head.headers));
            }
        }
        let exchange = Self::of(state, id)?;
        exchange.taken.response = true;
        let response = exchange.failure().map_or(Ok(Resource::new_own(id)), Err);
        exchange.users += u32::from(response.is_ok());
        Ok(Some(Ok(response)))
    }

    /// At most `max` bytes of the response's body, and none at its end.
    pub(in crate::wasi) async fn read(state: &mut State, id: u32, max: u64) -> Outcome<Vec<u8>> {
        if let Stage::Sent(task) = Self::of(state, id)?.stage {
            let reply = state.read_body(task, max.try_into().unwrap_or(usize::MAX)).await?;
            if let Some(bytes) = Self::settle(state, id, reply)? {
                return Ok(bytes);
            }
        }
        Self::broken_stream(state, id)
    }

    /// A failed reply ends the exchange, and is remembered in case the guest gives up over it.
    fn settle<T>(state: &mut State, id: u32, reply: Reply<T>) -> Result<Option<T>> {
        let error = match state.errors.deliver(reply) {
            Ok(value) => return Ok(Some(value)),
            Err(error) => error,
        };
        let code = match error.kind {
            ErrorKind::Refused => ErrorCode::HttpRequestDenied,
            ErrorKind::Timeout => ErrorCode::HttpResponseTimeout,
            _ => ErrorCode::InternalError(Some(error.message)),
        };
        Self::fail(state, id, code).map(|()| None)
    }
}

/// The headers of a response, whose bytes the host has read as Latin-1.
fn fields(headers: Vec<(String, String)>) -> FieldMap {
    let mut fields = FieldMap::new_mutable(usize::MAX);
    for (name, value) in headers {
        let bytes: Result<Vec<u8>, _> = value.chars().map(u8::try_from).collect();
        // This leaves out those that concern only the connection, as `wasi:http` prescribes.
        let _ = fields.append(&mut NeverSends, name, bytes.unwrap_or_else(|_| value.into_bytes()));
    }
    fields.set_immutable();
    fields
}
