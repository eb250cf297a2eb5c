//! The `http` interface. Its `send` is a task that is read to its end at once.

use std::time::Duration;

use neuron_core::{Error, ErrorClass, Result};

use super::Answered;
use crate::bindings::http;
use crate::state::State;
use crate::tape::Request;
use crate::tasks::TaskId;
use crate::{CtxError, ErrorKind, HttpRequest, Reply};

/// The largest response that is handed over in one piece.
const MAX_WHOLE_BODY_BYTES: usize = 64 << 20;

impl http::Host for State {
    async fn send(&mut self, request: http::Request) -> Answered<http::Response> {
        self.meter.checkpoint().await?;
        let http::Request { method, url, headers, body, timeout_ms } = request;
        let timeout = timeout_ms.map(|ms| Duration::from_millis(ms.into()));
        let (follow_redirects, decompress) = (true, true);
        let request =
            HttpRequest { method, url, headers, body, timeout, follow_redirects, decompress };
        let task = self.start_request(request, None).await?;
        let reply = self.whole_response(task).await?;
        self.close_task(task);
        Ok(self.errors.deliver(reply))
    }

    async fn secret(&mut self, name: String) -> Answered<String> {
        self.meter.checkpoint().await?;
        let asked = self.deck.note(|| Request::Secret { name: name.clone() });
        let reply = self.deck.answer(asked, async { Ok(self.services.secret(&name)) }).await?;
        Ok(self.errors.deliver(reply))
    }
}

impl State {
    async fn whole_response(&mut self, task: TaskId) -> Result<Reply<http::Response>> {
        let head = match self.response_head(task).await? {
            Ok(head) => head,
            Err(failed) => return Ok(Err(failed)),
        };
        let mut body = Vec::new();
        while body.len() <= MAX_WHOLE_BODY_BYTES {
            match self.read_body(task, usize::MAX).await? {
                Ok(piece) if piece.is_empty() => {
                    return Ok(Ok(http::Response {
                        status: head.status,
                        headers: head.headers,
                        body,
                    }));
                }
                Ok(piece) => body.extend(piece),
                Err(failed) => return Ok(Err(failed)),
            }
        }
        let message = format!("the reply is larger than {} MiB", MAX_WHOLE_BODY_BYTES >> 20);
        let error = Error::new(ErrorClass::Neuron, message).hint(
            "read it in pieces: with `urllib.request.urlopen` in Python, or `stream` in Rust",
        );
        Ok(Err(CtxError::new(ErrorKind::Network, error)))
    }
}
