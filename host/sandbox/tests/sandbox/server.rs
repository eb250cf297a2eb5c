//! Stands in for the network. A word in the URL says how it answers.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use futures_util::{StreamExt, stream};
use neuron_core::{Error, ErrorClass};
use neuron_sandbox::*;
use tokio::sync::watch;

#[derive(Default)]
pub struct Server {
    arrived: watch::Sender<usize>,
    /// Pieces of endless bodies that were asked for.
    pub pieces: AtomicUsize,
}

impl Server {
    /// By default it echoes the request. `stuck` never answers, `meet/N` answers once N requests
    /// have arrived, `endless` never ends, and `broken` fails after two pieces.
    pub async fn answer(
        self: Arc<Self>,
        mut request: HttpRequest,
        mut streamed: Option<StreamedBody>,
    ) -> Reply<StreamedResponse> {
        self.arrived.send_modify(|count| *count += 1);
        if request.url.contains("stuck") {
            return pending().await;
        }
        if let Some((_, count)) = request.url.split_once("meet/") {
            let count: usize = count.parse().unwrap();
            self.arrived.subscribe().wait_for(|arrived| *arrived >= count).await.unwrap();
        }
        while let Some(body) = &mut streamed {
            match body.pieces.recv().await.unwrap() {
                piece if piece.is_empty() => break,
                piece => request.body.extend(piece),
            }
        }
        let line = format!("{} {} ", request.method, request.url).into_bytes();
        let body = if request.url.contains("endless") {
            let piece = move || {
                self.pieces.fetch_add(1, SeqCst);
                Ok(vec![b'x'; 1 << 16])
            };
            stream::repeat_with(piece).boxed()
        } else if request.url.contains("broken") {
            let reset = CtxError::new(ErrorKind::Network, Error::new(ErrorClass::Neuron, "reset"));
            stream::iter([Ok(b"ab".into()), Ok(b"cd".into()), Err(reset)]).boxed()
        } else {
            stream::iter([Ok(line), Ok(request.body)]).boxed()
        };
        Ok(StreamedResponse { status: 201, headers: request.headers, body })
    }

    pub fn arrived(&self) -> usize {
        *self.arrived.borrow()
    }
}
